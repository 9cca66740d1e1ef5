"""The reward: named terms, weighted by `env.reward`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from opencda_marl.envs.traffic.cars import ARRIVED, CRASHED, STUCK
from opencda_marl.envs.traffic.config import RewardWeights
from opencda_marl.envs.traffic.features import TrafficView

HAZARD_RANGE_M = 3.0
IDLING_BELOW_MPS = 3.0


@dataclass(frozen=True)
class Move:
    """What became of the cars that acted."""

    before: np.ndarray
    after: np.ndarray
    view: TrafficView  # of the same cars, after the move
    seconds: np.ndarray


def _delay(move: Move) -> np.ndarray:
    """Over a whole trip this sums to the delay on the road, so bends cost nothing."""
    free_flow_time = move.view.scene.road.free_flow_time
    return move.seconds - (free_flow_time(move.after) - free_flow_time(move.before))


def _closeness(move: Move) -> np.ndarray:
    """1 for a car that can no longer stop before a zone where it must give way; 0 with room."""
    margin = move.view.feature("yield_stop_margin")[:, 0]
    return np.clip(1 - margin / HAZARD_RANGE_M, 0, 1)


def _hazard(move: Move) -> np.ndarray:
    return move.seconds * _closeness(move)


def _idling(move: Move) -> np.ndarray:
    slowness = np.clip(1 - move.after["speed"] / IDLING_BELOW_MPS, 0, 1)
    return move.seconds * slowness * (_closeness(move) == 0)


TERMS: dict[str, Callable[[Move], np.ndarray]] = {
    "arrival": lambda move: move.after["status"] == ARRIVED,
    "collision": lambda move: move.after["status"] == CRASHED,
    "stuck": lambda move: move.after["status"] == STUCK,
    "delay": _delay,
    "hazard": _hazard,
    "idling": _idling,
}


def reward(move: Move, weights: RewardWeights) -> np.ndarray:
    total = np.zeros(len(move.seconds))
    for name, weight in weights:
        if weight:
            total += weight * TERMS[name](move)
    return total
