import numpy as np
import pytest

from opencda_marl.config import resolve
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.cues import NEIGHBOUR_CHOICE
from opencda_marl.worlds.traffic.observation.context_table import CONTEXT_OF_CUES
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING
from tests.helpers.traffic import FLAT_OUT, PARKED, play, traces, view_among, world_with_arrivals
from tests.helpers.worlds import Constant

WEST, EAST = "west_2_straight_2", "east_2_straight_2"


def heard_and_true(decisions=200, worlds=24, **settings):
    """Of standing cars, by decision: each one's message as the others have it, and the truth."""
    config = IntersectionConfig(num_worlds=worlds, rate_vph=3000, decision_ticks=2, **settings)
    world = make_world(config)
    view = world.reset(0)
    for _ in range(150):  # until a car stands at the start of every lane, and has been heard
        view = world.step(PARKED.act(view)).view
    full = np.flatnonzero(np.diff(world.scene.world_starts) == 12)
    pairs = []
    for _ in range(decisions):
        view = world.step(PARKED.act(view)).view
        rows = view.rows[np.isin(world.scene.worlds, full)]
        pairs.append((view.scene.poses[rows - 1], view.scene.poses[rows]))
    heard, true = np.swapaxes(np.array(pairs), 0, 1)
    always = (true["has_message"] > 0).all(axis=0)
    return heard[:, always], true[:, always]


def test_errors_have_their_size_and_drift_over_seconds():
    heard, true = heard_and_true(
        v2x={"position_m": 2, "heading_deg": 3, "speed_mps": 0.5, "drift_s": 2}
    )
    errors = [heard[name] - true[name] for name in ("x", "y", "heading")]
    assert [error.std() for error in errors] == pytest.approx([2, 2, np.radians(3)], rel=0.06)
    assert abs(np.corrcoef(errors[0].ravel(), errors[1].ravel())[0, 1]) < 0.06
    # No speed is below 0, so that of a standing car is half of a normal distribution.
    assert np.sqrt(2 * ((heard["speed"] - true["speed"]) ** 2).mean()) == pytest.approx(
        0.5, rel=0.1
    )
    two_seconds = np.corrcoef(errors[0][20:].ravel(), errors[0][:-20].ravel())[0, 1]
    assert two_seconds == pytest.approx(1 / np.e, abs=0.06)


@pytest.mark.parametrize(("burst", "mean_run"), [(None, 1 / 0.7), (4, 4)])
def test_a_lost_message_leaves_the_last_one_standing(burst, mean_run):
    heard, _ = heard_and_true(v2x={"rate_hz": 10, "loss": 0.3, "burst": burst, "position_m": 1})
    lost = np.diff(heard["age_s"], axis=0) > 0.05
    assert lost.mean() == pytest.approx(0.3, abs=0.02)
    assert lost[1:].sum() / (lost[1:] & ~lost[:-1]).sum() == pytest.approx(mean_run, rel=0.08)
    assert ((np.diff(heard["x"], axis=0) == 0) == lost).all()


@pytest.mark.parametrize(
    ("v2x", "ages"),
    [
        ({"latency_s": 0.1}, {2}),
        ({"latency_s": 0.6}, {12}),
        ({"latency_s": 0.3, "rate_hz": 5}, {6, 7, 8, 9}),
    ],
)
def test_a_message_tells_where_the_car_was_when_it_was_sent(v2x, ages):
    arrivals = [(WEST, 0), ("east_1_left_1", 3)]
    truth = traces(*world_with_arrivals(arrivals, decision_ticks=1), FLAT_OUT)[0]
    world, view = world_with_arrivals(arrivals, v2x=v2x)
    found = set()
    for tick in range(5, 150, 5):
        view = world.step(FLAT_OUT.act(view)).view
        own = view.scene.cars[view.rows]
        assert own["x"].tolist() == truth["x"][tick - 1].tolist()
        if tick > 25:
            message = view.scene.poses[view.rows[1] - 1]
            found.add(age := round(message["age_s"] / 0.05))
            then = truth[tick - 1 - age, 1]
            assert [message["x"], message["y"]] == pytest.approx([then["x"], then["y"]], abs=0.04)
            assert message["speed"] == pytest.approx(then["speed"], abs=0.2)
    assert found == ages


def test_a_message_tells_the_acceleration_that_the_car_had_when_it_was_sent():
    """In its first half second, a comfortable car gains 4 m/s² each second."""
    world, view = world_with_arrivals([(WEST, 0), (EAST, 0)], v2x={"latency_s": 0.35})
    for _ in range(2):
        view = world.step(FLAT_OUT.act(view)).view
    heard, own = view.scene.poses[[view.rows[1] - 1, view.rows[1]]]
    assert heard["is_message"]
    assert own["acceleration"] - heard["acceleration"] == pytest.approx(4 * 0.35)


