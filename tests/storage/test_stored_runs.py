"""What a release stored must always open. Never regenerate these files; add a new folder."""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.lib.recfunctions import repack_fields

import opencda_marl as marl
from opencda_marl.config import resolve
from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.trainer import Trainer
from opencda_marl.errors import InputError
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.storage.tensor_file import from_tensors, load_tensors, to_tensors
from opencda_marl.storage.upgrade import upgrade
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.people.traits import PERSON
from tests.helpers.runs import TINY

FIXTURES = Path(__file__).parents[1] / "fixtures"


# Each algorithm, a commander, a chain of command and an outside environment.
RUNS_OF_0_2 = [
    *("td3_simple_v4", "sac", "dqn", "q_learning", "mappo"),
    *("experiment_brigade", "brigade_league", "cartpole_dqn"),
]
# The presets whose meaning has changed, and a run for each default that has.
RUNS_OF_0_3 = [
    *("td3_simple_v4", "dqn", "q_learning", "mappo", "mappo_mixed", "mappo_v2x", "shielded"),
    *("imported", "tee", "counted", "above_its_cues", "experiment_brigade"),
]
STORED = [
    *((f"format_{version}", run) for version in (1, 2, 3) for run in SECTIONS),
    *(("release_0.3", run) for run in RUNS_OF_0_3),
    *(("release_0.2", run) for run in RUNS_OF_0_2),
    *(("format_3", run) for run in ("teams", "campaign")),
]

# These were wrong, and have been mended since.
MENDED = {"near_miss_count", "ttc_violation_rate"}


def flattened(figures):
    return pd.json_normalize(figures).iloc[0].dropna().to_dict()


def assert_same_result(scored, recorded, folder, env=None):
    scored, recorded = flattened(scored), flattened(recorded)
    if "throughput_vph" in recorded and not folder.endswith("3"):
        # It also counted the time that the last cars took to leave. Now it is per hour of
        # arrivals, which a car that has to queue for the map may prolong by a tick.
        hours = recorded["episodes"] * env["max_steps"] * 0.05 / 3600
        served_vph = recorded["vehicles"] * recorded["success_rate"] / hours
        assert scored["throughput_vph"] == pytest.approx(served_vph, rel=0.03)
        del recorded["throughput_vph"]
    numbers = {k: v for k, v in recorded.items() if k not in MENDED and not isinstance(v, str)}
    assert {key: scored[key] for key in numbers} == pytest.approx(numbers, rel=1e-3)


@pytest.mark.slow_unless(run=["dqn"], folder=["format_1", "release_0.3"])
@pytest.mark.parametrize(("folder", "run"), STORED)
def test_a_released_run_scores_as_it_did_and_carries_on(cli, tmp_path, folder, run):
    shutil.copytree(FIXTURES / folder, tmp_path, dirs_exist_ok=True)
    metadata = json.loads(Path("checkpoints", run, "metadata.json").read_text())
    recorded, timesteps = metadata["evaluation"], metadata["latest"]["timesteps"]
    episodes = Path("metrics_history", run, "episodes.csv")
    before = pd.read_csv(episodes)

    status, out, err = cli("--checkpoint", f"checkpoints/{run}/best_checkpoint.pth", "--json")
    assert status == 0, err
    assert_same_result(json.loads(out)["evaluation"], recorded, folder, metadata["config"]["env"])

    status, out, err = cli(
        "--checkpoint",
        f"checkpoints/{run}/latest_checkpoint.pth",
        "--resume",
        f"training.total_timesteps={timesteps + 600}",
        "--json",
    )
    assert (status, f"Resuming at timestep {timesteps}" in err) == (0, True), err
    after = pd.read_csv(episodes)
    assert len(after) > len(before)
    pd.testing.assert_frame_equal(after[list(before)].head(len(before)), before, check_dtype=False)


def test_a_released_run_resumes_by_its_name_though_its_preset_has_changed(cli, tmp_path):
    shutil.copytree(FIXTURES / "format_1", tmp_path, dirs_exist_ok=True)
    status, _, err = cli("-t", "mappo", "--resume", "training.total_timesteps=1200")
    assert (status, "Resuming at timestep 9" in err) == (0, True), err


@pytest.mark.slow
def test_released_runs_are_listed_and_compared_with_their_curves(cli, tmp_path):
    shutil.copytree(FIXTURES / "release_0.2", tmp_path, dirs_exist_ok=True)
    runs = json.loads(cli("list", "--json")[1])["runs"]
    assert {run["name"] for run in runs if run["state"] == "finished"} >= set(RUNS_OF_0_2)

    status, out, err = cli("compare", "brigade_league", "experiment_brigade", "--json")
    assert status == 0, err
    assert "Learning curves" in Path(json.loads(out)["report"]).read_text(encoding="utf-8")


