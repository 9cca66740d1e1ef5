"""A commander's observation with its symmetries taken out.

Formations are ranked by the distance of their threats, and the field is reflected where those lie
to the right on the whole. Situations that differ only so then look alike, and are learnt once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opencda_marl.worlds.wargames.battle.constants import CONTACT_SIZE

DISTANCE, COS, SIN, STRENGTH, MORALE = range(CONTACT_SIZE)


@dataclass(frozen=True)
class Ranking:
    observations: np.ndarray
    sectors: int
    formations: int

    def observation(self) -> np.ndarray:
        rows = self.observations
        parts = rows[:, : self.sectors], self._status, self._threats, rows[:, -1:]
        return np.hstack([part.reshape(len(rows), -1) for part in parts])

    def threat_details(self, diagonal: float) -> np.ndarray:
        """In the order of `spec.THREAT_DETAILS`."""
        threats = self._threats
        metres, angle = (
            diagonal * threats[..., DISTANCE],
            np.arctan2(threats[..., SIN], threats[..., COS]),
        )
        beyond_others = metres - metres.mean(axis=1, keepdims=True)
        lead = self._status[..., 0] - threats[..., STRENGTH]
        details = metres, metres, metres, beyond_others, angle, np.abs(angle), lead
        return np.stack(details, axis=2).reshape(len(threats), -1)

    def labels(self) -> np.ndarray:
        """Each formation's rank, then whether the field was reflected."""
        return np.hstack([self._order.argsort(axis=1), self._reflected[:, None]])

    @cached_property
    def _order(self) -> np.ndarray:
        return self._unranked[..., DISTANCE].argsort(axis=1, kind="stable")

    @cached_property
    def _reflected(self) -> np.ndarray:
        return self._unranked[..., SIN].sum(axis=1) < 0

    @cached_property
    def _unranked(self) -> np.ndarray:
        block = self.observations[:, -1 - CONTACT_SIZE * self.formations : -1]
        return block.reshape(-1, self.formations, CONTACT_SIZE)

    @cached_property
    def _threats(self) -> np.ndarray:
        threats = self._ranked(self._unranked)
        threats[self._reflected, :, SIN] *= -1
        return threats

    @cached_property
    def _status(self) -> np.ndarray:
        block = self.observations[:, self.sectors : -1 - CONTACT_SIZE * self.formations]
        return self._ranked(block.reshape(len(block), self.formations, -1))

    def _ranked(self, blocks: np.ndarray) -> np.ndarray:
        return blocks[np.arange(len(blocks))[:, None], self._order]
