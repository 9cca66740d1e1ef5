"""A street network as SUMO models one, and a trip through it. Places are x + iy, as in CARLA."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from opencda_marl.worlds.traffic.constants import CAR_LENGTH_M, CAR_WIDTH_M, LONGEST_VEHICLE_M

CARS = "passenger"
FAR_M = 1000.0  # how far a lane is continued past its ends
NEAR_JUNCTION_M = LONGEST_VEHICLE_M  # from further away, no vehicle touches one in the junction


@dataclass(eq=False)
class Lane:
    name: str
    shape: np.ndarray
    length: float  # positions run up to this, which may differ a little from the shape's length
    speed: float
    number: int = 0  # 1 for the inner lane of a street and up; 0 for a way through a junction
    allowed: frozenset[str] | None = None  # SUMO's classes of vehicle; None for all
    # Numbers for the junction behind it, its street and the junction ahead. Vehicles meet only on
    # one street or near one junction, so roads that cross with no junction are a bridge.
    places: tuple[int, int, int] = (0, 0, 0)

    def allows(self, kind: str) -> bool:
        return self.allowed is None or kind in self.allowed or kind == "ignoring"

    def places_at(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each way along the lane, the junction if it is near, and otherwise the street."""
        behind, street, ahead = self.places
        return (
            np.where(positions < NEAR_JUNCTION_M, behind, street),
            np.where(positions > self.length - NEAR_JUNCTION_M, ahead, street),
        )

    def at(self, positions: np.ndarray | float) -> np.ndarray:
        return np.interp(positions, *self._continued)

    @cached_property
    def _continued(self) -> tuple[np.ndarray, np.ndarray]:
        shape = self.shape[np.r_[True, np.abs(np.diff(self.shape)) > 1e-6]]
        if len(shape) == 1:  # a way between two lanes that meet
            return np.zeros(1), shape
        steps = np.diff(shape)
        along = np.r_[0, np.abs(steps).cumsum()]
        before, after = FAR_M * steps[[0, -1]] / np.abs(steps[[0, -1]])
        positions = np.r_[-FAR_M, along * self.length / along[-1], self.length + FAR_M]
        return positions, np.r_[shape[0] - before, shape, shape[-1] + after]


class Link(NamedTuple):
    """A way through a junction, from a lane of one street to a lane of the next."""

    lane: int
    onto: int
    via: tuple[Lane, ...]
    turn: int  # -1 left, 0 straight on, 1 right


@dataclass(eq=False)
class Street:
    """One direction of a road between two junctions."""

    name: str
    lanes: list[Lane]  # from the kerb inwards
    links: "dict[Street, list[Link]]" = field(default_factory=dict, repr=False)

    @property
    def length(self) -> float:
        return self.lanes[0].length


class Body(NamedTuple):
    length: float
    width: float


USUAL_BODY = Body(CAR_LENGTH_M, CAR_WIDTH_M)


class Trip(NamedTuple):
    """Its positions are those of the vehicle's centre, on its first and its last street."""

    streets: tuple[Street, ...]
    lane: int  # in which it starts
    start_m: float
    end_m: float
    speed: float = 0.0  # at which it enters, if there is room
    body: Body = USUAL_BODY
    kind: str = CARS

    @property
    def name(self) -> str:
        return f"{self.streets[0].name} to {self.streets[-1].name}"
