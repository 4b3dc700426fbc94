"""Reads each run's settings, and how much it trained, from the logs' columns that the study does not use."""

import numpy as np

from archbook.data.cells import Cells, Text
from archbook.data.model import Setting
from archbook.data.runs.pieces import Piece, Points, last_rows
from archbook.data.runs.work import work_kind
from archbook.data.sheet import PLANNED, STATE

PLAN_COLUMNS = ("planned_steps", "state")
"""Columns on how a run ended. Every study accepts them, and they can be mapped or set like its own."""


def read_settings(pieces: list[Piece], points: Points) -> None:
    """Set each piece's `settings`: the columns that are constant in it, and the peak of those to hold."""
    sheet = points.sheet
    columns = {"planned_steps": sheet[PLANNED], "state": sheet[STATE]}
    columns |= {name: points.columns.cells(name) for name in PLAN_COLUMNS if points.columns.has(name)}
    held = set(map(sheet.find, points.columns.spec.hold))
    for name in points.other_columns:
        if name not in held and not _varies_in_first_log(name, pieces[0]):
            columns.setdefault(name, sheet[name])

    # About 50 rows of a long run are enough to show whether a column is constant.
    samples = [piece.rows[:: max(1, len(piece.rows) // 50)] for piece in pieces]
    rows, lengths = np.concatenate(samples), list(map(len, samples))
    for name, cells in columns.items():
        _store(name, points.rows.aligned_column(cells, rows), pieces, lengths)
    for name in points.columns.spec.hold:
        cells = points.rows.cells.get(name) or points.rows.aligned_column(points.columns.cells(name))
        rows = np.concatenate([piece.rows for piece in pieces])
        _store(name, cells.take(rows), pieces, [len(piece.rows) for piece in pieces], peak=True)


def _varies_in_first_log(name: str, piece: Piece) -> bool:
    """A sweep may log hundreds of metrics, and this spares assembling each of them from every log."""
    first_log, origin = piece.points.sheet.head, piece.points.rows.origin
    if first_log is None or name not in first_log:
        return False
    rows = piece.rows if origin is None else origin[piece.rows]
    return first_log[name].take(rows[rows < first_log.length]).varies()


def _store(name: str, cells: Cells, pieces: list[Piece], lengths: list[int], *, peak: bool = False) -> None:
    """Give a setting to each piece that has just one value of it; or with `peak`, give each its greatest.

    `cells` has the pieces' values one after another, and `lengths` says how many are of each.
    """
    values = np.where(cells.blank, np.nan, cells.codes if isinstance(cells, Text) else cells.values)
    starts = np.cumsum([0, *lengths[:-1]])
    highest = np.fmax.reduceat(values, starts)
    has_value = ~np.isnan(highest) if peak else np.fmin.reduceat(values, starts) == highest
    for index in np.flatnonzero(has_value):
        value = cells.names[int(highest[index])] if isinstance(cells, Text) else highest[index]
        pieces[index].settings[name] = as_setting(value)


def read_work(pieces: list[Piece], points: Points) -> dict[Piece, dict[str, float]]:
    """Return each piece's last value in the columns that measure training, such as epochs or batch size."""
    work: dict[Piece, dict[str, float]] = {piece: {} for piece in pieces}
    longest = max((piece.rows for piece in pieces), key=len)
    for name in filter(work_kind, points.other_columns):
        # A running total falls only where a run resumes. One that falls often counts each iteration's share.
        sample = points.logged_numbers(name, longest[-50:])
        if (np.diff(sample[np.isfinite(sample)]) < 0).sum() <= 2:
            for piece, value in zip(pieces, points.logged_numbers(name, last_rows(pieces)), strict=True):
                if 0 < value < np.inf:
                    work[piece][name] = float(value)
    return work


def as_setting(value: float | str) -> Setting:
    """Return a number in single precision, so that "3e-4" equals 0.0003; and anything else as text."""
    try:
        number = float(value)
    except ValueError:
        return value
    return float(f"{number:.7g}") if np.isfinite(number) else str(value)
