"""The lines at which people must stop, and what each shows as an episode goes on."""

from bisect import bisect_right
from typing import Any

import numpy as np

from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, SAMPLE_M
from opencda_marl.worlds.traffic.people.rules import SIGNAL_CONTROL, TWO_WAY_STOP
from opencda_marl.worlds.traffic.world import IntersectionWorld

HALF_WIDTH_M = 1.6


class StopLines:
    """The stop lines of a world with one copy. Only those that people must obey are drawn."""

    def __init__(self, world: IntersectionWorld, turn: int) -> None:
        self._world, self._routes = world, np.zeros(0, int)
        self._changes: list[tuple[int, list[str]]] = []
        self.ends = np.zeros((0, 2), complex)
        if world.population is None:
            return
        junction = world.population.junction
        obeyed = (junction.rules["must_stop"] > 0) | (junction.control != TWO_WAY_STOP)
        routes = np.flatnonzero(obeyed & world.demand.usable_routes)
        self._routes = routes[np.unique(junction.rules["lane"][routes], return_index=True)[1]]
        bumper_m = junction.rules["line"][self._routes] + CAR_LENGTH_M / 2 + SAMPLE_M
        points = junction.routes.points[
            self._routes, np.rint(bumper_m / SAMPLE_M).astype(int), None
        ]
        waiting = (junction.rules["line"][self._routes] / SAMPLE_M).astype(int)
        headings = junction.routes.points["heading"][self._routes, waiting, None]
        across = HALF_WIDTH_M * np.exp(1j * headings) * [1j, -1j]
        self.ends = turn * (points["x"] + 1j * points["y"] + across)

    def note(self, tick: int) -> None:
        aspects = self._aspects(tick)
        if not self._changes or aspects != self._changes[-1][1]:
            self._changes.append((tick, aspects))

    def at(self, tick: int) -> list[str]:
        return self._changes[bisect_right(self._changes, tick, key=lambda each: each[0]) - 1][1]

    def plain(self) -> dict[str, Any]:
        return {"stop_lines": self.ends.view(float).round(1).tolist(), "aspects": self._changes}

    def _aspects(self, tick: int) -> list[str]:
        population, config = self._world.population, self._world.config
        if population is None or population.junction.control != SIGNAL_CONTROL:
            return ["sign"] * len(self._routes)
        signal, phases = population.signals[0], population.junction.phases[:, self._routes]
        to_green_s = signal["green_from_s"] - tick * config.tick_s
        green = phases[signal["phase"]] & (to_green_s <= 0)
        yellow = phases[signal["previous"]] & (to_green_s > config.people.signal.all_red_s)
        return np.select([green, yellow], ["green", "yellow"], "red").tolist()
