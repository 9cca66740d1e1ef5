"""Users' own algorithms, features and reward terms, and what a checkpoint may import."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from opencda_marl.config import resolve
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.worlds import make_world
from tests.helpers.runs import TINY
from tests.helpers.traffic import FLAT_OUT, view_of

MINE = """
from pathlib import Path
import numpy as np
from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm
from opencda_marl.core.marl.algorithms.td3 import TD3
from opencda_marl.contracts import feature

Path("imported").touch()

class Seven(BaseAlgorithm):
    speed, seen = 20.0, ()
    def select_action(self, state, training=True): return self.speed
    def store_transition(self, *transition): self.seen = transition
    def update(self):
        self.speed = min(self.speed + 1, 60)
        return {"loss": 1 / self.speed}
    def reset_episode(self): pass
    def get_training_info(self): return {}
    def save(self, path): np.save(path, self.speed)
    def load(self, path): self.speed = float(np.load(path + ".npy"))

class Amnesiac(Seven):
    def load(self, path): pass

class Speeder(Seven):
    def select_action(self, state, training=True): return 99

class Divider(Seven):
    def update(self): return {"loss": 1 / 0}

class Lazy(BaseAlgorithm):
    pass

class Tweaked(TD3):
    class Settings(TD3.Settings):
        boldness: float = 1.0

@feature(0, 20)
def doubled(view): return 2 * view.feature("speed")

@feature(0, 1)
def broken(view): return np.full(len(view.agent_ids), np.nan)

def seconds(move): return move.seconds

def undefined(move): return move.seconds * np.nan
"""
RUN = ["-t", "td3_simple_v4", *TINY, "training.total_timesteps=600", "--json"]
BEST = "checkpoints/td3_simple_v4/best_checkpoint.pth"


@pytest.fixture(autouse=True)
def mine(cli):
    Path("mine.py").write_text(MINE)


def test_seven_methods_train_and_are_tested_from_what_they_saved(cli):
    result = json.loads(cli(*RUN, "MARL.algorithm=mine.py:Seven", "MARL.custom.train_freq=10")[1])
    assert result["updates"] == result["timesteps"] // 10
    evaluation = result["evaluation"]
    assert evaluation["average_speed_kmh"] + evaluation["target_speed_gap_kmh"] == pytest.approx(60)


def test_seven_methods_get_plain_vectors_and_kmh_from_a_callers_own_loop():
    manager = MARLManager({"algorithm": "mine.py:Seven"})
    seen = {"a": np.ones(8)}
    manager.store_transition(seen, "a", manager.select_action(seen, "a"), 2, seen, False, True)
    state, action, reward, _, done = manager.algorithm.seen
    assert (state.shape, action, reward, done) == ((8,), pytest.approx(20), 2, False)


def test_a_subclass_of_td3_has_its_section_and_keys_of_its_own():
    overrides = ["MARL.algorithm=mine.py:Tweaked", "MARL.td3.tau=0.5", "MARL.custom.boldness=2"]
    settings = MARLManager(resolve("td3_large", overrides)).algorithm.settings
    assert (settings.tau, settings.boldness, len(settings.hidden_dims)) == (0.5, 2, 4)


def test_a_feature_and_a_reward_term_are_found_beside_the_config_that_names_them():
    Path("study").mkdir()
    Path("mine.py").rename("study/mine.py")
    Path("study/a.yaml").write_text(
        "env:\n  reward: {delay: 0, hazard: 0, custom: {mine.py:seconds: 4}}\n"
        "MARL:\n  td3: {features: [speed, mine.py:doubled], max_neighbours: 0}"
    )
    manager = MARLManager("study/a.yaml")
    assert manager.extractor.observe(view_of(("west_2_straight_2", 9, 7.5)))[0, 1] == 0.5
    world = make_world(manager.config.env)
    view = world.reset(0)
    for _ in range(9):
        step = world.step(FLAT_OUT.act(view))
        view = step.view
    assert set(step.reward) == {4 * 0.25}


@pytest.mark.slow_unless(override=["MARL.algorithm=mine.py:Seven"])
@pytest.mark.parametrize(
    "override",
    [
        "MARL.algorithm=mine.py:Seven",
        "MARL={td3: {features: [mine.py:doubled]}, state_dim: 1}",
        "env.reward.custom={mine.py:seconds: 1}",
    ],
)
def test_a_checkpoint_or_run_imports_only_a_file_that_the_user_names(cli, override):
    trained = json.loads(cli(*RUN, override)[1])
    shutil.copytree("checkpoints/td3_simple_v4", "checkpoints/shared")
    Path("imported").unlink()
    Path("mine.py").write_text(MINE + "# changed since")
    attempts = [["--checkpoint", BEST], ["-t", "shared"]]
    if override.startswith("MARL"):
        attempts.append([*RUN, "training=false"])
    for arguments in attempts:
        status, _, err = cli(*arguments)
        assert (status, "add --plugin" in err) == (2, True)
    assert cli(*RUN, "--resume")[0] == 2
    assert not Path("imported").exists()
    Path("moved").mkdir()
    Path("mine.py").rename("moved/mine.py")
    for arguments in attempts:
        again = json.loads(cli(*arguments, "--plugin", "moved/mine.py", "--json")[1])
        assert again["evaluation"] == trained["evaluation"]


@pytest.mark.parametrize("world", ["pettingzoo:mine", "gymnasium:mine:Any-v0", "mine.py:Seven"])
def test_a_checkpoint_cannot_import_through_its_worlds_name(cli, world):
    MARLManager("cartpole_dqn").algorithm.save("given.pth")
    content = torch.load("given.pth", weights_only=True)
    content["config"]["env"]["name"] = world
    torch.save(content, "given.pth")
    status, _, err = cli("--checkpoint", "given.pth")
    assert (status, "add --plugin mine" in err, Path("imported").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("MARL.algorithm=gone.py:Seven", "gone.py: No such file"),
        ("MARL.algorithm=bad.py:Seven", "No module named 'nowhere' (bad.py, line 2)"),
        ("MARL.algorithm=mine.py:Sevn", "Did you mean 'Seven'?"),
        ("MARL.algorithm=mine.py:seconds", "must subclass BaseAlgorithm"),
        ("MARL.algorithm=mine.py:Lazy", "lacks get_training_info, load"),
        ("MARL.algorithm=ppo", "must be td3, sac, dqn, q_learning, mappo or file.py:Class"),
        ("MARL={algorithm: mine.py:Tweaked, custom: {boldnes: 1}}", "Did you mean 'boldness'?"),
        ("MARL.custom.rate=1", "is for your own algorithm"),
        ("MARL.dqn.features=[mine.py:seconds]", "is not a feature"),
        ("MARL.dqn.features=[mine.py:broken]", "mine.py:broken gave NaN"),
        ("env.reward.custom={mine.py:undefined: 1}", "mine.py:undefined gave NaN"),
        ("MARL.algorithm=mine.py:Speeder", "action 99 is not between 0 and 65"),
        ("MARL.algorithm=mine.py:Divider", "ZeroDivisionError: division by zero (mine.py, line"),
        ("MARL.algorithm=mine.py:Amnesiac", "a loaded copy chose other actions"),
    ],
)
def test_check_names_what_is_wrong(cli, override, message):
    Path("bad.py").write_text("\nimport nowhere")
    status, out, err = cli("check", "dqn", "env={max_steps: 20, drain_steps: 40}", override)
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]
