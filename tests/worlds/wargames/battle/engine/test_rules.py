import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from opencda_marl.envs import MultiBattalionEnv
from opencda_marl.worlds.chance import subkey
from opencda_marl.worlds.wargames.battle.config import BattalionConfig
from opencda_marl.worlds.wargames.battle.engine.records import LINE, VETERAN
from opencda_marl.worlds.wargames.battle.field import Battlefield
from opencda_marl.worlds.wargames.common.engine.records import BLUE_WON, ONGOING, RED_WON
from tests.worlds.wargames.battle.helpers import EAST, NORTH, WEST, close, rigged, twin

FIRE, IDLE = (0, 0, 1), (0, 0, 0)
sizes, seeds = st.integers(1, 4), st.integers(0, 2**32)


def tick(env, *actions):
    return env.step(dict(zip(env.agents, actions, strict=True)))


def deployed(worlds, seed=0, **config):
    field = Battlefield(BattalionConfig(num_worlds=worlds, **config))
    field.deploy(np.arange(worlds), np.arange(worlds), seed, ["stationary"])
    return field


@settings(max_examples=12)
@given(sizes, sizes, seeds)
def test_whole_battles_match_the_reference(n_blue, n_red, seed):
    env, rng = MultiBattalionEnv(n_blue, n_red, max_steps=220), np.random.default_rng(seed)
    env.reset(seed=seed)
    battle, slots = twin(env.field), {name: n for n, name in enumerate(env.possible_agents)}
    while env.agents:
        # Noisy veterans, so that the sides meet, at every angle.
        actions = {
            slot: np.clip(battle.script("veteran", unit) + rng.normal(0, 0.6, 3), (-1, -1, 0), 1)
            for slot, unit in enumerate(battle.units)
            if unit.alive
        }
        seen, rewards, *_, infos = env.step({a: actions[slots[a]] for a in env.agents})
        expected, _ = battle.step(actions)
        close(list(rewards.values()), list(expected.values()))
        close(list(seen.values()), [battle.observation(battle.units[slots[a]]) for a in seen])
        close(env.state(), battle.state())
        assert {info.get("winner") for info in infos.values()} == {battle.winner}


def test_a_swap_of_sides_can_leave_the_field_unturned():
    field = deployed(1, n_blue=1, n_red=2)
    swapped = field.situation().swapped(rotated=False)
    assert np.array_equal(swapped.units, field.units[:, [1, 2, 0]])


@given(sizes, sizes, seeds, st.sampled_from([LINE, VETERAN]))
def test_a_swap_of_sides_swaps_the_result(n_blue, n_red, seed, script):
    field, swapped = (
        deployed(4, seed, n_blue=n_blue, n_red=n_red),
        deployed(4, n_blue=n_red, n_red=n_blue),
    )
    field.blue["behaviour"], field.red["behaviour"], field.units["ticks_left"] = script, LINE, 500
    swapped.units[:], swapped.terrain[:] = (
        field.situation().swapped().units,
        field.terrain[:, ::-1, ::-1],
    )
    field.play()
    swapped.play()
    assert ONGOING not in field.battles["outcome"]
    for won, lost in ((BLUE_WON, RED_WON), (RED_WON, BLUE_WON)):
        assert np.array_equal(field.battles["outcome"] == won, swapped.battles["outcome"] == lost)
    close(field.blue["earned"], swapped.red["earned"])


def test_equal_scripts_win_equally_often():
    field = deployed(4096)
    field.units["behaviour"], field.units["ticks_left"] = VETERAN, 500
    field.play()
    blue, red = ((field.battles["outcome"] == side).sum() for side in (BLUE_WON, RED_WON))
    assert blue + red > 3800
    assert stats.binomtest(blue, blue + red).pvalue > 0.01


@pytest.mark.parametrize(("facing", "aspect"), [(WEST, 1), (NORTH, 1.5), (EAST, 2)])
def test_damage_by_range_aspect_strength_and_cover(facing, aspect):
    env = rigged(MultiBattalionEnv(1, 1), (400, 500, EAST, 0.5), (450, 500, facing))
    env.field.terrain["cover"][0, 10, 9] = 0.2
    _, rewards, *_ = tick(env, (0, 0, 0.8), IDLE)
    damage = 0.05 * 0.8 * 0.75 * aspect * 0.5 * 0.8
    close(env.state()[10:12], [1 - damage, 1 - 1.5 * damage])
    close(list(rewards.values()), [5 * damage - 0.01, -5 * damage - 0.01])


def test_a_volley_hits_only_the_nearest_enemy_in_the_arc():
    reds = (600, 500, WEST), (550, 520, WEST), (500, 530, WEST)
    env = rigged(MultiBattalionEnv(1, 3), (500, 500, EAST), *reds)
    tick(env, FIRE, IDLE, IDLE, IDLE)
    assert (env.field.red["strength"][0] < 1).tolist() == [False, True, False]


def test_a_unit_turns_then_moves_slows_on_a_hill_and_stays_on_the_field():
    env = rigged(MultiBattalionEnv(1, 1), (500, 500, EAST), (998, 100, EAST))
    env.field.terrain["elevation"][0, 10, 10] = 1
    tick(env, (1, 1, 0), (1, 0, 0))
    close(env.field.units["x"][0], [500 + 2.5 * math.cos(0.1), 1000])
    close(env.field.units["y"][0], [500 + 2.5 * math.sin(0.1), 100])


@pytest.mark.parametrize(("weak", "winner"), [([1], "blue"), ([0], "red"), ([0, 1], "draw")])
def test_a_rigged_result_is_reported_as_it_is(weak, winner):
    strengths = [0.0101 if slot in weak else 1 for slot in range(2)]
    env = MultiBattalionEnv(1, 1)
    rigged(env, (500, 500, EAST, strengths[0]), (510, 500, WEST, strengths[1]))
    _, rewards, terminated, truncated, infos = tick(env, FIRE, FIRE)
    assert [info["winner"] for info in infos.values()] == [winner] * 2
    assert round(rewards["blue_0"]) == {"blue": 10, "red": -10, "draw": 0}[winner]
    assert all(terminated.values())
    assert not any(truncated.values())


def test_a_shaken_unit_routs_at_the_stated_rate():
    field = deployed(4096)
    field.units["morale"], field.units["ticks_left"] = 0.09, 1  # 0.1 after a quiet tick
    field.units["behaviour"] = 4
    field.play()
    assert 1 - field.units["alive"].mean() == pytest.approx(0.6, abs=0.015)


def test_starts_and_terrain_lie_in_their_ranges():
    field = deployed(1000, map_width=2000)
    for side, low, facing in ((field.blue, 200, 1), (field.red, 1200, -1)):
        angles = np.degrees(np.arctan2(facing * side["sin"], facing * side["cos"]))
        for values, bounds in (
            (side["x"], (low, 600)),
            (side["y"], (100, 800)),
            (angles, (-45, 90)),
        ):
            assert stats.kstest(values.ravel(), "uniform", bounds).pvalue > 0.001
    assert (field.terrain["elevation"].max(axis=(1, 2)) == 1).all()
    peaks = field.terrain["cover"].max(axis=(1, 2))
    assert 0.2 < peaks.min() < 0.35 < 0.9 < peaks.max() <= 1
    assert len(np.unique(peaks)) > 950
    assert not deployed(2, randomize_terrain=False).terrain.view(float).any()


def test_the_random_numbers_are_splitmix64():
    assert [subkey(0, n) % 2**64 for n in range(2)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]
