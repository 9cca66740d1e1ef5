from itertools import compress, product
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opencda_marl as marl
from opencda_marl import envs
from opencda_marl.envs.seats import Seats, _first_that_add_up
from opencda_marl.errors import InputError
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig


@given(st.lists(st.integers(0, 9), min_size=1, max_size=7), st.integers(1, 63))
def test_the_worlds_that_run_are_the_first_with_the_least_surplus(sizes, wanted):
    wanted = min(wanted, sum(sizes))
    choices = [
        c for c in product([True, False], repeat=len(sizes)) if sum(compress(sizes, c)) >= wanted
    ]
    assert _first_that_add_up(sizes, wanted) == list(
        min(choices, key=lambda c: sum(compress(sizes, c)))
    )


def test_a_crowded_world_is_not_paused_for_ever():
    seats, worlds = Seats(6, 4), np.repeat([0, 1, 2, 3], [3, 3, 5, 1])
    ran = np.zeros(4, bool)
    for _ in range(250):
        seats.fill(np.arange(12), worlds)
        ran |= ~seats.paused
    assert ran.all()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"automated_share": 0.5},
        {"v2x": "harsh"},
        {"hazards": {"breakdown_share": 0.3}, "shield": True},
    ],
)
def test_pauses_do_not_change_an_episode(settings):
    def first_episode(pauses):
        config = IntersectionConfig(
            num_worlds=2, max_steps=300, rate_vph=600, decision_ticks=10, **settings
        )
        world, rng = make_world(config), np.random.default_rng(0)
        view = world.reset(0)
        while True:
            paused = rng.random(2) < pauses
            actions = (4 + view.feature("min_ttc").clip(max=8))[~paused[world.driving[0]]]
            world.pause(paused)
            view = (step := world.step(actions)).view
            if ended := [episode for episode in step.episodes if episode.index == 0]:
                return ended[0].totals

    assert first_episode(0.4) == first_episode(0)


@pytest.mark.interop
@pytest.mark.parametrize("seats", [1, 8, 128])
def test_a_seat_follows_one_car_until_it_is_done(seats):
    env = envs.IntersectionVecEnv(seats, features=["time_on_road", "speed"], max_steps=600)
    env.seed(0)
    rows, rng, ends = env.reset(), np.random.default_rng(0), []
    stood_in, returns, lengths = env.stand_in_decisions, {}, {}
    for _ in range(150):
        cars, ages = env._seats.cars, env._view.feature("time_on_road")[env._places, 0]
        rows, rewards, dones, infos = env.step(rng.uniform(0, 1, (seats, 1)))
        assert len({*env._seats.cars}) == seats
        assert rows.shape == (seats, *env.observation_space.shape)
        now = env._view.feature("time_on_road")[env._places, 0]
        assert now[~dones] == pytest.approx(ages[~dones] + 0.5)
        for car, reward, done, info in zip(cars, rewards, dones, infos, strict=True):
            returns[car], lengths[car] = returns.get(car, 0) + reward, lengths.get(car, 0) + 1
            assert ("terminal_observation" in info) == done
            if "episode" in info:
                assert info["episode"] == {
                    "r": pytest.approx(returns[car], abs=1e-4),
                    "l": lengths[car],
                }
                ends.append(info["is_success"])
            elif done:
                assert info["TimeLimit.truncated"]
    assert any(ends)
    if seats == 128:
        assert not all(ends)
        assert env.stand_in_decisions == stood_in


@pytest.mark.interop
def test_its_test_is_the_products_own(tmp_path):
    source = "def pushy(view):\n    return view.feature('speed') + 2.3"
    (file := tmp_path / "pushy.py").write_text(source)
    model = SimpleNamespace(predict=lambda rows, deterministic: (np.ones((len(rows), 1)), None))
    found = envs.IntersectionVecEnv(4, max_steps=300).evaluate(model, episodes=3, seed=5)
    scenario = {"env.max_steps": 300, "env.decision_ticks": 10}
    expected = marl.evaluate(f"{file}:pushy", scenario, episodes=3, seed=5)
    for name in ("vehicles", "success_rate", "mean_delay_s"):
        assert found[name] == expected[name]


@pytest.mark.interop
def test_the_example_trains_with_a_seed_and_sb3s_own_tools_work():
    from stable_baselines3.common.evaluation import evaluate_policy

    train = run_path(str(Path(__file__).parents[2] / "examples" / "train_sb3.py"))["train"]
    (env, model), (_, again) = train(10_000), train(10_000)
    assert list(model.ep_success_buffer) == list(again.ep_success_buffer) != []
    _, lengths = evaluate_policy(model, env, 256, return_episode_rewards=True)
    assert len(lengths) == 256


@pytest.mark.interop
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_envs": 0}, "num_envs must be"),
        ({"rate_vph": 0}, "too few automated cars"),
        ({"automated_share": 0}, "too few automated cars"),
        ({"simulator": "sumo"}, "only the embedded"),
        ({"num_worlds": 4}, "chooses num_worlds"),
        ({"rate": 3}, "not a known key"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        envs.IntersectionVecEnv(**settings)
