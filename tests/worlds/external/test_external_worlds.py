import json
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from mpe2 import simple_spread_v4

import opencda_marl as marl
from opencda_marl.config import resolve
from opencda_marl.contracts.views import ArrayView
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.trainer import Trainer
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.support.seeding import Stream, generator
from tests.helpers.worlds import Constant, world_of

OWN = Path(__file__).with_name("own_worlds.py")
SHORT = ["training.total_timesteps=200", "evaluation={episodes: 2, validation_episodes: 2}"]


def episode_seed(seed, index):
    return int(generator(seed, Stream.ARRIVALS, index).integers(2**31))


@pytest.mark.parametrize("worlds", [1, 3])
def test_returns_are_those_of_a_plain_gymnasium_loop(worlds):
    env, expected = gymnasium.make("Pendulum-v1", g=5.0), []
    for index in range(4):
        env.reset(seed=episode_seed(7, index))
        expected.append(sum(env.step(np.ones(1, np.float32))[1] for _ in range(200)))
    world = world_of("gymnasium:Pendulum-v1", num_worlds=worlds, kwargs={"g": 5.0})
    episodes = evaluate(world, Constant(1.0), 4, seed=7).episodes
    assert [episode.totals["reward"] for episode in episodes] == pytest.approx(expected)


def test_a_pettingzoo_world_shows_the_environments_observations_and_to_a_critic_the_others():
    env, world = simple_spread_v4.parallel_env(), world_of("pettingzoo:mpe2.simple_spread_v4")
    env.reset(seed=episode_seed(3, 0))
    world.reset(3)
    observations, rewards, *_ = env.step(dict(zip(env.agents, [1, 2, 3], strict=True)))
    step = world.step(np.array([[1], [2], [3]]))
    assert step.view.feature("observation") == pytest.approx(np.array([*observations.values()]))
    others = env.state().reshape(3, -1)[[[1, 2], [0, 2], [0, 1]], :]
    assert step.view.feature("state") == pytest.approx(others.reshape(3, -1))
    assert step.reward == pytest.approx([*rewards.values()])


@pytest.mark.parametrize(("max_steps", "length"), [(100, 3), (2, 2)])
def test_a_cut_shows_the_last_observation_and_the_next_view_the_first(max_steps, length):
    world = world_of(f"{OWN}:Counter", max_steps=max_steps)
    world.reset(0)
    *_, step = [world.step(np.array([[6]])) for _ in range(length)]
    assert (step.terminated.item(), step.truncated.item()) == (False, True)
    assert step.final_view.feature("observation").item() == length
    assert (step.view.feature("observation").item(), step.view.agent_ids.item()) == (0, 1)
    assert step.episodes[0].totals["reward"] == 6 * length


def test_agents_come_go_and_return_as_new_lives():
    world = world_of(f"{OWN}:Relay", teams="shared")
    view, steps = world.reset(0), []
    for _ in range(3):
        steps.append(world.step(np.zeros((len(view.agent_ids), 1))))
        view = steps[-1].view
    assert [step.final_view.agent_ids.tolist() for step in steps] == [[0], [1], [1, 2]]
    assert [step.terminated.tolist() for step in steps] == [[True], [False], [False, True]]
    assert steps[2].truncated.tolist() == [True, False]
    both = [[0, 0, 2, 0, 1], [2, 2, 0, 1, 0]]
    assert steps[1].view.feature("observation").tolist() == both
    assert steps[1].view.feature("state").tolist() == both[::-1]
    assert steps[2].episodes[0].agents["return"].tolist() == [1, 20, 1]


def test_a_critic_gets_a_state_that_holds_more_than_the_observations():
    assert world_of(f"{OWN}:Secretive", teams="shared").reset(0).feature("state").tolist() == [[7]]


def test_continuous_warm_up_actions_are_uniform_and_held_by_each_life():
    world, ids = world_of("gymnasium:Pendulum-v1"), np.arange(20_000)
    world.reset(0)
    policy = world.warmup_policy()
    first, reordered, newcomers = (policy.act(ArrayView(i, {})) for i in (ids, ids[::-1], -1 - ids))
    assert (first == reordered[::-1]).mean() == pytest.approx(0.95, abs=0.01)
    assert (newcomers == reordered).mean() < 0.001
    assert np.quantile(reordered, [0, 0.25, 1]) == pytest.approx([-2, -1, 2], abs=0.05)


def test_networks_get_categories_one_hot_and_unbounded_values_compressed():
    lake = MARLManager({"env": {"name": "gymnasium:FrozenLake-v1"}, "MARL": {"algorithm": "dqn"}})
    assert lake.extractor.extract({"observation": 5}).tolist() == np.eye(16)[5].tolist()
    pole = MARLManager("cartpole_dqn").extractor.extract({"observation": [2.4, 1 - np.e, 0, 0]})
    assert pole == pytest.approx([0.5, -1, 0, 0])


