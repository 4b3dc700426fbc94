"""What one variant's law says: its coefficients, the best use of a budget, and runs not yet made."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from archbook.findings import words
from archbook.findings.types import Measurement, Obstacle, Quantity
from archbook.phrases import counted, listed
from archbook.runs import Dataset
from archbook.stats.estimate import Estimate
from archbook.stats.surface import Surface, settings_needed
from archbook.stats.surface_grid import joined
from archbook.studies.scaling_law.arms import Arm, place
from archbook.studies.scaling_law.grid_audit import audited_alone


def _own(kind: str, name: str, slices: tuple[str, str] = ("at", "slices")) -> Quantity:
    return Quantity(kind, name, None, "run", slices=slices, alone=True)


ALLOCATION = _own("allocation_exponent", "allocation exponent")
PARAMS_EXPONENT = _own("params_exponent", "exponent of parameters α")
TOKENS_EXPONENT = _own("tokens_exponent", "exponent of tokens β")
FLOOR = replace(_own("irreducible_loss", "irreducible loss E"), higher_is_better=False)
PARAMS_SCALE = _own("params_coefficient", "coefficient of parameters A")
TOKENS_SCALE = _own("tokens_coefficient", "coefficient of tokens B")
COEFFICIENTS = ALLOCATION, PARAMS_EXPONENT, TOKENS_EXPONENT, FLOOR, PARAMS_SCALE, TOKENS_SCALE
BEST_PARAMS = _own("optimal_params", "best size", ("for", "budgets"))
BEST_TOKENS = _own("optimal_tokens", "best number of tokens", ("for", "budgets"))
PREDICTED = replace(_own("predicted_loss", "predicted loss", ("at", "runs")), higher_is_better=False)

ON_A_LINE = Obstacle(
    "size and tokens do not vary apart from each other, as when every run has the same tokens a parameter, "
    "so their effects cannot be separated.",
    "Train three sizes or more, each at three token budgets or more. The small ones are cheap.",
)
UNPINNED = Obstacle(
    "the runs do not show how loss bends in both size and tokens.",
    "Run three sizes or more and three token budgets or more, far enough apart that the loss clearly falls.",
)
BEYOND = Obstacle(
    "it lies outside the range of the runs, where the interval holds only if the law's form does.",
    "Weigh it against the backtest, or train a model nearer to it.",
)
_NO_FLOOR = Obstacle("the fit finds no floor to the loss.", "Run larger models, for longer.")


def no_law(arm: Arm) -> Obstacle:
    have, need = len(arm.grid.cells[0]), settings_needed(arm.grid)
    if have >= need or (have > 2 and arm.grid.on_a_line):
        return ON_A_LINE
    return Obstacle(
        f"a law needs {need} settings of size and tokens, and {arm.label} has {have}.",
        "Train three sizes or more, each at three token budgets or more.",
    )


def unfit(arm: Arm, *, along_a_line: bool = False) -> Obstacle | None:
    """Why the law cannot be read away from the runs themselves."""
    if not (law := arm.law):
        return no_law(arm)
    if not (law.has_two_terms or along_a_line):
        return ON_A_LINE
    return None if all(map(law.pins, range(len(law.mixing)))) else UNPINNED


def stated(estimate: Estimate, digits: Callable[[float], str] | None = None) -> str:
    """As in `0.348 (95% interval 0.31 to 0.39)`, for intervals that may be lopsided."""
    interval = estimate.interval()
    half = (interval[1] - interval[0]) / 2 if interval else 0.01
    places = int(np.clip(1 - np.floor(np.log10(max(half, 1e-9))), 2, 4))
    show = digits or (lambda value: words.number(value, places))
    span = (
        f" ({100 * estimate.level:g}% interval {show(interval[0])} to {show(interval[1])})"
        if interval
        else ""
    )
    return f"{show(estimate.value)}{span}"


def formula(law: Surface) -> str:
    letters = ("N", "D") if law.has_two_terms else ("(N D)",)
    scales = (words.plain(float(f"{scale:.4g}")) for scale in np.exp(law.log_scales[:, 0]))
    terms = zip(scales, letters, law.exponents[:, 0], strict=True)
    return " + ".join([f"L = {law.floor[0]:.4g}", *(f"{a} / {x}^{power:.4g}" for a, x, power in terms)])


def doubt(*arms: Arm) -> str | None:
    """Where the runs themselves speak against the law's form."""
    signs = {
        "its residuals have a pattern": any(arm.law and arm.law.misfits for arm in arms),
        "it misses the largest runs in a backtest": any(
            arm.backtest and not arm.backtest.holds for arm in arms
        ),
    }
    if not (seen := [sign for sign, shows in signs.items() if shows]):
        return None
    return f"The law does not quite fit: {', and '.join(seen)}. Intervals that rest on it may be too narrow."


