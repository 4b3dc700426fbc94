"""The sections of a one-file report on anchoring. The chapter draws the same figures in its cells."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from archbook import plot
from archbook.judge.verdicts import primary_claim
from archbook.plot.page_style import PageStyle, as_figure
from archbook.plot.section import Content, Section
from archbook.stats.bands import FEWEST_FOR_BAND
from archbook.studies import anchoring as steps
from archbook.studies.anchoring import knockout_noise
from archbook.studies.anchoring.knockout import KNOCKOUTS, Q_ANCHORED
from archbook.studies.anchoring.recipe import AnchoringResult
from archbook.studies.shared_figures import Page

_CONDITIONS = {"question": "Question blocked", "random": "Random tokens blocked"}
_CASES = {"model": "Model", "dataset": "Questions"}
_GROUPS = (
    "Q-Anchored items are those whose prediction flips, as if the probe relied on the question (Q). "
    "The rest are A-Anchored, as if it relied on the answer (A)."
)
_CAPTIONS = {
    "auc_effect": "The AUC effect. A probe's AUC is how well it tells right answers from wrong, from 50 for "
    "a guess to 100. Below zero, blocking the question costs more of it than blocking random tokens.",
    "knockout_effect": "The knockout effect. Below zero, blocking the question costs more confidence.",
    "reliance_gap": "The patch gap. A patch swaps in another question's key words. Below zero, that costs "
    "the items that the knockout flips more confidence than others.",
}


def sections(result: AnchoringResult) -> dict[str, Section]:
    page, curves = Page(result), cache(partial(steps.group_curves, result.dataset.table))
    if not any("question" in case.after for case in result.cases):
        page.add("curves", "ΔP by layer", _means)
    else:
        page.add("curves", "ΔP by layer", lambda *_: _opening(result, curves(), page))
        if any("random" in case.after for case in result.cases):
            page.add(
                "control",
                "The same figure under the control",
                lambda *_: _group_curves(curves(), "random", page),
            )
        page.add("groups", "How large the groups are", lambda *_: _group_sizes(curves(), page))
        if any(case.auc for case in result.cases):
            page.add("probes", "How good the probes are", _probes)
        page.add("tests", "The three tests", _tests)
        page.add("shifts", "One kind of item, or two?", _shifts)
    if result.means is not None:
        page.allow("means")
    if "control" not in page.sections:
        page.allow("simulation")
    return page.sections | {"noise": Section("Noise alone draws two groups", _noise)}


def _means(result: AnchoringResult, page: Page) -> Content:
    if result.means is None:
        return ["There is no question knockout to draw."]
    panels = plot.layers(result.means, "delta_p", labels=page.spec.labels, axes=page.spec.axes)
    caption = (
        "The mean change in the probe's confidence (ΔP), by its layer. Lines only join the values, and may "
        f"hide each other. {_GROUPS}"
    )
    if result.means["low"].notna().any():
        caption += " Shading is a stated range. Where that is all, the band goes on from the line."
    return page.figure("delta-p", panels, caption)


def _opening(result: AnchoringResult, curves: pd.DataFrame, page: Page) -> Content:
    """The effect that is judged comes first, since noise alone would draw the curves."""
    judged = []
    if claim := primary_claim(result.claims):
        figures = page.intervals("judged", page.findings(claim.kind), _CAPTIONS[claim.kind])
        judged = [replace(figure, alias=claim.kind) for figure in figures]
    return [*judged, *_group_curves(curves, "question", page)]


def _group_curves(curves: pd.DataFrame, condition: str, page: Page) -> Content:
    # One range for both conditions, so that the control can be compared by eye.
    y_range = min(curves["delta_p"].min(), 0) - 5, max(curves["delta_p"].max(), 0) + 5
    rows = curves[curves["condition"] == condition]
    panels = plot.layers(
        rows, "delta_p", labels=page.spec.labels, axes=dict.fromkeys(curves["model"], y_range)
    )
    tokens = "the question's tokens" if condition == "question" else "as many random tokens"
    caption = (
        f"The mean change in the probe's confidence (ΔP) when {tokens} are blocked. {_GROUPS} Bands and "
        f"whiskers are 95% intervals for a whole curve at once. A group with under {FEWEST_FOR_BAND} "
        "subjects (the people or things that questions are about) has none."
    )
    return page.figure(f"delta-p-{condition}", panels, caption)


def _group_sizes(curves: pd.DataFrame, page: Page) -> Content:
    flips = curves[curves["group"] == Q_ANCHORED].drop(columns=["group", "low", "high"])
    panels = plot.layers(
        flips[flips["condition"] == "question"], "share", labels=page.spec.labels, height=190
    )
    means = flips.pivot_table("share", list(_CASES), "condition", sort=False).reindex(columns=KNOCKOUTS)
    caption = "The share of items whose prediction flips when the question is blocked."
    about = "The per cent of predictions that flip, averaged over layers."
    return [
        *page.figure("group-sizes", panels, caption),
        *page.table(means, _CASES | _CONDITIONS, about),
    ]


def _probes(result: AnchoringResult, page: Page) -> Content:
    panels = plot.layers(
        steps.probe_quality(result.dataset.table), "auc", no_effect=50, labels=page.spec.labels, height=190
    )
    caption = (
        "How well each layer's probe tells right answers from wrong ones. 50 is a guess, and 100 perfect."
    )
    return page.figure("probes", panels, caption)


def _tests(result: AnchoringResult, page: Page) -> Content:
    claim, content = primary_claim(result.claims), []
    for kind in _CAPTIONS:
        if not claim or kind != claim.kind:  # that one opens the page
            content += page.intervals(kind, page.findings(kind), _CAPTIONS[kind])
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
        *page.table(means, _CASES | {"called": "Called"} | _CONDITIONS, caption),
        *untested,
    ]


def _shifts(result: AnchoringResult, page: Page) -> Content:
    shifts, panels = steps.logit_shifts(result.dataset.table), []
    shifts["condition"] = shifts["condition"].map(_CONDITIONS).astype("category")
    for (model, layer), rows in shifts.groupby(["model", "layer"], sort=False):
        lines = plot.curves(rows, "shift", "share", color="condition").mark_line(interpolate="step")
        chart = plot.titled(plot.rule(x=0) + lines, x="Shift towards the prediction (logits)", y="Items (%)")
        panels.append(chart.properties(title=f"{page.label(model)}, layer {layer:g}", height=190))
    caption = (
        "How far the probe's logit, ln(p / (1 − p)), moves, over all question sets. "
        "The end bins hold all beyond them."
    )
    return page.figure("shifts", panels, caption)


def _noise() -> Content:
    curves = knockout_noise.simulate_noise(np.random.default_rng(0)).curves("question")
    panels = plot.layers(curves.assign(model="Simulated noise", evidence="simulated"), "delta_p", height=190)
    caption = (
        f"Simulated, not measured: {knockout_noise.ITEMS} items that are all alike. The knockout only adds "
        "Gaussian noise to the probe's logit, with a standard deviation that grows with depth to "
        f"{knockout_noise.LARGEST_NOISE:g}. They split in two all the same, so a verdict needs a control."
    )
    return as_figure(panels, caption, "simulated-noise", PageStyle())
