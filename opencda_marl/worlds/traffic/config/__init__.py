"""The `env` section for the intersection, and the sections within it."""

from opencda_marl.worlds.traffic.config.carla import CarlaConfig
from opencda_marl.worlds.traffic.config.flows import Flow, Peak
from opencda_marl.worlds.traffic.config.intersection import (
    MOST_WORLDS,
    PHYSICAL_OVERRUN,
    IntersectionConfig,
)
from opencda_marl.worlds.traffic.config.people import PeopleConfig
from opencda_marl.worlds.traffic.config.quantities import (
    ARM_NAMES,
    LANES,
    TURNS,
    Kmh,
    NotNegative,
    Rate,
    Weight,
)
from opencda_marl.worlds.traffic.config.rewards import RewardThresholds, RewardWeights
from opencda_marl.worlds.traffic.config.v2x import V2XConfig

__all__ = [
    "ARM_NAMES",
    "LANES",
    "MOST_WORLDS",
    "PHYSICAL_OVERRUN",
    "TURNS",
    "CarlaConfig",
    "Flow",
    "IntersectionConfig",
    "Kmh",
    "NotNegative",
    "Peak",
    "PeopleConfig",
    "Rate",
    "RewardThresholds",
    "RewardWeights",
    "V2XConfig",
    "Weight",
]
