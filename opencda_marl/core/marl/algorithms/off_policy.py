"""What learners with a replay buffer share: n-step returns, warm-up and the update schedule."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from opencda_marl.config import Config
from opencda_marl.config.algorithms import ReplayConfig
from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm
from opencda_marl.core.marl.buffers import make_buffer
from opencda_marl.core.n_step import NStepReturns
from opencda_marl.core.seeding import Stream, generator
from opencda_marl.core.spec import WorldSpec
from opencda_marl.core.transitions import ObservationLayout, Transitions


class Batch(NamedTuple):
    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor
    discount: Tensor
    weight: Tensor


class OffPolicyAlgorithm(BaseAlgorithm):
    def __init__(
        self, config: Config, layout: ObservationLayout, spec: WorldSpec, replay: ReplayConfig
    ) -> None:
        super().__init__(config, layout, spec)
        self.buffer = make_buffer(replay, generator(config.training.seed, Stream.REPLAY))
        self._replay = replay
        self._returns = NStepReturns(replay.n_step)

    @abstractmethod
    def choose(self, observations: Tensor, *, explore: bool) -> np.ndarray:
        """The policy's own actions."""

    @abstractmethod
    def learn(self, batch: Batch) -> tuple[dict[str, float], Tensor]:
        """One update. Returns what to report, and each row's TD error."""

    @property
    def warming_up(self) -> bool:
        return self.timesteps < self._replay.warmup_steps

    def act(self, observations: np.ndarray, *, explore: bool) -> np.ndarray:
        if explore and self.warming_up:
            return self.spec.action.sample(len(observations), self.exploration_rng)
        with torch.inference_mode():
            return self.choose(self.tensor(observations), explore=explore)

    def remember(self, transitions: Transitions) -> None:
        self.buffer.add(self._returns.push(transitions))

    def reset_episode(self) -> None:
        if (unfinished := self._returns.flush()) is not None:
            self.buffer.add(unfinished)
        super().reset_episode()

    def updates_due(self) -> int:
        earned = (self.timesteps - self._replay.warmup_steps) // self._replay.train_freq
        return max(0, earned - self.updates) if self._ready else 0

    def update(self) -> dict[str, float]:
        if not self._ready:
            return {}
        rows, slots, weights = self.buffer.sample(self._replay.batch_size)
        columns = (rows.observation, rows.action, rows.reward, rows.next_observation, rows.discount)
        report, errors = self.learn(Batch(*map(self.tensor, (*columns, weights))))
        self.buffer.update_priorities(slots, errors.cpu().numpy())
        self.updates += 1
        return report

    def get_training_info(self) -> dict[str, Any]:
        return super().get_training_info() | {"buffer_size": len(self.buffer)}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "buffer": self.buffer.state_dict(),
            "returns": self._returns.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self.buffer.load_state_dict(state["buffer"])
        self._returns.load_state_dict(state["returns"])

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    @property
    def _ready(self) -> bool:
        return not self.warming_up and len(self.buffer) > 0
