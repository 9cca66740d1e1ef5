"""An actuated signal: when a green ends, and which phase is next."""

from typing import NamedTuple

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.traffic.vehicles.cars import Record

QUEUE_MPS = 6.0  # a slower car's time to the line is estimated at this speed
OVERRUN_M = 0.5  # a car that is less than this far past its line still calls for a green

SIGNAL = np.dtype([("phase", "i8"), ("previous", "i8"), ("green_from_s", "f8")])


class Timing(NamedTuple):
    min_green_s: float
    max_green_s: float
    gap_s: float
    change_s: float  # yellow, and then all red


@kernel
def actuate(
    signal: Record,
    phases: np.ndarray,
    timing: Timing,
    now_s: float,
    routes: np.ndarray,
    to_line: np.ndarray,
    speeds: np.ndarray,
) -> None:
    """A green ends once nobody is about to use it, and passes to the next phase with a car.

    `phases` is [phases, routes]. The last three arguments describe the cars that it detects.
    """
    age, green = now_s - signal.green_from_s, phases[signal.phase]
    if age < timing.min_green_s:
        return
    steps_to_next = len(phases)
    for row, route in enumerate(routes):
        if to_line[row] <= -OVERRUN_M:
            continue
        if not green[route]:
            steps_to_next = min(steps_to_next, _steps_to_green(signal.phase, phases, route))
        elif age < timing.max_green_s and to_line[row] < timing.gap_s * max(speeds[row], QUEUE_MPS):
            return
    if steps_to_next < len(phases):
        signal.previous, signal.phase = signal.phase, (signal.phase + steps_to_next) % len(phases)
        signal.green_from_s = now_s + timing.change_s


@inlined
def _steps_to_green(phase: int, phases: np.ndarray, route: int) -> int:
    for steps in range(1, len(phases)):
        if phases[(phase + steps) % len(phases), route]:
            return steps
    return len(phases)
