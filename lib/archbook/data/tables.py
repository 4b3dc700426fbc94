"""From the files' rows to a table under the study's column names, and to its runs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.common.phrases import counted
from archbook.data.arithmetic import Formula
from archbook.data.cells import Cells, Numbers, Text, constant, filled, stacked
from archbook.data.columns import Columns
from archbook.data.filters import apply_filters
from archbook.data.guess.by_name import missing_column
from archbook.data.missing_scores import drop_rows_without_score, note_rows_without
from archbook.data.model import ROW, Metric, Origin, Runs
from archbook.data.names import summaries
from archbook.data.rows import Rows
from archbook.data.runs.assembly import Assembly
from archbook.data.runs.setting_kinds import sets_the_test
from archbook.data.runs.sources import ask_about_slices, ask_about_sources
from archbook.data.runs.units import reconcile_units
from archbook.data.schema import Column
from archbook.data.sheet import NAMED, RUN
from archbook.data.slices import measured_columns, slice_column
from archbook.data.text import how_to_set

NO_LABEL = "(blank)"
"""Stands in for a blank in a column of labels that the study does not require."""


def build_table(columns: Columns, metric: Metric) -> tuple[pd.DataFrame, Runs]:
    """The study's table and its runs."""
    schema, spec, decisions = columns.schema, columns.spec, columns.decisions
    for name in spec.derive:  # on one row, so that a mistake shows even if nothing uses the column
        columns.with_sheet(columns.sheet.take(np.array([0]))).cells(name)
    slices = measured_columns(columns)
    columns, unscored_runs = drop_rows_without_score(columns, slices)
    columns = apply_filters(columns)
    sheet = columns.sheet

    rows = _study_rows(columns, slices)
    decisions.rows += len(rows) - sheet.length
    for column in schema.columns:
        if column.name in rows.cells and not column.is_axis:
            rows = _settle_blanks(rows, column, columns)
    for name in sorted(rows.cells.keys() & {"seed", "item", spec.pair or ""}):
        rows = _drop_summaries(rows, rows.cells[name].as_text(), columns)
    if sheet.text(NAMED).names:
        rows = _drop_summaries(rows, rows.aligned_column(sheet[RUN]).as_text(), columns)
    cells = reconcile_units(rows, columns, metric)

    numbered = Rows({**cells, ROW: filled(np.arange(len(rows), dtype=float))}, rows.origin)
    kept, runs = Assembly(numbered, columns, metric).runs(unscored_runs)

    # The files or the slices may be separate attempts at one experiment. This comes after assembly, which
    # asks a better question where some column tells them apart.
    if decisions.may_ask and "sources" not in decisions.stated:
        ask_about_sources(Rows(cells, rows.origin), columns)
    if decisions.may_ask and (label := slice_column(schema)):
        ask_about_slices([name for name in runs.slices if name], label, decisions)
    origin = Origin(columns, schema, rows.origin, kept.cells[ROW].as_numbers().values)
    return _as_frame(kept, columns), replace(runs, origin=origin)


def _study_rows(columns: Columns, slices: Mapping[str, str]) -> Rows:
    """Each of the study's columns that the files give, or that the first possible formula works out."""
    schema = columns.schema
    wanted = [column for column in schema.columns if not (slices and column.name == schema.value)]
    cells: dict[str, Cells] = {}
    for column in wanted:
        if columns.has(column.name):
            read = _read_column(column, columns)
            if not read.blank.all():
                cells[column.name] = read
            elif column.required:
                raise _no_values(column, columns)
    for column in wanted:
        for formula in map(Formula, column.formulas):
            if column.name not in cells and cells.keys() >= set(formula.names):
                numbers = formula.evaluate(lambda name: cells[name].as_numbers(), columns.sheet.length)
                cells[column.name] = numbers.as_text() if column.kind == "label" else numbers
        if column.required and column.name not in cells:
            raise missing_column(column, columns)
    if not cells:
        raise missing_column(schema.columns[0], columns)
    return _stack_slices(Rows(cells), columns, slices) if slices else Rows(cells)


