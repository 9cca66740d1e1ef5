"""The intersection's features, action and metrics.

A checkpoint stores features by name, so a released name keeps its meaning and range for good.
"""

from dataclasses import replace
from functools import partial
from math import pi
from typing import Any

from opencda_marl.contracts.sections import NearbyConfig
from opencda_marl.contracts.spec import (
    INTERVENTIONS,
    ActionKind,
    ActionSpec,
    Column,
    DerivedFeature,
    Feature,
    Metric,
    Shown,
    WorldSpec,
)
from opencda_marl.envs.traffic.config import ARM_NAMES, IntersectionConfig
from opencda_marl.envs.traffic.constants import (
    KMH_PER_MPS,
    TOP_SPEED_MPS,
)

scalar = Feature.scalar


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
    """`nearby_vehicles` in another shape than its default."""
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
    "rel_x": scalar(
        "The x coordinate of the junction's centre minus that of the car.", "m", -60, 60
    ),
    "rel_y": scalar(
        "The y coordinate of the junction's centre minus that of the car.", "m", -60, 60
    ),
    "position_x": scalar(
        "The car's x coordinate, measured from the junction's centre.", "m", -60, 60
    ),
    "position_y": scalar(
        "The car's y coordinate, measured from the junction's centre.", "m", -60, 60
    ),
    "speed": scalar("The speed at which the car is moving.", "m/s", 0, TOP_SPEED_MPS),
    "heading_angle": scalar(
        "The direction in which the car points, measured from the x axis.", "rad", -pi, pi
    ),
    "dist_to_intersection": scalar(
        "The distance along the route to the junction's entry or, once the car has "
        "left the junction, from its exit. It is 0 inside the junction.",
        "m",
        0,
        42,
    ),
    "dist_to_front_vehicle": scalar(
        "The bumper-to-bumper gap to the car ahead in the same lane.", "m", 0, 40
    ),
    "leader_gap": scalar(
        "The gap to the car ahead. Unlike `dist_to_front_vehicle`, it also finds a "
        "car on the same route that is round a tight bend.",
        "m",
        0,
        40,
    ),
    "leader_speed": scalar(
        "The speed of the car that `leader_gap` refers to, or 0 if there is none.",
        "m/s",
        0,
        TOP_SPEED_MPS,
    ),
    "lane_position": scalar(
        "The car's lane: 1 (inner) to 3 (outer) before the junction, 0 inside it, and "
        "-1 to -3 after it.",
        "",
        -3,
        3,
    ),
    "lane_position_onehot": Feature(
        "A one-hot code for whether the car is inside the junction or in lane 1, 2 or 3.",
        (Column("", 0, 1),) * 4,
    ),
    "waypoint_buffer": scalar(
        "The number of waypoints left on the car's route, with one every 2 m.", "", 0, 60
    ),
    "min_ttc": scalar("The shortest time to collision with any other car.", "s", 0, 10),
    "distance_to_destination": scalar(
        "The distance along the car's route to the end of its trip.", "m", 0, 120
    ),
    "nearby_vehicles": Feature(
        "Seven values for each of the five nearest cars within 50 m, nearest first: "
        "relative position (x, y), relative velocity (x, y), heading difference, distance and "
        "time to collision.",
        _nearby_columns(NearbyConfig()),
    ),
    "route_position": scalar(
        "The car's position along its route, measured from the junction's entry. It "
        "is negative on the approach.",
        "m",
        -42,
        42,
    ),
    "turn": scalar(
        "The turn that the car's route takes: -1 for left, 0 for straight on and 1 for right.",
        "",
        -1,
        1,
    ),
    "speed_limit": scalar(
        "The highest speed from which the car can still slow down for the bends ahead.",
        "m/s",
        0,
        TOP_SPEED_MPS,
    ),
    "yield_distance": scalar(
        "The distance to the nearest conflict zone where the car must give way.", "m", 0, 30
    ),
    "yield_stop_margin": scalar(
        "The distance that would be left to that conflict zone if the car braked to a "
        "stop now: `yield_distance` minus the stopping distance.",
        "m",
        -8,
        12,
    ),
    "yield_margin": scalar(
        "The least time that the car has to spare in passing second, over the "
        "conflicts where the other car has the right of way.",
        "s",
        -1.5,
        1.5,
    ),
    "lead_margin": scalar(
        "The least time that the car has to spare in passing first, over the "
        "conflicts where it has the right of way.",
        "s",
        -1.5,
        1.5,
    ),
    "gap_wait": scalar(
        "The time that the car must lose to pass through its first gap in the "
        "traffic. It is negative if that gap is already open.",
        "s",
        -0.5,
        0.5,
    ),
    "gap_slack": scalar(
        "The further time that the car could lose, after any wait, and still pass "
        "through its first gap in the traffic.",
        "s",
        0,
        1,
    ),
    "haste": scalar(
        "The share by which its flow's `speed_variation` raises the car's cruising "
        "speed. It is negative for a slower car.",
        "",
        -1,
        1,
    ),
    "recorded_speed": scalar(
        "The car's target speed in `env.replay_file`, or 0 if it has none.", "m/s", 0, TOP_SPEED_MPS
    ),
    "arm": Feature(
        "The arm that the car came from: 0 for north, 1 for east, 2 for south and 3 "
        "for west. Networks get it as a one-hot code.",
        (Column("", 0, len(ARM_NAMES) - 1, categorical=True),),
    ),
    "road_state": Feature(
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

FEATURES_OF_CUES = {
    "right_of_way": DEFAULT_FEATURES,
    "gaps": (*DEFAULT_FEATURES[:6], "gap_wait", "gap_slack"),
}

# The features that each number in a `vehicle_data` dict stands for.
FEATURES_OF_VEHICLE_DATA = {
    **{name: (name,) for name in ("position_x", "position_y", "lane_position", "min_ttc")},
    "distance_to_intersection": ("dist_to_intersection",),
    "distance_to_front_vehicle": ("dist_to_front_vehicle",),
    "waypoint_buffer_size": ("waypoint_buffer",),
    "distance_to_destination": ("distance_to_destination",),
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

CONTEXT_FEATURES = {
    "ahead": scalar(
        "How far the other car is in front of this car; negative if it is behind.", "m", -40, 40
    ),
    "right": scalar(
        "How far the other car is to the right of this car; negative if it is to the left.",
        "m",
        -40,
        40,
    ),
    "heading_cos": scalar(
        "The cosine of the other car's heading, relative to this car's heading.", "", -1, 1
    ),
    "heading_sin": scalar(
        "The sine of the other car's heading, relative to this car's heading.", "", -1, 1
    ),
    "other_speed": scalar("The speed of the other car.", "m/s", 0, TOP_SPEED_MPS),
    "own_distance": scalar(
        "This car's distance to the conflict zone, or 0 inside the zone.", "m", 0, 30
    ),
    "other_distance": scalar(
        "The other car's distance to the conflict zone, or 0 inside the zone.", "m", 0, 30
    ),
    "own_stop_margin": scalar(
        "This car's distance to the conflict zone minus its stopping distance.", "m", -8, 12
    ),
    "other_stop_margin": scalar(
        "The other car's distance to the conflict zone minus its stopping distance.", "m", -8, 12
    ),
    "goes_first": scalar(
        "Which car has the right of way: 1 for this car and -1 for the other car.", "", -1, 1
    ),
    "arrival_gap": scalar(
        "How much sooner this car reaches the conflict zone than the other car, if "
        "both drive flat out.",
        "s",
        -1,
        1,
    ),
    "lead_margin": scalar(
        "The time that this car has to spare in passing first, if both cars drive "
        "flat out. It is negative if this car would not be clear in time.",
        "s",
        -2,
        2,
    ),
    "follow_margin": scalar(
        "The time that this car has to spare in passing second, if both cars drive "
        "flat out. It is negative if the other car would not be clear in time.",
        "s",
        -2,
        2,
    ),
}

_QUIET = partial(Metric, shown=Shown.IN_FILES)
METRICS = (
    Metric("vehicles", "agents", format="{:,.0f}", shown=Shown.AFTER_A_RUN),
    Metric("success_rate", "arrived", "agents", "Episode/success_rate", "Success", better="higher"),
    Metric(
        "collision_rate",
        "crashed",
        "agents",
        "Episode/collision_rate",
        "Collisions",
        better="lower",
    ),
    Metric(
        "unfinished_rate",
        "unfinished",
        "agents",
        "Episode/unfinished_rate",
        label="Unfinished",
        better="lower",
        shown=Shown.WHILE_TRAINING,
    ),
    Metric(
        "mean_delay_s",
        "delay_s",
        "uncrashed",
        "Traffic/mean_delay_s",
        label="Mean delay",
        format="{:.2f} s",
        better="lower",
        unit="seconds",
    ),
    Metric(
        "throughput_vph",
        "arrived",
        "serving_h",
        "Traffic/throughput_vph",
        label="Throughput",
        format="{:,.0f} vph",
        better="higher",
        shown=Shown.IN_REPORTS,
        unit="vehicles an hour",
    ),
    Metric(
        "average_speed_kmh",
        "speed_kmh",
        "car_steps",
        "Traffic/average_speed_kmh",
        label="Average speed",
        format="{:.1f} km/h",
        shown=Shown.AFTER_A_RUN,
    ),
    _QUIET("target_speed_gap_kmh", "speed_gap_kmh", "car_steps", "Traffic/target_speed_gap_kmh"),
    _QUIET("near_miss_count", "near_misses", None, "Safety/near_miss_count"),
    _QUIET("ttc_violation_rate", "ttc_violations", "car_steps", "Safety/ttc_violation_rate"),
    _QUIET(
        INTERVENTIONS,
        "overrides",
        "car_steps",
        "Safety/intervention_rate",
        label="Shield overrides",
        better="lower",
    ),
)
_WITH_SHIELD = tuple(
    replace(metric, shown=Shown.IN_REPORTS) if metric.name == INTERVENTIONS else metric
    for metric in METRICS
)

TARGET_SPEED = ActionSpec(ActionKind.CONTINUOUS, (0.0,), (TOP_SPEED_MPS,), KMH_PER_MPS, "m/s")


def intersection_spec(env: IntersectionConfig) -> WorldSpec:
    return WorldSpec(
        features=FEATURES,
        default_features=FEATURES_OF_CUES[env.cues],
        action=TARGET_SPEED,
        decision_ticks=env.decision_ticks,
        context_features=CONTEXT_FEATURES,
        default_context_features=tuple(CONTEXT_FEATURES),
        state_feature="road_state",
        role_feature="arm",
        default_bins=DEFAULT_BINS,
        metrics=_WITH_SHIELD if env.shield else METRICS,
        success_metric="success_rate",
        failure_metric="collision_rate",
        nearby_feature=nearby_feature,
    )
