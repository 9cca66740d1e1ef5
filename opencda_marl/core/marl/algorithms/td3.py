"""TD3 (Fujimoto et al., 2018) with an LSTM over each agent's neighbours."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from opencda_marl.config import Config
from opencda_marl.config.algorithms import TD3Config
from opencda_marl.core.marl.algorithms.off_policy import Batch, OffPolicyAlgorithm
from opencda_marl.core.marl.hardware import uses_bfloat16
from opencda_marl.core.marl.networks import ContextEncoder, TwinCritic, mlp
from opencda_marl.core.marl.optimiser import Optimiser
from opencda_marl.core.seeding import Stream, derive_seed, generator
from opencda_marl.core.spec import ActionKind, WorldSpec
from opencda_marl.core.transitions import ObservationLayout


class TD3Networks(nn.Module):
    """One encoder, trained by the critics and only read by the actor, which halves its cost."""

    def __init__(self, layout: ObservationLayout, action_size: int, settings: TD3Config) -> None:
        super().__init__()
        self.encoder = ContextEncoder(layout, settings.lstm_hidden)
        state_size = self.encoder.output_size
        self.actor = mlp(state_size, settings.hidden_dims, action_size)  # before the tanh
        critic_dims = settings.critic_hidden_dims or settings.hidden_dims
        self.critic = TwinCritic(state_size, action_size, critic_dims)


class TD3(OffPolicyAlgorithm):
    action_kinds = frozenset({ActionKind.CONTINUOUS})
    tensorboard_tags: ClassVar[Mapping[str, str]] = {
        "critic_loss": "Loss/critic",
        "actor_loss": "Loss/actor",
        "q1_mean": "Q_values/Q1_mean",
        "q2_mean": "Q_values/Q2_mean",
        "critic_grad_norm": "Gradients/critic_pre_clip",
        "actor_grad_norm": "Gradients/actor_pre_clip",
        "exploration_noise": "TD3/exploration_noise",
    }

    def __init__(self, config: Config, layout: ObservationLayout, spec: WorldSpec) -> None:
        self.settings = settings = config.MARL.td3
        super().__init__(config, layout, spec, settings)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(config.training.seed, Stream.WEIGHTS))
            self.online = TD3Networks(layout, spec.action.size, settings).to(self.device)
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self._actor_optimiser = Optimiser(
            [self.online.actor], settings.learning_rate_actor, settings.max_grad_norm
        )
        self._critic_optimiser = Optimiser(
            [self.online.encoder, self.online.critic],
            settings.learning_rate_critic,
            settings.max_grad_norm,
        )
        self._smoothing_rng = generator(config.training.seed, Stream.SMOOTHING)
        if uses_bfloat16(config.training.precision, self.device):
            self.precision = "bfloat16"

    @property
    def exploration_noise(self) -> float:
        start = self.settings.exploration_noise
        decayed = start * self.settings.noise_decay**self.episodes
        return max(decayed, min(start, self.settings.min_noise))

    def choose(self, observations: Tensor, *, explore: bool) -> np.ndarray:
        actions = self.online.actor(self.online.encoder(observations)).tanh().cpu().numpy()
        if explore:
            noise = self.exploration_rng.standard_normal(actions.shape, dtype=np.float32)
            actions = np.clip(actions + self.exploration_noise * noise, -1, 1)
        return actions

    def learn(self, batch: Batch) -> tuple[dict[str, float], Tensor]:
        with self._autocast():
            target = self.td_target(batch)
            state = self.online.encoder(batch.observation)
            q1, q2 = self.online.critic(state, batch.action)
        loss = (batch.weight * ((q1 - target) ** 2 + (q2 - target) ** 2)).mean()
        q1, q2 = q1.detach(), q2.detach()
        report = {"q1_mean": q1.mean().item(), "q2_mean": q2.mean().item()}
        report |= self._descend("critic", self._critic_optimiser, loss)
        if (self.updates + 1) % self.settings.policy_freq == 0:
            report |= self._improve_actor(state.detach())
            self._move_targets()
        return report, ((q1 - target).abs() + (q2 - target).abs()) / 2

    @torch.no_grad()
    def td_target(self, batch: Batch) -> Tensor:
        """The smaller of the target critics' values, at the target actor's smoothed action."""
        clip = self.settings.noise_clip
        noise = self._smoothing_rng.standard_normal(batch.action.shape, dtype=np.float32)
        smoothing = self.tensor(np.clip(self.settings.policy_noise * noise, -clip, clip))
        state = self.target.encoder(batch.next_observation)
        action = (self.target.actor(state).tanh() + smoothing).clamp(-1, 1)
        return batch.reward + batch.discount * torch.minimum(*self.target.critic(state, action))

    def _improve_actor(self, state: Tensor) -> dict[str, float]:
        with self._autocast():
            unsquashed = self.online.actor(state)
            value = self.online.critic.first(state, unsquashed.tanh())
        # Deep in the tanh's flat ends the actor would get no gradient to come back with.
        loss = self.settings.saturation_penalty * unsquashed.square().mean() - value.mean()
        return self._descend("actor", self._actor_optimiser, loss)

    def _descend(self, part: str, optimiser: Optimiser, loss: Tensor) -> dict[str, float]:
        report = {f"{part}_loss": loss.item(), f"{part}_grad_norm": optimiser.backward(loss)}
        self.require_finite(report)
        optimiser.step(rate_share=1 - self.progress * (1 - self.settings.final_lr_share))
        return report

    @torch.no_grad()
    def _move_targets(self) -> None:
        for target, online in zip(self.target.parameters(), self.online.parameters(), strict=True):
            target.lerp_(online, self.settings.tau)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16")

    def get_training_info(self) -> dict[str, Any]:
        return super().get_training_info() | {"exploration_noise": self.exploration_noise}

    def weights(self) -> dict[str, Any]:
        return dict(self.online.state_dict())

    def load_weights(self, weights: Mapping[str, Any]) -> None:
        self.online.load_state_dict(weights)
        self.target.load_state_dict(weights)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "target": self.target.state_dict(),
            "actor_optimiser": self._actor_optimiser.state_dict(),
            "critic_optimiser": self._critic_optimiser.state_dict(),
            "smoothing_rng": self._smoothing_rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self.target.load_state_dict(state["target"])
        self._actor_optimiser.load_state_dict(state["actor_optimiser"])
        self._critic_optimiser.load_state_dict(state["critic_optimiser"])
        self._smoothing_rng.bit_generator.state = state["smoothing_rng"]
