"""What a run records: CSV files, TensorBoard events, and whether it has converged."""

from collections import defaultdict, deque
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
from torch.utils.tensorboard import SummaryWriter

from opencda_marl.config import ConfigSource, load_config
from opencda_marl.core.files import atomic_write
from opencda_marl.core.marl.convergence import ConvergenceDetector
from opencda_marl.core.marl.csv_log import CsvLog, as_cell
from opencda_marl.core.run_paths import RunPaths
from opencda_marl.core.spec import WorldSpec
from opencda_marl.core.world import COMMON_METRICS, Episode, summarise
from opencda_marl.envs import world_spec
from opencda_marl.evaluation.evaluator import Evaluation

CSV_FORMAT_VERSION = 1
MOVING_AVERAGE_EPISODES = 10
TIMESTEP_POINTS = 200  # how many points a run's curves of losses have, at most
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
        self.config = load_config(config)
        self.spec = spec or world_spec(self.config.env)
        self.paths = RunPaths(Path(out), self.config.name)
        self.convergence = ConvergenceDetector(self.config.training.convergence)
        self.episodes = 0
        self._recent: deque[Mapping[str, float]] = deque(maxlen=MOVING_AVERAGE_EPISODES)
        self._updates: defaultdict[str, list[float]] = defaultdict(list)
        self._episode_log = CsvLog(self.paths.metrics / "episodes.csv")
        self._evaluation_log = CsvLog(self.paths.metrics / "evaluations.csv")
        self._writer: SummaryWriter | None = None
        self._purge_from: int | None = None
        self._plotted_at = 0

    def recent(self) -> dict[str, float | None]:
        """The metrics of the last few training episodes together; empty before the first."""
        episodes = [Episode(0, totals) for totals in self._recent]
        return summarise(self.spec, episodes) if episodes else {}

    def record_episode(self, episode: Episode, timesteps: int, wall_s: float = 0.0) -> None:
        self.episodes += 1
        self._recent.append(episode.totals)
        summary = summarise(self.spec, [episode])
        if (mean_return := summary["mean_return"]) is not None:
            success, failure = self.spec.success_metric, self.spec.failure_metric
            self.convergence.add(
                mean_return, summary.get(success or ""), summary.get(failure or "")
            )
        self._episode_log.append(
            {
                "episode": self.episodes,
                "timesteps": timesteps,
                "total_reward": episode.totals["reward"],
                **summary,
                **episode.scenario,
                "converged": self.convergence.converged_at is not None,
                "wall_s": round(wall_s, 3),
                "format_version": CSV_FORMAT_VERSION,
            }
        )
        points = {
            metric.tensorboard_tag: summary[metric.name]
            for metric in (*COMMON_METRICS, *self.spec.metrics)
            if metric.tensorboard_tag
        }
        points["Learning/reward_moving_avg"] = fmean(totals["reward"] for totals in self._recent)
        self._plot(points, timesteps)

    def record_update(self, values: Mapping[str, float], timesteps: int) -> None:
        """Values by TensorBoard tag, plotted as means over several updates."""
        for tag, value in values.items():
            self._updates[tag].append(value)
        if timesteps - self._plotted_at >= self.config.training.total_timesteps / TIMESTEP_POINTS:
            self.flush_updates(timesteps)

    def flush_updates(self, timesteps: int) -> None:
        self._plot({tag: fmean(series) for tag, series in self._updates.items()}, timesteps)
        self._updates.clear()
        self._plotted_at = timesteps

    def record_validation(self, evaluation: Evaluation, timesteps: int) -> None:
        self._record_evaluation("validation", "", evaluation, timesteps)
        group = self.spec.validation_group
        self._plot({f"{group}/{key}": v for key, v in evaluation.summary.items()}, timesteps)

    def record_test(self, policy: str, evaluation: Evaluation, timesteps: int) -> None:
        self._record_evaluation("test", policy, evaluation, timesteps)
        frames = {episode.index: pd.DataFrame(episode.agents) for episode in evaluation.episodes}
        agents = pd.concat(frames, names=["episode", None]).reset_index(level=0)
        for column in agents.select_dtypes(exclude=["number", "bool"]):
            agents[column] = agents[column].map(as_cell)
        agents["format_version"] = CSV_FORMAT_VERSION
        with atomic_write(self.paths.metrics / "agents.csv") as file:
            agents.round(6).to_csv(file, index=False, lineterminator="\n")

    def history(self) -> pd.DataFrame:
        """`episodes.csv` as a table."""
        path = self._episode_log.path
        return pd.read_csv(path) if path.exists() else pd.DataFrame()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
            self._writer = None

    def state_dict(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "recent": [dict(totals) for totals in self._recent],
            "convergence": self.convergence.state_dict(),
        }

    def rewind_to(self, state: Mapping[str, Any], timesteps: int) -> None:
        """Take up a saved state, and forget what was logged after it: that will happen again."""
        self.episodes = state["episodes"]
        self._recent.extend(state["recent"])
        self.convergence.load_state_dict(state["convergence"])
        self._episode_log.keep(lambda row: int(row["episode"]) <= self.episodes)
        self._evaluation_log.keep(
            lambda row: row["kind"] != "validation" or int(row["timesteps"]) <= timesteps
        )
        self._purge_from = timesteps + 1

    def _record_evaluation(
        self, kind: str, policy: str, evaluation: Evaluation, timesteps: int
    ) -> None:
        self._evaluation_log.append(
            {
                "timesteps": timesteps,
                "kind": kind,
                "policy": policy,
                "seed": self.config.evaluation.seed,
                **evaluation.scenario,
                **evaluation.summary,
                "format_version": CSV_FORMAT_VERSION,
            }
        )

    def _plot(self, points: Mapping[str, float | None], timesteps: int) -> None:
        if not self.config.tensorboard.enabled:
            return
        if self._writer is None:
            self._writer = SummaryWriter(
                str(self.paths.tensorboard), purge_step=self._purge_from, flush_secs=10
            )
        for tag, value in points.items():
            if value is not None:
                self._writer.add_scalar(tag, value, timesteps)
