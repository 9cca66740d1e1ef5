"""The levels of what a car may know. Each level includes those before it."""

RAW = "raw"  # its own state and route; other cars' poses, speeds, signals and time on the road
MAP = "map"  # other cars' routes, and so where two routes share road
RIGHT_OF_WAY = "right_of_way"  # predicted arrival times, and who goes first
GAPS = "gaps"  # a schedule for the whole junction

LEVELS = (RAW, MAP, RIGHT_OF_WAY, GAPS)
WITHOUT_PLANNER = (RAW, MAP)

OF_REWARD_TERMS = {
    **dict.fromkeys(("arrival", "collision", "stuck", "delay", "progress", "tick"), RAW),
    **dict.fromkeys(("fast", "stopped", "clear_road", "yielding", "danger"), RAW),
    **dict.fromkeys(("people_delay", "people_braking", "fuel"), RAW),
    **dict.fromkeys(("hard_braking", "discomfort", "closeness", "junction_delay", "standing"), RAW),
    **dict.fromkeys(("blocking", "overcommitted"), MAP),
    # The shield decides who goes first, so learning from its overrides would imitate a planner.
    **dict.fromkeys(("hazard", "idling", "overridden"), RIGHT_OF_WAY),
}

OF_DRIVERS = {
    **dict.fromkeys(("vanilla", "sumo"), RAW),
    **dict.fromkeys(("behavior", "map_rule"), MAP),
    **dict.fromkeys(("rule_based", "traffic_light", "all_way_stop"), RIGHT_OF_WAY),
    **dict.fromkeys(("gap_rule", "reservation"), GAPS),
}

# How each level chooses and orders a car's neighbours.
NEAREST, SHARING_ROAD, MOST_URGENT = "nearest", "sharing_road", "most_urgent"
NEIGHBOUR_CHOICE = {RAW: NEAREST, MAP: SHARING_ROAD, RIGHT_OF_WAY: MOST_URGENT, GAPS: MOST_URGENT}


def allows(cues: str, level: str | None) -> bool:
    return LEVELS.index(level or RAW) <= LEVELS.index(cues)


def terms_above(cues: str) -> list[str]:
    """The reward terms that need more information than these cues allow."""
    return [term for term, level in OF_REWARD_TERMS.items() if not allows(cues, level)]
