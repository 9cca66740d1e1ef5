"""The battle presets through the command line."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.helpers.runs import small

SHORT = [
    "training={total_timesteps: 600, eval_freq: 300}",
    "evaluation={episodes: 4, validation_episodes: 4}",
    "env={num_worlds: 8, max_steps: 90}",
    "MARL.mappo={n_steps: 256, ppo_epochs: 1}",
]
PAGE = (Path(__file__).parents[2] / "docs" / "battle.md").read_text(encoding="utf-8")


def result_of(cli, *arguments):
    status, out, err = cli(*arguments, "--json")
    assert status == 0, err
    return json.loads(out)


@pytest.mark.slow
def test_a_brigade_learns_to_beat_a_stationary_red(cli):
    short = "training={total_timesteps: 12000, eval_freq: 4000}", "evaluation.episodes=200"
    trained = result_of(cli, "-t", "experiment_brigade", *short)["evaluation"]
    at_random = result_of(cli, "-t", "experiment_brigade", "driver=random", *short)["evaluation"]
    assert trained["win_rate"] > 0.9 > 0.1 > at_random["win_rate"]

    events = EventAccumulator("runs/experiment_brigade").Reload()
    rows = pd.read_csv("metrics_history/experiment_brigade/evaluations.csv")
    plotted = [point.value for point in events.Scalars("brigade/win_rate")]
    assert plotted == pytest.approx(rows["win_rate"][:3].tolist())
    assert pd.read_csv("metrics_history/experiment_brigade/episodes.csv")["win_rate"].mean() > 0.1


@pytest.mark.slow
def test_the_battle_page_runs_as_written_from_battalion_to_division(cli):
    commands = re.findall(r"^python opencda.py (.*)$", PAGE.replace("\\\n", ""), re.MULTILINE)
    results = [result_of(cli, *shlex.split(command), *SHORT) for command in commands]
    assert [result["scenario"]["red"] for result in results[:3]] == [
        "stationary",
        "checkpoints/experiment_mappo_2v2/best_checkpoint.pth",
        "checkpoints/experiment_brigade/best_checkpoint.pth",
    ]
    assert (
        "division/win_rate"
        in EventAccumulator("runs/experiment_division").Reload().Tags()["scalars"]
    )
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(block, names)
    assert names["info"]["winner"] in ("blue", "red", "draw")


@pytest.mark.parametrize("algorithm", ["td3", "sac"])
def test_off_policy_learners_run_on_the_battalion_world(cli, algorithm):
    assert result_of(cli, "-t", "experiment_mappo_2v2", *SHORT, *small(algorithm))["updates"] > 0


def test_a_checkpoint_that_does_not_fit_is_refused_before_anything_is_written(cli):
    result_of(cli, "-t", "experiment_brigade", *SHORT)
    best = "checkpoints/experiment_brigade/best_checkpoint.pth"
    before = sorted(Path().rglob("*"))
    for arguments, message in [
        (f"experiment_division env.brigade_checkpoint={best} env.n_red=6", "takes 18 inputs"),
        (f"experiment_division env.battalion_checkpoint={best}", "not the battalion"),
        (f"experiment_division training=false --checkpoint {best}", "not the division"),
        (f"experiment_brigade training=false env.n_blue=3 --checkpoint {best}", "does not fit"),
        (f"experiment_brigade env.battalion_checkpoint={best}", "choose another --name"),
        ("experiment_brigade MARL.algorithm=td3", "cannot take discrete actions"),
    ]:
        status, _, err = cli("-t", *arguments.split())
        assert (status, message in err) == (2, True), err
    assert sorted(Path().rglob("*")) == before


@pytest.mark.interop
def test_weights_and_biases_gets_the_win_rate_offline(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setattr("socket.gethostname", lambda: "my-own-laptop")
    for folder in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{folder}_DIR", str(tmp_path / "home"))
    names = "project: my-project, entity: my-team, group: my-group, tags: [my-tag]"
    settings = f"wandb={{enabled: true, mode: offline, {names}}}"
    result_of(cli, "-t", "experiment_brigade", *SHORT, settings)
    (record,) = Path("runs/experiment_brigade").glob("wandb/offline-run-*/*.wandb")
    for text in ("brigade/win_rate", "my-project", "my-team", "my-group", "my-tag"):
        assert text.encode() in record.read_bytes()
    assert b"my-own-laptop" not in record.read_bytes()
    assert not [path.name for path in (record.parent / "files").iterdir()]
