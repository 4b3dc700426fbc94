"""Guess which column is the score.

The likeliest is taken only if no other may be meant, or if the audit can try the others. Otherwise it asks.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from archbook.common.choices import Choice, SpecKeys
from archbook.common.phrases import quoted
from archbook.data import names
from archbook.data.cells import group_codes
from archbook.data.columns import Columns
from archbook.data.guess.by_name import is_synonym, sources_of
from archbook.data.guess.tasks import rows_in_split
from archbook.data.guess.wide import is_rounded_from
from archbook.data.schema import Column, TableSchema
from archbook.data.sheet import RUN, Sheet
from archbook.data.slices import slice_column
from archbook.data.text import how_to_set, words
from archbook.io.lists import POSITION

_MOST_TRIED = 3
"""Of the other columns that may be meant. Each takes the audit as long as the whole comparison."""
_MOST_NAMED, _MOST_CONSIDERED = 8, 100
_NUMBER_IN_TEXT = re.compile(r"(?<![\w./-])(?<!\d:)\d+[./]\d+(?![\w.:-]|/\d+\b(?!\.))")
"""As in 812/1000 or {'acc': 0.8}, but not in a path, a version, a date or a time."""


class Kind(IntEnum):
    """What a column's name says that it holds. The likeliest score comes first."""

    HELD_OUT = 0
    METRIC = 1
    UNKNOWN = 2
    TRAINING = 3
    OTHER = 4
    """A count, a cost, a setting, or a metric that this study does not compare."""


class Rank(NamedTuple):
    """Compared as a tuple. The lowest is the likeliest score."""

    kind: Kind
    is_unknown: bool
    is_secondary: bool
    is_of_training: bool
    is_not_test: bool
    preference: int
    """Among equals: a return, then a loss, then accuracy, then anything else."""


Ranks = Mapping[str, Rank]


def guess_score(column: Column, columns: Columns) -> Columns:
    """Map the study's measured `column` to the likeliest of the files' columns."""
    sheet = columns.sheet
    namesake = sheet.find(column.name)
    taken = {*sources_of(columns.schema.columns, columns), *sheet.clocks} - {namesake}
    free = [name for name in sheet.names if name not in taken]
    # A column of the study's own name needs no guess, unless val_loss shows that loss is the training's.
    has_held_out_twin = any(names.is_held_out(name) and _has_word_of(name, column) for name in free)
    if (
        namesake
        and not has_held_out_twin
        and namesake not in sheet.settings
        and _is_in_both_arms(namesake, columns)
    ):
        return columns

    unread = _unread_columns(columns)
    ranks = _rank_columns(free + unread, columns)
    scores, unusable = _split_by_usability(ranks, unread, columns)
    if scores:
        scores = _list_before_its_mean(scores, sheet)
        if texts := [name for name in unusable if name in free and _has_numbers_in_text(name, sheet)]:
            columns.add_note(f"The numbers in {quoted(texts, 3)} lie among other text, and were not read.")
        _record_or_ask(column.name, scores, unusable, ranks, columns)
    else:  # take the likeliest all the same, so that the error that follows says why it will not do
        scores = [name for name in unusable if name in free and sheet.holds_numbers(name)]
    if not scores or scores[0] == namesake:
        return columns
    return columns.with_mapping(column.name, scores[0])


def rank(name: str, schema: TableSchema, held_out: Collection[str] = ()) -> Rank | None:
    """How likely a name alone makes a column to be the study's score. None for a spread or a counter.

    `held_out` has the metrics of other columns that are held out: beside val_acc, acc is of the training.
    """
    column, parts = schema.by_name[str(schema.value)], words(name)
    is_named_for_it = is_synonym(name, column) or _has_word_of(name, column)
    if names.is_spread(name) or (names.is_counter(name) and not is_named_for_it):
        return None
    takes_any_metric = schema.value == "score" and schema.progress is not None
    if takes_any_metric:
        suits_study = is_named_for_it or names.is_metric(name)
    else:
        suits_study = is_named_for_it or (schema.value == "loss" and names.is_loss(name))
    return Rank(
        _kind(name, suits_study, takes_any_metric, held_out),
        is_unknown=not suits_study,
        is_secondary=names.is_secondary(name),
        is_of_training=names.split_of(name) == "training",
        is_not_test="test" not in parts,
        preference=[names.is_return(name), "loss" in parts, names.is_accuracy(name), True].index(True),
    )


