"""The commands that take logs to a verdict, and into a book."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from archbook.registry import BUILT_IN

if TYPE_CHECKING:
    from archbook.report import Report
    from archbook.request import Request

app = typer.Typer()

_FINDING, _SHAPING, _SCORES = "Finding the columns", "Making columns and choosing rows", "Scores"
_CLAIMS, _AUDIT, _DESIGN = "Claims", "A fair comparison", "An ablation's design"
_LAW = "A scaling law"
_AS_GIVEN = (
    *("baseline", "title", "evidence", "run_names", "runs_table", "runs_key", "pattern", "decimal"),
    *("unit", "higher_is_better", "final_window", "at", "level", "pair"),
)


def _option(flag: str, metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


Study = Annotated[
    str,
    typer.Argument(metavar="STUDY", help=f"One of {', '.join(BUILT_IN)}."),
]
Paths = Annotated[
    list[str],
    typer.Argument(metavar="PATH", help="Logs, globs or folders of runs; or one dataset's folder."),
]
Baseline = Annotated[
    str | None, _option("--baseline", "NAME", "The variant that the others are compared with.")
]
Margin = Annotated[float | None, _option("--margin", "X", "Claim that the gap is within ±X.", _CLAIMS)]
Better = Annotated[bool, _option("--better", "", "Claim that the variant is better.", _CLAIMS)]
NoWorse = Annotated[
    float | None, _option("--no-worse", "X", "Claim that it is not worse by more than X.", _CLAIMS)
]
Target = Annotated[
    float | None, _option("--target", "V", "Claim that its own mean is better than V.", _CLAIMS)
]
Level = Annotated[float | None, _option("--level", "P", "Intervals at P, not 0.95.", _CLAIMS)]
Pair = Annotated[str | None, _option("--pair", "COLUMN", "Match runs on this, such as the seed.", _DESIGN)]
Tune = Annotated[list[str] | None, _option("--tune", "COLUMN", "Compare each arm's best of these.", _DESIGN)]
SharedNoise = Annotated[
    bool, _option("--shared-noise", "", "Borrow the noise of the arms that have seeds.", _DESIGN)
]
Predict = Annotated[
    list[str] | None, _option("--predict", "PARAMS,TOKENS", "Predict a run's loss, as in 7B,140B.", _LAW)
]
BestFor = Annotated[
    list[str] | None, _option("--best-for", "FLOPS", "Find the best size and tokens for this compute.", _LAW)
]
Title = Annotated[str | None, _option("--title", "TEXT", "The page's title.")]
Evidence = Annotated[
    str | None, _option("--evidence", "KIND", "measured (the default), extracted, described or simulated.")
]
AsJson = Annotated[bool, _option("--json", "", "Print the findings as JSON.")]
Html = Annotated[Path | None, _option("--html", "FILE", "Also write the page, as one self-contained file.")]
Table = Annotated[
    Path | None, _option("--table", "FILE", "Also write the findings as tables for a paper: .md or .tex.")
]
Notes = Annotated[
    Path | None, _option("--notes", "FILE", "Your own prose, in MyST Markdown, to stand under the answer.")
]
Map = Annotated[
    list[str] | None,
    _option(
        "--map",
        "OURS=THEIRS",
        "Name a column. THEIRS may build a label, as in '{model} x{loops}'. "
        "Repeat the measured column, or use *, for several slices.",
        _FINDING,
    ),
]
RunNames = Annotated[
    str | None,
    _option(
        "--run-names", "TEMPLATE", "Columns in run names or folders: '{variant}-{size}-s{seed}'.", _FINDING
    ),
]
RunsTable = Annotated[
    str | None,
    _option("--runs-table", "FILE", "A table with one row a run, to join to the curves.", _FINDING),
]
RunsKey = Annotated[str | None, _option("--runs-key", "COLUMN", "Its column that names the run.", _FINDING)]
Pattern = Annotated[
    str | None, _option("--pattern", "REGEX", "For text logs: named groups become columns.", _FINDING)
]
Decimal = Annotated[
    str | None, _option("--decimal", "MARK", "The decimal mark, if it is in doubt.", _FINDING)
]
Set = Annotated[list[str] | None, _option("--set", "COLUMN=VALUE", "A column with one value.", _SHAPING)]
Derive = Annotated[
    list[str] | None,
    _option("--derive", "COLUMN=FORMULA", "Arithmetic, as in 'tokens=step*524288'.", _SHAPING),
]
Where = Annotated[
    list[str] | None,
    _option(
        "--where", "COLUMN=VALUE", "Keep these rows. Also 'x=19..21', 'x>=100' and 'x!=debug*'.", _SHAPING
    ),
]
Unit = Annotated[str | None, _option("--unit", "UNIT", "percent, fraction, or any other word.", _SCORES)]
Higher = Annotated[
    bool | None, _option("--higher-is-better/--lower-is-better", "", "Which way is better.", _SCORES)
]
Window = Annotated[
    float | None,
    _option("--final-window", "SHARE", "The last share of a run that makes its result.", _SCORES),
]
At = Annotated[str | None, _option("--at", "end|common|best|STEP", "Where each run is read.", _AUDIT)]
Hold = Annotated[list[str] | None, _option("--hold", "COLUMN", "A setting that the arms must share.", _AUDIT)]
Control = Annotated[
    list[str] | None, _option("--control", "SLICE", "A slice in which the change should do nothing.", _AUDIT)
]
Choose = Annotated[
    list[str] | None, _option("--choose", "CHOICE=READING", "Settle a choice that is open.", _AUDIT)
]
Accept = Annotated[
    list[str] | None, _option("--accept", "AUDIT=REASON", "Give the verdict despite a failed audit.", _AUDIT)
]


@app.command()
def compare(
    context: typer.Context,
    study: Study,
    paths: Paths,
    baseline: Baseline = None,
    margin: Margin = None,
    better: Better = False,
    no_worse: NoWorse = None,
    target: Target = None,
    level: Level = None,
    as_json: AsJson = False,
    html: Html = None,
    notes: Notes = None,
    table: Table = None,
    title: Title = None,
    evidence: Evidence = None,
    columns: Map = None,
    run_names: RunNames = None,
    runs_table: RunsTable = None,
    runs_key: RunsKey = None,
    pattern: Pattern = None,
    decimal: Decimal = None,
    constants: Set = None,
    derive: Derive = None,
    where: Where = None,
    unit: Unit = None,
    higher_is_better: Higher = None,
    final_window: Window = None,
    at: At = None,
    hold: Hold = None,
    control: Control = None,
    choose: Choose = None,
    accept: Accept = None,
    pair: Pair = None,
    tune: Tune = None,
    shared_noise: SharedNoise = False,
    predict: Predict = None,
    best_for: BestFor = None,
) -> None:
    """Give the verdict on some logs, with no book."""
    from archbook.adding import compare_files

    if notes and not html:
        raise typer.BadParameter("notes go on a page, so give --html FILE as well.", param_hint="--notes")
    _show(compare_files(as_request(context.params), html, notes), as_json, table)
    if html:
        print(f"Wrote {html}.", file=sys.stderr)


@app.command()
def add(
    context: typer.Context,
    study: Study,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new dataset's folder and page.")],
    paths: Paths,
    baseline: Baseline = None,
    margin: Margin = None,
    better: Better = False,
    no_worse: NoWorse = None,
    target: Target = None,
    level: Level = None,
    as_json: AsJson = False,
    html: Html = None,
    notes: Notes = None,
    table: Table = None,
    book: Annotated[Path | None, _option("--book", "DIR", "By default, the book that you are in.")] = None,
    title: Title = None,
    evidence: Evidence = None,
    columns: Map = None,
    run_names: RunNames = None,
    runs_table: RunsTable = None,
    runs_key: RunsKey = None,
    pattern: Pattern = None,
    decimal: Decimal = None,
    constants: Set = None,
    derive: Derive = None,
    where: Where = None,
    unit: Unit = None,
    higher_is_better: Higher = None,
    final_window: Window = None,
    at: At = None,
    hold: Hold = None,
    control: Control = None,
    choose: Choose = None,
    accept: Accept = None,
    pair: Pair = None,
    tune: Tune = None,
    shared_noise: SharedNoise = False,
    predict: Predict = None,
    best_for: BestFor = None,
) -> None:
    """Copy some logs into the book, and write the dataset.yml that makes them a page."""
    from archbook.adding import add_dataset
    from archbook.book.layout import Book

    folder, report = add_dataset(as_request(context.params), name, Book.find(book).root, html, notes)
    _show(report, as_json, table)
    written = os.path.relpath(folder / "dataset.yml")
    print(f"Wrote {written}. Check it, then run `archbook build`.", file=sys.stderr)


def as_request(given: Mapping[str, Any]) -> "Request":
    """A command need not have all the flags."""
    from archbook.registry import find_study
    from archbook.report.table_files import check_table_file
    from archbook.request import Request

    flags: dict[str, Any] = defaultdict(lambda: None, given)
    if flags["table"]:
        check_table_file(Path(flags["table"]))
    settings = {key: flags[key] for key in _AS_GIVEN if flags[key] is not None}
    settings |= {key: list(flags[key]) for key in ("hold", "control", "tune", "best_for") if flags[key]}
    settings |= {"shared_noise": True} if flags["shared_noise"] else {}
    settings |= {"predict": [*map(_planned_run, flags["predict"])]} if flags["predict"] else {}
    for key, flag in (
        ("columns", "--map"),
        ("constants", "--set"),
        ("derive", "--derive"),
        ("where", "--where"),
        ("accept", "--accept"),
        ("choose", "--choose"),
    ):
        if flags[key]:
            settings[key] = _pairs(flag, flags[key])
    if flags["margin"] is not None and not 0 < flags["margin"] < float("inf"):
        raise typer.BadParameter("it should be a number above 0.", param_hint="--margin")
    claimed = {form: flags[form] for form in ("margin", "better", "no_worse", "target")}
    return Request(find_study(flags["study"]), flags["paths"], settings, claimed)


def _planned_run(text: str) -> dict[str, str]:
    if len(counts := text.split(",")) != 2:
        raise typer.BadParameter(f"'{text}' should be PARAMS,TOKENS, as in 7B,140B.", param_hint="--predict")
    return dict(zip(("params", "tokens"), counts, strict=True))


def _pairs(flag: str, texts: list[str]) -> dict[str, str | list[str]]:
    """A name that is given twice gets a list. In --where, a comparison's sign stays with its value."""
    sign = r"==?|(?=!=|<|>)" if flag == "--where" else "="
    values: dict[str, list[str]] = {}
    for text in texts:
        name, *value = (part.strip() for part in re.split(sign, text, maxsplit=1))
        if not name or not value:
            raise typer.BadParameter(f"'{text}' should be NAME=VALUE.", param_hint=flag)
        if name in values and flag in ("--set", "--derive", "--accept", "--choose"):
            raise typer.BadParameter(f"'{name}' is given twice.", param_hint=flag)
        values.setdefault(name, []).append(value[0])
    return {name: given[0] if len(given) == 1 else given for name, given in values.items()}


def _show(report: "Report", as_json: bool, table: Path | None) -> None:
    from archbook.report.table_files import write_table_file

    for note in report.notes if as_json else report._result.worded_notes:  # the text opens with the rest
        print(f"note: {note}", file=sys.stderr)
    print((report.to_json() if as_json else report.to_text()).rstrip("\n"))
    if table:
        write_table_file(report, table)
        print(f"Wrote {table}.", file=sys.stderr)
