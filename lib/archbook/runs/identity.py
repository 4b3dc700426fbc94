"""Which rows are one run, judged from their content: copies, continuations and parallel monitors."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations, product
from math import comb
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from archbook.choices import Ledger
from archbook.runs.copies import COPY, IN_DOUBT, chance_of_agreeing
from archbook.runs.lengths import SAME_LENGTH
from archbook.runs.model import group_by
from archbook.stats.estimate import Floats
from archbook.stats.rounding import rounding_unit

_MONITOR = re.compile(r"(.*/)?\d+\.monitor\.csv")
_SINGLE_PRECISION = 1e-6
_FEWEST_IN_A_TABLE = 3
"""More distinct results than this do not all recur in another table by chance."""
_TELLING = 10_000
"""Logs that end in so many equal values are taken as equal, which saves copying long ones."""
_NEXT_POINT = 1.5
"""A log takes up where another stopped if it starts within so many of their logging intervals."""
_LOST_IN_A_CRASH = 0.1
"""Or within this share of its length, as a crash may lose the last rows."""
_FIRST_POINT = 1.05
"""A log that starts within so many of its own intervals of zero starts at the beginning."""
_MORE_TO_DO = 0.9
"""A named run was resumed only if it had stopped short of this share of the other's end."""

_Log = tuple[str, str, str | None]


@dataclass(eq=False)
class Piece:
    """What one log, or one named run in a table, holds of one curve."""

    labels: Mapping[str, str]
    """Its value in each column that tells curves apart, but for the seed."""
    seed: str | None
    name: str
    home: str
    file: str
    named: bool
    """Its rows carry the name, which a file's path would only lend them."""
    rows: np.ndarray
    budget: str = ""
    """Tells apart models of one size that were trained for different lengths."""

    @property
    def cell(self) -> tuple[str, ...]:
        """Sibling seeds share it."""
        return *self.labels.values(), self.budget

    @property
    def variant(self) -> str:
        return self.labels.get("variant", "")

    @property
    def title(self) -> str:
        """As in 'dense, size 125M, seed 1'."""
        return curve_name({**self.labels, "seed": self.seed or ""})


def curve_name(labels: Mapping[str, str]) -> str:
    parts = [value if name == "variant" else f"{name} {value}" for name, value in labels.items() if value]
    return f"'{', '.join(parts)}'" if parts else "the run"


