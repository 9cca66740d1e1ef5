"""Draws the roads of a random district: a grid, a corridor, a wide junction or a motorway."""

from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from opencda_marl.worlds.traffic.constants import KMH_PER_MPS


@dataclass(frozen=True, eq=False)
class Road:
    """Roads meet where their shapes end in the same place."""

    shape: np.ndarray  # x + iy
    lanes: tuple[int, int]  # along the shape, and against it
    speed: float

    @property
    def length(self) -> float:
        return float(np.abs(np.diff(self.shape)).sum())

    @property
    def reversed(self) -> "Road":
        return replace(self, shape=self.shape[::-1], lanes=self.lanes[::-1])

    def between(self, start_m: float, end_m: float) -> np.ndarray:
        along = np.r_[0, np.abs(np.diff(self.shape)).cumsum()]
        inner = along[(along > start_m + 1) & (along < end_m - 1)]
        return np.interp(np.r_[start_m, inner, end_m], along, self.shape)


def arms_by_place(roads: list[Road]) -> dict[complex, list[tuple[int, Road]]]:
    """The roads that end at each place, with their numbers. Each is turned to lead away from it."""
    arms: dict[complex, list[tuple[int, Road]]] = {}
    for number, road in enumerate(roads):
        for arm in (road, road.reversed):
            arms.setdefault(complex(np.round(arm.shape[0], 3)), []).append((number, arm))
    return arms


def draw_district(rng: np.random.Generator) -> list[Road]:
    """Traffic keeps right."""
    if rng.random() < 0.1:
        return _motorway(rng)
    if rng.random() < 0.3:
        return _wide_junction(rng)
    roads = _grid(rng)
    for place in list(arms_by_place(roads)):
        if rng.random() < 0.15:
            roads = _with_roundabout(roads, place, rng)
    return [part for road in roads for part in _with_turning_lane(_bent(road, rng), rng)]


def _grid(rng: np.random.Generator) -> list[Road]:
    """Its blocks vary, some of its roads are missing, and it may be skewed."""
    sizes = rng.choice([1, 1, 2, 2, 3]), rng.choice([1, 1, 2, 3, 4])
    (ys, rows), (xs, columns) = (_parallel_roads(size, rng) for size in sizes)
    skew = rng.uniform(-0.6, 0.6) * (rng.random() < 0.4)
    places = xs + (1j + skew) * ys[:, None] + rng.uniform(-3, 3, (*sizes, 2)) @ [1, 1j]
    roads = []
    for lines, kinds, onward in ((places, rows, 1), (places.T, columns, 1j + skew)):
        for line, kind in zip(lines, kinds, strict=True):
            reach = onward * np.exp(1j * rng.uniform(-0.3, 0.3) * (len(lines) == 1))
            before, after = reach * (rng.uniform(25, 70, 2) + 2.5 * kind.speed)
            ends = pairwise([line[0] - before, *line, line[-1] + after])
            roads += [replace(kind, shape=np.array(e)) for e in ends if rng.random() > 0.13]
    for row, column in product((0, -1), repeat=2):  # a fifth arm at a corner
        if rng.random() < 0.08:
            outward = (-1 if column == 0 else 1) + (1j + skew) * (-1 if row == 0 else 1)
            shape = places[row, column] + np.array([0, rng.uniform(45, 65) * outward])
            roads.append(Road(shape, (1, 1), 50 / KMH_PER_MPS))
    return roads


def _wide_junction(rng: np.random.Generator) -> list[Road]:
    """Three to five wide roads that meet in one place."""
    count, kmh = rng.choice([3, 4, 4, 4, 5]), rng.choice([50, 60, 70])
    angles = (np.arange(count) + rng.uniform(-0.2, 0.2, count)) * 2 * np.pi / count
    ends, widest = rng.uniform(55, 90, count) * np.exp(1j * angles), rng.choice([2, 3, 3, 4])
    lanes = (widest - (rng.random((count, 2)) < 0.25)).tolist()
    return [
        Road(np.array([0, end]), tuple(own), kmh / KMH_PER_MPS)
        for end, own in zip(ends, lanes, strict=True)
    ]


