"""From what a policy chooses to the action that the world takes, in the learner's units."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from opencda_marl.config import Config
from opencda_marl.contracts.spec import ActionKind, ActionSpec, Relabelling, WorldSpec
from opencda_marl.errors import ConfigError


class ActionMap:
    """In this base class, the choice is the action itself."""

    def __call__(self, observations: Tensor, choices: Tensor) -> Tensor:
        return choices

    def nearest_choices(self, observations: Tensor, actions: Tensor) -> Tensor:
        """For actions that someone else chose: a warm-up driver, or the caller's own loop."""
        return actions


class Menu(ActionMap):
    """The base of the maps whose choice is an index."""

    size: int

    @property
    def choices(self) -> ActionSpec:
        return ActionSpec(ActionKind.DISCRETE, (0,), (self.size - 1,))


class Levels(Menu):
    """The choice is the index of a discrete action or, where the action is a speed, of a level."""

    def __init__(self, action: ActionSpec, speeds_mps: Sequence[float], config: Config) -> None:
        refusal = f"{config.MARL.algorithm} cannot take {{}} actions, which {config.env.name} has"
        if action.size > 1:
            raise ConfigError(refusal.format(f"{action.kind} vector"))
        if action.kind is ActionKind.DISCRETE:
            actions = np.arange(action.choices[0])
        elif action.unit == "m/s":
            actions = action.to_learner(np.array(speeds_mps)[:, None])[:, 0]
        else:
            raise ConfigError(refusal.format(action.kind))
        self._actions, self.size = torch.from_numpy(actions), len(actions)

    def __call__(self, observations: Tensor, choices: Tensor) -> Tensor:
        return self._actions.to(choices.device)[choices]

    def nearest_choices(self, observations: Tensor, actions: Tensor) -> Tensor:
        return (actions - self._actions).abs().argmin(dim=1, keepdim=True)


class SpeedChange(ActionMap):
    """The base of the maps whose choice is a change of the agent's own speed.

    Holding the speed is then one choice, and not a function that the network has to learn.
    """

    def __init__(
        self, changes_mps: Sequence[float], speed: tuple[str, int], spec: WorldSpec
    ) -> None:
        """`speed` is the name of the feature that shows it, and its column."""
        self._changes, self._column = tuple(changes_mps), speed[1]
        (self._speeds,) = spec.features[speed[0]].columns
        (self._lowest,), (self._highest,) = spec.action.low, spec.action.high

    def _speed(self, observations: Tensor) -> Tensor:
        share = (_double(observations[:, self._column, None]) + 1) / 2
        return self._speeds.low + share * (self._speeds.high - self._speeds.low)

    def _action(self, target_mps: Tensor) -> Tensor:
        share = (target_mps - self._lowest) / (self._highest - self._lowest)
        return (2 * share - 1).clamp(-1, 1).float()


class SpeedRange(SpeedChange):
    """The choice runs from -1, the first of two changes, to 1, the second."""

    def __call__(self, observations: Tensor, choices: Tensor) -> Tensor:
        least, most = self._changes
        change = least + (most - least) / 2 * (_double(choices) + 1)
        return self._action(self._speed(observations) + change)

    def nearest_choices(self, observations: Tensor, actions: Tensor) -> Tensor:
        least, most = self._changes
        target = self._lowest + (actions.double() + 1) / 2 * (self._highest - self._lowest)
        change = target - self._speed(observations)
        return (2 / (most - least) * (change - least) - 1).clamp(-1, 1).float()


class SpeedSteps(SpeedChange, Menu):
    """The choice is the index of a change."""

    def __init__(
        self, changes_mps: Sequence[float], speed: tuple[str, int], spec: WorldSpec
    ) -> None:
        super().__init__(changes_mps, speed, spec)
        self.size = len(changes_mps)

    def all_actions(self, observations: Tensor) -> Tensor:
        """[N, changes]: the action that each choice gives."""
        speed = self._speed(observations)
        return self._action(speed + speed.new_tensor(self._changes))

    def __call__(self, observations: Tensor, choices: Tensor) -> Tensor:
        speed = self._speed(observations)
        return self._action(speed + speed.new_tensor(self._changes)[choices])

    def nearest_choices(self, observations: Tensor, actions: Tensor) -> Tensor:
        return (self.all_actions(observations) - actions).abs().argmin(dim=1, keepdim=True)


class Relabelled(ActionMap):
    """The choices are in the order, and in the reflection, of a world's `Relabelling`."""

    def __init__(self, relabelling: Relabelling, label_columns: slice) -> None:
        self._reflected, self._columns = relabelling.reflected_choices, label_columns

    def __call__(self, observations: Tensor, choices: Tensor) -> Tensor:
        labels = observations[:, self._columns]
        ranks = (labels[:, :-1, None] > labels[:, None, :-1]).sum(dim=2)
        return self._reflect(labels, choices.gather(1, ranks))

    def nearest_choices(self, observations: Tensor, actions: Tensor) -> Tensor:
        labels = observations[:, self._columns]
        return self._reflect(labels, actions.gather(1, labels[:, :-1].argsort()))

    def _reflect(self, labels: Tensor, choices: Tensor) -> Tensor:
        return choices.new_tensor(self._reflected)[choices].where(labels[:, -1:] > 0, choices)


def _double(values: Tensor) -> Tensor:
    """In float64, as worlds compute. Exported models stay in float32, which every runtime has."""
    return values if torch.compiler.is_compiling() else values.double()
