"""The one training loop. It never asks which algorithm or world it has."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from opencda_marl.contracts.progress import Reporter, Stopwatch, TrainingStatus
from opencda_marl.contracts.world import World, metrics_of
from opencda_marl.core.marl.checkpoint import CheckpointManager
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.metrics import TrainingMetrics
from opencda_marl.errors import RunError, WorldLostError
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.evaluation.ranking import excess_cost, main_place, ranking_score
from opencda_marl.evaluation.teams import with_returns_against_random
from opencda_marl.support.seeding import Stream, derive_seed

REPORT_EVERY_S = 0.2
MAX_STEPS_WITHOUT_AGENTS = 100_000


class Trainer:
    def __init__(
        self,
        manager: MARLManager,
        world: World,
        validation_world: World,
        checkpoints: CheckpointManager,
        metrics: TrainingMetrics,
        reporter: Reporter | None = None,
    ) -> None:
        self.manager = manager
        self.algorithm = manager.algorithm
        self.settings = manager.config.training
        self.world = world
        self.validation_world = validation_world
        self.checkpoints = checkpoints
        self.metrics = metrics
        self.reporter = reporter or Reporter()
        self.stopwatch = Stopwatch()
        self._view = world.reset(derive_seed(self.settings.seed, Stream.TRAINING))
        self._warmup_policy = world.warmup_policy()
        self._steps_without_agents = 0
        self._validation_due = False
        self._paused: dict[str, Any] | None = None  # the training world's, while validation uses it
        self._reported_at = -math.inf

    @property
    def finished(self) -> bool:
        converged = self.metrics.convergence.converged_at is not None
        return self._progress >= 1 or (converged and self.settings.convergence.stop)

    @property
    def _progress(self) -> float:
        return self.settings.progress(self.algorithm.timesteps, self.metrics.episodes)

    def train(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Run until finished, or until `should_stop`. Either way the last state is saved."""
        try:
            self._train(should_stop)
        except WorldLostError as error:
            self._save()
            saved = f"Timestep {self.algorithm.timesteps:,} is saved"
            raise RunError(f"{error}. {saved}; run the same command to carry on.") from error

    def _train(self, should_stop: Callable[[], bool]) -> None:
        self._report()
        if self._validation_due:
            self._validate()
            self._save()
        while not self.finished:
            before, episodes_before = self.algorithm.timesteps, self.metrics.episodes
            self._collect()
            self._learn()
            now, settings = self.algorithm.timesteps, self.settings
            self._validation_due |= _passed(settings.eval_freq, before, now)
            # If validation has to use the training world, it waits for an episode's end.
            free = (
                self.validation_world is not self.world or self.metrics.episodes > episodes_before
            )
            if self.finished or (self._validation_due and free):
                self._validate()
            stopping = self.finished or should_stop()
            by_episodes = _passed(
                settings.checkpoint_episodes, episodes_before, self.metrics.episodes
            )
            if stopping or by_episodes or _passed(settings.checkpoint_freq, before, now):
                self._save()
            if stopping or time.monotonic() - self._reported_at > REPORT_EVERY_S:
                self._report()
            if stopping:
                return

    def state_dict(self) -> dict[str, Any]:
        return {
            "world": self._paused or self.world.state_dict(),
            "metrics": self.metrics.state_dict(),
            "seconds": dict(self.stopwatch.seconds),
            "validation_due": self._validation_due,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Call after the algorithm has been restored."""
        self._view = self.world.load_state_dict(state["world"])
        self.metrics.rewind_to(state["metrics"], self.algorithm.timesteps)
        self.stopwatch.seconds.update(state["seconds"])
        self._validation_due = state["validation_due"]

    def _collect(self) -> None:
        progress = self.world.unwrapped.progress = self._progress
        with self.stopwatch.measure("acting"):
            decision = self.manager.explore(self._view, self._warmup_policy)
        with self.stopwatch.measure("simulating"):
            step = self.world.step(decision.world_actions)
            self.manager.record(decision, step)
        self._view = step.view
        with self.stopwatch.measure("logging"):
            timesteps, wall_s = self.algorithm.timesteps, self.stopwatch.total
            self.metrics.record_episodes(step.episodes, timesteps, wall_s)
            shares = progress, self._progress
            self.metrics.record_orders(decision.world_actions, timesteps, shares)
            if step.finished is not None:
                self.metrics.record_finished(step.finished, timesteps, shares, wall_s)
        self._steps_without_agents = 0 if len(step.reward) else self._steps_without_agents + 1
        if self._steps_without_agents >= MAX_STEPS_WITHOUT_AGENTS:
            raise RunError(f"no agent has appeared for {MAX_STEPS_WITHOUT_AGENTS:,} steps")

    def _learn(self) -> None:
        """Schedules advance after an update, so that the last one's learning rate is not 0."""
        algorithm = self.algorithm
        algorithm.progress = min(algorithm.progress, self._progress)  # a budget may have grown
        with self.stopwatch.measure("learning"):
            reports = list(self.manager.learn())
            for report in reports:
                self.metrics.record_update(report, algorithm.timesteps)
        if reports or self.finished:
            algorithm.progress = self._progress

    def _validate(self) -> None:
        """Validation has its own worlds and random stream, so it does not change training."""
        settings, timesteps = self.manager.config.evaluation, self.algorithm.timesteps
        seed = derive_seed(settings.seed, Stream.VALIDATION)
        self._validation_due = True
        with self.stopwatch.measure("validating"):
            if (world := self.validation_world) is self.world:
                self._paused = world.state_dict()
            result = evaluate(world, self.manager, settings.validation_episodes, seed)
            result = with_returns_against_random(result, world, self.manager.teams, seed)
            if self._paused is not None:
                self._view, self._paused = world.load_state_dict(self._paused), None
        self._validation_due = False
        score = ranking_score(self.world.spec, result.summary)
        limits = getattr(self.manager.config.MARL.settings, "cost_limits", {})
        score[main := main_place(self.world.spec)] -= excess_cost(limits, result.summary)
        with self.stopwatch.measure("saving"):
            is_best = self.checkpoints.save_if_best(self.algorithm, score, main)
            self.metrics.record_validation(result, timesteps)
        self.reporter.validated(timesteps, result.summary, is_best)

    def _save(self) -> None:
        with self.stopwatch.measure("saving"):
            if self.finished:
                self.metrics.flush_updates(self.algorithm.timesteps)
            self.metrics.sync()
            self.checkpoints.save(
                self.algorithm, self.metrics.episodes, trainer_state=self.state_dict()
            )
            self.reporter.saved()

    def _report(self) -> None:
        self._reported_at = time.monotonic()
        self.reporter.training(
            TrainingStatus(
                timesteps=self.algorithm.timesteps,
                total_timesteps=self.settings.total_timesteps,
                updates=self.algorithm.updates,
                episodes=self.metrics.episodes,
                recent=self.metrics.recent(),
                seconds=dict(self.stopwatch.seconds),
                converged_at=self.metrics.convergence.converged_at,
                total_episodes=self.settings.total_episodes,
                metrics=metrics_of(self.world.spec),
            )
        )


def _passed(period: int, before: int, now: int) -> bool:
    return period > 0 and now // period > before // period
