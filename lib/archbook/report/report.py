"""What `archbook.compare` returns."""

import json
import re
import textwrap

from archbook.registry import Study
from archbook.report import tables
from archbook.result import Result
from archbook.terminal import terminal_text
from archbook.wording.fairness import audit_lines, what_was_chosen, what_was_read

FINDINGS_FORMAT = 1


class Report:
    """A study's findings on one dataset. A notebook shows it as a page, with its charts."""

    def __init__(self, study: Study, result: Result) -> None:
        self._study, self._result = study, result
        self.findings = result.findings
        self._chosen = what_was_chosen(result.dataset, result.choices)
        self.notes = [*self._chosen, *result.worded_notes]
        """Every row or run that was left out or changed, and every guess."""

    @property
    def _read(self) -> str:
        main = self._result.comparisons[0].quantity.kind
        return what_was_read(
            self._result.dataset, [c for c in self._result.comparisons if c.quantity.kind == main]
        )

    def to_json(self) -> str:
        content = {"format": FINDINGS_FORMAT, "findings": [finding.to_dict() for finding in self.findings]}
        return json.dumps(content, indent=2, allow_nan=False)

    def to_text(self) -> str:
        """What was read, every claim with its verdict and reason, then what else was measured."""
        result, main = self._result, self._result.main_findings
        many = len({finding.variant for finding in main}) >= tables.MANY_VARIANTS
        lines = [*_wrapped(self._read, ""), *(line for text in self._chosen for line in _wrapped(text)), ""]
        lines += tables.as_text(result) if many else self._sentences()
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
        shown = [f for f in self.findings if f.claim and not f.implied] or main
        lines += [
            "",
            *(
                line
                for _, text in audit_lines(result.dataset, shown, self.findings)
                for line in _wrapped(text, "")
            ),
        ]
        return terminal_text(re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip())

    def _sentences(self) -> list[str]:
        result, lines = self._result, []
        for finding in sorted(self.findings, key=lambda f: f.role != "primary"):
            if finding.claim and not finding.implied:
                role = " (exploratory)" if finding.role == "exploratory" else ""
                advice = None if finding.withheld else finding.next_step  # the audit's lines give it
                why = filter(None, (finding.summary, finding.reason, advice, finding.caveat))
                lines.append(f"{finding.verdict}: {finding.claim}{role}.")
                lines += [*_wrapped(" ".join(why)), ""]
        # Of the lesser kinds, one slice is enough here; --json has them all.
        main = result.main_findings
        opening = result.opening_slice(main[0].kind)
        for finding in self.findings:
            if finding.implied and finding.estimate is not None:
                lines.append(f"{finding.summary} [exploratory: {finding.verdict}]")
            elif not finding.claim and (finding.kind == main[0].kind or finding.slice in (opening, None)):
                lines.append(finding.summary)
        return lines

    def to_markdown(self) -> str:
        """A table for each kind of finding, with its caption."""
        return tables.as_markdown(self._result)

    def to_latex(self) -> str:
        """The same tables, for booktabs."""
        return tables.as_latex(self._result)

    def to_html(self) -> str:
        """The whole page as one file that needs nothing else."""
        from archbook.report.page import Page
        from archbook.web import standalone

        return standalone(self._result.dataset.spec.title, [Page(self).whole()])

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        from archbook.report.page import Page

        return Page(self).whole()._repr_mimebundle_()

    def __repr__(self) -> str:
        return self.to_text()


def _wrapped(text: str, indent: str = "  ") -> list[str]:
    """A flag is not broken at its hyphens, so that it can be copied."""
    return textwrap.wrap(text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
