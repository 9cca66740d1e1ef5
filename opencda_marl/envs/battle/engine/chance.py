"""Random numbers that depend only on a key and a position, so there is no generator to save.

They are the outputs of SplitMix64 (Steele, Lea and Flood, 2014).
"""

import numpy as np

from opencda_marl.envs.battle.engine.records import Record
from opencda_marl.support.kernels import inlined

ROUT, MOVE, ROTATE, FIRE = range(DRAWS_PER_TICK := 4)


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
def roll(unit: Record, tick: int, purpose: int) -> float:
    """In [0, 1). Luck belongs to the unit, so a swap of sides can be replayed exactly."""
    return uniform(unit.luck, tick * DRAWS_PER_TICK + purpose, 0.0, 1.0)