def _parallel_roads(count: int, rng: np.random.Generator) -> tuple[np.ndarray, list[Road]]:
    """Their offsets, and a road with the lanes and the speed of each."""
    gaps, kinds = [], list[Road]()
    for _ in range(count):
        lanes = int(rng.choice([1, 2, 3], p=[0.5, 0.33, 0.17]))
        against = 0 if rng.random() < 0.2 else max(lanes - (rng.random() < 0.2), 1)
        kmh = rng.choice([30, 50, 50, 50] if lanes == 1 else [50, 50, 60, 70])
        kind = Road(np.zeros(2), (lanes, against), kmh / KMH_PER_MPS)
        gap = rng.uniform(28, 50) if rng.random() < 0.35 else rng.uniform(50, 140)
        if kinds and kinds[-1].lanes[1] == 0 and rng.random() < 0.7:  # a divided road
            kind, gap = kinds[-1].reversed, rng.uniform(14, 28)
        gaps.append(gap)
        kinds.append(kind)
    return np.cumsum(gaps), kinds


def _motorway(rng: np.random.Generator) -> list[Road]:
    """One carriageway, whose ramps join and leave on the right."""
    speed, lanes = rng.choice([80, 100, 130]) / KMH_PER_MPS, int(rng.integers(1, 4))
    places = np.r_[0, rng.uniform(6, 9, 3).cumsum() * speed].astype(complex)
    roads = []
    for ends in pairwise(places):
        roads.append(Road(np.array(ends), (lanes, 0), speed))
        lanes = int(np.clip(lanes + rng.integers(-1, 2), 1, 3))
    for place in places[1:-1]:
        way = 1 if rng.random() < 0.35 else -1
        far = place + 150 * (way + 1j * rng.uniform(0.15, 0.35))
        roads.append(Road(np.array([place, far][::way]), (1, 0), rng.uniform(0.6, 1) * speed))
    return roads


def _with_roundabout(roads: list[Road], place: complex, rng: np.random.Generator) -> list[Road]:
    """Only where there is room for one."""
    arms, radius = arms_by_place(roads).get(place, []), rng.uniform(11, 28)
    if len(arms) < 3 or any(arm.length < radius + 30 or len(arm.shape) > 2 for _, arm in arms):
        return roads
    kept = [road for number, road in enumerate(roads) if number not in dict(arms)]
    cut = [replace(arm, shape=arm.between(radius, arm.length)) for _, arm in arms]
    entries = sorted((arm.shape[0] for arm in cut), key=lambda at: -np.angle(at - place))
    lanes = 1 + (radius > 20 and rng.random() < 0.5)
    for start, end in pairwise([*entries, entries[0]]):
        angle = np.angle((start - place) / (end - place)) % (2 * np.pi)
        arc = place + (start - place) * np.exp(-1j * np.linspace(0, angle, 13)[1:-1])
        kept.append(Road(np.r_[start, arc, end], (lanes, 0), 50 / KMH_PER_MPS))
    return kept + cut


def _bent(road: Road, rng: np.random.Generator) -> Road:
    if len(road.shape) > 2 or road.length < 60 or rng.random() < 0.6:
        return road
    start, end = road.shape
    shares = np.array([0.3, 0.5, 0.7]) + 0.06j * rng.uniform(-1, 1) * np.array([0.6, 1, 0.6])
    return replace(road, shape=np.r_[start, start + (end - start) * shares, end])


def _with_turning_lane(road: Road, rng: np.random.Generator) -> list[Road]:
    road = road.reversed if rng.random() < 0.5 else road
    if road.length < 70 or not 0 < road.lanes[0] < 3 or len(road.shape) > 5 or rng.random() < 0.7:
        return [road]
    at_m, wider = road.length - rng.uniform(20, 45), (road.lanes[0] + 1, road.lanes[1])
    return [
        replace(road, shape=road.between(0, at_m)),
        replace(road, shape=road.between(at_m, road.length), lanes=wider),
    ]
