"""`Piece`: the rows of one curve in one log. Pieces are merged until each is a whole run, in one slice."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from archbook.data.model import Setting
from archbook.data.rows import as_slice
from archbook.data.runs.points import Points
from archbook.data.sheet import FILE, HOME, NAMED, RUN


@dataclass(eq=False)
class Piece:
    """Some rows of the table that have the same labels, and come from the same log."""

    points: Points
    """The whole table."""
    rows: np.ndarray
    """Its positions in the table. A piece that was merged into another has none left."""
    labels: dict[str, str]
    """Its value in each column that tells curves apart, but for the seed."""
    seed: str | None
    name: str
    """The name of its log; or of its run, where a table names its runs."""
    folder: str
    """The folder of its run, which other logs of that run share."""
    file: str
    named: bool
    """Whether `name` is from a column of the log, and not from its path."""
    budget: str = ""
    """A label that tells apart models of one size that were trained for different lengths."""
    settings: dict[str, Setting] = field(default_factory=dict, init=False)
    """The other columns that are constant in it, once `read_settings` has been called."""

    @property
    def x(self) -> np.ndarray:
        return self.points.x[as_slice(self.rows)]

    @property
    def y(self) -> np.ndarray:
        return self.points.y[as_slice(self.rows)]

    @property
    def start(self) -> float:
        return self.points.x[self.rows[0]]

    @property
    def end(self) -> float:
        return self.points.x[self.rows[-1]]

    @property
    def variant(self) -> str:
        return self.labels.get("variant", "")

    @property
    def condition(self) -> tuple[str, ...]:
        """What it shares with its sibling seeds: its labels and its budget."""
        return *self.labels.values(), self.budget

    @property
    def run_key(self) -> tuple:
        """What it shares with the same run's pieces in other slices."""
        return self.name, self.variant, self.seed

    @property
    def title(self) -> str:
        """What messages call it, as in 'dense, size 125M, seed 1'."""
        return curve_name({**self.labels, "seed": self.seed or ""})

    def sort_by(self, column: np.ndarray) -> None:
        """Put its rows in order of one of the table's columns."""
        self.rows = self.rows[np.argsort(column[self.rows], kind="stable")]

    def drop(self, unwanted: np.ndarray, reason: str) -> None:
        """Leave out the rows of a mask, and count them as set aside for this reason."""
        self.points.decisions.set_aside(reason, unwanted.sum())
        self.rows = self.rows[~unwanted]

    def absorb(self, other: "Piece", cause: str) -> None:
        """Take all the rows of another piece, and record by the name `cause` that the two are one run."""
        self.rows, other.rows = np.append(self.rows, other.rows), other.rows[:0]
        self.sort_by(self.points.x)
        self.points.decisions.note(
            cause, "one run", f"'{self.name}' with '{other.name}'", arms=[self.variant]
        )

    def ran_at_once(self, other: "Piece") -> bool:
        """Return whether two pieces overlap in both wall time and steps, as no parts of one run can."""
        first, second = self.points.times[self.rows], self.points.times[other.rows]
        overlap = np.minimum(first.max(), second.max()) - np.maximum(first.min(), second.min())
        return overlap > 0 and self.start <= other.end and other.start <= self.end


def make_pieces(points: Points, groups: Sequence[np.ndarray]) -> list[Piece]:
    """Return a piece for each group of rows, with the labels of its first row."""
    firsts = np.array([rows[0] for rows in groups])
    columns = {name: cells.take(firsts).as_text() for name, cells in points.labels.items()}
    sources = [points.logged(key, firsts).as_text() for key in (RUN, HOME, FILE, NAMED)]
    pieces = []
    for index, rows in enumerate(groups):
        labels = {name: text.at(index) for name, text in columns.items()}
        seed = labels.pop("seed", "") or None
        name, folder, file, named = (text.at(index) for text in sources)
        pieces.append(Piece(points, rows, labels, seed, name, folder, file, bool(named)))
    return pieces


def curve_name(labels: Mapping[str, str]) -> str:
    """Return a curve's labels as a quoted name for a message."""
    parts = [value if name == "variant" else f"{name} {value}" for name, value in labels.items() if value]
    return f"'{', '.join(parts)}'" if parts else "the run"


def remaining(pieces: Iterable[Piece]) -> list[Piece]:
    """Return the pieces that have not been merged into another."""
    return [piece for piece in pieces if len(piece.rows)]


def last_rows(pieces: Iterable[Piece]) -> np.ndarray:
    """Return the position in the table of each piece's last row."""
    return np.array([piece.rows[-1] for piece in pieces], int)
