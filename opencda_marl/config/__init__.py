"""Configs: the schema, and loading from presets, files, mappings and overrides."""

from opencda_marl.config.loader import ConfigSource, load_config
from opencda_marl.config.schema import Config

__all__ = ["Config", "ConfigSource", "load_config"]
