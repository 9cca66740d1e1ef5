"""Turns a commander's chosen options into the orders that the battle engine carries out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opencda_marl.worlds.wargames.battle.command.options import Drill, Option, Thresholds, anywhere
from opencda_marl.worlds.wargames.battle.engine.records import DEFEND, STEERED
from opencda_marl.worlds.wargames.battle.field import Battlefield, Controller, steer
from opencda_marl.worlds.wargames.battle.spec import PRIMITIVE_ACTION


class Playbook:
    """A vocabulary of options, as the tables that the kernel needs."""

    def __init__(self, options: Sequence[Option]) -> None:
        if not options or not all(isinstance(option, Option) for option in options):
            raise ValueError("options must be a list of at least one Option")
        self.options = list(options)
        behaviours = [o.policy.behaviour if _is_drill(o) else STEERED for o in options]  # type: ignore[attr-defined]
        endings = [o.termination.endings if _has_thresholds(o) else 0 for o in options]  # type: ignore[attr-defined]
        self._columns = {
            "behaviour": np.array(behaviours),
            "endings": np.array(endings),
            "ticks_left": np.array([option.max_steps for option in options]),
        }
        self.in_python = np.array(
            [
                not (o.initiation_set is anywhere and _is_drill(o) and _has_thresholds(o))
                for o in options
            ]
        )

    def give(self, units: np.ndarray, choices: np.ndarray, worlds: Any = slice(None)) -> None:
        for name, column in self._columns.items():
            units[name][worlds] = column[choices]


class BlueOrders(Controller):
    """One step's orders. Whatever part of an option is a user's own runs here, tick by tick."""

    def __init__(self, playbook: Playbook, choices: np.ndarray) -> None:
        self._playbook, self._choices = playbook, choices
        self._in_python = playbook.in_python[choices]
        self.pause_every = int(self._in_python.any())

    def begin(self, field: Battlefield) -> None:
        self._playbook.give(field.blue, self._choices)

    def resume(self, field: Battlefield, underway: np.ndarray) -> None:
        if not self.pause_every:
            return
        busy = (field.blue["alive"] > 0) & (field.blue["ticks_left"] > 0)
        worlds, slots = np.nonzero(busy & self._in_python & underway[:, None])
        observations = field.situation().battalions(worlds, slots)
        for world, slot, observation in zip(worlds, slots, observations, strict=True):
            option, unit = (
                self._playbook.options[self._choices[world, slot]],
                field.blue[world, slot],
            )
            ticks = int(field.step_ticks[world])
            if ticks == 0 and not option.initiation_set(observation):
                unit["behaviour"], unit["ticks_left"] = DEFEND, 1  # so that time moves on
            elif ticks and not _has_thresholds(option) and option.termination(observation, ticks):
                unit["behaviour"], unit["ticks_left"] = DEFEND, 0
            elif not _is_drill(option):
                steer(field.blue, (world, slot), _action_of(option, observation))


def _action_of(option: Option, observation: np.ndarray) -> np.ndarray:
    action = option.policy(observation)
    try:
        return PRIMITIVE_ACTION.checked_one(action)
    except ValueError as error:
        raise ValueError(f"the option '{option.name}': {error}") from error


def _is_drill(option: Option) -> bool:
    return isinstance(option.policy, Drill)


def _has_thresholds(option: Option) -> bool:
    return isinstance(option.termination, Thresholds)