@dataclass
class Identity:
    """The rules, over a table's x, y and time stamps."""

    x: Floats
    y: Floats
    times: Floats | None
    is_loss: bool
    has_steps: bool
    """Whether x is a count of steps, along which a lone point is a checkpoint and not a finished model."""
    ledger: Ledger

    def runs(self, pieces: Sequence[Piece]) -> list[Piece]:
        """One piece a run and slice, in the order given."""
        self._drop_copied_tables(pieces)
        cells = group_by(_left(pieces), lambda piece: piece.cell).values()
        if not any(cell[1:] for cell in cells):
            return _left(pieces)
        logs = group_by(_left(pieces), _log_of)
        values = {key: self.y[np.concatenate([piece.rows for piece in own])] for key, own in logs.items()}
        arms = group_by(values, lambda key: (key[1], logs[key][0].cell))

        @cache
        def chance(key: _Log) -> float:
            """That some other run of its arm would log the same."""
            arm = arms[key[1], logs[key][0].cell]
            siblings = (values[other] for other in arm)
            return comb(len(arm), 2) * chance_of_agreeing(values[key], siblings, is_loss=self.is_loss)

        verdicts: dict[tuple[_Log, _Log], bool] = {}
        for cell in (cell for cell in cells if len({piece.name for piece in cell}) > 1):
            self._pool_monitors(cell)
            for copy, kept in self._possible_copies(_left(cell), chance):
                pair = _log_of(copy), _log_of(kept)
                if pair not in verdicts:
                    verdicts[pair] = self._repeats(logs[pair[0]], logs[pair[1]], chance)
                if verdicts[pair] and len(copy.rows) and len(kept.rows):
                    own = copy.rows[~np.isin(self.x[copy.rows], self.x[kept.rows])]
                    self._absorb(kept, copy, own, "same_values")
            self._join(_left(cell))
        for cell in (cell for cell in cells if cell[1:]):
            for kept, *twins in group_by(
                _left(cell), lambda piece: values[_log_of(piece)][-_TELLING:].tobytes()
            ).values():
                for twin in (twin for twin in twins if _log_of(twin) != _log_of(kept)):
                    if COPY <= chance(_log_of(twin)) < IN_DOUBT:
                        self._doubt(kept, twin)
        return _left(pieces)

    def drop_closing_results(self, pieces: Sequence[Piece], stepless: np.ndarray) -> None:
        """A results.json beside a run's curve repeats a point of it, with no step."""
        for own in group_by(pieces, lambda piece: (piece.home, piece.cell)).values():
            lone = [piece for piece in own if len(piece.rows) == 1 and stepless[piece.rows[0]]]
            for result, curve in product(lone, (piece for piece in own if len(piece.rows) > 1)):
                value, points = self.y[result.rows], self.y[curve.rows]
                slack = max(_slack(value), _slack(points[-20:]))
                if len(value) and np.isclose(points, value, _SINGLE_PRECISION, slack).any():
                    self._absorb(curve, result, result.rows[:0], "same_values")

    def at_once(self, one: Piece, other: Piece) -> bool:
        """Whether the two overlap in both wall time and steps, as no resumed run does."""
        if self.times is None:
            return False
        times, steps = (
            min(axis[one.rows].max(), axis[other.rows].max())
            - max(axis[one.rows].min(), axis[other.rows].min())
            for axis in (self.times, self.x)
        )
        return bool(times > 0 and steps >= 0)

    def _absorb(self, kept: Piece, other: Piece, rows: np.ndarray, cause: str) -> None:
        self.ledger.set_aside("repeated", len(other.rows) - len(rows))
        together = np.concatenate([kept.rows, rows])
        kept.rows, other.rows = together[np.argsort(self.x[together], kind="stable")], rows[:0]
        self.ledger.note(cause, "one run", f"'{kept.name}' with '{other.name}'", arms=[kept.variant])

    def _doubt(self, kept: Piece, twin: Piece) -> None:
        named = f"{kept.title} with {twin.title if twin.seed else repr(twin.name)}"
        if (
            self.ledger.choose("copies", "separate", named, open_to=["merged"], arms=[kept.variant])
            == "merged"
        ):
            self.ledger.set_aside("repeated", len(twin.rows))
            twin.rows = twin.rows[:0]

    def _drop_copied_tables(self, pieces: Sequence[Piece]) -> None:
        """A file of several arms' results may repeat another's, though no one number in it shows that.

        An earlier export of a table that has since grown is such a file.
        """
        files = group_by(pieces, lambda piece: piece.file).values()
        tables = [own for own in files if len(files) > 1 and len({piece.variant for piece in own}) > 1]
        contents = [group_by(own, lambda p: (p.cell, p.seed, self.y[p.rows].tobytes())) for own in tables]
        holders: dict[object, list[dict[Any, list[Piece]]]] = {}
        for table in sorted(contents, key=lambda own: -sum(map(len, own.values()))):
            larger = (own for own in holders.get(next(iter(table)), ()) if _holds(own, table))
            values = {value for first, *_ in table.values() for value in self.y[first.rows[-5:]]}
            if len(values) > _FEWEST_IN_A_TABLE and (kept := next(larger, None)):
                for piece, twin in (
                    pair for key in table for pair in zip(kept[key], table[key], strict=False)
                ):
                    self._absorb(piece, twin, twin.rows[:0], "same_values")
            else:
                for key in table:
                    holders.setdefault(key, []).append(table)

    def _pool_monitors(self, cell: list[Piece]) -> None:
        monitors = (piece for piece in cell if _MONITOR.fullmatch(piece.file))
        for first, *others in group_by(monitors, lambda piece: piece.home).values():
            for other in others:
                self._absorb(first, other, other.rows, "monitors")

    def _possible_copies(
        self, cell: list[Piece], chance: Callable[[_Log], float]
    ) -> list[tuple[Piece, Piece]]:
        """Pairs that share a place or a seed, or in which some points of the first lie on the second."""
        places = group_by(cell, lambda piece: piece.home) | group_by(
            cell, lambda piece: piece.seed and (piece.seed,)
        )
        pairs = [pair for key, own in places.items() if key for pair in permutations(own, 2)]
        curves = {piece: rows for piece in cell if len(rows := piece.rows[np.isfinite(self.y[piece.rows])])}
        telling = [piece for piece in curves if chance(_log_of(piece)) < COPY]
        lasts, *earlier = (
            np.array([curves[piece][int(share * (len(curves[piece]) - 1))] for piece in telling], int)
            for share in (1, 0.5, 0.8, 0.2)
        )
        slacks = {piece: _slack(self.y[rows[-20:]]) for piece, rows in curves.items() if telling}
        their_slacks = np.array([slacks[piece] for piece in telling])
        for piece, slack in slacks.items():
            x, y, met = self.x[curves[piece]], self.y[curves[piece]], np.arange(len(telling))
            for probes in (lasts, *earlier):
                there = np.interp(self.x[probes[met]], x, y, left=np.nan, right=np.nan)
                room = _SINGLE_PRECISION * np.abs(there) + np.fmax(slack, their_slacks[met])
                near = np.abs(there - self.y[probes[met]]) <= room
                met = met[near if probes is lasts else near | ~np.isin(self.x[probes[met]], x)]
            pairs += [(telling[index], piece) for index in met]
        return [(copy, kept) for copy, kept in pairs if copy.name != kept.name and _rank(copy) > _rank(kept)]

    def _repeats(self, copy: list[Piece], kept: list[Piece], chance: Callable[[_Log], float]) -> bool:
        """Whether two logs agree wherever their steps do, in every slice, and not by chance."""
        theirs = {piece.cell: piece.rows for piece in kept}
        ours = np.concatenate([piece.rows for piece in copy])
        pairs = [np.empty((2, 0), int)]
        for piece in copy:
            rows = theirs.get(piece.cell, ours[:0])
            _, left, right = np.intersect1d(self.x[piece.rows], self.x[rows], return_indices=True)
            pairs.append(np.stack([piece.rows[left], rows[right]]))
        one, other = self.y[met := np.concatenate(pairs, axis=1)]
        one_clock = self.times is not None and np.array_equal(*self.times[met])
        beside = copy[0].home == kept[0].home and (one_clock or not self.at_once(copy[0], kept[0]))
        slack = max(map(_slack, (one, other))) if beside or len(np.unique(one)) >= 5 else 0
        agree = np.allclose(one, other, rtol=_SINGLE_PRECISION, atol=slack, equal_nan=True)
        if not (agree and len(one)):
            return False
        if beside or (copy[0].seed and copy[0].seed == kept[0].seed):
            return True
        whole = 2 * len(one) >= len(ours)
        return (chance(_log_of(copy[0])) if whole else chance_of_agreeing(one, is_loss=self.is_loss)) < COPY

    def _join(self, cell: list[Piece]) -> None:
        cell = sorted(cell, key=lambda piece: self.x[piece.rows[0]])
        origin, soonest = self.x[cell[0].rows[0]], min(self.x[piece.rows[-1]] for piece in cell)
        seeds = group_by(cell, lambda piece: piece.seed)
        for later in cell:
            start, end = self.x[later.rows[[0, -1]]]
            far = start >= soonest or start - origin > _LOST_IN_A_CRASH * (end - origin)
            nearby = cell if far and start > origin else seeds[later.seed] if later.seed else []
            if earlier := [piece for piece in _left(nearby) if self._continues(piece, later)]:
                first = max(earlier, key=lambda piece: self._likeness(piece, later))
                undone = self.x[first.rows] >= start
                first.rows = first.rows[~undone]
                self.ledger.set_aside("resumed", undone.sum())
                self._absorb(first, later, later.rows, "resumed")

    def _continues(self, first: Piece, later: Piece) -> bool:
        (begins, stops), (start, end) = (self.x[piece.rows[[0, -1]]] for piece in (first, later))
        if first.name == later.name or start <= begins or self.at_once(first, later):
            return False
        gaps = [np.median(np.diff(self.x[piece.rows])) for piece in (first, later) if len(piece.rows) > 1]
        if len(gaps) == 2 and gaps[1] > _NEXT_POINT * gaps[0] and start <= _FIRST_POINT * gaps[1]:
            return False  # a longer run, measured more rarely, at its own first measurement
        if first.named and later.named:
            # Named rows are separate models, unless whole curves show a tracker's new name for a resumed run.
            return (
                min(len(first.rows), len(later.rows)) > 2
                and start <= stops + _NEXT_POINT * min(gaps)
                and stops < _MORE_TO_DO * end
                and start > (begins + stops) / 2
            )
        alike = first.seed == later.seed and (gaps or self.has_steps)
        if alike and (first.seed or start > (begins + stops) / 2):
            return True
        if not gaps or start > stops + max(_NEXT_POINT * max(gaps), _LOST_IN_A_CRASH * end):
            return False
        further = stops < SAME_LENGTH * end or (start > (begins + stops) / 2 and SAME_LENGTH * stops <= end)
        return bool(start >= stops or (start - begins > _NEXT_POINT * max(gaps) and further))

    def _likeness(self, first: Piece, later: Piece) -> tuple[bool, bool, int, bool, float]:
        """Of several logs that it could continue, the likeliest."""
        jump = (
            np.interp(self.x[later.rows[0]], self.x[first.rows], self.y[first.rows]) - self.y[later.rows[0]]
        )
        folders = len(set(PurePosixPath(first.file).parents) & set(PurePosixPath(later.file).parents))
        return (
            first.seed == later.seed,
            first.home == later.home,
            folders,
            self.x[first.rows[-1]] < SAME_LENGTH * self.x[later.rows[-1]],  # it has something left to do
            -abs(np.nan_to_num(jump, nan=np.inf)),
        )


def _holds(whole: Mapping[Any, Sequence[Piece]], part: Mapping[Any, Sequence[Piece]]) -> bool:
    return all(len(whole.get(key, ())) >= len(own) for key, own in part.items())


def _slack(values: Floats) -> float:
    """How far rounding may have moved them: a console prints fewer digits than an event file holds."""
    return rounding_unit(values[np.isfinite(values)]) % 1 / 2


def _left(pieces: Sequence[Piece]) -> list[Piece]:
    return [piece for piece in pieces if len(piece.rows)]


def _log_of(piece: Piece) -> _Log:
    return piece.name, piece.variant, piece.seed


def _rank(piece: Piece) -> tuple[int, int]:
    """Of two copies the longer is kept, and else the first."""
    return -len(piece.rows), int(piece.rows[0])
