"""Finds the cues that a user's own code needs, by running it once and noting what it measured."""

from collections import defaultdict
from dataclasses import fields

import numpy as np

from opencda_marl.contracts.drivers import UsersDriver
from opencda_marl.contracts.observation.observer import find_feature, load_feature
from opencda_marl.contracts.observation.pairs import Context
from opencda_marl.errors import ConfigError, InputError
from opencda_marl.support.plugins import describe_failure, load_plugin, short_name
from opencda_marl.worlds.traffic.config import cues
from opencda_marl.worlds.traffic.constants import TICK_S
from opencda_marl.worlds.traffic.observation.context_table import CONTEXT_FEATURES
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.observation.neighbours import MOST_NEIGHBOURS
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.reward.terms import Move
from opencda_marl.worlds.traffic.road.road_map import default_map
from opencda_marl.worlds.traffic.spec import TARGET_SPEED
from opencda_marl.worlds.traffic.vehicles.cars import CAR, DRIVING
from opencda_marl.worlds.traffic.vehicles.motion import place


def level_of(role: str, name: str) -> str:
    """The level of cues that a "driver", "feature", "context feature" or "reward term" needs."""
    view = _busy_junction()
    cars, of_pairs = view.scene.cars, list[str]()
    try:
        if role == "driver":
            UsersDriver(name, TARGET_SPEED).act(view)
        elif role == "feature":
            find_feature(name, FEATURES).measure(view)  # type: ignore[attr-defined]
        elif role == "context feature":
            of_pairs = _read_of_pairs(name, view)
        else:
            others = (np.full(len(cars), field.default) for field in fields(Move)[4:])
            load_plugin(name)(Move(cars, cars, view, np.full(len(cars), TICK_S), *others))
    except InputError:
        raise
    except Exception as error:
        cause = describe_failure(error)
        raise ConfigError(f"the {role} {short_name(name)} failed: {cause}") from error
    levels = [FEATURES[feature].level or cues.RAW for feature in view.scene.measured]
    levels += [CONTEXT_FEATURES[feature].level or cues.RAW for feature in of_pairs]
    return max([*levels, *view.scene.levels_used], key=cues.LEVELS.index)


def _read_of_pairs(name: str, view: TrafficView) -> list[str]:
    """The context features that it reads.

    It is given the pairs of all worlds at once, so it must not compare one car's with another's.
    """
    chosen = {name: load_feature(name, CONTEXT_FEATURES)}
    context = Context(chosen, CONTEXT_FEATURES, MOST_NEIGHBOURS, [cues.NEAREST])
    together = context(view)[0]
    apart = np.concatenate([context(view.only(np.array([row])))[0] for row in view.rows])
    if not np.allclose(together, apart, rtol=1e-4, atol=1e-4):
        raise ConfigError(
            f"the context feature {short_name(name)} reads the pairs of other cars, which a car "
            "cannot know; compute each row from that row alone"
        )
    return context.measured


def _busy_junction() -> TrafficView:
    """A car in each lane of the built-in junction, from its queue to its middle."""
    road = default_map()
    routes = np.flatnonzero(road.routes.table["dedicated"])
    cars = np.zeros(len(routes), CAR)
    cars["status"], cars["route"] = DRIVING, routes
    cars["distance"], cars["speed"] = np.linspace(0, [55, 10], len(cars)).T
    for car in cars:
        place(car, road.routes)
    rows = np.arange(len(cars))
    scene = Scene(road, cars, np.array([0, len(cars)]))
    scene.weights = defaultdict(float)
    return TrafficView(scene, rows, rows)
