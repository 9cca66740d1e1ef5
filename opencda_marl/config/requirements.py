"""Raises an `env` key to what the config's policy needs, or refuses if the user chose it."""

import logging
from collections.abc import Mapping
from typing import Any

from opencda_marl.config.layers import Layer
from opencda_marl.config.messages import refuse
from opencda_marl.config.presets import is_in_preset
from opencda_marl.config.schema import Config
from opencda_marl.config.validation import validate
from opencda_marl.contracts.kind import Requirement, Uses

log = logging.getLogger(__name__)


def validate_and_raise(stack: Layer, trained_env: Mapping[str, Any] | None = None) -> Config:
    """`trained_env` is that of the weights that will be loaded, which keep what they saw."""
    config = validate(stack)
    if trained_env is not None and config.inheriting(trained_env).env != config.env:
        if (unmet := config.kind.requirement_of(trained_env)) is not None:
            _refuse_if_chosen(unmet, stack)
        for key, value in config.brought_by(trained_env).items():
            stack.put(("env", key), value, "the trained policy")
        config = validate(stack)
    while (unmet := config.kind.requirement(_uses(config))) and _preset_gives_way(unmet, stack):
        value = stack.get(("env", unmet.key))
        _notice(f"{unmet.needed_by} is off, since env.{unmet.key} is {value}")
        stack.put(("env", *str(unmet.optional).split(".")), 0, unmet.needed_by)
        config = validate(stack)
    if unmet is None:
        return config
    _refuse_if_chosen(unmet, stack)
    if _is_chosen(unmet.key, stack):
        return config
    was = getattr(config.env, unmet.key)
    _notice(f"env.{unmet.key} rises from {was} to {unmet.value}, which {unmet.needed_by} needs")
    stack.put(("env", unmet.key), unmet.value, unmet.needed_by)
    return validate(stack)


def _uses(config: Config) -> Uses:
    if config.driver is not None:
        return Uses(driver=config.driver)
    settings = config.MARL.settings
    return Uses(settings.features or (), getattr(settings, "context_features", None) or ())


def _is_chosen(key: str, stack: Layer) -> bool:
    path = "env", *key.split(".")
    return stack.get(path) is not None and not is_in_preset(stack.origin(path))


def _refuse_if_chosen(unmet: Requirement, stack: Layer) -> None:
    if unmet.binding and _is_chosen(unmet.key, stack):
        path = "env", unmet.key
        refuse(stack, path, f"is {stack.get(path)}, but {unmet.needed_by} needs {unmet.value}")


def _preset_gives_way(unmet: Requirement, stack: Layer) -> bool:
    """What only a preset asked for is dropped, so that one word can lower the preset's key."""
    return (
        bool(unmet.optional)
        and _is_chosen(unmet.key, stack)
        and not _is_chosen(str(unmet.optional), stack)
    )


def _notice(message: str) -> None:
    log.warning("%s", message, extra={"label": "notice"})
