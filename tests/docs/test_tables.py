"""The command that measures the docs' tables. At their full size, its benchmarks are too long."""

import math
import re
from dataclasses import replace

import pytest

from benchmarks import measure, pages, probes
from benchmarks.bench import Bench
from benchmarks.catalogue import BENCHMARKS, PUBLISHED, benchmark
from benchmarks.commands import ROOT
from benchmarks.records import Record, minutes_to_measure
from benchmarks.tables import DELAY, PER_CENT, Figures, Table, spread
from opencda_marl.core.marl.algorithms.dqn import DQN

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_every_published_table_has_one_place_in_the_docs():
    texts = (page.read_text(encoding="utf-8") for page in PAGES)
    assert sorted(pages.places()) == sorted(PUBLISHED)
    assert sum(text.count("<!-- table ") for text in texts) == len(PUBLISHED)


def test_at_most_twelve_tables_are_published_and_they_take_under_three_hours():
    assert len(PUBLISHED) <= 12
    assert minutes_to_measure(map(Record.read, PUBLISHED), cores=2) < 180


def test_a_shared_training_is_counted_once_and_may_leave_a_core_idle():
    one = Record({"shared": [60, 60, 60]}, 120, {})
    other = Record({"shared": [60, 60, 60], "own": [120]}, 0, {})
    assert minutes_to_measure([one], cores=1) == 5
    assert minutes_to_measure([one], cores=2) == 3
    assert minutes_to_measure([one, other], cores=2) == 5


def test_a_shared_test_is_counted_once():
    one, other = Record({}, 0, {}, {"shared": 120}), Record({}, 0, {}, {"shared": 120, "own": 240})
    assert minutes_to_measure([one, other], cores=2) == 3


@pytest.mark.parametrize("module", sorted(set(BENCHMARKS.values())))
def test_every_benchmark_can_be_imported(module):
    if module in ("traffic.people", "traffic.study"):
        pytest.importorskip("transportations_library")
    assert all(callable(benchmark(name)) for name in BENCHMARKS if BENCHMARKS[name] == module)


def test_the_readme_of_the_benchmarks_lists_each_one():
    text = (ROOT / "benchmarks" / "README.md").read_text(encoding="utf-8")
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", text, re.MULTILINE))
    assert set(re.findall(r"\w+", first_cells)) == set(BENCHMARKS)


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
    figures = Figures([{"wins": 1, "people": {"delay": 2}}, {"wins": 3}])
    assert figures.median("wins") == 2
    assert math.isnan(figures.median("people.delay"))


def test_a_table_replaces_its_own_block_and_names_its_command_and_hardware(tmp_path):
    block = "<!-- table {} -->\nold\n<!-- end of table -->\n".format
    (tmp_path / "README.md").write_text(f"Before\n{block('one')}Between\n{block('two')}")
    table = Table(["Name", "Wins"], [[r"a\1", "5.0%"]], {"it is quick": False})
    pages.write_table("one", table, tmp_path)
    written = (tmp_path / "README.md").read_text()
    assert "| Name | Wins |\n|---|--:|\n| a\\1 | 5.0% |" in written
    assert re.search(r"measure.py one`, on \d+ cores? \(.+\) with torch", written)
    assert written.endswith(f".</sub>\n\n<!-- end of table -->\nBetween\n{block('two')}")
    assert "quick" not in written


def test_a_job_that_has_finished_is_not_run_again(tmp_path):
    calls = []

    def add(offset, seed):
        calls.append(offset + seed)
        return {"sum": offset + seed}

    Bench(tmp_path, [1, 2], trial=True).run(add, {"case": (10,)})
    again = Bench(tmp_path, [1, 2, 3], trial=True).run(add, {"case": (10,), "other": (20,)})
    assert (again["case"]["sum"], again["other"]["sum"]) == ([11, 12, 13], [21, 22, 23])
    assert sorted(calls) == [11, 12, 13, 21, 22, 23]


def delay_table(size=100, case="light", **figures):
    def drive(case, episodes, seed):
        return {"delay": 2.0, "fuel": 20.0, "seconds": 1.0} | figures

    def table(bench):
        found = bench.run(drive, {"": (case, bench.size(size, 1))})[""]
        return Table(["Delay", "Time"], [[found.spread(n, DELAY) for n in ("delay", "seconds")]])

    return table


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"delay": 2.0001}, []),
        ({"fuel": 30.0, "seconds": 5.0}, []),
        ({"delay": 2.01}, ["`drive light 1`: delay was 2.0, and is now 2.01"]),
        ({"delay": None}, ["`drive light 1`: delay was 2.0, and is now None"]),
        ({"size": 50}, ["`benchmark`: full sizes was [100], and is now [50]"]),
        ({"case": "heavy"}, ["`drive light 1` is no longer run", "`drive heavy 1` is new"]),
    ],
)
def test_a_table_is_out_of_date_only_if_what_it_shows_has_changed(tmp_path, change, said):
    recorded = probes.probe(delay_table(), tmp_path / "then")
    assert probes.changes(recorded, probes.probe(delay_table(**change), tmp_path / "now")) == said


def test_a_probe_repeats_itself_and_sees_a_change_to_a_loss_or_a_budget(tmp_path, monkeypatch):
    def probe(folder, recipe="cartpole_dqn"):
        found = probes.probe(lambda bench: bench.train(recipe), tmp_path / folder)
        return {"training": found[f"train_briefly {recipe}"]}

    recorded, step = probe("recorded"), DQN.gradient_step
    assert probe("again") == recorded
    assert probes.changes(recorded, probe("longer", "cartpole_dqn training.total_timesteps=9")) == [
        "`training`: settings.training.total_timesteps was 50000, and is now 9"
    ]
    monkeypatch.setattr(
        DQN, "gradient_step", lambda self, part, loss: step(self, part, loss.sqrt())
    )
    assert "losses.critic" in " ".join(probes.changes(recorded, probe("edited")))


def test_the_check_names_what_has_changed_and_fails(monkeypatch, capsys, tmp_path):
    record = Record({}, 0, probes.probe(delay_table(), tmp_path))
    records = {"learners": record, "shares": replace(record, probe={}), "chains": None}
    monkeypatch.setattr(Record, "read", records.get)
    monkeypatch.setattr(measure, "benchmark", lambda name: delay_table())
    monkeypatch.setattr("sys.argv", ["measure.py", "--check", "learners"])
    assert measure.main() == 0
    monkeypatch.setattr("sys.argv", ["measure.py", "--check", "shares", "chains"])
    assert measure.main() == 1
    assert capsys.readouterr().out.splitlines() == [
        "learners: current",
        "shares: out of date",
        "    `benchmark` is new",
        "    `drive light 1` is new",
        "chains: out of date",
        "    it has never been measured",
    ]
