"""The commands. Heavy libraries load only once a run starts, so help and errors are instant."""

import atexit
import gc
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import opencda_marl as marl
from opencda_marl.cli.exits import exit_status_for_errors, stdout_to_stderr
from opencda_marl.cli.help import WithExamples
from opencda_marl.cli.options import Debug, Gui, Jobs, Json, Name, Out, Overrides, Plugins, Ray
from opencda_marl.errors import InputError, SweepError

SUBCOMMANDS = ("list", "check", "compare", "watch", "sweep", "tune", "export")

_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
default_command, subcommands = (
    typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings=_SETTINGS,
    )
    for _ in range(2)
)


def _with_seed(overrides: list[str] | None, seed: str | None) -> list[str]:
    return [*(overrides or ()), *([] if seed is None else [f"training.seed={seed}"])]


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(marl.__version__)
        raise typer.Exit


@default_command.command(no_args_is_help=True, context_settings=_SETTINGS, cls=WithExamples)
def run(
    overrides: Overrides = None,
    scenario: Annotated[
        str | None,
        typer.Option(
            "--test_scenario", "-t", metavar="NAME", help="The preset, YAML file or earlier run."
        ),
    ] = None,
    _marl: Annotated[
        bool, typer.Option("--marl", help="Has no effect; OpenCDA-MARL's commands include it.")
    ] = False,
    seed: Annotated[
        str | None, typer.Option(metavar="N", help="The training seed, short for training.seed=N.")
    ] = None,
    out: Out = Path(),
    name: Annotated[
        str | None, typer.Option(metavar="RUN", help="The run's name; by default the config's.")
    ] = None,
    checkpoint: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Test this checkpoint or, with -t, train on from its weights."
        ),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the run, even with a larger budget.")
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
    """Train a policy, then test its best checkpoint on episodes that it has not seen.

    Each KEY=VALUE changes one config key. With training=false, nothing is trained and the run's
    best checkpoint is tested.
    """
    with exit_status_for_errors(debug):
        from opencda_marl.cli.run_command import run_command
        from opencda_marl.runs.naming import Invocation

        settings = _with_seed(overrides, seed)
        invocation = Invocation(
            scenario, settings, out, name, checkpoint, resume, fresh, tuple(plugins or ())
        )
        run_command(invocation, as_json, record=record, gui=gui)


@subcommands.command("list", cls=WithExamples)
def list_command(out: Out = Path(), as_json: Json = False, debug: Debug = False) -> None:
    """Show the presets, and the runs that have been trained."""
    with exit_status_for_errors(debug):
        from opencda_marl.cli.listing import show_listing

        show_listing(out, as_json)


@subcommands.command(cls=WithExamples)
def check(
    name: Name,
    overrides: Overrides = None,
    as_json: Json = False,
    debug: Debug = False,
    out: Out = Path(),
    plugins: Plugins = None,
) -> None:
    """Check a config as a run would, and print it with every default filled in.

    NAME is a preset, a YAML file or a run, and each KEY=VALUE changes one of its keys. A world or
    an algorithm of your own is also played briefly, to see that it works. Nothing is written.
    """
    # Skipping the garbage collection at exit saves a second, and `check` has no file to flush.
    atexit.register(gc.freeze)
    with exit_status_for_errors(debug):
        from opencda_marl.cli.listing import show_config
        from opencda_marl.runs.naming import Invocation

        show_config(Invocation(name, overrides, out, plugins=tuple(plugins or ())), as_json)


@subcommands.command(cls=WithExamples)
def compare(
    words: Annotated[list[str], typer.Argument(metavar="NAME", hidden=True)],
    out: Out = Path(),
    plugins: Plugins = None,
    as_json: Json = False,
    debug: Debug = False,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B", help="Also test at each value of this scenario key."),
    ] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="NAME=TEXT", help="Show that text in place of a name."),
    ] = None,
) -> None:
    """Test policies on the same episodes, and write a report.

    Each NAME is a trained run, a rule-based driver or a checkpoint file. NAME+shield tests that
    policy behind the safety shield. A config file keeps its own junction, and each KEY=VALUE
    changes the scenario for all. The report is an HTML page in reports/, with its charts as PDF,
    its tables as LaTeX and its numbers as CSV beside it.
    """
    with exit_status_for_errors(debug):
        from opencda_marl.cli.comparisons import labelled, show_comparison
        from opencda_marl.cli.display import open_display
        from opencda_marl.runs.naming import names_something

        if against and len(against) > 1:
            raise InputError("give --against once; a chart has one x axis")
        # A run's name may hold `=` too, so a word is an override only if it names nothing.
        overrides = [word for word in words if "=" in word and not names_something(word, out)]
        with open_display(as_json) as display:
            table = marl.compare(
                labelled([word for word in words if word not in overrides], labels or ()),
                overrides,
                against=against[0] if against else None,
                out=out,
                plugins=plugins or (),
                progress=display,
            )
        show_comparison(table, as_json)


