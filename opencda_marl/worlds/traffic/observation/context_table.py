"""What a car can observe of each neighbour: each context feature's meaning, range and cues.

As in `feature_table`, a name that has been released keeps its meaning and range.
"""

from functools import partial

from opencda_marl.contracts.spec import Feature
from opencda_marl.worlds.traffic.config.cues import GAPS, MAP, RAW, RIGHT_OF_WAY
from opencda_marl.worlds.traffic.constants import FASTEST_MPS, TOP_SPEED_MPS

_raw = partial(Feature.scalar, level=RAW)
_map = partial(Feature.scalar, level=MAP)
_right_of_way = partial(Feature.scalar, level=RIGHT_OF_WAY)

WIDEST_GAP_M = 1.5
HALF_NEAR_M = 2.0


def _near(name: str) -> Feature:
    meaning = f"The `{name}` on a scale that is finest near 0: 1 at 0 m, 1/2 at 2 m and 1/4 at 6 m."
    return _map(meaning, "", 0, 1)


CONTEXT_FEATURES = {
    "ahead": _raw(
        "How far the other car is in front of this car; negative if it is behind.", "m", -40, 40
    ),
    "right": _raw(
        "How far the other car is to the right of this car; negative if it is to the left.",
        "m",
        -40,
        40,
    ),
    "heading_cos": _raw(
        "The cosine of the other car's heading, relative to this car's heading.", "", -1, 1
    ),
    "heading_sin": _raw(
        "The sine of the other car's heading, relative to this car's heading.", "", -1, 1
    ),
    "other_speed": _raw("The speed of the other car.", "m/s", 0, TOP_SPEED_MPS),
    "own_distance": _map(
        "This car's distance to the conflict zone, or 0 inside the zone.", "m", 0, 30
    ),
    "other_distance": _map(
        "The other car's distance to the conflict zone, or 0 inside the zone.", "m", 0, 30
    ),
    "own_stop_margin": _map(
        "This car's distance to the conflict zone minus its stopping distance.", "m", -8, 12
    ),
    "other_stop_margin": _map(
        "The other car's distance to the conflict zone minus its stopping distance.", "m", -8, 12
    ),
    "goes_first": _right_of_way(
        "Which car has the right of way: 1 for this car and -1 for the other car.", "", -1, 1
    ),
    "arrival_gap": _right_of_way(
        "How much sooner this car reaches the conflict zone than the other car, if "
        "both drive flat out.",
        "s",
        -1,
        1,
    ),
    "lead_margin": _right_of_way(
        "The time that this car has to spare in passing first, if both cars drive "
        "flat out. It is negative if this car would not be clear in time.",
        "s",
        -2,
        2,
    ),
    "follow_margin": _right_of_way(
        "The time that this car has to spare in passing second, if both cars drive "
        "flat out. It is negative if the other car would not be clear in time.",
        "s",
        -2,
        2,
    ),
    "own_speed": _raw("The speed of this car.", "m/s", 0, TOP_SPEED_MPS),
    "own_turn": _raw("This car's turn: -1 for left, 0 for straight on and 1 for right.", "", -1, 1),
    "other_turn": _raw("The other car's turn signal, coded like `own_turn`.", "", -1, 1),
    "own_centre_ahead": _raw(
        "How far the junction's centre is in front of this car.", "m", -20, 60
    ),
    "own_centre_left": _raw(
        "How far the junction's centre is to the left of this car.", "m", -15, 15
    ),
    "other_centre_ahead": _raw(
        "How far the junction's centre is in front of the other car.", "m", -20, 60
    ),
    "other_centre_left": _raw(
        "How far the junction's centre is to the left of the other car.", "m", -15, 15
    ),
    "centre_lead": _raw(
        "How much nearer this car is to the junction's centre than the other car, each "
        "measured along its own heading.",
        "m",
        -20,
        20,
    ),
    "ttc": _raw("The time to collision of the two cars, if both keep their velocity.", "s", 0, 5),
    "seniority": _raw(
        "How much longer this car has been on the road than the other car.", "s", -2, 2
    ),
    "other_is_person": _raw("Whether a person drives the other car: 1 if so, else 0.", "", 0, 1),
    "message_age": _raw(
        "The time since the latest message about the other car was sent.", "s", 0, 1
    ),
    "own_open_road": _map("The `open_road` of this car.", "m", 0, 30),
    "other_open_road": _map("The `open_road` of the other car.", "m", 0, 30),
    "own_exit": _map("This car's distance to the far end of the conflict zone.", "m", 0, 70),
    "other_exit": _map("The other car's distance to the far end of the conflict zone.", "m", 0, 70),
    "distance_lead": _map(
        "How much nearer this car is to the conflict zone than the other car.", "m", -20, 20
    ),
    "own_zone_limit": _map(
        "The speed that the bends of this car's route allow at the conflict zone.",
        "m/s",
        0,
        TOP_SPEED_MPS,
    ),
    "other_zone_limit": _map(
        "The speed that the bends of the other car's route allow at the conflict zone.",
        "m/s",
        0,
        TOP_SPEED_MPS,
    ),
    "own_acceleration": _raw("The acceleration of this car.", "m/s²", -6, 3),
    "other_acceleration": _raw("The acceleration of the other car.", "m/s²", -6, 3),
    "gap": _raw("The distance between the two cars' outlines.", "m", 0, WIDEST_GAP_M),
    "own_gentle_margin": _map(
        "This car's distance to the conflict zone minus the road that it needs to stop without "
        "braking hard.",
        "m",
        -20,
        20,
    ),
    "other_gentle_margin": _map("The `own_gentle_margin` of the other car.", "m", -20, 20),
    "own_clearance": _map(
        "How far this car can drive before it touches the other car where that one is now.",
        "m",
        0,
        30,
    ),
    "other_clearance": _map("The `own_clearance` of the other car.", "m", 0, 30),
    "own_road_speed": _raw("The `own_speed`, up to 130 km/h.", "m/s", 0, FASTEST_MPS),
    "other_road_speed": _raw("The `other_speed`, up to 130 km/h.", "m/s", 0, FASTEST_MPS),
    "own_standing_time": _raw("The time for which this car has stood still.", "s", 0, 10),
    "other_standing_time": _raw("The time for which the other car has stood still.", "s", 0, 10),
    "own_distance_far": _map("The `own_distance`, up to 150 m.", "m", 0, 150),
    "other_distance_far": _map("The `other_distance`, up to 150 m.", "m", 0, 150),
    **{
        f"{name}_near": _near(name)
        for name in ("own_distance", "other_distance", "own_clearance", "other_clearance")
    },
}

