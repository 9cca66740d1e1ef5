"""Scoring each team against opponents that act at random."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import fmean

import numpy as np

from opencda_marl.contracts.drivers import random_policy
from opencda_marl.contracts.progress import Summary
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.teams import ByTeam, against_random, return_of
from opencda_marl.contracts.world import Policy, World, summarise
from opencda_marl.evaluation.evaluator import Evaluation, evaluate


def with_returns_against_random(
    together: Evaluation,
    world: World,
    teams: Mapping[str, Policy],
    seed: int,
    on_progress: Callable[[int, int], None] = lambda done, wanted: None,
) -> Evaluation:
    """Add each team's return against random opponents, unless the teams are allies.

    A return against opponents that also learn says as much about them as about the team.
    `together` is the result of the teams against one another, on the same seed.
    """
    if not world.spec.teams or _are_allies(world.spec, together):
        return together
    summary = dict(together.summary)
    for name, policy in teams.items():
        others = random_policy(world.spec, seed)
        mixed = ByTeam(world.spec, {**others.teams, name: policy})
        alone = evaluate(world, mixed, len(together.episodes), seed, on_progress)
        summary[against_random(name).name] = alone.summary[return_of(name).name]
    return replace(together, summary=summary)


def mean_against_random(spec: WorldSpec, summary: Summary) -> float | None:
    """The teams' mean return against random play, or None if they are allies."""
    found = (summary.get(against_random(team).name) for team in spec.teams)
    known = [value for value in found if value is not None]
    return fmean(known) if known else None


def _are_allies(spec: WorldSpec, evaluation: Evaluation) -> bool:
    """Whether all teams had the same return in every episode."""
    summaries = [summarise(spec, [episode]) for episode in evaluation.episodes]
    names = [return_of(team).name for team in spec.teams]
    returns = np.array([[each.get(name) for name in names] for each in summaries], float)
    return np.allclose(np.fmax.reduce(returns, axis=1), np.fmin.reduce(returns, axis=1))
