"""What a search finds, and how far ONNX models act from their policies."""

import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import opencda_marl as marl
from benchmarks.bench import Bench
from benchmarks.commands import command_line
from benchmarks.runs import TRIAL_TESTS
from benchmarks.tables import Table
from opencda_marl.envs import IntersectionEnv

RATE = "MARL.dqn.learning_rate"
MOST_KMH, OBSERVATIONS = 0.05, 10_000
POLICIES = [
    ("td3_guided", "td3", "lstm", 40_000),
    ("sac_guided", "sac", "gru", 40_000),
    ("td3_simple_v4", "td3", "max_pool", 200_000),
    ("mappo", "mappo", "max_pool", 1_000_000),
    ("mappo", "mappo", "attention", 1_000_000),
    ("dqn_guided", "dqn", "lstm", 40_000),
]


def tuning(bench: Bench) -> Table:
    """The search starts `cartpole_dqn` from a learning rate that is a hundred times too low."""
    case = bench.size(20, 1), bench.size([], ["training.total_timesteps=200", *TRIAL_TESTS])
    found = bench.run(search, {"": case}, once=True)[""].median
    row = [
        f"{found('first'):.0f}",
        f"{found('pruned')} of {found('trials')}",
        f"{found('rate'):.2g}",
    ]
    row += [f"{found('return'):.1f}", f"{found('seconds') / 60:.0f} minutes"]
    headings = ["First trial's best validation", "Trials pruned", "Rate chosen"]
    goals = {"the chosen rate returns 475": found("return") >= 475}
    return Table([*headings, "Its return on three new seeds", "Time on one core"], [row], goals)


def search(trials: int, overrides: list[str], seed: int) -> dict[str, Any]:
    words = ["tune", "cartpole_dqn", *overrides, f"{RATE}=2e-5", f"{RATE}=2e-5..2e-1"]
    with TemporaryDirectory() as out:
        result = command_line([*words, "--trials", trials, "--jobs", 1, "--seed", seed], out)
    return {
        "first": max(result["trials"][0]["scores"]),
        "trials": trials,
        "pruned": sum(trial["state"] == "pruned" for trial in result["trials"]),
        "rate": result["best"][RATE],
        "return": result["evaluation"]["mean_return"],
        "seconds": result["seconds"],
    }


def onnx(bench: Bench) -> Table:
    """Each model is compared with its policy, after a short training, in heavy traffic."""
    cases = {
        case: (*case[:3], *bench.size((case[3], OBSERVATIONS), (200, 10))) for case in POLICIES
    }
    found = bench.run(largest_difference, cases, once=True)
    rows = [
        [
            f"`{preset}`",
            f"`{encoder}`",
            f"{each['fewest'][0]} to {each['most'][0]}",
            f"{each.median('largest'):.5f}",
        ]
        for (preset, _, encoder, _), each in found.items()
    ]
    worst = max(each.median("largest") for each in found.values())
    goals = {f"every model is within {MOST_KMH} km/h": worst <= MOST_KMH}
    return Table(["Preset", "Encoder", "Neighbours", "Largest difference, in km/h"], rows, goals)


def largest_difference(
    preset: str, algorithm: str, encoder: str, timesteps: int, observations: int, seed: int
) -> dict[str, float]:
    settings = {
        f"MARL.{algorithm}.encoder": encoder,
        "training.total_timesteps": timesteps,
        "evaluation": {"episodes": 1, "validation_episodes": 1},
    }
    with TemporaryDirectory() as out:
        run = marl.train(preset, settings, out=out, seed=seed, progress=False)
        files, policy = marl.export(run, out=out), marl.load(run)
        described = json.loads(Path(files["description"]).read_text())
        import onnxruntime  # only after `export`, which has turned its telemetry off

        session = onnxruntime.InferenceSession(files["onnx"])
    count_at = described["inputs"]["observation"].get("neighbours", {}).get("count_at")
    largest, counts = 0.0, Counter[int]()
    env = IntersectionEnv(**described["environment"]["arguments"], rate_vph=600, lane_choice="any")
    while counts.total() < observations:
        seen, _ = env.reset(seed=counts.total())
        while env.agents and counts.total() < observations:
            rows = np.stack([seen[car] for car in env.agents])
            speeds = policy.predict({car: seen[car] for car in env.agents})
            (exported,) = session.run(["action"], {"observation": rows})
            largest = max(largest, np.abs(exported - list(speeds.values())).max())
            counts.update(int(row[count_at]) if count_at else 0 for row in rows)
            seen, *_ = env.step(speeds)
    return {"largest": float(largest), "fewest": min(counts), "most": max(counts)}
