"""The command that measures the docs' tables. Its benchmarks are too long for the tests."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import pages
from benchmarks.bench import Bench
from benchmarks.catalogue import TABLES
from benchmarks.tables import DELAY, PER_CENT, Figures, Table, spread


def test_every_table_has_one_place_in_the_docs():
    assert sorted(pages.published()) == sorted(TABLES)
    texts = (
        page.read_text(encoding="utf-8") for page in {p for p, _ in pages.published().values()}
    )
    assert sum(text.count("<!-- table ") for text in texts) == len(TABLES)


@pytest.mark.parametrize(
    ("values", "form", "text"),
    [
        ([0.9964, 0.9951, 0.9962], PER_CENT, "99.62% (99.51 to 99.64)"),
        ([2, None, 1], DELAY, "1.50 s (1.00 to 2.00)"),
        ([0.99999, 1], PER_CENT, "100.00%"),
        ([None], DELAY, "-"),
    ],
)
def test_a_cell_is_the_median_with_its_range(values, form, text):
    assert spread(values, form) == text


def test_a_figure_that_one_seed_lacks_meets_no_goal():
    figures = Figures.of([{"wins": 1, "delay": 2}, {"wins": 3}])
    assert figures.median("wins") == 2
    assert math.isnan(figures.median("delay"))


def test_a_table_replaces_its_own_block_and_names_its_commit_and_missed_goals(tmp_path):
    block = "<!-- table {}, commit old -->\nold\n<!-- end of table -->\n".format
    (tmp_path / "README.md").write_text(f"Before\n{block('one')}Between\n{block('two')}")
    table = Table(["Name", "Wins"], [[r"a\1", "5.0%"]], {"it is quick": False, "it wins": True})
    pages.write("one", table, "abc1234", tmp_path)
    written = (tmp_path / "README.md").read_text()
    assert "| Name | Wins |\n|---|--:|\n| a\\1 | 5.0% |" in written
    assert "measure.py one`, at commit abc1234, on " in written
    assert written.endswith(f"it is quick.</sub>\n\n<!-- end of table -->\nBetween\n{block('two')}")
    assert [each.commit for each in pages.published(tmp_path).values()] == ["abc1234", "old"]


def stamp(offset, seed):
    return {"sum": offset + seed, "at": time.perf_counter_ns()}


def test_a_job_that_has_finished_is_not_run_again(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.bench.ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    first = Bench(tmp_path, [1, 2], 1).run(stamp, {"case": (10,)})["case"]
    again = Bench(tmp_path, [1, 2, 3], 1).run(stamp, {"case": (10,), "other": (20,)})
    assert (again["case"]["sum"], again["other"]["sum"]) == ([11, 12, 13], [21, 22, 23])
    assert again["case"]["at"][:2] == first["at"]
