"""All that a run does before it writes anything. `check` and a sweep rehearse the same steps."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from opencda_marl.config import Config
from opencda_marl.config.stages import stage_configs
from opencda_marl.contracts.contest import ContestKind
from opencda_marl.contracts.world import World
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import InputError
from opencda_marl.runs.request import Request
from opencda_marl.runs.resuming import resume_point
from opencda_marl.runs.testing import Contestant, evaluation_world
from opencda_marl.runs.traffic import require_runnable
from opencda_marl.runs.worlds import open_world, subordinates_for
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.storage.folders import require_writable


class StartingPoint(NamedTuple):
    manager: MARLManager
    earlier: Checkpoint | None  # that it carries on from
    carrier: Checkpoint | None  # that, or its first weights; it may hold subordinates
    stages: list[Config]  # to train first


def starting_point(request: Request, below: Checkpoint | None = None) -> StartingPoint:
    require_runnable(request)
    _require_lasting_opponent(request)
    manager = MARLManager(request.config)
    algorithm = manager.algorithm
    carrier = earlier = resume_point(request, algorithm.config)
    if earlier is not None:
        earlier.restore(algorithm)
    elif request.checkpoint is not None:
        (carrier := Checkpoint.read(request.checkpoint)).restore(algorithm, weights_only=True)
    stages = [] if below or carrier else stage_configs(request.config)
    require_writable(*request.paths.folders)
    return StartingPoint(manager, earlier, carrier, stages)


def training_worlds(
    request: Request, manager: MARLManager, below: Checkpoint | None
) -> Iterator[World]:
    """For training, and for validation."""
    config, kind = request.config, request.config.kind
    code, mix = request.trusted_code, config.training.mix
    world = open_world(
        config.env, training=True, mix=mix, plugins=code, below=below, learner=manager
    )
    yield world
    if kind.resources.has_one_copy:
        yield world
        return
    validation = config.evaluation
    mixed = mix if validation.validate_on_mix else None
    yield evaluation_world(
        config, validation.validation_episodes, code, below, mixed, validation=True
    )


def rehearse(request: Request) -> None:
    """Raises what the run would raise before its first step, but contacts no server."""
    if not request.config.trains:
        contestant = Contestant(request)
        require_writable(request.paths.metrics)
        require_runnable(request)
        contestant.rehearse()
        return
    manager, _, carrier, stages = starting_point(request)
    if stages:  # the worlds above the lowest need subordinates that are not trained yet
        rehearse(Request(stages[0], request.out, fresh=request.fresh, plugins=request.plugins))
    elif (offline := request.config.kind.resources.offline) is not None:
        below = subordinates_for(request.config.env, carrier)
        one_world = replace(request, config=request.config.with_env(num_worlds=1, **offline))
        for world in training_worlds(one_world, manager, below):
            world.close()


def _require_lasting_opponent(request: Request) -> None:
    kind, own = request.config.kind, request.paths.checkpoints.resolve()
    for key, path in kind.opponent_files.items() if isinstance(kind, ContestKind) else ():
        if Path(path).expanduser().resolve().is_relative_to(own):
            raise InputError(
                f"env.{key} is a file of the run that this would replace; choose another --name"
            )
