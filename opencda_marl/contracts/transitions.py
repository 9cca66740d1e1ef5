"""What learners learn from: packed observations and transitions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


@dataclass(frozen=True)
class ObservationLayout:
    """An observation is one float32 row: ego features, the context, the world's state, the mask.

    The context is a count and then neighbour rows. The state is for a centralised critic alone,
    and ends in the agent's role where roles have separate actors. The mask holds 1 for each choice
    that is forbidden, so that zeros allow all. Any of the three may be absent.
    """

    ego_size: int
    max_neighbours: int = 0
    neighbour_size: int = 0
    state_size: int = 0
    labels: slice | None = None  # where the ego features have those of the world's `Relabelling`
    controlled: tuple[str, int] | None = None  # one of its `controlled_features`, and its column
    mask_size: int = 0
    choices: slice | None = None  # where the ego features have the world's `choice_feature`

    @property
    def local_size(self) -> int:
        """Of all that an agent sees for itself."""
        return self.ego_size + bool(self.max_neighbours) + self.max_neighbours * self.neighbour_size

    @property
    def size(self) -> int:
        return self.local_size + self.state_size + self.mask_size

    def state(self, rows: Any) -> Any:
        return rows[:, self.local_size : self.local_size + self.state_size]

    def allowed(self, rows: Any) -> Any:
        """Of an array or tensor, whether each choice may be taken; None if all always may."""
        return rows[..., -self.mask_size :] == 0 if self.mask_size else None

    def split(self, rows: Any) -> tuple[Any, Any, Any]:
        """Ego features, neighbours and counts of an array or tensor of rows that have a context."""
        shape = (rows.shape[0], self.max_neighbours, self.neighbour_size)
        neighbours = rows[:, self.ego_size + 1 : self.local_size].reshape(shape)
        return rows[:, : self.ego_size], neighbours, rows[:, self.ego_size]

    def row(self, vector: Any) -> np.ndarray:
        """One observation as a batch. Without its context or state, those are empty."""
        values = np.atleast_1d(np.asarray(vector, dtype=np.float32))
        sizes = self.ego_size, self.local_size, self.size - self.mask_size, self.size
        if values.ndim > 1 or len(values) not in sizes:
            longer = f", or {self.local_size} with the context" if self.max_neighbours else ""
            raise ValueError(
                f"expected {self.ego_size} ego features{longer}; got shape {values.shape}. A plain "
                "array must be made with the policy's cues, features and max_neighbours"
            )
        if not np.isfinite(values).all():
            raise ValueError("the observation contains NaN or infinity")
        row = np.zeros((1, self.size), np.float32)
        row[0, : len(values)] = values
        return row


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
        """The one place where ticks and endings become a discount. `gamma` is per tick.

        A `reward` with a column for each tick is discounted within the step too.
        """
        if reward.ndim == 2:
            reward = reward @ gamma ** np.arange(reward.shape[1])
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
