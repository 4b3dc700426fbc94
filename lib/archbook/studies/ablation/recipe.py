"""Is this change better, on any metric?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from archbook.analysis.reading import Basis
from archbook.analysis.result import Result, baseline_and_variants
from archbook.analysis.schema import SEED, VARIANT
from archbook.analysis.scores import Scores
from archbook.errors import InputError
from archbook.findings import words
from archbook.notes import worded
from archbook.phrases import listed
from archbook.runs import MAIN, Column, Dataset, TableSchema
from archbook.runs.model import group_by
from archbook.studies.ablation.comparisons import Comparisons
from archbook.studies.ablation.design import Estimator
from archbook.studies.ablation.tuning import Trial, trials

_SCORES = ("loss", "acc", "accuracy", "reward", "return", "ppl", "perplexity", "bpb", "f1", "error", "auc")
_COSTS = ("train_time", "train_time_ms", "train_time_s", "training_time", "time_total_s", "gpu_hours")
TABLES = {
    MAIN: TableSchema(
        (
            VARIANT,
            Column("score", "number", required=True, aliases=_SCORES),
            Column("step", "number", aliases=("checkpoint_step",)),
            replace(SEED, aliases=(*SEED.aliases, "repeat", "replicate")),
            Column("benchmark", "label", aliases=("task", "game", "env")),
            Column("cost", "number", aliases=_COSTS),
        ),
        value="score",
        curve=("variant", "benchmark", "seed"),
        progress="step",
        scored=True,
    )
}
MARGIN_KINDS = ("gap", "gap_average")
UNUSED = ("law",)
DESIGNS = ("pair", "tune", "shared_noise")


@dataclass(frozen=True, kw_only=True)
class Ablation(Result):
    baseline: str
    variants: Sequence[str]
    trials: Mapping[str, Sequence[Trial]]
    """By variant, the one that is compared first."""
    bases: Mapping[tuple[str, str | None], Basis]
    """By variant and benchmark."""
    ranking: pd.DataFrame
    ranked: Mapping[str, Scores]
    """The scores behind the ranking: each run's average over the benchmarks that all arms have."""
    ranks_fairly: bool

    @property
    def differences(self) -> dict[str, dict[str | None, float]]:
        """With pairs: each variant's gap at each."""
        values = {name: Estimator(self.dataset.spec.pair).by_pair(arm) for name, arm in self.ranked.items()}
        theirs = values.pop(self.baseline, {})
        return {
            name: {key: own[key] - theirs[key] for key in own if key in theirs}
            for name, own in values.items()
        }


def analyse(dataset: Dataset) -> Ablation:
    baseline, variants = baseline_and_variants(dataset)
    if dataset.spec.pair and dataset.spec.shared_noise:
        raise InputError("pair and shared_noise are two ways to learn the noise. Keep one of them.")
    study = Comparisons(dataset, baseline, trials(dataset), len(variants))
    measurements = [m for variant in variants for m in study.measure(variant)]
    by_kind = group_by(measurements, lambda m: m.quantity.kind)
    ranking, ranked, fair = study.ranking(variants)
    return Ablation(
        dataset=dataset,
        measurements=[m for found in by_kind.values() for m in found],
        notes=worded(study.notes, len(dataset.runs[MAIN].slices)),
        remarks=[*filter(None, (_leaders(dataset, ranking, fair), *study.remarks()))],
        baseline=baseline,
        variants=variants,
        trials=study.trials,
        bases=study.bases,
        ranking=ranking,
        ranked=ranked,
        ranks_fairly=fair,
    )


def _leaders(dataset: Dataset, ranking: pd.DataFrame, fair: bool) -> str | None:
    if len(ranking) < 3 or not fair:
        return None
    first, *others = map(dataset.label, ranking.loc[ranking["may_be_best"], "variant"])
    if not others:
        return f"Of the {len(ranking)} arms, {first} is clearly the best."
    rivals = "any of the others" if len(others) == len(ranking) - 1 else listed(others, 5, "or")
    return words.sentence(
        f"Of the {len(ranking)} arms", f"{first} has the best mean, but {rivals} may be better."
    )
