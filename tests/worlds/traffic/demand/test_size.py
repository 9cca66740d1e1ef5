import json
from pathlib import Path

import pytest

from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.kind.size import agents_at_once, size_of
from tests.worlds.traffic.demand.test_recordings import GOOD

FIVE_LANES = dict.fromkeys(("north", "east", "south", "west"), ("L", "L", "T", "T", "R"))


def counts(name, each, first=None):
    rows = [f"07:{minute:02},{each},0" for minute in (15, 30, 45)]
    Path(name).write_text("\n".join(["TIME,NBT,SBT", f"07:00,{first or each},0", *rows]))


def recording(name, steps):
    Path(name).write_text(json.dumps({"events": [GOOD[0] | {"spawn_step": s} for s in steps]}))


@pytest.fixture(autouse=True)
def files(cli):
    counts("busy.csv", 500)
    counts("lone.csv", 0, first=1)
    recording("busy.json", range(0, 60_000, 30))
    recording("lone.json", [71_999])
    recording("endless.json", [0, 10**9])


@pytest.mark.parametrize(
    ("settings", "size"),
    [
        ({"rate_vph": 600}, (12 * 20, 2400)),
        ({"lanes": FIVE_LANES}, (20 * 10, 2400)),
        ({"flows": [{"direction": "east", "end_step": 1200}]}, (3 * 5, 2400)),
        ({"counts": "busy.csv", "tick_s": 0.1}, (2000, 36_000)),
        ({"replay_file": "busy.json"}, (2000, 59_971)),
        ({"counts": "deleted.csv"}, (0, 0)),
    ],
)
def test_the_size_of_each_kind_of_demand(settings, size):
    assert size_of(IntersectionConfig(**settings)) == pytest.approx(size)


@pytest.mark.slow
def test_a_map_counts_with_its_own_lanes(cli):
    assert cli("export", f"env.lanes={json.dumps(FIVE_LANES)}")[0] == 0
    (path,) = Path().rglob("*.xodr")
    assert size_of(IntersectionConfig(map=path)).cars == pytest.approx(20 * 10)


def test_a_size_is_what_a_test_plays():
    world = make_world(env := IntersectionConfig(counts="busy.csv", num_worlds=1))
    world.reset(0)
    assert size_of(env) == ((world.fleet["status"] > 0).sum(), world.demand.ticks)


@pytest.mark.parametrize("settings", [{"counts": "lone.csv"}, {"replay_file": "lone.json"}])
def test_one_car_an_hour_is_seldom_on_the_road(settings):
    assert agents_at_once(IntersectionConfig(**settings), {}) == pytest.approx(16 * 10 / 3600)


@pytest.mark.parametrize("demand", ["env.counts=busy.csv", "env.replay_file=busy.json"])
@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("evaluation.episodes=50000", "would need 100,000,000, over the limit of 20,000,000"),
        ("env.num_worlds=8192", "would need 16,384,000, over the limit of 10,000,000"),
    ],
)
def test_the_limits_count_the_cars_of_a_file(cli, demand, override, message):
    status, _, err = cli("check", "vanilla", demand, override)
    assert (status, message in err) == (2, True), err


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("env.counts=busy.csv env.tick_s=0.005", "env.tick_s would need 720,000"),
        ("env.replay_file=endless.json", "env.replay_file would need 1,000,000,001"),
        ("env.counts=lone.csv", "too little demand"),
        ("env.replay_file=lone.json", "too little demand"),
    ],
)
def test_a_run_that_would_seem_to_hang_is_refused(cli, overrides, message):
    status, _, err = cli("check", "mappo", *overrides.split())
    assert (status, message in err) == (2, True), err
