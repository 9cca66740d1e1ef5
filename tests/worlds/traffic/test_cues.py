import json
from pathlib import Path

import numpy as np
import pytest

import opencda_marl as marl
from opencda_marl.config import resolve
from opencda_marl.core.marl.checkpoint import CheckpointManager
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.envs import IntersectionEnv
from opencda_marl.errors import CheckpointError, ConfigError
from opencda_marl.worlds.traffic.config import cues
from opencda_marl.worlds.traffic.config.rewards import RewardWeights
from opencda_marl.worlds.traffic.kind import TRAFFIC_DRIVERS
from opencda_marl.worlds.traffic.kind.probe import level_of
from opencda_marl.worlds.traffic.observation import scene
from opencda_marl.worlds.traffic.observation.context_table import CONTEXT_FEATURES
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES
from tests.helpers.traffic import view_of

SHORT = [
    "env={num_worlds: 2, max_steps: 100, drain_steps: 200}",
    "training.total_timesteps=1500",
    "evaluation={episodes: 1, validation_episodes: 1}",
    "MARL={td3: {lstm_hidden: 8}, mappo: {n_steps: 512}}",
    *(f"MARL.{name}={{warmup_steps: 600, train_freq: 200}}" for name in ("td3", "sac", "dqn")),
]
OWN_CODE = """
from opencda_marl.contracts import feature

plain = feature(0, 20)(lambda view: view.feature("speed"))
planned = feature(-1, 1)(lambda view: view.feature("gap_wait"))
by_urgency = feature(0, 1)(lambda view: view.context(["ahead"], 1)[1])
early = lambda move: move.view.feature("yield_margin")[:, 0].clip(0, 1)
"""


@pytest.fixture
def no_planner(monkeypatch):
    def fail(*_):
        raise AssertionError("the planner ran")

    monkeypatch.setattr(scene, "find_conflicts", fail)
    monkeypatch.setattr(scene, "find_gaps", fail)


def test_every_feature_term_and_driver_declares_its_level():
    assert {f.level for f in (*FEATURES.values(), *CONTEXT_FEATURES.values())} == set(cues.LEVELS)
    assert cues.OF_REWARD_TERMS.keys() == RewardWeights().sources().keys()
    assert cues.OF_DRIVERS.keys() == set(TRAFFIC_DRIVERS)


@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_measures_nothing_above_its_level(name):
    view = view_of(("north_2_straight_2", 30, 10), ("east_2_straight_2", 30, 10))
    view.feature(name)
    assert all(cues.allows(FEATURES[name].level, used) for used in view.scene.levels_used)
    assert name != "gap_wait" or "gaps" in view.scene.levels_used


@pytest.mark.slow_unless(words=["mappo", "dqn env.cues=raw"])
@pytest.mark.parametrize(
    ("words", "level"),
    [
        ("td3_simple_v4", "map"),
        ("sac", "map"),
        ("mappo", "map"),
        ("mappo_raw", "raw"),
        ("td3_simple_v4 env.cues=raw", "raw"),
        ("mappo MARL.rewards.collision=-500", "map"),
        ("dqn env.cues=raw", "raw"),
        ("q_learning env.cues=map", "map"),
        ("q_learning env.cues=raw", "raw"),
    ],
)
def test_training_and_testing_need_no_planner(cli, no_planner, words, level):
    status, out, err = cli("-t", *words.split(), *SHORT, "--json")
    assert status == 0, err
    assert (json.loads(out)["scenario"]["cues"], json.loads(out)["updates"] > 0) == (level, True)


def test_the_guided_presets_do_need_it(no_planner, tmp_path):
    with pytest.raises(AssertionError, match="the planner ran"):
        marl.train("mappo_guided", SHORT, out=tmp_path)


def test_at_raw_a_car_sees_the_same_whichever_way_another_will_leave():
    manager = MARLManager("mappo_raw")
    manager.extractor.skip_critic_state()
    seen = [
        manager.extractor.observe(view_of(("north_2_straight_2", 20, 9), (route, 0, 5)))[0]
        for route in ("east_1_left_1", "east_1_left_3")
    ]
    assert seen[0][manager.extractor.state_dim] == 1
    assert seen[0] == pytest.approx(seen[1], abs=1e-3)


ABOVE = [
    ("MARL.mappo.features=[speed, gap_wait]", "the feature gap_wait", "gaps"),
    ("MARL.mappo.context_features=[ahead, goes_first]", "the feature goes_first", "right_of_way"),
    ("env.reward.hazard=-1", "the reward term hazard", "right_of_way"),
    ("MARL.mappo.features=[speed, own.py:planned]", "the feature own.py:planned", "gaps"),
    ("MARL.mappo.features=[own.py:by_urgency]", "the feature own.py:by_urgency", "right_of_way"),
    ("env.reward.custom={own.py:early: 1}", "the reward term own.py:early", "right_of_way"),
]


