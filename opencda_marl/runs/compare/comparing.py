"""Playing several policies on the same episodes."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from opencda_marl.config import Config
from opencda_marl.config.layers import value_at
from opencda_marl.contracts.formats import grouped
from opencda_marl.contracts.progress import Reporter
from opencda_marl.contracts.reports import Axis, Breakdown
from opencda_marl.contracts.spec import Metric
from opencda_marl.contracts.world import metrics_of
from opencda_marl.errors import InputError
from opencda_marl.evaluation.comparison import Comparison
from opencda_marl.evaluation.entries import Entry
from opencda_marl.evaluation.evaluator import Evaluation
from opencda_marl.evaluation.rare_events import with_rare_intervals
from opencda_marl.evaluation.statistics import Estimate, Estimates, over_episodes, totals_by_episode
from opencda_marl.runs.compare.histories import curves_of
from opencda_marl.runs.compare.lineup import Against
from opencda_marl.runs.compare.pooling import pooled_by_seed
from opencda_marl.runs.compare.tournament import round_robin
from opencda_marl.runs.request import Request
from opencda_marl.runs.testing import Contestant
from opencda_marl.runs.traffic.refusals import require_observed_weights
from opencda_marl.support.forks import side_by_side
from opencda_marl.support.run_paths import public_name, public_settings
from opencda_marl.worlds import world_spec


def compare(
    requests: Mapping[str, Request], reporter: Reporter, against: Against | None = None
) -> Comparison:
    """The `requests` are by label, and `lineup` has put them on one scenario."""
    contestants = {name: Contestant(request) for name, request in requests.items()}
    require_observed_weights([c for each in contestants.values() for c in each.configs])
    if against is None:
        _play_apart(contestants, {}, reporter)
        entries = [entry_of(name, contestant, reporter) for name, contestant in contestants.items()]
        return comparison_of(entries, contestants, reporter)
    varied = {
        value: _checked_contestants(each, against.key, value)
        for value, each in against.requests.items()
    }
    _play_apart(contestants, varied, reporter)
    entries = [
        _played_against(
            name, contestant, against.key, {v: at[name] for v, at in varied.items()}, reporter
        )
        for name, contestant in contestants.items()
    ]
    comparison = comparison_of(entries, contestants, reporter)
    comparison = _with_played_settings(comparison, against.key, contestants, varied)
    axis = next(iter(requests.values())).config.kind.report.axis_of(against.key, list(varied))
    episodes = min(_episodes(each.config) for at in varied.values() for each in at.values())
    return replace(comparison, swept_key=axis.key, swept_episodes=episodes, axis=axis)


def _play_apart(
    contestants: Mapping[str, Contestant],
    varied: Mapping[Any, Mapping[str, Contestant]],
    reporter: Reporter,
) -> None:
    """Plays the tests that gain from a process of their own, and leaves each with its result."""
    names = [name for name, each in contestants.items() if each.config.kind.resources.tests_apart]
    tests = [contestants[name] for name in names]
    tests += [
        at[n] for at in varied.values() for n in names if at[n].config != contestants[n].config
    ]
    if len(tests) > 1:
        reporter.note(f"Playing {len(tests)} tests of {', '.join(names)} side by side")
        for each in tests:
            each.dry_run()  # what that reads and builds is then shared, and is cleaned up here
        jobs = [partial(_play, each, {}, _episodes(each.config), Reporter()) for each in tests]
        for each, played in zip(tests, side_by_side(jobs), strict=True):
            each.played = played


def _with_played_settings(
    comparison: Comparison,
    key: str,
    contestants: Mapping[str, Contestant],
    varied: Mapping[Any, Mapping[str, Contestant]],
) -> Comparison:
    """Notes the settings that each row of the CSV file was really played with."""

    def settings(config: Config) -> dict[str, Any]:
        value = value_at(config.plain(), f"env.{key}")
        if isinstance(value, dict):
            value = config.env.label_of(key)
        own = {} if isinstance(value, list) else {key: value}
        return public_settings({**own, **config.env.scenario, **config.kind.report.knowledge})

    played = {(name, None): settings(each.config) for name, each in contestants.items()}
    for value, at in varied.items():
        played |= {(name, value): settings(each.config) for name, each in at.items()}
    return replace(comparison, played=played)


def _checked_contestants(
    requests: Mapping[str, Request], key: str, value: Any
) -> dict[str, Contestant]:
    """Refuses a value of the key at which any of the policies cannot be tested."""
    try:
        contestants = {name: Contestant(request) for name, request in requests.items()}
        require_observed_weights([c for each in contestants.values() for c in each.configs])
        for contestant in contestants.values():
            contestant.dry_run()
    except InputError as error:
        raise InputError(f"cannot test with env.{key}={value}: {error}") from error
    return contestants


def entry_of(name: str, contestant: Contestant, reporter: Reporter) -> Entry:
    """Tests one policy, and again at each value of the world's own axis."""
    entry = _tested(name, contestant, reporter)
    config, report = contestant.config, contestant.config.kind.report
    swept, verdicts = {}, dict(entry.verdicts)
    if (axis := report.axis()) is not None:
        for value in axis.values:
            changes = axis.changes_at(value)
            evaluation, found = _play(contestant, changes, _episodes_along(axis, config), reporter)
            swept[value] = {key: found[key] for key in found if key not in axis.unreported}
            verdicts[value] = contestant.details(evaluation).verdicts
    return replace(entry, swept=swept, verdicts=verdicts)


