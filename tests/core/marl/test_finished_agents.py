from collections import Counter

import numpy as np
import pandas as pd
import pytest

import opencda_marl as marl
from opencda_marl.config import resolve
from opencda_marl.config.presets import presets
from opencda_marl.contracts.progress import Reporter
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from tests.helpers.traffic import FLAT_OUT, PARKED, scripted_world
from tests.helpers.worlds import play_episode


@pytest.mark.parametrize("policy", [FLAT_OUT, PARKED], ids=["flat out", "parked"])
def test_the_trips_of_all_steps_add_up_to_the_episode(policy):
    config = IntersectionConfig(num_worlds=1, rate_vph=900, max_steps=300, drain_steps=300)
    world, pooled = make_world(config, training=True), Counter()
    steps = play_episode(world, world.reset(1), policy)
    for step in steps:
        pooled.update(step.finished)
    totals = steps[-1].episodes[0].totals
    assert pooled["agents"] > 20
    assert dict(pooled) == pytest.approx({name: totals[name] for name in pooled})


def test_an_early_crash_waits_for_the_trips_that_began_before_it():
    arrivals = [("west_3_right_3", 0), ("north_1_left_1", 1), ("east_1_left_1", 1)]
    world, view = scripted_world(arrivals, training=True)
    world.fleet["route"][0, 2], world.fleet["demand_tick"][0, 2] = world.fleet["route"][0, 1], 30

    class SecondStops:
        def act(self, view):
            return np.where(view.agent_ids == 1, 2.0, 18.0)[:, None]

    steps = play_episode(world, view, SecondStops())
    (settled,) = [step.finished for step in steps if step.finished]
    assert (settled["arrived"], settled["crashed"]) == (1, 2)


def test_staggered_worlds_end_their_first_episodes_apart_and_only_in_training():
    config = IntersectionConfig(num_worlds=4, max_steps=2400, stagger_starts=True)
    for training, ends in ((True, [600, 1200, 1800, 2400]), (False, [2400] * 4)):
        world = make_world(config, training=training)
        world.reset(0)
        assert world.fleet["demand_tick"].max(axis=1) == pytest.approx(np.array(ends) - 60, abs=60)


def test_failures_cost_a_learner_less_at_first_and_are_reported_in_full():
    reward = {"collision": -10, "first_failure_share": 0.2, "arrival": 0, "delay": 0}
    reward |= {"closeness": 0, "hard_braking": 0}
    arrivals = [("north_1_left_1", 0), ("north_1_left_1", 30)]

    class FirstCrawls:
        def act(self, view):
            return np.where(view.agent_ids == 0, 2.0, 18.0)[:, None]

    for progress, paid in ((0, -4), (0.5, -12), (1, -20)):
        world, view = scripted_world(arrivals, training=True, cues="raw", reward=reward)
        world.progress = progress
        steps = play_episode(world, view, FirstCrawls())
        assert sum(step.reward.sum() for step in steps) == pytest.approx(paid)
        assert steps[-1].episodes[0].totals["reward"] == -20


@pytest.mark.slow
def test_curves_and_the_display_fill_long_before_any_episode_ends(tmp_path):
    class Display(Reporter):
        def training(self, status):
            self.last = status

    settings = {"training.total_timesteps": 40_000, "training.eval_freq": 0, "env.num_worlds": 32}
    settings |= {"evaluation": {"episodes": 1, "validation_episodes": 1}, "env.cues": "raw"}
    settings |= {"env.stagger_starts": False, "env.decision_ticks": 5}
    settings |= {"MARL.q_learning.speed_actions_mps": [8, 12, 18]}  # so that trips end soon
    run = marl.train("q_learning_guided", settings, out=tmp_path, progress=(display := Display()))
    curve = pd.read_csv(run.paths.metrics / "progress.csv")
    assert (run.history().empty, len(curve) > 5) == (True, True)
    assert curve["timesteps"].diff().max() < 8000
    assert display.last.recent["success_rate"] == pytest.approx(curve["success_rate"].iloc[-1])


def test_every_preset_that_trains_at_the_intersection_validates_ten_times():
    configs = [resolve(name) for name in presets() if name.startswith(("td3", "sac", "mappo"))]
    for config in (*configs, resolve("dqn"), resolve("q_learning")):
        assert config.training.total_timesteps >= 10 * config.training.eval_freq > 0, config.name
