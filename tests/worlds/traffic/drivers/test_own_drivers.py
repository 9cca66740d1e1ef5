import json
from pathlib import Path

import pytest

import opencda_marl as marl

SHORT = "env.max_steps=200", "evaluation.episodes=3"
OWN = """
import numpy as np

def rule(view):
    return np.where(view.feature("gap_wait")[:, 0] > 0.03, 0, 99)

class Cruise:
    def act(self, view):
        return np.clip((view.feature("dist_to_front_vehicle") - 2) / 1.5, 0, 12.5)

short = lambda view: view.feature("speed")[1:]
nan = lambda view: view.feature("speed") * np.nan
late_nan = lambda view: np.where(view.feature("speed") > 12, np.nan, 18)
raises = lambda view: 1 / 0
number = 3
"""


@pytest.fixture(autouse=True)
def own_file(cli):
    Path("My Rules.py").write_text(OWN)


@pytest.mark.parametrize(("name", "twin"), [("rule", "gap_rule"), ("Cruise", "vanilla")])
def test_a_function_or_a_class_drives_as_its_built_in_twin(cli, name, twin):
    own = json.loads(cli("-t", "vanilla", f"driver=My Rules.py:{name}", *SHORT, "--json")[1])
    built_in = json.loads(cli("-t", twin, *SHORT, "--json")[1])
    assert (own["evaluation"], own["scenario"]) == (built_in["evaluation"], built_in["scenario"])


def test_the_gap_rule_crashes_no_car_where_flat_out_would():
    found = marl.evaluate("gap_rule", episodes=4)
    assert (found["success_rate"], 0.3 < found["mean_delay_s"] < 1) == (1, True)


@pytest.mark.slow
def test_it_can_be_named_in_a_comparison():
    table = marl.compare(["gap_rule", "My Rules.py:rule"], list(SHORT), progress=False)
    assert table["mean_delay_s"].nunique() == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("short", "gave shape (11, 1), not (12, 1)"),
        ("nan", "gave NaN"),
        ("late_nan", "gave NaN"),
        ("raises", "failed: ZeroDivisionError: division by zero (My Rules.py, line 14)"),
        ("number", "is neither a function nor a class with `act`"),
    ],
)
def test_a_faulty_driver_is_named(cli, name, cause):
    status, _, err = cli("-t", "vanilla", f"driver=My Rules.py:{name}", *SHORT)
    assert (status, f"the driver My Rules.py:{name} {cause}" in err) == (2, True), err
    assert not list(Path().rglob("*.csv"))
