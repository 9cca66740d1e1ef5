"""What a world adds when two sides meet in it, or when policies command one another."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, Protocol

from opencda_marl.contracts.kind import Problem, WorldKind
from opencda_marl.contracts.sections import SelfPlayConfig, WorldConfig
from opencda_marl.contracts.spec import Metric, Shown
from opencda_marl.contracts.world import Policy, World

RESULTS = {"win_rate": "Wins", "draw_rate": "Draws", "loss_rate": "Losses"}


def against_script(script: str, result: str = "win_rate") -> Metric:
    """It comes from episodes of its own."""
    name, label = f"against.{script}.{result}", f"{RESULTS[result]} against {script}"
    return Metric(name, name, label=label, format="{:.1%}", shown=Shown.AFTER_A_RUN)


class Freezer(Protocol):
    """The learner, as far as a world may know it."""

    def weights(self) -> dict[str, Any]:
        """A copy of its present ones."""

    def policy(self, weights: Mapping[str, Any]) -> Policy: ...


class Stage(NamedTuple):
    """The level below in a chain of command."""

    name: str  # its key under `stages`
    defaults: dict[str, Any]  # the `env` keys that it shares unless it sets its own
    fixed: dict[str, Any]  # those that its place in the chain decides


class ContestKind(WorldKind):
    """Episodes have the totals `won` and `lost`. A player is whatever `player` returns."""

    # The keys of `opponent_files` that take a whole side's checkpoint, or the name of its run.
    run_keys: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def player(self, policy: Policy, subordinates: Any) -> Any:
        """A policy, with the player below it, as something that can take either side."""

    # The other side

    @property
    @abstractmethod
    def opponent_files(self) -> Mapping[str, str]:
        """The checkpoints that play the other side in place of a script, by `env` key."""

    @property
    def without_opponent(self) -> dict[str, Any]:
        """The `env` changes for a world whose other side `oppose` is going to fill."""
        return dict.fromkeys(self.opponent_files)

    @property
    def yardsticks(self) -> Mapping[str, dict[str, Any]]:
        """The scripts that every test also meets, each with the `env` changes that choose it."""
        return {}

    @property
    @abstractmethod
    def can_swap_sides(self) -> bool: ...

    @abstractmethod
    def oppose(self, world: World, player: Any) -> None:
        """Give the other side of a world to a player."""

    @abstractmethod
    def self_play_problems(self) -> Iterator[Problem]: ...

    @abstractmethod
    def start_self_play(
        self, world: World, learner: Any, freezer: Freezer, settings: SelfPlayConfig
    ) -> None:
        """Give the other side to a league of the learner's own snapshots."""

    # The level below

    @property
    @abstractmethod
    def subordinates(self) -> str | None:
        """Their checkpoint, or FROM_STAGES; None if no policy takes this one's orders."""

    @abstractmethod
    def stage_below(self, top: WorldConfig) -> Stage:
        """In the chain of command that `top` heads."""

    @abstractmethod
    def misfit(self, below: WorldConfig) -> str | None:
        """Why a policy of that world cannot serve here, as the rest of a sentence about it."""
