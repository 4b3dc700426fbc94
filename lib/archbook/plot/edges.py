"""Values so far off that they would squeeze the others into one spot. They are marked at the axis's edge."""

from collections.abc import Iterable

import numpy as np

from archbook.plot.parts import Range, padded

_LEAP = 3
"""A value is far if the step to it is so many times the spread of all the better ones."""
_FAR = 0.25
"""It must also differ from the best by this share of it, or any clear gap between quiet runs would do."""


def near_range(values: Iterable[float], kept: Iterable[float], higher_is_better: bool) -> Range:
    """The range of the scores, less those far worse than the rest. It holds `kept`, and the best third."""
    sign = -1 if higher_is_better else 1
    losses = np.sort([sign * value for value in values if np.isfinite(value)] or [0.0])
    if len(losses) > 1:
        worst_kept = max([losses[max(1, len(losses) // 3)], *(sign * value for value in kept)])
        behind_best = losses - losses[0]
        is_leap = np.diff(losses) > _LEAP * behind_best[:-1]
        is_far = behind_best[1:] > _FAR * abs(losses[0])
        can_end_here = is_leap & is_far & (losses[:-1] >= worst_kept)
        if can_end_here.any():
            losses = losses[: can_end_here.argmax() + 1]
    return padded(sign * losses, 0.08)
