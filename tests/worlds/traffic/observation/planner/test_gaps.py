import numpy as np
import pytest

from opencda_marl.config import resolve
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import CheckpointError
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.observation.feature_table import DEFAULT_FEATURES
from tests.helpers.runs import TINY
from tests.helpers.traffic import FLAT_OUT, scripted_world, view_of
from tests.helpers.worlds import play_episode

CROSSING = "west_2_straight_2", "north_2_straight_2"


class KeepsToItsGap:
    def act(self, view):
        return np.where(view.feature("gap_wait") > 0, 0.0, 18.0)


def test_the_car_that_is_behind_is_the_one_that_waits():
    view = view_of((CROSSING[0], 1, 0), (CROSSING[1], 0, 0), ("south_3_right_3", 0, 0))
    first, second, unhindered = view.feature("gap_wait")[:, 0]
    assert first == unhindered == -10
    assert 0 < second < 2
    swapped = view_of((CROSSING[0], 0, 0), (CROSSING[1], 1, 0)).feature("gap_wait")[:, 0]
    assert swapped[1] == -10 < swapped[0]


def test_cars_that_keep_to_their_gaps_get_through_heavy_traffic():
    config = IntersectionConfig(num_worlds=2, rate_vph=500, lane_choice="any", max_steps=1200)
    careful, careless = (
        evaluate(make_world(config), policy, 2, seed=0).summary["success_rate"]
        for policy in (KeepsToItsGap(), FLAT_OUT)
    )
    assert careless < 0.7 < 0.97 < careful


@pytest.mark.parametrize("cues", ["right_of_way", "gaps"])
def test_unreported_shaping_reaches_only_the_learner(cues):
    def paid(training, reported):
        arrivals = [(route, 0) for route in (*CROSSING, "east_2_straight_2")]
        settings = {"cues": cues, "reward": {"report_shaping": reported}, "training": training}
        steps = play_episode(*scripted_world(arrivals, **settings), FLAT_OUT)
        return sum(step.reward.sum() for step in steps), steps[-1].episodes[0].totals["reward"]

    (shaped, _), (task, _) = paid(False, True), paid(False, False)
    assert shaped < task - 0.1
    assert paid(True, False) == pytest.approx((shaped, task))


@pytest.mark.slow
def test_weights_bring_the_cues_that_they_were_trained_on(cli):
    old = MARLManager(resolve("td3_simple_v4", [*TINY, "env.cues=right_of_way"]))
    old.algorithm.save("old.pth")
    manager = MARLManager(resolve("td3_simple_v4", [*TINY, "env.cues=gaps"]))
    view = view_of((CROSSING[0], 30, 9), (CROSSING[1], 28, 9))
    assert (manager.extractor.observe(view) != old.extractor.observe(view)).any()
    with pytest.raises(CheckpointError, match=r"trained with env\.cues right_of_way"):
        manager.algorithm.load("old.pth")

    status, _, err = cli("-t", "td3_simple_v4", *TINY, "--checkpoint", "old.pth")
    tuned = Checkpoint.read(manager.config.paths(".").best).config
    assert (status, tuned["env"]["cues"]) == (0, "right_of_way"), err
    assert tuple(tuned["MARL"]["td3"]["features"]) == DEFAULT_FEATURES
