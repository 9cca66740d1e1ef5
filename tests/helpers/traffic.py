"""Junctions with chosen cars, and ways to play them."""

from contextlib import closing

import numpy as np
import shapely
from shapely import affinity

from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.records import widened
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.demand.recordings import Recorded
from opencda_marl.worlds.traffic.maps import road_of
from opencda_marl.worlds.traffic.measures.trips import TALLY
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.road.road_map import default_map
from opencda_marl.worlds.traffic.vehicles.cars import CAR, DRIVING, QUEUED, equip
from opencda_marl.worlds.traffic.vehicles.motion import place
from tests.helpers.worlds import Constant

FLAT_OUT, PARKED = Constant(65 / 3.6), Constant(0.0)
WEAK = {"acceleration_mps2": 1.2, "braking_mps2": 3, "jerk_mps3": 1.5, "lateral_mps2": 2}
VEHICLES = ["comfortable", "abrupt", WEAK]


def route_index(name, road=None):
    return (road or default_map()).route_names.tolist().index(name)


def scripted_world(arrivals, *, training=False, **settings):
    """One world whose first episode has just these (route, tick) arrivals, and its first view."""
    config = IntersectionConfig(**{"num_worlds": 1, "rate_vph": 0, "max_steps": 100} | settings)
    world = make_world(config, training=training)
    world.reset(0)
    fleet = np.zeros((1, len(arrivals)), CAR)
    fleet["status"] = QUEUED
    fleet["route"] = [route_index(route) for route, _ in arrivals]
    fleet["demand_tick"] = [tick for _, tick in arrivals]
    equip(fleet, world.road.vehicle)
    state = world.state_dict() | {"fleet": fleet}
    state["measures"]["tallies"] = np.zeros(fleet.shape, TALLY)
    state["reward"]["sums"] = widened(state["reward"]["sums"], len(arrivals))
    return world, world.load_state_dict(state)


def world_with_arrivals(arrivals, *, people=(), section=None, **settings):
    """The same by the world's own start of an episode, so that it draws drivers and messages.

    `people` are the places in `arrivals` of the cars that people drive, and `section` is
    `env.people`.
    """
    usual = {"num_worlds": 1, "max_steps": 1 + max(tick for _, tick in arrivals)}
    world = make_world(
        IntersectionConfig(
            **usual | {"automated_share": int(not people), "people": section or {}} | settings
        )
    )
    cars = np.zeros(len(arrivals), CAR)
    cars["status"], cars["demand_tick"] = QUEUED, [tick for _, tick in arrivals]
    cars["route"] = [route_index(route, world.road) for route, _ in arrivals]
    world.demand.recorded = Recorded(cars, [])
    world.reset(0)
    fleet = world.fleet[0]
    fleet["person"] = np.isin(np.arange(len(cars)), people)
    fleet["extra_acceleration"] = fleet["extra_braking"] = 0  # to equip them for their new drivers
    equip(fleet, world.road.vehicle)
    return world, world.load_state_dict(world.state_dict())


def traces(world, view, policy=PARKED):
    """The first episode of a single world: [decisions, slots] of cars, and the episode."""
    fleets = []
    while not (step := world.step(policy.act(view))).episodes:
        view = step.view
        fleets.append(world.fleet[0].copy())
    return np.array(fleets), step.episodes[0]


def view_of(*placed, vehicle="abrupt", accelerations=0):
    """A view of cars given as (route, distance, speed). An abrupt car's stop is a short formula."""
    road = road_of(IntersectionConfig(vehicle=vehicle))
    cars = np.zeros(len(placed), CAR)
    for car, (route, distance, speed) in zip(cars, placed, strict=True):
        car["status"], car["route"] = DRIVING, route_index(route)
        car["distance"], car["speed"] = distance, speed
        place(car, road.routes)
    cars["acceleration"] = accelerations
    equip(cars, road.vehicle)
    return view_among(cars, road)


def view_among(cars, road, time_on_road=None):
    rows = np.arange(len(cars))
    return TrafficView(Scene(road, cars, np.array([0, len(cars)]), time_on_road), rows, rows)


def polygon(x, y, heading, length=4.6, width=1.9):
    """A box made by Shapely, which shares no code with the kernels."""
    box = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
    return affinity.translate(affinity.rotate(box, heading, (0, 0), use_radians=True), x, y)


def play(driver, **settings):
    config = IntersectionConfig(**{"num_worlds": 2, "max_steps": 400, "rate_vph": 250} | settings)
    with closing(make_world(config)) as world:
        policy = make_driver(driver, config, world=world) if isinstance(driver, str) else driver
        return evaluate(world, policy, 2, seed=1).summary


def points_along(road, route):
    """A route's points, from each of its pieces in turn."""
    table, points, legs = road.routes
    pieces = legs["piece"][table["first_leg"][route] : table["last_leg"][route] + 1]
    return np.concatenate([points[piece, : road.pieces["samples"][piece] - 1] for piece in pieces])
