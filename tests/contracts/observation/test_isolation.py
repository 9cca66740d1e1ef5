from pathlib import Path

import numpy as np
import pytest

from opencda_marl.contracts import ArrayView
from opencda_marl.contracts.drivers import UsersDriver
from opencda_marl.contracts.observation.observer import Observer, find_feature
from opencda_marl.errors import RunError
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.observation.dicts.vehicle_data import VehicleDataView, describe
from opencda_marl.worlds.traffic.spec import TARGET_SPEED

OWN = """
import numpy as np
from opencda_marl.contracts import feature

def nearest(view):
    x, y = view.feature("position_x"), view.feature("position_y")
    apart = np.hypot(x - x.T, y - y.T)
    np.fill_diagonal(apart, np.inf)
    return apart.min(axis=1).clip(max=50)

distance = feature(0, 50)(nearest)
doubled = feature(0, 50)(lambda view: 2 * view.feature("position_x"))
lowest_id = feature(0, 1e9)(lambda view: 0 * view.agent_ids + view.agent_ids.min())
crowding = lambda move: nearest(move.view)
drive = lambda view: nearest(view) / 5

class Remembering:
    last = {}

    def act(self, view):
        calls = [self.last.get(car, 0) + 1 for car in view.agent_ids.tolist()]
        self.last = dict(zip(view.agent_ids.tolist(), calls))
        return np.array(calls) / 100
"""
NOISY = {"range_m": 30, "latency_s": 0.3, "position_m": 2, "loss": 0.2}


@pytest.fixture(autouse=True)
def own_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN)


def measured(name, view):
    return find_feature(f"own.py:{name}", {}).measure(view)[:, 0]


def steps_of(**settings):
    world = make_world(IntersectionConfig(**{"num_worlds": 4, "max_steps": 200} | settings))
    view, steps_with_cars = world.reset(3), 0
    for _ in range(90):
        step = world.step(np.full((len(view.agent_ids), 1), 12.0))
        if len((view := step.view).agent_ids):
            steps_with_cars += 1
            yield step
    assert steps_with_cars > 30


def nearest_known(view):
    return view.nearby(1, 50)[:, 0, 5]


@pytest.mark.parametrize("v2x", ["perfect", NOISY])
def test_comparing_positions_finds_the_car_that_the_built_in_feature_finds(v2x):
    driver, found = UsersDriver("own.py:drive", TARGET_SPEED), []
    observer = Observer(make_world(IntersectionConfig()).spec, ["own.py:distance"])
    for step in steps_of(v2x=v2x):
        for view in (step.view, step.final_view):
            expected = nearest_known(view)
            assert 25 * (observer.observe(view)[:, 0] + 1) == pytest.approx(expected, abs=1e-3)
        assert driver.act(step.view)[:, 0] == pytest.approx(nearest_known(step.view) / 5, abs=1e-3)
        found += [*expected]
    assert (np.array(found) < 25).sum() > 100


def test_a_reward_term_compares_the_cars_of_one_world():
    def rewards(worlds):
        steps = steps_of(num_worlds=worlds, reward={"custom": {"own.py:crowding": 1}})
        return [r for step in steps for r in step.reward[step.final_view.agent_ids < 10**6]]

    alone = rewards(1)[:100]
    assert (rewards(4)[:100], len(alone)) == (alone, 100)


def test_a_heard_car_has_its_own_id():
    for step in steps_of(v2x={"position_m": 1}):
        episodes, ids = step.view.agent_ids // 10**6, step.view.agent_ids
        assert measured("lowest_id", step.view).tolist() == [
            ids[episodes == e].min() for e in episodes
        ]


@pytest.mark.parametrize("settings", [{}, {"v2x": NOISY}, {"automated_share": 0.5}])
def test_dicts_show_a_feature_what_the_world_shows_it(settings):
    for step in steps_of(num_worlds=1, **settings):
        dicts = VehicleDataView(list(describe(step.view).values()))
        assert measured("distance", dicts) == pytest.approx(measured("distance", step.view))


@pytest.mark.parametrize("v2x", ["perfect", NOISY])
def test_a_class_remembers_its_own_cars_from_step_to_step(v2x):
    driver, calls = UsersDriver("own.py:Remembering", TARGET_SPEED), {}
    for step in steps_of(v2x=v2x, num_worlds=2, max_steps=600):
        ids = step.view.agent_ids.tolist()
        if v2x == "perfect":
            calls = {car: calls.get(car, 0) + 1 for car in ids}
            assert 100 * driver.act(step.view)[:, 0] == pytest.approx([calls[car] for car in ids])
        else:  # an instance that is handed on may have heard of its new car before
            now = dict(zip(ids, 100 * driver.act(step.view)[:, 0], strict=True))
            assert all(now[car] == pytest.approx(calls[car] + 1) for car in now.keys() & calls)
            calls = now


def test_any_view_is_split_by_its_worlds_and_without_them_a_comparison_is_refused():
    places = {"position_x": np.array([0.0, 1, 7, 3]), "position_y": np.zeros(4)}
    view = ArrayView(np.array([9, 4, 6, 5]), places, np.array([1, 0, 1, 0]))
    assert measured("distance", view).tolist() == [7, 2, 7, 2]
    unknown = ArrayView(view.agent_ids, places)
    assert measured("doubled", unknown).tolist() == [0, 2, 14, 6]
    assert UsersDriver("own.py:drive", TARGET_SPEED).act(unknown)[:, 0].tolist() == [10] * 4
    with pytest.raises(RunError, match=r"compares agents.*give it `worlds`"):
        measured("distance", unknown)
