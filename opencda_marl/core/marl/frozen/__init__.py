"""Trained policies that play on without learning, from our checkpoints or from foreign ones."""

from collections.abc import Mapping, Sequence
from typing import Any

from opencda_marl.contracts.contest import ContestKind
from opencda_marl.contracts.world import World
from opencda_marl.core.marl.frozen.chain import (
    Snapshots,
    opposing_side,
    player_of,
    subordinates_for,
)
from opencda_marl.core.marl.frozen.foreign_mappo import MAPPOPolicy
from opencda_marl.core.marl.frozen.opponents import (
    load_frozen_battalion_policy,
    load_frozen_brigade_policy,
    opponent_for,
)
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.worlds import EnvConfig, kind_of, make_world

__all__ = [
    "MAPPOPolicy",
    "load_frozen_battalion_policy",
    "load_frozen_brigade_policy",
    "open_world",
]


def open_world(
    env: EnvConfig,
    *,
    training: bool = False,
    mix: Mapping[str, Sequence[Any]] | None = None,
    plugins: Sequence[str] = (),
    below: Checkpoint | None = None,
    learner: MARLManager | None = None,
    validation: bool = False,
) -> World:
    """Like `make_world`, with the checkpoints that the config names loaded.

    `below` stands in for the file of its subordinates. A `learner` may ask for self-play.
    """
    subordinates = player_of(below or subordinates_for(env, None), plugins)
    opponent = opposing_side(env, plugins) or opponent_for(env, plugins)
    world = make_world(
        env,
        training=training,
        mix=mix,
        red_policy=opponent,
        subordinates=subordinates,
        validation=validation,
    )
    if learner is not None and (self_play := learner.config.training.self_play).snapshots:
        kind = kind_of(env)
        assert isinstance(kind, ContestKind)
        player = kind.player(learner, subordinates)
        kind.start_self_play(world.unwrapped, player, Snapshots(learner), self_play)
    return world
