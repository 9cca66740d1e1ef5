"""Records one episode of a wargame, with a frame for each tick."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

from opencda_marl.contracts.recording import Event, Frame, Recording
from opencda_marl.contracts.world import Step
from opencda_marl.worlds.wargames.common.constants import FIRE_ARC_RAD, FIRE_RANGE_M
from opencda_marl.worlds.wargames.common.engine.records import Record
from opencda_marl.worlds.wargames.common.field import Controller, Field, names_of
from opencda_marl.worlds.wargames.common.replay.picture import SIDE_COLOURS, as_hex, land_colours
from opencda_marl.worlds.wargames.common.world import WargameWorld


class WargameRecording(Recording, Controller):
    pause_every = 1

    def __init__(self, world: WargameWorld) -> None:
        super().__init__()
        self.world, field = world, world.field
        self.extent = 0, 0, field.rules.width, field.rules.height
        self._names = names_of(field.n_blue, field.n_red)
        field.controllers.append(self)

    @abstractmethod
    def _fate(self, unit: Record) -> str:
        """The words that follow a unit's name when it leaves the field."""

    def asset(self, name: str) -> str:
        shared = Path(__file__).with_name("shared.js").read_text(encoding="utf-8")
        return (shared if name == "scene.js" else "") + super().asset(name)

    def start(self) -> None:
        self._ground = self.world.field.terrain[0].copy()

    def step(self, actions: np.ndarray) -> Step:
        step = self.world.step(actions)
        self.episode = next(iter(step.episodes), None)
        return step

    def on_pause(self, field: Field, underway: np.ndarray) -> None:
        """The tick between two steps is seen twice. Its second frame has the new orders."""
        tick, units = int(field.battles["tick"][0]), field.units[0]
        if self.frames and self.frames[-1].tick == tick:
            self.frames.pop()
        elif self.frames:
            present = self.frames[-1].ids
            for slot in present[units["alive"][present] == 0]:
                self._add_event(tick, units[slot], f"{self._names[slot]} {self._fate(units[slot])}")
        live = np.flatnonzero(units["alive"])
        self.frames.append(Frame(tick, live, units[live]))

    def end(self, field: Field) -> None:
        self.on_pause(field, np.arange(0))

    def _add_event(self, tick: int, place: Record, text: str) -> None:
        x, y = (round(float(place[axis]), 1) for axis in "xy")
        self.events.append(Event(tick, x, y, text))

    def _result(self) -> str:
        assert self.episode is not None
        totals = self.episode.totals
        return "Blue won" if totals["won"] else "Red won" if totals["lost"] else "A draw"

    def _columns(self, frame: Frame) -> list[np.ndarray]:
        units = frame.records
        heading = np.arctan2(units["sin"], units["cos"])
        return [heading, 100 * units["strength"], 100 * units["morale"], units["shot"] > 0]

    def _scenery(self) -> dict[str, Any]:
        return {
            "land": [[as_hex(cell) for cell in row] for row in land_colours(self._ground)],
            "units": [{"name": name, "side": name.partition("_")[0]} for name in self._names],
            "colours": {side: as_hex(rgb) for side, rgb in SIDE_COLOURS.items()},
            "range": FIRE_RANGE_M,
            "arc": FIRE_ARC_RAD,
        }
