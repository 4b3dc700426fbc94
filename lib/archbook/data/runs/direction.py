"""Works out whether a higher or a lower score is better.

The first of these that says anything decides: the user, the tool that wrote the log, the column's name, and
the way in which training moves the score. Otherwise it is unknown, and a claim that needs it gets no verdict.
"""

from dataclasses import replace

import numpy as np

from archbook.common.choices import AmbiguousInput, Choice, Decisions, Footing, SpecKeys
from archbook.common.errors import InputError
from archbook.common.phrases import column_key
from archbook.data import names
from archbook.data.columns import Columns
from archbook.data.model import Metric, Run
from archbook.data.schema import TableSchema
from archbook.data.sheet import Sheet
from archbook.data.spec import DatasetSpec
from archbook.data.text import words

DIRECTION_KEYS: dict[str, SpecKeys] = {
    "higher": {"higher_is_better": True},
    "lower": {"higher_is_better": False},
}
"""The settings that state each direction."""
_CLEAR_TREND = 0.8
"""Curves show a direction if the share of runs that rise, and the share that fall, differ by this much."""
_TURNING_WORDS = frozenset(
    {"attack", "change", "decrease", "degradation", "delta", "diff", "difference", "drop", "false", "gain"}
    | {"gap", "improvement", "increase", "inverse", "minus", "reduction", "saved", "saving", "savings"}
    | {"std", "to", "until", "var", "variance"}
)
"""Words that may turn a metric round, as in accuracy_drop, loss_reduction and steps_to_solved."""
_QUALIFIERS = names.HELD_OUT | {"average", "avg", "episode", "final", "mean", "normalised", "normalized"}


def infer_metric(columns: Columns, title: str) -> Metric:
    """Return the metric, as far as it is known before the curves are seen. The logs call it `title`."""
    schema, spec, sheet = columns.schema, columns.spec, columns.sheet
    name, stated = spec.labels.get(schema.measured or "") or title, spec.higher_is_better
    by_name = None if _TURNING_WORDS & set(words(title)) else names.higher_is_better(title)
    # A user's `score` rises. But it is also the default name for a column that is derived or stacked.
    if set(words(title)) - _QUALIFIERS == {"score"} and sheet.find(title) and title not in spec.derive:
        by_name = True

    if schema.measured == "loss":
        if stated:
            raise InputError(
                f"This study compares losses, where lower is better, so '{title}' cannot be a score "
                "where higher is better. Use the study ablation, which takes any score."
            )
        direction = "opposed" if by_name and stated is None else "stated"
        return Metric("loss", title, higher_is_better=False, direction=direction, is_loss=True)
    sources = {"stated": stated, "recorded": _direction_recorded(sheet, title), "named": by_name}
    for source, higher_is_better in sources.items():
        if higher_is_better is not None:
            is_loss = not higher_is_better and names.is_loss(title)
            return Metric(name, title, spec.unit, higher_is_better, source, is_loss)
    return Metric(name, title, spec.unit)


def with_direction(metric: Metric, runs: list[Run], schema: TableSchema, decisions: Decisions) -> Metric:
    """Return the metric with what the curves add, and record the choice.

    Training moves a score the right way. That settles an unknown direction, or casts doubt on a name.
    """
    if not schema.score or metric.direction == "stated":
        return metric
    # A name such as `elbo` or `dice` may be logged as a loss. An accuracy never is.
    is_in_doubt = (
        metric.direction == "named" and metric.higher_is_better and not names.is_accuracy(metric.title)
    )
    if metric.direction is None and (trend := _trend_of_training(metric.title, runs)):
        metric = replace(metric, higher_is_better=trend > 0, direction="trained")
    elif metric.direction is None or (is_in_doubt and _trend_of_training(metric.title, runs) < 0):
        decisions.record(Choice("direction", "unknown", "open", DIRECTION_KEYS, demands="nothing"))
        # A table still needs some order for the arms. No verdict or sentence may rest on it.
        return replace(metric, higher_is_better=True, direction="unknown")
    footing: Footing = "stated" if metric.direction == "recorded" else "evident"
    decisions.record(
        Choice("direction", "higher" if metric.higher_is_better else "lower", footing, demands="nothing")
    )
    return metric


def needs_direction(spec: DatasetSpec) -> bool:
    """Return whether the design picks the best of several results, which it cannot do without a direction."""
    return bool(spec.tune or spec.trials or spec.faster or spec.at == "best")


def direction_question(metric: Metric) -> AmbiguousInput:
    """Return the error that asks the user for the direction."""
    return AmbiguousInput(
        f"Nothing says which way '{metric.title}' is better. Give --higher-is-better or --lower-is-better.",
        DIRECTION_KEYS.values(),
    )


def _direction_recorded(sheet: Sheet, title: str) -> bool | None:
    """Return the direction that Hugging Face's Trainer recorded, if this metric chose its best checkpoint."""
    metric_column, direction_column = sheet.find("metric_for_best_model"), sheet.find("greater_is_better")
    if not metric_column or not direction_column:
        return None
    metrics, directions = sheet.distinct(metric_column), sheet.distinct(direction_column)
    keys = {column_key(name).removeprefix("eval").lstrip("/") for name in (title, *metrics)}
    if len(keys) == len(metrics) == len(directions) == 1:
        return directions[0].casefold() in ("1", "true")
    return None


def _trend_of_training(title: str, runs: list[Run]) -> float:
    """Return a number above 0 if nearly all the curves rise, below 0 if nearly all fall, and otherwise 0."""
    # A clock rises whatever happens, and so may a gap or a drop.
    if {"time", *_TURNING_WORDS} & set(words(title)):
        return 0
    trends = [_trend(run.y[np.isfinite(run.y)]) for run in runs if len(run.y) > 2]
    if len(trends) < 2 or abs(sum(trends)) / len(trends) < _CLEAR_TREND:
        return 0
    return sum(trends)


def _trend(y: np.ndarray) -> float:
    """Return 1 if a curve rises by more than its noise, -1 if it so falls, and otherwise 0."""
    if len(y) < 3:
        return 0
    tenth = max(1, len(y) // 10)
    change = y[-tenth:].mean() - y[:tenth].mean()
    bends = np.diff(y[:: max(1, len(y) // 10_000)], 2)  # a sample is enough for a long curve
    return float(np.sign(change)) if abs(change) > np.median(abs(bends)) / np.sqrt(tenth) else 0
