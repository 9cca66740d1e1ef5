"""The loop around an off-policy update rule: store n-step returns, replay a batch, `learn`."""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from opencda_marl.config import Config
from opencda_marl.config.algorithms import ReplayConfig
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout, Transitions
from opencda_marl.core.marl.algorithms.base_algorithm import Decision
from opencda_marl.core.marl.algorithms.neural import Networks, NeuralAlgorithm
from opencda_marl.core.marl.buffers import make_buffer
from opencda_marl.core.marl.buffers.n_step import NStepReturns
from opencda_marl.core.marl.networks.running_moments import RunningMoments
from opencda_marl.support.seeding import Stream, generator


class Batch(NamedTuple):
    """Replayed rows. Each spans up to `n_step` decisions of one agent."""

    observation: Tensor
    action: Tensor  # the policy's choice, before its action map
    reward: Tensor  # the discounted sum over those decisions, in `reward_unit`s
    next_observation: Tensor
    discount: Tensor  # gamma to the power of the ticks spanned; 0 after a termination
    weight: Tensor  # of the row's loss; 1 unless replay is prioritised
    terms: Tensor = torch.empty(0, 0)  # summed like the reward; `terms_of` names them


class OffPolicyAlgorithm(NeuralAlgorithm[Networks]):
    """Holds the `online` networks, their `target` copy and the replay `buffer`.

    A subclass writes `learn`, in which `gradient_step(part, loss)` is one clipped Adam step of
    one of its `trained_parts`, and `move_targets` is the Polyak update.
    """

    settings: ReplayConfig

    def __init__(self, config: Config, layout: ObservationLayout, spec: WorldSpec) -> None:
        super().__init__(config, layout, spec)
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self._paired_weights = list(
            zip(self.target.parameters(), self.online.parameters(), strict=True)
        )
        self.buffer = make_buffer(self.settings, generator(config.training.seed, Stream.REPLAY))
        self._returns = NStepReturns(self.settings.n_step)
        self._rewards = RunningMoments()
        self._update_rng = generator(config.training.seed, Stream.SMOOTHING)

    @abstractmethod
    def noisy_choices(self, observations: Tensor) -> Tensor | np.ndarray:
        """The policy's choices with exploration."""

    @abstractmethod
    def learn(self, batch: Batch) -> tuple[dict[str, float], Tensor]:
        """One update. Returns what to report, and each row's TD error."""

    @property
    def warming_up(self) -> bool:
        return self.timesteps < self.settings.warmup_steps

    @property
    def reward_unit(self) -> float:
        """The reward that the networks see as 1."""
        return self._rewards.root_mean_square if self.settings.normalize_rewards else 1.0

    @torch.inference_mode()
    def explore_batch(self, observations: np.ndarray) -> Decision:
        if self.warming_up:
            return self.random_decision(observations)
        return self.decision_of(observations, self.noisy_choices(self.tensor(observations)))

    def random_decision(self, observations: np.ndarray) -> Decision:
        actions = self.spec.action.sample(len(observations), self.exploration_rng)
        return Decision(observations, actions)

    def remember(self, transitions: Transitions) -> None:
        self._rewards.add(transitions.reward)
        self.buffer.add(self._returns.push(transitions))

    def reset_episode(self) -> None:
        self._returns.flush_into(self.buffer)
        super().reset_episode()

    def end_episode(self) -> None:
        super().end_episode()
        if self.settings.clear_episodes and self.episodes % self.settings.clear_episodes == 0:
            self.buffer.trim(max(1, int(self.settings.clear_keep_ratio * len(self.buffer))))

    def updates_due(self) -> int:
        earned = (self.timesteps - self.settings.warmup_steps) // self.settings.train_freq
        return max(0, earned - self.updates) if self._ready else 0

    def update(self) -> dict[str, float]:
        if not self._ready:
            return {}
        rows, slots, weights = self.buffer.sample(self.settings.batch_size)
        reward = rows.reward / self.reward_unit
        columns = (rows.observation, rows.action, reward, rows.next_observation, rows.discount)
        with self.training_mode():
            report, errors = self.learn(Batch(*map(self.tensor, (*columns, weights, rows.terms))))
        self.buffer.update_priorities(slots, errors.cpu().numpy())
        self.updates += 1
        return report

    @torch.no_grad()
    def move_targets(self, share: float) -> None:
        """Polyak averaging: target <- (1 - share) * target + share * online."""
        for target, online in self._paired_weights:
            target.lerp_(online, share)
        if self._has_modes:  # such as batch norm's running statistics
            for old, new in zip(self.target.buffers(), self.online.buffers(), strict=True):
                old.lerp_(new, share) if old.is_floating_point() else old.copy_(new)

    def noise(self, rows: int, rng: np.random.Generator | None = None) -> Tensor:
        """Standard normal, from NumPy so that a seed means the same on every device."""
        rng = rng or self._update_rng
        return self.tensor(rng.standard_normal((rows, self.action_dim), dtype=np.float32))

    def get_training_info(self) -> dict[str, Any]:
        return super().get_training_info() | {"buffer_size": len(self.buffer)}

    def load_weights(self, weights: Mapping[str, Any]) -> None:
        super().load_weights(weights)
        self.target.load_state_dict(weights)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "target": self.target.state_dict(),
            "buffer": self.buffer.state_dict(),
            "returns": self._returns.state_dict(),
            "rewards": asdict(self._rewards),
            "update_rng": self._update_rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self.target.load_state_dict(state["target"])
        self.buffer.load_state_dict(state["buffer"])
        self._returns.load_state_dict(state["returns"])
        self._rewards = RunningMoments(**state["rewards"])
        self._update_rng.bit_generator.state = state["update_rng"]

    @property
    def _ready(self) -> bool:
        return not self.warming_up and len(self.buffer) > 0
