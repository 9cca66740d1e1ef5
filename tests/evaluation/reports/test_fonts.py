import io
import warnings

import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from opencda_marl.contracts.reports import Chart
from opencda_marl.contracts.spec import Metric
from opencda_marl.evaluation.reports import fonts
from opencda_marl.evaluation.reports.drawing import POINT, Lines, column_pdfs, drawn

NAMES = ["甲方", "乙方" * 25]
ROWS = [{"name": name, "x": x} for name in NAMES for x in ("东", "西")]
NUMBERS = pd.DataFrame(ROWS).assign(panel="p", style=POINT, value=1.0, low=0.5, high=1.5)
CHART = Chart("", "", NUMBERS, Lines({"p": Metric("p", "p", label="回报")}, NAMES, "方"), "panel")


@pytest.fixture
def installed(monkeypatch):
    files = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: files)
    fonts.fonts_for.cache_clear(), fonts._code.cache_clear()
    with warnings.catch_warnings(action="error"):
        yield files
    fonts.fonts_for.cache_clear()


def test_a_page_keeps_the_text_for_the_browser(installed, caplog):
    assert ">甲方<" in drawn(CHART, "svg").decode()
    assert not caplog.text


def test_a_pdf_uses_an_installed_font_that_has_the_letters(installed, tmp_path, caplog):
    glyphs = {ord(letter): f"g{ord(letter)}" for letter in "甲乙方东西回报"}
    names, font = [".notdef", *glyphs.values()], FontBuilder(1000, isTTF=True)
    font.setupGlyphOrder(names)
    font.setupCharacterMap(glyphs)
    font.setupGlyf({name: TTGlyphPen(None).glyph() for name in names})
    font.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Made Up", "styleName": "Regular", "psName": "MadeUp"})
    font.setupOS2(usWeightClass=400), font.setupPost()
    font.save(tmp_path / "font.ttf")
    installed.append(str(tmp_path / "font.ttf"))
    ((_, pdf),) = column_pdfs(CHART)
    assert (b"MadeUp" in pdf, b"LastResort" in pdf, caplog.text) == (True, False, "")


def test_without_one_each_word_gets_a_code_that_a_notice_explains(installed, caplog):
    figure = CHART.draw(NUMBERS, True)
    fonts.replace_words(figure, fonts.missing_letters(figure))
    figure.savefig(io.BytesIO(), format="pdf")
    codes = [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert len(set(codes)) == 2
    assert f"can draw 东, so the report's PDF files show it as {codes[0]};" in caplog.text
    assert b"LastResort" not in dict(column_pdfs(CHART))["p"]
