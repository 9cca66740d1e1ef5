"""Time the commands that should answer at once. The exit status is 1 if one takes over a second."""

import statistics
import subprocess
import sys
import time

from runner import COMMAND

CASES = {"--help": 0, "list": 0, "-t td3_simple_v4 MARL.td3.gamma=1.5": 2}


def seconds(arguments: str, expected_status: int) -> float:
    started = time.perf_counter()
    status = subprocess.run([*COMMAND, *arguments.split()], capture_output=True).returncode
    if status != expected_status:
        sys.exit(f"{arguments} ended with status {status}")
    return time.perf_counter() - started


if __name__ == "__main__":
    medians = {
        case: statistics.median(seconds(case, status) for _ in range(7))
        for case, status in CASES.items()
    }
    print("| Arguments | Median of 7 |\n|---|--:|")
    for case, median in medians.items():
        print(f"| `{case}` | {median:.2f} s |")
    sys.exit(0 if max(medians.values()) <= 1 else 1)
