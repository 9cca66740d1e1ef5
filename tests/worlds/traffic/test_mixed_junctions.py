"""`training.mix` over `map`, `lanes` and `approach_m`."""

import numpy as np
import pytest

from opencda_marl.config import resolve
from opencda_marl.errors import ConfigError
from opencda_marl.runs.request import Request
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.world import IntersectionWorld
from tests.helpers.maps import TEE, opendrive
from tests.helpers.traffic import FLAT_OUT

BUSY = {"num_worlds": 1, "rate_vph": 900, "max_steps": 150, "drain_steps": 300}


@pytest.fixture
def tee(tmp_path):
    (path := tmp_path / "tee.xodr").write_text(opendrive((1, 0, TEE)))
    return str(path)


def episode_of(world, index):
    """What its cars saw and earned, and the episode."""
    world.first_episode, seen = index, []
    view = world.reset(3)
    while not (step := world.step(FLAT_OUT.act(view))).episodes:
        view = step.view
        seen += [view.context(["own_distance", "other_distance"], 3)[0].ravel(), step.reward]
    return np.concatenate(seen), step.episodes[0]


@pytest.mark.slow
def test_each_episode_is_what_its_junction_alone_would_give(tee):
    mix = {"map": [None, tee], "lanes": [1, 2], "approach_m": [25.0, 50.0]}
    mixed, drawn = IntersectionWorld(IntersectionConfig(**BUSY), training=True, mix=mix), set()
    for index in range(16):
        site = mixed.demand.scenario(3, index)
        seen, episode = episode_of(mixed, index)
        alone, its_episode = episode_of(IntersectionWorld(site, training=True), index)
        np.testing.assert_allclose(seen, alone, atol=1e-6)
        assert episode.totals["crashed"] == its_episode.totals["crashed"]
        assert episode.scenario["map"] == (site.map or "built-in")
        drawn.add(site.map or (site.lanes, site.approach_m))
    assert len(drawn) >= 4


@pytest.mark.slow
def test_a_rehearsal_stays_at_one_junction():
    config = IntersectionConfig(**BUSY | {"max_steps": 600, "rehearsal_share": 1})
    world = IntersectionWorld(config, training=True, mix={"lanes": [1, 2]})
    view, played = world.reset(0), []
    while len(played) < 8:
        view = (step := world.step(FLAT_OUT.act(view))).view
        if step.episodes:
            routes = world.fleet["route"][world.fleet["status"] > 0]
            played.append(tuple(set(world.road.districts.searchsorted(routes, "right").tolist())))
    assert set(played) == {(1,), (2,)}


def test_a_mixed_map_is_found_beside_its_config_and_belongs_to_the_run(tee, tmp_path):
    (path := tmp_path / "own.yaml").write_text("_base_: mappo\ntraining: {mix: {map: [tee.xodr]}}")
    assert tee in Request(resolve(path), tmp_path).input_files


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["training.mix.map=[streets]"], "mixes single junctions"),
        (["training.mix.map=[absent.xodr]"], "names no file"),
        (["training.mix.lanes=[1,2]", "env.simulator=sumo"], "needs the embedded simulator"),
        (["training.mix.lanes=[1,2]", "env.automated_share=0.5"], "every car to be automated"),
        (["training.mix.lanes=[{north: [T], south: [T]}]"], "training.mix.lanes"),
        ([f"training.mix.approach_m={list(range(20, 40))}"], "the limit is 16"),
    ],
)
def test_what_cannot_be_mixed_is_named(overrides, message):
    with pytest.raises(ConfigError, match=message):
        resolve("mappo", overrides)
