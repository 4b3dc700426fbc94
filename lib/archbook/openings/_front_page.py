"""Every claim in the book at a glance, and a key to the verdicts."""

from collections import Counter

from archbook import web
from archbook.openings import _records
from archbook.openings._records import Finding, Record
from archbook.studies import words
from archbook.studies.claims import FAMILY
from archbook.web.blocks import noted
from archbook.web.tables import Cell, table_of_rows

_HEADER = ("Dataset", "Claim", "Estimate", "Verdict")


def claims(summary: str) -> web.Block:
    """A table for each study, of its datasets' claims and verdicts. `summary` is the page's parameter."""
    records = _records.read(summary)
    if not records:
        return _records.nothing_yet(records, "STUDY")
    blocks = [web.paragraphs(_tally(records))]
    for study in dict.fromkeys(record["study"] for record in records):
        title = _records.capitalised(study.replace("-", " "))
        rows = [row for record in records if record["study"] == study for row in _rows(record)]
        blocks += [
            web.heading(title),
            table_of_rows(_HEADER, rows, "", label=f"{title}: claims", grouped=True),
        ]
    return web.join(*blocks)


def verdict_key() -> web.Block:
    """Three made-up intervals, one for each verdict, under a margin that the reader can move."""
    rows = [("Inside", 0.2, -0.3, 0.7), ("Across the edge", 0.6, -0.7, 1.9), ("Outside", 2.1, 1.4, 2.8)]
    return web.join(
        web.margin_control(rows, "%", 1),
        web.notice("These three intervals are made up. Move the margin, and watch their verdicts change."),
    )


def _claimed(record: Record) -> list[Finding]:
    return sorted(filter(_records.is_claim, record["findings"]), key=lambda claim: claim["role"] != "primary")


def _tally(records: list[Record]) -> str:
    counts = Counter(finding["verdict"] for record in records for finding in _claimed(record))
    datasets = words.count(len(records), "dataset")
    if not counts:
        return f"The book holds {datasets}, and makes no claim yet."
    verdicts = words.listed(
        f"{counts[v]} {v}" for v in ("supported", "contradicted", "undecided") if counts[v]
    )
    return f"The book tests {words.count(counts.total(), 'claim')} on {datasets}: {verdicts}."


def _rows(record: Record) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for finding in _claimed(record):
        remarks = [
            finding["role"] if finding["role"] != "secondary" else None,
            "chosen after seeing the data" if finding["post_hoc"] else None,
        ]
        claim = noted(finding["claim"], _records.capitalised(", ".join(filter(None, remarks))))
        rows.append(["", claim, _estimate(record, finding), finding["verdict"]])
    rows = rows or [["", noted(record["headline"], "Nothing is claimed"), "", ""]]
    rows[0][0] = _records.page_link(record, "")
    return rows


def _estimate(record: Record, claim: Finding) -> Cell:
    """A claim about a family of slices has no estimate of its own, so it shows the range of theirs."""
    if claim["estimate"] is not None:
        return noted(*_records.estimate_and_interval(claim))
    members = {
        finding["slice"]: finding["estimate"]
        for finding in record["findings"]
        if (finding["kind"] + FAMILY, finding["variant"]) == (claim["kind"], claim["variant"])
        and finding["estimate"] is not None
    }
    if not members:
        return noted("", "no estimate")
    extent = words.span((min(members.values()), max(members.values())), claim["unit"])
    return noted(extent, f"over {words.count(len(members), 'slice')}")
