from math import pi

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opencda_marl.worlds import make_driver
from opencda_marl.worlds.wargames.campaign.constants import SCRIPTS
from opencda_marl.worlds.wargames.common.engine.combat import ROUT, roll
from tests.worlds.wargames.campaign.helpers import FIRE, FORWARD, play, rigged, scripted, world_of
from tests.worlds.wargames.campaign.reference import twin


@settings(max_examples=12)
@given(st.integers(0, 2**32), *[st.sampled_from(SCRIPTS)] * 2, st.integers(1, 5), st.integers(1, 5))
def test_scripted_campaigns_match_a_plain_implementation(seed, blue, red, n_blue, n_red):
    world = world_of(echelon="brigade", red=red, n_blue=n_blue, n_red=n_red, max_steps=501)
    view, field, driver = world.reset(seed), world.field, make_driver(blue, world.config)
    start = field.units[0].copy()
    plain = twin(field, {"blue": blue, "red": red}, lambda at, tick: roll(start[at], tick, ROUT))
    for _ in range(10):
        view = world.step(driver.act(view)).view
        for _ in range(50):
            plain.play_tick()
        units = field.units[0]
        assert units["alive"].tolist() == [unit.alive for unit in plain.units]
        assert units["seen"].tolist() == [plain.is_seen(unit) for unit in plain.units]
        found = units[["x", "y", "strength", "morale"]][units["alive"] > 0].tolist()
        expected = [(u.x, u.y, u.strength, u.morale) for u in plain.units if u.alive]
        np.testing.assert_allclose(found, expected, atol=1e-4)
        holders = [{"blue": 1, None: 0, "red": -1}[each.holder] for each in plain.objectives]
        assert field.objectives[0]["holder"].tolist() == holders
        assert field.situation.scores()[:, 0] * 501 == pytest.approx([*plain.score.values()])


def test_each_field_is_laid_out_by_the_rules():
    world = world_of(num_worlds=600, n_red=5)
    world.reset(1)
    units, objectives = world.field.units, world.field.objectives
    x, y = objectives["x"] / 2000, objectives["y"] / 2000

    def spans(values, low, high):
        return low <= values.min() < low + 0.01 and high - 0.01 < values.max() <= high

    assert (x[:, 0].tolist(), y[:, 0].tolist()) == ([0.5] * 600, [0.5] * 600)
    assert spans(x[:, 1:3], 0.25, 0.45)
    assert spans(y[:, 1], 0.1, 0.3)
    assert spans(y[:, 2], 0.7, 0.9)
    np.testing.assert_allclose([x[:, 1:3] + x[:, 3:], y[:, 1:3] + y[:, 3:]], 1)
    assert (objectives["worth"][:, 1:3] == objectives["worth"][:, 3:]).all()
    np.testing.assert_allclose(objectives["worth"].sum(axis=1), 1)
    assert len(np.unique(objectives["points"][:, :3], axis=0)) == 27
    assert spans(units["x"][:, :8] / 2000, 0.05, 0.2)
    assert spans(units["x"][:, 8:] / 2000, 0.8, 0.95)
    assert spans(units["y"] / 2000, 0.1, 0.9)
    assert (units["cos"] == [1] * 8 + [-1] * 5).all()
    assert (np.diff(units["y"][:, :8]) > 0).all()
    assert (np.diff(units["y"][:, 8:]) < 0).all()


def test_an_objective_stays_with_the_side_that_was_last_alone_on_it():
    env = rigged([(845, 1000, 0)], [(1400, 1000, pi)], max_steps=200)
    holder = env.field.objectives["holder"][0, :1]
    play(env, 1)
    assert holder == 0
    play(env, 1, blue_0=FORWARD)
    assert holder == 1
    play(env, 60, red_0=FORWARD)
    assert holder == 1
    *_, infos = play(env, 1, blue_0=-FORWARD)
    assert holder == -1
    assert (infos["red_0"]["blue_score"], infos["red_0"]["red_score"]) == (61 / 2200, 1 / 2200)


@pytest.mark.parametrize(
    ("blue", "red", "winner"),
    [
        ((600, 400), (1000, 1000), "blue"),
        ((600, 400), (1300, 400), "red"),
        ((600, 400), (1400, 1600), "draw"),
        ((100, 100), (1900, 1900), "draw"),
    ],
)
def test_the_higher_score_wins_and_equal_scores_draw(blue, red, winner):
    env = rigged([(*blue, 0)], [(*red, pi)], max_steps=30)
    assert "winner" not in play(env, 29)[4]["blue_0"]
    _, rewards, terminated, truncated, infos = play(env, 1)
    assert (infos["red_0"]["winner"], env.agents) == (winner, [])
    assert (terminated["blue_0"], truncated["blue_0"]) == (True, False)
    assert rewards["blue_0"] == -rewards["red_0"] == {"blue": 1, "red": -1, "draw": 0}[winner]


def test_a_side_with_nobody_left_keeps_what_it_holds_and_can_win():
    env = rigged([(700, 1600, pi)], [(860, 1600, pi)], max_steps=300)
    while "blue_0" in env.agents:
        play(env, 1, red_0=FIRE)
    assert env.agents == ["red_0"]
    *_, infos = play(env, 300 - int(env.field.battles["tick"][0]))
    assert (infos["red_0"]["winner"], infos["red_0"]["blue_score"]) == ("blue", 3 / 11)


def test_training_ends_a_settled_campaign_early_with_the_same_winner():
    whole, early = (scripted("nearest", "mass", 60, training=t).episodes for t in (False, True))
    assert [e.totals["won"] for e in early] == [e.totals["won"] for e in whole]
    assert {e.totals["ticks"] for e in whole} == {1000}
    assert np.mean([e.totals["ticks"] for e in early]) < 850


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_is_even_with_itself(script):
    summary = scripted(script, script, 800, n_blue=3, n_red=3, max_steps=400).summary
    assert abs(summary["win_rate"] - summary["loss_rate"]) < 0.1


def test_an_episode_depends_only_on_the_seed_and_its_index():
    many = scripted("mass", "nearest", 5, seed=3).episodes
    world = world_of(echelon="brigade")
    world.first_episode = 4
    view, driver = world.reset(3), make_driver("mass", world.config)
    while not (step := world.step(driver.act(view))).episodes:
        view = step.view
    assert step.episodes[0].totals == many[4].totals
