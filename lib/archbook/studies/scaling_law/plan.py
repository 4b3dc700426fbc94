"""Plans the further runs that would most narrow a quantity's interval, within a budget of FLOPs."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.common.notes import Message
from archbook.common.phrases import nearest, quoted
from archbook.data import DatasetSpec
from archbook.findings import words
from archbook.judge.model import Comparison
from archbook.stats.estimate import Floats, exponential
from archbook.stats.surface import Surface
from archbook.stats.surface_contrast import Contrast
from archbook.stats.surface_grid import Grid
from archbook.stats.surface_plan import Planner, candidates
from archbook.studies.scaling_law.arms import Arm
from archbook.studies.scaling_law.contrast_findings import Pair
from archbook.studies.scaling_law.law_findings import describe_backtest, describe_misfit, law_obstacle
from archbook.studies.scaling_law.recipe import ScalingLawResult
from archbook.studies.shared import by_kind

# For each kind that can be planned for, its value in every bootstrap draw.
_OF_ONE_LAW: dict[str, Callable[[Surface, DatasetSpec], Floats]] = {
    "allocation_exponent": lambda law, _: law.allocation,
    "params_exponent": lambda law, _: law.exponents[0],
    "tokens_exponent": lambda law, _: law.exponents[1],
    "irreducible_loss": lambda law, _: law.floor,
    "predicted_loss": lambda law, spec: law.log_loss(spec.predict[0].params, spec.predict[0].tokens)[:, 0],
    "optimal_params": lambda law, spec: np.log(law.best_params(spec.best_for[0])),
}
_OF_TWO_LAWS: dict[str, Callable[[Contrast], Floats]] = {
    "gap": lambda contrast: contrast.gaps().mean(1),
    "compute_multiplier": lambda contrast: contrast.compute_multiplier().log_ratio,
    "effective_params": lambda contrast: contrast.effective_params().log_ratio,
}
_IN_LOGS = ("predicted_loss", "optimal_params", "compute_multiplier", "effective_params")
_FLAGS = {"predicted_loss": "--predict PARAMS,TOKENS", "optimal_params": "--best-for FLOPS"}
"""The kinds that exist only when they are asked for."""
KINDS = (*_OF_ONE_LAW, *_OF_TWO_LAWS)


@dataclass(frozen=True)
class Plan:
    runs: pd.DataFrame
    """With the columns variant, params, tokens and flops."""
    content: dict[str, Any]
    text: str

    def to_json(self) -> str:
        return json.dumps(self.content, indent=2, allow_nan=False)

    def to_text(self) -> str:
        return self.text


def plan(
    result: ScalingLawResult,
    budget: float,
    kind: str | None,
    variant: str | None,
    most: int | None,
    notes: list[str],
) -> Plan:
    """Plan at `most` so many runs for one kind of finding. What the plan leaves aside is added to `notes`."""
    spec = result.dataset.spec
    asked: dict[str, Sequence] = {"predicted_loss": spec.predict, "optimal_params": spec.best_for}
    kind = kind or next((question for question, values in asked.items() if values), "allocation_exponent")
    target = _find_target(result, kind, variant, notes)
    name = f"the {result.say(Message('law.subject'), target)}"
    for question, values in asked.items():
        if len(values) > (1 if question == kind else 0):
            flag, _ = _FLAGS[question].split()
            notes.append(f"A plan is for one quantity, here {name}. It ignores any other {flag}.")
    pair, arms = _arms_to_train(result, target)
    laws = [arm.law for arm in arms if arm.law]

    def draws(*laws: Surface) -> Floats:
        if pair:
            return _OF_TWO_LAWS[kind](Contrast(laws[0], laws[1], pair.common))
        return _OF_ONE_LAW[kind](laws[0], spec)

    planner = Planner(laws, draws)
    grids = planner.best(budget, most)
    if not any(grids):
        raise _budget_too_small(arms, budget)
    runs = _as_frame(arms, grids)

    # For a predicted loss, this is the law's value, without one run's scatter.
    fitted = Contrast(laws[0], laws[1], pair.common) if pair else laws[0]
    today = fitted.estimate(draws(*laws))
    if spec.evidence == "described":
        today = today.without_interval()
    value, narrowing = today.value, planner.narrowing(grids)
    expected = today.map_interval(lambda *ends: tuple(value + (end - value) * narrowing for end in ends))
    if kind in _IN_LOGS:
        today, expected = exponential(today), exponential(expected)
    cautions = [describe_backtest(*arms) if kind in asked else None, describe_misfit(*arms)]
    content = {
        "format": 1,
        "kind": kind,
        "variant": target.variant,
        "slice": target.slice,
        "estimate": today.value,
        "level": today.level,
        "interval": today.interval(),
        "expected_interval": expected.interval(),
        "narrowing": narrowing,
        "narrowing_by_repeats": planner.by_repeats(budget),
        "budget": budget,
        "flops": runs["flops"].sum(),
        "runs": runs.to_dict("records"),
        "caveat": " ".join(result.say(caution) for caution in cautions if caution) or None,
    }
    table = runs.dropna(axis=1).assign(**{"tokens/param": runs["tokens"] / runs["params"]})
    text = Message(
        "plan.text",
        name=name,
        today=today,
        expected=expected,
        table=table.to_string(index=False, float_format=words.short),
        repeats=planner.repeats(budget),
        **content,
    )
    return Plan(runs, content, result.say(text))


def _find_target(result: ScalingLawResult, kind: str, variant: str | None, notes: list[str]) -> Comparison:
    """The comparison to narrow: that variant's, or else the baseline's, or else the first."""
    if kind not in KINDS:
        raise InputError(f"--quantity: there is no plan for '{kind}'. {nearest(kind, KINDS)}")
    comparisons = by_kind(result.comparisons)[kind]
    if not comparisons:
        raise InputError(f"A plan for {kind} needs {_FLAGS.get(kind, 'two variants, and --baseline NAME')}.")
    names = list(dict.fromkeys(comparison.variant for comparison in comparisons if comparison.variant))
    if variant is not None and variant not in names:
        mend = nearest(variant, names) if names else "These runs have no variants."
        raise InputError(f"--variant: '{variant}' has no {kind}. {mend}")
    wanted = variant or result.dataset.spec.baseline
    target = next((comparison for comparison in comparisons if comparison.variant == wanted), comparisons[0])
    if variant is None and len(names) > 1:
        others = quoted(sorted(name for name in names if name != target.variant), 6, "or")
        notes.append(f"The plan is for '{target.variant}'. For {others}, give --variant NAME.")
    return target


def _arms_to_train(result: ScalingLawResult, target: Comparison) -> tuple[Pair | None, Sequence[Arm]]:
    """The arms whose laws the target rests on, and their pair if they are two. It refuses unusable laws."""
    pair = None
    arms = [arm for arm in result.arms if arm.variant == target.variant]
    if target.quantity.kind in _OF_TWO_LAWS:
        (pair,) = (pair for pair in result.pairs if pair.arm in arms)
        arms.append(pair.baseline)
    obstacles = [law_obstacle(arm) for arm in arms]
    if not target.estimate:
        obstacles.append(target.obstacle)
    for obstacle in obstacles:
        if obstacle:
            raise InputError(
                f"No plan can be made, as {result.say(obstacle)} {result.say(obstacle, part='next')}"
            )
    if target.quantity.kind == "gap" and pair and pair.paired:
        raise InputError(
            "This gap is measured at the settings that both arms ran, so it needs no plan: run more "
            "in both. `compare` says how many a claim needs. Or plan for compute_multiplier."
        )
    return pair, arms


def _budget_too_small(arms: Sequence[Arm], budget: float) -> InputError:
    choices = candidates(arms[0].grid)
    row = choices.flops.argmin()
    return InputError(
        f"No run within {words.short(budget)} FLOPs would narrow it noticeably. The cheapest, of "
        f"{words.model(choices.params[row], choices.tokens[row])}, takes {words.short(choices.flops[row])}, "
        f"and the runs so far took {words.short(sum(arm.grid.flops.sum() for arm in arms))}."
    )


def _as_frame(arms: Sequence[Arm], grids: Sequence[Grid]) -> pd.DataFrame:
    """A row for each planned run, from the smallest to the largest."""
    frames = []
    for arm, grid in zip(arms, grids, strict=True):
        if grid:
            sizes = {"params": grid.params, "tokens": grid.tokens, "flops": grid.flops}
            frames.append(pd.DataFrame({"variant": arm.variant, **sizes}))
    return pd.concat(frames).sort_values(["params", "tokens"], kind="stable", ignore_index=True)
