import json
import os
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO
from torch.nn import functional

from opencda_marl.config import resolve
from opencda_marl.core.marl.frozen import (
    load_frozen_battalion_policy,
    load_frozen_brigade_policy,
)
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.envs import BrigadeEnv, DivisionEnv
from opencda_marl.errors import CheckpointError
from opencda_marl.runs.worlds import open_world
from opencda_marl.worlds import make_world
from opencda_marl.worlds.wargames.battle.config import BattalionConfig, DivisionConfig
from tests.helpers.runs import small
from tests.worlds.wargames.battle.helpers import close, play_out

OBSERVATIONS = np.random.default_rng(0).uniform(-1, 1, (200, 22)).astype(np.float32)


def foreign_weights(actors=("actor",), hidden=(24, 12)):
    """Spelt out from the format's description, with no help from the class that reads it."""
    rng, weights = torch.Generator().manual_seed(0), {}
    heads = [(actor, 22, "action_mean", 3) for actor in actors] + [("critic", 25, "value_head", 1)]
    for net, inputs, head, outputs in heads:
        shapes = {"trunk.0": (hidden[0], inputs), "trunk.1": hidden[:1], "trunk.3": hidden[::-1]}
        for layer, shape in (shapes | {"trunk.4": hidden[1:], head: (outputs, hidden[1])}).items():
            weights[f"{net}.{layer}.weight"] = torch.randn(shape, generator=rng)
            weights[f"{net}.{layer}.bias"] = torch.randn(shape[0], generator=rng)
    return weights | {f"{actor}.log_std": torch.full((3,), -1.0) for actor in actors}


def foreign_action(weights, actor, values):
    def of(layer):
        return weights[f"{actor}.{layer}.weight"], weights[f"{actor}.{layer}.bias"]

    for linear, norm in (("trunk.0", "trunk.1"), ("trunk.3", "trunk.4")):
        values = functional.linear(torch.as_tensor(values), *of(linear))
        values = functional.layer_norm(values, values.shape[1:], *of(norm)).tanh()
    return functional.linear(values, *of("action_mean"))


def saved(content, path):
    torch.save(content, path)
    return path


def ours(path, preset, *overrides):
    """A checkpoint with weights large enough to make every input matter, and its manager."""
    manager = MARLManager(resolve(preset, overrides))
    rng = torch.Generator().manual_seed(0)
    for weight in manager.algorithm.online.parameters():
        weight.data.normal_(0, 0.2, generator=rng)
    manager.algorithm.save(path)
    return manager


def ppo_zip(path, **policy_kwargs):
    model = PPO("MlpPolicy", BrigadeEnv(), policy_kwargs=policy_kwargs, seed=0, device="cpu")
    model.save(path)
    return model


@pytest.mark.parametrize("key", ["policy_state_dict", "state_dict"])
def test_a_foreign_battalion_policy_acts_as_its_format_says_and_is_frozen(tmp_path, key):
    weights = foreign_weights()
    policy = load_frozen_battalion_policy(
        checkpoint_path=saved({key: weights, "kwargs": {}}, tmp_path / "mappo.pt"),
        obs_dim=22,
        action_dim=3,
        state_dim=25,
        n_agents=2,
    )
    actions, log_probabilities = policy.act(torch.tensor(OBSERVATIONS), deterministic=True)
    close(actions, foreign_action(weights, "actor", OBSERVATIONS))
    close(log_probabilities, [3 * (1 - np.log(2 * np.pi) / 2)] * 200)
    assert policy.act(OBSERVATIONS[0])[0].shape == (3,)
    assert {p.requires_grad for p in policy.parameters()} == {False}


def test_unshared_actors_each_play_their_own_battalion_in_every_world(tmp_path):
    weights = foreign_weights(["actors.0", "actors.1"])
    path = saved({"policy_state_dict": weights}, tmp_path / "mappo.pt")
    world = open_world(BattalionConfig(num_worlds=3, battalion_checkpoint=path))
    world.reset(0)
    seen = world.field.situation().swapped().every_battalion()
    world.step(np.zeros((6, 3)))
    for slot in range(2):
        expected = foreign_action(weights, f"actors.{slot}", seen[:, slot]).clamp(-1, 1)
        close(world.field.red["rotate"][:, slot], expected[:, 1])
    with pytest.raises(CheckpointError, match="side of 2 battalions, but Red has 3"):
        open_world(BattalionConfig(n_blue=1, n_red=3, battalion_checkpoint=path))


