"""Is this change better, on any metric?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from archbook.comparison.estimator import Estimator
from archbook.comparison.model import Basis
from archbook.comparison.scores import Scores
from archbook.comparison.seeds import Seeds
from archbook.comparison.tuning import Trial
from archbook.errors import InputError
from archbook.notes import Said
from archbook.result import Result
from archbook.runs import MAIN, Column, Dataset, TableSchema
from archbook.runs.common_columns import SEED, VARIANT
from archbook.runs.model import group_by
from archbook.studies.ablation.ranking import ranking

_FEWEST_TO_SUGGEST = 4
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
    spec = dataset.spec
    if spec.pair and spec.shared_noise:
        raise InputError("pair and shared_noise are two ways to learn the noise. Keep one of them.")
    study, found = Seeds(dataset, at_once=True), []
    target = next((claim.target for claim in dataset.claims if claim.target is not None), None)
    for variant in study.variants:
        shared = study.shared(variant)
        found += [study.gap(variant, where) for where in study.slices]
        found += [study.average(variant)] if len(study.slices) > 1 and shared else []
        # A mean over sizes or folds is seldom of interest.
        if spec.pair in (None, "seed") or any(claim.kind == "mean" for claim in spec.claims):
            found += study.means(variant)
        if "cost" in dataset.table and shared:
            found.append(study.cost(variant))
            if target is not None and dataset.runs[MAIN].axis:
                found += [study.cost(variant, where, target) for where in shared]
    order, ranked, fair = ranking(study)
    best, *rivals = [*order.loc[order["may_be_best"].astype(bool), "variant"]] or [None]
    gain = 0 if spec.pair else _gain_from_pairs(study)
    return Ablation(
        dataset=dataset,
        measurements=[
            one for kind in group_by(found, lambda one: one.quantity.kind).values() for one in kind
        ],
        remarks=[
            Said("remark.leaders", count=len(order), best=best, rivals=rivals)
            if len(order) > 2 and fair
            else None,
            Said("remark.tuned") if spec.tune else None,
            Said("remark.pairs", gain=min(gain, 100)) if gain >= 2 else None,
        ],
        baseline=study.baseline,
        variants=study.variants,
        trials=study.trials,
        bases=study.bases,
        ranking=order,
        ranked=ranked,
        ranks_fairly=fair,
    )


def _gain_from_pairs(study: Seeds) -> float:
    """How many times narrower pairing by seed would make the usual interval."""
    gains = []
    for basis in study.bases.values():
        apart, paired = (Estimator(pair).gap(*basis.arms) for pair in (None, "seed"))
        if apart and paired and paired.n >= _FEWEST_TO_SUGGEST and (wide := apart.interval()):
            gains.append(np.ptp(wide) / max(np.ptp(paired.interval() or wide), 1e-300))
    return float(np.median(gains)) if gains else 0
