"""Picks one junction of an OpenDRIVE map, and samples its lanes with CARLA's map library."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from opencda_marl.envs.traffic.road.opendrive.centre_lines import centre_lines
from opencda_marl.envs.traffic.road.opendrive.document import Document
from opencda_marl.envs.traffic.road.routes import CentreLine, Site
from opencda_marl.errors import InputError
from opencda_marl.extras import missing_extra

SURVEY = Path(__file__).parents[2] / "simulators" / "carla" / "survey.py"
PATIENCE_S = 120
MOST_LISTED = 60


def read_junction(document: Document, junction: int | str | None) -> tuple[list[CentreLine], Site]:
    """With no id, the map's only junction."""
    number = document.junctions.get(str(junction).strip())
    survey = _survey(document, number)
    usable = {
        name: found
        for name, number in document.junctions.items()
        if (found := survey["junctions"].get(str(number)))
    }
    if not usable:
        raise InputError(f"{document.source} has no junction that cars can drive through")
    if junction is None and len(usable) > 1:
        problem = f"has {len(usable)} junctions"
    elif junction is not None and str(junction).strip() not in usable:
        problem = f"has no junction {junction}" + " that cars can drive through" * bool(number)
    elif not survey["ways"]:
        raise InputError(f"{document.source}: no lane of the junction leads to a road")
    else:
        lines, centre, height = centre_lines(survey["ways"])
        return lines, Site(centre + document.shift, height, document.text, document.shift)
    raise InputError(
        f"{document.source} {problem}; choose one with env.junction=ID:\n"
        + _listing(usable, document.shift)
    )


def _listing(junctions: dict[str, Any], shift: complex) -> str:
    rows = []
    for name, found in list(junctions.items())[:MOST_LISTED]:
        place = complex(*np.mean(found["places"], axis=0)[:2]) + shift
        rows.append(f"  {name}: {found['arms']} arms, at x {place.real:.0f}, y {place.imag:.0f}")
    rest = list(junctions)[MOST_LISTED:]
    return "\n".join(rows + [f"  and {', '.join(rest)}"] * bool(rest))


def _survey(document: Document, junction: int | None) -> dict[str, Any]:
    if find_spec("carla") is None:
        raise missing_extra("carla", "env.map", "No module named 'carla'")
    with TemporaryDirectory() as folder:
        given, answer = Path(folder, "map.xodr"), Path(folder, "survey.json")
        given.write_text(document.text, "utf-8")
        command = [sys.executable, "-P", str(SURVEY), str(given), str(answer)]
        command += [] if junction is None else [str(junction)]
        try:
            done = subprocess.run(command, capture_output=True, timeout=PATIENCE_S, check=False)
        except subprocess.TimeoutExpired as error:
            raise InputError(
                f"{document.source} is broken: CARLA had not read it after {PATIENCE_S} s"
            ) from error
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().splitlines() or ["it crashed"]
            raise InputError(f"{document.source} is broken: CARLA cannot read it ({said[-1]})")
        survey = json.loads(answer.read_text())
    if "missing" in survey:
        raise missing_extra("carla", "env.map", survey["missing"])
    return survey
