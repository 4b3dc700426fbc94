"""The key `runs_table`: a file with one row for each run, whose columns are joined to the curves."""

from collections import Counter
from functools import partial

import numpy as np

from archbook.common.errors import InputError
from archbook.common.phrases import counted, nearest, quoted
from archbook.data.cells import Text
from archbook.data.columns import Columns
from archbook.data.sheet import RUN, Sheet, shown_path
from archbook.data.text import how_to_set


def join_runs_table(columns: Columns, table: Sheet) -> Columns:
    """Add the table's columns to the rows of each run, and leave out the runs that it does not list.

    A column that the logs have already is not replaced. With no `runs_key`, the one that joins most is used.
    """
    sheet, stated, file = columns.sheet, columns.spec.runs_key, shown_path(table.logs[0])
    if stated is None:  # a name that is listed twice gets an error of its own
        keys = [name for name in table.names if table.is_text(name)]
        keys = [name for name in keys if 2 * len(table.distinct(name)) >= table.length]
    elif in_table := table.find(stated):
        keys = [in_table]
    else:
        raise InputError(f"{file} has no column '{stated}'. {nearest(stated, table.names)}")

    # Each key is tried against the runs' names, and against the logs' column of the same name.
    matched = np.full(sheet.length, -1)
    for name in keys:
        for in_logs in filter(None, (RUN, sheet.find(name))):
            rows = _find_rows(sheet.text(in_logs), table.text(name))
            if (rows >= 0).sum() > (matched >= 0).sum():
                matched, key, runs = rows, name, sheet.text(in_logs)
    is_listed = matched >= 0
    if not is_listed.any():
        raise InputError(
            f"No column of {file} holds the runs' names ({quoted(sheet.distinct(RUN), 5)}). "
            f"Name a column that both tables have, with {how_to_set('runs_key', 'COLUMN')}."
        )

    listed, has_log = table.text(key), np.isin(np.arange(table.length), matched)
    counts = Counter(map(listed.at, range(table.length)))
    if repeated := [name for name in listed.take(has_log).used() if counts[name] > 1]:
        raise InputError(f"{file} has more than one row for {quoted(repeated)} in '{key}'. Keep one a run.")
    if not stated:
        columns.decisions.note("runs_key", key, table=file)
    if not is_listed.all():
        unlisted = runs.take(~is_listed).used()
        columns.decisions.set_aside("unnamed", (~is_listed).sum())
        columns.add_note(
            f"Left out {counted(len(unlisted), 'run')} that {file} does not list: {quoted(unlisted, 50)}."
        )
    if unlogged := listed.take(~has_log).used():
        columns.add_note(f"{file} lists {counted(len(unlogged), 'run')} with no log: {quoted(unlogged, 50)}.")

    make = table.take(matched).make
    added = {name: partial(make, name) for name in table.names if sheet.find(name) in (None, RUN)}
    return columns.with_sheet(sheet.with_columns(added).keep(is_listed))


def _find_rows(runs: Text, listed: Text) -> np.ndarray:
    """For each of the logs' rows, the table's row or -1: by its name, or else by a folder in that name."""
    row_of = {listed.names[code]: row for row, code in enumerate(listed.codes) if code >= 0}
    rows = []
    for name in runs.names:
        known = [part for part in (name, *reversed(name.split("/"))) if part in row_of]
        rows.append(row_of[known[0]] if known else -1)
    return np.array([*rows, -1])[runs.codes]
