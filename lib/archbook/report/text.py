"""A report as text, for the terminal."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from archbook.common.notes import Message
from archbook.common.phrases import counted, listed
from archbook.common.terminal import escape_controls
from archbook.findings.advice import go_on_or_stop
from archbook.findings.answer import answer, overview_of, standings_of
from archbook.findings.fairness import audit_lines
from archbook.findings.finding import Finding, sign_of
from archbook.findings.highlights import opposite_gaps
from archbook.findings.result import BASELINE, Board, Result
from archbook.report import text_table
from archbook.report.finding_tables import finding_tables, primary_first

_FEWEST_VARIANTS_IN_A_TABLE = 3
# An answer with a board of arms must fit one screen.
_MOST_ROWS, _MOST_CHOICES, _MOST_DETAILS, _MOST_AUDIT_LINES = 14, 3, 3, 4
_BOARD_COLUMNS_OF_WORDS = "Arm", "Verdict", "May be fastest"


def as_text(result: Result) -> str:
    board = result.board()
    lines = _answer_with_board(result, board) if board else _every_claim(result)
    return escape_controls(re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip())


def _answer_with_board(result: Result, board: Board) -> list[str]:
    """For a design whose findings are too many to list: the answer, and the arms in order."""
    box, arms = answer(result, with_rows=False), board.frame
    is_baseline = (arms.iloc[:, 1:] == BASELINE).any(axis=1)
    shown_arms = arms[(arms.index < _MOST_ROWS) | (is_baseline & (is_baseline.cumsum() == 1))]
    columns = [
        text_table.Column(name, list(shown_arms[name]), name not in _BOARD_COLUMNS_OF_WORDS)
        for name in arms.columns
    ]
    notes_left_out = [
        *result.chosen[_MOST_CHOICES:],
        *box.details[_MOST_DETAILS:],
        *box.audit[_MOST_AUDIT_LINES:],
    ]
    counts_left_out = {"more row": len(arms) - len(shown_arms), "more note": len(notes_left_out)}
    left_out = listed(counted(count, noun) for noun, count in counts_left_out.items() if count)
    rest = f"{left_out}, and every other finding" if left_out else "every other finding"
    return [
        *_wrap([" ".join([result.read, *result.chosen[:_MOST_CHOICES]])]),
        "",
        *_wrap([f"{box.verdict}: {box.headline}" if box.verdict else box.headline]),
        *_wrap([" ".join(box.details[:_MOST_DETAILS])], indent="  "),
        "",
        *text_table.terminal_rows(columns),
        *_wrap([board.caption], indent="  "),
        "",
        *_wrap([" ".join(box.remarks)]),
        *_wrap(text for _, text in box.audit[:_MOST_AUDIT_LINES]),
        f"For {rest}, give --json or --html FILE.",
    ]


def _every_claim(result: Result) -> list[str]:
    """What was read, each claim with its verdict, the other findings, and the audit."""
    in_tables = len({finding.variant for finding in result.main_findings}) >= _FEWEST_VARIANTS_IN_A_TABLE
    findings = _findings_to_list(result, in_tables)
    lines = [*_wrap([result.read]), *_wrap(result.chosen, indent="  "), ""]
    lines += _as_tables(result, findings) if in_tables else _as_sentences(findings)
    for remark in _remarks(result):
        if not any(line.startswith(remark) for line in lines):
            lines.append(remark)
    if not result.claims:
        lines += ["", _how_to_claim(result)]
        if not in_tables:
            lines += _why_untestable(result.main_findings)
    return [*lines, "", *_wrap(_audit(result))]


def _findings_to_list(result: Result, in_tables: bool) -> list[Finding]:
    """Those that are claimed or of the main kind; and of other kinds that are not minor, one slice."""
    main_kind = result.main_findings[0].kind
    slices = None, result.opening_slice(main_kind)
    comparisons = [comparison for comparison in result.comparisons if not comparison.minor]
    if in_tables:  # a kind with no estimate would be an empty table
        comparisons = [comparison for comparison in comparisons if comparison.estimate]
    other_kinds = {comparison.quantity.kind for comparison in comparisons}
    return [
        finding
        for finding in result.findings
        if finding.claim
        or finding.kind == main_kind
        or (finding.kind in other_kinds and finding.slice in slices)
    ]


def _is_declared(finding: Finding) -> bool:
    """Whether it was claimed itself, and not merely as one slice of a claim."""
    return bool(finding.claim) and not finding.implied


def _declared_claims(findings: Iterable[Finding]) -> list[Finding]:
    return primary_first(finding for finding in findings if _is_declared(finding))


def _as_tables(result: Result, findings: Sequence[Finding]) -> list[str]:
    if len(result.main_findings) >= text_table.MOST_TERMINAL_LINES:  # it will be cut, but not its verdicts
        findings = sorted(findings, key=lambda finding: not _is_declared(finding))
    tables = finding_tables(result, findings, for_paper=False)
    return [line for table in tables for line in text_table.terminal_lines(table)]


def _as_sentences(findings: Sequence[Finding]) -> list[str]:
    lines = []
    for finding in _declared_claims(findings):
        why = [finding.summary, finding.reason, finding.next_step, finding.caveat]
        if finding.withheld:  # the audit's lines give the next step
            why = [finding.reason, finding.summary, finding.caveat]
        role = " (exploratory)" if finding.role == "exploratory" else ""
        lines.append(f"{finding.verdict}: {finding.claim}{role}.")
        lines += [*_wrap([" ".join(filter(None, why))], indent="  "), ""]
    others = []
    for finding in findings:
        if finding.implied and finding.estimate is not None:
            others.append(f"{finding.summary} [exploratory: {finding.verdict}]")
        elif not finding.claim:
            others.append(finding.summary)
    return lines + text_table.shortened(others)


def _remarks(result: Result) -> list[str]:
    plan = go_on_or_stop(result.dataset.spec, result.judgements)
    messages = [*opposite_gaps(result), *standings_of(result), *result.remarks, *result.asides, plan]
    remarks = [overview_of(result), *map(result.say, messages)]
    if any(comparison.minor and comparison.estimate for comparison in result.comparisons):
        remarks.append("For every other finding, give --json or --html FILE.")
    return [remark for remark in remarks if remark]


def _how_to_claim(result: Result) -> str:
    no_claim = result.say(Message("answer.no_claim"))
    for comparison in result.comparisons:
        if comparison.quantity.is_comparison and comparison.quantity.higher_is_better is not None:
            how = Message("answer.how_to_claim", needs_direction=not sign_of(comparison))
            return f"{no_claim} {result.say(how)}"
    return no_claim


def _why_untestable(findings: Sequence[Finding]) -> list[str]:
    """Their obstacles and caveats, which no claim's paragraph has given."""
    sentences = []
    for finding in findings:
        if not finding.withheld:
            sentences += [finding.reason, finding.next_step]
        sentences.append(finding.caveat)
    return [sentence for sentence in dict.fromkeys(sentences) if sentence]


def _audit(result: Result) -> list[str]:
    audited = _declared_claims(result.findings)
    beside = [finding for finding in result.main_findings if not finding.claim]
    if not audited:
        audited, beside = result.main_findings, []
    return [text for _, text in audit_lines(result.dataset, audited, beside, result.findings)]


def _wrap(paragraphs: Iterable[str], indent: str = "") -> Iterator[str]:
    """The lines of each paragraph. A flag is not broken at its hyphens, so that it can be copied."""
    wrapper = textwrap.TextWrapper(
        text_table.TERMINAL_WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
    for paragraph in paragraphs:
        yield from wrapper.wrap(paragraph)
