"""The chains of command against the scripts, against constant orders, and against flat MAPPO.

python benchmarks/league.py [brigade_league] [division_league]
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from runner import Run, options_parser, run

from opencda_marl.contracts.progress import Reporter
from opencda_marl.envs.battle.command.order_statistics import OrderStatistics
from opencda_marl.envs.battle.constants import COMMAND_NAMES, OPTION_NAMES
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.run.naming import request_to_test
from opencda_marl.run.testing import Contestant
from opencda_marl.run.tournament import round_robin

VETERAN_GOALS = {"brigade_league": 0.8, "division_league": 0.7}
OTHER_GOALS = {"line": 0.9, "stationary": 0.95}
MOST_S, MOST_GB = 900, 2.0
# Flat MAPPO's budget against each chain.
FLAT = {
    "brigade_league": (),
    "division_league": (
        "env.n_blue=4",
        "env.n_red=4",
        "env.num_worlds=256",
        "training.total_timesteps=9000000",
    ),
}
WATCHED_BATTLES = 100


def contestant(name: str, out: Path, seed: int, *overrides: str) -> Contestant:
    return Contestant(request_to_test(name, [f"evaluation.seed={seed}", *overrides], out, ()))


def win_rate(
    player: Contestant, episodes: int = 1000, watcher: OrderStatistics | None = None
) -> float:
    with closing(player.world(episodes)) as world:
        world.field.onlookers += [watcher] if watcher else []
        return evaluate(world, player.policy_for(world), episodes, player.test_seed).summary[
            "win_rate"
        ]


def against_scripts(label: str, name: str, runs: dict[int, tuple[Path, Run]]) -> dict[str, float]:
    wins = {
        red: [
            win_rate(contestant(name, out, seed, f"env.red={red}"))
            for seed, (out, _) in runs.items()
        ]
        for red in ("veteran", "line", "stationary")
    }
    seconds, gigabytes = (
        median(r.seconds for _, r in runs.values()),
        max(r.gigabytes for _, r in runs.values()),
    )
    cells = [f"{median(w):.1%} ({min(w):.1%} to {max(w):.1%})" for w in wins.values()]
    print(f"| {label} | {' | '.join(cells)} | {seconds:.0f} s | {gigabytes:.2f} GB |", flush=True)
    return {red: median(w) for red, w in wins.items()} | {
        "seconds": seconds,
        "gigabytes": gigabytes,
    }


def orders(preset: str, out: Path, seed: int) -> bool:
    """Whether each order does what it says, and the commander beats them all."""
    print(
        f"\n| Under `{preset}` | Closing | Leftwards | Speed | Same target | Wins |\n"
        "|---|--:|--:|--:|--:|--:|"
    )
    names, rows = COMMAND_NAMES if "division" in preset else OPTION_NAMES, []
    for order in (*names, "random", None):
        player = contestant(preset, out, seed, *([f"driver={order}"] if order else []))
        win_rate(player, WATCHED_BATTLES, watcher := OrderStatistics())
        rows.append(row := watcher.summary() | {"wins": win_rate(player)})
        speeds = " | ".join(f"{row[key]:.2f}" for key in ("closing", "leftwards", "speed"))
        label = f"`{order}`" if order else "The commander"
        print(
            f"| {label} | {speeds} | {row['same_target'] or 0:.0%} | {row['wins']:.1%} |",
            flush=True,
        )

    def most(key: str, sign: int) -> int:
        return max(range(len(names)), key=lambda order: sign * (rows[order][key] or 0))

    signs = (
        ("closing", 1),
        ("speed", -1),
        ("leftwards", 1),
        ("leftwards", -1),
        ("closing", -1),
        ("same_target", 1),
    )
    meant = [most(*sign) for sign in signs] == list(range(len(names)))
    return meant and rows[-1]["wins"] > max(row["wins"] for row in rows[:-1])


def main() -> int:
    parser = options_parser(__doc__)
    parser.add_argument("presets", nargs="*", default=list(VETERAN_GOALS))
    options, met = parser.parse_args(), True
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        for preset in options.presets:
            outs = {s: (options.keep or Path(scratch)) / f"{preset}-{s}" for s in options.seeds}
            seed, out = next(iter(outs.items()))
            chains = {s: pool.submit(run, preset, s, o, options.threads) for s, o in outs.items()}
            flat = pool.submit(run, "flat_league", seed, out, options.threads, *FLAT[preset])
            runs, flats = (
                {s: (outs[s], job.result()) for s, job in chains.items()},
                {seed: (out, flat.result())},
            )
            print(
                "\n| Policy | `veteran` | `line` | `stationary` | Time | Memory |\n"
                "|---|--:|--:|--:|--:|--:|"
            )
            found = against_scripts(f"`{preset}`", preset, runs)
            against_scripts("Flat MAPPO, first seed", "flat_league", flats)
            met &= all(
                found[red] >= goal
                for red, goal in (OTHER_GOALS | {"veteran": VETERAN_GOALS[preset]}).items()
            )
            met &= found["seconds"] <= MOST_S and found["gigabytes"] <= MOST_GB
            met &= orders(preset, out, seed)
            duel = round_robin(
                {n: contestant(n, out, seed) for n in (preset, "flat_league")}, Reporter()
            )
            (_, won), (lost, _) = duel.win_rates
            print(f"\nAgainst flat MAPPO in {duel.battles} battles: won {won:.1%}, lost {lost:.1%}")
            for name, rating in duel.elo.items():
                print("{}: Elo {:.0f} ({:.0f} to {:.0f})".format(name, *rating), flush=True)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
