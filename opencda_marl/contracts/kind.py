"""What a family of worlds answers about itself, so that nothing else asks which world it has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from opencda_marl.contracts.drivers import random_policy
from opencda_marl.contracts.exports import ModelInput
from opencda_marl.contracts.reports import Appendix, Axis, Breakdown, Details, Suggestion
from opencda_marl.contracts.sections import WorldConfig
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.teams import team_by_name
from opencda_marl.contracts.views import RecordsView
from opencda_marl.contracts.world import Episode, Policy, World
from opencda_marl.errors import InputError

if TYPE_CHECKING:
    from opencda_marl.contracts.recording import Recording

Mix = Mapping[str, Sequence[Any]]
MAX_EVALUATION_WORLDS = 256


@dataclass(frozen=True)
class Purpose:
    """What a world is built for."""

    training: bool = False  # training aids are allowed, and results are not reported
    mix: Mix = field(default_factory=dict)  # `env` values to draw anew for each episode
    # In a contest, the loaded forms of the checkpoints that the config names.
    opponent: Any = None
    subordinates: Any = None
    validation: bool = False  # it is played often, to choose among checkpoints


class Problem(NamedTuple):
    key: str  # as in `env.flows`
    cause: str  # the rest of a sentence that begins with the key


class Demand(NamedTuple):
    key: tuple[str, ...]  # the setting to lower
    amount: float
    limit: int
    of: str


class Uses(NamedTuple):
    """What a config's policy reads of its world."""

    features: Sequence[str] = ()
    context_features: Sequence[str] = ()
    driver: str | None = None


class Requirement(NamedTuple):
    """An `env` key must rise to a value, for the sake of something that the config names."""

    key: str
    value: Any
    needed_by: str  # as in "the feature gap_wait"
    optional: tuple[str, ...] = ()  # the `env` key that names it, where the policy could do without


