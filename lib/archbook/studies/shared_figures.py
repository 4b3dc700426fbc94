"""Parts of a page that several studies use."""

from collections.abc import Sequence

import numpy as np

from archbook.data import MAIN
from archbook.data.model import Run
from archbook.findings.result import Result
from archbook.plot.page_style import PageStyle
from archbook.plot.section import Content, Section
from archbook.plot.training_curves import Axes, curves_figure

EMPTY_SECTION = Section("", list)
"""Draws nothing. Its presence tells a chapter that the cells tagged `needs-NAME` apply."""


def learning_curves(
    result: Result,
    style: PageStyle,
    column: str,
    runs: Sequence[Run],
    others: Sequence[Run] = (),
    *,
    shade: bool,
) -> Content:
    """For each benchmark, the runs' scores by step and the gap to the baseline.

    `column` names the score. `others` are drawn but not compared. `shade` marks the steps that were scored.
    """
    dataset, fixed_ranges = result.dataset, result.dataset.spec.axes
    bases = {comparison.key: comparison.basis for comparison in result.comparisons}
    axes = {}
    for benchmark in dataset.runs[MAIN].slices:
        windows, judged = set[tuple[float, float]](), []
        for gap in result.of_kind("gap"):
            if gap.slice != benchmark:
                continue
            spans = [arm.span for arm in bases["gap", gap.variant, benchmark].arms]
            judged.append((gap, spans[0][1]))
            if shade:
                windows.update(span for span in spans if np.isfinite(span).all())
        fixed = fixed_ranges.get(benchmark or column) or fixed_ranges.get(dataset.runs[MAIN].metric.name)
        axes[benchmark] = Axes(style.titles[column], style.titles["gap"], fixed, sorted(windows), judged)
    return curves_figure(dataset, runs, style.legend, axes, others)
