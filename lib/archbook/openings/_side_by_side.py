"""Every dataset of one study, in one chart and one table."""

from collections import Counter
from itertools import cycle
from operator import itemgetter
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from archbook.data.model import group_by
from archbook.findings import words
from archbook.openings import _summary
from archbook.openings._claims_table import claims_table, key_to_table
from archbook.plot import theme
from archbook.plot.figure import Figure, Series
from archbook.plot.interval_panel import interval_panel
from archbook.report import html
from archbook.report.html import records
from archbook.report.html.records import FindingJson, Record

_MOST_SLICES, _MOST_DATASETS = 8, 8


def side_by_side(summary: str, *, figure: int = 1) -> html.Block:
    """Each dataset's estimates and intervals, and its claims. `summary` is the page's parameter."""
    study = _summary.read(summary)
    if not study:
        return _summary.nothing_yet(study, PurePath(summary).stem)
    estimates, remarks = _estimates(study)
    if estimates.empty:
        chart = html.paragraphs(
            "There is nothing to draw, as no dataset here yields an estimate. Their pages say why."
        )
    else:
        chart = html.figure(_figure(estimates, remarks), figure)
    return html.join(chart, claims_table(study, _summary.TO_ROOT, "Claims and verdicts"), key_to_table(study))


def _figure(estimates: pd.DataFrame, remarks: list[str]) -> Figure:
    """A panel for each quantity and unit."""
    styles = zip(estimates["series"].unique(), cycle(theme.PALETTE), cycle(theme.SHAPES))
    legend = [Series(label, colour, shape=shape) for label, colour, shape in styles]
    panels = []
    for (quantity, unit), rows in estimates.groupby(["quantity", "unit"], sort=False):
        # The legend tells the datasets apart, so a row needs the title only if it has no other name.
        rows = rows.assign(name=rows["subject"].mask(rows["subject"] == "", rows["title"]))
        axis_title = f"{quantity} ({unit})" if unit else str(quantity)
        panel = interval_panel(rows, axis_title, rows["no_effect"].iloc[0], legend=legend)
        panels.append(panel.properties(title=quantity))
    caption = ["Estimates with their intervals. An upright line marks no difference."]
    if estimates[["low", "high"]].isna().any(axis=None):
        caption.append("A point with no bar has no bounded interval.")
    if len(legend) > 1:
        caption.append("The datasets are not pooled: each speaks for its own scale.")
    alt_text = " ".join(["Estimates and intervals.", *estimates["in_words"]])
    saved = estimates.drop(columns=["in_words", "no_effect"])
    return Figure("every-dataset", panels, " ".join(caption + remarks), alt_text, saved, legend, columns=2)


def _estimates(study: list[Record]) -> tuple[pd.DataFrame, list[str]]:
    """A row for each estimate to draw, and sentences on what was left out."""
    # One dataset's exploratory claim is no reason to draw that quantity for all the others.
    compared = {quantity for record in study for quantity in _main_quantities(record, with_exploratory=False)}
    title_counts = Counter(record["title"] for record in study)
    rows, remarks = [], []
    if len(study) > _MOST_DATASETS:
        remarks.append(f"The first {_MOST_DATASETS} datasets are drawn; the table has all {len(study)}.")
    for record in study[:_MOST_DATASETS]:
        title = record["title"]
        if title_counts[title] > 1:
            title += f" [{record['dataset']}]"
        findings, has_more = _few_slices(_findings_to_draw(record, compared))
        if not findings:
            remarks.append(f"“{title}” yields no estimate.")
        elif has_more:
            remarks.append(f"“{title}” has more slices on its own page.")
        rows += [_row(record, title, finding) for finding in findings]
    return pd.DataFrame(rows), remarks


def _row(record: Record, title: str, finding: FindingJson) -> dict[str, Any]:
    low, high = np.array(records.with_judged_interval(finding)["interval"] or (None, None), float)
    estimate, interval = records.estimate_and_interval(finding)
    quantity, subject = records.capitalised(finding["quantity"]), records.subject(record, finding)
    scale = record.get("scale") or "scale not stated"
    return {
        "dataset": record["dataset"],
        "title": title,
        "evidence": record["evidence"],
        "scale": scale,
        "kind": finding["kind"],
        "quantity": quantity,
        "subject": subject,
        "estimate": finding["estimate"],
        "low": low,
        "high": high,
        "unit": words.unit_text(finding["unit"] or ""),
        "series": f"{title} ({record['evidence']}; {scale})",
        "no_effect": records.no_effect(record, finding),
        "in_words": f"{quantity} in {title}, {subject}: {estimate} ({interval}).",
    }


def _main_quantities(record: Record, *, with_exploratory: bool) -> set[str]:
    """The quantity of a dataset's first finding, and those that it makes a claim about."""
    claims = [
        claim for claim in records.claims_of(record) if with_exploratory or claim["role"] != "exploratory"
    ]
    return {finding["quantity"] for finding in (*record["findings"][:1], *claims)}


def _findings_to_draw(record: Record, compared: set[str]) -> list[FindingJson]:
    """Those of its own main quantities; and of the other datasets', unless that is only an arm's mean."""
    main_quantities, findings = _main_quantities(record, with_exploratory=True), []
    for finding in record["findings"]:
        is_compared = finding["quantity"] in compared and records.no_effect(record, finding) is not None
        if finding["estimate"] is not None and (is_compared or finding["quantity"] in main_quantities):
            findings.append(finding)
    return findings


def _few_slices(findings: list[FindingJson]) -> tuple[list[FindingJson], bool]:
    """A finding for each slice, and whether any slice was left out.

    Of many slices, it keeps the first, the last and those claimed by name: a choice that ignores the results.
    """
    claimed_slices = {finding["slice"] for finding in findings if records.is_claim(finding)}
    by_place = group_by(findings, itemgetter("kind", "variant", "slice"))
    distinct = [same_place[0] for same_place in by_place.values()]
    rows_by_kind = Counter(finding["kind"] for finding in distinct)
    kept = []
    for slices in group_by(distinct, itemgetter("kind", "variant")).values():
        for finding in slices:
            is_at_an_end = finding is slices[0] or finding is slices[-1]
            are_few = rows_by_kind[finding["kind"]] <= _MOST_SLICES
            if are_few or is_at_an_end or finding["slice"] in claimed_slices:
                kept.append(finding)
    return kept, len(kept) < len(distinct)
