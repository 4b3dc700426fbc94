"""Every claim in the book at a glance, and a key to the verdicts."""

from collections import Counter

from archbook import web
from archbook.openings import _records
from archbook.openings._claims_table import claims_table, key_to_table
from archbook.openings._records import Record
from archbook.phrases import counted, listed


def claims(summary: str) -> web.Block:
    """A table for each study, of its datasets' claims and verdicts. `summary` is the page's parameter."""
    records = _records.read(summary)
    if not records:
        return _records.nothing_yet(records, "STUDY")
    blocks = [web.paragraphs(_tally(records)), key_to_table(records)]
    for study in dict.fromkeys(record["study"] for record in records):
        title = _records.capitalised(study.replace("-", " "))
        own = [record for record in records if record["study"] == study]
        blocks += [web.heading(title), claims_table(own, "", f"{title}: claims")]
    return web.join(*blocks)


def verdict_key() -> web.Block:
    """Three made-up intervals, one for each verdict, under a margin that the reader can move."""
    rows = [("Inside", 0.2, -0.3, 0.7), ("Across the edge", 0.6, -0.7, 1.9), ("Outside", 2.1, 1.4, 2.8)]
    return web.join(
        web.margin_control(rows, "%", 1),
        web.notice("These three intervals are made up. Move the margin, and watch their verdicts change."),
    )


def _tally(records: list[Record]) -> str:
    counts = Counter(finding["verdict"] for record in records for finding in _records.claims_of(record))
    datasets = counted(len(records), "dataset")
    if not counts:
        return f"The book holds {datasets}, and makes no claim yet."
    verdicts = listed(f"{counts[v]} {v}" for v in ("supported", "contradicted", "undecided") if counts[v])
    return f"The book tests {counted(counts.total(), 'claim')} on {datasets}: {verdicts}."
