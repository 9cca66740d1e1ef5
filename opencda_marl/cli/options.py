"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

# Arguments are hidden, because Typer would list their Python types. The docstrings explain them.
Overrides = Annotated[list[str] | None, typer.Argument(metavar="KEY=VALUE", hidden=True)]
Name = Annotated[str, typer.Argument(metavar="NAME", hidden=True)]
Out = Annotated[
    Path,
    typer.Option(
        metavar="DIR",
        help="Keep runs and results here, not in the current folder.",
        show_default=False,
        callback=lambda folder: Path(folder).expanduser(),
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Debug = Annotated[bool, typer.Option("--debug", "-d", help="Show the debug log and tracebacks.")]
Gui = Annotated[bool, typer.Option("--gui", help="Write the replay and open it in a browser.")]
Plugins = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="FILE", help="Allow a stored run to import this Python file."),
]
Jobs = Annotated[
    int | None,
    typer.Option(metavar="N", help="The number of runs at a time; by default one for each core."),
]
Ray = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Train on the Ray cluster at HOST:PORT; --ray alone finds a local one.",
    ),
]
