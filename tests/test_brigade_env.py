import copy
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker

from opencda_marl.core.marl.frozen import MAPPOPolicy
from opencda_marl.envs import BrigadeEnv, Option, default_options
from opencda_marl.errors import CheckpointError
from tests.worlds.wargames.battle.helpers import (
    ADVANCE,
    CONCENTRATE,
    DEFEND,
    EAST,
    LEFT,
    NORTH,
    RIGHT,
    WEST,
    WITHDRAW,
    close,
    play_out,
    rigged,
    twin,
)

DISTANT_RED = (990, 990, WEST)
sizes, seeds = st.integers(1, 3), st.integers(0, 2**32)


def own_option(policy=lambda _: (1, 0, 0), start=True, end=None, max_steps=30):
    return Option("mine", lambda _: start, policy, lambda _, steps: steps == end, max_steps)


@pytest.mark.filterwarnings("error", "ignore:.*not having a spec")
def test_the_ecosystems_checkers_pass():
    check_env(BrigadeEnv(render_mode="rgb_array"))
    env_checker.check_env(BrigadeEnv(3, 1, red_random=True))


@pytest.mark.parametrize("n_blue", [1, 2, 5])
def test_the_spaces_are_the_documented_ones(n_blue):
    env = BrigadeEnv(n_blue=n_blue)
    assert env.observation_space.shape == (3 + 7 * n_blue + 1,)
    assert env.action_space.nvec.tolist() == [6] * n_blue
    assert [(option.name, option.max_steps) for option in env.options] == [
        ("advance_sector", 30),
        ("defend_position", 30),
        ("flank_left", 15),
        ("flank_right", 15),
        ("withdraw", 30),
        ("concentrate_fire", 30),
    ]


@settings(max_examples=25)
@given(sizes, sizes, seeds, st.sampled_from(["line", "veteran", "stationary"]), st.booleans())
def test_whole_battles_match_the_reference(n_blue, n_red, seed, red, in_world_frame):
    frame, rng = "world" if in_world_frame else "heading", np.random.default_rng(seed)
    env = BrigadeEnv(n_blue, n_red, red=red, bearing_frame=frame)
    seen, _ = env.reset(seed=seed)
    battle = twin(env.field)
    while not battle.winner:
        close(seen, battle.brigade_observation(frame))
        options = rng.choice(6, n_blue, p=[0.3, 0.1, 0.05, 0.05, 0.1, 0.4])
        seen, reward, terminated, truncated, info = env.step(options)
        rewards = battle.macro_step(options, red)
        close([reward, info["ticks"]], [sum(rewards), len(rewards)])
        assert info.get("winner") == battle.winner
        assert terminated + truncated == bool(battle.winner)
        assert seen in env.observation_space
    close(seen, battle.brigade_observation(frame))


def test_the_layout_of_a_known_field():
    units = (100, 500, NORTH, 0.5, 0.7), (500, 100, EAST), (500, 500, WEST, 0.25, 0.9), DISTANT_RED
    env = rigged(BrigadeEnv(temporal_ratio=1), *units)
    gap = 0.4 / 2**0.5
    threats = [gap, 0, -1, 0.25, 0.91, gap, 0, 1, 0.25, 0.91]
    close(env.step([DEFEND, DEFEND])[0], [1, 0.8, 0, 0.5, 0.71, 1, 1, *threats, 1 / 500])


def test_the_fallen_read_as_zeros_and_sentinels():
    env = BrigadeEnv(2, 1)
    rigged(env, (500, 500, EAST), (100, 100, EAST, 0.005), (520, 500, WEST, 0.02))
    seen, reward, terminated, _, info = env.step([DEFEND, DEFEND])
    close(seen[:-1], [0.5, 1, 0.5, 1, 1, 0, 0, *[1, 0, 0, 0, 0] * 2])
    assert (terminated, info["winner"], info["ticks"]) == (True, "blue", 1)
    assert reward == pytest.approx(10 + (5 * 0.02 - 2 * 0.01) / 2)


