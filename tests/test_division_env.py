import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker

from opencda_marl.envs import BrigadeEnv, DivisionEnv
from opencda_marl.errors import CheckpointError
from tests.worlds.wargames.battle.helpers import (
    ADVANCE,
    CONCENTRATE,
    DEFEND,
    LEFT,
    close,
    play_out,
    twin,
)

sizes, seeds = st.integers(1, 3), st.integers(0, 2**32)


class Charge:
    """A brigade policy that turns to face its threat, advances, and fires when close."""

    def __init__(self):
        self.seen = []

    def predict(self, observation, deterministic):
        self.seen.append(observation)
        distance, cos, sin = observation[3 + 2 * (len(observation) // 7) : -1].reshape(-1, 5).T[:3]
        onwards = np.where(cos > 0.7, ADVANCE, LEFT + (sin < 0))
        return np.where(distance < 0.13, CONCENTRATE, onwards), None


@pytest.mark.filterwarnings("error", "ignore:.*not having a spec")
def test_the_ecosystems_checkers_pass():
    check_env(DivisionEnv(render_mode="rgb_array"))
    env_checker.check_env(DivisionEnv(3, 1, 1, 2, brigade_policy=Charge()))


@pytest.mark.parametrize("n_brigades", [1, 2, 4])
def test_the_spaces_are_the_documented_ones(n_brigades):
    env = DivisionEnv(n_brigades=n_brigades)
    assert env.observation_space.shape == (5 + 8 * n_brigades + 1,)
    assert env.action_space.nvec.tolist() == [env.n_div_options] * n_brigades == [6] * n_brigades
    assert (env.n_blue, env.n_red) == (2 * n_brigades, 2 * n_brigades)


def test_a_command_becomes_its_option_for_every_battalion_of_its_brigade():
    env = DivisionEnv(2, 3)
    assert env.translate([4, 1]).tolist() == [4, 4, 4, 1, 1, 1]
    assert dict(zip(env.commands, (option.name for option in env.options), strict=True)) == {
        "advance_theatre": "advance_sector",
        "hold_position": "defend_position",
        "envelop_left": "flank_left",
        "envelop_right": "flank_right",
        "strategic_withdrawal": "withdraw",
        "mass_fires": "concentrate_fire",
    }


@settings(max_examples=15)
@given(sizes, sizes, sizes, sizes, seeds, st.sampled_from(["heading", "world"]))
def test_all_three_echelons_match_the_reference(brigades, size, enemies, red_size, seed, frame):
    env = DivisionEnv(brigades, size, enemies, red_size, red="line", bearing_frame=frame)
    seen, _ = env.reset(seed=seed)
    battle, rng = twin(env.field), np.random.default_rng(seed)
    while not battle.winner:
        close(seen, battle.division_observation(size, red_size, frame))
        commands = rng.choice([0, 1, 2, 3, 4, 5, 5, 5], brigades)
        seen, reward, *_, info = env.step(commands)
        close(reward, sum(battle.macro_step(np.repeat(commands, size), "line")))
        assert info.get("winner") == battle.winner
        assert seen in env.observation_space
    close(seen, battle.division_observation(size, red_size, frame))


def test_red_is_asked_once_for_each_brigade_about_a_rotated_field():
    env = DivisionEnv(n_red_brigades=3, brigade_policy=(red := Charge()))
    env.reset(seed=0)
    env.step([DEFEND, DEFEND])
    assert np.shape(red.seen) == (3, 18)
    assert all(seen[0] == 1 and seen[2] == 0 for seen in red.seen)
    assert not np.array_equal(red.seen[0][7:], red.seen[1][7:])


@settings(max_examples=10)
@given(seeds)
def test_a_policy_against_itself_on_a_symmetric_field_sees_the_same_on_both_sides(seed):
    env = DivisionEnv(2, 1, brigade_policy=(red := Charge()), randomize_terrain=False)
    env.reset(seed=seed)
    env.field.red[:] = env.field.situation().swapped().units[:, 2:]
    blue, info = Charge(), {}
    while "winner" not in info:
        own = env.field.situation().brigades(2, "heading")[0]
        *_, info = env.step([blue.predict(seen, True)[0][0] for seen in own])
    close(red.seen, blue.seen)
    assert info["winner"] == "draw"


def test_a_policy_for_the_world_frame_is_shown_that_frame():
    seen = {}
    for frame in ("heading", "world"):
        red = Charge()
        red.bearing_frame = frame
        play_out(DivisionEnv(brigade_policy=red, max_steps=1), lambda _: [1, 1], seed=0)
        seen[frame] = red.seen[0]
    assert np.flatnonzero(seen["heading"] != seen["world"]).tolist() == [8, 9, 13, 14]


@pytest.mark.interop
def test_a_live_ppo_model_is_frozen_while_the_division_trains():
    red = PPO("MlpPolicy", BrigadeEnv(), device="cpu")
    env = DivisionEnv(brigade_policy=red)
    PPO("MlpPolicy", env, n_steps=16, batch_size=16, n_epochs=1, device="cpu").learn(32)
    assert all(not p.requires_grad and p.grad is None for p in red.policy.parameters())
    with pytest.raises(CheckpointError, match="18 inputs, but a Red brigade of 3 battalions"):
        DivisionEnv(n_red_per_brigade=3, brigade_policy=red)


def test_bad_commands_from_either_side_are_errors():
    class Confused:
        def predict(self, observation, deterministic):
            return [0, 9], None

    env = DivisionEnv()
    env.reset()
    with pytest.raises(ValueError, match="7 is not between 0 and 5"):
        env.step([0, 7])
    env.set_brigade_policy(Confused())
    with pytest.raises(ValueError, match="Red's policy: action 9"):
        env.step([0, 0])
