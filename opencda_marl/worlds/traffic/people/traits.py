"""Who drives each car, and how people differ."""

import numpy as np

from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.constants import KMH_PER_MPS

# The mean of each trait, and the most by which a person differs from it. `cruise` and `caution`
# are factors, on `env.people.speed_kmh` and on the critical gaps.
TRAITS = {
    "cruise": (1.0, 0.15),
    "acceleration": (2.4, 0.5),  # m/s2
    "braking": (3.0, 0.5),  # m/s2, in comfort
    "reaction_s": (1.0, 0.3),
    "caution": (1.0, 0.2),
}

PERSON = np.dtype(
    [
        *((name, "f8") for name in TRAITS),
        ("pedal", "f8"),  # the acceleration that they chose last
        ("alarm_s", "f8"),  # how long there has been a reason to brake for another car
        ("waking_s", "f8"),  # what is left of their reaction time before they pull away
        ("looked_s", "f8"),  # how long they have stood and looked at the junction
        ("ticket", "i4"),  # the place in the order of crossing; 0 until the car may cross
        ("stopped_tick", "i4"),  # 1 + the tick at which they stopped at the line, or 0
        ("left_tick", "i4"),  # the tick at which they took their ticket
        ("queued", "i2"),  # whether somebody ahead of them has yet to get a ticket
        ("held", "i2"),  # whether `held_by` is set
        ("held_by", "i8"),  # the slot of the automated car that last slowed them
        # The rest are for an automated car. Two hold what it has cost people since its last reward.
        ("delay_caused_s", "f8"),
        ("braking_caused_s", "f8"),
        ("stalled", "i8"),  # the number of checks for which it has held up others
    ]
)


def draw_people(
    cars: np.ndarray, scenario: IntersectionConfig, rng: np.random.Generator
) -> np.ndarray:
    """Mark the cars that people drive, and draw their traits.

    With one seed, raising the automated share only turns people into automated cars.
    """
    cars["person"] = rng.random(len(cars)) >= scenario.automated_share
    people = np.zeros(len(cars), PERSON)
    for name, (mean, spread) in TRAITS.items():
        people[name] = rng.triangular(mean - spread, mean, mean + spread, len(cars))
    cruise = people["cruise"] * scenario.people.speed_kmh / KMH_PER_MPS
    people["cruise"] = cruise.clip(max=scenario.max_speed_mps)
    return people
