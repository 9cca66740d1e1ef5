"""Which kind of world an `env` section means. A new built-in world is one entry in `KINDS`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from opencda_marl.contracts.kind import WorldKind
from opencda_marl.contracts.sections import WorldConfig
from opencda_marl.contracts.spec import Metric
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
from opencda_marl.worlds.wargames.battle.kind import Battle
from opencda_marl.worlds.wargames.campaign.kind import Campaign

KINDS: tuple[type[WorldKind], ...] = (Intersection, Battle, Campaign)  # the first is the default
BUILT_IN = {name: section for kind in KINDS for name, section in kind.sections().items()}
DEFAULT_WORLD = next(iter(BUILT_IN))
WITHOUT_IMPORTS = {"imports": False}  # the context in which a stored config is validated


def kind_of(env: WorldConfig) -> WorldKind:
    return (External if isinstance(env, ExternalConfig) else kind_named(env.name))(env)


def kind_named(name: str) -> type[WorldKind]:
    """This imports a user's file."""
    if built_in := built_in_kind(name):
        return built_in
    named: object
    if name.startswith(PYTHON):
        named = require_supplied(name)
    else:
        named = load_plugin(name) if is_reference(name) else None
    return named if isinstance(named, type) and issubclass(named, WorldKind) else External


def built_in_kind(name: str) -> type[WorldKind] | None:
    return next((kind for kind in KINDS if name in kind.sections()), None)


def built_in_successes() -> list[Metric]:
    """Each kind's measure of success."""
    specs = (kind(kind.Config.model_validate({})).spec for kind in KINDS)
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
        return SuppliedConfig  # enough for a policy to act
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
