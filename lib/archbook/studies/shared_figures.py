"""The page of a one-file report, and the figures that several studies put on it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from archbook import plot
from archbook.data import MAIN
from archbook.data.as_frame import points_frame
from archbook.findings.frame import findings_frame
from archbook.findings.result import Result
from archbook.judge import scaling_steps
from archbook.judge.seed_steps import gaps_by_step
from archbook.judge.sizes import SCHEMA, Scaling
from archbook.plot import tables
from archbook.plot.figure import Figure
from archbook.plot.page_style import PageStyle, as_figure
from archbook.plot.parts import Range, with_defaults
from archbook.plot.section import Content, Section

_LAW_COLUMNS = {
    "variant": "Variant",
    "floor": "E",
    "coefficient": "a",
    "exponent": "b",
    "low": "b, from",
    "high": "to",
    "printed_coefficient": "Printed a",
    "printed_exponent": "Printed b",
}


class Page:
    """Collects a result's sections, and draws in its names and colours. What has no rows is left out."""

    def __init__(
        self, result: Result, baseline_colour: str | None = None, colours: Sequence[str] = ()
    ) -> None:
        self.result, self.spec = result, result.dataset.spec
        self.metric = result.dataset.runs[MAIN].metric
        self.style = PageStyle.of(result, baseline_colour, colours)
        self.label = self.style.label
        self.baseline_label = self.label(self.spec.baseline)
        # Readings of a figure get no interval.
        self.level = None if self.spec.evidence == "described" else self.spec.level_of("gap")
        self.sections: dict[str, Section] = {}

    def add(self, name: str, heading: str, draw: Callable[[Any, Any], Content]) -> None:
        """Add a section, which `draw` makes from the result and this page when it is shown."""
        self.sections[name] = Section(heading, lambda: draw(self.result, self))

    def allow(self, name: str) -> None:
        """Add an empty section, which tells a chapter that its cells tagged `needs-NAME` apply."""
        self.sections[name] = Section("", list)

    def frame(self, name: str) -> pd.DataFrame:
        return self.result.frames()[name]()

    def findings(self, *kinds: str) -> pd.DataFrame:
        """As `report.findings_frame`, kind after kind. There may be none."""
        findings = [finding for kind in kinds for finding in self.result.of_kind(kind)]
        if not findings:  # any finding will do to give the columns
            return self.result.with_places(findings_frame(self.result.findings[:1]).iloc[:0])
        return self.result.with_places(findings_frame(findings))

    def figure(self, name: str, charts: Sequence[Any], caption: str, by_slice: bool = False) -> list[Figure]:
        return as_figure(charts, caption, name, self.style, by_slice=by_slice)

    def table(
        self, frame: pd.DataFrame, columns: Mapping[str, str], caption: str, **options: bool
    ) -> Content:
        return tables.as_table(frame, caption.strip(), self.style, columns, **options)

    def summaries(self, kind: str) -> Content:
        return tables.summaries(self.result.dataset, self.result.of_kind(kind))

    def intervals(
        self, name: str, rows: pd.DataFrame, caption: str, by: str = "panel", **options: Any
    ) -> list[Figure]:
        """A forest plot, with a panel for each value of the column `by`, if the rows have it."""
        return self.figure(
            name, plot.each(plot.intervals, rows, by, labels=self.spec.labels, **options), caption
        )


def looks(page: Page) -> Content:
    """Empty unless the dataset gives `up_to`."""
    caption = "The estimate as the runs came in, in the order of their seeds."
    return page.figure("looks", [plot.looks(page.frame("looks"))], caption, by_slice=True)


def learning_curves(page: Page, curves: pd.DataFrame, column: str, *, shade: bool) -> Content:
    """For each benchmark, the runs' scores beside the gap to the baseline. `shade` marks the scored steps."""
    axes: Any = {column: page.spec.axes.get(page.metric.name), **page.spec.axes}
    curves = with_defaults(curves, benchmark=None, compared=True)
    panels = []
    for benchmark, rows in curves.groupby("benchmark", dropna=False, sort=False):
        each_arm = plot.training(rows.assign(scored=rows["scored"] & shade), column, axes=axes)
        if pd.isna(benchmark):
            each_arm.title = "Each arm"
            title = "The difference"
        else:
            each_arm.title = benchmark
            title = f"{page.label(benchmark)}: the difference"
        panels.append(each_arm)
        compared = rows[rows["compared"]]
        if page.spec.baseline in set(compared["variant"]):
            gaps = gaps_by_step(compared, page.spec.baseline or "", column, page.level)
            panels.append(plot.differences(gaps, _judged_gaps(page, compared)).properties(title=title))
    caption = f"Each run during training, and the difference from {page.baseline_label}."
    return [replace(figure, columns=2) for figure in page.figure("learning-curves", panels, caption)]


def _judged_gaps(page: Page, curves: pd.DataFrame) -> pd.DataFrame | None:
    """Where arms end at different steps, the last difference drawn may differ from these, even in sign."""
    if curves[curves["failure"].isna()].groupby("variant")["step"].max().nunique() < 2:
        return None
    gaps = page.findings("gap").dropna(subset="estimate")
    return gaps.assign(at=gaps["variant"].map(curves[curves["scored"]].groupby("variant")["step"].max()))


def scaling_figure(page: Page, fit: Scaling, kind: str, axes: Mapping[str, Range]) -> Content:
    """The curves beside the gaps, with the margins that are claimed for the findings of that `kind`."""
    laws, sizes = scaling_steps.fit_laws(fit.finals), scaling_steps.gap_at_each_size(fit.pairs)
    curves = plot.scaling(points_frame(fit.runs, SCHEMA), fit.finals, laws, axes=axes)
    difference = plot.gaps(sizes, scaling_steps.gap_lines(fit.pairs, page.level), page.findings(kind))
    curves.title, difference.title = "Each arm", f"The difference from {page.baseline_label}"
    caption = "Loss against training compute, and the gap at each size, where above zero is worse."
    return page.figure("scaling", [curves, difference], caption, by_slice=True)


def laws_table(result: Any, page: Page) -> Content:
    """Each arm's law, fitted to the result's `scaling`, beside any that the source printed."""
    laws = scaling_steps.fit_laws(result.scaling.finals, page.level, result.dataset.tables.get("laws"))
    return page.table(laws, _LAW_COLUMNS, "Our fit of L = E + a·Cᵇ, with C in PFLOP/s-days.", by_slice=True)
