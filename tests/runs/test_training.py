import json
import signal

import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from opencda_marl.contracts.progress import Reporter
from opencda_marl.core.marl.metrics import TrainingMetrics
from opencda_marl.core.marl.trainer import Trainer
from opencda_marl.errors import CheckpointError, InputError
from opencda_marl.runs.request import Request
from opencda_marl.runs.training import train
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.storage.folders import locked
from opencda_marl.support.run_paths import RunPaths
from opencda_marl.support.signals import Stopped
from tests.helpers.runs import same_weights, tiny_config


def run(out, *overrides, **flags):
    request = Request(tiny_config(*overrides), out, **flags)
    return train(request, Reporter()), request.paths


def final_weights(paths):
    return Checkpoint.read(paths.latest).policies["main"]


def rows(paths, file="episodes.csv"):
    return pd.read_csv(paths.metrics / file).drop(columns="wall_s", errors="ignore")


def events(paths):
    return EventAccumulator(str(paths.tensorboard)).Reload()


def interrupted(monkeypatch, out, at, action, *overrides):
    """Start a run and call `action` once it has passed `at` timesteps."""
    learn = Trainer._learn

    def learn_then_act(trainer):
        learn(trainer)
        if trainer.algorithm.timesteps >= at:
            action()

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_learn", learn_then_act)
        with pytest.raises((Stopped, SystemExit)) as stop:
            run(out, *overrides)
    return stop.value


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def killed():
    raise SystemExit


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return run(tmp_path_factory.mktemp("reference"))


def test_the_csv_files_hold_every_metric_and_agree_with_the_result(reference):
    result, paths = reference
    episodes = TrainingMetrics(tiny_config(), paths.out).history()
    assert list(episodes)[:3] == ["episode", "timesteps", "total_reward"]
    assert set(episodes) >= {
        "success_rate",
        "collision_rate",
        "average_speed_kmh",
        "target_speed_gap_kmh",
        "throughput_vph",
        "near_miss_count",
        "ttc_violation_rate",
    }
    assert episodes["episode"].tolist() == list(range(1, len(episodes) + 1))
    evaluations, agents = rows(paths, "evaluations.csv"), rows(paths, "agents.csv")
    assert evaluations["kind"].tolist() == ["validation", "validation", "test"]
    assert evaluations["rate_vph"].tolist() == [300] * 3
    assert len(agents) == result.evaluation["vehicles"]
    assert (agents["outcome"] == "success").mean() == result.evaluation["success_rate"]
    assert agents["delay_s"].mean() == pytest.approx(result.evaluation["mean_delay_s"])


def test_the_best_is_picked_on_other_episodes_than_it_is_tested_on(reference):
    *validations, test = rows(reference[1], "evaluations.csv").to_dict("records")
    best = max(validations, key=lambda row: (row["success_rate"], row["mean_return"]))
    assert test["timesteps"] == best["timesteps"]
    assert test["agent_ticks"] != best["agent_ticks"]


def test_tensorboard_has_every_tag(reference):
    assert set(events(reference[1]).Tags()["scalars"]) >= {
        "Loss/critic",
        "Loss/actor",
        "Q_values/Q1_mean",
        "Q_values/Q2_mean",
        "Gradients/critic_pre_clip",
        "Gradients/actor_pre_clip",
        "TD3/exploration_noise",
        "Learning/reward_moving_avg",
        "Safety/near_miss_count",
        "Safety/ttc_violation_rate",
    }


def test_validating_and_saving_leave_training_untouched(reference, tmp_path):
    _, paths = run(tmp_path, "training.eval_freq=0", "training.checkpoint_freq=0")
    assert same_weights(final_weights(paths), final_weights(reference[1]))
    assert rows(paths).equals(rows(reference[1]))


@pytest.mark.slow_unless(action=[killed])
@pytest.mark.parametrize(("action", "at"), [(ctrl_c, 100), (ctrl_c, 1500), (killed, 1750)])
def test_a_stopped_run_carries_on_as_if_never_stopped(reference, tmp_path, monkeypatch, action, at):
    interrupted(monkeypatch, tmp_path, at, action)
    result, paths = run(tmp_path)
    assert len(RunPaths.all_under(tmp_path)) == 1
    assert result.evaluation == reference[0].evaluation
    assert same_weights(final_weights(paths), final_weights(reference[1]))
    for file in ("episodes.csv", "evaluations.csv", "agents.csv"):
        assert rows(paths, file).equals(rows(reference[1], file))
    tag = "Learning/reward_moving_avg"
    got, expected = (
        [(e.step, e.value) for e in events(p).Scalars(tag)] for p in (paths, reference[1])
    )
    assert got == expected


def test_a_second_run_moves_the_first_aside(tmp_path):
    _, paths = run(tmp_path)
    before = {(f.parent.parent, f.name): f.read_bytes() for d in paths.folders for f in d.iterdir()}
    run(tmp_path)
    (aside,) = set(RunPaths.all_under(tmp_path)) - {paths}
    assert aside.name.startswith("td3_guided_20")
    kept = {(f.parent.parent, f.name): f.read_bytes() for d in aside.folders for f in d.iterdir()}
    assert kept == before


@pytest.mark.slow_unless(flags=[{}])
@pytest.mark.parametrize(("overrides", "flags"), [(["training.seed=1"], {}), ([], {"fresh": True})])
def test_an_unfinished_run_is_moved_aside_for_another(tmp_path, monkeypatch, overrides, flags):
    interrupted(monkeypatch, tmp_path, 300, ctrl_c)
    run(tmp_path, *overrides, **flags)
    assert len(RunPaths.all_under(tmp_path)) == 2


def test_resume_extends_a_finished_run_but_changes_nothing_else(tmp_path):
    with pytest.raises(CheckpointError, match="to resume"):
        run(tmp_path, resume=True)
    _, paths = run(tmp_path)
    before = rows(paths)
    with pytest.raises(InputError, match=r"MARL\.td3\.tau was 0\.005 and is now 0\.1"):
        run(tmp_path, "MARL.td3.tau=0.1", resume=True)
    result, _ = run(tmp_path, "training.total_timesteps=3600", resume=True)
    assert result.timesteps >= 3600
    assert len(rows(paths)) > len(before)
    assert rows(paths).head(len(before)).equals(before)
    assert json.loads(paths.metadata.read_text())["config"]["training"]["total_timesteps"] == 3600


def test_a_checkpoint_gives_a_new_run_its_first_weights(reference, tmp_path):
    start = reference[1].latest
    result, paths = run(tmp_path, "training.total_timesteps=50", checkpoint=start)
    assert result.updates == 0
    assert same_weights(final_weights(paths), final_weights(reference[1]))


def test_a_run_in_use_is_refused(tmp_path):
    with locked(RunPaths(tmp_path, "td3_guided")), pytest.raises(InputError, match="another"):
        run(tmp_path)
