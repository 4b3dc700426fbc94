"""Datasets' claims and verdicts as a table."""

import pandas as pd

from archbook.report import html
from archbook.report.html import records
from archbook.report.html.blocks import noted
from archbook.report.html.records import FindingJson, Record
from archbook.report.html.tables import Cell

_HEADER = ("Dataset", "Claim", "Estimate", "Verdict")


def claims_table(study: list[Record], root: str, label: str) -> html.Block:
    """A row for each claim. `root` is the path from the page that shows the table to the site's root."""
    rows = [row for record in study for row in _rows(record, root)]
    return html.table(pd.DataFrame(rows, columns=_HEADER), "", label=label, grouped=True)


def key_to_table(study: list[Record]) -> html.Block:
    key = "Each estimate has the interval that was judged, at 95% unless it is marked."
    if any(claim["post_hoc"] for record in study for claim in records.claims_of(record)):
        key += " † The claim or its margin was chosen after seeing the data."
    return html.notice(key)


def _rows(record: Record, root: str) -> list[list[Cell]]:
    """One dataset's rows, of which the first has its link."""
    rows: list[list[Cell]] = []
    for claim in records.claims_of(record):
        wording = claim["claim"] + ("\N{NO-BREAK SPACE}†" if claim["post_hoc"] else "")
        primary = "The same claim, for another variant" if rows else "Primary claim"
        role = {"primary": primary, "exploratory": "Exploratory"}.get(claim["role"], "")
        verdict = noted(html.badge(claim["verdict"]), _who_did_better(record, claim))
        rows.append(["", noted(wording, role), _estimate(record, claim), verdict])
    if not rows:
        rows.append(["", noted(record["headline"], "Nothing is claimed"), "", ""])
    rows[0][0] = records.page_link(record, root)
    return rows


def _estimate(record: Record, claim: FindingJson) -> Cell:
    """For a claim about several slices, only their count: their range would pass for an interval."""
    if claim["estimate"] is None:
        slices = records.with_estimates(record, [claim])
        return noted("", f"{len(slices)} estimates, on its page" if slices else "no estimate")
    estimate, interval = records.estimate_and_interval(claim)
    level = records.interval_name(claim).removesuffix(" interval")
    return noted(estimate, f"{interval} ({level})" if claim["interval"] and level != "95%" else interval)


def _who_did_better(record: Record, claim: FindingJson) -> str:
    """Whether the variant clearly did better or worse, which a verdict alone does not say."""
    higher_is_better = record.get("higher_is_better", {}).get(records.kind_measured(claim))
    no_effect, findings = records.no_effect(record, claim), records.with_estimates(record, [claim])
    if higher_is_better is None or no_effect is None or not (claim["variant"] and claim.get("testable")):
        return ""
    sides = {records.side_of(finding, no_effect) for finding in findings}
    if sides not in ({"above"}, {"below"}):
        return ""
    return f"The variant did {'better' if (sides == {'above'}) == higher_is_better else 'worse'}"
