"""What every learner is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from opencda_marl.config import Config
from opencda_marl.core.marl.checkpoint_file import Checkpoint
from opencda_marl.core.marl.hardware import pick_device
from opencda_marl.core.seeding import Stream, generator
from opencda_marl.core.spec import ActionKind, WorldSpec
from opencda_marl.core.transitions import ObservationLayout, Transitions
from opencda_marl.errors import ConfigError, RunError


class BaseAlgorithm(ABC):
    """A policy that learns from packed rows.

    A subclass writes the batched methods. The per-agent methods are those with one row, so a
    caller's own loop and the trainer run the same code.
    """

    action_kinds: ClassVar[frozenset[ActionKind]]
    # Where the values that `update` and `get_training_info` report go in TensorBoard.
    tensorboard_tags: ClassVar[Mapping[str, str]] = {}

    def __init__(self, config: Config, layout: ObservationLayout, spec: WorldSpec) -> None:
        if spec.action.kind not in self.action_kinds:
            raise ConfigError(f"{config.MARL.algorithm} cannot take {spec.action.kind} actions")
        self.config = config
        self.layout = layout
        self.spec = spec
        self.gamma = config.MARL.settings.gamma
        self.device = pick_device(config.training.device)
        self.precision = "float32"
        self.timesteps = 0
        self.updates = 0
        self.episodes = 0
        self.progress = 0.0  # the share of its budget that a trainer has used
        self.exploration_rng = generator(config.training.seed, Stream.EXPLORATION)
        self._lives: dict[Hashable, int] = {}
        self._fresh_ids = count(-1, -1)  # negative, so never one of a world's

    # Batched

    @abstractmethod
    def act(self, observations: np.ndarray, *, explore: bool) -> np.ndarray:
        """[N, action size] actions in the learner's units."""

    @abstractmethod
    def remember(self, transitions: Transitions) -> None:
        """Keep what is needed of at most one transition for each agent."""

    @abstractmethod
    def updates_due(self) -> int:
        """How often the trainer should call `update` now."""

    @abstractmethod
    def update(self) -> dict[str, float]:
        """Learn once and return the losses; nothing while there is too little experience."""

    @abstractmethod
    def weights(self) -> dict[str, Any]:
        """What acting, or starting a new run from this one, needs."""

    @abstractmethod
    def load_weights(self, weights: Mapping[str, Any]) -> None: ...

    @property
    def warming_up(self) -> bool:
        """Whether experience should still come from another policy."""
        return False

    def observe(self, transitions: Transitions) -> None:
        self.timesteps += transitions.rows
        self.remember(transitions)

    def count_episode(self) -> None:
        """An episode has ended in one of the worlds."""
        self.episodes += 1

    def state_dict(self) -> dict[str, Any]:
        """All besides `weights` that carrying on exactly needs. Subclasses extend it."""
        return {
            "timesteps": self.timesteps,
            "updates": self.updates,
            "episodes": self.episodes,
            "exploration_rng": self.exploration_rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.timesteps, self.updates = state["timesteps"], state["updates"]
        self.episodes = state["episodes"]
        self.exploration_rng.bit_generator.state = state["exploration_rng"]

    def require_finite(self, quantities: Mapping[str, float]) -> None:
        """Call before an optimiser's step, so that bad numbers never reach the weights."""
        for name, value in quantities.items():
            if not math.isfinite(value):
                raise RunError(f"training diverged: {name} is {value} at update {self.updates + 1}")

    # One agent at a time, in public units (km/h at the intersection)

    def select_action(self, state: Any, training: bool = True) -> Any:
        """A float, or an array where the action is a vector."""
        actions = self.spec.action
        chosen = self.act(self.layout.row(state), explore=training)
        public = actions.to_world(chosen)[0] * actions.public_scale
        return public.item() if actions.size == 1 else public

    def store_transition(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        done: bool,
        truncated: bool = False,
        ticks: int | None = None,
        agent_id: Hashable = None,
    ) -> None:
        """`done` ends the agent's life; with `truncated` it was only cut off, and bootstraps.

        Give an `agent_id` where several agents' calls interleave.
        """
        if not math.isfinite(reward):
            raise ValueError(f"the reward is {reward}")
        if ticks is not None and ticks < 1:
            raise ValueError(f"a step lasts at least one tick; got {ticks}")
        actions = self.spec.action
        taken = actions.checked(np.reshape(action, (1, -1)) / actions.public_scale, rows=1)
        if agent_id not in self._lives:
            self._lives[agent_id] = next(self._fresh_ids)
        transition = Transitions.build(
            agent_id=np.array([self._lives[agent_id]]),
            observation=self.layout.row(state),
            action=actions.to_learner(taken),
            reward=np.array([reward]),
            next_observation=self.layout.row(next_state),
            terminated=np.array([bool(done) and not truncated]),
            truncated=np.array([bool(truncated)]),
            ticks=np.array([self.spec.decision_ticks if ticks is None else ticks]),
            gamma=self.gamma,
        )
        self.observe(transition)
        if done or truncated:
            del self._lives[agent_id]

    def reset_episode(self) -> None:
        """End a caller's episode: every life still open is cut off here."""
        self._lives.clear()
        self.count_episode()

    def get_training_info(self) -> dict[str, Any]:
        return {
            "algorithm": self.config.MARL.algorithm,
            "timesteps": self.timesteps,
            "updates": self.updates,
            "episodes": self.episodes,
            "warming_up": self.warming_up,
        }

    def save(self, path: str | Path) -> None:
        Checkpoint.of(self).write(Path(path))

    def load(self, path: str | Path) -> None:
        Checkpoint.read(Path(path)).restore(self)
