"""Leave out the rows that hold no score, say which they were, and find the runs that never logged one."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.common.phrases import counted, listed, quoted
from archbook.data.cells import Cells, Text, distinct_labels, group_codes
from archbook.data.columns import Columns
from archbook.data.filters import filter_mask
from archbook.data.runs.pieces import curve_name
from archbook.data.sheet import FILE, PLANNED, RUN, STATE, STEP, in_group_with
from archbook.data.text import how_to_set

_TABLE_FORMATS = ("csv", "xlsx", "parquet", "frame")
"""In these, a blank cell is worth a note. Other logs write each metric only when they have it."""
_SPARSE_SHARE = 1 / 3
"""A table in which so many rows lack the score is taken to log it only now and then."""


def drop_rows_without_score(
    columns: Columns, slices: Mapping[str, str]
) -> tuple[Columns, list[dict[str, str]]]:
    """Returns the rows that hold a score, and the labels of each run that began but logged none."""
    sheet, value = columns.sheet, columns.schema.value
    if value is None or not columns.has(value):
        return columns, []
    scores = {title: columns.unmapped(title) for title in slices.values()}
    if not scores:
        scores = {columns.title(value): columns.cells(value)}
    blank = np.ones(sheet.length, bool)
    for title, cells in scores.items():
        missing = cells.as_numbers().blank
        if isinstance(cells, Text):  # but for a word such as N/A, text is kept, to be refused by name later
            missing &= ~cells.stray()
        if missing.all():
            raise InputError(
                f"{columns.files()}: {title} has no values. Export the runs again with it, "
                f"or choose another column with {how_to_set('columns', 'COLUMN', value)}."
            )
        blank &= missing
    if not blank.any():
        return columns, []

    # A derived label may need a column that is only logged beside the score.
    names = [name for name in columns.schema.curve if columns.has(name) and name not in columns.spec.derive]
    labels = {name: columns.text(name) for name in names}
    columns.decisions.set_aside("no_score", blank.sum())
    _note_blank_scores(columns, labels, blank, listed(scores, 4, "or"))
    return columns.with_sheet(sheet.keep(~blank, fill=True)), _runs_without_score(columns, labels, blank)


def note_rows_without(title: str, rows: np.ndarray, labels: Mapping[str, Cells], columns: Columns) -> None:
    """Say that the rows of a mask are left out for want of a column, and which curves they belong to."""
    _, curves = distinct_labels({name: cells.take(rows) for name, cells in labels.items()}, rows.sum())
    columns.add_note(
        f"Left out {counted(rows.sum(), 'row')} with no {title}, of {listed(map(curve_name, curves), 50)}."
    )


def _note_blank_scores(columns: Columns, labels: Mapping[str, Text], blank: np.ndarray, title: str) -> None:
    sheet, runs = columns.sheet, columns.sheet.text(RUN)
    in_scored_run = in_group_with(runs.codes, ~blank)
    if unscored := runs.take(~in_scored_run).used():
        columns.add_note(f"Left out {counted(len(unscored), 'run')} with no {title}: {quoted(unscored, 50)}.")
    gaps = blank & in_scored_run
    is_sparse = blank.mean() >= _SPARSE_SHARE or any(log.format not in _TABLE_FORMATS for log in sheet.logs)
    if STEP in sheet and is_sparse:  # a row with no score is then a record of some other metric
        gaps &= _is_in_unscored_curve(labels, blank)
    if gaps.any():
        note_rows_without(title, gaps, labels, columns)


def _is_in_unscored_curve(labels: Mapping[str, Text], blank: np.ndarray) -> np.ndarray:
    """A mask of the rows that have every label, and share them with no row that has a score."""
    unscored = ~in_group_with(group_codes(list(labels.values()), len(blank)), ~blank)
    for cells in labels.values():
        unscored &= ~cells.blank
    return unscored


def _runs_without_score(
    columns: Columns, labels: Mapping[str, Text], blank: np.ndarray
) -> list[dict[str, str]]:
    """The labels of each run that has no score, though something shows that it began. It has failed."""
    sheet, seeds = columns.sheet, labels.get("seed")
    identity = labels if seeds is not None else {**labels, RUN: sheet.text(RUN)}

    # A run began if its file has other runs' scores, or it has a plan, a state or a numbered seed.
    files = sheet.text(FILE)
    began = in_group_with(files.codes, ~blank) | ~sheet[PLANNED].blank | ~sheet[STATE].blank
    if seeds is not None:
        began |= seeds.isin(set(filter(str.isdigit, seeds.names)))

    lost = began & _is_in_unscored_curve(identity, blank)
    if lost.any() and seeds is not None and "variant" in labels:
        lost &= ~_is_manifest(files, labels["variant"], seeds, blank)
    if lost.any():
        lost &= filter_mask(columns)
    _, runs = distinct_labels({name: cells.take(lost) for name, cells in identity.items()}, lost.sum())
    return [{name: run[name] for name in labels} for run in runs]


def _is_manifest(files: Text, arms: Text, seeds: Text, blank: np.ndarray) -> np.ndarray:
    """The rows of a file that has only a run's seed, in a folder whose file of results has no seed."""
    folder_of_file, _ = pd.factorize(np.array([name.rpartition("/")[0] for name in files.names]))
    folders = folder_of_file[files.codes]
    labels = pd.DataFrame({"arm": arms.codes, "seed": seeds.codes}).where(lambda codes: codes >= 0)
    is_one_run = (labels.groupby(folders).transform("nunique") == 1).all(axis=1).to_numpy()
    return is_one_run & ~in_group_with(files.codes, ~blank) & in_group_with(folders, ~blank & seeds.blank)
