"""Stops with a question where different experiments would pass for one run, or for seeds of one model.

A sweep over learning rates, say, must not be averaged as if its runs differed only by chance. Each refusal
offers the settings that would tell the runs apart.
"""

import re
from collections.abc import Container, Iterator, Sequence

import numpy as np
import pandas as pd

from archbook.common.choices import AmbiguousInput, SpecKeys
from archbook.common.phrases import column_key, listed
from archbook.data.cells import Text
from archbook.data.model import group_by
from archbook.data.names import is_bookkeeping, is_held_out, is_hyperparameter, is_outcome, is_repeat
from archbook.data.runs.pieces import Piece, Points
from archbook.data.runs.work import work_kind
from archbook.data.schema import TableSchema
from archbook.data.slices import slice_column
from archbook.data.text import how_to_set, number, words
from archbook.io.column_types import METRIC_NAMES
from archbook.io.numbers import looks_numeric

_FEWEST_TURNS, _FAR_APART = 10, 5
"""Two jobs share a log if its last values take so many turns between two levels, which lie so many times
further apart than either wanders. Noise alone does that less than once in a million logs."""
_NUMERIC_LABELS = {"fold", "size", "params", "tokens", "setting", "k", "version", "epochs"}
_INDEX_WORDS = {"id", "idx", "index"}
_PATH_WORDS = {"checkpoint", "ckpt", "dir", "file", "folder", "name", "path"}
_MOST_OFFERED = 4
"""How many of a column's values are each offered as a filter."""

Differences = dict[str, list[str]]
"""The columns in which some runs differ, each with its values."""


def refuse_two_jobs(piece: Piece) -> None:
    """Refuse a curve that alternates between two levels. The last job to write would pass for the result."""
    points, rows = piece.points, piece.rows[-2 * _FEWEST_TURNS :]
    if len(rows) <= _FEWEST_TURNS or not points.schema.scored or "alternating" in points.decisions.stated:
        return
    y = points.y[rows]
    if not (np.isfinite(y).all() and (np.diff(points.x[rows]) > 0).all()):
        return
    low, high = sorted((y[::2], y[1::2]), key=np.min)
    wander = max(np.abs(np.diff(level)).max() for level in (low, high))
    if wander > 0 and high.min() - low.max() > _FAR_APART * wander:
        title = points.columns.title(points.schema.measured or "")
        middle = f"{(high.min() + low.max()) / 2:.3g}"
        raise AmbiguousInput(
            f"{piece.file}: the rows of {piece.title} seem to mix two jobs: {title} takes turns between "
            f"{number(low[-1])} and {number(high[-1])}. Give each job a log of its own, keep one with "
            "--where, or say that they are one with --choose alternating=one_run.",
            [*filters(title, [f">{middle}", f"<{middle}"]), {"choose": {"alternating": "one_run"}}],
        )


def refuse_mixed_rows(piece: Piece) -> None:
    """Refuse a piece that has several rows at most steps, if they differ in what looks like a setting."""
    points, steps = piece.points, pd.factorize(piece.x)[0]
    rows_at_step = np.bincount(steps)
    if (rows_at_step > 1).mean() <= 1 / 2:
        return
    differences = {}
    for name in points.other_columns:
        cells, text = points.sheet[name], points.logged(name, piece.rows).as_text()
        varies_at_a_step = pd.Series(text.codes).mask(text.blank).groupby(steps).nunique().max() > 1
        # A setting's values recur, whereas a metric differs in every row.
        recurs = isinstance(cells, Text) or len(cells.as_text().names) <= (~cells.blank).sum() / 2
        has_few_values = len(text.used()) <= rows_at_step.max()
        if varies_at_a_step and recurs and has_few_values and not is_bookkeeping(name):
            differences[name] = text.used()
    if differences:
        raise _mixed_runs_error(piece, differences)


def refuse_mixed_settings(clash: list[Piece], pieces: list[Piece]) -> None:
    """Refuse runs that have the same labels, and so would be taken as seeds, if they differ in a setting."""
    differences = {}
    for name, first in clash[0].settings.items():
        values = dict.fromkeys(piece.settings.get(name, first) for piece in clash)
        if len(values) < 2 or is_bookkeeping(name) or is_outcome(name):
            continue
        # Runs share the values of a setting, but not of an id or a metric. Rounded results may tie, though.
        by_run = {
            (piece.name, piece.variant): piece.settings[name] for piece in pieces if name in piece.settings
        }
        may_be_a_result = len(clash[0].rows) == 1 and isinstance(first, float)
        most_distinct = len(by_run) / 2 if may_be_a_result else len(by_run) - 1
        if len(set(by_run.values())) <= most_distinct:
            differences[name] = [number(value) if isinstance(value, float) else value for value in values]
    if differences:
        has_reruns = len({piece.y.tobytes() for piece in clash}) < len(clash)
        raise _mixed_runs_error(clash[0], differences, has_reruns=has_reruns)


