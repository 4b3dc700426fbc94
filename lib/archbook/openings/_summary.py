"""The records of result pages, which the build hands to the pages that sum them up."""

import json
from pathlib import Path

from archbook import web
from archbook.web.premises import BRIEF, CONCLUSION, read_prose
from archbook.web.records import Record

TO_ROOT = "../../"  # from chapters/openings/


def read(summary: str) -> list[Record] | None:
    """None if the book has not been built. A study's datasets come as its conclusion weighs them."""
    if (root := _root(summary)) is None:
        return None
    records = json.loads((root / summary).read_text(encoding="utf-8"))
    studies, weighed = [record["study"] for record in records], _rested_on(root, records, CONCLUSION)

    def place(record: Record) -> tuple[int, int]:
        return studies.index(record["study"]), [*weighed, name_of(record)].index(name_of(record))

    return sorted(records, key=place)


def without_a_brief(summary: str, records: list[Record]) -> list[Record]:
    root = _root(summary)
    told = {*_rested_on(root, records, BRIEF, holding=True)} if root else set()
    return [record for record in records if name_of(record) not in told]


def name_of(record: Record) -> str:
    return f"{record['study']}/{record['dataset']}"


def _rested_on(root: Path, records: list[Record], kind: str, *, holding: bool = False) -> list[str]:
    prose = read_prose(root, [finding for record in records for finding in record["findings"]])
    chosen = (own for own in prose if own.name.endswith(kind) and (own.holds or not holding))
    return [premise.dataset for own in chosen for premise in own.premises]


def _root(summary: str) -> Path | None:
    """In JupyterLab a notebook runs below the book's root."""
    for folder in (Path(), *Path.cwd().parents):
        if (folder / summary).is_file():
            return folder
        if (folder / "_toc.yml").is_file():
            break
    return None


def nothing_yet(records: list[Record] | None, study: str) -> web.Block:
    if records is None:
        return web.join(
            web.paragraphs("Results appear here once the book is built:"), web.command("archbook build")
        )
    return web.join(
        web.paragraphs("There are no results here yet. Add some runs, and their verdicts will appear:"),
        web.command(f"archbook add {study} NAME PATH\narchbook build"),
    )
