import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from mpe2 import simple_spread_v4

import opencda_marl as marl
from opencda_marl.contracts.formats import ungrouped
from opencda_marl.envs import BrigadeEnv, IntersectionEnv, MultiBattalionEnv
from opencda_marl.errors import CheckpointError, InputError, SweepError
from tests.helpers.runs import TINY

FEW = {"evaluation.episodes": 3, "evaluation.validation_episodes": 2, "env.num_worlds": 2}
QUICK = FEW | {"training.total_timesteps": 600, "training.eval_freq": 0}
TABLE = {"MARL": {"algorithm": "q_learning"}, "tensorboard": {"enabled": False}}


class Doors(gymnasium.Env):
    """A hint names the door that pays. The doors are numbered from 5."""

    observation_space = gymnasium.spaces.Discrete(3)
    action_space = gymnasium.spaces.Discrete(3, start=5)

    def __init__(self, prize=1.0):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hint = int(self.np_random.integers(3))
        return self.hint, {}

    def step(self, action):
        return self.hint, self.prize * (action == 5 + self.hint), True, False, {}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    return marl.train("td3_simple_v4", TINY, out=out, name="mine", seed=3, progress=False)


def test_training_gives_the_figures_and_files_of_the_command(run, cli):
    printed = json.loads(cli("-t", "td3_simple_v4", *TINY, "--seed", "3", "--json")[1])
    assert (run.evaluation, run.timesteps) == (printed["evaluation"], printed["timesteps"])
    theirs = pd.read_csv("metrics_history/td3_simple_v4/episodes.csv")
    assert len(theirs) > 0
    assert run.history().drop(columns="wall_s").equals(theirs.drop(columns="wall_s"))
    assert run.checkpoint == run.paths.out / "checkpoints/mine/best_checkpoint.pth"


def test_a_run_its_file_its_name_and_its_policy_test_alike_and_as_the_command_does(run, cli):
    words = "env.lane_choice=any", "evaluation.episodes=3", "evaluation.seed=1", "--json"
    printed = json.loads(cli("--checkpoint", str(run.checkpoint), *words, "--out", "cli")[1])
    assert printed["evaluation"] != run.evaluation
    before = {file: file.stat().st_mtime_ns for file in run.paths.out.rglob("*")}
    for policy in (run, run.checkpoint, str(run.checkpoint), "mine", marl.load(run.checkpoint)):
        changes = {"env.lane_choice": "any"}
        found = marl.evaluate(policy, changes, episodes=3, seed=1, out=run.paths.out)
        assert found == printed["evaluation"]
    assert {file: file.stat().st_mtime_ns for file in run.paths.out.rglob("*")} == before


def test_a_test_is_saved_only_when_asked():
    found = marl.evaluate("vanilla", {"env.max_steps": 100}, episodes=2, save=True)
    saved = pd.read_csv("metrics_history/vanilla/evaluations.csv")
    assert saved["vehicles"].tolist() == [found["vehicles"]]


@pytest.mark.slow
def test_a_comparison_has_a_row_for_each_with_the_figures_of_the_command(run, cli):
    table = marl.compare([run, "vanilla"], {"evaluation.episodes": 1}, out="results")
    words = "mine", "vanilla", "evaluation.episodes=1", "--out", str(run.paths.out), "--json"
    rows = json.loads(cli("compare", *words)[1])["rows"]
    assert table["name"].tolist() == ["mine", "vanilla"]
    for row, (_, found) in zip(rows, table.iterrows(), strict=True):
        assert row["evaluation"].pop("movements")
        del row["evaluation"]["notes"], row["evaluation"]["crashes"]
        row["evaluation"] = ungrouped(row["evaluation"])
        defined = {name: value for name, value in row["evaluation"].items() if value is not None}
        assert found[list(row["evaluation"])].dropna().to_dict() == defined
    assert (table.report.parent, table.csv.exists()) == (Path("results/reports"), True)
    assert type(table.sort_values("success_rate")) is pd.DataFrame


def test_a_replay_goes_where_the_caller_says(run):
    assert marl.watch(run, episode=1) == Path("replays/mine-1.html")
    assert Path("replays/mine-1.html").exists()


def play(policy, env, seed):
    observations, _ = env.reset(seed=seed)
    total = 0.0
    while env.agents:
        actions = policy.predict({agent: observations[agent] for agent in env.agents})
        assert list(actions) == env.agents
        assert all(env.action_space(agent).contains(actions[agent]) for agent in actions)
        observations, rewards, *_ = env.step(actions)
        total += sum(rewards.values())
    return total


