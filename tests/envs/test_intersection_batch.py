import numpy as np
import pytest

from opencda_marl.envs import BatchedIntersectionEnv, IntersectionEnv

SETTINGS = {"rate_vph": 1500, "max_steps": 100, "drain_steps": 150, "reward": {"delay": [-2, -1]}}


@pytest.mark.parametrize("more", [{}, {"v2x": "harsh", "automated_share": 0.8}])
def test_its_first_world_is_the_pettingzoo_environment(more):
    batch, env = BatchedIntersectionEnv(3, **SETTINGS, **more), IntersectionEnv(**SETTINGS, **more)
    (rows, _), (observations, _) = batch.reset(seed=1), env.reset(seed=1)
    while not (batch.worlds == 0).any():
        rows, *_ = batch.step(np.full(len(rows), 40))
    while env.agents:
        own, acted = batch.worlds == 0, env.agents
        assert np.array_equal(rows[own], [observations[car] for car in acted])
        assert rows[0] in batch.single_observation_space
        for ours, theirs in zip(
            batch.vehicle_data(0).values(), env.vehicle_data().values(), strict=True
        ):
            assert (ours["speed"], ours["delay_weight"]) == (
                theirs["speed"],
                theirs["delay_weight"],
            )
        rows, *outcome, info = batch.step(np.full(len(rows), 40))
        observations, *expected, infos = env.step(dict.fromkeys(acted, 40))
        for found, by_car in zip(outcome, expected, strict=True):
            assert found[own].tolist() == [by_car[car] for car in acted]
        assert np.array_equal(info["final_observations"][own], [observations[car] for car in acted])
        assert info["terms"]["delay"][own].tolist() == [infos[c]["terms"]["delay"] for c in acted]
    assert info["episodes"][0] == env.metrics


def test_wrong_actions_and_worlds_are_refused():
    batch = BatchedIntersectionEnv(2, **SETTINGS)
    batch.reset(seed=0)
    batch.step([])
    with pytest.raises(ValueError, match="one action for each"):
        batch.step(np.zeros(len(batch.agents) + 1))
    with pytest.raises(ValueError, match="not between 0 and 65"):
        batch.step(np.full(len(batch.agents), 99))
    with pytest.raises(ValueError, match="worlds are 0 to 1"):
        batch.vehicle_data(2)
