"""The `Report` that `compare` and `open_page` return: one result, in each form that it can be read in."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from archbook.common.errors import InputError
from archbook.common.phrases import listed, nearest
from archbook.data import MAIN, DatasetSpec
from archbook.findings.finding import Finding
from archbook.findings.frame import findings_frame
from archbook.findings.result import Result
from archbook.report import frames, html, page, text_table
from archbook.report.finding_tables import finding_tables
from archbook.report.html.being_built import page_being_built
from archbook.report.score_table import score_tables
from archbook.report.sources import sources
from archbook.report.text import as_text
from archbook.report.text_table import file_stem
from archbook.studies.registry import Study

if TYPE_CHECKING:
    from archbook.plot.page_style import PageStyle
    from archbook.plot.section import Content, Section
    from archbook.report.html.paper import Chart

FINDINGS_FORMAT = 1


class Report:
    """A study's audited findings on some runs. A notebook shows it as a whole page, or piece by piece.

    Attributes:
        findings: One for each estimate and claim, each with `to_dict()`.
        notes: Every row or run that was left out or changed, and every guess.
    """

    def __init__(self, study: Study, result: Result) -> None:
        self._study, self._result = study, result
        self.findings = result.findings
        self.notes = [*result.chosen, *result.worded_notes]
        self._figure_numbers: dict[str, int] = {}

    @property
    def primary(self) -> Finding:
        """The finding that the answer leads with: the primary claim's, or else the first.

        Example:
            >>> report.primary.variant, report.primary.verdict
            ('swiglu', 'supported')
        """
        return next((f for f in self.findings if f.role == "primary"), self._result.main_findings[0])

    @property
    def settings(self) -> DatasetSpec:
        """As the runs' `settings`, with whatever the analysis settled about the design.

        `higher_is_better` is None where nothing says which way the score is better.

        Example:
            >>> report.settings.baseline, report.settings.separate_runs
            ('gelu', False)
        """
        dataset, metric = self._result.dataset, self._result.dataset.runs[MAIN].metric
        higher = None if metric.direction == "unknown" else metric.higher_is_better
        return dataset.spec.model_copy(update={"higher_is_better": higher})

    def findings_frame(self, kind: str | None = None) -> pd.DataFrame:
        """A row for each finding, with the keys of findings.json. An interval is `low` and `high`.

        Args:
            kind: Only those of this kind, such as "gap": one for each variant and slice.

        Example:
            >>> report.findings_frame("gap")[["estimate", "low", "high"]].round(2).values.tolist()
            [[-0.1, -0.12, -0.08]]
        """
        findings = self.findings if kind is None else self._of_kind(kind)
        return self._result.with_places(findings_frame(findings))

    def scores_frame(self, table: str = MAIN) -> pd.DataFrame:
        """A row for each run and slice, with the `score` that the main findings rest on.

        It was read `at` a point, where the run's other columns are taken too. A failed run has a `failure`
        and no score. Where the baseline is read anew for each variant, `against` says for which. The rows of
        an unfair comparison have a `failed_audit`, which withholds the verdict if they are compared again.

        Args:
            table: The table whose runs to give, if not the main one: "scaling", in linear-attention.

        Example:
            >>> report.scores_frame().groupby("variant")["score"].count().to_dict()
            {'gelu': 4, 'swiglu': 4}
            >>> ab.compare("ablation", report.scores_frame(), better=True).primary.verdict
            'supported'
        """
        return self._result.with_places(frames.scores(self._result, table))

    def curves_frame(self, table: str = MAIN) -> pd.DataFrame:
        """A row for each point of the runs that were compared, with their `failure` as it was judged.

        A point is `scored` if it lies in the window that gives its run's score.

        Args:
            table: The table whose runs to give, if not the main one: "scaling", in linear-attention.

        Example:
            >>> report.curves_frame()["run"].nunique()
            8
        """
        return frames.curves(self._result, table)

    def frame(self, name: str) -> pd.DataFrame:
        """Further rows that the analysis worked from. The study's module says which it has.

        Args:
            name: Such as "trials" in an ablation. Every study has "looks": with `up_to`, the estimate and
                its interval after each number of runs.

        Example:
            >>> report.frame("ranking")["variant"].tolist()
            ['swiglu', 'gelu']
        """
        frames = self._result.frames()
        if name not in frames:
            raise InputError(f"This report has no frame '{name}'. It has: {', '.join(frames)}.")
        return frames[name]()

    def leaderboard(self) -> html.Block:
        """The arms in order of merit, where the study ranks them. Only a fair comparison rules any out.

        Example:
            >>> "May be the best" in report.leaderboard().html
            True
        """
        from archbook.plot.section import board_table

        return self._as_html(board_table(self._result.leaderboard()))

    def answer(self) -> html.Block:
        """What was read, the verdict and the audit. A chapter shows it, so that the book gets its findings.

        Example:
            >>> 'data-verdict="supported"' in report.answer().html
            True
        """
        sections = list(self._sections)
        if self.margin().html:
            sections.append("margin")
        return page.answer_with_record(self._result, self.notes, sections)

    def summary(self, kind: str) -> html.Block:
        """The findings of one kind in words, or in a table if they are many, for the reader's slice.

        Args:
            kind: As in `findings_frame()`. It is empty where these data give none of that kind.

        Example:
            >>> "lower with swiglu" in report.summary("gap").html
            True
        """
        from archbook.plot.tables import summaries_by_slice

        findings = self._result.of_kind(kind)
        return self._as_html(summaries_by_slice(self._result.dataset, findings, self._style.opening))

    def claims(self) -> html.Block:
        """Every claim, with its verdict and the reason.

        Example:
            >>> "supported" in report.claims().html
            True
        """
        from archbook.report.claims import claims_table

        return claims_table(self._result)

    def margin(self) -> html.Block:
        """A slider that shows which margins the main intervals would support.

        Example:
            >>> 'type="range"' in report.margin().html
            True
        """
        from archbook.report.claims import margin_slider

        return margin_slider(self._result, self._study.margin_kinds)

    def sources(self) -> html.Block:
        """Where the data came from, what was left out, and in a book, the notebook that makes the page.

        Example:
            >>> "left out" in report.sources().html
            True
        """
        return sources(self._result.dataset, self.notes, page_being_built())

    def citations(self) -> html.Block:
        """The dataset's references, through the book's bibliography.

        Example:
            >>> "lu2025moba" in paper.compare().citations().html
            True
        """
        keys = page.citation_keys(self._result)
        if not keys:
            return page.Output("")
        if not page_being_built():  # only the book can look them up
            return html.paragraphs(f"In the book's bibliography, the source is {listed(keys)}.")
        roles = "; ".join(f"{{cite:t}}`{key}`" for key in keys)
        return page.Output("", {"text/markdown": f"Cite the source as {roles}."})

    def show(self, section: str, *, optional: bool = False) -> html.Block:
        """One of the sections of the whole page.

        Args:
            section: Its name, such as "curves".
            optional: Whether to show nothing, where the data do not allow it.

        Example:
            >>> report.show("tuning", optional=True).html
            ''
        """
        if section in self._sections:
            return self._as_html(self._sections[section].draw())
        if optional:
            return page.Output("")
        raise InputError(f"This page has no section '{section}'. It has: {', '.join(self._sections)}.")

    def whole(self, notes: str = "") -> html.Block:
        """Every piece in order, for a page that has no notebook.

        Args:
            notes: HTML to follow the answer.

        Example:
            >>> "Claims and verdicts" in report.whole().html
            True
        """
        first, *rest = self._sections
        blocks = [html.Block(self.answer().html + notes), self.show(first)]
        sections = [(self._sections[name].heading, self.show(name)) for name in rest]
        sections += [
            ("Claims and verdicts", self.claims()),
            ("Move the margin", self.margin()),
            ("Where this came from", sources(self._result.dataset, self.notes, None)),
        ]
        for heading, block in sections:
            if block.html:
                blocks += [html.heading(heading), block]
        return html.join(*blocks)

    def charts(self) -> dict[str, Chart]:
        """Each figure as a chart for a paper's column, by the name that ends its files under --figures.

        Example:
            >>> "gaps" in report.charts()
            True
        """
        from archbook.report.html.paper import as_altair
        from archbook.report.paper_figures import paper_figures

        return {name: as_altair(spec) for name, spec in paper_figures(self._study, self._result).items()}

    def to_json(self) -> str:
        """The findings, as in findings.json.

        Example:
            >>> '"verdict": "supported"' in report.to_json()
            True
        """
        content = {"format": FINDINGS_FORMAT, "findings": [finding.to_dict() for finding in self.findings]}
        return json.dumps(content, indent=2, allow_nan=False)

    def to_text(self) -> str:
        """What was read, every claim with its verdict and reason, then what else was measured.

        Example:
            >>> report.to_text().startswith("Read 2 arms")
            True
        """
        return as_text(self._result)

    def to_markdown(self) -> str:
        """A table for each kind of finding, then one of the arms' scores, each with its caption.

        Example:
            >>> "| swiglu" in report.to_markdown()
            True
        """
        return text_table.as_markdown(self._paper_tables())

    def to_latex(self) -> str:
        """The same tables, for booktabs.

        Example:
            >>> "toprule" in report.to_latex()
            True
        """
        return text_table.as_latex(self._paper_tables(), file_stem(self._result.dataset))

    def to_html(self) -> str:
        """The whole page as one file that needs nothing else.

        Example:
            >>> report.to_html().startswith("<!DOCTYPE html>")
            True
        """
        return html.standalone(self._result.dataset.spec.title, [self.whole()])

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return self.whole()._repr_mimebundle_()

    def __repr__(self) -> str:
        return self.to_text()

    @cached_property
    def _sections(self) -> Mapping[str, Section]:
        return self._study.sections(self._result)

    @cached_property
    def _style(self) -> PageStyle:
        from archbook.plot.page_style import PageStyle

        return PageStyle.of(self._result, self._study.baseline_colour, self._study.variant_colours)

    def _as_html(self, content: Content) -> html.Block:
        return page.as_html(content, self._figure_numbers, self._result)

    def _paper_tables(self) -> list[text_table.TextTable]:
        return [*finding_tables(self._result, self.findings, for_paper=True), *score_tables(self._result)]

    def _of_kind(self, kind: str) -> list[Finding]:
        findings = self._result.of_kind(kind)
        if not findings:
            kinds = dict.fromkeys(finding.kind for finding in self.findings)
            raise InputError(f"There is no finding of the kind '{kind}'. {nearest(kind, kinds)}")
        return findings
