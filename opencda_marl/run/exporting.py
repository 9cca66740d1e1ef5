"""Writing a world or a policy as files for other programs."""

import json
import threading
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opencda_marl import __version__
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.teams import team_views
from opencda_marl.contracts.world import View
from opencda_marl.envs import EnvConfig, kind_of
from opencda_marl.errors import InputError
from opencda_marl.run.request import Request
from opencda_marl.storage.folders import write_new

if TYPE_CHECKING:
    from opencda_marl.run.testing import Contestant

CHECKED_ROWS, CHECKED_STEPS, CHECKED_WORLDS = 2000, 200, 4
_EXPORTING = threading.Lock()  # torch's tracer changes state that all threads share


def export_roads(env: EnvConfig, out: Path) -> list[Path]:
    stem, files = kind_of(env).export()
    return write_new(out / "maps" / stem, files)


def export_policy(request: Request, out: Path) -> dict[str, Any]:
    """A model for each team, of which the first is also the result's own."""
    from opencda_marl.core.marl.export.onnx_model import require_recent_exporter

    require_recent_exporter()
    with _EXPORTING:
        return _export_policy(request, out)


def _export_policy(request: Request, out: Path) -> dict[str, Any]:
    from opencda_marl.core.marl.export.onnx_model import PolicyGraph, onnx_model
    from opencda_marl.run.sweep.jobs import on_cpu
    from opencda_marl.run.testing import Contestant

    if request.config.driver is not None:
        raise InputError(f"{request.config.driver} is a rule, and only a trained network exports")
    contestant = Contestant(on_cpu(request))
    manager, kind = contestant.manager, contestant.config.kind
    graphs = {
        team: PolicyGraph(own, kind) for team, own in (manager.teams or {"": manager}).items()
    }
    about = {"opencda-marl": __version__, "run": request.config.name, "world": kind.title}
    about |= {"shield": "not included"} if kind.shield else {}
    views, files = _played(contestant), dict[str, bytes]()
    for place, (team, graph) in enumerate(graphs.items()):
        own = _seen_by(team, manager.spec, views) if team else views
        model, description = onnx_model(graph, own, about | ({"team": team} if team else {}))
        stem = team and f".{team if team.isidentifier() else place}"
        files |= {f"{stem}.onnx": model, f"{stem}.json": json.dumps(description, indent=2).encode()}
    paths = iter(write_new(out / "exports" / request.config.name, files))
    written = {team: {"onnx": next(paths), "description": next(paths)} for team in graphs}
    return next(iter(written.values())) | ({"teams": written} if manager.teams else {})


def _seen_by(team: str, spec: WorldSpec, views: list[View]) -> list[View]:
    found: list[View] = [own for v in views for name, own in team_views(spec, v) if name == team]
    if not found:
        raise InputError(f"no agent of the team {team} appeared, so its model cannot be checked")
    return found


def _played(contestant: "Contestant") -> list[View]:
    """What the policy sees in the first test episodes."""
    offline = contestant.config.kind.without_server() or {}
    with closing(contestant.world(CHECKED_WORLDS, **offline)) as world:
        view, views, rows = world.reset(contestant.test_seed), list[View](), 0
        while len(views) < CHECKED_STEPS and rows < CHECKED_ROWS:
            if len(view.agent_ids):
                views.append(view)
                rows += len(view.agent_ids)
            view = world.step(contestant.manager.act(view)).view
    return views
