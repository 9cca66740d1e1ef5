"""Each row is played on what it asked for and says so, whatever the order of the names."""

import json
from pathlib import Path

import pandas as pd
import pytest

import opencda_marl as marl
from opencda_marl.errors import InputError
from tests.helpers.runs import TINY

SHORT = ["env.max_steps=200", "evaluation.episodes=2"]
STOP = "driver: rule_based\nenv: {automated_share: 0, people: {control: all_way_stop}, %s}\n"
WARY = "import numpy as np\nwary = lambda view: np.minimum(view.feature('min_ttc') * 3, 15)\n"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    out = tmp_path_factory.mktemp("private")
    for name, own in (("light", []), ("busy", ["env.rate_vph=450", "env.cues=right_of_way"])):
        marl.train("td3_simple_v4", [*TINY, *own], name=name, out=out, progress=False)
    return out


@pytest.fixture(autouse=True)
def _no_sweep_of_demand(monkeypatch, tmp_path):
    monkeypatch.setattr("opencda_marl.worlds.traffic.kind.report.DEMANDS_VPH", (100.0,))
    monkeypatch.chdir(tmp_path)


def compare(names, overrides=SHORT, **options):
    return marl.compare(names, overrides, progress=False, **options)


def rows(table):
    return pd.read_csv(table.csv).query("kind == 'test'").set_index("name")


@pytest.mark.slow
@pytest.mark.parametrize(
    "names",
    [["vanilla", "people_all_way_stop"], ["light", "busy", "wary.py:wary", "reservation+shield"]],
)
def test_the_order_changes_no_figure(runs, names):
    Path("wary.py").write_text(WARY)
    there, back = (rows(compare(order, out=runs)) for order in (names, names[::-1]))
    pd.testing.assert_frame_equal(there, back, check_like=True)
    assert set(there["rate_vph"]) == {450 if "busy" in names else 300}


def test_each_file_plays_on_its_own_junction_and_the_demand_of_either():
    Path("narrow.yaml").write_text(STOP % "lanes: 1, rate_vph: 500")
    Path("long.yaml").write_text(STOP % "lanes: 1, approach_m: 120")
    table = rows(compare(["narrow.yaml", "long.yaml"]))
    for name in table.index:
        alone = marl.evaluate(name, [*SHORT, "env.rate_vph=500"])
        assert table.loc[name, "mean_delay_s"] == pytest.approx(alone["mean_delay_s"])
    assert table["approach_m"].tolist() == [40, 120]


def test_files_that_disagree_on_the_demand_are_refused():
    Path("a.yaml").write_text(STOP % "rate_vph: 100")
    Path("b.yaml").write_text(STOP % "flows: [{direction: north, rate_vph: 50}]")
    with pytest.raises(InputError, match=r"env.rate_vph \(a.yaml:2\) and env.flows \(b.yaml:2\)"):
        compare(["b.yaml", "a.yaml"])
    assert not Path("reports").exists()


@pytest.mark.slow_unless(key=["automated_share"])
@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("automated_share", [0, 0.5, 1]),
        ("shield", [False, True]),
        ("people.control", ["signal", "all_way_stop"]),
    ],
)
def test_the_csv_gives_the_value_that_was_played(key, values):
    table = compare(["rule_based"], [*SHORT, "env.automated_share=0.5"], against={key: values})
    swept = pd.read_csv(table.csv).query("kind == 'sweep'")
    assert swept[key].tolist() == values
    if key == "people.control":
        assert swept["people"].tolist() == values
    if key == "automated_share":
        assert swept["cues"].tolist() == ["none", "right_of_way", "right_of_way"]
        assert set(swept["max_speed_kmh"]) == {50}


@pytest.mark.slow
def test_a_driver_of_ones_own_is_labelled_with_the_cues_that_it_reads(runs):
    Path("wary.py").write_text(WARY)
    table = compare(["busy", "wary.py:wary"], out=runs)
    assert table["cues"].tolist() == ["right_of_way", "raw"]


@pytest.mark.slow_unless(limit=[50])
@pytest.mark.parametrize(
    ("given", "limit"),
    [([], 50), (["env.max_speed_kmh=60"], 60), (["env={max_speed_kmh: 60}"], 60)],
)
def test_people_and_automated_cars_have_one_speed_limit(given, limit):
    table = compare(["gap_rule", "people_signal"], [*SHORT, *given])
    assert set(rows(table)["max_speed_kmh"]) == {limit}
    tested = table.comparison.sources["people_signal"]["configs"]["tested"]
    assert tested["env"]["people"]["speed_kmh"] == limit
    alone = marl.evaluate("gap_rule", [*SHORT, f"env.max_speed_kmh={limit}"])
    assert table["fuel_ml"][0] == alone["fuel_ml"]


@pytest.mark.slow
def test_a_tested_config_gives_its_row_again(runs, cli):
    table = compare(["busy", "light", "gap_rule"], out=runs)
    for name, reported in zip(table["name"], table["mean_return"], strict=True):
        file = table.report.with_suffix("") / "configs" / f"{name.replace('_', '-')}.tested.yaml"
        status, out, err = cli("-t", str(file), "--out", str(runs), "--json")
        assert (status, "notice" in err) == (0, False), err
        assert json.loads(out)["evaluation"]["mean_return"] == reported


@pytest.mark.slow
def test_what_is_sent_to_others_names_the_run_and_not_its_path(runs):
    checkpoint = runs / "checkpoints" / "light" / "best_checkpoint.pth"
    table = compare([checkpoint, "busy", marl.load(checkpoint)], out=runs)
    assert table["name"].tolist() == ["light", "busy", "light (3)"]
    replay = marl.watch(checkpoint, SHORT, out=runs)
    assert "played by light:" in replay.read_text(encoding="utf-8")
    for file in (replay, table.report, table.csv, *table.report.with_suffix("").rglob("*.*")):
        assert runs.name.encode() not in file.read_bytes(), file


@pytest.mark.slow
def test_a_policy_keeps_its_vehicle_in_a_test_and_in_a_comparison(cli):
    assert cli("-t", "td3_simple_v4", *TINY, "env.vehicle=abrupt")[0] == 0
    test = "-t", "td3_simple_v4", "training=false", *SHORT, "--json"
    kept, changed = (json.loads(cli(*test, *own)[1]) for own in ([], ["env.vehicle=comfortable"]))
    assert (kept["scenario"]["vehicle"], "vehicle" in changed["scenario"]) == ("abrupt", False)
    table = rows(compare(["td3_simple_v4", "vanilla"]))
    assert table["vehicle"].tolist() == ["abrupt", "comfortable"]
    assert table["mean_return"].iloc[0] == pytest.approx(kept["evaluation"]["mean_return"])
    assert kept["evaluation"]["mean_return"] != changed["evaluation"]["mean_return"]
