"""Random traffic on generated districts. A few trips are popular, and which they are changes."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, hstack

from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import CAR, QUEUED

PERIOD_S = 90.0  # for which the trips keep their shares
EVENNESS = 0.15, 0.5, 3.0  # shapes of the gamma distribution of the shares
BUS_WEIGHT = 0.25
SHORTEST_M = 5.0  # SUMO's usual car
# At the built-in junction, a car's way is used or crossed by the traffic of about five lanes.
# So the busiest place has that many times `rate_vph`, unless a lane would then have over 3.5 times.
LANES_AT_A_PLACE, MOST_IN_A_LANE = 5.0, 3.5


class DistrictTraffic:
    def __init__(self, road: RoadMap) -> None:
        (table, points, legs), contacts = road.routes, road.contacts
        self._table, self._starts = table, road.districts
        bounds, count = np.r_[table["first_leg"], len(legs)], len(points)
        uses = csr_array((np.ones(len(legs)), legs["piece"].copy(), bounds), (len(table), count))
        touching = np.ones(len(contacts.others)), contacts.others, contacts.starts
        meets = (uses @ csr_array(touching, (count, count))).sign()
        loads = hstack([uses / MOST_IN_A_LANE, meets / LANES_AT_A_PLACE], "csr")
        each = (loads[low:high] for low, high in pairwise(self._starts))
        self._loads = [own[:, np.unique(own.indices)].toarray() for own in each]  # [routes, places]

    def most_vph(self, rate_vph: float) -> float:
        """The traffic of a district in which every entry lane is as busy as it may be."""
        return MOST_IN_A_LANE * rate_vph * (int(self._table["entry"].max()) + 1)

    def cars(
        self, district: int, rate_vph: float, ticks: int, tick_s: float, rng: np.random.Generator
    ) -> np.ndarray:
        """An episode's cars, in order of arrival."""
        routes, loads = np.arange(*self._starts[district : district + 2]), self._loads[district]
        extra_m = self._table["body_length"][routes] - CAR_LENGTH_M
        period = round(PERIOD_S / tick_s)
        begins = np.arange(0, ticks, period)
        shares = rng.gamma(rng.choice(EVENNESS), size=(len(begins), len(routes))) + 1e-9
        shares *= np.where(extra_m > 0, BUS_WEIGHT, 1)
        hourly = rate_vph * shares / (shares @ loads).max(axis=1, keepdims=True)
        counts = rng.poisson(hourly * PERIOD_S / 3600)
        periods, chosen = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
        due = begins[periods] + rng.integers(period, size=len(periods))
        kept = np.argsort(due, kind="stable")[: np.count_nonzero(due < ticks)]
        cars = np.zeros(len(kept), CAR)
        cars["status"], cars["demand_tick"] = QUEUED, due[kept]
        cars["route"] = routes[chosen[kept]]
        cars["extra_length"] = extra_m[chosen[kept]].clip(min=SHORTEST_M - CAR_LENGTH_M)
        return cars
