"""Expand records that hold lists into rows. A list may hold further records, a curve, or a result a seed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa

from archbook.common.phrases import column_key
from archbook.io.column_types import Grid
from archbook.io.log import Log, Options, find_column
from archbook.io.numbers import NUMBER
from archbook.io.records import Record, Records, flatten, is_list_of
from archbook.io.tables import STEP_NAMES

POSITION = "position"
"""The column that numbers the values of a list from 0, where no steps lie beside it."""

_PLAIN = str | float | bool | None
_RESULT_NAME = re.compile(
    r"(?i)loss|acc|reward|return|score|error|ppl|f1|auc|curve|history|seed|(?<![a-z])(e?val|test|runs|ys)"
)
_NO_RESULT_NAME = re.compile(
    r"(?i)class|weight|coef|scale|betas|layers|dims|hidden|channels|architecture|confusion|matrix|config\."
    r"|(?<![a-z])ci(?![a-z])|interval|shape|indices"
)
_STEPS_NAME = re.compile(r"(?i).*[_./ ](steps?|epochs?|iters?|iterations?)")
_SEEDS_NAME = re.compile(r"(?i)(.*\.)?(seeds|seed_?list)")
_LIST_IN_A_CELL = re.compile(
    rf"[\[(]\s*(?:(?:{NUMBER}|None|null)(?:[,;\s]+|(?=[\])])))*[\])]|-?\d+\.\d+(?:[,;|\s]+-?\d+\.\d+)+"
)
_LIST_ITEM = re.compile(r"[^\s,;|()\[\]]+")
_DICT_ITEM = re.compile(rf"""['"]([^'"]+)['"]: ?({NUMBER})""")
_DICT_IN_A_CELL = re.compile(rf"\{{(?:{_DICT_ITEM.pattern}(?:, ?|(?=\}})))+\}}")
_TYPE_WRAPPER = re.compile(r"(?:np\.\w+|tensor)\(([^()]*)\)")


def expand_lists(
    record: Record, outer_keys: set[str], any_name: bool = False, depth: int = 1
) -> Iterator[Record]:
    """Yield a row for each item of a record's lists, with its other keys on each; or else just the record.

    Those other keys describe the run, and are added to `outer_keys`. Layer widths are lists too, so a list of
    numbers is read only if it is named as a result or lies beside a list of steps, or with `any_name`.
    """
    flat = flatten(record, depth)
    lists = {name: value for name, value in flat.items() if isinstance(value, list) and value}
    if not lists or (not any_name and _is_one_step(flat, lists)):
        yield flat
        return
    records = {name: items for name, items in lists.items() if is_list_of(items, dict)}
    pairs = {name: items for name, items in lists.items() if _are_pairs(name, items)}
    groups = _group_columns(flat, lists, any_name, has_other_data=bool(records | pairs))
    expanded = set().union(records, pairs, *groups)
    if not expanded:
        yield flat
        return

    outer = {name: value for name, value in flat.items() if name not in expanded}
    outer_keys.update(outer)
    for row in _rows_of_records(records, outer_keys, depth):
        outer_keys.difference_update(row)
        yield outer | row
    for name, items in pairs.items():
        for step, value in items:
            yield outer | {"step": step, name: value}
    for columns in groups:
        for row in _rows_of_columns(columns, flat):
            yield outer | row


def describe_expanded(log: Log, outer_keys: set[str]) -> Log:
    """Mark the keys around the lists as no metrics, and make `POSITION` the step if the lists had none."""
    if POSITION in log.table and log.step_column in (None, *outer_keys):
        log.step_column = POSITION
        log.add_note("No step is named, so values are in the order of their lists or their numbered keys.")
    else:
        outer_keys = outer_keys | {POSITION}
    log.attributes = tuple(name for name in log.columns if name in outer_keys)
    return log


def expand_list_cells(log: Log, grid: Grid, options: Options) -> Log:
    """Read a table with cells such as `[3.6, 3.3]` or `{'acc': 0.8}`, which pandas writes, as JSON is."""
    list_columns, dict_columns = [], []
    for name in log.text_columns:
        cells = log.table[name].cat.categories
        if _all_match(_LIST_IN_A_CELL, cells):
            list_columns.append(name)
        elif name not in ("summary", "config") and _all_match(_DICT_IN_A_CELL, cells):  # `wandb` reads those
            dict_columns.append(name)
    if not dict_columns and not any(map(_RESULT_NAME.search, list_columns)):
        return log
    records = Records(log.path)
    outer_keys: set[str] = set()
    for record in pa.table(grid.columns).to_pylist():
        for name in list_columns:
            if record[name]:
                record[name] = _LIST_ITEM.findall(_strip_types(record[name]))
        for name in dict_columns:
            record[name] = dict(_DICT_ITEM.findall(_strip_types(record[name] or "")))
        for row in expand_lists(record, outer_keys):
            records.add(row)
    if not outer_keys and not dict_columns:
        return log
    records.notes += grid.notes
    return describe_expanded(records.to_log(log.format, options), outer_keys)


def _is_one_step(record: Record, lists: Record) -> bool:
    """Whether a record is one step of a log. Its lists are then of classes or of a batch, and no curves."""
    if "time_this_iter_s" in record:  # Ray Tune
        return True
    step = find_column(record.keys() - lists.keys(), ["step", "globalstep", "iteration", "iter"])
    return step is not None and not find_column(lists, STEP_NAMES)


def _are_pairs(name: str, items: list[Any]) -> bool:
    """Whether a list is like [[1, 3.0], [2, 2.5]], with a step and a value in each item."""
    if _NO_RESULT_NAME.search(name) or not is_list_of(items, list):
        return False
    return all(len(pair) == 2 and isinstance(pair[0], _PLAIN) for pair in items)


def _group_columns(record: Record, lists: Record, any_name: bool, has_other_data: bool) -> list[Record]:
    """Group the lists of plain values by their length, and keep the groups that hold steps or results."""
    plain = {name: values for name, values in lists.items() if is_list_of(values, _PLAIN)}
    may_hold_curves = any_name or not find_column(record, STEP_NAMES) or _find_steps(plain)
    if has_other_data:  # then these lists count only by their names
        any_name = False
    by_length: dict[int, Record] = defaultdict(dict)
    for name, values in plain.items():
        by_length[len(values)][name] = values
    groups = []
    for group in by_length.values():
        has_result = any(_is_result(name, any_name) for name in group)
        if find_column(group, STEP_NAMES) or (has_result and may_hold_curves):
            groups.append(group)
    return groups


def _rows_of_records(lists: Record, outer_keys: set[str], depth: int) -> Iterator[Record]:
    """Yield the rows of lists of records. If there are several, each list's name goes before its metrics."""
    for name, records in lists.items():
        for record in records:
            for row in expand_lists(record, outer_keys, depth=depth + 1):
                yield row if len(lists) == 1 else _prefix_metrics(row, name)


