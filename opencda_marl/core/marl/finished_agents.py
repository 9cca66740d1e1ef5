"""A learning curve from agents as they finish, for worlds whose episodes are very long."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.world import COMMON_METRICS

POINTS = 200  # in a run, at most
FEWEST_AGENTS = 30  # in a point


class FinishedAgents:
    """Pools the totals that `Step.finished` gives, and turns them into one point after another."""

    def __init__(self, spec: WorldSpec) -> None:
        self._metrics = (*COMMON_METRICS, *spec.metrics)
        self._totals: Counter[str] = Counter()
        self._is_due = False
        self.latest: dict[str, float | None] = {}

    def add(
        self, totals: Mapping[str, float], before: float, progress: float
    ) -> dict[str, float | None] | None:
        """A point, if one is due. `before` and `progress` are shares of the training budget."""
        self._totals.update(totals)
        self._is_due |= int(progress * POINTS) > int(before * POINTS)
        if not self._is_due or self._totals["agents"] < (FEWEST_AGENTS if progress < 1 else 1):
            return None
        pooled, self._totals, self._is_due = self._totals, Counter(), False
        ratios = (m for m in self._metrics if m.total in pooled and m.per in pooled)
        self.latest = {metric.name: metric.of(pooled) for metric in ratios}
        return {"agents": pooled["agents"], **self.latest}

    def state_dict(self) -> dict[str, Any]:
        return {"totals": dict(self._totals), "is_due": self._is_due, "latest": self.latest}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._totals, self._is_due = Counter(state["totals"]), state["is_due"]
        self.latest = dict(state["latest"])
