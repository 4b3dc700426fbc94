"""Findings as tables, one for each kind: for the terminal, or for a paper."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from archbook.common.notes import Message
from archbook.common.phrases import listed
from archbook.data import Dataset
from archbook.data.model import group_by
from archbook.findings import words
from archbook.findings.finding import FAMILY, Finding
from archbook.findings.result import Result
from archbook.findings.say import capital
from archbook.judge.model import Quantity
from archbook.report.text_table import Column, TextTable
from archbook.stats.estimate import Interval

WHICH_IS_BETTER = {1: "; higher is better", -1: "; lower is better", 0: ""}
"""The end of a title, by the sign of the better direction."""

_MOST_REMARKS = 4


def finding_tables(result: Result, findings: Iterable[Finding], *, for_paper: bool) -> list[TextTable]:
    """A table for each kind, the primary claim's first. A paper's notes give methods, not advice."""
    quantities = {comparison.quantity.kind: comparison.quantity for comparison in result.comparisons}
    by_kind = group_by(findings, lambda finding: finding.kind.removesuffix(FAMILY))
    kinds = sorted(by_kind, key=lambda kind: all(finding.role != "primary" for finding in by_kind[kind]))
    return [_table(result, quantities[kind], by_kind[kind], for_paper) for kind in kinds]


def primary_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.role != "primary")


def evidence_warning(dataset: Dataset) -> str:
    """A sentence to end a paper's title with, unless the data were measured."""
    evidence = dataset.spec.evidence
    return "" if evidence == "measured" else f" The data are {evidence}, not measured."


def _table(result: Result, quantity: Quantity, findings: list[Finding], for_paper: bool) -> TextTable:
    """A row for each variant and slice, which has a finding for each claim about it."""
    rows: list[list[Finding]] = []
    for of_variant in group_by(findings, lambda finding: finding.variant).values():
        rows += group_by(of_variant, lambda finding: (finding.kind, finding.slice)).values()
    firsts = [row[0] for row in rows]  # a row's findings differ only in their claims
    is_simultaneous = any(finding.judged_on == "simultaneous" for finding in findings)
    is_simultaneous &= any(finding.simultaneous_interval for finding in firsts)
    columns = [
        *_name_columns(result.dataset, quantity, firsts),
        *_number_columns(firsts, is_simultaneous),
        *_verdict_columns(quantity, findings, rows, for_paper),
    ]
    measured = [finding for finding in findings if finding.kind == quantity.kind]
    notes = list(_keys_to_columns(quantity, findings, is_simultaneous))
    title = _title(result.dataset, quantity, firsts[0])
    if for_paper:
        title += evidence_warning(result.dataset)
        notes += _notes_for_paper(result.dataset, measured)
    else:
        notes += _notes_for_terminal(result, findings, measured)
    return TextTable(quantity.kind, title, [column for column in columns if any(column.cells)], notes)


def _title(dataset: Dataset, quantity: Quantity, first: Finding) -> str:
    title = f"The {first.quantity}"
    if quantity.unit:
        title += f" ({quantity.unit})"
    if first.baseline and first.variant and quantity.kind != "mean":
        title += f", against {dataset.label(first.baseline)}"
    return f"{title}{WHICH_IS_BETTER[first._sign]}."


def _name_columns(dataset: Dataset, quantity: Quantity, findings: Sequence[Finding]) -> list[Column]:
    _, slices_noun = quantity.slices
    slices = [
        dataset.label(f.slice or "") if f.kind == quantity.kind else f"all {slices_noun}" for f in findings
    ]
    return [
        Column("Variant", [dataset.label(finding.variant or "") for finding in findings]),
        Column(capital(slices_noun.removesuffix("s")), slices),
    ]


