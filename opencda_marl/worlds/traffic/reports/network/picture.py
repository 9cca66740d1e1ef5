"""A whole district at one moment, for a GIF."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from PIL import Image, ImageDraw

from opencda_marl.worlds.traffic.measures.tracks.tracker import Tracks
from opencda_marl.worlds.traffic.reports.network.plan import LANE_M, Plan
from opencda_marl.worlds.traffic.reports.replay.colours import COLOURS, NETWORK_CRASH, RAMP

LONGEST_PX, SHORTEST_PX, OVERSAMPLING = 720, 120, 2
LEAST_VEHICLE_PX, CROSS_PX = 3, 4


class Picture:
    def __init__(self, plan: Plan, tracks: Tracks) -> None:
        self._tracks, self._corner, self._middle = tracks, plan.corner, plan.corner + plan.size / 2
        self._scale = OVERSAMPLING * LONGEST_PX / plan.longest_m
        sides = np.array([plan.size.real, plan.size.imag]) * self._scale
        width, height = sides.clip(min=OVERSAMPLING * SHORTEST_PX).astype(int).tolist()
        self._roads = Image.new("RGB", (width, height), COLOURS["ground"])
        pen, lane_px = ImageDraw.Draw(self._roads), round(LANE_M * self._scale) + 2
        for line in plan.ways + plan.lanes:
            pen.line(self._pixels(line), COLOURS["road"], lane_px, "curve")
        ticks = tracks.poses["tick"]
        self._until = np.where(tracks.is_last, ticks + 1, np.roll(ticks, -1))

    def at(self, tick: int, crashes: Sequence[complex], clock: str) -> Image.Image:
        """The crashes' places are from the plan's corner."""
        tracks, image = self._tracks, self._roads.copy()
        pen, least_m = ImageDraw.Draw(image), OVERSAMPLING * LEAST_VEHICLE_PX / self._scale
        for row in np.flatnonzero((tracks.poses["tick"] <= tick) & (tick < self._until)):
            pose = tracks.poses[row]
            own = tracks.vehicles[pose["vehicle"]]
            half = complex(max(own["length"], least_m), max(own["width"], least_m)) / 2
            corners = np.array([half, half.conjugate(), -half, -half.conjugate()])
            outline = tracks.places[row] + np.exp(1j * np.radians(pose["degrees"])) * corners
            pen.polygon(self._pixels(outline), RAMP[min(pose["kmh"], len(RAMP) - 1)])
        arm_m = OVERSAMPLING * CROSS_PX / self._scale
        for colour, width_px in (("white", 4), (NETWORK_CRASH, 2)):
            for place, arm in product(crashes, (1 + 1j, 1 - 1j)):
                ends = self._corner + place + arm_m * np.array([arm, -arm])
                pen.line(self._pixels(ends), colour, width_px * OVERSAMPLING)
        image = image.reduce(OVERSAMPLING)
        ImageDraw.Draw(image).text((8, 6), clock, "black", font_size=14)
        return image

    def _pixels(self, places: np.ndarray) -> list[tuple[float, float]]:
        pixels = (places - self._middle).conj() * self._scale + complex(*self._roads.size) / 2
        return list(zip(pixels.real, pixels.imag, strict=True))
