"""A crossroads with its centre at (120, 120). Its signal is red from the west for 45 s."""

import base64
import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image, ImageSequence

from tests.helpers.runs import TINY
from tests.helpers.sumo_maps import crossroads

pytestmark = [pytest.mark.slow, pytest.mark.sumo]

WEST, SOUTH = "from_west to_east", "from_south to_north"
TYPES = (
    '<vType id="car" sigma="0" speedDev="0"/><vType id="bus" vClass="bus" length="12" width="2.5"/>'
    '<vType id="blind" sigma="0" speedDev="0" jmDriveAfterRedTime="99" jmIgnoreFoeProb="1" '
    'jmIgnoreFoeSpeed="99" jmIgnoreJunctionFoeProb="1"/>'
)
# Without the signal, the first two meet in the middle.
TRIPS = {"west": (0, "car", WEST), "south": (0, "car", SOUTH), "bus": (20, "bus", SOUTH)}


def scenario(trips=TRIPS, options=""):
    crossroads(Path(), "--tls.set=cluster_1_2")
    vehicles = "".join(
        f'<vehicle id="{name}" depart="{at}" type="{kind}"><route edges="{edges}"/></vehicle>'
        for name, (at, kind, edges) in trips.items()
    )
    Path("a.rou.xml").write_text(f"<routes>{TYPES}{vehicles}</routes>")
    Path("a.sumocfg").write_text(
        '<configuration><net-file value="map.net.xml"/><route-files value="a.rou.xml"/>'
        f'<begin value="0"/><end value="30"/>{options}</configuration>'
    )
    return "env.map=a.sumocfg"


def result_of(cli, *arguments):
    status, out, err = cli(*arguments, "--json")
    assert status == 0, err
    return json.loads(out)


def map_of(result):
    folder = Path(result["report"]).with_suffix("")
    return pd.read_csv(folder / "where-time-is-lost-and-cars-crash.csv").set_index(["name", "what"])


@pytest.mark.parametrize("simulator", ["sumo", "embedded"])
def test_the_map_has_the_wait_at_the_signal_and_the_crash_without_it(cli, simulator):
    result = result_of(cli, "compare", "sumo", "vanilla", scenario(), f"env.simulator={simulator}")
    assert list(pd.read_csv(result["csv"])["simulator"]) == ["sumo", simulator]
    rows = map_of(result).sort_index()
    for row, uncrashed in zip(result["rows"], (3, 1), strict=True):
        lost_s = rows.loc[row["name"], "lost_s"]["value"].sum()
        assert lost_s == pytest.approx(uncrashed * row["evaluation"]["mean_delay_s"], abs=0.05)
    worst = rows.loc["sumo"].sort_values("value").iloc[-1]
    assert (worst["x_m"], worst["y_m"]) == pytest.approx((109.3, 118.4), abs=1)
    assert worst["value"] > 30
    (crash,) = rows.loc[[("vanilla", "crashed_vehicles")]].itertuples()
    assert (crash.x_m, crash.y_m, crash.value) == pytest.approx((120, 117, 2), abs=2.5)


def test_a_crash_of_sumos_drivers_is_mapped_and_names_stay_text(cli, visit):
    trips = {"west": (0, "blind", WEST), "süd#1": (0, "blind", SOUTH)}
    checked = scenario(trips, '<collision.check-junctions value="true"/><step-length value="0.1"/>')
    result = result_of(cli, "compare", "sumo", checked, "--label", "sumo=<i>ours</i>")
    (crash,) = map_of(result).itertuples()
    assert (crash.x_m, crash.y_m, crash.value) == pytest.approx((120, 120, 2), abs=8)
    page = visit(Path(result["report"]))
    assert "Hard braking" not in page.inner_text("body")
    link = page.get_by_role("link", name="<i>ours</i>").get_attribute("href")
    replay = visit(Path(result["report"]).parent / link)
    assert replay.inner_text("h1") == "<i>ours</i>"
    assert "west and süd#1" in replay.inner_text("#events")


