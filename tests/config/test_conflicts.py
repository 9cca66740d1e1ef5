"""Two of the user's settings that cannot both hold are refused, and a preset's gives way."""

from itertools import permutations
from pathlib import Path

import pytest

from opencda_marl.config import resolve
from opencda_marl.config.overrides import Override
from opencda_marl.config.validation import parse
from opencda_marl.envs import IntersectionEnv
from opencda_marl.errors import ConfigError

COUNTS = Path(__file__).parents[2] / "examples" / "counts.csv"
RECORDING = Path(__file__).parents[1] / "fixtures" / "release_0.3" / "arrivals.json"
FLOWS = [{"direction": "north", "rate_vph": 100}]
TEE = {"north": ["L", "R"], "east": ["TR"], "west": ["L", "T"]}
PAIRS = [
    {"env.counts": COUNTS, "env.rate_vph": 600},
    {"env.counts": COUNTS, "env.rate_vph": 300},
    {"env.counts": COUNTS, "training.mix.rate_vph": [100, 200]},
    {"env.counts": COUNTS, "env.flows": FLOWS},
    {"env.counts": COUNTS, "env.compass": "carla"},
    {"env.flows": FLOWS, "env.replay_file": RECORDING},
    {"env.replay_file": RECORDING, "env.lane_choice": "any"},
    {"env.map": "town.sumocfg", "env.rate_vph": 500},
    {"env.map": "town.sumocfg", "training.mix.rate_vph": [100, 200]},
    {"env.map": "town.xodr", "env.lanes": 3},
    {"env.map": "town.xodr", "env.approach_m": 80},
    {"training.total_timesteps": 5000, "training.total_episodes": 5},
    {"MARL.mappo.batch_size": 64, "MARL.mappo.num_mini_batch": 4},
]


@pytest.mark.parametrize("pair", PAIRS, ids=" ".join)
def test_two_overrides_are_refused_in_either_order(pair):
    for order in permutations(pair.items()):
        with pytest.raises(ConfigError) as refusal:
            resolve("mappo", dict(order))
        assert all(key in str(refusal.value) for key in pair)


def test_a_file_and_an_override_are_refused_with_their_places_and_nothing_is_written(cli):
    Path("mine.yaml").write_text("_base_: mappo\nenv:\n  rate_vph: 600\n")
    status, _, err = cli("-t", "mine.yaml", f"env.counts={COUNTS}")
    assert (status, "mine.yaml:3" in err, "override 'env.counts=" in err) == (2, True, True), err
    assert [file.name for file in Path().iterdir()] == ["mine.yaml"]
    config = resolve("mine.yaml", {"env.counts": COUNTS, "env.rate_vph": None})
    assert config.env.scenario["rate_vph"] == "counts"


def test_a_preset_gives_way():
    config = resolve("mappo_mixed", {"env.counts": COUNTS})
    assert (config.env.rate_vph, "rate_vph" in config.training.mix) == (300, False)


def test_a_config_that_lists_every_key_reads_back():
    config = resolve("mappo", {"env.counts": COUNTS, "training.total_episodes": 5})
    assert resolve(config.plain()) == config


def test_a_mix_and_a_test_value_both_hold_in_either_order():
    pair = {"training.mix.rate_vph": [100, 200], "env.rate_vph": 500}
    for order in permutations(pair.items()):
        config = resolve("mappo", dict(order))
        assert (config.training.mix["rate_vph"], config.env.rate_vph) == ((100, 200), 500)


@pytest.mark.parametrize(
    "settings", [{"map": "a.xodr", "lanes": 1}, {"counts": COUNTS, "rate_vph": 600}], ids=" ".join
)
def test_the_environment_refuses_them_too(settings):
    with pytest.raises(ConfigError, match="cannot be used beside") as refusal:
        IntersectionEnv(**settings)
    assert all(key in str(refusal.value) for key in settings)


@pytest.mark.parametrize("junction", ["07", "1_2", "1e3"])
def test_a_junction_id_is_text(junction):
    draft = parse(Override.parse(f"env.junction={junction}").layer)
    assert draft.env.junction == junction


def test_north_is_north_with_and_without_counts():
    plain, counted = (
        resolve("vanilla", {"env.lanes": TEE | {"south": ["LTR"]}} | more).env
        for more in ({}, {"env.counts": COUNTS})
    )
    assert plain.layout == counted.layout
    road = IntersectionEnv(lanes=TEE)._world.road
    assert {name.split("_")[0] for name in road.route_names} == TEE.keys()


def test_imported_flows_are_read_in_their_own_compass():
    imported = resolve({"scenario": {"traffic": {"flows": FLOWS}}, "MARL": {"algorithm": "td3"}})
    assert (imported.env.compass, imported.env.cues) == ("carla", "map")


@pytest.mark.parametrize("base", [{}, {"_base_": "td3_simple_v4"}, {"_base_": "td3_guided"}])
def test_an_imported_reward_is_the_whole_reward(base):
    env = resolve(base | {"MARL": {"rewards": {"step_penalty": -0.5}}}).env
    reward, on = env.reward, {name: weight for name, weight in env.terms.weights.items() if weight}
    assert on == {"arrival": 400, "collision": -500, "tick": -0.5}
    assert (reward.guidance, reward.first_failure_share) == (False, 1)
