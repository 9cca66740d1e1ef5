"""The time and memory of a junction study, and people and policies on a roundabout.

python benchmarks/study.py [comparison] [people] [policies]

With `--keep`, runs that are already there are not trained again. The exit status is 1 if a goal is
missed. The roundabout needs the `sumo` extra.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import transportations_library as hcm
from runner import measured, options_parser, run

import opencda_marl as marl
from opencda_marl.envs.traffic.study.service import level_of_service

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
from tests.sumo_maps import roundabout  # noqa: E402

VEHICLES, SECONDS_GOAL, GIGABYTES_GOAL = 4000, 60, 1


def trained(name: str, *overrides: str) -> Path:
    out = folder / f"{name}-{options.seeds[0]}"
    if not (out / "checkpoints/mappo/best_checkpoint.pth").exists():
        seconds = run("mappo", options.seeds[0], out, options.threads, *overrides).seconds
        print(f"{name} trained in {seconds:.0f} s", flush=True)
    return out


def comparison() -> Iterator[bool]:
    """On the example's peak hour, scaled up. The first run also compiles the kernels."""
    counts = pd.read_csv(ROOT / "examples/counts.csv", skiprows=1)
    volumes = counts.iloc[:, 3:]
    scale = VEHICLES / volumes.sum(axis=1).rolling(4).sum().max()
    counts.iloc[:, 3:] = (volumes * scale).round().astype(int)
    counts.to_excel(folder / "counts.xlsx", index=False)
    policies = "people_signal", "people_all_way_stop", "reservation", "mappo"
    command = ["compare", *policies, f"env.counts={folder / 'counts.xlsx'}"]
    for kind in ("first", "second"):
        found, seconds, gigabytes = measured(command, trained("mappo"), options.threads)
        vehicles = found["rows"][0]["evaluation"]["vehicles"]
        print(f"The {kind} run: {vehicles:,} vehicles each, {seconds:.0f} s, {gigabytes:.2f} GB")
    yield seconds < SECONDS_GOAL and gigabytes < GIGABYTES_GOAL


def people() -> Iterator[bool]:
    for vph in (200, 300, 400, 500, 600):
        arm = dict.fromkeys(("v_l", "v_t", "v_r"), vph / 3)
        manual = hcm.Roundabouts(json.dumps(dict.fromkeys(("nb", "sb", "eb", "wb"), arm)))
        manual.analyze()
        settings = {
            "env.map": str(roundabout(folder)),
            "env.rate_vph": vph,
            "env.max_steps": 18_000,
            "env.decision_ticks": 100,
        }
        found = marl.evaluate("people_give_way", settings, episodes=16, seed=options.seeds[0])
        delays = manual.intersection_delay, found["mean_delay_s"]
        levels = [level_of_service(delay, signal=False) for delay in delays]
        cells = " | ".join(
            f"{delay:.1f} s, {level}" for delay, level in zip(delays, levels, strict=True)
        )
        print(f"| {vph} | {cells} | {found['collision_rate']:.2%} |", flush=True)
        yield abs(ord(levels[0]) - ord(levels[1])) <= 1 and not found["collision_rate"]


def policies() -> Iterator[bool]:
    there = f"env.map={roundabout(folder)}"
    learner = trained("roundabout", there) / "checkpoints/mappo/best_checkpoint.pth"
    for name, policy, goal in (
        ("behavior", "behavior", 0),
        ("reservation", "reservation", 1),
        ("mappo", learner, 0.99),
    ):
        found = marl.evaluate(policy, [there], episodes=256, seed=options.seeds[0])
        print(
            f"| `{name}` | {found['success_rate']:.2%} | {found['mean_delay_s']:.2f} s |",
            flush=True,
        )
        yield found["success_rate"] >= goal


if __name__ == "__main__":
    parts = {part.__name__: part for part in (comparison, people, policies)}
    parser = options_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        (folder := (options.keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        goals = [met for part in options.parts for met in parts[part]()]
    sys.exit(0 if all(goals) else 1)
