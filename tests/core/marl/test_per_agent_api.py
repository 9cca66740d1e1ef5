import numpy as np
import pytest

from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm
from opencda_marl.core.marl.extractor import ObservationExtractor
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.observation.dicts.vehicle_data import describe
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES
from tests.helpers.runs import same_weights, tiny_config
from tests.helpers.traffic import FLAT_OUT, view_of

CLASSIC = [
    "rel_x",
    "rel_y",
    "speed",
    "heading_angle",
    "dist_to_intersection",
    "dist_to_front_vehicle",
    "lane_position",
    "waypoint_buffer",
]
CAR = {
    "vehicle_id": 7,
    "speed": 32.5,
    "target_speed": 45,
    "position_x": 5.25,
    "position_y": 30,
    "relative_position_to_intersection": {"x": -6, "y": -30},
    "velocity": {"x": 0, "y": -9},
    "heading_angle": 1.5 * np.pi,
    "distance_to_intersection": 10.5,
    "distance_to_front_vehicle": 999,
    "lane_position": 2,
    "waypoint_buffer_size": 45,
    "min_ttc": float("inf"),
    "distance_to_destination": 86,
}
ALL_FEATURES = [f"MARL.td3.features=[{','.join(FEATURES)}]", "MARL.state_dim=null"]


def test_the_classic_features_are_scaled_from_what_the_dict_states():
    extractor = ObservationExtractor({"algorithm": "td3", "td3": {"features": CLASSIC}})
    assert extractor.extract(CAR) == pytest.approx([-0.1, -0.5, 0, -0.5, -0.5, 1, 2 / 3, 0.5])


def test_every_feature_can_be_had_from_a_dict_with_no_route():
    vector = ObservationExtractor(tiny_config(*ALL_FEATURES)).extract(CAR)
    one_hot_arm = 3
    assert vector.shape == (sum(feature.width for feature in FEATURES.values()) + one_hot_arm,)
    assert (np.abs(vector) <= 1).all()


@pytest.mark.parametrize("speed", [None, float("nan")])
def test_a_missing_or_nan_value_is_named(speed):
    car = {key: value for key, value in (CAR | {"speed": speed}).items() if value is not None}
    with pytest.raises(ValueError, match="'speed'"):
        ObservationExtractor("td3_simple_v4").extract(car)


def test_without_a_route_the_dedicated_one_is_inferred():
    extractor = ObservationExtractor(tiny_config())
    view = view_of(
        ("west_1_left_1", 30, 9),
        ("north_2_straight_2", 28, 12),
        ("east_1_left_1", 47, 3),
        vehicle="comfortable",
    )
    cars = describe(view)
    for car in cars.values():
        del car["route"]
    inferred = [extractor.observe_agent(cars, agent) for agent in cars]
    assert np.array(inferred) == pytest.approx(extractor.observe(view), abs=1e-5)
    assert extractor.layout.split(np.array(inferred))[2].any()


def test_dicts_give_the_same_observations_as_the_batched_path():
    config = tiny_config(
        *ALL_FEATURES, "env.num_worlds=1", "env.lane_choice=any", "env.rate_vph=900"
    )
    extractor, world = ObservationExtractor(config), make_world(config.env)
    view, neighbours = world.reset(0), 0
    for step in range(40):
        view = world.step(FLAT_OUT.act(view)).view
        if step % 8 == 7:
            cars, batched = describe(view), extractor.observe(view)
            alone = np.array([extractor.observe_agent(cars, agent) for agent in cars])
            assert alone == pytest.approx(batched, abs=1e-5)
            neighbours += extractor.layout.split(batched)[2].sum()
    assert neighbours > 20


def test_a_callers_own_loop_warms_up_at_random_then_learns():
    manager = MARLManager(tiny_config("MARL.td3.warmup_steps=40"))
    observations, speeds, losses = {"agent_001": CAR}, [], []
    for _ in range(42):
        action = manager.select_action(
            multi_agent_obs=observations, ego_agent_id="agent_001", training=True
        )
        manager.store_transition(observations, "agent_001", action, 1, observations, False)
        speeds.append(action)
        losses.append(manager.update())
    assert all(type(speed) is float for speed in speeds)
    assert 0 <= min(speeds) < 10 < 55 < max(speeds) <= 65
    assert [bool(loss) for loss in losses] == [False] * 39 + [True] * 3
    assert manager.get_training_info()["updates"] == 3
    stored = manager.algorithm.buffer.contents().action[:, 0]
    assert (stored + 1) * 32.5 == pytest.approx(speeds[: len(stored)], abs=1e-4)


def test_an_agent_that_is_both_terminated_and_truncated_does_not_bootstrap():
    manager, seen = MARLManager(tiny_config()), {"a": np.zeros(8)}
    manager.store_transition(seen, "a", 10, 1, seen, True, truncated=True)
    assert manager.algorithm.buffer.contents().discount.tolist() == [0]


def test_interleaved_agents_and_reused_names_keep_their_own_returns():
    manager = MARLManager(tiny_config("MARL.td3={gamma: 0.5, n_step: 4}", "env.decision_ticks=5"))
    seen = {"a": np.zeros(8), "b": np.ones(8)}
    manager.store_transition(seen, "a", 10, 1, seen, False, ticks=1)
    manager.store_transition(seen, "b", 10, 100, seen, False, ticks=1)
    manager.store_transition(seen, "a", 10, 2, {}, True)
    manager.store_transition(seen, "b", 10, 200, seen, False, truncated=True, ticks=2)
    manager.store_transition(seen, "a", 10, 1000, seen, False)
    manager.reset_episode()
    stored = manager.algorithm.buffer.contents()
    assert stored.reward.tolist() == [2, 2, 200, 200, 1000]
    assert stored.discount.tolist() == [0, 0, 0.125, 0.25, 0.5**5]


@pytest.mark.parametrize(
    ("action", "reward", "state", "message"),
    [
        (70, 0, np.zeros(8), "70 is not between 0 and 65"),
        (10, np.nan, np.zeros(8), "reward is nan"),
        (10, 0, np.zeros(5), "expected 8 ego features"),
    ],
)
def test_a_bad_transition_is_refused(action, reward, state, message):
    algorithm = MARLManager(tiny_config()).algorithm
    with pytest.raises(ValueError, match=message):
        algorithm.store_transition(state, action, reward, state, False)
    assert algorithm.timesteps == 0


def test_an_algorithm_saves_and_loads_itself(tmp_path):
    saved, loaded = (MARLManager(tiny_config(f"training.seed={s}")).algorithm for s in (1, 2))
    assert isinstance(saved, BaseAlgorithm)
    assert not same_weights(saved.weights(), loaded.weights())
    saved.save(str(tmp_path / "td3.pth"))
    loaded.load(str(tmp_path / "td3.pth"))
    assert saved.select_action(np.zeros(8), False) == loaded.select_action(np.zeros(8), False)
