"""Rounds the kinks and cusps of a surveyed line, and leaves its true bends as they are."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from opencda_marl.worlds.traffic.constants import LATERAL_LIMIT_MPS2, TOP_SPEED_MPS
from opencda_marl.worlds.traffic.road.opendrive.geometry import distance_along

FINE_M = 0.1  # the distance between the points of every line here
SMOOTHING_M = 0.6  # real roads meet with small gaps and kinks, which would read as sharp bends
WIDENING, WIDENINGS = 1.3, 9
KINK_SHARE = 0.92  # wider smoothing flattens a kink to less than this; an arc keeps its curvature
LEEWAY_M = 0.7  # a car that is this far from the middle of its lane is still in it
FLAT = LATERAL_LIMIT_MPS2 / TOP_SPEED_MPS**2  # a curvature that slows no car
DIRECTION_M = 1.5


def evenly(line: np.ndarray) -> np.ndarray:
    along = distance_along(line)
    return np.interp(np.arange(0, along[-1] + FINE_M / 2, FINE_M), along, line)


def without_cusps(line: np.ndarray) -> np.ndarray:
    """On the inside of a corner in its road, a lane's middle doubles back on itself."""
    if len(line := evenly(line)) < 3:
        return line
    direction = np.exp(1j * np.angle(np.diff(_blurred(line, DIRECTION_M))))
    progress = np.r_[0, (np.diff(line) / direction).real.cumsum()]
    keep = (progress >= np.maximum.accumulate(progress)) & (
        progress <= np.minimum.accumulate(progress[::-1])[::-1]
    )
    keep[[0, -1]] = True
    return line if keep.all() else evenly(line[keep])


def smoothed(rough: np.ndarray) -> np.ndarray:
    """Smoothing widens step by step, wherever that still flattens the line within its lane."""
    line, kinked = _blurred(rough, SMOOTHING_M), np.ones(len(rough), bool)
    for scale_m in SMOOTHING_M * WIDENING ** np.arange(WIDENINGS):
        trial = _blurred(line, scale_m * np.sqrt(WIDENING**2 - 1))
        sharpest, then = (_most_near(_curvature(each), 2 * scale_m) for each in (line, trial))
        kinked &= (sharpest > FLAT) & (then < KINK_SHARE * sharpest)
        kinked &= _most_near(np.abs(trial - rough), 4 * scale_m) <= LEEWAY_M
        if not kinked.any():
            break
        share = gaussian_filter1d(_most_near(kinked.astype(float), 3 * scale_m), scale_m / FINE_M)
        line = line + share * (trial - line)
    return line


def _blurred(line: np.ndarray, scale_m: float) -> np.ndarray:
    margin = round(5 * scale_m / FINE_M)  # the line is extended, so that its ends stay put
    padded = np.pad(line, margin, "reflect", reflect_type="odd")
    return gaussian_filter1d(padded, scale_m / FINE_M)[margin:-margin]


def _curvature(line: np.ndarray) -> np.ndarray:
    steps = np.diff(line)
    return np.pad(np.abs(np.angle(steps[1:] / steps[:-1]) / steps[1:]), 1)


def _most_near(values: np.ndarray, reach_m: float) -> np.ndarray:
    return maximum_filter1d(values, 2 * round(reach_m / FINE_M) + 1)
