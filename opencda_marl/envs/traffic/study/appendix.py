"""The tables, pictures and CSV files that make a comparison on real demand a study."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from opencda_marl.contracts.reports import Appendix, Chart, Table
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.demand.counts.times import clock_text
from opencda_marl.envs.traffic.demand.episodes import schedule_of
from opencda_marl.envs.traffic.demand.schedule import Schedule
from opencda_marl.envs.traffic.maps import road_of
from opencda_marl.envs.traffic.study.pictures import queue_chart, turning_diagram
from opencda_marl.envs.traffic.study.service import ALL, WITH_SIGNAL_S, WITHOUT_SIGNAL_S, Service

POLICIES_IN_A_TABLE = 4


def study_appendix(env: IntersectionConfig, services: Mapping[str, Service]) -> Appendix:
    road = road_of(env)
    schedule = schedule_of(env, road)
    assert schedule is not None
    queues = _queues(services, schedule)

    charts = [
        Chart(
            "Turning volumes",
            "The vehicles of each movement in the period. North is at the top.",
            pd.DataFrame({"movement": schedule.movements, "vehicles": schedule.volumes}),
            partial(turning_diagram, road),
        ),
        Chart(
            "Queues against time",
            "The queue in each arm's longest lane, as a mean over each minute and all repeats. "
            "It includes the cars that wait beyond the end of the map.",
            queues,
            partial(queue_chart, schedule),
            panels_by="name",
        ),
    ]
    names = list(services)
    return Appendix(
        "Junction study" + f": site {schedule.site}" * bool(schedule.site),
        schedule.description,
        [
            _table({name: services[name] for name in names[first : first + POLICIES_IN_A_TABLE]})
            for first in range(0, len(names), POLICIES_IN_A_TABLE)
        ],
        charts,
        {"movements": _movements(services, schedule), "queues": queues.drop(columns="minute")},
    )


def _table(services: Mapping[str, Service]) -> Table:
    first = next(iter(services.values()))
    headings = [("", "From"), ("", "Turn"), ("", "Vehicles")]
    headings += [(name, lower) for name in services for lower in ("Delay, s", "Level", "Queue, m")]
    rows = []
    for (arm, turn), row in first.rows.items():
        labels = ("Whole junction", "") if arm == ALL else (arm.capitalize(), turn)
        cells = (cell for service in services.values() for cell in _cells(service.rows[arm, turn]))
        rows.append([*labels, f"{row['vehicles'] / first.episodes:,.0f}", *cells])
    with_signal = [name for name, service in services.items() if service.signal]
    note = (
        "The delay is the mean for a vehicle, and the queue is the 95th percentile in the longest "
    )
    note += f"lane. The levels A to E end at {_limits(WITHOUT_SIGNAL_S)} s of delay"
    note += f", or with a signal ({', '.join(with_signal)}) at {_limits(WITH_SIGNAL_S)} s" * bool(
        with_signal
    )
    totals = [place for place, key in enumerate(first.rows) if ALL in key]
    return Table("Level of service", f"{note}.", headings, rows, totals, dense=True)


def _limits(seconds: tuple[int, ...]) -> str:
    return f"{', '.join(map(str, seconds[:-1]))} and {seconds[-1]}"


def _cells(row: Mapping[str, Any]) -> list[str]:
    delay = "-" if row["mean_delay_s"] is None else f"{row['mean_delay_s']:,.1f}"
    return [delay, row["los"] or "-", f"{row['queue_95_m']:,.0f}"]


def _movements(services: Mapping[str, Service], schedule: Schedule) -> pd.DataFrame:
    return pd.DataFrame(
        {"site": schedule.site, "name": name, "arm": arm, "turn": turn, **row}
        | {"vehicles": row["vehicles"] / service.episodes, "episodes": service.episodes}
        for name, service in services.items()
        for (arm, turn), row in service.rows.items()
    )


def _queues(services: Mapping[str, Service], schedule: Schedule) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "name": name,
            "arm": arm,
            "minute": minute,
            "time": clock_text(schedule.start_s + 60 * minute),
        }
        | {"queue_m": round(float(np.mean(metres[60 * minute :][:60])), 2)}
        for name, service in services.items()
        for arm, metres in service.queues_m.items()
        for minute in range(-(-len(metres) // 60))
    )
