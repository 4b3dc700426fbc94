"""The user's own score (`per_run`): one number from each run's rows, up to where the arms are compared."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from archbook.common.choices import SpecKeys
from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.as_frame import frame_of_runs, has_curves, row_numbers_of
from archbook.data.model import ROW, Metric, Run, without_failed
from archbook.judge.model import Basis, Concern, Refusal
from archbook.judge.scores import Score, Scores
from archbook.stats.estimate import Floats

PerRun = Callable[[pd.DataFrame], float]

CHOICE = "per_run"
_NUDGE = 0.01
"""A probe raises the logged scores by this share of their range."""
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class _Scorer:
    """Calls the user's function on a run's rows."""

    per_run: PerRun
    frame: pd.DataFrame
    """Every run's rows, by their numbers."""
    column: str
    """The one that holds the logged score."""

    def __call__(self, run: Run, end: float, nudge: float = 0, *, only_late: bool = False) -> float:
        """The run's score up to `end`. A `nudge` is first added to all its points, or to the later half."""
        rows = self.frame.loc[run.points[ROW][run.x <= end].astype(int)].reset_index(drop=True)
        if rows.empty:
            return math.nan
        first_nudged = len(rows) // 2 if only_late else 0
        rows.loc[first_nudged:, self.column] += nudge
        value = self.per_run(rows)
        try:
            return math.nan if value is None else float(value)
        except (TypeError, ValueError):
            raise Refusal("per_run_no_number", kind=type(value).__name__, run=run.name) from None

    def probe(self, runs: list[Run]) -> tuple[Floats, Floats]:
        """The runs' scores, and how each follows a rise in all its points and in later ones: [runs, 2]."""
        nudge = _NUDGE * (np.ptp(self.frame[self.column].to_numpy()) or 1)
        rows = [
            (self(run, run.end), self(run, run.end, nudge), self(run, run.end, nudge, only_late=True))
            for run in runs
        ]
        values = np.reshape(rows, (-1, 3))
        values = values[np.isfinite(values).all(axis=1)]
        return values[:, 0], (values[:, 1:] - values[:, :1]) / nudge


def with_own_score(dataset: Dataset, per_run: PerRun, higher_is_better: bool | None) -> Dataset:
    """The dataset with `per_run` as its metric. Its unit, and its direction if not given, are probed."""
    runs, spec = dataset.runs[MAIN], dataset.spec
    if not (runs.origin and has_curves(runs)) or spec.faster or spec.at == "best":
        raise Refusal("no_per_run")
    frame = frame_of_runs(runs, dataset.table)
    frame.index = pd.Index(np.concatenate([row_numbers_of(run) for run in runs.runs]))
    scorer = _Scorer(per_run, frame[frame.index >= 0], runs.origin.schema.measured or "")
    values, responses = scorer.probe(without_failed(runs.runs))
    metric = _own_metric(runs.metric, getattr(per_run, "__name__", "<lambda>"), responses, higher_is_better)
    needs_a_loss = runs.origin.schema.score is None
    if needs_a_loss and (metric.higher_is_better or (values <= 0).any()):
        raise Refusal("per_run_no_loss")

    def reread(keys: SpecKeys) -> Dataset:
        assert dataset.reread
        return with_own_score(dataset.reread(keys), per_run, higher_is_better)

    return replace(
        dataset,
        spec=spec.with_keys({"unit": metric.unit, "higher_is_better": metric.higher_is_better}),
        runs={**dataset.runs, MAIN: replace(runs, metric=metric)},
        per_run=scorer,
        in_fractions=dataset.in_fractions if metric.unit == runs.metric.unit else (),
        reread=reread if dataset.reread else None,
    )


def _own_metric(logged: Metric, name: str, responses: Floats, higher_is_better: bool | None) -> Metric:
    """The new score's metric, from how it responds to the logged one, as `_Scorer.probe` gives that."""
    direction: str | None = "stated"
    if higher_is_better is None:
        rises, falls = bool((responses > _NEGLIGIBLE).any()), bool((responses < -_NEGLIGIBLE).any())
        follows_the_level = (np.abs(responses[:, 0]) > _NEGLIGIBLE).any()  # as a spread does not
        if rises == falls or not follows_the_level or logged.direction in (None, "unknown"):
            raise Refusal("per_run_direction")
        higher_is_better, direction = logged.higher_is_better == rises, logged.direction
    keeps_unit = len(responses) > 0 and np.allclose(responses[:, 0], 1, atol=_NEGLIGIBLE)
    title = f"own score of {logged.name}" if name == "<lambda>" else name.replace("_", " ").strip()
    return Metric(
        title, title, logged.unit if keeps_unit else None, higher_is_better, direction, logged=logged
    )


def rescored(basis: Basis, score_of: Callable[[Run, float], float]) -> Basis:
    """The basis with the user's scores. Lengths and failures are audited as they are for the logged score."""
    assert basis.metric.logged
    reader, budget = basis.reader, basis.budget
    if isinstance(budget, Concern) and budget.favours != "neither":
        # The curves cannot say whether a longer run helps this score.
        budget = Concern(budget.code, favours="either", **budget.facts)
    basis.decisions.note(CHOICE, basis.metric.name, logged=basis.metric.logged.title)
    return replace(
        basis,
        variant_arm=_rescored_arm(basis.variant_arm, score_of),
        baseline_arm=_rescored_arm(basis.baseline_arm, score_of),
        budget=budget,
        reader=lambda runs: _rescored_arm(reader(runs), score_of),
    )


def _rescored_arm(arm: Scores, score_of: Callable[[Run, float], float]) -> Scores:
    scores, unusable = [], {}
    for old in arm.scores:
        value = score_of(old.run, old.x[-1])
        if math.isfinite(value):
            scores.append(Score(old.run, old.x[-1:], np.array([value])))
        else:
            unusable[old.run] = old.run.failed("unusable", Message("why.no_own_score"))
    return replace(arm, runs=[unusable.get(run, run) for run in arm.runs], scores=scores)