def test_vehicles_that_never_enter_lose_their_time_at_the_entry(cli):
    Path("red.add.xml").write_text(
        '<additional><tlLogic id="cluster_1_2" programID="red" type="static">'
        f'<phase duration="9999" state="{"r" * 16}"/></tlLogic></additional>'
    )
    options = '<additional-files value="red.add.xml"/><time-to-teleport value="-1"/>'
    jam = scenario({f"car{n}": (n, "car", WEST) for n in range(25)}, options)
    result = result_of(cli, "compare", "sumo", jam)
    rows, (row,) = map_of(result), result["rows"]
    assert rows["value"].sum() == pytest.approx(25 * row["evaluation"]["mean_delay_s"], abs=0.05)
    assert rows.sort_values("value")["x_m"].iloc[-1] < 5


@pytest.mark.charts
def test_the_report_draws_each_policy_and_has_nothing_of_a_single_junction(cli):
    report = Path(result_of(cli, "compare", "sumo", "streets", scenario())["report"])
    text = report.read_text(encoding="utf-8")
    (svg,) = (base64.b64decode(each).decode() for each in re.findall('base64,([^"]*)"', text))
    assert svg.count("of 3 vehicles crashed") == 2
    assert len(list(report.with_suffix("").glob("where-*.pdf"))) == 2
    assert not re.search(
        "Shield|Decision ticks|movement|not established", re.sub("<img [^>]*>", "", text)
    )
    assert "Mean delay" in text.partition("</table>")[0]


def test_the_replay_has_each_vehicle_where_sumo_had_it(cli, visit):
    page = visit(Path(result_of(cli, "watch", "sumo", scenario())["replay"]))
    page.evaluate("() => world.ready")
    west, bus = page.evaluate("() => world.vehiclesAt(25 * 20)")
    # Places are from the plan's corner, which is at (-15, -15).
    assert (west["x"], west["y"], west["kmh"]) == pytest.approx((124.3, 133.4, 0), abs=0.2)
    assert (bus["x"], bus["heading"]) == pytest.approx((136.6, 1.57), abs=0.1)
    assert page.evaluate("id => replay.scenery.lengths[id]", bus["id"]) == 12
    page.fill("#scrub", str(25 * 20))
    assert page.inner_text("#clock") == "00:00:25"
    assert page.inner_text("#census") == "On the road: 2. Standing: 1."


def test_the_replay_pans_and_zooms_by_mouse_touch_and_keyboard(cli, visit):
    page = visit(Path(result_of(cli, "watch", "vanilla", scenario())["replay"]))
    box = page.locator("#view").bounding_box()
    x, y = round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)
    metres = 270 / box["height"]  # in a pixel, with all in view

    def shows(east, north, zoom):
        view = page.evaluate("() => new Promise((done) => setTimeout(done, 100, camera.view))")
        assert (view["x"] - 135, view["y"] - 135) == pytest.approx((east, north), abs=0.5)
        assert view["zoom"] == pytest.approx(zoom)

    page.mouse.move(x + 90, y)
    page.mouse.wheel(0, -100)
    shows(30 * metres, 0, 1.5)  # the place under the pointer stays there
    page.mouse.down()
    page.mouse.move(x + 135, y + 60)
    page.mouse.up()
    shows(0, 40 * metres, 1.5)
    for key in "0d+":
        page.keyboard.press(key)
    shows(80 * metres, 0, 1.5)
    page.click("#fit")
    touch = page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", [-40, 40]), ("touchMove", [-80, 80]), ("touchEnd", [])):
        points = [{"x": x + each, "y": y} for each in apart]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    shows(0, 0, 2)
    page.click("#events button")
    _, crash_x, crash_y, _ = page.evaluate("replay.events[0]")
    shows(crash_x - 135, crash_y - 135, 3)


@pytest.mark.parametrize("driver", ["sumo", "vanilla"])
def test_a_gif_moves(cli, driver):
    with Image.open(result_of(cli, "watch", driver, scenario(), "--gif")["replay"]) as gif:
        assert len({frame.tobytes() for frame in ImageSequence.Iterator(gif)}) > 9


def test_export_takes_the_only_junction_of_a_scenario(cli):
    assert Path(result_of(cli, "export", scenario())["sumo"]).is_file()


def test_the_commands_that_a_test_suggests_stay_on_its_network(cli):
    assert cli("-t", "mappo", *TINY, "MARL.algorithm=mappo", "env.cues=map")[0] == 0
    out = cli("-t", "mappo", "training=false", scenario())[1]
    commands = re.findall(r" ((?:-t|compare|watch) mappo .*)", out)
    assert ["env.map=a.sumocfg" in command for command in commands] == [True] * 4
    assert [cli(*shlex.split(command))[0] for command in commands] == [0] * 4
