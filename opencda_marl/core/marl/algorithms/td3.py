"""TD3 (Fujimoto et al., 2018) with an LSTM over each agent's neighbours.

a' = clip(actor'(s') + clip(noise, -c, c), -1, 1)        target policy smoothing
y = r + discount * min(Q1'(s', a'), Q2'(s', a'))         clipped double Q-learning
critic loss = (Q1(s, a) - y)² + (Q2(s, a) - y)²
actor loss = -Q1(s, actor(s))                            delayed, as are the targets
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from opencda_marl.config import Config
from opencda_marl.config.algorithms import TD3Config
from opencda_marl.contracts.spec import ActionKind, WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.algorithms.off_policy import Batch, OffPolicyAlgorithm
from opencda_marl.core.marl.policies.actor_critic import (
    ActorCriticNetworks,
    TD3Policy,
    continuous_action_map,
)

FINAL_EPSILON_SHARE = 0.2


class TD3(OffPolicyAlgorithm[ActorCriticNetworks]):
    Settings = TD3Config
    settings: TD3Config
    policy: TD3Policy
    action_kinds = frozenset({ActionKind.CONTINUOUS})
    tensorboard_tags: ClassVar[Mapping[str, str]] = {
        "q1_mean": "Q_values/Q1_mean",
        "q2_mean": "Q_values/Q2_mean",
        "exploration_noise": "TD3/exploration_noise",
    }

    def __init__(self, config: Config, layout: ObservationLayout, spec: WorldSpec) -> None:
        super().__init__(config, layout, spec)
        self.online_policy = self.build_policy(self.online)
        self.target_policy = self.build_policy(self.target)
        self.policy = self.target_policy if self.settings.average_policy else self.online_policy

    def build_networks(self) -> ActorCriticNetworks:
        return ActorCriticNetworks(self.layout, self.action_dim, self.action_dim, self.settings)

    def build_policy(self, networks: ActorCriticNetworks) -> TD3Policy:
        action_map = continuous_action_map(self.layout, self.spec, self.settings)
        return TD3Policy(networks, action_map, self.settings.actor_gain)

    def trained_parts(self) -> dict[str, tuple[list[nn.Module], float]]:
        online, settings = self.online, self.settings
        return {
            "actor": ([online.actor], settings.learning_rate_actor),
            "critic": ([online.encoder, online.critic], settings.learning_rate_critic),
        }

    def learn(self, batch: Batch) -> tuple[dict[str, float], Tensor]:
        """A critic step; at every `policy_freq`-th, also an actor step and a target update."""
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
        """The smaller of the target critics' values, at the target actor's smoothed action."""
        state, clip = self.target.encoder(next_observation), self.settings.noise_clip
        smoothing = (self.settings.policy_noise * self.noise(len(state))).clamp(-clip, clip)
        action = (self.target_policy.unsquashed(state).tanh() + smoothing).clamp(-1, 1)
        return torch.minimum(*self.target.critic(state, action))

    def improve_actor(self, state: Tensor) -> dict[str, float]:
        """The deterministic policy gradient, through the first critic."""
        with self.autocast():
            unsquashed = self.online_policy.unsquashed(state)
            value = self.online.critic.first(state, unsquashed.tanh())
        # Deep in the tanh's flat ends the actor would get no gradient to come back with.
        saturation = self.settings.saturation_penalty * unsquashed.square().mean()
        return self.gradient_step("actor", saturation - value.mean())

    @property
    def exploration_noise(self) -> float:
        settings = self.settings
        return self.decayed(settings.exploration_noise, settings.noise_decay, settings.min_noise)

    def noisy_choices(self, observations: Tensor) -> Tensor:
        rng, settings = self.exploration_rng, self.settings
        noise = self.exploration_noise * self.noise(len(observations), rng)
        choices = (self.online_policy.choose(observations) + noise).clamp(-1, 1)
        if settings.epsilon:
            random = rng.random(len(choices)) < settings.epsilon * self.rate_share(
                FINAL_EPSILON_SHARE
            )
            uniform = rng.uniform(-1, 1, (random.sum(), self.action_dim)).astype(np.float32)
            choices[self.tensor(random)] = self.tensor(uniform)
        return choices

    def get_training_info(self) -> dict[str, Any]:
        return super().get_training_info() | {"exploration_noise": self.exploration_noise}

    def weights(self) -> dict[str, Any]:
        return dict(self.policy.networks.state_dict())

    def state_dict(self) -> dict[str, Any]:
        apart = {"online": self.online.state_dict()} if self.settings.average_policy else {}
        return super().state_dict() | apart

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        if self.settings.average_policy:
            self.online.load_state_dict(state["online"])
