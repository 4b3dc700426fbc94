"""The two shapes in which every step of assembly sees a table.

`Points` is all its rows, as arrays of x and y. A `Piece` is the rows of one curve in one log. Pieces are
merged until each is a whole run, in one slice.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from archbook.data.cells import Cells, group_codes
from archbook.data.columns import LABEL_FIELD, Columns
from archbook.data.model import Metric, Setting
from archbook.data.rows import Rows, as_slice
from archbook.data.runs.grids import evenly_spaced, looks_like_a_curve
from archbook.data.runs.lengths import MUCH_LONGER
from archbook.data.runs.summaries import COUNT, SPREAD
from archbook.data.sheet import FILE, HOME, NAMED, RUN, STEP, TIME
from archbook.data.slices import measured_columns, slice_column
from archbook.data.text import words


class Points:
    """Arrays with a value for each row of a table. Tables can be huge, so each is made on first use.

    `rows` has the study's columns, and `columns` has all those of the logs.
    """

    def __init__(self, rows: Rows, columns: Columns, metric: Metric) -> None:
        self.rows, self.columns, self.metric = rows, columns, metric
        self.sheet, self.schema, self.decisions = columns.sheet, columns.schema, columns.decisions

    def numbers(self, name: str) -> np.ndarray:
        """Return one of the study's columns."""
        return self.rows.cells[name].as_numbers().values

    def logged(self, name: str, rows: np.ndarray | None = None) -> Cells:
        """Return one of the logs' columns, at all the table's rows or at some."""
        return self.rows.aligned_column(self.sheet[name], rows)

    def logged_numbers(self, name: str, rows: np.ndarray | None = None) -> np.ndarray:
        """Return a `logged` column as numbers, with NaN for anything else."""
        return self.logged(name, rows).as_numbers().values

    @cached_property
    def other_columns(self) -> list[str]:
        """The logs' columns that the study does not use, and that might be settings."""
        used = list(measured_columns(self.columns).values())
        for name in (*self.schema.by_name, SPREAD, COUNT):
            mapped = self.columns.spec.columns.get(name, name)
            used += mapped if isinstance(mapped, list) else [mapped, *LABEL_FIELD.findall(mapped)]
        taken = {*map(self.sheet.find, used), *self.sheet.clocks}
        return [name for name in self.sheet.names if name not in taken]

    # Where each row lies.

    @cached_property
    def steps(self) -> np.ndarray | None:
        """The steps that the logs give, if every row has one."""
        if STEP not in self.sheet:
            return None
        steps = self.logged_numbers(STEP)
        return steps if np.isfinite(steps).all() else None

    @cached_property
    def times(self) -> np.ndarray:
        """The time stamps, or NaN where a log has none."""
        return self.logged_numbers(TIME) if TIME in self.sheet else np.broadcast_to(np.nan, len(self.rows))

    @cached_property
    def axis(self) -> str | None:
        """The name of x: the study's column of progress; or `step`, if that column never moves in a log."""
        progress = self.schema.progress if self.schema.progress in self.rows.cells else None
        if progress == "step" or self.steps is None:
            return progress
        if progress and any(np.ptp(self.numbers(progress)[rows]) > 0 for rows in self.curves):
            return progress
        return "step"

    @cached_property
    def x(self) -> np.ndarray:
        """How far training had got, or 0 where nothing says."""
        if self.axis == self.schema.progress and self.axis in self.rows.cells:
            values = self.numbers(self.axis)
            return np.nan_to_num(values, nan=0) if np.isnan(values).any() else values
        return np.zeros(len(self.rows)) if self.steps is None else self.steps

    @cached_property
    def y(self) -> np.ndarray:
        """The measured values. Trainer and Megatron log a NaN loss as 0, and that is undone here."""
        values = self.numbers(self.schema.measured or "")
        if not self.metric.is_loss or values.all():
            return values
        # A count of NaN iterations, or the gradient's norm, shows it.
        has_nan = np.zeros(len(self.rows), bool)
        for name in self.sheet.names:
            if "nan" in words(name):
                has_nan |= self.logged_numbers(name) > 0
            elif {"grad", "norm"} <= set(words(name)):
                norms = self.logged(name).as_numbers()
                has_nan |= ~np.isfinite(norms.values) & ~norms.blank
        return np.where((values == 0) & has_nan, np.nan, values)

    # Which curve each row is on.

    @cached_property
    def labels(self) -> dict[str, Cells]:
        """The study's columns that tell one curve from another."""
        names = list(self.schema.curve or ("variant", "size", slice_column(self.schema) or "", "seed"))
        progress = self.schema.progress or ""
        if self.has_curves_for_models:
            names.remove(progress)
        elif self.schema.grids and self._has_models_for_curves():
            names.append(progress)
        return {name: self.rows.cells[name] for name in names if name in self.rows.cells}

    @cached_property
    def has_curves_for_models(self) -> bool:
        """Whether a study that expects a row for each finished model was given whole training curves."""
        if self.schema.progress not in self.schema.curve or not self._has_steps_or_run_names():
            return False
        return any(looks_like_a_curve(tokens) for tokens in self._progress_by_log() if len(tokens) > 1)

    def _has_models_for_curves(self) -> bool:
        """Decide whether rows of one size at several token counts are finished models, or one curve."""
        progress = self.schema.progress or ""
        if progress not in self.rows.cells or not (self.numbers(progress) > 0).all():
            return False
        varied = [tokens for tokens in self._progress_by_log() if tokens.max() > MUCH_LONGER * tokens.min()]
        if not varied:
            return False
        look_like_curves = any(
            looks_like_a_curve(tokens) or evenly_spaced(tokens, fewest=3) for tokens in varied
        )
        if look_like_curves or self._has_steps_or_run_names():
            return self.decisions.choose("token_rows", "curves") == "models"
        # They may yet be checkpoints, so the last of each run alone must not give the opposite verdict.
        reading = self.decisions.choose("token_rows", "models", open_to=["curves"], demands="no opposition")
        return reading == "models"

    def _has_steps_or_run_names(self) -> bool:
        return self.steps is not None or bool(self.logged(NAMED).as_text().used())

    def _progress_by_log(self) -> list[np.ndarray]:
        """Return the column of progress, split by log and by every other label."""
        progress, cells = self.schema.progress or "", self.rows.cells
        labels = [cells[name] for name in self.schema.curve if name != progress and name in cells]
        return [self.numbers(progress)[rows] for rows in self.group_rows(*labels, self.logged(RUN))]

    @cached_property
    def curves(self) -> list[np.ndarray]:
        """The rows of each curve in each log."""
        return self.group_rows(*self.labels.values(), self.logged(RUN))

    def group_rows(self, *columns: Cells) -> list[np.ndarray]:
        """Return the rows that have each combination of the columns' values, in order of appearance."""
        codes = group_codes(columns, len(self.rows))
        starts = np.flatnonzero(codes[1:] != codes[:-1]) + 1
        if len(starts) < len(pd.unique(codes[np.append(0, starts)])):
            # Each group is one stretch, which spares a sort.
            return np.split(np.arange(len(codes), dtype=np.int32), starts)
        order = np.argsort(codes, kind="stable")
        return sorted(np.split(order, np.flatnonzero(np.diff(codes[order])) + 1), key=lambda rows: rows[0])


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

    def labels_without(self, column: str) -> tuple[str, ...]:
        """Return its labels in every other column."""
        return tuple(label for name, label in self.labels.items() if name != column)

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
