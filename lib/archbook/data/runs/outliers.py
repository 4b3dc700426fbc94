"""Finds the losses that a fit on log axes cannot use: outliers, and values with no logarithm."""

import numpy as np

from archbook.common.notes import Message
from archbook.data.model import Run
from archbook.stats.estimate import Floats

FAR = np.log(1.25)
"""A loss whose log is so far above where it should be may have blown up."""
_STEEPEST = -0.3
"""No loss falls faster with size than this power."""


def valley_outliers(size: Floats, loss: Floats) -> np.ndarray:
    """Return a mask of the outliers among final losses that form a valley against size, as at one budget.

    Going outwards from the best size, an outlier is `FAR` above the last loss that was not one.
    """
    is_outlier = np.zeros(len(loss), bool)
    if not len(loss):
        return is_outlier
    order = np.lexsort((loss, size))
    best = int(loss[order].argmin())
    for outwards in (order[best:], order[best::-1]):
        last_sound = loss.min()
        for row in outwards:
            is_outlier[row] = np.log(loss[row] / last_sound) > FAR
            if not is_outlier[row]:
                last_sound = loss[row]
    return is_outlier


def trend_outliers(size: Floats, loss: Floats) -> np.ndarray:
    """Return a mask of the final losses that are `FAR` above a falling power law of size.

    The law is fitted by the median of the slopes between pairs (Theil–Sen), so that outliers do not move it.
    """
    x, y = np.log(size), np.log(loss)
    across, up = x[:, None] - x, y[:, None] - y
    slopes = up[across > 0] / across[across > 0]
    residuals = y
    if len(slopes):
        residuals = y - x * np.clip(np.median(slopes), _STEEPEST, 0)
    return residuals - np.quantile(residuals, 0.5, method="lower") > FAR


def on_log_axes(run: Run, column: str, notes: list[Message | str]) -> Run:
    """Return the run without the points at which `column` or the loss has no logarithm, and add to `notes`.

    A run that so loses its last point is unusable.
    """
    for name in (column, "loss"):
        kept = (run.points[name] > 0) & np.isfinite(run.points[name])
        if kept.all():
            continue
        notes.append(run.note(Message("note.no_log", rows=(~kept).sum(), column=name)))
        if not kept[-1]:
            run = run.failed("unusable", Message("why.no_log"))
        run = run.keep(kept)
    return run
