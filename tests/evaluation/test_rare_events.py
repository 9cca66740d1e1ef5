import numpy as np
import pytest

import opencda_marl as marl
from opencda_marl.contracts.spec import Metric
from opencda_marl.contracts.world import Episode
from opencda_marl.evaluation.rare_events import rate_interval

PER_MILLION = Metric("crashes_per_million", "crashed", "agents", scale=1e6, rare=True)


def interval(crashed, cars=1000):
    episodes = [Episode(0, {"crashed": count, "agents": cars}) for count in crashed]
    return rate_interval(PER_MILLION, episodes)


def test_pairs_get_poissons_tabled_limits():
    """Three events have the limits 0.619 and 8.767."""
    assert interval([2, 2, 2] + [0] * 997) == pytest.approx((2 * 0.619, 2 * 8.767), abs=0.002)


def test_no_crash_gives_the_rule_of_three_for_pairs():
    assert interval([0] * 100) == pytest.approx((0, 60), rel=0.01)


def test_one_pile_up_is_less_certain_than_as_many_cars_in_pairs():
    (low, high), (pairs_low, pairs_high) = interval([20] + [0] * 99), interval([2] * 10 + [0] * 90)
    assert low < pairs_low < 200 < pairs_high < high


@pytest.mark.parametrize("mean_crashes", [1.0, 4.0, 50.0])
def test_it_covers_the_true_rate_19_times_in_20(mean_crashes):
    rng, truth = np.random.default_rng(0), 2 * mean_crashes / 20_000 * 1e6
    found = [interval(2 * rng.poisson(mean_crashes / 20, 20)) for _ in range(300)]
    assert np.mean([low <= truth <= high for low, high in found]) >= 0.94


def test_a_share_is_never_rounded_to_all_or_none():
    share = Metric("success_rate", "arrived", "agents")
    texts = [share.text(value) for value in (1, 0.99996, 0.999994, 0.9941, 0.00002, 0)]
    assert texts == ["100.00%", "99.996%", "99.9994%", "99.41%", "0.002%", "0.00%"]


def test_repeats_of_one_recording_get_no_interval(tmp_path):
    file, short = str(tmp_path / "cars.json"), {"env.max_steps": 200, "evaluation.episodes": 2}
    drawn = marl.evaluate("vanilla", short | {"env.record_file": file}, out=tmp_path)
    replayed = marl.evaluate("vanilla", short | {"env.replay_file": file}, out=tmp_path)
    assert drawn["crashes_per_million_high"] > drawn["crashes_per_million"]
    assert "crashes_per_million_high" not in replayed
