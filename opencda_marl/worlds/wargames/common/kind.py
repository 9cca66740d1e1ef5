"""The parts of a `WorldKind` that both wargames share."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from opencda_marl.contracts.contest import ContestKind
from opencda_marl.contracts.kind import Mix, Resources, SizeLimit
from opencda_marl.worlds.wargames.common.config import WargameConfig

MAX_OBSERVED_AT_ONCE = 200_000_000
MAX_WORLDS, MAX_BATTALIONS = 250, 4000  # side by side in an evaluation
TAKES_NO_ORDERS = "has not learnt to take orders; train it with env.under_orders=true"


class WargameKind(ContestKind):
    env: WargameConfig

    def size_limits(self, observation_size: int, mix: Mix) -> Iterator[SizeLimit]:
        observed = self.env.num_worlds * self.report.episodes.agents * observation_size
        yield SizeLimit(
            ("env", "num_worlds"), observed, MAX_OBSERVED_AT_ONCE, "observed values at once"
        )

    @property
    def resources(self) -> Resources:
        most = min(MAX_WORLDS, MAX_BATTALIONS // sum(self.env.sides))
        may_be_foreign = self.opponent_files.keys() - set(self.run_keys)
        return replace(super().resources, most_worlds=most, needs_trial=bool(may_be_foreign))

    @property
    def opponent_files(self) -> Mapping[str, str]:
        return self.env.opponent_files

    @property
    def can_swap_sides(self) -> bool:
        n_blue, n_red = self.env.sides
        return n_blue == n_red

    @property
    def subordinates(self) -> str | None:
        return self.env.subordinates_file
