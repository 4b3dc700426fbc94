"""The sections of a one-file report on linear attention. The chapter draws the same figures in its cells."""

from archbook import plot
from archbook.plot.section import Content, Section
from archbook.studies import linear_attention as steps
from archbook.studies.linear_attention.recipe import STUDY, LinearAttentionResult
from archbook.studies.shared_figures import Page, laws_table, learning_curves, looks, scaling_figure
from archbook.studies.shared_frames import compared_curves

_HEADINGS = {"slice": "Benchmark", "variant": "Variant"}


def sections(result: LinearAttentionResult) -> dict[str, Section]:
    page, table = Page(result, STUDY.baseline_colour), result.dataset.table
    if table["step"].nunique() > 1:
        page.add("curves", "Learning curves", _curves)
    page.add("gaps", "The gap at the end", _gaps)
    if "curves" not in page.sections:  # one step makes no curve, so the gaps lead
        page.allow("curves")
    is_share = page.spec.unit == "percent" and "n_problems" in table
    if is_share and page.level and len(steps.benchmark_noise(result.scores)):
        page.add("noise", "Each benchmark's own noise", _noise)
    if result.scaling:
        page.add("scaling", "Loss against compute", _scaling)
    if result.speed is not None:
        page.add("speed", "What it saves", _speed)
    return page.sections


def _curves(result: LinearAttentionResult, page: Page) -> Content:
    return learning_curves(page, compared_curves(result), "accuracy", shade=True)


def _gaps(result: LinearAttentionResult, page: Page) -> Content:
    gaps = page.findings("gap")
    if gaps["variant"].nunique() > 1 or page.spec.unit != "percent":  # scores differ in scale
        gaps["panel"] = gaps["slice"]
    caption = f"The gap to {page.baseline_label} over the final window."
    estimates = steps.estimate_gaps(result.scores, result.baseline, page.level)
    one_seed = "With one seed an arm, chance could explain a gap if seeds differ by this standard deviation."
    columns = {"at": "Up to step", "seeds": "Seeds", "failed": "Failed", "mean": "Mean", "sd": "SD of seeds"}
    return [
        *page.intervals("gaps", gaps, caption),
        *page.table(estimates.dropna(subset="erasing_sd"), _HEADINGS | {"erasing_sd": "At least"}, one_seed),
        *page.table(steps.arm_means(result.scores), _HEADINGS | columns, "Each arm over the final window."),
        *looks(page),
    ]


def _noise(result: LinearAttentionResult, page: Page) -> Content:
    caption = "Final scores, with Wilson's interval for a sample of that many problems."
    columns = {"n_problems": "Problems", "solved": "Solved", "worth": "Points each", "estimate": "Score (%)"}
    return page.table(steps.benchmark_noise(result.scores), _HEADINGS | columns, caption)


def _scaling(result: LinearAttentionResult, page: Page) -> Content:
    assert result.scaling
    return [
        *page.summaries("scaling_gap"),
        *page.summaries("compute_multiplier"),
        *scaling_figure(page, result.scaling, "scaling_gap", {}),
        *laws_table(result, page),
    ]


def _speed(result: LinearAttentionResult, page: Page) -> Content:
    costs, panels = result.speed, []
    assert costs is not None
    for (metric, unit), rows in costs.groupby(["metric", "unit"], sort=False):
        lines = plot.curves(rows, "length", "value", log="xy").encode(strokeDash="variant:N")
        points = plot.points(rows, "length", "value", log="xy")
        chart = plot.titled(lines + points, x="Length (tokens)", y=f"Cost ({unit})" if unit else "Cost")
        panels.append(chart.properties(title=str(metric), height=210))
    caption = "Cost against length. Where lines coincide, choose one in the legend to see it alone."
    about = "At the longest length that both have. A ratio above 1 favours the variant; it has no interval."
    columns = {"metric": "Measure", "variant": "Variant", "length": "Length", "value": "Its cost"}
    columns |= {"baseline_value": "Baseline's", "unit": "Unit", "ratio": "Ratio"}
    ratios = steps.cost_ratios(costs, result.baseline)
    return [*page.figure("decoding", panels, caption), *page.table(ratios, columns, about)]
