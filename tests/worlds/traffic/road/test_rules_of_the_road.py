"""What a map says of the side to keep to, and which road has priority."""

import json
import re
from contextlib import closing

import pytest

from opencda_marl.errors import InputError
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.runs.traffic.outputs import road_files
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.maps import road_of
from tests.helpers import sumo_maps
from tests.helpers.maps import CROSSROADS, opendrive
from tests.helpers.traffic import PARKED

HEADER = "start_time,end_time," + ",".join(f"{a}B{t}" for a in "NSEW" for t in "LTR")


def counts(path, *volumes):
    path.write_text(f"{HEADER}\n07:00,08:00,{','.join(map(str, volumes))}\n")
    return path


def people(control, **settings):
    usual = {"automated_share": 0, "num_worlds": 1, "decision_ticks": 100, "drain_steps": 18_000}
    config = IntersectionConfig(**usual | settings, people={"control": control})
    with closing(make_world(config)) as world:
        return evaluate(world, PARKED, 1, seed=0)


def major(**settings):
    return people("two_way_stop", max_steps=100, **settings).scenario["people"].rpartition(":")[2]


def mirrored(text):
    """East and west change places, and every lane goes to the other side of its road."""
    keys = r"<geometry [^>]*?\bx|curvature|curvStart|curvEnd|\b[abcd]V|<laneOffset [^>]*?\ba"
    numbers = rf'({keys}|<lane id|cessor id|from|to)="([^"]+)"'
    text = re.sub(numbers, lambda found: f'{found[1]}="{-float(found[2]):.12g}"', text)
    text = re.sub(
        r'hdg="([^"]+)"', lambda found: f'hdg="{3.141592653589793 - float(found[1])}"', text
    )
    text = re.sub("(left|right)>", lambda found: "left>" if found[1] == "right" else "right>", text)
    return text.replace("<road ", '<road rule="LHT" ')


@pytest.mark.slow
@pytest.mark.parametrize(("control", "lanes"), [("two_way_stop", 1), ("signal", 1), ("signal", 3)])
def test_a_left_hand_map_gives_the_results_of_its_mirror(tmp_path, control, lanes):
    text = road_files(IntersectionConfig(lanes=lanes))[".xodr"]
    north, south, east, west = (10, 20, 70), (40, 10, 90), (120, 300, 0), (60, 250, 20)
    results = []
    for name, content, volumes in (
        ("right", text, (*north, *south, *east, *west)),
        ("left", mirrored(text), (*north[::-1], *south[::-1], *west[::-1], *east[::-1])),
    ):
        (path := tmp_path / f"{name}.xodr").write_text(content)
        assert road_of(IntersectionConfig(map=path)).site.keeps_left == (name == "left")
        demand = counts(tmp_path / f"{name}.csv", *volumes)
        results.append(people(control, map=path, counts=demand).summary["mean_delay_s"])
    assert results[1] == pytest.approx(results[0], rel=0.01)


@pytest.mark.sumo
def test_sumos_side_is_its_attribute_and_survives_an_export(tmp_path):
    path = sumo_maps.crossroads(tmp_path, "--lefthand")
    exported = road_files(IntersectionConfig(map=path))[".net.xml"]
    (again := tmp_path / "again.net.xml").write_text(exported)
    (unsaid := tmp_path / "unsaid.net.xml").write_text(
        path.read_text().replace('lefthand="true"', "")
    )
    roads = [road_of(IntersectionConfig(map=each)) for each in (path, again, unsaid)]
    assert [road.site.keeps_left for road in roads] == [True, True, False]
    found = people("signal", map=path, simulator="sumo", max_steps=600).summary
    assert found["success_rate"] == 1


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "east+west"),
        (
            {"flows": [{"direction": "north", "rate_vph": 301}, {"direction": "east"}]},
            "north+south",
        ),
        ({"flows": [{"direction": "north"}, {"direction": "east", "rate_vph": 300}]}, "east+west"),
        (
            {"lanes": {"north": ["LT", "TR"], "south": ["LTR"], "east": ["LTR"], "west": ["LTR"]}},
            "north+south",
        ),
        ({"lanes": {"north": ["LT"], "south": ["TR"], "east": ["L", "L", "R"]}}, "north+south"),
    ],
)
def test_the_major_road_is_the_through_road_or_the_busier_one(settings, expected):
    assert major(**settings) == expected


@pytest.mark.slow
@pytest.mark.interop
def test_counts_choose_the_major_road_and_the_result_names_it(cli, tmp_path):
    counts(tmp_path / "counts.csv", *(30, 450, 30) * 2, *(15, 20, 15) * 2)
    command = "-t", "people_two_way_stop", "env.counts=counts.csv", "env.lanes=1"
    command += ("env.simulator=embedded",)
    found = json.loads(cli(*command, "evaluation.episodes=1", "--json")[1])
    assert found["evaluation"]["major_road"] == "north+south"
    assert found["evaluation"]["movements"]["north_straight"]["mean_delay_s"] < 3
    assert found["scenario"]["people"] == "two_way_stop,major:north+south"


@pytest.mark.sumo
@pytest.mark.parametrize("kind", ["priority", "priority_stop", "traffic_light"])
@pytest.mark.parametrize("arms", [("north", "south"), ("east", "north")])
def test_sumos_priority_road_comes_before_the_demand(tmp_path, kind, arms):
    nodes, edges = sumo_maps.arms_to(dict.fromkeys(sumo_maps.PLACES, "centre"))
    ranked = {
        name: (start, end, f'priority="{5 if name.endswith(arms) else 1}"')
        for name, (start, end, _) in edges.items()
    }
    path = sumo_maps.network(
        tmp_path, nodes | {"centre": 0j}, ranked, f"--default.junctions.type={kind}"
    )
    assert major(map=path, flows=[{"direction": "west"}]) == "+".join(arms)


@pytest.mark.sumo
def test_between_sumos_equal_roads_the_demand_decides(tmp_path):
    path = sumo_maps.crossroads(tmp_path)
    found = [major(map=path, flows=[{"direction": arm}]) for arm in ("west", "north")]
    assert found == ["east+west", "north+south"]


def test_opendrives_priorities_come_before_the_demand(tmp_path):
    # The connecting roads 4 to 6 come from the east, 7 to 9 from the north, and so on.
    pairs = (8, 5), (8, 11), (14, 5), (14, 11), (5, 12)
    ranks = "".join(f'<priority high="{high}" low="{low}"/>' for high, low in pairs)
    text = opendrive((99, 0j, CROSSROADS)).replace("</junction>", f"{ranks}</junction>")
    (path := tmp_path / "map.xodr").write_text(text)
    assert major(map=path, flows=[{"direction": "west"}]) == "north+south"


def test_a_place_far_along_a_road_is_refused(tmp_path):
    text = opendrive((99, 0j, CROSSROADS)).replace('<geometry s="0"', '<geometry s="1e18"', 1)
    (path := tmp_path / "map.xodr").write_text(text)
    with pytest.raises(InputError, match=r"road 0 has s=1e\+18"):
        road_of(IntersectionConfig(map=path))
