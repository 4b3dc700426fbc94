"""Find the files' column for one of a study's columns, by its name or a common synonym."""

from collections.abc import Iterable

import numpy as np

from archbook.common.choices import AmbiguousInput
from archbook.common.phrases import column_key, listed, quoted
from archbook.data import names
from archbook.data.arithmetic import Formula
from archbook.data.columns import LABEL_FIELD, Columns
from archbook.data.guess.baseline import columns_holding, other_variant_columns
from archbook.data.schema import Column
from archbook.data.sheet import RUN, Sheet
from archbook.data.slices import slice_column
from archbook.data.text import how_to_set


def guess_by_name(column: Column, columns: Columns) -> Columns:
    """Map a column that the files lack to one with a synonym of its name. Ask if there are several."""
    sheet, schema, target = columns.sheet, columns.schema, column.name
    if sheet.find(target) or (target == slice_column(schema) and has_several_scores(columns)):
        return columns

    # One of the files' columns may be both a label and a number, as a size of 125M is.
    taken = sources_of([other for other in schema.columns if other.kind == column.kind], columns)
    if target == "variant":
        choices = [name for name in variant_candidates(columns) if name not in taken]
        choices[1:] = [name for name in choices[1:] if not _have_same_labels(name, choices[0], sheet)]
    else:
        choices = [name for name in named_like(column, sheet) if name not in taken]
    if len(choices) < 2:
        return columns.with_mapping(target, choices[0]) if choices else columns

    message = (
        f"The {target} could be {quoted(choices, 10, 'or')}. "
        f"Choose one with {how_to_set('columns', 'COLUMN', target)}"
    )
    if not column.required:
        if _is_spare_operand(target, columns):
            return columns
        message += f", or none with {how_to_set('columns', '', target)}"
        choices.append("")
    raise AmbiguousInput(f"{message}.", ({"columns": {target: choice}} for choice in choices))


def has_several_scores(columns: Columns) -> bool:
    """Whether the score is mapped to a list of columns, or to a wildcard. Their headers name the slices."""
    source = columns.spec.columns.get(columns.schema.value or "", "")
    return isinstance(source, list) or "*" in source


def is_synonym(name: str, column: Column) -> bool:
    """Whether a name is the column's or one of its aliases, perhaps under a tracker's section."""
    return not _keys_of(column).isdisjoint([column_key(name), names.last_part(name)])


def named_like(column: Column, sheet: Sheet) -> list[str]:
    """The files' columns of the right kind that have a synonym of its name. Those with no section win."""
    loose = [name for name in sheet.names if is_synonym(name, column)]
    exact = [name for name in loose if column_key(name) in _keys_of(column)]
    return [name for name in exact or loose if column.kind == "label" or sheet.holds_numbers(name)]


def variant_candidates(columns: Columns) -> list[str]:
    """The columns that may hold the arms: they vary, and best of all they hold the baseline."""
    sheet, baseline = columns.sheet, columns.baseline
    named = named_like(columns.schema.by_name["variant"], sheet)
    if not columns.is_main or columns.spec.law:
        return named
    varied = [name for name in named if len(sheet.text(name).names) > 1]
    if baseline is None:
        return varied
    holding = columns_holding(baseline, varied, sheet)
    if holding or baseline in sheet.text(RUN).names:
        return holding
    return columns_holding(baseline, sheet.names, sheet) or varied


def sources_of(study_columns: Iterable[Column], columns: Columns) -> set[str | None]:
    """The files' columns that these of the study's come from."""
    sources: list[str] = []
    for column in study_columns:
        source = columns.spec.columns.get(column.name, column.name)
        sources += source if isinstance(source, list) else [source, *LABEL_FIELD.findall(source)]
    return set(map(columns.sheet.find, sources))


def unused_columns(columns: Columns) -> list[str]:
    """The files' columns that the study does not read, and that no filter or `hold` names."""
    spec, sheet = columns.spec, columns.sheet
    used = {*sources_of(columns.schema.columns, columns), *map(sheet.find, [*spec.where, *spec.hold])}
    return [name for name in sheet.names if name not in used]


def missing_column(column: Column, columns: Columns) -> AmbiguousInput:
    """The error for a required column that nothing gives, with every way to give it."""
    sheet, name = columns.sheet, column.name
    choices = [other for other in sheet.names if column.kind == "label" or sheet.holds_numbers(other)]
    sentences = [
        f"{columns.files()}: no column gives {name}.",
        f"The columns are {quoted(choices, 12)}." if choices else "No column holds numbers.",
    ]
    ways = [how_to_set("columns", "COLUMN", name)]
    if column.kind == "number":
        ways.append(f"--derive '{name}=FORMULA'")
    elif sheet[RUN].varies():
        ways += ["--runs-table FILE", f"--run-names with a template such as '{{{name}}}-s{{seed}}'"]
        sentences.append(f"The runs are {quoted(sheet.distinct(RUN), 3)}.")
    ways.append(f"--set {name}=VALUE")
    sentences.append(f"Give it with {listed(ways, last='or')}.")
    if column.formulas:
        operands = [listed(dict.fromkeys(Formula(formula).names)) for formula in column.formulas]
        sentences.append(f"It can also be worked out from {', or from '.join(operands)}.")
    if name in ("size", "compute", "params", "step"):
        sentences.append("To compare seeds of one model, on any metric, use the study ablation.")

    sources = []
    if name == "score":
        sources = choices
    elif name == "variant":
        sources = other_variant_columns(columns)
    return AmbiguousInput(" ".join(sentences), ({"columns": {name: source}} for source in sources))


def _have_same_labels(first_name: str, second_name: str, sheet: Sheet) -> bool:
    """To group the rows alike is not enough: `player` and `opponent` do, and give opposite gaps."""
    first, second = sheet.text(first_name), sheet.text(second_name)
    return list(first.names) == list(second.names) and np.array_equal(first.codes, second.codes)


def _is_spare_operand(name: str, columns: Columns) -> bool:
    """Whether a column would only serve to work out others that are there already."""
    results = [
        column.name
        for column in columns.schema.columns
        for text in column.formulas
        if name in Formula(text).names
    ]
    return bool(results) and all(map(columns.has, results))


def _keys_of(column: Column) -> set[str]:
    return set(map(column_key, (column.name, *column.aliases)))
