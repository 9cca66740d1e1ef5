"""A commander's `surroundings` feature, sorted and reflected so that like situations match."""

from dataclasses import dataclass

import numpy as np

from opencda_marl.worlds.wargames.battle.constants import OPTION_NAMES, REFLECTED_ORDERS
from opencda_marl.worlds.wargames.battle.observation.situation import Situation
from opencda_marl.worlds.wargames.battle.observation.surroundings import (
    THREAT_DISTANCE,
    sideways_columns,
)


@dataclass(frozen=True)
class RankedSurroundings:
    """Each array has a row for each commander of each world."""

    surroundings: np.ndarray  # the most threatened battalion comes first, with its ally to the left
    labels: np.ndarray  # each formation's rank, then whether it is reflected
    command: np.ndarray  # the division's command, one-hot

    @classmethod
    def of(cls, situation: Situation, commanders: int, formations: int) -> "RankedSurroundings":
        n_blue, blocks = situation.rules.n_blue, situation.surroundings(commander=True)
        rows, size = len(blocks) * commanders, blocks.shape[2]
        blocks = blocks.reshape(rows, formations, n_blue // commanders // formations, size)
        threats, each = blocks[..., THREAT_DISTANCE], np.arange(rows)[:, None]
        order = threats.min(axis=2).argsort(axis=1, kind="stable")
        within = threats[each, order].argsort(axis=2, kind="stable")
        blocks = blocks[each[..., None], order[..., None], within]
        sideways = sideways_columns(n_blue, situation.units.shape[1] - n_blue)
        reflected = blocks[:, 0, 0, sideways[-1]] < 0
        signs = np.ones((2, size), np.float32)
        signs[1, sideways] = -1
        blocks *= signs[reflected.astype(np.int64)][:, None, None]
        command = situation.units["command"][:, : n_blue : n_blue // commanders].reshape(rows)
        command = np.where(reflected, np.take(REFLECTED_ORDERS, command), command)
        progress = situation.progress.repeat(commanders)[:, None].astype(np.float32)
        return cls(
            np.hstack([blocks.reshape(rows, -1), progress]),
            np.hstack([order.argsort(axis=1), reflected[:, None]]),
            command[:, None] == np.arange(len(OPTION_NAMES)),
        )