@pytest.mark.parametrize("algorithm", ["mappo", "td3", "sac"])
def test_our_battalion_policy_plays_red_exactly_as_it_plays_blue(tmp_path, algorithm):
    manager = ours(path := tmp_path / "own.pth", "experiment_mappo_2v2", *small(algorithm))
    changes = {"num_worlds": 3, "battalion_checkpoint": str(path), "randomize_terrain": False}
    world = open_world(manager.config.env.model_copy(update=changes))
    world.reset(0)
    world.field.red[:] = world.field.situation().swapped().units[:, 2:]
    start, view = world.field.situation().state(), world.look()
    for _ in range(10):
        view = world.step(manager.act(view)).view
    situation = world.field.situation()
    close(situation.swapped().state(), situation.state())
    assert np.abs(situation.state() - start)[:, :-1].max() > 0.1
    online = world.opponent.policy.algorithm.online
    assert {p.requires_grad for p in online.parameters()} == {False}
    policy = load_frozen_battalion_policy(path)
    assert [p.requires_grad for p in policy.parameters()].count(False) > 5
    assert {p.requires_grad for p in policy.parameters()} == {False}
    assert [part.shape for part in policy.act(OBSERVATIONS)] == [(200, 3), (200,)]


@pytest.mark.parametrize("frame", ["heading", "world"])
def test_our_brigade_policy_keeps_its_frame_and_its_orders(tmp_path, frame):
    manager = ours(tmp_path / "own.pth", "experiment_brigade", f"env.bearing_frame={frame}")
    world, policy = make_world(manager.config.env), load_frozen_brigade_policy(tmp_path / "own.pth")
    view = world.reset(0)
    orders, state = policy.predict(world.field.situation().brigades(1, frame)[:, 0], True)
    assert (policy.bearing_frame, state) == (frame, None)
    assert orders.tolist() == manager.act(view).tolist()
    assert len(np.unique(orders)) > 1


@pytest.mark.parametrize("frame", ["heading", "world"])
def test_our_brigade_leads_each_red_brigade_as_its_predict_would(tmp_path, frame):
    ours(path := tmp_path / "own.pth", "experiment_brigade", f"env.bearing_frame={frame}")
    policy = load_frozen_brigade_policy(path)
    only_predict = SimpleNamespace(predict=policy.predict, bearing_frame=frame)
    traces = [
        [step[0] for step in play_out(DivisionEnv(brigade_policy=red), lambda _: [0, 5], seed=0)]
        for red in (policy, only_predict, None)
    ]
    close(traces[0], traces[1])
    assert not np.allclose(traces[0][0], traces[2][0])


@pytest.mark.interop
@pytest.mark.parametrize("kwargs", [{}, {"net_arch": [9], "activation_fn": torch.nn.ReLU}])
def test_a_stable_baselines3_archive_predicts_as_the_model_does(tmp_path, kwargs):
    model = ppo_zip(path := tmp_path / "ppo.zip", **kwargs)
    policy = load_frozen_brigade_policy(path)
    for seen in (OBSERVATIONS[:, :18], OBSERVATIONS[0, :18]):
        orders = policy.predict(seen, deterministic=True)[0]
        assert orders.tolist() == model.predict(seen, deterministic=True)[0].tolist()
    assert {p.requires_grad for p in policy.parameters()} == {False}
    assert load_frozen_brigade_policy(path, bearing_frame="world").bearing_frame == "world"


