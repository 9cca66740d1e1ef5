from pathlib import Path

import numpy as np
import pytest

from opencda_marl.config import resolve
from opencda_marl.core.marl.extractor import ObservationExtractor
from opencda_marl.errors import InputError
from opencda_marl.worlds import make_world
from tests.helpers.worlds import Constant

EXAMPLE = Path(__file__).parents[3] / "examples" / "own_feature.py"


def config_with(folder, result, *overrides):
    source = (
        "from opencda_marl.contracts import feature\n@feature(0, 40)\ndef own(pairs):\n    return "
    )
    (file := folder / "pair.py").write_text(source + result)
    return resolve("mappo_raw", [f"MARL.mappo.context_features=[{file}:own]", *overrides])


def test_the_examples_closing_speed_is_how_fast_the_cars_draw_together():
    names = f"[ahead, {EXAMPLE}:closing_speed, right]"
    settings = "env={num_worlds: 2, rate_vph: 600, decision_ticks: 1, cues: raw}"
    config = resolve("mappo_raw", [f"MARL.mappo.context_features={names}", settings])
    extractor, world = ObservationExtractor(config), make_world(config.env)
    view = world.reset(0)
    for _ in range(130):
        view = (step := world.step(Constant(8.0).act(seen := view))).view
    _, pairs, _ = extractor.layout.split(extractor.observe(seen))
    senders = seen.senders(12, "nearest")
    before, after = (
        v.feature("position_x") + 1j * v.feature("position_y") for v in (seen, step.final_view)
    )
    expected = (abs(before - before[senders, 0]) - abs(after - after[senders, 0])) / 0.05
    assert (senders >= 0).sum() > 50
    assert 20 * pairs[senders >= 0, 1] == pytest.approx(expected[senders >= 0], abs=0.6)
    assert not pairs[senders < 0].any()
    assert np.allclose(
        40 * pairs[..., 0],
        seen.context(["ahead"], 12, "nearest")[0][..., 0].clip(-40, 40),
        atol=1e-4,
    )


@pytest.mark.parametrize("result", ["pairs.feature('own_distance')", "pairs.own('open_road')"])
def test_the_cues_rise_to_what_it_reads(tmp_path, result):
    assert config_with(tmp_path, result).env.cues == "map"
    with pytest.raises(InputError, match=r"context feature pair.py:own needs map"):
        config_with(tmp_path, result, "env.cues=raw")


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("pairs.feature('ahaed')", r"no feature 'ahaed'.*'ahead'"),
        ("pairs.feature('ahead')[:1]", "gave shape"),
        ("pairs.feature('ahead') * float('nan')", "gave NaN"),
        ("pairs.feature('ahead') - pairs.feature('ahead').mean()", "reads the pairs of other cars"),
    ],
)
def test_a_bad_one_is_refused(tmp_path, result, message):
    with pytest.raises(InputError, match=message):
        config_with(tmp_path, result)
