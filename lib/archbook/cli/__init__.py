"""The `archbook` command. Each command is one library call, imported late so that start-up stays quick."""

import sys

import typer

from archbook.cli import book, data, logs
from archbook.errors import ArchbookError

app = typer.Typer(
    help="Is this architecture variant as good as the baseline, and how sure can we be?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (book, data, logs):
    app.add_typer(group.app)


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False
)
def lab(context: typer.Context) -> None:
    """Run a study's experiment and write a dataset folder."""
    # The lab parses its own arguments, as it also runs where Typer is not installed.
    from archbook.lab.command import main as run_lab

    raise typer.Exit(run_lab(context.args, prog="archbook lab"))


def main() -> None:
    try:
        app(prog_name="archbook")
    except ArchbookError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
