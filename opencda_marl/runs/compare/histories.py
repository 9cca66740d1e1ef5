"""A run's CSV files, thinned to the curves of a report."""

from pathlib import Path

import pandas as pd

from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.errors import InputError
from opencda_marl.evaluation.entries import Curve
from opencda_marl.runs.testing import Contestant

CURVE_POINTS = 100
POINTS_FOR_AN_OPPONENT = 25  # fewer, since each opponent has only some of the episodes


def curves_of(contestant: Contestant) -> list[Curve]:
    """There is no curve for a lone checkpoint, or for a run whose CSV files are gone."""
    paths, source = contestant.request.paths, contestant.checkpoint and contestant.checkpoint.source
    has_progress = (paths.metrics / "progress.csv").exists()
    names = "progress.csv" if has_progress else "episodes.csv", "evaluations.csv"
    files = [paths.metrics / name for name in names]
    own = source and source.resolve().parent == paths.checkpoints.resolve()
    if not (own and all(file.exists() for file in files)):
        return []
    try:
        episodes, evaluations = (pd.read_csv(file) for file in files)
        curve = Curve(
            episodes.groupby(_bins(episodes, CURVE_POINTS)).mean(numeric_only=True),
            evaluations[evaluations["kind"] == "validation"],
            _by_opponent(episodes, contestant.config.kind.spec),
            _choices(paths.metrics / "orders.csv"),
        )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"the CSV files in {paths.metrics} cannot be read: {error}") from error
    return [curve]


def _bins(episodes: pd.DataFrame, count: int) -> pd.Series:
    return (episodes["timesteps"] * count // (1 + episodes["timesteps"].max())).rename(None)


def _by_opponent(episodes: pd.DataFrame, spec: WorldSpec) -> pd.DataFrame | None:
    if spec.opponent_key not in episodes or spec.success_metric not in episodes:
        return None
    bins = _bins(episodes, POINTS_FOR_AN_OPPONENT)
    results = episodes.groupby([bins, spec.opponent_key])[spec.success_metric].mean()
    return results.unstack().assign(timesteps=episodes.groupby(bins)["timesteps"].mean())


def _choices(file: Path) -> pd.DataFrame | None:
    return pd.read_csv(file).drop(columns="format_version") if file.exists() else None
