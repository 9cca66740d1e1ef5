"""What every learner is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from itertools import count
from typing import Any, ClassVar, NamedTuple

import numpy as np

from opencda_marl.config import Config
from opencda_marl.config.algorithms import AlgorithmConfig, PerAgentConfig
from opencda_marl.contracts.spec import ActionKind, WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout, Transitions
from opencda_marl.core.marl.algorithms.own_files import load_from_files, saved_files
from opencda_marl.core.marl.hardware import pick_device
from opencda_marl.errors import ConfigError, RunError
from opencda_marl.support.seeding import Stream, generator


class Decision(NamedTuple):
    """What acting computed for some agents. It comes back to the learner with their transitions."""

    observations: np.ndarray
    actions: np.ndarray  # in the learner's units
    choices: np.ndarray | None = None  # what the policy chose; None if someone else acted
    scores: np.ndarray | None = None  # network outputs that learning would otherwise compute again


class BaseAlgorithm(ABC):
    """A learner. The seven abstract methods serve one agent at a time, and are enough to train.

    The trainer calls the batched methods, which here fall back on those seven. `BatchedAlgorithm`
    works the other way round.
    """

    Settings: ClassVar[type[AlgorithmConfig]] = PerAgentConfig
    action_kinds: ClassVar[frozenset[ActionKind]] = frozenset(ActionKind)
    # Where the values that `update` and `get_training_info` report go in TensorBoard.
    tensorboard_tags: ClassVar[Mapping[str, str]] = {}

    def __init__(self, config: Config, layout: ObservationLayout, spec: WorldSpec) -> None:
        if spec.action.kind not in self.action_kinds:
            raise ConfigError(
                f"{config.MARL.algorithm} cannot take {spec.action.kind} actions, "
                f"which {config.env.name} has"
            )
        self.config = config
        self.settings: Any = config.MARL.settings
        self.gamma: float = self.settings.gamma
        self.layout = layout
        self.spec = spec
        self.state_dim = layout.size
        self.action_dim = spec.action.size
        self.device = pick_device(config.training.device)
        self.precision = "float32"
        self.timesteps = 0
        self.updates = 0
        self.episodes = 0
        self.progress = 0.0  # the share of its budget that a trainer had used at the last update
        self.exploration_rng = generator(config.training.seed, Stream.EXPLORATION)
        self._lives: dict[Hashable, int] = {}
        self._fresh_ids = count(-1, -1)  # negative, so they never clash with a world's
        self._timesteps_to_learn_from = 0

    # One agent at a time. States are scaled rows; actions are public (km/h at the intersection).

    @abstractmethod
    def select_action(self, state: Any, training: bool = True) -> Any:
        """A number, or an array where the action is a vector."""

    @abstractmethod
    def store_transition(
        self, state: Any, action: Any, reward: float, next_state: Any, done: bool
    ) -> None:
        """`done` means that nothing follows; a time limit is not that."""

    @abstractmethod
    def update(self) -> dict[str, float]:
        """Learn once and return the losses; nothing while there is too little experience."""

    @abstractmethod
    def reset_episode(self) -> None: ...

    @abstractmethod
    def get_training_info(self) -> dict[str, Any]: ...

    @abstractmethod
    def save(self, path: str) -> None: ...

    @abstractmethod
    def load(self, path: str) -> None: ...

    # Batched, in the learner's units

    def act(self, observations: np.ndarray, *, explore: bool) -> np.ndarray:
        """[N, action size] actions."""
        chosen = [self.select_action(row, explore) for row in observations]
        try:
            return self.spec.action.from_public(chosen)
        except ValueError as error:
            raise RunError(f"{self.config.MARL.algorithm}: {error}") from error

    def make_decision(self, observations: np.ndarray) -> Decision:
        """Act with exploration, for the trainer."""
        return Decision(observations, self.act(observations, explore=True))

    def remember(self, transitions: Transitions) -> None:
        """Keep what is needed of at most one transition for each agent."""
        self._timesteps_to_learn_from += transitions.rows
        for state, action, reward, next_state, discount, *_ in zip(*transitions, strict=True):
            public = self.spec.action.to_public(action)
            self.store_transition(state, public, float(reward), next_state, bool(discount == 0))

    def terms_of(self, rows: Any) -> dict[str, Any]:
        """Of `Transitions` or a `Batch`: each reward term and cost by name, before its weight."""
        return dict(zip(self.spec.reward_terms, rows.terms.T, strict=True))

    def updates_due(self) -> int:
        """How often the trainer should call `update` now."""
        due, self._timesteps_to_learn_from = divmod(
            self._timesteps_to_learn_from, self.settings.train_freq
        )
        return due

    def end_episode(self) -> None:
        """An episode has ended in one of the trainer's worlds."""
        episodes = self.episodes
        self.reset_episode()
        self.episodes = episodes + 1  # whether or not the subclass counts them too

    def weights(self) -> dict[str, Any]:
        """What is needed to act, or to start a new run from this one."""
        return saved_files(self.save)

    def load_weights(self, weights: Mapping[str, Any]) -> None:
        load_from_files(self.load, weights)

    def saved_policy(self) -> dict[str, Any]:
        """The part of a checkpoint that is kept even if the run cannot resume from it."""
        return self.weights()

    def load_policy(self, saved: Mapping[str, Any]) -> None:
        self.load_weights(saved)

    @property
    def warming_up(self) -> bool:
        """Whether experience should still come from another policy."""
        return False

    def observe(self, transitions: Transitions, decision: Decision | None = None) -> None:
        """Count and keep what followed a `decision`, or actions that the caller chose."""
        if not transitions.terms.size:  # the caller gave none, and a buffer has one width
            shape = transitions.rows, len(self.spec.reward_terms)
            transitions = transitions._replace(terms=np.zeros(shape, np.float32))
        self.timesteps += transitions.rows
        self.remember(transitions)

    def observe_one(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        done: bool,
        truncated: bool,
        ticks: int | None,
        agent_id: Hashable,
        terms: Mapping[str, float] | None = None,
    ) -> None:
        """A caller's own transition, checked and passed on as a batch of one."""
        if not math.isfinite(reward):
            raise ValueError(f"the reward is {reward}")
        if ticks is not None and ticks < 1:
            raise ValueError(f"a step lasts at least one tick; got {ticks}")
        if self.layout.has_links:
            raise ValueError("cars that talk learn together, so train them with opencda_marl.train")
        terms = terms or {}
        if missing := [name for name in self.spec.costs if name not in terms]:
            raise ValueError(f"pass the costs too, as in terms={{'{missing[0]}': 0.0}}")
        if agent_id not in self._lives:
            self._lives[agent_id] = next(self._fresh_ids)
        transition = Transitions.build(
            agent_id=np.array([self._lives[agent_id]]),
            observation=self.layout.row(state),
            action=self.spec.action.from_public([action]),
            reward=np.array([reward]),
            next_observation=self.layout.row(next_state),
            terminated=np.array([bool(done)]),
            truncated=np.array([bool(truncated) and not done]),
            ticks=np.array([self.spec.decision_ticks if ticks is None else ticks]),
            gamma=self.gamma,
            terms=np.array([[terms.get(name, 0.0) for name in self.spec.reward_terms]]),
        )
        self.observe(transition)
        if done or truncated:
            del self._lives[agent_id]

    def state_dict(self) -> dict[str, Any]:
        """What an exact resume needs besides `weights`. Subclasses extend it."""
        return {
            "timesteps": self.timesteps,
            "updates": self.updates,
            "episodes": self.episodes,
            "progress": self.progress,
            "unlearnt": self._timesteps_to_learn_from,
            "exploration_rng": self.exploration_rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.timesteps, self.updates = state["timesteps"], state["updates"]
        self.episodes, self.progress = state["episodes"], state["progress"]
        self._timesteps_to_learn_from = state["unlearnt"]
        self.exploration_rng.bit_generator.state = state["exploration_rng"]

    def require_finite(self, quantities: Mapping[str, float]) -> None:
        """Call before an optimiser's step, so that bad numbers never reach the weights."""
        for name, value in quantities.items():
            if not math.isfinite(value):
                raise RunError(f"training diverged: {name} is {value} at update {self.updates + 1}")
