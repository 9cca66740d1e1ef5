"""A fixed number of seats for a number of cars that changes at every step.

All cars of a world must act for it to move. So whole worlds are paused and resumed, such that the
cars of the running ones fill the seats exactly.
"""

import numpy as np

LONGEST_PAUSE = 200  # steps; or else a crowded world might never fit again


class Seats:
    def __init__(self, seats: int, worlds: int) -> None:
        self.cars = np.full(seats, -1)  # the id of the car in each seat
        self._paused_for = np.zeros(worlds, np.int64)

    @property
    def paused(self) -> np.ndarray:
        return self._paused_for > 0

    def fill(self, ids: np.ndarray, worlds: np.ndarray) -> np.ndarray:
        """Returns each seat's place among the cars on the road, of which there must be enough.

        A car keeps its seat while its world runs. If no worlds add up exactly, some cars of a
        running world get no seat.
        """
        sizes = np.bincount(worlds, minlength=len(self._paused_for)).clip(max=len(self.cars))
        waited = self._paused_for
        # The overdue come first, then those that run. Pausing a small world cuts the fewest trips.
        rank = np.where(waited >= LONGEST_PAUSE, 0, np.where(waited == 0, 1, 2))
        order = np.lexsort((-sizes, -waited, rank))
        runs = np.zeros(len(sizes), bool)
        runs[order] = _first_that_add_up(sizes[order].tolist(), len(self.cars))
        self._paused_for = np.where(runs, 0, waited + 1)

        free = dict(
            zip(ids[runs[worlds]].tolist(), np.flatnonzero(runs[worlds]).tolist(), strict=True)
        )
        places = np.array([free.pop(car, -1) for car in self.cars.tolist()])
        vacant = np.flatnonzero(places < 0)
        places[vacant] = list(free.values())[-len(vacant) :][: len(vacant)]  # the newest cars
        self.cars = ids[places]
        return places


def _first_that_add_up(sizes: list[int], wanted: int) -> list[bool]:
    """Which to take, preferring the earlier ones, for the least sum that is at least `wanted`."""
    sums = [1]  # for the last so many sizes, a bit for each sum that they can make
    for size in reversed(sizes):
        sums.append(sums[-1] | sums[-1] << size)
    enough = sums.pop() >> wanted
    left, taken = wanted + (enough & -enough).bit_length() - 1, []
    for size, later in zip(sizes, reversed(sums), strict=True):
        taken.append(size <= left and bool(later >> (left - size) & 1))
        left -= size * taken[-1]
    return taken
