"""The campaign as a batched world, in which the agents of one echelon play Blue."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencda_marl.contracts.contest import Player
from opencda_marl.contracts.kind import Purpose
from opencda_marl.contracts.world import Step, View
from opencda_marl.errors import ConfigError
from opencda_marl.worlds.records import as_raw
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.constants import ORDER_TICKS, SCRIPTED_ORDERS
from opencda_marl.worlds.wargames.campaign.field import CampaignField
from opencda_marl.worlds.wargames.campaign.observation.views import (
    CampaignView,
    PartOfView,
    Rows,
    Situation,
)
from opencda_marl.worlds.wargames.campaign.players import (
    ScriptedRed,
    with_superior,
    without_scripted,
)
from opencda_marl.worlds.wargames.campaign.rewards import StepRewards
from opencda_marl.worlds.wargames.campaign.spec import campaign_spec
from opencda_marl.worlds.wargames.common.engine.records import ONGOING
from opencda_marl.worlds.wargames.common.field import ChainOfCommand, names_of
from opencda_marl.worlds.wargames.common.world import Columns, WargameWorld

_OBEDIENCE = ("ordered_ticks", "obedient_ticks", "commanded_ticks", "passed_on_ticks")


class CampaignWorld(WargameWorld):
    """In training, an episode ends as soon as its winner cannot change."""

    config: CampaignConfig
    field: CampaignField

    def __init__(self, config: CampaignConfig, purpose: Purpose) -> None:
        field = CampaignField(config, ends_when_settled=purpose.training)
        super().__init__(config, field, ScriptedRed(), purpose.mix)
        self.spec = campaign_spec(config)
        self._earned = np.zeros((self.num_worlds, config.n_blue))  # at each agent's first slot
        self._every_world = np.arange(self.num_worlds)
        if not config.subordinates:
            self.set_subordinates(None)

    def set_subordinates(self, player: Player | None) -> None:
        self.subordinates = player and without_scripted(player)
        self._learner = without_scripted(Player(self.config, None, player))
        self.blue = with_superior(self._learner)
        if names := [name for name in self.scripts if name in SCRIPTED_ORDERS]:
            if (
                self.subordinates is None
                or (lowest := self.subordinates.chain[-1]).env.is_commander
            ):
                raise ConfigError(
                    f"{names[0]} commands copies of Blue's learned battalions, and the "
                    f"subordinates of this {self.config.echelon} include none"
                )
            self.red = ScriptedRed(lowest)

    def set_opponent(self, player: Player) -> None:
        super().set_opponent(with_superior(without_scripted(player)))

    def look(self) -> View:
        every = self._every_world
        return CampaignView(self.config, self.field.copy_of(every), self._agents(every))

    def step(self, actions: np.ndarray) -> Step:
        self._require_reset()
        field, acting = self.field, self._agents(self._every_world)
        actions = self.spec.action.checked(actions, len(acting.world))
        field.give_orders(self._learner, acting, actions)
        rewards = StepRewards(self.config, field, acting, self.progress)
        # A scripted superior gives orders between steps, and also within one if they fall due.
        blue = self.blue if ORDER_TICKS % self.config.decision_every else self._learner
        field.play([ChainOfCommand(blue, red=False), self.red])
        reward, ticks = rewards.earned(), rewards.ticks
        self._earned[acting.world, acting.first] += reward
        over = field.battles["outcome"] != ONGOING
        terminated = over[acting.world]
        if not self.config.is_commander:
            terminated |= field.units["alive"][acting.world, acting.first] == 0
        self._ask_superior(field.underway)
        before, episodes = field.copy_of(self._every_world), self._next_episodes()
        views = self._views(before, acting, terminated, np.flatnonzero(over))
        return Step(reward, terminated, np.zeros_like(terminated), ticks, *views, episodes)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"earned": self._earned.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> View:
        self._earned[:] = state["earned"]
        return super().load_state_dict(state)

    def _agents(self, worlds: np.ndarray) -> Rows:
        return self.field.agents(self.config, worlds, red=False)

    def _ask_superior(self, worlds: np.ndarray) -> None:
        if self.config.under_orders:
            self.field.decide(self.blue, worlds, red=False)

    def _views(
        self, before: Situation, acted: Rows, terminated: np.ndarray, renewed: np.ndarray
    ) -> tuple[View, View]:
        """The views of the agents that acted and of those that act next.

        Most agents are in both, so the two are parts of one view that is observed only once.
        """
        new, situation = self._agents(renewed), before
        if len(renewed):
            pairs = zip(before[:3], self.field.copy_of(renewed)[:3], strict=True)
            joined = (np.concatenate([as_raw(a), as_raw(b)]).view(a.dtype) for a, b in pairs)
            situation = Situation._make([*joined, before.rules])
        appended = new._replace(world=self.num_worlds + renewed.searchsorted(new.world))
        shown = Rows(*map(np.concatenate, zip(acted, appended, strict=True)))
        whole, count = CampaignView(self.config, situation, shown), len(terminated)
        going_on = np.append(np.flatnonzero(~terminated), count + np.arange(len(new.world)))
        by_world = np.append(acted.world, new.world)[going_on].argsort(kind="stable")
        return PartOfView(whole, np.arange(count)), PartOfView(whole, going_on[by_world])

    def _deploy(self, worlds: np.ndarray, episodes: np.ndarray) -> None:
        super()._deploy(worlds, episodes)
        self._earned[worlds] = 0
        self._ask_superior(worlds)

    def _agent_columns(self, worlds: np.ndarray, blue: np.ndarray) -> Columns:
        firsts = self.config.formation_bounds(self.config.n_blue)[:-1]
        shape = len(worlds), len(firsts)
        ticks = (
            self.field.battles["tick"][worlds, None] if self.config.is_commander else blue["ticks"]
        )
        return {
            "agent": np.broadcast_to(names_of(len(firsts)), shape),
            "reward": self._earned[worlds[:, None], firsts],
            "ticks": np.broadcast_to(ticks, shape),
            "survivors": np.add.reduceat(blue["alive"], firsts, axis=1),
        }

    def _own_totals(self, worlds: np.ndarray, blue: np.ndarray) -> Columns:
        score, red_score = self.field.situation.scores(projected=True)[:, worlds]
        obedience = {name: blue[name].sum(axis=1) for name in _OBEDIENCE}
        return {"score": score, "red_score": red_score, **obedience}
