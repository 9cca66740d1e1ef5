"""Baseline policies for Blue: one order throughout, or random actions."""

from dataclasses import dataclass

import numpy as np

from opencda_marl.contracts.seeding import Stream, generator
from opencda_marl.contracts.spec import ActionSpec
from opencda_marl.contracts.world import Policy, View
from opencda_marl.envs.battle.command.options import Drill
from opencda_marl.envs.battle.config import BattleConfig, CommanderConfig
from opencda_marl.envs.battle.constants import COMMAND_NAMES, OPTION_NAMES
from opencda_marl.envs.battle.spec import battle_spec


@dataclass(frozen=True)
class RandomActions:
    action: ActionSpec
    rng: np.random.Generator

    def act(self, view: View) -> np.ndarray:
        return self.action.to_world(self.action.sample(len(view.agent_ids), self.rng))


@dataclass(frozen=True)
class ConstantOrder:
    env: BattleConfig
    order: int

    def act(self, view: View) -> np.ndarray:
        if isinstance(self.env, CommanderConfig):
            return np.full((len(view.agent_ids), self.env.formations), self.order)
        return Drill(self.order, self.env.sides[0])(view.feature("observation"))


def battle_driver(name: str, env: BattleConfig, seed: int) -> Policy:
    if name == "random":
        return RandomActions(battle_spec(env).action, generator(seed, Stream.EXPLORATION))
    return ConstantOrder(env, (OPTION_NAMES if name in OPTION_NAMES else COMMAND_NAMES).index(name))
