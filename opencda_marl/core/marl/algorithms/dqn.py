"""Deep Q-learning (Mnih et al., 2015) with double-Q targets (van Hasselt et al., 2016).

y = r + discount * Q'(s', argmax Q(s', .)), over the actions that s' allows
loss = (Q(s, a) - y)²
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from opencda_marl.config.algorithms import DQNConfig
from opencda_marl.core.marl.algorithms.base_algorithm import Decision
from opencda_marl.core.marl.algorithms.off_policy import Batch, OffPolicyAlgorithm
from opencda_marl.core.marl.networks.actors import context_mlp, masked
from opencda_marl.core.marl.policies.action_maps import Menu
from opencda_marl.core.marl.policies.greedy import GreedyPolicy, epsilon_greedy, menu_for


class DQN(OffPolicyAlgorithm[nn.Sequential]):
    Settings = DQNConfig
    settings: DQNConfig
    tensorboard_tags: ClassVar[Mapping[str, str]] = {
        "q_mean": "Q_values/Q_mean",
        "epsilon": "DQN/epsilon",
    }

    @cached_property
    def menu(self) -> Menu:
        return menu_for(self.layout, self.spec, self.settings, self.config)

    def build_networks(self) -> nn.Sequential:
        settings = self.settings
        return context_mlp(
            self.layout,
            settings.lstm_hidden,
            settings.hidden_dims,
            self.menu.size,
            **settings.encoding,
        )

    def build_policy(self, networks: nn.Sequential) -> GreedyPolicy:
        return GreedyPolicy(networks, self.menu, self.layout)

    def trained_parts(self) -> dict[str, tuple[list[nn.Module], float]]:
        return {"critic": ([self.online], self.settings.learning_rate)}

    def learn(self, batch: Batch) -> tuple[dict[str, float], Tensor]:
        """A step towards the target; at every `target_update_freq`-th, also a target update."""
        with self.autocast():
            target = self.td_target(batch)
            q = self.online(batch.observation).gather(1, batch.action).squeeze(1)
        # Squared, not Huber: a rare crash must count in full, or its risk is underrated.
        losses = functional.mse_loss(q, target, reduction="none")
        report = self.gradient_step("critic", (batch.weight * losses).mean())
        if (self.updates + 1) % self.settings.target_update_freq == 0:
            self.move_targets(1 - (1 - self.settings.tau) ** self.settings.target_update_freq)
        q = q.detach()
        return report | {"q_mean": self.reward_unit * q.mean().item()}, (q - target).abs()

    @torch.no_grad()
    def td_target(self, batch: Batch) -> Tensor:
        """With double-Q the online network picks the next action and the target one values it."""
        values = self.target(batch.next_observation)
        with self.evaluation_mode():
            judged = self.online(batch.next_observation) if self.settings.double_q else values
        judged = masked(judged, batch.next_observation, self.layout)
        best = values.gather(1, judged.argmax(dim=1, keepdim=True)).squeeze(1)
        return batch.reward + batch.discount * best

    @property
    def epsilon(self) -> float:
        settings = self.settings
        return self.decayed(settings.epsilon, settings.epsilon_decay, settings.epsilon_min)

    def random_decision(self, observations: np.ndarray) -> Decision:
        allowed, rng = self.layout.allowed(observations), self.exploration_rng
        chosen = self.menu.choices.sample(len(observations), rng, allowed)
        return self.decision_of(observations, chosen)

    def noisy_choices(self, observations: Tensor) -> np.ndarray:
        best = self.policy.choose(observations).cpu().numpy()
        allowed = self.layout.allowed(observations.cpu().numpy())
        return epsilon_greedy(best, self.menu, allowed, self.epsilon, self.exploration_rng)

    def get_training_info(self) -> dict[str, Any]:
        return super().get_training_info() | {"epsilon": self.epsilon}
