import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from opencda_marl.config import resolve
from opencda_marl.config.stages import stage_configs
from opencda_marl.contracts.progress import Reporter
from opencda_marl.core.marl.trainer import Trainer
from opencda_marl.runs.request import Request
from opencda_marl.runs.training import train
from opencda_marl.storage.checkpoint_file import Checkpoint
from tests.helpers.runs import same_weights

_TINY_MAPPO = "{n_steps: 64, batch_size: 64, hidden_dims: [8]}"
SHORT = [
    "env={num_worlds: 8, max_steps: 60}",
    f"MARL.mappo={_TINY_MAPPO}",
    "training={total_timesteps: 400, eval_freq: 200, checkpoint_freq: 100, metrics_episodes: 1}",
    "training.self_play={snapshots: 2, snapshot_episodes: 16, share: 0.5}",
    "evaluation={episodes: 6, validation_episodes: 4}",
    "tensorboard.enabled=false",
    *(f"stages.{s}={{budget: 1, env: {{num_worlds: 4}}}}" for s in ("battalion", "brigade")),
    *(f"stages.{stage}.MARL.mappo={_TINY_MAPPO}" for stage in ("battalion", "brigade")),
]


def trained(out, preset, *overrides):
    request = Request(resolve(preset, [*SHORT, *overrides]), out)
    return request.paths, train(request, Reporter())


@pytest.fixture(scope="module")
def division(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("division"), "division_league")


@pytest.fixture(scope="module")
def brigade(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("brigade"), "brigade_league")


def test_stages_share_the_field_and_scale_with_the_budget():
    changes = ["env.n_brigades=3", "env.map_width=800", "training.total_timesteps=1000"]
    config = resolve("division_league", [*changes, "stages.battalion.budget=0.5"])
    battalion, brigade = stage_configs(config)
    assert [stage.name for stage in (battalion, brigade)] == [
        "division_league.battalion",
        "division_league.brigade",
    ]
    assert {(stage.env.sides, stage.env.map_width) for stage in (battalion, brigade)} == {
        ((6, 6), 800)
    }
    assert (brigade.env.commanders, brigade.env.formations) == (3, 2)
    assert battalion.training.total_timesteps == 500
    assert config.env.temporal_ratio > brigade.env.temporal_ratio > battalion.env.decision_ticks


def test_the_best_checkpoint_alone_carries_the_whole_chain(cli, division):
    paths, result = division
    brigade = Checkpoint.read(paths.best).subordinates()
    for stage, carried in (("brigade", brigade), ("battalion", brigade.subordinates())):
        own = Checkpoint.read(
            paths.out / f"checkpoints/division_league.{stage}/best_checkpoint.pth"
        )
        assert same_weights(carried.policies["main"], own.policies["main"])
    shutil.copy(paths.best, "alone.pth")
    status, out, err = cli("--checkpoint", "alone.pth", "--json", "--record")
    assert (status, json.loads(out)["evaluation"]) == (0, result.evaluation), err


def test_self_play_meets_scripts_and_a_bounded_pool(brigade):
    paths, _ = brigade
    reds = set(pd.read_csv(paths.metrics / "episodes.csv")["red"])
    assert reds == {"stationary", "line", "veteran", "snapshot"}
    league = Checkpoint.read(paths.latest).trainer["world"]["league"]
    assert league["battles"] > 3 * 16
    assert len(league["weights"]) == 2
    assert not same_weights(*league["weights"])


def test_an_interrupted_league_resumes_exactly_and_keeps_its_stages(brigade, tmp_path, monkeypatch):
    collect = Trainer._collect

    def crash_late(trainer):
        if trainer.world.config.name == "brigade" and trainer.algorithm.timesteps > 330:
            raise MemoryError
        collect(trainer)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):  # noqa: PT012
        patch.setattr(Trainer, "_collect", crash_late)
        trained(tmp_path, "brigade_league")
    (paths, result), (whole, expected) = trained(tmp_path, "brigade_league"), brigade
    assert result.evaluation == expected.evaluation
    assert same_weights(*(Checkpoint.read(p.latest).policies["main"] for p in (paths, whole)))
    rows = [pd.read_csv(p.metrics / "episodes.csv").drop(columns="wall_s") for p in (paths, whole)]
    pd.testing.assert_frame_equal(*rows)
    assert len(list(tmp_path.glob("checkpoints/*"))) == 2


@pytest.mark.slow
def test_a_finished_stage_is_kept_until_it_or_one_below_it_changes(division, tmp_path):
    shutil.copytree(division[0].out, tmp_path, dirs_exist_ok=True)
    for change, moved_aside in (
        ("env.temporal_ratio=30", 0),
        ("stages.battalion.env.order_weight=1", 2),
    ):
        trained(tmp_path, "division_league", change)
        assert len(list(tmp_path.glob("checkpoints/division_league.*_2*"))) == moved_aside


