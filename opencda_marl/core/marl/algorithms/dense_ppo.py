"""The gradients of `MAPPO.learn` by hand, for discrete actions and small minibatches on a CPU.

Commanders take some hundred thousand steps on 64 rows each, where autograd costs several times
the arithmetic. `MARL.mappo.numpy_gradients` chooses this path, and the tests hold the two to the
same gradients.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from opencda_marl.config.algorithms import MAPPOConfig
from opencda_marl.contracts.spec import ActionKind, ActionSpec
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks import INPUT_GAIN, ValueNetwork
from opencda_marl.core.marl.networks.dense import DenseNetwork

MOST_ROWS, WIDEST_LAYER = 256, 128


class Gradient(NamedTuple):
    loss: float
    values: np.ndarray


def suits(layout: ObservationLayout, action: ActionSpec, settings: MAPPOConfig) -> bool:
    widest = max(*settings.hidden_dims, *(settings.critic_hidden_dims or (0,)))
    rows = (
        settings.n_steps / settings.num_mini_batch
        if settings.num_mini_batch
        else settings.batch_size
    )
    small = rows <= MOST_ROWS and widest <= WIDEST_LAYER
    alike = action.kind is ActionKind.DISCRETE and len(set(action.choices)) == 1
    plain = settings.share_policy and not settings.share_trunk and settings.update_share == 1
    flat = not layout.max_neighbours and not layout.mask_size and layout.choices is None
    return small and alike and plain and flat and settings.optimiser == "adam"


def same_figures(one: Mapping[str, float], other: Mapping[str, float]) -> bool:
    """Apart from rounding."""
    return one.keys() == other.keys() and all(
        math.isclose(one[name], other[name], rel_tol=1e-4, abs_tol=1e-5) for name in one
    )


class DensePPO:
    def __init__(self, actor: nn.Module, critic: ValueNetwork, settings: MAPPOConfig) -> None:
        self._actor, self._critic = DenseNetwork(actor), DenseNetwork(critic.layers)
        self._mean, self._deviation = critic.mean.numpy(), critic.deviation.numpy()
        self._ego_size = critic.encoder.layout.ego_size
        self._settings = settings

    def gradients(self, *batch: Tensor) -> tuple[Gradient, Gradient, dict[str, float]]:
        """Of the critic and of the actor, and what else a step reports."""
        observation, action, log_probability, advantage, target = (c.numpy() for c in batch)
        inputs = observation.copy()
        inputs[:, : self._ego_size] *= INPUT_GAIN
        ego = inputs[:, : self._ego_size]
        return self._of_critic(inputs, target), *self._of_actor(
            ego, action, log_probability, advantage
        )

    def _of_critic(self, inputs: np.ndarray, target: np.ndarray) -> Gradient:
        error = self._critic.forward(inputs)[:, 0] - (target - self._mean) / self._deviation
        weight = self._settings.value_loss_coef / len(error)
        slope = 2 * weight * error[:, None]
        return Gradient(weight * float(error @ error), self._critic.backward(slope))

    def _of_actor(
        self, ego: np.ndarray, action: np.ndarray, played: np.ndarray, advantage: np.ndarray
    ) -> tuple[Gradient, dict[str, float]]:
        rows, clip, bonus = len(action), self._settings.clip_param, self._settings.entropy_coef
        # [choices, entries, rows], as NumPy reduces a leading axis fastest.
        logs = self._actor.forward(ego).reshape(*action.shape, -1).T.copy()
        logs -= logs.max(axis=0)
        logs -= np.log(np.exp(logs).sum(axis=0))
        chances, taken = np.exp(logs), np.arange(len(logs))[:, None, None] == action.T
        entropies = -(chances * logs).sum(axis=0)
        log_ratio = (logs * taken).sum(axis=(0, 1)) - played
        ratio = np.exp(log_ratio)
        clipped = np.minimum(np.maximum(ratio, 1 - clip), 1 + clip)
        gain, clipped_gain = ratio * advantage, clipped * advantage
        slope = (gain * (gain <= clipped_gain)) * (chances - taken)
        slope += bonus * chances * (logs + entropies)
        entropy = float(entropies.sum()) / rows
        loss = -float(np.minimum(gain, clipped_gain).sum()) / rows - bonus * entropy
        return Gradient(loss, self._actor.backward(slope.T.reshape(rows, -1) / rows)), {
            "entropy": entropy,
            "approx_kl": float((ratio - 1 - log_ratio).sum()) / rows,
            "clip_fraction": np.count_nonzero(ratio != clipped) / rows,
        }
