"""What one variant's law says: its coefficients, the best use of a budget, and runs not yet made."""

from functools import partial

import numpy as np

from archbook.common.notes import Message
from archbook.data.model import Metric
from archbook.findings import words
from archbook.judge.model import Basis, Comparison, Quantity
from archbook.stats.estimate import Estimate
from archbook.stats.surface import settings_needed
from archbook.studies.scaling_law import audit
from archbook.studies.scaling_law.arms import SMALLEST_COUNT, Arm

ON_A_LINE, _UNPINNED = Message("obstacle.on_a_line"), Message("obstacle.unpinned")
_EXTRAPOLATED = Message("obstacle.extrapolated")
COEFFICIENTS = (
    "allocation_exponent",
    "params_exponent",
    "tokens_exponent",
    "irreducible_loss",
    "params_coefficient",
    "tokens_coefficient",
)
BEST_RUN = "optimal_params", "optimal_tokens"
_LARGE_NUMBERS = (*BEST_RUN, "params_coefficient", "tokens_coefficient")


def law_obstacle(arm: Arm, *, along_a_line: bool = False) -> Message | None:
    """Why the law cannot be read away from its runs. `along_a_line` asks only for the line they form."""
    if arm.law:
        if not (arm.law.has_two_terms or along_a_line):
            return ON_A_LINE
        return None if arm.law.pinned.all() else _UNPINNED
    have, need = len(arm.grid.cells[0]), settings_needed(arm.grid)
    if have >= need or (have > 2 and arm.grid.on_a_line):
        return ON_A_LINE
    return Message("obstacle.few_settings", need=need, have=have, arm=arm.label)


def describe_misfit(*arms: Arm) -> Message | None:
    """A caution, where the runs themselves speak against the law's form."""
    if any(arm.misfits or arm.misses_the_largest for arm in arms):
        return Message("law.caution", arms=arms)
    return None


def describe_backtest(*arms: Arm) -> Message | None:
    """One sentence on how well these arms' laws predict their largest runs."""
    tests = [arm.backtest for arm in arms if arm.backtest]
    untested = [arm.label for arm in arms if arm.law and not arm.backtest]
    if not tests:
        return Message("law.no_backtest") if untested else None
    return Message(
        "law.backtest",
        sizes=np.concatenate([test.held.params for test in tests]),
        errors=np.concatenate([test.errors for test in tests]),
        inside=sum(test.inside().sum() for test in tests),
        untested=untested,
    )


def coefficients(arm: Arm) -> dict[str, Estimate | None]:
    """For each of `COEFFICIENTS`. The runs may pin one term down and not the other."""
    law, estimates = arm.law, dict.fromkeys(COEFFICIENTS)
    if not (law and law.has_two_terms):
        return estimates
    if law.pinned.all():
        estimates["allocation_exponent"] = law.estimate(law.allocation).clipped(0, 1)
        if law.floor.any():
            estimates["irreducible_loss"] = law.estimate(law.floor).clipped(0, np.inf)
    for term, axis in enumerate(("params", "tokens")):
        if law.pinned[term]:
            estimates[f"{axis}_exponent"] = law.estimate(law.exponents[term]).clipped(0, np.inf)
            estimates[f"{axis}_coefficient"] = law.estimate(law.log_scales[term], in_logs=True)
    return estimates


def compare_coefficients(metric: Metric, arm: Arm) -> list[Comparison]:
    # Of a law that can be read, only the floor can be missing.
    obstacle = law_obstacle(arm) or Message("obstacle.no_floor")
    return [
        _comparison(metric, arm, kind, None, estimate, None if estimate else obstacle)
        for kind, estimate in coefficients(arm).items()
    ]


def best_for(metric: Metric, arm: Arm, flops: float) -> list[Comparison]:
    """The best size for a budget, and the tokens that go with it."""
    obstacle = law_obstacle(arm)
    params = tokens = None
    if arm.law and not obstacle:
        params, tokens = arm.law.best_run(flops)
        obstacle = _beyond_the_runs(arm, params.value, tokens.value)
    budget = f"{words.short(flops)} FLOPs"
    return [
        _comparison(metric, arm, "optimal_params", budget, params, obstacle),
        _comparison(metric, arm, "optimal_tokens", budget, tokens, obstacle),
    ]


def predicted_loss(metric: Metric, arm: Arm, params: float, tokens: float) -> Comparison:
    obstacle = law_obstacle(arm, along_a_line=bool(arm.law) and arm.grid.in_line_with(params, tokens))
    loss = None
    if arm.law and not obstacle:
        loss, obstacle = arm.law.prediction(params, tokens), _beyond_the_runs(arm, params, tokens)
    return _comparison(metric, arm, "predicted_loss", words.model(params, tokens), loss, obstacle)


def law_quantity(kind: str) -> Quantity:
    slices = ("for", "budgets") if kind in BEST_RUN else ("at", "runs")
    higher_is_better = False if kind in ("irreducible_loss", "predicted_loss") else None
    name = Message("law.name", kind=kind)
    return Quantity(kind, name, None, "run", slices=slices, higher_is_better=higher_is_better, alone=True)


def _beyond_the_runs(arm: Arm, params: float, tokens: float) -> Message | None:
    if arm.grid.covers(params, tokens):
        return None
    return Message("obstacle.small_counts") if arm.grid.logs.min() < np.log(SMALLEST_COUNT) else _EXTRAPOLATED


def _comparison(
    metric: Metric,
    arm: Arm,
    kind: str,
    asked: str | None,
    estimate: Estimate | None,
    obstacle: Message | None,
) -> Comparison:
    """An extrapolation keeps its estimate and interval, but gets no verdict. Other obstacles leave none."""
    beyond = obstacle is _EXTRAPOLATED
    if obstacle and not beyond:
        estimate = None
    return Comparison(
        quantity=law_quantity(kind),
        variant=arm.variant,
        slice=asked,
        basis=Basis(metric, arm.scores),
        estimate=estimate,
        summary=Message("law.summary", beyond=beyond, is_count=kind in _LARGE_NUMBERS),
        obstacle=obstacle,
        caveats=[describe_backtest(arm)] if asked and estimate else [],
        checks=[partial(audit.laws, [arm], is_a_loss=kind == "predicted_loss")],
        minor=True,
    )
