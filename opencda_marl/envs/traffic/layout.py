"""The lanes and the size of the built-in junction."""

from typing import NamedTuple

from opencda_marl.envs.traffic.constants import APPROACH_M, JUNCTION_HALF_M, LANE_OFFSETS_M

_TURNS_OF_LANES = {
    1: (("left", "straight", "right"),),
    2: (("left", "straight"), ("straight", "right")),
    3: (("left",), ("straight",), ("right",)),
}


class Layout(NamedTuple):
    lanes: int = len(LANE_OFFSETS_M)
    approach_m: float = APPROACH_M

    @property
    def turns(self) -> tuple[tuple[str, ...], ...]:
        """Those that each lane serves, from the inside out."""
        return _TURNS_OF_LANES[self.lanes]

    @property
    def half_m(self) -> float:
        """Half the junction's width. The kerb has the same radius with any number of lanes."""
        return JUNCTION_HALF_M - (LANE_OFFSETS_M[-1] - LANE_OFFSETS_M[self.lanes - 1])


USUAL_LAYOUT = Layout()
