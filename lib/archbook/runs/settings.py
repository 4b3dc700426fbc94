"""What a run's other columns say of it: its settings, its planned length and its state."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from archbook.phrases import column_key
from archbook.runs.cells import Cells, Text
from archbook.runs.model import Setting
from archbook.runs.status import SAME_LENGTH
from archbook.runs.wording import words

OWN_COLUMNS = ("planned_steps", "state")
"""Every study takes these, and they may be mapped or set like its own."""

_PLANNED = (
    "plannedsteps",
    "maxsteps",
    "maxtrainsteps",
    "numtrainsteps",
    "totalsteps",
    "maxiters",
    "trainiters",
)
_NOT_SETTINGS = {"stderr", "sem", "runtime", "timestamp"}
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
    settings: Mapping[str, Setting], steps: Sequence[float], reached: float
) -> tuple[float | None, bool | None]:
    """The planned steps, and whether the run ended. Its log `reached` a step, if it holds no other run."""
    by_key = {column_key(re.split(r"[./]", name)[-1]): value for name, value in reversed([*settings.items()])}
    state = _STATES.get(str(by_key.get("state", by_key.get("status"))).casefold())
    planned = next((value for key in _PLANNED if isinstance(value := by_key.get(key), float)), 0)
    # A limit that the run went well past is of something else, such as an episode.
    if not len(steps) or not 0 <= steps[-1] <= planned / 0.9 or not planned:
        return None, state
    if state:  # it may have stopped early on purpose
        return planned if steps[-1] >= SAME_LENGTH * planned else None, True
    if reached > steps[-1]:
        return planned, bool(reached + 1 >= SAME_LENGTH * planned)
    next_due = 2 * steps[-1] - steps[-2] if len(steps) > 1 else steps[-1]
    return planned, bool(steps[-1] + 1 >= SAME_LENGTH * planned or (next_due > planned and state is None))


def is_bookkeeping(name: str) -> bool:
    """Columns that stay the same in a run, and yet are no setting of it."""
    key = column_key(re.split(r"[./]", name)[-1])
    return bool(_NOT_SETTINGS & set(words(name))) or key in (
        *_PLANNED,
        "state",
        "status",
        "seed",
        "epoch",
        "runtime",
        "id",
        "notes",
        "created",
        "user",
    )
