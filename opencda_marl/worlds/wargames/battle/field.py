"""`Battlefield`: the state of a batch of battles, and the calls that reset and step them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opencda_marl.worlds.records import as_raw, clear
from opencda_marl.worlds.wargames.battle.config import BattleConfig
from opencda_marl.worlds.wargames.battle.constants import CELLS, SCRIPT_NAMES
from opencda_marl.worlds.wargames.battle.engine.deployment import deploy
from opencda_marl.worlds.wargames.battle.engine.dispatcher import NEVER, dispatch
from opencda_marl.worlds.wargames.battle.engine.records import (
    BATTLE,
    GROUND,
    STATIONARY,
    STEERED,
    UNIT,
    Rules,
)
from opencda_marl.worlds.wargames.battle.observation.situation import Situation


class Controller:
    """Code outside the kernel that has a say in a step."""

    pause_every = NEVER
    holds_step = True  # if any does not, the step ends with Blue's orders and Red's run on

    def begin(self, field: "Battlefield") -> None:
        """Called once, before the step's first tick."""

    def resume(self, field: "Battlefield", underway: np.ndarray) -> None:
        """Called before the first tick too, and after each pause, with the battles that go on."""

    def end(self, field: "Battlefield") -> None:
        """Called once, after the step's last tick."""


class Battlefield:
    def __init__(self, config: BattleConfig) -> None:
        self.n_blue, self.n_red = config.sides
        self.rules = Rules(
            self.n_blue,
            config.map_width,
            config.map_height,
            config.max_steps,
            config.randomize_terrain,
            config.hill_speed_factor,
            config.visibility_radius,
        )
        self.units = np.zeros((config.num_worlds, self.n_blue + self.n_red), UNIT)
        self.battles = np.zeros(config.num_worlds, BATTLE)
        self.terrain = np.zeros((config.num_worlds, CELLS, CELLS), GROUND)
        self.onlookers: list[Controller] = []  # take part in every step, after the others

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
        codes = np.array([STATIONARY + SCRIPT_NAMES.index(name) for name in scripts])
        deploy(self.units, self.battles, self.terrain, self.rules, worlds, seed % 2**63, codes)

    def play(self, controllers: Sequence[Controller] = ()) -> np.ndarray:
        """Until every order has ended. Returns the commander's rewards, [worlds, ticks]."""
        self.units["reward"], self.battles["decided_at"] = 0, self.battles["tick"]
        controllers = [*controllers, *self.onlookers]
        for controller in controllers:
            controller.begin(self)
        awaited = self.n_blue + self.n_red * all(each.holds_step for each in controllers)
        longest = min(self.units["ticks_left"][:, :awaited].max(), self.rules.max_steps)
        rewards = np.zeros((len(self.battles), longest))
        pause_every = math.gcd(*(controller.pause_every for controller in controllers))
        underway = np.ones(len(self.battles), bool)
        while underway.any():
            for controller in controllers:
                controller.resume(self, underway)
            dispatch(
                self.units,
                self.battles,
                self.terrain,
                self.rules,
                pause_every,
                awaited,
                rewards,
                underway,
            )
        for controller in controllers:
            controller.end(self)
        return rewards

    @property
    def step_ticks(self) -> np.ndarray:
        """How long the latest step lasted in each battle."""
        return self.battles["tick"] - self.battles["decided_at"]

    def situation(self, worlds: np.ndarray | slice = slice(None)) -> Situation:
        """A copy, which later ticks leave alone."""
        units = as_raw(self.units)[worlds]
        units = (units.copy() if isinstance(worlds, slice) else units).view(UNIT)
        return Situation(units, self.battles["tick"][worlds].copy(), self.rules)

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).copy() for name in ("units", "battles", "terrain")}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name in ("units", "battles", "terrain"):
            getattr(self, name)[:] = state[name]


def steer(units: np.ndarray, which: Any, actions: np.ndarray, ticks: int = 0) -> None:
    """Hold actions until told otherwise or, with `ticks`, as an order that a step waits for."""
    units["behaviour"][which] = STEERED
    for column, name in enumerate(("move", "rotate", "fire")):
        units[name][which] = actions[..., column]
    if ticks:
        units["ticks_left"][which], units["endings"][which] = ticks, 0
