"""The config sections that worlds and the rest of the package both read."""

from typing import Any, ClassVar

from pydantic import Field

from opencda_marl.contracts.settings import Count, Number, PositiveCount, Section, Share, Worlds
from opencda_marl.support.plugins import short_name

NEARBY_VEHICLES, NEARBY_RADIUS_M = 5, 50.0
FROM_STAGES = "stages"  # in place of a file of subordinates: train them first


class WorldConfig(Section):
    """The `env` section. A world adds its own keys in a subclass."""

    MIXABLE: ClassVar[tuple[str, ...]] = ()  # the keys that `training.mix` may draw

    name: str
    num_worlds: Worlds = 16

    @property
    def scenario(self) -> dict[str, Any]:
        """The settings that tell one row of results from another."""
        own = self.model_dump(mode="json", exclude={"name", "num_worlds"})
        plain = {key: v if isinstance(v, int | float) else str(v) for key, v in own.items()}
        return {"env": short_name(self.name), **plain}


class SelfPlayConfig(Section):
    snapshots: Count = Field(0, le=64, description="The most in the pool; 0 for no self-play")
    snapshot_episodes: PositiveCount = Field(10_000, description="Battles between snapshots")
    share: Share = Field(0.2, description="Of battles, those against the pool")


class StageConfig(Section):
    budget: Number = Field(1, gt=0, le=1000, description="As a multiple of `total_timesteps`")
    env: dict[str, Any] = Field({}, description="Its own `env` keys; the field is the run's")
    MARL: dict[str, Any] = Field({}, description="Its `MARL` section; MAPPO by default")
    training: dict[str, Any] = Field({}, description="Where its `training` differs from the run's")


class NearbyConfig(Section):
    """The shape of the `nearby_vehicles` feature."""

    vehicles: PositiveCount = Field(NEARBY_VEHICLES, le=50, description="The nearest this many")
    radius_m: Number = Field(NEARBY_RADIUS_M, gt=0, le=1000, description="Within this distance")
    include_ttc: bool = Field(True, description="Whether each has a seventh value, its TTC")
    max_relative_speed_mps: Number | None = Field(
        None, gt=0, description="The range of dvx and dvy; null for twice the top speed"
    )
    max_ttc_s: Number = Field(10, gt=0, description="The range of the TTC")
