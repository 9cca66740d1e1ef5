"""The mean and spread of a stream of numbers."""

import math
from dataclasses import dataclass

import numpy as np

SMALLEST_SPREAD = 1e-4


@dataclass
class RunningMoments:
    count: float = 0.0
    mean: float = 0.0
    variance: float = 0.0

    def add(self, values: np.ndarray, keep: float = 1.0) -> None:
        """Earlier values count `keep` times as much as they did."""
        if not len(values):
            return
        self.count = keep * self.count + len(values)
        share, shift = len(values) / self.count, float(values.mean(dtype=np.float64)) - self.mean
        within = (1 - share) * self.variance + share * float(values.var(dtype=np.float64))
        self.mean += share * shift
        self.variance = within + share * (1 - share) * shift**2

    @property
    def deviation(self) -> float:
        return _usable(math.sqrt(self.variance))

    @property
    def root_mean_square(self) -> float:
        return _usable(math.sqrt(self.variance + self.mean**2))


def _usable(spread: float) -> float:
    """As a divisor: values that are all alike are left unscaled."""
    return spread if spread > SMALLEST_SPREAD else 1.0
