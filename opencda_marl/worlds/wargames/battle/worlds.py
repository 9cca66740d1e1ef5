"""The battle as a batched world for battalion, brigade or division agents, who play Blue."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opencda_marl.contracts.contest import Player
from opencda_marl.contracts.kind import Mix
from opencda_marl.contracts.world import Step, View
from opencda_marl.worlds.wargames.battle import controllers
from opencda_marl.worlds.wargames.battle.config import MAX_SIDE, BattalionConfig, CommanderConfig
from opencda_marl.worlds.wargames.battle.field import Battlefield
from opencda_marl.worlds.wargames.battle.observation import echelons
from opencda_marl.worlds.wargames.battle.opponents import LockstepPlayer
from opencda_marl.worlds.wargames.battle.options import Option, Playbook, default_options
from opencda_marl.worlds.wargames.battle.spec import battle_spec, orders_action
from opencda_marl.worlds.wargames.common.engine.records import ONGOING
from opencda_marl.worlds.wargames.common.field import ChainOfCommand, names_of, steer
from opencda_marl.worlds.wargames.common.world import Columns, WargameWorld


class BattleWorld(WargameWorld):
    field: Battlefield

    def __init__(self, config: Any, mix: Mix) -> None:
        super().__init__(config, Battlefield(config), controllers.ScriptedRed(), mix)
        self.spec = battle_spec(config)
        self._superior = controllers.RandomSuperior(config) if config.takes_orders else None
        if self._superior is not None:
            self.field.controllers.append(self._superior)

    def set_opponent(self, player: Player | None) -> None:
        """None gives Red back to its script."""
        self.field.waits_for_red = isinstance(player, LockstepPlayer)
        if player is None:
            self.opponent, self.red = None, controllers.ScriptedRed()
        elif self.field.waits_for_red:
            self.opponent, self.red = player, controllers.LockstepRed(player)
        else:
            super().set_opponent(player)

    def _deploy(self, worlds: np.ndarray, episodes: np.ndarray) -> None:
        super()._deploy(worlds, episodes)
        if self._superior is not None:
            self._superior.give_orders(self.field)


class BattalionWorld(BattleWorld):
    """Each Blue battalion is an agent."""

    config: BattalionConfig

    def look(self) -> View:
        return self._view(self.field.blue["alive"] > 0)

    def step(self, actions: np.ndarray) -> Step:
        self._require_reset()
        blue, acting = self.field.blue, self.field.blue["alive"] > 0
        steer(blue, acting, self.spec.action.checked(actions, acting.sum()))
        blue["ticks_left"], before = self.config.decision_ticks, blue["ticks"][acting]
        self.field.play([self.red])
        over = self.field.battles["outcome"] != ONGOING
        ended = ((blue["alive"] == 0) | over[:, None])[acting]
        reward, ticks = blue["reward"][acting], blue["ticks"][acting] - before
        final_view, episodes = self._view(acting), self._next_episodes()
        view = self.look() if ended.any() else final_view
        return Step(reward, ended, np.zeros_like(ended), ticks, final_view, view, episodes)

    def _view(self, shown: np.ndarray) -> View:
        worlds, slots = np.nonzero(shown)
        ids = self.field.battles["episode"][worlds] * MAX_SIDE + slots
        return echelons.battalions_view(self.config, self.field.situation(), worlds, slots, ids)

    def _agent_columns(self, worlds: np.ndarray, blue: np.ndarray) -> Columns:
        return {
            "agent": np.broadcast_to(names_of(self.field.n_blue), blue.shape),
            "reward": blue["earned"],
            "ticks": blue["ticks"],
            "survived": blue["alive"] > 0,
            "strength": blue["strength"],
        }


class CommanderWorld(BattleWorld):
    """The one agent picks an option for each battalion of a brigade, or for each brigade."""

    config: CommanderConfig

    def __init__(
        self, config: CommanderConfig, mix: Mix, options: Sequence[Option] | None = None
    ) -> None:
        super().__init__(config, mix)
        built_in = default_options(config.temporal_ratio, self.field.n_blue)
        self.playbook = Playbook(built_in if options is None else options)
        self.orders = orders_action(config.formations, len(self.playbook.options))

    def look(self) -> View:
        ids = self.field.battles["episode"].copy()
        return echelons.commanders_view(self.config, self.field.situation(), ids)

    def translate(self, commands: np.ndarray) -> np.ndarray:
        """The option of each battalion, which is the command that its formation got."""
        return commands.astype(np.int64).repeat(self.config.battalions_each, axis=-1)

    def carry_out(self, commands: np.ndarray) -> np.ndarray:
        """Play one macro-step without starting new battles. Returns [agents, ticks] rewards."""
        blue = controllers.BlueOptions(self.playbook, self.translate(commands))
        self.field.play([blue, self.red])
        return self.field.reward_by_tick

    def step(self, actions: np.ndarray) -> Step:
        self._require_reset()
        field, each = self.field, self.config.commanders
        by_tick = self.carry_out(self.orders.checked(actions, self.num_worlds * each))
        reward, ticks = by_tick.sum(axis=1), field.step_ticks.repeat(each)
        over = (field.battles["outcome"] != ONGOING).repeat(each)
        final_view, episodes = self.look(), self._next_episodes()
        view = self.look() if episodes else final_view
        return Step(reward, over, np.zeros_like(over), ticks, final_view, view, episodes, by_tick)

    def _agent_columns(self, worlds: np.ndarray, blue: np.ndarray) -> Columns:
        battles, each = self.field.battles[worlds, None], self.config.commanders
        return {
            "agent": np.full((len(worlds), each), self.config.name),
            "reward": battles["earned"].repeat(each, axis=1),
            "ticks": battles["tick"].repeat(each, axis=1),
            "survivors": blue["alive"].reshape(len(worlds), each, -1).sum(axis=2),
        }


class ChainWorld(CommanderWorld):
    """Commanders give orders to learned subordinates on a fixed clock, and share one reward."""

    def look(self) -> View:
        ids = self.field.battles["episode"][:, None] * MAX_SIDE + np.arange(self.config.commanders)
        return echelons.commanders_view(self.config, self.field.situation(), ids.ravel())

    def carry_out(self, commands: np.ndarray) -> np.ndarray:
        field = self.field
        field.give_orders(self.blue, commands, field.blue, np.arange(self.num_worlds))
        field.blue["ticks_left"] = self.config.temporal_ratio
        field.play([ChainOfCommand(self.blue, red=False), self.red])
        by_tick = field.reward_by_tick.repeat(self.config.commanders, axis=0)
        if self._superior is not None:
            by_tick[:, 0] -= self._superior.penalty.reshape(len(by_tick), -1).mean(axis=1)
        return by_tick
