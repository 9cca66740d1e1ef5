import os
import signal
import time
from contextlib import closing
from pathlib import Path

import pytest

from opencda_marl.cli.app import main
from opencda_marl.config import resolve
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.support import signals
from tests.helpers.processes import in_a_process, wait_for
from tests.helpers.runs import brief_run
from tests.helpers.worlds import Constant, world_of
from tests.worlds.external.shapes import HERE

pytestmark = pytest.mark.skipif(not Path("/proc").exists(), reason="it reads Linux's /proc")


def test_processes_change_no_result():
    def played(processes):
        name = "pettingzoo:mpe/simple_tag-v4"
        with closing(world_of(name, num_worlds=2, processes=processes)) as world:
            return evaluate(world, Constant(1), 3, seed=4).summary

    assert played(True) == played(False)


@pytest.mark.parametrize("setting", ["env.processes=true", "env.num_worlds=1", "env.num_worlds=2"])
def test_one_simulator_in_a_process_gives_its_true_return(setting, tmp_path):
    run = brief_run("q_learning", tmp_path, f"env.name={HERE}:OneSimulator", setting, timesteps=50)
    assert run.evaluation["mean_return"] == 10
    assert set(run.history()["total_reward"]) == {10}


@pytest.mark.parametrize(
    ("name", "apart"),
    [
        *((name, False) for name in ("Pair", "Unseeded")),
        *((name, True) for name in ("OneSimulator", "SharedLate", "OneLicence", "SeedsNumPy")),
    ],
)
def test_copies_get_processes_if_they_share_state(name, apart):
    config = resolve("cartpole_dqn", [f"env.name={HERE}:{name}", "MARL.algorithm=mappo"])
    assert config.kind.resources.needs_every_core is apart


def test_copies_that_are_kept_in_one_process_all_the_same_get_a_warning(caplog):
    world_of(f"{HERE}:OneSimulator", num_worlds=2, processes=False)
    assert "set env.processes=true or env.num_worlds=1" in caplog.text


def test_processes_do_not_all_draw_the_same_from_numpys_global_generator():
    with closing(world_of(f"{HERE}:Unseeded", num_worlds=2, processes=True)) as world:
        assert len(set(world.reset(0).feature("observation")[:, 0])) == 2


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def impatient_main(arguments):
    signals.GRACE_S = 0.05
    main(arguments)


def failing_run(folder, fate, processes, meanwhile=None):
    """Its status and stderr, once a checkpoint stands and all that it started has ended."""
    arguments = [
        *("-t", "taxi_q_learning", "--name", "remote", "--out", str(folder)),
        f"env={{name: '{HERE}:Remote', num_worlds: 1, processes: {processes}}}",
        f"env.kwargs={{folder: '{folder}', fate: {fate}}}",
        "training={checkpoint_freq: 40, eval_freq: 0}",
    ]
    status, err = in_a_process(impatient_main, arguments, meanwhile=meanwhile)
    saved = Checkpoint.read(folder / "checkpoints/remote/latest_checkpoint.pth")
    assert saved.timesteps >= 80
    wait_for(lambda: not any(is_running(noted.stem) for noted in folder.glob("*.pid")))
    assert "Traceback" not in err
    return status, err


@pytest.mark.slow
def test_a_worker_that_dies_is_named(tmp_path):
    status, err = failing_run(tmp_path, "dies", processes=True)
    assert (status, "Remote died (killed by signal 9)" in err) == (1, True), err


@pytest.mark.slow
@pytest.mark.parametrize("processes", [False, True])
def test_a_second_ctrl_c_ends_a_step_that_hangs(processes, tmp_path):
    def press_twice(pid):
        wait_for((tmp_path / "hung").exists)
        for _ in range(2):
            os.kill(pid, signal.SIGINT)
            time.sleep(0.1)

    status, err = failing_run(tmp_path, "hangs", processes, press_twice)
    assert (status, "Stopped without saving" in err) == (130, True), err


@pytest.mark.slow
def test_workers_end_with_a_run_that_is_killed(tmp_path):
    def kill(pid):
        wait_for((tmp_path / "hung").exists)
        os.kill(pid, signal.SIGKILL)

    assert failing_run(tmp_path, "hangs", True, kill)[0] == -signal.SIGKILL
