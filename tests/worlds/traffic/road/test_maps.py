import json
from pathlib import Path

import numpy as np
import pytest
import shapely

from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.envs import IntersectionEnv
from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.kind import TRAFFIC_DRIVERS
from opencda_marl.worlds.traffic.maps import road_of
from opencda_marl.worlds.traffic.road.opendrive.document import parse_document
from tests.helpers.maps import CROSSROADS, TEE, Arm, opendrive
from tests.helpers.runs import TINY
from tests.helpers.traffic import FLAT_OUT, play

MAPS = {
    # Far from the origin, and with the id of one of its roads.
    "tee": opendrive((1, 500_000 + 4_000_000j, TEE)),
    "awkward": opendrive(
        ("J", 80j, (Arm(10, 7), Arm(80, curvature=0.03), Arm(150, 18), Arm(215), Arm(290))),
        radius=12,
    ),
    "wide": opendrive(
        (99, 0, (Arm(0, lanes=2, pocket=True), *(Arm(d, lanes=2) for d in (90, 180, 270))))
    ),
}
TOWN = opendrive((70, 0, CROSSROADS), (80, 300, TEE))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    for name, text in (MAPS | {"town": TOWN}).items():
        (folder / f"{name}.xodr").write_text(text)
    return {path.stem: str(path) for path in folder.iterdir()}


def lines_of(road):
    table, points, _ = road.routes
    return [
        shapely.LineString(np.column_stack([line["x"], line["y"]])[:samples])
        for line, samples in zip(points, table["samples"], strict=True)
    ]


def test_a_junction_has_the_routes_that_its_file_describes(files):
    road = road_of(IntersectionConfig(map=files["tee"]))
    table, points, _ = road.routes
    # OpenDRIVE's +y is north, and +x is east.
    assert dict(zip(road.movements, table["turn"], strict=True)) == {
        "east straight": 0,
        "east right": 1,
        "north left": -1,
        "north right": 1,
        "west left": -1,
        "west straight": 0,
    }
    start = points[road.movements == "north left", 0][0]
    place = road.site.centre + complex(start["x"], start["y"])
    assert place == pytest.approx(500_000 - 1.75 - (4_000_000 + 54) * 1j, abs=0.5, rel=0)
    assert table["junction_start"] == pytest.approx(40, abs=0.5)
    assert table["length"][table["turn"] == 0] == pytest.approx(108, abs=0.5)


def test_five_arms_that_are_short_or_curved(files):
    road = road_of(IntersectionConfig(map=files["awkward"]))
    table, points, _ = road.routes
    assert len(set(road.route_names)) == len(table) == 20
    assert sorted(set(table["junction_start"].round())) == [10, 15, 40]
    assert np.ptp(points["heading"][:, :70], axis=1).max() > 0.9


def test_lanes_are_shared_and_a_pocket_is_reached_from_the_lane_beside_it(files):
    road = road_of(IntersectionConfig(map=files["wide"]))
    dedicated = set(road.route_names[road.routes.table["dedicated"]])
    north = {"north_1_left_1", "north_1_straight_1", "north_2_straight_2", "north_2_right_2"}
    assert {name for name in dedicated if name.startswith("north")} == north
    east = {"east_1_left_1", "east_1_straight_1", "east_1_right_2"}
    assert {name for name in dedicated if name.startswith("east")} == east
    assert "north_2_left_1" in set(road.route_names) - dedicated


@pytest.mark.parametrize("driver", [name for name in TRAFFIC_DRIVERS if name != "sumo"])
@pytest.mark.parametrize("name", MAPS)
def test_every_driver_works_on_every_map(files, name, driver):
    summary = play(driver, map=files[name], lane_choice="any")
    assert summary["vehicles"] > 3
    assert summary["unfinished_rate"] == 0
    assert summary["collision_rate"] == 0 or driver in ("vanilla", "behavior", "rule_based")


@pytest.mark.parametrize("name", MAPS)
def test_the_shield_prevents_the_crashes_of_a_reckless_policy(files, name):
    scenario = {"map": files[name], "rate_vph": 900, "lane_choice": "any", "vary_vehicles": True}
    assert play(FLAT_OUT, **scenario)["collision_rate"] > 0.05
    shielded = play(FLAT_OUT, shield=True, **scenario)
    assert (shielded["collision_rate"], shielded["unfinished_rate"]) == (0, 0)


@pytest.mark.slow
def test_a_run_trains_records_and_replays_on_a_map(cli, files):
    on_map = [f"env.map={files['tee']}", *TINY, "env.rate_vph=2000", "--json"]
    status, out, err = cli("-t", "td3_simple_v4", *on_map, "env.record_file=cars.json", "--record")
    assert status == 0, err
    assert Path(json.loads(out)["replay"]).exists()
    events = json.loads(Path("cars.json").read_text())["events"]
    assert all(abs(event["spawn_transform"]["location"]["x"] - 500_000) < 60 for event in events)
    replayed = play("vanilla", map=files["tee"], replay_file="cars.json")
    assert replayed["vehicles"] == 2 * len(events)
    with pytest.raises(InputError, match=r"events\[0\] \(car_0\) fits no route"):
        play("vanilla", replay_file="cars.json")