_POSES = ("ahead", "right", "heading_cos", "heading_sin", "other_speed")
_DISTANCES = ("own_distance", "other_distance", "own_stop_margin", "other_stop_margin")
CONFLICT_FEATURES = (
    *_POSES,
    *_DISTANCES,
    "goes_first",
    "arrival_gap",
    "lead_margin",
    "follow_margin",
)

CONTEXT_OF_CUES = {
    RAW: (
        *(*_POSES, "own_speed", "seniority", "ttc", "own_turn", "other_turn", "centre_lead"),
        *("own_centre_ahead", "own_centre_left", "other_centre_ahead", "other_centre_left"),
        *("own_acceleration", "other_acceleration", "gap"),
    ),
    MAP: (
        *(*_POSES, "own_speed", "seniority", *_DISTANCES, "distance_lead"),
        *("own_exit", "other_exit", "own_zone_limit", "other_zone_limit"),
        *("own_open_road", "other_open_road", "own_acceleration", "other_acceleration", "gap"),
        *("own_gentle_margin", "other_gentle_margin", "own_clearance", "other_clearance"),
        *("own_distance_near", "other_distance_near", "own_clearance_near", "other_clearance_near"),
    ),
    RIGHT_OF_WAY: CONFLICT_FEATURES,
    GAPS: CONFLICT_FEATURES,
}

# The edges by which Q-learning cuts up a pair.
CONTEXT_BINS = {
    "own_speed": (2.0, 4.5, 6.5, 8.5, 11.0),
    "other_speed": (2.0, 4.5, 6.5, 8.5, 11.0),
    "own_distance": (0.1, 3.0, 7.0, 13.0, 20.0, 29.0),
    "distance_lead": (-19.0, -13.0, -8.0, -4.0, -1.5, 0.0, 1.5, 4.0, 8.0, 13.0, 19.0),
    "own_zone_limit": (11.0,),
    "other_zone_limit": (11.0,),
}
