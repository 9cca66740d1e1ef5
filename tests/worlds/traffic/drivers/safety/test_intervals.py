"""The shield and the baselines keep their rules, however seldom a learner would decide."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.drivers.traffic_light import CHANGE_S, TrafficLight
from tests.helpers.map_spellings import Junction
from tests.helpers.maps import Arm, opendrive
from tests.helpers.traffic import FLAT_OUT, WEAK, play

MAPS = {
    "skewed": Junction((10, 85, 200, 275)).text(),
    "polyline": Junction((0, 100, 190), spelt={"polyline"}).text(),
    "short arms": opendrive((1, 0, (Arm(0, 12), Arm(90, lanes=2), Arm(180, 18), Arm(270)))),
}
AMBER_S = CHANGE_S - 1

SCENARIOS = st.fixed_dictionaries(
    {
        "map": st.sampled_from([None, *MAPS]),
        "decision_ticks": st.integers(1, 100),
        "tick_s": st.sampled_from([0.02, 0.05, 0.1]),
        "max_speed_kmh": st.sampled_from([20, 40, 65]),
        "cruise_speed_kmh": st.sampled_from([None, 25, 90]),
        "lane_choice": st.sampled_from(["dedicated", "any"]),
        "vary_vehicles": st.booleans(),
    }
)


@pytest.fixture(scope="module")
def complete(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    for name, text in MAPS.items():
        (folder / f"{name}.xodr").write_text(text)

    def settings_of(scenario):
        ticks = 1 / scenario.get("tick_s", 0.05)
        file = {"map": str(folder / f"{scenario['map']}.xodr")} if scenario.get("map") else {}
        lengths = {"max_steps": round(15 * ticks), "drain_steps": round(200 * ticks)}
        return {"rate_vph": 450, "num_worlds": 2} | lengths | scenario | file

    return settings_of


class WatchedLight(TrafficLight):
    """Counts the cars that pass their line, and those among them that have had red."""

    def __init__(self, world):
        super().__init__(world)
        self.passed = self.on_red = 0
        self._last_green_s = np.full((world.num_worlds, self.approaches), -np.inf)
        self._coming = set()

    def must_wait(self, cars, worlds, slots):
        waits = super().must_wait(cars, worlds, slots)
        now = self.world.clocks[:, None] * self.world.config.tick_s
        self._last_green_s = np.where(self.green(), now, np.minimum(self._last_green_s, now))
        approach, past = self.approach[cars["route"]], self.to_line(cars) < -1
        red = (now - self._last_green_s)[worlds, approach] > AMBER_S
        keys = list(zip(worlds, slots, strict=True))
        passing = (
            past & self._contested[approach] & np.array([k in self._coming for k in keys], bool)
        )
        self._coming = {key for key, is_past in zip(keys, past, strict=True) if not is_past}
        self.passed += passing.sum()
        self.on_red += (passing & red).sum()
        return waits


@pytest.mark.slow
@settings(max_examples=10)
@given(st.sampled_from(["reservation", "all_way_stop", "shield"]), SCENARIOS)
@example("reservation", {"decision_ticks": 40})
@example("all_way_stop", {"decision_ticks": 23})
def test_nobody_crashes_or_is_left_behind(complete, driver, scenario):
    policy = FLAT_OUT if driver == "shield" else driver
    summary = play(policy, shield=driver == "shield", **complete(scenario))
    assert summary["success_rate"] == 1


@pytest.mark.slow
@settings(max_examples=8)
@given(SCENARIOS)
@example({"decision_ticks": 13})
@example({"max_speed_kmh": 40, "lane_choice": "any", "vary_vehicles": True})
@example({"vehicle": WEAK, "lane_choice": "any", "vary_vehicles": True})
@example({"vehicle": "abrupt", "lane_choice": "any", "vary_vehicles": True})
def test_no_red_light_is_run(complete, scenario):
    world = make_world(IntersectionConfig(**complete(scenario)))
    light = WatchedLight(world)
    assert evaluate(world, light, 2, seed=1).summary["success_rate"] == 1
    assert light.on_red == 0 < light.passed


@pytest.mark.parametrize("driver", ["traffic_light", "reservation", "rule_based", "gap_rule"])
def test_a_baseline_s_delay_does_not_depend_on_the_interval(driver):
    usual, slow = (play(driver, decision_ticks=ticks)["mean_delay_s"] for ticks in (5, 40))
    assert slow == pytest.approx(usual)