@pytest.mark.parametrize(
    ("preset", "of", "changes", "message"),
    [
        (
            "division_league",
            "division_league.battalion",
            [],
            "for a battalion in a 4v4 battle, but this division needs a policy for a "
            "brigade of 2 battalions in a 4v4 battle",
        ),
        (
            "brigade_league",
            "division_league.battalion",
            [],
            "for a battalion in a 4v4 battle, but this brigade needs a policy for a "
            "battalion in a 2v2 battle",
        ),
        (
            "division_league",
            "division_league.brigade",
            ["env.n_brigades=1", "env.n_blue_per_brigade=4"],
            "brigade of 2 battalions in a 4v4 battle, but this division needs a policy for "
            "a brigade of 4",
        ),
        (
            "division_league",
            "division_league.brigade",
            ["env.temporal_ratio=25"],
            "decides every 10 ticks",
        ),
    ],
    ids=["echelon", "sides", "size", "clock"],
)
def test_a_subordinate_that_does_not_fit_is_refused(cli, division, preset, of, changes, message):
    file = division[0].out / "checkpoints" / of / "best_checkpoint.pth"
    status, _, err = cli("-t", preset, *SHORT, f"env.subordinates={file}", *changes)
    assert (status, message in err) == (2, True), err
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("env.n_red=3", "self_play.snapshots needs equal sides, and they are 2v3"),
        ("stages.battalion.env.decision_tick=5", "stages.battalion: "),
        ("env.temporal_ratio=12", "must be a multiple of the 5 ticks"),
        ("training=false", "train this run first"),
    ],
)
def test_bad_input_is_refused_before_any_stage_trains(cli, change, message):
    status, _, err = cli("-t", "brigade_league", change)
    assert (status, message in err) == (2, True), err
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_compare_plays_a_chain_and_orders_over_the_same_subordinates(cli, brigade):
    shutil.copytree(brigade[0].out, ".", dirs_exist_ok=True)
    field = ["env.map_width=100", "env.map_height=100", "env.max_steps=500"]
    status, out, err = cli(
        "compare", "brigade_league", "random", "defend_position", *field, "--json"
    )
    assert status == 0, err
    found = json.loads(out)
    tournament = found["tournament"]
    wins = np.array(tournament["win_matrix"], float)
    assert (tournament["battles"], wins.shape) == (12, (3, 3))
    assert 0 < np.nanmax(wins + wins.T) <= 1
    assert np.mean([rating["value"] for rating in tournament["elo"].values()]) == pytest.approx(
        1500
    )
    assert "Against one another" in Path(found["report"]).read_text()
    assert (pd.read_csv(found["csv"])["kind"] == "duel").sum() == 6


@pytest.mark.slow
def test_compare_shows_the_keys_that_only_some_echelons_have(cli, brigade):
    shutil.copytree(brigade[0].out, ".", dirs_exist_ok=True)
    brief = "env.max_steps=20", "evaluation={episodes: 2, validation_episodes: 2}"
    assert (
        cli("-t", "flat_league", "training.total_timesteps=10", "env.num_worlds=2", *brief)[0] == 0
    )
    status, out, err = cli("compare", "brigade_league", "flat_league", *brief, "--json")
    assert status == 0, err
    chain, flat = (found := json.loads(out))["rows"]
    assert (chain["temporal_ratio"], flat["decision_ticks"]) == ("10", "5")
    assert "Decision ticks" in Path(found["report"]).read_text(encoding="utf-8")


@pytest.mark.slow
def test_each_stage_is_announced_and_orders_and_opponents_get_curves(cli):
    status, _, err = cli("-t", "brigade_league", *SHORT, "tensorboard.enabled=true")
    assert status == 0, err
    assert err.index("Stage 1 of 2: a 2v2 battalion") < err.index("Stage 2 of 2: a 2v2 brigade")
    tags = EventAccumulator("runs/brigade_league").Reload().Tags()["scalars"]
    assert {"Orders/withdraw", "Opponents/win_rate/line", "Opponents/win_rate/snapshot"} <= {*tags}
    folder = Path(json.loads(cli("compare", "brigade_league", "--json")[1])["report"]).with_suffix(
        ""
    )
    orders = pd.read_csv(folder / "orders-chosen.csv")
    assert orders.groupby("x")["value"].sum().to_numpy() == pytest.approx(1)
    assert orders["name"].nunique() == 6
    assert "snapshot" in set(pd.read_csv(folder / "training-against-each-opponent.csv")["name"])
