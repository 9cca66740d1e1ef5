"""A filter on target speeds that rules out collisions and gridlock.

It keeps one invariant: if every car braked now, then of any two cars one could pass first while
the other stayed short of its route, and no ring of cars would have to wait for one another.
Braking always preserves this. Each car gets the target that it wishes for if that preserves it
too, and otherwise the nearest one that does. People do not keep the invariant, so `turns` takes
over in an episode with people.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.records import widened
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.drivers.safety.precedence import (
    Course,
    Paths,
    can_precede,
    most_ticks,
    predict,
)
from opencda_marl.worlds.traffic.drivers.safety.turns import (
    ESCORT_MPS,
    PATIENCE_S,
    STANDING_MPS,
    in_turn,
)
from opencda_marl.worlds.traffic.hazards import Hazards
from opencda_marl.worlds.traffic.people.population import Population
from opencda_marl.worlds.traffic.road.contacts import UNLIMITED
from opencda_marl.worlds.traffic.road.road_map import FREE_START_M, RoadMap
from opencda_marl.worlds.traffic.road.routes import Routes
from opencda_marl.worlds.traffic.vehicles.cars import Record

BISECTIONS = 3
# Targets further than these from a car's speed all give full braking, or full acceleration.
FULL_BRAKING_MPS, FULL_ACCELERATION_MPS = 6.0, 3.0
MOST_FORGIVEN_SAMPLES = 12


class Shield:
    def __init__(self, road: RoadMap, config: IntersectionConfig, *, escort: bool = True) -> None:
        """With `escort`, a car that stands in others' way for no reason is driven on."""
        limits = road.limits(config.longest_car_m)
        self._course = Course(
            road.routes, limits, config.tick_s, config.control_ticks, config.overrun
        )
        self._config, self._escort = config, escort
        self._most_ticks = most_ticks(road, config.control_ticks)
        self.reset()

    def reset(self) -> None:
        # By slot: whether the shield has changed a car's target since the world last cleared
        # this array, and the number of checks for which the car has been stalled.
        self.overridden = np.zeros((self._config.worlds, 0), bool)
        self._stalled = np.zeros((self._config.worlds, 0), np.int64)

    def begin_episode(self, world: int) -> None:
        self._stalled[world] = 0

    def state_dict(self) -> dict[str, Any]:
        return {"stalled": self._stalled.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._stalled = state["stalled"].copy()
        self.overridden = np.zeros(self._stalled.shape, bool)

    def filter(
        self,
        fleet: np.ndarray,
        driving: tuple[np.ndarray, np.ndarray],
        wishes: np.ndarray,
        population: Population | None = None,
        hazards: Hazards | None = None,
    ) -> np.ndarray:
        """Safe targets to hold for `control_ticks`, for the cars at those worlds and slots."""
        self._stalled = widened(self._stalled, fleet.shape[1])
        self.overridden = widened(self.overridden, fleet.shape[1])
        if hazards:
            return self._among(hazards.uncontrolled(fleet), fleet, driving, wishes, population)
        worlds, slots = driving
        if population is None:
            targets = self._keep_invariant(fleet, worlds, slots, wishes)
        else:
            targets = in_turn(wishes, fleet, driving, population, self._config, escort=self._escort)
            alone = np.count_nonzero(fleet["person"], axis=1)[worlds] == 0
            targets[alone] = self._keep_invariant(fleet, worlds[alone], slots[alone], wishes[alone])
        self.overridden[driving] |= targets != wishes
        return targets

    def _among(
        self,
        uncontrolled: tuple[np.ndarray, np.ndarray],
        fleet: np.ndarray,
        driving: tuple[np.ndarray, np.ndarray],
        wishes: np.ndarray,
        population: Population | None,
    ) -> np.ndarray:
        """Filter as if the cars that obey nobody had wished for the targets that they have."""
        self._stalled[uncontrolled] = 0  # they cannot be driven on
        worlds, slots = np.concatenate([driving, uncontrolled], axis=1)
        everyones = np.concatenate([wishes, fleet["target_speed"][uncontrolled]])
        order = np.lexsort((slots, worlds))
        places = worlds[order], slots[order]
        everyones[order] = self.filter(fleet, places, everyones[order], population)
        return everyones[: len(wishes)]

    def _keep_invariant(
        self, fleet: np.ndarray, worlds: np.ndarray, slots: np.ndarray, wishes: np.ndarray
    ) -> np.ndarray:
        starts, targets = np.searchsorted(worlds, np.arange(len(fleet) + 1)), wishes.astype(float)
        escort_mps = self._escort * min(ESCORT_MPS, self._config.max_speed_mps)
        constants = self._course, self._most_ticks, escort_mps
        _filter_worlds(fleet, self._stalled, starts, slots.copy(), targets, *constants)
        return targets


class _Orders(NamedTuple):
    """Who must wait for whom among the cars of one world."""

    waits: np.ndarray  # [i, j]: whether j has to wait for i
    leads: np.ndarray  # which cars would have to wait for the car whose target is being tried
    follows: np.ndarray  # which cars that car would have to wait for
    reached: np.ndarray  # the result of `_mark_waiting`
    stack: np.ndarray  # scratch space for `_mark_waiting`
    forgiven: np.ndarray  # the samples by which each car has overrun its planned stop


@kernel(parallel=True)
def _filter_worlds(
    fleet: np.ndarray,
    stalled: np.ndarray,
    starts: np.ndarray,
    slots: np.ndarray,
    targets: np.ndarray,
    course: Course,
    ticks: int,
    escort_mps: float,
) -> None:
    (table, points, legs), limits, tick_s, decision_ticks, overrun = course
    for world in prange(len(fleet)):
        rows = slice(starts[world], starts[world + 1])
        same = Course(Routes(table, points, legs), limits, tick_s, decision_ticks, overrun)
        cars, own = fleet[world], stalled[world]
        _filter_world(cars, own, slots[rows], targets[rows], same, ticks, escort_mps)


@kernel
def _filter_world(
    fleet: np.ndarray,
    stalled: np.ndarray,
    slots: np.ndarray,
    targets: np.ndarray,
    course: Course,
    ticks: int,
    escort_mps: float,
) -> None:
    cars, count, table = fleet[slots], len(slots), course.routes.table
    numbers, flags = np.zeros((4, count), np.int64), np.zeros((count + 3, count), np.bool_)
    paths = Paths(np.empty((count, ticks), np.int16), numbers[0], numbers[1])
    leads, follows, reached = flags[count], flags[count + 1], flags[count + 2]
    orders = _Orders(flags[:count], leads, follows, reached, numbers[2], numbers[3])
    if escort_mps and _anyone_stands(cars, slots, stalled):
        _assume_braking(cars, course, paths, orders)
        for row, slot in enumerate(slots):
            stalls = _stands(cars[row], stalled[slot]) and _blocks(row, cars, table, orders)
            stalled[slot] = stalled[slot] + 1 if stalls else 0
            if stalled[slot] * course.decision_ticks * course.tick_s > PATIENCE_S:
                targets[row] = max(targets[row], escort_mps)
    elif not course.overrun and _settle_in_one_pass(targets, cars, course, paths, orders):
        return
    else:
        _assume_braking(cars, course, paths, orders)
    # A car may be refused only because a later car is still assumed to brake, so it tries again.
    refused = np.zeros(count, np.bool_)
    for row in range(count):
        if not _grant(row, targets[row], count, cars, course, paths, orders):
            refused[row] = True
            _predict(row, 0.0, cars, course, paths, orders)
    for row in range(count):
        if refused[row]:
            targets[row] = _best_target(row, targets[row], count, cars, course, paths, orders)


@kernel
def _settle_in_one_pass(
    targets: np.ndarray, cars: np.ndarray, course: Course, paths: Paths, orders: _Orders
) -> bool:
    """Let each car give way to those before it. That usually works, with half the predictions."""
    settled = targets.copy()
    for row in range(len(cars)):
        settled[row] = _best_target(row, targets[row], row, cars, course, paths, orders)
        if settled[row] == 0 and not _grant(row, 0.0, row, cars, course, paths, orders):
            return False
    targets[:] = settled
    return True


@kernel
def _assume_braking(cars: np.ndarray, course: Course, paths: Paths, orders: _Orders) -> None:
    """Find who waits for whom if all cars brake.

    A CARLA car may have overrun its stop and so closed a ring. It is forgiven just enough samples
    to open the ring again.
    """
    for _ in range(1 + (MOST_FORGIVEN_SAMPLES if course.overrun else 0)):
        for row in range(len(cars)):
            _predict(row, 0.0, cars, course, paths, orders)
            _compare(row, row, cars, course, paths, orders)
            _commit(row, row, orders)
        if not course.overrun or not _forgive_rings(len(cars), orders):
            return


@kernel
def _forgive_rings(count: int, orders: _Orders) -> bool:
    """Forgive one more sample to each car that is in a ring. Returns whether there was any."""
    found = False
    for row in range(count):
        _mark_waiting(row, count, orders.waits[row], orders)
        if (orders.reached & orders.waits[:, row]).any():
            orders.forgiven[row] += 1
            found = True
    return found


@kernel(inline="always")
def _predict(
    row: int, target: float, cars: np.ndarray, course: Course, paths: Paths, orders: _Orders
) -> None:
    predict(cars[row], target, course, paths, row)
    if target == 0 and orders.forgiven[row]:
        least = paths.samples[row, paths.lengths[row] - 1] - _padding(cars[row])
        paths.furthest[row] = max(paths.furthest[row] - orders.forgiven[row], least)


@kernel(inline="always")
def _shortfall(row: int, cars: np.ndarray, course: Course, orders: _Orders) -> int:
    """The samples by which a car may stop short of where it is predicted to."""
    return max(int(course.overrun > 0) - orders.forgiven[row], -_padding(cars[row]))


@kernel(inline="always")
def _padding(car: Record) -> int:
    """The samples by which a car may intrude into a zone. A standing car can use its padding."""
    return int(car.speed <= STANDING_MPS)


@kernel
def _best_target(
    row: int,
    wish: float,
    others: int,
    cars: np.ndarray,
    course: Course,
    paths: Paths,
    orders: _Orders,
) -> float:
    if _grant(row, wish, others, cars, course, paths, orders):
        return wish
    best, speed = 0.0, cars[row].speed
    low, high = max(speed - FULL_BRAKING_MPS, 0.0), min(wish, speed + FULL_ACCELERATION_MPS)
    for _ in range(BISECTIONS if low < high else 0):
        middle = (low + high) / 2
        if _grant(row, middle, others, cars, course, paths, orders):
            best = low = middle
        else:
            high = middle
    _predict(row, best, cars, course, paths, orders)
    return best


@kernel
def _grant(
    row: int,
    target: float,
    others: int,
    cars: np.ndarray,
    course: Course,
    paths: Paths,
    orders: _Orders,
) -> bool:
    """Adopt a target if it keeps the invariant with the first `others` cars."""
    _predict(row, target, cars, course, paths, orders)
    granted = _compare(row, others, cars, course, paths, orders)
    granted = granted and not _closes_ring(row, others, orders)
    if granted:
        _commit(row, others, orders)
    return granted


@kernel
def _compare(
    row: int, others: int, cars: np.ndarray, course: Course, paths: Paths, orders: _Orders
) -> bool:
    """Find who must wait for whom among a car and the first `others`; False if neither can."""
    limits, short = course.limits, _shortfall(row, cars, course, orders)
    route, sample, possible = cars[row].route, paths.samples[row, 0], True
    for other in range(others):
        orders.leads[other] = orders.follows[other] = False
        other_route = cars[other].route
        if other == row or limits[route, other_route, sample] == UNLIMITED:
            continue
        if limits[other_route, route, paths.samples[other, 0]] == UNLIMITED:
            continue
        other_short = _shortfall(other, cars, course, orders)
        orders.leads[other] = not can_precede(other, row, cars, limits, paths, other_short)
        orders.follows[other] = not can_precede(row, other, cars, limits, paths, short)
        possible &= not (orders.leads[other] and orders.follows[other])
    return possible


@kernel(inline="always")
def _commit(row: int, others: int, orders: _Orders) -> None:
    for other in range(others):
        orders.waits[row, other], orders.waits[other, row] = (
            orders.leads[other],
            orders.follows[other],
        )


@kernel
def _closes_ring(row: int, others: int, orders: _Orders) -> bool:
    """Whether a car would have to wait for one that waits for it, directly or through others."""
    if not (orders.leads[:others].any() and orders.follows[:others].any()):
        return False
    _mark_waiting(row, others, orders.leads, orders)
    for other in range(others):  # noqa: SIM110 (numba has no generator expressions)
        if orders.reached[other] and orders.follows[other]:
            return True
    return False


@kernel
def _mark_waiting(row: int, others: int, directly: np.ndarray, orders: _Orders) -> None:
    """Set `reached` for all that wait for a car, directly or through others."""
    orders.reached[:] = False
    orders.reached[row], orders.stack[0], height = True, row, 1
    while height:
        height -= 1
        car = orders.stack[height]
        for other in range(others):
            waits = directly[other] if car == row else orders.waits[car, other]
            if waits and not orders.reached[other]:
                orders.reached[other], orders.stack[height] = True, other
                height += 1


@kernel
def _anyone_stands(cars: np.ndarray, slots: np.ndarray, stalled: np.ndarray) -> bool:
    for row, slot in enumerate(slots):  # noqa: SIM110
        if _stands(cars[row], stalled[slot]):
            return True
    return False


@kernel
def _stands(car: Record, stalled: int) -> bool:
    """A stalled car still counts as standing while it is being driven on."""
    return stalled > 0 or (car.speed <= STANDING_MPS and car.distance > FREE_START_M)


@kernel
def _blocks(row: int, cars: np.ndarray, table: np.ndarray, orders: _Orders) -> bool:
    """Whether a car waits for nobody, and a car from another lane waits for it.

    Its policy may then be giving way to a car that the shield is holding back for it.
    """
    if orders.waits[:, row].any():
        return False
    _mark_waiting(row, len(cars), orders.waits[row], orders)
    lane = table[cars[row].route].entry
    for other in range(len(cars)):
        if orders.reached[other] and table[cars[other].route].entry != lane:
            return True
    return False
