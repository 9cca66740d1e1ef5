"""Train each echelon against the scripted Reds, and score it beside random and constant orders.

The exit status is 1 if a goal is missed.
"""

import math
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from learning import MEMORY_GOAL_GB, spread
from runner import Run, options_parser, run

from opencda_marl.config import load_config
from opencda_marl.contracts.progress import Reporter
from opencda_marl.envs.battle.constants import OPTION_NAMES, SCRIPT_NAMES
from opencda_marl.run.request import Request
from opencda_marl.run.testing import evaluate_only

# By preset and the Red that it trains against: the least share of wins there, and the most minutes.
GOALS = {
    ("experiment_mappo_2v2", "stationary"): (0.97, 4),
    ("experiment_brigade", "stationary"): (0.97, 3),
    ("experiment_division", "stationary"): (0.97, 6),
    ("experiment_brigade", "line"): (0.85, math.inf),
}
PRESETS = list(dict.fromkeys(preset for preset, _ in GOALS))


def wins(preset: str, seed: int, out: Path, *overrides: str) -> list[float]:
    """Against each script, on the seed's test battles."""
    settings = ["training=false", f"evaluation.seed={seed}", *overrides]
    configs = (load_config(preset, [*settings, f"env.red={red}"]) for red in SCRIPT_NAMES)
    results = (evaluate_only(Request(config, out), Reporter()) for config in configs)
    return [result.evaluation["win_rate"] or 0.0 for result in results]


def medians(by_seed: list[list[float]]) -> list[float]:
    return [median(column) for column in zip(*by_seed, strict=True)]


def report_baselines(preset: str, seeds: list[int], out: Path) -> None:
    scores = {
        driver: medians([wins(preset, seed, out, f"driver={driver}") for seed in seeds])
        for driver in ("random", *OPTION_NAMES)
    }
    for driver, rates in scores.items():
        print(f"| `{preset}` | `{driver}` | {' | '.join(f'{rate:.1%}' for rate in rates)} |")


def report_training(preset: str, red: str, runs: dict[int, tuple[Run, Path]]) -> bool:
    results = tuple(result for result, _ in runs.values())
    least, minutes = GOALS.get((preset, red), (0, math.inf))
    seconds = median(result.seconds for result in results)
    gigabytes = max(result.gigabytes for result in results)
    rates = medians([wins(preset, seed, out) for seed, (_, out) in runs.items()])
    cells = [f"{rate:.1%}" for rate in rates]
    cells[SCRIPT_NAMES.index(red)] = spread(results, "win_rate", ".1%")
    good = rates[SCRIPT_NAMES.index(red)] >= least
    met = good and seconds <= 60 * minutes and gigabytes <= MEMORY_GOAL_GB
    cells += [f"{seconds:.0f} s", f"{gigabytes:.2f} GB", "met" if met else "MISSED"]
    print(f"| `{preset}` | Trained against `{red}` | {' | '.join(cells)} |", flush=True)
    return met


def train(preset: str, red: str, seed: int, folder: Path, options: Any) -> tuple[Run, Path]:
    out = folder / f"{preset}-{red}-{seed}"
    return run(preset, seed, out, options.threads, f"env.red={red}"), out


def main() -> None:
    parser = options_parser(__doc__ or "")
    parser.add_argument("presets", nargs="*", default=PRESETS, help=", ".join(PRESETS))
    parser.add_argument("--reds", nargs="*", choices=SCRIPT_NAMES, help="to train against")
    options = parser.parse_args()
    cases = [
        (preset, red)
        for preset in options.presets
        for red in SCRIPT_NAMES
        if ((preset, red) in GOALS if options.reds is None else red in options.reds)
    ]
    with TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        with ThreadPoolExecutor(options.jobs) as pool:
            jobs = {
                case: {
                    seed: pool.submit(train, *case, seed, folder, options) for seed in options.seeds
                }
                for case in cases
            }
        print(f"| Preset | Blue | {' | '.join(SCRIPT_NAMES)} | Time | Memory |")
        met = [
            report_training(*case, {seed: job.result() for seed, job in by_seed.items()})
            for case, by_seed in jobs.items()
        ]
        for preset in options.presets:
            report_baselines(preset, options.seeds, Path(scratch, "baselines"))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
