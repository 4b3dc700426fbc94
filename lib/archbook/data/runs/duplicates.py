"""Finds logs that repeat each other, as the console output and the event file of one run do."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations, product
from math import comb

import numpy as np

from archbook.data.model import group_by
from archbook.data.runs.coincidence import COPY, IN_DOUBT, chance_of_agreeing
from archbook.data.runs.pieces import Piece, Points, remaining
from archbook.stats.rounding import rounding_unit

_SINGLE_PRECISION = 1e-6
_FEWEST_IN_A_TABLE = 3
"""More distinct results than this do not all recur in another table by chance."""
_FEWEST_TO_ROUND = 5
"""With fewer distinct values, logs in different folders must agree exactly, and not just to their digits."""
_ENOUGH_VALUES = 10_000
"""Logs that end in so many equal values are taken as equal, which saves copying long ones."""


def drop_repeated_results(pieces: list[Piece], points: Points) -> None:
    """Merge a result with no step, as in a results.json, into the curve beside it that has the same value."""
    if points.axis != "step" or "step" not in points.rows.cells:
        return
    has_no_step = points.rows.cells["step"].blank
    for together in group_by(pieces, lambda piece: (piece.folder, piece.condition)).values():
        results = [piece for piece in together if len(piece.rows) == 1 and has_no_step[piece.rows[0]]]
        curves = [piece for piece in together if len(piece.rows) > 1]
        for result, curve in product(results, curves):
            if len(result.rows):
                tolerance = _rounding_error(result.y, curve.y[-20:])
                if np.isclose(curve.y, result.y, _SINGLE_PRECISION, tolerance).any():
                    _drop_as_repeated(result)
                    curve.absorb(result, "same_values")


def drop_copied_tables(pieces: list[Piece]) -> None:
    """Merge a file of several arms' results into another that holds all of them, such as a later export.

    No one number in such a file need show that it is a copy, but all of them together do.
    """
    files = group_by(pieces, lambda piece: piece.file).values()
    tables = [file for file in files if len({piece.variant for piece in file}) > 1]
    if len(tables) < 2:
        return
    tables_holding = defaultdict[tuple, list](list)
    for file in sorted(tables, key=len, reverse=True):
        table = group_by(file, lambda piece: (piece.condition, piece.seed, piece.y.tobytes()))
        originals = [
            other
            for other in tables_holding[next(iter(table))]
            if all(len(other.get(key, ())) >= len(copies) for key, copies in table.items())
        ]
        if originals and len({value for piece in file for value in piece.y[-5:]}) > _FEWEST_IN_A_TABLE:
            for key, copies in table.items():
                for kept, copy in zip(originals[0][key], copies, strict=False):
                    _drop_as_repeated(copy)
                    kept.absorb(copy, "same_values")
        else:
            for key in table:
                tables_holding[key].append(table)


@dataclass(eq=False)
class WholeLog:
    """A run's log in all its slices, since a copy repeats every slice and a coincidence does not."""

    pieces: list[Piece]
    """One for each slice. They gain or lose rows as logs are merged."""
    values: np.ndarray
    """Its values in all of them, from before any was merged."""
    siblings: list["WholeLog"]
    """The logs of all the seeds of its arm, itself among them."""
    is_copy_of: dict["WholeLog", bool] = field(default_factory=dict)
    """The answers of `_is_copy` so far, which hold for each of its slices."""

    @cached_property
    def ending(self) -> bytes:
        return self.values[-_ENOUGH_VALUES:].tobytes()

    @cached_property
    def chance(self) -> float:
        """The chance that some pair of its siblings would agree on values like its own."""
        sibling_values = (log.values for log in self.siblings)
        is_loss = self.pieces[0].points.metric.is_loss
        return comb(len(self.siblings), 2) * chance_of_agreeing(self.values, sibling_values, is_loss=is_loss)


def whole_logs(pieces: list[Piece]) -> dict[Piece, WholeLog]:
    """Return the log of each piece."""
    logs: dict[Piece, WholeLog] = {}
    by_condition = defaultdict[tuple, list](list)
    for slices in group_by(pieces, lambda piece: piece.run_key).values():
        # A lone curve may be long, and is not copied.
        values = slices[0].y if len(slices) == 1 else np.concatenate([piece.y for piece in slices])
        log = WholeLog(slices, values, siblings=by_condition[slices[0].condition])
        log.siblings.append(log)
        logs |= dict.fromkeys(slices, log)
    return logs


