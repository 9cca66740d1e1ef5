"""Picks one junction of an OpenDRIVE map, and says what was left out or mended in reading it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.road.centre_line import CentreLine, Ids, Site
from opencda_marl.worlds.traffic.road.opendrive.centre_lines import (
    OVERHANG_M,
    arms_of,
    centre_lines,
    listed_ids,
)
from opencda_marl.worlds.traffic.road.opendrive.document import Document
from opencda_marl.worlds.traffic.road.opendrive.for_carla import with_aprons
from opencda_marl.worlds.traffic.road.opendrive.lanes import SEAM_M, LaneGraph
from opencda_marl.worlds.traffic.road.opendrive.network import Junction, Network
from opencda_marl.worlds.traffic.road.opendrive.survey import Survey

MOST_LISTED = 60
MOST_NAMED = 5  # the number of faults elsewhere in the map that a notice names
UNREADABLE = {
    "direct": "a direct junction, where roads such as a motorway and its ramp simply merge or part",
    "virtual": "a virtual junction, where a driveway meets the side of a road",
    "crossing": "a crossing, where cars cannot change roads",
}

log = logging.getLogger(__name__)


def read_junction(document: Document, junction: Ids) -> tuple[list[CentreLine], Site]:
    """Read the junction with that id or, with no id, the map's only junction."""
    ids, network = listed_ids(junction), document.network
    graph = LaneGraph(network)
    chosen, *others = [_chosen(graph, name.strip()) for name in dict.fromkeys(ids)] or [
        _chosen(graph, None)
    ]
    survey = Survey(graph, chosen, *others)
    notices = _dangling_elsewhere(network, chosen)
    ways = survey.ways()
    if others:
        longest_first = sorted(ways, key=lambda way: -len(way.inside))
        ways = list({(way.before, way.after): way for way in longest_first}.values())
        if not any(
            len({network.roads[each.road].junction for each in way.inside}) > 1 for way in ways
        ):
            raise InputError(f"{network.source}: no road joins the junctions {', '.join(ids)}")
    unused = "" if others else "".join(f"\n  {each}" for each in survey.unused(ways))
    if not ways:
        raise InputError(
            f"{network.source}: cars cannot drive through junction {chosen.id}{unused}"
        )
    notices += [f"junction {chosen.id} has no route for{unused}"] * bool(unused)
    surveyed = [survey.measure(way) for way in ways]
    keeps_left = any(network.roads[way.before.road].keeps_left for way in ways)
    lines, centre, height = centre_lines(
        surveyed, notices, whole_place=bool(others), keeps_left=keeps_left
    )
    for notice in dict.fromkeys(graph.notices + notices):
        log.warning("%s: %s", network.source, notice)
    aprons = [
        (start - document.shift, end - document.shift, z)
        for start, end, z in _beyond_the_roads(lines, centre, surveyed)
    ]
    text = with_aprons(document.text, aprons) if aprons else document.text
    favoured = chosen.priority_roads.union(*(each.priority_roads for each in others))
    major = {
        measured["approach"]["side"]
        for way, measured in zip(ways, surveyed, strict=True)
        if any(segment.road in favoured for segment in way.inside)
    }
    arms = arms_of(major, lines)
    site = Site(centre, height, text, document.shift, keeps_left=keeps_left, priority_arms=arms)
    return lines, site


def has_one_place(document: Document) -> bool:
    """Whether `read_junction` has no choice to ask for."""
    return len(_usable(LaneGraph(document.network))) <= 1


def _usable(graph: LaneGraph) -> dict[str, Any]:
    """The entries of each junction that cars can drive through."""
    return {
        junction.id: entries
        for junction in graph.network.junctions.values()
        if junction.kind not in UNREADABLE and (entries := Survey(graph, junction).entries)
    }


def _chosen(graph: LaneGraph, name: str | None) -> Junction:
    source, junctions = graph.network.source, graph.network.junctions
    if name is None and len(junctions) == 1 and next(iter(junctions.values())).connections:
        (name,) = junctions
    if name is not None and (junction := junctions.get(name)):
        if junction.kind in UNREADABLE:
            raise InputError(
                f"{source}: junction {name} is {UNREADABLE[junction.kind]}. Only a junction with "
                "connecting roads can be read"
            )
        return junction
    if not (usable := _usable(graph)):
        kinds = sorted({junction.kind for junction in junctions.values()} & UNREADABLE.keys())
        why = f"; {' and '.join(kinds)} junctions cannot be read" * bool(kinds)
        raise InputError(f"{source} has no junction that cars can drive through{why}")
    if name is None and len(usable) == 1:
        return junctions[next(iter(usable))]
    rows = []
    for number, entries in list(usable.items())[:MOST_LISTED]:
        arms = len({(before.road, before.lane > 0) for before, _ in entries})
        place = np.mean([graph.network.roads[first.road].pieces[0].start for _, first in entries])
        rows.append(f"  {number}: {arms} arms, at x {place.real:z.0f}, y {-place.imag:z.0f}")
    rows += [f"  and {', '.join(list(usable)[MOST_LISTED:])}"] * (len(usable) > MOST_LISTED)
    problem = f"has {len(usable)} junctions" if name is None else f"has no junction {name}"
    raise InputError(f"{source} {problem}; choose one with env.junction=ID:\n" + "\n".join(rows))


def _dangling_elsewhere(network: Network, chosen: Junction) -> list[str]:
    """A notice about links to missing roads. Such a link in the chosen junction is an error."""
    faults = []
    for junction, owner, kind, name in _references(network):
        if name not in (network.junctions if kind == "junction" else network.roads):
            faults.append(f"{owner} refers to {kind} {name!r}, which does not exist")
            if junction == chosen.id:
                raise InputError(f"{network.source}: {faults[-1]}")
    named = list(dict.fromkeys(faults))
    more = [f"and {len(named) - MOST_NAMED} more"] * (len(named) > MOST_NAMED)
    listing = "; ".join(named[:MOST_NAMED] + more)
    return [f"links outside junction {chosen.id} are ignored: {listing}"] * bool(named)


def _references(network: Network) -> Iterator[tuple[str | None, str, str, str]]:
    """For each link in the map: its junction, its owner, and the kind and id that it names."""
    for road in network.roads.values():
        if road.junction:
            yield None, f"road {road.id}", "junction", road.junction
        for link in road.links.values():
            yield road.junction, f"road {road.id}", link.kind, link.id
    for junction in network.junctions.values():
        for connection in junction.connections:
            owner = f"connection {connection.id} of junction {junction.id}"
            yield junction.id, owner, "road", connection.connecting
            if connection.incoming not in ("", "-1"):
                yield junction.id, owner, "road", connection.incoming


def _beyond_the_roads(
    lines: Sequence[CentreLine], centre: complex, surveyed: Sequence[Mapping[str, Any]]
) -> list[tuple[complex, complex, float]]:
    """The start, end and height of the ground that each lengthened arm needs in CARLA."""
    arms = np.concatenate(
        [w[part]["points"] for w in surveyed for part in ("approach", "departure")]
    )
    on_roads, needed = KDTree(arms[:, :2]), {}
    for line in lines:
        places = centre + line.xy @ np.array([1, 1j])
        for end, inwards in (places[[0, 5]], places[[-1, -6]]):
            outwards = (end - inwards) / abs(end - inwards)
            tip = end + OVERHANG_M * outwards
            missing_m, nearest = on_roads.query([tip.real, tip.imag])
            if missing_m > 2 * SEAM_M:
                needed[nearest] = tip - (missing_m + 1) * outwards, tip + outwards, arms[nearest, 2]
    return list(needed.values())
