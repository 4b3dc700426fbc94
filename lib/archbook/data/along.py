"""The axis of `along`, such as a context's length: its labels, such as 4k or L3, and its tables.

Papers print those with a column for each value of the axis, and with OOM in some cells.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from archbook.common.choices import AmbiguousInput
from archbook.common.errors import InputError
from archbook.common.phrases import counted, listed, quoted
from archbook.data import names
from archbook.data.cells import Text
from archbook.data.columns import Columns, filters_without
from archbook.data.model import Run, group_by
from archbook.data.sheet import FILE, RUN, Sheet
from archbook.data.text import how_to_set, words
from archbook.io.numbers import BLANKS, parse_numbers

_VALUE = r"\d[\d,]*(\.\d+)? ?[kKmMbB%]?"
_NAMED_VALUE = re.compile(
    rf"(?i)(?:(?P<before>[a-z_]+) ?[-_=@]? ?|@ ?)?(?P<value>{_VALUE})(?:[-_ ](?P<after>[a-z_]+))?"
)
_AXIS_WORDS = set(
    words("length len seqlen context ctx depth layer density sparsity loops kept pairs kv window budget")
)
_NOT_AXIS_WORDS = set(words("episode ep response completion mean norm mb gb mib gib ms"))
_SYNONYMS = {"l": "layer", "layers": "layer", "loop": "loops", "pair": "pairs", "tokens": "length"}
_POWERS_OF_TWO = {2**power for power in range(7, 24)}
_FAILURE = re.compile(r"(?i)(cuda )?(oom|oot|out of memory|timeout|failed|error|crash(ed)?|[×✗x])")


def is_axis_name(name: str) -> bool:
    """Whether a column is named like an axis, as context_length is and episode_length is not."""
    return not _AXIS_WORDS.isdisjoint(words(name)) and _NOT_AXIS_WORDS.isdisjoint(words(name))


def axis_of(label: str) -> str | None:
    """The axis that `L3`, `16 pairs`, `B=128` or `@ 4K` is a value of. None for `seed 1` and `pass@1`."""
    match = _NAMED_VALUE.fullmatch(label)
    if not match:
        return None
    name = (match["before"] or match["after"] or "").strip("_").lower()
    name = _SYNONYMS.get(name, name)
    if label.startswith("@"):
        return name or "length"
    if is_axis_name(name) or ("=" in label and not names.is_repeat(name)):
        return name
    return None


def values_of(labels: Iterable[str]) -> dict[str, float]:
    """The number of each label that is one. 4k is 4,000, unless the other labels show it to be 4,096."""
    texts = pd.Series({label: _strip_axis(label) for label in dict.fromkeys(labels)}, dtype=object)
    values = pd.Series(parse_numbers(texts, ".").to_numpy(float, na_value=np.nan), texts.index)
    values = values[np.isfinite(values)]
    powers = np.array([{"k": 1, "m": 2}.get(texts[label][-1].lower(), 0) for label in values.index])
    digits = values / 1000**powers
    binary = digits * 1024**powers

    # As in 512, 1k, 2k, or 256k, 512k, 1M. Were 1k a thousand, its step would be short of a doubling.
    doubles = digits[powers < powers.max(initial=0)].isin(_POWERS_OF_TWO).any()
    is_binary = doubles and (digits % 5).all()
    values = values.mask(is_binary | binary.isin(values), binary)
    return dict(zip(values.index, values, strict=True))


def value_headers(sheet: Sheet) -> list[str]:
    """The headers that are values of an axis: two or more such as 4K, or three or more such as `16 pairs`."""
    bare = [name for name in sheet.logged_names if re.fullmatch(_VALUE, name)]
    if len(bare) > 1:
        return bare
    for axis, headers in group_by(sheet.logged_names, axis_of).items():
        if axis and len(headers) > 2:
            return headers
    return []


def to_long_table(columns: Columns) -> Columns:
    """Give each value of the axis a row of its own, with a blank score where a run failed."""
    axes, headers = columns.spec.along, value_headers(columns.sheet)
    if headers and not columns.has(axes[0]):
        columns = _tables_as_benchmarks(_melt_values(columns, headers, axes[0]))
    if not columns.spec.run_names and not columns.spec.runs_table:  # which may yet give the axis
        for axis in axes:
            columns.cells(axis)  # raises, naming the nearest, if there is no such column

    sheet = columns.sheet
    for name in filter(sheet.is_text, sheet.names):
        cells = sheet.text(name)
        texts = cells.take(cells.stray()).used()
        if name not in axes and texts and cells.varies() and all(map(_FAILURE.fullmatch, texts)):
            columns.add_note(f"In '{name}', {quoted(texts)} counts as a run that failed there.")
            sheet = sheet.with_columns({name: cells.as_numbers})
    return columns.with_sheet(sheet)


def check_axes(runs: Sequence[Run], columns: Columns) -> None:
    """Refuse an axis with text among its numbers or with one value, and two results at one place."""
    files = columns.files()
    for axis in columns.spec.along:
        title = columns.title(axis)
        values = values_of(run.labels.get(axis, "") for run in runs)
        for variant, arm in group_by(runs, lambda run: run.variant).items():
            labels = list(dict.fromkeys(run.labels.get(axis, "") for run in arm))
            # An arm with no place on the axis, such as a dense baseline, is drawn as a level line.
            if len(labels) == 1 and (variant == columns.spec.baseline or labels[0] in BLANKS):
                continue
            if texts := [label for label in labels if label and label not in values]:
                raise AmbiguousInput(
                    f"{files}: '{title}' should hold numbers, such as 4096 or 4k, but {variant} has "
                    f"{quoted(texts, 5)}. Mend the cell, or leave such rows out with "
                    f"{how_to_set('where', f'!={texts[0]}', title)}.",
                    filters_without(title, texts),
                )
            if "" in labels:
                raise InputError(
                    f"{files}: some rows of {variant} have no '{title}', and others do. Fill them in."
                )
        if len(set(values.values())) < 2:
            has = f"only the value {next(iter(values))}" if values else "no values"
            raise InputError(
                f"{files}: '{title}' has {has}, and an axis needs two or more. "
                "Add results at other values, or leave out --along."
            )
    _refuse_repeats(runs, columns)


def _strip_axis(label: str) -> str:
    """The label without any name of its axis: `16 pairs` gives 16."""
    match = _NAMED_VALUE.fullmatch(label)
    return match["value"] if match and axis_of(label) else label


def _melt_values(columns: Columns, headers: Sequence[str], axis: str) -> Columns:
    """A blank cell keeps its row, as it may be a run that failed. The baseline may have a column too."""
    sheet, baseline = columns.sheet, columns.spec.baseline
    for name in sheet.names:  # a second 4K is read under another name, such as 4K.1
        if name not in headers and re.match(rf"(?i){_VALUE}(?![a-z\d-])", name) and sheet.holds_numbers(name):
            raise InputError(
                f"{columns.files()}: the header '{name}' repeats a value, or is more than a "
                "number. Head each column with a value of its own, such as 4k."
            )
    values = {header: _strip_axis(header) for header in headers}
    baseline_column = sheet.find(baseline) if baseline else None
    if baseline_column:
        values[baseline_column] = ""
    score = columns.spec.columns.get("score", "value")
    if not isinstance(score, str) or sheet.find(score) in values:
        raise InputError(
            f"The scores are in the columns {quoted(headers, 4)}. Say only what they measure, "
            "as with --metric accuracy."
        )

    if means := [name for name in sheet.names if names.is_mean(name) and name not in values]:
        columns.add_note(f"Left out the {quoted(means)} of the other columns.")
    wide = {header: {score: header} for header in values}
    long = columns.with_sheet(sheet.without(*means)).melted(axis, wide, keep_blanks=True)
    melted = long.text(axis)
    if left_out := melted.blank.sum():
        columns.add_note(f"Left out {counted(left_out, 'row')} of tables that have no such columns.")
        columns.decisions.set_aside("no_score", left_out)
    labels = Text.of([values.get(header) for header in melted.names], melted.codes)
    long = long.with_columns({axis: lambda: labels})
    if baseline_column:
        arms = Text.of(["the variant", baseline], labels.blank.astype(int))
        long = long.with_columns({"variant": lambda: arms})
    return columns.with_sheet(long.keep(~melted.blank)).with_mapping("score", score)


def _tables_as_benchmarks(columns: Columns) -> Columns:
    """Several tables in one file, such as the sheets of a workbook, are each a benchmark."""
    sheet = columns.sheet
    has_several_tables = sheet[RUN].varies() and not sheet[FILE].varies() and not sheet.clocks
    if has_several_tables and not sheet.find("benchmark") and "benchmark" not in columns.spec.columns:
        return columns.with_mapping("benchmark", "run")
    return columns


def _refuse_repeats(runs: Sequence[Run], columns: Columns) -> None:
    """Without seeds, nothing says which of two results at one value goes with which at the next."""
    axes = columns.spec.along
    rows_were_numbered = any(choice.name == "seeds" for choice in columns.decisions.choices)
    values = values_of(run.labels.get(axis, "") for run in runs for axis in axes)

    def identity(run: Run) -> tuple[object, ...]:
        seed = None if rows_were_numbered and run.seed != run.log else run.seed
        labels = [values.get(text, text) if name in axes else text for name, text in run.labels.items()]
        return run.variant, run.slice, seed, *labels

    for run, *repeats in group_by(runs, identity).values():
        if repeats:
            place = listed(f"{axis} {run.labels[axis]}" for axis in axes if run.labels[axis])
            at = f" at {place}" if place else ""
            on = f" on {run.slice}" if run.slice else ""
            raise InputError(
                f"{columns.files()}: {run.variant} has {len(repeats) + 1} results{at}{on}. "
                "Keep one; or, if they are separate runs, give each its own value in a column called seed."
            )
