"""Melt a table that has a column for each arm or seed, as nested JSON does, into a row for each."""

import re

import numpy as np

from archbook.common.choices import AmbiguousInput
from archbook.common.phrases import listed
from archbook.data import names
from archbook.data.columns import Columns
from archbook.data.guess.baseline import arms_meant_by, columns_holding, word_pattern
from archbook.data.guess.by_name import has_several_scores
from archbook.data.sheet import RUN, Sheet, WideColumns, melted_names, names_in
from archbook.data.slices import slice_column
from archbook.stats.estimate import Floats

_VALUE = "value"
"""The new name of a column whose header held only its arm or its seed."""
_KEY = "key"
"""The new column for numbers in headers that do not say what they count."""

_SEED_NUMBER = re.compile(
    r"(?i)(?<![a-z])(?:(?:per.?)?seeds?|runs?|trials?|reps?|repeats?)[-_ .#=]*(\d+)(?![a-z\d]|\.\d)"
)
_FOLD_NUMBER = re.compile(r"(?i)(?<![a-z])(?:per.?)?folds?[-_ .#=]*(\d+)(?![a-z\d]|\.\d)")
_NUMBER_AS_KEY = re.compile(r"(?:^|(?<=[^\d]\.))(\d+)(?=$|\.\D)")
_FINAL_NUMBER = re.compile(r"(?i)(?:(?<![a-z])(?:s|r|exp))?(?<![\d.])(\d+)(?:st|nd|rd|th)?$")
_ONE_KEY = r"(?:[^.]|(?<=\d)\.(?=\d))+"
"""One level of a nested key, in which any dot is a decimal point."""
_SEPARATORS = "-_ ./"


def melt_arms(columns: Columns) -> Columns:
    """Where no run and no cell has the baseline's name, look for the arms in the headers."""
    sheet, baseline = columns.sheet, columns.baseline
    if not baseline or columns.spec.run_names or not columns.needs_guess("variant"):
        return columns
    if arms_meant_by(baseline, sheet.text(RUN).names):
        return columns
    wide = _columns_of_arms(sheet, baseline)
    if not wide or columns_holding(baseline, set(sheet.names) - set(names_in(wide)), sheet):
        return columns
    return columns.with_sheet(columns.melted("variant", wide))


def melt_seeds(columns: Columns) -> Columns:
    """Melt headers such as seed_0 or acc_fold2, and set their mean aside. Ask what bare numbers count."""
    sheet, spec, schema = columns.sheet, columns.spec, columns.schema
    if not schema.value or "seed" not in schema.by_name:
        return columns
    if schema.value in spec.derive or has_several_scores(columns) or sheet.find(columns.source(schema.value)):
        return columns  # the user takes the score from the columns as they stand, such as the seeds' mean
    label, wide = _columns_of_repeats(sheet)
    if not wide:
        return columns
    means = list(filter(names.is_mean, sheet.names))
    if _VALUE not in next(iter(wide.values())):  # only `mean` and `acc_mean` sum up acc_1 and acc_2
        metrics = {"", *map(names.metric_words, melted_names(wide))}
        means = [name for name in means if names.metric_words(name) in metrics]
    long = columns.melted(label, wide).without(*means)
    if label == _KEY and _KEY not in spec.columns.values() and _KEY not in spec.where:
        mappings = [{use: _KEY} for use in ("seed", "step", slice_column(schema)) if use in schema.by_name]
        mappings += [{schema.value: mean} for mean in means]
        raise AmbiguousInput(
            f"Values lie under the numbers {listed(wide, 5)}, which may be seeds, steps or settings.",
            ({"columns": mapping} for mapping in mappings),
        )
    return columns.with_sheet(long)


def is_rounded_from(shown: Floats, exact: Floats) -> bool:
    """Whether the numbers agree to three digits or so."""
    return len(shown) > 0 and bool(np.allclose(shown, exact, rtol=2e-3, atol=0))


def _columns_of_arms(sheet: Sheet, baseline: str) -> WideColumns:
    """Beside results.dense.acc, results.moba.acc is of another arm. So is any score beside `dense`."""
    headers = [name for name in sheet.logged_names if name not in sheet.clocks]
    word = word_pattern(baseline)
    around = [word.split(name, maxsplit=1) for name in headers if word.search(name)]
    # Where the baseline is a whole key, dense_wide is another arm and not its width.
    as_key = [[prefix, suffix] for prefix, suffix in around if {prefix[-1:], suffix[:1]} <= {"", "."}]
    wide: WideColumns = {}
    for prefix, suffix in as_key or around:
        pattern = re.compile(f"{re.escape(prefix)}({_ONE_KEY}){re.escape(suffix)}")
        for name in headers:
            match = pattern.fullmatch(name)
            if match is None:
                continue
            arm = match[1]
            if not names.cannot_be_arm(arm) and (prefix or suffix or sheet.holds_numbers(name)):
                wide.setdefault(arm, {})[_new_name(prefix, suffix)] = name
    return wide if len(wide) > 1 else {}


def _columns_of_repeats(sheet: Sheet) -> tuple[str, WideColumns]:
    """What the numbers in the headers count, and those columns. Bare numbers, as in 42.acc, are keys."""
    seed_column = sheet.find("seed")
    lacks_seeds = seed_column is None or sheet[seed_column].blank.any()
    if lacks_seeds and (wide := _numbered_columns(sheet, _SEED_NUMBER)):
        return "seed", wide
    if wide := _numbered_columns(sheet, _FOLD_NUMBER):
        return "fold", wide
    wide = _numbered_columns(sheet, _FINAL_NUMBER)
    if lacks_seeds and _are_beside_their_mean(wide, sheet):
        return _KEY, wide
    wide = _numbered_columns(sheet, _NUMBER_AS_KEY)
    # Beside scores of other names, numbered ones are of classes or layers.
    others = set(sheet.logged_names) - set(names_in(wide))
    if any(names.is_metric(name) and not names.is_mean(name) for name in others):
        return _KEY, {}
    return _KEY, wide


def _numbered_columns(sheet: Sheet, number: re.Pattern[str]) -> WideColumns:
    wide: WideColumns = {}
    for name in sheet.logged_names:
        if (match := number.search(name)) and sheet.holds_numbers(name):
            wide.setdefault(match[1], {})[_new_name(name[: match.start()], name[match.end() :])] = name
    return wide if len(wide) > 1 else {}


def _are_beside_their_mean(wide: WideColumns, sheet: Sheet) -> bool:
    """Whether they are of one measure, as acc_1 to acc_3 are, and another column is their average."""
    numbered = names_in(wide)
    if len(numbered) < 3 or len(melted_names(wide)) > 1:
        return False
    means = [name for name in sheet.names if names.is_mean(name) and name not in numbered]
    # Beside a held-out score of another name, they are of classes or layers.
    others = set(sheet.logged_names) - {*numbered, *means}
    if not means or any(names.is_metric(name) and names.is_held_out(name) for name in others):
        return False
    averages = np.mean(list(map(sheet.values, numbered)), axis=0)
    known = np.isfinite(averages)
    return any(is_rounded_from(sheet.values(name)[known], averages[known]) for name in means)


def _new_name(prefix: str, suffix: str) -> str:
    return (prefix.rstrip(_SEPARATORS) + suffix).strip(_SEPARATORS) or _VALUE
