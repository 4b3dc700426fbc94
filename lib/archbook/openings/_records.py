"""The records of result pages, which the build hands to the pages that sum them up, and words for them."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from archbook import web
from archbook.findings import words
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
    about = [record["evidence"].capitalize(), record.get("scale"), record.get("caution")]
    return noted(anchor(record["title"], href), " · ".join(filter(None, about)))


def subject(record: Record, finding: Finding) -> str:
    """The variant and slice that a finding is about, by the names that its page shows."""
    names = filter(None, (finding["variant"], finding["slice"]))
    return ", ".join(record["labels"].get(name, name) for name in names)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def estimate_and_interval(finding: Finding) -> tuple[str, str]:
    """Both as text, to the same precision as on the finding's own page."""
    low, high = finding["interval"] or (None, None)
    places = words.decimals(finding["estimate"], None if low is None or high is None else (low, high))
    estimate = words.with_unit(words.number(finding["estimate"], places), finding["unit"])
    if low is None:
        return estimate, "no interval" if high is None else f"up to {words.number(high, places)}"
    if high is None:
        return estimate, f"{words.number(low, places)} or more"
    return estimate, words.span((low, high), places=places)


def is_claim(finding: Finding) -> bool:
    """A claim about a family of slices also gives each slice a verdict, which nobody claimed."""
    return bool(finding["verdict"]) and not finding.get("implied")


def claims_of(record: Record) -> list[Finding]:
    return sorted(filter(is_claim, record["findings"]), key=lambda claim: claim["role"] != "primary")


def kind_measured(finding: Finding) -> str:
    """For a claim about a family of slices, the kind of each slice's own finding."""
    return finding["kind"].removesuffix("_family")
