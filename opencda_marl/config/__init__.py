"""Configs: the schema, and deciding one from presets, files, overrides and a checkpoint."""

from opencda_marl.config.resolving import ConfigSource, resolve
from opencda_marl.config.schema import Config

__all__ = ["Config", "ConfigSource", "resolve"]
