"""The records of result pages, which the build hands to the pages that sum them up, and words for them."""

import json
import math
from pathlib import Path
from typing import Any
from urllib.parse import quote

from archbook import web
from archbook.web.blocks import anchor, noted

Record = dict[str, Any]
Finding = dict[str, Any]


def read(summary: str) -> list[Record] | None:
    """None if the book has not been built. In JupyterLab a notebook runs below the book's root."""
    for folder in (Path(), *Path.cwd().parents):
        if (folder / summary).is_file():
            return json.loads((folder / summary).read_text(encoding="utf-8"))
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


def page_link(record: Record, root: str) -> web.Block:
    """A link to a dataset's page, over its kind of evidence and its scale."""
    href = root + quote(f"{record['study']}/{record['dataset']}.html")
    about = [record["evidence"].capitalize(), record.get("scale")]
    return noted(anchor(record["title"], href), " · ".join(filter(None, about)))


def subject(record: Record, finding: Finding) -> str:
    """The variant and slice that a finding is about, by the names that its page shows."""
    names = filter(None, (finding["variant"], finding["slice"]))
    return ", ".join(record["labels"].get(name, name) for name in names)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def estimate_and_interval(finding: Finding, interval: list[float | None] | None) -> tuple[str, str]:
    """Both as text, to the precision that the interval warrants."""
    if finding["estimate"] is None:
        return "", ""
    low, high = interval or (None, None)
    size = abs(finding["estimate"]) if low is None or high is None else (high - low) / 2
    decimals = min(4, max(0, 1 - math.floor(math.log10(size)))) if size else 0
    unit = finding["unit"] or ""
    decimals = max(decimals, 2 if unit == "×" else 0 if size >= 10 else 1)

    def number(value: float) -> str:
        return f"{value:z,.{decimals}f}".replace("-", "−")

    estimate = number(finding["estimate"]) + (unit if unit[:1] in "%×" else f" {unit}")
    if low is None:
        return estimate, "no interval" if high is None else f"up to {number(high)}"
    return estimate, f"{number(low)} or more" if high is None else f"{number(low)} to {number(high)}"
