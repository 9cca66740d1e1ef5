"""Where an episode's time was lost, and where its vehicles crashed."""

from typing import NamedTuple

import numpy as np

from opencda_marl.worlds.traffic.measures.tracks.tracker import Tracks


class Losses(NamedTuple):
    places: np.ndarray  # x + iy
    seconds: np.ndarray


class Crash(NamedTuple):
    tick: int
    place: complex
    vehicles: list[str]


def lost_time(tracks: Tracks, cell_m: float) -> Losses:
    """The time lost in each square of a grid, at its centre of gravity. It sums to the delays.

    A vehicle's wait to enter counts at its entry. The rest of its delay is spread along its track,
    in proportion to the time that it lost between each pose and the next.
    """
    poses, vehicles = tracks.poses, tracks.vehicles
    owners, so_far = poses["vehicle"], poses["lost_s"].astype(float)
    lost = np.diff(so_far, append=0) * ~tracks.is_last + so_far * np.roll(tracks.is_last, 1)
    on_track = np.bincount(owners, lost, len(vehicles))
    driving = (vehicles["delay_s"] - vehicles["wait_s"]).clip(min=0) * (on_track > 0)
    lost *= (driving / np.where(on_track > 0, on_track, 1))[owners]
    seconds = np.r_[lost, vehicles["delay_s"] - driving]
    places, seconds = np.r_[tracks.places, vehicles["entry"]][seconds > 0], seconds[seconds > 0]
    columns, rows = (
        np.floor(part / cell_m).astype(np.int64) for part in (places.real, places.imag)
    )
    _, cells = np.unique((columns << 32) + rows, return_inverse=True)
    sums = np.bincount(cells, seconds)
    x, y = (np.bincount(cells, seconds * part) / sums for part in (places.real, places.imag))
    return Losses(x + 1j * y, sums)


def crashes(tracks: Tracks) -> list[Crash]:
    """In order of time. Vehicles that crashed in one tick, within reach of another, make one."""
    vehicles, found = tracks.vehicles, []
    left = np.flatnonzero(vehicles["crash_tick"])
    left = left[vehicles["crash_tick"][left].argsort(kind="stable")]
    while len(left):
        first, others = vehicles[left[0]], vehicles[left]
        reach = (first["length"] + first["width"] + others["length"] + others["width"]) / 2
        together = np.abs(others["crash"] - first["crash"]) < reach
        together &= others["crash_tick"] == first["crash_tick"]
        place, names = others["crash"][together].mean(), [tracks.names[n] for n in left[together]]
        found.append(Crash(int(first["crash_tick"]), complex(place), names))
        left = left[~together]
    return found
