"""The sections of a one-file report on a scaling law. The chapter draws the same figures in its cells."""

from functools import cached_property

import altair as alt
import numpy as np
import pandas as pd

from archbook import plot
from archbook.findings.frame import findings_frame
from archbook.plot import theme
from archbook.plot.section import Content, Section
from archbook.studies import scaling_law as steps
from archbook.studies.scaling_law import remarks
from archbook.studies.scaling_law.arms import FAR
from archbook.studies.scaling_law.law_findings import law_obstacle
from archbook.studies.scaling_law.recipe import ScalingLawResult
from archbook.studies.shared_figures import Page

_YES_OR_NO = {True: "yes", False: "no"}
_RUN_HEADINGS = {"variant": "Variant", "params": "Parameters", "tokens": "Tokens"}
_COUNTS = {"compute": "Every FLOP counted", "other_compute": "Attention left out of the count"}


class _Page(Page):
    """What every section starts from, worked out once."""

    result: ScalingLawResult

    @cached_property
    def models(self) -> pd.DataFrame:
        return self.frame("models")

    @cached_property
    def cautions(self) -> dict[str, str]:
        return remarks.cautions(self.result, self.result.arms)


def sections(result: ScalingLawResult) -> dict[str, Section]:
    page = _Page(result)
    if result.profiles:
        page.add("profiles", "Each budget's profile", _profiles)
        if result.pairs:
            page.add("equal_compute", "At equal compute", _equal_compute)
    page.add("laws", "Loss against tokens and size", _laws)
    if result.pairs:
        page.add("gaps", "Where the gap holds", _gaps)
    if not all(law_obstacle(arm) for arm in result.arms):
        # A sweep's profiles measure the best size, which a law through all the runs would only blur.
        if not result.profiles:
            page.add("frontier", "The best use of a budget", _frontier)
        page.add("calculator", "Your own run", _calculator)
    if any(arm.law for arm in result.arms):
        page.add("backtest", "Predictions, and a test of them", _backtest)
        page.add("residuals", "What the law misses", _residuals)
    return page.sections


def _profiles(result: ScalingLawResult, page: _Page) -> Content:
    models, x, y = page.models.dropna(subset="budget").sort_values("compute"), "params", "loss"
    bottoms, failed = steps.fit_profiles(page.models), models["failure"].notna()
    lines = plot.curves(steps.profile_curves(page.models), x, y, log="xy")
    points = plot.points(models[~failed].assign(row="run"), x, y, log="xy").mark_point(size=26, clip=True)
    rings = plot.points(bottoms.assign(row="minimum"), x, y, log="xy").mark_point(
        size=170, filled=False, clip=True
    )
    chart = lines + points + rings + plot.off_axis(models[failed].assign(row="failed run"), x)
    caption = "Each panel spends one budget on many sizes. A line is the parabola, whose bottom is ringed."

    lowest = steps.compare_profiles(page.models, None, page.level).query("kind == 'isoflop_loss'")
    table = bottoms.rename(columns={"budget": "slice"}).round({"attention": 0})
    table = table.merge(lowest[["variant", "slice", "estimate", "low", "high", "level"]], how="left")
    table["at_edge"] = table["at_edge"].map({True: "yes"})
    columns = {"slice": "Budget", "variant": "Variant", "estimate": "Lowest loss", "params": "Best size"}
    columns |= {"at_edge": "At the edge", "attention": "Attention (%)", "runs": "Runs", "failed": "Failed"}
    return [
        *page.figure("isoflop-profiles", plot.facets(chart, "budget", axes=page.spec.axes), caption),
        *page.table(table, columns, "The bottom of each profile. Attention is its share of the FLOPs there."),
    ]


def _equal_compute(result: ScalingLawResult, page: _Page) -> Content:
    minima = steps.fit_profiles(page.models).dropna(subset="loss")
    counts = list(_COUNTS) if (minima["attention"] > 0).any() else ["compute"]
    minima = minima.melt(["variant", "params", "loss"], counts, "count", "flops").replace({"count": _COUNTS})
    chart = plot.curves(minima, "flops", "loss", log="xy") + plot.points(minima, "flops", "loss", log="xy")
    panels = plot.facets(chart, "count") if minima.duplicated(["variant", "count"]).any() else []

    kinds = {"isoflop_gap": "all counted", "gap_without_attention": "attention left out"}
    rows = steps.compare_profiles(page.models, page.spec.baseline, page.level)
    rows = rows.assign(count=rows["kind"].map(kinds), quantity="loss gap").dropna(subset="count")
    names = [name for name in ("variant", "slice", "count") if name == "slice" or rows[name].nunique() > 1]
    caption = "The gap between the lowest losses at each budget; below zero is better."
    return [
        *page.figure("isoflop-frontier", panels, "The lowest loss at each budget."),
        *page.intervals("isoflop-gaps", rows.drop(columns="kind"), caption, y=names),
        *page.summaries("gap_trend"),
        *page.summaries("attention_part"),
    ]


