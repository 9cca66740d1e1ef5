"""A road's reference line, from the five shapes that OpenDRIVE has. Places are x + iy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from scipy.integrate import cumulative_trapezoid

# The attributes of each shape.
SHAPES = {
    "line": (),
    "arc": ("curvature",),
    "spiral": ("curvStart", "curvEnd"),
    "poly3": ("a", "b", "c", "d"),
    "paramPoly3": ("aU", "bU", "cU", "dU", "aV", "bV", "cV", "dV"),
}
TRACE_M, MOST_TRACE_POINTS = 0.05, 100_000


def distance_along(places: np.ndarray) -> np.ndarray:
    """The length of a line up to each of its points."""
    return np.r_[0, np.abs(np.diff(places)).cumsum()]


@dataclass(frozen=True)
class Piece:
    """One <geometry> element."""

    s: float
    start: complex
    heading: float
    length: float
    shape: str
    values: Mapping[str, float]
    normalised: bool = True  # whether a paramPoly3's parameter ends at 1, and not at `length`

    def trace(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Points close together on it: the distance to each, its place and its heading."""
        count = int(np.clip(self.length / TRACE_M, 8, MOST_TRACE_POINTS))
        along = np.linspace(0, self.length, count)
        if self.shape == "poly3":
            along, places, headings = self._graph(along)
        elif self.shape == "paramPoly3":
            along, places, headings = self._curve(along / self.length if self.normalised else along)
        else:
            first = self.values.get("curvStart", self.values.get("curvature", 0.0))
            last = self.values.get("curvEnd", first)
            headings = along * (first + (last - first) * along / (2 * self.length))
            places = cumulative_trapezoid(np.exp(1j * headings), along, initial=0)
        return along, self.start + places * np.exp(1j * self.heading), self.heading + headings

    def _graph(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """v = cubic(u), as far as its own length reaches."""
        cubic = Polynomial([self.values[key] for key in "abcd"])
        slope = cubic.deriv()
        reached = cumulative_trapezoid(np.hypot(1, slope(u)), u, initial=0)
        along, u = u, np.interp(u, reached, u)
        return along, u + 1j * cubic(u), np.arctan(slope(u))

    def _curve(self, p: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        cubic = Polynomial([complex(self.values[f"{k}U"], self.values[f"{k}V"]) for k in "abcd"])
        places = cubic(p)
        # The headings come from differences, because the derivative may be 0 at an end.
        return distance_along(places), places, np.unwrap(np.angle(np.gradient(places)))


class ReferenceLine:
    """`gaps[i]` is how far piece i + 1 starts from the end of piece i.

    `lengths` are the pieces' true lengths. A piece that states another is stretched along s.
    """

    def __init__(self, pieces: Sequence[Piece]) -> None:
        along, places, headings = zip(*(piece.trace() for piece in pieces), strict=True)
        self.lengths = np.array([each[-1] for each in along])
        self.gaps = np.abs([places[i + 1][0] - places[i][-1] for i in range(len(pieces) - 1)])
        s = [
            piece.s + each * piece.length / max(each[-1], TRACE_M**2)
            for piece, each in zip(pieces, along, strict=True)
        ]
        self._s = np.maximum.accumulate(np.concatenate(s))
        self._places, self._headings = np.concatenate(places), np.unwrap(np.concatenate(headings))

    def beside(self, s: np.ndarray, left: np.ndarray) -> np.ndarray:
        """The places that lie `left` metres to its left."""
        heading = np.interp(s, self._s, self._headings)
        return np.interp(s, self._s, self._places) + 1j * left * np.exp(1j * heading)
