"""A car's state as a structured dtype, which simulators, features and metrics all share."""

from typing import Any

import numpy as np

from opencda_marl.worlds.traffic.constants import VARIATION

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
        ("target_speed", "f8"),
        ("x", "f8"),
        ("y", "f8"),
        ("heading", "f8"),
        ("flow", "i8"),  # its index in `env.flows`, where there are any
        ("haste", "f8"),  # the share by which a rule-based driver cruises faster in this car
        ("recorded_speed", "f8"),  # caps a rule-based driver's; 0 for no cap
        # How it differs from the usual car
        *((f"extra_{name}", "f8") for name in VARIATION),
        ("overridden", "i8"),  # whether the shield changed its latest target
        ("stalled", "i8"),  # the shield's count
        ("turn_tick", "i8"),  # a junction controller's note of when its turn is
        ("person", "i2"),  # whether a person drives it
        # Only in a scene of what cars have heard:
        ("heard", "i1"),  # whether this is the content of a message, and not a car
        ("echoed", "i1"),  # whether the row before holds the message about this car
        ("age_s", "f4"),  # of the message
    ]
)
