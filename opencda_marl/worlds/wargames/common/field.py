"""`Field` holds the state of a batch of games, and `Controller`s give orders while it plays."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from opencda_marl.contracts.contest import Player
from opencda_marl.worlds.records import clear
from opencda_marl.worlds.wargames.common.config import WargameConfig
from opencda_marl.worlds.wargames.common.constants import CELLS
from opencda_marl.worlds.wargames.common.engine.records import GROUND, STEERED, Rules


class Controller:
    """Python code that takes part in a step, by giving orders or by watching."""

    pause_every = 0  # the kernel pauses for it at each multiple of this tick; 0 means never

    def begin(self, field: Any) -> None:
        """Called once, before the step's first tick."""

    def on_pause(self, field: Any, underway: np.ndarray) -> None:
        """Called before the first tick and after each pause, with the worlds that play on."""

    def end(self, field: Any) -> None:
        """Called once, after the step's last tick."""


class ChainOfCommand(Controller):
    """Plays one side with a player and those under it. Each decides on its own clock."""

    def __init__(self, player: Player, *, red: bool) -> None:
        self._chain, self._red = player.chain, red
        self.pause_every = math.gcd(*(each.env.pause_every for each in self._chain))

    def on_pause(self, field: "Field", underway: np.ndarray) -> None:
        for player in self._chain:
            if player.policy is not None:
                field.decide(player, underway, red=self._red)


class Field(ABC):
    """Each array has a row for each world. Blue's units come before Red's."""

    UNIT: ClassVar[np.dtype]
    BATTLE: ClassVar[np.dtype]
    SCRIPTS: ClassVar[tuple[str, ...]]  # the scripts that can play Red
    FIRST_SCRIPT: ClassVar[int] = 0  # the code of the first of them in `battles["script"]`
    ARRAYS: ClassVar[tuple[str, ...]] = ("units", "battles", "terrain")

    def __init__(self, config: WargameConfig, rules: Rules) -> None:
        self.n_blue, self.n_red = config.sides
        self.rules = rules
        self.units = np.zeros((config.num_worlds, self.n_blue + self.n_red), self.UNIT)
        self.battles = np.zeros(config.num_worlds, self.BATTLE)
        self.terrain = np.zeros((config.num_worlds, CELLS, CELLS), GROUND)
        self.controllers: list[Controller] = []  # these take part in every step, after the others

    @abstractmethod
    def decide(self, player: Player, worlds: np.ndarray, *, red: bool) -> None:
        """Ask a player's policy for its orders, in those of these worlds where it is due."""

    @abstractmethod
    def _set_up(self, worlds: np.ndarray, seed: int, scripts: np.ndarray) -> None:
        """Draw the start of an episode in each of these worlds, which have been cleared."""

    @abstractmethod
    def _play_step(self, pause_every: int) -> Iterator[np.ndarray]:
        """Play one step. At its start and at each pause, yield the worlds that play on."""

    @property
    def blue(self) -> np.ndarray:
        return self.units[:, : self.n_blue]

    @property
    def red(self) -> np.ndarray:
        return self.units[:, self.n_blue :]

    def deploy(
        self, worlds: np.ndarray, episodes: np.ndarray, seed: int, scripts: Sequence[str]
    ) -> None:
        """Begin these episodes. Each draws Red's script from those named."""
        clear(self.units, worlds)
        self.battles[worlds] = 0
        self.battles["episode"][worlds] = episodes
        codes = [self.FIRST_SCRIPT + self.SCRIPTS.index(name) for name in scripts]
        self._set_up(worlds, seed % 2**63, np.array(codes))

    def play(self, controllers: Sequence[Controller] = ()) -> None:
        """Play until the agents decide again."""
        controllers = [*controllers, *self.controllers]
        for controller in controllers:
            controller.begin(self)
        for underway in self._play_step(math.gcd(*(each.pause_every for each in controllers))):
            for controller in controllers:
                controller.on_pause(self, underway)
        for controller in controllers:
            controller.end(self)

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).copy() for name in self.ARRAYS}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name in self.ARRAYS:
            getattr(self, name)[:] = state[name]


def steer(units: np.ndarray, which: Any, actions: np.ndarray) -> None:
    """Make some units repeat these actions at every tick, until they get another order."""
    units["behaviour"][which] = STEERED
    for column, name in enumerate(("move", "rotate", "fire")):
        units[name][which] = actions[..., column]


def names_of(n_blue: int, n_red: int = 0) -> list[str]:
    return [f"blue_{n}" for n in range(n_blue)] + [f"red_{n}" for n in range(n_red)]