def test_predictions_at_the_intersection_agree_for_dicts_vectors_and_single_cars(run):
    policy = marl.load(run)
    sight = {"cues": "map", "max_neighbours": policy.config.MARL.td3.max_neighbours}
    env = IntersectionEnv(max_steps=100, rate_vph=900, **sight)
    play(policy, env, 0)
    observations, _ = env.reset(seed=0)
    for _ in range(15):
        observations, *_ = env.step(dict.fromkeys(env.agents, 30.0))
    together, described = policy.predict(observations), policy.predict(env.vehicle_data())
    assert len({float(speed[0]) for speed in together.values()}) > 1
    for car in env.agents:
        assert described[car] == pytest.approx(together[car], abs=1e-3)
        assert policy.predict(np.array(observations[car])) == pytest.approx(together[car], abs=1e-3)
    assert policy.predict(env.vehicle_data()[car]).shape == (1,)
    assert policy.predict({}) == {}


def test_a_copy_of_an_observation_gives_the_same_action_or_says_why_not(run):
    policy, env = marl.load(run), IntersectionEnv(max_steps=100, cues="right_of_way")
    observation = next(iter(env.reset(seed=0)[0].values()))
    assert policy.predict(observation.copy()) == policy.predict(observation)
    with pytest.raises(InputError, match="cues"):
        policy.predict(np.array(observation))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "make"),
    [
        ("experiment_mappo_2v2", MultiBattalionEnv),
        ("simple_spread_mappo", simple_spread_v4.parallel_env),
    ],
)
def test_predictions_by_agent_are_what_a_parallel_environment_takes(preset, make):
    run = marl.train(preset, QUICK, progress=False)
    assert np.isfinite(play(marl.load(run.checkpoint), make(), 0))


@pytest.mark.slow
def test_a_commander_s_prediction_is_what_its_environment_takes():
    policy = marl.load(marl.train("experiment_brigade", QUICK, progress=False))
    env = BrigadeEnv()
    assert env.action_space.contains(policy.predict(env.reset(seed=0)[0]))


@pytest.mark.slow_unless(env=[Doors])
@pytest.mark.parametrize(
    "env", [Doors, lambda: Doors(), Doors()], ids=["class", "factory", "object"]
)
def test_it_learns_the_caller_s_environment_and_acts_in_its_terms(env):
    run = marl.train(TABLE, QUICK, env=env, progress=False)
    policy = marl.load(run.checkpoint)
    assert [policy.predict(hint) for hint in range(3)] == [5, 6, 7]
    assert marl.evaluate(policy, episodes=20)["mean_return"] == 1
    assert marl.evaluate(policy, env=Doors(prize=4), episodes=20)["mean_return"] == 4
    table = marl.compare({"learnt": run, "chance": "random"}, {"evaluation.episodes": 60})
    assert table["name"].tolist() == ["learnt", "chance"]
    assert table["mean_return"].tolist() == [1, pytest.approx(1 / 3, abs=0.15)]


@pytest.mark.slow
def test_a_factory_trains_as_the_name_of_the_same_environment_does():
    made = marl.train("cartpole_dqn", QUICK, env=lambda: gymnasium.make("CartPole-v1"), name="made")
    named = marl.train("cartpole_dqn", QUICK | {"env.name": "gymnasium:CartPole-v1"})
    assert (made.evaluation, len(made.history()) > 0) == (named.evaluation, True)
    assert made.history()["total_reward"].equals(named.history()["total_reward"])


def test_a_file_alone_can_act_but_is_tested_only_with_its_environment():
    Path("alone.pth").write_bytes(marl.train(TABLE, QUICK, env=Doors).checkpoint.read_bytes())
    assert marl.load("alone.pth").predict(1) == 6
    with pytest.raises(InputError, match="pass it again as env="):
        marl.evaluate("alone.pth")
    assert marl.evaluate("alone.pth", env=Doors)["mean_return"] == 1


def test_runs_of_one_name_stay_apart():
    first = marl.train(TABLE, QUICK, env=lambda: Doors(prize=1))
    policy = marl.load(first)
    second = marl.train(TABLE, QUICK, env=lambda: Doors(prize=2))
    assert (second.name, first.name[:4]) == ("run", "run_")
    assert [run.history()["total_reward"].max() for run in (first, second)] == [1, 2]
    assert [marl.evaluate(p)["mean_return"] for p in (first, policy, second)] == [1, 1, 2]
    second.paths.metadata.unlink()
    with pytest.raises(CheckpointError, match="no longer there"):
        second.history()


@pytest.mark.slow
def test_threads_side_by_side_each_keep_their_own_environment():
    def work(prize):
        run = marl.train("cartpole_dqn", QUICK, env=lambda: Doors(prize), name=f"prize {prize}")
        return marl.compare([run], out=run.name)["mean_return"][0], run.history()["total_reward"]

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(work, (1, 2)))
    assert [rewards.max() for _, rewards in together] == [1, 2]
    alone = work(2)
    assert (alone[0], alone[1].tolist()) == (together[1][0], together[1][1].tolist())


