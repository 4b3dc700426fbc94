"""Every dataset of one study, in one chart and one table."""

from collections import Counter
from pathlib import PurePath

import pandas as pd

from archbook import web
from archbook.charts import overview
from archbook.openings import _records
from archbook.openings._claims_table import claims_table, key_to_table
from archbook.openings._records import Finding, Record

_TO_ROOT = "../../"  # from chapters/openings/
_MOST_SLICES = 8


def side_by_side(summary: str, *, figure: int = 1) -> web.Block:
    """Each dataset's estimates and intervals, and its claims. `summary` is the page's parameter."""
    records = _records.read(summary)
    if not records:
        return _records.nothing_yet(records, PurePath(summary).stem)
    estimates, remarks = _estimates(records)
    chart = (
        web.paragraphs(
            "There is nothing to draw, as no dataset here yields an estimate. Their pages say why."
        )
        if estimates.empty
        else web.figure(overview.figure(estimates, remarks), figure)
    )
    return web.join(chart, claims_table(records, _TO_ROOT, "Claims and verdicts"), key_to_table(records))


def _estimates(records: list[Record]) -> tuple[pd.DataFrame, list[str]]:
    """The quantities that any dataset makes a claim about, or leads with; and what was left out."""
    kinds = {
        _records.kind_measured(finding)
        for record in records
        for index, finding in enumerate(record["findings"])
        if index == 0 or _records.is_claim(finding)
    }
    titles = Counter(record["title"] for record in records)
    rows, remarks = [], []
    for record in records:
        title = record["title"] + (f" [{record['dataset']}]" if titles[record["title"]] > 1 else "")
        findings = [f for f in record["findings"] if f["kind"] in kinds and f["estimate"] is not None]
        shown, some_left_out = _few_slices(findings)
        if not shown:
            remarks.append(f"“{title}” yields no estimate.")
        elif some_left_out:
            remarks.append(f"“{title}” has more slices on its own page.")
        for finding in shown:
            low, high = finding["interval"] or (None, None)
            estimate, interval = _records.estimate_and_interval(finding)
            rows.append(
                {
                    "dataset": record["dataset"],
                    "title": title,
                    "evidence": record["evidence"],
                    "scale": record.get("scale") or "scale not stated",
                    "kind": finding["kind"],
                    "quantity": _records.capitalised(finding["quantity"]),
                    "subject": _records.subject(record, finding),
                    "estimate": finding["estimate"],
                    "low": low,
                    "high": high,
                    "unit": finding["unit"] or "",
                    "shown": estimate,
                    "interval": interval,
                }
            )
    return pd.DataFrame(rows), remarks


def _few_slices(findings: list[Finding]) -> tuple[list[Finding], bool]:
    """Of many slices, the first, the last and those claimed by name: a choice that ignores the results."""
    families: dict[tuple[str, str | None], dict[str | None, Finding]] = {}
    named = set()
    for finding in findings:
        families.setdefault((finding["kind"], finding["variant"]), {}).setdefault(finding["slice"], finding)
        if _records.is_claim(finding):
            named.add(finding["slice"])
    shown = [
        finding
        for family in families.values()
        for index, finding in enumerate(family.values())
        if len(family) <= _MOST_SLICES or index in (0, len(family) - 1) or finding["slice"] in named
    ]
    return shown, len(shown) < sum(map(len, families.values()))
