"""An episode at the intersection, with a frame for each decision."""

from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import require_fields
from PIL import Image, ImageDraw

from opencda_marl.contracts.recording import Event, Frame, Recording
from opencda_marl.contracts.world import Step
from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, CAR_WIDTH_M, KMH_PER_MPS, SAMPLE_M
from opencda_marl.worlds.traffic.reports.replay.colours import COLOURS, RAMP
from opencda_marl.worlds.traffic.reports.replay.stop_lines import StopLines
from opencda_marl.worlds.traffic.vehicles.cars import CAR, CRASHED, DRIVING
from opencda_marl.worlds.traffic.world import IntersectionWorld

MOST_RADIUS_M = 100  # longer arms are cut off, so that cars stay visible
DRAWN = np.dtype([*CAR.descr, ("overridden", "?")])
GIF_PX, OVERSAMPLING, CRASH_SHOWN_S = 420, 2, 2


class TrafficRecording(Recording):
    kind, flipped = "traffic", True
    assets = Path(__file__).parent
    key_colours = (*RAMP[::4], *COLOURS.values())

    def __init__(self, world: IntersectionWorld) -> None:
        super().__init__()
        self.world, self.ticks_per_second = world, 1 / world.config.tick_s
        table, points, _ = world.road.routes
        # The page has y upwards and x leftwards. Half a turn puts north up and east to the right.
        self._turn = -1 if world.road.geographic else 1
        lines = [
            self._turn
            * np.column_stack([line["x"], line["y"]])[[*range(0, samples - 1, 3), samples - 1]]
            for samples, line in zip(table["samples"], points, strict=True)
        ]
        # All routes make the asphalt, and those that keep their lane are marked on it.
        self._lines = {"road": lines, "lane": list(compress(lines, table["dedicated"]))}
        low, high = np.vstack(lines).min(axis=0) + 0.5, np.vstack(lines).max(axis=0) - 0.5
        low, high = low.clip(min=-MOST_RADIUS_M), high.clip(max=MOST_RADIUS_M)
        side = float((high - low).max())  # square, so that any junction fits the window
        left, bottom = ((low + high - side) / 2).tolist()
        self.extent = (left, bottom, side, side)
        self._stop_lines = StopLines(world, self._turn)
        self._arm_labels = self._place_labels()

    def start(self) -> None:
        self.frames.append(Frame(0, np.zeros(0, int), np.zeros(0, DRAWN)))
        self._stop_lines.note(0)

    def step(self, actions: np.ndarray) -> Step:
        step = self.world.step(actions)
        world, self.episode = self.world, next(iter(step.episodes), None)
        tick = int(self.episode.totals["ticks"] if self.episode else world.clocks[0])
        cars = self._as_drawn(world.scene.cars)
        if world.shield:
            cars["overridden"] = world.shield.overridden[0, world.scene_slots]
        # The scene lacks people who have left the road, so the fleet is used until it is reset.
        ended = world.scene.cars if self.episode else world.fleet[0]
        just_now = (ended["status"] == CRASHED) & (ended["end_tick"] > self.frames[-1].tick)
        self._note_crashes(self._as_drawn(ended[just_now]))
        on_road = cars["status"] == DRIVING
        self.frames.append(Frame(tick, world.scene_slots[on_road], cars[on_road]))
        if not self.episode:
            self._stop_lines.note(tick)
        return step

    def outcome(self) -> str:
        assert self.episode is not None
        text = "{agents} cars: {arrived} got through, {crashed} crashed, {unfinished} unfinished."
        if self.episode.totals["people_agents"]:
            text += " People drove {people_agents} of them."
        return text.format(**self.episode.totals)

    def image(self, index: int) -> Image.Image:
        image, frame = self._road.copy(), self.frames[index]
        pen = ImageDraw.Draw(image)
        for ends, aspect in zip(
            self._stop_lines.ends, self._stop_lines.at(frame.tick), strict=True
        ):
            pen.line(self._pixels(ends), COLOURS[aspect], round(0.8 * self._scale))
        for car in frame.records:
            half = complex(CAR_LENGTH_M + car["extra_length"], CAR_WIDTH_M) / 2
            centre = complex(car["x"], car["y"])
            corners = np.array([half, half.conjugate(), -half, -half.conjugate()])
            colour = RAMP[min(round(car["speed"] * KMH_PER_MPS), len(RAMP) - 1)]
            colour = COLOURS["person"] if car["person"] else colour
            pen.polygon(self._pixels(centre + np.exp(1j * car["heading"]) * corners), colour)
            if car["overridden"]:
                ring = centre + 3.4 * np.exp(1j * np.linspace(0, 2 * np.pi, 25))
                pen.line(self._pixels(ring), COLOURS["shield"], 2 * OVERSAMPLING)
        for at, x, y, _ in self.events:
            if 0 <= frame.tick - at < CRASH_SHOWN_S * self.ticks_per_second:
                for arm in (2 + 2j, 2 - 2j):
                    ends = complex(x, y) + np.array([arm, -arm])
                    pen.line(self._pixels(ends), COLOURS["crash"], 3 * OVERSAMPLING)
        image = image.reduce(OVERSAMPLING)
        ImageDraw.Draw(image).text(
            (8, 6), f"{frame.tick / self.ticks_per_second:.0f} s", "black", font_size=14
        )
        return image

    def _as_drawn(self, cars: np.ndarray) -> np.ndarray:
        cars = require_fields(cars, DRAWN)
        if self._turn < 0:
            cars["x"], cars["y"], cars["heading"] = -cars["x"], -cars["y"], cars["heading"] + np.pi
        return cars

    def _place_labels(self) -> list[tuple[str, float, float]]:
        """Put each arm's name beside its outermost entering lane."""
        road, labels = self.world.road, {}
        table, points, _ = road.routes
        for route in np.argsort(table["entry"], kind="stable"):
            from_m = max(table["junction_start"][route] - 0.42 * self.extent[2] + 16, 6)
            point = points[route, int(min(from_m, table["junction_start"][route]) / SAMPLE_M)]
            aside = np.exp(1j * point["heading"]) * 1j * road.kerb * 0.05 * self.extent[2]
            place = self._turn * (complex(point["x"] + 1.6 * aside.real, point["y"] + aside.imag))
            labels[road.movements[route].split()[0].capitalize()] = place
        return [
            (name, round(place.real, 1), round(place.imag, 1)) for name, place in labels.items()
        ]

    def _note_crashes(self, cars: np.ndarray) -> None:
        """Cars that crashed in one tick, close together, make one event."""
        while len(cars):
            apart = np.hypot(cars["x"] - cars[0]["x"], cars["y"] - cars[0]["y"])
            together = (cars["end_tick"] == cars[0]["end_tick"]) & (apart < 2 * CAR_LENGTH_M)
            group, cars = cars[together], cars[~together]
            x, y = (round(float(group[axis].mean()), 1) for axis in "xy")
            drivers = np.where(group["person"], " (a person)", "")
            who = " and ".join(np.char.add(self.world.road.movements[group["route"]], drivers))
            self.events.append(Event(int(group[0]["end_tick"]), x, y, who))

    def _columns(self, frame: Frame) -> list[np.ndarray]:
        cars = frame.records
        length = 10 * (CAR_LENGTH_M + cars["extra_length"])
        return [
            cars["heading"],
            cars["speed"] * KMH_PER_MPS,
            length,
            cars["overridden"],
            cars["person"],
        ]

    def _scenery(self) -> dict[str, Any]:
        schedule = self.world.demand.schedule
        lines = {
            part: [np.rint(10 * line).astype(int).tolist() for line in lines]
            for part, lines in self._lines.items()
        }
        return {
            "lines": lines,
            "ramp": RAMP,
            "colours": COLOURS,
            "car_width": CAR_WIDTH_M,
            "arms": self._arm_labels,
            "start_s": schedule and schedule.start_s,
            **self._stop_lines.plain(),
        }

    @cached_property
    def _scale(self) -> float:
        return GIF_PX * OVERSAMPLING / max(self.extent[2:])

    def _pixels(self, places: np.ndarray) -> list[tuple[float, float]]:
        left, bottom, width, height = self.extent
        pixels = (complex(left + width, bottom + height) - places) * self._scale
        return list(zip(pixels.real, pixels.imag, strict=True))

    @cached_property
    def _road(self) -> Image.Image:
        width, height = (round(side * self._scale) for side in self.extent[2:])
        image = Image.new("RGB", (width, height), COLOURS["ground"])
        for part, metres in (("road", 3.8), ("lane", 0.2)):
            for lane in self._lines[part]:
                line = self._pixels(lane @ [1, 1j])
                ImageDraw.Draw(image).line(
                    line, COLOURS[part], round(metres * self._scale), "curve"
                )
        for name, x, y in self._arm_labels:
            (place,) = self._pixels(np.array([complex(x, y)]))
            ImageDraw.Draw(image).text(
                place, name, "#333", anchor="mm", font_size=13 * OVERSAMPLING
            )
        return image
