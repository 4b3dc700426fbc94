"""`Run`, `Runs` and `Metric`: training runs, once their logs have been read. `runs/` builds them.

Words that the whole library uses:

- A *variant* is one of the things compared, such as an architecture. The *baseline* is the one that the
  others are compared with.
- A *slice* is one of several things on which every variant is measured, such as a benchmark or a corpus.
- An *arm* is all the runs of one variant in one slice.
- *Sibling seeds* are the runs of one arm at one size, which should differ only by chance.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self, TypeVar

import numpy as np

from archbook.common.notes import Message
from archbook.data.columns import Columns
from archbook.data.schema import TableSchema
from archbook.stats.estimate import Floats

ROW = "\0row"
"""The key in `Run.points` of each point's row number. No column of a log can have this name."""

Failure = Literal["diverged", "unfinished", "unusable"]
"""Why a run has no result. `runs/diverged.py` and `runs/unfinished.py` have the rules for the first two.
A run is `unusable` if the study's method cannot take it, as a fit in logs cannot take a loss of 0."""
State = Literal["finished", "stopped", "best"]
"""What a run's tool or owner says of it. `stopped` is still running, crashed or killed. `best` is a log that
was saved with the best checkpoint, after which training may have gone on."""
Setting = float | str
_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Metric:
    """What the runs measure, and which way is better."""

    name: str
    """What sentences and charts call it."""
    title: str
    """What the logs call it."""
    unit: str | None = None
    higher_is_better: bool | None = None
    """None where nothing says."""
    direction: str | None = None
    """How `higher_is_better` is known: `stated` by the user, `recorded` by their tool, `named` (from the
    name), `trained` (from how the curves move), or `unknown`. It is `opposed` if a study of losses was given
    a column that is named as a score."""
    is_loss: bool = False
    logged: "Metric | None" = None
    """If this is the user's own score (`Dataset.per_run`), the metric that it is worked out from."""

    @property
    def sign(self) -> int:
        """1 if higher is better, and otherwise -1."""
        return 1 if self.higher_is_better else -1

    def as_loss(self, scores: Floats) -> Floats:
        """Return the scores, negated if need be so that lower is better."""
        return -scores if self.higher_is_better else scores


