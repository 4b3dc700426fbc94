"""The commands that take logs to a verdict, into a book, or to a plan of what to run next."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from archbook.book.layout import Book
from archbook.cli.flags import as_request, with_flags
from archbook.studies.registry import BUILT_IN

if TYPE_CHECKING:
    from archbook.report.report import Report

app = typer.Typer()

_EXIT_CODE = "Exit with 0 if supported, 3 if contradicted, 4 if more runs could settle it, and else 5."
_QUANTITY = (
    "allocation_exponent (the default), params_exponent, tokens_exponent, irreducible_loss; predicted_loss, "
    "with --predict; optimal_params, with --best-for; gap, compute_multiplier or effective_params."
)
_RUNS = "The most runs to list. By default 30, or up to 240 if it takes more to beat repeats."
_FLAGS_OF_PLAN = [
    "metric",
    "columns",
    "run_names",
    "runs_table",
    "runs_key",
    "pattern",
    "decimal",
    "constants",
    "derive",
    "where",
    "predict",
    "best_for",
    "baseline",
    "level",
]
Study = Annotated[str, typer.Argument(metavar="STUDY", help=f"One of {', '.join(BUILT_IN)}.")]
Paths = Annotated[
    list[str],
    typer.Argument(metavar="PATH", help="Logs, globs or folders of runs; or one dataset's folder."),
]
BookFolder = Annotated[
    Path | None, typer.Option("--book", metavar="DIR", help="By default, the book that you are in.")
]
Raw = Annotated[
    bool, typer.Option("--raw", help="Also copy the logs whole into the book, with any secret in them.")
]


@app.command()
@with_flags()
def compare(
    study: Study,
    paths: Paths,
    exit_code: Annotated[bool, typer.Option("--exit-code", help=_EXIT_CODE)] = False,
    **flags: Any,
) -> None:
    """Give the verdict on some logs, with no book."""
    from archbook.book.datasets.compare import compare_files
    from archbook.judge.verdicts import exit_status

    html, notes = flags["html"], flags["notes"]
    if notes and not html:
        raise typer.BadParameter("notes go on a page, so give --html FILE as well.", param_hint="--notes")
    report = compare_files(as_request(study, paths, flags | {"exit_code": exit_code}, "compare"), html, notes)
    status = exit_status(report._result.judgements) if exit_code else 0
    if status is None:
        raise typer.BadParameter("it needs a claim, such as --better.", param_hint="--exit-code")
    _show(report, flags)
    if html:
        print(f"Wrote {html}.", file=sys.stderr)
    raise typer.Exit(status)


@app.command()
@with_flags()
def add(
    study: Study,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new dataset's folder and page.")],
    paths: Paths,
    book: BookFolder = None,
    raw: Raw = False,
    **flags: Any,
) -> None:
    """Store the numbers of some logs in the book, with the dataset.yml that makes them a page."""
    from archbook.book.datasets.add import add_dataset

    request = as_request(study, paths, flags | {"book": book, "raw": raw}, "add", name)
    folder, report = add_dataset(
        Book.find(book), name, request, html=flags["html"], notes=flags["notes"], raw=raw
    )
    _show(report, flags)
    written = os.path.relpath(folder / "dataset.yml")
    print(f"Wrote {written}. Check it, then run `archbook build`.", file=sys.stderr)


@app.command()
def update(
    dataset: Annotated[str, typer.Argument(metavar="STUDY/NAME", help="A dataset of the book.")],
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH...", help="Logs, globs or folders of runs."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the effect, and change nothing.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the stored runs that the new ones disagree with.")
    ] = False,
    raw: Raw = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the changes as JSON.")] = False,
    book: BookFolder = None,
) -> None:
    """Bring new and grown logs into a dataset, and say what changed."""
    from archbook.book.datasets.update import update_dataset

    changes = update_dataset(Book.find(book), dataset, paths or [], replace=replace, dry_run=dry_run, raw=raw)
    print(changes.to_json() if as_json else changes.to_text())
    if dry_run:
        print("That was a dry run, so the dataset is as it was.", file=sys.stderr)
    elif changes.inputs:
        print(f"Updated {dataset}. Run `archbook build`.", file=sys.stderr)


@app.command()
@with_flags(only=_FLAGS_OF_PLAN)
def plan(
    study: Annotated[str, typer.Argument(metavar="STUDY", help="scaling-law.")],
    paths: Paths,
    budget: Annotated[float, typer.Option(metavar="FLOPS", help="The compute to spend, as in 1e21.")],
    quantity: Annotated[str | None, typer.Option(metavar="KIND", help=_QUANTITY)] = None,
    variant: Annotated[str | None, typer.Option(metavar="NAME", help="Whose quantity it is.")] = None,
    runs: Annotated[int | None, typer.Option(metavar="N", min=1, max=500, help=_RUNS)] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the plan as JSON.")] = False,
    **flags: Any,
) -> None:
    """List the runs, within a budget, that would most narrow a scaling law's quantity."""
    from archbook.api.planning import plan_runs
    from archbook.common.terminal import escape_controls

    flags |= {"budget": budget, "quantity": quantity, "variant": variant, "runs": runs, "as_json": as_json}
    planned, notes = plan_runs(as_request(study, paths, flags, "plan"), budget, quantity, variant, runs)
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    print(planned.to_json() if as_json else escape_controls(planned.to_text()))


def _show(report: "Report", flags: Mapping[str, Any]) -> None:
    """Print a report, and write the tables and figures that were asked for."""
    from archbook.report.exports import write_exports

    if flags["as_json"]:
        notes, text = report.notes, report.to_json()
    else:
        notes, text = list(report._result.worded_notes), report.to_text()  # the text opens with the guesses
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    print(text.rstrip("\n"))
    for path in write_exports(report, flags["table"], flags["figures"]):
        print(f"Wrote {path}.", file=sys.stderr)
