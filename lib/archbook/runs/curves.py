"""Put each curve's rows in order, and settle resumed runs, repeated rows and runs that collide."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from archbook.errors import InputError
from archbook.phrases import counted, listed, quoted
from archbook.runs.cells import Cells, Text, group_codes
from archbook.runs.sheet import FILE, RUN, STEP, TIME, Sheet
from archbook.runs.wording import mend, number


class SeparateRuns(InputError):
    """Runs on one curve differ in nothing that the files record, so they may be seeds."""

    def __init__(self, message: str, *, named: bool) -> None:
        super().__init__(message)
        self.named = named
        """Whether each has a run name of its own."""


@dataclass
class Curves:
    sheet: Sheet
    keys: Mapping[str, Cells]
    """The columns that tell one curve from another."""
    values: np.ndarray
    progress: np.ndarray
    spare: list[str]
    """The files' columns that the study does not use."""
    rows: np.ndarray | None = None
    """The sheet's row for each of ours, where several columns were stacked as slices."""
    _remarks: dict[str, list[str]] = field(default_factory=dict)

    def tidy(self, notes: list[str]) -> np.ndarray | None:
        """The rows to keep, curve by curve and in order; None where that is how they stand."""
        codes = group_codes(list(self.keys.values()), len(self.values))
        starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
        order = None
        if len(starts) != len(pd.unique(codes[starts])):
            order = np.argsort(codes, kind="stable")
            codes = codes[order]
            starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
        runs, progress = self._of_rows(RUN).as_text().codes, self.progress
        if order is not None:
            runs, progress = runs[order], progress[order]
        upset = (codes[1:] == codes[:-1]) & ((progress[1:] <= progress[:-1]) | (runs[1:] != runs[:-1]))
        if not upset.any():
            return order
        curves = np.split(np.arange(len(codes)) if order is None else order, starts[1:])
        for curve in np.unique(np.searchsorted(starts, np.flatnonzero(upset), side="right") - 1):
            curves[curve] = self._settle(curves[curve])
        notes += [f"{rule}: {listed(cases, 50)}." for rule, cases in self._remarks.items()]
        return np.concatenate(curves)

    def _of_rows(self, column: str, rows: np.ndarray | None = None) -> Cells:
        if self.rows is not None:
            rows = self.rows if rows is None else self.rows[rows]
        return self.sheet[column] if rows is None else self.sheet[column].take(rows)

    def _name(self, rows: np.ndarray) -> str:
        return curve_name(self.keys, rows[0])

    def _remark(self, rule: str, rows: np.ndarray, detail: str = "") -> None:
        self._remarks.setdefault(rule, []).append(f"{self._name(rows)}{f' ({detail})' if detail else ''}")

    def _span(self, rows: np.ndarray) -> str:
        steps = self._of_rows(STEP, rows).as_numbers().values if STEP in self.sheet else np.array([np.nan])
        if np.isnan(steps).any():
            return counted(len(rows), "row")
        ends = " to ".join(dict.fromkeys(map(number, (steps.min(), steps.max()))))
        return f"{counted(len(rows), 'row')}, at step {ends}"

    def _settle(self, rows: np.ndarray) -> np.ndarray:
        times = self._of_rows(TIME, rows).as_numbers().values if TIME in self.sheet else np.array([np.nan])
        stamped = not np.isnan(times).any()
        if stamped:
            rows = rows[np.argsort(times, kind="stable")]
        rows = self._in_run_order(self._without_copies(rows))
        progress = self.progress[rows]
        moves = np.diff(progress)
        if (moves > 0).all():
            return rows
        repeated = pd.Series(progress).duplicated(keep="last").to_numpy()
        if len(np.unique(progress[repeated])) > (~repeated).sum() / 2:
            self._refuse_mixed_settings(rows)
            if STEP not in self.sheet and np.ptp(progress) == 0:
                raise SeparateRuns(
                    f"{self._files(rows)}: {self._name(rows)} has {len(rows)} different results. "
                    "Give each run its own seed, or keep one.",
                    named=False,
                )
        # A table that was merely shuffled falls about as often as it rises; a resumed run seldom falls.
        if (stamped or repeated.any()) and (moves > 0).sum() > 2 * (moves < 0).sum():
            kept = np.append(progress[:-1] < np.minimum.accumulate(progress[::-1])[::-1][1:], True)
        else:
            kept = ~repeated
        if not kept.all():
            rule = "Where a run was resumed or logged a step again, the later rows win. Left out"
            self._remark(rule, rows, self._span(rows[~kept]))
        return rows[kept][np.argsort(progress[kept])]

    def _without_copies(self, rows: np.ndarray) -> np.ndarray:
        """Drop each stretch that only repeats earlier rows, lest it pass for a resumed run."""
        points = pd.DataFrame({"progress": self.progress[rows], "value": self.values[rows]})
        stretches = np.cumsum(np.append(False, np.diff(self.progress[rows]) <= 0))
        copies = points.duplicated().groupby(stretches).transform("all").to_numpy()
        if copies.any():
            if copies.sum() > (~copies).sum() / 2:
                self._refuse_mixed_settings(rows)
            self._remark("Left out rows that repeat earlier ones exactly", rows, self._span(rows[copies]))
        return rows[~copies]

    def _in_run_order(self, rows: np.ndarray) -> np.ndarray:
        """Several runs make one curve only if each takes over from the one before."""
        runs = self._of_rows(RUN, rows).as_text()
        spans = pd.Series(self.progress[rows]).groupby(runs.codes, sort=False).agg(["min", "max"])
        if len(spans) == 1:
            return rows
        spans = spans.sort_values("min", kind="stable")
        starts, ends = spans["min"].to_numpy(), spans["max"].to_numpy()
        names = quoted((runs.names[code] for code in spans.index), 6)
        same_seed = "seed" in self.keys
        if (starts[1:] <= (starts[:-1] if same_seed else (starts + ends)[:-1] / 2)).any():
            self._refuse_mixed_settings(rows)
            raise SeparateRuns(
                f"The runs {names} are all {self._name(rows)}. If they are replicates, tell them apart with "
                f"{mend('columns', 'run', 'seed')}; otherwise leave one out with "
                f"--where 'run!={runs.names[spans.index[0]]}'.",
                named=True,
            )
        rule = "Runs that follow on from each other were joined into one curve, whose end is its result"
        self._remark(rule, rows, names if len(spans) == 2 else f"{len(spans)} runs")
        return rows[np.argsort(spans.index.get_indexer(pd.Index(runs.codes)), kind="stable")]

    def _refuse_mixed_settings(self, rows: np.ndarray) -> None:
        """Refuse rows that share a step but differ in a column that looks like a setting."""
        steps = pd.factorize(self.progress[rows])[0]
        most, runs = np.bincount(steps).max(), self._of_rows(RUN, rows).as_text().codes
        several_runs = len(np.unique(runs)) > 1
        differing = {}
        for name in self.spare:
            cells = self._of_rows(name, rows)
            held = pd.Series(cells.codes if isinstance(cells, Text) else cells.values)
            groups = held.groupby(runs if several_runs else steps).nunique()
            if not 1 < held.nunique() <= max(most, len(groups) * several_runs):
                continue
            if (groups.max() > 1) != several_runs and self._is_setting(name, several_runs):
                differing[name] = cells.as_text().used()
        if differing:
            name, values = next(iter(differing.items()))
            shown = listed((f"'{name}' ({listed(values, 5)})" for name, values in differing.items()), 6)
            raise InputError(
                f"{self._files(rows)}: the rows of {self._name(rows)} mix runs that differ in {shown}. "
                f"Keep one value with {mend('where', values[0], name)}, or use --map to make "
                "the column the seed, the slice or part of the variant's label."
            )

    def _is_setting(self, name: str, several_runs: bool) -> bool:
        """Settings recur, whereas a metric differs in every row and a run's id in every run."""
        cells = self.sheet[name]
        if isinstance(cells, Text):
            return not several_runs or len(cells.used()) < len(self.sheet[RUN].as_text().used())
        values = cells.values[~cells.blank]
        return len(pd.unique(values)) <= len(values) / 2

    def _files(self, rows: np.ndarray) -> str:
        return listed(self._of_rows(FILE, rows).as_text().used(), 3)


def curve_name(keys: Mapping[str, Cells], row: int) -> str:
    """As in 'dense, size 125M, seed 1'."""
    held = {name: "".join(cells.take(np.array([row])).as_text().used()) for name, cells in keys.items()}
    parts = [value if name == "variant" else f"{name} {value}" for name, value in held.items() if value]
    return f"'{', '.join(parts)}'" if parts else "the run"
