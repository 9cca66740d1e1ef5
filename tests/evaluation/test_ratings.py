import numpy as np
import pytest

from opencda_marl.evaluation.ratings import Tournament, elo_ratings


def test_elo_ratings_are_those_that_made_the_results():
    true = np.array([1300.0, 1450, 1750])
    chance = 1 / (1 + 10 ** ((true - true[:, None]) / 400))
    assert elo_ratings(1e6 * chance, 10**6) == pytest.approx(true, abs=0.01)
    assert elo_ratings(np.zeros((2, 2)), 100).tolist() == [1500, 1500]
    assert np.ptp(elo_ratings(np.array([[0, 500.0], [0, 0]]), 500)) == pytest.approx(
        400 * np.log10(1001)
    )

    covered = 0
    for seed in range(4):
        upper = np.random.default_rng(seed).binomial(2, chance[..., None], (3, 3, 100))
        wins = np.where(np.triu(np.ones((3, 3)), 1)[..., None], upper, 2 - upper.transpose(1, 0, 2))
        ratings = Tournament(list("abc"), wins).elo.values()
        covered += sum(
            low < value < high for (_, low, high), value in zip(ratings, true, strict=True)
        )
    assert covered >= 10  # of 12
