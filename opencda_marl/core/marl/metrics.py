"""What a run records: CSV files, TensorBoard events, and whether it has converged."""

from collections import deque
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from opencda_marl.config import ConfigSource, resolve
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.world import COMMON_METRICS, Episode, summarise
from opencda_marl.core.marl.convergence import ConvergenceDetector
from opencda_marl.core.marl.finished_agents import FinishedAgents
from opencda_marl.core.marl.order_shares import OrderShares
from opencda_marl.evaluation.evaluator import Evaluation
from opencda_marl.storage.agent_rows import write_agents
from opencda_marl.storage.csv_log import CSV_FORMAT_VERSION, CsvLog
from opencda_marl.storage.curves import Curves, PooledPoints
from opencda_marl.storage.folders import make_room
from opencda_marl.storage.metadata import is_managed
from opencda_marl.support.files import sync
from opencda_marl.worlds import world_spec

UPDATE_POINTS, EPISODE_POINTS = 200, 1000  # how many points a run's curves have, at most
_TAGS_BY_SUFFIX = {"_loss": "Loss/{}", "_grad_norm": "Gradients/{}_pre_clip"}


def tag_update(
    report: Mapping[str, Any], info: Mapping[str, Any], tags: Mapping[str, str]
) -> dict[str, float]:
    """By TensorBoard tag: the numbers that an update reported, and the info that has a tag."""
    values = {name: info[name] for name in tags if name in info} | dict(report)
    return {
        tags.get(name) or _default_tag(name): float(value)
        for name, value in values.items()
        if hasattr(value, "__float__")
    }


def _default_tag(name: str) -> str:
    for suffix, tag in _TAGS_BY_SUFFIX.items():
        if name.endswith(suffix):
            return tag.format(name.removesuffix(suffix))
    return f"Algorithm/{name}"


