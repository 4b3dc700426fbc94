"""Datasets' claims and verdicts as a table."""

from archbook import web
from archbook.findings import words
from archbook.openings import _records
from archbook.openings._records import Finding, Record
from archbook.phrases import counted
from archbook.web.blocks import noted
from archbook.web.tables import Cell, table_of_rows

_HEADER = ("Dataset", "Claim", "Estimate", "Verdict")


def claims_table(records: list[Record], root: str, label: str) -> web.Block:
    """`root` is the way from the page that shows the table to the site's root."""
    rows = [row for record in records for row in _rows(record, root)]
    return table_of_rows(_HEADER, rows, "", label=label, grouped=True)


def key_to_table(records: list[Record]) -> web.Block:
    post_hoc = any(claim["post_hoc"] for record in records for claim in _records.claims_of(record))
    dagger = " † The claim or its margin was chosen after seeing the data." if post_hoc else ""
    return web.notice(f"Each estimate is followed by its 95% interval.{dagger}")


def _rows(record: Record, root: str) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for claim in _records.claims_of(record):
        wording = claim["claim"] + ("\N{NO-BREAK SPACE}†" if claim["post_hoc"] else "")
        role = {"primary": "Primary claim", "exploratory": "Exploratory"}.get(claim["role"], "")
        rows.append(["", noted(wording, role), _estimate(record, claim), claim["verdict"]])
    rows = rows or [["", noted(record["headline"], "Nothing is claimed"), "", ""]]
    rows[0][0] = _records.page_link(record, root)
    return rows


def _estimate(record: Record, claim: Finding) -> Cell:
    """A claim about a family of slices has no estimate of its own, so it shows the range of theirs."""
    if claim["estimate"] is not None:
        return noted(*_records.estimate_and_interval(claim))
    members = {
        finding["slice"]: finding["estimate"]
        for finding in record["findings"]
        if (finding["kind"], finding["variant"]) == (_records.kind_measured(claim), claim["variant"])
        and finding["estimate"] is not None
    }
    if not members:
        return noted("", "no estimate")
    extent = words.span((min(members.values()), max(members.values())), claim["unit"])
    return noted(extent, f"over {counted(len(members), 'slice')}")
