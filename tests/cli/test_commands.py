import io
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from rich.console import Console

from opencda_marl.cli.app import main
from opencda_marl.cli.display import LiveDisplay
from opencda_marl.config import resolve
from opencda_marl.contracts import Metric
from opencda_marl.contracts.progress import TrainingStatus
from opencda_marl.storage.checkpoint_file import Checkpoint
from tests.helpers.processes import in_a_process, wait_for
from tests.helpers.runs import TINY

SCRIPT = [sys.executable, str(Path(__file__).parents[2] / "opencda.py")]
MAIN_JOB = ["-t", "td3_simple_v4", "--marl"]
BEST = "checkpoints/td3_simple_v4/best_checkpoint.pth"


@pytest.mark.slow
def test_the_best_checkpoint_alone_gives_the_reported_score_in_a_new_process(cli, tmp_path):
    status, out, err = cli(*MAIN_JOB, *TINY, "--json", "--out", "first")
    trained = json.loads(out)
    assert (status, trained["name"], trained["mode"]) == (0, "td3_simple_v4", "train")
    assert trained["timesteps"] >= 2400 > trained["updates"] > 0 < trained["wall_s"]
    assert "Validation at" in err
    assert "\x1b" not in err
    shutil.copy(tmp_path / "first" / BEST, "alone.pth")
    shutil.rmtree("first")
    done = subprocess.run([*SCRIPT, "--checkpoint", "alone.pth", "--json"], capture_output=True)
    again = json.loads(done.stdout)
    assert (again["mode"], again["evaluation"]) == ("evaluate", trained["evaluation"])


@pytest.mark.slow
def test_evaluation_takes_the_network_from_the_checkpoint_and_the_scenario_from_the_command(cli):
    cli(*MAIN_JOB, *TINY, "MARL.td3.features=[speed]", "MARL.state_dim=1")
    saved = Path(BEST).read_bytes()
    evaluate = [*MAIN_JOB, "training=false", "env.max_steps=100", "evaluation.episodes=2", "--json"]
    light, heavy = (json.loads(cli(*evaluate, f"env.rate_vph={r}")[1]) for r in (0, 2000))
    assert light["evaluation"]["success_rate"] is None
    assert heavy["evaluation"]["vehicles"] > 40
    assert Path(BEST).read_bytes() == saved
    status, _, err = cli(*evaluate, "MARL.td3.features=[turn]", "MARL.state_dim=1")
    assert status == 2
    assert "was trained with features" in err


def test_a_run_ends_with_a_table_and_a_command_that_works(cli):
    status, out, _ = cli(
        *MAIN_JOB, *TINY, "--name", "[b]my run", "--out", "some folder", "--seed", "3"
    )
    assert status == 0
    assert all(word in out for word in ("[b]my run", "Success", "Collisions", "Mean delay"))
    words = shlex.split(next(line for line in out.splitlines() if "training=false" in line))
    status, out, _ = cli(*words[words.index("-t") :], "--json")
    assert (status, json.loads(out)["scenario"]["rate_vph"]) == (0, 500)
    listing = json.loads(cli("list", "--out", "some folder", "--json")[1])
    assert [(run["name"], run["state"]) for run in listing["runs"]] == [("[b]my run", "finished")]


def test_a_driver_is_only_evaluated(cli):
    result = json.loads(cli("-t", "vanilla", "evaluation.episodes=2", "--json")[1])
    assert (result["mode"], result["timesteps"]) == ("evaluate", 0)
    assert result["evaluation"]["collision_rate"] > 0.05
    assert not Path("checkpoints").exists()