@subcommands.command(cls=WithExamples)
def watch(
    name: Name,
    overrides: Overrides = None,
    episode: Annotated[
        int | None, typer.Option(metavar="N", help="The test episode, counted from 0.")
    ] = None,
    crash: Annotated[
        int | None,
        typer.Option(metavar="N", help="Open at this crash of the test, or of --episode."),
    ] = None,
    gif: Annotated[bool, typer.Option("--gif", help="Write a GIF in place of the page.")] = False,
    gui: Gui = False,
    out: Out = Path(),
    plugins: Plugins = None,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Write the replay of one test episode.

    NAME is a trained run, a rule-based driver or a checkpoint file, and each KEY=VALUE changes
    its scenario. The replay is an HTML page in replays/, and it works offline.
    """
    with exit_status_for_errors(debug):
        from opencda_marl.cli.run_command import open_in_browser

        with stdout_to_stderr(as_json):
            replay = marl.watch(
                name,
                overrides,
                episode=episode,
                crash=crash,
                gif=gif,
                out=out,
                plugins=plugins or (),
            )
        print(json.dumps({"replay": str(replay)}) if as_json else f"Replay: {replay}")
        if gui:
            open_in_browser(replay)


@subcommands.command(cls=WithExamples)
def sweep(
    scenario: Name,
    overrides: Overrides = None,
    seeds: Annotated[
        int, typer.Option(metavar="N", help="The number of seeds for each combination of values.")
    ] = 1,
    seed: Annotated[
        str | None, typer.Option(metavar="N", help="The first seed; the others count up from it.")
    ] = None,
    jobs: Jobs = None,
    ray: Ray = None,
    name: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", help="The start of the runs' names; by default the config's name."
        ),
    ] = None,
    out: Out = Path(),
    plugins: Plugins = None,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Train several seeds and values side by side, then compare them.

    NAME is a preset or a YAML file. KEY=A,B tries both values of a key, and every combination of
    values is trained with each seed. Runs that are already trained are kept.
    """
    with exit_status_for_errors(debug):
        from opencda_marl.cli.comparisons import show_comparison
        from opencda_marl.cli.display import open_display

        try:
            with open_display(as_json, quiet=True) as display:
                table = marl.sweep(
                    scenario,
                    _with_seed(overrides, seed),
                    seeds=seeds,
                    out=out,
                    name=name,
                    jobs=jobs,
                    ray=ray,
                    plugins=plugins or (),
                    progress=display,
                )
        except SweepError as error:
            if error.table is not None:
                show_comparison(error.table, as_json, failed=error.failures)
            raise
        show_comparison(table, as_json, failed={})


@subcommands.command(cls=WithExamples)
def tune(
    scenario: Name,
    overrides: Overrides = None,
    trials: Annotated[int, typer.Option(metavar="N", help="The number of configs to try.")] = 20,
    seeds: Annotated[
        int, typer.Option(metavar="N", help="The number of new seeds for the best config.")
    ] = 3,
    seed: Annotated[
        str | None, typer.Option(metavar="N", help="The seed of the search and of its trials.")
    ] = None,
    jobs: Jobs = None,
    ray: Ray = None,
    name: Annotated[
        str | None, typer.Option(metavar="RUN", help="The search's name; by default the config's.")
    ] = None,
    out: Out = Path(),
    plugins: Plugins = None,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Search for the best settings, then train and test them on new seeds.

    NAME is a preset or a YAML file. KEY=LOW..HIGH searches a range, and KEY=A,B some choices.
    Trials see only validation episodes, and poor ones end early. The same command carries on.
    """
    with exit_status_for_errors(debug):
        from opencda_marl.cli.comparisons import show_tuned
        from opencda_marl.cli.display import open_display

        with open_display(as_json, quiet=True) as display:
            tuned = marl.tune(
                scenario,
                _with_seed(overrides, seed),
                trials=trials,
                seeds=seeds,
                out=out,
                name=name,
                jobs=jobs,
                ray=ray,
                plugins=plugins or (),
                progress=display,
            )
        show_tuned(tuned, as_json)


@subcommands.command(cls=WithExamples)
def export(
    overrides: Overrides = None,
    out: Out = Path(),
    as_json: Json = False,
    debug: Debug = False,
    onnx: Annotated[bool, typer.Option("--onnx", help="Write the policy NAME as ONNX.")] = False,
    unshielded: Annotated[
        bool, typer.Option("--unshielded", help="Export a policy without the shield that it had.")
    ] = False,
    plugins: Plugins = None,
) -> None:
    """Write a policy as ONNX, or the junction as OpenDRIVE and as a SUMO network.

    With --onnx, NAME is a trained run or a checkpoint file, and the model goes to exports/ with a
    description of its inputs. Without it, each KEY=VALUE changes the junction, which goes to maps/.
    """
    with exit_status_for_errors(debug):
        from opencda_marl.cli.run_command import export_junction, export_policy

        if onnx:
            export_policy(overrides or [], out, plugins or (), as_json, unshielded)
        else:
            export_junction(overrides or [], out, as_json)


def main(arguments: Sequence[str] | None = None) -> None:
    gc.set_threshold(20_000)  # at the default of 700, collections take a tenth of the start-up
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    app = subcommands if arguments and arguments[0] in SUBCOMMANDS else default_command
    if "--ray" in arguments:  # its address is optional, which Typer cannot express
        after = arguments.index("--ray") + 1
        if after == len(arguments) or arguments[after].startswith("-") or "=" in arguments[after]:
            arguments.insert(after, "auto")
    app(arguments)