@pytest.mark.parametrize(
    ("option", "ticks", "turn", "metres"),
    [(ADVANCE, 30, 0, 120), (DEFEND, 30, 0, 0), (WITHDRAW, 30, 0, -150)]
    + [(flank, 15, turn, 28.5) for flank, turn in ((LEFT, 1.5), (RIGHT, -1.5))],
)
def test_each_option_moves_as_its_name_says(option, ticks, turn, metres):
    env = rigged(BrigadeEnv(1, 1), (300, 300, EAST), DISTANT_RED)
    assert env.step([option])[4]["ticks"] == ticks
    unit = env.field.units[0, 0]
    close(np.arctan2(unit["sin"], unit["cos"]), turn)
    assert unit["x"] - 300 == pytest.approx(metres, abs=0.1)


@pytest.mark.parametrize(("red_y", "tracked"), [(700, True), (100, True), (1000, False)])
def test_concentrate_fire_tracks_the_nearest_enemy_in_sight(red_y, tracked):
    env = rigged(BrigadeEnv(1, 1), (300, 350, EAST), (250, red_y, EAST))
    assert (env.step([CONCENTRATE])[0][6] > 0.99999) == tracked


def test_an_option_ends_on_a_crossing_and_not_for_being_past_one():
    env = rigged(BrigadeEnv(1, 1), (300, 300, EAST, 1, 0.555), DISTANT_RED)
    assert [env.step([WITHDRAW])[4]["ticks"] for _ in range(2)] == [5, 30]
    env = rigged(BrigadeEnv(1, 1, red="veteran"), (300, 300, WEST, 0.45), (480, 300, WEST))
    ticks = env.step([ADVANCE])[4]["ticks"]
    assert 1 < ticks < 30
    assert 0.38 < env.field.units["strength"][0, 0] < 0.4


def test_a_unit_whose_option_has_ended_defends_and_its_rewards_count():
    env = BrigadeEnv(2, 1, options=[own_option(lambda _: (0, 0, 0), end=n) for n in (10, 30)])
    rigged(env, (400, 500, EAST), (100, 100, EAST), (500, 500, WEST))
    reward = env.step([0, 1])[1]
    assert reward == pytest.approx((20 * 5 * 0.025 - 60 * 0.01) / 2)


@settings(max_examples=5)
@given(seeds)
def test_the_built_in_policies_act_in_python_as_they_do_in_the_kernel(seed):
    in_python = [
        replace(option, policy=lambda seen, drill=option.policy: drill(seen))
        for option in default_options()
    ]
    traces = []
    for options in (None, in_python):
        rng, env = np.random.default_rng(seed), BrigadeEnv(red="line", options=options)
        steps = play_out(env, lambda _, rng=rng: rng.choice([0, 2, 3, 4, 5, 5], 2), seed)
        traces.append([[*seen, reward] for seen, reward, *_ in steps])
    np.testing.assert_allclose(*traces, atol=1e-3)


@pytest.mark.parametrize(
    ("option", "ticks", "metres"),
    [(own_option(end=4), 4, 20), (own_option(max_steps=7), 7, 35), (own_option(start=False), 1, 0)],
)
def test_a_users_option_starts_and_ends_as_it_says(option, ticks, metres):
    env = rigged(BrigadeEnv(1, 1, options=[option]), (300, 300, EAST), DISTANT_RED)
    assert env.action_space.nvec.tolist() == [1]
    assert (env.step([0])[4]["ticks"], env.field.units["x"][0, 0] - 300) == (ticks, metres)


