"""Splits a table into pieces, and puts the rows of each in order of x, without those that a restart undid.

Rows with the same labels in one log are usually a curve. But they may be several values at one step, which
are averaged, or the final results of separate seeds, which are split into a piece each.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.common.notes import Note
from archbook.common.phrases import counted
from archbook.data.cells import Numbers
from archbook.data.runs.coincidence import is_unrounded
from archbook.data.runs.mixed_runs import refuse_mixed_rows, refuse_two_jobs
from archbook.data.runs.pieces import Piece, Points, make_pieces
from archbook.data.sheet import STEP
from archbook.data.text import number

_SMOOTH = 0.6
"""The greatest `_roughness` of a curve. Values in no order have a roughness of 1."""
_SURELY = 3.3
"""In standard errors. Values in no order are so much smoother than usual one time in 2,000."""
_REASONS = {
    "repeated": "Left out rows that repeat earlier ones exactly",
    "resumed": "Where a run was resumed, the later rows win. Left out",
    "stray": "Left out rows at an earlier step, from which training did not go on",
}


def ordered_pieces(points: Points) -> list[Piece]:
    """Return a piece for each curve in each log, with its rows in order of x."""
    curves = make_pieces(points, points.curves)
    stepless = [piece for piece in curves if len(piece.rows) > 1 and piece.end == 0 and not piece.x.any()]
    if stepless and points.axis == "step":
        _number_stepless_rows(stepless, points)
    pieces = []
    for piece in curves:
        refuse_two_jobs(piece)
        x = piece.x
        if not (x[1:] > x[:-1]).all():
            refuse_mixed_rows(piece)
            if STEP not in points.sheet and points.axis != "step" and np.ptp(x) == 0:
                pieces += _one_piece_a_result(piece)
                continue
            _sort_curve(piece)
        pieces.append(piece)
    return pieces


def _number_stepless_rows(pieces: list[Piece], points: Points) -> None:
    """Number the values that a tracker put all at step 0, if they look like epochs and not folds."""
    roughness = np.median([_roughness(piece.y) for piece in pieces])
    # Runs share their folds, so several runs are no more evidence than the longest.
    if (1 - roughness) * np.sqrt(max(len(piece.rows) for piece in pieces)) > _SURELY:
        usual, other_readings = "curve", []
    elif roughness <= _SMOOTH:
        usual, other_readings = "curve", ["averaged"]
    else:
        usual, other_readings = "averaged", ["curve"]
    arms = [piece.variant for piece in pieces]
    if points.decisions.choose("stepless", usual, open_to=other_readings, arms=arms) == "curve":
        points.x = points.steps = points.x.copy()
        for piece in pieces:
            points.x[piece.rows] = np.arange(len(piece.rows))
        cells = points.rows.cells
        if "step" in cells:
            cells["step"] = Numbers(points.x, cells["step"].blank)


def _roughness(values: np.ndarray) -> float:
    """Return how far neighbours lie apart, relative to any two values: half of von Neumann's ratio."""
    values = values[np.isfinite(values)]
    if len(set(values)) < 2:
        return 0
    return np.mean(np.diff(values) ** 2) / (2 * values.var(ddof=1))


def _one_piece_a_result(piece: Piece) -> list[Piece]:
    """Split final results that have the same labels into separate runs, less any that were entered twice."""
    y = piece.y
    half = len(y) // 2
    repeated = pd.Series(y).duplicated().to_numpy() & ~np.isnan(y)
    is_one_run = piece.seed or (piece.named and piece.name != piece.variant)
    is_pasted_twice = len(np.unique(y)) > 2 and np.array_equal(y[:half], y[half:], equal_nan=True)
    if not (is_one_run or is_pasted_twice):  # then two seeds may have tied
        ties = np.unique(y[repeated & np.isfinite(y)]).tolist()
        repeated &= np.isin(y, [tie for tie in ties if is_unrounded(tie, piece.points.metric.is_loss)])
    _leave_out(piece, repeated, "repeated")
    if len(piece.rows) > 1 and (piece.seed or "seed" not in piece.points.schema.curve):
        raise InputError(
            f"{piece.file}: {piece.title} has {len(piece.rows)} different results. "
            "Give each run its own seed, or keep one."
        )
    return [replace(piece, rows=row) for row in piece.rows[:, None]]


def _sort_curve(piece: Piece) -> None:
    """Sort by x, and leave out the rows that are no part of the final run. A step may keep several values."""
    points = piece.points
    _leave_out(piece, _repeated(piece.x, piece.y), "repeated")
    has_times = not np.isnan(points.times[piece.rows]).any()
    if has_times:
        piece.sort_by(points.times)
    for reason, find in (("stray", _stray), ("resumed", _undone_by_restart)):
        moves = np.diff(piece.x)
        # A shuffled table falls about as often as it rises, whereas a resumed run seldom falls.
        mostly_rises = (moves > 0).sum() >= 2 * (moves < 0).sum()
        # Without time stamps, only a step that is logged again later shows that training went back.
        if mostly_rises and (has_times or len(np.unique(piece.x)) <= np.count_nonzero(moves)):
            _leave_out(piece, find(piece.x), reason)
    piece.sort_by(points.x)
    if (np.diff(piece.x) == 0).any():
        points.decisions.note("one_step", "averaged", piece.title, arms=[piece.variant])


def _repeated(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that only repeat earlier ones, and would pass for a restart or an episode."""
    is_duplicate = pd.DataFrame({"x": x, "y": y}).duplicated().to_numpy()
    moves = np.diff(x, prepend=-np.inf)
    stretch = np.cumsum(moves < 0)  # a new one starts wherever x falls
    repeated = ~np.isin(stretch, stretch[~is_duplicate])
    # Episodes that end at one step may well have the same return. But then many steps have several rows.
    same_step = moves == 0
    if same_step[1:].mean() < 1 / 4 and is_duplicate[same_step].all():
        return repeated | same_step
    return repeated


def _stray(x: np.ndarray) -> np.ndarray:
    """Return a mask of the rows at one earlier step, after which the log ends or goes on as before."""
    starts_a_step = np.append(True, np.diff(x) != 0)
    steps = x[starts_a_step]
    before, after = np.append(-np.inf, steps[:-1]), np.append(steps[1:], np.inf)
    is_stray = (steps < before) & (after > before)
    return is_stray[np.cumsum(starts_a_step) - 1]


def _undone_by_restart(x: np.ndarray) -> np.ndarray:
    """Return a mask of the rows at or past a step to which training later went back."""
    goes_back_to = np.append(np.where(np.diff(x) < 0, x[1:], np.inf), np.inf)
    earliest_later_restart = np.minimum.accumulate(goes_back_to[::-1])[::-1]
    return x >= earliest_later_restart


def _leave_out(piece: Piece, unwanted: np.ndarray, reason: str) -> None:
    """Drop the rows of a mask, with a note that says why."""
    if not unwanted.any():
        return
    detail = counted(unwanted.sum(), "row")
    if piece.points.steps is not None:
        steps = piece.points.steps[piece.rows[unwanted]]
        first, last = number(steps.min()), number(steps.max())
        detail += f", at step {first}"
        if last != first:
            detail += f" to {last}"
    piece.points.decisions.notes.append(Note("dropped", _REASONS[reason], f"{piece.title} ({detail})"))
    piece.drop(unwanted, reason)
