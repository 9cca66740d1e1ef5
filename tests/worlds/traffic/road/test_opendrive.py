"""The reader, against geometry worked out by hand, itself in other spellings, and other readers."""

import re
import subprocess
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import fresnel

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.road.opendrive.document import parse_document
from opencda_marl.worlds.traffic.road.opendrive.geometry import Piece
from opencda_marl.worlds.traffic.road.opendrive.reading import read_junction
from tests.helpers.map_spellings import SPELLINGS, Junction
from tests.helpers.maps import Arm, opendrive
from tests.helpers.traffic import FLAT_OUT, play

SAME_M = 0.11  # a route's points are 0.1 m apart
SKEWED = Junction((10, 85, 200, 275), centre=300 - 40j)
# Curved arms, cubic turns and two lanes.
CURVED = opendrive((7, 20j, (Arm(5, 60, 2, 0.02), Arm(95, lanes=2), Arm(200, lanes=2))))


@st.composite
def junctions(draw):
    arms, first = draw(st.integers(3, 5)), draw(st.integers(0, 359))
    degrees = tuple(first + 360 * n / arms + draw(st.floats(-9, 9)) for n in range(arms))
    centre = complex(*(draw(st.floats(-1e6, 1e6)) for _ in "xy"))
    return Junction(degrees, draw(st.floats(3, 4)), centre)


def routes_in(text, junction=None):
    """By name, in CARLA's frame."""
    lines, site = read_junction(parse_document(text, "map.xodr"), junction)
    centre = np.array([site.centre.real, site.centre.imag])
    return {line.name: shapely.LineString(line.xy + centre) for line in lines}


def saved(text):
    Path("map.xodr").write_text(text)
    return str(Path("map.xodr").resolve())


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_spiral_is_the_fresnel_curve():
    along, places, _ = Piece(0, 0j, 0, 30, "spiral", {"curvStart": 0, "curvEnd": 0.1}).trace()
    scale = np.sqrt(np.pi * 30 / 0.1)
    sine, cosine = fresnel(along / scale)
    assert places == pytest.approx(scale * (cosine + 1j * sine), abs=1e-3)


def test_a_poly3_ends_at_its_own_length_and_not_at_that_u():
    _, places, _ = Piece(0, 0j, 0, 10, "poly3", {"a": 0, "b": 0.75, "c": 0, "d": 0}).trace()
    assert places[-1] == pytest.approx(8 + 6j)


def test_each_route_is_as_long_as_its_lanes(caplog):
    turns = [SKEWED.reference_line(*arms) for arms in permutations(range(4), 2)]
    lengths = [80 + turn.length * (1 + turn.curvature * SKEWED.width / 2) for turn in turns]
    read = shapely.length(list(routes_in(SKEWED.text()).values()))
    assert np.sort(read) == pytest.approx(sorted(lengths), abs=0.3)
    assert not caplog.records


def apart(lines, others):
    """[i, j]: the furthest that two routes are from each other at the same share of the way."""
    along = np.linspace(0, 1, 40)
    one, other = (
        shapely.line_interpolate_point(np.array([*each.values()])[:, None], along, normalized=True)
        for each in (lines, others)
    )
    return shapely.distance(one[:, None], other).max(axis=2)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_gives_the_same_routes(spelling):
    plain, other = routes_in(SKEWED.text()), routes_in(replace(SKEWED, spelt={spelling}).text())
    assert list(other) == list(plain)
    assert apart(plain, other).diagonal().max() < SAME_M


@pytest.mark.slow
@settings(max_examples=15)
@given(junctions(), st.frozensets(st.sampled_from(SPELLINGS), min_size=3))
def test_any_junction_in_any_spellings_gives_the_same_routes(junction, spelt):
    plain, other = (routes_in(j.text()) for j in (junction, replace(junction, spelt=spelt)))
    assert len(plain) == len(other) == len(junction.degrees) * (len(junction.degrees) - 1)
    assert apart(plain, other).min(axis=1).max() < SAME_M


@pytest.mark.carla
@pytest.mark.parametrize("text", [SKEWED.text(), CURVED], ids=["skewed", "curved"])
def test_carla_s_reader_finds_the_same_lanes(text):
    carla = pytest.importorskip("carla")
    points = [w for w in carla.Map("map", text).generate_waypoints(1.0) if w.is_junction]
    theirs = shapely.points([(w.transform.location.x, w.transform.location.y) for w in points])
    ours = shapely.union_all(list(routes_in(text).values()))
    assert len(theirs) > 100
    assert shapely.distance(theirs, ours).max() < 0.1


