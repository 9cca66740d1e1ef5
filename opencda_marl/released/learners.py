"""Released bases that users' learners may extend, and that no built-in learner does."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar, TypeVar

import torch
from torch import Tensor, nn

from opencda_marl.config.algorithms import ActorCriticConfig
from opencda_marl.contracts.spec import ActionKind
from opencda_marl.core.marl.algorithms.off_policy import Batch, OffPolicyAlgorithm
from opencda_marl.core.marl.algorithms.sac import SAC
from opencda_marl.core.marl.algorithms.td3 import TD3
from opencda_marl.core.marl.networks.actor_critic import ActorCriticNetworks

Networks = TypeVar("Networks", bound=ActorCriticNetworks)


class ActorCritic(OffPolicyAlgorithm[Networks]):
    """Twin critics, one context encoder and a delayed actor."""

    settings: ActorCriticConfig
    action_kinds = frozenset({ActionKind.CONTINUOUS})
    tensorboard_tags: ClassVar[Mapping[str, str]] = {
        "q1_mean": "Q_values/Q1_mean",
        "q2_mean": "Q_values/Q2_mean",
    }

    @abstractmethod
    def next_value(self, next_observation: Tensor) -> Tensor:
        """What the critics' target bootstraps from."""

    @abstractmethod
    def improve_actor(self, state: Tensor) -> dict[str, float]:
        """One step on encoded observations."""

    def trained_parts(self) -> dict[str, tuple[list[nn.Module], float]]:
        online, settings = self.online, self.settings
        return {
            "actor": ([online.actor], settings.learning_rate_actor),
            "critic": ([online.encoder, online.critic], settings.learning_rate_critic),
        }

    def learn(self, batch: Batch) -> tuple[dict[str, float], Tensor]:
        with self.autocast():
            target = self.td_target(batch)
            state = self.online.encoder(batch.observation)
            q1, q2 = self.online.critic(state, batch.action)
        loss = (batch.weight * ((q1 - target) ** 2 + (q2 - target) ** 2)).mean()
        q1, q2, unit = q1.detach(), q2.detach(), self.reward_unit
        report = {"q1_mean": unit * q1.mean().item(), "q2_mean": unit * q2.mean().item()}
        report |= self.gradient_step("critic", loss)
        if (self.updates + 1) % self.settings.policy_freq == 0:
            report |= self.improve_actor(state.detach())
            self.move_targets(self.settings.tau)
        return report, ((q1 - target).abs() + (q2 - target).abs()) / 2

    @torch.no_grad()
    def td_target(self, batch: Batch) -> Tensor:
        return batch.reward + batch.discount * self.next_value(batch.next_observation)


# Released code may ask `isinstance(learner, ActorCritic)`.
ActorCritic.register(TD3)
ActorCritic.register(SAC)
