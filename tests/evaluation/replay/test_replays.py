import json
import re
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image, ImageSequence

from opencda_marl.evaluation import replay
from tests.helpers.runs import TINY

BUSY = ["env={rate_vph: 700, max_steps: 300}"]
DIVISION = ["experiment_division", "driver=mass_fires", "env.red=line"]
CAMPAIGN = ["campaign", "driver=nearest", "env.red=mass", "env.max_steps=400"]
COUNT_PIXELS = """([red, green, blue]) => {
  const { data } = pen.getImageData(0, 0, canvas.width, canvas.height);
  let count = 0;
  for (let at = 0; at < data.length; at += 4)
    count += data[at] == red && data[at + 1] == green && data[at + 2] == blue;
  return count;
}"""


def watched(cli, *arguments):
    status, out, err = cli("watch", *arguments, "--json")
    assert status == 0, err
    return Path(json.loads(out)["replay"])


def data_of(path):
    return json.loads(
        re.search(r'application/json">(.*?)</script>', path.read_text(), re.DOTALL)[1]
    )


def test_a_replay_is_of_the_test_episode_that_was_asked_for(cli):
    cli("-t", "vanilla", *BUSY, "evaluation.episodes=3")
    cars = pd.read_csv("metrics_history/vanilla/agents.csv").query("episode == 2")
    crashed = cars[cars["outcome"] == "collision"]
    path = watched(cli, "vanilla", *BUSY, "--episode", "2")
    assert f"{len(cars)} cars: {len(cars) - len(crashed)} got through" in path.read_text()
    ticks = (20 * (crashed["demand_s"] + crashed["trip_s"])).round()
    assert {event[0] for event in data_of(path)["events"]} == set(ticks) != set()


def test_the_player_plays_pauses_scrubs_speeds_up_and_jumps_to_a_crash(cli, visit):
    path = watched(cli, "vanilla", *BUSY)
    crashes, page = data_of(path)["events"], visit(path)
    page.wait_for_function("() => tick > 2")
    page.click("#play")
    paused = page.evaluate("tick")
    page.wait_for_timeout(100)
    assert (page.evaluate("tick"), page.inner_text("#play")) == (paused, "Play")

    def red_pixels(tick):
        page.fill("#scrub", str(tick))
        return page.evaluate(COUNT_PIXELS, [0xFF, 0x2D, 0x20])

    assert red_pixels(crashes[0][0] - 1) == 0 < red_pixels(crashes[0][0] + 1)
    assert page.inner_text("#clock") == f"{(crashes[0][0] + 1) / 20:.1f} s"
    assert page.locator("#events button").count() == len(crashes)
    jump = "() => { events.lastChild.click(); return [tick, playing]; }"
    assert page.evaluate(jump) == [crashes[-1][0] - 30, True]
    page.select_option("#speed", "4")
    assert page.evaluate(
        "() => { go(0, true); advance(drawnAt + 100); return tick; }"
    ) == pytest.approx(8)


def test_an_override_is_ringed(cli, visit):
    path = watched(cli, "vanilla+shield", *BUSY)
    frames, page = data_of(path)["frames"], visit(path)
    for overridden in (False, True):
        tick = next(at for at, cars in frames if cars and any(car[6] for car in cars) == overridden)
        page.fill("#scrub", str(tick))
        assert (page.evaluate(COUNT_PIXELS, [0xFF, 0x3D, 0xF2]) > 0) == overridden


def test_a_battle_shows_each_echelons_order_and_its_losses(cli, visit):
    path = watched(cli, *DIVISION)
    page, (tick, _, _, loss) = visit(path), data_of(path)["events"][0]
    page.fill("#scrub", "1")
    rows = [row.split() for row in page.locator("#units tr").all_inner_texts()]
    assert rows[1] == ["blue_0", "mass_fires", "→", "concentrate_fire", "100%", "100%"]
    assert rows[-1][:3] == ["red_3", "script:", "line"]
    assert page.evaluate(COUNT_PIXELS, [28, 92, 200]) > 200
    page.fill("#scrub", str(tick))
    assert (
        page.locator("#units tr", has_text="gone").first.inner_text().split()[0] == loss.split()[0]
    )


def test_recording_a_battle_does_not_change_it(cli):
    tested = json.loads(cli("-t", *DIVISION, "evaluation.episodes=1", "--json")[1])["evaluation"]
    frames = data_of(watched(cli, *DIVISION))["frames"]
    assert [tick for tick, _ in frames] == list(range(int(tested["mean_length_ticks"]) + 1))
    blue = sum(unit[4] for unit in frames[-1][1] if unit[0] < 4) / 400
    assert blue == pytest.approx(tested["blue_strength_left"], abs=0.01)


def test_a_crowded_episode_is_thinned_to_fit(cli, monkeypatch):
    monkeypatch.setattr(replay, "MAX_PAGE_BYTES", 60_000)
    path = watched(cli, "experiment_brigade", "driver=withdraw", "env={n_blue: 16, n_red: 16}")
    assert 30_000 < path.stat().st_size <= 60_000
    assert data_of(path)["frames"][-1][0] == 500


@pytest.mark.parametrize(
    "arguments",
    [
        ["vanilla", "env.max_steps=40"],
        [*DIVISION, "env.max_steps=20"],
        [*CAMPAIGN, "env.max_steps=80"],
    ],
)
def test_a_gif_moves(cli, arguments):
    with Image.open(watched(cli, *arguments, "--gif")) as gif:
        assert len({frame.tobytes() for frame in ImageSequence.Iterator(gif)}) > 9


@pytest.mark.slow
def test_gui_writes_the_replay_after_training_and_opens_it(cli, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    status, out, err = cli("-t", "td3_simple_v4", *TINY, "--name", "a&b 'c'", "--gui", "--json")
    path = Path(json.loads(out)["replay"])
    assert (status, opened) == (0, [path.resolve().as_uri()])
    assert "found no browser" in err
    assert "<h1>a&amp;b &#39;c&#39;</h1>" in path.read_text()


def test_a_campaign_shows_holders_the_score_orders_and_each_side_s_fog(cli, visit):
    path = watched(cli, *CAMPAIGN)
    tested = json.loads(cli("-t", *CAMPAIGN, "evaluation.episodes=1", "--json")[1])["evaluation"]
    page, data = visit(path), data_of(path)
    first_taken = next(event for event in data["events"] if "takes" in event[3])
    assert data["scenery"]["holders"][1][0] == first_taken[0]
    page.fill("#scrub", "400")
    assert f"Blue {tested['score']:.3f}, Red {tested['red_score']:.3f}" in page.inner_text("#score")

    page.fill("#scrub", "1")
    for viewer, hidden in (("", 0), ("blue", 8), ("red", 8)):
        page.select_option("#fog", viewer)
        assert page.locator("#units tr", has_text="unseen").count() == hidden
        assert (page.evaluate(COUNT_PIXELS, [204, 44, 40]) > 50) == (viewer != "blue")
    red_orders = [row.split()[1] for row in page.locator("#units tr").all_inner_texts()[9:]]
    assert set(red_orders) in [{letter} for letter in "ABCDE"]
