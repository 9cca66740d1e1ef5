"""Rings of cars that block each other."""

import numpy as np

from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.cues import SHARING_ROAD
from opencda_marl.worlds.traffic.measures.locks import locked_rows
from opencda_marl.worlds.traffic.vehicles.cars import STUCK
from tests.helpers.traffic import view_of

ARMS = "north", "east", "south", "west"


def nose_to_side(arms, speed=0.0):
    """Cars that go straight on, each within a metre of the side of the next."""
    for distance in np.arange(30, 70, 0.5):
        view = view_of(*((f"{arm}_1_straight_1", distance, 0) for arm in ARMS))
        clearances, counts = view.context(["own_clearance"], 12, SHARING_ROAD)
        if clearances[0, : counts[0]].min(initial=99) < 1:
            return view_of(*((f"{arm}_1_straight_1", distance, speed) for arm in arms)).scene
    raise AssertionError("the cars never meet")


def test_four_cars_that_each_wait_for_the_next_are_locked():
    assert locked_rows(nose_to_side(ARMS)).tolist() == [0, 1, 2, 3]


def test_a_chain_whose_first_car_is_free_is_not_locked():
    assert not len(locked_rows(nose_to_side(ARMS[:3])))


def test_cars_that_still_move_are_not_locked():
    assert not len(locked_rows(nose_to_side(ARMS, speed=2.0)))


class Nosing:
    """Drives on until it has nearly reached another car."""

    def act(self, view):
        clearances, counts = view.context(["own_clearance"], 12, SHARING_ROAD)
        real = np.arange(12) < counts[:, None]
        room = np.where(real, clearances[..., 0], np.inf).min(axis=1, keepdims=True)
        return np.clip((room - 1) / 2, 0, 5)


def test_training_on_a_network_removes_a_ring_whole_and_long_before_any_car_has_stood_too_long():
    config = IntersectionConfig(map="streets", num_worlds=8, rate_vph=600, stuck_after_s=1000)
    world, together = make_world(config, training=True), []
    view = world.reset(0)
    for _ in range(300):
        step = world.step(Nosing().act(view))
        view, scene = step.view, step.final_view.scene
        stuck = np.bincount(scene.worlds[scene.cars["status"] == STUCK])
        together += stuck[stuck > 0].tolist()
    assert len(together) > 2
    assert min(together) >= 2
