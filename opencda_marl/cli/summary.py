"""The end of a run: its result, and what to try next."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from opencda_marl.contracts.formats import METRICS, clock, figure, scenario_text
from opencda_marl.envs.adapters.config import ExternalConfig
from opencda_marl.envs.battle.config import BattleConfig
from opencda_marl.envs.battle.spec import CHAIN_FEATURES
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.run.request import Request, Result

FIRST_PRESETS = {
    "intersection": "td3_simple_v4",
    "battalion": "experiment_mappo_2v2",
    "brigade": "experiment_brigade",
    "division": "experiment_division",
}
ECHELON_ABOVE = {"battalion": "brigade", "brigade": "division"}


def show_result(
    result: Result, wall_s: float, commands: dict[str, str], replay: Path | None = None
) -> None:
    console = Console(markup=False, highlight=False, soft_wrap=True)
    table = Table("Metric", "Test result", box=box.SIMPLE_HEAD)
    table.columns[1].justify = "right"
    for name, (label, _) in METRICS.items():
        if name in result.evaluation and (name != "intervention_rate" or result.scenario["shield"]):
            table.add_row(label, figure(name, result.evaluation[name]))
    console.print(f"\n{result.name}", style="bold")
    if result.mode == "train":
        episode = result.converged_at_episode
        console.print(
            f"Trained:  {result.timesteps:,} timesteps, {result.updates:,} updates, {clock(wall_s)}"
            + ("" if episode is None else f"; converged at episode {episode}")
        )
    console.print(f"Policy:   {result.policy}")
    console.print(f"Scenario: {scenario_text(result.scenario)}")
    if replay is not None:
        console.print(f"Replay:   {replay}")
    console.print(table)
    console.print("Next:", style="bold")
    for purpose, command in commands.items():
        console.print(f"  # {purpose}", style="dim")
        console.print(f"  {command}")


def next_commands(request: Request) -> dict[str, str]:
    program = _program()
    out = [] if request.out == Path() else ["--out", str(request.out)]
    heavier = ["env.rate_vph=500", "env.lane_choice=any"]
    env = request.config.env
    if request.config.driver is not None:
        commands = {"Train a policy": [*program, "-t", FIRST_PRESETS[env.name], "--marl", *out]}
    else:
        again = ["-t", request.config.name, "training=false"]
        at_intersection = isinstance(env, IntersectionConfig)
        if request.checkpoint is not None and not request.config.trains:
            again = ["--checkpoint", str(request.checkpoint)]
        elif not at_intersection:  # a preset of the run's name may be for another environment
            again = ["--checkpoint", str(request.paths.best)]
        for code in dict.fromkeys(request.trusted_code):
            again += ["--plugin", code]
        commands = {"Other test episodes": [*program, *again, "evaluation.seed=1", *out]}
        if at_intersection:
            commands = {
                "Heavier traffic, with lane changes": [*program, *again, *heavier, *out],
            }
        if not isinstance(env, ExternalConfig) and "--plugin" not in again:
            policy = again[1]
            baselines = ["traffic_light", "reservation"] if at_intersection else ["random"]
            commands["Beside baselines"] = [*program, "compare", policy, *baselines, *out]
            commands["A replay"] = [*program, "watch", policy, *out]
        if isinstance(env, BattleConfig):
            commands |= _battle_commands(request, env, program, again, out)
        if request.paths.tensorboard.exists():
            logs = str(request.paths.tensorboard.parent)
            commands["The learning curves"] = [
                *_python(),
                "-m",
                "tensorboard.main",
                "--logdir",
                logs,
            ]
    return {purpose: shlex.join(words) for purpose, words in commands.items()}


def _battle_commands(
    request: Request, env: BattleConfig, program: list[str], again: list[str], out: list[str]
) -> dict[str, list[str]]:
    harder = "veteran" if env.red == "line" else "line"
    commands = {"Against another Red": [*program, *again, f"env.red={harder}", *out]}
    features = request.config.with_default_features().MARL.settings.features or ()
    plays_red = env.name in ECHELON_ABOVE and not set(features) & set(CHAIN_FEATURES)
    if plays_red and env.sides == (2, 2) and request.config.trains:
        above, red = ECHELON_ABOVE[env.name], f"env.{env.name}_checkpoint={request.paths.best}"
        commands[f"Train a {above} against it"] = [*program, "-t", FIRST_PRESETS[above], red, *out]
    return commands


def _program() -> list[str]:
    script = sys.argv[0]
    if script.endswith(".py"):
        return [*_python(), script]
    return [Path(script).name if shutil.which(Path(script).name) == script else script]


def _python() -> list[str]:
    """This interpreter, as the user's shell will find it; `make` activates no environment."""
    if shutil.which("python") == sys.executable:
        return ["python"]
    inside = Path(sys.executable).is_relative_to(Path.cwd())
    return [os.path.relpath(sys.executable) if inside else sys.executable]
