"""The checks of the runs themselves: whether they are independent, and were trained and tuned alike."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from archbook.comparison.model import Case, Entry
from archbook.runs import MAIN
from archbook.runs.copies import COPY, chance_of_agreeing
from archbook.runs.dataset import SEARCH
from archbook.runs.model import Run, Setting, group_by, sound
from archbook.runs.names import is_hyperparameter, is_outcome, is_repeat

_CHECKPOINT = r"(?i)(step|checkpoint|ckpt|epoch|iter|revision)"
_WORK = re.compile(r"(?i)token|compute|flop")
_MANY_VALUES = 20
"""A whole arm that has so many distinct values does not repeat them all by chance, however round."""
_MOSTLY_ROUND = 0.75


def replicates(case: Case) -> Iterator[Entry]:
    ours, theirs = arms = [[score.run for score in arm.scores if len(score.run.y)] for arm in case.basis.arms]
    if not ours:
        return
    is_loss, spec = case.basis.metric.is_loss, case.dataset.spec
    for arm in filter(None, arms):
        for seeds in group_by(arm, lambda run: (run.slice, run.size)).values():
            for twins in (own for own in group_by(seeds, _content).values() if own[1:]):
                chance = chance_of_agreeing(twins[0].y, (run.y for run in seeds), is_loss=is_loss)
                if chance * math.comb(len(seeds), 2) < COPY or (twins == seeds and _is_all_twins(arm)):
                    yield Entry("failed", "replicates.copies", runs=twins)
            if spec.pair != "seed" and (mixed := _mixed_setting(case, seeds)):
                yield Entry(
                    "failed", "replicates.mixed", arm=arm[0].variant, name=mixed, values=_values(seeds, mixed)
                )
        # To tune each budget anew is to say that each was trained by itself.
        if not spec.tune_within and _are_checkpoints(arm, case.dataset.titles.get(spec.pair or "size", "")):
            yield Entry("failed", "replicates.checkpoints", arm=arm[0].variant)
    contents = set(map(_content, theirs))
    copies = [run for run in ours if _content(run) in contents]
    whole = len(copies) == len(ours) == len(theirs)
    # Round numbers may well agree between two arms, as when a change does nothing.
    groups = [np.concatenate([run.y for run in copies])] if whole else [run.y for run in copies]
    chances = (
        chance_of_agreeing(y, (run.y for run in theirs), is_loss=is_loss)
        for y in groups
        if not whole or len(np.unique(y)) > 3 or is_loss
    )
    if any(chance * len(ours) * len(theirs) < COPY for chance in chances) or (
        whole and len(np.unique(groups[0])) >= _MANY_VALUES
    ):
        yield Entry("failed", "replicates.baseline", runs=copies)
    replicate = case.comparison.quantity.replicate
    counts = (len({run.size for run in arm}) if replicate == "size" else len(arm) for arm in arms if arm)
    fewest = min(case.comparison.runs_an_arm or counts)
    if whole:
        yield Entry("warning", "replicates.same")
    elif fewest <= 2:
        yield Entry(
            "warning", "replicates.few", count=fewest, unit="seed" if replicate == "task" else replicate
        )
    yield Entry("passed", "replicates.none")


def settings(case: Case) -> Iterator[Entry]:
    ours, theirs = (arm.runs for arm in case.basis.arms)
    hold = case.dataset.spec.hold if theirs and case.basis.metric is case.dataset.runs[MAIN].metric else []
    names = [name for name in _names(case.basis.runs) if name in hold or _is_setting(name, case.basis.runs)]
    known = [name for name in names if _values(ours, name) and _values(theirs, name)]
    differences = {name: values for name in known if (values := _difference(name, ours, theirs))}
    if held := {name: values for name, values in differences.items() if name in hold}:
        yield Entry("failed", "settings.held", differences=held)
    if unknown := [name for name in hold if name not in known]:
        yield Entry("warning", "settings.unrecorded", names=unknown)
    if differences:
        yield Entry("warning", "settings.differ", differences=differences)
    if known:
        yield Entry("passed", "settings.agree", names=known)


def tuning(case: Case) -> Iterator[Entry]:
    """From the settings compared, or the table of those tried. An arm in neither took another's."""
    found, dataset = case.comparison, case.dataset
    search = dataset.runs[SEARCH].runs if SEARCH in dataset.runs and not found.quantity.alone else ()
    tried = case.basis.grid or [
        run for run in search if run.variant in (found.variant, dataset.spec.baseline)
    ]
    grids = group_by(tried, lambda run: (run.variant, run.size))
    edges: dict[tuple[str, str], list[Setting]] = {}
    counts: dict[str, int] = {}
    for (variant, _), grid in grids.items():
        counts[variant] = max(counts.get(variant, 0), len(grid))
        best = min(sound(grid), key=lambda run: run.y[-1], default=None)
        for name in _names(grid):
            numbers = [value for value in _values(grid, name) if isinstance(value, float)]
            if best and numbers[1:] and best.settings.get(name) in (min(numbers), max(numbers)):
                edges.setdefault((variant, name), []).append(best.settings[name])
    lost = [run for run in case.basis.grid if run.failure]
    unseen = [
        run for run in lost if run.failure == "unfinished" and case.rests_on(run.variant == found.variant)
    ]
    if unseen and case.is_decided and "tuning" not in dataset.spec.choose:
        yield Entry("failed", "tuning.unseen", runs=unseen)
    if edges:
        yield Entry("warning", "tuning.edge", edges=edges, sizes=Counter(variant for variant, _ in grids))
    if len(set(counts.values())) > 1:
        yield Entry("warning", "tuning.unequal", counts=counts)
    if lost:
        yield Entry("warning", "tuning.lost", runs=lost)
    if tried:
        yield Entry("passed", "tuning.inside")


