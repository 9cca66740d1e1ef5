"""Playing several policies on the same episodes, and writing the report."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from opencda_marl.config import Config
from opencda_marl.contracts.progress import Reporter
from opencda_marl.core.marl.csv_log import as_cell
from opencda_marl.envs.battle.config import BattleConfig
from opencda_marl.envs.battle.constants import SCRIPT_NAMES
from opencda_marl.envs.traffic.config import IntersectionConfig, RewardWeights
from opencda_marl.errors import InputError
from opencda_marl.evaluation.comparison import Comparison, Curve, Entry
from opencda_marl.evaluation.evaluator import Evaluation, evaluate
from opencda_marl.evaluation.report import report
from opencda_marl.evaluation.statistics import Estimates, over_episodes
from opencda_marl.run.folders import write_new
from opencda_marl.run.request import Request
from opencda_marl.run.scenarios import on_scenario
from opencda_marl.run.sweep.jobs import Job
from opencda_marl.run.testing import Contestant

CSV_FORMAT_VERSION = 1
DEMANDS_VPH = (100.0, 200.0, 300.0, 400.0, 500.0, 600.0)
EPISODES_FOR_EACH_DEMAND = 12
CURVE_POINTS = 100
# Its costly terms play no part in what is charted against demand.
_NO_REWARD = RewardWeights(hazard=0, idling=0)


def compare(requests: Mapping[str, Request], reporter: Reporter) -> Comparison:
    """By label. The first one's scenario and test episodes are everyone's."""
    (first_name, first), *_ = requests.items()
    contestants = {
        name: Contestant(
            replace(request, config=on_scenario(name, request.config, first_name, first.config))
        )
        for name, request in requests.items()
    }
    entries = [entry_of(name, contestant, reporter) for name, contestant in contestants.items()]
    return _comparison(entries, contestants, reporter)


def comparison_of_sweep(
    jobs: Sequence[Job], entries: Mapping[str, Entry], reporter: Reporter
) -> Comparison:
    """Of entries that the workers have played. Their files are now here."""
    contestants = {job.name: Contestant(job.tested) for job in jobs}
    here = [replace(entries[name], source=each.source) for name, each in contestants.items()]
    return _comparison(here, contestants, reporter)


def entry_of(name: str, contestant: Contestant, reporter: Reporter) -> Entry:
    reporter.note(f"Playing {name}")
    config = contestant.config
    key, changes, swept_episodes = _sweep_of(config)
    evaluation, estimates = _play(contestant, {}, config.evaluation.episodes, reporter)
    swept = {
        change[key]: _play(contestant, change, swept_episodes, reporter)[1] for change in changes
    }
    for found in swept.values() if key == "rate_vph" else ():
        del found["mean_return"]
    shield = getattr(config.env, "shield", None)
    details = _delay_by_movement(evaluation), _curves(contestant)
    return Entry(name, contestant.source, shield, evaluation.summary, estimates, swept, *details)


def _comparison(
    entries: Sequence[Entry], contestants: Mapping[str, Contestant], reporter: Reporter
) -> Comparison:
    config = next(iter(contestants.values())).config
    key, _, swept_episodes = _sweep_of(config)
    groups, charted = _by_seeds(entries, list(contestants.values()))
    scenario = {name: value for name, value in config.env.scenario.items() if name != "shield"}
    tournament = None
    if isinstance(config.env, BattleConfig):
        from opencda_marl.run.tournament import round_robin

        tournament = round_robin(contestants, reporter)
    tests = config.evaluation.episodes, config.evaluation.seed
    return Comparison(
        entries, groups, charted, scenario, *tests, key or None, swept_episodes, tournament
    )


def write_report(comparison: Comparison, out: Path) -> list[Path]:
    """The HTML file, and the CSV file beside it."""
    table = comparison.table().map(as_cell).assign(format_version=CSV_FORMAT_VERSION)
    files = {".html": report(comparison), ".csv": table.to_csv(index=False, lineterminator="\n")}
    return write_new(
        out / "reports" / "comparison", {end: text.encode() for end, text in files.items()}
    )


def _sweep_of(config: Config) -> tuple[str, list[dict[str, Any]], int]:
    """The key that is varied, each point's `env` values, and its number of episodes."""
    episodes = config.evaluation.episodes
    if isinstance(config.env, IntersectionConfig):
        plain = {"flows": None, "replay_file": None, "reward": _NO_REWARD}
        changes = [{"rate_vph": rate, **plain} for rate in DEMANDS_VPH]
        return "rate_vph", changes, min(episodes, EPISODES_FOR_EACH_DEMAND)
    if isinstance(config.env, BattleConfig):
        scripted = dict.fromkeys(config.env.frozen_red)
        return "red", [{"red": red, **scripted} for red in SCRIPT_NAMES], episodes
    return "", [], 0


def _play(
    contestant: Contestant, change: Mapping[str, Any], episodes: int, reporter: Reporter
) -> tuple[Evaluation, Estimates]:
    with closing(contestant.world(episodes, **change)) as world:
        policy = contestant.policy_for(world)
        evaluation = evaluate(world, policy, episodes, contestant.test_seed, reporter.testing)
    return evaluation, over_episodes(world.spec, evaluation)


def _delay_by_movement(evaluation: Evaluation) -> dict[str, float]:
    if "movement" not in evaluation.episodes[0].agents:
        return {}
    columns = ("movement", "delay_s")
    cars = pd.concat(
        pd.DataFrame({key: e.agents[key] for key in columns}) for e in evaluation.episodes
    )
    return cars.groupby("movement")["delay_s"].mean().dropna().to_dict()


def _curves(contestant: Contestant) -> list[Curve]:
    """Only for a run's own checkpoint, and while its CSV files are there."""
    paths, source = contestant.request.paths, contestant.checkpoint and contestant.checkpoint.source
    files = [paths.metrics / name for name in ("episodes.csv", "evaluations.csv")]
    own = source and source.resolve().parent == paths.checkpoints.resolve()
    if not (own and all(file.exists() for file in files)):
        return []
    try:
        episodes, evaluations = (pd.read_csv(file) for file in files)
        stretch = episodes["timesteps"] * CURVE_POINTS // (1 + episodes["timesteps"].max())
        training = episodes.groupby(stretch.to_numpy()).mean(numeric_only=True)
        return [Curve(training, evaluations[evaluations["kind"] == "validation"])]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"the CSV files in {paths.metrics} cannot be read: {error}") from error


def _by_seeds(
    entries: Sequence[Entry], contestants: Sequence[Contestant]
) -> tuple[list[Entry], list[Entry]]:
    """Groups of runs whose configs differ only in the seed, and those with the other entries."""
    alike: defaultdict[str, dict[int, Entry]] = defaultdict(dict)
    for entry, contestant in zip(entries, contestants, strict=True):
        if contestant.checkpoint is not None:
            trained = contestant.checkpoint.config
            unseeded = trained["training"] | {"seed": None, "device": None}
            what = json.dumps([entry.shield, trained["env"], trained["MARL"], unseeded])
            alike[what].setdefault(trained["training"]["seed"], entry)
    groups, grouped = [], set()
    for by_seed in alike.values():
        if len(runs := list(by_seed.values())) > 1:
            stems = {re.sub(r"[-_ ]?\d+(?=\D*$)", "", run.name) for run in runs}  # without a number
            stem = (len(stems) == 1 and stems.pop()) or runs[0].name
            groups.append(Entry.of_seeds(f"{stem} ({len(runs)} seeds)", runs))
            grouped |= {run.name for run in runs}
    return groups, [*groups, *(entry for entry in entries if entry.name not in grouped)]