def _played_against(
    name: str,
    contestant: Contestant,
    key: str,
    varied: Mapping[Any, Contestant],
    reporter: Reporter,
) -> Entry:
    """The value that the main test has already is not played again."""
    entry, swept, against, found = _tested(name, contestant, reporter), {}, {}, {}
    verdicts = dict(entry.verdicts)
    for value, each in varied.items():
        summary, swept[value], details = entry.evaluation, entry.estimates, entry.details
        if each.config != contestant.config:
            if not each.played:
                reporter.note(f"Playing {name} with env.{key}={value}")
            evaluation, swept[value] = _play(each, {}, _episodes(each.config), reporter)
            summary, details = evaluation.summary, each.details(evaluation)
        against[value] = grouped(summary) | dict(details.figures)
        verdicts[value], found[f"env.{key}={value}"] = details.verdicts, details
    details = replace(entry.details, against=found)
    return replace(entry, swept=swept, against=against, verdicts=verdicts, details=details)


def _tested(name: str, contestant: Contestant, reporter: Reporter) -> Entry:
    if not contestant.played:
        reporter.note(f"Playing {name}")
    config, report = contestant.config, contestant.config.kind.report
    evaluation, estimates = _play(contestant, {}, _episodes(config), reporter, followed=True)
    details = contestant.details(evaluation)
    return Entry(
        name,
        contestant.source,
        report.shield,
        evaluation.summary,
        estimates,
        {},
        _broken_down(evaluation, report.breakdown()),
        curves_of(contestant),
        knowledge=report.knowledge,
        details=details,
        verdicts={None: details.verdicts},
        totals=totals_by_episode(evaluation),
    )


def comparison_of(
    entries: Sequence[Entry], contestants: Mapping[str, Contestant], reporter: Reporter
) -> Comparison:
    configs = [contestant.config for contestant in contestants.values()]
    config, report = configs[0], configs[0].kind.report
    axis = report.axis()
    declared = _declared(configs)
    unmeasured = {
        m.name: Estimate(None) for m in declared if any(m.name in e.estimates for e in entries)
    }
    scenarios = [each.env.scenario for each in configs]
    stated = ("shield", *report.knowledge)  # in each policy's row
    keys = dict.fromkeys(key for scenario in scenarios for key in scenario if key not in stated)
    differing = [key for key in keys if len(_values_of(key, configs)) > 1]
    merged = {key: value for scenario in scenarios for key, value in scenario.items()}
    entries = [
        replace(
            entry,
            estimates=unmeasured | entry.estimates,
            knowledge={**entry.knowledge, **_as_text(each, differing)},
        )
        for entry, each in zip(entries, configs, strict=True)
    ]
    return Comparison(
        entries,
        *pooled_by_seed(entries, list(contestants.values())),
        scenario={
            name: value
            for name, value in public_settings(merged).items()
            if name not in (*stated, *differing)
        },
        episodes=_episodes(config),
        seed=config.evaluation.seed,
        swept_key=axis.key if axis else None,
        swept_episodes=_episodes_along(axis, config) if axis else 0,
        tournament=round_robin(contestants, reporter),
        declared=declared,
        axis=axis,
        breakdown=report.breakdown(),
        note=report.note,
        appendix=report.appendix({entry.name: entry.details for entry in entries}),
        sources={name: _source(contestant) for name, contestant in contestants.items()},
    )


