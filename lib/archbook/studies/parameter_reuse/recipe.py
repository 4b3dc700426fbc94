"""Does running the same weights several times match a plain model, per stored and per unrolled parameter?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

import pandas as pd

from archbook.common.notes import Message
from archbook.data import MAIN, Claim, Column, Dataset, TableSchema
from archbook.data.common_columns import LOSS, PARAMS, SEED, TOKENS, VARIANT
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
from archbook.studies.shared import by_kind, sorted_by_kind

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
    baseline, variants = baseline_and_variants(dataset, has_a_law_instead=bool(dataset.spec.law))
    notes: list[Message | str] = []
    bases, scores, models = _read_models(dataset, variants, notes)
    designs = [design_of(models, variant, baseline, law, bases[variant]) for variant in variants]
    ladders = [design for design in designs if isinstance(design, Ladder)]
    notes += [ladder.mixed_budgets for ladder in ladders if ladder.mixed_budgets]

    gaps, derived, worth = [], [], []
    for design in designs:
        gaps += design.gaps
        derived += design.derived_from_gaps()
        worth += design.worth()
    # By default, the claim is that reuse wins per stored parameter, and loses at equal compute.
    claims = [Claim(kind="gap_stored", below=0)]
    if "params_unrolled" in models:
        claims.append(Claim(kind="gap_unrolled", above=0))
        if not ladders:
            claims.append(Claim(kind="gap_compute", above=0))
    at_equal_compute = by_kind(gaps)["gap_compute"]
    remarks: list[Message | Comparison] = [
        gap for ladder in ladders for gap in ladder.gaps if gap in at_equal_compute
    ]
    if "params_unrolled" in models and not at_equal_compute:
        remarks = [Message("remark.per_token", is_equal=have_equal_tokens(models) and not law)]
    standings = []
    if not ladders and len(variants) <= _MOST_VARIANTS_FOR_TWINS:
        standings = _against_twins(models, baseline)
    return ParameterReuseResult(
        dataset=dataset,
        measurements=sorted_by_kind(gaps) + derived + worth,
        notes=notes,
        overview=_overview(designs),
        standings=standings,
        remarks=remarks,
        asides=_on_worth(designs, derived + worth),
        default_claims=claims,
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
    plain = runs.arm(dataset.spec.baseline)
    for on_a_grid in (False, True):  # only the models show whether this is a grid, which is then read again
        bases = {
            variant: read(dataset, runs.arm(variant), plain, on_a_grid=on_a_grid) for variant in variants
        }
        arms = [(variant, arm) for variant, basis in bases.items() for arm in basis.arms]
        scores = arms_frame(arms, has_axis=bool(runs.axis))
        models = final_losses(scores, dataset.spec.baseline)
        if dataset.spec.law or "budget" not in models:
            break
    if models.empty:
        raise Refusal("no_loss", runs=[run for run in runs.runs if run.failure])
    return bases, scores, models


def _overview(designs: Sequence[Ladder | Grid]) -> Message | None:
    """The headline: for each kind of gap, how many reuse models beat the baseline."""
    rows = pd.concat(design.gap_of_each_model() for design in designs).dropna(subset="gap")
    tally = (rows["gap"] < 0).groupby(rows["kind"]).agg(["sum", "size"]).filter(_GAP_KINDS, axis=0)
    if tally["size"].get("gap_stored", 0) < 2:
        return None
    if all(isinstance(design, Grid) for design in designs):
        return Message("remark.reuse_on_a_grid", tallies=list(tally.itertuples()))
    wins, counts = tally["sum"], tally["size"]
    code = "remark.reuse_all" if all((wins == 0) | (wins == counts)) else "remark.reuse_some"
    return Message(
        code, total=sum(len(design.models) for design in designs), counts=list(counts), lower=list(wins)
    )


def _on_worth(designs: Sequence[Ladder | Grid], comparisons: list[Comparison]) -> list[Message]:
    """Sentences on the plain models of equal loss, for the terminal, which has no figure of them."""
    middles, sentences = {}, []
    for design in designs:
        estimated = by_kind(size for size in comparisons if size.variant == design.variant and size.estimate)
        if estimated["effective_params"]:
            middles[design.variant] = geometric_mean(design.models["params"])
        stored, unrolled = estimated["worth_per_param"], estimated["worth_per_flop"]
        del stored[1:-1], unrolled[1:-1]  # only the first model and the last are named
        if stored and len(designs) <= _MOST_VARIANTS_FOR_WORTH:
            sentences.append(
                Message("remark.worth", variant=design.variant, stored=stored, unrolled=unrolled)
            )
    if middles:
        sentences.insert(0, Message("remark.middles", sizes=middles))
    if sentences and any(isinstance(design, Ladder) and design.tokens_grow for design in designs):
        sentences.append(Message("caveat.growing_tokens"))
    return sentences


def _against_twins(models: pd.DataFrame, baseline: str) -> list[Message]:
    """Each variant's worst and best model against its twin, in the loss's own unit."""
    sentences = []
    for variant, twins in pair_with_twins(models, baseline).groupby("variant", sort=False):
        best, *others = twins.sort_values("difference").to_dict("records")
        if others:
            sentences.append(Message("remark.twins", variant=variant, ends=[others[-1], best]))
    return sentences
