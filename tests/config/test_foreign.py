"""Configs written for OpenCDA-MARL 1.x and for wargames_training."""

import json
from functools import reduce
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from opencda_marl.config import Config, resolve
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import ConfigError
from opencda_marl.worlds.traffic.config.carla import CarlaConfig

CARS = str(Path(__file__).parents[1] / "fixtures" / "release_0.2" / "arrivals.json")
OLD_FILE = """\
_extend_fields: [world.seed]
world: {seed: 5, weather: {cloudiness: 0}}
spectator: {preset: top}
agents:
  agent_type: MARL
  marl: {max_speed: 50, debug: true}
  vanilla: {max_speed: 30}
scenario:
  simulation: {max_steps: 80, max_episodes: 4}
  traffic:
    mode: live
    replay_file: cars.json
    active_junctions: [4]
    flows:
      - {name: up, direction: South, rate_vph: 2000, lanes: [1, 2], strategy: balanced}
evaluation: {episodes: 2, validation_episodes: 2, plot: true}
env: {num_worlds: 2, drain_steps: 200}
MARL:
  algorithm: td3
  state_dim: 13
  td3:
    features: {speed: 1, rel_x: 0, nearby_vehicles: 12}
    nearby_vehicle_config: {max_vehicles: 2, include_ttc: false, features_per_vehicle: 6}
    conflict_encoder: {type: LSTM, input_size: 13, hidden_size: 4, num_layers: 2}
    motion_planner: {num_layers: 3, input_dim: [17, 8, 6], output_dim: [8, 6, 1]}
    warmup_steps: 20
    max_action: 45
  training: {training_mode: true, checkpoint_dir: saved/old/, metrics_export_dir: logs}
  rewards: {step_penalty: -0.5, ttc_danger_penalty: -1}
"""
WARGAME_FILE = """\
wandb: {project: wargames, tags: [v3], log_freq: 1000}
env: {n_brigades: 3, temporal_ratio: 10, red_random: true, brigade_checkpoint: null}
training: {total_timesteps: 2000000, n_epochs: 4, lr: 1.0e-4, gamma: 0.9, seed: 42}
eval: {eval_freq: 5000, n_eval_episodes: 20, checkpoint_dir: checkpoints/division}
logging: {level: INFO}
"""


def from_text(tmp_path, text, *overrides):
    (path := tmp_path / "old.yaml").write_text(text)
    return resolve(path, overrides)


def at(config, key):
    return reduce(lambda section, name: section[name], key.split("."), config.plain())


