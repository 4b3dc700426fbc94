"""What `archbook.compare` returns."""

import json
import textwrap

from archbook.registry import Study
from archbook.studies.result import Result

FINDINGS_FORMAT = 1


class Report:
    """A study's findings on one dataset. A notebook shows it as a page, with its charts."""

    def __init__(self, study: Study, result: Result) -> None:
        self._study, self._result = study, result
        self.findings = result.findings
        self.notes = [*result.dataset.notes, *result.notes]
        """Every row or run that was left out or changed, and every guess."""

    def to_json(self) -> str:
        content = {"format": FINDINGS_FORMAT, "findings": [finding.to_dict() for finding in self.findings]}
        return json.dumps(content, indent=2, allow_nan=False)

    def to_text(self) -> str:
        """Every claim with its verdict, then what else was measured."""
        claimed = [f for f in self.findings if f.claim]
        lines = []
        for finding in sorted(claimed, key=lambda f: f.role != "primary"):
            role = " [exploratory]" if finding.role == "exploratory" else ""
            lines.append(f"{(finding.verdict or '').upper()}: {finding.claim}{role}")
            why = " ".join(filter(None, (finding.summary, finding.reason, finding.next_step, finding.caveat)))
            lines += [*textwrap.wrap(why, 100, initial_indent="  ", subsequent_indent="  "), ""]
        lines += [finding.summary for finding in self.findings if not finding.claim]
        lines += self._result.remarks
        if not claimed:
            main = self._result.of_kind(self.findings[0].kind)
            lines += [
                "",
                "No claim was made, so there is no verdict. For one, give a margin, as in --margin 1.",
            ]
            lines += dict.fromkeys(
                filter(None, (text for f in main for text in (f.reason, f.next_step, f.caveat)))
            )
        # A name must not be able to drive the terminal.
        text = "\n".join(lines).rstrip()
        return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)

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
