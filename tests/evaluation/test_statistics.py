import numpy as np
import pytest
from scipy import stats

from opencda_marl.contracts.formats import interval_text
from opencda_marl.contracts.spec import Metric, WorldSpec
from opencda_marl.contracts.world import Episode, summarise
from opencda_marl.evaluation.evaluator import Evaluation
from opencda_marl.evaluation.statistics import Estimate, over_episodes, over_seeds
from opencda_marl.worlds.traffic import spec as traffic

METRICS = Metric("collision_rate", "crashed", "agents"), Metric("win_rate", "won", "episodes")
SPEC = WorldSpec({}, (), None, metrics=METRICS)


def estimates(count, **columns):
    columns = {
        "agents": 100,
        "crashed": 0,
        "won": 0,
        "reward": 0,
        "ticks": 1,
        "agent_ticks": 1,
    } | columns
    full = {key: np.broadcast_to(values, count) for key, values in columns.items()}
    episodes = [Episode(n, {key: values[n] for key, values in full.items()}) for n in range(count)]
    return over_episodes(SPEC, Evaluation(summarise(SPEC, episodes), episodes))


def test_the_interval_of_a_mean_is_close_to_students():
    returns = np.random.default_rng(0).normal(3, 2, 200)
    _, *found = estimates(200, agents=1, reward=returns)["mean_return"]
    assert found == pytest.approx(stats.ttest_1samp(returns, 0).confidence_interval(), abs=0.03)


def test_crashes_that_cluster_in_episodes_widen_the_interval():
    spread, clustered = (
        estimates(50, crashed=c)["collision_rate"] for c in ([1, 3] * 25, [20] * 5 + [0] * 45)
    )
    assert spread.value == clustered.value == 0.02
    assert clustered.high - clustered.low > 4 * (spread.high - spread.low) > 0


def test_no_crash_is_shown_with_the_rule_of_three_for_pairs_of_cars():
    found = estimates(100)["collision_rate"]
    assert found == pytest.approx((0, 0, 2 * 3 / 10_000), rel=0.01)
    (collisions,) = (metric for metric in traffic.METRICS if metric.name == "collision_rate")
    assert interval_text(collisions, found) == "under 0.06%"


def test_wins_get_clopper_and_pearsons_interval():
    assert estimates(10, won=[1] * 8 + [0] * 2)["win_rate"] == pytest.approx(
        (0.8, 0.4439, 0.9748), abs=1e-4
    )


def test_one_episode_or_no_cars_gives_no_interval():
    assert estimates(1, reward=5)["mean_return"] == (0.05, None, None)
    assert estimates(3, agents=0)["collision_rate"] == (None, None, None)


def test_seeds_are_summed_up_by_their_interquartile_mean():
    found = over_seeds([{"x": Estimate(value)} for value in (1, 2, 3, 4, 5, 6, 7, 1000)])["x"]
    assert found.low < found.value == 4.5 < found.high
    never = Estimate(0, 0, 0.001)
    assert over_seeds([{"x": never}] * 3)["x"] == never


def test_an_interval_has_the_scale_of_its_metric():
    spec = WorldSpec({}, (), None, metrics=(Metric("per_mille", "crashed", "agents", scale=1e3),))
    usual = {"agents": 100, "reward": 0, "ticks": 1, "agent_ticks": 1}
    episodes = [Episode(n, usual | {"crashed": n}) for n in range(11)]
    found = over_episodes(spec, Evaluation(summarise(spec, episodes), episodes))["per_mille"]
    assert 25 < found.low < found.value == 50 < found.high < 75
