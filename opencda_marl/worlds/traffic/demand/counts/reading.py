"""A count file as a schedule for one junction."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from opencda_marl.errors import InputError
from opencda_marl.support.notices import notice
from opencda_marl.worlds.traffic.demand.counts.hour import HOUR_S, counted_hour
from opencda_marl.worlds.traffic.demand.counts.times import clock_text
from opencda_marl.worlds.traffic.demand.schedule import BATCH, Schedule


@lru_cache(maxsize=4)
def schedule_of_counts(
    path: Path, version: object, site: str | None, start: str | None, movements: tuple[str, ...]
) -> Schedule:
    """`movements` are the junction's. The result is cached, so the notice is given only once."""
    counts, hour = counted_hour(path, version, site, start)
    vehicles, left_out = (
        counts.vehicles.loc[hour.index],
        counts.others.loc[hour.index].sum().to_dict(),
    )
    for movement in vehicles.columns.difference(movements):
        if movement.endswith(" back"):
            left_out["U-turns"] = left_out.get("U-turns", 0) + vehicles[movement].sum()
        elif vehicles[movement].any():
            row = (vehicles[movement] > 0).idxmax()
            raise InputError(
                f"{row}: {vehicles[movement][row]} vehicles are counted for {movement}, by the arm "
                f"that they come from, and the junction has only {', '.join(movements)}. Change "
                "env.lanes or env.map"
            )
    vehicles = vehicles.reindex(columns=movements, fill_value=0).to_numpy()
    intervals, places = np.nonzero(vehicles)
    batches = np.zeros(len(places), BATCH)
    batches["from_s"], batches["length_s"] = hour[["at_s", "length_s"]].to_numpy()[intervals].T
    batches["movement"], batches["cars"] = places, vehicles[intervals, places]
    day, start_s = hour["date"].iloc[0].removesuffix(" 00:00:00"), int(hour["start_s"].iloc[0])
    text = f"{'The hour' if start else 'The peak hour'} from {clock_text(start_s)}"
    text += f" on {day}" * bool(day) + f" at site {counts.site}" * bool(counts.site)
    text += f" has {vehicles.sum():,} vehicles."
    if omitted := [f"{count:,} {kind}" for kind, count in left_out.items() if count]:
        text += f" Left out: {', '.join(omitted)}."
    schedule = Schedule(batches, movements, HOUR_S, start_s, text, counts.site)
    schedule.require_sensible(path)
    notice(f"{path}: {text}")
    return schedule
