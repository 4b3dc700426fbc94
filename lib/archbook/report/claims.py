"""A page's claims as a table, and its main intervals beside a margin that the reader moves."""

import math
from collections.abc import Sequence

import pandas as pd

from archbook import web
from archbook.analysis.result import Result
from archbook.charts.intervals import interval_text, row_names
from archbook.findings.checks import with_status
from archbook.findings.types import Finding


def claims_table(result: Result) -> web.Block:
    claimed = [finding for finding in result.findings if finding.claim]
    if not claimed:
        return web.join(
            web.paragraphs(
                "Nothing is claimed. For a verdict, give a margin, or list claims in dataset.yml."
            ),
            web.bullets(finding.summary for finding in result.main_findings),
        )
    declared = sorted((f for f in claimed if not f.implied), key=lambda f: f.role != "primary")
    blocks = [web.table(_frame(declared), "")]
    claimed_kinds = {finding.kind for finding in claimed}
    caveats = (m.caveat for m in result.measurements if m.caveat and m.quantity.kind in claimed_kinds)
    cautions = list(dict.fromkeys(caveats))
    cautions += dict.fromkeys(entry.detail for f in declared for entry in with_status(f.audit, "accepted"))
    if post_hoc := sum(finding.post_hoc for finding in declared):
        which = "These claims" if post_hoc == len(declared) else "The claims marked post hoc"
        cautions.append(f"{which} and any margins in them were chosen after seeing the data.")
    if len({finding.variant for finding in declared}) > 1:
        cautions.append("Each variant is judged on its own, with no allowance for there being several.")
    blocks.append(web.paragraphs(" ".join(cautions)))
    if implied := [finding for finding in claimed if finding.implied]:
        blocks.append(
            web.folded("Each slice on its own interval (exploratory)", web.table(_frame(implied), ""))
        )
    return web.join(*blocks)


def margin_slider(result: Result, kinds: Sequence[str]) -> web.Block:
    findings = [finding for kind in kinds for finding in result.of_kind(kind) if finding.estimate is not None]
    if not any(finding.testable for finding in findings):
        return web.Block("")
    rows = []
    for name, finding in zip(row_names(result.dataset, findings), findings, strict=True):
        low, high = finding.interval if finding.testable and finding.interval else (None, None)
        rows.append((name, finding.estimate or 0, low, high))
    by_role = sorted((f for f in findings if f.region), key=lambda f: f.role != "primary")
    margins = [f.region[1] for f in by_role if f.region and math.isfinite(f.region[1] - f.region[0])]
    return web.margin_control(rows, findings[0].unit or "", margins[0] if margins else None)


def _frame(findings: Sequence[Finding]) -> pd.DataFrame:
    mixed = len({finding.post_hoc for finding in findings}) > 1
    rows = []
    for finding in findings:
        tags = [finding.role if finding.role != "secondary" and not finding.implied else None]
        tag = ", ".join(filter(None, [*tags, "post hoc" if mixed and finding.post_hoc else None]))
        rows.append(
            {
                "Claim": f"{finding.claim}{f' ({tag})' if tag else ''}",
                "Estimate": interval_text(finding)[0] or None,
                "Verdict": finding.verdict,
                "Why": " ".join(filter(None, (finding.reason, finding.next_step))),
            }
        )
    return pd.DataFrame(rows).dropna(axis=1, how="all")
