"""A car's record: which car it is, and its physical state.

Simulators, features and metrics all share it. A part that needs more for each car, such as the
shield or the radio, keeps an array of its own with the same worlds and slots.
"""

from typing import Any

import numpy as np

from opencda_marl.worlds.traffic.constants import USUAL_CAR, VARIATION
from opencda_marl.worlds.traffic.vehicles.limits import Vehicle

# One element of a structured array. Kernels read its fields as attributes.
Record = Any

UNUSED, QUEUED, DRIVING, ARRIVED, CRASHED, STUCK = range(6)

CAR = np.dtype(
    [
        ("status", "i8"),
        ("route", "i8"),
        ("demand_tick", "i8"),
        ("start_tick", "i8"),
        ("end_tick", "i8"),
        ("distance", "f8"),  # m along the route
        ("speed", "f8"),
        ("acceleration", "f8"),
        ("target_speed", "f8"),
        ("standing_s", "f8"),  # the time for which it has not moved
        ("x", "f8"),
        ("y", "f8"),
        ("heading", "f8"),
        ("flow", "i8"),  # its index in `env.flows`, where there are any
        ("haste", "f8"),  # the share by which a rule-based driver cruises faster in this car
        ("recorded_speed", "f8"),  # a cap on a rule-based driver's speed; 0 for none
        ("person", "i8"),  # whether a person drives it
        *((f"extra_{name}", "f8") for name in VARIATION),  # how it differs from the usual car
        ("jerk", "f8"),  # its limit; 0 for none
        ("bend_braking", "f8"),  # how hard it slows for a bend, if it has a jerk limit
    ]
)


def equip(cars: np.ndarray, vehicle: Vehicle) -> None:
    """Give the automated ones among some usual cars the limits of a vehicle.

    A varied car differs from those limits by the same share. Where there is a jerk limit they are
    a promise to its passengers, so a varied car may fall short of them but never exceed them.
    """
    automated = cars["person"] == 0
    cars["jerk"], cars["bend_braking"] = automated * vehicle.jerk, vehicle.bend_braking
    for name in ("acceleration", "braking"):
        extra, limit, usual = cars[f"extra_{name}"], getattr(vehicle, name), USUAL_CAR[name]
        varied = extra.clip(max=0) if vehicle.jerk else extra
        extra[automated] = (varied * (limit / usual) + (limit - usual))[automated]
