"""Maps from files, driven whole: random trips, and roads that cross without meeting."""

import numpy as np
import pytest

from opencda_marl.config import resolve
from opencda_marl.envs import IntersectionEnv
from opencda_marl.errors import InputError
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.maps import road_of
from opencda_marl.worlds.traffic.road.sumo import streets
from tests.helpers import sumo_maps
from tests.helpers.maps import CROSSROADS, TEE, opendrive
from tests.helpers.traffic import FLAT_OUT, play, points_along, traces

pytest.importorskip("libsumo")
pytestmark = pytest.mark.sumo

PLACES = {"w": -100 + 0j, "e": 100 + 0j, "s": -100j, "n": 100j}


def crossing(folder, kind):
    """Two cars that reach a place together, where there is a bridge or a junction."""
    if kind == "junction":
        edges = {a + b: (a, b, "") for a, b in ("wc", "ce", "sc", "cn")}
        network, routes = sumo_maps.network(folder, PLACES | {"c": 0j}, edges), ("wc ce", "sc cn")
    else:  # a loop leads from the end of one road to the start of the other
        edges = {a + b: (a, b, "") for a, b in ("we", "sn", "es")}
        network = sumo_maps.network(folder, PLACES, edges, "--junctions.minimal-shape")
        routes = "we", "sn"
    vehicles = (f'<vehicle id="{r[0]}" depart="0"><route edges="{r}"/></vehicle>' for r in routes)
    return sumo_maps.scenario(network, "".join(vehicles))


@pytest.mark.parametrize("simulator", ["embedded", "sumo"])
@pytest.mark.parametrize(("kind", "meet"), [("bridge", False), ("junction", True)])
def test_roads_that_cross_meet_only_at_a_junction(tmp_path, kind, meet, simulator):
    settings = {"map": crossing(tmp_path, kind), "junction": "all", "simulator": simulator}
    summary = play(FLAT_OUT, **settings)
    assert (summary["collision_rate"], summary["conflict_rate"]) == (meet, meet)
    assert meet or summary["close_pass_rate"] == 0


def test_cars_on_a_bridge_and_under_it_are_in_one_place_and_no_neighbours(tmp_path):
    path = crossing(tmp_path, "bridge")
    world = make_world(IntersectionConfig(map=path, junction="all", num_worlds=1))
    view, nearest_m = world.reset(0), np.inf
    while not (step := world.step(FLAT_OUT.act(view))).episodes:
        view, cars = step.view, world.fleet[0]
        nearest_m = min(nearest_m, np.hypot(*np.diff([cars["x"], cars["y"]]).ravel()))
        assert not view.context(["other_distance"], 1, "sharing_road")[1].any()
    assert nearest_m < 3.5


def test_a_car_starts_under_a_bridge_while_another_stands_on_it(tmp_path):
    network = crossing(tmp_path, "bridge").with_name("map.net.xml")
    edges = pytest.importorskip("sumolib").net.readNet(str(network))
    lanes = {name: edges.getEdge(name).getLane(0) for name in ("we", "sn")}
    middle = lanes["sn"].getShape()[0][0], lanes["we"].getShape()[0][1]
    starts = {name: lane.getClosestLanePosAndDist(middle)[0] for name, lane in lanes.items()}
    vehicles = (
        f'<vehicle id="{edge}" depart="{s}" departPos="{at}" departSpeed="0">'
        f'<route edges="{edge}"/></vehicle>'
        for s, (edge, at) in enumerate(starts.items())
    )
    path = sumo_maps.scenario(network, "".join(vehicles))
    world = make_world(IntersectionConfig(map=path, junction="all", num_worlds=1))
    cars = traces(world, world.reset(0))[0][-1]
    assert np.hypot(*np.diff([cars["x"], cars["y"]]).ravel()) < 4.5
    assert cars["start_tick"].tolist() == [0, 20]


