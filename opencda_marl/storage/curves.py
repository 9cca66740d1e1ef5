"""Learning curves, by timestep, in TensorBoard and optionally in Weights & Biases."""

import os
import time
from collections.abc import Callable, Mapping
from typing import Any

from tensorboard.compat.proto.summary_pb2 import Summary

from opencda_marl.config import Config
from opencda_marl.errors import RunError
from opencda_marl.support.files import path_in_errors
from opencda_marl.support.run_paths import RunPaths

Points = Mapping[str, float | None]


class Curves:
    """Nothing is written before the first point."""

    def __init__(self, config: Config, paths: RunPaths) -> None:
        self._config, self._paths = config, paths
        self._tensorboard: Any = None
        self._wandb: Any = None
        self.purge_from: int | None = None  # a resumed run replaces the points from here on

    def plot(self, points: Points, timesteps: int) -> None:
        known = {tag: value for tag, value in points.items() if value is not None}
        if self._config.tensorboard.enabled and known:
            with path_in_errors(self._paths.tensorboard):
                self._tensorboard = self._tensorboard or self._start_tensorboard()
                # One event for all tags: `add_scalar` makes one for each, at four times the cost.
                values = [Summary.Value(tag=tag, simple_value=y) for tag, y in known.items()]
                self._tensorboard.file_writer.add_summary(Summary(value=values), timesteps)
        if self._config.wandb.enabled and known:
            self._wandb = self._wandb or self._start_wandb()
            self._wandb.log(known, step=timesteps)

    def flush(self) -> None:
        """Wait for TensorBoard's writer, whose queue a kill would lose."""
        if self._tensorboard is not None:
            with path_in_errors(self._paths.tensorboard):
                self._tensorboard.flush()

    def close(self) -> None:
        if self._wandb is not None:
            self._wandb.finish()
            self._wandb = None
        writer, self._tensorboard = self._tensorboard, None
        if writer is not None:
            with path_in_errors(self._paths.tensorboard):
                writer.close()

    def _start_tensorboard(self) -> Any:
        from torch.utils.tensorboard import SummaryWriter

        # Event files are read in the order of their names, which tell the time in whole seconds.
        now = time.time()
        if any(self._paths.tensorboard.glob(f"events.out.tfevents.{int(now)}.*")):
            time.sleep(1 - now % 1)
        purge_step, self.purge_from = self.purge_from, None
        return SummaryWriter(str(self._paths.tensorboard), purge_step=purge_step)

    def _start_wandb(self) -> Any:
        """Send only the config and the curves: no errors, console, code or machine data."""
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        self._paths.tensorboard.mkdir(parents=True, exist_ok=True)
        private = wandb.Settings(
            console="off",
            quiet=True,
            host="unnamed",
            disable_git=True,
            disable_code=True,
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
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
            hint = "wandb.mode=offline needs no login"
            raise RunError(f"Weights & Biases: {error}; {hint}") from error


class PooledPoints:
    """Values that come too often to plot one by one. Each point is the mean of several."""

    def __init__(
        self, curves: Curves, every: float, episodes: Callable[[], int] | None = None
    ) -> None:
        """`every` counts timesteps, or `episodes` if they are given."""
        self._curves, self._every, self._episodes = curves, every, episodes
        self._sums: dict[str, tuple[float, int]] = {}
        self._plotted_at = 0

    def add(self, points: Points, timesteps: int) -> None:
        for tag, value in points.items():
            if value is not None:
                total, count = self._sums.get(tag, (0.0, 0))
                self._sums[tag] = total + value, count + 1
        if self._now(timesteps) - self._plotted_at >= self._every:
            self.flush(timesteps)

    def flush(self, timesteps: int) -> None:
        means = {tag: total / count for tag, (total, count) in self._sums.items()}
        self._sums, self._plotted_at = {}, self._now(timesteps)
        self._curves.plot(means, timesteps)

    def _now(self, timesteps: int) -> int:
        return self._episodes() if self._episodes else timesteps

    def state_dict(self) -> dict[str, Any]:
        return {"sums": dict(self._sums), "plotted_at": self._plotted_at}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._sums, self._plotted_at = dict(state["sums"]), state["plotted_at"]
        if self._episodes:  # a resumed run may have changed its budget from timesteps to episodes
            self._plotted_at = min(self._plotted_at, self._episodes())
