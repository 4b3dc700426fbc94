"""Find the columns that part an arm's rows into tasks, or into training and held-out rows."""

import re

import numpy as np

from archbook.common.phrases import column_key
from archbook.data import names
from archbook.data.cells import distinct_rows
from archbook.data.columns import Columns
from archbook.data.filters import filter_mask
from archbook.data.guess.by_name import unused_columns
from archbook.data.runs.setting_kinds import sets_the_test
from archbook.data.slices import slice_column
from archbook.io.naming import SPLIT

_TASK_COLUMN = re.compile(r"(task|game|env(ironment)?|dataset|benchmark|scenario)(name|id)?")
_SPLIT_COLUMNS = "split", "phase", "mode", "stage", "set", "subset"


def guess_tasks(columns: Columns) -> Columns:
    """Make slices of whatever sets the test, such as a dataset, if the arms were each run on several."""
    label = slice_column(columns.schema)
    if not label or columns.is_stated(label) or columns.has(label):
        return columns
    tasks: list[str] = []
    for name in unused_columns(columns):
        is_named_as_task = _TASK_COLUMN.fullmatch(names.last_part(name)) or sets_the_test(name)
        numbers_repeats = column_key(name) in _SPLIT_COLUMNS and name in columns.sheet.numeric  # split=0,1,2
        if not is_named_as_task or numbers_repeats or not _is_crossed_with_arms(name, columns):
            continue
        if not any(columns.has(other) and _group_alike(name, other, columns) for other in ("seed", *tasks)):
            tasks.append(name)
    if len(tasks) > 1:
        return columns.with_mapping(label, " ".join(f"{{{name}}}" for name in tasks))
    return columns.with_mapping(label, tasks[0]) if tasks else columns


def keep_held_out_split(columns: Columns) -> Columns:
    """Where a column parts training rows from held-out ones, filter on the held-out split with most rows."""
    for name in unused_columns(columns):
        if column_key(name) not in _SPLIT_COLUMNS or not _is_crossed_with_arms(name, columns):
            continue
        splits = columns.sheet.text(name)
        held_out = [split for split in splits.names if not split.casefold().startswith("train")]
        if held_out and all(map(SPLIT.fullmatch, splits.names)):
            held_out.sort(key=lambda split: not split.casefold().startswith("test"))  # it wins a tie
            split = held_out[np.argmax([splits.isin([split]).sum() for split in held_out])]
            columns = columns.with_keys(where={**columns.spec.where, name: split})
            columns.decisions.note("split", split, column=name)
    return columns


def rows_in_split(columns: Columns) -> np.ndarray:
    """The rows that pass any filter on a split.

    Other filters must wait: they may name a column that is not yet guessed, or is logged on other rows.
    """
    where = {name: given for name, given in columns.spec.where.items() if column_key(name) in _SPLIT_COLUMNS}
    return filter_mask(columns.with_keys(where=where))


def _group_alike(first: str, second: str, columns: Columns) -> bool:
    """Whether two columns part the rows in the same way, as dataset and dataset_path do."""
    first_groups, _ = distinct_rows([columns.cells(first)], columns.sheet.length)
    second_groups, _ = distinct_rows([columns.cells(second)], columns.sheet.length)
    return np.array_equal(first_groups, second_groups)


def _is_crossed_with_arms(name: str, columns: Columns) -> bool:
    """Whether some arm's curves have several of a column's values, and some value is in several arms."""
    if columns.schema.problems or not columns.schema.curve or not columns.has("variant"):
        return False
    arms, values = columns.text("variant"), columns.sheet.text(name)
    _, pairs = distinct_rows([arms, values], columns.sheet.length)
    pairs = pairs[~values.blank[pairs]]
    return len(set(arms.codes[pairs])) < len(pairs) and len(set(values.codes[pairs])) < len(pairs)
