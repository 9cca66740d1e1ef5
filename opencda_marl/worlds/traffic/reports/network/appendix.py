"""What a comparison on a network adds to its report: maps, and the replays of their episodes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

import pandas as pd

from opencda_marl.contracts.reports import Appendix, Chart, Replay
from opencda_marl.contracts.world import Episode
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.measures.tracks.places import crashes, lost_time
from opencda_marl.worlds.traffic.measures.tracks.tracker import Tracks
from opencda_marl.worlds.traffic.reports.network.loss_map import (
    CRASH,
    LOST,
    LossMap,
    cell_for,
    scale_for,
)
from opencda_marl.worlds.traffic.reports.network.plan import plan_of
from opencda_marl.worlds.traffic.reports.network.played import Played
from opencda_marl.worlds.traffic.reports.network.recording import NetworkRecording

MOST_POLICIES, MOST_LISTED = 8, 5
TITLE = "Where time is lost and cars crash"
CAPTION = (
    "Larger and darker dots mark more lost time, on one scale for all policies. Blue crosses "
    "mark crashes, and are larger where there were more. A wait to enter the network counts where "
    "the vehicle enters. North is at the top."
)


def network_appendix(tests: Mapping[str, Played]) -> Appendix:
    """`tests` are by the policy's name. Policies share a chart if they played on one map."""
    shown = dict(islice(tests.items(), MOST_POLICIES))
    groups = defaultdict[tuple[str, str | None, int], dict[str, Episode]](dict)
    for name, test in shown.items():
        for episode in test.tracked:
            groups[test.env.map or "", test.env.route_file, episode.index][name] = episode
    several_maps = len({key[:2] for key in groups}) > 1
    several_episodes = any(test.episodes > 1 for test in shown.values())
    charts, caption = [], " ".join([CAPTION, *_notes(tests, shown)])
    for (map_name, _, index), episodes in groups.items():
        title = TITLE + f" in {Path(map_name).name}" * several_maps
        title += f", episode {index}" * several_episodes
        charts.append(
            _chart(title, caption, {name: tests[name].env for name in episodes}, episodes)
        )
        caption = "This map has a scale of its own."
    return Appendix("Comparison", "", [], charts, {}, leads=True)


def _notes(tests: Mapping[str, Played], shown: Mapping[str, Played]) -> Iterator[str]:
    if any(test.env.is_generated for test in tests.values()):
        yield "Each episode is played in one generated district, and the maps show the first ones."
    if len(shown) < len(tests):
        yield f"Only the first {len(shown)} policies have maps."
    worst = [
        f"{name} in {', '.join(map(str, test.crashed_in[:MOST_LISTED]))}"
        for name, test in shown.items()
        if test.crashed_in
    ]
    if worst:
        yield f"Of the episodes without a map, these had the most crashes: {'; '.join(worst)}."
        yield "To see one, run watch with --episode."


def _chart(
    title: str,
    caption: str,
    envs: Mapping[str, IntersectionConfig],
    episodes: Mapping[str, Episode],
) -> Chart:
    first = next(iter(episodes))
    plan = plan_of(envs[first], episodes[first].tracks.district)
    rows = [
        (name, *row)
        for name, episode in episodes.items()
        for row in _rows(episode.tracks, cell_for(plan))
    ]
    numbers = pd.DataFrame(rows, columns=["name", "what", "x_m", "y_m", "value"])
    summaries = {name: _summary(episode.totals) for name, episode in episodes.items()}
    replays = [
        Replay(
            name, episode.index, NetworkRecording(envs[name]).show(episode, plan), episode.scenario
        )
        for name, episode in episodes.items()
    ]
    return Chart(
        title, caption, numbers, LossMap(plan, summaries, scale_for(numbers)), "name", replays
    )


def _rows(tracks: Tracks, cell_m: float) -> Iterator[tuple[str, float, float, float]]:
    for place, seconds in zip(*lost_time(tracks, cell_m), strict=True):
        yield LOST, round(place.real, 1), round(place.imag, 1), round(seconds, 3)
    for _, place, vehicles in crashes(tracks):
        yield CRASH, round(place.real, 1), round(place.imag, 1), len(vehicles)


def _summary(totals: Mapping[str, float]) -> str:
    lost_s = totals["delay_s"]
    lost = f"{lost_s / 3600:,.1f} hours" if lost_s >= 3600 else f"{lost_s / 60:.1f} minutes"
    return f"{lost} lost; {totals['crashed']:,} of {totals['agents']:,} vehicles crashed"
