"""Decides what it means when a model has several scores on one problem, or on one benchmark.

They may be samples of one problem, which are averaged; or different problems that share an id, which are told
apart. Scores under different conditions, such as the number of shots, are refused.
"""

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.common.phrases import counted, listed
from archbook.data import names
from archbook.data.cells import Cells, Text, distinct_rows, group_codes
from archbook.data.columns import Columns
from archbook.data.harness_scores import WHOLE
from archbook.data.runs.pieces import Points
from archbook.data.text import how_to_set, words

_CONDITION_WORDS = {"shot", "shots", "fewshot", "metric", "filter", "step", "checkpoint", "revision", "size"}
_CONDITION_WORDS |= {"split", "temperature", "template", "task", "subset", "dataset", "model", "version"}
_CONDITION_WORDS |= {"generation", "instruction", "language", "lang"}
_SYSTEMATIC = 0.9
"""A column is a condition, and not an outcome, if it divides this share of the problems' rows in one way."""


def with_matching_stderr(columns: Columns) -> dict[str, str | list[str]]:
    """Return the mapping of columns, with `stderr` added if one is named for the score, as acc_stderr is."""
    if not columns.has("stderr"):
        metric, comma, harness_filter = columns.title("score").partition(",")  # as in acc,none
        for suffix in ("stderr", "se", "sem"):
            if name := columns.sheet.find(f"{metric}_{suffix}{comma}{harness_filter}"):
                return {"stderr": name, **columns.spec.columns}
    return columns.spec.columns


def settle_repeats(points: Points) -> None:
    """Deal with rows that have the same model, benchmark and item. This may replace the `item` column."""
    cells = points.rows.cells
    labels = {name: cells[name].as_text() for name in (*points.schema.curve, "item") if name in cells}
    codes = group_codes(list(labels.values()), len(points.rows))
    repeated = np.flatnonzero(pd.Series(codes).duplicated(keep=False))
    if not len(repeated):
        return
    problems = codes[repeated]

    # Different scores for a whole benchmark are refused, and so are repeats that differ in a condition.
    whole = repeated[labels["item"].take(repeated).isin([WHOLE])] if "item" in labels else repeated
    if conflicts := _groups_that_vary(codes[whole], cells["score"].take(whole)):
        message = _describe_conflict(points, labels, codes == conflicts[0], points.other_columns)
        raise InputError(f"{message} If they are separate training runs, use the study ablation.")
    conditions = list(filter(_is_a_condition, points.other_columns))
    for name in conditions:
        if conflicts := _groups_that_vary(problems, points.logged(name, repeated)):
            raise InputError(_describe_conflict(points, labels, codes == conflicts[0], conditions))

    if "item" not in labels:
        return
    for name in points.other_columns:
        if _divides_problems(name, points.logged(name, repeated), problems):
            _settle_items(name, points)
            return
    points.decisions.choose("repeats", "samples")


def _is_a_condition(name: str) -> bool:
    return not _CONDITION_WORDS.isdisjoint(words(name))


def _groups_that_vary(groups: np.ndarray, cells: Cells) -> list[int]:
    """Return the groups of rows in which the column has more than one value."""
    values = pd.Series(cells.codes if isinstance(cells, Text) else cells.values)
    counts = values.groupby(groups, sort=False).nunique()
    return list(counts.index[counts > 1])


def _describe_conflict(points: Points, labels: dict[str, Text], mask: np.ndarray, suspects: list[str]) -> str:
    """Return a message on some rows that have the same labels, naming the `suspects` in which they differ."""
    rows = np.flatnonzero(mask)
    label = {name: text.at(rows[0]) for name, text in labels.items()}
    message = f"{points.columns.files()}: {label.pop('variant')} has {counted(len(rows), 'score')}"
    for name, preposition in (("benchmark", "on"), ("item", "for item")):
        if (value := label.pop(name, WHOLE)) != WHOLE:
            message += f" {preposition} {value}"
    for name, value in label.items():
        message += f" at {name} {value}"

    differing = [name for name in suspects if points.logged(name, rows).varies()]
    if differing:
        column = min(differing, key=lambda name: not _is_a_condition(name))
        first_value = points.logged(column, rows).as_text().used()[0]
        message += (
            f", which differ in {listed(differing, 6)}. "
            f"Keep one with {how_to_set('where', first_value, column)}. "
            f"To compare them, give --map 'variant={{variant}} {{{column}}}', or --map benchmark={column}"
        )
    if "item" not in labels:
        message += f". If each row is a problem, name it with {how_to_set('columns', 'COLUMN', 'item')}"
    return f"{message}."


def _divides_problems(name: str, cells: Cells, problems: np.ndarray) -> bool:
    """Return whether a column splits each problem's rows in the same way, as no model's answers would."""
    if names.is_repeat(name) or names.is_outcome(name) or not cells.varies():
        return False
    rows = pd.DataFrame({"problem": problems, "level": cells.as_text().codes})
    part_sizes = rows.value_counts()
    share_divided = (part_sizes.groupby("problem").size() > 1).mean()
    if names.is_hyperparameter(name) or names.is_partition(name):
        return bool(share_divided > 0)
    has_few_levels = rows["level"].nunique() <= 2 * np.bincount(problems).max()
    share_of_usual_size = part_sizes.value_counts(normalize=True).max()
    return has_few_levels and min(share_divided, share_of_usual_size) >= _SYSTEMATIC


def _settle_items(column: str, points: Points) -> None:
    """Decide whether the rows of one id, which differ in this column, are different problems."""
    decisions = points.decisions
    levels = points.logged(column).as_text()
    values = levels.used()
    facts = {"column": column}
    is_hyperparameter = names.is_hyperparameter(column)
    is_counter = any(set(values) == set(map(str, range(start, start + len(values)))) for start in (0, 1))
    if names.is_partition(column) and not is_hyperparameter:  # as where ids start again in each subject
        reading = decisions.choose("repeats", "problems", facts=facts)
    elif "repeats" in decisions.stated or (is_counter and not is_hyperparameter):
        reading = decisions.choose("repeats", "samples", open_to=["problems"], facts=facts)
    else:
        # It may be a condition, so there is no verdict until the user says.
        alternatives = {f"{column} = {value}": {"where": {column: value}} for value in values[:4]}
        alternatives["problems"] = {"choose": {"repeats": "problems"}}
        reading = decisions.choose(
            "repeats", "samples", open_to=alternatives, demands="an answer", facts=facts
        )
    if reading == "problems":
        items = points.rows.cells["item"].as_text()
        codes, first_rows = distinct_rows([levels, items], len(points.rows))
        ids = [f"{levels.at(row)}/{items.at(row)}" for row in first_rows]
        points.rows.cells["item"] = Text.of(ids, codes)
