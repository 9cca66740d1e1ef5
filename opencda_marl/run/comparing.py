"""Playing several policies on the same episodes, and writing the report."""

import json
import logging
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
from opencda_marl.contracts.reports import Axis, Breakdown
from opencda_marl.contracts.sections import WorldConfig
from opencda_marl.contracts.spec import Metric
from opencda_marl.contracts.world import metrics_of
from opencda_marl.core.marl.checkpoint_file import Checkpoint
from opencda_marl.core.marl.csv_log import as_cell
from opencda_marl.envs import world_spec
from opencda_marl.errors import InputError
from opencda_marl.evaluation.comparison import Comparison, Curve, Entry
from opencda_marl.evaluation.evaluator import Evaluation, evaluate
from opencda_marl.evaluation.report import report
from opencda_marl.evaluation.statistics import Estimate, Estimates, over_episodes
from opencda_marl.run.folders import write_new
from opencda_marl.run.request import Request
from opencda_marl.run.scenarios import on_scenario
from opencda_marl.run.testing import Contestant
from opencda_marl.run.tournament import round_robin

CSV_FORMAT_VERSION = 1
CURVE_POINTS = 100

log = logging.getLogger(__name__)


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
    return comparison_of(entries, contestants, reporter)


def entry_of(name: str, contestant: Contestant, reporter: Reporter) -> Entry:
    reporter.note(f"Playing {name}")
    config, kind = contestant.config, contestant.config.kind
    evaluation, estimates = _play(contestant, {}, _episodes(config), reporter)
    swept = {}
    if (axis := kind.axis()) is not None:
        for value in axis.values:
            changes = kind.along_axis(axis, value)
            _, found = _play(contestant, changes, _episodes_along(axis, config), reporter)
            swept[value] = {key: found[key] for key in found if key not in axis.unreported}
    details = _broken_down(evaluation, kind.breakdown()), _curves(contestant)
    return Entry(
        name,
        contestant.source,
        kind.shield,
        evaluation.summary,
        estimates,
        swept,
        *details,
        knowledge=kind.knowledge,
        details=kind.details(evaluation.episodes, config.driver),
    )


def comparison_of(
    entries: Sequence[Entry], contestants: Mapping[str, Contestant], reporter: Reporter
) -> Comparison:
    configs = [contestant.config for contestant in contestants.values()]
    config, kind = configs[0], configs[0].kind
    axis = kind.axis()
    declared = _declared(configs)
    unmeasured = {
        m.name: Estimate(None) for m in declared if any(m.name in e.estimates for e in entries)
    }
    own = [key for key in kind.policy_keys if key not in ("shield", *kind.knowledge)]
    own = [key for key in own if len({str(each.env.scenario.get(key)) for each in configs}) > 1]
    entries = [
        replace(
            entry,
            estimates=unmeasured | entry.estimates,
            knowledge={**entry.knowledge, **_as_text(each.env, own)},
        )
        for entry, each in zip(entries, configs, strict=True)
    ]
    return Comparison(
        entries,
        *_by_seeds(entries, list(contestants.values())),
        scenario={
            name: value
            for name, value in config.env.scenario.items()
            if name not in ("shield", *kind.knowledge, *own)
        },
        episodes=_episodes(config),
        seed=config.evaluation.seed,
        swept_key=axis.key if axis else None,
        swept_episodes=_episodes_along(axis, config) if axis else 0,
        tournament=round_robin(contestants, reporter),
        declared=declared,
        axis=axis,
        breakdown=kind.breakdown(),
        note=kind.report_note,
        appendix=kind.appendix({entry.name: entry.details for entry in entries}),
    )


def write_report(comparison: Comparison, out: Path) -> list[Path]:
    """The HTML file, its table as a CSV file, and any further CSV files."""
    sheets = comparison.appendix.sheets if comparison.appendix else {}
    tables = {".csv": comparison.table(), **{f".{name}.csv": sheets[name] for name in sheets}}
    files = {".html": report(comparison)} | {
        end: table.map(as_cell)
        .assign(format_version=CSV_FORMAT_VERSION)
        .to_csv(index=False, lineterminator="\n")
        for end, table in tables.items()
    }
    return write_new(
        out / "reports" / "comparison", {end: text.encode() for end, text in files.items()}
    )


