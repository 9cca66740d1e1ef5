from pathlib import Path

import numpy as np
import pytest

import opencda_marl as marl
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import InputError, RunError
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds.external import env_spaces
from tests.helpers.runs import brief_run
from tests.helpers.worlds import Constant, world_of
from tests.worlds.external.shapes import HERE, Doors, LateMask, Nested, Pair

MANY = "env.num_worlds=8"


@pytest.mark.parametrize(("one_reward", "returns"), [(False, [2, 4]), (True, [3, 3])])
def test_tuples_are_agents_and_the_return_is_their_sum(one_reward, returns):
    world = world_of(f"{HERE}:Pair", kwargs={"one_reward": one_reward})
    assert world.reset(0).feature("observation").tolist() == [[4], [5]]
    result = evaluate(world, Constant(0), 1, seed=0)
    assert result.episodes[0].agents["return"].tolist() == returns
    assert result.summary["mean_return"] == 6


@pytest.mark.parametrize("make", [Pair, Nested])
def test_a_loaded_policy_takes_and_gives_what_the_environment_does(make, tmp_path):
    policy, env = marl.load(brief_run("dqn", tmp_path, env=make).checkpoint), make()
    assert env.action_space.contains(policy.predict(env.reset()[0]))


def test_a_dict_is_flattened_by_its_keys_and_its_text_is_left_out_with_a_notice(caplog):
    assert world_of(f"{HERE}:Nested").reset(0).feature("observation").tolist() == [[1, 2, 3, 4]]
    assert caplog.text.count("left out: a.note, mission") == 1


@pytest.mark.slow_unless(algorithm=["q_learning"])
@pytest.mark.parametrize("algorithm", ["dqn", "q_learning", "mappo"])
@pytest.mark.parametrize("mask_in", ["info", "observation"])
def test_a_masked_action_is_never_tried_and_the_best_allowed_is_learnt(
    algorithm, mask_in, tmp_path
):
    run = brief_run(algorithm, tmp_path, MANY, env=lambda: Doors(mask_in), timesteps=1200)
    assert run.evaluation["mean_return"] == 3
    env = Doors(mask_in, masks=[[1, 0, 0]])
    assert marl.load(run.checkpoint).predict(*env.reset()) == 0


@pytest.mark.slow_unless(late=[2])
@pytest.mark.parametrize("late", [2, 40])
@pytest.mark.parametrize("named", [False, True])
def test_a_mask_that_appears_late_is_obeyed(late, named, tmp_path):
    settings = [f"env.name={HERE}:LateMask", f"env.kwargs.late={late}"] if named else []
    env = None if named else LateMask(late)
    run = brief_run(
        "q_learning", tmp_path, *settings, "MARL.q_learning.gamma=0", MANY, env=env, timesteps=1200
    )
    assert run.evaluation["mean_return"] == 2 * late + 3
    policy = marl.load(run)
    assert (policy.spec.mask_feature is not None) is (late == 2)
    assert policy.predict(0, {"action_mask": [0, 1, 0]}) == 1


@pytest.mark.parametrize("algorithm", ["dqn", "q_learning", "mappo"])
def test_a_run_that_stored_no_masks_resumes_once_they_are_read(algorithm, tmp_path, monkeypatch):
    settings = f"env.name={HERE}:LateMask", "env.kwargs.late=2"
    with monkeypatch.context() as patched:
        patched.setattr(env_spaces, "STEPS_TO_FIND_A_MASK", 0)
        patched.setattr("opencda_marl.storage.checkpoint_file.FORMAT_VERSION", 4)
        brief_run(algorithm, tmp_path, *settings, timesteps=222)
    assert brief_run(algorithm, tmp_path, *settings, timesteps=400, resume=True).timesteps == 400


def test_a_mask_that_allows_nothing_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Doors gave .* an action mask that allows nothing"):
        brief_run("dqn", tmp_path, env=lambda: Doors(masks=[[1, 1, 1], [0, 0, 0]]))


def test_a_turn_based_environment_works_if_it_converts():
    summary = evaluate(world_of(f"{HERE}:duel_by_turns"), Constant(1), 1, seed=0).summary
    assert (summary["teams.red.mean_return"], summary["teams.blue.mean_return"]) == (1, -1)
    with pytest.raises(InputError, match=r"duel_by_turns is turn-based \(AEC\)"):
        world_of(f"{HERE}:duel_by_turns", kwargs={"converts": False})


@pytest.mark.parametrize("timed_out", [False, True])
def test_the_older_conventions_are_read(timed_out):
    world = world_of(f"{HERE}:Old", kwargs={"timed_out": timed_out})
    world.reset(0)
    step = world.step(np.zeros((1, 1)))
    assert (step.reward.item(), step.truncated.item()) == (2, timed_out)
    assert step.terminated.item() is not timed_out


def test_a_finished_agent_may_see_none():
    world = world_of(f"{HERE}:Farewell")
    world.reset(0)
    assert world.step(np.ones((3, 1))).reward.tolist() == [1, 1, -1]


def test_two_numbers_as_a_reward_are_named():
    world = world_of(f"{HERE}:Old", kwargs={"reward": [1, 2]})
    world.reset(0)
    with pytest.raises(RunError, match=r"Old gave array\(\[1, 2\]\) as a reward"):
        world.step(np.zeros((1, 1)))


@pytest.mark.parametrize(("clipped", "scaled"), [(False, 5), (True, 1)])
def test_an_observation_outside_its_box_is_kept_with_one_notice(clipped, scaled, caplog, tmp_path):
    settings = f"env.name={HERE}:Old", f"env.clip_observations={clipped}"
    run = brief_run("dqn", tmp_path, *settings)
    assert caplog.text.count("gives observations outside its space") == 1
    extractor = MARLManager(run.config).extractor
    assert extractor.extract({"observation": [3.0]}).tolist() == [scaled]


def test_a_failure_while_looking_for_a_mask_is_reported_before_a_run_begins(cli):
    status, _, err = cli("-t", "cartpole_dqn", f"env.name={HERE}:Broken", "env.kwargs.late=1")
    assert (status, "no such lever" in err) == (2, True), err
    assert not Path("checkpoints").exists()