def _rows_of_columns(columns: Record, record: Record) -> Iterator[Record]:
    """Yield a row for each index of some lists of one length, with its step, its seed or its position."""
    positions = range(max(map(len, columns.values())))
    step_name = find_column((name for name in record if isinstance(record[name], list)), STEP_NAMES)
    if steps := _find_steps(columns):
        columns[step_name or "step"] = columns.pop(steps)
    elif "seed" not in record and any("seed" in name.casefold() for name in columns):
        seeds = list(filter(_SEEDS_NAME.fullmatch, columns))
        columns["seed"] = columns.pop(seeds[0]) if seeds else positions
    elif "seed" not in columns:
        columns[step_name or POSITION] = positions
    for values in zip(*columns.values(), strict=True):
        yield dict(zip(columns, values, strict=True))


def _find_steps(names: Collection[str]) -> str | None:
    """Return the name of the list of steps: a usual one, or else one such as eval_steps."""
    if usual := find_column(names, STEP_NAMES):
        return usual
    return next((name for name in names if _STEPS_NAME.fullmatch(name)), None)


def _is_result(name: str, any_name: bool) -> bool:
    if _NO_RESULT_NAME.search(name) or _SEEDS_NAME.fullmatch(name):
        return False
    return any_name or bool(_RESULT_NAME.search(name))


def _prefix_metrics(row: Record, prefix: str) -> Record:
    shared_keys = (*STEP_NAMES, "seed")
    return {key if column_key(key) in shared_keys else f"{prefix}.{key}": cell for key, cell in row.items()}


def _all_match(pattern: re.Pattern[str], cells: Collection[str]) -> bool:
    return len(cells) > 0 and all(pattern.fullmatch(_strip_types(cell)) for cell in cells)


def _strip_types(cell: str) -> str:
    """Turn `np.float64(0.5)` and `tensor(0.5)` into `0.5`."""
    return _TYPE_WRAPPER.sub(r"\1", cell)
