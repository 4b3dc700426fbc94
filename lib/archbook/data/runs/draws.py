"""Tells apart the trials of a random search, which differ in their settings and may all have one seed."""

import numpy as np

from archbook.data.cells import Numbers
from archbook.data.sheet import RUN, STEP, Sheet

_TRIAL_IDS = "trial", "trial_id", "trial_number", "trial_index", "number"


def with_a_seed_for_each_trial(sheet: Sheet) -> Sheet:
    """Return the sheet with a `seed` that identifies each trial: its id, or else its row's number."""
    ids = list(filter(None, map(sheet.find, _TRIAL_IDS)))
    if not ids and STEP in sheet:  # a trial then has many rows, which its seed or its log may hold together
        ids = [column for column in (sheet.find("seed"), RUN) if column and len(sheet.distinct(column)) > 2]
    seeds = sheet[ids[0]] if ids else Numbers(np.arange(1.0, sheet.length + 1), np.zeros(sheet.length, bool))
    return sheet.with_columns({"seed": lambda: seeds})
