"""Finds cars that block each other in a ring. No car reverses, so none of them can leave."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from opencda_marl.worlds.traffic.config.cues import SHARING_ROAD
from opencda_marl.worlds.traffic.observation.neighbours import MOST_NEIGHBOURS
from opencda_marl.worlds.traffic.observation.pairs import describe_pairs
from opencda_marl.worlds.traffic.observation.scene import Scene

CRAWLING_MPS, BLOCKED_M = 0.5, 1.5


def locked_rows(scene: Scene) -> np.ndarray:
    """The cars of each ring, in which each crawls and has nearly reached the next."""
    is_slow, found = scene.cars["speed"] < CRAWLING_MPS, scene.neighbours(SHARING_ROAD)
    slow = np.flatnonzero(is_slow)
    pairs = describe_pairs(scene.poses, slow, found, ["own_clearance"], MOST_NEIGHBOURS, scene.road)
    ranks = found.counts[slow, None] - 1 - np.arange(MOST_NEIGHBOURS)
    blocked, places = np.nonzero((pairs[..., 0] < BLOCKED_M) & (ranks >= 0))
    blocked, blockers = slow[blocked], found.ranked["row"][slow[blocked], ranks[blocked, places]]
    if is_slow[blockers].sum() < 2:
        return slow[:0]
    waits = coo_array((np.ones(len(blocked)), (blocked, blockers)), (len(is_slow),) * 2)
    _, rings = connected_components(waits, connection="strong")
    return np.flatnonzero(np.bincount(rings)[rings] > 1)
