"""Turns a frozen battalion or brigade policy, of any origin, into the `Player` that plays Red.

Our own checkpoints carry a `player`, which reads views as it did in training. Any other object is
called with observations, in the way of wargames_training or of Stable-Baselines3.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from opencda_marl.contracts.contest import Player
from opencda_marl.contracts.world import View
from opencda_marl.errors import CheckpointError
from opencda_marl.worlds.wargames.battle import spec
from opencda_marl.worlds.wargames.battle.config import (
    BattalionConfig,
    BattleConfig,
    BrigadeConfig,
    DivisionConfig,
)
from opencda_marl.worlds.wargames.common.spec import PRIMITIVE_ACTION


class LockstepPlayer(Player):
    """A commander that decides whenever Blue does. A step also waits for its options to end."""


def battalion_player(policy: Any, config: BattleConfig) -> Player:
    """Red's battalions, each steered by the policy."""
    n_blue, n_red = config.sides
    _freeze(policy, "act")
    _require_size(policy, spec.battalion_size(n_blue + n_red), f"{n_red} against {n_blue}")
    ours = isinstance(getattr(policy, "player", None), Player)
    if (ours or _has_separate_actors(policy)) and policy.n_agents != n_red:
        raise CheckpointError(
            f"{_name(policy)} is for a side of {policy.n_agents} battalions, but Red has {n_red}"
        )
    if ours:
        return policy.player
    ticks = getattr(policy, "decision_ticks", 1)
    env = BattalionConfig(n_blue=n_red, n_red=n_blue, decision_ticks=ticks)
    return Player(env, ForeignBattalions(policy))


def brigade_player(policy: Any, config: DivisionConfig) -> Player:
    """Red's brigades, each led by the policy."""
    (n_blue, n_red), size = config.sides, config.red_per_brigade
    _freeze(policy, "predict")
    _require_size(policy, spec.brigade_size(size), f"a Red brigade of {size} battalions")
    if not isinstance(player := getattr(policy, "player", None), Player):
        player = Player(BrigadeConfig(), ForeignBrigades(policy, _frame(policy, config), size))
    army = {"n_blue": n_red, "n_red": n_blue, "n_brigades": config.red_brigades}
    options = {"temporal_ratio": config.temporal_ratio, "subordinates": None}
    return LockstepPlayer(player.env.model_copy(update=army | options), player.policy)


class ForeignBattalions:
    """`model.act(observations, deterministic=True)` gives actions and log-probabilities."""

    def __init__(self, model: Any) -> None:
        self.model = model
        # A torch module is given tensors of its weights' type, on their device.
        self._weight = next(iter(_weights(model)), None)

    def act(self, view: View) -> np.ndarray:
        rows, slots = view.feature("observation"), view.agent_ids
        if not _has_separate_actors(self.model):
            return self._actions(rows)
        actions = np.empty((len(rows), 3))
        for slot in np.unique(slots).tolist():
            actions[slots == slot] = self._actions(rows[slots == slot], agent_idx=slot)
        return actions

    def _actions(self, rows: Any, **actor: int) -> np.ndarray:
        if self._weight is not None:
            rows = self._weight.new_tensor(rows)
        actions = self.model.act(rows, deterministic=True, **actor)[0]
        actions = actions.numpy(force=True) if hasattr(actions, "numpy") else np.asarray(actions)
        if actions.size != 3 * len(rows):
            raise ValueError(
                f"{_name(self.model)} gave actions of shape {actions.shape}, not {len(rows), 3}"
            )
        if np.isnan(actions).any():
            raise ValueError(f"{_name(self.model)} gave a NaN action")
        # A Gaussian's mean may lie outside the bounds.
        return actions.reshape(-1, 3).clip(PRIMITIVE_ACTION.low, PRIMITIVE_ACTION.high)


@dataclass(frozen=True)
class ForeignBrigades:
    """`model.predict(observation, deterministic=True)` gives one brigade's options, and None."""

    model: Any
    frame: str
    battalions: int

    def act(self, view: View) -> np.ndarray:
        rows = view.feature(spec.OBSERVATION_IN_FRAME[self.frame])
        if getattr(self.model, "takes_batches", False):
            return self.model.predict(rows, deterministic=True)[0]
        answers = [self.model.predict(row, deterministic=True)[0] for row in rows]
        try:
            return spec.orders_action(self.battalions).public_to_world(answers)
        except ValueError as error:
            raise ValueError(f"{_name(self.model)}: {error}") from error


def _frame(policy: Any, config: DivisionConfig) -> str:
    if frame := getattr(policy, "bearing_frame", config.red_bearing_frame):
        return frame
    # `BrigadeEnv` marks its observation space. A model without that mark is wargames_training's.
    if hasattr(policy, "observation_space"):
        return getattr(policy.observation_space, "bearing_frame", "world")
    return config.bearing_frame


def _freeze(policy: Any, method: str) -> None:
    if not callable(getattr(policy, method, None)):
        raise TypeError(
            f"Red's policy needs the method {method}(), which a {type(policy).__name__} lacks; "
            "for a file, use the loaders in opencda_marl.core.marl.frozen"
        )
    # A Stable-Baselines3 model keeps its network under `policy`.
    for network in (policy, getattr(policy, "policy", policy)):
        for weight in _weights(network):
            weight.requires_grad_(False)
        if hasattr(network, "eval"):
            network.eval()


def _has_separate_actors(policy: Any) -> bool:
    return hasattr(policy, "n_agents") and not getattr(policy, "share_parameters", True)


def _weights(network: Any) -> list[Any]:
    return list(network.parameters()) if hasattr(network, "parameters") else []


def _require_size(policy: Any, size: int, who: str) -> None:
    space = getattr(policy, "observation_space", None)
    takes = getattr(policy, "obs_dim", size if space is None else space.shape[-1])
    if takes != size:
        raise CheckpointError(f"{_name(policy)} takes {takes} inputs, but {who} observes {size}")


def _name(policy: Any) -> str:
    return str(getattr(policy, "source", None) or "Red's policy")
