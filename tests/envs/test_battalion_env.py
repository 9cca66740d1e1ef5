import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.envs import MultiBattalionEnv
from tests.worlds.wargames.battle.helpers import EAST, WEST, close, rigged

IDLE = (0, 0, 0)


@pytest.mark.filterwarnings("error")
def test_pettingzoos_checkers_pass():
    parallel_api_test(MultiBattalionEnv(3, 2, map_width=200, map_height=200), num_cycles=600)
    parallel_seed_test(MultiBattalionEnv, num_cycles=20)


def test_sizes_names_and_bounds():
    env = MultiBattalionEnv()
    seen, _ = env.reset(seed=0)
    assert env.agents == ["blue_0", "blue_1", "red_0", "red_1"]
    assert (seen["red_1"].shape, env.state().shape) == ((22,), (25,))
    assert seen["red_1"] in env.observation_space("red_1")
    assert env.state() in env.state_space
    assert env.action_space("blue_0").low.tolist() == [-1, -1, 0]


def test_fog_hides_enemies_but_not_allies():
    far = (10, 10, EAST), (900, 900, EAST), (10, 600, WEST), (10, 620, WEST)
    env = rigged(MultiBattalionEnv(), *far)
    seen = env.step(dict.fromkeys(env.agents, IDLE))[0]["blue_0"]
    close(seen[6:21], [0.89, 0.5**0.5, 0.5**0.5, 1, 1, 0.59 / 2**0.5, 0, 1, 1, 1, 1, 0, 0, 0, 0])


def test_the_last_view_at_the_time_limit_shows_the_field():
    env = MultiBattalionEnv(max_steps=1)
    first, _ = env.reset(seed=0)
    last, _, terminated, truncated, infos = env.step(dict.fromkeys(env.agents, IDLE))
    close(last["blue_0"], [*first["blue_0"][:-1], 1])
    assert (terminated["red_0"], truncated["red_0"], infos["red_0"]["winner"]) == (0, 1, "draw")
    assert env.agents == []
    with pytest.raises(RuntimeError, match="over; call reset"):
        env.step({})


def test_a_seed_fixes_later_resets_too():
    def starts(env):
        return [env.reset(seed=seed)[0]["blue_0"].tolist() for seed in (3, None, 3, 4)]

    first, second, again, other = starts(MultiBattalionEnv())
    assert starts(MultiBattalionEnv()) == [first, second, again, other]
    assert other != first == again != second


@pytest.mark.parametrize("keyword", ["rotate_red", "mirror_red"])
def test_rotated_red_sees_what_blue_would(keyword):
    env = rigged(
        MultiBattalionEnv(1, 1, **{keyword: True}), (300, 400, 0.3), (700, 600, WEST + 0.3)
    )
    seen = env.step(dict.fromkeys(env.agents, (1, 1, 0)))[0]
    close(seen["red_0"], seen["blue_0"])


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"blue_0": (0, 0, np.nan)}, "blue_0: action nan is not between 0 and 1"),
        ({"red_0": (1.5, 0, 0)}, "red_0: action 1.5 is not between -1 and 1"),
        ({"red_0": (0, 0)}, r"shape \(3,\), got \(2,\)"),
        ({"red_0": "fire"}, "an action is 3 numbers"),
        ({"bleu_0": IDLE}, "unknown agent 'bleu_0'"),
    ],
)
def test_a_bad_action_is_named_and_changes_nothing(actions, message):
    env = MultiBattalionEnv(1, 1)
    env.reset(seed=0)
    before = env.state()
    with pytest.raises(ValueError, match=message):
        env.step(dict.fromkeys(env.agents, (1, 1, 1)) | actions)
    assert np.array_equal(env.state(), before)


def test_a_missing_action_a_step_before_reset_and_bad_arguments_are_errors():
    env = MultiBattalionEnv()
    with pytest.raises(RuntimeError, match="call reset"):
        env.step({})
    env.reset()
    with pytest.raises(ValueError, match="no action for blue_1"):
        env.step({"blue_0": IDLE})
    for name, value in (("n_red", 0), ("map_width", -1), ("render_mode", "human")):
        with pytest.raises(ValueError, match=name):
            MultiBattalionEnv(**{name: value})


def test_the_picture_shows_each_side_where_it_stands():
    env = MultiBattalionEnv(1, 1, map_height=500, render_mode="rgb_array")
    image = rigged(env, (100, 400, EAST), (900, 100, WEST)).render()
    assert (image.shape, image.dtype) == ((250, 500, 3), np.uint8)
    assert (image[49, 50].argmax(), image[199, 450].argmax()) == (2, 0)
    assert image[199, 450, 2] < 50


def test_the_manager_takes_the_environments_observations():
    manager, env = MARLManager("experiment_mappo_2v2"), MultiBattalionEnv()
    seen, _ = env.reset(seed=0)
    actions = {agent: manager.select_action(seen, agent) for agent in env.agents}
    following, rewards, *_ = env.step(actions)
    manager.store_transition(seen, "blue_0", actions["blue_0"], rewards["blue_0"], following, False)
    (stored,) = manager.algorithm.buffer.contents().observation
    close(stored[:22], seen["blue_0"])
    assert stored[22 : manager.extractor.state_dim].any()


def test_actions_with_an_extra_axis_are_refused():
    env = MultiBattalionEnv(1, 1)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=r"blue_0: expected an action of shape \(3,\)"):
        env.step({agent: [[1, 0, 1]] for agent in env.agents})
