import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from opencda_marl.contracts.progress import Reporter
from opencda_marl.runs.request import Request
from opencda_marl.runs.training import train
from opencda_marl.storage.checkpoint_file import Checkpoint
from tests.helpers.runs import tiny_config

SHORT = ["env={max_steps: 100, drain_steps: 300, decision_ticks: 20}", "evaluation.episodes=3"]
ODD_NAME = "=1+1 <img src=x onerror=alert(1)> $x_$.yaml"
BATTLES = ["evaluation.episodes=20", "env.red=line"]


@pytest.fixture(scope="module")
def two_seeds(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")
    for seed in (1, 2):
        train(Request(tiny_config(f"training.seed={seed}", f"name=mine-{seed}"), out), Reporter())
    return out


def compared(cli, *arguments):
    status, out, err = cli("compare", *arguments, "--json")
    assert status == 0, err
    return json.loads(out)


@pytest.mark.parametrize("name", ["mine-1", "checkpoints/mine-1/best_checkpoint.pth"])
def test_a_checkpoint_is_read_once_for_all_values_of_against(cli, two_seeds, monkeypatch, name):
    shutil.copytree(two_seeds, ".", dirs_exist_ok=True)
    read, files = Checkpoint.read, []
    monkeypatch.setattr(Checkpoint, "read", lambda file: files.append(file) or read(file))
    found = compared(cli, name, *SHORT, "--against", "env.rate_vph=100,200,300")
    assert (len(found["rows"][0]["against"]), len(files)) == (3, 1)


def test_each_row_is_what_testing_that_policy_alone_gives(cli, two_seeds):
    shutil.copytree(two_seeds, ".", dirs_exist_ok=True)
    found = compared(cli, "vanilla", "mine-1", "mine-2", "vanilla+shield", *SHORT)
    rows = {row["name"]: row for row in found["rows"]}
    for name, alone in (("mine-2", ["mine-2"]), ("vanilla+shield", ["vanilla", "env.shield=true"])):
        assert (
            rows[name]["evaluation"]
            == json.loads(cli("-t", *alone, *SHORT, "--json")[1])["evaluation"]
        )
    assert [row["shield"] for row in rows.values()] == [False, False, False, True]
    (group,) = found["groups"]
    returns = sorted(rows[name]["evaluation"]["mean_return"] for name in ("mine-1", "mine-2"))
    assert (group["name"], group["intervals"]["mean_return"]) == ("mine (2 seeds)", returns)

    table = pd.read_csv(found["csv"])
    swept = table[(table["name"] == "vanilla+shield") & (table["kind"] == "sweep")]
    assert swept["rate_vph"].tolist() == [100, 200, 300, 400, 500, 600]
    assert (swept["collision_rate"] == 0).all()
    assert (swept["collision_rate_high"] > 0).all()


@pytest.mark.charts
def test_the_report_shows_everything_offline_and_names_stay_text(cli, two_seeds, visit):
    shutil.copytree(two_seeds, ".", dirs_exist_ok=True)
    Path(ODD_NAME).write_text("name: odd\ndriver: reservation")
    found = compared(cli, "mine-1", ODD_NAME, *SHORT)
    page = visit(Path(found["report"]))
    assert page.locator("td strong").all_inner_texts() == ["mine-1", ODD_NAME] * 2  # two tables
    assert "not established" in page.locator("table").last.inner_text()
    assert "under " in page.locator("tr").nth(2).inner_text()
    images = page.eval_on_selector_all("img", "all => all.map(i => [i.alt, i.naturalWidth > 500])")
    assert images == [
        [title, True]
        for title in (
            "Against demand",
            "Delay by movement",
            "Learning curves",
            "Learning curves against time",
        )
    ]
    assert pd.read_csv(found["csv"])["name"].iloc[-1] == f"'{ODD_NAME}"


@pytest.mark.slow
def test_battle_baselines_play_the_first_names_echelon_and_reports_are_kept(cli):
    Path("hold.yaml").write_text("_base_: experiment_division\ndriver: hold_position")
    first = compared(cli, "hold.yaml", "mass_fires", *BATTLES)
    assert first["scenario"]["n_blue"] == 4
    hold, fire = (row["evaluation"]["win_rate"] for row in first["rows"])
    assert hold < fire
    status, out, _ = cli("compare", "random", "concentrate_fire", *BATTLES)
    assert (status, "concentrate_fire" in out, "comparison_2.html" in out) == (0, True, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare vanilla mappo", "train this run first"),
        ("watch experiment_brigade", "train this run first"),
        (
            "compare vanilla hold.yaml",
            "different worlds: 'vanilla' is for intersection, and 'hold.yaml' for a 2v2 brigade",
        ),
        ("compare vanilla random", "only in these worlds: battalion,"),
        ("compare vanila", "Did you mean 'vanilla'"),
        ("compare vanilla --out hold.yaml/below", "hold.yaml/below"),
        ("compare hold.PTH", "no such checkpoint"),
        ("compare vanilla --against env.rate_vph=", "one key and values"),
        ("compare vanilla --against env.rate_vph=100,100.0", "list each value once"),
        ("compare vanilla --against env.rate_vph=100,-1", "env.rate_vph"),
        ("compare vanilla --against MARL.dqn.gamma=0.9,0.8", "use sweep"),
        ("compare gap_rule --against env.cues=gaps,raw", "env.cues is raw"),
        ("compare vanilla --label mappo=Ours", "for one of vanilla"),
        ("compare vanilla behavior --label vanilla=behavior", "2 rows would have the label"),
        ("compare env.rate_vph=100", "name what to compare"),
        ("-t pendulum_td3 --record", "replays are of the built-in worlds"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, arguments, message):
    Path("hold.yaml").write_text("_base_: experiment_brigade\ndriver: withdraw")
    status, _, err = cli(*arguments.split())
    assert (status, message in err) == (2, True), err
    assert [path.name for path in Path().iterdir()] == ["hold.yaml"]


def test_a_recording_is_one_sample_with_no_interval(cli):
    recording = Path(__file__).parents[2] / "fixtures/release_0.2/arrivals.json"
    found = compared(cli, "vanilla", "reservation", f"env.replay_file={recording}", *SHORT)
    table = pd.read_csv(found["csv"])
    assert [row["evaluation"]["episodes"] for row in found["rows"]] == [1, 1]
    assert table["mean_delay_s"].notna().all()
    assert table.filter(regex="_(low|high)$").isna().all(axis=None)


@pytest.mark.slow
def test_a_fine_tuned_run_is_not_pooled_with_fresh_ones(cli, two_seeds):
    shutil.copytree(two_seeds, ".", dirs_exist_ok=True)
    first_weights = Path("checkpoints/mine-1/best_checkpoint.pth")
    config = tiny_config("training.seed=3", "name=mine-3")
    train(Request(config, Path(), checkpoint=first_weights), Reporter())
    (group,) = compared(cli, "mine-1", "mine-2", "mine-3", *SHORT)["groups"]
    assert group["name"] == "mine (2 seeds)"


@pytest.mark.slow
def test_the_demand_chart_scales_flows(cli):
    flows = [{"direction": "east", "lanes": [n], "rate_vph": 40 / n} for n in (1, 2)]
    longer = "env={max_steps: 1200, decision_ticks: 20}", "evaluation.episodes=12"
    found = compared(cli, "rule_based", f"env.flows={flows}", *longer)
    swept = pd.read_csv(found["csv"]).query("kind == 'sweep'")
    assert swept["throughput_vph"].sum() == pytest.approx(1.5 * 2100, rel=0.1)


@pytest.mark.slow
def test_the_scenario_names_whatever_differs_from_the_default(cli):
    usual = compared(cli, "vanilla", "env.max_steps=20", "evaluation.episodes=1")["scenario"]
    changed = compared(cli, "vanilla", *SHORT, "env.max_steps=20")["scenario"]
    assert dict(changed.items() - usual.items()) == {"drain_steps": 300, "decision_ticks": 20}
    Path("slow.yaml").write_text("driver: vanilla\nenv: {decision_ticks: 20}")
    found = compared(cli, "vanilla", "slow.yaml", "env.max_steps=20", "evaluation.episodes=1")
    assert [row["decision_ticks"] for row in found["rows"]] == ["5", "20"]


@pytest.mark.slow
def test_named_values_are_charted_and_groups_get_a_probability_of_improvement(cli, two_seeds):
    shutil.copytree(two_seeds, ".", dirs_exist_ok=True)
    against = "--against", "lane_choice=dedicated,any", "--label", "mine-*=Ours"
    found = compared(cli, "mine-1", "mine-2", "reservation", *SHORT, *against)
    alone = compared(cli, "mine-2", *SHORT, "env.lane_choice=any")["rows"][0]["evaluation"]
    assert found["rows"][1]["against"][1] == {"value": "any", "evaluation": alone}
    improvement = next(each for each in found["improvements"] if each["metric"] == "mean_delay_s")
    assert (improvement["first"], improvement["value"]) == ("Ours (2 seeds)", 0)
    assert not improvement["established"]
    curves = pd.read_csv(Path(found["report"]).with_suffix("") / "learning-curves.csv")
    assert (set(curves["name"]), set(curves["seeds"])) == ({"Ours (2 seeds)"}, {2})


def test_a_clear_difference_is_established_and_none_is_found_between_twins(cli):
    Path("twin.yaml").write_text("_base_: experiment_brigade\ndriver: concentrate_fire")
    found = compared(cli, "twin.yaml", "concentrate_fire", "withdraw", *BATTLES)
    wins = [each for each in found["differences"] if each["metric"] == "win_rate"]
    assert [each["established"] for each in wins] == [False, True, True]
    assert "the first is better" in Path(found["report"]).read_text()


def test_a_size_that_a_policy_cannot_play_is_refused_before_any_test(cli):
    shutil.copytree(Path(__file__).parents[2] / "fixtures/release_0.2", ".", dirs_exist_ok=True)
    status, _, err = cli("compare", "experiment_brigade", "--against", "env.n_blue=2,3")
    assert (status, "env.n_blue=3" in err, "Playing" in err) == (2, True, False), err


RIDE = "Crashes a million", "Hard braking", "Outside comfort", "Close passes"


def test_a_summary_shows_the_ride_and_how_sure_the_count_of_crashes_is(cli):
    figures = json.loads(cli("-t", "reservation", *SHORT, "--json")[1])["evaluation"]
    ends = [figures[f"crashes_per_million{end}"] for end in ("_low", "", "_high")]
    assert ends == pytest.approx([0, 0, 2e6 * (1 - 0.05 ** (1 / figures["vehicles"]))])
    _, out, _ = cli("-t", "reservation", *SHORT)
    assert all(text in out for text in (*RIDE, f"0 (95%: under {ends[2]:,.0f})")), out


@pytest.mark.slow
def test_a_comparison_shows_the_ride_and_sweeps_the_vehicle(cli):
    against = "--against", "env.vehicle=comfortable,abrupt"
    status, out, err = cli("compare", "vanilla", "map_rule", *SHORT, *against)
    assert (status, all(label in out for label in RIDE)) == (0, True), out + err
    table = pd.read_csv("reports/comparison.csv")
    for end in ("", "_low", "_high"):
        shares = table[f"collision_rate{end}"].to_numpy()
        assert table[f"crashes_per_million{end}"].to_numpy() == pytest.approx(1e6 * shares)
    swept = table.query("kind == 'sweep' and name == 'vanilla'")
    assert swept["vehicle"].tolist() == ["comfortable", "abrupt"]
    assert swept["discomfort_rate"].iloc[0] < swept["discomfort_rate"].iloc[1]
