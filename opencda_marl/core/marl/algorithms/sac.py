"""Soft actor-critic (Haarnoja et al., 2018) with an LSTM over each agent's neighbours.

y = r + discount * (min(Q1'(s', a'), Q2'(s', a')) - alpha * log pi(a'|s'))    a' ~ pi(s')
critic loss = (Q1(s, a) - y)² + (Q2(s, a) - y)²
actor loss = alpha * log pi(a|s) - min(Q1(s, a), Q2(s, a))                    a ~ pi(s)
temperature loss = log alpha * (entropy - target entropy)
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from opencda_marl.config.algorithms import SACConfig
from opencda_marl.contracts.spec import ActionKind
from opencda_marl.core.marl.algorithms.off_policy import Batch, OffPolicyAlgorithm
from opencda_marl.core.marl.policies.actor_critic import (
    SACNetworks,
    SACPolicy,
    continuous_action_map,
)


class SAC(OffPolicyAlgorithm[SACNetworks]):
    Settings = SACConfig
    settings: SACConfig
    policy: SACPolicy
    action_kinds = frozenset({ActionKind.CONTINUOUS})
    tensorboard_tags: ClassVar[Mapping[str, str]] = {
        "q1_mean": "Q_values/Q1_mean",
        "q2_mean": "Q_values/Q2_mean",
        "alpha": "SAC/alpha",
        "entropy": "SAC/entropy",
    }

    def build_networks(self) -> SACNetworks:
        return SACNetworks(self.layout, self.action_dim, self.settings)

    def build_policy(self, networks: SACNetworks) -> SACPolicy:
        action_map = continuous_action_map(self.layout, self.spec, self.settings)
        return SACPolicy(networks, action_map, self.settings)

    def trained_parts(self) -> dict[str, tuple[list[nn.Module], float]]:
        online, settings = self.online, self.settings
        return {
            "actor": ([online.actor], settings.learning_rate_actor),
            "critic": ([online.encoder, online.critic], settings.learning_rate_critic),
            "alpha": ([online.temperature], settings.learning_rate_alpha),
        }

    def learn(self, batch: Batch) -> tuple[dict[str, float], Tensor]:
        """A critic step; at every `policy_freq`-th, also the actor, alpha and the targets."""
        with self.autocast():
            target = self.td_target(batch)
            state = self.online.encoder(batch.observation)
            q1, q2 = self.online.critic(state, batch.action)
        critic_loss = (batch.weight * ((q1 - target) ** 2 + (q2 - target) ** 2)).mean()
        report = self.gradient_step("critic", critic_loss)

        if (self.updates + 1) % self.settings.policy_freq == 0:
            report |= self.improve_actor(state.detach())
            self.move_targets(self.settings.tau)

        q1, q2, unit = q1.detach(), q2.detach(), self.reward_unit
        values = {"q1_mean": unit * q1.mean().item(), "q2_mean": unit * q2.mean().item()}
        return values | report, ((q1 - target).abs() + (q2 - target).abs()) / 2

    @torch.no_grad()
    def td_target(self, batch: Batch) -> Tensor:
        return batch.reward + batch.discount * self.next_value(batch.next_observation)

    def next_value(self, next_observation: Tensor) -> Tensor:
        """The smaller of the target critics' values at a sampled action, plus its entropy."""
        noise = self.noise(len(next_observation))
        with self.evaluation_mode():
            action, log_density = self.policy.sample(self.online.encoder(next_observation), noise)
        values = self.target.critic(self.target.encoder(next_observation), action)
        return torch.minimum(*values) - self.alpha * log_density

    def improve_actor(self, state: Tensor) -> dict[str, float]:
        """A step of the actor, then one of the temperature."""
        with self.autocast():
            action, log_density = self.policy.sample(state, self.noise(len(state)))
            value = torch.minimum(*self.online.critic(state, action))
        entropy = -log_density.mean().item()
        report = self.gradient_step("actor", (self.alpha * log_density - value).mean())
        if self.settings.auto_entropy_tuning:
            wanted = self.settings.target_entropy
            surplus = entropy - (-self.action_dim if wanted is None else wanted)
            report |= self.gradient_step("alpha", self.online.temperature["log_alpha"] * surplus)
        return report | {"entropy": entropy}

    @property
    def alpha(self) -> Tensor:
        return self.online.temperature["log_alpha"].detach().exp()

    def noisy_choices(self, observations: Tensor) -> Tensor:
        noise = self.noise(len(observations), self.exploration_rng)
        return self.policy.sample(self.online.encoder(observations), noise)[0]

    def get_training_info(self) -> dict[str, Any]:
        return super().get_training_info() | {"alpha": self.alpha.item()}
