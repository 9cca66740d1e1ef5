"""Two inputs of your own: one of a car, and one of a car and each of its neighbours."""

import numpy as np

from opencda_marl.contracts import feature


@feature(low=0, high=5, unit="s")
def headway(view):
    """The time that the car takes to reach where the car ahead is now."""
    return view.feature("dist_to_front_vehicle") / np.maximum(view.feature("speed"), 0.1)


@feature(low=-20, high=20, unit="m/s")
def closing_speed(pairs):
    """How fast the distance between the two cars shrinks."""
    ahead, right, other_speed = map(pairs.feature, ("ahead", "right", "other_speed"))
    along = other_speed * pairs.feature("heading_cos") - pairs.own("speed")
    across = other_speed * pairs.feature("heading_sin")
    return -(ahead * along + right * across) / np.maximum(np.hypot(ahead, right), 0.1)
