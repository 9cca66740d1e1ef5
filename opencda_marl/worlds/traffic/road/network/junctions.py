"""Gives the roads of a district their lanes, and joins those where the roads meet."""

import numpy as np

from opencda_marl.worlds.traffic.road.network.districts import Road, arms_by_place
from opencda_marl.worlds.traffic.road.network.streets import Lane, Link, Street

LANE_M = 3.2  # as in SUMO
LONGEST_SETBACK_M = 35.0
SHORTEST_STREET_M = 0.5
TURNING_RAD, TURNING_BACK_RAD = 0.6, 3.0
_SHARES = np.linspace(0, 1, 13)


def streets_of(roads: list[Road], prefix: str, rng: np.random.Generator) -> list[Street]:
    junctions = arms_by_place(roads)
    setbacks = np.zeros((len(roads), 2))
    for arms in junctions.values():
        corner_m = rng.uniform(1.5, 7) if len(arms) > 2 else 4.0 * (len(arms) - 1)
        for number, arm in arms:
            others = [other for _, other in arms if other is not arm]
            setbacks[number, int(arm is not roads[number])] = corner_m + _setback(arm, others)
    streets: dict[tuple[int, bool], Street] = {}  # by road, and whether it runs against the road
    for number, (road, both) in enumerate(zip(roads, setbacks, strict=True)):
        start_m, end_m = both * min(1, (road.length - SHORTEST_STREET_M) / max(both.sum(), 1e-9))
        shape = road.between(start_m, road.length - end_m)
        for against, way in enumerate((1, -1)):
            if road.lanes[against]:
                name = f"{prefix}{number}{'ab'[against]}"
                lanes = road.lanes[::way]
                streets[number, bool(against)] = _street(name, shape[::way], lanes, road.speed)
    for arms in (arms for arms in junctions.values() if len(arms) > 1):
        leaving = [(number, arm is not roads[number]) for number, arm in arms]
        turns_back = len(arms) > 2 and rng.random() < 0.5
        for number, against in leaving:
            if street := streets.get((number, not against)):
                onward = [streets[key] for key in leaving if key in streets and key[0] != number]
                _link(street, onward, rng)
                if turns_back and (back := streets.get((number, against))):
                    inner = len(street.lanes) - 1, len(back.lanes) - 1
                    street.links[back] = [_way(street, back, *inner)._replace(turn=-1)]
    return list(streets.values())


def _half_width(road: Road) -> float:
    return LANE_M * (max(road.lanes) if min(road.lanes) else max(road.lanes) / 2)


def _setback(arm: Road, others: list[Road]) -> float:
    """How far from the junction's centre an arm is clear of the others."""
    needed = 0.0
    for other in others:
        angle = abs(np.angle((other.shape[1] - other.shape[0]) / (arm.shape[1] - arm.shape[0])))
        if angle < np.pi - TURNING_RAD:
            across = _half_width(other) + _half_width(arm) * np.cos(angle)
            needed = max(needed, across / max(np.sin(angle), 0.1))
    return min(needed, LONGEST_SETBACK_M)


def _street(name: str, shape: np.ndarray, lanes: tuple[int, ...], speed: float) -> Street:
    """A one-way street is centred on its road's line."""
    steps = np.diff(shape)
    ahead = np.r_[steps[0], steps[:-1] / abs(steps[:-1]) + steps[1:] / abs(steps[1:]), steps[-1]]
    right, length = 1j * ahead / np.abs(ahead), float(np.abs(steps).sum())
    inner = 0.5 if lanes[1] else 0.5 - lanes[0] / 2
    return Street(
        name,
        [
            Lane(
                f"{name}_{number}",
                shape + right * LANE_M * (inner + number - 1),
                length,
                speed,
                number,
            )
            for number in range(lanes[0], 0, -1)
        ],
    )


def _ends(lane: Lane, onto: Lane) -> tuple[complex, complex, complex, complex]:
    """Where one lane ends and the next begins, and the direction of each there."""
    out, into = lane.shape[-1] - lane.shape[-2], onto.shape[1] - onto.shape[0]
    return lane.shape[-1], onto.shape[0], out / abs(out), into / abs(into)


def _angle(street: Street, onward: Street) -> float:
    *_, out, into = _ends(street.lanes[0], onward.lanes[0])
    return float(np.angle(into / out))


def _link(street: Street, onward: list[Street], rng: np.random.Generator) -> None:
    """Share a street's lanes among the ways on, from the kerb inwards and from right to left."""
    onward = [each for each in onward if abs(_angle(street, each)) < TURNING_BACK_RAD - 0.4]
    if not onward:
        return
    onward.sort(key=lambda each: -_angle(street, each))
    straightest = min(onward, key=lambda each: abs(_angle(street, each)))
    widths = np.array([rng.choice([1, 4]) if each is straightest else 1 for each in onward])
    bounds, fans = np.r_[0, widths.cumsum()] / widths.sum() * len(street.lanes), rng.random() < 0.4
    for each, low, high in zip(onward, bounds, bounds[1:], strict=False):
        own = range(int(low + 1e-6), int(np.ceil(high - 1e-6)))
        pairs = list(zip(own, _lanes_onto(street, each, own), strict=True))
        for onto in (
            set(range(len(each.lanes))).difference(onto for _, onto in pairs) if fans else ()
        ):
            pairs.append((min(pairs, key=lambda pair: abs(pair[1] - onto))[0], onto))
        street.links[each] = [_way(street, each, *pair) for pair in pairs]


def _lanes_onto(street: Street, onward: Street, own: range) -> list[int]:
    """A turn keeps to its side of the street, and a way straight on shifts as little as it can."""
    angle, count = _angle(street, onward), len(onward.lanes)
    first = 0 if angle > 0 else count - len(own)
    if abs(angle) < TURNING_RAD:
        shifts = []
        for lane in onward.lanes:
            start, end, out, into = _ends(street.lanes[own[0]], lane)
            shifts.append(abs(((end - start) / (out + into)).imag))
        first = min(int(np.argmin(shifts)), max(count - len(own), 0))
    return [min(max(first + place, 0), count - 1) for place in range(len(own))]


def _way(street: Street, onward: Street, lane: int, onto: int) -> Link:
    before, after = street.lanes[lane], onward.lanes[onto]
    start, end, out, into = _ends(before, after)
    angle = float(np.angle(into / out))
    # A cubic curve with this reach is close to an arc of a circle.
    reach = abs(end - start) / (3 * np.cos(angle / 4) ** 2)
    t, u = _SHARES, 1 - _SHARES
    shape = start * u**3 + 3 * t * u * (u * (start + reach * out) + t * (end - reach * into))
    shape += end * t**3
    length, speed = float(np.abs(np.diff(shape)).sum()), (before.speed + after.speed) / 2
    via = Lane(f"{before.name} to {after.name}", shape, max(length, 0.1), speed)
    return Link(lane, onto, (via,), int(np.sign(angle)) * (abs(angle) > TURNING_RAD))