def test_a_users_bad_option_is_named():
    env = BrigadeEnv(options=[own_option(lambda _: (0, 0, np.nan))])
    env.reset()
    with pytest.raises(ValueError, match="the option 'mine': action nan"):
        env.step([0, 0])
    with pytest.raises(ValueError, match="max_steps of the option 'mine'"):
        own_option(max_steps=0)
    with pytest.raises(ValueError, match="at least one Option"):
        BrigadeEnv(options=[])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ([1.9, 0], "1.9 is not a whole number"),
        ([0, 6], "6 is not between 0 and 5"),
        ([-1, 0], "-1 is not between"),
        ([np.nan, 0], "nan is not between"),
        ([0], r"shape \(2,\), got \(1,\)"),
        ([[0, 0]], r"shape \(2,\), got \(1, 2\)"),
    ],
)
def test_a_bad_action_is_an_error(action, message):
    env = BrigadeEnv()
    with pytest.raises(RuntimeError, match="call reset"):
        env.step([0, 0])
    env.reset()
    with pytest.raises(ValueError, match=message):
        env.step(action)


def test_a_copy_plays_on_as_the_original_does():
    env = BrigadeEnv(np.int64(2), red="line")
    env.reset(seed=0)
    env.step([ADVANCE, LEFT])
    close(copy.deepcopy(env).step([RIGHT, ADVANCE])[0], env.step([RIGHT, ADVANCE])[0])


def test_the_seed_fixes_a_random_red():
    def trace(seed):
        return [
            s[0].tolist() for s in play_out(BrigadeEnv(red_random=True), lambda _: [1, 1], seed)
        ]

    assert trace(1) == trace(1) != trace(2)
    assert trace(1)[0][7:-1] != trace(1)[1][7:-1]


@pytest.mark.interop
def test_stable_baselines3_trains_on_it_and_red_gets_no_gradient():
    red = MAPPOPolicy(22, 3, 25, n_agents=2).train()
    before, env = copy.deepcopy(red.state_dict()), BrigadeEnv(temporal_ratio=4)
    env.set_battalion_policy(red)
    model = PPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=2, seed=0, device="cpu")
    untrained = model.policy.action_net.weight.clone()
    model.learn(64)
    assert not torch.equal(model.policy.action_net.weight, untrained)
    assert not red.training
    assert all(not p.requires_grad and p.grad is None for p in red.parameters())
    torch.testing.assert_close(red.state_dict(), before, rtol=0, atol=0)


class Spy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.action, self.seen = torch.nn.Parameter(torch.tensor([2.0, 0, 0])), []

    def act(self, obs, deterministic):
        self.seen.append(obs)
        return self.action.expand(len(obs), 3), None


def test_any_module_can_play_red_from_a_rotated_field_until_it_is_taken_off():
    env = BrigadeEnv(1, 1, battalion_policy=(spy := Spy()))
    rigged(env, (300, 100, NORTH), (800, 300, WEST)).step([DEFEND])
    assert len(spy.seen) == 30
    close(spy.seen[0][0, :4], [0.2, 0.7, 1, 0])
    env.set_battalion_policy(None)
    env.step([DEFEND])
    close(env.field.red["x"], 650)


def test_a_policy_of_another_size_or_kind_is_refused():
    with pytest.raises(CheckpointError, match="takes 22 inputs, but 2 against 3 observes 27"):
        BrigadeEnv(n_blue=3, battalion_policy=MAPPOPolicy(22, 3, 25))
    with pytest.raises(TypeError, match="needs the method act"):
        BrigadeEnv(battalion_policy="policy.pt")


def test_learned_subordinates_are_refused_and_not_ignored():
    with pytest.raises(ValueError, match="subordinates is a config key"):
        BrigadeEnv(subordinates="stages")


@pytest.mark.parametrize("echelon", ["Brigade", "Division"])
def test_gymnasium_makes_a_commander_by_its_id(echelon):
    env = gymnasium.make(f"opencda_marl.envs:opencda_marl/{echelon}-v0", max_steps=20)
    assert type(env.unwrapped).__name__ == f"{echelon}Env"
    assert env.observation_space.contains(env.reset(seed=0)[0])