class TrainingMetrics:
    """Keeps `out/metrics_history/NAME` and `out/runs/NAME`. TensorBoard's step is the timestep."""

    def __init__(
        self, config: ConfigSource, out: str | Path = ".", spec: WorldSpec | None = None
    ) -> None:
        self.config = resolve(config)
        self.spec = spec or world_spec(self.config.env)
        self.paths = self.config.paths(out)
        self.convergence = ConvergenceDetector(self.config.training.convergence)
        self.episodes = 0
        shown = max(self.config.training.reward_window, self.config.training.convergence.window)
        self._recent: deque[Mapping[str, float]] = deque(maxlen=shown)
        self._unwritten: list[dict[str, Any]] = []
        self._episode_log = CsvLog(self.paths.metrics / "episodes.csv")
        self._finished = FinishedAgents(self.spec)
        self._progress_log = CsvLog(self.paths.metrics / "progress.csv")
        self._orders = OrderShares(self.spec.order_names)
        self._order_log = CsvLog(self.paths.metrics / "orders.csv")
        self._evaluation_log = CsvLog(self.paths.metrics / "evaluations.csv")
        self._curves, training = Curves(self.config, self.paths), self.config.training
        budget = training.total_episodes or training.total_timesteps
        clock = (lambda: self.episodes) if training.total_episodes else None
        self._update_points = PooledPoints(self._curves, budget / UPDATE_POINTS, clock)
        self._episode_points = PooledPoints(self._curves, budget / EPISODE_POINTS, clock)

    def recent(self) -> dict[str, float | None]:
        """The metrics of the latest agents or episodes to finish; empty before the first."""
        if self._finished.latest:
            return self._finished.latest
        episodes = [Episode(0, totals) for totals in self._recent]
        return summarise(self.spec, episodes) if episodes else {}

    def record_episode(self, episode: Episode, timesteps: int, wall_s: float = 0.0) -> None:
        """For a user's own loop. A run of this name that `train` made is first moved aside."""
        if not self.episodes and is_managed(self.paths):
            make_room(self.paths)
        self.record_episodes([episode], timesteps, wall_s)
        self._episode_points.flush(timesteps)
        self._curves.flush()  # a caller's own loop may never `sync` or `close`

    def record_episodes(self, episodes: Sequence[Episode], timesteps: int, wall_s: float) -> None:
        self._unwritten += [self._add_episode(episode, timesteps, wall_s) for episode in episodes]
        if len(self._unwritten) >= self.config.training.metrics_episodes:
            self._write_episodes()

    def record_finished(
        self,
        totals: Mapping[str, float],
        timesteps: int,
        progress: tuple[float, float],
        wall_s: float,
    ) -> None:
        """Record `Step.finished`. `progress` is the budget's share before and after the step."""
        if (point := self._finished.add(totals, *progress)) is None:
            return
        self._curves.plot(
            {tag: point[name] for name, tag in self._tags.items() if name in point}, timesteps
        )
        clock = {"wall_s": round(wall_s, 3), "format_version": CSV_FORMAT_VERSION}
        self._progress_log.append({"timesteps": timesteps, **point, **clock})

    def record_orders(
        self, actions: np.ndarray, timesteps: int, progress: tuple[float, float]
    ) -> None:
        """Record how often each order is given, in a world whose actions are orders."""
        if self.spec.order_names and (shares := self._orders.add(actions, *progress)):
            self._curves.plot({f"Orders/{name}": s for name, s in shares.items()}, timesteps)
            row = {"timesteps": timesteps, **shares, "format_version": CSV_FORMAT_VERSION}
            self._order_log.append(row)

    @cached_property
    def _tags(self) -> dict[str, str]:
        every = (*COMMON_METRICS, *self.spec.metrics)
        return {metric.name: metric.tensorboard_tag for metric in every if metric.tensorboard_tag}

    def _write_episodes(self) -> None:
        rows, self._unwritten = self._unwritten, []
        if rows:
            self._episode_log.append(*rows)

    def sync(self) -> None:
        """Write every row and point to disk. Call it before saving a checkpoint."""
        self._write_episodes()
        self._curves.flush()
        for log in (self._episode_log, self._progress_log, self._order_log, self._evaluation_log):
            sync(log.path)

    def _add_episode(self, episode: Episode, timesteps: int, wall_s: float) -> dict[str, Any]:
        """Count and plot an episode, and return its row."""
        self.episodes += 1
        self._recent.append(episode.totals)
        summary = summarise(self.spec, [episode])
        if (mean_return := summary["mean_return"]) is not None:
            success, failure = self.spec.success_metric, self.spec.failure_metric
            self.convergence.add(
                mean_return, summary.get(success or ""), summary.get(failure or "")
            )
        by_agents = self._finished.latest
        points = {tag: summary[name] for name, tag in self._tags.items() if name not in by_agents}
        latest = islice(reversed(self._recent), self.config.training.reward_window)
        points["Learning/reward_moving_avg"] = fmean([totals["reward"] for totals in latest])
        if opponent := episode.scenario.get(self.spec.opponent_key or ""):
            success = self.spec.success_metric or "mean_return"
            points[f"Opponents/{success}/{opponent}"] = summary[success]
        self._episode_points.add(points, timesteps)
        return {
            "episode": self.episodes,
            "timesteps": timesteps,
            "total_reward": episode.totals["reward"],
            **summary,
            **episode.scenario,
            "converged": self.convergence.converged_at is not None,
            "wall_s": round(wall_s, 3),
            "format_version": CSV_FORMAT_VERSION,
        }

    def record_update(self, values: Mapping[str, float], timesteps: int) -> None:
        """Values by TensorBoard tag, plotted as means over several updates."""
        self._update_points.add(values, timesteps)

    def flush_updates(self, timesteps: int) -> None:
        self._update_points.flush(timesteps)
        self._episode_points.flush(timesteps)

    def record_validation(self, evaluation: Evaluation, timesteps: int) -> None:
        self._evaluation_log.append(self._evaluation_row("validation", "", evaluation, timesteps))
        group = self.spec.validation_group
        self._curves.plot({f"{group}/{key}": v for key, v in evaluation.summary.items()}, timesteps)

    def record_test(
        self, policy: str, evaluation: Evaluation, timesteps: int, *, once: bool = False
    ) -> None:
        """With `once`, a test that a killed run had already recorded is not recorded again."""
        test = write_agents(self.paths.metrics, evaluation.episodes, once=once)
        row = self._evaluation_row("test", policy, evaluation, timesteps) | {"test": test}
        if not (once and self._evaluation_log.ends_with(row)):
            if crashes := evaluation.crashes:
                ending = {"test": test, "format_version": CSV_FORMAT_VERSION}
                rows = ({"crash": place, **each, **ending} for place, each in enumerate(crashes))
                CsvLog(self.paths.metrics / "crashes.csv").append(*rows)
            self._evaluation_log.append(row)
            sync(self._evaluation_log.path)

    def history(self) -> pd.DataFrame:
        """`episodes.csv` as a table."""
        self._write_episodes()
        path = self._episode_log.path
        return pd.read_csv(path) if path.exists() else pd.DataFrame()

    def close(self) -> None:
        self._write_episodes()
        self._curves.close()

    def state_dict(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "recent": [dict(totals) for totals in self._recent],
            "convergence": self.convergence.state_dict(),
            "finished": self._finished.state_dict(),
            "orders": self._orders.state_dict(),
            "pools": [self._update_points.state_dict(), self._episode_points.state_dict()],
        }

    def rewind_to(self, state: Mapping[str, Any], timesteps: int) -> None:
        """Load a saved state, and delete what was logged after it, as that will be repeated."""
        self.episodes = state["episodes"]
        self._recent.extend(state["recent"])
        self.convergence.load_state_dict(state["convergence"])
        pools = self._update_points, self._episode_points
        for pool, saved in zip(pools, state["pools"], strict=True):
            pool.load_state_dict(saved)
        self._episode_log.keep(lambda row: int(row["episode"]) <= self.episodes)
        self._finished.load_state_dict(state["finished"])
        self._orders.load_state_dict(state["orders"])
        for log in (self._progress_log, self._order_log):
            log.keep(lambda row: int(row["timesteps"]) <= timesteps)
        self._evaluation_log.keep(
            lambda row: row["kind"] != "validation" or int(row["timesteps"]) <= timesteps
        )
        self._curves.purge_from = timesteps + 1

    def _evaluation_row(
        self, kind: str, policy: str, evaluation: Evaluation, timesteps: int
    ) -> dict[str, Any]:
        return {
            "timesteps": timesteps,
            "kind": kind,
            "policy": policy,
            "seed": self.config.evaluation.seed,
            **evaluation.scenario,
            **evaluation.summary,
            "format_version": CSV_FORMAT_VERSION,
        }
