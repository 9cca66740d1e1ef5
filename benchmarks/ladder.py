"""Each learner at each level of cues, and each driver, in light and in heavy traffic.

python benchmarks/ladder.py --keep ladder --jobs 2 --threads 1

A run that is already under --keep is not trained again.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from runner import measured, options_parser

from opencda_marl.envs.traffic.cues import LEVELS, OF_DRIVERS

LEARNERS = ("mappo", "td3_simple_v4", "sac", "dqn", "q_learning")
# DQN has no neighbours by default, and without a planner its ego features say little of them.
WITH_NEIGHBOURS = "MARL.dqn={max_neighbours: 5, encoder: max_pool}"
TRAFFIC = (
    ("evaluation.episodes=100",),
    ("env.rate_vph=500", "env.lane_choice=any", "evaluation.episodes=52"),
)


def rung(name: str, cues: str | None, folder: Path, options: Any) -> str:
    seed = options.seeds[0]
    words = ["-t", name, "--seed", str(seed), f"evaluation.seed={seed}", "logging.level=error"]
    out = folder / "-".join(filter(None, (name, cues, str(seed))))
    if cues is not None:
        words += [f"env.cues={cues}", *[WITH_NEIGHBOURS] * (name == "dqn" and cues in LEVELS[:2])]
        if not (out / "checkpoints" / name / "best_checkpoint.pth").exists():
            measured([*words, "evaluation.episodes=1"], out, options.threads, own_cache=False)
    results = [
        measured([*words, "training=false", *traffic], out, options.threads, own_cache=False)[0]
        for traffic in TRAFFIC
    ]
    found = (result["evaluation"] for result in results)
    cells = (f"{each['success_rate']:.2%} | {each['mean_delay_s']:.2f} s" for each in found)
    return f"| `{results[0]['scenario']['cues']}` | `{name}` | {' | '.join(cells)} |"


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("rungs", nargs="*", help="such as mappo:raw or gap_rule; by default all")
    options = parser.parse_args()
    rungs = options.rungs or [*OF_DRIVERS, *(f"{n}:{cues}" for n in LEARNERS for cues in LEVELS)]
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        folder = options.keep or Path(scratch)
        named = (each.partition(":") for each in rungs)
        jobs = [pool.submit(rung, name, cues or None, folder, options) for name, _, cues in named]
        for job in jobs:
            print(job.result(), flush=True)


if __name__ == "__main__":
    main()
