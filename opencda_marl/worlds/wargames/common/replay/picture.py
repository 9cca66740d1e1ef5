"""A field as an image: hills in ochre, woods in green, and each unit with its fire arc."""

import math
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

from opencda_marl.worlds.wargames.common.constants import FIRE_ARC_RAD, FIRE_RANGE_M
from opencda_marl.worlds.wargames.common.engine.records import Record, Rules

LONGER_SIDE_PX = 500
FRONT_PX = 13  # half a battalion's line at full strength

_PLAIN, _HILL, _WOOD = np.array([(236, 233, 214), (196, 160, 104), (52, 112, 64)])
_ARC = np.append(0, FIRE_RANGE_M * np.exp(1j * np.linspace(-FIRE_ARC_RAD, FIRE_ARC_RAD, 16)))
SIDE_COLOURS = {"blue": (28, 92, 200), "red": (204, 44, 40)}


def land_colours(ground: np.ndarray) -> np.ndarray:
    land = _PLAIN + ground["elevation"][..., None] * (_HILL - _PLAIN)
    return (land + ground["cover"][..., None] * (_WOOD - land)).astype(np.uint8)


def as_hex(rgb: Iterable[int]) -> str:
    return "#{:02x}{:02x}{:02x}".format(*rgb)


def picture(units: np.ndarray, ground: np.ndarray, rules: Rules) -> np.ndarray:
    """[height, width, 3] uint8, with y upwards."""
    scale = LONGER_SIDE_PX / max(rules.width, rules.height)
    size = max(1, round(rules.width * scale)), max(1, round(rules.height * scale))
    image = Image.fromarray(land_colours(ground)).resize(size, Image.Resampling.NEAREST)
    pen = ImageDraw.Draw(image, "RGBA")
    colours = [SIDE_COLOURS["blue" if slot < rules.n_blue else "red"] for slot in range(len(units))]
    live = np.flatnonzero(units["alive"])
    for slot in live:
        opacity = 70 if units[slot]["shot"] > 0 else 24
        pen.polygon(_placed(units[slot], scale, _ARC * scale), fill=(*colours[slot], opacity))
    for slot in live:
        front = 1j * (3 + (FRONT_PX - 3) * math.sqrt(units[slot]["strength"]))
        outline = np.array([front - 3, front + 2, 7, 2 - front, -3 - front])
        pen.polygon(_placed(units[slot], scale, outline), fill=colours[slot], outline="black")
    return np.asarray(image)[::-1].copy()


def _placed(unit: Record, scale: float, shape: np.ndarray) -> list[tuple[float, float]]:
    """A shape of complex pixel offsets, moved and turned to the unit."""
    points = complex(unit["x"], unit["y"]) * scale + complex(unit["cos"], unit["sin"]) * shape
    return list(zip(points.real, points.imag, strict=True))
