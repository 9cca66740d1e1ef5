"""Rule-based drivers, and the shield. A driver that controls the junction needs its world."""

from collections.abc import Callable
from functools import partial

from opencda_marl.contracts.world import Policy, World
from opencda_marl.worlds.traffic.drivers.following import Behavior, GapRule, RuleBased, Vanilla
from opencda_marl.worlds.traffic.drivers.map_rule import ON_NETWORKS, MapRule

DRIVERS: dict[str, Callable[..., Policy]] = {
    "vanilla": Vanilla,
    "behavior": Behavior,
    "map_rule": MapRule,
    "rule_based": RuleBased,
    "gap_rule": GapRule,
}
DRIVERS_ON_NETWORKS = {"map_rule": partial(MapRule, tuning=ON_NETWORKS)}


def junction_controller(name: str, world: World | None) -> Policy:
    from opencda_marl.worlds.traffic.drivers.all_way_stop import AllWayStop
    from opencda_marl.worlds.traffic.drivers.reservation import Reservation
    from opencda_marl.worlds.traffic.drivers.traffic_light import TrafficLight

    if not hasattr(world, "road"):
        raise ValueError(f"{name} controls a whole junction; pass the world that it is for")
    kinds: dict[str, Callable[..., Policy]] = {
        "traffic_light": TrafficLight,
        "all_way_stop": AllWayStop,
        "reservation": Reservation,
    }
    return kinds[name](world)
