"""Red: a script, a frozen battalion policy, or a frozen brigade policy.

A frozen policy arrives as an object, so that this package needs no torch.
"""

from typing import Any

import numpy as np

from opencda_marl.errors import CheckpointError
from opencda_marl.worlds.wargames.battle.command.options import default_options
from opencda_marl.worlds.wargames.battle.command.orders import Playbook
from opencda_marl.worlds.wargames.battle.config import BattleConfig, DivisionConfig
from opencda_marl.worlds.wargames.battle.field import Battlefield, Controller, steer
from opencda_marl.worlds.wargames.battle.spec import (
    PRIMITIVE_ACTION,
    battalion_size,
    brigade_size,
    orders_action,
)


class ScriptedRed(Controller):
    def begin(self, field: Battlefield) -> None:
        field.red["behaviour"], field.red["ticks_left"] = field.battles["script"][:, None], 0


class FrozenBattalions(Controller):
    """`policy.act(observations, deterministic=True)` gives actions and log-probabilities."""

    def __init__(self, policy: Any, config: BattleConfig) -> None:
        self.policy = _frozen(policy, "act")
        self.pause_every = getattr(policy, "decision_ticks", 1)
        n_blue, n_red = config.sides
        _require_size(policy, battalion_size(n_blue + n_red), f"{n_red} against {n_blue}")
        own, enemies = getattr(policy, "sides", (None, None))
        if own not in (None, n_red) or enemies not in (None, n_blue):
            raise CheckpointError(
                f"{_name(policy)} is for a side of {own} battalions, but Red has {n_red}"
            )

    def begin(self, field: Battlefield) -> None:
        field.red["ticks_left"] = 0

    def resume(self, field: Battlefield, underway: np.ndarray) -> None:
        due = np.flatnonzero(underway & (field.battles["tick"] % self.pause_every == 0))
        if not len(due):
            return
        observations = field.situation(due).swapped().every_battalion()
        # A Gaussian's mean may lie outside the bounds.
        actions = np.clip(self._decide(observations), PRIMITIVE_ACTION.low, PRIMITIVE_ACTION.high)
        if np.isnan(actions).any():
            raise ValueError(f"{_name(self.policy)} gave a NaN action")
        steer(field.red, due, actions)

    def _decide(self, observations: np.ndarray) -> np.ndarray:
        """[worlds, battalions, 3]."""
        if hasattr(self.policy, "act_for_sides"):
            return self.policy.act_for_sides(observations)
        rows: Any = observations.reshape(-1, observations.shape[2])
        for weight in _weights(self.policy)[:1]:
            rows = weight.new_tensor(rows)
        actions = np.array(self.policy.act(rows, deterministic=True)[0].tolist())
        if actions.size != 3 * len(rows):
            raise ValueError(
                f"{_name(self.policy)} gave actions of shape {actions.shape}, not {len(rows), 3}"
            )
        return actions.reshape(*observations.shape[:2], 3)


class FrozenBrigades(Controller):
    """`policy.predict(observation, deterministic=True)` gives one brigade's options, and None.

    Red decides when Blue does, and the step waits for the orders of both.
    """

    def __init__(self, policy: Any, config: DivisionConfig) -> None:
        self.policy = _frozen(policy, "predict")
        size = config.red_per_brigade
        _require_size(policy, brigade_size(size), f"a Red brigade of {size} battalions")
        self._brigades = config.red_brigades
        self._frame = _bearing_frame(policy, config)
        self._action = orders_action(size)
        self._playbook = Playbook(default_options(config.temporal_ratio, config.sides[1]))

    def begin(self, field: Battlefield) -> None:
        observations = field.situation().swapped().brigades(self._brigades, self._frame)
        rows = observations.reshape(-1, observations.shape[2])
        if getattr(self.policy, "takes_batches", False):
            choices = self.policy.predict(rows, deterministic=True)[0]
        else:
            answers = [self.policy.predict(row, deterministic=True)[0] for row in rows]
            try:
                choices = self._action.public_to_world(answers).astype(np.int64)
            except ValueError as error:
                raise ValueError(f"{_name(self.policy)}: {error}") from error
        self._playbook.give(field.red, choices.reshape(field.red.shape))


def _bearing_frame(policy: Any, config: DivisionConfig) -> str:
    if frame := getattr(policy, "bearing_frame", config.red_bearing_frame):
        return frame
    if hasattr(policy, "observation_space"):  # a model, which is foreign unless our space marks it
        return getattr(policy.observation_space, "bearing_frame", "world")
    return config.bearing_frame


def _frozen(policy: Any, method: str) -> Any:
    """In place. A Stable-Baselines3 model keeps its network under `policy`."""
    if not callable(getattr(policy, method, None)):
        raise TypeError(
            f"Red's policy needs the method {method}(), which a {type(policy).__name__} lacks; "
            "for a file, use the loaders in opencda_marl.core.marl.frozen"
        )
    for network in (policy, getattr(policy, "policy", policy)):
        for weight in _weights(network):
            weight.requires_grad_(False)
        if hasattr(network, "eval"):
            network.eval()
    return policy


def _weights(network: Any) -> list[Any]:
    return list(network.parameters()) if hasattr(network, "parameters") else []


def _require_size(policy: Any, size: int, who: str) -> None:
    space = getattr(policy, "observation_space", None)
    takes = getattr(policy, "obs_dim", size if space is None else space.shape[-1])
    if takes != size:
        raise CheckpointError(f"{_name(policy)} takes {takes} inputs, but {who} observes {size}")


def _name(policy: Any) -> str:
    return str(getattr(policy, "source", None) or "Red's policy")
