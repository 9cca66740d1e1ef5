"""Learners that work on packed rows."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch

from opencda_marl.config.algorithms import AlgorithmConfig
from opencda_marl.contracts.transitions import Transitions
from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm
from opencda_marl.core.marl.algorithms.own_files import load_from_files, saved_files
from opencda_marl.storage.checkpoint_file import Checkpoint

OWN_FILES = "own_files"


class BatchedAlgorithm(BaseAlgorithm):
    """A subclass writes the batched methods and `update`.

    The per-agent methods call the batched ones with one row, so a caller's own loop and the
    trainer run the same code.
    """

    Settings: ClassVar[type[AlgorithmConfig]] = AlgorithmConfig
    _own_files_only = False

    @abstractmethod
    def act(self, observations: np.ndarray, *, explore: bool) -> np.ndarray: ...

    @abstractmethod
    def remember(self, transitions: Transitions) -> None: ...

    @abstractmethod
    def updates_due(self) -> int: ...

    @abstractmethod
    def weights(self) -> dict[str, Any]: ...

    @abstractmethod
    def load_weights(self, weights: Mapping[str, Any]) -> None: ...

    def end_episode(self) -> None:
        self.episodes += 1

    def decayed(self, start: float, factor: float, floor: float) -> float:
        """An exploration schedule that shrinks with each finished episode."""
        return max(start * factor**self.episodes, min(start, floor))

    def rate_share(self, final_share: float) -> float:
        """A learning-rate schedule that falls linearly over the trainer's budget."""
        return 1 - self.progress * (1 - final_share)

    def select_action(self, state: Any, training: bool = True) -> Any:
        return self.spec.action.to_public(self.act(self.layout.row(state), explore=training)[0])

    def store_transition(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        done: bool,
        truncated: bool = False,
        ticks: int | None = None,
        agent_id: Hashable = None,
    ) -> None:
        """`done` means terminated. An agent that is only `truncated` was cut off, and bootstraps.

        Give an `agent_id` where several agents' calls interleave.
        """
        self.observe_one(state, action, reward, next_state, done, truncated, ticks, agent_id)

    def reset_episode(self) -> None:
        """End a caller's episode. Every agent that has not finished counts as truncated."""
        self._lives.clear()
        self.end_episode()

    def get_training_info(self) -> dict[str, Any]:
        return {
            "algorithm": self.config.MARL.algorithm,
            "timesteps": self.timesteps,
            "updates": self.updates,
            "episodes": self.episodes,
            "warming_up": self.warming_up,
        }

    def save(self, path: str | Path) -> None:
        """A subclass may add to this or replace it. Checkpoints keep whatever it then writes."""
        if self._own_files_only:
            torch.save({}, path)
        else:
            Checkpoint.of(self).write(Path(path))

    def load(self, path: str | Path) -> None:
        if not self._own_files_only:
            Checkpoint.read(Path(path)).restore(self)

    def saved_policy(self) -> dict[str, Any]:
        if type(self).save is BatchedAlgorithm.save:
            return self.weights()
        with self._within_a_checkpoint():
            return self.weights() | {OWN_FILES: saved_files(self.save)}

    def load_policy(self, saved: Mapping[str, Any]) -> None:
        self.load_weights({name: value for name, value in saved.items() if name != OWN_FILES})
        if OWN_FILES in saved:
            with self._within_a_checkpoint():
                load_from_files(self.load, saved[OWN_FILES])

    @contextmanager
    def _within_a_checkpoint(self) -> Iterator[None]:
        """Make `super().save` and `super().load` do nothing, as the checkpoint has the weights."""
        self._own_files_only = True
        try:
            yield
        finally:
            self._own_files_only = False
