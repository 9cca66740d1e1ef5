"""Which reward terms a config switches on, and what becomes of each."""

from collections.abc import Mapping, Sequence

from opencda_marl.worlds.traffic.config.cues import terms_above
from opencda_marl.worlds.traffic.config.rewards import SHAPING, RewardWeights

GUIDANCE = ("stuck", *SHAPING)


class RewardTerms:
    """`env.reward`, `env.costs` and `env.preference` together. Terms go by name."""

    def __init__(
        self,
        reward: RewardWeights,
        costs: Sequence[str],
        preference: Mapping[str, float],
        cues: str,
    ) -> None:
        self.sources = reward.sources(costs)
        self.weights = {name: reward.of(key) for name, key in self.sources.items()}
        self.ranges = {name: w for name, w in self.weights.items() if isinstance(w, tuple)}
        self.costs = [name for name, key in self.sources.items() if {name, key} & {*costs}]
        left_out = {*terms_above(cues), *self.costs}
        paid = [
            name
            for name, weight in self.weights.items()
            if (weight or name in preference) and name not in left_out
        ]
        self.unreported = [name for name in paid if name in SHAPING and not reward.report_shaping]
        self.reported = [name for name in paid if name not in self.unreported]
        guidance = GUIDANCE if reward.guidance else ()
        self.guidance = [name for name in guidance if name not in left_out]

    @property
    def names(self) -> tuple[str, ...]:
        """All that a learner is given, starting with those that results report."""
        return tuple(dict.fromkeys([*self.reported, *self.costs, *self.unreported, *self.guidance]))
