"""A SUMO scenario's vehicles as a schedule for one junction."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from opencda_marl.support.notices import notice
from opencda_marl.worlds.traffic.constants import VARIATION
from opencda_marl.worlds.traffic.demand.counts.times import clock_text
from opencda_marl.worlds.traffic.demand.schedule import BATCH, Schedule
from opencda_marl.worlds.traffic.demand.sumo_scenario import Scenario
from opencda_marl.worlds.traffic.road.road_map import RoadMap


@lru_cache(maxsize=4)
def schedule_of_scenario(scenario: Scenario, ways: tuple[tuple[str, str, str], ...]) -> Schedule:
    """`ways` has the entering edge, the leaving edge and the name of each movement."""
    names = tuple(dict.fromkeys(way[2] for way in ways))
    leaving = {(entry, exit_): names.index(name) for entry, exit_, name in ways}
    batches, left_out, long = [], Counter[str](), 0
    for each in scenario.departures:
        if isinstance(movement := _movement(each.edges, leaving), str):
            left_out[movement] += 1
        else:
            batches.append((each.time_s - scenario.begin_s, 0.0, movement, 1))
            long += each.length > VARIATION["length"][1]
    begin_s, end_s = scenario.begin_s, scenario.end_s
    text = f"From {clock_text(begin_s)} to {clock_text(end_s)}, "
    text += f"{len(batches):,} vehicles pass the junction."
    left_out.update({f"of the kind {kind}": count for kind, count in scenario.others.items()})
    if left_out:
        text += f" Left out: {', '.join(f'{n:,} {kind}' for kind, n in left_out.items())}."
    if long:
        text += (
            f" Its {long:,} long vehicles drive as cars, and keep their size with env.junction=all."
        )
    schedule = Schedule(np.array(batches, BATCH), names, end_s - begin_s, begin_s, text)
    schedule.require_sensible(scenario.source)
    notice(f"{scenario.source}: {text}")
    return schedule


def ways_of(road: RoadMap, usable: np.ndarray) -> tuple[tuple[str, str, str], ...]:
    sides: Any = road.sides
    return tuple(
        dict.fromkeys(
            (sides[r][0][0], sides[r][1][0], str(road.movements[r])) for r in np.flatnonzero(usable)
        )
    )


def _movement(edges: Sequence[str], leaving: Mapping[tuple[str, str], int]) -> int | str:
    """The movement by which a route first passes the junction, or the reason why it does not."""
    entries, exits = zip(*leaving, strict=True)
    for place, edge in enumerate(edges[:-1]):
        if edge in entries:
            onward = next((each for each in edges[place + 1 :] if each in exits), "")
            return leaving.get((edge, onward), "that turn back or end inside the junction")
    return "whose routes do not enter the junction"
