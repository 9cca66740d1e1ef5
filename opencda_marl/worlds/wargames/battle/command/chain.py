"""Plays one side with frozen policies, where each level of command orders the level below."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opencda_marl.contracts.world import Policy
from opencda_marl.worlds.wargames.battle.command.options import default_options
from opencda_marl.worlds.wargames.battle.command.orders import Playbook
from opencda_marl.worlds.wargames.battle.config import (
    BattalionConfig,
    BattleConfig,
    CommanderConfig,
)
from opencda_marl.worlds.wargames.battle.field import Battlefield, Controller, steer
from opencda_marl.worlds.wargames.battle.observation.echelons import (
    battalions_view,
    commanders_view,
)
from opencda_marl.worlds.wargames.battle.observation.situation import Situation


@dataclass(frozen=True)
class Player:
    """A policy with the world that it learnt in, and the player that takes its orders."""

    env: BattleConfig
    policy: Policy
    below: "Player | None" = None

    @property
    def pause_every(self) -> int:
        """Fixed options can end at any tick."""
        if isinstance(self.env, BattalionConfig):
            return self.env.decision_ticks
        return math.gcd(self.env.decision_every, self.below.pause_every) if self.below else 1

    def play(self, field: Battlefield, worlds: np.ndarray, *, red: bool = False) -> None:
        """In those of these worlds where it is due to, and then those below it."""
        self.decide(field, worlds, red=red)
        if self.below is not None:
            self.below.play(field, worlds, red=red)

    def decide(self, field: Battlefield, worlds: np.ndarray, *, red: bool) -> None:
        env, side = self.env, field.red if red else field.blue
        if isinstance(env, CommanderConfig) and self.below is None:
            due = worlds[~(side["alive"] * side["ticks_left"])[worlds].any(axis=1)]
        else:
            due = worlds[field.battles["tick"][worlds] % env.decision_every == 0]
        if not len(due):
            return
        situation = field.situation(due).swapped() if red else field.situation(due)
        if not isinstance(env, CommanderConfig):
            self._steer(situation, side, due)
            return
        view = commanders_view(env, situation, np.arange(len(due) * env.commanders))
        orders = for_each_battalion(self.policy.act(view), len(due), side.shape[1])
        if self.below is None:
            self._playbook.give(side, orders, due)
        else:
            side[order_field(self.below.env)][due] = orders

    def _steer(self, situation: Situation, side: np.ndarray, due: np.ndarray) -> None:
        rows, slots = np.nonzero(side["alive"][due])
        view = battalions_view(self.env, situation, rows, slots, np.arange(len(rows)))
        steer(side, (due[rows], slots), self.policy.act(view))

    @cached_property
    def _playbook(self) -> Playbook:
        return Playbook(default_options(self.env.decision_every, self.env.sides[0]))


def for_each_battalion(orders: np.ndarray, worlds: int, battalions: int) -> np.ndarray:
    """[worlds, battalions], from a row of orders for each commander."""
    orders = orders.reshape(worlds, -1).astype(np.int64)
    return orders.repeat(battalions // orders.shape[1], axis=1)


def order_field(subordinate: BattleConfig) -> str:
    """Where each unit notes what that echelon has been told."""
    return "order" if isinstance(subordinate, BattalionConfig) else "command"


class Subordinates(Controller):
    """Carries out one step of Blue's orders through the learned echelons below its commander."""

    def __init__(self, player: Player, orders: np.ndarray, ticks: int) -> None:
        self._player, self._orders, self._ticks = player, orders, ticks
        self.pause_every = player.pause_every

    def begin(self, field: Battlefield) -> None:
        blue = field.blue
        blue[order_field(self._player.env)] = self._orders
        blue["ticks_left"], blue["endings"] = self._ticks, 0

    def resume(self, field: Battlefield, underway: np.ndarray) -> None:
        self._player.play(field, np.flatnonzero(underway))


class RedPlayer(Controller):
    """Red decides by its own clock, so a policy plays it exactly as it plays Blue."""

    holds_step = False

    def __init__(self, player: Player) -> None:
        self._player, self.pause_every = player, player.pause_every

    def resume(self, field: Battlefield, underway: np.ndarray) -> None:
        self._player.play(field, np.flatnonzero(underway), red=True)
