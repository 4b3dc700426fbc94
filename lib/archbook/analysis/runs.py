"""A table as separate runs, and the rules for those that diverged or cannot go on a log axis."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal, TypeVar

import numpy as np
import pandas as pd

from archbook.findings import words
from archbook.phrases import counted, listed
from archbook.stats.estimate import Floats

Failure = Literal["diverged", "unfinished", "unusable"]
_K = TypeVar("_K", bound=Hashable)

STOPPED_EARLY = "it stops well before another seed"
_FINISHED = 0.9
"""A seed is unfinished if it stops short of this share of the furthest seed's progress."""
_BLOWN_UP = 2.0
"""A loss that ends this many times above its lowest has diverged, though it is finite."""


@dataclass(frozen=True, eq=False)
class Run:
    """One curve, in order of x. A failed run is still drawn and counted, but has no result."""

    variant: str
    slice: str | None
    size: str | None
    seed: str | None
    x: Floats
    y: Floats
    row: int
    """The position in the table of its last row."""
    failure: Failure | None = None

    @property
    def name(self) -> str:
        parts = (self.size and f"size {self.size}", self.seed and f"seed {self.seed}")
        details = ", ".join(filter(None, parts))
        return f"{self.variant} ({details})" if details else self.variant


@dataclass
class Ledger:
    """What was done to which runs. The same remark on many runs or slices makes one note."""

    slices: int = 1
    _entries: dict[str, dict[str, list[str | None]]] = field(default_factory=dict)

    def note(self, remark: str, name: str, where: str | None) -> None:
        self._entries.setdefault(remark, {}).setdefault(name, []).append(where)

    def fail(self, run: Run, failure: Failure, why: str) -> Run:
        self.note(f"Left out as {failure} ({why})", run.name, run.slice)
        return replace(run, failure=failure)

    def notes(self) -> list[str]:
        def place(found: list[str | None]) -> str:
            names = [name for name in dict.fromkeys(found) if name]
            return f" in {listed(names)}" if 0 < len(names) < self.slices else ""

        return [
            f"{remark}: {'; '.join(name + place(found) for name, found in runs.items())}."
            for remark, runs in self._entries.items()
        ]


def split_runs(table: pd.DataFrame, x: str, y: str, keys: Mapping[str, str]) -> Iterator[Run]:
    """`keys` gives the column for a run's slice and size. Rows arrive grouped by curve and sorted."""
    named = {"variant": "variant", "seed": "seed", **keys}
    columns = {role: table[name] for role, name in named.items() if name in table}
    starts = np.zeros(len(table), dtype=bool)
    starts[0] = True
    for column in columns.values():
        codes = (column.cat.codes if column.dtype == "category" else column).to_numpy()
        starts[1:] |= codes[1:] != codes[:-1]
    xs, ys = table[x].to_numpy(), table[y].to_numpy()
    for start, end in pairwise([*np.flatnonzero(starts), len(table)]):
        names = {role: _label(column.iloc[start]) for role, column in columns.items()}
        variant, labels = names["variant"] or "", (names.get(role) for role in ("slice", "size", "seed"))
        where, size, seed = labels
        yield Run(variant, where, size, seed, xs[start:end], ys[start:end], int(end) - 1)


def check_finite(run: Run, ledger: Ledger, y: str) -> Run:
    """A run that ends in NaN or infinity has diverged. Such points before its end are only left out."""
    finite = np.isfinite(run.y)
    if finite.all():
        return run
    if not finite[-1]:
        run = ledger.fail(run, "diverged", f"the last {y} is not finite")
    else:
        ledger.note(
            f"Left out {counted(int((~finite).sum()), 'point')} whose {y} is not finite",
            run.name,
            run.slice,
        )
    return replace(run, x=run.x[finite], y=run.y[finite])


def check_loss(run: Run, ledger: Ledger, x: str) -> Run:
    """The rules for a loss, which is drawn and fitted on log axes."""
    run = check_finite(run, ledger, "loss")
    for name, good in ((x, lambda r: (r.x > 0) & np.isfinite(r.x)), ("loss", lambda r: r.y > 0)):
        if not (kept := good(run)).all():
            rows = counted(int((~kept).sum()), "row")
            ledger.note(
                f"Left out of log axes and fits, {rows} with {name} of zero or less", run.name, run.slice
            )
            if not kept[-1] and not run.failure:
                run = ledger.fail(run, "unusable", "the last row cannot go on a log axis")
            run = replace(run, x=run.x[kept], y=run.y[kept])
    if not run.failure and run.y[-1] > _BLOWN_UP * run.y.min():
        return ledger.fail(run, "diverged", "the loss ends above twice its lowest")
    return run


def stragglers(seeds: Sequence[Run], progress: Callable[[Run], float]) -> list[Run]:
    """Those of one model's seeds that stop well before the furthest."""
    furthest = max(map(progress, seeds))
    return [run for run in seeds if progress(run) < _FINISHED * furthest]


def final_window(start: float, end: float, share: float) -> float:
    """Where the last `share` of a run begins, with a hair to spare for a step that falls on the edge."""
    return end - (share + 1e-9) * (end - start)


def mean_curve(runs: Sequence[Run]) -> tuple[Floats, Floats]:
    """At every step that any run logs, the mean of the runs that span it, each interpolated."""
    steps = np.unique(np.concatenate([run.x for run in runs]))
    total, count = np.zeros((2, len(steps)))
    for run in runs:
        spanned = (run.x[0] <= steps) & (steps <= run.x[-1])
        total[spanned] += np.interp(steps[spanned], run.x, run.y)
        count += spanned
    return steps, total / count


def group_by(runs: Iterable[Run], key: Callable[[Run], _K]) -> dict[_K, list[Run]]:
    groups: dict[_K, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return groups


def failure_caveat(runs: Iterable[Run]) -> tuple[int, str | None]:
    """How many of the runs behind a comparison failed, and the sentence that says so."""
    parts, total = [], 0
    for variant, arm in group_by(runs, lambda run: run.variant).items():
        if failed := sum(bool(run.failure) for run in arm):
            parts.append(f"{failed} of {counted(len(arm), 'run')} of {variant}")
            total += failed
    caveat = f"This speaks only for runs that finished: {listed(parts)} did not." if parts else None
    return total, caveat


def _label(value: object) -> str | None:
    if isinstance(value, str):
        return value
    return words.short(value) if isinstance(value, float) and not np.isnan(value) else None