def _read_column(column: Column, columns: Columns) -> Cells:
    if column.kind == "number":
        return columns.numbers(column.name)
    labels = columns.text(column.name)
    if column.name in columns.schema.curve and column.name != "variant":  # variants 1.1 and 1.10 stay apart
        return labels.one_spelling()
    return labels


def _stack_slices(rows: Rows, columns: Columns, slices: Mapping[str, str]) -> Rows:
    """Give each filled cell of the slices' columns a row of its own."""
    value, label = str(columns.schema.value), str(slice_column(columns.schema))
    if label in rows.cells:
        raise InputError(
            f"{value} comes from several columns, which name the {label}, but the files have a {label} too. "
            f"Map one column, or keep one {label} with --where and add {how_to_set('columns', '', label)}."
        )
    positions, values, labels = [], [], []
    for name, source in slices.items():
        scores = columns.with_mapping(value, source).numbers(value)
        scored = np.flatnonzero(~scores.blank)
        positions.append(scored)
        values.append(scores.take(scored))
        labels.append(constant(name, len(scored)))
    rows = rows.take(np.concatenate(positions))
    rows.cells.update({value: stacked(values), label: stacked(labels)})
    return rows


def _settle_blanks(rows: Rows, column: Column, columns: Columns) -> Rows:
    """Leave out the rows that lack a required column. Elsewhere, a blank label becomes `NO_LABEL`.

    A NaN or an infinity counts as a blank, but in the score, where it shows that a run diverged.
    """
    name, schema = column.name, columns.schema
    cells, title = rows.cells[name], columns.title(name)
    blank = cells.blank
    if isinstance(cells, Numbers) and name != schema.value:
        blank = ~np.isfinite(cells.values)
    if not blank.any():
        return rows

    if column.required:
        if blank.all():
            raise _no_values(column, columns)
        labels = {label: rows.cells[label] for label in schema.curve if label in rows.cells}
        note_rows_without(title, blank, labels, columns)
        columns.decisions.set_aside("no_label", blank.sum())
        return rows.take(~blank)
    if isinstance(cells, Text):
        columns.add_note(f"{counted(blank.sum(), 'row')} with no {name} count as '{NO_LABEL}'.")
        rows.cells[name] = cells.fill(NO_LABEL)
    elif infinite := np.isinf(cells.values).sum():
        columns.add_note(f"An infinite {title} counts as blank, in {counted(infinite, 'row')}.")
        rows.cells[name] = Numbers(np.where(blank, np.nan, cells.values), blank)
    return rows


def _no_values(column: Column, columns: Columns) -> InputError:
    return InputError(f"{columns.files()}: {columns.title(column.name)} has no values.")


def _drop_summaries(rows: Rows, labels: Text, columns: Columns) -> Rows:
    """Leave out rows whose seed, problem or run is called `mean` or the like: they sum up the others."""
    names = summaries(labels.names)
    if "variant" in rows.cells:  # an arm may itself be called mean or max, after its pooling
        names -= set(rows.cells["variant"].as_text().names)
    if not names:
        return rows
    is_summary = labels.isin(names)
    columns.decisions.note("summaries", "left out", *sorted(names))
    columns.decisions.set_aside("summary", is_summary.sum())
    return rows.take(~is_summary)


def _as_frame(rows: Rows, columns: Columns) -> pd.DataFrame:
    table = {name: rows.cells[name] for name in columns.schema.by_name if name in rows.cells}
    if columns.schema.measured is None:
        # No runs hold its settings, so the table keeps those that set the test.
        used = {*map(columns.title, table), *table}
        for name in columns.sheet.names:
            if sets_the_test(name) and name not in used:
                table[name] = rows.aligned_column(columns.sheet[name]).as_text()
    arrays = {
        name: cells.as_categorical() if isinstance(cells, Text) else cells.values
        for name, cells in table.items()
    }
    return pd.DataFrame(arrays, copy=False)