def _content(run: Run) -> tuple[object, ...]:
    return run.slice, run.size, run.summary, run.y.tobytes()


def _is_all_twins(arm: Sequence[Run]) -> bool:
    sizes = {run.size for run in arm}
    is_varied = len(np.unique(np.concatenate([run.y for run in arm]))) >= _MANY_VALUES
    return len(set(map(_content, arm))) == len(sizes) > 2 and is_varied


def _mixed_setting(case: Case, seeds: Sequence[Run]) -> str | None:
    """A column in which supposed seeds differ, and whose values somebody chose."""
    inferred = any(choice.name == "seeds" for choice in case.dataset.ledger.choices)
    for name in _names(seeds):
        if len(values := _values(seeds, name)) > 1 and not (is_outcome(name) or is_repeat(name)):
            numbers = sorted(value for value in values if isinstance(value, float))
            if is_hyperparameter(name) and all(
                float(f"{value:.3g}") == value or value % 1 == 0 for value in numbers
            ):
                return name
            counts = numbers == list(np.arange(len(numbers)) + min(numbers, default=0))
            if inferred and not counts and np.mean([*map(_is_round, numbers)]) >= _MOSTLY_ROUND:
                return name
    return None


def _is_round(value: float) -> bool:
    return float(f"{value:.1g}") == value or math.log2(abs(value)) % 1 == 0


def _are_checkpoints(arm: Sequence[Run], size_column: str) -> bool:
    if len({run.size for run in arm}) < 2:
        return False
    if re.search(_CHECKPOINT, size_column) or all(
        re.match(rf"{_CHECKPOINT}s?.?\d", r.size or "") for r in arm
    ):
        return True
    for runs in (own for own in group_by(arm, lambda run: (run.source, run.seed)).values() if own[1:]):
        if "params" in runs[0].points:
            if len({run.points["params"][-1] for run in runs}) == 1:
                return True
        elif _WORK.search(size_column) or (runs[0].named and runs[0].source != runs[0].variant):
            return True
    return False


def _names(runs: Iterable[Run]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run.settings))


def _values(runs: Iterable[Run], name: str) -> list[Setting]:
    return list(dict.fromkeys(run.settings[name] for run in runs if name in run.settings))


def _is_setting(name: str, runs: Sequence[Run]) -> bool:
    """Settings recur, whereas an id differs in every run, and so does a metric beside a final result."""
    count, lengths = len(_values(runs, name)), {len(run.x) for run in runs}
    if is_outcome(name) or is_hyperparameter(name) or lengths == {0}:
        return not is_outcome(name)
    return count < len(runs) or count == 2 if min(lengths) > 1 else count <= max(1, len(runs) / 2)


def _difference(name: str, ours: Sequence[Run], theirs: Sequence[Run]) -> list[list[Setting]] | None:
    """Size by size where the arms share sizes, since a rate may well change with size."""
    arms = [group_by(arm, lambda run: (run.slice, run.size)) for arm in (ours, theirs)]
    pairs = [(arms[0][cell], arms[1][cell]) for cell in arms[0] if cell in arms[1]] or [([*ours], [*theirs])]
    for pair in pairs:
        one, other = (_values(runs, name) for runs in pair)
        if one and other and set(one) != set(other):
            return [one, other]
    return None
