"""Write what `archbook inspect` shows of each log: its format, runs, metrics and oddities."""

import sys
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd

from archbook.common.phrases import counted, listed
from archbook.common.terminal import escape_controls
from archbook.io import harness
from archbook.io.formats import FORMATS
from archbook.io.log import Log, as_note
from archbook.io.long_table import LongLog

_MOST_SHOWN = 30


def describe(logs: Sequence[LongLog], everything: bool = False) -> str:
    """Return a block of lines for each log. Long lists are cut short, unless `everything` is asked for."""
    limit = sys.maxsize if everything else _MOST_SHOWN
    blocks = [_describe_log(log, points, limit) for log, points in logs[:limit]]
    if hidden := [log.run for log, _ in logs[limit:]]:
        blocks.append(f"And {counted(len(hidden), 'more log')}, shown by --all: {listed(hidden, 5)}")
    return escape_controls("\n\n".join(blocks))


def _describe_log(log: Log, points: pd.DataFrame, limit: int) -> str:
    title = str(log.path)
    if len(log.files) > 1:
        title += f" and {counted(len(log.files) - 1, 'more file')}"
    runs = list(points["run"].unique()) or [log.run]
    facts = {
        "Format": f"{FORMATS[log.format]} ({log.format})",
        "Runs": f"{len(runs):,}: {listed(runs, limit)}",
        "Step": log.step_column or "none",
        "Time": log.time_column,
        "Per cent": listed(log.percent_columns, limit),
        "Other columns": listed(_other_columns(log, points), limit),
        "Metrics": f"{points['metric'].nunique():,}",
    }
    lines = [title, *(f"  {name}: {fact}" for name, fact in facts.items() if fact)]
    lines += [f"    {line}" for line in _metric_table(points, limit)]
    oddities = [as_note(note).text for note in log.notes] + _find_oddities(points)
    lines.append("  Oddities:" if oddities else "  Oddities: none")
    lines += [f"    {oddity}" for oddity in oddities]
    return "\n".join(lines)


def _other_columns(log: Log, points: pd.DataFrame) -> list[str]:
    """Describe each column that is no metric, step or run: by its value, or by how many it has."""
    described = {log.step_column, log.time_column, log.run_column, *points["metric"].cat.categories}
    if log.format == harness.RESULTS or log.points is not None:  # metrics may not be named as their columns
        described |= set(log.columns) - set(log.attributes)
    values = {name: list(log.table[name].dropna().unique()) for name in log.table if name not in described}
    values |= {name: [] if value is None else [value] for name, value in log.constants.items()}
    return [_describe_column(name, distinct) for name, distinct in values.items()]


def _describe_column(name: object, values: Sequence[str | float]) -> str:
    if len(values) != 1:
        return f"{name} ({counted(len(values), 'value')})"
    if isinstance(values[0], str):
        return f"{name} = {values[0][:40]}"
    return f"{name} = {values[0]:.12g}"


def _metric_table(points: pd.DataFrame, limit: int) -> list[str]:
    if points.empty:
        return []
    by_metric = points.groupby("metric", observed=True, sort=False)
    rows = [("metric", "points", "steps", "first", "last")]
    for metric, curve in islice(by_metric, limit):
        steps, values = curve["step"].dropna(), curve["value"]
        span = f"{steps.min():.12g} to {steps.max():.12g}" if len(steps) else "-"
        rows.append((str(metric), f"{len(curve):,}", span, f"{values.iloc[0]:.6g}", f"{values.iloc[-1]:.6g}"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if by_metric.ngroups > limit:
        lines.append(f"and {by_metric.ngroups - limit:,} more, which --all shows")
    return lines


def _find_oddities(points: pd.DataFrame) -> list[str]:
    curves = points.groupby(["run", "metric"], observed=True, sort=False)
    has_step = points["step"].notna()
    masks = {
        "NaN or infinite values": ~np.isfinite(points["value"]),
        "Points that repeat an earlier step": points.duplicated(["run", "metric", "step"]) & has_step,
        "Steps that go backwards, as when a run is resumed": curves["step"].diff() < 0,
        "Points with no step": ~has_step & bool(has_step.any()),
    }
    sentences = []
    for oddity, mask in masks.items():
        if mask.any():
            counts = points["metric"][mask].value_counts(sort=False)
            places = [f"{count:,} in {metric}" for metric, count in counts.items() if count]
            sentences.append(f"{oddity}: {listed(places, 5)}.")
    ends = points.groupby("run", observed=True, sort=False)["step"].max().dropna()
    if ends.nunique() > 1:
        sentences.append(
            f"Runs end at different steps, from {ends.min():.12g} ({ends.idxmin()}) "
            f"to {ends.max():.12g} ({ends.idxmax()})."
        )
    return sentences
