"""What people and imperfect messages cost the simulation, in car ticks a second on one thread.

OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 python benchmarks/people_speed.py [CHECKPOINT]

The exit status is 1 if any falls below half the speed of the same policy in a clean world.
"""

import sys
import time
from pathlib import Path

from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.run.naming import request_to_test
from opencda_marl.run.testing import Contestant

EPISODES, REPEATS, GOAL = 128, 2, 0.5
WORLDS = (
    "env.automated_share=1",
    "env.automated_share=0.5",
    "env.automated_share=0",
    "env.v2x=realistic",
    "env.v2x=harsh",
)


def ticks_a_second(name: str, setting: str) -> float:
    """With the policy's observations and actions. The first repeat also compiles."""
    contestant = Contestant(request_to_test(name, ["env.rate_vph=200", setting], Path(), ()))
    world, rates = contestant.world(EPISODES), []
    for _ in range(REPEATS):
        started = time.perf_counter()
        found = evaluate(world, contestant.policy_for(world), EPISODES, seed=0)
        rates.append(found.summary["vehicle_ticks"] / (time.perf_counter() - started))
    return max(rates)


if __name__ == "__main__":
    slowest = 1.0
    for name in ("vanilla", "gap_rule", *sys.argv[1:]):
        clean, *others = (ticks_a_second(name, setting) for setting in WORLDS)
        slowest = min(slowest, min(others) / clean)
        cells = " | ".join(f"{rate / clean:.0%}" for rate in others)
        print(f"| `{name}` | {clean / 1e6:.1f} million | {cells} |", flush=True)
    sys.exit(slowest < GOAL)