def test_cars_meet_across_an_edge_that_is_shorter_than_they_are(tmp_path):
    nodes = {"a": 0j, "b": 100 + 0j, "c": 101 + 0j, "d": 200 + 0j}
    network = sumo_maps.network(tmp_path, nodes, {a + b: (a, b, "") for a, b in ("ab", "bc", "cd")})
    path = sumo_maps.scenario(network, '<trip id="a" depart="0" from="ab" to="cd"/>')
    points = points_along(road_of(IntersectionConfig(map=path, junction="all")), 0)
    places = [{behind, ahead} for behind, ahead in points[["behind", "ahead"]].tolist()]
    assert all(own & later for own, later in zip(places, places[20:], strict=False))
    assert not places[0] & places[-1]


def test_a_network_without_routes_has_trips_between_its_ends(tmp_path):
    env = resolve("map_rule", [f"env.map={sumo_maps.staggered(tmp_path)}"]).env
    assert env.junction == "all"
    arms = sumo_maps.PLACES
    wanted = {f"from_{one} to to_{other}" for one in arms for other in arms if one != other}
    assert wanted <= set(road_of(env).route_names)
    few, many = (play("map_rule", map=env.map, junction="all", rate_vph=r) for r in (100, 300))
    assert 2 * few["vehicles"] < many["vehicles"]
    assert few["success_rate"] == 1


def test_random_trips_keep_off_pavements_on_a_network_with_no_way_in(tmp_path):
    options = "--grid", "--grid.number=3", "--sidewalks.guess", "--output-file=map.net.xml"
    sumo_maps.run("netgenerate", tmp_path, *options)
    road = road_of(IntersectionConfig(map=tmp_path / "map.net.xml", junction="all"))
    assert len(road.route_names) > 50
    assert set(road.routes.points["lane"].ravel()) == {0, 1}  # a pavement would be lane 2


@pytest.mark.parametrize("rule", ["RHT", "LHT"])
def test_a_whole_opendrive_map_keeps_its_place_and_its_side_of_the_road(tmp_path, rule):
    text = opendrive((70, 0, CROSSROADS), (80, 300, TEE)).replace("<road ", f'<road rule="{rule}" ')
    (path := tmp_path / "town.xodr").write_text(text)
    road = road_of(resolve("map_rule", [f"env.map={path}"]).env)
    centres = set()
    for route in range(len(road.route_names)):
        points = points_along(road, route)
        centres.add(centre := 300 * round(points["x"][0] / 300))
        ends = points[[0, -1]]
        aside = ((ends["x"] - centre + 1j * ends["y"]) * np.exp(-1j * ends["heading"])).imag
        assert aside == pytest.approx([1.75 if rule == "RHT" else -1.75] * 2, abs=0.05)
        assert np.hypot(np.diff(points["x"]), np.diff(points["y"])).max() < 0.7
    assert centres == {0, 300}


def test_the_environment_has_a_name_for_each_car_of_random_trips(tmp_path):
    env = IntersectionEnv(map=sumo_maps.staggered(tmp_path), max_steps=300, rate_vph=900)
    env.reset(seed=0)
    while env.agents:
        assert set(env.agents) <= set(env.possible_agents)
        env.step(dict.fromkeys(env.agents, 50.0))
    assert env.metrics["vehicles"] > 10


def test_what_random_trips_cannot_do_is_named(cli, tmp_path, monkeypatch):
    whole = f"env.map={sumo_maps.staggered(tmp_path)}", "env.junction=all"
    for command, advice in (
        (("-t", "sumo"), "SUMO needs a scenario"),
        (("-t", "reservation"), "choose one with env.junction=ID"),
        (("export",), "Choose with env.junction=ID"),
    ):
        status, _, err = cli(*command, *whole)
        assert (status, advice in " ".join(err.split())) == (2, True), err
    short = sumo_maps.network(tmp_path, {"a": 0j, "b": 10 + 0j}, {"ab": ("a", "b", "")})
    with pytest.raises(InputError, match="no room for a car's trip"):
        road_of(IntersectionConfig(map=short, junction="all"))
    monkeypatch.setattr(streets, "MOST_EDGES", 9)
    with pytest.raises(InputError, match=r"has 10 edges.* drawn on 9\. Cut it down"):
        road_of(IntersectionConfig(map=sumo_maps.staggered(tmp_path), junction="all"))
