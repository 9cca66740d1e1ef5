"""Each algorithm's action without exploration, from scaled rows to the environment's units."""

import copy
from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from opencda_marl.contracts.spec import ActionKind
from opencda_marl.core.marl.algorithms.dqn import DQN
from opencda_marl.core.marl.algorithms.mappo import MAPPO
from opencda_marl.core.marl.algorithms.neural import NeuralAlgorithm
from opencda_marl.core.marl.algorithms.sac import SAC
from opencda_marl.core.marl.algorithms.td3 import TD3
from opencda_marl.core.marl.export.padded import PaddedEncoder
from opencda_marl.core.marl.networks.actors import FORBIDDEN, ByRole
from opencda_marl.core.marl.networks.choice_scorer import ChoiceScorer


class Greedy(nn.Module):
    """A subclass gives the action in the world's units."""

    def __init__(self, algorithm: NeuralAlgorithm) -> None:
        super().__init__()
        self.spec, self.layout, self.settings = algorithm.spec, algorithm.layout, algorithm.settings
        self.low, self.high = _constant(self.spec.action.low), _constant(self.spec.action.high)
        changes = getattr(self.settings, "speed_changes_mps", None)
        self.changes = (
            _constant(changes) if changes and self.layout.controlled is not None else None
        )

    def forward(self, rows: Tensor, allowed: Tensor | None, role: Tensor | None) -> Tensor:
        action, actions = self.spec.action, self.in_world_units(rows, allowed, role)
        if action.kind is ActionKind.CONTINUOUS:
            return actions * action.public_scale
        return actions[:, 0].long() if action.size == 1 else actions.long()

    @abstractmethod
    def in_world_units(
        self, rows: Tensor, allowed: Tensor | None, role: Tensor | None
    ) -> Tensor: ...

    def within_bounds(self, shares: Tensor) -> Tensor:
        return self.low + (shares + 1) / 2 * (self.high - self.low)

    def changed_speed(self, rows: Tensor, changes: Tensor) -> Tensor:
        (scale,) = self.spec.features[str(self.spec.controlled_feature)].columns
        share = (rows[:, self.layout.controlled, None] + 1) / 2
        return (scale.low + share * (scale.high - scale.low) + changes).clamp(self.low, self.high)


class _ActorCritic(Greedy):
    def __init__(self, algorithm: TD3 | SAC) -> None:
        super().__init__(algorithm)
        self.actor = nn.Sequential(PaddedEncoder(algorithm.online.encoder), algorithm.online.actor)
        self.gain = algorithm.settings.actor_gain if isinstance(algorithm, TD3) else 1

    def in_world_units(self, rows: Tensor, allowed: Tensor | None, role: Tensor | None) -> Tensor:
        shares = (self.gain * self.actor(rows)[:, : self.spec.action.size]).tanh()
        if self.changes is None:
            return self.within_bounds(shares)
        least, most = self.changes
        return self.changed_speed(rows, least + (shares + 1) / 2 * (most - least))


class _QNetwork(Greedy):
    def __init__(self, algorithm: DQN) -> None:
        super().__init__(algorithm)
        self.values, choices = _padded(algorithm.online), algorithm.choices
        self.levels = _constant(self.spec.action.to_world(choices.actions(np.arange(len(choices)))))

    def in_world_units(self, rows: Tensor, allowed: Tensor | None, role: Tensor | None) -> Tensor:
        return self.levels[_masked(self.values(rows), allowed).argmax(dim=1)]


class _Actor(Greedy):
    def __init__(self, algorithm: MAPPO) -> None:
        super().__init__(algorithm)
        actor, self.head = algorithm.online.actor, algorithm.online.head
        self.actors = nn.ModuleList(map(_padded, actor if isinstance(actor, ByRole) else [actor]))

    def in_world_units(self, rows: Tensor, allowed: Tensor | None, role: Tensor | None) -> Tensor:
        outputs, *others = (actor(rows) for actor in self.actors)
        for place, own in enumerate(others, 1):
            outputs = own.where(role == place, outputs)
        if self.changes is not None:
            chances = (outputs + self.head.bias).softmax(dim=1)
            return (chances * self.changed_speed(rows, self.changes)).sum(dim=1, keepdim=True)
        chosen = self.head.choose(_masked(outputs, allowed), None)
        if self.spec.action.kind is ActionKind.CONTINUOUS:
            return self.within_bounds(chosen)
        return self.low + self._relabelled(rows, chosen)

    def _relabelled(self, rows: Tensor, chosen: Tensor) -> Tensor:
        if not (self.spec.relabelling and self.layout.labels):
            return chosen
        labels = rows[:, self.layout.labels]
        chosen = chosen.gather(1, (labels[:, :-1, None] > labels[:, None, :-1]).sum(dim=2))
        reflected = torch.tensor(self.spec.relabelling.reflected_choices)[chosen]
        return reflected.where(labels[:, -1:] > 0, chosen)


_GRAPHS: dict[type, Any] = {TD3: _ActorCritic, SAC: _ActorCritic, DQN: _QNetwork, MAPPO: _Actor}


def greedy_graph(algorithm: object) -> Greedy | None:
    """None unless it is one of the neural algorithms, or a subclass."""
    return next(
        (make(algorithm) for kind, make in _GRAPHS.items() if isinstance(algorithm, kind)), None
    )


def _padded(network: Any) -> nn.Module:
    if isinstance(network, ChoiceScorer):
        scorer = copy.deepcopy(network)
        scorer.add_module("encoder", PaddedEncoder(scorer.encoder))
        return scorer
    encoder, layers = network
    return nn.Sequential(PaddedEncoder(encoder), layers)


def _masked(scores: Tensor, allowed: Tensor | None) -> Tensor:
    return scores if allowed is None else scores.where(allowed != 0, FORBIDDEN)


def _constant(values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