@pytest.mark.parametrize(("override", "what", "needs"), ABOVE, ids=[row[1] for row in ABOVE])
def test_cues_of_a_preset_rise_and_those_of_the_user_refuse(cli, caplog, override, what, needs):
    Path("own.py").write_text(OWN_CODE)
    assert resolve("mappo", [override]).env.cues == needs
    assert f"env.cues rises from map to {needs}, which {what} needs" in caplog.text
    status, _, err = cli("-t", "mappo", "env.cues=map", override)
    assert (status, f"env.cues is map, but {what} needs {needs}" in err) == (2, True), err
    assert [file.name for file in Path().iterdir()] == ["own.py"]


def test_what_lies_within_the_cues_changes_nothing(cli, caplog):
    Path("own.py").write_text(OWN_CODE)
    config = resolve(
        "dqn", ["env={cues: raw, reward: {blocking: 0}}", "MARL.dqn.features=[own.py:plain]"]
    )
    assert (config.env.cues, config.env.reward.hazard, caplog.text) == ("raw", 0, "")
    with pytest.raises(ConfigError, match="is raw, but the feature leader_gap needs map"):
        resolve("dqn", ["env.cues=raw", "MARL.dqn.features=[leader_gap]"])
    with pytest.raises(ConfigError, match="is map, but the feature gap_wait needs gaps"):
        IntersectionEnv(features=["gap_wait"], cues="map")


def test_no_planner_helps_unless_it_is_asked_for_by_name():
    sources = {"MARL": {"algorithm": "td3", "state_dim": 8}}, "dqn", "q_learning"
    assert [resolve(source).env.cues for source in sources] == ["map"] * 3
    assert resolve("dqn_guided").env.cues == "right_of_way"
    env = IntersectionEnv(max_steps=100)
    seen = np.array(env.reset(seed=0)[0][env.agents[0]])
    assert seen[:8] == pytest.approx(
        MARLManager("dqn").extractor.observe_agent(env.vehicle_data(), env.agents[0])[:8], abs=1e-4
    )
    assert marl.evaluate("behavior", SHORT[:3])["cues"] == "map"


def test_a_driver_has_the_cues_that_it_reads_and_is_refused_below_them():
    assert [resolve("mappo", [f"driver={d}"]).env.cues for d in ("vanilla", "gap_rule")] == [
        "raw",
        "gaps",
    ]
    with pytest.raises(ConfigError, match="is map, but the driver gap_rule needs gaps"):
        resolve("mappo", ["env.cues=map", "driver=gap_rule"])


def test_dicts_of_the_default_environment_leave_the_cues_alone():
    manager, env = MARLManager("mappo"), IntersectionEnv(max_steps=100)
    env.reset(seed=0)
    assert 0 <= manager.select_action(env.vehicle_data(), env.agents[0]) <= 65
    assert manager.config.env.cues == "map"


@pytest.mark.slow
def test_weights_keep_their_cues_and_are_refused_below_them(cli):
    assert cli("-t", "mappo", "env.cues=gaps", *SHORT)[0] == 0
    assert "cues=gaps" in cli("-t", "mappo", "training=false", *SHORT)[1]
    status, _, err = cli("-t", "mappo", "training=false", "env.cues=map", *SHORT)
    assert (status, "is map, but the trained policy needs gaps" in err) == (2, True), err
    manager = MARLManager({"_base_": "mappo", "MARL": {"mappo": {"n_steps": 512}}})
    with pytest.raises(CheckpointError, match=r"env.cues gaps.*MARLManager\(opencda_marl.load"):
        CheckpointManager("mappo").load(manager.algorithm)
    manager = MARLManager(marl.load("mappo").config)
    CheckpointManager("mappo").load(manager.algorithm)
    assert "gap_wait" in manager.algorithm.settings.features


def test_a_report_states_each_policy_s_cues(tmp_path):
    table = marl.compare(["vanilla", "gap_rule"], SHORT[:3], out=tmp_path, progress=False)
    assert table["cues"].tolist() == ["raw", "gaps"]
    page = table.report.read_text(encoding="utf-8")
    assert all(cell in page for cell in ("<th>Cues</th>", ">raw</td>", ">gaps</td>"))


def test_a_reward_term_is_probed_with_an_array_for_each_figure(tmp_path):
    (file := tmp_path / "near.py").write_text("def near(move):\n    return move.closeness.clip(0)")
    assert level_of("reward term", f"{file}:near") == "raw"