def test_list_shows_the_presets_and_check_prints_a_config_that_loads(cli):
    assert "td3_large" in cli("list")[1]
    status, out, _ = cli("check", "td3_simple_v4", "MARL.td3.tau=1e-2")
    assert (status, resolve(yaml.safe_load(out)).MARL.td3.tau) == (0, 0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-t td3_simple_v5", "Did you mean 'td3_simple_v4'?"),
        ("-t missing.yaml", "no such config file"),
        ("--marl", "name a config"),
        ("-t td3_simple_v4 env.rate=5", "Did you mean 'rate_vph'?"),
        ("-t td3_simple_v4 MARL.td3.gamma=1.5", "at most 1"),
        ("-t td3_simple_v4 gamma", "not an override"),
        ("-t td3_simple_v4 --seed -1", "training.seed must be at least 0"),
        ("-t td3_simple_v4 --name ../up", "no path"),
        ("-t td3_simple_v4 training.device=cuda:99", "CUDA devices"),
        ("-t td3_simple_v4 training=false", "train this run first"),
        ("-t td3_simple_v4 --resume", "to resume"),
        ("-t td3_simple_v4 --resume --fresh", "not both"),
        ("-t td3_simple_v4 --out damaged.pth", "not a folder"),
        ("-t td3_simple_v4 --checkpoint missing.pth", "no such checkpoint"),
        ("-t td3_simple_v4 --checkpoint damaged.pth", "damaged.pth is damaged"),
        ("-t td3_simple_v4 --checkpoint damaged.pth training=false", "damaged.pth is damaged"),
        ("check td3_simple_v4 env.lane_choice=left", "'dedicated' or 'any'"),
    ],
)
def test_bad_input_gets_one_message_and_status_2_and_writes_nothing(cli, arguments, message):
    Path("damaged.pth").write_bytes(b"PK not really")
    status, out, err = cli(*arguments.split())
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert [path.name for path in Path().iterdir()] == ["damaged.pth"]


@pytest.mark.parametrize("arguments", ["--help", "list", "check td3_large a=1", "-t td3_large a=1"])
def test_help_and_config_errors_load_no_heavy_library(arguments):
    command = [SCRIPT[0], "-X", "importtime", SCRIPT[1], *arguments.split()]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {"torch", "numba", "pandas"}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_first(tmp_path, number, status):
    def interrupt(pid):
        wait_for((tmp_path / BEST).exists)
        os.kill(pid, number)

    endless = ["training.total_timesteps=1e9", "training.checkpoint_freq=0"]
    command = [*MAIN_JOB, *TINY, *endless, "--out", str(tmp_path)]
    found, last_words = in_a_process(main, command, meanwhile=interrupt)
    saved = Checkpoint.read(tmp_path / "checkpoints/td3_simple_v4/latest_checkpoint.pth")
    assert found == status
    assert f"Stopped at timestep {saved.timesteps:,}" in last_words


def test_the_live_display_shows_progress_rates_speed_and_where_the_time_goes():
    console = Console(file=io.StringIO(), width=80)
    display = LiveDisplay(console)
    display.training(TrainingStatus(0, 4000, 0, 0, {}, {}, None))
    rates, seconds = {"success_rate": 0.9, "collision_rate": 0.1}, {"acting": 5, "learning": 15}
    metrics = [Metric(name, name) for name in rates]
    display.training(TrainingStatus(1000, 4000, 40, 3, rates, seconds, None, metrics=metrics))
    console.print(display.render())
    for text in ("1,000 of 4,000", "1:00 left", "50 timesteps/s", "90.00%", "learning 75%"):
        assert text in console.file.getvalue()


@pytest.mark.parametrize("command", ["", "check", "compare", "watch", "sweep", "list"])
def test_a_help_screen_shows_an_example_and_no_type_names(cli, command):
    status, out, _ = cli(*command.split(), "--help")
    assert status == 0
    assert not re.search(r"<(bool|str|int|path)>", out)
    examples = out.partition("Examples:")[2].partition("Options:")[0]
    shown = ["check", "compare", "watch", "sweep", "list"] if not command else [command]
    assert all(re.search(rf"^ +\S.* {name}\b", examples, re.MULTILINE) for name in shown)


def test_the_command_runs_off_the_main_thread(cli):
    with ThreadPoolExecutor(1) as pool:
        arguments = "-t", "taxi_q_learning", "training.total_timesteps=100", "evaluation.episodes=1"
        status, _, err = pool.submit(cli, *arguments, "evaluation.validation_episodes=1").result()
    assert status == 0, err
