"""Which column is the score: the likeliest of those that the baseline and another arm hold."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np

from archbook.choices import Choice, Footing, Ledger, Unsettled
from archbook.phrases import column_key, quoted
from archbook.runs import names
from archbook.runs.columns import Columns
from archbook.runs.dataset import Column, TableSchema
from archbook.runs.filters import passing
from archbook.runs.layouts import Rank
from archbook.runs.model import group_by
from archbook.runs.slices import slice_column
from archbook.runs.spec import DatasetSpec, TableSpec
from archbook.runs.wording import mend, words

SPLITS = "split", "phase", "mode", "stage", "set", "subset"
"""Names of a column that parts training rows from held-out ones."""
UNNAMED = 2
"""Starts the rank of a column that is not named as a score."""
_SECONDARY = re.compile(r"(?i)(?:top|acc)[-_@]?5|map50(?!-)|\(m\)|best|train|weighted|micro")
"""Beside another of its kind, such a score is the lesser one."""
_F_SCORE = re.compile(r"(?i)f[-_ ]?(?:\d|score|measure)")
_MOST_RIVALS = 3
"""Of the other scores, those that are tried: each takes the time of the whole comparison."""


def rank(name: str, column: Column, schema: TableSchema) -> Rank | None:
    """How likely a score a column is, by its name; the lowest is the likeliest. None if it is no result.

    Held-out scores come first, and of those a loss, which is the least noisy. In training, an agent's return
    comes before its loss, which says nothing of how well it does.
    """
    said = set(words(name)) - (set() if _F_SCORE.search(name) else {"f"})
    if names.is_no_result(name):
        return None
    wanted = {column.name, *(words(alias)[-1] for alias in column.aliases if len(words(alias)) == 1)}
    is_asked_for = bool(wanted & said) or names.goes_by(name, column)
    if not (is_asked_for or (_takes_any(schema) and names.is_headline(name))):
        return None if names.is_a_clock(name) else (UNNAMED, names.is_a_count_or_setting(name))
    if not _takes_any(schema):
        return (0,)
    held_out = names.is_held_out(name)
    return int(not held_out), held_out or not names.is_return(name), "loss" not in said, not is_asked_for


def guess_score(
    column: Column, free: Sequence[str], found: Columns, schema: TableSchema, ledger: Ledger
) -> str | None:
    sheet, spec = found.sheet, found.spec
    ranks = {name: own for name in free if (own := rank(name, column, schema)) is not None}
    results = [name for name in ranks if name not in sheet.settings] or [*ranks]
    tiers = sorted(group_by(results, ranks.__getitem__).items())
    is_shared = shared_by_arms(found)

    def held(test: Callable[[str], bool]) -> tuple[Rank, list[str]]:
        lesser: tuple[Rank, list[str]] = (UNNAMED,), []
        for level, tier in tiers:
            if lesser[1] and level[0] != lesser[0][0]:
                break
            if tier := [name for name in tier if sheet.holds_numbers(name) and test(name)]:
                # Several losses, of which none is the whole, are its terms: any other score says more.
                if not (_takes_any(schema) and all(map(names.is_loss, tier)) and _by_custom(tier)[1:]):
                    return level, tier
                lesser = lesser if lesser[1] else (level, tier)
        return lesser

    (level, tied), anywhere = held(is_shared), held(lambda _: True)
    # A score that only a stray file has gives way, but not to a count, nor where a table merely has a blank.
    is_no_substitute = level[0] == UNNAMED and level != anywhere[0] and (level[-1] or sheet.head is None)
    level, tied = anywhere if is_no_substitute or not tied else (level, tied)
    if not tied:
        return None
    # A claim of direction alone fits any score, but a margin was meant for one.
    best = (
        _by_custom(tied)
        if _takes_any(schema) and level[0] != UNNAMED and not _is_of_one_score(spec)
        else tied
    )
    others = [name for own, tier in tiers if own[0] != UNNAMED for name in tier if name != best[0]]
    if best[1:]:
        lesser = [name for name in others if name not in tied and ranks[name][0] == level[0]]
        several = " Repeat the flag to compare on several." if slice_column(schema) else ""
        raise Unsettled(
            f"{found.files()}: {column.name} could be {quoted([*tied, *lesser], 20, 'or')}. Choose one with "
            f"{mend('columns', 'COLUMN', column.name)}.{several}",
            ({"columns": {column.name: name}} for name in dict.fromkeys([*best, *tied, *lesser])),
        )
    if others and _takes_any(schema):
        rivals = [name for name in others if name in tied or names.is_held_out(name)]
        record_score(column.name, best[0], others, filter(is_shared, rivals), spec, ledger)
    return best[0]


def in_split(found: Columns) -> np.ndarray:
    """Other filters must wait: they may name a column that is not yet guessed, or is logged on other rows."""
    splits = {name: own for name, own in found.spec.where.items() if column_key(name) in SPLITS}
    return passing(Columns(found.sheet, found.spec.model_copy(update={"where": splits})))


def shared_by_arms(found: Columns) -> Callable[[str], bool]:
    """Whether the baseline and some other arm have values in a column."""
    baseline = found.spec.baseline if isinstance(found.spec, DatasetSpec) else None

    def is_shared(name: str) -> bool:
        if not found.has("variant") or not (blank := found.sheet[name].blank).any():
            return True
        arms = found.cells("variant").as_text().take(~blank & in_split(found)).used()
        return len(arms) > 1 and baseline in (None, *arms)

    return is_shared


def record_score(
    ours: str, taken: str, others: Sequence[str], rivals: Iterable[str], spec: TableSpec, ledger: Ledger
) -> None:
    """A noisier rival need not settle a claim of direction, but may not settle it the other way."""
    fits_any = isinstance(spec, DatasetSpec) and spec.higher_is_better is None and not spec.unit
    fits_any &= isinstance(spec, DatasetSpec) and bool(spec.claims)
    fits_any &= ours != "score" or not _is_of_one_score(spec)
    directed = (name for name in rivals if names.higher_is_better(name) is not None)
    tried = list(islice(directed, _MOST_RIVALS)) if fits_any else []
    stating = {name: {"columns": {ours: name}} for name in (taken, *(tried or others))}
    footing: Footing = "open" if tried else "evident"
    ledger.record(Choice("score", taken, footing, stating, stating.pop(taken), "no opposition"), *others)


def _takes_any(schema: TableSchema) -> bool:
    return schema.value == "score" and schema.progress is not None


def _is_of_one_score(spec: TableSpec) -> bool:
    return isinstance(spec, DatasetSpec) and not all(claim.better for claim in spec.claims)


def _by_custom(tied: Sequence[str]) -> list[str]:
    """Of scores of one rank, those that a paper would lead with."""
    terms = {name: frozenset(re.findall(r"[^\W_]+", name.casefold())) for name in tied}
    left = [own[0] for own in group_by(tied, terms.__getitem__).values()]  # val_loss is val/loss
    tests: list[Callable[[str], object]] = [
        lambda name: not _SECONDARY.search(name),
        lambda name: not any(terms[other] < terms[name] for other in left),  # reward, not avg_reward_100
        lambda name: "test" in terms[name],
        names.is_accuracy,
    ]
    for test in tests:
        left = [name for name in left if test(name)] or left
    return left