def coefficients(dataset: Dataset, arm: Arm) -> list[Measurement]:
    law, whole = arm.law, unfit(arm)
    found: dict[str, Estimate | Obstacle] = {}
    if law and not whole:
        found[FLOOR.kind] = law.estimate(law.floor, within=(0, np.inf)) if law.floor.any() else _NO_FLOOR
        found[ALLOCATION.kind] = law.estimate(law.allocation, within=(0, 1))
    for term, (exponent, scale) in enumerate(
        ((PARAMS_EXPONENT, PARAMS_SCALE), (TOKENS_EXPONENT, TOKENS_SCALE))
    ):
        if law and law.has_two_terms and law.pins(term):
            found[exponent.kind] = law.estimate(law.exponents[term], within=(0, np.inf))
            found[scale.kind] = law.estimate(law.log_scales[term], in_logs=True)
    return [_measured(dataset, arm, q, None, found.get(q.kind, whole or UNPINNED)) for q in COEFFICIENTS]


def best_for(dataset: Dataset, arm: Arm, flops: float) -> list[Measurement]:
    """The size and the tokens."""
    where, law = f"{words.short(flops)} FLOPs", arm.law
    if (obstacle := unfit(arm)) or not law:
        return [_measured(dataset, arm, q, where, obstacle or UNPINNED) for q in (BEST_PARAMS, BEST_TOKENS)]
    params, tokens = law.best_run(flops)
    beyond = None if arm.grid.covers(params.value, tokens.value) else BEYOND
    return [
        _measured(dataset, arm, BEST_PARAMS, where, params, beyond),
        _measured(dataset, arm, BEST_TOKENS, where, tokens, beyond),
    ]


def predicted(dataset: Dataset, arm: Arm, params: float, tokens: float) -> Measurement:
    where, law = place(params, tokens), arm.law
    if (obstacle := unfit(arm, along_a_line=bool(law) and arm.grid.in_line_with(params, tokens))) or not law:
        return _measured(dataset, arm, PREDICTED, where, obstacle or UNPINNED)
    beyond = None if arm.grid.covers(params, tokens) else BEYOND
    return _measured(dataset, arm, PREDICTED, where, law.prediction(params, tokens), beyond)


def backtest_sentence(*arms: Arm) -> str | None:
    """One sentence for all the laws."""
    fitted = [arm for arm in arms if arm.law]
    if not (tests := [arm.backtest for arm in fitted if arm.backtest]):
        return "There are too few runs to test the law without the largest." if fitted else None
    held, errors = joined(*(test.held for test in tests)), np.concatenate([test.errors for test in tests])
    sizes = " to ".join(dict.fromkeys(map(words.short, (held.params.min(), held.params.max()))))
    off = " to ".join(dict.fromkeys(f"{e:+.1f}%".replace("-", "−") for e in (errors.min(), errors.max())))
    count = sum(test.inside().sum() for test in tests)
    inside = f", and {count} of {len(held)} {'lies' if count == 1 else 'lie'} inside the prediction interval"
    untested = listed(arm.label for arm in fitted if not arm.backtest)
    return (
        f"In a backtest, the {counted(len(held), 'largest run')} ({sizes} parameters) "
        f"{'are' if len(held) > 1 else 'is'} predicted from the smaller ones with an error of "
        f"{off}{'' if arms[0].approximate else inside}."
        + f" There are too few runs for one of {untested}."
        * bool(untested)
    )


def _measured(
    dataset: Dataset,
    arm: Arm,
    quantity: Quantity,
    where: str | None,
    found: Estimate | Obstacle,
    beyond: Obstacle | None = None,
) -> Measurement:
    """Beyond the runs there is still an interval, but no verdict."""
    subject = f"{quantity.name}{f' {quantity.slices[0]} {where}' if where else ''}"
    obstacle: Obstacle | None
    if isinstance(found, Obstacle):
        estimate, obstacle, said = None, found, f"these runs give no {subject}."
    else:
        estimate = found.without_interval() if arm.approximate else found
        is_count = quantity in (BEST_PARAMS, BEST_TOKENS, PARAMS_SCALE, TOKENS_SCALE)
        obstacle, said = beyond, f"the {subject} is {stated(estimate, words.short if is_count else None)}"
        said = said.replace("% interval", "% prediction interval") if quantity is PREDICTED else said
        said += ": the best size grows as compute to this power" * (quantity is ALLOCATION)
        said += ", outside the range of the runs." if beyond else "."
    tested = backtest_sentence(arm) if quantity not in COEFFICIENTS else None
    caveat = " ".join(filter(None, (tested, doubt(arm)))) if estimate else None
    summary = words.sentence(arm.opening, said)
    return audited_alone(
        dataset, arm, Measurement(quantity, arm.variant, where, estimate, summary, obstacle, caveat)
    )