@pytest.mark.interop
@pytest.mark.parametrize(
    ("trained_in", "told", "shown"),
    [
        ("heading", None, "heading"),
        ("world", None, "world"),
        ("another project", None, "world"),
        ("another project", "heading", "heading"),
    ],
)
def test_a_ppo_brigade_is_shown_the_bearings_that_it_learnt_on(tmp_path, trained_in, told, shown):
    env = BrigadeEnv(bearing_frame="world" if trained_in == "world" else "heading")
    if trained_in == "another project":
        env.observation_space = Box(env.observation_space.low, env.observation_space.high)
    PPO("MlpPolicy", env, device="cpu").save(path := tmp_path / "ppo.zip")
    world = open_world(
        DivisionConfig(num_worlds=1, brigade_checkpoint=path, red_bearing_frame=told)
    )
    live = DivisionEnv(brigade_policy=PPO.load(path), red_bearing_frame=told)._world
    for each in (world, live):
        seen, predict = [], each.opponent.policy.model.predict
        each.opponent.policy.model.predict = lambda rows, seen=seen, predict=predict, **how: (
            seen.append(rows) or predict(rows, **how)
        )
        each.reset(0)
        expected = each.field.situation().swapped().brigades(2, shown)[0]
        each.step(np.zeros((1, 2)))
        close(np.vstack(seen), expected)


def test_a_frozen_brigade_is_asked_once_for_all_worlds_and_gets_no_gradient(tmp_path):
    ppo_zip(path := tmp_path / "ppo.zip")
    world = open_world(DivisionConfig(num_worlds=5, brigade_checkpoint=path))
    outputs = []
    world.opponent.policy.model.action_net.register_forward_hook(
        lambda *call: outputs.append(call[2])
    )
    world.reset(0)
    world.step(np.zeros((5, 2)))
    assert [(len(logits), logits.requires_grad) for logits in outputs] == [(10, False)]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def rewritten(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def test_nothing_is_unpickled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trap = saved({"policy_state_dict": foreign_weights(), "extra": Trap()}, tmp_path / "trap.pt")
    with pytest.raises(CheckpointError, match="pickled Python objects"):
        load_frozen_battalion_policy(trap)
    ppo_zip(path := tmp_path / "ppo.zip")

    def garble(data):
        garbage = {":serialized:": "not base64"}
        return json.dumps(
            {k: v | garbage if k == "policy_class" else v for k, v in json.loads(data).items()}
        )

    assert load_frozen_brigade_policy(rewritten(path, "data", garble)).obs_dim == 18
    with pytest.raises(CheckpointError, match="pickled Python objects"):
        load_frozen_brigade_policy(rewritten(path, "policy.pth", lambda _: trap.read_bytes()))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.interop
@pytest.mark.parametrize(
    ("kwargs", "cause"),
    [
        ({"activation_fn": torch.nn.Softsign}, "its activation is .*Softsign"),
        ({"share_features_extractor": False}, "set share_features_extractor"),
    ],
)
def test_an_architecture_that_cannot_be_confirmed_is_refused(tmp_path, kwargs, cause):
    ppo_zip(tmp_path / "ppo.zip", **kwargs)
    with pytest.raises(CheckpointError, match=cause):
        load_frozen_brigade_policy(tmp_path / "ppo.zip")


def test_a_file_that_is_missing_damaged_or_for_something_else_is_named(tmp_path):
    foreign = saved({"policy_state_dict": foreign_weights()}, tmp_path / "mappo.pt")
    ours(brigade := tmp_path / "brigade.pth", "experiment_brigade", "env.n_blue=3")
    PPO("MlpPolicy", DivisionEnv(), device="cpu").save(division := tmp_path / "division.zip")
    (cut := tmp_path / "cut.pt").write_bytes(foreign.read_bytes()[:999])
    for load, path, message in [
        (load_frozen_battalion_policy, tmp_path / "gone.pt", "gone.pt: no such checkpoint"),
        (load_frozen_brigade_policy, tmp_path / "gone.zip", "gone.zip: no such checkpoint"),
        (load_frozen_battalion_policy, cut, "cut.pt is damaged"),
        (load_frozen_battalion_policy, saved([1], tmp_path / "list.pt"), "not a MAPPO battalion"),
        (load_frozen_battalion_policy, brigade, "for the brigade, not the battalion"),
        (load_frozen_battalion_policy, division, "commander, not a battalion"),
        (load_frozen_brigade_policy, division, "no brigade has 22 inputs and 12 logits"),
        (lambda path: load_frozen_battalion_policy(path, 27), foreign, "obs_dim 22, not 27"),
        (
            lambda path: open_world(DivisionConfig(brigade_checkpoint=path)),
            brigade,
            "brigade.pth takes 25 inputs, but a Red brigade of 2 battalions observes 18",
        ),
    ]:
        with pytest.raises(CheckpointError, match=message):
            load(path)