def _laws(result: ScalingLawResult, page: _Page) -> Content:
    models, x, y = page.models, "tokens", "loss"
    lines = plot.curves(steps.law_curves(models), x, y, color="sizes", log="xy")
    points = plot.points(models.query("not far"), x, y, color="sizes", log="xy").mark_point(
        size=36, clip=True
    )
    far = plot.off_axis(models.query("far and tokens > 0").assign(row="off scale run"), x, color="sizes")
    panels = plot.facets(lines + points + far, "variant", axes=page.spec.axes)
    caption = "Each point is a finished model, coloured by its size. A line is the fitted law."

    laws = steps.fit_laws(models, page.level)
    exponents = {"variant": "Variant", "params_exponent": "α, for size", "tokens_exponent": "β, for tokens"}
    exponents |= {"allocation_exponent": "β / (α + β)", "runs": "Runs"}
    others = {"variant": "Variant", "irreducible_loss": "E, the floor", "params_coefficient": "A"}
    others |= {"tokens_coefficient": "B", "scatter": "Scatter (%)"}
    law = "The exponents of L = E + A / N^α + B / D^β, for N parameters and D tokens, with their intervals."
    scatter = "The other coefficients. Scatter is the standard deviation of the runs, outliers apart."
    return [
        *page.figure("loss-by-tokens", panels, caption),
        *page.table(laws, exponents, f"{law} {page.cautions['coefficients']}"),
        *page.table(laws.dropna(subset="scatter"), others, scatter),
    ]


def _gaps(result: ScalingLawResult, page: _Page) -> Content:
    models, baseline, findings = page.models, page.spec.baseline, findings_frame(result.findings)
    pairs, panels = steps.pair_settings(models, baseline), []
    claims = findings.query("kind == 'gap' and region_high - region_low < inf")
    means = {x: steps.gaps_of_laws(models, baseline, x, page.level) for x in ("params", "ratio")}
    for x, laws in means.items():
        chart = plot.rule(y=0) + plot.band(laws, x, "gap_low", "gap_high", log="x")
        for edge in sorted({*claims["region_low"], *claims["region_high"]}):
            chart += plot.rule(y=edge, dashed=True)
        panels.append(chart + plot.curves(laws, x, "gap", log="x") + plot.points(pairs, x, "gap", log="x"))
    caption = (
        "The gap to the baseline; below zero is better. A point is a setting that both ran, unless one ended "
        "far above its law. A line is the mean gap between the two laws, and a band its interval."
    )
    columns = {"variant": "Variant", "params": "Parameters", "measured": "Measured"}
    columns["gap"] = "By the fitted laws"

    colours = alt.Color("outcome:N", scale=alt.Scale(range=[theme.BLUE, theme.RED, theme.GREY]))
    places = plot.points(steps.map_gaps(models, findings), "params", "tokens", color="outcome", log="xy")
    places = places.encode(color=colours, tooltip=["params:Q", "tokens:Q", "gap:Q", "low:Q", "high:Q"])
    guide = (
        "Each setting of size and tokens, by the interval of the laws' gap there. "
        "Each is judged alone, so the map is a guide, and no verdict."
    )
    return [
        *page.figure("gap-by-size", panels, caption),
        *page.table(means["params"], columns, "The mean gap at each size, in per cent."),
        *page.figure("gap-map", plot.facets(places, "variant") if page.level else [], guide),
        *page.summaries("compute_multiplier"),
        *page.summaries("effective_params"),
    ]


def _frontier(result: ScalingLawResult, page: _Page) -> Content:
    models, near, x, y = page.models, page.models.query("not far"), "params", "loss"
    valleys = steps.isoflop_curves(models)
    floors = steps.best_runs(models, valleys["compute"].unique(), page.level)
    drawn = valleys[valleys["loss"] <= max(near["loss"].max(), floors["loss"].max())]
    room = alt.Y("loss:Q", scale=alt.Scale(type="log", nice=False, padding=24))
    faint = (
        plot.curves(drawn, x, y, log="xy").mark_line(strokeWidth=1, opacity=0.35, clip=True).encode(y=room)
    )
    names = alt.Chart(drawn.sort_values("loss").drop_duplicates("slice")).mark_text(dy=14, clip=True)
    isoflop = faint + plot.curves(drawn.query("not extrapolated"), x, y, log="xy")
    isoflop += plot.points(floors, x, y, log="xy") + names.encode(x="params:Q", y="loss:Q", text="slice:N")

    best = steps.best_runs(models, np.geomspace(near["compute"].min(), near["compute"].max(), 25), page.level)
    points = plot.points(near, "compute", y, log="xy").mark_point(size=16, opacity=0.5, clip=True)
    band = plot.band(best, "compute", "params_low", "params_high", log="xy")
    panels = [
        isoflop.properties(title="IsoFLOP curves"),
        (points + plot.curves(best, "compute", y, log="xy")).properties(title="The frontier"),
        (band + plot.curves(best, "compute", x, log="xy")).properties(title="The best size"),
    ]
    caption = (
        "All by the fitted law: the loss of each size for so many FLOPs, faint beyond the runs; the lowest "
        "such loss, with the runs as points; and the size that reaches it, with its interval."
    )
    beyond_the_runs = float(f"{10 * near['compute'].max():.1g}")
    budgets = page.spec.best_for or [*valleys["compute"].unique()[-2:], beyond_the_runs]
    plans = steps.best_runs(models, budgets, page.level).replace({"extrapolated": _YES_OR_NO})
    columns = {"compute": "FLOPs", **_RUN_HEADINGS, "loss": "Loss", "extrapolated": "Beyond the runs"}
    return [
        *page.figure("frontier", panels, caption),
        *page.table(
            plans, columns, f"The best run for a budget, and the loss to expect. {page.cautions['backtest']}"
        ),
    ]


