"""Merges the pieces that are one run, so that no run is counted as several seeds.

That is judged from what the pieces hold, and not from their names. They may be copies (`duplicates.py`),
the parts of a resumed run, or the logs of one run's parallel environments.
"""

import re
from itertools import pairwise
from pathlib import PurePosixPath

import numpy as np

from archbook.data.model import group_by
from archbook.data.runs import duplicates
from archbook.data.runs.lengths import NEARLY_AS_LONG, SAME_LENGTH
from archbook.data.runs.pieces import Piece, Points, remaining
from archbook.data.slices import slice_column

_MONITOR = re.compile(r"(.*/)?\d+\.monitor\.csv")
_NEXT_POINT = 1.5
"""A log goes on from another if it starts within so many logging intervals of that one's end."""
_LOST_IN_A_CRASH = 0.1
"""Or within this share of its own length, since a crash may lose the last rows."""
_FIRST_POINT = 1.05
"""A log that starts within so many of its own intervals of zero starts at the beginning."""


def merge_into_runs(pieces: list[Piece], points: Points) -> list[Piece]:
    """Return one piece for each run and slice, in the order given."""
    _drop_slices_that_are_parts(pieces, points)
    duplicates.drop_repeated_results(pieces, points)
    duplicates.drop_copied_tables(remaining(pieces))

    # Only pieces with the same labels, but for their seeds, can be one run.
    logs = duplicates.whole_logs(remaining(pieces))
    for siblings in group_by(remaining(pieces), lambda piece: piece.condition).values():
        if len({piece.name for piece in siblings}) > 1:
            _pool_monitors(siblings)
            duplicates.merge_copies(remaining(siblings), logs)
            _join_resumed(remaining(siblings))
        duplicates.record_possible_copies(remaining(siblings), logs)
    return remaining(pieces)


def _drop_slices_that_are_parts(pieces: list[Piece], points: Points) -> None:
    """Remove the column of slices if it only names files, such as part1 and part2, that form one curve."""
    column = slice_column(points.schema) or ""
    if column not in points.labels or not all(piece.labels[column] in piece.file for piece in pieces):
        return
    runs = group_by(pieces, lambda piece: (piece.seed, piece.labels_without(column))).values()
    runs_in_parts = [parts for parts in runs if len(parts) > 1]
    if not runs_in_parts or not all(map(_form_one_curve, runs_in_parts)):
        return
    if points.decisions.choose("parts", "joined", *points.labels[column].as_text().used()) == "joined":
        del points.labels[column], points.rows.cells[column]
        for piece in pieces:
            piece.labels.pop(column, None)


def _form_one_curve(parts: list[Piece]) -> bool:
    """Return whether each part starts at the step, and near the value, at which the one before it ends."""
    values = np.concatenate([piece.y for piece in parts])
    extent = np.fmax.reduce(values) - np.fmin.reduce(values)
    for earlier, later in pairwise(sorted(parts, key=lambda piece: piece.start)):
        interval = _interval(earlier)
        goes_on = interval > 0 and later.end > earlier.end and _follows(later, earlier, interval)
        # Tasks that are learnt in turn follow each other too, but the score then starts afresh.
        if not goes_on or _jump(earlier, later) > extent / 2:
            return False
    return True


def _pool_monitors(siblings: list[Piece]) -> None:
    """Merge the files that Stable-Baselines writes for each of a run's parallel environments."""
    monitors = (piece for piece in siblings if _MONITOR.fullmatch(piece.file))
    for first, *others in group_by(monitors, lambda piece: piece.folder).values():
        for other in others:
            first.absorb(other, "monitors")


def _join_resumed(siblings: list[Piece]) -> None:
    """Join each piece to the one that it continues, if any. Where the two overlap, the later rows win."""
    siblings = sorted(siblings, key=lambda piece: piece.start)
    first_start, first_end = siblings[0].start, min(piece.end for piece in siblings)
    by_seed = group_by(siblings, lambda piece: piece.seed)
    for later in siblings:
        delay = later.start - first_start
        if delay > 0 and (later.start >= first_end or delay > _LOST_IN_A_CRASH * (later.end - first_start)):
            candidates = siblings
        elif later.seed:
            candidates = by_seed[later.seed]
        else:
            continue
        candidates = [piece for piece in remaining(candidates) if _continues(later, piece)]
        if candidates:
            earlier = max(candidates, key=lambda piece: _fit(piece, later))
            earlier.drop(earlier.x >= later.start, "resumed")
            earlier.absorb(later, "resumed")


def _continues(later: Piece, earlier: Piece) -> bool:
    """Return whether `later` could be the same run as `earlier`, resumed."""
    if earlier.name == later.name or later.start <= earlier.start or earlier.ran_at_once(later):
        return False
    before, after = _interval(earlier), _interval(later)
    if after > _NEXT_POINT * before and later.start <= _FIRST_POINT * after:
        return False  # it starts late only because it logs more rarely
    if earlier.named and later.named:
        # Rows with different names are separate models, unless whole curves show that a tracker renamed one.
        are_curves = min(len(earlier.rows), len(later.rows)) > 2
        was_unfinished = earlier.end < NEARLY_AS_LONG * later.end
        return are_curves and was_unfinished and _follows(later, earlier, min(before, after))

    has_same_seed = earlier.seed == later.seed
    interval = np.fmax(before, after)
    if np.isnan(interval):  # two lone points are checkpoints if x counts steps, but otherwise finished models
        return has_same_seed and later.points.axis == "step"
    starts_in_second_half = 2 * later.start > earlier.start + earlier.end
    if has_same_seed and (earlier.seed or starts_in_second_half):
        return True
    if later.start >= earlier.end:
        return later.start <= earlier.end + max(_NEXT_POINT * interval, _LOST_IN_A_CRASH * later.end)
    # It may start from one of the other's checkpoints.
    goes_further = earlier.end < SAME_LENGTH * later.end
    redoes_the_end = starts_in_second_half and later.end >= SAME_LENGTH * earlier.end
    return later.start - earlier.start > _NEXT_POINT * interval and (goes_further or redoes_the_end)


def _fit(earlier: Piece, later: Piece) -> tuple:
    """Return a sort key that is greatest for the piece that `later` most likely continues."""
    shared_folders = set(PurePosixPath(earlier.file).parents) & set(PurePosixPath(later.file).parents)
    return (
        earlier.seed == later.seed,
        earlier.folder == later.folder,
        len(shared_folders),
        earlier.end < SAME_LENGTH * later.end,
        -np.nan_to_num(_jump(earlier, later), nan=np.inf),
    )


def _interval(piece: Piece) -> float:
    """Return the usual distance between its points, or NaN if it has only one."""
    return np.median(np.diff(piece.x)) if len(piece.rows) > 1 else np.nan


def _follows(later: Piece, earlier: Piece, interval: float) -> bool:
    """Return whether `later` starts in the second half of `earlier`, or at the next point after it."""
    return (earlier.start + earlier.end) / 2 < later.start <= earlier.end + _NEXT_POINT * interval


def _jump(earlier: Piece, later: Piece) -> float:
    """Return how far the first value of `later` lies from the curve of `earlier`."""
    return abs(later.y[0] - np.interp(later.start, earlier.x, earlier.y))
