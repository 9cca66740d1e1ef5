"""The `env` section for a world from elsewhere."""

from typing import Any

from pydantic import ConfigDict, Field, JsonValue, field_validator

from opencda_marl.contracts.sections import WorldConfig
from opencda_marl.contracts.settings import PositiveCount
from opencda_marl.support.plugins import is_reference

GYMNASIUM, PETTINGZOO, PYTHON = "gymnasium:", "pettingzoo:", "python:"
_FARAMA_PACKAGES = ("pettingzoo.", "mpe2.")


class ExternalConfig(WorldConfig):
    name: str = Field(
        description="The environment to load: `gymnasium:ID`, `pettingzoo:MODULE`, or "
        "`file.py:Class` for your own."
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
        return {"env": self.name} | self.changed_from_default("spaces")


class SuppliedConfig(ExternalConfig):
    """For an environment that a Python caller passes as `env=`."""

    spaces: str | None = Field(
        None, description="The environment's spaces as JSON, so that a policy can act without it."
    )


class UnopenedConfig(WorldConfig):
    """A stored section whose schema is in code that may not be imported yet."""

    model_config = ConfigDict(extra="allow")


def foreign_module(name: str) -> str | None:
    """The module that opening this world imports, unless it is one of the ecosystem's own."""
    library, _, rest = name.partition(":")
    if f"{library}:" == GYMNASIUM:
        return rest.partition(":")[0] if ":" in rest else None
    return rest if f"{library}:" == PETTINGZOO and not rest.startswith(_FARAMA_PACKAGES) else None