@dataclass(frozen=True, eq=False)
class Run:
    """One training run's curve in one slice. A final result with no curve is a run with one point.

    A run that failed is kept, with its `failure` set, so that it is still drawn and counted. Runs are
    compared and hashed by identity, and are changed by making a copy.
    """

    # Which run it is.
    variant: str
    slice: str | None
    size: str | None
    """Whatever else tells it from the other runs of its arm, but for the seed: the values of `labels`, and
    its token budget if it has one. Usually that is the model's size."""
    seed: str | None

    # What it logged.
    x: Floats
    """How far training had got at each point, in rising order. `Runs.axis` says in what."""
    y: Floats
    """The metric at each point. Points at which it was not finite are left out."""
    points: Mapping[str, Floats] = field(default_factory=dict)
    """Each of the study's numeric columns at each point, and `step` if the log has it."""
    key: Mapping[str, float] = field(default_factory=dict)
    """The same columns in its last row, which is known even if the metric there was not finite."""
    settings: Mapping[str, Setting] = field(default_factory=dict)
    """The log's other columns that are constant throughout the run, and those named with `--hold`."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """The columns that make up `size`: the model's size, and those that runs are paired on or tuned over."""

    # Where it came from.
    source: str | None = None
    """The name of its log, if its rows carry that name or no other run shares it."""
    log: str | None = None
    """The name of its log in any case: the run's name in a tracker, or else that of its file or folder."""
    named: bool = False
    """Whether that name is from a column of the log, and not from its path."""

    # How it ended.
    planned: float | None = None
    """The number of steps that it was meant to train for, if its log says."""
    complete: bool | None = None
    """Whether its own log shows that it got to its end; None if the log does not say. This is evidence only:
    `failure` says whether it counts as unfinished."""
    state: State | None = None
    reached: float | None = None
    """The last step at which its log holds anything, which may be after its last score."""
    work: Mapping[str, float] = field(default_factory=dict)
    """The last value of each other column that measures training, such as epochs or batch size."""
    stopped_early: bool = False
    """Whether the runs had no fixed length, as under early stopping, so that being shorter is no failure."""
    patience: int | None = None
    """If the curves show early stopping, how many evaluations it could wait for a new best."""
    lacks_last_scores: bool = False
    """Whether it trained as long as its siblings, but a download of sampled rows lost its last scores."""
    cut: float = np.inf
    """If it ran on well past its sibling seeds, the x at which they end. It is read there."""

    summary: tuple[float, int] | None = None
    """If its one value is a mean of several runs, as in a paper: their standard deviation and count."""
    failure: Failure | None = None
    """None if it counts towards its arm's result."""
    why: Message | None = None
    """The reason for `failure`."""

    @property
    def has_only_design_labels(self) -> bool:
        """Whether `size` holds only what it is paired on or tuned over, and no size of model."""
        return bool(self.labels) and self.labels.keys().isdisjoint({"size", "params"})

    @property
    def name(self) -> str:
        """What sentences call it, as in "dense (size 125M, seed 1)"."""
        details = []
        if self.size and self.has_only_design_labels:
            details += [f"{column} {value}" for column, value in self.labels.items()]
        elif self.size:
            details.append(f"size {self.size}")
        if self.seed:
            details.append(f"seed {self.seed}")
        return f"{self.variant} ({', '.join(details)})" if details else self.variant

    @property
    def end(self) -> float:
        """The x at which its result is read: that of its last point, or its `cut`."""
        return min(self.cut, float(self.x[-1]))

    @property
    def count(self) -> int:
        """How many runs it stands for: 1, unless it is a `summary`."""
        return self.summary[1] if self.summary else 1

    def at(self, column: str, x: float) -> float:
        """Return one of its `points` columns, interpolated at x."""
        return float(np.interp(x, self.x, self.points[column]))

    def keep(self, kept: np.ndarray) -> Self:
        """Return a copy with only the points that a mask, or an array of positions, selects."""
        points = {name: values[kept] for name, values in self.points.items()}
        return replace(self, x=self.x[kept], y=self.y[kept], points=points)

    def rescaled(self, times: float, zero: float = 0) -> Self:
        """Return a copy in which y is `times * (y - zero)`."""
        summary = None
        if self.summary:
            deviation, count = self.summary
            summary = times * deviation, count
        return replace(self, y=times * (self.y - zero), summary=summary)

    def failed(self, failure: Failure, why: Message) -> Self:
        """Return a copy that is marked as failed. A run that had already failed keeps its first reason."""
        return self if self.failure else replace(self, failure=failure, why=why)

    def note(self, rule: Message) -> Message:
        """Return the message with this run as its subject."""
        return rule.about(self.name, self.slice)


@dataclass(frozen=True)
class Origin:
    """Where a table came from, so that a frame of its runs can show the logs' other columns too."""

    columns: Columns
    """The columns of the logs."""
    schema: TableSchema
    in_sheet: np.ndarray | None
    """For each row number (`ROW`), its position in the logs' columns. None if the two are the same."""
    in_table: np.ndarray
    """The row number of each row of the study's table."""


@dataclass(frozen=True)
class Runs:
    """All the runs of one table, with the metric that they measure."""

    runs: Sequence[Run]
    metric: Metric
    axis: str | None
    """The column that `Run.x` holds, such as `step` or `compute`. None if the runs are final results."""
    origin: Origin | None = None
    are_models: bool = False
    """Whether each is a finished model on one benchmark, whose scores are in the table's rows."""

    def arm(self, variant: str | None, where: str | None = None) -> list[Run]:
        """Return the runs of a variant in the slice `where`."""
        return self._arms.get((variant or "", where), [])

    def arm_or_all_runs(self, variant: str | None, where: str | None) -> list[Run]:
        """Return the `arm`; or all the variant's runs, if `where` is a slice that the study made up."""
        return self.arm(variant, where) or [run for run in self.runs if run.variant == variant]

    @cached_property
    def slices(self) -> list[str | None]:
        """The slices in order of appearance. For a table with none, this is [None]."""
        return list(dict.fromkeys(run.slice for run in self.runs))

    @cached_property
    def _arms(self) -> dict[tuple[str, str | None], list[Run]]:
        return group_by(self.runs, lambda run: (run.variant, run.slice))


def group_by(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """Return the items as a list for each value of `key`, in order of appearance."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def without_failed(runs: Iterable[Run]) -> list[Run]:
    """Return the runs that count towards a result."""
    return [run for run in runs if not run.failure]


def failure_notes(runs: Iterable[Run]) -> list[Message]:
    """Return a note for each run that failed, saying how and why."""
    return [run.note(Message("note.failed", how=run.failure, why=run.why)) for run in runs if run.failure]
