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

    return DerivedFeature("The nearest cars", columns, measure)


STATE_DIRECTIONS = 4
STATE_STRETCH_EDGES_M = (-20, -5, 10, 30)  # from the junction's entry
_STATE_CELL = (Column("cars", 0, 6), Column("m/s", 0, TOP_SPEED_MPS))

FEATURES = {
    "rel_x": scalar("x of the junction's centre, less the car's", "m", -60, 60),
    "rel_y": scalar("y of the junction's centre, less the car's", "m", -60, 60),
    "position_x": scalar("x of the car, from the junction's centre", "m", -60, 60),
    "position_y": scalar("y of the car, from the junction's centre", "m", -60, 60),
    "speed": scalar("Speed", "m/s", 0, TOP_SPEED_MPS),
    "heading_angle": scalar("Heading", "rad", -pi, pi),
    "dist_to_intersection": scalar("Along the route to or from the junction; 0 inside", "m", 0, 42),
    "dist_to_front_vehicle": scalar("Gap to the car ahead in the same lane", "m", 0, 40),
    "leader_gap": scalar("The same, also for a car that is round a tight bend", "m", 0, 40),
    "leader_speed": scalar("That car's speed; 0 if there is none", "m/s", 0, TOP_SPEED_MPS),
    "lane_position": scalar("1 (inner) to 3 entering, negative leaving, 0 inside", "", -3, 3),
    "lane_position_onehot": Feature("Inside, or lane 1, 2 or 3", (Column("", 0, 1),) * 4),
    "waypoint_buffer": scalar("Waypoints left, at 2 m each", "", 0, 60),
    "min_ttc": scalar("Least time to collision", "s", 0, 10),
    "distance_to_destination": scalar("Along the route to its end", "m", 0, 120),
    "nearby_vehicles": Feature(
        "dx, dy, dvx, dvy, heading difference, distance and TTC of the five nearest cars",
        _nearby_columns(NearbyConfig()),
    ),
    "route_position": scalar("Along the route from the junction's entry", "m", -42, 42),
    "turn": scalar("-1 left, 0 straight on, 1 right", "", -1, 1),
    "speed_limit": scalar("Speed that the bends ahead allow", "m/s", 0, TOP_SPEED_MPS),
    "yield_distance": scalar("To the nearest zone where the car must give way", "m", 0, 30),
    "yield_stop_margin": scalar("`yield_distance` less the stopping distance", "m", -8, 12),
    "yield_margin": scalar("Least `follow_margin` of the zones it reaches second", "s", -1.5, 1.5),
    "lead_margin": scalar("Least `lead_margin` of the zones it reaches first", "s", -1.5, 1.5),
    "gap_wait": scalar(
        "Time to lose before its first gap; negative once it is in it", "s", -0.5, 0.5
    ),
    "gap_slack": scalar("How much later it could be, and still pass in that gap", "s", 0, 1),
    "haste": scalar("The share by which its flow's `speed_variation` speeds it up", "", -1, 1),
    "recorded_speed": scalar("Its target speed in a recording, or 0", "m/s", 0, TOP_SPEED_MPS),
    "arm": Feature(
        "Where it came from: north, east, south or west",
        (Column("", 0, len(ARM_NAMES) - 1, categorical=True),),
    ),
    "road_state": Feature(
        "Cars and their mean speed on five stretches from each of four directions, its own first",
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
    "ahead": scalar("How far the other car is in front of this one", "m", -40, 40),
    "right": scalar("How far it is to the right", "m", -40, 40),
    "heading_cos": scalar("Cosine of its heading, relative to this car's", "", -1, 1),
    "heading_sin": scalar("Sine of the same", "", -1, 1),
    "other_speed": scalar("Its speed", "m/s", 0, TOP_SPEED_MPS),
    "own_distance": scalar("This car's distance to the shared zone; 0 inside", "m", 0, 30),
    "other_distance": scalar("The other car's", "m", 0, 30),
    "own_stop_margin": scalar("`own_distance` less the stopping distance", "m", -8, 12),
    "other_stop_margin": scalar("The same for the other car", "m", -8, 12),
    "goes_first": scalar("1 if this car has the right of way, else -1", "", -1, 1),
    "arrival_gap": scalar("How much sooner this car is at the zone, both flat out", "s", -1, 1),
    "lead_margin": scalar("Time to spare in passing first, both flat out", "s", -2, 2),
    "follow_margin": scalar("Time to spare in passing second, both flat out", "s", -2, 2),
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
