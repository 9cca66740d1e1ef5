"""Text in a figure that matplotlib's own font cannot draw, such as a run's name in Chinese."""

import hashlib
import logging
import re
from functools import cache
from typing import NamedTuple

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from opencda_marl.support.notices import notice

log = logging.getLogger(__name__)


class Fonts(NamedTuple):
    families: list[str]
    undrawn: frozenset[str]  # the letters that none of these fonts has
    are_truetype: bool


def missing_letters(figure: Figure) -> frozenset[str]:
    for panel in figure.axes:  # tick labels get their text only when they are asked for
        panel.get_xticklabels(), panel.get_yticklabels()
    letters = {letter for text in figure.findobj(Text) for letter in text.get_text()}
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return frozenset(letters - _drawn_by(usual, letters) - {"\n"})


@cache
def fonts_for(letters: frozenset[str]) -> Fonts:
    """A few installed fonts that have these letters between them."""
    has: dict[str, set[str]] = {}
    postscript: dict[str, bool] = {}
    # matplotlib's own list of fonts is cached, and so misses any that were installed later.
    for path in sorted(font_manager.findSystemFonts()):
        try:
            font = FT2Font(path)
            if font.scalable and (found := _drawn_by(font, set(letters))):
                font_manager.fontManager.addfont(path)
                has[font.family_name] = found
                postscript[font.family_name] = _has_postscript_outlines(font)
        except (OSError, RuntimeError) as error:
            log.debug("the font %s cannot be read: %s", path, error)
    families, left = [], letters
    for family in sorted(
        has, key=lambda name: (-len(has[name]), postscript[name], "Sans" not in name)
    ):
        if has[family] & left:
            families.append(family)
            left -= has[family]
    return Fonts(families, left, not any(map(postscript.get, families)))


def replace_words(figure: Figure, letters: frozenset[str]) -> None:
    """Replace each word made of these letters by a short code, as empty boxes all look alike."""
    one = f"[{re.escape(''.join(letters))}]"
    word = re.compile(f"{one}(?:\n?{one})*")

    def coded(text: Text) -> str:
        return word.sub(lambda found: _code(found[0].replace("\n", "")), text.get_text())

    for axis in (axis for panel in figure.axes for axis in (panel.xaxis, panel.yaxis)):
        if any(word.search(label.get_text()) for label in axis.get_ticklabels()):
            axis.set_ticks(axis.get_ticklocs(), list(map(coded, axis.get_ticklabels())))
    for text in figure.findobj(Text):
        text.set_text(coded(text))


@cache  # so that the notice is given once for each word
def _code(word: str) -> str:
    code = f"[{hashlib.sha256(word.encode(errors='replace')).hexdigest()[:4]}]"
    notice(
        f"no installed font can draw {word}, so the report's PDF files show it as {code}; install "
        "a font that can, such as one of Noto's"
    )
    return code


def _has_postscript_outlines(font: FT2Font) -> bool:
    """OpenType's `maxp` table has version 0.5 for PostScript outlines, and 1 for TrueType."""
    table = font.get_sfnt_table("maxp")
    return table is None or table["version"][0] == 0


def _drawn_by(font: FT2Font, letters: set[str]) -> set[str]:
    return {letter for letter in letters if font.get_char_index(ord(letter))}
