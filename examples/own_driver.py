"""A driver of your own: where two routes meet, the car that entered first goes first."""

import numpy as np

FEATURES = ["own_gentle_margin", "other_distance", "seniority"]
NEIGHBOURS, SPARE_M, CRUISE_MPS = 12, 3, 12


def first_come_first_served(view):
    pairs, counts = view.context(FEATURES, NEIGHBOURS, "sharing_road")
    margin, other_distance, seniority = np.moveaxis(pairs, 2, 0)
    real = np.arange(NEIGHBOURS) < counts[:, None]
    gives_way = real & ((seniority < 0) | (other_distance == 0)) & (margin < SPARE_M)
    return np.where(gives_way.any(axis=1), 0, CRUISE_MPS)
