import time
from concurrent.futures import ThreadPoolExecutor

import torch

from opencda_marl.core.marl.algorithms.td3 import TD3
from opencda_marl.core.marl.marl_manager import MARLManager
from tests.helpers.runs import same_weights, tiny_config


class SlowToBuild(TD3):
    def build_networks(self):
        time.sleep(0.05)  # long enough for another thread to seed the generator
        return super().build_networks()


def test_learners_built_at_once_get_their_own_seeds_weights_and_leave_the_generator_alone():
    before = torch.get_rng_state()
    alone = [MARLManager(tiny_config(f"training.seed={seed}")).algorithm for seed in range(3)]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda a: SlowToBuild(a.config, a.layout, a.spec), alone))
    for one, other in zip(alone, together, strict=True):
        assert same_weights(one.weights(), other.weights())
    assert torch.equal(torch.get_rng_state(), before)
