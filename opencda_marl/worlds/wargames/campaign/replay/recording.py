"""A campaign, with a frame for each tick."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from opencda_marl.contracts.recording import Event, Frame, Recording
from opencda_marl.contracts.world import Step
from opencda_marl.worlds.wargames.battle.constants import FIRE_ARC_RAD, FIRE_RANGE_M
from opencda_marl.worlds.wargames.battle.replay.picture import SIDE_COLOURS, as_hex, land_colours
from opencda_marl.worlds.wargames.campaign import constants as c
from opencda_marl.worlds.wargames.campaign.engine.records import BLUE
from opencda_marl.worlds.wargames.campaign.observation.views import Situation
from opencda_marl.worlds.wargames.campaign.opponents import TrainedRed
from opencda_marl.worlds.wargames.campaign.replay.picture import (
    HOLDER_COLOURS,
    LETTERS,
    brigades_of,
    campaign_picture,
)
from opencda_marl.worlds.wargames.campaign.results import scores
from opencda_marl.worlds.wargames.campaign.world import CampaignWorld


class CampaignRecording(Recording):
    kind, least_gif_stride = "campaign", 8
    assets = Path(__file__).parent
    key_colours = (*HOLDER_COLOURS.values(), "black", "white")

    def __init__(self, world: CampaignWorld) -> None:
        super().__init__()
        self.world, env = world, world.config
        self.extent, self.ticks_per_second = (0, 0, c.FIELD_M, c.FIELD_M), 30
        reds = world.red.player.env if isinstance(world.red, TrainedRed) else env
        self._brigades = brigades_of(env, reds, env.n_blue, env.n_red)
        sides = {"blue": env.n_blue, "red": env.n_red}
        self._names = [f"{side}_{n}" for side, size in sides.items() for n in range(size)]
        self._situations: list[Situation] = []
        world.onlooker = self._keep

    def start(self) -> None:
        self._ground = self.world.field.terrain[0].copy()

    def step(self, actions: np.ndarray) -> Step:
        step = self.world.step(actions)
        self.episode = next(iter(step.episodes), None)
        return step

    def _keep(self) -> None:
        now = self.world.field.copy_of(np.zeros(1, np.int64))
        tick, units = int(now.battles["tick"][0]), now.units[0]
        if self._situations:
            self._note_events(tick, self._situations[-1], now)
        self._situations.append(now)
        live = np.flatnonzero(units["alive"])
        self.frames.append(Frame(tick, live, units[live]))

    def _note_events(self, tick: int, before: Situation, now: Situation) -> None:
        units, objectives = now.units[0], now.objectives[0]
        for number in np.flatnonzero(objectives["holder"] != before.objectives[0]["holder"]):
            side = "Blue" if objectives[number]["holder"] == BLUE else "Red"
            self._note(tick, objectives[number], f"{side} takes {LETTERS[number]}")
        for slot in np.flatnonzero(units["alive"] < before.units[0]["alive"]):
            self._note(tick, units[slot], f"{self._names[slot]} is lost")

    def _note(self, tick: int, place: Any, text: str) -> None:
        self.events.append(Event(tick, round(place["x"]), round(place["y"]), text))

    def outcome(self) -> str:
        assert self.episode is not None
        totals = self.episode.totals
        result = "Blue won" if totals["won"] else "Red won" if totals["lost"] else "A draw"
        return f"{result}. Blue scored {totals['score']:.3f} and Red {totals['red_score']:.3f}."

    def image(self, index: int) -> Image.Image:
        return campaign_picture(self._situations[index], self._ground, self._brigades)

    def _columns(self, frame: Frame) -> list[np.ndarray]:
        units = frame.records
        status = 100 * units["strength"], 100 * units["morale"], units["shot"] > 0
        heading = np.arctan2(units["sin"], units["cos"])
        return [heading, *status, units["order"], units["command"], units["seen"]]

    def _scenery(self) -> dict[str, Any]:
        holders = np.array([each.objectives[0]["holder"] for each in self._situations])
        changes = np.flatnonzero(np.diff(holders, axis=0, prepend=2).any(axis=1))
        objectives = self._situations[0].objectives[0]
        return {
            "land": [[as_hex(cell) for cell in row] for row in land_colours(self._ground)],
            "units": [
                {"name": name, "side": name.partition("_")[0], "brigade": brigade}
                for name, brigade in zip(self._names, self._brigades.tolist(), strict=True)
            ],
            "objectives": [
                {"name": name, "x": x, "y": y, "worth": worth}
                for name, (x, y, worth) in zip(
                    LETTERS, objectives[["x", "y", "worth"]].tolist(), strict=True
                )
            ],
            "holders": [(int(tick), holders[tick].tolist()) for tick in changes],
            "scores": [scores(each)[:, 0].round(3).tolist() for each in self._situations],
            "colours": {side: as_hex(rgb) for side, rgb in SIDE_COLOURS.items()},
            "range": FIRE_RANGE_M,
            "arc": FIRE_ARC_RAD,
            "holding": c.HOLDING_M,
            "sight": c.SIGHT_M,
        }
