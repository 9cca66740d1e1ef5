"""What a car can observe of itself and its way: each feature's meaning, range and level of cues.

A checkpoint stores features by name, so a released name keeps its meaning and range for good.
"""

from functools import partial
from math import pi
from typing import Any

from opencda_marl.contracts.sections import NearbyConfig
from opencda_marl.contracts.spec import Column, DerivedFeature, Feature
from opencda_marl.worlds.traffic.config.cues import GAPS, MAP, RAW, RIGHT_OF_WAY
from opencda_marl.worlds.traffic.config.quantities import ARM_NAMES
from opencda_marl.worlds.traffic.constants import FASTEST_MPS, TOP_SPEED_MPS

_raw = partial(Feature.scalar, level=RAW)
_raw_columns = partial(Feature, level=RAW)
_map = partial(Feature.scalar, level=MAP)
_right_of_way = partial(Feature.scalar, level=RIGHT_OF_WAY)
_gaps = partial(Feature.scalar, level=GAPS)


def _nearby_columns(shape: NearbyConfig) -> tuple[Column, ...]:
    speed = shape.max_relative_speed_mps or 2 * TOP_SPEED_MPS
    return shape.vehicles * (
        *[Column("m", -shape.radius_m, shape.radius_m)] * 2,
        *[Column("m/s", -speed, speed)] * 2,
        Column("rad", -pi, pi),
        Column("m", 0, shape.radius_m),
        *[Column("s", 0, shape.max_ttc_s)] * shape.include_ttc,
    )


