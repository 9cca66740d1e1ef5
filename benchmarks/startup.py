"""Time the commands that should answer within a second, and a warm start, which may take five."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from runner import COMMAND

CASES = {"--help": 0, "list": 0, "-t td3_simple_v4 MARL.td3.gamma=1.5": 2}


def seconds(arguments: str, expected_status: int) -> float:
    started = time.perf_counter()
    status = subprocess.run([*COMMAND, *arguments.split()], capture_output=True).returncode
    if status != expected_status:
        sys.exit(f"{arguments} ended with status {status}")
    return time.perf_counter() - started


def to_the_first_step() -> float:
    """The message comes just before the first step. The wait after it is that step's."""
    with TemporaryDirectory() as out:
        started = time.time()
        short = "training.total_timesteps=1", "evaluation={episodes: 1, validation_episodes: 1}"
        command = [*COMMAND, "-t", "td3_simple_v4", "--out", out, *short]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
            run.stderr.readline()
            announced = time.time() - started
            run.communicate()
        spent = json.loads(Path(out, "checkpoints/td3_simple_v4/metadata.json").read_text())[
            "seconds"
        ]
    return announced + spent["acting"] + spent["simulating"]


if __name__ == "__main__":
    medians = {
        case: statistics.median(seconds(case, status) for _ in range(7))
        for case, status in CASES.items()
    }
    print("| Arguments | Median of 7 |\n|---|--:|")
    for case, median in medians.items():
        print(f"| `{case}` | {median:.2f} s |")
    warm = statistics.median([to_the_first_step() for _ in range(4)][1:])
    print(f"\nA warm start of td3_simple_v4, to the end of its first step: {warm:.1f} s")
    sys.exit(0 if max(medians.values()) <= 1 and warm <= 5 else 1)
