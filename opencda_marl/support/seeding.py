"""Independent random streams, so that drawing from one never shifts another."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """The values are part of what a seed means: add new ones, never renumber."""

    TRAINING = 0
    VALIDATION = 1
    TEST = 2
    ARRIVALS = 3
    SCENARIO = 4
    WEIGHTS = 5
    EXPLORATION = 6
    REPLAY = 7
    SMOOTHING = 8
    VEHICLES = 9
    RIVALS = 10
    PEOPLE = 11
    MESSAGES = 12
    TEAMS = 13
    SEARCH = 14
    HAZARDS = 15
    REHEARSAL = 16
    PREFERENCES = 17
    SECOND_POLICY = 18


def generator(seed: int, stream: Stream, *key: int) -> np.random.Generator:
    """The generator for one stream of a seed; `key` splits it further, by episode for example."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(stream), *key)))


def derive_seed(seed: int, stream: Stream, *key: int) -> int:
    """A seed for something that seeds itself."""
    return int(generator(seed, stream, *key).integers(2**63))
