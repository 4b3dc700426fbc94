"""The user's own score (`per_run`): one number from each run's rows, up to where the arms are compared."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from archbook.common.choices import SpecKeys
from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.as_frame import frame_of_runs, has_curves, row_numbers_of
from archbook.data.model import ROW, Metric, Run, without_failed
from archbook.judge.model import Basis, Refusal
from archbook.judge.scores import Score, Scores
from archbook.stats.estimate import Floats

CHOICE = "per_run"
_NUDGE = 0.01
"""A probe raises the logged scores by this share of their range."""
_NEGLIGIBLE = 1e-6


def with_own_score(
    dataset: Dataset, per_run: Callable[[pd.DataFrame], float], higher_is_better: bool | None
) -> Dataset:
    """The dataset with `per_run` as its metric. Its unit, and its direction if not given, are probed."""
    runs, spec = dataset.runs[MAIN], dataset.spec
    logged = runs.metric
    if not (runs.origin and has_curves(runs)) or spec.faster or spec.at == "best":
        raise Refusal("no_per_run")
    frame = frame_of_runs(runs, dataset.table)
    frame.index = pd.Index(np.concatenate([row_numbers_of(run) for run in runs.runs]))
    frame = frame[frame.index >= 0]
    column = runs.origin.schema.measured or ""

    def score_of(run: Run, end: float, nudge: float = 0, start: float = 0) -> float:
        """The run's score up to `end`, with a `nudge` added to its points from the share `start` onwards."""
        rows = frame.loc[run.points[ROW][run.x <= end].astype(int)].reset_index(drop=True)
        if rows.empty:
            return math.nan
        rows.loc[int(start * len(rows)) :, column] += nudge
        value = per_run(rows)
        try:
            return math.nan if value is None else float(value)
        except (TypeError, ValueError):
            raise Refusal("per_run_no_number", kind=type(value).__name__, run=run.name) from None

    # How does each run's score follow a rise in all its points, and in the later half?
    nudge = _NUDGE * (np.ptp(frame[column].to_numpy()) or 1)
    probes = (0, 0), (nudge, 0), (nudge, 0.5)
    values = np.reshape(
        [score_of(run, run.end, *probe) for run in without_failed(runs.runs) for probe in probes], (-1, 3)
    )
    values = values[np.isfinite(values).all(axis=1)]
    name = getattr(per_run, "__name__", "<lambda>")
    metric = _own_metric(logged, name, (values[:, 1:] - values[:, :1]) / nudge, higher_is_better)
    needs_a_loss = runs.origin.schema.score is None
    if needs_a_loss and (metric.higher_is_better or (values[:, 0] <= 0).any()):
        raise Refusal("per_run_no_loss")

    def reread(keys: SpecKeys) -> Dataset:
        assert dataset.reread
        return with_own_score(dataset.reread(keys), per_run, higher_is_better)

    return replace(
        dataset,
        spec=spec.with_keys({"unit": metric.unit, "higher_is_better": metric.higher_is_better}),
        runs={**dataset.runs, MAIN: replace(runs, metric=metric)},
        per_run=score_of,
        in_fractions=dataset.in_fractions if metric.unit == logged.unit else (),
        reread=reread if dataset.reread else None,
    )


def _own_metric(logged: Metric, name: str, responses: Floats, higher_is_better: bool | None) -> Metric:
    """The new score's metric, from how it responds to each of the two nudges: [runs, 2]."""
    direction: str | None = "stated"
    if higher_is_better is None:
        rises, falls = (responses > _NEGLIGIBLE).any(), (responses < -_NEGLIGIBLE).any()
        follows_the_level = (np.abs(responses[:, 0]) > _NEGLIGIBLE).any()  # as a spread does not
        if rises == falls or not follows_the_level or logged.direction in (None, "unknown"):
            raise Refusal("per_run_direction")
        higher_is_better, direction = logged.higher_is_better == bool(rises), logged.direction
    unit = logged.unit if len(responses) and np.allclose(responses[:, 0], 1, atol=_NEGLIGIBLE) else None
    name = f"own score of {logged.name}" if name == "<lambda>" else name.replace("_", " ").strip()
    return Metric(name, name, unit, higher_is_better, direction, logged=logged)


def rescored(basis: Basis, score_of: Callable[[Run, float], float]) -> Basis:
    """The basis with the user's scores. Lengths and failures are audited as they are for the logged score."""

    def rescore(arm: Scores) -> Scores:
        scores, unusable = [], {}
        for old in arm.scores:
            value = score_of(old.run, old.x[-1])
            if math.isfinite(value):
                scores.append(Score(old.run, old.x[-1:], np.array([value])))
            else:
                unusable[old.run] = old.run.failed("unusable", Message("why.no_own_score"))
        return replace(arm, runs=[unusable.get(run, run) for run in arm.runs], scores=scores)

    assert basis.metric.logged
    basis.decisions.note(CHOICE, basis.metric.name, logged=basis.metric.logged.title)
    variant, baseline = map(rescore, basis.arms)
    return replace(
        basis, variant_arm=variant, baseline_arm=baseline, reader=lambda runs: rescore(basis.reader(runs))
    )
