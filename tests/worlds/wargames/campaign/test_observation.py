from math import pi

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opencda_marl.worlds import make_driver
from opencda_marl.worlds.wargames.campaign import spec
from opencda_marl.worlds.wargames.campaign.constants import AS_BLUE_NUMBERS_THEM, ECHELONS
from opencda_marl.worlds.wargames.campaign.observation.views import CampaignView, Situation
from tests.worlds.wargames.campaign.helpers import FORWARD, play, rigged, world_of

FIRST = np.zeros(1, np.int64)


def midway(seed, steps):
    world = world_of(echelon="brigade", red="mass", n_blue=6, n_red=6)
    view, driver = world.reset(seed), make_driver("nearest", world.config)
    for _ in range(steps):
        view = world.step(driver.act(view)).view
    return world


def known(world, echelon, situation, red=False):
    """All that a policy of that echelon could be given."""
    env = world.config.model_copy(update={"echelon": echelon, "under_orders": True})
    view = CampaignView(env, situation, world.field.agents(env, FIRST, red=red))
    names = sorted(spec.campaign_spec(env).features.keys() - {"state"})
    rows, counts = view.context(["unit"], 8)
    return np.concatenate([*map(view.feature, names), rows, counts], axis=None)


def columns(env, name, table, row=0):
    view = CampaignView(
        env.config, env.field.situation, env.field.agents(env.config, FIRST, red=False)
    )
    blocks = view.feature(name)[row].reshape(-1, len(table))
    return {key: blocks[:, place].tolist() for place, key in enumerate(table)}


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 8), st.sampled_from(ECHELONS))
def test_nothing_about_a_hidden_enemy_reaches_any_echelon(seed, steps, echelon):
    world = midway(seed, steps)
    changed = world.field.copy_of(FIRST)
    red, rng = changed.units[0, 6:], np.random.default_rng(seed)
    hidden = red["seen"] == 0
    for name in ("x", "y", "cos", "sin", "strength", "morale"):
        red[name][hidden] *= rng.uniform(0.5, 1, hidden.sum())
    red["alive"][hidden] = 1 - red["alive"][hidden]
    red["order"], red["command"] = rng.integers(5, size=(2, 6))
    changed.battles["script"] = 0
    assert (known(world, echelon, changed) == known(world, echelon, world.field.situation)).all()


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 8), st.sampled_from(ECHELONS))
def test_red_sees_what_blue_would_on_the_field_turned_round(seed, steps, echelon):
    world = midway(seed, steps)
    units, battles, objectives, rules = world.field.copy_of(FIRST)
    units, objectives = np.roll(units, 6, axis=1), objectives[:, list(AS_BLUE_NUMBERS_THEM)].copy()
    for name in ("x", "y", "seen_x", "seen_y"):
        units[name] = 2000 - units[name]
    for name in ("cos", "sin", "seen_cos", "seen_sin"):
        units[name] *= -1
    units["order"] = np.take(AS_BLUE_NUMBERS_THEM, units["order"])
    objectives["x"], objectives["y"] = 2000 - objectives["x"], 2000 - objectives["y"]
    objectives["holder"] *= -1
    battles["final_lead"] *= -1
    battles["blue_points"], battles["red_points"] = battles[["red_points", "blue_points"]].item()
    as_blue = known(world, echelon, world.field.situation)
    world.field.units[:] = units
    as_red = known(world, echelon, Situation(units, battles, objectives, rules), red=True)
    np.testing.assert_allclose(as_red, as_blue, rtol=1e-4, atol=2e-3)


def test_a_side_shares_what_any_battalion_sees_and_remembers_it():
    env = rigged([(200, 1000, 0), (800, 1300, 0)], [(795, 905, 0)])
    play(env, 1)
    seen = columns(env, "nearest_enemy", spec.UNIT_SEEN, row=1)
    assert seen["distance"] == [pytest.approx(np.hypot(5, 395))]
    assert seen["left"] == [pytest.approx(-1, abs=1e-3)]
    assert columns(env, "army", spec.ARMY)["enemy_in_sight"] == [0.5]

    env.field.units["y"][0, 2] = 800
    play(env, 75, red_0=FORWARD)
    assert columns(env, "nearest_enemy", spec.UNIT_SEEN, row=1)["strength"] == [0]
    army = columns(env, "army", spec.ARMY)
    assert (army["enemy_in_sight"], army["enemy_strength"]) == ([0], [0.5])
    assert army["enemy_unseen_for"] == [75]
    objectives = columns(env, "nearest_objectives", spec.OBJECTIVE_SEEN)
    assert objectives["distance"] == sorted(objectives["distance"])
    centre = objectives["distance"].index(800)
    assert objectives["enemy_distance"][centre] == pytest.approx(np.hypot(205, 95))
    half_remembered = 0.5 / (1 + (np.hypot(205, 95) / 300) ** 4)
    assert objectives["enemies_near"][centre] == pytest.approx(half_remembered / 2)


def test_neighbours_are_the_nearest_of_each_side_and_only_while_an_enemy_is_near():
    blue = [(500, 1000, 0), *((500, 1000 + 10 * n, 0) for n in (3, 1, 2)), (50, 50, 0)]
    env = rigged(blue, [(500 + away, 1000, pi) for away in (390, 300, 350, 900)])
    play(env, 1)
    agents = env.field.agents(env.config, FIRST, red=False)
    rows, counts = CampaignView(env.config, env.field.situation, agents).context(["unit"], 4)
    assert counts.tolist() == [4, 4, 4, 4, 0]
    assert rows[0, :, :2].tolist() == [[1, 20], [1, 10], [-1, 350], [-1, 300]]


def test_four_times_the_army_in_the_same_places_looks_the_same_to_a_division():
    blue, red = [(500, 500 + 300 * n, 0) for n in range(4)], [(850, 700, pi), (1500, 900, pi)]
    found = []
    for times in (1, 4):
        armies = ([each for each in side for _ in range(times)] for side in (blue, red))
        env = rigged(*armies, echelon="division")
        env.field.advance(1)
        view = CampaignView(
            env.config, env.field.situation, env.field.agents(env.config, FIRST, red=False)
        )
        found.append(np.hstack([view.feature("army"), view.feature("objectives")]))
    np.testing.assert_allclose(*found, rtol=1e-4, atol=1e-3)
