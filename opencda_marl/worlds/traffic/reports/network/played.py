"""What a test on a network keeps for a comparison's report."""

from collections.abc import Sequence
from typing import NamedTuple

from opencda_marl.contracts.world import Episode
from opencda_marl.worlds.traffic.config import IntersectionConfig


class Played(NamedTuple):
    env: IntersectionConfig
    episodes: int
    tracked: list[Episode]
    crashed_in: list[int]  # the other episodes that had a crash, the worst first

    @classmethod
    def of(cls, env: IntersectionConfig, episodes: Sequence[Episode]) -> "Played":
        others = (each for each in episodes if each.tracks is None and each.totals["crashed"])
        worst = sorted(others, key=lambda each: -each.totals["crashed"])
        tracked = [each for each in episodes if each.tracks is not None]
        return cls(env, len(episodes), tracked, [each.index for each in worst])
