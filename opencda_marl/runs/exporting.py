"""Writing a policy as ONNX models, which are checked on observations from its world."""

import json
import threading
from contextlib import closing
from pathlib import Path
from typing import Any

from opencda_marl import __version__
from opencda_marl.config import Config
from opencda_marl.contracts.contest import ContestKind
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.teams import team_views
from opencda_marl.contracts.world import View
from opencda_marl.errors import InputError
from opencda_marl.runs.python.policy import TrainedPolicy
from opencda_marl.storage.folders import write_new
from opencda_marl.support.files import is_file
from opencda_marl.support.seeding import Stream, derive_seed

CHECKED_ROWS, CHECKED_STEPS, CHECKED_WORLDS = 2000, 200, 4
_EXPORTING = threading.Lock()  # torch's tracer changes state that all threads share


def export_onnx(policy: TrainedPolicy, out: Path) -> dict[str, Any]:
    """Writes a model for each team. The first team's paths also stand at the result's top."""
    from opencda_marl.core.marl.export.onnx_model import require_recent_exporter

    require_recent_exporter()
    with _EXPORTING:
        return _export(policy, out)


def _export(policy: TrainedPolicy, out: Path) -> dict[str, Any]:
    from opencda_marl.core.marl.export.onnx_model import PolicyGraph, onnx_model
    from opencda_marl.core.marl.frozen.chain import frozen_manager

    manager = frozen_manager(policy.checkpoint, policy.code.plugins)
    name, kind = manager.config.name, manager.config.kind
    graphs = {team: PolicyGraph(own, kind) for team, own in manager.teams.items()}
    about = {"opencda-marl": __version__, "run": name, "world": kind.report.title}
    about |= {"shield": "not included"} if kind.report.shield else {}
    views, files = _played(policy), dict[str, bytes]()
    for place, (team, graph) in enumerate(graphs.items()):
        own = _seen_by(team, manager.spec, views)
        model, description = onnx_model(graph, own, about | ({"team": team} if team else {}))
        stem = team and f".{team if team.isidentifier() else place}"
        files |= {f"{stem}.onnx": model, f"{stem}.json": json.dumps(description, indent=2).encode()}
    paths = iter(write_new(out / "exports" / name, files))
    written = {team: {"onnx": next(paths), "description": next(paths)} for team in graphs}
    return next(iter(written.values())) | ({"teams": written} if manager.spec.teams else {})


def _seen_by(team: str, spec: WorldSpec, views: list[View]) -> list[View]:
    found = [own for v in views for name, _, own in team_views(spec, v) if name == team]
    if not found:
        raise InputError(f"no agent of the team {team} appeared, so its model cannot be checked")
    return found


def _played(policy: TrainedPolicy) -> list[View]:
    """What the policy sees in the first test episodes."""
    from opencda_marl.runs.testing import evaluation_world
    from opencda_marl.runs.worlds import subordinates_for

    config = _playable(policy.config)
    subordinates = subordinates_for(config.env, policy.checkpoint)
    with closing(
        evaluation_world(config, CHECKED_WORLDS, policy.code.plugins, subordinates)
    ) as world:
        view = world.reset(derive_seed(config.evaluation.seed, Stream.TEST))
        views, rows = list[View](), 0
        while len(views) < CHECKED_STEPS and rows < CHECKED_ROWS:
            if len(view.agent_ids):
                views.append(view)
                rows += len(view.agent_ids)
            view = world.step(policy.act(view)).view
    return views


def _playable(config: Config) -> Config:
    """Any observations serve for the check, so defaults stand in for files that are gone."""
    kind = config.kind
    if isinstance(kind, ContestKind):
        return config.with_env(**kind.without_opponent)
    if not all(map(is_file, kind.resources.files)):
        fields = type(config.env).model_fields
        keys = *kind.input_files, *kind.key_roles.site, *kind.key_roles.dependent
        config = config.with_env(**{key: fields[key].default for key in keys})
    return config.with_env(**config.kind.resources.offline or {})
