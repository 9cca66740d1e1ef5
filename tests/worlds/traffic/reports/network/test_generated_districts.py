import json
import re
from pathlib import Path

import pytest

from opencda_marl.worlds.traffic.road.network.generated import APART_M

STREETS = "env={map: streets, max_steps: 400}"


def data_of(path):
    return json.loads(re.search(r'json">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


@pytest.mark.slow
def test_a_comparison_links_the_replays_that_watch_writes_each_of_its_own_district(cli):
    only_once = "--against", "env.rate_vph=100"
    out = cli("compare", "behavior", STREETS, "evaluation.episodes=4", *only_once, "--json")[1]
    report = Path(json.loads(out)["report"])
    links = re.findall('<a href="([^"]*)"', report.read_text(encoding="utf-8"))
    linked = [data_of(report.parent / link) for link in links]
    assert len({tuple(each["extent"]) for each in linked}) == 3
    assert max(side for each in linked for side in each["extent"]) < APART_M / 2
    out = cli("watch", "behavior", STREETS, "--episode", "2", "--json")[1]
    assert data_of(Path(json.loads(out)["replay"])) == linked[2]


@pytest.mark.slow
@pytest.mark.charts
def test_districts_without_traffic_have_maps_too(cli):
    empty = STREETS, "env.rate_vph=0", "evaluation.episodes=1", "--against", "env.rate_vph=100"
    status, _, err = cli("compare", "behavior", *empty)
    assert status == 0, err


def test_export_refuses_generated_streets(cli):
    status, _, err = cli("export", "env.map=streets")
    assert (status, "writes a single junction" in err) == (2, True)
