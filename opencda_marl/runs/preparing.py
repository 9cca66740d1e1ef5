"""All that a run does before it writes anything. `check` and a sweep do the same as a dry run."""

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
from opencda_marl.runs.traffic.refusals import require_observed_weights, require_runnable
from opencda_marl.runs.worlds import open_world, subordinates_for
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.storage.folders import require_writable


class StartingPoint(NamedTuple):
    manager: MARLManager
    resumed: Checkpoint | None  # the checkpoint that the run carries on from
    loaded: Checkpoint | None  # `resumed`, or else the run's first weights
    stages: list[Config]  # the lower echelons, which are trained first


def starting_point(request: Request, subordinates: Checkpoint | None = None) -> StartingPoint:
    require_runnable(request)
    require_observed_weights([request.config])
    _require_opponent_elsewhere(request)
    manager = MARLManager(request.config)
    algorithm = manager.algorithm
    loaded = resumed = resume_point(request, algorithm.config)
    if resumed is not None:
        resumed.restore(algorithm)
    elif request.checkpoint is not None:
        (loaded := Checkpoint.read(request.checkpoint)).restore(algorithm, weights_only=True)
    stages = [] if subordinates or loaded else stage_configs(request.config)
    require_writable(*request.paths.folders)
    return StartingPoint(manager, resumed, loaded, stages)


def training_worlds(
    request: Request, manager: MARLManager, subordinates: Checkpoint | None
) -> Iterator[World]:
    """Yields the world to train in, and then the one to validate in."""
    config, kind = request.config, request.config.kind
    code, mix = request.trusted_code, config.training.mix
    world = open_world(
        config.env, training=True, mix=mix, plugins=code, subordinates=subordinates, learner=manager
    )
    yield world
    if kind.resources.has_one_copy:
        yield world
        return
    validation = config.evaluation
    mixed = mix if validation.validate_on_mix else None
    yield evaluation_world(
        config, validation.validation_episodes, code, subordinates, mixed, validation=True
    )


def dry_run(request: Request) -> None:
    """Raises what the run would raise before its first step, but contacts no server."""
    if not request.config.trains:
        contestant = Contestant(request)
        require_writable(request.paths.metrics)
        require_runnable(request)
        require_observed_weights(contestant.configs)
        contestant.dry_run()
        return
    manager, _, loaded, stages = starting_point(request)
    if stages:  # the worlds above the lowest need subordinates that are not trained yet
        dry_run(Request(stages[0], request.out, fresh=request.fresh, plugins=request.plugins))
    elif (offline := request.config.kind.resources.offline) is not None:
        subordinates = subordinates_for(request.config.env, loaded)
        one_world = replace(request, config=request.config.with_env(num_worlds=1, **offline))
        for world in training_worlds(one_world, manager, subordinates):
            world.close()


def _require_opponent_elsewhere(request: Request) -> None:
    kind, own = request.config.kind, request.paths.checkpoints.resolve()
    for key, path in kind.opponent_files.items() if isinstance(kind, ContestKind) else ():
        if Path(path).expanduser().resolve().is_relative_to(own):
            raise InputError(
                f"env.{key} is a file of the run that this would replace; choose another --name"
            )
