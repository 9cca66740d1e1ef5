"""Multi-agent PPO (Yu et al., 2022): one shared actor, and a critic that sees the whole world.

ratio = pi(a|o) / pi_old(a|o), and A is the generalised advantage estimate
actor loss = -min(ratio * A, clip(ratio, 1 - c, 1 + c) * A) - entropy_coef * entropy
critic loss = value_loss_coef * (V(o, state) - return)², in units of recent returns
"""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import chain
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from opencda_marl.config import Config
from opencda_marl.config.algorithms import MAPPOConfig
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout, Transitions
from opencda_marl.core.marl.algorithms.base_algorithm import Decision
from opencda_marl.core.marl.algorithms.neural import NeuralAlgorithm
from opencda_marl.core.marl.buffers.rollout import (
    RolloutBuffer,
    advantages,
    draw_by_advantage,
    draw_runs,
    successors,
)
from opencda_marl.core.marl.hardware import on_one_thread
from opencda_marl.core.marl.networks.running_moments import RunningMoments
from opencda_marl.core.marl.policies.ppo import MAPPONetworks, PPOPolicy, ppo_policy
from opencda_marl.errors import ConfigError
from opencda_marl.support.seeding import Stream, generator

RETURNS_KEPT = 0.9  # the weight of earlier rollouts in the value normaliser, at each update
# Rows times weights. A smaller minibatch is faster on one thread, above all on a busy machine.
THREADED_FROM = 1_500_000


class Rollout(NamedTuple):
    observation: Tensor
    action: Tensor
    log_probability: Tensor
    advantage: Tensor
    value_target: Tensor
    weight: Tensor | float = 1.0  # of each row's loss, where rows were drawn unevenly


