"""What TD3 and SAC share: twin critics, one context encoder and a delayed actor."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from opencda_marl.config import Config
from opencda_marl.config.algorithms import ActorCriticConfig
from opencda_marl.contracts.seeding import Stream, generator
from opencda_marl.contracts.spec import ActionKind, WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.algorithms.off_policy import Batch, OffPolicyAlgorithm
from opencda_marl.core.marl.networks import ContextEncoder, TwinCritic, mlp


class ActorCriticNetworks(nn.Module):
    """One encoder, trained by the critics and only read by the actor, which halves its cost."""

    def __init__(
        self, layout: ObservationLayout, actions: int, outputs: int, settings: ActorCriticConfig
    ) -> None:
        super().__init__()
        self.encoder = ContextEncoder(layout, settings.lstm_hidden, **settings.encoding)
        state_size = self.encoder.output_size
        self.actor = mlp(state_size, settings.hidden_dims, outputs)  # before the tanh
        critic_dims = settings.critic_hidden_dims or settings.hidden_dims
        self.critic = TwinCritic(state_size, actions, critic_dims)


Networks = TypeVar("Networks", bound=ActorCriticNetworks)


class ActorCritic(OffPolicyAlgorithm[Networks]):
    settings: ActorCriticConfig
    action_kinds = frozenset({ActionKind.CONTINUOUS})
    tensorboard_tags: ClassVar[Mapping[str, str]] = {
        "q1_mean": "Q_values/Q1_mean",
        "q2_mean": "Q_values/Q2_mean",
    }

    def __init__(self, config: Config, layout: ObservationLayout, spec: WorldSpec) -> None:
        super().__init__(config, layout, spec)
        self._update_rng = generator(config.training.seed, Stream.SMOOTHING)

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
        report |= self.descend("critic", loss)
        if (self.updates + 1) % self.settings.policy_freq == 0:
            report |= self.improve_actor(state.detach())
            self.move_targets(self.settings.tau)
        return report, ((q1 - target).abs() + (q2 - target).abs()) / 2

    @torch.no_grad()
    def td_target(self, batch: Batch) -> Tensor:
        return batch.reward + batch.discount * self.next_value(batch.next_observation)

    def noise(self, rows: int, rng: np.random.Generator | None = None) -> Tensor:
        """Standard normal, from NumPy so that a seed means the same on every device."""
        rng = rng or self._update_rng
        return self.tensor(rng.standard_normal((rows, self.action_dim), dtype=np.float32))

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"update_rng": self._update_rng.bit_generator.state}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._update_rng.bit_generator.state = state["update_rng"]
