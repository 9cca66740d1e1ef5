"""Which kind of world an `env` section means. A new built-in world is one entry in `KINDS`."""

import inspect
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from opencda_marl.contracts.kind import WorldKind
from opencda_marl.contracts.sections import WorldConfig
from opencda_marl.contracts.spec import Metric
from opencda_marl.errors import ConfigError
from opencda_marl.support.plugins import is_reference, load_plugin
from opencda_marl.worlds.external.config import (
    PYTHON,
    ExternalConfig,
    SuppliedConfig,
    UnopenedConfig,
)
from opencda_marl.worlds.external.kind import External
from opencda_marl.worlds.external.supplied import require_supplied, supplied
from opencda_marl.worlds.traffic.kind import Intersection
from opencda_marl.worlds.wargames.battle.config import ECHELONS
from opencda_marl.worlds.wargames.battle.kind import Battle
from opencda_marl.worlds.wargames.campaign.kind import Campaign

# By `env.name`, each built-in kind with its default settings. They are not validated, because
# building every schema would slow each start down.
KINDS: dict[str, WorldKind] = {
    "intersection": Intersection(Intersection.Config.model_construct()),
    **{name: Battle(section.model_construct(name=name)) for name, section in ECHELONS.items()},
    "campaign": Campaign(Campaign.Config.model_construct()),
}
BUILT_IN: dict[str, type[WorldConfig]] = {name: type(kind.env) for name, kind in KINDS.items()}
DEFAULT_WORLD = "intersection"
WITHOUT_IMPORTS = {"imports": False}  # the context in which a stored config is validated


def kind_of(env: WorldConfig) -> WorldKind:
    return (External if isinstance(env, ExternalConfig) else kind_named(env.name))(env)


def kind_named(name: str) -> type[WorldKind]:
    """For a user's own world, this imports its file."""
    if name in KINDS:
        return type(KINDS[name])
    named: object
    if name.startswith(PYTHON):
        named = require_supplied(name)
    else:
        named = load_plugin(name) if is_reference(name) else None
    if not (isinstance(named, type) and issubclass(named, WorldKind)):
        return External
    if inspect.isabstract(named):
        raise ConfigError(f"{named.__name__} needs a method `build`, which returns its World")
    return named


def built_in_successes() -> list[Metric]:
    """The metric by which each built-in world measures success."""
    specs = (kind.spec for kind in KINDS.values())
    return [m for spec in specs for m in spec.metrics if m.name == spec.success_metric]


def env_section(env: Any, imports: bool = True) -> type[WorldConfig]:
    """The schema of an `env` section, which its `name` decides."""
    given = env.get("name") if isinstance(env, Mapping) else getattr(env, "name", None)
    name = str(given or DEFAULT_WORLD).strip()
    if name.lower() in BUILT_IN:
        return BUILT_IN[name.lower()]
    from_python = name.startswith(PYTHON)
    if not imports and (from_python or is_reference(name)):
        return UnopenedConfig
    if from_python and supplied() is None and isinstance(env, Mapping) and "spaces" in env:
        return SuppliedConfig  # the stored spaces are enough for a policy to act
    if (kind := kind_named(name)) is not External:
        return kind.Config
    return SuppliedConfig if from_python else ExternalConfig


def _parsed(env: Any, info: ValidationInfo) -> WorldConfig:
    if isinstance(env, WorldConfig):
        return env
    return env_section(env, info.context != WITHOUT_IMPORTS).model_validate(
        env, context=info.context
    )


EnvConfig = Annotated[SerializeAsAny[WorldConfig], BeforeValidator(_parsed)]
