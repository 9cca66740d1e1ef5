"""The controllers that only the battle has."""

import numpy as np

from opencda_marl.contracts.contest import Player
from opencda_marl.worlds.wargames.battle.config import BattalionConfig, BrigadeConfig
from opencda_marl.worlds.wargames.battle.engine.missions import intents, random_orders, shortfall
from opencda_marl.worlds.wargames.battle.engine.records import DEFEND
from opencda_marl.worlds.wargames.battle.field import Battlefield, order_column
from opencda_marl.worlds.wargames.battle.options import Playbook
from opencda_marl.worlds.wargames.common.field import Controller, steer


class ScriptedRed(Controller):
    def begin(self, field: Battlefield) -> None:
        battles = field.battles[:, None]
        np.copyto(field.red["behaviour"], battles["script"], where=battles["snapshot"] == 0)


class LockstepRed(Controller):
    """Lets Red's commander decide once at the start of each step."""

    def __init__(self, player: Player) -> None:
        self._player = player

    def begin(self, field: Battlefield) -> None:
        field.decide(self._player, np.arange(len(field.battles)), red=True)


class BlueOptions(Controller):
    """Starts one step's options, and calls the functions of users' own options at every tick."""

    def __init__(self, playbook: Playbook, choices: np.ndarray) -> None:
        self._playbook, self._choices = playbook, choices
        self._in_python = playbook.in_python[choices]
        self.pause_every = int(self._in_python.any())

    def begin(self, field: Battlefield) -> None:
        self._playbook.give(field.blue, self._choices)

    def on_pause(self, field: Battlefield, underway: np.ndarray) -> None:
        if not self.pause_every:
            return
        busy = (field.blue["alive"] > 0) & (field.blue["ticks_left"] > 0) & self._in_python
        rows, slots = np.nonzero(busy[underway])
        observations = field.situation().battalions(underway[rows], slots)
        for world, slot, seen in zip(underway[rows], slots, observations, strict=True):
            option = self._playbook.options[self._choices[world, slot]]
            unit, ticks = field.blue[world, slot], int(field.step_ticks[world])
            if ticks == 0 and not option.initiation_set(seen):
                unit["behaviour"], unit["ticks_left"] = DEFEND, 1  # so that time moves on
            elif ticks and not option.ends_in_kernel and option.termination(seen, ticks):
                unit["behaviour"], unit["ticks_left"] = DEFEND, 0
            elif not option.acts_in_kernel:
                steer(field.blue, (world, slot), option.checked_action(seen))


class RandomSuperior(Controller):
    """Gives each agent random orders, and charges its battalions for falling short of them."""

    def __init__(self, config: BattalionConfig | BrigadeConfig) -> None:
        self._column, self._size = order_column(config), config.battalions_commanded
        self._weight = config.order_weight

    def give_orders(self, field: Battlefield) -> None:
        """The orders depend only on the battle and its tick, so giving them twice is harmless."""
        field.blue[self._column] = random_orders(field.blue, field.battles["tick"], self._size)

    def begin(self, field: Battlefield) -> None:
        self._before = field.situation().units[:, : field.n_blue]
        self._intent = intents(field.units, field.units[self._column], field.rules)

    def end(self, field: Battlefield) -> None:
        self.penalty = self._weight * shortfall(self._intent, self._before, field.blue)
        field.blue["reward"] -= self.penalty
        field.blue["earned"] -= self.penalty
        field.battles["earned"] -= self.penalty.mean(axis=1)
        self.give_orders(field)
