"""MAPPO with a Lagrange multiplier for each limited cost (Tessler et al., 2019).

reward = the world's reward - the sum of multiplier * cost
log multiplier += multiplier_rate * (the cost's mean for a trip / its limit - 1)

It is also the example of a subclass: it changes one step, reports more, and saves its own state.
"""

import math
from collections.abc import Mapping
from typing import Any

from opencda_marl.config import Config
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout, Transitions
from opencda_marl.core.marl.algorithms.mappo import MAPPO, Rollout

SMOOTHING = 0.8  # the weight of earlier rollouts in a cost's mean
FIRST = 0.1  # a high price at the start would make the policy forget the costly choices for good
LEAST, MOST = 0.01, 1000.0  # so that a multiplier is never far from where it is needed


class ConstrainedMAPPO(MAPPO):
    def __init__(self, config: Config, layout: ObservationLayout, spec: WorldSpec) -> None:
        super().__init__(config, layout, spec)
        self.multipliers = dict.fromkeys(self.settings.cost_limits, FIRST)
        self.means = dict(self.settings.cost_limits)

    def prepare(self, rows: Transitions) -> tuple[Rollout, dict[str, float]]:
        costs, trips = self.terms_of(rows), max(int(rows.last.sum()), 1)
        for name, limit in self.settings.cost_limits.items():
            mean = float(costs[name].sum()) / trips
            self.means[name] += (1 - SMOOTHING) * (mean - self.means[name])
            # In logarithms one rate suits costs of any size. A new policy is far over any limit,
            # so the excess is capped.
            excess = min(self.means[name] / limit - 1, 1)
            raised = self.multipliers[name] * math.exp(self.settings.multiplier_rate * excess)
            self.multipliers[name] = min(max(raised, LEAST), MOST)
        penalty = sum(multiplier * costs[name] for name, multiplier in self.multipliers.items())
        rollout, report = super().prepare(rows._replace(reward=rows.reward - penalty))
        return rollout, report | {f"multiplier/{name}": m for name, m in self.multipliers.items()}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"multipliers": {**self.multipliers}, "means": {**self.means}}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self.multipliers, self.means = dict(state["multipliers"]), dict(state["means"])
