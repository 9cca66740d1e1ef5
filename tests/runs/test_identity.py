"""A run is the same run only while every file that it read is unchanged."""

from pathlib import Path

import pytest

from opencda_marl.config import resolve
from opencda_marl.runs.request import Request
from opencda_marl.runs.resuming import origin
from tests.helpers import sumo_maps


def digests_before_and_after(config, edited):
    before = origin(Request(config))["inputs"]
    edited.write_text(edited.read_text() + "\n")
    after = origin(Request(config))["inputs"]
    return [Path(name).name for name in before if before[name] != after[name]]


def test_a_module_that_a_plugin_imports_counts(tmp_path):
    (tmp_path / "mine.py").write_text("import numpy, near  # both\nterm = near.term\n")
    (tmp_path / "near.py").write_text("from far import term\n")
    (tmp_path / "far.py").write_text("term = lambda move: move.seconds\n")
    config = resolve("mappo", {"env.reward.custom": {f"{tmp_path}/mine.py:term": 1}})
    assert digests_before_and_after(config, tmp_path / "far.py") == ["far.py"]


@pytest.mark.sumo
def test_a_file_that_a_sumo_scenario_names_counts(tmp_path):
    network = Path(sumo_maps.crossroads(tmp_path)).name
    (routes := tmp_path / "cars.rou.xml").write_text("<routes/>")
    (scenario := tmp_path / "town.sumocfg").write_text(
        f'<configuration><input><net-file value="{network}"/>'
        '<route-files value="cars.rou.xml"/></input></configuration>'
    )
    config = resolve("mappo").with_env(map=str(scenario))
    assert digests_before_and_after(config, routes) == ["cars.rou.xml"]
