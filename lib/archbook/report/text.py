"""An answer in the terminal."""

import re
import textwrap

from archbook.report import tables
from archbook.result import Result
from archbook.terminal import terminal_text
from archbook.wording.fairness import audit_lines


def as_text(result: Result) -> str:
    main = result.main_findings
    many = len({finding.variant for finding in main}) >= tables.MANY_VARIANTS
    lines = [*_wrapped(result.read, ""), *(line for text in result.chosen for line in _wrapped(text)), ""]
    lines += tables.as_text(result) if many else _sentences(result)
    lines += filter(None, map(result.say, (result.overview, *result.remarks)))
    if not result.claims:
        lines += [
            "",
            "No claim was made, so there is no verdict. For one, give a margin, as in --margin 1.",
        ]
        lines += dict.fromkeys(
            text
            for f in main
            for text in (*(() if f.withheld else (f.reason, f.next_step)), f.caveat)
            if text and not many
        )
    shown = [f for f in result.findings if f.claim and not f.implied] or main
    lines += [
        "",
        *(
            line
            for _, text in audit_lines(result.dataset, shown, result.findings)
            for line in _wrapped(text, "")
        ),
    ]
    return terminal_text(re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip())


def _sentences(result: Result) -> list[str]:
    lines = []
    for finding in sorted(result.findings, key=lambda f: f.role != "primary"):
        if finding.claim and not finding.implied:
            role = " (exploratory)" if finding.role == "exploratory" else ""
            advice = None if finding.withheld else finding.next_step  # the audit's lines give it
            why = filter(None, (finding.summary, finding.reason, advice, finding.caveat))
            lines.append(f"{finding.verdict}: {finding.claim}{role}.")
            lines += [*_wrapped(" ".join(why)), ""]
    # Of the lesser kinds, one slice is enough here; --json has them all.
    main = result.main_findings
    opening = result.opening_slice(main[0].kind)
    for finding in result.findings:
        if finding.implied and finding.estimate is not None:
            lines.append(f"{finding.summary} [exploratory: {finding.verdict}]")
        elif not finding.claim and (finding.kind == main[0].kind or finding.slice in (opening, None)):
            lines.append(finding.summary)
    return lines


def _wrapped(text: str, indent: str = "  ") -> list[str]:
    """A flag is not broken at its hyphens, so that it can be copied."""
    return textwrap.wrap(text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
