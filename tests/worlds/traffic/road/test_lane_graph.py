"""The lane graph, against Shapely and against trying every possibility."""

from itertools import pairwise, product

import numpy as np
import pytest
import shapely

from opencda_marl.errors import InputError
from opencda_marl.support.kernels import kernel
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.road.centre_line import Site
from opencda_marl.worlds.traffic.road.claims import SIGHT, claim, meet
from opencda_marl.worlds.traffic.road.contacts import NOWHERE
from opencda_marl.worlds.traffic.road.network.districts import arms_by_place, draw_district
from opencda_marl.worlds.traffic.road.network.generated import generate
from opencda_marl.worlds.traffic.road.network.graph import lane_graph
from opencda_marl.worlds.traffic.road.network.junctions import streets_of
from opencda_marl.worlds.traffic.road.network.lanes import choose_links, sections_of
from opencda_marl.worlds.traffic.road.network.streets import Lane, Link, Street, Trip
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.cars import CAR, equip
from opencda_marl.worlds.traffic.vehicles.limits import BEND_RESERVE_MPS
from opencda_marl.worlds.traffic.vehicles.motion import drive
from tests.helpers.traffic import points_along

BUSES_ONLY = frozenset(["bus"])


@pytest.fixture(scope="module")
def town():
    (routes, pieces, _), names, starts = generate(4, for_tests=True)
    road = RoadMap(routes, pieces, names, 0.05, Site())
    road.districts = starts
    return road


def outlines(road, piece, longer_m=0.0, wider_m=0.0):
    """A vehicle at each sample of a piece."""
    samples, length, width = road.pieces[piece].tolist()
    points = road.routes.points[piece, :samples, None]
    corners = np.array([1, 1, -1, -1]) * (length + longer_m) / 2
    corners = corners + 1j * np.array([1, -1, -1, 1]) * (width + wider_m) / 2
    corners = points["x"] + 1j * points["y"] + corners * np.exp(1j * points["heading"])
    return shapely.polygons(np.stack([corners.real, corners.imag], axis=-1))


def spans_of(road, piece):
    """By other piece and own sample, the first and last samples that the tables say it touches."""
    contacts, spans = road.contacts, {}
    for index in range(*contacts.starts[piece : piece + 2]):
        pair = contacts.pairs[index]
        touches = contacts.touches[pair["touches"] :][: pair["stop"] - pair["start"]].tolist()
        for sample, (first, last, _) in enumerate(touches, int(pair["start"])):
            if first != NOWHERE:
                spans[int(contacts.others[index]), sample] = first, last
    return spans


@pytest.mark.slow
def test_the_contacts_hold_every_touch_and_nothing_far_from_one(town):
    each = [outlines(town, piece) for piece in range(len(town.pieces))]
    owners = np.arange(len(each)).repeat(town.pieces["samples"])
    samples = np.concatenate([np.arange(len(own)) for own in each])
    tree, gaps = shapely.STRtree(np.concatenate(each)), []
    for piece in np.random.default_rng(0).choice(len(each), 40, replace=False):
        spans = spans_of(town, piece)
        own, found = tree.query(outlines(town, piece, 0.7, 0.3), "intersects")
        for sample, other, touched in zip(own.tolist(), owners[found], samples[found], strict=True):
            first, last = spans[other, sample]
            assert first <= touched <= last
        for (other, sample), ends in spans.items():
            gaps += shapely.distance(each[piece][sample], each[other][list(ends)]).tolist()
    # Outlines are padded, and more so in a tight bend or a change of lane.
    assert np.median(gaps) < 1
    assert max(gaps) < 5


@kernel
def _encounters(cars, routes, contacts):
    found, rows = claim(cars, routes), []
    for row in range(len(cars)):
        for each in found.encounters[: meet(row, len(cars), found, contacts)]:
            rows.append((row, each.row, each.entry, each.exit, each.other_entry, each.other_exit))
    return rows


def touches_ahead(road, car, other):
    """Each sample that a car has yet to drive, with the last of another's that it touches."""
    table, _, legs = road.routes
    own, theirs = (
        legs[table["first_leg"][each["route"]] : table["last_leg"][each["route"]] + 1]
        for each in (car, other)
    )
    return {
        (leg["start"] + sample, start + last)
        for leg in own
        for (piece, sample), (_, last) in spans_of(road, leg["piece"]).items()
        for start in theirs["start"][theirs["piece"] == piece]
        if leg["start"] + sample >= car["sample"] and start + last >= other["sample"]
    }


