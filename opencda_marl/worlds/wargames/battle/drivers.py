"""Baseline policies for Blue: one order throughout, or random actions."""

from dataclasses import dataclass

import numpy as np

from opencda_marl.contracts.drivers import RandomActions
from opencda_marl.contracts.world import Policy, View
from opencda_marl.worlds.wargames.battle.command.options import Drill
from opencda_marl.worlds.wargames.battle.config import BattleConfig, CommanderConfig
from opencda_marl.worlds.wargames.battle.constants import COMMAND_NAMES, OPTION_NAMES
from opencda_marl.worlds.wargames.battle.spec import battle_spec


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
        return RandomActions.seeded(battle_spec(env).action, seed)
    return ConstantOrder(env, (OPTION_NAMES if name in OPTION_NAMES else COMMAND_NAMES).index(name))