def _calculator(result: ScalingLawResult, page: _Page) -> Content:
    models, spec = page.models, page.spec
    params = steps.slider_stops(models, "params", [run.params for run in spec.predict])
    tokens = steps.slider_stops(models, "tokens", [run.tokens for run in spec.predict])
    runs = steps.predict_loss(models, params, tokens, page.level)
    for_a_run = plot.calculator(runs, ["loss"], {"params": "Parameters", "tokens": "Tokens"})
    # A sweep's profiles have their own best sizes.
    stops = [] if result.profiles else steps.slider_stops(models, "compute", spec.best_for)
    budgets = steps.best_runs(models, stops, page.level)
    for_a_budget = plot.calculator(budgets, ["params", "tokens", "loss"], {"compute": "FLOPs"}, log=True)
    return [
        *page.figure("own-run", [for_a_run], "The loss to expect of one new run, with its interval."),
        *page.figure(
            "own-budget",
            [for_a_budget],
            "The best size for a budget, and the tokens and loss that go with it.",
        ),
        "Beyond the runs, an interval holds only if the law's form does, and nothing here can show that. "
        f"{page.cautions['extrapolation']} For any other values, give --predict 7B,2T or --best-for 1e22.",
    ]


def _backtest(result: ScalingLawResult, page: _Page) -> Content:
    held_out, x, y = steps.backtest(page.models, page.level), "loss", "predicted"
    drawn = held_out[held_out[x] <= (1 + FAR / 100) * held_out[y]]  # the table has any others
    equal = plot.curves(drawn[[x]].assign(predicted=drawn[x]), x, y).mark_line(
        color=theme.GREY, strokeWidth=1, clip=True
    )
    caption = (
        "The largest runs, as predicted by a law that never saw them. A perfect one is on the line. "
        "Bars are prediction intervals."
    )
    columns = _RUN_HEADINGS | {"loss": "Measured", "predicted": "Predicted", "error": "Error (%)"}
    return [
        *(finding.summary for finding in result.of_kind("predicted_loss")),
        page.cautions["backtest"],
        *page.figure("backtest", [equal + plot.bars(drawn, x, y) + plot.points(drawn, x, y)], caption),
        *page.table(held_out.round({"error": 1}), columns, "The runs held out."),
    ]


def _residuals(result: ScalingLawResult, page: _Page) -> Content:
    residuals, panels = steps.residuals(page.models), []
    usual, far = residuals[residuals["residual"] <= FAR], residuals[residuals["residual"] > FAR]
    for x in ("params", "ratio"):
        points = plot.points(usual, x, "residual", log="x").mark_point(size=36, opacity=0.8, clip=True)
        rings = plot.points(usual.query("outlier"), x, "residual", log="x")
        rings = rings.mark_point(size=190, filled=False, strokeWidth=1, clip=True)
        panels.append(plot.rule(y=0) + points + rings + plot.off_axis(far, x))
    caption = (
        "How far each run lies from its law. An outlier, over 4 times the usual miss, is ringed but kept."
    )

    movers = residuals.query("matters").dropna(subset="alpha_shift").replace({"outlier": _YES_OR_NO})
    columns = _RUN_HEADINGS | {"residual": "Above the law (%)", "outlier": "Outlier"}
    columns |= {"alpha_shift": "Change in α", "beta_shift": "Change in β"}
    moved = (
        "The runs that move the fit most, and the outliers: how the exponents change when each is left out."
    )
    return [
        *page.figure("residuals", panels, f"{caption} {page.cautions['residuals']}"),
        *page.table(movers.round({"residual": 1, "alpha_shift": 3, "beta_shift": 3}), columns, moved),
    ]