def everything_seen(view, cues):
    ego = [view.feature(name) for name in FEATURES if name != "road_state"]
    names = CONTEXT_OF_CUES[cues]
    context, counts = view.context(names, 6, NEIGHBOUR_CHOICE[cues])
    real = np.arange(6)[:, None] < counts[:, None, None]
    return np.hstack(
        [*ego, counts[:, None], np.where(real, context, 0).reshape(len(counts), 6 * len(names))]
    )


def views_under(v2x, decisions=50, **settings):
    world = make_world(
        IntersectionConfig(num_worlds=2, rate_vph=600, lane_choice="any", v2x=v2x, **settings)
    )
    view = world.reset(1)
    for _ in range(decisions):
        view = world.step(Constant(9.0).act(view)).view
        yield world, view


@pytest.mark.slow_unless(cues=["gaps"])
@pytest.mark.parametrize("cues", ["raw", "map", "gaps"])
def test_flawless_messages_give_every_feature_its_true_value(cues):
    for (_, true), (_, heard) in zip(
        views_under("perfect"), views_under({"range_m": 1000}), strict=True
    ):
        assert heard.scene.reception["is_message"].any() or not len(heard.rows)
        assert everything_seen(heard, cues) == pytest.approx(everything_seen(true, cues), abs=1e-6)


@pytest.mark.parametrize("v2x", [{"range_m": 25}, {"loss": 1}])
def test_a_car_sees_what_it_would_if_the_cars_that_it_cannot_hear_were_not_there(v2x):
    *_, (world, view) = views_under(v2x, 45)
    truth, left_out = world.scene, 0
    cars, driving = truth.cars, truth.cars["status"] == DRIVING
    for place, row in enumerate(np.flatnonzero(driving)):
        car = cars[row]
        near = np.hypot(cars["x"] - car["x"], cars["y"] - car["y"]) <= v2x.get("range_m", 0)
        known = np.flatnonzero(near & driving & (truth.worlds == truth.worlds[row]))
        left_out += (truth.worlds == truth.worlds[row]).sum() - len(known)
        alone = view_among(cars[known], world.road, truth.time_on_road[known])
        for cues in ("raw", "map", "gaps"):
            expected = everything_seen(alone, cues)[known.tolist().index(row)]
            assert everything_seen(view, cues)[place] == pytest.approx(expected, abs=1e-6)
    assert left_out > 50


def test_noise_changes_neither_the_arrivals_nor_what_is_measured_of_them():
    clean, noisy = (play(Constant(11.0), v2x=v2x) for v2x in ("perfect", "harsh"))
    assert clean == noisy
    assert play("rule_based", v2x="harsh") != play("rule_based")


def test_the_shield_sees_the_truth_and_so_still_rules_out_crashes():
    deaf = {"v2x": {"loss": 1}, "rate_vph": 600}
    assert play("rule_based", **deaf)["collision_rate"] > 0.1
    assert play("rule_based", shield=True, **deaf)["success_rate"] == 1


def test_a_name_replaces_every_quantity_and_a_key_changes_only_itself():
    def v2x(*overrides):
        return resolve("mappo_v2x", overrides).env.v2x

    assert v2x("env.v2x.loss=0.5") == v2x().model_copy(update={"loss": 0.5})
    assert v2x("env.v2x=Good") == IntersectionConfig(v2x="good").v2x
    assert (v2x().label, v2x("env.v2x=perfect", "env.v2x.loss=0.5").label) == (
        "realistic",
        "loss:0.5",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["env.v2x.latency_s=0.07"], "env.v2x.latency_s must be a whole number of ticks of 0.05 s"),
        (["env.tick_s=0.04"], "env.v2x.latency_s must be a whole number of ticks of 0.04 s"),
        (["training.mix.v2x=[{latency_s: 0.01}]"], "training.mix.v2x.latency_s must be a whole"),
        (["env.v2x=bad"], "env.v2x must be perfect, good, realistic, harsh, or a section"),
        (["env.v2x={loss: 0.9, burst: 2}"], "env.v2x has a loss of 0.9"),
        (["env.v2x.loss=10"], "env.v2x.loss must be at least 0 and at most 1"),
    ],
)
def test_bad_input_names_its_key(cli, arguments, message):
    status, _, err = cli("-t", "mappo_v2x", *arguments)
    assert status == 2
    assert message in " ".join(err.split())
