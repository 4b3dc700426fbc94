"""How does loss fall with parameters and tokens, and what should be trained next?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from archbook.common.choices import Decisions
from archbook.common.errors import InputError
from archbook.common.notes import Message
from archbook.data import MAIN, Column, Dataset, DatasetSpec, TableSchema
from archbook.data.common_columns import LOSS, PARAMS, SEED, TOKENS, VARIANT
from archbook.data.model import without_failed
from archbook.data.runs.grids import FEWEST_FLOPS
from archbook.data.text import how_to_set
from archbook.findings import words
from archbook.findings.result import Result
from archbook.judge.model import Comparison, Refusal
from archbook.judge.unrolling import UNROLLED
from archbook.studies.registry import Study, sections_in
from archbook.studies.scaling_law import law_findings, models, remarks
from archbook.studies.scaling_law.arms import (
    Arm,
    as_finished_model,
    notes_on,
    read_arms,
)
from archbook.studies.scaling_law.contrast_findings import (
    Pair,
    compare_arms,
    pairs_of,
    unpaired_settings,
)
from archbook.studies.scaling_law.profiles import Profile, read_profiles
from archbook.studies.scaling_law.sweep_findings import ISOFLOP_GAP, Sweep
from archbook.studies.shared import sorted_by_kind

# In a grid, `model` usually names the size.
_VARIANTS = (*(name for name in VARIANT.aliases if name != "model"), "dataset", "corpus")
_SCHEMA = TableSchema(
    (
        replace(VARIANT, required=False, aliases=_VARIANTS),
        replace(PARAMS, required=True, aliases=(*PARAMS.aliases, "N", "model_size")),
        replace(
            TOKENS,
            required=True,
            aliases=(*TOKENS.aliases, "D", "training_tokens", "train_tokens"),
            formulas=("flops / (6 * params_unrolled)", "flops / (6 * params)"),
        ),
        UNROLLED,
        Column("flops", "number", aliases=("flop", "C", "training_flop", "training_flops", "train_flops")),
        LOSS,
        SEED,
        Column("budget", "label", aliases=("flop_budget", "flops_budget", "compute_budget")),
        Column("attention_flops", "number"),
    ),
    value="loss",
    curve=("variant", "params", "tokens", "seed"),
    progress="tokens",
    baseline_optional=True,
    sweeps=True,
)


@dataclass(frozen=True, kw_only=True)
class ScalingLawResult(Result):
    arms: Sequence[Arm]
    pairs: Sequence[Pair]
    """Each variant with the baseline, if there is one."""
    profiles: Sequence[Profile]
    """By rising budget, where the runs are an IsoFLOP sweep."""

    def titles(self) -> Mapping[str, str]:
        return {
            "params": "Parameters",
            "tokens": "Tokens",
            "ratio": "Tokens per parameter",
            "compute": "Training FLOPs",
            "flops": "Training FLOPs",
            "gap": "Loss gap (%)",
            "predicted": "Predicted loss",
            "residual": "Loss above the law (%)",
        }

    def frames(self) -> Mapping[str, Callable[[], pd.DataFrame]]:
        return {
            **super().frames(),
            "models": lambda: models.as_frame(self.arms, self.profiles),
            "remarks": lambda: pd.DataFrame(
                remarks.cautions(self, self.arms).items(), columns=["about", "text"]
            ),
        }


def analyse(dataset: Dataset) -> ScalingLawResult:
    """Fit a law to each arm and compare the laws. In an IsoFLOP sweep, the profiles' minima come first."""
    spec, metric, decisions = dataset.spec, dataset.runs[MAIN].metric, Decisions(dataset.spec.choose)
    if spec.at not in (None, "end"):
        raise InputError("at: in scaling-law each row is a finished model, so only `end` can be given.")
    notes: list[Message | str] = []
    runs = [as_finished_model(run) for run in dataset.runs[MAIN].runs]
    profiles, runs = read_profiles(runs, spec.hold, decisions, notes)
    if not without_failed(runs):
        raise Refusal("no_loss", runs=runs)
    arms = read_arms(runs, dataset.label)
    if not profiles:  # in a sweep, each profile's curve has already shown which runs diverged
        arms = [arm.without_far_runs(decisions) for arm in arms]
    notes += notes_on(arms)
    pairs = _pair_with_baseline(spec, arms)

    sweep = Sweep(profiles, spec.baseline, metric, decisions)
    comparisons, asked = sweep.comparisons(), []
    for pair in pairs:
        comparisons += [replace(gap, minor=bool(profiles)) for gap in compare_arms(metric, pair, decisions)]
        if not profiles:
            notes += unpaired_settings(pair)
    for arm in arms:
        answers = _answer_questions(spec, arm, sweep)
        comparisons += law_findings.compare_coefficients(metric, arm) + answers
        asked += answers
    overview = None
    beside_the_findings: Sequence[Message | Comparison | None]
    if profiles:
        dataset = _as_a_sweep(dataset, profiles)
        beside_the_findings = remarks.on_a_sweep(comparisons) + asked
    else:
        overview = None if pairs else remarks.formulas(arms)
        beside_the_findings = remarks.on_a_grid(spec, arms, pairs, asked)
    return ScalingLawResult(
        dataset=dataset,
        measurements=sorted_by_kind(comparisons),
        notes=[*notes, *remarks.on_outliers(arms)],
        overview=overview,
        remarks=beside_the_findings,
        arms=arms,
        pairs=pairs,
        profiles=profiles,
    )


