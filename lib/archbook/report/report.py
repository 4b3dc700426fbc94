"""What `archbook.compare` returns."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import pandas as pd

from archbook.registry import Study
from archbook.report import frames, tables
from archbook.report.text import as_text
from archbook.result import Result

if TYPE_CHECKING:
    from archbook.web.paper import Chart

FINDINGS_FORMAT = 1


class Report:
    """A study's findings on one dataset. A notebook shows it as a page, with its charts."""

    def __init__(self, study: Study, result: Result) -> None:
        self._study, self._result = study, result
        self.findings = result.findings
        self.notes = [*result.chosen, *result.worded_notes]
        """Every row or run that was left out or changed, and every guess."""

    def findings_frame(self) -> pd.DataFrame:
        """A row for each finding."""
        return frames.findings(self._result)

    def scores_frame(self) -> pd.DataFrame:
        """A row for each run and slice, with the score that the main findings rest on."""
        return frames.scores(self._result)

    def charts(self) -> dict[str, Chart]:
        """Each figure as an Altair chart, by the name that ends its files under --figures."""
        from archbook.report.figures import views
        from archbook.web.paper import as_altair

        return {name: as_altair(view) for name, view in views(self._study, self._result).items()}

    def to_json(self) -> str:
        content = {"format": FINDINGS_FORMAT, "findings": [finding.to_dict() for finding in self.findings]}
        return json.dumps(content, indent=2, allow_nan=False)

    def to_text(self) -> str:
        """What was read, every claim with its verdict and reason, then what else was measured."""
        return as_text(self._result)

    def to_markdown(self) -> str:
        """A table for each kind of finding, then one of the arms' scores, each with its caption."""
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
