"""The `env` section for a world from elsewhere."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Final, Literal, TypeVar

from pydantic import (
    ConfigDict,
    Field,
    JsonValue,
    PrivateAttr,
    field_validator,
)

from opencda_marl.contracts.sections import WorldConfig
from opencda_marl.support.notices import notice
from opencda_marl.support.plugins import is_reference
from opencda_marl.support.settings import PositiveCount, keyword

GYMNASIUM, PETTINGZOO, PYTHON = "gymnasium:", "pettingzoo:", "python:"
_OWN_DEPENDENCIES = ("pettingzoo.", "mpe2.", "lbforaging.")
OBSERVATION, STATE = "observation", "state"  # the features
BY_NAME: Final = "by_name"
SHARED = "shared"
POLICY_KEYS = ("teams", "action_masks", "clip_observations")

Found = TypeVar("Found")


class ExternalConfig(WorldConfig):
    name: str = Field(
        description="The environment to load: `gymnasium:ID`, `pettingzoo:ID`, "
        "`pettingzoo:MODULE`, or `file.py:Class` for your own."
    )
    num_worlds: PositiveCount = Field(
        8,
        le=1024,
        description="The number of copies of the environment that are stepped side by side.",
    )
    kwargs: dict[str, JsonValue] = Field(
        {}, description="The keyword arguments that are passed to the environment's constructor."
    )
    max_steps: PositiveCount = Field(
        10_000,
        description="The number of steps after which an episode is truncated, if the environment "
        "has not ended it.",
    )
    teams: Literal["by_name", "shared"] | dict[str, str | tuple[str, ...]] = Field(
        BY_NAME,
        description="Which agents share a policy: `by_name` makes `red_0` and `red_1` the team "
        "`red`, `shared` gives all agents one policy, and a mapping gives each team a pattern of "
        "agent names, as in `{hunters: adversary_*, prey: agent_*}`.",
    )
    processes: bool | None = Field(
        None,
        description="Whether each copy of the environment runs in a process of its own, which "
        "speeds a slow environment up. Null gives the copies processes unless a short trial shows "
        "that they leave one another alone.",
    )
    action_masks: bool | None = Field(
        None,
        description="Whether to read an `action_mask` from the observation or the info; null "
        "means that masks are read if the first steps give one.",
    )
    clip_observations: bool = Field(
        False, description="Whether an observation is clipped to the bounds of its `Box`."
    )
    _cache: "_Cache" = PrivateAttr(default_factory=lambda: _Cache())

    @field_validator("teams", mode="before")
    @classmethod
    def _is_a_rule_or_a_mapping(cls, teams: Any) -> Any:
        if isinstance(teams, Mapping) and teams:
            if any(not str(name).strip() or not patterns for name, patterns in teams.items()):
                raise ValueError("must give each team a name and a pattern of agent names")
            return {str(name): _as_patterns(patterns) for name, patterns in teams.items()}
        if (rule := keyword(teams or BY_NAME)) not in (BY_NAME, SHARED):
            raise ValueError("must be by_name, shared, or a mapping such as {red: red_*, blue: b*}")
        return rule

    @field_validator("name")
    @classmethod
    def _has_a_known_form(cls, name: str) -> str:
        name = name.strip()
        library, colon, rest = name.partition(":")
        if library.lower() + colon in (GYMNASIUM, PETTINGZOO, PYTHON) and rest.strip():
            return f"{library.lower()}:{rest.strip()}"
        if not is_reference(name):
            raise ValueError(
                "must be intersection, gymnasium:ID, pettingzoo:MODULE, file.py:Class, "
                "battalion, brigade or division"
            )
        return name

    @property
    def scenario(self) -> dict[str, Any]:
        return {"env": self.name} | self.changed_from_default("spaces", "processes", *POLICY_KEYS)

    def remembered(self, what: str, find: Callable[[], Found]) -> Found:
        """Calls `find` once for this section and its copies, as opening an environment is slow."""
        key = what, self.name, repr(self.kwargs), self.action_masks
        if key not in self._cache.found:
            self._cache.found[key] = find()
        return self._cache.found[key]

    def notice(self, message: str) -> None:
        """Gives a notice once, however many worlds are built."""
        self.remembered(message, lambda: notice(message))


class _Cache:
    """A cache inside a config. It does not affect the config's equality, and is not pickled."""

    def __init__(self) -> None:
        self.found: dict[Hashable, Any] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Cache)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Cache, ()


def _as_patterns(patterns: Any) -> str | tuple[str, ...]:
    return tuple(map(str, patterns)) if isinstance(patterns, list | tuple) else str(patterns)


class SuppliedConfig(ExternalConfig):
    """For an environment that a Python caller passes as `env=`."""

    spaces: str | None = Field(
        None, description="The environment's spaces as JSON, so that a policy can act without it."
    )


class UnopenedConfig(WorldConfig):
    """A stored section whose schema is in code that may not be imported yet."""

    model_config = ConfigDict(extra="allow")


def foreign_module(name: str) -> str | None:
    """The module that opening this world imports, unless this package or an extra installs it."""
    library, _, rest = name.partition(":")
    if f"{library}:" not in (GYMNASIUM, PETTINGZOO):
        return None
    module = module_before_id(name) or ("" if is_registered(name) else rest)
    return None if f"{module}.".startswith(_OWN_DEPENDENCIES) else module or None


def module_before_id(name: str) -> str | None:
    """In `gymnasium:MODULE:ID` or `pettingzoo:MODULE:ID`, the module that registers the id."""
    module, colon, _ = name.partition(":")[2].partition(":")
    return module if colon else None


def is_registered(name: str) -> bool:
    """Whether it ends in an id, such as `sisl/pursuit-v5`, which no module could be called."""
    return name.startswith(GYMNASIUM) or not set(name.partition(":")[2]).isdisjoint(":/-")
