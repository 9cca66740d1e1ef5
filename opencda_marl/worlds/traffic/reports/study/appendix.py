"""The tables, pictures and CSV files that make a comparison on real demand a study."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from opencda_marl.contracts.reports import Appendix, Chart, Table
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.demand.counts.times import clock_text
from opencda_marl.worlds.traffic.demand.episodes import schedule_of
from opencda_marl.worlds.traffic.demand.schedule import Schedule
from opencda_marl.worlds.traffic.maps import road_of
from opencda_marl.worlds.traffic.reports.study.pictures import queue_chart, turning_diagram
from opencda_marl.worlds.traffic.reports.study.service import (
    ALL,
    WITH_SIGNAL_S,
    WITHOUT_SIGNAL_S,
    Service,
    in_order,
)
from opencda_marl.worlds.traffic.road.road_map import RoadMap

POLICIES_IN_A_TABLE = 4


class _Junction(NamedTuple):
    road: RoadMap
    schedule: Schedule
    policies: list[str]  # the policies that were tested on it


def study_appendix(
    envs: Mapping[str, IntersectionConfig], services: Mapping[str, Service]
) -> Appendix:
    """Both mappings are keyed by the policy's name. Each policy may have its own junction."""
    junctions = _junctions(envs)
    schedules = {name: each.schedule for each in junctions for name in each.policies}
    schedule, queues, names = junctions[0].schedule, _queues(services, schedules), list(services)
    several = len(junctions) > 1
    by_volumes = {(*each.schedule.movements, *each.schedule.volumes): each for each in junctions}
    charts = [
        Chart(
            "Turning volumes" + f" for {', '.join(policies)}" * (len(by_volumes) > 1),
            "The vehicles of each movement in the period. North is at the top.",
            pd.DataFrame({"movement": own.movements, "vehicles": own.volumes}),
            partial(turning_diagram, road),
        )
        for road, own, policies in by_volumes.values()
    ]
    charts.append(
        Chart(
            "Queues against time",
            "The queue in each arm's longest lane, as a mean over each minute and all repeats. "
            "It includes the cars that wait beyond the end of the map.",
            queues,
            partial(queue_chart, schedule),
            panels_by="name",
        )
    )
    assumptions = (
        f"For {', '.join(policies)}, {road.description}. " * several + own.description
        for road, own, policies in junctions
    )
    return Appendix(
        "Junction study" + f": site {schedule.site}" * bool(schedule.site),
        " ".join(assumptions),
        [
            _table({name: services[name] for name in names[first : first + POLICIES_IN_A_TABLE]})
            for first in range(0, len(names), POLICIES_IN_A_TABLE)
        ],
        charts,
        {"movements": _movements(services, schedules), "queues": queues.drop(columns="minute")},
    )


def _junctions(envs: Mapping[str, IntersectionConfig]) -> list[_Junction]:
    found: dict[str, _Junction] = {}
    for name, env in sorted(envs.items()):
        road = road_of(env)
        schedule = schedule_of(env, road)
        assert schedule is not None
        site = repr((env.map, env.junction, env.layout, schedule.description))
        found.setdefault(site, _Junction(road, schedule, [])).policies.append(name)
    return list(found.values())


def _table(services: Mapping[str, Service]) -> Table:
    headings = [("", "From"), ("", "Turn"), ("", "Vehicles")]
    headings += [(name, lower) for name in services for lower in ("Delay, s", "Level", "Queue, m")]
    keys = sorted({key for service in services.values() for key in service.rows}, key=_row_order)
    rows = []
    for arm, turn in keys:
        labels = ("Whole junction", "") if arm == ALL else (arm.capitalize(), turn)
        found = [(each.rows.get((arm, turn)), each.episodes) for each in services.values()]
        vehicles = sorted({round(row["vehicles"] / episodes) for row, episodes in found if row})
        cells = (cell for row, _ in found for cell in _cells(row))
        rows.append([*labels, " or ".join(f"{count:,}" for count in vehicles), *cells])
    note = (
        "The delay is the mean for a vehicle, and the queue is the 95th percentile in the longest "
        f"lane. The levels A to E end at {_limits(WITHOUT_SIGNAL_S)} s of delay"
    )
    if with_signal := [name for name, service in services.items() if service.signal]:
        note += f", or with a signal ({', '.join(with_signal)}) at {_limits(WITH_SIGNAL_S)} s"
    if growing := [name for name, service in services.items() if service.growing]:
        note += f". No level is given where the queues were still growing ({', '.join(growing)})"
    totals = [place for place, key in enumerate(keys) if ALL in key]
    return Table("Level of service", f"{note}.", headings, rows, totals, dense=True)


def _row_order(key: tuple[str, str]) -> tuple[Any, ...]:
    """Each arm's total follows its turns, and the whole junction comes last."""
    arm, turn = key
    if arm == ALL:
        return (True,)
    order = in_order(f"{arm} {'left' if turn == ALL else turn}")
    return False, *order[:2], turn == ALL, *order[2:]


def _limits(seconds: tuple[int, ...]) -> str:
    return f"{', '.join(map(str, seconds[:-1]))} and {seconds[-1]}"


def _cells(row: Mapping[str, Any] | None) -> list[str]:
    if row is None:
        return ["-"] * 3
    delay = "-" if row["mean_delay_s"] is None else f"{row['mean_delay_s']:,.1f}"
    return [delay, row["los"] or "-", f"{row['queue_95_m']:,.0f}"]


def _movements(services: Mapping[str, Service], schedules: Mapping[str, Schedule]) -> pd.DataFrame:
    return pd.DataFrame(
        {"site": schedules[name].site, "name": name, "arm": arm, "turn": turn, **row}
        | {"vehicles": row["vehicles"] / service.episodes, "episodes": service.episodes}
        | {"queues_growing": service.growing}
        for name, service in services.items()
        for (arm, turn), row in service.rows.items()
    )


def _queues(services: Mapping[str, Service], schedules: Mapping[str, Schedule]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "name": name,
            "arm": arm,
            "minute": minute,
            "time": clock_text(schedules[name].start_s + 60 * minute),
        }
        | {"queue_m": round(float(np.mean(metres[60 * minute :][:60])), 2)}
        for name, service in services.items()
        for arm, metres in service.queues_m.items()
        for minute in range(-(-len(metres) // 60))
    )
