import gc
import os
import shutil
from types import SimpleNamespace

# The tests' networks are tiny, and waiting threads slow a busy machine. Subprocesses inherit this,
# as they must: the number of threads shows in the last digits of a result.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["NUMBA_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

from opencda_marl.cli.app import main
from opencda_marl.worlds.traffic.road.road_map import default_map

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=35)
settings.load_profile("seeded")

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
DRAWING_CHARTS = "test_compare.py", "test_for_a_paper.py", "test_study.py", "test_campaign_runs.py"
# While one worker compiles the traffic kernels, the next has work that needs none of them, and
# finds them cached later. The long files follow, so that no worker ends on one alone.
RUN_FIRST = (
    "tests/worlds/traffic/test_people.py",
    "tests/worlds/wargames/battle/",
    "tests/worlds/wargames/campaign/",
    "tests/runs/test_campaign_runs.py",
    "tests/runs/sweep/",
    "tests/test_api.py",
    "tests/runs/",
    "tests/storage/",
)


def pytest_configure(config):
    config.option.loadscopereorder = False  # or xdist starts with the files that hold most tests


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [item.nodeid.startswith(path) for path in RUN_FIRST], reverse=True)


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all of torch


@pytest.fixture(scope="session")
def road():
    return default_map()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder; gives the status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as leaving:
            main(arguments)
        return leaving.value.code, *capsys.readouterr()

    return call


@pytest.fixture(autouse=True)
def _charts_only_where_they_are_tested(request, monkeypatch):
    """They take seconds for each report."""
    if request.path.name not in DRAWING_CHARTS:
        monkeypatch.setattr("opencda_marl.evaluation.reports.report.drawn", lambda *_: b"<svg/>")
    if request.path.name != "test_for_a_paper.py":
        monkeypatch.setattr("opencda_marl.runs.compare.report_files.column_pdfs", lambda chart: ())


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """No test cuts the power. Those of durability put their own in its place."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def forked_workers(monkeypatch):
    from tests.helpers.processes import ForkedWorker

    stand_in = SimpleNamespace(Popen=ForkedWorker, PIPE=None)
    monkeypatch.setattr("opencda_marl.runs.sweep.local.subprocess", stand_in)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a file with the network off. Any error, or request for another file, fails the test."""
    context, problems = browser.new_context(offline=True), []

    def open_page(path):
        page, address = context.new_page(), path.resolve().as_uri()
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message))
        page.on("request", lambda r: r.url.startswith((address, "data:")) or problems.append(r))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert problems == []
