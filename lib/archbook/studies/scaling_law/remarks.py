"""Chooses what a scaling law's answer and captions say beside its findings."""

from collections.abc import Sequence

from archbook.common.notes import Message
from archbook.data import DatasetSpec
from archbook.data.model import group_by
from archbook.findings import words
from archbook.findings.result import Result
from archbook.judge.model import Comparison
from archbook.studies.scaling_law.arms import Arm
from archbook.studies.scaling_law.contrast_findings import Pair, change_with_size
from archbook.studies.scaling_law.law_findings import describe_backtest, describe_misfit, law_obstacle
from archbook.studies.scaling_law.sweep_findings import WITHOUT_ATTENTION
from archbook.studies.shared import by_kind


def formulas(arms: Sequence[Arm]) -> Message | None:
    """Each arm's law, written out."""
    readable = [arm for arm in arms if not law_obstacle(arm, along_a_line=True)]
    return Message("law.formulas", arms=readable) if readable else None


def on_a_grid(
    spec: DatasetSpec, arms: list[Arm], pairs: list[Pair], asked: list[Comparison]
) -> list[Message | Comparison | None]:
    remarks = [change_with_size(pair) for pair in pairs if spec.evidence != "described"]
    for obstacle, alike in group_by(arms, law_obstacle).items():
        if obstacle and pairs:  # an answer about the gap would not say why a law lacks coefficients
            remarks.append(Message("law.lacking", arms=alike, obstacle=obstacle))
    # A measured gap needs no law, so its audit does not say this of the ratios beside it.
    misfit = describe_misfit(*arms) if any(pair.paired for pair in pairs) else None
    return [*remarks, *asked, describe_backtest(*arms), misfit]


def on_a_sweep(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """For each variant: the gap's trend, and attention's part at the largest budget that shows it."""
    kinds = WITHOUT_ATTENTION, "attention_part"
    largest = {gap.key[:2]: gap for gap in comparisons if gap.quantity.kind in kinds and gap.estimate}
    return [*by_kind(comparisons)["gap_trend"], *largest.values()]


def on_outliers(arms: Sequence[Arm]) -> list[Message]:
    """For each arm, a note that names the outliers that its fit keeps, the farthest first."""
    notes = []
    for arm in arms:
        if not (arm.law and arm.law.outliers.any()):
            continue
        outliers, residuals = arm.grid.take(arm.law.outliers), arm.residuals[arm.law.outliers]
        runs = zip(map(words.model, outliers.params, outliers.tokens), residuals, strict=True)
        notes.append(Message("note.outliers", arm=arm, far=sorted(runs, key=lambda run: -abs(run[1]))))
    return notes


def cautions(result: Result, arms: Sequence[Arm]) -> dict[str, str]:
    """By topic, what a reader must know beside the laws' tables and figures. Any of them may be empty."""
    missing = []
    for arm in arms:
        if obstacle := law_obstacle(arm):
            missing.append(
                Message("law.missing", arm=arm, why=obstacle, mend=result.say(obstacle, part="next"))
            )
    return {
        "coefficients": " ".join(map(result.say, missing)),
        "backtest": result.say(describe_backtest(*arms)),
        "extrapolation": result.say(describe_misfit(*arms)),
        "residuals": result.say(Message("law.pattern", arms=arms)),
    }