def _number_columns(findings: Sequence[Finding], is_simultaneous: bool) -> list[Column]:
    needed = sorted(words.decimals(f.estimate, f.interval) for f in findings if f.estimate is not None)
    usual_places = needed[len(needed) // 2] if needed else 0

    def text(finding: Finding, *values: float | None) -> str:
        # Rows share their decimals, but none rounds to nothing.
        places = max(usual_places, words.decimals(finding.estimate or 0, finding.interval) - 1)
        return " to ".join(words.number(value, places) for value in values if value is not None)

    cells = {
        "Estimate": [text(f, f.estimate) for f in findings],
        f"{100 * findings[0].level:g}% interval": [text(f, *f.interval or ()) for f in findings],
    }
    if is_simultaneous:
        cells["Simultaneous"] = [text(f, *f.simultaneous_interval or ()) for f in findings]
    cells["n"] = [_count(finding) for finding in findings]
    cells["Failed"] = [str(finding.failed_runs or "") for finding in findings]
    return [Column(heading, texts, is_numeric=True) for heading, texts in cells.items()]


def _counts_both_arms(finding: Finding) -> bool:
    return len(finding._runs) > 1 and sum(finding._runs) == finding.n


def _count(finding: Finding) -> str:
    """Its `n`, arm by arm where it counts both, lest one seed in each read as two."""
    if _counts_both_arms(finding):
        return " + ".join(f"{count:,}" for count in finding._runs)
    return f"{finding.n:,}" if finding.n else ""


def _verdict_columns(
    quantity: Quantity, findings: Sequence[Finding], rows: Sequence[Sequence[Finding]], for_paper: bool
) -> Iterator[Column]:
    """A column for each range that is claimed."""
    for region in dict.fromkeys(finding.region for finding in primary_first(findings) if finding.region):
        claims = (next((finding for finding in row if finding.region == region), None) for row in rows)
        cells = [_verdict(finding, for_paper) if finding else "" for finding in claims]
        yield Column(_claim_as_question(region, quantity), cells)


def _claim_as_question(region: Interval, quantity: Quantity) -> str:
    low, high = region
    if math.isinf(high):
        return f"Above {words.plain(low)}?"
    if math.isinf(low):
        return f"Below {words.plain(high)}?"
    middle = f"{words.plain(quantity.no_effect)} " if quantity.no_effect else ""
    return f"Within {middle}±{words.plain((high - low) / 2)}?"


def _verdict(finding: Finding, for_paper: bool) -> str:
    text = f"{finding.verdict}†" if finding.post_hoc else f"{finding.verdict}"
    if finding.role == "exploratory":
        return f"({text})"
    if finding.withheld:
        return f"{text}: unfair"
    if for_paper or not finding.need:
        return text
    fewest, most = finding.need.rough
    if most is None:
        return f"{text}: needs {fewest:,} or more"
    return f"{text}: needs {fewest:,} to {most:,}" if most > fewest else f"{text}: needs {fewest:,}"


def _keys_to_columns(quantity: Quantity, findings: Sequence[Finding], is_simultaneous: bool) -> Iterator[str]:
    if any(finding.n for finding in findings):
        whose = ": the variant's + the baseline's" if any(map(_counts_both_arms, findings)) else ""
        yield f"n counts {quantity.replicate}s{whose}."
    if is_simultaneous:
        yield "Verdicts rest on the simultaneous intervals, which hold all together."
    if any(finding.role == "exploratory" for finding in findings):
        yield "A verdict in brackets is exploratory, and makes no allowance for the other rows."
    if any(finding.post_hoc for finding in findings):
        yield "† The claim was chosen after seeing the data."


def _notes_for_paper(dataset: Dataset, findings: Sequence[Finding]) -> Iterator[str]:
    methods = dict.fromkeys(finding.method for finding in findings if finding.method)
    if methods:
        yield f"Method: {listed(methods, _MOST_REMARKS, 'or')}."
    for remark_of in (_obstacle, lambda finding: finding.caveat, _failed_audits, _where_read):
        yield from _each_remark_once(dataset, findings, remark_of)


def _notes_for_terminal(
    result: Result, findings: Sequence[Finding], measured: Sequence[Finding]
) -> Iterator[str]:
    for finding in findings:
        if finding.need and not finding.implied:
            note = f"“Needs” is roughly how many more {finding.need.unit}s an arm would settle a claim."
            if finding._runs and not result.dataset.spec.up_to:
                note += f" {result.say(Message('advice.looks'))}"
            yield note
            break
    for remark_of in (_obstacle_and_next_step, lambda finding: finding.caveat):
        yield from _each_remark_once(result.dataset, measured, remark_of)


def _obstacle(finding: Finding) -> str | None:
    """Why the design cannot test it. Only the first sentence, as the rest differs from row to row."""
    if finding.testable or finding.withheld or not finding.reason:
        return None
    return finding._why[0]


def _obstacle_and_next_step(finding: Finding) -> str | None:
    obstacle = _obstacle(finding)
    return f"{obstacle} {finding.next_step or ''}".strip() if obstacle else None


def _failed_audits(finding: Finding) -> str:
    return " ".join(f"Unfair: {entry.detail}" for entry in finding.with_status("failed"))


def _where_read(finding: Finding) -> str | None:
    return f"Results {finding.compared}." if finding.compared else None


def _each_remark_once(
    dataset: Dataset, findings: Sequence[Finding], remark_of: Callable[[Finding], str | None]
) -> Iterator[str]:
    """The first few distinct remarks, each with its variants and slices unless it holds for them all."""
    groups = [(remark, group) for remark, group in group_by(findings, remark_of).items() if remark]
    if len(groups) > _MOST_REMARKS:
        rest = [finding for _, group in groups[_MOST_REMARKS:] for finding in group]
        groups[_MOST_REMARKS:] = [("There are further such remarks in the findings' JSON.", rest)]
    for remark, group in groups:
        places = []
        for key in ("variant", "slice"):
            names = dict.fromkeys(getattr(finding, key) for finding in group)
            if len(names) < len({getattr(finding, key) for finding in findings}):
                places.append(listed((dataset.label(name or "") for name in names), 4))
        yield f"For {', '.join(places)}: {remark}" if places else remark
