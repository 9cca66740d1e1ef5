"""The reward: named terms, weighted by `env.reward`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from opencda_marl.envs.traffic.cars import ARRIVED, CRASHED, STUCK
from opencda_marl.envs.traffic.config import RewardWeights
from opencda_marl.envs.traffic.features import TrafficView
from opencda_marl.envs.traffic.motion import stopping_distance

HAZARD_SLACK_M = 0.3  # so that standing at the edge of a zone is no hazard
WAITING_RANGE_M = 3.0  # a car this near a yield zone has a reason to stand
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


def _hazard(move: Move) -> np.ndarray:
    """Rises from 0 to 1 as stopping would take from half to all of the way to a yield zone.

    A crash comes seconds after the choice that caused it; this term is due at once.
    """
    room = move.view.feature("yield_distance")[:, 0] + HAZARD_SLACK_M
    return move.seconds * np.clip(2 * stopping_distance(move.after["speed"]) / room - 1, 0, 1)


def _idling(move: Move) -> np.ndarray:
    """Without it, `hazard` teaches a car with the right of way to wait too, which gridlocks."""
    pace = np.maximum(move.after["speed"], move.after["target_speed"])  # pulling away is not idle
    slowness = np.clip(1 - pace / IDLING_BELOW_MPS, 0, 1)
    return move.seconds * slowness * (move.view.feature("yield_distance")[:, 0] > WAITING_RANGE_M)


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
