"""A summary of every car in a world, for a centralised critic."""

import numpy as np

from opencda_marl.worlds.traffic.observation.feature_table import (
    STATE_DIRECTIONS,
    STATE_STRETCH_EDGES_M,
)
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING


def road_state(scene: Scene) -> np.ndarray:
    """[worlds, directions of entry, stretches of the trip, 2]: cars there, and their mean speed."""
    shape = (scene.num_worlds, STATE_DIRECTIONS, len(STATE_STRETCH_EDGES_M) + 1)
    position = scene.cars["distance"] - scene.route["junction_start"]
    stretch = np.searchsorted(STATE_STRETCH_EDGES_M, position)
    cells = np.ravel_multi_index((scene.worlds, _direction(scene), stretch), shape)
    driving = scene.cars["status"] == DRIVING
    cars, speeds = (
        np.bincount(cells, weights, int(np.prod(shape))).reshape(shape)
        for weights in (driving, driving * scene.cars["speed"])
    )
    return np.stack([cars, speeds / np.maximum(cars, 1)], axis=-1)


def road_state_of_each_car(scene: Scene) -> np.ndarray:
    """For each car, its world's state, rotated so that the car's own direction comes first."""
    turns = np.add.outer(*[np.arange(STATE_DIRECTIONS)] * 2) % STATE_DIRECTIONS
    turned = road_state(scene)[:, turns]
    by_direction = turned.reshape(-1, *turned.shape[2:])
    return by_direction.take(scene.worlds * STATE_DIRECTIONS + _direction(scene), axis=0)


def _direction(scene: Scene) -> np.ndarray:
    """Directions are numbered by rising heading, from 0 for the cars of the west arm."""
    return np.array([3, 2, 1, 0])[scene.route["arm"]]
