"""Computes each observation feature that the intersection's `spec` names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opencda_marl.contracts.observation.isolation import Groups
from opencda_marl.contracts.sections import NEARBY_RADIUS_M, NEARBY_VEHICLES
from opencda_marl.contracts.spec import WEIGHT_SUFFIX
from opencda_marl.worlds.traffic.config.cues import MOST_URGENT, SHARING_ROAD
from opencda_marl.worlds.traffic.constants import WAYPOINT_SPACING_M
from opencda_marl.worlds.traffic.observation.context_table import CONFLICT_FEATURES
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES
from opencda_marl.worlds.traffic.observation.groups import group_rows
from opencda_marl.worlds.traffic.observation.pairs import describe_pairs
from opencda_marl.worlds.traffic.observation.road_state import road_state_of_each_car
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.road.routes import wrap_angle


def lane_onehot(lane_position: np.ndarray) -> np.ndarray:
    return np.minimum(np.abs(lane_position), 3)[:, None] == np.arange(4)


def _route_position(scene: Scene) -> np.ndarray:
    return scene.cars["distance"] - scene.leg["junction_start"]


def _distance_to_junction(scene: Scene) -> np.ndarray:
    past = scene.cars["distance"] - scene.leg["junction_end"]
    return np.maximum(-_route_position(scene), past).clip(min=0)


def _distance_left(scene: Scene) -> np.ndarray:
    return (scene.route["length"] - scene.cars["distance"]).clip(min=0)


MEASURES: dict[str, Callable[[Scene], np.ndarray]] = {
    "rel_x": lambda scene: -scene.cars["x"],
    "rel_y": lambda scene: -scene.cars["y"],
    "position_x": lambda scene: scene.cars["x"],
    "position_y": lambda scene: scene.cars["y"],
    "speed": lambda scene: scene.cars["speed"],
    "road_speed": lambda scene: scene.cars["speed"],
    "speed_to_spare": lambda scene: scene.point["speed_limit"] - scene.cars["speed"],
    "acceleration": lambda scene: scene.cars["acceleration"],
    "standing_time": lambda scene: scene.cars["standing_s"],
    "heading_angle": lambda scene: wrap_angle(scene.cars["heading"]),
    "dist_to_intersection": _distance_to_junction,
    "dist_to_front_vehicle": lambda scene: scene.front["gap"],
    "leader_gap": lambda scene: scene.leader["gap"],
    "leader_speed": lambda scene: scene.leader["speed"],
    "lane_position": lambda scene: scene.point["lane"],
    "lane_position_onehot": lambda scene: lane_onehot(scene.point["lane"]),
    "waypoint_buffer": lambda scene: np.ceil(_distance_left(scene) / WAYPOINT_SPACING_M),
    "min_ttc": lambda scene: scene.ttc,
    "distance_to_destination": _distance_left,
    "nearby_vehicles": lambda scene: scene.nearby(NEARBY_VEHICLES, NEARBY_RADIUS_M),
    "route_position": _route_position,
    "open_road": lambda scene: scene.neighbours(SHARING_ROAD).open_road,
    "time_on_road": lambda scene: scene.time_on_road,
    "turn": lambda scene: scene.leg["turn"],
    "speed_limit": lambda scene: scene.point["speed_limit"],
    "yield_distance": lambda scene: scene.least("own_distance", scene.yielding),
    "yield_stop_margin": lambda scene: scene.least("own_stop_margin", scene.yielding),
    "yield_margin": lambda scene: scene.least("follow_margin", scene.following),
    "lead_margin": lambda scene: scene.least("lead_margin", scene.leading),
    "gap_wait": lambda scene: scene.gaps["wait"],
    "gap_slack": lambda scene: scene.gaps["slack"],
    "haste": lambda scene: scene.cars["haste"],
    "recorded_speed": lambda scene: scene.cars["recorded_speed"],
    "arm": lambda scene: scene.route["arm"],
    "road_state": road_state_of_each_car,
}


@dataclass(frozen=True)
class TrafficView:
    """Some rows of a scene."""

    scene: Scene
    rows: np.ndarray
    agent_ids: np.ndarray
    whole: "TrafficView | None" = None  # the view that this was cut from
    rows_of_whole: np.ndarray | None = None

    def only(self, chosen: np.ndarray) -> "TrafficView":
        chosen = np.asarray(chosen)
        places = chosen.nonzero()[0] if chosen.dtype == bool else chosen
        of_whole = places if self.rows_of_whole is None else self.rows_of_whole.take(places)
        rows, ids = self.rows.take(places), self.agent_ids.take(places)
        return TrafficView(self.scene, rows, ids, self.whole or self, of_whole)

    def groups(self) -> Groups:
        """The rows as a user's code sees them. A message has its sender's id, or -1 if unknown."""
        rows, *split = group_rows(self.scene, self.rows, self.agent_ids)
        cars = self.scene.true_rows
        whole, ids = self.whole or self, np.full(cars.max() + 1, -1)
        ids[cars[whole.rows]] = whole.agent_ids
        return Groups(TrafficView(self.scene, rows, ids[cars[rows]]), *split)

    def feature(self, name: str) -> np.ndarray:
        if name.endswith(WEIGHT_SUFFIX):
            cars = self.scene.true_rows.take(self.rows)
            weight = self.scene.weights[name.removesuffix(WEIGHT_SUFFIX)]
            own = np.take(weight, cars) if np.ndim(weight) else np.full(len(cars), weight)
            return own[:, None]
        if not len(self.rows):  # for example, when no car is automated
            return np.zeros((0, FEATURES[name].width))
        if name not in self.scene.measured:
            self.scene.measured[name] = MEASURES[name](self.scene)
        values = self.scene.measured[name].take(self.rows, axis=0)
        return values.reshape(len(self.rows), FEATURES[name].width)

    def nearby(self, vehicles: int, radius_m: float) -> np.ndarray:
        return self.scene.nearby(vehicles, radius_m)[self.rows]

    def context(
        self, names: Sequence[str], limit: int, choice: str = MOST_URGENT
    ) -> tuple[np.ndarray, np.ndarray]:
        """`choice` is one of the values of `cues.NEIGHBOUR_CHOICE`."""
        if choice != MOST_URGENT:
            return self._pairs(names, limit, choice)
        conflicts, counts = self.scene.conflicts
        counts = np.minimum(counts[self.rows], limit)
        most_urgent_last = (counts[:, None] - 1 - np.arange(limit)).clip(min=0)
        chosen = conflicts.take(self.rows[:, None] * conflicts.shape[1] + most_urgent_last)
        columns = {name: chosen[name] for name in names if name in CONFLICT_FEATURES}
        if others := [name for name in names if name not in columns]:
            found = np.moveaxis(self._pairs(others, limit, choice)[0], 2, 0)
            columns |= dict(zip(others, found, strict=True))
        return np.stack([columns[name] for name in names], axis=2), counts

    def senders(self, limit: int, choice: str = MOST_URGENT) -> np.ndarray:
        """[N, limit]: each neighbour's row in this view, in the order of `context`.

        It is -1 for padding, for a car that is not in the view, and for one whose latest message
        was lost. A car that is out of range is no neighbour at all.
        """
        scene, (ranked, counts, _) = self.scene, self.scene.neighbours(choice)
        ranks = np.minimum(counts[self.rows], limit)[:, None] - 1 - np.arange(limit)
        others = np.where(ranks < 0, 0, ranked["row"][self.rows[:, None], ranks.clip(min=0)])
        places = np.full(scene.true_rows.max(initial=0) + 1, -1)
        places[scene.true_rows[self.rows]] = np.arange(len(self.rows))
        places = np.where(scene.reception["is_stale"], -1, places[scene.true_rows])
        return np.where(ranks < 0, -1, places[others])

    def _pairs(
        self, names: Sequence[str], limit: int, choice: str
    ) -> tuple[np.ndarray, np.ndarray]:
        scene, found = self.scene, self.scene.neighbours(choice)
        listed = found._replace(counts=np.minimum(found.counts, limit))
        described = describe_pairs(scene.poses, self.rows, listed, names, limit, scene.road)
        return described, listed.counts[self.rows]
