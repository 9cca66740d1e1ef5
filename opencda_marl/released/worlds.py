"""Functions of release 0.2 that asked which world they had. A `WorldKind` now answers."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opencda_marl.contracts.spec import Feature
from opencda_marl.contracts.views import RecordsView
from opencda_marl.contracts.world import Policy, World
from opencda_marl.envs import DEFAULT_WORLD, EnvConfig, kind_of
from opencda_marl.envs.battle.kind import FIRST_PRESETS as _OF_BATTLES

if TYPE_CHECKING:
    from opencda_marl.contracts.recording import Recording
    from opencda_marl.run.sweep.jobs import Job

FIRST_PRESETS = {DEFAULT_WORLD: "td3_simple_v4", **_OF_BATTLES}
ARM_LENGTH_M = 54.0  # of the usual junction's OpenDRIVE, which `Layout` now sizes


def as_record(env: EnvConfig, seen: Any) -> Mapping[str, Any] | None:
    return kind_of(env).as_record(seen)


def view_of_records(env: EnvConfig, records: Sequence[Mapping[str, Any]]) -> RecordsView:
    return kind_of(env).view_of_records(records)


def record(world: World, policy: Policy, seed: int) -> "Recording":
    from opencda_marl.evaluation.replay import play

    return play(kind_of(vars(world)["config"]).recording(world), world, policy, seed)


def uses_carla(job: "Job") -> bool:
    return job.exclusive


scalar = Feature.scalar