def _declared(configs: Sequence[Config]) -> list[Metric]:
    """Every metric that any of them has, as prominent as any of them makes it."""
    metrics: dict[str, Metric] = {}
    for metric in (metric for config in configs for metric in metrics_of(world_spec(config.env))):
        if metric.name not in metrics or metric.shown > metrics[metric.name].shown:
            metrics[metric.name] = metric
    return list(metrics.values())


def _as_text(env: WorldConfig, keys: Sequence[str]) -> dict[str, str]:
    return {key: json.dumps(env.label_of(key)).strip('"') for key in keys}


def _episodes(config: Config) -> int:
    return 1 if config.kind.repeats_one_episode else config.evaluation.episodes


def _episodes_along(axis: Axis, config: Config) -> int:
    return min(config.evaluation.episodes, axis.most_episodes or config.evaluation.episodes)


def _play(
    contestant: Contestant, change: Mapping[str, Any], episodes: int, reporter: Reporter
) -> tuple[Evaluation, Estimates]:
    with closing(contestant.world(episodes, **change)) as world:
        policy = contestant.policy_for(world)
        evaluation = evaluate(world, policy, episodes, contestant.test_seed, reporter.testing)
    estimates = over_episodes(world.spec, evaluation)
    if contestant.config.kind.repeats_one_episode:
        estimates = {name: Estimate(found.value) for name, found in estimates.items()}
    return evaluation, estimates


def _broken_down(evaluation: Evaluation, breakdown: Breakdown | None) -> dict[str, float]:
    if breakdown is None:
        return {}
    agents = pd.concat(
        pd.DataFrame({key: episode.agents[key] for key in (breakdown.by, breakdown.of)})
        for episode in evaluation.episodes
    )
    return agents.groupby(breakdown.by)[breakdown.of].mean().dropna().to_dict()


def _curves(contestant: Contestant) -> list[Curve]:
    """Only for a run's own checkpoint, and while its CSV files are there."""
    paths, source = contestant.request.paths, contestant.checkpoint and contestant.checkpoint.source
    steady = (paths.metrics / "progress.csv").exists()
    files = [
        paths.metrics / f"{n}.csv" for n in ("progress" if steady else "episodes", "evaluations")
    ]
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


def _history(checkpoint: Checkpoint) -> list[Any]:
    """What tells runs of one config apart, as far as the metadata beside the file says."""
    source = checkpoint.source
    if source is None or not (folder := source.parent).joinpath("metadata.json").is_file():
        return [None, [], True]
    try:
        metadata = json.loads(folder.joinpath("metadata.json").read_bytes())
        inputs = sorted(metadata.get("inputs", {}).values())
        return [metadata.get("initial_weights"), inputs, metadata.get("finished", True)]
    except (ValueError, AttributeError) as error:
        log.warning(
            "%s is not pooled with other seeds: its metadata is damaged (%s)", source, error
        )
        return [str(source)]


def _by_seeds(
    entries: Sequence[Entry], contestants: Sequence[Contestant]
) -> tuple[list[Entry], list[Entry]]:
    """Groups of runs whose configs differ only in the seed, and those with the other entries."""
    alike: defaultdict[str, dict[int, Entry]] = defaultdict(dict)
    for entry, contestant in zip(entries, contestants, strict=True):
        if contestant.checkpoint is not None:
            trained = contestant.checkpoint.config
            unseeded = trained["training"] | {"seed": None, "device": None}
            sections = [trained[key] for key in ("env", "MARL", "stages")]
            chosen_by = {
                k: v for k, v in trained["evaluation"].items() if k not in ("seed", "episodes")
            }
            history = _history(contestant.checkpoint)
            what = json.dumps(
                [entry.shield, dict(entry.knowledge), sections, unseeded, chosen_by, history]
            )
            alike[what].setdefault(trained["training"]["seed"], entry)
    groups, grouped = [], set()
    for by_seed in alike.values():
        if len(runs := list(by_seed.values())) > 1:
            stems = {re.sub(r"[-_ ]?\d+(?=\D*$)", "", run.name) for run in runs}  # without a number
            stem = (len(stems) == 1 and stems.pop()) or runs[0].name
            groups.append(Entry.of_seeds(f"{stem} ({len(runs)} seeds)", runs))
            grouped |= {run.name for run in runs}
    return groups, [*groups, *(entry for entry in entries if entry.name not in grouped)]
