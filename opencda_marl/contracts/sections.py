"""The config sections that worlds and the rest of the package both read."""

from typing import Any, ClassVar

from pydantic import Field

from opencda_marl.support.plugins import short_name
from opencda_marl.support.settings import Count, Number, PositiveCount, Section, Share, Worlds

NEARBY_VEHICLES, NEARBY_RADIUS_M = 5, 50.0
FROM_STAGES = "stages"  # in place of a file of subordinates: train them first


class WorldConfig(Section):
    """The `env` section. A world adds its own keys in a subclass."""

    MIXABLE: ClassVar[tuple[str, ...]] = ()  # the keys that `training.mix` may draw

    name: str = Field(description="The name of the world that the agents act in.")
    num_worlds: Worlds = 16

    def changed_from_default(self, *but: str) -> dict[str, Any]:
        """The keys that differ from their defaults, with lists and sections as text."""
        own = self.model_dump(
            mode="json", exclude={"name", "num_worlds", *but}, exclude_defaults=True
        )
        return _numbers_and_text(own)

    def label_of(self, key: str) -> Any:
        """A key's value as a number or a short text."""
        return getattr(self, key)

    @property
    def scenario(self) -> dict[str, Any]:
        """The settings that tell one row of results from another."""
        own = self.model_dump(mode="json", exclude={"name", "num_worlds"})
        return {"env": short_name(self.name), **_numbers_and_text(own)}


def _numbers_and_text(values: dict[str, Any]) -> dict[str, Any]:
    return {key: v if isinstance(v, int | float) else str(v) for key, v in values.items()}


class SelfPlayConfig(Section):
    snapshots: Count = Field(
        0,
        le=64,
        description="The largest number of frozen copies of the learner that are kept as "
        "opponents; 0 turns self-play off.",
    )
    snapshot_episodes: PositiveCount = Field(
        10_000,
        description="The number of training battles between one snapshot of the learner and the "
        "next.",
    )
    share: Share = Field(
        0.2,
        description="The share of training battles in which a snapshot plays Red. A script plays "
        "Red in the others.",
    )


class StageConfig(Section):
    budget: Number = Field(
        1,
        gt=0,
        le=1000,
        description="The stage's training budget, as a multiple of the main run's "
        "`training.total_timesteps`.",
    )
    env: dict[str, Any] = Field(
        {},
        description="The stage's own `env` keys. The battlefield and Red default to the main "
        "run's. Outside the campaign, the number of battalions is always the main run's.",
    )
    MARL: dict[str, Any] = Field(
        {},
        description="The stage's own `MARL` section, which takes nothing from the main run's. The "
        "algorithm defaults to `mappo`.",
    )
    training: dict[str, Any] = Field(
        {},
        description="The `training` keys in which the stage differs from the main run. A stage "
        "does not inherit `load_checkpoint`, `self_play`, `total_episodes` or `eval_freq`.",
    )


class NearbyConfig(Section):
    """The shape of the `nearby_vehicles` feature."""

    vehicles: PositiveCount = Field(
        NEARBY_VEHICLES, le=50, description="The number of nearest cars that the feature describes."
    )
    radius_m: Number = Field(
        NEARBY_RADIUS_M,
        gt=0,
        le=1000,
        description="The distance in metres beyond which other cars are left out.",
    )
    include_ttc: bool = Field(
        True, description="Whether each nearby car gets a seventh value, its time to collision."
    )
    max_relative_speed_mps: Number | None = Field(
        None,
        gt=0,
        description="The value in m/s at which each component of a relative velocity is clipped; "
        "null means twice the top speed of 65 km/h.",
    )
    max_ttc_s: Number = Field(
        10, gt=0, description="The value in seconds at which a time to collision is clipped."
    )
