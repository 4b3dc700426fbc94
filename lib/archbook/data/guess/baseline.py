"""Which arm is the baseline: the one that a typed name stands for, or else the one with a usual name."""

import re
from collections.abc import Collection, Iterable, Sequence

from archbook.common.choices import AmbiguousInput
from archbook.common.errors import InputError
from archbook.common.phrases import column_key, nearest, quoted
from archbook.data import names
from archbook.data.columns import Columns
from archbook.data.sheet import Sheet
from archbook.data.text import how_to_set, similar_names, words


def word_pattern(name: str) -> re.Pattern[str]:
    """A pattern that finds the name where it is no part of a longer word."""
    return re.compile(rf"(?i)(?<![^\W_]){re.escape(name)}(?:(?![^\W_])|(?=seed))")


def arms_meant_by(typed: str, arms: Collection[str]) -> list[str]:
    """The arms that a typed name may stand for: itself, however spelt, or those that hold it as a word."""
    if typed in arms:
        return [typed]
    key = column_key(typed.replace("-", ""))
    respelt = [arm for arm in arms if column_key(arm.replace("-", "")) == key]
    return respelt or list(filter(word_pattern(typed).search, arms))


def columns_holding(baseline: str, candidates: Iterable[str], sheet: Sheet) -> list[str]:
    """Those of the candidates that hold the baseline's name, and some other."""
    labels = {name: sheet.text(name).names for name in candidates if sheet.is_text(name)}
    return [name for name, values in labels.items() if baseline in values and len(values) > 1]


def other_variant_columns(columns: Columns) -> list[str]:
    """Other columns that might hold the arms, to suggest: they vary, and have a name like the baseline."""
    sheet, baseline = columns.sheet, columns.baseline
    candidates = []
    for name in sheet.names:
        may_be_label = sheet.is_text(name) or names.is_hyperparameter(name) or name in sheet.settings
        if (may_be_label or name == "run") and name != columns.title("variant"):
            values = sheet.distinct(name)
            if len(values) > 1 and (not baseline or arms_meant_by(baseline, values)):
                candidates.append(name)
    return candidates


def match_baseline(columns: Columns) -> Columns:
    """Replace the typed baseline by the arm that it stands for.

    This comes before any row is left out, lest a baseline with no result give way to a longer name.
    """
    typed = columns.baseline
    if not typed or not columns.has("variant"):
        return columns
    variants = columns.text("variant").used()
    meant = arms_meant_by(typed, variants)
    if len(meant) != 1:
        others = [{"columns": {"variant": name}} for name in other_variant_columns(columns)]
        near = meant or similar_names(typed, variants) or ([] if others else variants)
        raise AmbiguousInput(
            f"The baseline '{typed}' is not a variant. {nearest(typed, variants)}",
            [*others, *({"baseline": name} for name in near)],
        )
    if meant[0] != typed:
        columns.decisions.note("baseline_meant", meant[0], typed=typed)
    return columns.with_keys(baseline=meant[0])


def settle_baseline(columns: Columns, variants: Sequence[str]) -> str | None:
    """The baseline, among the variants that have rows left. None if the study can do without one."""
    spec, is_optional = columns.spec, columns.schema.baseline_optional
    if spec.law or spec.baseline in variants:
        return spec.baseline
    if spec.baseline is not None:
        raise InputError(f"The baseline '{spec.baseline}' has no result left, unlike {quoted(variants, 10)}.")

    if len(variants) == 1:
        if is_optional:
            return None
        raise AmbiguousInput(
            f"There is only one variant, '{variants[0]}', so nothing to compare. Add the other runs, "
            f"or name the column that tells them apart with {how_to_set('columns', 'COLUMN', 'variant')}.",
            ({"columns": {"variant": name}} for name in other_variant_columns(columns)),
        )

    usual = list(filter(names.is_usual_baseline, variants))
    likely = [name for name in usual if name.isalpha() and len(words(name)) == 1] or usual  # not dense_wide
    if len(likely) == 1:
        columns.decisions.note("baseline", likely[0])
        return likely[0]
    if is_optional:
        columns.add_note(
            f"The variants are not compared. For that, choose one with {how_to_set('baseline', 'NAME')}."
        )
        return None
    raise AmbiguousInput(
        f"The baseline could be {quoted(variants, 30, 'or')}. "
        f"Choose one with {how_to_set('baseline', 'NAME')}.",
        ({"baseline": name} for name in likely or variants),
    )