@pytest.mark.sumo
def test_netconvert_finds_the_same_connections():
    sumo = pytest.importorskip("sumo")
    command = [Path(sumo.SUMO_HOME, "bin", "netconvert"), "--opendrive", saved(CURVED)]
    options = "--no-turnarounds --offset.disable-normalization --xml-validation never -o a.xml"
    subprocess.run([*command, *options.split()], check=True, capture_output=True)
    net = ElementTree.parse("a.xml")
    shapes = {lane.get("id"): lane.get("shape").split() for lane in net.iter("lane")}

    def place(edge, lane, index):
        x, y, *_ = map(float, shapes[f"{edge}_{lane}"][index].split(","))
        return shapely.Point(x, -y)

    lines, _ = read_junction(parse_document(CURVED, "map"), None)
    routes = routes_in(CURVED)
    ours = [routes[line.name] for line in lines if len(set(line.lane[line.lane > 0])) == 1]
    theirs = [
        (place(c.get("from"), c.get("fromLane"), -1), place(c.get("to"), c.get("toLane"), 0))
        for c in net.iter("connection")
        if not c.get("from").startswith(":")
    ]
    matches = np.array(
        [[shapely.distance(ends, line).max() < 0.3 for line in ours] for ends in theirs]
    )
    assert matches.shape == (CURVED.count("<connection "),) * 2
    assert (matches.sum(axis=0) == 1).all()


@pytest.mark.carla
def test_a_server_is_given_geometry_that_carla_reads_right():
    carla = pytest.importorskip("carla")
    awkward = {"nearly constant spirals", "flat arcs", "borders", "text ids", "user data"}
    _, site = read_junction(parse_document(replace(SKEWED, spelt=awkward).text(), "map"), None)
    lanes = [w.transform.location for w in carla.Map("map", site.opendrive).generate_waypoints(0.5)]
    theirs = shapely.multipoints([(p.x + site.shift.real, p.y + site.shift.imag) for p in lanes])
    for line in routes_in(SKEWED.text()).values():
        assert shapely.distance(shapely.points(line.coords[::20]), theirs).max() < 0.4


def test_turns_drawn_as_straight_pieces_are_driven_as_turns():
    smooth = play("reservation", map=saved(SKEWED.text()))
    polyline = saved(replace(SKEWED, spelt={"polyline"}).text())
    drawn = play("reservation", map=polyline)
    assert (drawn["vehicles"], drawn["success_rate"]) == (smooth["vehicles"], 1)
    assert drawn["agent_ticks"] == pytest.approx(smooth["agent_ticks"], rel=0.12)
    assert play(FLAT_OUT, map=polyline, shield=True, rate_vph=900)["collision_rate"] == 0


def test_a_lane_that_divides_before_the_junction_is_one_entry():
    """Up to 25 m from the junction the arm has two lanes, and beyond that one that feeds both."""
    text = opendrive((9, 0, (Arm(0, lanes=2), Arm(90), Arm(180))))
    near = re.search('<laneSection s="0">.*?</laneSection>', text)[0]
    far = re.sub('<lane id="2".*?</lane>', "", near).replace('s="0"', 's="25"')
    linked = re.sub('(<lane id="[12]"[^>]*><link>)', r'\1<successor id="1"/>', near)
    linked = re.sub('(<lane id="(-[12])"[^>]*><link>)', r'\1<successor id="\2"/>', linked)
    forked = text.replace(near, linked + far, 1)
    east = [line for name, line in routes_in(forked).items() if name.startswith("east")]
    starts = shapely.get_point(east, 0)
    assert len(east) == 3
    assert shapely.distance(starts, starts[0]).max() < 0.1
    assert play(FLAT_OUT, map=saved(forked), shield=True, rate_vph=900)["success_rate"] == 1


@pytest.mark.parametrize(
    ("pattern", "replacement", "reason"),
    [
        (r'(connectingRoad="10".*?to=")-1', r"\1-2", "there is no lane -2 of road 10"),
        (r'(<road id="10".*?)"driving"', r'\1"tram"', "is of type 'tram', which is not for cars"),
        (r'(<road id="10".*? x=")', r"\g<1>1", r"ends [\d.]+ m from lane -1 of road 10"),
        (r'<connection id="10".*?</connection>', "", "road 10: no connection of the junction"),
    ],
)
def test_a_connection_without_a_route_is_named_with_the_reason(
    caplog, pattern, replacement, reason
):
    text = re.sub(pattern, replacement, SKEWED.text(), count=1)
    text = text if "there is no" not in reason else text.replace('<predecessor id="1"/>', "", 1)
    assert len(routes_in(text)) == 11
    assert re.search(f"map.xodr: junction 500 has no route for\n.*{reason}", caplog.text)


def test_a_link_to_nothing_is_a_notice_far_away_and_an_error_in_the_junction(caplog):
    routes_in(replace(SKEWED, spelt={"dangling link"}).text())
    assert "road 0 refers to junction '404', which does not exist" in caplog.text
    with pytest.raises(InputError, match="connection 10 of junction 500 refers to road '77'"):
        routes_in(SKEWED.text().replace('connectingRoad="10"', 'connectingRoad="77"'))
