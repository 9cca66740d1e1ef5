"""Delay against the automated share, success against the quality of messages, and the measures.

python benchmarks/mixed_traffic.py [shares] [messages] [measures] [--pictures]

With `--keep`, runs that are already there are not trained again. The exit status is 1 if a goal is
missed.
"""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from runner import options_parser, run

import opencda_marl as marl
from opencda_marl.contracts.formats import ungrouped
from opencda_marl.evaluation.drawing import COLOURS, MARKERS, STYLE

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "pictures"
LEARNERS = ("mappo", "mappo_mixed", "mappo_v2x")
MINUTES_GOAL = 10
SHARES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
QUALITIES = ("perfect", "good", "realistic", "harsh")
AT_A_STOP = {"env.rate_vph": 200, "env.drain_steps": 1200}
QUARTER_HOUR = {"env.max_steps": 18_000, "env.drain_steps": 72_000, "evaluation.episodes": 16}
STYLES = {"_rate": "{:.2%}", "_s": "{:.2f} s", "_ml": "{:.1f} mL", "_stops": "{:.2f}"}


@cache
def checkpoint(preset: str, seed: int) -> Path:
    out = folder / f"{preset}-{seed}"
    if not (best := out / "checkpoints" / preset / "best_checkpoint.pth").exists():
        seconds = run(preset, seed, out, options.threads).seconds
        print(f"{preset} with seed {seed} took {seconds:.0f} s", flush=True)
        goals.append(seconds < 60 * MINUTES_GOAL)
    return best


def results(name: str, settings: dict, seeds: list[int] | None = None) -> pd.DataFrame:
    """A row for each seed. A name may end in `+shield`."""
    preset, shield, _ = name.partition("+shield")
    settings = {"evaluation.episodes": 128, "env.shield": bool(shield)} | settings
    policies = {
        seed: checkpoint(preset, seed) if preset in LEARNERS else preset
        for seed in seeds or options.seeds
    }
    found = (
        marl.evaluate(each, settings, seed=seed, progress=False) for seed, each in policies.items()
    )
    return pd.DataFrame((ungrouped(each | {"movements": {}}) for each in found), dtype=float)


def print_row(labels: list[str], found: pd.DataFrame, metrics: list[str]) -> None:
    """Medians over the seeds, and the range of the first."""

    def text(metric: str, value: float) -> str:
        style = next(style for end, style in STYLES.items() if metric.endswith(end))
        return "-" if pd.isna(value) else style.format(value)

    found = found.reindex(columns=metrics)
    cells = [text(metric, found[metric].dropna().median()) for metric in metrics]
    if (first := found[metrics[0]]).nunique() > 1:
        cells[0] += f" ({text(metrics[0], first.min())} to {text(metrics[0], first.max())})"
    print(f"| {' | '.join([*labels, *cells])} |", flush=True)


def draw(file: str, label: str, panels: dict[str, dict[str, pd.Series]]) -> None:
    """Each panel has its lines by name. A name keeps its colour in all of them."""
    names = list(dict.fromkeys(name for lines in panels.values() for name in lines))
    with mpl.rc_context(STYLE):
        figure, drawn = Figure(figsize=(10, 3.8), layout="constrained"), {}
        for panel, (title, lines) in zip(
            figure.subplots(1, len(panels)), panels.items(), strict=True
        ):
            for name, line in lines.items():
                look = {"color": COLOURS[names.index(name)], "marker": MARKERS[names.index(name)]}
                (drawn[name],) = panel.plot(line.index, line, **look, markersize=4)
            panel.set(title=title, xlabel=label)
            panel.grid(axis="y")
            if title == "Success":
                panel.yaxis.set_major_formatter(PercentFormatter(1))
            else:
                panel.set_ylim(bottom=0)
        figure.legend(drawn.values(), drawn, loc="outside upper center", ncols=6, frameon=False)
        figure.savefig(PICTURES / file, dpi=110)


