import pytest

import opencda_marl as marl
from opencda_marl.worlds.wargames.battle.constants import SCRIPT_NAMES

SETTINGS = {"driver": "concentrate_fire", "evaluation.episodes": 40}


def test_a_battles_test_meets_every_script_as_a_test_of_its_own_would(cli):
    found = marl.evaluate("experiment_brigade", SETTINGS)
    assert list(found["against"]) == list(SCRIPT_NAMES)
    for script, results in found["against"].items():
        alone = marl.evaluate("experiment_brigade", SETTINGS | {"env.red": script})
        assert results == {name: alone[name] for name in ("win_rate", "draw_rate", "loss_rate")}
        assert sum(results.values()) == pytest.approx(1)
    assert found["against"]["stationary"]["loss_rate"] == 0 < found["against"]["line"]["loss_rate"]


def test_the_summary_shows_every_script(cli):
    _, out, _ = cli("-t", "experiment_brigade", *(f"{k}={v}" for k, v in SETTINGS.items()))
    assert all(f"Wins against {script}" in out for script in SCRIPT_NAMES)