@pytest.mark.slow
@pytest.mark.parametrize("district", range(3))
def test_encounters_are_the_touches_that_two_cars_have_before_them(town, district):
    rng, cars = np.random.default_rng(district), np.zeros(10, SIGHT)
    cars["route"] = rng.integers(*town.districts[district : district + 2], len(cars))
    cars["horizon"] = town.routes.table["samples"][cars["route"]] - 1
    cars["sample"] = rng.integers(cars["horizon"] // 2)
    found, met = np.array(_encounters(cars, town.routes, town.contacts)), 0
    for row, other in product(range(len(cars)), repeat=2):
        spans = found[(found[:, 0] == row) & (found[:, 1] == other), 2:].tolist()
        touches = touches_ahead(town, cars[row], cars[other]) if row != other else set()
        assert bool(spans) == bool(touches)
        for own, theirs in touches:
            assert any(a <= own <= b and c <= theirs <= d for a, b, c, d in spans)
        # An exit is that of the whole stretch, wherever the other car now is.
        ever = touches_ahead(town, cars[row], {"route": cars["route"][other], "sample": 0})
        assert {span[1] for span in spans} <= {own for own, _ in ever}
        met += bool(spans)
    assert 0 < met < 90


def test_a_routes_points_follow_on_across_its_pieces(town):
    for route in range(len(town.route_names)):
        points = points_along(town, route)
        steps = np.diff(points["x"] + 1j * points["y"])
        turns = np.angle(np.exp(1j * np.diff(points["heading"])))
        assert len(points) == town.routes.table["samples"][route] - 1
        assert np.abs(steps).max() < 1.5
        assert np.median(np.abs(steps)) == pytest.approx(0.5, abs=0.02)
        assert np.abs(turns).max() < 0.6


def straight_streets(*kinds, length=100.0):
    """Streets in a line, with no links. Each kind is a number of lanes and a speed."""
    return tuple(
        Street(
            str(number),
            [
                Lane("", np.array([0, length]) + number * length - 3.2j * n, length, speed, 1)
                for n in range(lanes)
            ],
        )
        for number, (lanes, speed) in enumerate(kinds)
    )


def changes_of(lane, links):
    entered = [lane, *(link.onto for link in links[:-1])]
    return sum(abs(link.lane - at) for link, at in zip(links, entered, strict=True))


@pytest.mark.parametrize("kind", ["passenger", "bus"])
def test_lanes_have_the_fewest_changes_that_the_permissions_allow(kind):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(100):
        streets = straight_streets(*[(3, 10.0)] * 5)
        for street, onward in pairwise(streets):
            onward.lanes[0].allowed = BUSES_ONLY if rng.random() < 0.3 else None
            ways = (Lane("", np.zeros(2), 1, 10, 0, own) for own in (None, None, BUSES_ONLY))
            street.links[onward] = [Link(*rng.integers(3, size=2), (way,), 0) for way in ways]
        usable = [
            [
                link
                for link in street.links[onward]
                if kind == "bus"
                or not any(
                    lane.allowed
                    for lane in (street.lanes[link.lane], *link.via, onward.lanes[link.onto])
                )
            ]
            for street, onward in pairwise(streets)
        ]
        trip = Trip(streets, int(rng.integers(3)), 3, 97, kind=kind)
        if all(usable):
            chosen, ways = tuple(choose_links(trip)), list(product(*usable))
            assert chosen in ways
            assert changes_of(trip.lane, chosen) == min(changes_of(trip.lane, w) for w in ways)
        else:
            refused += 1
            with pytest.raises(InputError, match=r"no lane leads a passenger .* mend the route"):
                choose_links(trip)
    assert (0 < refused < 80) == (kind == "passenger")


def test_a_car_changes_lane_where_it_need_not_cross_a_bus_lane():
    streets = first, second, third = straight_streets(*[(3, 10.0)] * 3)
    first.lanes[1].allowed = BUSES_ONLY
    first.links[second] = [Link(2, 2, (), 0), Link(0, 0, (), 0)]
    second.links[third] = [Link(2, 2, (), 0)]
    for lane in (0, 2):
        sections = sections_of(Trip(streets, lane, 3, 97))
        assert not any(span.lane.allowed for section in sections for span in section)


@pytest.mark.parametrize("vehicle", ["comfortable", "abrupt"])
def test_a_lone_car_keeps_each_speed_limit_and_reaches_it(vehicle):
    limits_kmh = np.array([50, 130, 30, 80])
    streets = straight_streets(*((1, kmh / 3.6) for kmh in limits_kmh), length=800.0)
    for street, onward in pairwise(streets):
        street.links[onward] = [Link(0, 0, (), 0)]
    routes, pieces, _ = lane_graph([Trip(streets, 0, 3, 797)])
    limits = IntersectionConfig(vehicle=vehicle).vehicle.limits
    road, cars = RoadMap(routes, pieces, [""], 0.05, Site(), limits, 130 / 3.6), np.zeros(1, CAR)
    equip(cars, limits)
    cars["target_speed"], fastest = 130 / 3.6, np.zeros(len(streets))
    while cars["distance"][0] < routes.table["length"][0] - 5:
        drive(cars[0], road.routes, 0.05)
        street = int((cars["x"][0] + 2.3) // 800)  # of its front
        fastest[street] = max(fastest[street], cars["speed"][0] * 3.6)
    # A car with a jerk limit is still easing off its brakes as it passes a lower sign.
    assert fastest == pytest.approx(limits_kmh, abs=3.6 * BEND_RESERVE_MPS)


@pytest.mark.slow
def test_generated_districts_hold_every_kind_of_place():
    rng, arms, streets, rings = np.random.default_rng(0), set(), [], 0
    for _ in range(200):
        roads = draw_district(rng)
        arms |= {len(own) for own in arms_by_place(roads).values()}
        onward = {
            np.round(r.shape[0], 3): np.round(r.shape[-1], 3) for r in roads if not r.lanes[1]
        }
        for start in onward:  # a roundabout is a short circle of one-way roads
            way = [start]
            while way[-1] in onward and len(way) < 7:
                way.append(onward[way[-1]])
            rings += start in way[1:] and np.abs(np.subtract(way, start)).max() < 60
        streets += streets_of(roads, "", rng)
    turns_back = [s for s in streets for o in s.links if s.name[:-1] == o.name[:-1]]
    speeds_kmh = {round(street.lanes[0].speed * 3.6) for street in streets}
    assert {1, 2, 3, 4, 5} <= arms
    assert {1, 2, 3, 4} <= {len(street.lanes) for street in streets}
    assert (min(speeds_kmh) <= 30, max(speeds_kmh)) == (True, 130)
    assert (rings > 0, len(turns_back) > 0, min(s.length for s in streets) < 1) == (True,) * 3


@pytest.mark.slow
def test_generated_trips_have_buses_and_tests_get_their_own():
    tested, trained = (generate(16, for_tests=each).graph.routes for each in (True, False))
    assert set(tested.table["body_length"]) == {4.6, 12, 18}
    assert not set(tested.points["x"][:, 5]) & set(trained.points["x"][:, 5])


@pytest.mark.slow
def test_a_world_on_generated_streets_resumes_exactly():
    config = IntersectionConfig(
        map="streets", num_worlds=2, max_steps=300, drain_steps=100, rehearsal_share=0.5
    )

    def moments(world, view, steps):
        driver = make_driver("vanilla", config, world=world)
        for _ in range(steps):
            view = (step := world.step(driver.act(view))).view
            seen = view.context(["own_distance", "other_distance"], 4, "sharing_road")[0]
            yield seen.tobytes(), step.reward.tobytes(), [each.totals for each in step.episodes]

    world, resumed = (make_world(config, training=True) for _ in range(2))
    view = world.reset(0)
    for _ in range(130):
        view = world.step(make_driver("vanilla", config, world=world).act(view)).view
    later = list(moments(resumed, resumed.load_state_dict(world.state_dict()), 200))
    np.testing.assert_equal(list(moments(world, view, 200)), later)
    assert sum(len(moment[2]) for moment in later) >= 4