SAME_THING = [
    ("world.fixed_delta_seconds=0.1", "env.tick_s", 0.1),
    (
        "world={host: far, client_port: 3000, timeout: 5}",
        "env.carla",
        CarlaConfig(host="far", port=3000, timeout=5).model_dump(),
    ),
    ("meta.simulator=SUMO", "env.simulator", "sumo"),
    (f"scenario.traffic={{mode: replay, replay_file: '{CARS}'}}", "env.replay_file", CARS),
    ("scenario.traffic={mode: record, replay_file: a.json}", "env.record_file", "a.json"),
    ("env.map=a.xodr;scenario.traffic.active_junctions=[4]", "env.junction", "4"),
    ("scenario.traffic.base_speed=30", "env.cruise_speed_kmh", 30),
    ("agents.agent_type=rule_based", "driver", "rule_based"),
    ("agents={agent_type: vanilla, vanilla: {max_speed: 55}}", "env.cruise_speed_kmh", 55),
    ("agents.agent_type=vanilla;scenario.simulation.max_episodes=7", "evaluation.episodes", 7),
    ("tensorboard.log_dir=boards", "folders.tensorboard", "boards"),
    ("MARL.training.save_freq=2", "training.checkpoint_episodes", 2),
    ("MARL.training.keep_checkpoints=5", "training.keep_checkpoints", 5),
    ("MARL.training.load_checkpoint=''", "training.load_checkpoint", None),
    ("MARL.training.metrics_export_interval=9", "training.metrics_episodes", 9),
    ("MARL.td3.discount_factor=0.9", "MARL.td3.gamma", 0.9),
    ("MARL.td3.min_exploration_noise=0.2", "MARL.td3.min_noise", 0.2),
    ("MARL.td3.motion_planner.num_layers=4", "MARL.td3.hidden_dims", [512, 256, 256]),
    ("MARL.td3.reward_window_size=7", "training.reward_window", 7),
    ("MARL.td3.convergence_threshold=0.3", "training.convergence.reward_cv", 0.3),
    ("MARL.td3.min_episodes_for_convergence=3", "training.convergence.min_episodes", 3),
    ("MARL.sac.convergence_window=7", "training.convergence.window", 10),
    ("MARL.sac.convergence_window=7;MARL.algorithm=sac", "training.convergence.window", 7),
    ("MARL.rewards.ttc_max_penalty=2", "env.reward.danger", -2),
    ("MARL.rewards.ttc_near_miss_threshold=1", "env.near_miss_ttc_s", 1),
    ("MARL.rewards.speed_threshold=20", "env.reward.thresholds.fast_kmh", 20),
    ("MARL.rewards.success=9;MARL.rewards.collision=-9", "env.reward.arrival", 9),
    ("env.reward.delay=-3;MARL.rewards.success=9", "env.reward.delay", -3),
    *(
        (f"MARL.algorithm={name};MARL.{name}={{{written}}}", f"MARL.{name}.{key}", value)
        for name, written, key, value in [
            ("dqn", "speed_actions: [36, 0, 18]", "speed_actions_mps", [0, 5, 10]),
            ("sac", "lstm_hidden_size: 9", "lstm_hidden", 9),
            ("sac", "actor_hidden_dims: [9]", "hidden_dims", [9]),
            ("sac", "target_entropy: auto", "target_entropy", None),
            ("mappo", "lstm_num_layers: 2", "lstm_layers", 2),
            ("mappo", "clip_epsilon: 0.1, clip_param: 1e-1", "clip_param", 0.1),
            ("mappo", "n_epochs: 7", "ppo_epochs", 7),
            ("mappo", "value_coef: 0.5", "value_loss_coef", 0.5),
            ("mappo", "use_gae: false, gae_lambda: 0.5", "gae_lambda", 1),
            ("mappo", "learning_rate: 0.1, actor_lr: 0.2", "learning_rate_actor", 0.2),
            ("mappo", "learning_rate: 0.1, actor_lr: 0.2", "learning_rate_critic", 0.1),
            ("mappo", "use_lr_decay: false", "final_lr_share", 1),
            ("mappo", "use_centralized_V: no", "use_centralized_critic", False),
            (
                "q_learning",
                "state_features: {speed: {bins: [18, 36, .inf]}}",
                "bins",
                {"speed": [5, 10]},
            ),
            (
                "q_learning",
                "state_features: {distance_to_intersection: {bins: 4}}",
                "features",
                ["dist_to_intersection"],
            ),
        ]
    ),
    *(
        (f"MARL.algorithm=mappo;training.{written}=0.25", f"MARL.mappo.{key}", 0.25)
        for written, key in {
            "clip_range": "clip_param",
            "ent_coef": "entropy_coef",
            "vf_coef": "value_loss_coef",
            "gamma": "gamma",
        }.items()
    ),
]


@pytest.mark.parametrize(("overrides", "key", "value"), SAME_THING)
def test_a_spelling_sets_our_key(overrides, key, value):
    assert at(resolve({}, overrides.split(";")), key) == value


