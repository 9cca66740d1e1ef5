"""Putting one policy's config on the scenario of another's."""

from opencda_marl.config import Config
from opencda_marl.errors import InputError


def on_scenario(name: str, config: Config, first_name: str, first: Config) -> Config:
    if (keys := config.kind.shared_keys(first.env)) is None:
        raise different_worlds(name, config, first_name, first)
    shared = config.with_env(**{key: getattr(first.env, key) for key in keys})
    return shared.model_copy(update={"evaluation": first.evaluation})


def different_worlds(name: str, config: Config, first_name: str, first: Config) -> InputError:
    return InputError(
        f"cannot compare policies from different worlds: '{first_name}' is for "
        f"{first.kind.title}, and '{name}' for {config.kind.title}"
    )
