import gc
import os
import shutil

# The tests' networks are tiny, and waiting threads slow a busy machine. Subprocesses inherit this,
# as they must: the number of threads shows in the last digits of a result.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["NUMBA_NUM_THREADS"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import pytest
from hypothesis import settings

from opencda_marl.cli.app import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=35)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.helpers")

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# While one worker compiles the traffic kernels, the next has work that needs none of them, and
# finds them cached later. The long files follow, so that no worker ends on one alone.
RUN_FIRST = (
    "tests/worlds/traffic/people/test_people.py",
    "tests/worlds/wargames/",
    "tests/worlds/external/",
    "tests/config/",
    "tests/runs/",
    "tests/test_api.py",
    "tests/storage/",
)


def pytest_configure(config):
    config.option.loadscopereorder = False  # or xdist starts with the files that hold most tests


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spares the garbage collector from walking through torch and the other imports."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)  # before tests are selected by their markers
def pytest_collection_modifyitems(items):
    """Orders the tests, and adds the markers that follow from a fixture or from `slow_unless`."""
    items.sort(key=lambda item: [item.nodeid.startswith(path) for path in RUN_FIRST], reverse=True)
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("browser")
        for quick in item.iter_markers("slow_unless"):
            if any(item.callspec.params[name] not in quick.kwargs[name] for name in quick.kwargs):
                item.add_marker("slow")


@pytest.fixture(scope="session")
def road():
    from opencda_marl.worlds.traffic.road.road_map import default_map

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
def _blank_charts(request, monkeypatch):
    """A report's charts take seconds to draw, so they are blank unless the test is marked `charts`.

    evaluation/reports/test_every_report.py draws each kind of report.
    """
    if not request.node.get_closest_marker("charts"):
        monkeypatch.setattr("opencda_marl.evaluation.reports.report.drawn", lambda *_: b"<svg/>")
        monkeypatch.setattr("opencda_marl.runs.compare.report_files.column_pdfs", lambda chart: ())


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """Only the tests of durability need `fsync`, and they put their own in its place."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def in_process_workers(monkeypatch):
    from tests.helpers.workers import InThisProcess

    monkeypatch.setattr("opencda_marl.runs.sweep.local._Processes", InThisProcess)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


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
