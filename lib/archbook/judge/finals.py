"""From scores to frames: a row for each run, then for each size, then for each pair of sizes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.data.model import ROW, Run
from archbook.data.runs.outliers import trend_outliers
from archbook.judge.loss_gaps import FEWEST_SIZES
from archbook.judge.model import Comparison
from archbook.judge.scores import Score, Scores

_SCORES = ["variant", "slice", "size", "seed", "run", "at", "score", "runs", "failure"]
_AVERAGED = ["compute", "loss", "tokens", "params"]
_RESERVED = {*_AVERAGED, "against", "step"}


def scores_frame(comparisons: Iterable[Comparison], *, has_axis: bool) -> pd.DataFrame:
    """A row for each run that these comparisons rest on."""
    arms = [(comparison.variant, arm) for comparison in comparisons for arm in comparison.basis.arms]
    return arms_frame(arms, has_axis=has_axis)


def arms_frame(arms: Iterable[tuple[str | None, Scores]], *, has_axis: bool) -> pd.DataFrame:
    """A row for each run. Each arm comes with the variant in whose comparison it was read.

    The baseline is given once, unless its comparisons read it differently. Then `against` names the variant.
    """
    readings: dict[Any, dict[str | None, list[dict[str, Any]]]] = defaultdict(dict)
    for variant, arm in arms:
        if arm.runs:
            scores = {score.run: score for score in arm.scores}
            slices = tuple(dict.fromkeys(run.slice for run in arm.runs))
            arm_rows = [_row(run, scores.get(run), has_axis) for run in arm.runs]
            readings[arm.variant, slices][variant] = arm_rows
    rows = []
    for by_variant in readings.values():
        first, *others = by_variant.values()
        if all(repr(other) == repr(first) for other in others):  # as text, so that NaN equals NaN
            rows += first
            continue
        for variant, arm_rows in by_variant.items():
            rows += [row | {"against": variant} for row in arm_rows]
    frame = pd.DataFrame(rows)
    columns = list(dict.fromkeys([*_SCORES, *frame.columns]))
    return frame.reindex(columns=columns).astype({"at": float, "score": float})


def _row(run: Run, score: Score | None, has_axis: bool) -> dict[str, Any]:
    row: dict[str, Any] = {"variant": run.variant, "slice": run.slice, "size": run.size, "seed": run.seed}
    row |= {"run": run.source, "runs": run.count, "failure": run.failure}
    if run.summary:
        row["sd"] = run.summary[0]
    if score:
        row["score"] = score.value
        if has_axis and len(score.x):
            row["at"] = float(score.x[-1])
        if len(run.x) and len(score.x):
            row |= {name: score.at(name) for name in run.points if name != ROW and name not in row}
        if "loss" in row:  # the mean over a window, and not the curve at its middle
            row["loss"] = score.value
    else:  # a failed run is still drawn at its size
        row |= {name: run.key[name] for name in ("params", "params_unrolled") if name in run.key}
    # Whoever compares these scores again needs the settings and the amounts of training, for the audit.
    settings = {name: value for name, value in {**run.work, **run.settings}.items() if name not in _RESERVED}
    return {**settings, **run.labels, **row}


def far_off(rows: pd.DataFrame) -> pd.Series:
    """Which rows alone would set an axis of `loss` against `params`, as diverged runs do."""
    far = pd.Series(False, rows.index)
    for _, arm in rows.groupby("variant"):
        far[arm.index] = trend_outliers(arm["params"].to_numpy(), arm["loss"].to_numpy())
    return far


def final_losses(scores: pd.DataFrame) -> pd.DataFrame:
    """One point for each arm, slice and size: the mean of its seeds' results, in logs.

    Args:
        scores: A row for each run, as from `report.scores_frame()`. A run with no `score` does not count.

    Returns:
        `variant`, `slice`, `size`, `seeds`, `compute`, `loss`, `tokens` and `params`, by rising compute.

    Example:
        >>> finals = sparse_attention.final_losses(paper.compare().scores_frame())
        >>> smallest = finals.query("slice == '18k-20k' and size == '545M'")
        >>> smallest[["variant", "loss"]].round(3).values.tolist()
        [['moba', 1.774], ['full', 1.725]]
    """
    require_columns(scores, ["variant", "size", "score"])
    scores = scores[scores["score"].notna()]
    if len(scores):  # a run that failed has no final compute
        require_columns(scores, ["compute"])
    work = scores.get("tokens", scores.get("step"))  # steps stand in for tokens
    scores = scores.assign(loss=scores["score"], tokens=work, slice=scores.get("slice"))
    numbers = scores.reindex(columns=_AVERAGED).apply(pd.to_numeric, errors="coerce").astype(float)
    keys = [scores[name] for name in ("variant", "against", "slice", "size") if name in scores]
    logs = np.log(numbers.where((numbers > 0) & np.isfinite(numbers)))
    sizes = logs.groupby(keys, dropna=False, sort=False)
    known_for_all_seeds = sizes.count().eq(sizes.size(), axis=0)
    finals = np.exp(sizes.mean().where(known_for_all_seeds)).assign(seeds=sizes.size()).reset_index()
    arms = finals.groupby(["variant", "slice"], dropna=False, sort=False).ngroup()
    return finals.iloc[np.lexsort([finals["compute"], arms])].reset_index(drop=True)


def pair_by_size(finals: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Put the baseline's point beside each variant's of the same size.

    A size that one arm lacks is left out. But where too few sizes match, and a curve through all of them
    can make use of more, every size is kept, and `paired` is false.

    Args:
        finals: As from `final_losses`.
        baseline: The name of the arm that the others are compared with.

    Returns:
        The variants' columns, and the baseline's as `baseline_compute`, `baseline_loss` and so on.

    Example:
        >>> finals = sparse_attention.final_losses(paper.compare().scores_frame())
        >>> pairs = sparse_attention.pair_by_size(finals, "full")
        >>> len(finals), len(pairs), bool(pairs["paired"].all())
        (160, 80, True)
    """
    require_columns(finals, ["variant", "slice", "size", *_AVERAGED])
    # Plain rows, as a frame for each of many small groups would take most of a comparison's time.
    points: dict[Any, dict[str, list[float]]] = defaultdict(dict)
    for row in records(finals):
        arm = row["variant"], row["slice"], row.get("against")
        points[arm][row["size"]] = [row[name] for name in _AVERAGED]
    blank = [np.nan] * len(_AVERAGED)
    rows = []
    for (variant, where, _), sizes in points.items():
        if variant == baseline:
            continue
        beside = points.get((baseline, where, variant)) or points.get((baseline, where, None), {})
        shared = [size for size in sizes if size in beside]
        needs_every_size = len(shared) < FEWEST_SIZES <= min(len(sizes), len(beside))
        is_paired = bool(shared) and not needs_every_size
        kept = shared if is_paired else list(sizes | beside)
        for size in kept:
            rows.append((variant, where, size, *sizes.get(size, blank), *beside.get(size, blank), is_paired))
    numbers = [*_AVERAGED, *(f"baseline_{name}" for name in _AVERAGED)]
    pairs = pd.DataFrame(rows, columns=["variant", "slice", "size", *numbers, "paired"])
    return pairs.astype(dict.fromkeys(numbers, float) | {"paired": bool})


def records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """The frame's rows, with None for whatever is missing."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
