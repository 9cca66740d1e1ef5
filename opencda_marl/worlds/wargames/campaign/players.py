"""Policies and scripts that play a side, each echelon on its own clock."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from opencda_marl.contracts.world import Policy
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.constants import ORDER_TICKS
from opencda_marl.worlds.wargames.campaign.engine.scripts import VARIED
from opencda_marl.worlds.wargames.campaign.field import CampaignField
from opencda_marl.worlds.wargames.campaign.observation.views import CampaignView, Rows


@dataclass(frozen=True)
class Script:
    """A rule that gives orders, by its code in `engine.scripts`."""

    rule: int

    def act(self, view: Any) -> np.ndarray:
        return view.orders_by(self.rule)


@dataclass(frozen=True)
class Player:
    """A policy with the world that it learnt in, and the player that takes its orders.

    A script stands in for each echelon that the chain lacks. `policy` is None for the agents of
    a world, whose actions come from outside.
    """

    env: CampaignConfig
    policy: Policy | None
    below: "Player | None" = None

    @classmethod
    def over(cls, env: CampaignConfig, policy: Policy | None, below: "Player | None") -> "Player":
        """Without the echelons that `env.scripted` names."""
        return cls(env, policy, below and below._without(env.scripted))

    def _without(self, echelons: tuple[str, ...]) -> "Player | None":
        below = self.below and self.below._without(echelons)
        return below if self.env.echelon in echelons else replace(self, below=below)

    @property
    def pause_every(self) -> int:
        below = self.below.pause_every if self.below else ORDER_TICKS
        return math.gcd(self.env.decision_every, below)

    @property
    def battalions(self) -> "Player | None":
        """The learned ones at the foot of this chain."""
        return self if not self.env.commands else self.below and self.below.battalions

    def play(self, field: CampaignField, worlds: np.ndarray, *, red: bool) -> None:
        """In those of these worlds where it is due to, and then those below it."""
        self.decide(field, worlds, red=red)
        if self.below is not None:
            self.below.play(field, worlds, red=red)

    def decide(self, field: CampaignField, worlds: np.ndarray, *, red: bool) -> None:
        due = worlds[field.battles["tick"][worlds] % self.env.decision_every == 0]
        if len(due) and len((agents := field.agents(self.env, due, red=red)).world):
            assert self.policy is not None
            view = CampaignView(self.env, field.situation, agents)
            self.carry_out(field, agents, self.policy.act(view))

    def await_orders(self, field: CampaignField, worlds: np.ndarray, *, red: bool) -> None:
        """At the head of a side, one that takes orders gets them from a script."""
        if self.env.under_orders:
            self._superior.decide(field, worlds, red=red)

    def carry_out(self, field: CampaignField, agents: Rows, actions: np.ndarray) -> None:
        if not self.env.commands:
            field.steer(agents, actions)
        elif self.env.echelon == "brigade":
            field.give(agents, actions, "order")
        elif self.below is not None and self.below.env.commands:
            field.give(agents, actions, "command")
        else:
            field.give(agents, actions, "command", "order")

    @cached_property
    def _superior(self) -> "Player":
        division = CampaignConfig(echelon="division", n_brigades=self.env.n_brigades)
        return Player(division, Script(VARIED), self)