def test_a_released_recording_plays_its_cars(cli):
    recording = FIXTURES / "release_0.2" / "arrivals.json"
    short = "env.max_steps=60", "evaluation.episodes=1", "--json"
    status, out, err = cli("-t", "vanilla", f"env.replay_file={recording}", *short)
    assert status == 0, err
    cars = json.loads(recording.read_text())["total_events"]
    assert json.loads(out)["evaluation"]["vehicles"] == cars > 0


@pytest.mark.slow_unless(preset=["dqn"])
@pytest.mark.parametrize(
    ("folder", "preset", "cues"),
    [
        ("release_0.2", "td3_simple_v4", "gaps"),
        ("release_0.2", "mappo", "gaps"),
        ("release_0.2", "sac", "right_of_way"),
        ("release_0.3", "dqn", "right_of_way"),
        ("release_0.3", "q_learning", "right_of_way"),
        ("release_0.3", "tee.yaml", "right_of_way"),
        ("release_0.3", "imported.yaml", "right_of_way"),
    ],
)
def test_a_run_keeps_what_it_was_trained_with_under_its_config_s_name(
    cli, tmp_path, folder, preset, cues
):
    shutil.copytree(FIXTURES / folder, tmp_path, dirs_exist_ok=True)
    metadata = json.loads(Path("checkpoints", Path(preset).stem, "metadata.json").read_text())
    env, tests = (metadata["config"][section] for section in ("env", "evaluation"))
    short = [f"env.{key}={env[key]}" for key in ("max_steps", "drain_steps")]
    short += [f"evaluation.episodes={tests['episodes']}", "--json"]
    status, out, err = cli("-t", preset, "training=false", *short)
    assert status == 0, err
    assert json.loads(out)["evaluation"]["cues"] == cues
    if preset != "imported.yaml":  # whose reward had terms that the file does not give
        assert_same_result(json.loads(out)["evaluation"], metadata["evaluation"], folder, env)

    for more in (300, 600):
        budget = f"training.total_timesteps={metadata['latest']['timesteps'] + more}"
        status, out, err = cli("-t", preset, "--resume", budget, "--json")
        assert (status, "Resuming at" in err) == (0, True), err
        assert json.loads(out)["evaluation"]["cues"] == cues


def test_resuming_finishes_a_run_as_the_release_that_began_it_would_have(cli, tmp_path):
    shutil.copytree(FIXTURES / "release_0.3", tmp_path, dirs_exist_ok=True)
    then = json.loads(Path("interrupted.json").read_text())
    command = "-t", "sac", "--name", "interrupted", *then["overrides"]
    status, out, err = cli(*command, "--resume", "--json")
    assert (status, "Resuming at timestep 453" in err) == (0, True), err
    del then["evaluation"]["movements"]  # which today's compass names
    assert_same_result(json.loads(out)["evaluation"], then["evaluation"], "release_0.3")


def test_arms_that_are_named_today_are_geographic_beside_an_old_run(cli, tmp_path):
    shutil.copytree(FIXTURES / "release_0.3", tmp_path, dirs_exist_ok=True)

    def env(*words):
        status, out, err = cli("check", *words, "--json")
        assert status == 0, err
        return json.loads(out)["env"]

    assert (env("tee")["compass"], env("shielded")["compass"]) == ("carla", "carla")
    assert env("shielded", "env.lanes={north: [L, R], east: [TR], west: [L, T]}")["compass"] == (
        "geographic"
    )
    Path("north.csv").write_text("TIME,SBL,SBR\n08:00,5,6\n08:15,5,6\n08:30,5,6\n08:45,5,6\n")
    counted = env("tee", "env.counts=north.csv")
    assert (counted["compass"], counted["lanes"]["north"]) == ("geographic", ["L", "R"])


def test_a_policy_that_learnt_behind_the_shield_does_not_lose_it_unasked(cli, tmp_path):
    shutil.copytree(FIXTURES / "release_0.3", tmp_path, dirs_exist_ok=True)
    with pytest.raises(InputError, match="unshielded=True"):
        marl.load("shielded")
    assert marl.load("shielded", unshielded=True).config.env.shield
    status, _, err = cli("export", "shielded", "--onnx")
    assert (status, "--unshielded" in err, Path("exports").exists()) == (2, True, False)
    short = "training=false", "env.max_steps=60", "evaluation.episodes=1", "--json"
    assert json.loads(cli("-t", "mappo", "--name", "shielded", *short)[1])["scenario"]["shield"]


@pytest.mark.parametrize("run", ["dqn", "mappo", "experiment_brigade"])
def test_stored_actions_become_the_choices_that_give_them(run):
    file = FIXTURES / "release_0.3" / "checkpoints" / run / "latest_checkpoint.pth"
    checkpoint, learner = Checkpoint.read(file), MARLManager(marl.load(file).config).algorithm
    checkpoint.restore(learner)
    rows, stored = learner.buffer.contents(), checkpoint.learner["buffer"]["rows"]["action"]
    assert len(np.unique(stored)) > 2
    actions = learner.decision_of(rows.observation, rows.action).actions
    assert actions == pytest.approx(stored, abs=0.25 if run == "dqn" else 0)  # a warm-up's speeds


