"""The sections of a one-file report on linear attention. The chapter draws the same figures in its cells."""

import pandas as pd

from archbook import plot
from archbook.data import MAIN
from archbook.data.model import group_by
from archbook.findings.frame import findings_frame
from archbook.plot.forest import interval_figure, summaries
from archbook.plot.page_style import PageStyle, as_figure
from archbook.plot.scaling_curves import interval_level, laws_table, scaling_figure
from archbook.plot.section import Content, Section
from archbook.plot.sequential import looks_figure
from archbook.plot.tables import as_table
from archbook.studies import linear_attention as steps
from archbook.studies.linear_attention.recipe import STUDY, LinearAttentionResult
from archbook.studies.shared_figures import EMPTY_SECTION, learning_curves

_HEADINGS = {"slice": "Benchmark", "variant": "Variant"}


def sections(result: LinearAttentionResult) -> dict[str, Section]:
    dataset, style = result.dataset, PageStyle.of(result.dataset, None, STUDY.baseline_colour)
    runs = dataset.runs[MAIN].runs
    curves = Section("Learning curves", lambda: learning_curves(result, style, "accuracy", runs, shade=True))
    gaps = Section("The gap at the end", lambda: _gaps(result, style))
    page = {"curves": curves, "gaps": gaps}
    if dataset.table["step"].nunique() == 1:  # one step makes no curve, so the gaps lead
        page = {"gaps": gaps, "curves": EMPTY_SECTION}
    is_share = dataset.spec.unit == "percent" and "n_problems" in dataset.table
    if is_share and interval_level(dataset) and len(noise := steps.benchmark_noise(result.scores)):
        page["noise"] = Section("Each benchmark's own noise", lambda: _noise(noise, style))
    if result.scaling:
        page["scaling"] = Section("Loss against compute", lambda: _scaling(result, style))
    if (costs := result.speed) is not None:
        page["speed"] = Section("What it saves", lambda: _speed(costs, result.baseline, style))
    return page


def _gaps(result: LinearAttentionResult, style: PageStyle) -> Content:
    dataset, gaps = result.dataset, result.of_kind("gap")
    panels = {"": gaps}
    if len({gap.variant for gap in gaps}) > 1 or dataset.spec.unit != "percent":  # scores differ in scale
        panels = group_by(gaps, lambda gap: style.label(gap.slice or ""))
    caption = f"The gap to {style.label(result.baseline)} over the final window"
    estimates = steps.estimate_gaps(result.scores, result.baseline, interval_level(dataset))
    one_seed = "With one seed an arm, chance could explain a gap if seeds differ by this standard deviation."
    columns = {"at": "Up to step", "seeds": "Seeds", "failed": "Failed", "mean": "Mean", "sd": "SD of seeds"}
    return [
        *interval_figure(dataset, "gaps", panels, style.titles["gap"], caption),
        *as_table(
            estimates.dropna(subset="erasing_sd"), one_seed, style, _HEADINGS | {"erasing_sd": "At least"}
        ),
        *as_table(
            steps.arm_means(result.scores), "Each arm over the final window.", style, _HEADINGS | columns
        ),
        *looks_figure(result),
    ]


def _noise(noise: pd.DataFrame, style: PageStyle) -> Content:
    caption = "Final scores, with Wilson's interval for a sample of that many problems."
    columns = {"n_problems": "Problems", "solved": "Solved", "worth": "Points each", "estimate": "Score (%)"}
    return as_table(noise, caption, style, _HEADINGS | columns)


def _scaling(result: LinearAttentionResult, style: PageStyle) -> Content:
    assert result.scaling
    dataset, gaps = result.dataset, result.of_kind("scaling_gap")
    return [
        *summaries(dataset, gaps),
        *summaries(dataset, result.of_kind("compute_multiplier")),
        *scaling_figure(dataset, result.scaling, findings_frame(gaps), style, {}),
        *laws_table(dataset, result.scaling, style),
    ]


def _speed(costs: pd.DataFrame, baseline: str, style: PageStyle) -> Content:
    panels = []
    for (metric, unit), rows in costs.groupby(["metric", "unit"], sort=False):
        lines = plot.curves(rows, "length", "value", log="xy").encode(strokeDash="variant:N")
        points = plot.points(rows, "length", "value", log="xy")
        chart = plot.titled(lines + points, x="Length (tokens)", y=f"Cost ({unit})" if unit else "Cost")
        panels.append(chart.properties(title=str(metric), height=210))
    caption = "Cost against length. Where lines coincide, choose one in the legend to see it alone."
    about = "At the longest length that both have. A ratio above 1 favours the variant; it has no interval."
    columns = {"metric": "Measure", "variant": "Variant", "length": "Length", "value": "Its cost"}
    columns |= {"baseline_value": "Baseline's", "unit": "Unit", "ratio": "Ratio"}
    ratios = steps.cost_ratios(costs, baseline)
    return [*as_figure(panels, caption, "decoding", style), *as_table(ratios, about, style, columns)]
