"""What a run's other columns say of it: its settings, its planned length and its state."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from archbook.runs.cells import Cells, Text
from archbook.runs.lengths import SAME_LENGTH
from archbook.runs.model import Setting
from archbook.runs.names import PLANS, last_part

OWN_COLUMNS = ("planned_steps", "state")
"""Every study takes these, and they may be mapped or set like its own."""

_OVERRUN = 0.9
_STATES = dict.fromkeys(("finished", "completed", "complete", "done", "success", "succeeded"), True)
_STATES |= dict.fromkeys(("running", "crashed", "failed", "killed", "preempted", "error"), False)


def per_run(cells: Cells, starts: np.ndarray, *, held: bool = False) -> list[Setting | None]:
    """Each run's one value, or None where it has several. A `held` column gives its peak."""
    values = np.where(cells.blank, np.nan, cells.codes if isinstance(cells, Text) else cells.values)
    lowest, highest = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    known = highest == (highest if held else lowest)
    return [
        None
        if not is_known
        else as_setting(cells.names[int(value)])
        if isinstance(cells, Text)
        else as_setting(value)
        for value, is_known in zip(highest, known, strict=True)
    ]


def as_setting(value: float | str) -> Setting:
    """3e-4 and 0.0003 are one setting, in single precision too."""
    try:
        return float(f"{float(value):.7g}") if np.isfinite(float(value)) else str(value)
    except ValueError:
        return value


def plan(
    settings: Mapping[str, Setting], steps: Sequence[float], reached: float, *, vouched: bool
) -> dict[str, Any]:
    """A run's `planned`, `complete` and `state`. Its log `reached` a step, if it holds no other run.

    Tools write "finished" after a crash too, so that outranks a plan only where the user `vouched` for it.
    """
    by_key = {last_part(name): value for name, value in reversed([*settings.items()])}
    state = _STATES.get(str(by_key.get("state", by_key.get("status"))).casefold())
    planned = next((value for key in PLANS if isinstance(value := by_key.get(key), float)), 0)
    # A limit that the run went well past is of something else, such as an episode.
    if not len(steps) or not 0 <= _OVERRUN * steps[-1] <= planned or not planned or (state and vouched):
        return {"complete": state, "state": state}
    next_due = 2 * steps[-1] - steps[-2] if len(steps) > 1 else steps[-1]
    complete = np.fmax(steps[-1], reached) + 1 >= SAME_LENGTH * planned
    complete |= next_due > planned and state is not False and not reached > steps[-1]
    return {"planned": planned, "complete": bool(complete), "state": state}
