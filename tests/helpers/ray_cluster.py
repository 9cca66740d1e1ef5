"""A real Ray cluster of two nodes that listens on loopback alone, and contacts nobody."""

import os
import secrets
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[2]


@contextmanager
def two_nodes():
    """Gives its address, and the environment that a driver needs. The head runs no tasks."""
    with TemporaryDirectory(prefix="ray") as home:  # short, since it holds sockets
        # Without this file the head asks clouds' metadata services where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = os.environ | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "PYTHONPATH": str(ROOT),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # which means loopback, on Linux too
            "RAY_worker_niceness": "0",  # or the other tests would starve its workers
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, __file__], env=environment, **pipes) as nodes:
            yield nodes.stdout.readline().strip(), environment


if __name__ == "__main__":
    from ray.cluster_utils import Cluster

    cluster, small = Cluster(), {"object_store_memory": 80 * 2**20, "num_gpus": 0}
    try:
        cluster.add_node(num_cpus=0, include_dashboard=False, **small)
        cluster.add_node(num_cpus=2, **small)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
