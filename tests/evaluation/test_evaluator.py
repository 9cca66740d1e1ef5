from opencda_marl.evaluation.evaluator import evaluate
from tests.helpers.traffic import PARKED
from tests.helpers.worlds import ToyWorld


def test_short_episodes_are_not_favoured():
    summary = evaluate(ToyWorld([1, 100]), PARKED, 10, seed=0).summary
    assert (summary["episodes"], summary["mean_length_ticks"]) == (10, 50.5)


def test_exactly_the_wanted_episodes_count_when_worlds_are_left_over():
    evaluation = evaluate(ToyWorld([3, 2, 1]), PARKED, 4, seed=0)
    assert [episode.index for episode in evaluation.episodes] == [0, 1, 2, 3]
    assert evaluation.summary["mean_return"] == (3 + 2 + 1 + 3) / 4
