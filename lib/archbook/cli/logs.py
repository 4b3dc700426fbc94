"""The commands that show a log as archbook reads it."""

import sys
from typing import Annotated, Any

import typer

from archbook.cli.flags import with_flags

app = typer.Typer()

Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, globs or folders of runs.")]


@app.command()
@with_flags(only=["pattern", "decimal"])
def read(paths: Paths, **flags: Any) -> None:
    """Print logs as CSV: run, metric, step, value, in file order, with nothing dropped or merged."""
    from archbook.io.export import write_points
    from archbook.io.long_table import notes_with_files, read_long, require_points

    logs = require_points(read_long(paths, **flags))
    for note in notes_with_files(logs):
        print(f"note: {note.text}", file=sys.stderr)
    write_points([log.points for log in logs], sys.stdout.buffer)


@app.command()
@with_flags(only=["pattern", "decimal"])
def inspect(
    paths: Paths,
    everything: Annotated[bool, typer.Option("--all", help="List every log, run and metric.")] = False,
    **flags: Any,
) -> None:
    """Show the format, runs, metrics and oddities of logs."""
    from archbook.io.describe import describe
    from archbook.io.long_table import read_long

    print(describe(read_long(paths, **flags), everything))
