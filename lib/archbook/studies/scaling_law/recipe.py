"""How does loss fall with parameters and tokens, and what should be trained next?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from archbook.comparison.model import Comparison
from archbook.errors import InputError
from archbook.notes import Remark, Said
from archbook.result import Result
from archbook.runs import MAIN, Column, Dataset, TableSchema
from archbook.runs.common_columns import LOSS, PARAMS, SEED, TOKENS, VARIANT
from archbook.runs.model import group_by
from archbook.runs.wording import mend
from archbook.studies.scaling_law import law_findings
from archbook.studies.scaling_law.arms import Arm, read_arms
from archbook.studies.scaling_law.contrast_findings import Pair, compared, unpaired
from archbook.wording import words

# In a grid, `model` usually names the size.
_VARIANTS = (*(name for name in VARIANT.aliases if name != "model"), "dataset", "corpus")
TABLES = {
    MAIN: TableSchema(
        (
            replace(VARIANT, required=False, aliases=_VARIANTS),
            replace(PARAMS, required=True, aliases=(*PARAMS.aliases, "N", "model_size")),
            replace(
                TOKENS,
                required=True,
                aliases=(*TOKENS.aliases, "D", "training_tokens", "train_tokens"),
                formulas=("flops / (6 * params)",),
            ),
            Column(
                "flops", "number", aliases=("flop", "C", "training_flop", "training_flops", "train_flops")
            ),
            LOSS,
            SEED,
        ),
        value="loss",
        curve=("variant", "params", "tokens", "seed"),
        progress="tokens",
        baseline_optional=True,
    )
}
MARGIN_KINDS = ("gap",)
UNUSED = ("unit", "law", "final_window", "higher_is_better")
DESIGNS = ("predict", "best_for")


@dataclass(frozen=True, kw_only=True)
class ScalingLaw(Result):
    arms: Sequence[Arm]
    pairs: Sequence[Pair]
    """Each variant with the baseline, if there is one."""


def analyse(dataset: Dataset) -> ScalingLaw:
    spec = dataset.spec
    if spec.at not in (None, "end"):
        raise InputError("at: in scaling-law each row is a finished model, so only `end` can be given.")
    notes: list[Remark] = []
    arms = read_arms(dataset, notes)
    baseline = next((arm for arm in arms if arm.variant and arm.variant == spec.baseline), None)
    pairs = [Pair(arm, baseline) for arm in arms if baseline and arm is not baseline]
    if not pairs and ((spec.baseline and not baseline) or any(claim.kind == "gap" for claim in spec.claims)):
        raise InputError(
            "a gap needs a baseline and another variant. Name the column that tells them apart with "
            f"{mend('columns', 'COLUMN', 'variant')}, and the baseline with {mend('baseline', 'NAME')}."
        )
    if spec.hold and not pairs:
        raise InputError("hold: with no baseline, no setting can differ from it. Name one, or take it out.")
    asked = {arm: _asked(dataset, arm) for arm in arms}
    measurements = [
        *(m for pair in pairs for m in compared(dataset, pair)),
        *(m for arm in arms for m in (*law_findings.coefficients(dataset, arm), *asked[arm])),
    ]
    return ScalingLaw(
        dataset=dataset,
        measurements=[m for kind in group_by(measurements, lambda m: m.quantity.kind).values() for m in kind],
        notes=[
            *notes,
            *(note for pair in pairs for note in unpaired(pair)),
            *filter(None, map(_outliers, arms)),
        ],
        overview=None if pairs else _overview(arms),
        remarks=[
            *(pair.where_it_holds for pair in pairs),
            *(_missing(arms) if pairs else ()),
            *(m for arm in arms for m in asked[arm]),
            law_findings.backtested(*arms),
            # A paired gap needs no law, so its caveat does not say this.
            law_findings.doubt(*arms) if any(pair.paired for pair in pairs) else None,
        ],
        arms=arms,
        pairs=pairs,
    )


def _asked(dataset: Dataset, arm: Arm) -> list[Comparison]:
    found = [law_findings.predicted(dataset, arm, run.params, run.tokens) for run in dataset.spec.predict]
    found += [m for flops in dataset.spec.best_for for m in law_findings.best_for(dataset, arm, flops)]
    return list({(m.quantity.kind, m.slice): m for m in found}.values())


def _missing(arms: Sequence[Arm]) -> list[Said]:
    """Why a law lacks coefficients, which an answer about the gap would not say."""
    causes = group_by(arms, law_findings.unfit).items()
    return [Said("law.lacking", arms=alike, obstacle=obstacle) for obstacle, alike in causes if obstacle]


def _overview(arms: Sequence[Arm]) -> Said | None:
    laws = []
    for arm in arms:
        if (law := arm.law) and not law_findings.unfit(arm, along_a_line=True):
            scales = [float(f"{scale:.4g}") for scale in np.exp(law.log_scales[:, 0])]
            letters = ("N", "D") if law.has_two_terms else ("(N D)",)
            laws.append((arm, [*zip(scales, letters, law.exponents[:, 0], strict=True)]))
    return Said("law.formulas", laws=laws) if laws else None


def _outliers(arm: Arm) -> Said | None:
    rows = sorted(np.flatnonzero(arm.law.outliers) if arm.law else (), key=lambda row: -abs(arm.misses[row]))
    far = [(words.model(arm.grid.params[row], arm.grid.tokens[row]), arm.misses[row]) for row in rows]
    return Said("note.outliers", arm=arm, far=far) if far else None
