"""Multi-agent PPO (Yu et al., 2022): one shared actor, and a critic that sees the whole world.

ratio = pi(a|o) / pi_old(a|o), and A is the generalised advantage estimate
actor loss = -min(ratio * A, clip(ratio, 1 - c, 1 + c) * A) - entropy_coef * entropy
critic loss = value_loss_coef * (V(o, state) - return)², in units of recent returns
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from opencda_marl.config import Config
from opencda_marl.config.algorithms import MAPPOConfig
from opencda_marl.contracts.seeding import Stream, generator
from opencda_marl.contracts.spec import ActionKind, ActionSpec, WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout, Transitions
from opencda_marl.core.marl.algorithms.dense_ppo import DensePPO, suits
from opencda_marl.core.marl.algorithms.neural import NeuralAlgorithm
from opencda_marl.core.marl.buffers.rollout import RolloutBuffer, advantages
from opencda_marl.core.marl.networks import ByRole, ValueNetwork, context_mlp
from opencda_marl.core.marl.networks.distributions import CategoricalHead, ClippedGaussianHead
from opencda_marl.core.marl.networks.optimiser import FlatOptimiser
from opencda_marl.core.marl.networks.running_moments import RunningMoments
from opencda_marl.errors import ConfigError

RETURNS_KEPT = 0.9  # the weight of earlier rollouts in the value normaliser, at each update


class MAPPONetworks(nn.Module):
    def __init__(
        self, layout: ObservationLayout, action: ActionSpec, settings: MAPPOConfig, roles: int = 1
    ) -> None:
        super().__init__()
        self.head: CategoricalHead | ClippedGaussianHead = (
            CategoricalHead(action.choices)
            if action.kind is ActionKind.DISCRETE
            else ClippedGaussianHead(action.size, settings.init_std)
        )
        width, hidden = settings.lstm_hidden, settings.hidden_dims
        actors = [
            context_mlp(layout, width, hidden, self.head.inputs, **settings.encoding)
            for _ in range(roles)
        ]
        self.actor = actors[0] if roles == 1 else ByRole(actors)
        critic_dims = settings.critic_hidden_dims or hidden
        self.critic = ValueNetwork(layout, width, critic_dims, **settings.encoding)


class Rollout(NamedTuple):
    observation: Tensor
    action: Tensor
    log_probability: Tensor
    advantage: Tensor
    value_target: Tensor


class MAPPO(NeuralAlgorithm[MAPPONetworks]):
    Settings = MAPPOConfig
    settings: MAPPOConfig
    tensorboard_tags: ClassVar[Mapping[str, str]] = {
        name: f"MAPPO/{name}"
        for name in ("entropy", "approx_kl", "clip_fraction", "value_mean", "explained_variance")
    }

    def __init__(self, config: Config, layout: ObservationLayout, spec: WorldSpec) -> None:
        super().__init__(config, layout, spec)
        self.buffer = RolloutBuffer()
        self._returns = RunningMoments()
        self._shuffle_rng = generator(config.training.seed, Stream.REPLAY)
        self._dense: DensePPO | None = None
        if self.settings.numpy_gradients and self._suits_numpy():
            self._optimisers = self._build_optimisers(FlatOptimiser)
            self._dense = DensePPO(self.online.actor[1], self.online.critic, self.settings)

    def _suits_numpy(self) -> bool:
        """`DensePPO` knows this class's losses only, and a subclass may change any of them."""
        plain = type(self) is MAPPO and self.device.type == "cpu" and self.precision == "float32"
        return plain and suits(self.layout, self.spec.action, self.settings)

    def build_networks(self) -> MAPPONetworks:
        roles = 1
        if not self.settings.share_policy:
            if self.spec.role_feature is None:
                raise ConfigError("MARL.mappo.share_policy can be false only at the intersection")
            roles += int(self.spec.features[self.spec.role_feature].columns[0].high)
        return MAPPONetworks(self.layout, self.spec.action, self.settings, roles)

    def trained_parts(self) -> dict[str, tuple[list[nn.Module], float]]:
        online, settings = self.online, self.settings
        return {
            "actor": ([online.actor, online.head], settings.learning_rate_actor),
            "critic": ([online.critic], settings.learning_rate_critic),
        }

    @torch.inference_mode()
    def act(self, observations: np.ndarray, *, explore: bool) -> np.ndarray:
        outputs = self.online.actor(self.tensor(observations))
        chosen = self.online.head.choose(outputs, self.exploration_rng if explore else None)
        if (relabelling := self.spec.relabelling) and self.layout.labels:
            return relabelling.from_ranked(
                observations[:, self.layout.labels], chosen.cpu().numpy()
            )
        return chosen.cpu().numpy()

    def remember(self, transitions: Transitions) -> None:
        self.buffer.add(transitions)

    def updates_due(self) -> int:
        return int(len(self.buffer) >= self.settings.n_steps)

    def update(self) -> dict[str, float]:
        if not self.updates_due():
            return {}
        rollout, report = self.prepare(self.buffer.drain())
        rows, series = len(rollout.action), defaultdict(list)
        # Even parts, so that no step rests on a remainder of a row or two.
        parts = min(
            rows, self.settings.num_mini_batch or math.ceil(rows / self.settings.batch_size)
        )
        for _ in range(self.settings.ppo_epochs):
            order = self.tensor(self._shuffle_rng.permutation(rows))
            for batch in zip(*(c[order].tensor_split(parts) for c in rollout), strict=True):
                for name, value in self.learn(Rollout(*batch)).items():
                    series[name].append(value)
        self.updates += 1
        return report | {name: fmean(values) for name, values in series.items()}

    @torch.no_grad()
    def prepare(self, rows: Transitions) -> tuple[Rollout, dict[str, float]]:
        """The networks have not changed since these rows were played, so they are scored here."""
        online, observation = self.online, self.tensor(rows.observation)
        with self.autocast():
            outputs, values = online.actor(observation), online.critic(observation).cpu().numpy()
            next_values = online.critic(self.tensor(rows.next_observation)).cpu().numpy()
        advantage = advantages(rows, values, next_values, self.settings.gae_lambda)
        returns = advantage + values
        self.require_finite({"critic_loss": float(np.mean(advantage**2))})
        report = {
            "value_mean": float(values.mean()),
            "explained_variance": float(1 - advantage.var() / returns.var())
            if returns.var()
            else 0,
        }
        if self.settings.normalize_values:
            self._returns.add(returns, RETURNS_KEPT)
            online.critic.rescale(self._returns.mean, self._returns.deviation)
        if self.settings.normalize_advantage and rows.rows > 1:
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        taken = rows.action
        if (relabelling := self.spec.relabelling) and self.layout.labels:
            taken = relabelling.to_ranked(rows.observation[:, self.layout.labels], taken)
        action = self.tensor(taken)
        log_probability = online.head.log_probability(outputs, action)
        targets = (self.tensor(column.astype(np.float32)) for column in (advantage, returns))
        return Rollout(observation, action, log_probability, *targets), report

    def learn(self, batch: Rollout) -> dict[str, float]:
        """One step of the clipped surrogate, and one of the critic."""
        if self._dense is not None:
            return self._learn_in_numpy(self._dense, batch)
        online, settings = self.online, self.settings
        with self.autocast():
            outputs, values = online.actor(batch.observation), online.critic(batch.observation)
        log_ratio = online.head.log_probability(outputs, batch.action) - batch.log_probability
        ratio, entropy = log_ratio.exp(), online.head.entropy(outputs)
        clipped = ratio.clamp(1 - settings.clip_param, 1 + settings.clip_param)
        surrogate = torch.minimum(ratio * batch.advantage, clipped * batch.advantage).mean()
        value_error = (values - batch.value_target) / online.critic.deviation
        return {
            **self.gradient_step("critic", settings.value_loss_coef * value_error.square().mean()),
            **self.gradient_step("actor", -surrogate - settings.entropy_coef * entropy),
            "entropy": entropy.item(),
            "approx_kl": (ratio - 1 - log_ratio).mean().item(),
            "clip_fraction": (ratio != clipped).float().mean().item(),
        }

    def _learn_in_numpy(self, dense: DensePPO, batch: Rollout) -> dict[str, float]:
        """The same two steps, under `numpy_gradients`."""
        critic, actor, report = dense.gradients(*batch)
        return {
            **self.gradient_step_along("critic", *critic),
            **self.gradient_step_along("actor", *actor),
            **report,
        }

    def get_training_info(self) -> dict[str, Any]:
        return super().get_training_info() | {"buffer_size": len(self.buffer)}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "buffer": self.buffer.state_dict(),
            "returns": asdict(self._returns),
            "shuffle_rng": self._shuffle_rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self.buffer.load_state_dict(state["buffer"])
        self._returns = RunningMoments(**state["returns"])
        self._shuffle_rng.bit_generator.state = state["shuffle_rng"]
