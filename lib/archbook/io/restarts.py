"""Split a log that holds several whole runs, as a script that appends to its file leaves them."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from archbook.io.log import Log
from archbook.io.numbers import as_floats, parse_numbers

_NAMES_A_SEED = re.compile(r"(?i)(?:seed[-_= ]?|(?<![a-z0-9])s)\d+(?![a-z0-9])")


def split_whole_runs(log: Log) -> list[Log]:
    """Start another run wherever training reaches its planned end and then starts afresh.

    Any other restart resumes the same run. A log that is named for one seed is never split.
    """
    if not log.planned_steps or not log.step_column:
        return [log]
    if log.run_column or _NAMES_A_SEED.search(log.run) or log.points is not None or log.rare:
        return [log]
    starts = _run_starts(as_floats(parse_numbers(log.table[log.step_column])), log.planned_steps)
    if len(starts) == 1:
        return [log]

    runs = []
    for number, (start, end) in enumerate(pairwise([*starts, len(log.table)]), 1):
        run = replace(
            log,
            table=log.table[start:end].reset_index(drop=True),
            void=None if log.void is None else log.void[start:end],
            run=f"{log.run}/run{number}",
            home=f"{log.home}/run{number}",
            state=log.state if number == len(starts) else "finished",
            notes=(),
        )
        runs.append(run)
    note = f"Training reaches its planned end and starts afresh, so the log is read as {len(runs)} runs."
    runs[0].notes = (*log.notes, note)
    return runs


def _run_starts(steps: np.ndarray, planned_steps: float) -> list[int]:
    """Return the first row of each run."""
    restarts = np.flatnonzero(np.diff(steps) < 0) + 1
    starts = [0]
    for restart, end in pairwise([*restarts, len(steps)]):
        has_ended = planned_steps - 1 <= steps[starts[-1] : restart].max() <= planned_steps
        # A lone row at the first step is a closing evaluation, so the steps must also rise again.
        starts_afresh = steps[restart] <= steps[0] < steps[end - 1]
        if has_ended and starts_afresh:
            starts.append(restart)
    return starts
