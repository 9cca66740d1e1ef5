"""A stand-in for a CARLA server, on loopback, that the real client library can drive.

It proves our calls, controllers and clean-up. It says nothing of CARLA's own physics.
"""

import json
import socket
import subprocess
import sys
from pathlib import Path

import msgpack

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