class MAPPO(NeuralAlgorithm[MAPPONetworks]):
    Settings = MAPPOConfig
    settings: MAPPOConfig
    policy: PPOPolicy
    tensorboard_tags: ClassVar[Mapping[str, str]] = {
        name: f"MAPPO/{name}"
        for name in ("entropy", "approx_kl", "clip_fraction", "value_mean", "explained_variance")
    }

    def __init__(self, config: Config, layout: ObservationLayout, spec: WorldSpec) -> None:
        super().__init__(config, layout, spec)
        self.buffer = RolloutBuffer()
        self._returns = RunningMoments()
        self._shuffle_rng = generator(config.training.seed, Stream.REPLAY)
        self._scores: list[np.ndarray] = []  # from the decisions of this rollout

    def build_networks(self) -> MAPPONetworks:
        roles = 1
        if not self.settings.share_policy:
            if self.spec.role_feature is None:
                raise ConfigError("MARL.mappo.share_policy can be false only at the intersection")
            roles += int(self.spec.features[self.spec.role_feature].columns[0].high)
        return MAPPONetworks(self.layout, self.spec.action, self.settings, roles)

    def build_policy(self, networks: MAPPONetworks) -> PPOPolicy:
        return ppo_policy(networks, self.spec, self.settings)

    def trained_parts(self) -> dict[str, tuple[list[nn.Module], float]]:
        online, settings = self.online, self.settings
        if settings.share_trunk:
            return {"actor": ([online], settings.learning_rate_actor)}
        return {
            "actor": ([online.actor, online.head], settings.learning_rate_actor),
            "critic": ([online.critic], settings.learning_rate_critic),
        }

    @torch.inference_mode()
    def explore_batch(self, observations: np.ndarray) -> Decision:
        if self.settings.share_trunk:  # the values come almost free, and spare a pass later
            outputs, values = self.online(self.tensor(observations))
            scores = torch.column_stack([outputs, values])
        else:
            outputs, scores = self.online.actor_outputs(self.tensor(observations)), None
        choices = self.online.head.choose(outputs, self.exploration_rng)
        return self.decision_of(observations, choices, scores)

    def observe(self, transitions: Transitions, decision: Decision | None = None) -> None:
        super().observe(transitions, decision)
        if decision is not None and decision.scores is not None:
            self._scores.append(decision.scores)

    def remember(self, transitions: Transitions) -> None:
        self.buffer.add(transitions)

    def updates_due(self) -> int:
        return int(len(self.buffer) >= self.settings.n_steps)

    def update(self) -> dict[str, float]:
        if not self.updates_due():
            return {}
        rollout, report = self.prepare(self.buffer.drain(copy=False))
        series = defaultdict(list)
        old = copy.deepcopy(self.online).train() if self._has_modes else None
        epochs = (self._minibatches(rollout) for _ in range(self.settings.ppo_epochs))
        for step, batch in enumerate(chain.from_iterable(epochs)):
            if old is not None:
                batch = self._with_same_dropout(old, batch, step)
            is_small = len(batch.action) * self.weight_count < THREADED_FROM
            with self.training_mode(step), on_one_thread(is_small):
                for name, value in self.learn(batch).items():
                    series[name].append(value)
        self.updates += 1
        return report | {name: fmean(values) for name, values in series.items()}

    def _minibatches(self, rollout: Rollout) -> Iterator[Rollout]:
        settings, rng, weight = self.settings, self._shuffle_rng, None
        advantage = rollout.advantage.cpu().numpy()
        if self.layout.has_links:  # cars that talk are drawn together
            runs = self.layout.linked_runs(rollout.observation.cpu().numpy())
            order, weight = draw_runs(advantage, runs, settings.update_share, rng)
        elif settings.update_share < 1:
            order, weight = draw_by_advantage(advantage, settings.update_share, rng)
        else:
            order = rng.permutation(len(rollout.action))
        if not (rows := len(order)):
            return
        # Minibatches have nearly equal sizes, so that none has only a row or two.
        parts = min(rows, settings.num_mini_batch or math.ceil(rows / settings.batch_size))
        cuts: Any = parts
        if self.layout.has_links:
            starts = np.flatnonzero(np.diff(runs[order], prepend=-1))
            cuts = [int(part[0]) for part in np.array_split(starts, min(parts, len(starts)))[1:]]
        chosen = self.tensor(order)
        columns = [column.index_select(0, chosen) for column in rollout[:-1]]
        if weight is not None:
            columns.append(self.tensor(weight))
        for batch in zip(*(column.tensor_split(cuts) for column in columns), strict=True):
            yield Rollout(*batch)

    @torch.no_grad()
    def _with_same_dropout(self, old: MAPPONetworks, batch: Rollout, step: int) -> Rollout:
        """Compute pi_old again with this step's dropout and batch statistics.

        The ratio then starts at 1. Otherwise their noise would count as a change of policy.
        """
        with self.training_mode(step), self.autocast():
            outputs = old.actor_outputs(batch.observation)
        return batch._replace(log_probability=old.head.log_probability(outputs, batch.action))

    def _score(self, rows: Transitions) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """The actor's outputs, the values and the next values, before this update."""
        kept, self._scores = self._scores, []
        if sum(map(len, kept)) != rows.rows:  # acting did not score every row
            outputs, now = self.online(self.tensor(rows.observation))
            after = self.online.critic(self.tensor(rows.next_observation))
            return outputs, now.cpu().numpy(), after.cpu().numpy()
        scores = np.concatenate(kept)
        outputs, values = self.tensor(scores[:, :-1]), scores[:, -1]
        following = successors(rows)
        next_values = values[following]
        ends = scored = following < 0
        if self.layout.has_links:  # a value also needs the cars that are heard
            runs, ends = self.layout.linked_runs(rows.next_observation), ends & (rows.discount > 0)
            scored = np.isin(runs, runs[ends])
        after = self.online.critic(self.tensor(rows.next_observation[scored]))
        next_values[ends] = after.cpu().numpy()[ends[scored]]
        return outputs, values, next_values

    @torch.no_grad()
    def prepare(self, rows: Transitions) -> tuple[Rollout, dict[str, float]]:
        """Advantages and value targets, and what is reported of them."""
        online, observation = self.online, self.tensor(rows.observation)
        with self.autocast():
            outputs, values, next_values = self._score(rows)
        advantage = advantages(rows, values, next_values, self.settings.gae_lambda)
        returns = advantage + values
        self.require_finite({"critic_loss": float(np.mean(advantage**2))})
        explained = 1 - advantage.var() / returns.var() if returns.var() else 0
        report = {"value_mean": float(values.mean()), "explained_variance": float(explained)}
        if self.settings.normalize_values:
            self._returns.add(returns, RETURNS_KEPT)
            online.critic.rescale(self._returns.mean, self._returns.deviation)
        if self.settings.normalize_advantage and rows.rows > 1:
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        action = self.policy.head_actions(observation, self.tensor(rows.action))
        log_probability = online.head.log_probability(outputs, action)
        targets = (self.tensor(column.astype(np.float32)) for column in (advantage, returns))
        return Rollout(observation, action, log_probability, *targets), report

    def learn(self, batch: Rollout) -> dict[str, float]:
        """One step of the clipped surrogate and one of the critic, or one step of their sum."""
        online, settings, weight = self.online, self.settings, batch.weight
        with self.autocast():
            outputs, values = online(batch.observation)
        log_ratio = online.head.log_probability(outputs, batch.action) - batch.log_probability
        ratio, entropy = log_ratio.exp(), online.head.entropy(outputs)
        clipped = ratio.clamp(1 - settings.clip_param, 1 + settings.clip_param)
        surrogate = torch.minimum(ratio * batch.advantage, clipped * batch.advantage)
        actor_loss = -(weight * surrogate).mean() - settings.entropy_coef * entropy
        value_error = (values - batch.value_target) / online.critic.deviation
        critic_loss = settings.value_loss_coef * (weight * value_error.square()).mean()
        if settings.share_trunk:
            report = self.gradient_step("actor", actor_loss + critic_loss)
            report |= {"actor_loss": actor_loss.item(), "critic_loss": critic_loss.item()}
        else:
            report = self.gradient_step("critic", critic_loss)
            report |= self.gradient_step("actor", actor_loss)
        with torch.no_grad():
            return report | {
                "entropy": entropy.item(),
                "approx_kl": (ratio - 1 - log_ratio).mean().item(),
                "clip_fraction": (ratio != clipped).count_nonzero().item() / len(ratio),
            }

    def get_training_info(self) -> dict[str, Any]:
        return super().get_training_info() | {"buffer_size": len(self.buffer)}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "buffer": self.buffer.state_dict(),
            "scores": np.concatenate(self._scores) if self._scores else None,
            "returns": asdict(self._returns),
            "shuffle_rng": self._shuffle_rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self.buffer.load_state_dict(state["buffer"])
        self._scores = [] if state["scores"] is None else [state["scores"]]
        self._returns = RunningMoments(**state["returns"])
        self._shuffle_rng.bit_generator.state = state["shuffle_rng"]