def merge_copies(siblings: list[Piece], logs: dict[Piece, WholeLog]) -> None:
    """Merge each copy into its original: the longer of the two, or else the first."""
    by_folder = group_by((piece for piece in siblings if piece.folder), lambda piece: piece.folder)
    by_seed = group_by((piece for piece in siblings if piece.seed), lambda piece: piece.seed)
    pairs = [pair for pieces in (*by_folder.values(), *by_seed.values()) for pair in permutations(pieces, 2)]
    pairs += _pairs_that_look_alike([piece for piece in siblings if logs[piece].chance < COPY], siblings)
    rank = {piece: (len(piece.rows), -piece.rows[0]) for piece in siblings}
    for copy, kept in pairs:
        if copy.name != kept.name and rank[copy] < rank[kept] and len(copy.rows) and len(kept.rows):
            answers = logs[copy].is_copy_of
            if logs[kept] not in answers:
                answers[logs[kept]] = _is_copy(logs[copy], logs[kept])
            if answers[logs[kept]]:
                copy.drop(np.isin(copy.x, kept.x), "repeated")
                kept.absorb(copy, "same_values")  # with any steps that only the copy has


def record_possible_copies(siblings: list[Piece], logs: dict[Piece, WholeLog]) -> None:
    """Record an open choice, `copies`, for logs that agree exactly but just might do so by chance."""
    for kept, *twins in group_by(siblings, lambda piece: logs[piece].ending).values():
        for twin in twins:
            if logs[twin] is not logs[kept] and COPY <= logs[twin].chance < IN_DOUBT:
                pair = f"{kept.title} with {twin.title if twin.seed else repr(twin.name)}"
                reading = kept.points.decisions.choose(
                    "copies", "separate", pair, open_to=["merged"], arms=[kept.variant]
                )
                if reading == "merged":
                    _drop_as_repeated(twin)


def _drop_as_repeated(piece: Piece) -> None:
    piece.drop(np.ones(len(piece.rows), bool), "repeated")


def _pairs_that_look_alike(suspects: list[Piece], siblings: list[Piece]) -> list[tuple[Piece, Piece]]:
    """Return each suspect with each sibling on whose curve four of its points lie.

    This is a quick filter, since comparing every pair of a thousand seeds in full would be slow.
    """
    x, y = siblings[0].points.x, siblings[0].points.y
    finite_rows = {piece: piece.rows[np.isfinite(piece.y)] for piece in siblings}
    curves = {piece: rows for piece, rows in finite_rows.items() if len(rows)}
    suspects = [piece for piece in suspects if piece in curves]
    if not suspects:
        return []
    errors = {piece: _rounding_error(y[rows[-20:]]) for piece, rows in curves.items()}
    suspect_errors = np.array([errors[piece] for piece in suspects])
    shares = np.array([1, 0.5, 0.8, 0.2])
    probes = np.array([curves[piece][(shares * (len(curves[piece]) - 1)).astype(int)] for piece in suspects])

    pairs = []
    for piece, rows in curves.items():
        matching = np.arange(len(suspects))
        for share, column in zip(shares, probes.T, strict=True):
            probe = column[matching]
            expected = np.interp(x[probe], x[rows], y[rows], left=np.nan, right=np.nan)
            rounding = np.fmax(errors[piece], suspect_errors[matching])
            is_near = abs(expected - y[probe]) <= _SINGLE_PRECISION * abs(expected) + rounding
            if share < 1:  # an earlier point may be at a step that this piece did not log
                is_near |= ~np.isin(x[probe], x[rows])
            matching = matching[is_near]
        pairs += [(suspects[index], piece) for index in matching]
    return pairs


def _is_copy(copy_log: WholeLog, kept_log: WholeLog) -> bool:
    """Return whether two logs agree at every step that they share, in every slice, and not by chance."""
    copies = remaining(copy_log.pieces)
    originals = {piece.condition: piece for piece in remaining(kept_log.pieces)}
    copy, kept = copies[0], remaining(kept_log.pieces)[0]
    shared = []
    for piece in copies:
        if original := originals.get(piece.condition):
            _, in_copy, in_kept = np.intersect1d(piece.x, original.x, return_indices=True)
            shared.append([piece.rows[in_copy], original.rows[in_kept]])
    rows = np.hstack(shared)  # the copy's rows, and below them the original's at the same steps
    if not rows.size:
        return False

    values, kept_values = copy.points.y[rows]
    have_same_times = np.array_equal(*copy.points.times[rows])
    in_one_runs_folder = copy.folder == kept.folder and (have_same_times or not copy.ran_at_once(kept))
    may_be_rounded = in_one_runs_folder or len(np.unique(values)) >= _FEWEST_TO_ROUND
    tolerance = _rounding_error(values, kept_values) if may_be_rounded else 0
    if not np.allclose(values, kept_values, _SINGLE_PRECISION, tolerance, equal_nan=True):
        return False
    if in_one_runs_folder or (copy.seed and copy.seed == kept.seed):
        return True
    if 2 * len(values) >= sum(len(piece.rows) for piece in copies):
        return copy_log.chance < COPY
    return chance_of_agreeing(values, is_loss=copy.points.metric.is_loss) < COPY


def _rounding_error(*series: np.ndarray) -> float:
    """Return how far rounding may have moved the coarsest of some series. Whole numbers count as exact."""
    return max(rounding_unit(values[np.isfinite(values)]) % 1 / 2 for values in series)