def test_an_old_checkpoint_that_replaces_a_damaged_one_keeps_its_format(cli, monkeypatch):
    shutil.copytree(FIXTURES / "release_0.3", ".", dirs_exist_ok=True)
    latest = Path("checkpoints/dqn/latest_checkpoint.pth")
    stored = latest.read_bytes()
    latest.with_name("episode_0099.pth").write_bytes(stored)
    latest.write_bytes(stored[:100])
    monkeypatch.setattr(Trainer, "train", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    assert cli("-t", "dqn", "--resume", "training.total_timesteps=9000")[0] == 130
    assert latest.read_bytes() == stored


@pytest.mark.parametrize("key", ["MARL.mappo", "stages.battalion.MARL.mappo"])
def test_the_configs_in_stored_searches_and_reports_still_run(cli, key):
    Path("best.yaml").write_text(f"_base_: brigade_league\n{key}.numpy_gradients: false")
    status, _, err = cli("check", "best.yaml")
    assert status == 0, err


def as_format_5(part):
    """Without the keys and the fields of records that came with the comfortable car."""
    new = {"vehicle", "hazards", "rehearsal_share", "junction_delay", "standing", "discomfort"}
    new |= {"closeness", "close_passes", "acceleration", "standing_s", "jerk", "bend_braking"}
    new |= {"close_pass", "hazard"} if isinstance(part, np.ndarray) else set()
    if isinstance(part, np.ndarray) and part.dtype.names and part.dtype != PERSON:
        return repack_fields(part[[name for name in part.dtype.names if name not in new]])
    if isinstance(part, dict):
        new |= {"hard_braking"} if "collision" in part else set()
        return {key: as_format_5(value) for key, value in part.items() if key not in new}
    return list(map(as_format_5, part)) if isinstance(part, list) else part


@pytest.mark.slow
@pytest.mark.parametrize("world", ["env.shield=true", "env={v2x: harsh, automated_share: 0.5}"])
def test_a_run_of_format_5_opens_with_the_abrupt_car_and_carries_on_as_it_would_have(cli, world):
    former = "env={vehicle: abrupt, reward: {hard_braking: 0, closeness: 0}}"
    assert cli("-t", "td3_guided", *TINY, former, world)[0] == 0
    shutil.copytree(Path.cwd(), then := Path.cwd().with_suffix(".then"))
    for file in then.glob("checkpoints/*/*.pth"):
        content = as_format_5(from_tensors(load_tensors(file))) | {"format_version": 5}
        torch.save(to_tensors(content), file)
    file = then / "checkpoints/td3_guided/metadata.json"
    file.write_text(json.dumps(as_format_5(json.loads(file.read_text())) | {"format_version": 5}))

    results, latest = [], "checkpoints/td3_guided/latest_checkpoint.pth"
    for out in (".", str(then)):
        more = "--resume", "training.total_timesteps=3000", "--out", out, "--json"
        status, printed, err = cli("--checkpoint", f"{out}/{latest}", *more)
        assert (status, "Resuming at" in err) == (0, True), err
        results.append(json.loads(printed))
    assert results[1]["scenario"]["vehicle"] == "abrupt"
    assert results[1]["evaluation"] == results[0]["evaluation"]


@pytest.mark.parametrize("run", ["mappo", "td3_simple_v4"])
def test_a_search_that_named_no_features_keeps_those_of_its_release(run):
    file = FIXTURES / "release_0.3/checkpoints" / run / "metadata.json"
    config = json.loads(file.read_text())["config"]
    algorithm = config["MARL"]["algorithm"]
    then = dict(config["MARL"][algorithm])
    config["MARL"][algorithm] |= {"features": None, "context_features": None}
    now = upgrade({"config": config}, 3)["config"]["MARL"][algorithm]
    assert [now[key] for key in ("features", "context_features")] == [
        then[key] for key in ("features", "context_features")
    ]


@pytest.mark.parametrize(("stored", "read"), [(65, None), (65.0, None), (40, 40)])
def test_the_usual_speed_cap_of_format_6_does_not_hold_on_a_network(stored, read):
    config = resolve("mappo").plain()
    config["env"]["max_speed_kmh"] = stored
    del config["env"]["ignore"], config["env"]["vehicle"]["top_speed_kmh"]
    env = upgrade({"config": config}, 6)["config"]["env"]
    junction, streets = IntersectionConfig(**env), IntersectionConfig(**env | {"map": "streets"})
    assert (junction.max_speed_kmh, junction.speed_limit_mps) == (read, stored / 3.6)
    assert (streets.speed_limit_mps, streets.max_speed_mps) == ((read or 130) / 3.6, stored / 3.6)
    assert upgrade({"config": config}, 7)["config"]["env"]["max_speed_kmh"] == stored
