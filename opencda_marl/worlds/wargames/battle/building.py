"""Builds the batched world that a battle's config describes."""

from collections.abc import Mapping, Sequence
from typing import Any

from opencda_marl.worlds.wargames.battle.chain_worlds import ChainWorld, OrderedBattalionWorld
from opencda_marl.worlds.wargames.battle.command.chain import Player
from opencda_marl.worlds.wargames.battle.config import (
    BattalionConfig,
    BattleConfig,
    CommanderConfig,
    DivisionConfig,
)
from opencda_marl.worlds.wargames.battle.opponents.red import FrozenBattalions, FrozenBrigades
from opencda_marl.worlds.wargames.battle.worlds import BattalionWorld, BattleWorld, CommanderWorld


def battle_world(
    config: BattleConfig,
    mix: Mapping[str, Sequence[Any]] | None,
    red_policy: Any,
    below: Player | None = None,
) -> BattleWorld:
    """`red_policy` and `below` are the loaded forms of the checkpoints that the config names."""
    if (config.frozen_red and red_policy is None) or (
        getattr(config, "subordinates", None) and below is None
    ):
        raise ValueError(
            "a world with a frozen Red or subordinates comes from core.marl.frozen.open_world"
        )
    world: BattleWorld
    if isinstance(config, CommanderConfig):
        world = CommanderWorld(config, mix) if below is None else ChainWorld(config, mix, below)
    else:
        assert isinstance(config, BattalionConfig)
        world = (OrderedBattalionWorld if config.under_orders else BattalionWorld)(config, mix)
    if isinstance(config, DivisionConfig) and config.brigade_checkpoint:
        world.red = FrozenBrigades(red_policy, config)
    elif red_policy is not None:
        world.red = FrozenBattalions(red_policy, config)
    return world
