"""Gives labels to runs that have the same ones: a token budget if their lengths differ, or else a seed."""

import re
from itertools import combinations, pairwise

from archbook.common.choices import AmbiguousInput, SpecKeys
from archbook.common.phrases import quoted
from archbook.data.model import group_by
from archbook.data.names import is_held_out
from archbook.data.run_names import DATE, RESUMED
from archbook.data.runs.lengths import MUCH_LONGER
from archbook.data.runs.mixed_runs import as_slices, filters, refuse_mixed_settings
from archbook.data.runs.pieces import Piece, Points
from archbook.data.text import how_to_set
from archbook.io.naming import SPLIT

_LATER_ATTEMPT = re.compile(rf"(?:{RESUMED}|/version_\d+)$")


def assign_budgets(pieces: list[Piece], points: Points) -> None:
    """Set `budget` on models of one size whose lengths are too different for them to be seeds."""
    lengths = points.numbers("tokens") if "tokens" in points.rows.cells else points.x
    length_of = {piece: lengths[piece.rows[-1]] for piece in pieces}
    if points.has_curves_for_models:
        for piece in pieces:
            piece.budget = f"{length_of[piece]:.0f}"
        points.decisions.note("rows", "curves")
    if points.schema.score or {"size", "params"}.isdisjoint(points.schema.curve):
        return

    trained = [piece for piece in pieces if length_of[piece] > 0]
    trained.sort(key=lambda piece: length_of[piece])
    for same_size in group_by(trained, lambda piece: piece.labels_without("variant")).values():
        # A new budget starts at a run that is much longer than the one before.
        budget_of = {same_size[0]: 1}
        for shorter, longer in pairwise(same_size):
            budget_of[longer] = budget_of[shorter] + int(length_of[longer] > MUCH_LONGER * length_of[shorter])
        if _are_intended_budgets(budget_of):
            for piece, number in budget_of.items():
                piece.budget = f"budget {number}"
            points.decisions.note("budgets", "separate")


def _are_intended_budgets(budget_of: dict[Piece, int]) -> bool:
    """Return whether the lengths tell clashing pieces apart, and are not just where runs crashed."""
    if not any(len(set(map(budget_of.get, clash))) > 1 for clash in _clashes(list(budget_of))):
        return False
    budgets = group_by(budget_of, budget_of.get).values()
    shared_by_arms = sum(len({piece.variant for piece in budget}) > 1 for budget in budgets)
    return shared_by_arms > 1 or all(len(piece.rows) == 1 for piece in budget_of)


def assign_seeds(pieces: list[Piece], points: Points) -> None:
    """Take runs that still have the same labels as seeds, or raise `AmbiguousInput` if they cannot be."""
    clashes = _clashes(pieces)
    if not clashes:
        return
    for clash in clashes:
        _refuse_rivals_in_one_folder(clash)
        refuse_mixed_settings(clash, pieces)
        if clash[0].seed or "seed" not in points.schema.curve:
            raise AmbiguousInput(
                f"The runs {quoted((piece.name for piece in clash), 6)} are all {clash[0].title}. "
                f"If they are replicates, tell them apart with {how_to_set('columns', 'run', 'seed')}; "
                f"otherwise leave one out with --where 'run!={clash[0].name}'.",
                _ways_to_resolve(clashes, clash, pieces),
            )
    names_differ = all(len({piece.name for piece in clash}) == len(clash) for clash in clashes)
    for siblings in group_by(pieces, lambda piece: piece.condition).values():
        for number, piece in enumerate(siblings, 1):
            piece.seed = piece.name if names_differ else str(number)
    points.decisions.note("seeds", "inferred")


def _clashes(pieces: list[Piece]) -> list[list[Piece]]:
    """Return each group of two or more pieces that have the same labels, budget and seed."""
    groups = group_by(pieces, lambda piece: (piece.condition, piece.seed))
    return [group for group in groups.values() if len(group) > 1]


def _refuse_rivals_in_one_folder(clash: list[Piece]) -> None:
    """Refuse two logs in one run's folder that are not copies, a resume, or runs made side by side."""
    for same_folder in group_by(clash, lambda piece: piece.folder).values():
        for first, second in combinations(same_folder, 2):
            if first.name != second.name and not first.ran_at_once(second):
                raise AmbiguousInput(
                    f"'{first.name}' and '{second.name}' lie in one run's folder, but disagree at "
                    "steps that they share, so neither is a copy. Leave one out with "
                    f"{how_to_set('where', f'!={second.name}', 'run')}.",
                    filters("run", [f"!=*/{_base_name(piece)}" for piece in (second, first)]),
                )


def _ways_to_resolve(clashes: list[list[Piece]], clash: list[Piece], pieces: list[Piece]) -> list[SpecKeys]:
    """Return the settings to offer for one of the `clashes`, likeliest first."""
    first, last, schema = clash[0], clash[-1], clash[0].points.schema
    as_tasks = []
    if any(piece.name == first.name and piece.variant != first.variant for piece in pieces):
        as_tasks = as_slices("run", schema)  # since each arm has a run of that name

    # The logs may be named for splits, as Keras's train and validation are.
    names = [_base_name(piece) for piece in clash]
    splits = tuple(name for name in names if SPLIT.fullmatch(name) and is_held_out(name))
    if splits:
        only_training = _leaving_out([piece for piece in pieces if piece.name.endswith(splits)], pieces)
        return [*as_tasks, *filters("run", [f"*/{name}" for name in splits]), only_training]

    as_seeds = [{"columns": {"seed": "run"}}] if "seed" in schema.curve else []
    keep_first = _leaving_out([piece for group in clashes for piece in group[1:]], pieces)
    keep_last = _leaving_out([piece for group in clashes for piece in group[:-1]], pieces)
    if last.seed and (_LATER_ATTEMPT.search(last.name) or re.search(DATE, last.name)):
        return [*as_tasks, keep_last, keep_first, *as_seeds]
    return [*as_tasks, *as_seeds, keep_first, keep_last]


def _leaving_out(unwanted: list[Piece], pieces: list[Piece]) -> SpecKeys:
    """Return a filter that drops these runs: by their names' endings, as in *_part1, if no others end so."""
    names = dict.fromkeys(piece.name for piece in unwanted)
    endings = dict.fromkeys(match[0] if match else "" for match in map(_LATER_ATTEMPT.search, names))
    if {piece.name for piece in pieces if piece.name.endswith(tuple(endings))} == names.keys():
        return {"where": {"run": [f"!=*{ending}" for ending in endings]}}
    return {"where": {"run": [f"!={name}" for name in names]}}


def _base_name(piece: Piece) -> str:
    return piece.name.rpartition("/")[2]
