"""A ready-made replay for any world whose agents can be drawn as dots."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from opencda_marl.contracts.recording import Frame, Recording
from opencda_marl.contracts.world import Step, View, World

COLOURS = {"ground": "#f1f3f5", "dot": "#0072b2"}
GIF_PX, RADIUS_PX = 420, 7
_PLACE = np.dtype([("x", float), ("y", float)])


class DotRecording(Recording):
    """`places` gives [N, 2] coordinates for a view, which are kept to a tenth of a unit.

    `extent` is the least x and y, the width and the height.
    """

    kind, assets = "dots", Path(__file__).parent
    key_colours = tuple(COLOURS.values())

    def __init__(
        self,
        world: World,
        places: Callable[[View], np.ndarray],
        extent: tuple[float, float, float, float],
        ticks_per_second: float = 10,
    ) -> None:
        super().__init__()
        self.world, self._places = world, places
        self.extent, self.ticks_per_second = extent, ticks_per_second

    def step(self, actions: np.ndarray) -> Step:
        step = self.world.step(actions)
        self.episode = next(iter(step.episodes), None)
        tick = self.frames[-1].tick + int(step.ticks.max(initial=1)) if self.frames else 0
        places = np.rec.fromarrays(np.transpose(self._places(step.final_view)), dtype=_PLACE)
        self.frames.append(Frame(tick, step.final_view.agent_ids, places))
        return step

    def outcome(self) -> str:
        assert self.episode is not None
        return "A total reward of {reward:g} in {ticks:g} ticks.".format(**self.episode.totals)

    def image(self, index: int) -> Image.Image:
        left, bottom, width, height = self.extent
        scale = GIF_PX / max(width, height)
        image = Image.new("RGB", (round(width * scale), round(height * scale)), COLOURS["ground"])
        for x, y in self.frames[index].records.tolist():
            x, y, r = (x - left) * scale, (bottom + height - y) * scale, RADIUS_PX
            ImageDraw.Draw(image).ellipse((x - r, y - r, x + r, y + r), COLOURS["dot"])
        return image

    def _columns(self, frame: Frame) -> list[np.ndarray]:
        return [np.zeros(len(frame.ids))]

    def _scenery(self) -> dict[str, Any]:
        return {"colours": COLOURS, "radius": RADIUS_PX}