def refuse_mixed_plans(pieces: list[Piece], points: Points) -> None:
    """Refuse to take runs as seeds where every arm was trained for the same few, very different, lengths."""
    if not (points.schema.scored and points.decisions.may_ask) or "plans" in points.decisions.stated:
        return
    arms = group_by(pieces, lambda piece: piece.condition).values()
    if len(arms) < 2:
        return
    for name in points.other_columns:
        if work_kind(name) not in ("epochs", "steps", "tokens"):
            continue
        value_sets = {frozenset(piece.settings.get(name) for piece in arm) for arm in arms}
        if len(value_sets) > 1:  # the arms differ in it
            continue
        lengths = sorted((value for value in value_sets.pop() if isinstance(value, float)), reverse=True)
        if len(lengths) < 2 or lengths[0] < 2 * lengths[-1]:
            continue
        shown = [f"{length:.15g}" for length in lengths]
        longest, *shorter = filters(name, shown)
        raise AmbiguousInput(
            f"Each arm has runs whose '{name}' is {listed(shown, 5)}, which are hardly seeds of one model.",
            [
                longest,
                *as_slices(name, points.schema, points.labels),
                *shorter,
                {"choose": {"plans": "seeds"}},
            ],
        )


# What to offer.


def filters(name: str, values: Sequence[str]) -> list[SpecKeys]:
    """Return an offer to keep each of a column's first few values."""
    return [{"where": {name: value}} for value in values[:_MOST_OFFERED]]


def as_slices(source: str, schema: TableSchema, taken: Container[str] = ()) -> list[SpecKeys]:
    """Return the offer to take the slices from `source`, if the study has a column for them not `taken`."""
    column = slice_column(schema)
    return [{"columns": {column: source}}] if column and column not in taken else []


def _mixed_runs_error(piece: Piece, differences: Differences, *, has_reruns: bool = False) -> AmbiguousInput:
    schema = piece.points.schema
    shown = listed((f"'{name}' ({listed(values, 5)})" for name, values in differences.items()), 6)
    first, first_values = next(iter(differences.items()))
    message = (
        f"{piece.file}: the rows of {piece.title} mix runs that differ in {shown}. "
        f"Keep one value with {how_to_set('where', first_values[0], first)}, or use --map to make "
        "the column the seed, the slice or part of the variant's label."
    )

    settings = {name: values for name, values in differences.items() if not _are_ids(name, values)}
    word_columns = [f"{{{name}}}" for name, values in settings.items() if _are_words(name, values)]
    offers = as_slices(" ".join(word_columns), schema) if len(word_columns) > 1 else []
    for name, values in settings.items():
        if _may_be_a_label(name, values):
            offers += [*_uses_of(name, values, schema), *as_slices(name, schema), *filters(name, values)]
    if len(settings) < len(differences) and "seed" in schema.curve:
        # Runs that differ in an id, such as a session's, may be seeds. The audit tells reruns from seeds.
        offers.insert(0 if has_reruns else len(offers), {"columns": {"seed": "run"}})
    if not settings or not offers:
        offers += filters(first, sorted(first_values))
    return AmbiguousInput(message, offers)


def _uses_of(name: str, values: list[str], schema: TableSchema) -> Iterator[SpecKeys]:
    """Yield the uses that a column's name suggests, and then the designs that could take it."""
    if column_key(name) in METRIC_NAMES:  # different metrics are not averaged as tasks are
        yield from filters(name, sorted(values, key=is_held_out, reverse=True))
    elif "fold" in name.casefold():
        yield {"pair": name}
    elif _is_a_seed(name, values):
        yield {"columns": {"seed": name}}
    axes = [column.name for column in schema.columns if column.is_axis]
    if schema.scored and is_hyperparameter(name):
        yield {"tune": [name]}
        yield {"trials": True}
    elif axes or (schema.scored and "size" in name.casefold()):
        yield {"pair": name}
    if schema.scored and all(map(looks_numeric, values)) and not _is_a_seed(name, values):
        yield {"along": [*axes, name][-2:]}


def _may_be_a_label(name: str, values: list[str]) -> bool:
    """Return whether a column could label runs. Other numbers that recur may be only rounded scores."""
    if name.casefold() in _NUMERIC_LABELS:
        return True
    if is_outcome(name):
        return False
    return not all(map(looks_numeric, values)) or is_hyperparameter(name) or _is_a_seed(name, values)


def _is_a_seed(name: str, values: list[str]) -> bool:
    """Return whether a column is named as a repeat or an index, or holds paths that differ only in digits."""
    name_words = set(words(name))
    if is_repeat(name) or name_words & _INDEX_WORDS:
        return True
    return bool(name_words & _PATH_WORDS) and len({re.sub(r"\d+", "", value) for value in values}) == 1


def _are_words(name: str, values: list[str]) -> bool:
    """Return whether a column holds text, such as the names of tasks, and is no hyperparameter or seed."""
    return not (all(map(looks_numeric, values)) or is_hyperparameter(name) or _is_a_seed(name, values))


def _are_ids(name: str, values: list[str]) -> bool:
    """Return whether the values are hexadecimal ids. Some of those pass for numbers, as 7e21 does."""
    is_hex = all(re.fullmatch(r"(?=.*\d)[0-9a-f]{4,}", value) or looks_numeric(value) for value in values)
    return is_hex and _are_words(name, values)
