"""Tabular Q-learning (Watkins, 1989) over binned features, for many agents at once."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from opencda_marl.config import Config
from opencda_marl.config.algorithms import QLearningConfig
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout, Transitions
from opencda_marl.core.marl.algorithms.batched import BatchedAlgorithm
from opencda_marl.core.marl.algorithms.binning import Binning
from opencda_marl.core.marl.algorithms.choices import Choices
from opencda_marl.core.marl.buffers import RolloutBuffer, SmartReplayBuffer
from opencda_marl.core.marl.buffers.masks import with_mask_columns
from opencda_marl.core.marl.buffers.n_step import NStepReturns
from opencda_marl.core.marl.hardware import pick_device
from opencda_marl.storage.checkpoint_file import require_same_shapes
from opencda_marl.support.seeding import Stream, generator


class QLearning(BatchedAlgorithm):
    Settings = QLearningConfig
    settings: QLearningConfig
    tensorboard_tags: ClassVar[Mapping[str, str]] = {
        "q_mean": "Q_values/Q_mean",
        "epsilon": "Q_learning/epsilon",
    }

    def __init__(self, config: Config, layout: ObservationLayout, spec: WorldSpec) -> None:
        super().__init__(config, layout, spec)
        self.device = pick_device("cpu")
        self.choices = Choices(spec.action, self.settings, config)
        self.binning = Binning(spec, self.settings)
        self.table = np.zeros((self.binning.states, len(self.choices)))
        self.visits = np.zeros(self.table.shape, np.int64)
        self.buffer = RolloutBuffer()
        self._returns = NStepReturns(self.settings.n_step)
        rng = generator(config.training.seed, Stream.REPLAY)
        self.memory = SmartReplayBuffer(self.settings.memory_size, rng, recency_ratio=0)

    @property
    def warming_up(self) -> bool:
        return self.timesteps < self.settings.warmup_steps

    @property
    def epsilon(self) -> float:
        settings = self.settings
        return self.decayed(settings.epsilon, settings.epsilon_decay, settings.epsilon_min)

    def act(self, observations: np.ndarray, *, explore: bool) -> np.ndarray:
        states, rng = self.binning(observations), self.exploration_rng
        if not explore:
            # An untried action's 0 is a starting value, not an estimate.
            tried = np.where(self.visits[states] > 0, self.table[states], np.finfo(float).min)
            return self.choices.actions(self._masked(tried, observations).argmax(axis=1))
        values, allowed = (
            self._masked(self.table[states], observations),
            self.layout.allowed(observations),
        )
        tied = values == values.max(axis=1, keepdims=True)
        best = (tied * rng.random(values.shape)).argmax(axis=1)
        return self.choices.actions(self.choices.epsilon_greedy(best, self.epsilon, rng, allowed))

    def _masked(self, values: np.ndarray, observations: np.ndarray) -> np.ndarray:
        allowed = self.layout.allowed(observations)
        return values if allowed is None else np.where(allowed, values, -np.inf)

    def remember(self, transitions: Transitions) -> None:
        self.buffer.add(self._returns.push(transitions))

    def reset_episode(self) -> None:
        self._returns.flush_into(self.buffer)
        super().reset_episode()

    def updates_due(self) -> int:
        return int(len(self.buffer) > 0)

    def update(self) -> dict[str, float]:
        if not len(self.buffer):
            return {}
        rows = self.buffer.drain()
        report = self._learn(rows, fresh=True)
        if self.settings.use_experience_replay:
            self.memory.add(rows)
            self._learn(self.memory.sample(self.settings.batch_size).transitions, fresh=False)
        self.updates += 1
        return report

    def _learn(self, rows: Transitions, *, fresh: bool) -> dict[str, float]:
        """k rows of one entry move it as far as k single steps would."""
        table, visits = self.table.reshape(-1), self.visits.reshape(-1)
        taken = self.binning(rows.observation) * len(self.choices)
        taken += self.choices.nearest(rows.action)
        following = rows.next_observation
        best_next = self._masked(self.table[self.binning(following)], following).max(axis=1)
        errors = rows.reward + rows.discount * best_next - table[taken]
        report = {"critic_loss": float(np.mean(errors**2)), "q_mean": float(table[taken].mean())}
        self.require_finite(report)

        entries, entry_of_row, repeats = np.unique(taken, return_inverse=True, return_counts=True)
        visits[entries] += fresh * repeats
        rate = self.settings.learning_rate * self.rate_share(self.settings.final_lr_share)
        # Never less than a plain average would, so that the starting 0 is soon forgotten.
        step = np.maximum(1 - (1 - rate) ** repeats, fresh * repeats / visits[entries])
        table[entries] += step * np.bincount(entry_of_row, errors) / repeats
        return report

    def get_training_info(self) -> dict[str, Any]:
        return super().get_training_info() | {"epsilon": self.epsilon}

    def weights(self) -> dict[str, Any]:
        return {"table": self.table, "visits": self.visits}

    def load_weights(self, weights: Mapping[str, Any]) -> None:
        require_same_shapes(weights, self.weights())
        self.table[:], self.visits[:] = weights["table"], weights["visits"]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "buffer": self.buffer.state_dict(),
            "memory": self.memory.state_dict(),
            "returns": self._returns.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self.buffer.load_state_dict(with_mask_columns(state["buffer"], self.layout))
        self.memory.load_state_dict(with_mask_columns(state["memory"], self.layout))
        self._returns.load_state_dict(with_mask_columns(state["returns"], self.layout))
