"""What Optuna advises: the values to try next, and when to give up on a trial.

Its study is built anew from the trials for each question, so a worker can ask too.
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

RANDOM_TRIALS = 6  # before the sampler follows its model
MOST_DRAWS = 100_000  # a narrow range of real numbers runs out too, once they are rounded
TRIALS_BEFORE_PRUNING = 3
SPARED_SHARE = 1 / 3  # of a trial's validations, in which it is never pruned

# Optuna ignores a failed trial, and would try its values again. One pruned at once ranks last.
_STATES = {"complete": TrialState.COMPLETE, "running": TrialState.RUNNING}

optuna.logging.set_verbosity(optuna.logging.WARNING)


def next_values(space: Space, trials: Sequence[Trial]) -> dict[str, Any]:
    """Never those of an earlier trial, which with the one seed would only repeat its result."""
    values, tried = _advised(space, trials), [trial.values for trial in trials]
    rng = generator(space.base.training.seed, Stream.SEARCH, len(trials))
    keys = list(space.keys)
    # A random walk from the advice, so that what it finds is mostly near it.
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


def _advised(space: Space, trials: Sequence[Trial]) -> dict[str, Any]:
    """The first trial keeps the config's own values where it can."""
    distributions = {key: _distribution(options) for key, options in space.keys.items()}
    seed = derive_seed(space.base.training.seed, Stream.SEARCH, len(trials)) % 2**32
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.add_trials(_frozen(trial, distributions) for trial in trials)
    if not trials:
        study.enqueue_trial(space.starting_values())
    drawn = study.ask(distributions).params
    return {key: _rounded(drawn[key], options) for key, options in space.keys.items()}


def should_prune(scores: Sequence[float], rivals: Sequence[Trial]) -> bool:
    """Whether its best so far is below the median of the complete trials' at the same point."""
    complete = [rival for rival in rivals if rival.state == "complete"]
    spared = int(SPARED_SHARE * max((len(rival.scores) for rival in complete), default=0))
    pruner = optuna.pruners.MedianPruner(TRIALS_BEFORE_PRUNING, n_warmup_steps=spared)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    study.add_trials(_frozen(rival, {}) for rival in complete)
    trial = study.ask()
    trial.report(max(scores), len(scores) - 1)
    return trial.should_prune()


def _frozen(trial: Trial, distributions: Mapping[str, BaseDistribution]) -> Any:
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
    """To a number that one could type."""
    if not isinstance(options, Range) or options.whole:
        return value
    return min(max(float(f"{value:.5g}"), options.low), options.high)
