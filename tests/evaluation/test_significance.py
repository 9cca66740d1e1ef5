import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from opencda_marl.evaluation.reports.learning_curves import across_seeds
from opencda_marl.evaluation.significance import holm, paired_difference, probability_of_improvement


def per_episode(values):
    return np.array([values, np.ones(len(values))], float)


def returns(rng):
    difficulty = rng.exponential(5, 30)
    return [per_episode(difficulty + rng.standard_t(4, 30)) for _ in range(2)]


def wins(rng):
    chances = rng.beta(2, 2, 200)
    return [per_episode(rng.random(200) < chances) for _ in range(2)]


def crashes(rng):
    """Two cars at a time, more often in busy episodes."""
    cars = 10 + rng.poisson(50, 100)
    return [np.array([2 * rng.poisson(cars**2 / 8000), cars], float) for _ in range(2)]


@pytest.mark.slow_unless(equal_policies=[crashes])
@pytest.mark.parametrize("equal_policies", [returns, wins, crashes])
def test_equal_policies_differ_in_about_one_trial_of_twenty(equal_policies):
    rng = np.random.default_rng(0)
    found = [paired_difference(*equal_policies(rng)).p_value < 0.05 for _ in range(1000)]
    assert 0.03 <= np.mean(found) <= 0.07


def test_a_mean_over_episodes_gets_scipys_paired_t_test():
    first, second = returns(np.random.default_rng(1))
    (value, *ends), p_value = paired_difference(first, second)
    oracle = stats.ttest_rel(first[0], second[0])
    assert value == pytest.approx(first[0].mean() - second[0].mean())
    assert [*ends, p_value] == pytest.approx([*oracle.confidence_interval(), oracle.pvalue])


@pytest.mark.parametrize(
    ("first", "p_value"),
    [([0] * 9, 1), ([1], 1), ([1] * 3, 0.25), ([1] * 11, 2**-10), ([1] * 5 + [0] * 95, 1 / 16)],
)
def test_a_few_episodes_that_agree_establish_little(first, p_value):
    assert paired_difference(per_episode(first), per_episode([0] * len(first))).p_value == p_value


@pytest.mark.parametrize(
    ("first", "second", "probability", "p_value"),
    [
        ([4, 5, 6], [1, 2, 3], 1, 2 / 20),
        ([5, 6, 7, 8], [1, 2, 3, 4], 1, 2 / 70),
        ([1, 2], [2, 3], 1 / 8, 4 / 6),
        ([1, 1], [1, 1], 0.5, 1),
        ([1, 2, 3, 4, 5, 6], [0], 1, 2 / 64),
    ],
)
def test_the_probability_of_improvement_counts_pairs_of_runs(first, second, probability, p_value):
    found = probability_of_improvement(first, second)
    assert (found.estimate.value, found.p_value) == pytest.approx((probability, p_value))


def test_holms_correction_worked_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holms_correction_lies_between_none_and_bonferronis(p_values):
    for raw, adjusted in zip(p_values, holm(p_values), strict=True):
        assert raw <= adjusted <= min(1, raw * len(p_values))


def test_seeds_become_one_line_as_far_as_all_reach():
    runs = [pd.DataFrame({"t": [0, end], "y": [0, top]}) for end, top in ((20, 2), (10, 3))]
    line = across_seeds(runs, "t", "y")
    assert line[["x", "value", "low", "high"]].to_numpy().tolist() == [[0, 0, 0, 0], [10, 2, 1, 3]]
