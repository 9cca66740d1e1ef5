"""The campaign's `WorldKind`. Kernels load only when a world is built."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from opencda_marl.contracts.codec import Codec, ModelInput
from opencda_marl.contracts.contest import Stage
from opencda_marl.contracts.kind import KeyRoles, Mix, Problem, Purpose
from opencda_marl.contracts.reports import Axis, Episodes, Report, Suggestion
from opencda_marl.contracts.sections import FROM_STAGES, WorldConfig
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.world import Policy, World
from opencda_marl.errors import ConfigError
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.constants import (
    ECHELONS,
    RED_SCRIPTS,
    SCRIPTED_ORDERS,
    SCRIPTS,
)
from opencda_marl.worlds.wargames.campaign.spec import campaign_spec
from opencda_marl.worlds.wargames.common.kind import TAKES_NO_ORDERS, WargameKind

if TYPE_CHECKING:
    from opencda_marl.contracts.recording import Recording

_FIELD_KEYS = ("num_worlds", "n_blue", "n_red", "max_steps", "randomize_terrain")


class CampaignReport(Report):
    baselines = SCRIPTS
    first_preset = "campaign"

    def __init__(self, env: CampaignConfig) -> None:
        super().__init__(env)
        self.title = f"a {env.echelon} in the campaign"
        self.episodes = Episodes(agents=len(env.formation_bounds(env.n_blue)) - 1)

    def axis(self) -> Axis:
        return Axis("red", SCRIPTS, title="Against each script", metrics=("win_rate", "score"))

    def suggestions(self, features: Sequence[str], trained: Path | None) -> Iterator[Suggestion]:
        other = "nearest" if self.env.red == "mass" else "mass"
        yield Suggestion("Against another Red", [f"env.red={other}"])
        yield Suggestion("With larger armies", ["env.n_blue=32", "env.n_red=32"])


class CampaignCodec(Codec):
    def model_input(
        self, features: Sequence[str], context_features: Sequence[str], max_neighbours: int
    ) -> ModelInput:
        """`CampaignEnv` gives the default features, to agents that are not under orders."""
        if self.env.under_orders or tuple(features) != self.spec.default_features:
            return ModelInput(scaled=True)
        arguments = self.env.model_dump(include={"echelon", "n_brigades", "contact_radius_m"})
        arguments |= {"decision_ticks": self.env.decision_every, "max_neighbours": max_neighbours}
        environment = {"class": "opencda_marl.envs.CampaignEnv", "arguments": arguments}
        return ModelInput(scaled=True, environment=environment)

    def from_env(self, agent: Hashable, observation: Any, infos: Any) -> Any:
        """`CampaignEnv` gives the rows that a policy on the default features reads."""
        return observation

    def to_env(self, actions: np.ndarray, team: str | None = None) -> list[Any]:
        if self.env.is_commander:
            return actions[:, 0].astype(np.int64).tolist()
        return list(actions.astype(np.float32))


class Campaign(WargameKind):
    env: CampaignConfig

    Config = CampaignConfig
    drivers = ("random", *RED_SCRIPTS)
    policy_keys = (
        *("echelon", "decision_ticks", "n_brigades", "under_orders"),
        *("subordinates", "scripted", "contact_radius_m"),
    )
    input_files = ("subordinates", "red")
    run_keys = ("red",)

    def build(self, purpose: Purpose) -> World:
        from opencda_marl.worlds.wargames.campaign.world import CampaignWorld

        return CampaignWorld(self.env, purpose)

    @cached_property
    def spec(self) -> WorldSpec:
        return campaign_spec(self.env)

    def driver(self, name: str, world: World | None, seed: int) -> Policy:
        if name not in RED_SCRIPTS:
            return super().driver(name, world, seed)
        if not self.env.is_commander:
            raise ConfigError(
                f"the driver {name} gives orders, so it needs env.echelon=brigade or division"
            )
        from opencda_marl.worlds.wargames.campaign.players import Script

        return Script(RED_SCRIPTS.index(name) % len(SCRIPTS))

    def env_for_driver(self, name: str) -> dict[str, Any]:
        """A script plays the whole side, as it does for Red."""
        if name not in SCRIPTS:
            return {}
        own = {key: getattr(CampaignConfig(), key) for key in self.policy_keys}
        return own | {"echelon": "brigade"}

    def problems(self, trains: bool, mix: Mix) -> Iterator[Problem]:
        for name in mix.get("red", ()):
            if name not in RED_SCRIPTS:
                scripts = ", ".join(RED_SCRIPTS)
                yield Problem("training.mix.red", f"can hold only {scripts}; got {name!r}")
        mixed = mix.get("red", ()) if trains else ()
        for key, name in (("env.red", self.env.red), *(("training.mix.red", n) for n in mixed)):
            if name in SCRIPTED_ORDERS and not self.env.subordinates:
                yield Problem(
                    key,
                    f"has {name}, which commands copies of Blue's learned battalions, and "
                    "there are no env.subordinates",
                )

    @property
    def key_roles(self) -> KeyRoles:
        return KeyRoles(shaping=("decision_ticks", "contact_radius_m", "rewards"))

    @cached_property
    def report(self) -> Report:
        return CampaignReport(self.env)

    @cached_property
    def codec(self) -> Codec:
        return CampaignCodec(self.env, self.spec)

    def recording(self, world: Any) -> "Recording":
        from opencda_marl.worlds.wargames.campaign.replay.recording import CampaignRecording

        return CampaignRecording(world)

    @property
    def without_opponent(self) -> dict[str, Any]:
        return {"red": SCRIPTS[0]}

    def stage_below(self, top: WorldConfig) -> Stage:
        echelon = ECHELONS[ECHELONS.index(self.env.echelon) - 1]
        shared = top.model_dump(mode="json", include={*_FIELD_KEYS, "n_brigades", "red"})
        fixed = {"name": self.env.name, "echelon": echelon, "under_orders": True}
        if echelon != "battalion":
            fixed["subordinates"] = FROM_STAGES
        elif shared["red"] in SCRIPTED_ORDERS:
            shared["red"] = SCRIPTS[SCRIPTED_ORDERS.index(shared["red"])]
        return Stage(echelon, shared, fixed)

    def subordinate_problem(self, below: WorldConfig) -> str | None:
        lower = ECHELONS[: ECHELONS.index(self.env.echelon)]
        needs = f"this {self.env.echelon} needs one for a {' or a '.join(lower)} of the campaign"
        if not isinstance(below, CampaignConfig):
            return f"is a policy for another game, the {below.name}, but {needs}"
        if below.echelon not in lower:
            return f"is a policy for a {below.echelon}, but {needs}"
        return None if below.under_orders else TAKES_NO_ORDERS
