import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from opencda_marl.config import resolve
from opencda_marl.config.overrides import read_choices
from opencda_marl.runs.request import Request
from opencda_marl.runs.sweep import local
from opencda_marl.runs.tune.resuming import open_search
from opencda_marl.runs.tune.sampling import next_values, should_prune
from opencda_marl.runs.tune.space import Range, Space
from opencda_marl.runs.tune.trials import Trial, best_of
from tests.helpers.workers import InThisProcess
from tests.worlds.external.shapes import HERE

CONFIG = f"""
env: {{name: "{HERE}:Doors", num_worlds: 1}}
MARL: {{algorithm: q_learning, q_learning: {{epsilon_min: 0, epsilon_decay: 1}}}}
training: {{total_timesteps: 60, eval_freq: 10}}
evaluation: {{episodes: 2, validation_episodes: 1}}
tensorboard: {{enabled: false}}
"""


@pytest.fixture
def tune(cli, in_process_workers):
    Path("doors.yaml").write_text(CONFIG)
    search = "MARL.q_learning.epsilon=0..1", "MARL.q_learning.n_step=1,2"
    return lambda *more: cli("tune", "doors.yaml", *search, "--seeds", "2", "--json", *more)


def test_trials_see_no_test_and_the_best_is_trained_on_new_seeds(tune):
    status, out, err = tune("--trials", "4", "--seed", "7")
    assert status == 0, err
    found = json.loads(out)
    assert (found["evaluation"]["mean_return"], found["runs"]) == (
        3,
        ["doors-tuned-8", "doors-tuned-9"],
    )
    written = yaml.safe_load(Path(found["config"]).read_text())["MARL"]["q_learning"]
    assert found["best"] == {
        f"MARL.q_learning.{key}": written[key] for key in ("epsilon", "n_step")
    }
    files = list(Path("tuning/doors/metrics_history").glob("*/evaluations.csv"))
    assert (len(files), set(pd.concat(map(pd.read_csv, files))["kind"])) == (4, {"validation"})


@pytest.mark.slow
def test_an_interrupted_search_ends_as_one_that_was_not(tune, monkeypatch):
    whole = json.loads(tune("--trials", "3", "--out", "whole")[1])["trials"]
    monkeypatch.setattr(InThisProcess, "interrupt_at", "trial-1")
    assert tune("--trials", "2")[0] == 130
    monkeypatch.setattr(InThisProcess, "interrupt_at", None)
    _, out, err = tune("--trials", "3")
    assert ("1 of 3 trials are done" in err, json.loads(out)["trials"]) == (True, whole)
    assert "The earlier search is now in" in tune("--trials", "1", "--seed", "5")[2]


@pytest.mark.slow
def test_each_combination_is_trained_once(tune, cli):
    choices = "MARL.q_learning.epsilon=0.1,0.5", "MARL.q_learning.n_step=1..3"
    status, out, err = cli("tune", "doors.yaml", *choices, "--seeds", "1", "--json")
    tried = sorted(tuple(trial["values"].values()) for trial in json.loads(out)["trials"])
    assert (status, tried) == (0, list(product(("0.1", "0.5"), (1, 2, 3)))), err


@pytest.mark.slow
def test_a_search_starts_anew_once_an_input_file_was_edited(tune):
    shutil.copy(HERE, "shapes.py")
    own = "env.name=shapes.py:Doors"
    assert tune("--trials", "1", own)[0] == 0
    assert "1 of 2 trials are done" in tune("--trials", "2", own)[2]
    Path("shapes.py").write_text(Path(HERE).read_text() + "# edited")
    err = tune("--trials", "2", own)[2]
    assert ("The earlier search is now in" in err, "0 of 2 trials are done" in err) == (True, True)


def carried_on(folder, preset, *overrides):
    space = Space(preset, read_choices(overrides), None)
    return open_search(space, Request(space.base, folder), local.Reporter())


def test_a_stored_search_carries_on(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "fixtures/search_1", folder := tmp_path / "a")
    _, log = carried_on(folder, "cartpole_dqn", "MARL.dqn.learning_rate=2e-5..2e-1")
    assert (len(log.trials), best_of(log.trials).values) == (
        20,
        {"MARL.dqn.learning_rate": 0.0025561},
    )