def test_kwargs_are_typed_unless_quoted_and_do_not_follow_to_another_world():
    kwargs = "env.kwargs={g: 1e1}", "env.kwargs.render_mode=null"
    assert resolve("pendulum_td3", kwargs).env.kwargs == {"g": 10.0, "render_mode": None}
    lake = ["env.name=gymnasium:FrozenLake-v1", "env.kwargs={is_slippery: no, map_name: '4x4'}"]
    swapped = resolve(resolve("pendulum_td3", kwargs), lake)
    assert swapped.env.kwargs == {"is_slippery": False, "map_name": "4x4"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "-t td3_simple_v4 env.name=gymnasium:Pendulum-v1",
        "-t taxi_q_learning env.name=gymnasium:Blackjack-v1",
        "-t simple_spread_mappo env.name=pettingzoo:mpe/simple_speaker_listener-v4",
        "-t foraging_mappo",
        f"-t pendulum_sac env.name={OWN}:Batched",
    ],
)
def test_one_word_swaps_a_presets_world(cli, arguments):
    status, out, err = cli(*arguments.split(), *SHORT, "env.num_worlds=2", "--json")
    assert status == 0, err
    assert json.loads(out)["evaluation"]["agent_ticks"] > 0


def test_agents_names_stay_text(cli):
    assert cli("-t", "cartpole_dqn", f"env.name={OWN}:Relay", *SHORT)[0] == 0
    agents = pd.read_csv("metrics_history/cartpole_dqn/agents.csv")
    assert set(agents["agent"]) == {"'=a", "b"}


@pytest.mark.slow_unless(name=["Relay"])
@pytest.mark.parametrize(("name", "restarts"), [("Relay", False), ("Unseeded", True)])
def test_a_resumed_run_says_if_its_episodes_start_again(cli, name, restarts):
    command = ["-t", "cartpole_dqn", f"env.name={OWN}:{name}", *SHORT]
    assert cli(*command)[0] == 0
    status, _, err = cli(*command, "training.total_timesteps=400", "--resume")
    assert (status, "open episodes start again" in err) == (0, restarts)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "settings"),
    [
        ("pendulum_td3", "MARL.td3={warmup_steps: 300, train_freq: 20}"),
        ("simple_tag_mappo", "MARL.mappo={n_steps: 90, hidden_dims: [8]}"),
    ],
)
def test_an_interrupted_run_ends_as_one_that_never_stopped(tmp_path, monkeypatch, preset, settings):
    budget = "training={total_timesteps: 500, checkpoint_freq: 110}"
    settings, collect = [settings, *SHORT, budget, "env.num_worlds=2"], Trainer._collect

    def crash(trainer):
        if trainer.algorithm.timesteps > 260:
            raise MemoryError
        collect(trainer)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):  # noqa: PT012
        patch.setattr(Trainer, "_collect", crash)
        marl.train(preset, settings, out=tmp_path / "stopped", progress=False)
    stopped, whole = (
        marl.train(preset, settings, out=tmp_path / out, progress=False)
        for out in ("stopped", "whole")
    )
    assert stopped.evaluation == whole.evaluation
    pd.testing.assert_frame_equal(*(r.history().drop(columns="wall_s") for r in (stopped, whole)))


@pytest.mark.parametrize(("steps", "exact"), [(4, True), (5, False), (6, False)])
def test_an_episode_past_the_limit_of_steps_starts_again(monkeypatch, steps, exact):
    monkeypatch.setattr("opencda_marl.worlds.external.copies.open_episode.MOST_STEPS", 4)
    world, twin = (world_of("gymnasium:Pendulum-v1", num_worlds=1) for _ in range(2))
    views = [world.reset(3), *(world.step(np.ones((1, 1))).view for _ in range(steps))]
    seen = twin.load_state_dict(world.state_dict()).feature("observation")
    assert twin.resumes_exactly == exact
    np.testing.assert_array_equal(seen, views[-1 if exact else 0].feature("observation"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("env.name=gymnasium:CartPol-v1", "cannot open gymnasium:CartPol-v1"),
        ("env.name=pettingzoo:nowhere", "No module named 'nowhere'"),
        ("env.name=pettingzoo:json", "pettingzoo:json has no parallel_env"),
        ("env.name=cartpole", "must be intersection, gymnasium:ID"),
        ("env.kwargs.colour=red", "colour"),
        ("env.rate_vph=5", "env.rate_vph is not a known key"),
        ("driver=vanilla", "drives only in these worlds: intersection"),
        ("env.name=gymnasium:Pendulum-v1", "dqn cannot take continuous actions"),
        ("MARL.algorithm=sac", "sac cannot take discrete actions, which gymnasium:CartPole-v1"),
        (f"env.name={OWN}:Worded", "Worded has the unsupported observation space Text"),
        (f"env.name={OWN}:Boundless", "it needs finite bounds"),
        (f"env.name={OWN}:Countre", "Did you mean 'Counter'?"),
    ],
)
def test_a_world_that_cannot_be_used_is_named_and_nothing_is_written(cli, arguments, message):
    status, out, err = cli("-t", "cartpole_dqn", arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("where", ["observation", "reward"])
def test_nan_from_an_environment_is_named(cli, where):
    status, _, err = cli(
        "-t", "cartpole_dqn", f"env.name={OWN}:Counter", f"env.kwargs.nan_in={where}"
    )
    assert status == 1
    assert f"Counter gave NaN in its {where}" in err


@pytest.mark.parametrize(
    ("world", "finding"),
    [
        ("Batched", None),
        ("Unseeded", "the same seed and actions gave other observations"),
        ("Recycling", "an id was used again"),
        ("Forgetful", "set resumes_exactly = False"),
    ],
)
def test_check_finds_a_broken_contract(cli, world, finding):
    status, _, err = cli(
        "check", "pendulum_mappo", f"env.name={OWN}:{world}", "MARL.mappo.n_steps=8"
    )
    assert status == (2 if finding else 0)
    assert (finding or "ok: mappo acts alike") in err.splitlines()[-1]
