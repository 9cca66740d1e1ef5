"""A campaign as an image: the field's picture, with sight, objectives, orders and the score."""

import numpy as np
from PIL import Image, ImageDraw

from opencda_marl.worlds.wargames.campaign import constants as c
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.engine.records import BLUE, NEITHER, NO_ORDER, RED
from opencda_marl.worlds.wargames.campaign.observation.views import Situation
from opencda_marl.worlds.wargames.common.replay.picture import LONGER_SIDE_PX, SIDE_COLOURS, picture

LETTERS = "ABCDE"  # the objectives' names, in the order of Blue's numbers
SCALE = LONGER_SIDE_PX / c.FIELD_M
HOLDER_COLOURS = {BLUE: SIDE_COLOURS["blue"], RED: SIDE_COLOURS["red"], NEITHER: (90, 90, 90)}
_FOG, _FOG_OPACITY, _SIGHT_OPACITY = (40, 44, 52), 70, 22


def brigades_of(blue: CampaignConfig, red: CampaignConfig) -> np.ndarray:
    """For each slot, the first slot of its brigade. `red` is the config of Red's policy."""
    n_blue, n_red = blue.sides
    bounds = np.append(blue.brigade_bounds(n_blue)[:-1], n_blue + red.brigade_bounds(n_red))
    return bounds[:-1].repeat(np.diff(bounds))


def campaign_picture(situation: Situation, ground: np.ndarray, brigades: np.ndarray) -> Image.Image:
    units, objectives = situation.units[0], situation.objectives[0]
    image = Image.fromarray(picture(units, ground, situation.rules))
    sides = np.where(np.arange(len(units)) < situation.rules.n_blue, BLUE, RED)
    places, aims, live = _pixels(units), _pixels(objectives), units["alive"] > 0
    _shade_fog(image, {side: places[live & (sides == side)] for side in (BLUE, RED)})
    pen = ImageDraw.Draw(image, "RGBA")
    for letter, objective, aim in zip(LETTERS, objectives, aims, strict=True):
        colour = HOLDER_COLOURS[objective["holder"]]
        pen.circle((aim.real, aim.imag), c.HOLDING_M * SCALE, (*colour, 50), colour, 2)
        label = f"{letter} {objective['worth']:.2f}"
        top = aim.real, aim.imag - c.HOLDING_M * SCALE - 2
        pen.text(top, label, "black", anchor="mb", font_size=12)
    for first in np.unique(brigades[live & (units["command"] != NO_ORDER)]):
        middle, aim = places[live & (brigades == first)].mean(), aims[units["command"][first]]
        _arrow(pen, middle, aim, (*HOLDER_COLOURS[int(sides[first])], 70), 6)
    for slot in np.flatnonzero(live & (units["order"] != NO_ORDER)):
        colour = HOLDER_COLOURS[int(sides[slot])]
        _arrow(pen, places[slot], aims[units["order"][slot]], (*colour, 200), 1)
    blue, red = situation.scores()[:, 0]
    pen.rectangle((0, 0, 215, 22), (255, 255, 255, 200))
    headline = f"tick {situation.battles['tick'][0]}   Blue {blue:.3f}   Red {red:.3f}"
    pen.text((6, 4), headline, "black", font_size=13)
    return image


def _pixels(records: np.ndarray) -> np.ndarray:
    """Positions in the image as x + iy, with y downwards."""
    return SCALE * (records["x"] + 1j * (c.FIELD_M - records["y"]))


def _shade_fog(image: Image.Image, lookouts: dict[int, np.ndarray]) -> None:
    """What a side sees has a tint of its colour, and what neither sees is dark."""
    unseen = Image.new("L", image.size, _FOG_OPACITY)
    for side, places in lookouts.items():
        seen = Image.new("L", image.size)
        for place in places:
            for mask, opacity in ((seen, _SIGHT_OPACITY), (unseen, 0)):
                ImageDraw.Draw(mask).circle((place.real, place.imag), c.SIGHT_M * SCALE, opacity)
        image.paste(HOLDER_COLOURS[side], mask=seen)
    image.paste(_FOG, mask=unseen)


def _arrow(
    pen: ImageDraw.ImageDraw, start: complex, end: complex, colour: tuple[int, ...], width: int
) -> None:
    head = 6 + 1.5 * width
    if (length := abs(end - start)) < 2 * head:
        return
    way = (end - start) / length
    neck = end - head * way
    pen.line([(start.real, start.imag), (neck.real, neck.imag)], colour, width)
    tip = end, neck + 0.5j * head * way, neck - 0.5j * head * way
    pen.polygon([(point.real, point.imag) for point in tip], colour)
