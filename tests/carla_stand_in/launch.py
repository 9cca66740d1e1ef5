"""Starting a stand-in, and reading its report."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import msgpack
import numpy as np
import shapely

ROOT = Path(__file__).parents[2]


class StandIn:
    """In a process of its own. The keywords are `faults.Faults`' and `physics.Car`'s."""

    def __init__(self, port=0, *, car=None, towns=None, **faults):
        options = {"port": port, "car": car or {}, "towns": towns or {}, "faults": faults}
        command = [sys.executable, "-m", "tests.carla_stand_in.server", json.dumps(options)]
        self.process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def report(self):
        """What it holds, and what it has been asked to do."""
        with socket.create_connection(("127.0.0.1", self.port)) as link:
            link.sendall(msgpack.packb([0, 0, "report", [[False]]]))
            return next(msgpack.Unpacker(link.makefile("rb", 0), strict_map_key=False))[3]


def lateral_errors(report, road):
    """For each car, the furthest that it was from the route that fits its trace best."""
    lines = [shapely.LineString(np.column_stack([p["x"], p["y"]])) for p in road.routes.points]
    traces = [shapely.points(np.reshape(trace, (-1, 2))) for trace in report["traces"].values()]
    return np.array(
        [
            min(shapely.distance(trace, line).max() for line in _near(lines, trace))
            for trace in traces
            if len(trace)
        ]
    )


def _near(lines, trace):
    misses = shapely.distance(trace[0], lines) + shapely.distance(trace[-1], lines)
    return np.array(lines)[misses < misses.min() + 1]
