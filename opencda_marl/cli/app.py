"""The commands. Heavy libraries load only once a run starts, so help and errors are instant."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from opencda_marl import __version__
from opencda_marl.cli.exits import exit_status_for_errors

SUBCOMMANDS = ("list", "check", "compare", "watch", "sweep", "export")

Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Config overrides, as in env.rate_vph=400."),
]
Out = Annotated[
    Path, typer.Option(metavar="DIR", help="Where checkpoints/, runs/ and metrics_history/ go.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
Debug = Annotated[bool, typer.Option("--debug", "-d", help="Show the debug log and tracebacks.")]
Gui = Annotated[bool, typer.Option("--gui", help="Write the replay and open it in a browser.")]
Plugins = Annotated[
    list[str] | None,
    typer.Option(
        "--plugin", metavar="FILE", help="Let a checkpoint or a run import this code of yours."
    ),
]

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
    epilog="Other commands: 'list' shows the presets and runs; 'check NAME' validates a config; "
    "'compare NAME NAME' writes a report; 'watch NAME' writes a replay; "
    "'sweep NAME --seeds N' trains many runs; 'export' writes the roads.",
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
    record: Annotated[
        bool, typer.Option("--record", help="Also write the replay of the first test episode.")
    ] = False,
    gui: Gui = False,
    plugins: Plugins = None,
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
        from opencda_marl.cli.run_command import run_command
        from opencda_marl.run.naming import Invocation

        settings = [*(overrides or ()), *([] if seed is None else [f"training.seed={seed}"])]
        invocation = Invocation(
            scenario, settings, out, name, checkpoint, resume, fresh, tuple(plugins or ())
        )
        run_command(invocation, as_json, record=record, gui=gui)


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


@subcommands.command()
def compare(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME... [KEY=VALUE]...",
            help="Runs, drivers or checkpoints; NAME+shield turns the shield on for that one.",
        ),
    ],
    out: Out = Path(),
    plugins: Plugins = None,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Test policies on the same episodes. Prints a table, and writes an HTML report and a CSV."""
    with exit_status_for_errors(debug):
        from opencda_marl.cli.compare_command import compare_command

        compare_command(words, out.expanduser(), tuple(plugins or ()), as_json)


@subcommands.command()
def watch(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A run, a driver or a checkpoint.")],
    overrides: Overrides = None,
    episode: Annotated[
        int, typer.Option(min=0, max=10**9, metavar="N", help="Which test episode, from 0.")
    ] = 0,
    gif: Annotated[bool, typer.Option("--gif", help="Write a GIF in place of the page.")] = False,
    gui: Gui = False,
    out: Out = Path(),
    plugins: Plugins = None,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Write one test episode's replay as an HTML file that works offline."""
    with exit_status_for_errors(debug):
        from opencda_marl.cli.run_command import watch_command

        what = name, overrides or [], out.expanduser(), tuple(plugins or ())
        watch_command(*what, episode=episode, gif=gif, gui=gui, as_json=as_json)


@subcommands.command()
def sweep(
    scenario: Annotated[str, typer.Argument(metavar="NAME", help="A preset or a YAML file.")],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=A,B]...", help="Overrides; a comma between values sweeps them."
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="For each set of values.")] = 1,
    seed: Annotated[str | None, typer.Option(metavar="N", help="The first of them.")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Runs at a time; by default one a core.")
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Use the Ray cluster at HOST:PORT, or `auto`."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(metavar="RUN", help="How the runs' names begin.")
    ] = None,
    out: Out = Path(),
    plugins: Plugins = None,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Train every combination of seeds and values side by side, then compare the runs."""
    with exit_status_for_errors(debug):
        from opencda_marl.cli.sweep_command import sweep_command

        settings = [*(overrides or ()), *([] if seed is None else [f"training.seed={seed}"])]
        what = scenario, settings, seeds, out.expanduser(), tuple(plugins or ())
        sweep_command(*what, name=name, at_once=jobs, address=ray, as_json=as_json)


@subcommands.command()
def export(
    overrides: Overrides = None, out: Out = Path(), as_json: Json = False, debug: Debug = False
) -> None:
    """Write the junction as OpenDRIVE and as a SUMO network, under maps/."""
    with exit_status_for_errors(debug):
        from opencda_marl.cli.run_command import export_command

        export_command(overrides or [], out.expanduser(), as_json)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    app = subcommands if arguments and arguments[0] in SUBCOMMANDS else default_command
    if "--ray" in arguments:  # its address is optional, which Typer cannot express
        after = arguments.index("--ray") + 1
        if after == len(arguments) or arguments[after].startswith("-") or "=" in arguments[after]:
            arguments.insert(after, "auto")
    app(arguments)
