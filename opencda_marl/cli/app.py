"""The commands. Heavy libraries load only once a run starts, so help and errors are instant."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from opencda_marl import __version__
from opencda_marl.cli.exits import exit_status_for_errors

SUBCOMMANDS = ("list", "check")

Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Config overrides, as in env.rate_vph=400."),
]
Out = Annotated[
    Path, typer.Option(metavar="DIR", help="Where checkpoints/, runs/ and metrics_history/ go.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
Debug = Annotated[bool, typer.Option("--debug", "-d", help="Show the debug log and tracebacks.")]

_SETTINGS = {"help_option_names": ["-h", "--help"]}
default_command = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
subcommands = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings=_SETTINGS
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@default_command.command(
    no_args_is_help=True,
    context_settings=_SETTINGS,
    epilog="Other commands: 'list' shows the presets and runs; 'check NAME' validates a config.",
)
def run(
    overrides: Overrides = None,
    scenario: Annotated[
        str | None,
        typer.Option(
            "--test_scenario", "-t", metavar="NAME", help="A preset, a YAML file or a trained run."
        ),
    ] = None,
    _marl: Annotated[bool, typer.Option("--marl", help="Optional; it is always on.")] = False,
    seed: Annotated[
        str | None, typer.Option(metavar="N", help="Short for training.seed=N.")
    ] = None,
    out: Out = Path(),
    name: Annotated[
        str | None, typer.Option(metavar="RUN", help="The run's name; by default the config's.")
    ] = None,
    checkpoint: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Evaluate this file, or start training from its weights."
        ),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the run; a larger budget is allowed.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Move the earlier run aside and start anew.")
    ] = False,
    plugins: Annotated[
        list[str] | None,
        typer.Option(
            "--plugin", metavar="FILE", help="Let a checkpoint or a run import this code of yours."
        ),
    ] = None,
    as_json: Json = False,
    debug: Debug = False,
    _version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Train a policy, then evaluate its best checkpoint. With training=false, only evaluate.

    Start with: -t td3_simple_v4 --marl
    """
    with exit_status_for_errors(debug):
        from opencda_marl.cli.run_command import Invocation, run_command

        settings = [*(overrides or ()), *([] if seed is None else [f"training.seed={seed}"])]
        invocation = Invocation(
            scenario, settings, out, name, checkpoint, resume, fresh, tuple(plugins or ())
        )
        run_command(invocation, as_json)


@subcommands.command("list")
def list_command(out: Out = Path(), as_json: Json = False, debug: Debug = False) -> None:
    """Show the presets, and the runs under --out."""
    with exit_status_for_errors(debug):
        from opencda_marl.cli.listing import show_listing

        show_listing(out.expanduser(), as_json)


@subcommands.command()
def check(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A preset or a YAML file.")],
    overrides: Overrides = None,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Validate a config and print it resolved. Try out any world or algorithm of your own."""
    with exit_status_for_errors(debug):
        from opencda_marl.cli.listing import show_config

        show_config(name, overrides or [], as_json)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    app = subcommands if arguments and arguments[0] in SUBCOMMANDS else default_command
    app(arguments)
