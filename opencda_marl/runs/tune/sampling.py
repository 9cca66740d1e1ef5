"""Asks Optuna which values to try next, and when to prune a trial.

The study is built anew from the trials for each question, so a worker can ask too.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from opencda_marl.runs.tune.space import Range, Space
from opencda_marl.runs.tune.trials import Trial
from opencda_marl.support.seeding import Stream, derive_seed, generator

RANDOM_TRIALS = 6  # the first trials are random, and later ones follow the sampler's model
MOST_DRAWS = 100_000  # values are rounded, so even a narrow range of real numbers can run out
TRIALS_BEFORE_PRUNING = 3
WARMUP_SHARE = 1 / 3  # a trial is never pruned in this first share of its validations

# A failed trial is passed on as pruned. Optuna would ignore it otherwise, and try its values again.
_STATES = {"complete": TrialState.COMPLETE, "running": TrialState.RUNNING}

optuna.logging.set_verbosity(optuna.logging.WARNING)


def next_values(space: Space, trials: Sequence[Trial]) -> dict[str, Any]:
    """Values that no trial has had. All trials share a seed, so a repeat would add nothing."""
    values, tried = _sampled(space, trials), [trial.values for trial in trials]
    rng = generator(space.base.training.seed, Stream.SEARCH, len(trials))
    keys = list(space.keys)
    # If the sample has been tried, change one key at a time, to stay near it.
    for _ in range(MOST_DRAWS):
        if values not in tried:
            break
        key = keys[rng.integers(len(keys))]
        values[key] = _drawn(space.keys[key], rng)
    return values


def _drawn(options: Range | list[str], rng: np.random.Generator) -> Any:
    if not isinstance(options, Range):
        return options[rng.integers(len(options))]
    if options.whole:
        return int(rng.integers(int(options.low), int(options.high), endpoint=True))
    return _rounded(rng.uniform(options.low, options.high), options)


def _sampled(space: Space, trials: Sequence[Trial]) -> dict[str, Any]:
    """The first trial keeps the config's own values where it can."""
    distributions = {key: _distribution(options) for key, options in space.keys.items()}
    seed = derive_seed(space.base.training.seed, Stream.SEARCH, len(trials)) % 2**32
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.add_trials(_as_optuna(trial, distributions) for trial in trials)
    if not trials:
        study.enqueue_trial(space.starting_values())
    drawn = study.ask(distributions).params
    return {key: _rounded(drawn[key], options) for key, options in space.keys.items()}


def should_prune(scores: Sequence[float], others: Sequence[Trial]) -> bool:
    """Whether its best so far is below the median of the complete trials' at the same point."""
    complete = [other for other in others if other.state == "complete"]
    warmup = int(WARMUP_SHARE * max((len(other.scores) for other in complete), default=0))
    pruner = optuna.pruners.MedianPruner(TRIALS_BEFORE_PRUNING, n_warmup_steps=warmup)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    study.add_trials(_as_optuna(other, {}) for other in complete)
    trial = study.ask()
    trial.report(max(scores), len(scores) - 1)
    return trial.should_prune()


def _as_optuna(trial: Trial, distributions: Mapping[str, BaseDistribution]) -> Any:
    return optuna.trial.create_trial(
        state=_STATES.get(trial.state, TrialState.PRUNED),
        params={key: trial.values[key] for key in distributions},
        distributions=dict(distributions),
        value=trial.objective if trial.state == "complete" else None,
        intermediate_values=dict(enumerate(accumulate(trial.scores, max))),
    )


def _distribution(options: Range | list[str]) -> BaseDistribution:
    if not isinstance(options, Range):
        return CategoricalDistribution(options)
    if options.whole:
        return IntDistribution(int(options.low), int(options.high), log=options.logarithmic)
    return FloatDistribution(options.low, options.high, log=options.logarithmic)


def _rounded(value: Any, options: Range | list[str]) -> Any:
    """Rounds to five significant digits, so that the value is easy to type."""
    if not isinstance(options, Range) or options.whole:
        return value
    return min(max(float(f"{value:.5g}"), options.low), options.high)