def test_an_old_file_runs_as_it_is_with_one_notice(cli, tmp_path):
    (tmp_path / "old.yaml").write_text(OLD_FILE)
    status, out, err = cli("-t", "old.yaml", "--out", "results", "--json")
    assert status == 0, err
    (notice,) = [line for line in err.splitlines() if line.startswith("notice: ")]
    unused = "world.weather spectator agents.marl.debug agents.vanilla replay_file active_junctions"
    unused += " strategy evaluation.plot features_per_vehicle input_size input_dim ttc_danger"
    assert [key for key in unused.split() if key not in notice] == []
    assert [key for key in ("seed", "marl.max_speed", "step_penalty") if key in notice] == []

    metadata = json.loads((tmp_path / "results/saved/old/metadata.json").read_text())
    assert (metadata["seed"], metadata["latest"]["episode"]) == (16, 4)
    assert ",south_" in (tmp_path / "results/logs/old/agents.csv").read_text()
    for name in ("old", "old.yaml"):
        again = cli("-t", name, "training=false", "--out", "results", "--json")[1]
        assert json.loads(again)["evaluation"] == json.loads(out)["evaluation"]


def test_its_network_features_and_action_range_are_the_files(tmp_path):
    manager = MARLManager(from_text(tmp_path, OLD_FILE))
    shapes = {name: tuple(weight.shape) for name, weight in manager.algorithm.weights().items()}
    assert (shapes["actor.0.weight"], shapes["actor.2.weight"]) == ((8, 17), (6, 8))
    assert shapes["encoder.stack.weight_hh_l1"] == (16, 4)
    speeds = [manager.select_action({"car": [0] * 13}, "car") for _ in range(200)]
    assert 44 < max(speeds) <= 45


def test_its_reward_replaces_ours(tmp_path):
    config = from_text(tmp_path, OLD_FILE)
    on = {name: weight for name, weight in config.env.terms.weights.items() if weight}
    assert on == {"arrival": 400, "collision": -500, "tick": -0.5}
    assert config.MARL.td3.normalize_rewards


def test_the_command_line_has_the_last_word_in_either_spelling(tmp_path):
    overrides = "training.total_timesteps=900", "env.rate_vph=100", "MARL.td3.lstm_hidden=9"
    config = from_text(tmp_path, OLD_FILE, *overrides, "env.flows=null", "world.seed=2")
    assert (config.training.total_episodes, config.env.flows) == (None, None)
    assert (config.MARL.td3.lstm_hidden, config.training.seed) == (9, 2)


def test_extended_fields_add_to_a_base_files(tmp_path):
    (tmp_path / "base.yaml").write_text(OLD_FILE)
    text = "_base_: base.yaml\n_extend_fields: [world.seed, scenario.traffic.flows]\n"
    text += "world: {seed: 1}\nscenario: {traffic: {flows: [{direction: west}]}}"
    config = from_text(tmp_path, text)
    assert config.training.seed == 17
    assert [flow.direction for flow in config.env.flows] == ["south", "west"]


