"""Compare `mappo_guided` with the rule-based drivers at 300 vph, and time that comparison.

The exit status is 1 if a goal is missed.
"""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from runner import measured, options_parser, run

from opencda_marl.contracts.progress import Reporter
from opencda_marl.run.naming import request_to_test
from opencda_marl.run.testing import evaluate_only

DRIVERS = ("vanilla", "behavior", "rule_based", "traffic_light", "all_way_stop", "reservation")
TIMED = ("mappo_guided+shield", *(name for name in DRIVERS if name != "behavior"))
OTHERS = ("mappo_guided", "vanilla+shield", "behavior")
MOST_SECONDS, MOST_GB = 120, 2


def main() -> None:
    options = options_parser(__doc__).parse_args()
    results: dict[tuple[str, str], list[dict]] = {}
    costs = []
    with TemporaryDirectory() as scratch:
        for seed in options.seeds:
            out = (options.keep or Path(scratch)) / f"mappo_guided-{seed}"
            if not (out / "checkpoints" / "mappo_guided" / "best_checkpoint.pth").exists():
                run("mappo_guided", seed, out, options.threads)
            if not costs:
                costs = measured(["compare", *TIMED], out, options.threads, own_cache=False)[1:]
                print("Six controllers over six demands: {:.0f} s, {:.2f} GB".format(*costs))
            for name in (*TIMED, *OTHERS):
                for lanes in ("dedicated", "any"):
                    results.setdefault((name, lanes), []).append(test(name, lanes, seed, out))

    def typical(name: str, metric: str, lanes: str = "dedicated") -> float:
        return median(evaluation[metric] for evaluation in results[name, lanes])

    for name in sorted({name for name, _ in results}):
        cells = (
            f"{typical(name, 'success_rate', lanes):.2%} | "
            f"{typical(name, 'mean_delay_s', lanes):.2f} s"
            + (f" | {typical(name, 'intervention_rate', lanes):.2%}" if "+" in name else " |")
            for lanes in ("dedicated", "any")
        )
        print(f"| `{name}` | {' | '.join(cells)} |")
    ours, signal, booked = (
        typical(n, "mean_delay_s") for n in ("mappo_guided+shield", "traffic_light", "reservation")
    )
    served = ("mappo_guided+shield", "traffic_light", "all_way_stop", "reservation")
    goals = {
        "every car is served": all(typical(name, "success_rate") == 1 for name in served),
        "the signal's delay is at most 20 s, and reservation's 4 s": signal <= 20 and booked <= 4,
        "mappo_guided's delay is at most a fifth of the signal's": ours <= signal / 5,
        "mappo_guided's delay is at most reservation's": ours <= booked,
        "the comparison is quick and small": costs[0] <= MOST_SECONDS and costs[1] <= MOST_GB,
    }
    for goal, met in goals.items():
        print("met:" if met else "MISSED:", goal)
    sys.exit(0 if all(goals.values()) else 1)


def test(name: str, lanes: str, seed: int, out: Path) -> dict:
    settings = [f"env.lane_choice={lanes}", f"evaluation.seed={seed}"]
    return evaluate_only(request_to_test(name, settings, out, ()), Reporter()).evaluation


if __name__ == "__main__":
    main()
