"""A result as the HTML of a page, and the record of it from which the book's other pages quote."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from archbook.common.errors import InputError
from archbook.findings.answer import answer, verdicts_by_slice
from archbook.findings.result import Result
from archbook.report import html
from archbook.report.html.blocks import EVIDENCE

if TYPE_CHECKING:
    from archbook.plot.section import Content

RECORD = "application/vnd.archbook.page+json"


@dataclass(frozen=True)
class Output(html.Block):
    """A cell's output: HTML, with other forms by their MIME types, for the book to read or to prefer."""

    others: Mapping[str, Any] = field(default_factory=dict)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, Any]:
        if not self.html:
            return dict(self.others) or {"text/html": ""}
        return {**super()._repr_mimebundle_(), **self.others}

    def __repr__(self) -> str:
        return ""


def answer_with_record(result: Result, notes: Sequence[str], sections: Sequence[str]) -> html.Block:
    """The answer's box, and the page's record. `sections` are what the data allow, for `needs-` tags."""
    dataset, spec, box = result.dataset, result.dataset.spec, answer(result)
    evidence = " · ".join(filter(None, (EVIDENCE[spec.evidence], spec.scale)))
    shown = html.join(
        html.notice(f"{evidence}. {result.read}"),
        html.answer(
            box.verdict, box.headline, *box.details, rows=box.rows, remarks=box.remarks, audit=box.audit
        ),
    )
    quantities = {comparison.quantity.kind: comparison.quantity for comparison in result.comparisons}
    record = {
        "study": dataset.study,
        "dataset": dataset.name,
        "title": spec.title,
        "evidence": spec.evidence,
        "scale": spec.scale,
        "caution": " ".join(filter(None, (spec.caution, *_accepted_audits(result)))) or None,
        "cite": citation_keys(result),
        "has": list(sections),
        "notes": list(notes),
        "labels": spec.labels,
        "headline": box.headline,
        "claim": box.claim,
        "no_effect": {kind: q.no_effect if q.is_comparison else None for kind, q in quantities.items()},
        "higher_is_better": {kind: _is_higher_better(result, kind) for kind in quantities},
        "findings": [finding.to_dict() for finding in result.findings],
    }
    return Output(shown.html, {RECORD: record})


def _is_higher_better(result: Result, kind: str) -> bool | None:
    """Other pages say from this which arm did better, so it is None where the audit doubts the lead."""
    findings = [finding for finding in result.findings if finding.kind == kind]
    if any(finding._unfair and not finding.withheld for finding in findings):
        return None
    return next((finding._sign > 0 for finding in findings if finding._sign), None)


def _accepted_audits(result: Result) -> list[str]:
    """The author's reasons for overruling the audit, which go wherever the verdict does."""
    names = {entry.name for finding in result.findings for entry in finding.with_status("accepted")}
    reasons = result.dataset.spec.accept
    return [f"Fails the audit of {name}, accepted: {why}" for name, why in reasons.items() if name in names]


def citation_keys(result: Result) -> list[str]:
    source = result.dataset.spec.source
    keys = source.cite if source else []
    for key in keys:
        if not re.fullmatch(r"[^`{}<>,\\\s]+", key):
            raise InputError(
                f"source.cite: '{key}' cannot be a bibliography key. Give one such as lu2025moba."
            )
    return keys


def as_html(content: Content, figure_numbers: dict[str, int], result: Result | None = None) -> html.Block:
    """Figures, tables and sentences as one output. `result` is whose data the figures show.

    `figure_numbers` has those of the figures so far, by name, so that a cell that runs again keeps its own.
    """
    from archbook.plot.figure import Figure
    from archbook.plot.section import BySlice

    blocks = []
    for part in content:
        if isinstance(part, str):
            blocks.append(html.paragraphs(part))
        elif isinstance(part, Figure):
            number = figure_numbers.setdefault(part.name, len(figure_numbers) + 1)
            if result:
                evidence = result.dataset.spec.evidence
                blocks.append(html.figure(part, number, evidence, verdicts_by_slice(result)))
            else:
                blocks.append(html.figure(part, number))
        elif isinstance(part, BySlice):
            slices = {name: as_html(inner, figure_numbers, result) for name, inner in part.parts.items()}
            blocks.append(html.by_slice(slices, part.opening))
        elif part.folded:
            blocks.append(html.folded(part.caption.removesuffix("."), html.table(part.frame, "")))
        else:
            blocks.append(html.table(part.frame, part.caption))
    return Output(html.join(*blocks).html)
