import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from opencda_marl.config import resolve
from opencda_marl.contracts.world import Episode
from opencda_marl.errors import ConfigError
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.maps import road_of
from opencda_marl.worlds.traffic.reports.study.service import level_of_service, service_of
from tests.helpers.traffic import play

EXAMPLE = Path(__file__).parents[5] / "examples" / "counts.csv"


@pytest.mark.parametrize(
    ("delay_s", "without", "with_signal"),
    [
        (0, "A", "A"),
        (10, "A", "A"),
        (10.1, "B", "B"),
        (20, "C", "B"),
        (50, "E", "D"),
        (50.1, "F", "D"),
        (80.1, "F", "F"),
    ],
)
def test_levels_of_service(delay_s, without, with_signal):
    assert (level_of_service(delay_s, False), level_of_service(delay_s, True)) == (
        without,
        with_signal,
    )


def test_queues_and_delays_of_a_case_worked_by_hand():
    # In lane 0, three cars are queued together from 20 s to 30 s, and the last of them until 40 s.
    # In lane 1, one car is queued for 4 of the 100 s, and another crashes.
    cars = {
        "movement": np.array(["north left"] * 2 + ["north straight", "east right", "east right"]),
        "entry_lane": np.array([0, 0, 0, 1, 1]),
        "demand_s": np.array([5.0, 10, 15, 50, 60]),
        "crossed_s": np.array([30.0, 35, 40, 59, 65]),
        "delay_s": np.array([20.0, 20, 20, 4, np.nan]),
    }
    service = service_of([Episode(0, {"arrivals_s": 100}, agents=cars)] * 2, signal=False)
    assert service.movements == {
        "north_left": {"vehicles": 4, "mean_delay_s": 20, "los": "C", "queue_95_m": 19.8},
        "north_straight": {"vehicles": 2, "mean_delay_s": 20, "los": "C", "queue_95_m": 19.8},
        "east_right": {"vehicles": 4, "mean_delay_s": 4, "los": "A", "queue_95_m": 0},
    }
    assert service.rows["all", "all"]["mean_delay_s"] == 16
    assert service.queues_m["north"][[9, 12, 17, 25, 32, 37, 41]] / 6.6 == pytest.approx(
        [0, 1, 2, 3, 2, 1, 0]
    )


def test_a_queue_includes_the_cars_beyond_the_map(cli):
    flows = "env.flows=[{direction: east, turn: left, rate_vph: 3000}]"
    status, out, err = cli(
        "-t",
        "all_way_stop",
        flows,
        "env.max_steps=1200",
        "env.drain_steps=3000",
        "evaluation.episodes=1",
        "--json",
    )
    assert status == 0, err
    ((name, found),) = json.loads(out)["evaluation"]["movements"].items()
    assert (name, found["queue_95_m"] > 100) == ("east_left", True)


def test_the_compass_changes_names_and_nothing_else():
    carla, geographic = (
        road_of(IntersectionConfig(compass=name)) for name in ("carla", "geographic")
    )
    assert carla.routes.points.tobytes() == geographic.routes.points.tobytes()
    route = geographic.movements.tolist().index("north right")
    assert (carla.movements[route], geographic.routes.points["x"][route, 200] < -20) == (
        "south right",
        True,
    )
    flows = [[{"direction": arm}, {"direction": "east"}] for arm in ("south", "north")]
    assert play("vanilla", flows=flows[0], compass="carla") == play("vanilla", flows=flows[1])


def test_each_arm_has_its_own_lanes_and_three_arms_make_a_t():
    lanes = {"north": ["l", "LR"], "east": ["LTR"], "west": ["L", "T", "T"]}
    road = road_of(IntersectionConfig(lanes=lanes, compass="geographic"))
    assert sorted(road.route_names[road.routes.table["dedicated"]]) == [
        *("east_1_right_2", "east_1_straight_1"),
        *("north_1_left_1", "north_2_left_2", "north_2_right_3"),
        *("west_1_left_1", "west_2_straight_1", "west_3_straight_2"),
    ]
    assert (
        play("reservation", lanes=lanes, compass="geographic", lane_choice="any")["success_rate"]
        == 1
    )
    usual = road_of(
        IntersectionConfig(lanes=dict.fromkeys(("north", "east", "south", "west"), ("LT", "TR")))
    )
    assert (
        usual.routes.points.tobytes()
        == road_of(IntersectionConfig(lanes=2)).routes.points.tobytes()
    )


@pytest.mark.parametrize(
    ("lanes", "message"),
    [
        ("4", "env.lanes must be 1, 2 or 3"),
        ("{north: [L], east: [T]}", "env.lanes needs three or four arms"),
        (
            "{north: [R, L], east: [T], west: [T]}",
            "the lanes R and L for north, whose turns would cross",
        ),
        ("{north: [X], east: [T], west: [T]}", "has the lane 'X' for north"),
        ("{up: [L], east: [T], west: [T]}", "has the arm 'up'"),
        (
            "{north: [T], east: [T], west: [T]}",
            "a lane from the north that leads only to the missing south arm",
        ),
    ],
)
def test_lanes_that_cannot_be_built_are_refused(lanes, message):
    with pytest.raises(ConfigError, match=message):
        resolve("vanilla", [f"env.lanes={lanes}"])


@pytest.mark.slow
def test_a_sites_name_stays_text_in_the_report_and_its_tables(cli):
    site = "=1+1 <b>$x$"
    Path("counts.csv").write_text(EXAMPLE.read_text().replace("Mill Road / Station Road", site))
    coarse = "env.tick_s=0.1", "env.decision_ticks=100", "evaluation.episodes=1"
    status, out, err = cli("compare", "people_signal", "env.counts=counts.csv", *coarse, "--json")
    assert status == 0, err
    found = json.loads(out)
    page, table = (
        Path(found["report"]).read_text(),
        pd.read_csv(Path(found["csv"]).with_suffix(".movements.csv")),
    )
    assert ("=1+1 &lt;b&gt;$x$" in page, site in page) == (True, False)
    assert set(table["site"]) == {f"'{site}"}
    whole = table.query("arm == 'all'").iloc[0]
    peak = pd.read_csv(EXAMPLE, skiprows=1).iloc[:, 3:].sum(axis=1).rolling(4).sum().max()
    evaluation = found["rows"][0]["evaluation"]
    assert (whole["vehicles"], whole["mean_delay_s"]) == pytest.approx(
        (peak, evaluation["mean_delay_s"])
    )
    assert whole["los"] == level_of_service(whole["mean_delay_s"], signal=True)
