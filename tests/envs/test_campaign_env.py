import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from opencda_marl.envs import CampaignEnv


@pytest.mark.parametrize("red", [None, "mass"])
@pytest.mark.parametrize("echelon", ["battalion", "brigade", "division"])
def test_it_keeps_pettingzoo_s_contract(echelon, red):
    parallel_api_test(CampaignEnv(3, 5, red, echelon, max_steps=120), num_cycles=130)
    parallel_seed_test(lambda: CampaignEnv(3, 5, red, echelon, max_steps=60))


def test_observations_and_states_stay_in_their_spaces_through_a_fight():
    env = CampaignEnv(echelon="brigade", render_mode="rgb_array")
    env.reset(seed=0)
    while env.agents:
        observations, *_, infos = env.step(dict.fromkeys(env.agents, 0))
        assert all(env.observation_space(a).contains(seen) for a, seen in observations.items())
        assert env.state_space.contains(env.state())
    assert env.field.units["alive"].sum() < 16
    assert (infos["red_7"]["step_count"], env.render().shape) == (1000, (500, 500, 3))


def test_each_side_numbers_the_objectives_from_its_own_end():
    env = CampaignEnv(1, 1, echelon="brigade")
    env.reset(seed=0)
    for _ in range(12):
        env.step({"blue_0": 1, "red_0": 1})
    assert env.field.objectives["holder"][0, [1, 3]].tolist() == [1, -1]


def test_the_script_plays_on_when_the_last_agent_has_fallen():
    env = CampaignEnv(1, 8, "nearest", decision_ticks=7)
    env.reset(seed=0)
    env.field.units["x"][0, 0] = env.field.units["y"][0, 0] = 1000
    steps = 0
    while env.agents:
        *_, infos = env.step({"blue_0": np.zeros(3)})
        steps += 1
    assert (steps < 100, infos["blue_0"]["step_count"], infos["blue_0"]["winner"]) == (
        True,
        1000,
        "red",
    )


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"blue_0": 0, "red_0": 7}, "red_0: there is no objective 7; the objectives are 0 .centre"),
        ({"blue_0": 0}, "there is no action for red_0"),
        ({"blue_0": 0, "red_0": 0, "blue_9": 0}, "unknown agent 'blue_9'"),
        ({"blue_0": "north", "red_0": 0}, "blue_0: an action is 1 numbers; got 'north'"),
        ({"blue_0": [1, 2], "red_0": 0}, "blue_0: expected an action of shape"),
    ],
)
def test_a_bad_action_is_named_and_changes_nothing(actions, message):
    env = CampaignEnv(1, 1, echelon="brigade")
    with pytest.raises(RuntimeError, match="call reset"):
        env.step(actions)
    env.reset(seed=0)
    before = env.state()
    with pytest.raises(ValueError, match=message):
        env.step(actions)
    assert (env.state() == before).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"n_blue": 65}, "(?s)n_blue.*less than or equal to 64"),
        ({"red": "veteran"}, "red must be nearest, mass or None; got 'veteran'"),
        ({"under_orders": True}, "under_orders is only for training"),
        ({"echelon": "division", "decision_ticks": 20}, "only at multiples of 50 ticks"),
    ],
)
def test_a_bad_argument_is_named(keys, message):
    with pytest.raises(ValueError, match=message):
        CampaignEnv(**keys)