def test_a_wargames_file_is_merged_over_its_echelons_preset(tmp_path, caplog):
    config = from_text(tmp_path, WARGAME_FILE)
    ppo = config.MARL.settings
    assert (config.env.name, config.env.n_brigades, config.env.red) == ("division", 3, "random")
    assert (ppo.n_steps, ppo.ppo_epochs, ppo.learning_rate_actor) == (512, 4, 1e-4)
    assert ppo.gamma**10 == pytest.approx(0.9)
    assert from_text(tmp_path, WARGAME_FILE, "env.temporal_ratio=5").MARL.mappo.gamma == 0.9**0.2
    assert (config.training.eval_freq, config.evaluation.validation_episodes) == (5000, 20)
    assert not config.wandb.enabled
    assert "add wandb.enabled=true" in caplog.text
    assert from_text(tmp_path, "env: {n_blue: 3}").env.name == "brigade"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MARL:\n  td3:\n    discont: 1", ":3: MARL.td3.discont .* Did you mean 'discount'"),
        ("MARL:\n  rewards:\n    colision: 1", ":3: .* Did you mean 'collision'"),
        ("MARL:\n  training:\n    save_frq: 1", ":3: .* Did you mean 'save_freq'"),
        ("scenario:\n  simulation:\n    max_step: 1", ":3: .* Did you mean 'max_steps'"),
        ("agnets: {}", ":1: agnets .* Did you mean 'agents'"),
        ("evaluation:\n  episods: 3", ":2: .* Did you mean 'episodes'"),
        ("eval:\n  eval_frq: 3", ":2: .* Did you mean 'eval_freq'"),
        ("MARL:\n  td3:\n    discount: 1.5", r":3 \(as MARL.td3.discount\): .* at most 1"),
        ("MARL:\n  td3:\n    gamma: 1\n    discount: 0", ":4: .* means MARL.td3.gamma, which .*:3"),
        ("MARL:\n  td3:\n    features:\n      speed: 2", ":4: .* is 1 wide, not 2"),
        ("MARL:\n  td3: {motion_planner: {output_dim: [8, 2]}}", ":2: .* then 1 for the action"),
        ("MARL:\n  td3: {max_action: 80}", ":2: .* between 0 and 65; got 80"),
        ("MARL: {algorithm: dqn, dqn: {speed_actions: [0, 70]}}", r":1 .* \(65 km/h\)"),
        ("agents: {agent_type: robot}", ":1: agents.agent_type must be marl, vanilla"),
        ("scenario: {traffic: {mode: replay}}", ":1: .* needs scenario.traffic.replay_file"),
        ("env:\n  flows:\n  - direction: up", r":3: env.flows\[0\].direction must be 'north'"),
        ("env:\n  flows:\n  - {direction: east, lane: [1]}", ":3: .* Did you mean 'lanes'"),
        ("MARL: {training: {checkpoint_dir: ../up}}", ":1 .* under --out"),
        ("training: {n_epochs: 3}", ":1: .* PPO, and the algorithm is td3"),
        ("world: 3", ":1: world must be a section"),
    ],
)
def test_anything_else_is_an_error_with_its_line(tmp_path, text, message):
    with pytest.raises(ConfigError, match=rf"old\.yaml{message}"):
        from_text(tmp_path, text)


def _leaves(text):
    """Every key path of a file."""

    def walk(value, path):
        yield path
        for key, item in value.items() if isinstance(value, dict) else ():
            yield from walk(item, (*path, key))

    return [".".join(path) for path in walk(yaml.safe_load(text), ()) if path]


KEYS = [*_leaves(OLD_FILE), *_leaves(WARGAME_FILE)]
KEYS += [override.split(";")[-1].partition("=")[0] for override, _, _ in SAME_THING]
scalars = st.sampled_from([None, True, 0, -1, 2, 1e300, 10**30, "", "x", "~x", "nan", "\0", "td3"])
names = st.sampled_from(sorted({key.rpartition(".")[2] for key in KEYS} | {"bins", "direction"}))
values = st.recursive(
    scalars, lambda v: st.lists(v, max_size=2) | st.dictionaries(names, v, max_size=2), max_leaves=3
)


@pytest.mark.slow
@settings(max_examples=80)
@given(
    st.sampled_from([OLD_FILE, WARGAME_FILE]),
    st.lists(st.tuples(st.sampled_from(KEYS), values), min_size=1, max_size=2),
)
def test_any_value_for_any_spelling_loads_or_gets_our_error(tmp_path_factory, text, changes):
    overrides = [f"{key}={json.dumps(value)}" for key, value in changes]
    try:
        outcome = from_text(tmp_path_factory.getbasetemp(), text, *overrides)
    except ConfigError as error:
        outcome = str(error)
    assert isinstance(outcome, Config) or "\n" not in outcome


@settings(max_examples=80)
@given(st.integers(0, len(OLD_FILE)), st.integers(0, 12), st.binary(max_size=3))
def test_any_slip_in_a_file_loads_or_gets_our_error(tmp_path_factory, at, removed, typed):
    path, data = tmp_path_factory.getbasetemp() / "slip.yaml", OLD_FILE.encode()
    path.write_bytes(data[:at] + typed + data[at + removed :])
    try:
        outcome = resolve(path)
    except ConfigError as error:
        outcome = str(error)
    assert isinstance(outcome, Config) or "slip.yaml" in outcome
