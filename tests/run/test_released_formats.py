"""What a release stored must always open. Never regenerate these files; add a new folder."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.core.marl.checkpoint_file import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("run", SECTIONS)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_run_scores_as_it_did_and_carries_on(cli, tmp_path, version, run):
    shutil.copytree(FIXTURES / f"format_{version}", tmp_path, dirs_exist_ok=True)
    recorded = json.loads(Path("checkpoints", run, "metadata.json").read_text())["evaluation"]
    episodes = Path("metrics_history", run, "episodes.csv")
    before = pd.read_csv(episodes)

    status, out, err = cli("--checkpoint", f"checkpoints/{run}/best_checkpoint.pth", "--json")
    assert status == 0, err
    scored = json.loads(out)["evaluation"]
    assert {key: scored[key] for key in recorded} == pytest.approx(recorded, rel=1e-3)

    status, out, err = cli(
        "--checkpoint",
        f"checkpoints/{run}/latest_checkpoint.pth",
        "--resume",
        "training.total_timesteps=1500",
        "--json",
    )
    assert (status, "Resuming at timestep 9" in err) == (0, True), err
    after = pd.read_csv(episodes)
    assert len(after) > len(before)
    pd.testing.assert_frame_equal(after[list(before)].head(len(before)), before, check_dtype=False)


def test_a_released_run_resumes_by_its_name_though_its_preset_has_changed(cli, tmp_path):
    shutil.copytree(FIXTURES / "format_1", tmp_path, dirs_exist_ok=True)
    status, _, err = cli("-t", "mappo", "--resume", "training.total_timesteps=1200")
    assert (status, "Resuming at timestep 9" in err) == (0, True), err
