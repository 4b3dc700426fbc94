"""The commands that make, build and publish a book."""

from pathlib import Path
from typing import Annotated

import typer

from archbook.book.layout import Book

app = typer.Typer()

Folder = Annotated[
    Path | None,
    typer.Argument(metavar="[BOOK]", help="The book's folder; by default, the one you are in."),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", min=1, metavar="N", help="Pages to execute at once; by default, one a core."
    ),
]


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to make the book.")],
    examples: Annotated[bool, typer.Option(help="Start with the example datasets.")] = True,
) -> None:
    """Make a new book, with its own editable chapters and GitHub workflows."""
    from archbook.book.scaffold.init import init_book

    init_book(folder, examples=examples)
    print(f"Made a book in {folder}. There, run `archbook add STUDY NAME PATH...` and `archbook build`.")


@app.command()
def chapter(
    dataset: Annotated[str, typer.Argument(metavar="STUDY/NAME", help="The dataset.")],
    folder: Folder = None,
) -> None:
    """Give a dataset a notebook of its own, as a copy of its chapter."""
    from archbook.book.datasets.notebook import copy_chapter

    book = Book.find(folder)
    written = copy_chapter(book, dataset).relative_to(book.root).as_posix()
    print(f"Wrote {written}, which is now that dataset's page. Edit it, and run `archbook build`.")


@app.command()
def upgrade(folder: Folder = None) -> None:
    """Replace the chapters and workflows that you never edited with today's, and name those that you did."""
    from archbook.book.scaffold.upgrade import upgrade as upgrade_book

    for line in upgrade_book(Book.find(folder)):
        print(line)


@app.command()
def build(
    folder: Folder = None,
    force: Annotated[bool, typer.Option("--force", help="Execute every page, changed or not.")] = False,
    jobs: Jobs = None,
) -> None:
    """Execute the pages whose inputs changed, and write the site to _build/html."""
    from archbook.book.build import build as build_book

    print(build_book(Book.find(folder), force=force, jobs=jobs))


@app.command()
def check(folder: Folder = None, jobs: Jobs = None) -> None:
    """Build, and fail if a verdict is not the one that its claim expects, or that a conclusion rests on."""
    from archbook.book.build import built
    from archbook.book.check import check as check_book

    book = Book.find(folder)
    with built(book, jobs=jobs):
        outcome = check_book(book)
    print(outcome.to_text())
    if not outcome.passes:
        raise typer.Exit(1)


@app.command()
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A findings.json, or a built book.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The same, after the change.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown for a pull request.")
    ] = False,
) -> None:
    """Say which verdicts flipped, which estimates moved and which inputs changed."""
    from archbook.book.diff import Diff
    from archbook.book.findings import read_findings

    if as_json and as_markdown:
        raise typer.BadParameter("give --json or --markdown, not both.")
    changes = Diff.between(read_findings(old), read_findings(new))
    if as_json:
        print(changes.to_json())
    elif as_markdown:
        print(changes.to_markdown())
    else:
        print(changes.to_text())


@app.command()
def serve(
    folder: Folder = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="By default 8000, or else any free port."),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Preview the book on this machine, rebuilding and reloading as its files change."""
    from archbook.book.serve import serve as serve_book

    serve_book(Book.find(folder), port=port, jobs=jobs)


@app.command()
def publish(
    folder: Folder = None,
    remote: Annotated[str, typer.Option(metavar="NAME", help="The git remote to push to.")] = "origin",
    message: Annotated[str | None, typer.Option("--message", "-m", help="The commit's message.")] = None,
    jobs: Jobs = None,
) -> None:
    """Build and check the book, push the site to the gh-pages branch, and print its address."""
    from archbook.book.publish import publish as publish_book

    print(publish_book(Book.find(folder), remote=remote, message=message, jobs=jobs))
