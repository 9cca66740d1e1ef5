"""How far ONNX models act from their policies, for each encoder, on 10,000 real observations."""

import json
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime

import opencda_marl as marl
from opencda_marl.envs import IntersectionEnv

GOAL_KMH, OBSERVATIONS = 0.05, 10_000
POLICIES = [
    ("td3_guided", "td3", "lstm", 40_000),
    ("sac_guided", "sac", "gru", 40_000),
    ("td3_simple_v4", "td3", "max_pool", 200_000),
    ("mappo", "mappo", "max_pool", 1_000_000),
    ("mappo", "mappo", "attention", 1_000_000),
    ("dqn", "dqn", "lstm", 40_000),
]


def largest_difference(run: marl.Run, out: str) -> tuple[float, Counter[int]]:
    """And how often each number of neighbours occurred."""
    files, policy = marl.export(run, out=out), marl.load(run)
    described = json.loads(Path(files["description"]).read_text())
    count_at = described["inputs"]["observation"].get("neighbours", {}).get("count_at")
    session, largest, counts = onnxruntime.InferenceSession(files["onnx"]), 0.0, Counter[int]()
    env = IntersectionEnv(**described["environment"]["arguments"], rate_vph=600, lane_choice="any")
    while counts.total() < OBSERVATIONS:
        seen, _ = env.reset(seed=counts.total())
        while env.agents and counts.total() < OBSERVATIONS:
            rows = np.stack([seen[car] for car in env.agents])
            speeds = policy.predict({car: seen[car] for car in env.agents})
            (exported,) = session.run(["action"], {"observation": rows})
            largest = max(largest, np.abs(exported - list(speeds.values())).max())
            counts.update(int(row[count_at]) if count_at else 0 for row in rows)
            seen, *_ = env.step(speeds)
    return largest, counts


def main() -> None:
    missed = False
    for preset, algorithm, encoder, timesteps in POLICIES:
        settings = {
            f"MARL.{algorithm}.encoder": encoder,
            "training.total_timesteps": timesteps,
            "evaluation": {"episodes": 1, "validation_episodes": 1},
        }
        with TemporaryDirectory() as out:
            run = marl.train(preset, settings, out=out, seed=301, progress=False)
            largest, counts = largest_difference(run, out)
        missed |= largest > GOAL_KMH
        neighbours = f"{min(counts)} to {max(counts)} neighbours"
        print(
            f"{preset}, {encoder}, {run.updates} updates: {largest:.5f} km/h, {neighbours}",
            flush=True,
        )
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
