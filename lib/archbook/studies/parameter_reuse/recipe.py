"""Does running the same weights several times match a plain model, per stored and per unrolled parameter?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from archbook.common.notes import Message
from archbook.data import MAIN, Claim, Column, Dataset, TableSchema
from archbook.data.common_columns import LOSS, PARAMS, SEED, TOKENS, VARIANT
from archbook.data.model import Runs
from archbook.data.runs.outliers import on_log_axes
from archbook.findings.result import Result
from archbook.judge.finals import arms_frame
from archbook.judge.model import Basis, Comparison, Refusal, baseline_and_variants
from archbook.judge.reading import read
from archbook.judge.unrolling import UNROLLED
from archbook.studies.parameter_reuse.grid import Grid
from archbook.studies.parameter_reuse.ladder import Ladder
from archbook.studies.parameter_reuse.models import final_losses, have_equal_tokens, pair_with_twins
from archbook.studies.parameter_reuse.steps import design_of
from archbook.studies.registry import Study, sections_in

_SCHEMA = TableSchema(
    (
        VARIANT,
        replace(PARAMS, required=True),
        LOSS,
        replace(UNROLLED, formulas=("params * reuse",)),
        Column("reuse", "number"),
        SEED,
        TOKENS,
    ),
    value="loss",
    curve=("variant", "params", "seed"),
    progress="tokens",
    grids=True,
)
_GAP_KINDS = "gap_stored", "gap_unrolled", "gap_compute"
_MOST_VARIANTS_FOR_WORTH, _MOST_VARIANTS_FOR_TWINS = 3, 2
"""With more, a sentence for each would swamp the answer."""


@dataclass(frozen=True, kw_only=True)
class ParameterReuseResult(Result):
    baseline: str
    scores: pd.DataFrame
    """A row for each run."""
    models: pd.DataFrame
    """A row for each arm, size and token budget."""


def analyse(dataset: Dataset) -> ParameterReuseResult:
    law = dataset.spec.law
    if law and not dataset.spec.baseline:
        dataset = replace(dataset, spec=dataset.spec.with_keys({"baseline": "the published law"}))
    baseline, variants = baseline_and_variants(dataset)
    notes: list[Message | str] = []
    bases, scores, models = _read_models(dataset, variants, notes)
    designs = [design_of(models, variant, baseline, law, bases[variant]) for variant in variants]
    ladders = [design for design in designs if isinstance(design, Ladder)]
    notes += [ladder.mixed_budgets for ladder in ladders if ladder.mixed_budgets]

    gaps, derived, worth = [], [], []
    for design in designs:
        gaps += design.gaps
        derived += design.derived_from_gaps()
        worth.append(design.worth())
    gaps.sort(key=lambda gap: _GAP_KINDS.index(gap.quantity.kind))
    measurements = gaps + derived
    for by_kind in worth:
        for each_model in by_kind.values():
            measurements += each_model

    kinds = {gap.quantity.kind for gap in gaps}
    standings = []
    if not ladders and len(variants) <= _MOST_VARIANTS_FOR_TWINS:
        standings = _against_twins(models, baseline)
    return ParameterReuseResult(
        dataset=dataset,
        measurements=measurements,
        notes=notes,
        overview=_overview(designs),
        standings=standings,
        remarks=_on_training_compute(ladders, kinds, equal_tokens=have_equal_tokens(models) and not law),
        asides=_on_worth(models, ladders, derived, worth),
        default_claims=_default_claims(kinds, on_a_grid=not ladders),
        baseline=baseline,
        scores=scores,
        models=models,
    )


STUDY = Study(
    name="parameter-reuse",
    tables={MAIN: _SCHEMA},
    analyse=analyse,
    sections=sections_in("archbook.studies.parameter_reuse.figures"),
    margin_kinds=("gap_stored", "gap_unrolled"),
    unused=("unit",),
    variant_colours=("#8f63c9", "#2a7fc1", "#c99700"),
)


def _read_models(
    dataset: Dataset, variants: Sequence[str], notes: list[Message | str]
) -> tuple[Mapping[str, Basis], pd.DataFrame, pd.DataFrame]:
    """Each variant's runs with the baseline's; a row for each run; and a row for each model."""
    runs = dataset.runs[MAIN]
    runs = replace(runs, runs=[on_log_axes(run, "params", notes) for run in runs.runs])
    if "params_unrolled" not in dataset.table:
        notes.append(Message("note.stored_only"))
    bases, scores, models = _read(dataset, runs, variants, on_a_grid=False)
    if "budget" in models and not dataset.spec.law:  # only the models show that this is a grid
        bases, scores, models = _read(dataset, runs, variants, on_a_grid=True)
    if models.empty:
        raise Refusal("no_loss", runs=[run for run in runs.runs if run.failure])
    return bases, scores, models


def _read(
    dataset: Dataset, runs: Runs, variants: Sequence[str], *, on_a_grid: bool
) -> tuple[Mapping[str, Basis], pd.DataFrame, pd.DataFrame]:
    plain = runs.arm(dataset.spec.baseline)
    bases = {variant: read(dataset, runs.arm(variant), plain, on_a_grid=on_a_grid) for variant in variants}
    arms = [(variant, arm) for variant, basis in bases.items() for arm in basis.arms]
    scores = arms_frame(arms, has_axis=bool(runs.axis))
    return bases, scores, final_losses(scores, dataset.spec.baseline)


def _default_claims(kinds: set[str], *, on_a_grid: bool) -> list[Claim]:
    """That reuse wins per stored parameter, and loses at equal compute."""
    claims = [Claim(kind="gap_stored", below=0), Claim(kind="gap_unrolled", above=0)]
    if on_a_grid:
        claims.append(Claim(kind="gap_compute", above=0))
    return [claim for claim in claims if claim.kind in kinds]


def _overview(designs: Sequence[Ladder | Grid]) -> Message | None:
    """The headline: for each kind of gap, how many reuse models beat the baseline."""
    rows = pd.concat(design.gap_of_each_model() for design in designs).dropna(subset="gap")
    kinds = [kind for kind in _GAP_KINDS if (rows["kind"] == kind).any()]
    if (rows["kind"] == "gap_stored").sum() < 2:
        return None
    counts = [int((rows["kind"] == kind).sum()) for kind in kinds]
    wins = [int((rows.loc[rows["kind"] == kind, "gap"] < 0).sum()) for kind in kinds]
    if all(isinstance(design, Grid) for design in designs):
        return Message("remark.reuse_on_a_grid", tallies=list(zip(kinds, wins, counts, strict=True)))
    is_unanimous = all(won in (0, count) for won, count in zip(wins, counts, strict=True))
    code = "remark.reuse_all" if is_unanimous else "remark.reuse_some"
    return Message(code, total=sum(len(design.models) for design in designs), counts=counts, lower=wins)


def _on_training_compute(
    ladders: Sequence[Ladder], kinds: set[str], *, equal_tokens: bool
) -> Sequence[Message | Comparison]:
    """The gap at equal training FLOPs; or without one, how far the unrolled count can stand in for it."""
    if "gap_unrolled" in kinds and "gap_compute" not in kinds:
        return [Message("remark.per_token", is_equal=equal_tokens)]
    return [gap for ladder in ladders for gap in ladder.gaps if gap.quantity.kind == "gap_compute"]


def _on_worth(
    models: pd.DataFrame,
    ladders: Sequence[Ladder],
    derived: Sequence[Comparison],
    worth: Sequence[Mapping[str, list[Comparison]]],
) -> list[Message]:
    """Sentences on the plain models of equal loss, for the terminal, which has no figure of them."""
    middles = {}
    for size in derived:
        if size.quantity.kind == "effective_params" and size.estimate:
            params = models.loc[models["variant"] == size.variant, "params"]
            middles[size.variant] = float(np.exp(np.log(params).mean()))
    sentences = [Message("remark.middles", sizes=middles)] if middles else []
    if len(worth) <= _MOST_VARIANTS_FOR_WORTH:
        for by_kind in worth:
            stored, unrolled = _first_and_last(by_kind["worth_per_param"]), by_kind.get("worth_per_flop", [])
            if stored:
                variant = stored[0].variant
                sentences.append(
                    Message(
                        "remark.worth", variant=variant, stored=stored, unrolled=_first_and_last(unrolled)
                    )
                )
    if sentences and any(ladder.tokens_grow for ladder in ladders):
        sentences.append(Message("caveat.growing_tokens"))
    return sentences


def _first_and_last(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Of those that have an estimate."""
    estimated = [comparison for comparison in comparisons if comparison.estimate]
    return [estimated[0], estimated[-1]] if len(estimated) > 1 else estimated


def _against_twins(models: pd.DataFrame, baseline: str) -> list[Message]:
    """Each variant's worst and best model against its twin, in the loss's own unit."""
    sentences = []
    for variant, twins in pair_with_twins(models, baseline).groupby("variant", sort=False):
        best, *others = twins.sort_values("difference").to_dict("records")
        if others:
            sentences.append(Message("remark.twins", variant=variant, ends=[others[-1], best]))
    return sentences
