"""A training run from start to test result."""

from contextlib import closing
from dataclasses import replace

from opencda_marl.core.marl.checkpoint import CheckpointManager
from opencda_marl.core.marl.checkpoint_file import Checkpoint
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.metrics import TrainingMetrics
from opencda_marl.core.marl.trainer import Trainer
from opencda_marl.core.progress import Reporter
from opencda_marl.envs import make_world
from opencda_marl.run.folders import locked, move_aside
from opencda_marl.run.request import Request, Result
from opencda_marl.run.resuming import initial_weights, resume_point
from opencda_marl.run.signals import Stopped, deferred_signals
from opencda_marl.run.testing import evaluation_world, score_best


def train(request: Request, reporter: Reporter) -> Result:
    """Everything that can be refused is checked before anything is written."""
    manager = MARLManager(request.config)
    algorithm, paths = manager.algorithm, request.paths
    earlier = resume_point(request, algorithm.config)
    if earlier is not None:
        earlier.restore(algorithm)
    elif request.checkpoint is not None:
        Checkpoint.read(request.checkpoint).restore(algorithm, weights_only=True)

    with locked(paths):
        if earlier is None and (aside := move_aside(paths)) is not None:
            kept = ", ".join(str(folder) for folder in aside.folders if folder.exists())
            reporter.note(f"The earlier run is now '{aside.name}': {kept}")
        with deferred_signals() as signals:
            reporter.note(f"Training '{paths.name}' on {algorithm.device} in {algorithm.precision}")
            trainer = _trainer(request, manager, reporter)
            if earlier is None:
                trainer.checkpoints.update_metadata(initial_weights=initial_weights(request))
            else:
                trainer.load_state_dict(earlier.trainer or {})
                inexact = "" if trainer.world.resumes_exactly else "; open episodes start again"
                reporter.note(f"Resuming at timestep {algorithm.timesteps:,}{inexact}")
            del earlier  # it holds a second copy of the replay buffer
            trainer.checkpoints.update_metadata(finished=False)
            with closing(trainer):
                trainer.train(should_stop=lambda: bool(signals))
        if signals:
            saved = f"Stopped at timestep {algorithm.timesteps:,} and saved {paths.latest}."
            raise Stopped(signals[0], f"{saved} Run the same command to carry on.")
        result = score_best(request, reporter)
        converged_at = trainer.metrics.convergence.converged_at
        trainer.checkpoints.update_metadata(
            finished=True, converged_at_episode=converged_at, evaluation=result.evaluation
        )
    return replace(
        result,
        mode="train",
        timesteps=algorithm.timesteps,
        updates=algorithm.updates,
        converged_at_episode=converged_at,
    )


def _trainer(request: Request, manager: MARLManager, reporter: Reporter) -> Trainer:
    config = request.config
    return Trainer(
        manager,
        world=make_world(config.env, training=True, mix=config.training.mix),
        validation_world=evaluation_world(config, config.evaluation.validation_episodes),
        checkpoints=CheckpointManager(config, request.out),
        metrics=TrainingMetrics(config, request.out),
        reporter=reporter,
    )
