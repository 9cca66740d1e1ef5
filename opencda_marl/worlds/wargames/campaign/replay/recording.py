"""A campaign's replay, which also shows the objectives, the fog and the score."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from opencda_marl.contracts.recording import Frame
from opencda_marl.worlds.wargames.campaign import constants as c
from opencda_marl.worlds.wargames.campaign.engine.records import BLUE
from opencda_marl.worlds.wargames.campaign.observation.views import Situation
from opencda_marl.worlds.wargames.campaign.replay import picture
from opencda_marl.worlds.wargames.common.engine.records import Record
from opencda_marl.worlds.wargames.common.replay.recording import WargameRecording
from opencda_marl.worlds.wargames.common.world import WargameWorld


class CampaignRecording(WargameRecording):
    kind, ticks_per_second, least_gif_stride = "campaign", 30, 8
    assets = Path(__file__).parent
    key_colours = (*picture.HOLDER_COLOURS.values(), "black", "white")

    def __init__(self, world: WargameWorld) -> None:
        super().__init__(world)
        self._brigades = picture.brigades_of(world.config, (world.opponent or world.blue).env)
        self._situations: list[Situation] = []  # one for each tick

    def on_pause(self, field: Any, underway: np.ndarray) -> None:
        now = field.copy_of(np.arange(1))
        tick, objectives = int(now.battles["tick"][0]), now.objectives[0]
        if self._situations:
            holders = self._situations[-1].objectives[0]["holder"]
            for number in np.flatnonzero(objectives["holder"] != holders):
                side = "Blue" if objectives[number]["holder"] == BLUE else "Red"
                self._add_event(tick, objectives[number], f"{side} takes {picture.LETTERS[number]}")
        self._situations[tick:] = [now]
        super().on_pause(field, underway)

    def outcome(self) -> str:
        blue, red = self._situations[-1].scores()[:, 0]
        return f"{self._result()}. Blue scored {blue:.3f} and Red {red:.3f}."

    def image(self, index: int) -> Image.Image:
        return picture.campaign_picture(self._situations[index], self._ground, self._brigades)

    def _fate(self, unit: Record) -> str:
        return "is lost"

    def _columns(self, frame: Frame) -> list[np.ndarray]:
        units = frame.records
        return [*super()._columns(frame), units["order"], units["command"], units["seen"]]

    def _scenery(self) -> dict[str, Any]:
        holders = np.array([each.objectives[0]["holder"] for each in self._situations])
        changes = np.flatnonzero(np.diff(holders, axis=0, prepend=2).any(axis=1))
        objectives = self._situations[0].objectives[0][["x", "y", "worth"]].tolist()
        return super()._scenery() | {
            "brigades": self._brigades.tolist(),
            "objectives": [
                {"name": name, "x": x, "y": y, "worth": worth}
                for name, (x, y, worth) in zip(picture.LETTERS, objectives, strict=True)
            ],
            "holders": [(int(tick), holders[tick].tolist()) for tick in changes],
            "scores": [each.scores()[:, 0].round(3).tolist() for each in self._situations],
            "holding": c.HOLDING_M,
            "sight": c.SIGHT_M,
        }