def nearby_feature(shape: NearbyConfig) -> Feature:
    """The `nearby_vehicles` feature, with the number of cars and the ranges that a config sets."""
    columns = _nearby_columns(shape)

    def measure(view: Any) -> Any:
        rows = view.nearby(shape.vehicles, shape.radius_m)
        return rows[..., : len(columns) // shape.vehicles].reshape(len(rows), len(columns))

    return DerivedFeature(
        "The position, velocity and heading of the nearest cars, relative to this car.",
        columns,
        measure,
    )


STATE_DIRECTIONS = 4
STATE_STRETCH_EDGES_M = (-20, -5, 10, 30)  # from the junction's entry
_STATE_CELL = (Column("cars", 0, 6), Column("m/s", 0, TOP_SPEED_MPS))

FEATURES = {
    "rel_x": _raw("The x coordinate of the junction's centre minus that of the car.", "m", -60, 60),
    "rel_y": _raw("The y coordinate of the junction's centre minus that of the car.", "m", -60, 60),
    "position_x": _raw(
        "The car's x coordinate, measured from the junction's centre.", "m", -60, 60
    ),
    "position_y": _raw(
        "The car's y coordinate, measured from the junction's centre.", "m", -60, 60
    ),
    "speed": _raw("The speed at which the car is moving.", "m/s", 0, TOP_SPEED_MPS),
    "road_speed": _raw("The `speed`, up to 130 km/h.", "m/s", 0, FASTEST_MPS),
    "speed_to_spare": _raw("The `speed_limit` minus the `speed`.", "m/s", 0, 10),
    "acceleration": _raw("The car's acceleration; negative while it brakes.", "m/s²", -6, 3),
    "standing_time": _raw("The time for which the car has stood still.", "s", 0, 10),
    "heading_angle": _raw(
        "The direction in which the car points, measured from the x axis.", "rad", -pi, pi
    ),
    "dist_to_intersection": _raw(
        "The distance along the route to the junction's entry or, once the car has "
        "left the junction, from its exit. It is 0 inside the junction.",
        "m",
        0,
        42,
    ),
    "dist_to_front_vehicle": _raw(
        "The bumper-to-bumper gap to the car ahead in the same lane.", "m", 0, 40
    ),
    "leader_gap": _map(
        "The gap to the car ahead. Unlike `dist_to_front_vehicle`, it also finds a "
        "car on the same route that is round a tight bend.",
        "m",
        0,
        40,
    ),
    "leader_speed": _map(
        "The speed of the car that `leader_gap` refers to, or 0 if there is none.",
        "m/s",
        0,
        TOP_SPEED_MPS,
    ),
    "lane_position": _raw(
        "The car's lane: 1 (inner) to 3 (outer) before the junction, 0 inside it, and "
        "-1 to -3 after it.",
        "",
        -3,
        3,
    ),
    "lane_position_onehot": _raw_columns(
        "A one-hot code for whether the car is inside the junction or in lane 1, 2 or 3.",
        (Column("", 0, 1),) * 4,
    ),
    "waypoint_buffer": _raw(
        "The number of waypoints left on the car's route, with one every 2 m.", "", 0, 60
    ),
    "min_ttc": _raw(
        "The shortest time to collision with any other car, within 150 m on a network.", "s", 0, 10
    ),
    "distance_to_destination": _raw(
        "The distance along the car's route to the end of its trip.", "m", 0, 120
    ),
    "nearby_vehicles": _raw_columns(
        "Seven values for each of the five nearest cars within 50 m, nearest first: "
        "relative position (x, y), relative velocity (x, y), heading difference, distance and "
        "time to collision.",
        _nearby_columns(NearbyConfig()),
    ),
    "route_position": _raw(
        "The car's position along its route, measured from the junction's entry. It "
        "is negative on the approach.",
        "m",
        -42,
        42,
    ),
    "open_road": _map(
        "How far the car can drive along its route before it meets a car that is "
        "slower than 3 m/s.",
        "m",
        0,
        40,
    ),
    "time_on_road": _raw("The time since the car left its queue.", "s", 0, 25),
    "turn": _raw(
        "The turn that the car's route takes: -1 for left, 0 for straight on and 1 for right.",
        "",
        -1,
        1,
    ),
    "speed_limit": _raw(
        "The highest speed from which the car can still slow down for the bends and the speed "
        "limits ahead.",
        "m/s",
        0,
        TOP_SPEED_MPS,
    ),
    "yield_distance": _right_of_way(
        "The distance to the nearest conflict zone where the car must give way.", "m", 0, 30
    ),
    "yield_stop_margin": _right_of_way(
        "The distance that would be left to that conflict zone if the car braked to a "
        "stop now: `yield_distance` minus the stopping distance.",
        "m",
        -8,
        12,
    ),
    "yield_margin": _right_of_way(
        "The least time that the car has to spare in passing second, over the "
        "conflicts where the other car has the right of way.",
        "s",
        -1.5,
        1.5,
    ),
    "lead_margin": _right_of_way(
        "The least time that the car has to spare in passing first, over the "
        "conflicts where it has the right of way.",
        "s",
        -1.5,
        1.5,
    ),
    "gap_wait": _gaps(
        "The time that the car must lose to pass through its first gap in the "
        "traffic. It is negative if that gap is already open.",
        "s",
        -0.5,
        0.5,
    ),
    "gap_slack": _gaps(
        "The further time that the car could lose, after any wait, and still pass "
        "through its first gap in the traffic.",
        "s",
        0,
        1,
    ),
    "haste": _raw(
        "The share by which its flow's `speed_variation` raises the car's cruising "
        "speed. It is negative for a slower car.",
        "",
        -1,
        1,
    ),
    "recorded_speed": _raw(
        "The car's target speed in `env.replay_file`, or 0 if it has none.", "m/s", 0, TOP_SPEED_MPS
    ),
    "arm": _raw_columns(
        "The arm that the car came from: 0 for north, 1 for east, 2 for south and 3 "
        "for west, by the `carla` compass. Networks get it as a one-hot code.",
        (Column("", 0, len(ARM_NAMES) - 1, categorical=True),),
    ),
    "road_state": _raw_columns(
        "The number of cars and their mean speed on five stretches of the trip from "
        "each of the four arms, starting with the car's own arm. MAPPO's centralised critic "
        "sees this feature.",
        _STATE_CELL * (len(STATE_STRETCH_EDGES_M) + 1) * STATE_DIRECTIONS,
    ),
}

DEFAULT_FEATURES = (
    "speed",
    "route_position",
    "speed_limit",
    "dist_to_front_vehicle",
    "yield_distance",
    "yield_stop_margin",
    "yield_margin",
    "lead_margin",
)

_OWN_STATE = (*DEFAULT_FEATURES[:3], "turn", "acceleration", "time_on_road")

FEATURES_OF_CUES = {
    RAW: (*_OWN_STATE, "min_ttc", "dist_to_front_vehicle"),
    MAP: (*_OWN_STATE, "standing_time", "open_road"),
    RIGHT_OF_WAY: DEFAULT_FEATURES,
    GAPS: (*DEFAULT_FEATURES[:6], "gap_wait", "gap_slack"),
}

# The features that each number in a `vehicle_data` dict stands for.
FEATURES_OF_VEHICLE_DATA = {
    **{name: (name,) for name in ("position_x", "position_y", "lane_position", "min_ttc")},
    "distance_to_intersection": ("dist_to_intersection",),
    "distance_to_front_vehicle": ("dist_to_front_vehicle",),
    "waypoint_buffer_size": ("waypoint_buffer",),
    "distance_to_destination": ("distance_to_destination",),
    **{name: (name,) for name in ("time_on_road", "acceleration", "standing_time")},
    "speed": ("speed",),
    "heading_angle": ("heading_angle",),
    "relative_position_to_intersection": ("rel_x", "rel_y"),
}

DEFAULT_BINS = {
    "speed": (1.0, 3.0, 5.0, 7.5, 10.0, 13.0),
    "yield_stop_margin": (-3.0, -1.0, 0.5, 2.0, 4.0, 7.0, 11.0),
    "yield_margin": (-1.0, -0.4, 0.0, 0.3),
    "lead_margin": (-0.3, 0.1),
}

BINS_WITHOUT_PLANNER = {
    "speed": DEFAULT_BINS["speed"],
    "route_position": (-25.0, -15.0, -8.0, -2.0, 6.0, 16.0),
    "dist_to_front_vehicle": (3.0, 8.0, 16.0),
    "min_ttc": (0.7, 1.2, 2.0, 3.0, 5.0),
}
