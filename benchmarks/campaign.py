"""The campaign's chain of command against the scripts and flat MAPPO, and with parts replaced.

python benchmarks/campaign.py [train] [scripts] [speed]

With --keep, runs that are already there are tested again and not trained again.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import combinations
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from runner import options_parser, run

from opencda_marl.contracts.progress import Reporter
from opencda_marl.envs import make_driver, make_world
from opencda_marl.envs.campaign.config import CampaignConfig
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.run.naming import request_to_test
from opencda_marl.run.testing import Contestant
from opencda_marl.run.tournament import duel

PRESETS, SCRIPTS = ("campaign", "campaign_flat"), ("nearest", "mass")
BATTLES, MOST_S, MOST_GB, LEAST_TICKS_PER_S = 1000, 900, 2.0, 5000
ABLATION_BATTLES = 400
LARGE = "env.n_blue=32", "env.n_red=32"
REPLACED = {
    "Nothing": (),
    "The division, by `nearest`": ("driver=nearest_orders",),
    "The division, by `mass`": ("driver=mass_orders",),
    "The brigades, which pass orders on": ("env.scripted=brigade",),
    "The battalions": ("env.scripted=battalion",),
}
UNDER = {
    "The learned division": (),
    "Random orders": ("driver=random",),
    "Random orders, with scripts for both echelons": (
        "driver=random",
        "env.scripted=[brigade,battalion]",
    ),
}


def spread(values: Sequence[float], form: str = "{:.1%}") -> str:
    low, middle, high = (form.format(of(values)) for of in (min, median, max))
    return f"{middle} ({low.rstrip('%')} to {high.rstrip('%')})"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


class Runs:
    """Both presets, trained with each seed in a folder of that seed."""

    def __init__(self, folder: Path, seeds: Sequence[int], jobs: int, threads: int | None) -> None:
        self.outs = {seed: folder / f"campaign-{seed}" for seed in seeds}
        self._pool, self._threads = ThreadPoolExecutor(jobs), threads

    def _kept(self, seed: int, name: str, measure: Callable[[], dict]) -> dict:
        if not (file := self.outs[seed] / "measured" / f"{name}.json").exists():
            found = measure()
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(found))
        return json.loads(file.read_text())

    def train(self) -> dict[str, list[dict]]:
        def one(preset: str, seed: int) -> dict:
            return self._kept(
                seed, preset, lambda: run(preset, seed, self.outs[seed], self._threads)._asdict()
            )

        jobs = {(p, s): self._pool.submit(one, p, s) for s in self.outs for p in PRESETS}
        return {p: [jobs[p, s].result() for s in self.outs] for p in PRESETS}

    def tested(
        self, name: str, *overrides: str, figure: str = "win_rate", battles: int = BATTLES
    ) -> list[float]:
        """For each seed, on that seed's own test episodes."""

        def played(seed: int) -> dict:
            blue = self._contestant(name, seed, *overrides)
            with closing(blue.world(battles)) as world:
                found = blue.play(world, blue.policy_for(world), battles, Reporter())
            return {"evaluation": found.summary}

        label = "+".join([name, *overrides, str(battles)])
        kept = (self._kept(seed, label, partial(played, seed)) for seed in self.outs)
        return [found["evaluation"][figure] for found in kept]

    def duels(self, one: str, other: str) -> list[list[float]]:
        """Each one's share of wins for each seed, over both sides of the same fields."""

        def played(seed: int) -> dict:
            a, b = (self._contestant(name, seed) for name in (one, other))
            wins = duel(a, b, BATTLES // 2, Reporter()) + duel(b, a, BATTLES // 2, Reporter())[::-1]
            return {"wins": (wins.sum(axis=1) / BATTLES).tolist()}

        found = [self._kept(s, f"{one}-{other}", partial(played, s))["wins"] for s in self.outs]
        return np.transpose(found).tolist()

    def _contestant(self, name: str, seed: int, *changes: str) -> Contestant:
        host, driver = ("campaign", [f"driver={name}"]) if name in SCRIPTS else (name, [])
        overrides = [f"evaluation.seed={seed}", *driver, *changes]
        return Contestant(request_to_test(host, overrides, self.outs[seed], ()))


def learners(runs: Runs) -> bool:
    met = [check(runs) for check in (costs, all_against_all, larger_armies, orders_alone)]
    replacements(runs)
    obedience(runs)
    return all(met)


def costs(runs: Runs) -> bool:
    found = runs.train()
    table(
        ["Preset", "Time, in seconds", "Memory"],
        (
            [
                f"`{preset}`",
                spread([cost["seconds"] for cost in each], "{:,.0f}"),
                f"{max(cost['gigabytes'] for cost in each):.2f} GB",
            ]
            for preset, each in found.items()
        ),
    )
    return all(c["seconds"] <= MOST_S and c["gigabytes"] <= MOST_GB for c in found["campaign"])


def larger_armies(runs: Runs) -> bool:
    wins = {red: runs.tested("campaign", f"env.red={red}", *LARGE) for red in SCRIPTS}
    table(["Red", "Wins at 32 a side"], ([f"`{red}`", spread(wins[red])] for red in wins))
    return all(median(found) >= 0.7 for found in wins.values())


def all_against_all(runs: Runs) -> bool:
    names, cells = (*PRESETS, *SCRIPTS), {}
    for one, other in combinations(names, 2):
        cells[one, other], cells[other, one] = runs.duels(one, other)
    table(
        ["Wins of", *(f"Against `{name}`" for name in names)],
        ([f"`{a}`", *(spread(cells[a, b]) if a != b else "" for b in names)] for a in names),
    )
    beats_scripts = all(median(cells["campaign", red]) >= 0.8 for red in SCRIPTS)
    return beats_scripts and median(cells[PRESETS]) >= 0.6


def orders_alone(runs: Runs) -> bool:
    """The same learned battalions fight on both sides."""
    wins = {script: runs.tested("campaign", f"env.red={script}_orders") for script in SCRIPTS}
    table(
        ["Red's orders", "The learned commanders win"],
        ([f"`{script}`", spread(found)] for script, found in wins.items()),
    )
    return all(median(found) >= 0.6 for found in wins.values())


def replacements(runs: Runs) -> None:
    def row(label: str) -> list[str]:
        wins = (tested(f"env.red={red}", *REPLACED[label]) for red in reds)
        return [label, *map(spread, wins)]

    tested = partial(runs.tested, "campaign", battles=ABLATION_BATTLES)
    reds = (*SCRIPTS, "campaign_flat")
    table(["Replaced by a script", *(f"Against `{red}`" for red in reds)], map(row, REPLACED))


def obedience(runs: Runs) -> None:
    def row(label: str) -> list[str]:
        tested = partial(
            runs.tested, "campaign", "env.red=nearest", *UNDER[label], battles=ABLATION_BATTLES
        )
        return [label, *(spread(tested(figure=f)) for f in ("passed_on_rate", "obedience_rate"))]

    table(["Under", "Orders passed on", "Battalions on task"], map(row, UNDER))


def scripts(seeds: Sequence[int]) -> bool:
    def wins(script: str, seed: int) -> float:
        world = make_world(CampaignConfig(echelon="brigade", red=script, num_worlds=250))
        return evaluate(world, make_driver(script, world.config), BATTLES, seed).summary["win_rate"]

    found = {script: [wins(script, seed) for seed in seeds] for script in SCRIPTS}
    table(["Script", "Wins as Blue against itself"], ([f"`{s}`", spread(found[s])] for s in found))
    return all(0.47 <= median(each) <= 0.53 for each in found.values())


def speed() -> bool:
    """Whole campaigns between the scripts, with their orders, views and results."""

    def ticks_per_s(side: int, worlds: int) -> float:
        env = CampaignConfig(echelon="brigade", n_blue=side, n_red=side, num_worlds=worlds)
        world, driver = make_world(env), make_driver("mass", env)
        evaluate(world, driver, worlds, 0)
        started = time.perf_counter()
        evaluate(world, driver, 4 * worlds, 1)
        return 4 * worlds * env.max_steps / (time.perf_counter() - started)

    found = {case: ticks_per_s(*case) for case in ((8, 250), (64, 1), (64, 30))}
    table(
        ["Battalions a side", "Worlds", "World-ticks a second"],
        ([*map(str, case), f"{float(f'{rate:.2g}'):,.0f}"] for case, rate in found.items()),
    )
    return min(found.values()) >= LEAST_TICKS_PER_S


def main() -> int:
    parser = options_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=["train", "scripts", "speed"])
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        runs = Runs(options.keep or Path(scratch), options.seeds, options.jobs, options.threads)
        parts = {
            "train": lambda: learners(runs),
            "scripts": lambda: scripts(options.seeds),
            "speed": speed,
        }
        met = [parts[name]() for name in options.parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