class WorldKind(ABC):
    """An instance stands for one `env` section. Only `build` has to be written.

    Everything but `build`, `driver` and `recording` should be quick, and import no kernels.
    """

    Config: ClassVar[type[WorldConfig]] = WorldConfig
    drivers: ClassVar[tuple[str, ...]] = ("random",)  # the rule-based policies, by name
    drivers_limit: ClassVar[str] = "is a driver of another world"
    has_replay: ClassVar[bool] = False
    report_note: ClassVar[str] = ""  # stands under the report's table

    # The roles of some `env` keys. A key in an inner section is dotted.
    policy_keys: ClassVar[tuple[str, ...]] = ()  # each policy of a comparison keeps its own
    shaping_keys: ClassVar[tuple[str, ...]] = ()  # they guide learning, and leave the task alone
    inherited_keys: ClassVar[tuple[str, ...]] = ()  # loaded weights bring their own
    trained_defaults: ClassVar[tuple[str, ...]] = ()  # a test keeps them, unless the user sets them
    site_keys: ClassVar[tuple[str, ...]] = ()  # each config file of a comparison keeps its own
    input_files: ClassVar[tuple[str, ...]] = ()  # sent to a cluster with the run
    local_keys: ClassVar[tuple[str, ...]] = ()  # never taken from a checkpoint from elsewhere
    longest_keys: ClassVar[tuple[str, ...]] = ()  # a comparison takes the greatest of any policy
    # Groups of whole keys, of which a config can use only one.
    alternatives: ClassVar[tuple[tuple[str, ...], ...]] = ()
    dependent_keys: ClassVar[Mapping[str, str]] = {}  # cleared when the other key changes

    def __init__(self, env: Any) -> None:
        self.env = env

    @property
    def incidental_keys(self) -> tuple[str, ...]:
        """The `env` keys that may change when a run is resumed."""
        return ()

    @classmethod
    def sections(cls) -> Mapping[str, type[WorldConfig]]:
        """Of a built-in kind, the schema for each `env.name` that it answers to."""
        return {cls.Config.model_fields["name"].default: cls.Config}

    # Building

    @abstractmethod
    def build(self, purpose: Purpose) -> World:
        """A world of `self.env.num_worlds` copies."""

    @cached_property
    def spec(self) -> WorldSpec:
        one = type(self)(self.env.model_copy(update={"num_worlds": 1}))
        with closing(one.build(Purpose())) as world:
            return world.spec

    def driver(self, name: str, world: World | None, seed: int) -> Policy:
        """One of `drivers`. It may read the `world` that it drives in."""
        return random_policy(self.spec, seed)

    def changes_for(self, driver: str) -> dict[str, Any]:
        """The `env` keys that a driver needs changed from those of a learner."""
        return {}

    # Checking a config before anything is built

    def problems(self, trains: bool, mix: Mix) -> Iterator[Problem]:
        """What the schema alone cannot see."""
        return iter(())

    @property
    def unused_keys(self) -> Mapping[str, str]:
        """Whole keys that have no effect here, each with the key that overrides it."""
        return {}

    def requirement(self, uses: Uses) -> Requirement | None:
        """The greatest that this `env` does not meet. It is raised, unless the user set it."""
        return None

    def requirement_of(self, trained_env: Mapping[str, Any]) -> Requirement | None:
        """The same, for weights that were trained in that `env`."""
        return None

    def demands(self, observation_size: int, mix: Mix) -> Iterator[Demand]:
        """Sizes that are refused above a limit."""
        return iter(())

    def without_server(self) -> dict[str, Any] | None:
        """The `env` changes with which `check` builds the world alone; None if it cannot."""
        return None if self.exclusive else {}

    def named_files(self) -> list[str]:
        """The files that the world reads. They are part of a run's identity."""
        return [file for key in self.input_files if (file := getattr(self.env, key, None))]

    def findings(self) -> Iterator[str]:
        """What `check` reports of the files that the config names."""
        return iter(())

    @property
    def agents_per_episode(self) -> float:
        """Roughly; 0 if that is not known."""
        return 0

    def agents_at_once(self, mix: Mix) -> float:
        """Roughly, in all the copies that train together. Only a very small number matters."""
        return math.inf

    @property
    def usual_episodes(self) -> int | None:
        """For a test, where episodes are too long for the default of `evaluation.episodes`."""
        return None

    @property
    def repeats_one_episode(self) -> bool:
        """Whether all episodes are the same, and so are one sample."""
        return False

    @property
    def most_worlds(self) -> int:
        """The copies that an evaluation may run side by side."""
        return MAX_EVALUATION_WORLDS

    @property
    def has_one_copy(self) -> bool:
        """Whether validation has to take turns with training in the same, single copy."""
        return False

    @property
    def needs_every_core(self) -> bool:
        """Whether it runs in other processes, from which a learner's idle threads would take."""
        return False

    @property
    def exclusive(self) -> bool:
        """Whether only one run at a time can have the world, as with a single server."""
        return False

    @property
    def needs_trial(self) -> bool:
        """Whether `check` should play the world to see that it keeps its contract."""
        return True

    # Comparing and showing

    @property
    def title(self) -> str:
        return self.env.name

    @property
    def arena(self) -> Hashable:
        """Policies can be compared only if this is equal."""
        return self.env.name

    def shared_keys(self, other: WorldConfig) -> set[str] | None:
        """The keys to take from another policy's scenario; None if the two cannot be compared."""
        if self.env.name != other.name:
            return None
        return type(self.env).model_fields.keys() - {"name", "num_worlds", *self.policy_keys}

    def equal_terms(self, envs: Sequence[Any], insisted: Collection[str]) -> dict[str, Any]:
        """The `env` changes that a fair comparison needs. `insisted` are the user's whole keys."""
        return {}

    @property
    def shield(self) -> bool | None:
        """Whether a safety filter overrides actions; None in a world that has none."""
        return None

    @property
    def knowledge(self) -> Mapping[str, str]:
        """The `policy_keys` that say what agents may know. Reports state them for each policy."""
        return {}

    def driven_by(self, driver: str) -> str:
        """Whose result it is when the config names that driver."""
        return driver

    def axis(self) -> Axis | None:
        return None

    def along_axis(self, axis: Axis, value: Any) -> dict[str, Any]:
        """The `env` keys to change for one of its values."""
        return {axis.key: value, **axis.also}

    def breakdown(self) -> Breakdown | None:
        return None

    def details(self, episodes: Sequence[Episode], driver: str | None) -> Details:
        """What a test of a driver, or else of a learner, found beyond the metrics."""
        return Details()

    def appendix(self, details: Mapping[str, Details]) -> Appendix | None:
        """Further parts of a comparison's report, from each policy's details."""
        return None

    def recording(self, world: World) -> "Recording":
        """Of a world with one copy. A kind that has this also sets `has_replay`."""
        raise NotImplementedError

    @property
    def first_preset(self) -> str | None:
        """A preset that trains in this world."""
        return None

    @property
    def baselines(self) -> Sequence[str]:
        """The drivers that are worth comparing a policy with."""
        return self.drivers

    def suggestions(self, features: Sequence[str], trained: Path | None) -> Iterator[Suggestion]:
        """For a policy on these features. `trained` is its file, if it has just been trained."""
        yield Suggestion("Other test episodes", ["evaluation.seed=1"])

    @property
    def record_file(self) -> str | None:
        """A file that the config asks a test to leave. A kind that has one writes `test_record`."""
        return None

    def test_record(self, world: World, seed: int) -> bytes:
        raise NotImplementedError

    def export(self) -> tuple[str, dict[str, bytes]]:
        """Files for other programs: their shared stem, and their content by suffix."""
        raise InputError(f"only the intersection has roads, and this world is {self.env.name}")

    def model_input(self, uses: Uses, max_neighbours: int) -> ModelInput:
        """What the ONNX model of a policy with these features is to take."""
        return ModelInput()

    # Agents that a caller describes, one at a time

    def as_record(self, seen: Any) -> Mapping[str, Any] | None:
        """What a caller passed for an agent as its dict; None if it is already extracted."""
        return seen if isinstance(seen, Mapping) else None

    def view_of_records(self, records: Sequence[Mapping[str, Any]]) -> RecordsView:
        return RecordsView(records)

    def is_record(self, seen: Mapping[Any, Any]) -> bool:
        """Whether a dict describes one agent, and is not a dict by agent."""
        return not self.spec.features.keys().isdisjoint(seen)

    def team_of(self, agent: Hashable) -> str:
        """In a world with teams."""
        return team_by_name(agent)

    def by_agent(self, observation: Any) -> Mapping[Hashable, Any] | None:
        """What the user's environment gave for all its agents; None if it is for one of them."""
        several = isinstance(observation, Mapping) and not self.is_record(observation)
        return observation if several else None

    def joined(self, actions: dict[Hashable, Any]) -> Any:
        """All agents' actions, as the user's environment takes them."""
        return actions

    def from_env(self, agent: Hashable, observation: Any) -> Any:
        """An observation as the user's environment gives it, made ready for `as_record`."""
        if isinstance(observation, Mapping):
            return observation
        first, *others = self.spec.default_features
        if others:
            raise ValueError(f"give an observation as a dict with {first}, {', '.join(others)}")
        return {first: observation}

    def with_info(self, seen: Any, agent: Hashable, infos: Any) -> Any:
        """What `from_env` gave, and what the environment's `infos` add to it."""
        return seen

    def permitted(
        self, actions: dict[Hashable, Any], observations: Mapping[Hashable, Any], infos: Any
    ) -> dict[Hashable, Any]:
        """With any action replaced that a mask forbids, if the policy does not read masks."""
        return actions

    def to_env(self, actions: np.ndarray) -> list[Any]:
        """Rows in the world's units, each as the user's environment takes it."""
        action = self.spec.action
        return [action.to_public(row) for row in action.to_learner(actions)]

    def team_to_env(self, team: str, actions: np.ndarray) -> list[Any]:
        """The same for the agents of a team."""
        action = self.spec.teams[team].spec.action
        return [action.to_public(row) for row in action.to_learner(actions)]
