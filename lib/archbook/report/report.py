"""What `archbook.compare` returns."""

import json
import re
import textwrap

from archbook.analysis.extensions import unseen_failures
from archbook.analysis.result import Result
from archbook.findings.fairness import audit_lines, unfair
from archbook.registry import Study
from archbook.report import tables
from archbook.terminal import terminal_text

FINDINGS_FORMAT = 1


class Report:
    """A study's findings on one dataset. A notebook shows it as a page, with its charts."""

    def __init__(self, study: Study, result: Result) -> None:
        self._study, self._result = study, result
        self.findings = result.findings
        self.notes = [
            *result.dataset.notes,
            *result.notes,
            *unseen_failures(result.dataset, result.measurements),
        ]
        """Every row or run that was left out or changed, and every guess."""

    def to_json(self) -> str:
        content = {"format": FINDINGS_FORMAT, "findings": [finding.to_dict() for finding in self.findings]}
        return json.dumps(content, indent=2, allow_nan=False)

    def to_text(self) -> str:
        """Every claim with its verdict and reason, then what else was measured."""
        result, main = self._result, self._result.main_findings
        many = len({finding.variant for finding in main}) >= tables.MANY_VARIANTS
        lines = tables.as_text(result) if many else self._sentences()
        lines += filter(None, (result.overview, *result.remarks))
        if not result.claims:
            lines += [
                "",
                "No claim was made, so there is no verdict. For one, give a margin, as in --margin 1.",
            ]
            lines += dict.fromkeys(
                text
                for f in main
                for text in (None if unfair(f) else f.reason, None if unfair(f) else f.next_step, f.caveat)
                if text and not many
            )
        shown = [f for f in self.findings if f.claim and not f.implied] or main
        lines += [
            "",
            *(line for text in audit_lines(result.dataset, shown) for line in textwrap.wrap(text, 100)),
        ]
        return terminal_text(re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip())

    def _sentences(self) -> list[str]:
        result, lines = self._result, []
        for finding in sorted(self.findings, key=lambda f: f.role != "primary"):
            if finding.claim and not finding.implied:
                role = " (exploratory)" if finding.role == "exploratory" else ""
                advice = None if unfair(finding) else finding.next_step  # the audit's lines give it
                why = filter(None, (finding.summary, finding.reason, advice, finding.caveat))
                lines.append(f"{finding.verdict}: {finding.claim}{role}.")
                lines += [*textwrap.wrap(" ".join(why), 100, initial_indent="  ", subsequent_indent="  "), ""]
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
