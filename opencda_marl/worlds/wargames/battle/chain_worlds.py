"""Battle worlds for hierarchical RL: agents take orders, command trained policies, or both."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opencda_marl.contracts.world import Step
from opencda_marl.worlds.wargames.battle.command.chain import (
    Player,
    Subordinates,
    for_each_battalion,
    order_field,
)
from opencda_marl.worlds.wargames.battle.config import (
    MAX_SIDE,
    BattalionConfig,
    BrigadeConfig,
    CommanderConfig,
)
from opencda_marl.worlds.wargames.battle.engine.missions import intents, random_orders, shortfall
from opencda_marl.worlds.wargames.battle.engine.records import ONGOING
from opencda_marl.worlds.wargames.battle.field import Battlefield, Controller
from opencda_marl.worlds.wargames.battle.observation.echelons import commanders_view
from opencda_marl.worlds.wargames.battle.observation.views import BattleView
from opencda_marl.worlds.wargames.battle.worlds import BattalionWorld, BattleWorld


class RandomSuperior(Controller):
    """Gives each agent random orders, and charges its battalions for falling short of them."""

    def __init__(self, config: BattalionConfig | BrigadeConfig, battalions_each: int) -> None:
        self._field_name, self._size = order_field(config), battalions_each
        self._weight = config.order_weight
        self.penalty = np.zeros((config.num_worlds, config.sides[0]))  # in the latest step

    def give_orders(self, field: Battlefield) -> None:
        """They depend on the battle and its tick alone."""
        field.blue[self._field_name] = random_orders(field.blue, field.battles["tick"], self._size)

    def begin(self, field: Battlefield) -> None:
        self._before = field.situation().units[:, : field.n_blue]
        self._intent = intents(field.units, field.units[self._field_name], field.rules)

    def end(self, field: Battlefield) -> None:
        self.penalty = self._weight * shortfall(self._intent, self._before, field.blue)
        field.blue["reward"] -= self.penalty
        field.blue["earned"] -= self.penalty
        field.battles["earned"] -= self.penalty.mean(axis=1)
        self.give_orders(field)


class OrderedBattalionWorld(BattalionWorld):
    """Each Blue battalion learns to carry out the six orders while it fights."""

    def __init__(self, config: BattalionConfig, mix: Mapping[str, Sequence[Any]] | None) -> None:
        super().__init__(config, mix)
        self._superior = RandomSuperior(config, 1)
        self.field.onlookers.append(self._superior)

    def look(self) -> BattleView:
        self._superior.give_orders(self.field)
        return super().look()


class ChainWorld(BattleWorld):
    """Commanders on a fixed clock over learned subordinates. All share their side's reward."""

    config: CommanderConfig

    def __init__(
        self, config: CommanderConfig, mix: Mapping[str, Sequence[Any]] | None, below: Player
    ) -> None:
        super().__init__(config, mix)
        self.below, self._superior = below, None
        if isinstance(config, BrigadeConfig) and config.under_orders:
            self._superior = RandomSuperior(config, self.field.n_blue // config.commanders)
            self.field.onlookers.append(self._superior)

    def look(self) -> BattleView:
        if self._superior is not None:
            self._superior.give_orders(self.field)
        ids = self.field.battles["episode"][:, None] * MAX_SIDE + np.arange(self.config.commanders)
        return commanders_view(self.config, self.field.situation(), ids.ravel())

    def step(self, actions: np.ndarray) -> Step:
        self._require_reset()
        config, field, each = self.config, self.field, self.config.commanders
        actions = self.spec.action.checked(actions, self.num_worlds * each)
        orders = for_each_battalion(actions, self.num_worlds, field.n_blue)
        by_tick = field.play([Subordinates(self.below, orders, config.temporal_ratio), self.red])
        by_tick = by_tick.repeat(each, axis=0)
        if self._superior is not None:
            by_tick[:, 0] -= self._superior.penalty.reshape(len(by_tick), -1).mean(axis=1)
        over = (field.battles["outcome"] != ONGOING).repeat(each)
        reward, ticks = by_tick.sum(axis=1), field.step_ticks.repeat(each)
        final_view, episodes = self.look(), self._next_episodes()
        view = self.look() if episodes else final_view
        return Step(reward, over, np.zeros_like(over), ticks, final_view, view, episodes, by_tick)

    def _agents(self, blue: np.ndarray, battles: np.ndarray) -> dict[str, np.ndarray]:
        shape = len(battles), self.config.commanders
        return {
            "agent": np.full(shape, self.config.name),
            "reward": np.broadcast_to(battles["earned"][:, None], shape),
            "ticks": np.broadcast_to(battles["tick"][:, None], shape),
            "survivors": blue["alive"].reshape(*shape, -1).sum(axis=2),
        }
