"""When runs count as equally long, and when one arm was cut short beside another.

The other rules by which a run is unfinished are in `unfinished.py`.
"""

from collections.abc import Sequence

import numpy as np

from archbook.common.notes import Message
from archbook.data.model import Run, without_failed

SAME_LENGTH = 0.99
"""Two runs are equally long if the shorter reaches this share of the longer."""
NEARLY_AS_LONG = 0.9
"""A run that stops before this share of another's length is clearly shorter."""
MUCH_LONGER = 1.25
"""A run that is over so many times as long as another had a different budget."""


def mark_short_sizes(variant: Sequence[Run], baseline: Sequence[Run]) -> tuple[list[Run], list[Run]]:
    """Return both arms, with runs marked unfinished at any size where one arm is unusually short.

    What is usual is the ratio of the arms' lengths at the other sizes, so this takes three sizes or more.
    """
    variant_ends, baseline_ends = _end_by_size(variant), _end_by_size(baseline)
    sizes = [size for size in variant_ends if size in baseline_ends]
    if len(sizes) < 3:
        return list(variant), list(baseline)
    log_ratios = np.log([variant_ends[size] / baseline_ends[size] for size in sizes])
    # One arm may be cheaper at every size. But if the arms are equally long at two, that was the design.
    if np.sum(np.abs(log_ratios) < 1 - SAME_LENGTH) < 2:
        log_ratios -= np.median(log_ratios)
    limit = max(np.log(MUCH_LONGER), 4 * np.median(np.abs(log_ratios)))
    ratios = dict(zip(sizes, log_ratios, strict=True))
    return (
        [_cut_short(run) if ratios.get(run.size, 0) < -limit else run for run in variant],
        [_cut_short(run) if ratios.get(run.size, 0) > limit else run for run in baseline],
    )


def _end_by_size(arm: Sequence[Run]) -> dict[str | None, float]:
    runs = sorted(without_failed(arm), key=lambda run: run.end)
    return {run.size: run.end for run in runs if run.end > 0}


def _cut_short(run: Run) -> Run:
    # Only a curve can show that it stopped early. A lone row is taken as the final result.
    return (
        run.failed("unfinished", Message("why.before_other_arm"))
        if len(run.x) > 1 and not run.complete
        else run
    )