def test_vehicle_data_is_in_the_frame_of_the_map(files):
    env = IntersectionEnv(map=files["tee"], rate_vph=3000)
    manager = MARLManager({"env": {"map": files["tee"]}, "MARL": {"algorithm": "td3"}})
    observations, _ = env.reset(seed=0)
    for _ in range(20):
        observations, *_ = env.step(dict.fromkeys(env.agents, 40.0))
    data = env.vehicle_data()
    assert len(data) > 2
    for agent, record in data.items():
        assert abs(record["position_y"] + 4_000_000) < 60
        seen = manager.extractor.observe_agent(data, agent)
        assert seen == pytest.approx(observations[agent], abs=1e-4)


def test_flows_name_the_arms_of_a_map(files):
    assert play("vanilla", map=files["tee"], flows=[{"direction": "north", "rate_vph": 900}])[
        "vehicles"
    ]
    with pytest.raises(InputError, match=r"flows\[0\].*south.*east with 1, north with 1, west"):
        play("vanilla", map=files["tee"], flows=[{"direction": "south"}])


@pytest.mark.slow
def test_the_exported_junction_reads_back_as_the_same_roads(cli, road):
    status, out, _ = cli("export", "--json")
    back = road_of(IntersectionConfig(map=json.loads(out)["opendrive"], compass="carla"))
    assert (status, back.route_names.tolist()) == (0, road.route_names.tolist())
    dedicated = road.routes.table["dedicated"]
    assert (back.routes.table["dedicated"] == dedicated).all()
    apart = shapely.hausdorff_distance(lines_of(road), lines_of(back))
    assert apart[dedicated].max() < 0.6  # their ends; the middles agree more closely
    middles = [line.interpolate(55) for line in lines_of(back)]
    assert shapely.distance(middles, lines_of(road)).max() < 0.1


def test_several_junctions_are_listed(cli, files):
    status, out, err = cli("-t", "reservation", f"env.map={files['town']}", "--json")
    assert (status, out) == (2, "")
    assert "70: 4 arms, at x 0, y 0" in err
    assert "80: 3 arms" in err
    status, _, err = cli("check", "vanilla", f"env.map={files['town']}", "env.junction=5")
    assert (status, "has no junction 5" in err, "80: 3 arms" in err) == (2, True, True)
    status, _, err = cli("check", "vanilla", f"env.map={files['town']}", "env.junction=80")
    assert (status, "3 entry lanes; 6 routes" in err) == (0, True)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is an empty file"),
        ("a map", "not valid OpenDRIVE XML"),
        (TOWN[:900], "not valid OpenDRIVE XML"),
        ("<OpenDRIVE/>", "is an empty map"),
        ("<net/>", "its root element is <net>"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><OpenDRIVE/>', "DOCTYPE"),
        (MAPS["tee"].replace('elementId="0"', 'elementId="404"'), "refers to road '404'"),
        (TOWN.replace('hdg="0.0"', 'hdg="0,0"'), "road 0 has hdg='0,0'"),
        (TOWN.replace('a="3.5"', 'a="3,5"'), "road 0, lane 1, has a='3,5'.*decimals take a point"),
        (MAPS["tee"].replace('a="3.5"', 'a="-3.5"'), "lane -?1, has a negative width"),
        (MAPS["tee"].replace("normalized", "arcLength"), "paramPoly3 .* check its pRange"),
        (MAPS["tee"].replace("connectingRoad", "linkedRoad"), "junction 1 is a direct junction"),
        (TOWN.replace('<road id="1" ', '<road id="0" '), "two of road 0"),
        (opendrive((9, 0, [Arm(0)])), "no junction that cars can drive through"),
        (MAPS["tee"].replace("<line/>", ""), "is broken|no junction"),
    ],
    ids=range(15),
)
def test_a_broken_map_is_named(tmp_path, text, cause):
    (path := tmp_path / "broken.xodr").write_text(text)
    with pytest.raises(InputError, match=rf"broken\.xodr.*({cause})"):
        road_of(IntersectionConfig(map=path))


@pytest.mark.parametrize(
    "saved",
    [
        TOWN.encode("utf-8-sig"),
        TOWN.replace("UTF-8", "UTF-16").encode("utf-16"),
        TOWN.replace("\n", "\r\n").encode(),
        TOWN.replace("<OpenDRIVE>", '<OpenDRIVE xmlns="urn:roads"><!-- mine -->').encode(),
    ],
    ids=["mark", "utf-16", "crlf", "namespace"],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved):
    assert parse_document(saved, "map") == parse_document(TOWN, "map")


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (TOWN.encode("utf-16"), "encoding specified in XML declaration is incorrect: line 1"),
        (f"\n {TOWN}".encode(), "declaration not at start of entity: line 2"),
    ],
    ids=["utf-16 declared as utf-8", "blank line"],
)
def test_a_file_that_xml_forbids_is_refused_with_the_line_and_the_cause(saved, cause):
    with pytest.raises(InputError, match=f"map is not valid OpenDRIVE XML: .*{cause}"):
        parse_document(saved, "map")


def test_another_map_clears_the_junction_and_a_junction_needs_a_map(cli, files):
    Path("mine.yaml").write_text(f"driver: vanilla\nenv: {{map: {files['town']}, junction: 80}}")
    status, out, _ = cli("check", "mine.yaml", f"env.map={files['tee']}", "--json")
    assert (status, json.loads(out)["env"]["junction"]) == (0, None)
    status, _, err = cli("check", "vanilla", "env.junction=3")
    assert (status, "env.junction picks a junction of env.map" in err) == (2, True)
