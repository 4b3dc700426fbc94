"""Recognise a table that suits another design: scores of finished models, or scores along an axis."""

import shlex

import pandas as pd

from archbook.common.choices import AmbiguousInput
from archbook.common.errors import InputError
from archbook.common.phrases import column_key, listed
from archbook.data import names
from archbook.data.along import axis_of, is_axis_name, value_headers, values_of
from archbook.data.columns import Columns
from archbook.data.guess.by_name import named_like
from archbook.data.sheet import RUN, STEP, Sheet

_MOST_AXIS_VALUES = 100
_SHORTEST_CONTEXT = 256
"""Headers that are bare numbers, none of them smaller, are taken for lengths."""


def are_finished_models(columns: Columns) -> bool:
    """Whether the study can take finished models, and nothing says how far any run had trained."""
    sheet, schema, spec = columns.sheet, columns.schema, columns.spec
    if spec.finished or not schema.may_be_finished or spec.runs_table or spec.tables or STEP in sheet:
        return False
    for name, column in schema.by_name.items():
        if name in (schema.progress, "flops", "tokens") and (columns.has(name) or named_like(column, sheet)):
            return False
    for name in sheet.names:
        may_count_steps = names.is_counter(name) and not is_axis_name(name) and not names.is_repeat(name)
        if may_count_steps and sheet.holds_numbers(name) and sheet[name].varies():
            return False
    return not (schema.paired and spec.pair)


def likely_axes(columns: Columns) -> list[str]:
    """What --along might be given: the axis of a wide table's headers, or columns that look like axes."""
    sheet, schema, spec = columns.sheet, columns.schema, columns.spec
    if spec.along or not (schema.may_be_finished or schema.scored):
        return []
    if headers := value_headers(sheet):
        axis = axis_of(headers[0])
        if not axis and min(values_of(headers).values(), default=0) >= _SHORTEST_CONTEXT:
            axis = "length"
        return [axis] if axis and not sheet.find(axis) else []
    used = set(map(column_key, (spec.pair or "", *spec.tune, *spec.hold, *spec.where)))
    return [name for name in sheet.names if column_key(name) not in used and _looks_like_axis(name, sheet)]


def suggest_axes(error: InputError, axes: list[str], study: str) -> InputError:
    """Add --along to the advice of an error, as the table may be a score along one of these axes."""
    if not axes:
        return error
    choices = [[axis] for axis in axes]
    if len(axes) == 2:
        choices.append(axes)
    first = shlex.quote(axes[0])
    return AmbiguousInput(
        f"{error}\nThis looks like a score along {listed(axes, last='or')}. For the gap at each value, give "
        f"--along {first}; or run the notebook chapters/{study}-along.ipynb, with -p along {first}.",
        [*({"along": choice} for choice in choices), *error.suggested_keys],
    )


def _looks_like_axis(name: str, sheet: Sheet) -> bool:
    """Whether a column is named like an axis, and has a few numbers that recur and vary within a run."""
    if not is_axis_name(name) or not sheet.holds_numbers(name):
        return False
    values = pd.Series(sheet.values(name))
    if not 2 < values.nunique() <= min(_MOST_AXIS_VALUES, values.count() / 2):
        return False
    # A setting that only differs between runs is as a rule the very change under test.
    return values.groupby(sheet.text(RUN).codes).nunique(dropna=False).max() > 1
