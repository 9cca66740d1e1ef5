"""The `WorldKind` of a Gymnasium or PettingZoo environment, or of a user's bare `World`."""

from functools import cached_property

from opencda_marl.contracts.codec import Codec
from opencda_marl.contracts.kind import (
    MAX_EVALUATION_WORLDS,
    KeyRoles,
    PolicyNeeds,
    Purpose,
    Requirement,
    Resources,
    WorldKind,
)
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.world import World
from opencda_marl.worlds.external.config import POLICY_KEYS, ExternalConfig
from opencda_marl.worlds.external.guard import opening


class External(WorldKind):
    env: ExternalConfig

    Config = ExternalConfig
    policy_keys = POLICY_KEYS

    def build(self, purpose: Purpose) -> World:
        from opencda_marl.worlds.external.loading import build_world

        return build_world(self.env)

    @cached_property
    def spec(self) -> WorldSpec:
        return self.codec.spec

    def requirement(self, needs: PolicyNeeds) -> Requirement | None:
        now, trained = self.env.model_dump(mode="json"), needs.trained_env or {}
        for key in POLICY_KEYS:
            if trained.get(key, now[key]) != now[key]:
                return Requirement(key, trained[key], "the trained policy")
        return None

    @property
    def key_roles(self) -> KeyRoles:
        return KeyRoles(
            inherited=POLICY_KEYS,
            incidental=("processes",),
            shaping=("clip_observations", "processes"),
        )

    @property
    def resources(self) -> Resources:
        from opencda_marl.worlds.external.loading import inspect, uses_processes

        one_copy = self.env.num_worlds == 1 and not isinstance(inspect(self.env), WorldSpec)
        processes = uses_processes(self.env)
        return Resources(
            most_worlds=self.env.num_worlds if one_copy or processes else MAX_EVALUATION_WORLDS,
            has_one_copy=one_copy,
            needs_every_core=processes,
        )

    @cached_property
    def codec(self) -> Codec:
        from opencda_marl.worlds.external.codec import EnvCodec
        from opencda_marl.worlds.external.loading import inspect

        with opening(self.env.name):
            found = inspect(self.env)
            if isinstance(found, WorldSpec):
                return Codec(self.env, found)
            return EnvCodec(self.env, found)
