"""Statistics of each car's trip, and the episode totals that the metrics are computed from."""

import numpy as np

from opencda_marl.envs.traffic.constants import (
    KMH_PER_MPS,
    VIOLATION_TTC_S,
)
from opencda_marl.envs.traffic.road.road_map import RoadMap
from opencda_marl.envs.traffic.vehicles.cars import ARRIVED, CRASHED, DRIVING, QUEUED
from opencda_marl.support.kernels import kernel

# Sums over a car's decision steps.
TALLY = np.dtype(
    [
        ("car_steps", "i8"),
        ("reward", "f8"),
        ("speed_kmh", "f8"),
        ("speed_gap_kmh", "f8"),
        ("ttc_violations", "i8"),
        ("near_miss", "i8"),
        ("overrides", "i8"),
    ]
)


@kernel
def add_to_tallies(
    tallies: np.ndarray,
    rows: np.ndarray,
    cars: np.ndarray,
    reward: np.ndarray,
    ttc: np.ndarray,
    near_miss_ttc_s: float,
) -> None:
    """One more step of the cars whose tallies are at those rows."""
    for index, car in enumerate(cars):
        tally = tallies[rows[index]]
        tally.car_steps += 1
        tally.reward += reward[index]
        tally.speed_kmh += car.speed * KMH_PER_MPS
        tally.speed_gap_kmh += abs(car.target_speed - car.speed) * KMH_PER_MPS
        tally.ttc_violations += ttc[index] < VIOLATION_TTC_S
        tally.near_miss |= ttc[index] < near_miss_ttc_s
        tally.overrides += car.overridden


def _end_ticks(cars: np.ndarray, clock: int | np.ndarray) -> np.ndarray:
    """A trip that is still open counts up to now."""
    is_open = (cars["status"] == QUEUED) | (cars["status"] == DRIVING)
    return np.where(is_open, clock, cars["end_tick"])


def _delays_s(cars: np.ndarray, end_tick: np.ndarray, road: RoadMap) -> np.ndarray:
    lost_ticks = end_tick - cars["demand_tick"] - road.free_flow_ticks[cars["route"]]
    return lost_ticks.clip(min=0) * road.tick_s


def trip_totals(
    cars: np.ndarray, tally: np.ndarray, clock: int | np.ndarray, road: RoadMap
) -> dict[str, float]:
    """The totals that are sums over cars, which need not be of one episode."""
    status, end_tick = cars["status"], _end_ticks(cars, clock)
    arrived, crashed = int(np.count_nonzero(status == ARRIVED)), status == CRASHED
    crashes = int(np.count_nonzero(crashed))
    return {
        "agents": len(cars),
        "agent_ticks": int((end_tick - cars["start_tick"])[status != QUEUED].sum()),
        "arrived": arrived,
        "crashed": crashes,
        "unfinished": len(cars) - arrived - crashes,
        "uncrashed": len(cars) - crashes,
        "delay_s": float(_delays_s(cars, end_tick, road)[~crashed].sum()),
        "overrides": int(tally["overrides"].sum()),
        "near_misses": int(tally["near_miss"].sum()),
        **{
            name: tally[name].sum().item()
            for name in ("car_steps", "reward", "speed_kmh", "speed_gap_kmh", "ttc_violations")
        },
    }


def close_trips(
    cars: np.ndarray, tally: np.ndarray, clock: int, road: RoadMap, arrival_ticks: int = 0
) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """Totals, and a row for each car, over every car demanded, queued ones included."""
    arrived, crashed = cars["status"] == ARRIVED, cars["status"] == CRASHED
    end_tick = _end_ticks(cars, clock)
    trip_ticks, delay_s = end_tick - cars["demand_tick"], _delays_s(cars, end_tick, road)
    # Not up to the last trip's end: the road starts empty for as long as it takes to empty.
    serving_ticks = cars["start_tick"][arrived].max(initial=arrival_ticks) or clock
    totals = trip_totals(cars, tally, clock, road) | {
        "ticks": clock,
        "serving_h": float(serving_ticks) * road.tick_s / 3600,
    }
    rows = {
        "agent": np.arange(len(cars)),
        "route": road.route_names[cars["route"]],
        "outcome": np.select([arrived, crashed], ["success", "collision"], "unfinished"),
        "demand_s": cars["demand_tick"] * road.tick_s,
        "trip_s": trip_ticks * road.tick_s,
        "delay_s": np.where(crashed, np.nan, delay_s),
        "return": tally["reward"].copy(),
        "near_miss": tally["near_miss"].copy(),
        "movement": road.movements[cars["route"]],
        "decisions": tally["car_steps"].copy(),
        "overrides": tally["overrides"].copy(),
    }
    return totals, rows
