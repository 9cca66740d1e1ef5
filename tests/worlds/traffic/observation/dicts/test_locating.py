import json
import re

import numpy as np
import pytest

from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.observation.dicts.vehicle_data import VehicleDataView, describe
from tests.helpers.sumo_maps import roundabout

T_JUNCTION = {"north": ["L", "R"], "east": ["TR"], "west": ["L", "T"]}


def mirrored(records):
    swap = {"north": "south", "south": "north"}
    return json.loads(re.sub("north|south", lambda arm: swap[arm[0]], json.dumps(records)))


@pytest.mark.slow_unless(settings=[{"lane_choice": "any"}])
@pytest.mark.parametrize(
    "settings",
    [
        {"lane_choice": "any"},
        {"lanes": T_JUNCTION},
        {"v2x": "harsh"},
        {"automated_share": 0.5},
        pytest.param("ring", marks=pytest.mark.sumo),
    ],
)
def test_a_route_is_the_same_place_by_its_name_in_either_compass(tmp_path, settings):
    if settings == "ring":  # which routes from opposite arms share
        settings = {"map": roundabout(tmp_path)}
    world = make_world(IntersectionConfig(num_worlds=1, compass="geographic", **settings))
    view, renamed = world.reset(0), 0
    for _ in range(120):
        view = world.step(np.full((len(view.agent_ids), 1), 12.0)).view
        if records := list(describe(view).values()):
            renamed += mirrored(records) != records
            for dicts in (records, mirrored(records)):
                seen = VehicleDataView(dicts, world.road)
                for name in ("arm", "turn", "route_position", "open_road"):
                    assert seen.feature(name) == pytest.approx(view.feature(name), abs=1e-3)
    assert renamed > 50
