"""The whole of a map that brings no routes, as one district with random trips."""

from itertools import islice
from pathlib import Path

import numpy as np

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.road.network.generated import ROOMY_M, Districts, trips_on
from opencda_marl.worlds.traffic.road.network.graph import lane_graph
from opencda_marl.worlds.traffic.road.network.lanes import open_links
from opencda_marl.worlds.traffic.road.network.streets import CARS, Street
from opencda_marl.worlds.traffic.road.sumo.converted import converted_streets
from opencda_marl.worlds.traffic.road.sumo.streets import streets_for_cars

MOST_TRIPS = 400


def district_in(path: Path, *, is_sumo: bool) -> Districts:
    streets = streets_for_cars(path) if is_sumo else converted_streets(path)
    for street in streets:
        street.links = {
            onward: links for onward, links in street.links.items() if _leads(street, onward)
        }
    trips = list(dict.fromkeys(islice(trips_on(streets), MOST_TRIPS))) if streets else []
    if not trips:
        raise InputError(
            f"{path} has no room for a car's trip, which needs two connected roads of over "
            f"{ROOMY_M} m"
        )
    return Districts(lane_graph(trips), [trip.name for trip in trips], np.array([0, len(trips)]))


def _leads(street: Street, onward: Street) -> bool:
    """netconvert adds a U-turn at each dead end, which is where trips should enter and leave."""
    behind, _, ahead = street.lanes[0].places
    turns_back = len(street.links) == 1 and behind != ahead and onward.lanes[0].places[-1] == behind
    return bool(open_links(street, onward, CARS)) and not turns_back
