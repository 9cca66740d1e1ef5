"""A battle's replay, which shows each battalion's order and its brigade's command."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from opencda_marl.contracts.recording import Frame
from opencda_marl.contracts.world import Step
from opencda_marl.worlds.wargames.battle import constants as c
from opencda_marl.worlds.wargames.common.constants import DESTROYED_STRENGTH
from opencda_marl.worlds.wargames.common.engine.records import Record
from opencda_marl.worlds.wargames.common.field import Field
from opencda_marl.worlds.wargames.common.replay.picture import SIDE_COLOURS, picture
from opencda_marl.worlds.wargames.common.replay.recording import WargameRecording

ORDERS = (*c.OPTION_NAMES, *(f"script: {name}" for name in c.SCRIPT_NAMES), "its own policy")
NO_COMMAND = -1


class BattleRecording(WargameRecording):
    kind, ticks_per_second, least_gif_stride = "battle", 20, 2
    assets = Path(__file__).parent
    key_colours = (*SIDE_COLOURS.values(), "black")

    def step(self, actions: np.ndarray) -> Step:
        self._actions = np.asarray(actions)
        return super().step(actions)

    def on_pause(self, field: Field, underway: np.ndarray) -> None:
        """Write into the new frame the orders that the page shows."""
        super().on_pause(field, underway)
        env, (_, slots, units) = self.world.config, self.frames[-1]
        blue, chained = slots < field.n_blue, self.world.subordinates is not None
        if chained or env.takes_orders:
            units["behaviour"][blue] = units["order"][blue]
        units["command"][~(blue & chained & env.takes_orders)] = NO_COMMAND
        if env.name == "division":
            units["command"][blue] = self._actions[0, slots[blue] // env.battalions_each]

    def outcome(self) -> str:
        return f"{self._result()} after {self.frames[-1].tick} ticks."

    def image(self, index: int) -> Image.Image:
        frame, field = self.frames[index], self.world.field
        units = np.zeros_like(field.units[0])
        units[frame.ids] = frame.records
        image = Image.fromarray(picture(units, self._ground, field.rules))
        pen, lines = ImageDraw.Draw(image), [f"tick {frame.tick}"]
        if field.n_blue <= 8:
            blue = frame.ids[frame.ids < field.n_blue]
            lines += [f"{self._names[slot]}: {ORDERS[units['behaviour'][slot]]}" for slot in blue]
        pen.multiline_text((8, 6), "\n".join(lines), "black", font_size=13)
        return image

    def _fate(self, unit: Record) -> str:
        return "destroyed" if unit["strength"] <= DESTROYED_STRENGTH else "routed"

    def _columns(self, frame: Frame) -> list[np.ndarray]:
        return [*super()._columns(frame), frame.records["behaviour"], frame.records["command"]]

    def _scenery(self) -> dict[str, Any]:
        return super()._scenery() | {"orders": ORDERS, "commands": c.COMMAND_NAMES}
