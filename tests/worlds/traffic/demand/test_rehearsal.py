"""`env.rehearsal_share`: training replays the arrivals around its failures."""

import numpy as np
import pytest

from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.demand.rehearsal import Rehearsal
from opencda_marl.worlds.traffic.vehicles.cars import ARRIVED, CAR, CRASHED, QUEUED
from tests.helpers.traffic import FLAT_OUT

SPARSE = {"num_worlds": 8, "rate_vph": 40, "max_steps": 1000}


def cars_of(*rows):
    cars = np.zeros(len(rows), CAR)
    cars["route"], cars["start_tick"], cars["status"] = zip(*rows, strict=True)
    return cars


def test_only_the_cars_around_a_failure_come_again_with_their_timing():
    rehearsal = Rehearsal(1.0, 0.05)
    near = [(2, 400, ARRIVED), (3, 500, CRASHED), (4, 510, CRASHED), (5, 570, ARRIVED)]
    rehearsal.end_episode(0, cars_of((1, 100, ARRIVED), *near, (6, 700, ARRIVED), (7, 0, QUEUED)))
    cars = rehearsal.perhaps_instead(0, cars_of((9, 0, QUEUED)), 400, np.random.default_rng(0))
    assert cars["route"].tolist() == [2, 3, 4, 5, 2, 3, 4]
    assert cars["demand_tick"].tolist() == [20, 120, 130, 190, 280, 380, 390]
    assert (cars["status"] == QUEUED).all()


def crashes_by_episode(world, steps, view=None):
    view, found = view or world.reset(0), {}
    for _ in range(steps):
        step = world.step(FLAT_OUT.act(view))
        view = step.view
        found |= {episode.index: episode.totals["crashed"] for episode in step.episodes}
    return found


@pytest.mark.slow
def test_training_meets_crashes_far_more_often_and_a_test_does_not():
    def crashes(share, training):
        world = make_world(IntersectionConfig(rehearsal_share=share, **SPARSE), training=training)
        return sum(count for index, count in crashes_by_episode(world, 800).items() if index >= 16)

    usual = crashes(0, training=True)
    assert crashes(1, training=True) > 4 * usual > 0
    assert crashes(1, training=False) == usual


def test_a_saved_world_rehearses_the_same_failures():
    config = IntersectionConfig(rehearsal_share=1, **SPARSE | {"rate_vph": 200})
    first, second = make_world(config, training=True), make_world(config, training=True)
    crashes_by_episode(first, 300)
    second.reset(5)
    state = first.state_dict()
    assert state["rehearsal"]["kept"] > 0
    after = [crashes_by_episode(w, 500, w.load_state_dict(state)) for w in (first, second)]
    assert after[0] == after[1] != {}
