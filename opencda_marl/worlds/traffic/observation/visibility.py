"""Which rows of a scene see which."""

import numpy as np

from opencda_marl.support.kernels import inlined
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING, Record


@inlined
def is_agent(car: Record) -> bool:
    """Nobody asks what a person or a message observes."""
    return (car.person | car.heard) == 0


@inlined
def sees(cars: np.ndarray, row: int, other: int) -> bool:
    """Any row that is on the road, but for the car itself and the message about it."""
    return (cars[other].status == DRIVING) & (other != row - cars[row].echoed)
