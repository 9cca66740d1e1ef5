"""The contracts between a batch of simulated worlds and whatever acts in them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from opencda_marl.contracts.spec import Metric, Shown, WorldSpec


class View(Protocol):
    """What the live agents of all worlds see, packed into N rows, in SI units.

    A view is a snapshot: later steps do not change it. A view that shows some `rows` of another
    may name that one as its `whole`, so that what two views share is observed only once. If its
    `rows` count something else, it gives those of the whole as `rows_of_whole`.

    Its `worlds`, [N] labels, say which rows share a world. Users' code is shown one world at a
    time or, without them, one agent at a time.
    """

    @property
    def agent_ids(self) -> np.ndarray:
        """[N] int64. An id belongs to one life and is not used again before the next reset."""

    def feature(self, name: str) -> np.ndarray:
        """[N, width]."""

    def context(self, names: Sequence[str], limit: int) -> tuple[np.ndarray, np.ndarray]:
        """[N, limit, width] neighbour rows and [N] counts; the most urgent real row is last."""


class Policy(Protocol):
    def act(self, view: View) -> np.ndarray:
        """[N, action size] actions in the world's units."""


@dataclass(frozen=True)
class Episode:
    """A finished episode. World w of W plays the episodes w, w + W, w + 2W and so on."""

    index: int
    # Sums that metrics are made of; always `agents`, `reward`, `ticks` and `agent_ticks`.
    totals: Mapping[str, float]
    scenario: Mapping[str, Any] = field(default_factory=dict)
    agents: Mapping[str, np.ndarray] = field(default_factory=dict)
    tracks: Any = None  # where its agents went, if the world's `Report.follow` asked for that
    seed: int = 0  # that `reset` was given; the evaluator notes it
    # A row of plain values for each, with the `tick`; None in a world that does not list them.
    crashes: Sequence[Mapping[str, Any]] | None = None


@dataclass(frozen=True)
class Step:
    """The outcome of one decision. All but `view` and `episodes` have a row for each actor."""

    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    ticks: np.ndarray
    final_view: View  # of the agents that acted, before any reset
    view: View  # of the agents that act next
    episodes: Sequence[Episode] = ()
    # [N, ticks], summing to `reward`, where a step is long enough for their timing to matter.
    reward_by_tick: np.ndarray | None = None
    # Where lives are much shorter than episodes, the totals of those that were settled in this
    # step. Learning curves then follow them. Empty if there were none.
    finished: Mapping[str, float] | None = None
    terms: np.ndarray | None = None  # [N, the spec's `reward_terms`], before their weights


class World(ABC):
    """`num_worlds` copies of a world, each of which starts its next episode by itself."""

    spec: WorldSpec
    num_worlds: int
    resumes_exactly = True  # if not, a saved state starts its episodes again
    first_episode = 0  # a replay sets it, so that `reset` begins at a later episode
    progress = 1.0  # a trainer sets the share of its budget that is spent, for a curriculum

    @abstractmethod
    def reset(self, seed: int) -> View:
        """Start over. An episode depends on the seed and its index alone."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> Step:
        """Apply one action for each row of the latest view."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """Everything needed to carry on in mid-episode."""

    @abstractmethod
    def load_state_dict(self, state: Mapping[str, Any]) -> View:
        """Carry on from a saved state."""

    @property
    def unwrapped(self) -> "World":
        """The world itself, without the checks that surround one from elsewhere."""
        return self

    def warmup_policy(self) -> Policy | None:
        """What fills a learner's memory at first; None means uniformly random actions."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release whatever the world holds."""


MEAN_RETURN = Metric(
    "mean_return",
    "reward",
    "agents",
    "Learning/mean_return",
    format="{:.3f}",
    better="higher",
    shown=Shown.WHILE_TRAINING,
)
COMMON_METRICS = (
    MEAN_RETURN,
    Metric("mean_length_ticks", "ticks", per="episodes", shown=Shown.IN_FILES),
    Metric("agent_ticks", "agent_ticks", shown=Shown.IN_FILES),
)


def metrics_of(spec: WorldSpec) -> list[Metric]:
    """In the order of a table: the world's main metrics, the return, then the rest.

    A world's own metric replaces a common one of the same name.
    """
    own = {metric.name for metric in spec.metrics}
    every = (*spec.metrics, *(metric for metric in COMMON_METRICS if metric.name not in own))
    return sorted(every, key=lambda metric: -min(metric.shown, Shown.WHILE_TRAINING))


def summarise(spec: WorldSpec, episodes: Sequence[Episode]) -> dict[str, float | None]:
    """Every metric of the world over one or more episodes; None where it is undefined."""
    totals = dict(episodes[0].totals)
    for episode in episodes[1:]:
        totals = {key: total + episode.totals[key] for key, total in totals.items()}
    totals["episodes"] = len(episodes)
    return {metric.name: metric.of(totals) for metric in (*COMMON_METRICS, *spec.metrics)}
