"""The `env` section for the intersection, and the sections within it."""

from opencda_marl.worlds.traffic.config.intersection import IntersectionConfig

__all__ = ["IntersectionConfig"]
