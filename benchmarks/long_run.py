"""Train a preset for ten times its budget, and watch its memory and its checkpoints' size.

The exit status is 1 if either grows by over 5% from the third tenth of the run to the last.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from runner import COMMAND, saving_share

from opencda_marl.config import load_config

TIMES, MOST_GROWTH = 10, 0.05


def sample(pid: int, folder: Path) -> tuple[float, float]:
    """Megabytes in memory, and in finished checkpoints."""
    resident = subprocess.run(["ps", "-o", "rss=", "-p", str(pid)], capture_output=True).stdout
    sizes = subprocess.run(["du", "-k", *folder.glob("*.pth"), "/dev/null"], capture_output=True)
    on_disk = sum(int(line.split()[0]) for line in sizes.stdout.splitlines())
    return int(resident or 0) * 1.024e-3, on_disk * 1.024e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", nargs="?", default="dqn")
    preset = parser.parse_args().preset
    budget = TIMES * load_config(preset).training.total_timesteps
    with TemporaryDirectory() as out:
        arguments = ["-t", preset, f"training.total_timesteps={budget}", "--out", out, "--json"]
        samples, folder = [], Path(out, "checkpoints", preset)
        with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                samples.append(sample(process.pid, folder))
                time.sleep(1)
        if process.returncode:
            raise RuntimeError("the run failed")
        print(
            f"{budget:,} timesteps; saving took {saving_share(Path(out), preset):.2%} of the time"
        )
    tenths = np.array([np.median(part, axis=0) for part in np.array_split(samples, TIMES)])
    for name, medians in zip(("Memory", "Checkpoints"), tenths.T, strict=True):
        print(f"{name}, MB, median of each tenth:", *(f"{value:.0f}" for value in medians))
    sys.exit(1 if (tenths[-1] > (1 + MOST_GROWTH) * tenths[2]).any() else 0)


if __name__ == "__main__":
    main()
