"""A battle, with a frame for each tick."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from opencda_marl.contracts.recording import Event, Frame, Recording
from opencda_marl.contracts.world import Step
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.battle.chain_worlds import ChainWorld
from opencda_marl.worlds.wargames.battle.config import DivisionConfig
from opencda_marl.worlds.wargames.battle.field import Battlefield, Controller
from opencda_marl.worlds.wargames.battle.replay.picture import (
    SIDE_COLOURS,
    as_hex,
    land_colours,
    picture,
)
from opencda_marl.worlds.wargames.battle.worlds import BattleWorld, CommanderWorld

ORDERS = (*c.OPTION_NAMES, *(f"script: {name}" for name in c.SCRIPT_NAMES), "its own policy")
NO_COMMAND = -1


class BattleRecording(Recording, Controller):
    kind, pause_every, least_gif_stride = "battle", 1, 2
    assets = Path(__file__).parent
    key_colours = (*SIDE_COLOURS.values(), "black")

    def __init__(self, world: BattleWorld) -> None:
        super().__init__()
        self.world, field = world, world.field
        self.extent, self.ticks_per_second = (0, 0, field.rules.width, field.rules.height), 20
        sides = {"blue": field.n_blue, "red": field.n_red}
        self._units = [
            {"name": f"{side}_{n}", "side": side} for side in sides for n in range(sides[side])
        ]
        self._commands: dict[int, np.ndarray] = {}
        self._command = np.full(len(self._units), NO_COMMAND)
        chained, config = isinstance(world, ChainWorld), world.config
        self._learned_orders = chained or config.takes_orders
        self._learned_commands = chained and (config.name == "division" or config.takes_orders)
        field.onlookers.append(self)

    def start(self) -> None:
        self._ground = self.world.field.terrain[0].copy()

    def step(self, actions: np.ndarray) -> Step:
        if isinstance(self.world, CommanderWorld) and isinstance(self.world.config, DivisionConfig):
            self._command[: self.world.field.n_blue] = self.world.translate(actions)[0]
        step = self.world.step(actions)
        self.episode = next(iter(step.episodes), None)
        return step

    def resume(self, field: Battlefield, underway: np.ndarray) -> None:
        """A tick that ends one step and begins the next is kept with its new orders."""
        tick, units = int(field.battles["tick"][0]), field.units[0].copy()
        if self._learned_orders:
            units["behaviour"][: field.n_blue] = units["order"][: field.n_blue]
        if self._learned_commands:
            self._command[: field.n_blue] = units["command"][: field.n_blue]
        if self.frames and self.frames[-1].tick == tick:
            self.frames.pop()
        elif self.frames:
            for slot in self.frames[-1].ids[units["alive"][self.frames[-1].ids] == 0]:
                fate = "destroyed" if units["strength"][slot] <= c.DESTROYED_STRENGTH else "routed"
                x, y = (round(float(units[axis][slot]), 1) for axis in "xy")
                self.events.append(Event(tick, x, y, f"{self._units[slot]['name']} {fate}"))
        live = np.flatnonzero(units["alive"])
        self.frames.append(Frame(tick, live, units[live]))
        self._commands[tick] = self._command[live]

    def end(self, field: Battlefield) -> None:
        self.resume(field, np.zeros(1, bool))

    def outcome(self) -> str:
        assert self.episode is not None
        totals = self.episode.totals
        result = "Blue won" if totals["won"] else "Red won" if totals["lost"] else "A draw"
        return f"{result} after {totals['ticks']} ticks."

    def image(self, index: int) -> Image.Image:
        frame, field = self.frames[index], self.world.field
        units = np.zeros_like(field.units[0])
        units[frame.ids] = frame.records
        image = Image.fromarray(picture(units, self._ground, field.rules))
        pen, lines = ImageDraw.Draw(image), [f"tick {frame.tick}"]
        if field.n_blue <= 8:
            blue = frame.ids < field.n_blue
            orders = zip(frame.ids[blue], frame.records["behaviour"][blue], strict=True)
            lines += [f"{self._units[slot]['name']}: {ORDERS[order]}" for slot, order in orders]
        pen.multiline_text((8, 6), "\n".join(lines), "black", font_size=13)
        return image

    def _columns(self, frame: Frame) -> list[np.ndarray]:
        units = frame.records
        status = 100 * units["strength"], 100 * units["morale"], units["shot"] > 0
        heading = np.arctan2(units["sin"], units["cos"])
        return [heading, *status, units["behaviour"], self._commands[frame.tick]]

    def _scenery(self) -> dict[str, Any]:
        return {
            "land": [[as_hex(cell) for cell in row] for row in land_colours(self._ground)],
            "units": self._units,
            "colours": {side: as_hex(rgb) for side, rgb in SIDE_COLOURS.items()},
            "orders": ORDERS,
            "commands": c.COMMAND_NAMES,
            "range": c.FIRE_RANGE_M,
            "arc": c.FIRE_ARC_RAD,
        }
