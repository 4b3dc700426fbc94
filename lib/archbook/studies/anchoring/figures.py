"""The sections of a one-file report on anchoring. The chapter draws the same figures in its cells."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from archbook import plot
from archbook.judge.verdicts import primary_claim
from archbook.plot.figure import Figure
from archbook.plot.forest import interval_figure
from archbook.plot.page_style import PageStyle, as_figure
from archbook.plot.section import Content, Section
from archbook.plot.tables import as_table
from archbook.stats.bands import FEWEST_FOR_BAND
from archbook.studies import anchoring as steps
from archbook.studies.anchoring import knockout_noise
from archbook.studies.anchoring.knockout import KNOCKOUTS, Q_ANCHORED
from archbook.studies.anchoring.recipe import AnchoringResult
from archbook.studies.shared_figures import EMPTY_SECTION

_CONDITIONS = {"question": "Question blocked", "random": "Random tokens blocked"}
_CASES = {"model": "Model", "dataset": "Questions"}
_GROUPS = (
    "Q-Anchored items are those whose prediction flips, as if the probe relied on the question (Q). "
    "The rest are A-Anchored, as if it relied on the answer (A)."
)
_CAPTIONS = {
    "auc_effect": "The AUC effect. A probe's AUC is how well it tells right answers from wrong, from 50 for "
    "a guess to 100. Below zero, blocking the question costs more of it than blocking random tokens",
    "knockout_effect": "The knockout effect. Below zero, blocking the question costs more confidence",
    "reliance_gap": "The patch gap. A patch swaps in another question's key words. Below zero, that costs "
    "the items that the knockout flips more confidence than others",
}


def sections(result: AnchoringResult) -> dict[str, Section]:
    items, style = result.dataset.table, PageStyle.of(result.dataset)
    curves = cache(partial(steps.group_curves, items))
    blocked = [case for case in result.cases if "question" in case.after]
    page = {"curves": Section("ΔP by layer", lambda: _means(result, style))}
    if blocked:
        page["curves"] = Section("ΔP by layer", lambda: _opening(result, curves(), style))
        if any("random" in case.after for case in result.cases):
            page["control"] = Section(
                "The same figure under the control", lambda: _group_curves(curves(), "random", style)
            )
        page["groups"] = Section("How large the groups are", lambda: _group_sizes(curves(), style))
        if any(case.auc for case in result.cases):
            page["probes"] = Section("How good the probes are", lambda: _probes(items, style))
        page["tests"] = Section("The three tests", lambda: _tests(result, style))
        page["shifts"] = Section("One kind of item, or two?", lambda: _shifts(items, style))
    if result.means is not None:
        page["means"] = EMPTY_SECTION
    if "control" not in page:
        page["simulation"] = EMPTY_SECTION
    page["noise"] = Section("Noise alone draws two groups", _noise)
    return page


def _means(result: AnchoringResult, style: PageStyle) -> Content:
    if result.means is None:
        return ["There is no question knockout to draw."]
    panels = plot.layers(result.means, "delta_p", labels=style.labels, axes=result.dataset.spec.axes)
    caption = (
        "The mean change in the probe's confidence (ΔP), by its layer. Lines only join the values, and may "
        f"hide each other. {_GROUPS}"
    )
    if result.means["low"].notna().any():
        caption += " Shading is a stated range. Where that is all, the band goes on from the line."
    return as_figure(panels, caption, "delta-p", style)


def _opening(result: AnchoringResult, curves: pd.DataFrame, style: PageStyle) -> Content:
    """The effect that is judged comes first, since noise alone would draw the curves."""
    judged = []
    if claim := primary_claim(result.claims):
        judged = [replace(figure, alias=claim.kind) for figure in _effects(result, claim.kind, "judged")]
    return [*judged, *_group_curves(curves, "question", style)]


def _group_curves(curves: pd.DataFrame, condition: str, style: PageStyle) -> Content:
    # One range for both conditions, so that the control can be compared by eye.
    y_range = min(curves["delta_p"].min(), 0) - 5, max(curves["delta_p"].max(), 0) + 5
    rows = curves[curves["condition"] == condition]
    panels = plot.layers(rows, "delta_p", labels=style.labels, axes=dict.fromkeys(curves["model"], y_range))
    tokens = "the question's tokens" if condition == "question" else "as many random tokens"
    caption = (
        f"The mean change in the probe's confidence (ΔP) when {tokens} are blocked. {_GROUPS} Bands and "
        f"whiskers are 95% intervals for a whole curve at once. A group with under {FEWEST_FOR_BAND} "
        "subjects (the people or things that questions are about) has none."
    )
    return as_figure(panels, caption, f"delta-p-{condition}", style)


def _group_sizes(curves: pd.DataFrame, style: PageStyle) -> Content:
    flips = curves[curves["group"] == Q_ANCHORED].drop(columns=["group", "low", "high"])
    panels = plot.layers(flips[flips["condition"] == "question"], "share", labels=style.labels, height=190)
    means = flips.pivot_table("share", list(_CASES), "condition", sort=False).reindex(columns=KNOCKOUTS)
    caption = "The share of items whose prediction flips when the question is blocked."
    about = "The per cent of predictions that flip, averaged over layers."
    return [
        *as_figure(panels, caption, "group-sizes", style),
        *as_table(means, about, style, _CASES | _CONDITIONS),
    ]


def _probes(items: pd.DataFrame, style: PageStyle) -> Content:
    panels = plot.layers(steps.probe_quality(items), "auc", no_effect=50, labels=style.labels, height=190)
    caption = (
        "How well each layer's probe tells right answers from wrong ones. 50 is a guess, and 100 perfect."
    )
    return as_figure(panels, caption, "probes", style)


def _effects(result: AnchoringResult, kind: str, name: str) -> list[Figure]:
    axis = "AUC (points)" if kind == "auc_effect" else "ΔP (points)"
    return interval_figure(result.dataset, name, {"": result.of_kind(kind)}, axis, _CAPTIONS[kind])


def _tests(result: AnchoringResult, style: PageStyle) -> Content:
    claim, content = primary_claim(result.claims), []
    for kind in _CAPTIONS:
        if not claim or kind != claim.kind:  # that one opens the page
            content += _effects(result, kind, kind)
    changes = steps.item_changes(result.dataset.table)
    changes["called"] = np.where(changes["p_clean"] >= 0.5, "right", "wrong")
    means = changes.pivot_table("delta_p", [*_CASES, "called"], "condition").reindex(columns=KNOCKOUTS)
    caption = "Mean ΔP by what the probe first called the answer. The two can cancel in the knockout effect."
    untested = [
        f"The {result.say(test.quantity.name)} has no verdict for {test.slice}: {result.say(test.obstacle)} "
        + result.say(test.obstacle, part="detail")
        for test in result.comparisons
        if test.obstacle
    ]
    return [
        *content,
        *as_table(means, caption, style, _CASES | {"called": "Called"} | _CONDITIONS),
        *untested,
    ]


def _shifts(items: pd.DataFrame, style: PageStyle) -> Content:
    shifts, panels = steps.logit_shifts(items), []
    shifts["condition"] = shifts["condition"].map(_CONDITIONS).astype("category")
    for (model, layer), rows in shifts.groupby(["model", "layer"], sort=False):
        lines = plot.curves(rows, "shift", "share", color="condition").mark_line(interpolate="step")
        chart = plot.titled(plot.rule(x=0) + lines, x="Shift towards the prediction (logits)", y="Items (%)")
        panels.append(chart.properties(title=f"{style.label(model)}, layer {layer:g}", height=190))
    caption = (
        "How far the probe's logit, ln(p / (1 − p)), moves, over all question sets. "
        "The end bins hold all beyond them."
    )
    return as_figure(panels, caption, "shifts", style)


def _noise() -> Content:
    curves = knockout_noise.simulate_noise(np.random.default_rng(0)).curves("question")
    panels = plot.layers(curves.assign(model="Simulated noise", evidence="simulated"), "delta_p", height=190)
    caption = (
        f"Simulated, not measured: {knockout_noise.ITEMS} items that are all alike. The knockout only adds "
        "Gaussian noise to the probe's logit, with a standard deviation that grows with depth to "
        f"{knockout_noise.LARGEST_NOISE:g}. They split in two all the same, so a verdict needs a control."
    )
    return as_figure(panels, caption, "simulated-noise", PageStyle())