@pytest.mark.parametrize(
    ("also", "trials"), [("env.rate_vph=300", 1), ("env.rate_vph=301", 0), ("env.cues=map", 0)]
)
def test_a_search_keeps_the_defaults_of_the_release_in_which_it_began(tmp_path, also, trials):
    (folder := tmp_path / "a").mkdir()
    config = resolve("dqn", ["env.cues=right_of_way", "env.rate_vph=300"]).plain()
    search = {"config": config, "keys": {"MARL.dqn.gamma": ["0.9", "0.8"]}}
    logged = [complete(1, **{"MARL.dqn.gamma": "0.9"}).model_dump()]
    (folder / "trials.json").write_text(json.dumps({"search": search, "trials": logged}))
    space, log = carried_on(folder, "dqn", "MARL.dqn.gamma=0.9,0.8", also)
    cues = space.config({"MARL.dqn.gamma": "0.8"}).env.cues
    assert (len(log.trials), cues) == (trials, "right_of_way" if trials else "map")


def test_a_poor_trial_ends_early(tune, monkeypatch):
    monkeypatch.setattr(
        "opencda_marl.runs.tune.trial_job.should_prune", lambda scores, rivals: len(rivals) == 2
    )
    trials = json.loads(tune("--trials", "2")[1])["trials"]
    assert [(t["state"], len(t["scores"])) for t in trials] == [("complete", 6), ("pruned", 1)]


def complete(*scores, number=0, **values):
    return Trial(number=number, values=values, state="complete", scores=scores)


def test_a_trial_is_pruned_below_the_median_once_it_has_had_its_chance():
    rivals = [complete(0, top, top) for top in (1, 5, 9)]
    assert [should_prune(s, rivals) for s in ([-1], [0, 4], [0, 6], [6, 0])] == [0, 1, 0, 0]
    assert not should_prune([0, 0], rivals[:2])


def test_the_best_validation_decides_and_then_the_mean():
    trials = [complete(9, 9, 9), complete(0, 0, 10), complete(0, 10, 10), complete(0, 10, 0)]
    assert best_of(trials) is trials[2]


def test_the_search_closes_in_on_a_peak_on_a_logarithmic_scale():
    key = "MARL.dqn.learning_rate"
    space, trials = Space("dqn", read_choices([f"{key}=1e-6..1"]), None), []
    for number in range(20):
        values = next_values(space, trials)
        trials.append(complete(-abs(np.log10(values[key]) + 5), number=number, **values))
    assert trials[0].values[key] == space.base.MARL.dqn.learning_rate
    assert 5e-6 < best_of(trials).values[key] < 2e-5


def test_the_key_says_whether_a_range_is_of_whole_numbers():
    ranges = ["MARL.dqn.n_step=1..5", "MARL.dqn.epsilon=0..1", "description=../a"]
    assert list(Space("dqn", read_choices(ranges), None).keys.values()) == [
        Range(1, 5, True),
        Range(0, 1, False),
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("dqn MARL.dqn.gamma=0.99..0.9", "is reversed"),
        ("dqn MARL.dqn.gamma=0.9..0.90", "is empty"),
        ("dqn MARL.dqn.gamma=0.9..", "lacks an end"),
        ("dqn MARL.dqn.gamma=0.9..1.5", "MARL.dqn.gamma"),
        ("dqn MARL.dqn.n_step=1..2.5", "MARL.dqn.n_step"),
        ("dqn MARL.dqn.gama=0.5..0.9", "Did you mean"),
        ("dqn MARL.dqn.gamma=0.9", "name what to search"),
        ("dqn MARL.sac.gamma=0.5..0.9", "has no effect"),
        ("dqn env.rate_vph=100..500", "cannot be tuned"),
        ("dqn training.mix.rate_vph=[100],[500]", "cannot be tuned"),
        ("dqn training={mix:~{rate_vph:~[100]}},{mix:~{rate_vph:~[500]}}", "cannot be tuned"),
        ("experiment_brigade training.mix.red=[stationary],[line]", "cannot be tuned"),
        ("experiment_brigade eval.n_eval_episodes=1,100", "cannot be tuned"),
        ("dqn training.eval_freq=100,1000", "cannot be tuned"),
        ("dqn MARL.dqn.gamma=0.9,0.90,0.5", "mean the same"),
        ("dqn MARL.dqn.gamma=0.5..0.9 --trials 0", "trials must be"),
        ("vanilla MARL.dqn.gamma=0.5..0.9", "trains nothing"),
    ],
)
def test_a_bad_search_is_refused_before_any_work(cli, arguments, cause):
    status, _, err = cli("tune", *(word.replace("~", " ") for word in arguments.split()))
    assert (status, cause in err) == (2, True), err
    assert not list(Path().iterdir())
