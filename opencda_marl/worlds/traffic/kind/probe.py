"""Finds the cues that a user's own code needs, by running it once and noting what it measured."""

from dataclasses import fields

import numpy as np

from opencda_marl.contracts.drivers import UsersDriver
from opencda_marl.contracts.observation.observer import find_feature
from opencda_marl.errors import ConfigError, InputError
from opencda_marl.support.plugins import describe_failure, load_plugin, short_name
from opencda_marl.worlds.traffic.config import cues
from opencda_marl.worlds.traffic.constants import TICK_S
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.rewards import Move
from opencda_marl.worlds.traffic.road.road_map import default_map
from opencda_marl.worlds.traffic.spec import TARGET_SPEED
from opencda_marl.worlds.traffic.vehicles.cars import CAR, DRIVING
from opencda_marl.worlds.traffic.vehicles.motion import place


def level_of(role: str, name: str) -> str:
    """The level of cues that a user's "driver", "feature" or "reward term" needs."""
    view = _busy_junction()
    cars = view.scene.cars
    try:
        if role == "driver":
            UsersDriver(name, TARGET_SPEED).act(view)
        elif role == "feature":
            find_feature(name, FEATURES).measure(view)  # type: ignore[attr-defined]
        else:
            others = (np.full(len(cars), field.default) for field in fields(Move)[4:])
            load_plugin(name)(Move(cars, cars, view, np.full(len(cars), TICK_S), *others))
    except InputError:
        raise
    except Exception as error:
        cause = describe_failure(error)
        raise ConfigError(f"the {role} {short_name(name)} failed: {cause}") from error
    levels = [FEATURES[feature].level or cues.RAW for feature in view.scene.measured]
    return max([*levels, *view.scene.levels_used], key=cues.LEVELS.index)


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
    return TrafficView(Scene(road, cars, np.array([0, len(cars)])), rows, rows)
