import numpy as np
import pandas as pd
import pytest

import opencda_marl as marl
from opencda_marl.config import resolve
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import InputError
from tests.helpers.runs import brief_run, small
from tests.helpers.worlds import world_of
from tests.worlds.external.shapes import HERE, Duel

DUEL = f"env.name={HERE}:Duel"


@pytest.mark.slow_unless(algorithm=["q_learning"])
@pytest.mark.parametrize("algorithm", ["td3", "sac", "dqn", "q_learning", "mappo"])
def test_opponents_that_see_the_same_learn_opposite_actions(algorithm, tmp_path):
    env = Duel(continuous=algorithm in ("td3", "sac"), blue_actions=3)
    run = brief_run(algorithm, tmp_path, "env.num_worlds=4", env=env, timesteps=1800)
    teams = run.evaluation["teams"]
    assert teams["red"]["mean_return"] > 0.65
    assert teams["blue"]["mean_return"] > -0.35
    actions = marl.load(run.checkpoint).predict(env.reset()[0])
    assert actions["red_1"] == pytest.approx(teams["red"]["mean_return"])
    assert actions["blue_0"] == pytest.approx(-teams["blue"]["mean_return"])
    assert {"teams.red.mean_return", "teams.blue.mean_return"} <= set(run.history())


def test_a_resumed_run_of_teams_ends_as_one_that_was_never_stopped(tmp_path):
    settings = DUEL, "training.eval_freq=0", "MARL.q_learning.epsilon_decay=1"
    whole = brief_run("q_learning", tmp_path / "whole", *settings, timesteps=120)
    brief_run("q_learning", tmp_path / "parts", *settings, timesteps=60)
    parts = brief_run("q_learning", tmp_path / "parts", *settings, timesteps=120, resume=True)
    pd.testing.assert_frame_equal(*(run.history().drop(columns="wall_s") for run in (whole, parts)))


@pytest.mark.parametrize(
    ("teams", "expected"),
    [
        ("by_name", ["red", "blue"]),
        ("shared", []),
        ({"first": "*_0", "second": r"red_[1-9]\d*"}, ["first", "second"]),
        ({"v1.0": "red_*", "v1": "blue_*"}, ["v1.0", "v1"]),
        ({"a": ["red_0", "blue_0"], "b": "red_1"}, ["a", "b"]),
    ],
)
def test_teams_follow_names_or_patterns(teams, expected):
    assert list(world_of(f"{HERE}:Duel", teams=teams).spec.teams) == expected


@pytest.mark.parametrize(
    ("teams", "message"),
    [
        ("{red: red_*}", "agent blue_0 of .*Duel in no team"),
        ("{red: red_*, first: '*_0'}", "agent red_0 of .*Duel in the teams red and first"),
        ("{red: red_*, blue: blue_0, green: g*}", "team green of env.teams has none"),
        ("shared", r"Duel has agents with the action spaces Discrete\(2\) and Discrete\(3\)"),
    ],
)
def test_teams_that_do_not_fit_are_named(teams, message, tmp_path):
    with pytest.raises(InputError, match=message):
        brief_run("dqn", tmp_path, DUEL, "env.kwargs.blue_actions=3", f"env.teams={teams}")
    assert not list(tmp_path.iterdir())


def test_a_teams_name_may_hold_a_dot(tmp_path):
    run = brief_run("q_learning", tmp_path, DUEL, 'env.teams={"v1.0": red_*, v1: blue_*}')
    assert list(run.evaluation["teams"]) == list(marl.evaluate(run)["teams"]) == ["v1.0", "v1"]
    assert "teams.v1.0.mean_return" in run.history()


def test_a_policy_is_tested_with_the_teams_that_it_was_trained_in(tmp_path):
    run = brief_run("q_learning", tmp_path, DUEL, "env.teams=shared")
    assert "teams" not in marl.evaluate(run)
    with pytest.raises(InputError, match=r"env\.teams is by_name, but the trained policy needs"):
        marl.evaluate(run, {"env.teams": "by_name"})


def test_a_caller_s_own_loop_trains_each_team():
    settings = [*small("dqn"), DUEL, "MARL.dqn={warmup_steps: 0, n_step: 1}"]
    manager = MARLManager(resolve({}, settings))
    seen = {agent: {"observation": [1]} for agent in ("red_0", "blue_0")} | {"state": None}
    for agent in ("red_0", "red_0", "blue_0"):
        manager.store_transition(seen, agent, manager.select_action(seen, agent), 1, seen, True)
    assert [len(team.algorithm.buffer) for team in manager.teams.values()] == [2, 1]
    for updating in (manager, manager.algorithm):
        assert {"critic_loss/red", "critic_loss/blue"} <= updating.update().keys()
    manager.reset_episode()
    assert (manager.algorithm.updates, manager.algorithm.episodes) == (4, 1)


@pytest.mark.parametrize("teams", ["by_name", "shared"])
@pytest.mark.parametrize("actions", [np.zeros((1, 1), int), np.zeros(4, int)])
def test_actions_of_the_wrong_shape_are_not_spread_over_the_agents(teams, actions):
    world = world_of(f"{HERE}:Duel", teams=teams)
    manager = MARLManager(resolve({}, [*small("dqn"), DUEL, f"env.teams={teams}"]))
    for team in manager.teams.values():
        team.algorithm.act = lambda *_, **__: actions
    with pytest.raises(ValueError, match="expected actions of shape"):
        world.step(manager.act(world.reset(0)))
