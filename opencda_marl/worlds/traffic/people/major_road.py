"""Which arms have priority at a two-way stop."""

import numpy as np

from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.demand.arrivals import routes_of_flow
from opencda_marl.worlds.traffic.demand.episodes import TrafficDemand
from opencda_marl.worlds.traffic.road.road_map import RoadMap

ROADS = ((1, 3), (0, 2))  # east and west, and the other two arms; the first wins a tie


def with_major_road(
    config: IntersectionConfig, road: RoadMap, demand: TrafficDemand
) -> IntersectionConfig:
    """The config, with `env.people.major` filled in if a two-way stop needs it and it is null."""
    if config.people.major or config.people.control != "two_way_stop":
        return config
    arms = road.site.priority_arms or _busier_road(config, road, demand)
    people = config.people.model_copy(
        update={"major": tuple(sorted(road.arm_names[a] for a in arms))}
    )
    return config.model_copy(update={"people": people})


def _busier_road(config: IntersectionConfig, road: RoadMap, demand: TrafficDemand) -> list[int]:
    """The stem of a T never has priority over the road that goes through."""
    volumes, present = _volumes(config, road, demand), set(road.routes.table["arm"].tolist())
    roads = [[arm for arm in arms if arm in present] for arms in ROADS]
    return max(roads, key=lambda arms: (len(arms), round(volumes[arms].sum(), 6)))


def _volumes(config: IntersectionConfig, road: RoadMap, demand: TrafficDemand) -> np.ndarray:
    """Each arm's traffic volume, up to a common factor."""
    table, volumes = road.routes.table, np.zeros(len(road.arm_names))
    if demand.recorded is not None:
        np.add.at(volumes, table["arm"][demand.recorded.cars["route"]], 1)
    elif demand.schedule is not None:
        arm_of = dict(zip(road.movements, table["arm"], strict=True))
        np.add.at(
            volumes, [arm_of[name] for name in demand.schedule.movements], demand.schedule.volumes
        )
    elif config.flows is not None:
        for flow in config.flows:
            routes = demand.usable_routes & routes_of_flow(flow, table, road.arm_names)
            lane_ticks = len(set(table["entry"][routes])) * len(flow.ticks(config.max_steps))
            volumes[road.arm_names.index(flow.direction)] += flow.rate_vph * lane_ticks
    else:
        np.add.at(volumes, table["arm"][np.unique(table["entry"], return_index=True)[1]], 1)
    return volumes
