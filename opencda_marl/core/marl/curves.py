"""Learning curves, by timestep, in TensorBoard and optionally in Weights & Biases."""

import os
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from opencda_marl.config import Config
from opencda_marl.core.run_paths import RunPaths
from opencda_marl.errors import RunError

Points = Mapping[str, float | None]


class Curves:
    """Nothing is opened before the first point."""

    def __init__(self, config: Config, paths: RunPaths) -> None:
        self._config, self._paths = config, paths
        self._writer: SummaryWriter | None = None
        self._wandb: Any = None
        self.purge_from: int | None = None  # a resumed run replaces the points from here on

    def plot(self, points: Points, timesteps: int) -> None:
        known = {tag: value for tag, value in points.items() if value is not None}
        if self._config.tensorboard.enabled:
            self._writer = self._writer or SummaryWriter(
                str(self._paths.tensorboard), purge_step=self.purge_from, flush_secs=10
            )
            for tag, value in known.items():
                self._writer.add_scalar(tag, value, timesteps)
        if self._config.wandb.enabled and known:
            self._wandb = self._wandb or self._start_wandb()
            self._wandb.log(known, step=timesteps)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
        if self._wandb is not None:
            self._wandb.finish()
        self._writer = self._wandb = None

    def _start_wandb(self) -> Any:
        """It gets the config and the curves: no error reports, console, code or machine data."""
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        self._paths.tensorboard.mkdir(parents=True, exist_ok=True)
        private = wandb.Settings(
            console="off", quiet=True, disable_git=True, x_disable_meta=True, x_disable_stats=True
        )
        try:
            return wandb.init(
                **self._config.wandb.model_dump(exclude={"enabled"}),
                name=self._config.name,
                config=self._config.plain(),
                dir=self._paths.tensorboard,
                settings=private,
            )
        except wandb.Error as error:
            raise RunError(
                f"Weights & Biases: {error}; wandb.mode=offline needs no login"
            ) from error


class PooledPoints:
    """Values that come too often to plot one by one. Each point is the mean of several."""

    def __init__(self, curves: Curves, every: float) -> None:
        self._curves, self._every = curves, every
        self._series: defaultdict[str, list[float]] = defaultdict(list)
        self._plotted_at = self._added_at = 0

    def add(self, points: Points, timesteps: int) -> None:
        for tag, value in points.items():
            if value is not None:
                self._series[tag].append(value)
        self._added_at = timesteps
        if timesteps - self._plotted_at >= self._every:
            self.flush(timesteps)

    def flush(self, timesteps: int | None = None) -> None:
        self._plotted_at = self._added_at if timesteps is None else timesteps
        if self._series:
            means = {tag: fmean(series) for tag, series in self._series.items()}
            self._series.clear()
            self._curves.plot(means, self._plotted_at)