STUDY = Study(
    name="scaling-law",
    tables={MAIN: _SCHEMA},
    analyse=analyse,
    sections=sections_in("archbook.studies.scaling_law.figures"),
    margin_kinds=("gap", ISOFLOP_GAP),
    unused=("unit", "law", "final_window", "higher_is_better"),
    designs=("predict", "best_for"),
)


def _pair_with_baseline(spec: DatasetSpec, arms: Sequence[Arm]) -> list[Pair]:
    """Each other arm with the baseline. With no such pair, it refuses any setting that needs one."""
    if pairs := pairs_of(arms, spec.baseline):
        return pairs
    if spec.baseline not in (None, arms[0].variant) or any(claim.kind == "gap" for claim in spec.claims):
        raise InputError(
            "a gap needs a baseline and another variant. Name the column that tells them apart with "
            f"{how_to_set('columns', 'COLUMN', 'variant')}, "
            f"and the baseline with {how_to_set('baseline', 'NAME')}."
        )
    if spec.hold:
        raise InputError("hold: with no baseline, no setting can differ from it. Name one, or take it out.")
    return []


def _answer_questions(spec: DatasetSpec, arm: Arm, sweep: Sweep) -> list[Comparison]:
    """What `predict` and `best_for` ask for. A question that is asked twice is answered once."""
    metric = sweep.metric
    answers = [law_findings.predicted_loss(metric, arm, run.params, run.tokens) for run in spec.predict]
    for flops in spec.best_for:
        answers += sweep.best_for(arm, flops) or law_findings.best_for(metric, arm, flops)
    return list({answer.key: answer for answer in answers}.values())


def _as_a_sweep(dataset: Dataset, profiles: Sequence[Profile]) -> Dataset:
    """Label the budgets. A bare margin claims both kinds of gap, and here means the one at equal compute."""
    spec = dataset.spec
    labels = {p.budget: f"{words.short(p.flops)} FLOPs" for p in profiles if p.flops >= FEWEST_FLOPS}
    duplicates = [
        claim.model_copy(update={"kind": "gap"}) for claim in spec.claims if claim.kind == ISOFLOP_GAP
    ]
    claims = [claim for claim in spec.claims if claim not in duplicates]
    return replace(dataset, spec=spec.with_keys({"labels": labels | spec.labels, "claims": claims}))
