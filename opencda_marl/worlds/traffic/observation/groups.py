"""Which automated cars a user's feature or driver is shown together."""

import numpy as np

from opencda_marl.support.ranges import joined_ranges
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING


def group_rows(
    scene: Scene, rows: np.ndarray, ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Returns the scene's rows in groups, and the `starts`, `keys` and `agents` of `Groups`.

    The cars on the road of one world are a group. A row that the others do not see, which is a
    listener or a car that has just left, has a group of its own with the cars that it sees.
    """
    cars, worlds = scene.cars, scene.worlds[rows]
    on_road = cars["status"] == DRIVING
    keys, firsts, group_of = np.unique(
        np.where(on_road[rows], -1 - worlds, ids), return_index=True, return_inverse=True
    )
    begins = scene.world_starts[worlds[firsts]]
    sizes = scene.world_starts[worlds[firsts] + 1] - begins
    groups, members = joined_ranges(begins, sizes)
    own = rows[firsts][groups]
    own_message = own - scene.reception["has_message"][own]
    seen = (on_road & (cars["person"] == 0))[members] & (members != own_message)
    groups, members = (each[seen | (members == own)] for each in (groups, members))
    agents = np.searchsorted(groups * len(cars) + members, group_of * len(cars) + rows)
    return members, np.searchsorted(groups, np.arange(len(keys) + 1)), keys, agents
