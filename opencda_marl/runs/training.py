"""A training run from start to test result."""

import logging
from contextlib import ExitStack, closing
from dataclasses import replace

from opencda_marl.config import Config
from opencda_marl.contracts.progress import Reporter
from opencda_marl.core.marl.checkpoint import CheckpointManager
from opencda_marl.core.marl.hardware import on_one_thread
from opencda_marl.core.marl.metrics import TrainingMetrics
from opencda_marl.core.marl.trainer import Trainer
from opencda_marl.runs.preparing import starting_point, training_worlds
from opencda_marl.runs.request import Request, Result
from opencda_marl.runs.resuming import (
    finished_as_configured,
    origin,
    stopped_before_saving,
)
from opencda_marl.runs.testing import score_best
from opencda_marl.runs.worlds import subordinates_for
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.storage.folders import locked, move_aside
from opencda_marl.support.signals import Stopped, deferred_signals

log = logging.getLogger(__name__)


def train(
    request: Request,
    reporter: Reporter,
    subordinates: Checkpoint | None = None,
    *,
    tested: bool = True,
) -> Result:
    """Everything that can be refused is checked before anything is written.

    A stage is given its `subordinates`. Without `tested`, the result has no evaluation.
    """
    manager, resumed, loaded, stages = starting_point(request, subordinates)
    algorithm, paths = manager.algorithm, request.paths
    begun = resumed is not None or stopped_before_saving(request, algorithm.config)
    start = {} if request.resume and resumed else origin(request)

    with on_one_thread(request.config.kind.resources.needs_every_core), ExitStack() as stack:
        if stages:
            stack.enter_context(locked(paths))
            subordinates = _train_stages(request, stages, reporter, tested)
            reporter.stage(_stage_title(request.config, len(stages), stages))
        subordinates = subordinates or subordinates_for(request.config.env, loaded)
        del loaded
        in_use = stack.enter_context(ExitStack())
        worlds = [
            in_use.enter_context(closing(w))
            for w in training_worlds(request, manager, subordinates)
        ]
        if not stages:
            stack.enter_context(locked(paths))
        if not begun and (aside := move_aside(paths)) is not None:
            kept = ", ".join(str(folder) for folder in aside.folders if folder.exists())
            reporter.note(f"The earlier run is now '{aside.name}': {kept}")
        with deferred_signals() as signals:
            reporter.note(f"Training '{paths.name}' on {algorithm.device} in {algorithm.precision}")
            checkpoints = CheckpointManager(request.config, request.out, subordinates)
            metrics = TrainingMetrics(request.config, request.out, manager.spec)
            trainer = Trainer(manager, worlds[0], worlds[1], checkpoints, metrics, reporter)
            if resumed is not None:
                with resumed.must_fit():
                    trainer.load_state_dict(resumed.trainer or {})
                if resumed.source != paths.latest:
                    resumed.copy_to(paths.latest)
                reporter.note(_resuming(trainer))
            elif begun:
                metrics.rewind_to(metrics.state_dict(), timesteps=0)
            del resumed  # it holds a second copy of the replay buffer
            checkpoints.describe(algorithm, finished=False, **start)
            with closing(metrics):
                trainer.train(should_stop=lambda: bool(signals))
        if signals:
            saved = f"Stopped at timestep {algorithm.timesteps:,} and saved {paths.latest}."
            raise Stopped(signals[0], f"{saved} Run the same command to carry on.")
        in_use.close()  # the test may need the same simulator
        if not algorithm.updates:
            log.warning(
                "nothing was learnt: the budget ended after %s timesteps, before the first update",
                f"{algorithm.timesteps:,}",
            )
        untested = Result(paths.name, "train", 0, 0, str(paths.best), {}, {})
        result = score_best(request, reporter) if tested else untested
        converged_at = metrics.convergence.converged_at
        checkpoints.update_metadata(
            finished=True,
            converged_at_episode=converged_at,
            evaluation={key: v for key, v in result.evaluation.items() if key != "crashes"},
            success_metric=manager.spec.success_metric,
            seconds=trainer.stopwatch.seconds,
        )
    return replace(
        result,
        mode="train",
        timesteps=algorithm.timesteps,
        updates=algorithm.updates,
        converged_at_episode=converged_at,
    )


def _train_stages(
    request: Request, stages: list[Config], reporter: Reporter, tested: bool
) -> Checkpoint | None:
    """Trains them from the lowest up, and keeps any that an interrupted command had finished."""
    subordinates = None
    for place, config in enumerate(stages):
        reporter.stage(_stage_title(config, place, stages))
        stage = Request(config, request.out, fresh=request.fresh, plugins=request.plugins)
        if not _fits_subordinates(stage, subordinates):
            stage = replace(stage, fresh=True)
        if stage.fresh or not finished_as_configured(stage):
            train(stage, reporter, subordinates, tested=tested)
        else:
            reporter.note(f"'{config.name}' is already trained")
        subordinates = Checkpoint.read(stage.paths.best)
    return subordinates


def _stage_title(config: Config, place: int, stages: list[Config]) -> str:
    return f"Stage {place + 1} of {len(stages) + 1}: {config.kind.report.title}"


def _fits_subordinates(stage: Request, subordinates: Checkpoint | None) -> bool:
    """False if the stage has a checkpoint that was trained with other subordinates."""
    if subordinates is None or not stage.paths.latest.exists():
        return True
    saved = CheckpointManager(stage.config, stage.out).read("latest")
    return saved.subordinates().config == subordinates.config


def _resuming(trainer: Trainer) -> str:
    inexact = "; this world cannot be put back as it was, so its open episodes start again"
    at = f"Resuming at timestep {trainer.algorithm.timesteps:,}"
    return at if trainer.world.resumes_exactly else at + inexact
