import pytest
from hypothesis import settings

from opencda_marl.envs.traffic.maps import default_map

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def road():
    return default_map()
