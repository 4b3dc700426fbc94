"""Separate runs that no label tells apart: seeds, token budgets, or a mix that the user must settle."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from archbook.choices import Keys, Unsettled
from archbook.logs.numbers import looks_numeric
from archbook.phrases import listed, quoted
from archbook.runs.cells import Cells, Text
from archbook.runs.dataset import TableSchema
from archbook.runs.grids import GRID_STUDY
from archbook.runs.identity import Identity, Piece
from archbook.runs.model import Setting, group_by
from archbook.runs.names import is_bookkeeping, is_hyperparameter, is_outcome, is_repeat
from archbook.runs.slices import slice_column
from archbook.runs.wording import mend, number

_OTHER_BUDGET = np.log(1.25)
_FEWEST_TURNS, _FAR_APART = 10, 5
"""Two jobs share a log if its last values take so many turns between two levels, which lie so many times
further apart than either wanders. Noise alone does that less than once in a million logs."""
_COUNTED_LABELS = "fold", "size", "params", "tokens", "setting", "k", "version", "epochs"
_MOST_VALUES = 4
"""Of a column that mixes runs, the values that are each offered."""


def tell_apart(
    pieces: Sequence[Piece],
    identity: Identity,
    settings: Mapping[Piece, Mapping[str, Setting]],
    schema: TableSchema,
    lengths: np.ndarray,
) -> None:
    """Give each piece a budget or a seed where it needs one."""
    if {"size", "params"} & set(schema.curve) and not schema.score:
        _name_budgets(pieces, lengths, identity)
    if not (crowds := _crowds(pieces)):
        return
    for crowd in crowds:
        for home in group_by(crowd, lambda piece: piece.home).values():
            for one, other in combinations(home, 2):
                if one.name != other.name and not identity.at_once(one, other):
                    raise Unsettled(
                        f"'{one.name}' and '{other.name}' lie in one run's folder, but disagree at "
                        "steps that they share, so neither is a copy. Leave one out with "
                        f"{mend('where', f'!={other.name}', 'run')}.",
                        (
                            {"where": {"run": f"!=*/{piece.name.rpartition('/')[2]}"}}
                            for piece in (other, one)
                        ),
                    )
        _refuse_mixed_runs(crowd, settings, schema)
        if crowd[0].seed or "seed" not in schema.curve:
            where = slice_column(schema)
            are_tasks = any(p.name == crowd[0].name and p.variant != crowd[0].variant for p in pieces)
            raise Unsettled(
                f"The runs {quoted((piece.name for piece in crowd), 6)} are all {crowd[0].title}. "
                f"If they are replicates, tell them apart with {mend('columns', 'run', 'seed')}; "
                f"otherwise leave one out with --where 'run!={crowd[0].name}'.",
                [
                    *[{"columns": {where: "run"}}] * bool(where and are_tasks),
                    *[{"columns": {"seed": "run"}}] * ("seed" in schema.curve),
                    {"where": {"run": [f"!={piece.name}" for own in crowds for piece in own[1:]]}},
                    {"where": {"run": [f"!={piece.name}" for own in crowds for piece in own[:-1]]}},
                ],
            )
    named = all(len({piece.name for piece in crowd}) == len(crowd) for crowd in crowds)
    for cell in group_by(pieces, lambda piece: piece.cell).values():
        for turn, piece in enumerate(cell, 1):
            piece.seed = piece.name if named else str(turn)
    identity.ledger.note("seeds", "inferred")


def refuse_mixed_rows(
    piece: Piece,
    x: np.ndarray,
    columns: Mapping[str, Cells],
    own: Callable[[Cells], Cells],
    schema: TableSchema,
) -> None:
    """Refuse rows that mostly share their steps, but differ there in a column that looks like a setting."""
    steps = pd.factorize(x)[0]
    counts = np.bincount(steps)
    differing = {}
    for name, cells in columns.items() if (counts > 1).mean() > 1 / 2 else ():
        text = own(cells).as_text()
        varies = pd.Series(text.codes)[~text.blank].groupby(steps[~text.blank]).nunique().max() > 1
        # Settings recur, whereas a metric differs in every row.
        recurs = isinstance(cells, Text) or len(cells.as_text().names) <= (~cells.blank).sum() / 2
        if varies and recurs and len(text.used()) <= counts.max() and not is_bookkeeping(name):
            differing[name] = text.used()
    _refuse(piece, differing, schema)


def _refuse_mixed_runs(
    crowd: Sequence[Piece], settings: Mapping[Piece, Mapping[str, Setting]], schema: TableSchema
) -> None:
    differing = {}
    for name in settings[crowd[0]]:
        values = dict.fromkeys(settings[piece][name] for piece in crowd if name in settings[piece])
        if len(values) > 1 and not (is_bookkeeping(name) or is_outcome(name)):
            # Settings recur, whereas an id or a final metric differs in every run.
            every = {
                (p.name, p.labels.get("variant")): own[name] for p, own in settings.items() if name in own
            }
            lone_number = len(crowd[0].rows) == 1 and isinstance(settings[crowd[0]][name], float)
            if len(set(every.values())) <= (len(every) / 2 if lone_number else len(every) - 1):
                differing[name] = [number(value) if isinstance(value, float) else value for value in values]
    _refuse(crowd[0], differing, schema)


def _refuse(piece: Piece, differing: Mapping[str, Sequence[str]], schema: TableSchema) -> None:
    for name, values in differing.items():
        shown = listed((f"'{name}' ({listed(values, 5)})" for name, values in differing.items()), 6)
        raise Unsettled(
            f"{piece.file}: the rows of {piece.title} mix runs that differ in {shown}. "
            f"Keep one value with {mend('where', values[0], name)}, or use --map to make "
            "the column the seed, the slice or part of the variant's label. The study ablation can also "
            f"compare each arm's best, with --tune {shlex.quote(name)}, match runs with --pair, "
            "or take them as a random search, with --trials."
            + f" For a grid of sizes and token budgets, use the study {GRID_STUDY}."
            * ("tokens" in differing),
            (offer for own in differing.items() for offer in _ways_to_part(*own, schema)),
        )


def _ways_to_part(name: str, values: Sequence[str], schema: TableSchema) -> Iterator[Keys]:
    """Only a column that is named as a repeat is offered as the seed."""
    # Scores recur too, where they are rounded.
    is_label = not all(map(looks_numeric, values)) or is_hyperparameter(name) or is_repeat(name)
    if not (name.casefold() in _COUNTED_LABELS or (is_label and not is_outcome(name))):
        return
    if is_repeat(name) or "fold" in name.casefold():
        yield {"pair": name} if "fold" in name.casefold() else {"columns": {"seed": name}}
    if is_hyperparameter(name) and schema.scored:
        yield {"tune": [name]}
        yield {"trials": True}
    elif "size" in name.casefold() and schema.scored:
        yield {"pair": name}
    if where := slice_column(schema):
        yield {"columns": {where: name}}
    yield from ({"where": {name: value}} for value in values[:_MOST_VALUES])


def refuse_two_jobs(piece: Piece, x: np.ndarray, y: np.ndarray, title: str) -> None:
    """Whichever wrote last would pass for the run's result."""
    y = y[-2 * _FEWEST_TURNS :]
    if len(y) <= _FEWEST_TURNS or not (np.isfinite(y).all() and (np.diff(x[-len(y) :]) > 0).all()):
        return
    low, high = sorted((y[::2], y[1::2]), key=np.min)
    wander = max(np.abs(np.diff(own)).max() for own in (low, high))
    if high.min() - low.max() > _FAR_APART * wander > 0:
        middle = f"{(high.min() + low.max()) / 2:.3g}"
        raise Unsettled(
            f"{piece.file}: the rows of {piece.title} seem to mix two jobs: {title} takes turns between "
            f"{number(low[-1])} and {number(high[-1])}. Give each job a log of its own, keep one with "
            "--where, or say that they are one with --choose alternating=one_run.",
            [*({"where": {title: sign + middle}} for sign in "><"), {"choose": {"alternating": "one_run"}}],
        )


