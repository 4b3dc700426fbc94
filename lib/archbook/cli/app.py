"""The commands, as one Typer application."""

import typer

from archbook.cli import book, data, logs

app = typer.Typer(
    help="Is this architecture variant as good as the baseline, and how sure can we be?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Typer's Rich help shows every flag as if it took a <bool>
    context_settings={"max_content_width": 110},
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


command = typer.main.get_command(app)
"""The application as it is run. Building this from the signatures takes longer than parsing the flags."""
