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

    Where agents talk, the context ends in a link for each neighbour: the number of rows from this
    one to the neighbour's own, or 0 if it cannot be heard. Batches can thus be joined end to end,
    but only `take` may pick rows out of one.
    """

    ego_size: int
    max_neighbours: int = 0
    neighbour_size: int = 0
    state_size: int = 0
    labels: slice | None = None  # where the ego features have those of the world's `Relabelling`
    controlled: tuple[str, int] | None = None  # one of its `controlled_features`, and its column
    mask_size: int = 0
    choices: slice | None = None  # where the ego features have the world's `choice_feature`
    has_links: bool = False

    @property
    def neighbours_end(self) -> int:
        return self.ego_size + bool(self.max_neighbours) + self.max_neighbours * self.neighbour_size

    @property
    def local_size(self) -> int:
        """Of all that an agent sees for itself."""
        return self.neighbours_end + self.has_links * self.max_neighbours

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
        neighbours = rows[:, self.ego_size + 1 : self.neighbours_end].reshape(shape)
        return rows[:, : self.ego_size], neighbours, rows[:, self.ego_size]

    def links(self, rows: Any) -> Any:
        return rows[:, self.neighbours_end : self.local_size]

    def link(self, rows: np.ndarray, senders: np.ndarray) -> None:
        """Write the links to the neighbours' row numbers, of which -1 means none."""
        self.links(rows)[:] = np.where(senders < 0, 0, senders - np.arange(len(rows))[:, None])

    def take(self, rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Some rows. A link to a row that is left out is cut."""
        taken = rows.take(chosen, axis=0)
        if self.has_links:
            places, links = np.full(len(rows), -1), self.links(taken).astype(np.int64)
            places[chosen] = np.arange(len(chosen))
            self.link(taken, np.where(links == 0, -1, places[chosen[:, None] + links]))
        return taken

    def linked_runs(self, rows: np.ndarray) -> np.ndarray:
        """For each row, the number of the shortest run of rows that no link leaves or enters."""
        links, own = self.links(rows), np.arange(len(rows))
        furthest = np.maximum.accumulate(own + links.max(axis=1, initial=0))
        earliest = np.minimum.accumulate((own + links.min(axis=1, initial=0))[::-1])[::-1]
        return np.append(0, np.cumsum(furthest[:-1] < earliest[1:]))[: len(rows)]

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
    terms: np.ndarray  # [N, the spec's `reward_terms`], before their weights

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
        terms: np.ndarray | None = None,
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
            terms=(np.zeros((len(reward), 0)) if terms is None else terms).astype(np.float32),
        )

    @property
    def rows(self) -> int:
        return len(self.reward)

    def take(self, rows: np.ndarray | slice) -> "Transitions":
        return Transitions(*(column[rows] for column in self))

    def followed_by(self, other: "Transitions") -> "Transitions":
        return Transitions(*map(np.concatenate, zip(self, other, strict=True)))
