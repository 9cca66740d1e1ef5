"""Statistics of each car's trip, and the episode totals that the metrics are computed from."""

import numpy as np

from opencda_marl.support.kernels import kernel
from opencda_marl.worlds.traffic.constants import KMH_PER_MPS, VIOLATION_TTC_S
from opencda_marl.worlds.traffic.measures.encroachment import SHORT_PET_S
from opencda_marl.worlds.traffic.measures.ride import IDLING_ML_PER_S
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import ARRIVED, CRASHED, DRIVING, QUEUED

TALLY = np.dtype(
    [
        # These are sums over a car's decisions.
        ("car_steps", "i8"),
        ("reward", "f8"),
        ("speed_kmh", "f8"),
        ("speed_gap_kmh", "f8"),
        ("ttc_violations", "i8"),
        ("near_miss", "i8"),
        ("overrides", "i8"),
        # The rest are updated after each of the simulator's steps.
        *((name, "f8") for name in ("last_speed", "last_distance", "fuel_ml")),
        ("last_acceleration", "f4"),
        ("encroachment_s", "f4"),  # how far its least post-encroachment time fell below SHORT_PET_S
        *((name, "i4") for name in ("measured_tick", "uncomfortable_ticks")),
        ("approach_tick", "i8"),  # the last tick at which it was short of the junction
        ("moved_tick", "i8"),  # the last tick at which it was moving
        *((name, "i2") for name in ("stops", "under_way", "hard_braking", "conflict")),
        ("close_pass", "i4"),
        ("hazard", "i4"),  # whether it was chosen to break down or to run the junction
        ("lone_ticks", "i8"),  # a person's trip on an empty road with no sign or signal
        ("second", "i8"),  # whether `env.second_policy` drives it
    ]
)
OUTCOMES = np.array(["unfinished", "success", "collision"])
_DRIVERS = np.array(["automated", "person"])
_SUMMED = (
    *("car_steps", "reward", "speed_kmh", "speed_gap_kmh", "ttc_violations", "overrides"),
    *("stops", "uncomfortable_ticks"),
)


@kernel
def add_to_tallies(
    tallies: np.ndarray,
    rows: np.ndarray,
    cars: np.ndarray,
    reward: np.ndarray,
    overridden: np.ndarray,
    ttc: np.ndarray,
    near_miss_ttc_s: float,
) -> None:
    """Add one decision of each car to its tally, which is at the same place in `rows`."""
    for index, car in enumerate(cars):
        tally = tallies[rows[index]]
        tally.car_steps += 1
        tally.reward += reward[index]
        tally.speed_kmh += car.speed * KMH_PER_MPS
        tally.speed_gap_kmh += 0 if car.person else abs(car.target_speed - car.speed) * KMH_PER_MPS
        tally.ttc_violations += ttc[index] < VIOLATION_TTC_S
        tally.near_miss |= ttc[index] < near_miss_ttc_s
        tally.overrides += overridden[index]


def outcome_names(arrived: np.ndarray, crashed: np.ndarray) -> np.ndarray:
    return OUTCOMES.take(arrived + 2 * crashed)


def _end_ticks(cars: np.ndarray, clock: int | np.ndarray) -> np.ndarray:
    """A trip that is still open counts up to now."""
    is_open = (cars["status"] == QUEUED) | (cars["status"] == DRIVING)
    return np.where(is_open, clock, cars["end_tick"])


def _delays_s(
    cars: np.ndarray, tally: np.ndarray, end_tick: np.ndarray, road: RoadMap
) -> np.ndarray:
    alone = np.where(cars["person"], tally["lone_ticks"], road.free_flow_ticks[cars["route"]])
    return np.maximum(end_tick - cars["demand_tick"] - alone, 0) * road.tick_s


def _fuel_ml(cars: np.ndarray, tally: np.ndarray, road: RoadMap) -> np.ndarray:
    """Each car's fuel, including its idling while it waited to start."""
    waited = np.maximum(cars["start_tick"] - cars["demand_tick"], 0) * road.tick_s
    return tally["fuel_ml"] + waited * IDLING_ML_PER_S


def _had_conflict(cars: np.ndarray, tally: np.ndarray) -> np.ndarray:
    return (tally["conflict"] > 0) | (cars["status"] == CRASHED)


def _passed_close(cars: np.ndarray, tally: np.ndarray) -> np.ndarray:
    return (tally["close_pass"] > 0) | (cars["status"] == CRASHED)


def _outcomes(cars: np.ndarray, tally: np.ndarray, delay_s: np.ndarray) -> dict[str, float]:
    """The totals that are also kept for each kind of driver."""
    crashed = cars["status"] == CRASHED
    crashes = int(np.count_nonzero(crashed))
    return {
        "agents": len(cars),
        "arrived": int(np.count_nonzero(cars["status"] == ARRIVED)),
        "crashed": crashes,
        "uncrashed": len(cars) - crashes,
        "delay_s": float(delay_s[~crashed].sum()),
        "hard_braking": int(np.count_nonzero(tally["hard_braking"])),
    }


