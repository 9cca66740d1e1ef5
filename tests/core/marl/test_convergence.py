import pytest

from opencda_marl.config.schema import ConvergenceConfig
from opencda_marl.core.marl.convergence import ConvergenceDetector


def converged_at(episodes):
    detector = ConvergenceDetector(ConvergenceConfig())
    for episode in episodes:
        detector.add(*episode)
    return detector.converged_at


@pytest.mark.parametrize("mean_return", [0.7, -0.7])
def test_steady_success_converges_at_the_twentieth_episode(mean_return):
    assert converged_at([(mean_return, 1.0, 0.0)] * 30) == 20


@pytest.mark.parametrize(
    "episodes",
    [
        pytest.param([(-5.0, 0.0, 1.0)] * 40, id="always crashes"),
        pytest.param([(-1.0, 0.6, 0.4)] * 40, id="fails steadily"),
        pytest.param([(0.0, 0.0, 0.0)] * 40, id="parks for a return of zero"),
        pytest.param([(0.1, 1.0, 0.0), (-0.1, 1.0, 0.0)] * 20, id="return swings around zero"),
        pytest.param([(1.16, 1.0, 0.0), (0.84, 1.0, 0.0)] * 20, id="return varies by 16%"),
        pytest.param([(1.0, 1.0, 1e-5 * 1.2**n) for n in range(40)], id="collisions rise"),
        pytest.param(
            [(1.0, 0.3 if n % 10 == 0 else 1.0, 0.0) for n in range(40)], id="success varies"
        ),
        pytest.param([(-9.0, None, None)] * 40, id="no notion of success and no gain"),
    ],
)
def test_what_is_not_convergence(episodes):
    assert converged_at(episodes) is None


def test_a_return_that_varies_by_14_percent_is_steady():
    assert converged_at([(1.14, 1.0, 0.0), (0.86, 1.0, 0.0)] * 20) == 20


def test_without_a_success_rate_the_return_must_have_improved():
    assert converged_at([(-9.0, None, None)] * 15 + [(-1.0, None, None)] * 15) == 25