def _values_of(key: str, configs: Sequence[Config]) -> set[str]:
    return {str(c.env.scenario.get(key)) for c in configs if key not in c.kind.report.unused}


def _source(contestant: Contestant) -> dict[str, Any]:
    configs = {"tested": contestant.config.plain()}
    found = {"source": public_name(contestant.source), "configs": configs}
    if (checkpoint := contestant.checkpoint) is None:
        return found
    file = checkpoint.source
    if file is not None and file.resolve() != contestant.request.paths.best.resolve():
        configs["tested"]["training"]["load_checkpoint"] = str(file)  # its name would not find it
    digest = hashlib.sha256(file.read_bytes()).hexdigest() if file and file.exists() else None
    return found | {"configs": configs | {"trained": checkpoint.config}, "sha256": digest}


def _declared(configs: Sequence[Config]) -> list[Metric]:
    """The metrics of all the configs, each with the highest `shown` that any gives it."""
    metrics: dict[str, Metric] = {}
    for metric in (metric for config in configs for metric in metrics_of(world_spec(config.env))):
        if metric.name not in metrics or metric.shown > metrics[metric.name].shown:
            metrics[metric.name] = metric
    return list(metrics.values())


def _as_text(config: Config, keys: Sequence[str]) -> dict[str, str]:
    """The values of those keys that the config has; echelons of one world have different keys."""
    env, scenario = config.env, config.env.scenario
    values = {key: env.label_of(key) for key in keys if hasattr(env, key)}
    for alternatives in config.kind.key_roles.alternatives:
        # A key that another one replaces still holds its default, which must not be shown.
        names = {key.removeprefix("env.") for key in alternatives}
        values |= dict.fromkeys(names & values.keys()) if names & scenario.keys() else {}
    values |= {key: value for key, value in scenario.items() if key in keys}
    values |= dict.fromkeys(values.keys() & config.kind.report.unused)
    texts = {key: "none" if v is None else v for key, v in public_settings(values).items()}
    return {key: v if isinstance(v, str) else json.dumps(v) for key, v in texts.items()}


def _episodes(config: Config) -> int:
    return 1 if config.kind.report.episodes.all_alike else config.evaluation.episodes


def _episodes_along(axis: Axis, config: Config) -> int:
    return min(config.evaluation.episodes, axis.most_episodes or config.evaluation.episodes)


def _play(
    contestant: Contestant,
    change: Mapping[str, Any],
    episodes: int,
    reporter: Reporter,
    *,
    followed: bool = False,
) -> tuple[Evaluation, Estimates]:
    if contestant.played and not change:
        return contestant.played
    with closing(contestant.world(episodes, **change)) as world:
        if followed:
            contestant.config.kind.report.follow(world.unwrapped)
        evaluation = contestant.play(world, contestant.policy_for(world), episodes, reporter)
    estimates = over_episodes(world.spec, evaluation)
    if contestant.config.kind.report.episodes.all_alike:
        return evaluation, {name: Estimate(found.value) for name, found in estimates.items()}
    return with_rare_intervals(evaluation, world.spec), estimates


def _broken_down(evaluation: Evaluation, breakdown: Breakdown | None) -> dict[str, float]:
    if breakdown is None:
        return {}
    agents = pd.concat(
        pd.DataFrame({key: episode.agents[key] for key in (breakdown.by, breakdown.of)})
        for episode in evaluation.episodes
    )
    return agents.groupby(breakdown.by)[breakdown.of].mean().dropna().to_dict()
