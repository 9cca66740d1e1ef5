"""`check` refuses just what a run refuses, and in the same words."""

import json
import shutil
from pathlib import Path

import pytest

from tests.helpers.maps import TEE, opendrive
from tests.helpers.runs import TINY


@pytest.mark.parametrize("preset", ["vanilla", "dqn"])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("env.replay_file=broken.json", "broken.json:1: not valid JSON"),
        ("env.replay_file=cars.json env.map=tee.xodr", "fits no route"),
        ("env.map=tee.xodr env.flows=[{direction:~east,lanes:~[0,1]}]", "wants lanes [1]"),
        ("env.map=tee.xodr env.junction={}", "env.junction must be text or a list"),
        ("env.max_speed_kmh=80", "must be at most 65"),
        ("--out tee.xodr/runs", "tee.xodr"),
    ],
)
def test_check_and_a_run_refuse_alike(cli, preset, arguments, cause):
    shutil.copy(Path(__file__).parents[1] / "fixtures/release_0.2/arrivals.json", "cars.json")
    Path("broken.json").write_text("{")
    Path("tee.xodr").write_text(opendrive((1, 500, TEE)))
    words = [word.replace("~", " ") for word in arguments.split()]
    status, _, err = cli("-t", preset, *words)
    assert (status, cause in err) == (2, True), err
    checked, _, said = cli("check", preset, *words)
    assert (checked, said.splitlines()[-1]) == (2, err.splitlines()[-1])
    assert len(list(Path().iterdir())) == 3


def test_check_takes_a_run_under_out_and_prints_text_as_it_is(cli):
    named = "--name", "größe", "--out", "runs"
    assert cli("-t", "td3_guided", *TINY, "description=交差点", *named)[0] == 0
    status, out, err = cli("check", "größe", "--out", "runs")
    assert (status, "name: größe" in out, "description: 交差点" in out) == (0, True, True), err


def test_a_map_is_looked_for_beside_the_config_that_names_it(cli):
    Path("study").mkdir()
    Path("study/mine.yaml").write_text("driver: vanilla\nenv: {map: j.xodr}")
    Path("study/j.xodr").write_text(opendrive((1, 0, TEE)))
    Path("j.xodr").write_text("another file")
    status, out, err = cli("check", "study/mine.yaml", "--json")
    assert status == 0, err
    assert Path(json.loads(out)["env"]["map"]).samefile("study/j.xodr")
