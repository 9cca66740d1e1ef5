"""What learners learn from: packed observations and transitions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


@dataclass(frozen=True)
class ObservationLayout:
    """An observation is one float32 row: ego features, the neighbour count, neighbour rows."""

    ego_size: int
    max_neighbours: int = 0
    neighbour_size: int = 0

    @property
    def size(self) -> int:
        return self.ego_size + 1 + self.max_neighbours * self.neighbour_size

    def join(self, ego: np.ndarray, neighbours: np.ndarray, counts: np.ndarray) -> np.ndarray:
        flat = neighbours.reshape(len(ego), self.max_neighbours * self.neighbour_size)
        return np.concatenate([ego, counts[:, None], flat], axis=1, dtype=np.float32)

    def split(self, rows: Any) -> tuple[Any, Any, Any]:
        """Ego features, neighbours and counts of an array or tensor of observations."""
        shape = (len(rows), self.max_neighbours, self.neighbour_size)
        neighbours = rows[:, self.ego_size + 1 :].reshape(shape)
        return rows[:, : self.ego_size], neighbours, rows[:, self.ego_size]

    def row(self, vector: Any) -> np.ndarray:
        """One observation as a batch; ego features alone stand for an agent with no neighbours."""
        values = np.asarray(vector, dtype=np.float32)
        if values.shape not in ((self.ego_size,), (self.size,)):
            raise ValueError(
                f"expected {self.ego_size} ego features, or {self.size} numbers with the context; "
                f"got shape {values.shape}"
            )
        if not np.isfinite(values).all():
            raise ValueError("the observation contains NaN or infinity")
        return np.pad(values, (0, self.size - len(values)))[None]


class Transitions(NamedTuple):
    """Rows for which the learning target is `reward + discount * value(next_observation)`."""

    observation: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_observation: np.ndarray
    discount: np.ndarray
    agent_id: np.ndarray
    last: np.ndarray  # the agent's trace ends here, whether or not it may bootstrap

    @classmethod
    def build(
        cls,
        *,
        agent_id: np.ndarray,
        observation: np.ndarray,
        action: np.ndarray,
        reward: np.ndarray,
        next_observation: np.ndarray,
        terminated: np.ndarray,
        truncated: np.ndarray,
        ticks: np.ndarray,
        gamma: float,
    ) -> "Transitions":
        """The one place where ticks and endings become a discount. `gamma` is per tick."""
        return cls(
            observation=observation,
            action=action,
            reward=reward.astype(np.float32),
            next_observation=next_observation,
            discount=np.where(terminated, 0.0, gamma**ticks).astype(np.float32),
            agent_id=agent_id.astype(np.int64),
            last=terminated | truncated,
        )

    @property
    def rows(self) -> int:
        return len(self.reward)

    def take(self, rows: np.ndarray | slice) -> "Transitions":
        return Transitions(*(column[rows] for column in self))

    def followed_by(self, other: "Transitions") -> "Transitions":
        return Transitions(*map(np.concatenate, zip(self, other, strict=True)))
