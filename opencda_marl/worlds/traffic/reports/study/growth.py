"""Whether queues are still growing when the arrivals end.

Every episode starts with an empty road, so a queue that gets longer proves little. The test is
whether it still clears. Below capacity, its shortest length over a window stays near 0. That
length is called the backlog.
"""

import numpy as np

LONGEST_WINDOW_S = 300
LONGEST_RED_S = 150
# The least backlog that counts, in cars: of one lane, and as a mean over all lanes.
IN_ONE_LANE, IN_EVERY_LANE = 1.0, 0.5
CHANCE = 3.5  # the cars allowed for chance in one episode of one lane; less in a larger sample
LEAST_GROWTH = 1.2  # the factor by which the backlog must grow in the last third of the arrivals


def queues_are_growing(queues: np.ndarray, signal: bool) -> bool:
    """`queues` is the cars of [lanes, episodes, seconds]."""
    lanes, episodes, seconds = queues.shape
    if not (lanes and (window := min(seconds // 3, LONGEST_WINDOW_S))):
        return False
    apart = max(window, LONGEST_RED_S * signal)  # or two backlogs could be those of one green
    ends = np.maximum([min(seconds * 2 // 3, seconds - apart), seconds - apart, seconds], window)
    by_lane = np.array([_backlog(queues[..., :end], window, signal).mean(axis=1) for end in ends])
    return any(
        last > max(least + CHANCE / np.sqrt(sample), LEAST_GROWTH * earlier, previous)
        for (earlier, previous, last), least, sample in (
            *((lane, IN_ONE_LANE, episodes) for lane in by_lane.T),
            (by_lane.mean(axis=1), IN_EVERY_LANE, episodes * lanes),
        )
    )


def _backlog(queues: np.ndarray, window: int, signal: bool) -> np.ndarray:
    """The shortest queue in the last `window` seconds, or since the last green before them."""
    second, start = np.arange(queues.shape[2]), np.array(queues.shape[2] - window)
    if signal:
        served = np.diff(queues[..., : start + 1], prepend=0) < 0
        start = np.maximum((served * second[: start + 1]).max(axis=2), start - LONGEST_RED_S)
    return np.where(second >= start[..., None], queues, queues.max()).min(axis=2)
