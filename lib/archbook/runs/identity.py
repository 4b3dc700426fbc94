"""Which rows are one run, judged from their content: copies, continuations and parallel monitors."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import PurePosixPath

import numpy as np

from archbook.notes import Note, Notes
from archbook.runs.model import group_by
from archbook.stats.estimate import Floats
from archbook.stats.rounding import is_ratio, rounding_unit

_MONITOR = re.compile(r"(.*/)?\d+\.monitor\.csv")
_SINGLE_PRECISION = 1e-6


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
    def title(self) -> str:
        """As in 'dense, size 125M, seed 1'."""
        return curve_name({**self.labels, "seed": self.seed or ""})


def curve_name(labels: Mapping[str, str]) -> str:
    parts = [value if name == "variant" else f"{name} {value}" for name, value in labels.items() if value]
    return f"'{', '.join(parts)}'" if parts else "the run"


def beyond_chance(values: Floats, is_loss: bool) -> bool:
    """Whether two independent runs could hardly share all these values."""
    distinct = np.unique(values[np.isfinite(values)]).tolist()
    if len(distinct) >= 3:
        return len(values) >= 5 or not all(is_ratio(value, 100) for value in distinct)
    if is_loss:
        return any(
            float(f"{value:.6g}") != float(f"{value:.7g}") or _is_unrounded(value) for value in distinct
        )
    return any(_is_unrounded(value) and float(np.float32(value)) != value for value in distinct)


def _is_unrounded(value: float) -> bool:
    return float(f"{value:.11g}") != float(f"{value:.14g}") and not is_ratio(value, 100_000, 1e-14)


@dataclass
class Identity:
    """The rules, over a table's x, y and time stamps."""

    x: Floats
    y: Floats
    times: Floats | None
    is_loss: bool
    has_steps: bool
    """Whether x is a count of steps, along which a lone point is a checkpoint and not a finished model."""
    notes: Notes

    def runs(self, pieces: Sequence[Piece]) -> list[Piece]:
        """One piece a run and slice, in the order given."""
        cells = [
            cell for cell in group_by(pieces, lambda p: p.cell).values() if len({p.name for p in cell}) > 1
        ]
        logs = group_by(pieces, _log_of)
        verdicts: dict[tuple[object, object], bool] = {}
        for cell in cells:
            self._pool_monitors(cell)
            for copy, kept in self._possible_copies(_left(cell)):
                pair = _log_of(copy), _log_of(kept)
                if pair not in verdicts:
                    verdicts[pair] = self._repeats(logs[pair[0]], logs[pair[1]])
                if verdicts[pair] and len(copy.rows) and len(kept.rows):
                    own = copy.rows[~np.isin(self.x[copy.rows], self.x[kept.rows])]
                    self._absorb(kept, copy, own, "Logs that repeat each other's values count as one run")
            self._join(_left(cell))
        return _left(pieces)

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

    def _absorb(self, kept: Piece, other: Piece, rows: np.ndarray, rule: str) -> None:
        together = np.concatenate([kept.rows, rows])
        kept.rows, other.rows = together[np.argsort(self.x[together], kind="stable")], rows[:0]
        self.notes.append(Note("changed", rule, f"'{kept.name}' with '{other.name}'"))

    def _pool_monitors(self, cell: list[Piece]) -> None:
        monitors = (piece for piece in cell if _MONITOR.fullmatch(piece.file))
        for first, *others in group_by(monitors, lambda piece: piece.home).values():
            for other in others:
                self._absorb(first, other, other.rows, "Monitors of parallel environments count as one run")

    def _possible_copies(self, cell: list[Piece]) -> list[tuple[Piece, Piece]]:
        """Pairs that share a place, or in which the first's last value is on the second's curve."""
        curves = [piece.rows[np.isfinite(self.y[piece.rows])] for piece in cell]
        lasts = np.array(
            [rows[-1] if len(rows) else piece.rows[-1] for piece, rows in zip(cell, curves, strict=True)]
        )
        slacks = np.array([_slack(self.y[rows[-20:]]) for rows in curves])
        pairs = [pair for home in group_by(cell, lambda p: p.home).values() for pair in permutations(home, 2)]
        for piece, rows, slack in zip(cell, curves, slacks, strict=True):
            if len(rows):
                there = np.interp(self.x[lasts], self.x[rows], self.y[rows], left=np.nan, right=np.nan)
                met = np.abs(there - self.y[lasts]) <= _SINGLE_PRECISION * np.abs(there) + np.fmax(
                    slack, slacks
                )
                pairs += [(cell[index], piece) for index in np.flatnonzero(met)]
        return [(copy, kept) for copy, kept in pairs if copy.name != kept.name and _rank(copy) > _rank(kept)]

    def _repeats(self, copy: list[Piece], kept: list[Piece]) -> bool:
        """Whether two logs agree wherever their steps do, in every slice, and not by chance."""
        theirs = {piece.cell: piece.rows for piece in kept}
        ours = np.concatenate([piece.rows for piece in copy])
        pairs = [np.empty((2, 0), int)]
        for piece in copy:
            rows = theirs.get(piece.cell, ours[:0])
            _, left, right = np.intersect1d(self.x[piece.rows], self.x[rows], return_indices=True)
            pairs.append(np.stack([piece.rows[left], rows[right]]))
        one, other = self.y[np.concatenate(pairs, axis=1)]
        beside = copy[0].home == kept[0].home and not self.at_once(copy[0], kept[0])
        slack = max(map(_slack, (one, other))) if beside or len(np.unique(one)) >= 5 else 0
        agree = np.allclose(one, other, rtol=_SINGLE_PRECISION, atol=slack, equal_nan=True)
        telling = beside or len(np.unique(one)) >= 3 or beyond_chance(one, self.is_loss)
        return agree and len(one) > 0 and telling

    def _join(self, cell: list[Piece]) -> None:
        cell = sorted(cell, key=lambda piece: self.x[piece.rows[0]])
        origin, soonest = self.x[cell[0].rows[0]], min(self.x[piece.rows[-1]] for piece in cell)
        seeds = group_by(cell, lambda piece: piece.seed)
        for later in cell:
            start, end = self.x[later.rows[[0, -1]]]
            far = start >= soonest or start - origin > (end - origin) / 10
            nearby = cell if far and start > origin else seeds[later.seed] if later.seed else []
            if earlier := [piece for piece in _left(nearby) if self._continues(piece, later)]:
                first = max(earlier, key=lambda piece: self._likeness(piece, later))
                undone = self.x[first.rows] >= start
                first.rows = first.rows[~undone]
                rule = "A log that goes on where another left off was joined to it, and its rows win"
                self._absorb(first, later, later.rows, rule)

    def _continues(self, first: Piece, later: Piece) -> bool:
        (begins, stops), (start, end) = (self.x[piece.rows[[0, -1]]] for piece in (first, later))
        if first.name == later.name or start <= begins or self.at_once(first, later):
            return False
        gaps = [np.median(np.diff(self.x[piece.rows])) for piece in (first, later) if len(piece.rows) > 1]
        if len(gaps) == 2 and gaps[1] > 1.5 * gaps[0] and start <= 1.05 * gaps[1]:
            return False  # a longer run, measured more rarely, at its own first measurement
        if first.named and later.named:
            # Named rows are separate models, unless whole curves show a tracker's new name for a resumed run.
            return (
                min(len(first.rows), len(later.rows)) > 2
                and start <= stops + 1.5 * min(gaps)
                and stops < 0.9 * end
                and start > (begins + stops) / 2
            )
        alike = first.seed == later.seed and (gaps or self.has_steps)
        if alike and (first.seed or start > (begins + stops) / 2):
            return True
        if not gaps or start > stops + max(1.5 * max(gaps), end / 10):  # a crash may lose the last rows
            return False
        further = stops < 0.99 * end or (start > (begins + stops) / 2 and 0.99 * stops <= end)
        return bool(start >= stops or (start - begins > 1.5 * max(gaps) and further))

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
            self.x[first.rows[-1]] < 0.99 * self.x[later.rows[-1]],  # it has something left to do
            -abs(np.nan_to_num(jump, nan=np.inf)),
        )


def _slack(values: Floats) -> float:
    """How far rounding may have moved them: a console prints fewer digits than an event file holds."""
    return rounding_unit(values[np.isfinite(values)]) % 1 / 2


def _left(pieces: Sequence[Piece]) -> list[Piece]:
    return [piece for piece in pieces if len(piece.rows)]


def _log_of(piece: Piece) -> tuple[str, str | None, str | None]:
    return piece.name, piece.labels.get("variant"), piece.seed


def _rank(piece: Piece) -> tuple[int, int]:
    """Of two copies the longer is kept, and else the first."""
    return -len(piece.rows), int(piece.rows[0])
