import copy
import pickle

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test
from pettingzoo.test.state_test import test_parallel_env as check_parallel_state

from opencda_marl.contracts.formats import ungrouped
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.envs import IntersectionEnv
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from tests.helpers.worlds import Constant


# Demand is random, so most episodes have fewer cars than there could be.
@pytest.mark.slow_unless(settings=[{"max_steps": 400}])
@pytest.mark.filterwarnings("ignore:No agents present but not all possible_agents")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "settings",
    [{"max_steps": 400}, {"rate_vph": 20}, {"rate_vph": 2000, "max_steps": 50, "drain_steps": 0}],
    ids=["usual", "often empty", "cut off"],
)
def test_pettingzoos_own_tests_pass(settings):
    parallel_api_test(IntersectionEnv(**settings))
    parallel_seed_test(lambda: IntersectionEnv(**settings))
    check_parallel_state(IntersectionEnv(**settings))


def test_a_manager_with_other_cues_reads_its_own_from_the_observations():
    extractor = MARLManager("td3_guided").extractor
    envs = [IntersectionEnv(rate_vph=900, cues=cues) for cues in ("right_of_way", "gaps")]
    for env in envs:
        env.reset(seed=0)
    for _ in range(16):
        usual, own = (env.step(dict.fromkeys(env.agents, 50.0))[0] for env in envs)
    assert any((usual[agent] != own[agent]).any() for agent in own)
    for agent in own:
        assert extractor.observe_agent(usual, agent) == pytest.approx(own[agent], abs=1e-4)


def test_it_plays_the_batched_worlds_episode_and_stays_within_its_spaces():
    env, extractor = IntersectionEnv(max_steps=400), MARLManager({"algorithm": "sac"}).extractor
    observations, _ = env.reset(seed=3)
    total = 0
    while env.agents:
        agent = env.agents[-1]
        assert env.observation_space(agent).contains(observations[agent])
        assert env.state_space.contains(env.state())
        from_dicts = extractor.observe_agent(env.vehicle_data(), agent)
        assert from_dicts == pytest.approx(observations[agent], abs=1e-5)
        observations, rewards, *_ = env.step(dict.fromkeys(env.agents, 36.0))
        total += sum(rewards.values())
    world = make_world(IntersectionConfig(num_worlds=1, max_steps=400))
    expected = evaluate(world, Constant(10.0), 1, seed=3).summary
    assert ungrouped(env.metrics) | {"episodes": 1} == pytest.approx(expected)
    assert total == pytest.approx(expected["mean_return"] * expected["vehicles"])


def test_misuse_is_named():
    env = IntersectionEnv()
    with pytest.raises(RuntimeError, match="call reset"):
        env.step({})
    env.reset(seed=0)
    with pytest.raises(ValueError, match="kar_0"):
        env.step(dict.fromkeys([*env.agents, "kar_0"], 10))
    with pytest.raises(ValueError, match="nan is not between 0 and 65"):
        env.step(dict.fromkeys(env.agents, np.nan))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("settings", [{}, {"automated_share": 0.5, "v2x": "realistic"}])
def test_a_copy_plays_on_by_itself_as_the_original_does(duplicate, settings):
    env = duplicate(IntersectionEnv(max_steps=200, rate_vph=600, render_mode=None, **settings))
    env.reset(seed=2)
    for _ in range(5):
        env.step(dict.fromkeys(env.agents, 30.0))
    twin = duplicate(env)
    for each in (env, twin):
        while each.agents:
            each.step(dict.fromkeys(each.agents, 40.0))
    assert twin.metrics == env.metrics


@pytest.mark.parametrize("preset", ["dqn", "q_learning"])
def test_every_manager_takes_its_observations(preset):
    env, manager = IntersectionEnv(rate_vph=900), MARLManager(preset)
    observations, _ = env.reset(seed=0)
    assert env.agents
    for agent in env.agents:
        from_dicts = manager.select_action(env.vehicle_data(), agent, training=False)
        assert manager.select_action(observations, agent, training=False) == from_dicts
