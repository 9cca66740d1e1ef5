"""Random numbers that depend only on a key and a position, so there is no generator to save.

They are the outputs of SplitMix64 (Steele, Lea and Flood, 2014).
"""

import math

import numpy as np

from opencda_marl.support.kernels import inlined


@inlined
def subkey(key: int, position: int) -> np.int64:
    bits = np.uint64(key) + np.uint64(position + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))


@inlined
def uniform(key: int, position: int, low: float, high: float) -> float:
    return low + (high - low) * 2.0**-53 * float(np.uint64(subkey(key, position)) >> np.uint64(11))


@inlined
def normal_pair(key: int, position: int) -> tuple[float, float]:
    """Two independent standard normal numbers, from that position and the next."""
    radius = math.sqrt(-2 * math.log(1 - uniform(key, position, 0.0, 1.0)))
    angle = uniform(key, position + 1, 0.0, math.tau)
    return radius * math.cos(angle), radius * math.sin(angle)