def lines_of(found: dict[tuple, pd.DataFrame], metric: str) -> dict[str, pd.Series]:
    medians = pd.Series({key: rows[metric].median() for key, rows in found.items()})
    return {name: medians[name] for name in medians.index.unique(0)}


def shares() -> Iterator[bool]:
    metrics = ["success_rate", "mean_delay_s", "people.mean_delay_s", "automated.mean_delay_s"]
    metrics.append("people.hard_braking_rate")
    found = {}
    for name in ("mappo_mixed", "mappo", "gap_rule", "behavior", "mappo_mixed+shield"):
        for share in SHARES if name in ("mappo_mixed", "mappo", "gap_rule") else [0.5]:
            seeds = None if name == "mappo_mixed" else options.seeds[:1]
            found[name, share] = results(name, AT_A_STOP | {"env.automated_share": share}, seeds)
            print_row([f"`{name}`", f"{share:.0%}"], found[name, share], metrics)
    longer = [results("mappo_mixed", QUARTER_HOUR | {"env.automated_share": s}) for s in (0, 0.5)]
    for share, rows in zip((0, 0.5), longer, strict=True):
        print_row(["`mappo_mixed`, 15 minutes", f"{share:.0%}"], rows, metrics)
    for alone, half in ([found["mappo_mixed", 0], found["mappo_mixed", 0.5]], longer):
        alone_s, half = alone["mean_delay_s"].median(), half.median()
        yield half["success_rate"] >= 0.995 and half["people.hard_braking_rate"] < 0.01
        yield half["mean_delay_s"] <= 0.6 * alone_s and half["people.mean_delay_s"] <= alone_s
    if options.pictures:
        charted = {key: rows for key, rows in found.items() if (key[0], 1) in found}
        among = {key: rows for key, rows in charted.items() if key[1] < 1}
        panels = {
            "Mean delay of all cars, seconds": lines_of(charted, "mean_delay_s"),
            "Mean delay of people, seconds": lines_of(among, "people.mean_delay_s"),
            "Success": lines_of(charted, "success_rate"),
        }
        draw("shares.png", "Automated share", panels)


def messages() -> Iterator[bool]:
    found = {}
    for name in ("mappo_v2x", "mappo", "gap_rule", "behavior", "mappo_v2x+shield"):
        for quality in QUALITIES if "+" not in name else ["harsh"]:
            seeds = None if name == "mappo_v2x" else options.seeds[:1]
            found[name, quality] = results(name, {"env.v2x": quality}, seeds)
            metrics = ["success_rate", "mean_delay_s", "conflict_rate"]
            print_row([f"`{name}`", f"`{quality}`"], found[name, quality], metrics)
    yield found["mappo_v2x", "realistic"]["success_rate"].median() >= 0.99
    if options.pictures:
        charted = {key: rows for key, rows in found.items() if key[0] in (*LEARNERS, "gap_rule")}
        titles = {"Success": "success_rate", "Mean delay, seconds": "mean_delay_s"}
        panels = {title: lines_of(charted, metric) for title, metric in titles.items()}
        draw("messages.png", "Quality of messages", panels)


def measures() -> Iterator[bool]:
    metrics = ["collision_rate", "near_miss_rate", "conflict_rate", "encroachment_rate"]
    metrics += ["hard_braking_rate", "mean_stops", "fuel_ml"]
    found = {}
    for name in (
        "vanilla",
        "mappo",
        "gap_rule",
        "reservation",
        "people_all_way_stop",
        "people_signal",
    ):
        rows = found[name] = results(name, {"env.rate_vph": 200}, options.seeds[:1])
        rows["near_miss_rate"] = rows["near_miss_count"] / rows["vehicles"]
        print_row([f"`{name}`"], rows, metrics)
    yield found["reservation"]["conflict_rate"][0] < found["vanilla"]["conflict_rate"][0]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shares, messages, measures)}
    parser = options_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--pictures", action="store_true", help="redraw the charts in docs")
    options, goals = parser.parse_args(), []
    with TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        for part in options.parts:
            goals += list(parts[part]())
    sys.exit(0 if all(goals) else 1)