def _kind(name: str, suits_study: bool, takes_any_metric: bool, held_out: Collection[str]) -> Kind:
    if names.is_diagnostic(name) or (names.is_metric(name) and not suits_study):
        return Kind.OTHER
    if names.is_held_out(name):
        may_be_score = takes_any_metric and names.MAY_BE_RESULTS.isdisjoint(words(name))
        return Kind.HELD_OUT if suits_study or may_be_score else Kind.UNKNOWN
    has_held_out_twin = re.sub(r"^(max|min) ", "", names.metric_words(name)) in held_out
    is_bare_loss = takes_any_metric and "loss" in words(name)
    if names.split_of(name) == "training" or has_held_out_twin or is_bare_loss:
        return Kind.TRAINING
    return Kind.METRIC if suits_study else Kind.UNKNOWN


def _unread_columns(columns: Columns) -> list[str]:
    """What cannot be compared, but may be the real score: lists, and files that were left out."""
    sheet = columns.sheet
    unread = [name for log in sheet.logs for name in log.unread if name not in sheet]
    if columns.decisions.aside["unnamed"]:  # a table of final scores may have given way to the seeds' logs
        unread += sorted(filter(names.is_held_out, sheet.rare))
    return unread


def _has_word_of(name: str, column: Column) -> bool:
    """Whether the column's name, or an alias of one word, is among a name's words."""
    return bool(names.terms(name) & {column.name, *column.aliases}) and not names.is_preference_term(name)


def _rank_columns(candidates: Sequence[str], columns: Columns) -> Ranks:
    """The candidates that may be results, the likeliest first."""
    held_out = {names.metric_words(name) for name in candidates if names.is_held_out(name)}
    ranks = {name: ranked for name in candidates if (ranked := rank(name, columns.schema, held_out))}
    results = list(ranks)
    stated = columns.spec.higher_is_better
    if stated is not None:  # whoever gives --higher-is-better does not mean a loss
        results = [name for name in results if names.higher_is_better(name) in (None, stated)] or results
    results = [name for name in results if name not in columns.sheet.settings] or results
    results.sort(key=lambda name: (ranks[name], not names.is_mean(name)))
    return {name: ranks[name] for name in results}


def _split_by_usability(
    ranks: Ranks, unread: Collection[str], columns: Columns
) -> tuple[list[str], list[str]]:
    """The likeliest columns that could tell the arms apart; and the results among them that could not."""
    sheet = columns.sheet
    absent = set(unread)
    if columns.baseline and columns.has("variant") and len(sheet.logs) > 1:
        absent |= sheet.absent_from(columns.text("variant").isin([columns.baseline]))
    usable: list[str] = []
    unusable: list[str] = []
    for name, ranked in ranks.items():
        if _has_enough(usable, ranked.kind, ranks):
            break
        if name in absent:
            if names.is_metric(name) or names.is_held_out(name):
                unusable.append(name)
        elif not sheet.holds_numbers(name):
            if names.is_held_out(name) or (ranked.kind <= Kind.UNKNOWN and _has_numbers_in_text(name, sheet)):
                unusable.append(name)
        elif _is_in_both_arms(name, columns) and not _is_same_for_all(name, ranked.kind, columns):
            usable.append(name)
        else:
            unusable.append(name)
    return usable, unusable


def _has_enough(usable: Sequence[str], next_kind: Kind, ranks: Ranks) -> bool:
    """Whether to stop looking, as a sweep has hundreds of metrics and each takes time to assemble."""
    if len(usable) > 2 and next_kind > max(ranks[usable[0]].kind + 1, Kind.METRIC):
        return True
    return len(usable) > (_MOST_CONSIDERED if next_kind == Kind.UNKNOWN else _MOST_NAMED)


def _has_numbers_in_text(name: str, sheet: Sheet) -> bool:
    if name in sheet.settings or sheet.holds_numbers(name):
        return False
    texts = sheet.text(name).names[:_MOST_CONSIDERED]
    return len(texts) > 1 and all(map(_NUMBER_IN_TEXT.search, texts))


def _is_in_both_arms(name: str, columns: Columns) -> bool:
    """Whether the baseline and some other arm have values in a column."""
    blank = columns.sheet[name].blank
    if not columns.has("variant") or not blank.any():
        return True
    variants = columns.text("variant")
    arms = variants.take(~blank & rows_in_split(columns)).used()
    if not variants.varies():
        return bool(arms)
    return len(arms) > 1 and (columns.baseline is None or columns.baseline in arms)


def _is_same_for_all(name: str, kind: Kind, columns: Columns) -> bool:
    """Whether it is a constant; or, under a name that says nothing, a schedule that every run follows."""
    cells = columns.sheet[name].as_numbers()
    values = pd.Series(cells.values[~cells.blank])
    if len(values) > 1 and np.ptp(values.to_numpy()) == 0:
        return True
    if kind != Kind.UNKNOWN:
        return False
    labels = [columns.cells(label) for label in (RUN, "variant", "seed") if columns.has(label)]
    runs = group_codes(labels, columns.sheet.length)[~cells.blank]
    by_position = values.groupby(values.groupby(runs).cumcount()).agg(["min", "max", "size"])
    return bool((by_position["size"] > 1).any() and by_position["min"].equals(by_position["max"]))


