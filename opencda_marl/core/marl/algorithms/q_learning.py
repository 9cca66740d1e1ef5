"""Tabular Q-learning (Watkins, 1989) over binned features, for many agents at once.

Q(s, a) = table[own bins, a] + the sum over neighbours of table[the pair's bins, a]

A table of all neighbours at once would be too large to fill, so each pair adds its own part.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch

from opencda_marl.config import Config
from opencda_marl.config.algorithms import QLearningConfig
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout, Transitions
from opencda_marl.core.marl.algorithms.base_algorithm import Decision
from opencda_marl.core.marl.algorithms.choice_algorithm import ChoiceAlgorithm
from opencda_marl.core.marl.buffers.n_step import NStepReturns
from opencda_marl.core.marl.buffers.rollout import RolloutBuffer
from opencda_marl.core.marl.buffers.smart import SmartReplayBuffer
from opencda_marl.core.marl.hardware import pick_device
from opencda_marl.core.marl.policies.binning import Binning
from opencda_marl.core.marl.policies.greedy import epsilon_greedy, menu_for
from opencda_marl.storage.checkpoint_file import require_same_shapes
from opencda_marl.support.seeding import Stream, generator


class QLearning(ChoiceAlgorithm):
    """It has no torch module, because NumPy is much faster at looking up a few rows."""

    Settings = QLearningConfig
    settings: QLearningConfig
    tensorboard_tags: ClassVar[Mapping[str, str]] = {
        "q_mean": "Q_values/Q_mean",
        "epsilon": "Q_learning/epsilon",
    }

    def __init__(self, config: Config, layout: ObservationLayout, spec: WorldSpec) -> None:
        super().__init__(config, layout, spec)
        self.device = pick_device("cpu")
        self.action_map = self.menu = menu_for(layout, spec, self.settings, config)
        self.binning = Binning(layout, spec, self.settings)
        self.table = np.zeros((self.binning.states, self.menu.size))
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

    def best_actions(self, observations: np.ndarray) -> np.ndarray:
        states, real = self.binning(observations)
        # An untried action's 0 is a starting value, not an estimate.
        tried = np.where(
            self.visits[states[:, 0]] > 0, self._sums(states, real), np.finfo(float).min
        )
        best = self._masked(tried, observations).argmax(axis=1, keepdims=True)
        return self._actions(observations, best)

    def explore_batch(self, observations: np.ndarray) -> Decision:
        values, rng = self._values(observations), self.exploration_rng
        tied = values == values.max(axis=1, keepdims=True)
        best = (tied * rng.random(values.shape)).argmax(axis=1, keepdims=True)
        allowed = self.layout.allowed(observations)
        chosen = epsilon_greedy(best, self.menu, allowed, self.epsilon, rng)
        return Decision(observations, self._actions(observations, chosen), chosen)

    def _actions(self, observations: np.ndarray, choices: np.ndarray) -> np.ndarray:
        return self.menu(torch.from_numpy(observations), torch.from_numpy(choices)).numpy()

    def _values(self, observations: np.ndarray) -> np.ndarray:
        return self._masked(self._sums(*self.binning(observations)), observations)

    def _sums(self, states: np.ndarray, real: np.ndarray) -> np.ndarray:
        return np.einsum("npa,np->na", self.table.take(states, axis=0), real)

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
        """An entry that k rows update moves as far as it would in k single steps.

        A row's error is shared equally among the entries whose sum is its value.
        """
        table, visits = self.table.reshape(-1), self.visits.reshape(-1)
        states, real = self.binning(rows.observation)
        taken, parts = states * self.menu.size + rows.action, real.sum(axis=1)
        values = (table[taken] * real).sum(axis=1)
        best_next = self._values(rows.next_observation).max(axis=1)
        errors = rows.reward + rows.discount * best_next - values
        report = {"critic_loss": float(np.mean(errors**2)), "q_mean": float(values.mean())}
        self.require_finite(report)

        rate = self.settings.learning_rate * self.rate_share(self.settings.final_lr_share)
        shares = (errors / parts).repeat(parts)
        entries, repeats, mean_errors = _grouped(taken[real], shares)
        visits[entries] += fresh * repeats
        step = 1 - (1 - rate) ** repeats
        if not self.layout.max_neighbours:
            # Never less than a plain average would, so that the starting 0 is soon forgotten.
            table[entries] += np.maximum(step, fresh * repeats / visits[entries]) * mean_errors
            return report
        # Half of the step moves all of a cell's actions alike. Otherwise a rare action would keep
        # an old value of the situation, and win or lose by that alone.
        table[entries] += step / 2 * mean_errors
        cells, repeats, mean_errors = _grouped(states[real], shares)
        self.table[cells] += ((1 - (1 - rate) ** repeats) / 2 * mean_errors)[:, None]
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
        self.buffer.load_state_dict(state["buffer"])
        self.memory.load_state_dict(state["memory"])
        self._returns.load_state_dict(state["returns"])


def _grouped(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct key, how often it occurs, and the mean of its values."""
    distinct, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return distinct, counts, np.bincount(group, values) / counts