def trip_totals(
    cars: np.ndarray,
    tally: np.ndarray,
    clock: int | np.ndarray,
    road: RoadMap,
    delay_s: np.ndarray | None = None,
) -> dict[str, float]:
    """The totals that are sums over cars, which need not be of one episode."""
    status, end_tick, automated = cars["status"], _end_ticks(cars, clock), cars["person"] == 0
    ticks_on_road = (end_tick - cars["start_tick"]) * (status != QUEUED)
    delay_s = _delays_s(cars, tally, end_tick, road) if delay_s is None else delay_s
    everyone, people = _outcomes(cars, tally, delay_s), np.flatnonzero(~automated)
    of_people = dict.fromkeys(everyone, 0.0)
    if len(people):
        of_people = _outcomes(cars.take(people), tally.take(people), delay_s.take(people))
    encroachments = int(np.count_nonzero(tally["encroachment_s"]))
    obedient = automated & (tally["hazard"] == 0)
    return {
        **everyone,
        **{f"people_{name}": total for name, total in of_people.items()},
        **{f"automated_{name}": everyone[name] - total for name, total in of_people.items()},
        "unfinished": len(cars) - everyone["arrived"] - everyone["crashed"],
        "agent_ticks": int(ticks_on_road @ automated),
        "vehicle_ticks": int(ticks_on_road.sum()),
        "decisions": int(tally["car_steps"] @ automated),
        "near_misses": int(np.count_nonzero(tally["near_miss"])),
        "conflicts": int(np.count_nonzero(_had_conflict(cars, tally))),
        "close_passes": int(np.count_nonzero(_passed_close(cars, tally))),
        "hazards": int(np.count_nonzero(tally["hazard"])),
        "obedient": int(np.count_nonzero(obedient)),
        "obedient_crashed": int(np.count_nonzero(obedient & (status == CRASHED))),
        "encroachments": encroachments,
        "pet_s": SHORT_PET_S * encroachments - float(tally["encroachment_s"].sum()),
        "fuel_ml": float(_fuel_ml(cars, tally, road)[status == ARRIVED].sum()),
        **{name: tally[name].sum().item() for name in _SUMMED},
    }


def by_policy(
    cars: np.ndarray, tally: np.ndarray, delay_s: np.ndarray
) -> tuple[dict[str, float], np.ndarray]:
    """Where two policies share the road: the totals of each, and who drove each car."""
    totals: dict[str, float] = {}
    drivers = np.where(cars["person"], "", np.where(tally["second"], "second", "first"))
    for policy in ("first", "second"):
        own = drivers == policy
        found = _outcomes(cars[own], tally[own], delay_s[own])
        totals |= {f"{policy}_policy_{name}": total for name, total in found.items()}
    return totals, drivers


def close_trips(
    cars: np.ndarray,
    tally: np.ndarray,
    clock: int,
    road: RoadMap,
    period: tuple[int, int],
    delay_s: np.ndarray | None = None,
) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """Totals, and a row for each car, over every car demanded, queued ones included.

    `period` has the ticks at which the warm-up and the arrivals end. The cars of the warm-up are
    left out. `delay_s` holds the simulator's own delays, if it reports any.
    """
    warm_up, arrival_ticks = period
    counted = slice(np.count_nonzero(cars["demand_tick"] < warm_up) if warm_up else 0, None)
    cars, tally = cars[counted], tally[counted]
    arrived, crashed = cars["status"] == ARRIVED, cars["status"] == CRASHED
    end_tick = _end_ticks(cars, clock)
    trip_ticks = end_tick - cars["demand_tick"]
    delay_s = _delays_s(cars, tally, end_tick, road) if delay_s is None else delay_s[counted]
    # Throughput leaves out the time that the road takes to empty, as it took as long to fill.
    serving_ticks = cars["start_tick"][arrived].max(initial=arrival_ticks) or clock
    totals = trip_totals(cars, tally, clock, road, delay_s) | {
        "ticks": clock,
        "arrivals_s": ((arrival_ticks or clock) - warm_up) * road.tick_s,
        "serving_h": float(serving_ticks - warm_up) * road.tick_s / 3600,
    }
    shortfall = tally["encroachment_s"].astype(float)
    rows = {
        "agent": np.arange(len(cars)),
        "route": road.route_names[cars["route"]],
        "outcome": outcome_names(arrived, crashed),
        "demand_s": (cars["demand_tick"] - warm_up) * road.tick_s,
        "trip_s": trip_ticks * road.tick_s,
        "delay_s": np.where(crashed, np.nan, delay_s),
        "return": tally["reward"].copy(),
        "near_miss": tally["near_miss"].copy(),
        "movement": road.movements[cars["route"]],
        "decisions": tally["car_steps"] * (cars["person"] == 0),
        "overrides": tally["overrides"].copy(),
        "entry_lane": road.routes.table["entry"][cars["route"]],
        "crossed_s": (
            np.where(cars["status"] == QUEUED, end_tick, tally["approach_tick"]) - warm_up
        )
        * road.tick_s,
        "driver": _DRIVERS.take(cars["person"]),
        "conflict": _had_conflict(cars, tally).astype(int),
        "pet_s": np.where(shortfall > 0, SHORT_PET_S - shortfall, np.nan),
        "hard_braking": tally["hard_braking"].copy(),
        "stops": tally["stops"].copy(),
        "fuel_ml": np.where(arrived, _fuel_ml(cars, tally, road), np.nan),
    }
    if road.is_network:  # a trip there may cross any number of junctions
        del rows["crossed_s"]
    return totals, rows