def _list_before_its_mean(scores: list[str], sheet: Sheet) -> list[str]:
    """If the likeliest score is the mean of a list, put the list first: only it can give an interval."""
    if POSITION in sheet and names.is_mean(scores[0]):
        for name in scores[1:]:
            averages = pd.Series(sheet.values(name)).groupby(sheet.values(scores[0])).mean()
            if is_rounded_from(averages.index.to_numpy(), averages.to_numpy()):
                return [name, *(other for other in scores if other != name)]
    return scores


def _record_or_ask(
    target: str, scores: Sequence[str], unusable: Sequence[str], ranks: Ranks, columns: Columns
) -> None:
    """Record the choice of the first of the `scores` as the study's column `target`, or ask."""

    def keys_for(source: str | list[str]) -> SpecKeys:
        return {"columns": {target: source}}

    score, *others = scores
    kind = ranks[score].kind
    rivals = [name for name in others if _may_be_meant(name, score, ranks)]
    # A training metric must not stand in for a held-out one that merely cannot be read.
    likelier = [name for name in unusable if kind >= Kind.TRAINING and ranks[name].kind < kind]
    alternatives = {name: keys_for(name) for name in others}
    choice = Choice("score", score, states=keys_for(score), alternatives=alternatives, subjects=others)

    if likelier or (rivals and not _can_be_tried(score, rivals, ranks, columns)):
        sources = [*_first_suggestions(score, rivals, likelier, kind, columns), *others]
        question = (
            f"The {target} could be {quoted(scores, _MOST_NAMED, 'or')}. "
            f"Choose with {how_to_set('columns', 'COLUMN', target)}."
        )
        if likelier:
            question = (
                f"{quoted(likelier, 3)} cannot be compared, being constant, missing for some runs or no "
                f"number. {question}"
            )
        columns.decisions.ask(choice, question, map(keys_for, sources))
    elif others:
        if rivals and columns.spec.claims:
            # A noisier rival need not settle the claim, but may not settle it the other way.
            choice.footing, choice.demands = "open", "no opposition"
            choice.alternatives = {name: alternatives[name] for name in rivals}
        columns.decisions.record(choice)


def _first_suggestions(
    score: str, rivals: list[str], likelier: list[str], kind: Kind, columns: Columns
) -> Iterator[str | list[str]]:
    """The `score`, and what may be meant in its place: tasks, or a score in files that were left out."""
    if kind == Kind.UNKNOWN and columns.spec.finished:
        yield [name for name in columns.sheet.names if name in (score, *rivals)]
    yield from (name for name in likelier if name in columns.sheet.rare)
    yield score
    if kind == Kind.UNKNOWN and len(rivals) > _MOST_NAMED and slice_column(columns.schema):
        yield "*"  # so many columns of unknown names are as a rule tasks


def _may_be_meant(name: str, score: str, ranks: Ranks) -> bool:
    """Whether a reader might fairly have taken this column, though the `score` is the likelier."""
    chosen, other = ranks[score], ranks[name]
    if _word_set(name) == _word_set(score):  # val_loss is val/loss
        return False
    if other.kind == chosen.kind == Kind.OTHER:  # no custom prefers one count or cost to another
        return True
    if other.kind == chosen.kind:
        return other.is_secondary <= chosen.is_secondary and other.is_of_training <= chosen.is_of_training
    if chosen.kind == Kind.HELD_OUT:
        return other.kind == Kind.METRIC and not other.is_secondary
    if chosen.kind == Kind.METRIC and (names.is_return(score) or other.is_of_training):
        return False  # an agent is judged by its return, whatever else it logs
    return other.kind != Kind.OTHER


def _can_be_tried(score: str, rivals: Sequence[str], ranks: Ranks, columns: Columns) -> bool:
    """Whether the audit can judge the claims on each rival too.

    A claim of `better` fits any score whose direction is known, but a margin or a unit was meant for one.
    """
    spec = columns.spec
    if ranks[score].kind == Kind.OTHER or len(rivals) > _MOST_TRIED:
        return False
    if not columns.is_main or spec.unit or not all(claim.better for claim in spec.claims):
        return False
    for name in rivals:
        # reward is likelier than reward_100, but nothing tells test_auroc from test_auprc.
        if ranks[name] == ranks[score] and not _word_set(score) < _word_set(name):
            return False
    return all(names.higher_is_better(name) is not None for name in (score, *rivals))


@cache
def _word_set(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", name.casefold()))
