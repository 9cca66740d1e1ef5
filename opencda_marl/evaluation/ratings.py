"""What a round robin found: a win matrix, and Elo ratings with 95% intervals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opencda_marl.contracts.spec import Metric
from opencda_marl.evaluation.statistics import Estimate, central

MEAN_ELO, ELO_PER_DECADE = 1500, 400
RESAMPLES = 400
NEWTON_STEPS = 14
ELO = Metric("elo", "elo", format="{:.0f}", better="higher")
DUELS_WON = Metric("win_rate", "won", "episodes", format="{:.1%}", better="higher")


@dataclass(frozen=True)
class Tournament:
    names: list[str]
    # [a, b, field]: a's wins over b in their two battles there, one on each side.
    wins: np.ndarray

    @property
    def battles(self) -> int:
        """The number of battles between any two policies."""
        return 2 * self.wins.shape[2]

    @property
    def win_rates(self) -> list[list[float | None]]:
        rates = (self.wins.sum(axis=2) / self.battles).tolist()
        return [[None if a == b else r for b, r in enumerate(row)] for a, row in enumerate(rates)]

    @cached_property
    def elo(self) -> dict[str, Estimate]:
        """All pairs meet on the same fields, so it is fields that are resampled."""
        fields = self.wins.shape[2]
        counts = np.random.default_rng(0).multinomial(fields, [1 / fields] * fields, RESAMPLES)
        drawn = [elo_ratings(self.wins @ count, self.battles) for count in counts]
        low, high = central(np.array(drawn))
        rows = np.column_stack([elo_ratings(self.wins.sum(axis=2), self.battles), low, high])
        return {name: Estimate(*row) for name, row in zip(self.names, rows.tolist(), strict=True)}


def elo_ratings(wins: np.ndarray, battles: int) -> np.ndarray:
    """Bradley and Terry's likeliest strengths, with a draw as half a win.

    Each pair is given one more draw, so that a policy that never loses has a finite rating.
    """
    others = 1 - np.eye(len(wins))
    played = (battles + 1) * others
    scores = ((played + wins - wins.T) / 2).sum(axis=1)
    strength = np.zeros(len(wins))
    for _ in range(NEWTON_STEPS):
        expected = 1 / (1 + np.exp(strength - strength[:, None]))
        weights = played * expected * (1 - expected)
        curvature = np.diag(weights.sum(axis=1)) - weights + 1  # the 1 holds their mean at 0
        strength += np.linalg.solve(curvature, scores - (played * expected).sum(axis=1))
    return MEAN_ELO + ELO_PER_DECADE / np.log(10) * strength
