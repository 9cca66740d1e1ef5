"""Ours beside its peers, taking turns so that both meet the same machine.

python benchmarks/peers.py [simulators] [equal] [race] [--algorithms td3 sac dqn ppo]
"""

import sys
from pathlib import Path
from statistics import median
from typing import Any

from runner import measured_command, options_parser

JOBS = [sys.executable, str(Path(__file__).with_name("peer_jobs.py"))]
LIBSUMO_GOAL, RACE_GOAL = 40, 3
Results = list[dict[str, Any]]


def in_turns(jobs: list[tuple[str, str]], options: Any) -> list[Results]:
    """For each job, a result for each seed."""

    def once(job: tuple[str, str], seed: int) -> dict[str, Any]:
        found, _, gigabytes = measured_command([*JOBS, *job, str(seed)], options.threads)
        return found | {"gigabytes": gigabytes}

    return list(
        map(list, zip(*([once(job, seed) for job in jobs] for seed in options.seeds), strict=True))
    )


def spread(values: list[float | None], style: str) -> str:
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return f"{len(values) - len(known)} of {len(values)} never"
    ends = f" ({min(known):{style}} to {max(known):{style}})" if len(known) > 1 else ""
    return f"{median(known):{style}}{ends}"


def column(results: Results, key: str) -> list[Any]:
    return [result[key] for result in results]


def ratios(above: Results, below: Results, key: str) -> list[Any]:
    return [a[key] and b[key] and a[key] / b[key] for a, b in zip(above, below, strict=True)]


def memory(*sides: Results) -> str:
    return " / ".join(f"{max(column(side, 'gigabytes')):.2f}" for side in sides) + " GB"


def simulators(options: Any) -> bool:
    jobs = {
        "Embedded: evaluating `vanilla`": ("embedded", "plain"),
        "The same, with a learner's features too": ("embedded", "observed"),
        "libsumo": ("libsumo", "-"),
        "highway-env": ("highway_env", "-"),
    }
    found = dict(zip(jobs, in_turns(list(jobs.values()), options), strict=True))
    print("| Simulator | Vehicle-ticks a second | Times libsumo's | Memory |\n|---|--:|--:|--:|")
    for label, results in found.items():
        against = spread(ratios(results, found["libsumo"], "rate"), ".3g")
        print(
            f"| {label} | {spread(column(results, 'rate'), ',.0f')} | {against} | "
            f"{memory(results)} |"
        )
    print("\nThe embedded simulator models far less than SUMO does.\n", flush=True)
    return median(ratios(next(iter(found.values())), found["libsumo"], "rate")) >= LIBSUMO_GOAL


def equal(options: Any) -> bool:
    print(
        "| Equal work | Ours, s | SB3, s | Speed-up | Memory, ours / SB3 |\n|---|--:|--:|--:|--:|"
    )
    for algorithm in options.algorithms:
        ours, theirs = in_turns([("our_equal", algorithm), ("sb3_equal", algorithm)], options)
        times = " | ".join(spread(column(side, "seconds"), ".1f") for side in (ours, theirs))
        faster = spread(ratios(theirs, ours, "seconds"), ".1f")
        print(f"| {algorithm.upper()} | {times} | {faster} | {memory(ours, theirs)} |", flush=True)
    return True


def race(options: Any) -> bool:
    met = True
    print(
        "\n| Algorithm | Ours, s | SB3, s | Speed-up | Speed-up to the goal | Our return | "
        "SB3's best | Memory, ours / SB3 |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for algorithm in options.algorithms:
        ours, theirs = in_turns([("our_race", algorithm), ("sb3_race", algorithm)], options)
        times, returns = (
            " | ".join(spread(column(side, key), ".0f") for side in (ours, theirs))
            for key in ("seconds", "return")
        )
        faster = " | ".join(
            spread(ratios(theirs, ours, key), ".1f") for key in ("seconds", "reached")
        )
        print(
            f"| {algorithm.upper()} | {times} | {faster} | {returns} | {memory(ours, theirs)} |",
            flush=True,
        )
        if algorithm in ("td3", "sac"):
            met &= (
                median(ratios(theirs, ours, "seconds")) >= RACE_GOAL
                and median(column(ours, "return")) >= -200
            )
    return met


def main() -> int:
    parts = {"simulators": simulators, "equal": equal, "race": race}
    parser = options_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--algorithms", nargs="+", default=["td3", "sac", "dqn", "ppo"])
    options = parser.parse_args()
    met = [parts[part](options) for part in options.parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