def _crowds(pieces: Sequence[Piece]) -> list[list[Piece]]:
    return [crowd for crowd in group_by(pieces, lambda piece: (piece.cell, piece.seed)).values() if crowd[1:]]


def _name_budgets(pieces: Sequence[Piece], lengths: np.ndarray, identity: Identity) -> None:
    """Models of one size and very different lengths are no seeds, if they are finished or the arms agree."""

    def size_of(piece: Piece) -> tuple[str, ...]:
        return tuple(value for name, value in piece.labels.items() if name != "variant")

    sizes = group_by((piece for piece in pieces if lengths[piece.rows[-1]] > 0), size_of)
    for size, crowds in group_by(_crowds(pieces), lambda crowd: size_of(crowd[0])).items():
        ranked = sorted(sizes.get(size, []), key=lambda piece: lengths[piece.rows[-1]])
        ends = lengths[[piece.rows[-1] for piece in ranked]]
        rungs = np.cumsum(np.diff(np.log(ends), prepend=np.log(ends[:1])) > _OTHER_BUDGET)
        rung_of = dict(zip(ranked, rungs, strict=True))
        budgets = group_by(ranked, rung_of.get).values()
        shared = sum(len({piece.labels.get("variant") for piece in budget}) > 1 for budget in budgets)
        spread = any(len(set(map(rung_of.get, crowd))) > 1 for crowd in crowds)
        if spread and (shared > 1 or all(len(piece.rows) == 1 for piece in ranked)):
            for turn, budget in enumerate(budgets, 1):
                for piece in budget:
                    piece.budget = f"budget {turn}"
            identity.ledger.note("budgets", "separate")