@pytest.mark.slow
def test_a_sweep_takes_lists_and_a_factory_and_keeps_what_a_failure_leaves():
    rates = QUICK | {"MARL.q_learning.learning_rate": [0.5, 0.25]}
    Path("metrics_history/.run_learning_rate=0.25-7.lock").mkdir(parents=True)
    with pytest.raises(SweepError, match="1 of 2 runs failed") as failure:
        marl.sweep(TABLE, rates, env=lambda: Doors(prize=3), seed=7, progress=False)
    assert list(failure.value.failures) == ["run_learning_rate=0.25-7"]
    columns = ["MARL.q_learning.learning_rate", "training.seed", "mean_return"]
    assert failure.value.table[columns].to_numpy().tolist() == [[0.5, 7, 3]]
    assert marl.evaluate(failure.value.table["source"][0])["mean_return"] == 3


@pytest.mark.parametrize(
    ("call", "command"),
    [
        (lambda: marl.train("td3_simple_v5"), "-t td3_simple_v5"),
        (lambda: marl.train("dqn", {"env.rate": 5}), "-t dqn env.rate=5"),
        (lambda: marl.train("dqn", {"env.lane_choice": "left"}), "-t dqn env.lane_choice=left"),
        (lambda: marl.train("dqn", seed=-1), "-t dqn --seed -1"),
        (lambda: marl.train("dqn", name="../up"), "-t dqn --name ../up"),
        (lambda: marl.train("dqn", resume=True), "-t dqn --resume"),
        (lambda: marl.train("dqn", checkpoint="gone.pth"), "-t dqn --checkpoint gone.pth"),
        (lambda: marl.evaluate("gone.pth"), "--checkpoint gone.pth"),
        (lambda: marl.load("gone.pth"), "--checkpoint gone.pth"),
        (lambda: marl.evaluate("dqn"), "-t dqn training=false"),
        (lambda: marl.evaluate("vanilla", episodes=0), "-t vanilla evaluation.episodes=0"),
        (lambda: marl.compare([]), "compare env.rate_vph=1"),
        (lambda: marl.compare(["vanilla", "nobody"]), "compare vanilla nobody"),
        (lambda: marl.watch("vanilla", episode=-1), "watch vanilla --episode -1"),
        (lambda: marl.sweep("dqn", {"MARL.dqn.gamma": [0.9, 2]}), "sweep dqn MARL.dqn.gamma=0.9,2"),
        (lambda: marl.sweep("dqn", seeds=0), "sweep dqn --seeds 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_raises_the_command_s_message_and_writes_nothing(cli, call, command):
    with pytest.raises(InputError) as raised:
        call()
    assert cli(*command.split()) == (2, "", f"error: {raised.value}\n")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: marl.train("vanilla"), "trains nothing"),
        (lambda: marl.train(None), "a config is"),
        (lambda: marl.train("dqn", "env.rate_vph=400"), "give overrides as in"),
        (lambda: marl.train("dqn", {"env.rate_vph": object()}), "env.rate_vph must be"),
        (lambda: marl.train("dqn", out=None), "out must be a path"),
        (lambda: marl.train("dqn", env="CartPole-v1"), "env.name"),
        (lambda: marl.train("dqn", env=lambda: 3), "is not a World, a Gymnasium Env"),
        (lambda: marl.train("dqn", env=lambda: 1 / 0), "ZeroDivisionError"),
        (lambda one=Doors(): marl.train("dqn", env=lambda: one), "a new one each time"),  # noqa: B008
        (lambda: marl.train("pendulum_td3", env=Doors), "discrete actions"),
        (lambda: marl.evaluate(3), "a policy is"),
        (lambda: marl.compare("vanilla"), "as a list"),
        (lambda: marl.compare([["vanilla"]]), "a policy is"),
        (lambda: marl.sweep("dqn", {"env.rate_vph": []}), "no values to sweep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_object_is_named_and_nothing_is_written(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "observation", [[1.0], "text", None, [np.nan] * 4, np.zeros((2, 4))], ids=str
)
def test_a_wrong_observation_is_refused(observation):
    best = "fixtures/release_0.2/checkpoints/cartpole_dqn/best_checkpoint.pth"
    policy = marl.load(Path(__file__).parent / best)
    assert policy.predict(np.zeros(4)) in (0, 1)
    with pytest.raises(InputError, match="cannot act on this observation"):
        policy.predict(observation)


def test_importing_the_package_loads_no_library():
    command = [sys.executable, "-X", "importtime", "-c", "import opencda_marl"]
    listing = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    imported = set(re.findall(r"\| +(\w+)$", listing.stderr, re.MULTILINE))
    assert "opencda_marl" in imported
    assert not imported & {"numpy", "pydantic", "torch", "yaml", "rich"}
