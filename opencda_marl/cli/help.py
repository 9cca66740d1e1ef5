"""The usage lines and examples of the help screens."""

from typing import Any, NamedTuple

from typer.core import TyperCommand

_DEFAULT = "run"


class _Help(NamedTuple):
    usage: str
    purpose: str
    examples: list[str]


_COMMANDS = {
    _DEFAULT: _Help(
        "-t NAME [KEY=VALUE]...",
        "",
        [
            "-t td3_simple_v4 --marl",
            "-t mappo env.rate_vph=400 --seed 1 --name busy",
            "-t busy training=false env.lane_choice=any",
        ],
    ),
    "list": _Help("", "Show the presets and your runs.", [""]),
    "check": _Help("NAME [KEY=VALUE]...", "Check a config and print it.", ["mappo"]),
    "compare": _Help(
        "NAME... [KEY=VALUE]...",
        "Test policies on the same episodes, and write a report.",
        [
            "mappo traffic_light reservation",
            "mappo mappo+shield env.rate_vph=500",
            "mappo gap_rule --against env.v2x=perfect,realistic,harsh --label mappo=Ours",
        ],
    ),
    "watch": _Help(
        "NAME [KEY=VALUE]...",
        "Write the replay of a test episode.",
        ["mappo --gui", "traffic_light --episode 3 --gif", "mappo env.rate_vph=600 --crash 0"],
    ),
    "sweep": _Help(
        "NAME [KEY=A,B]...",
        "Train several seeds and values side by side.",
        ["dqn --seeds 3", "mappo env.rate_vph=200,400 --seeds 5 --jobs 2"],
    ),
    "tune": _Help(
        "NAME KEY=LOW..HIGH [KEY=A,B]...",
        "Search for the best settings.",
        ["dqn --trials 20 MARL.dqn.learning_rate=1e-4..1e-2 MARL.dqn.n_step=1,3,5"],
    ),
    "export": _Help(
        "[NAME --onnx | KEY=VALUE...]",
        "Write a policy as ONNX, or the junction for CARLA and SUMO.",
        ["mappo --onnx", "", "env.map=junction.xodr"],
    ),
}


class WithExamples(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*_COMMANDS[str(self.name)].usage.split(), "[OPTIONS]"]

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        super().format_help_text(ctx, formatter)
        program = "python " * ctx.find_root().info_name.endswith(".py") + ctx.command_path
        with formatter.section("Examples"):
            for example in _COMMANDS[str(self.name)].examples:
                _write_line(formatter, f"{program} {example}")
        if self.name != _DEFAULT:
            return
        with formatter.section("Other commands (each has its own --help)"):
            for name in [name for name in _COMMANDS if name != _DEFAULT]:
                _, purpose, examples = _COMMANDS[name]
                _write_line(formatter, f"{name:9}{purpose}")
                _write_line(formatter, f"{'':11}{program} {name} {examples[0]}")


def _write_line(formatter: Any, text: str) -> None:
    """Unwrapped, so that it can be pasted."""
    formatter.write(f"{'':{formatter.current_indent}}{text}".rstrip() + "\n")
