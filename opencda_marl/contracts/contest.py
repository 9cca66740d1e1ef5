"""What a world adds when two sides meet in it, or when policies command one another."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from opencda_marl.contracts.kind import Problem, WorldKind
from opencda_marl.contracts.sections import SelfPlayConfig, WorldConfig
from opencda_marl.contracts.spec import Metric, Shown
from opencda_marl.contracts.world import Policy, World

RESULTS = {"win_rate": "Wins", "draw_rate": "Draws", "loss_rate": "Losses"}


def against_script(script: str, result: str = "win_rate") -> Metric:
    """The metric for a result in the extra test episodes against one script."""
    name, label = f"against.{script}.{result}", f"{RESULTS[result]} against {script}"
    return Metric(name, name, label=label, format="{:.1%}", shown=Shown.AFTER_A_RUN)


@dataclass(frozen=True)
class Player:
    """A policy that can play either side, with the player that takes its orders."""

    env: Any  # the `env` section that says what the policy sees and how often it decides
    policy: Policy | None  # None for the world's own agents, whose actions `step` receives
    below: "Player | None" = None

    @property
    def chain(self) -> list["Player"]:
        """This player and all those under it, from the top down."""
        return [self, *(self.below.chain if self.below else ())]


class Snapshots(Protocol):
    """Makes frozen copies of the learner for self-play."""

    def copy_weights(self) -> dict[str, Any]: ...

    def policy_with(self, weights: Mapping[str, Any]) -> Policy: ...


class ContestWorld(World):
    """A world that takes other players before its first reset. Its episodes are `won` or `lost`."""

    @abstractmethod
    def set_subordinates(self, player: Player) -> None:
        """Let a player carry out the agents' orders."""

    @abstractmethod
    def set_opponent(self, player: Player) -> None:
        """Let a player take the other side, in place of the script."""

    @abstractmethod
    def start_self_play(self, snapshots: Snapshots, settings: SelfPlayConfig) -> None:
        """Let the learner's snapshots take the other side in a share of the episodes."""


class Stage(NamedTuple):
    """The run that trains the level below in a chain of command."""

    name: str  # its key under `stages`
    defaults: dict[str, Any]  # the `env` keys that it inherits unless it sets its own
    fixed: dict[str, Any]  # the `env` keys that follow from its place in the chain


class ContestKind(WorldKind):
    """A kind that builds a `ContestWorld`."""

    # The `env` keys that may name the opponent by its run, as well as by its file.
    run_keys: ClassVar[tuple[str, ...]] = ()

    @property
    @abstractmethod
    def opponent_files(self) -> Mapping[str, str]:
        """The checkpoint that plays the other side, by its `env` key. Empty if a script plays."""

    @property
    def without_opponent(self) -> dict[str, Any]:
        """The `env` changes that give the other side back to a script."""
        return dict.fromkeys(self.opponent_files)

    @property
    def scripted_opponents(self) -> Mapping[str, dict[str, Any]]:
        """The scripts that every test is also played against, each with its `env` changes."""
        return {}

    @property
    @abstractmethod
    def can_swap_sides(self) -> bool:
        """Whether a policy that was trained here can play the other side just as well."""

    def self_play_problems(self) -> Iterator[Problem]:
        return iter(())

    @property
    @abstractmethod
    def subordinates(self) -> str | None:
        """The subordinates' checkpoint, or FROM_STAGES. None if no policy takes orders here."""

    @abstractmethod
    def stage_below(self, top: WorldConfig) -> Stage:
        """The stage that trains the subordinates. `top` is the main run's `env`."""

    @abstractmethod
    def subordinate_problem(self, below: WorldConfig) -> str | None:
        """Why a policy trained in `below` cannot take orders here, as the rest of a sentence."""
