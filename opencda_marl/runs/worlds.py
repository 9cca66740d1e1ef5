"""Opens a run's world, with the trained players that its config names."""

from collections.abc import Sequence
from typing import cast

from opencda_marl.config.stored import unopened
from opencda_marl.contracts.contest import ContestKind, ContestWorld
from opencda_marl.contracts.kind import Mix
from opencda_marl.contracts.sections import FROM_STAGES
from opencda_marl.contracts.world import World
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import CheckpointError
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.support.files import located
from opencda_marl.worlds import EnvConfig, kind_of, make_world


def open_world(
    env: EnvConfig,
    *,
    training: bool = False,
    mix: Mix | None = None,
    plugins: Sequence[str] = (),
    subordinates: Checkpoint | None = None,
    learner: MARLManager | None = None,
    validation: bool = False,
) -> World:
    """`subordinates` replaces the file that the config names. A `learner` may use self-play."""
    world = make_world(env, training=training, mix=mix, validation=validation)
    if not isinstance(kind := kind_of(env), ContestKind):
        return world
    from opencda_marl.core.marl.frozen import chain, opponents

    contest = cast(ContestWorld, world.unwrapped)
    if subordinates := subordinates or subordinates_for(env, None):
        contest.set_subordinates(chain.load_player(subordinates, plugins))
    if kind.opponent_files:
        opponent = opponents.load_opponent(env, plugins)  # even if unused, to refuse a bad file
        if world.spec.opponent_key not in (mix or {}):  # a mix of scripts takes its place
            contest.set_opponent(opponent)
    if learner is not None and (self_play := learner.config.training.self_play).snapshots:
        contest.start_self_play(chain.LearnerSnapshots(learner), self_play)
    return world


def subordinates_for(env: EnvConfig, loaded: Checkpoint | None) -> Checkpoint | None:
    """The copy inside `loaded` if that was trained with them, or else the named file."""
    kind = kind_of(env)
    if not isinstance(kind, ContestKind) or kind.subordinates is None:
        return None
    if loaded is not None and loaded.config["env"].get("subordinates") == kind.subordinates:
        subordinates = loaded.subordinates()
    elif kind.subordinates == FROM_STAGES:
        raise CheckpointError(
            f"env.subordinates is {FROM_STAGES}, and there is no trained run to take them from; "
            "train this run first, or name their checkpoint"
        )
    else:
        subordinates = Checkpoint.read(located(kind.subordinates))
    if problem := kind.subordinate_problem(unopened(subordinates.config).env):
        raise CheckpointError(f"{subordinates.source} {problem}")
    return subordinates
