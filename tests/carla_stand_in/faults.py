from dataclasses import dataclass


@dataclass
class Faults:
    """Ticks are counted from the stand-in's start."""

    blocked_spawns: int = 0  # every nth car is refused once
    collision_delay: int = 0  # ticks by which every collision is reported late
    late_share: float = 0.02  # of the others, those that come one tick late
    dies_at: int | None = None  # the process ends
    freezes_at: int | None = None  # it ignores that connection from then on
    drops_car_at: int | None = None  # the oldest car falls out of the world
    version: str = "0.9.16"  # 0.10 has other blueprints
