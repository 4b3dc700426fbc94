"""Try the possible answers to a question, so that an error suggests only commands that work as they stand."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

from archbook.common.choices import SpecKeys, merge_keys
from archbook.common.errors import InputError
from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.filters import SIGNS
from archbook.data.guess.layouts import are_seeds
from archbook.data.runs.direction import DIRECTION_KEYS
from archbook.data.spec import as_list
from archbook.findings.say import say

_MOST_SHOWN = 8
_MOST_TRIED = 24


class Suggestion(NamedTuple):
    """A way past an error, which is printed as a whole command."""

    heading: str
    """What it would read, as in "To compare 2 arms on val_loss:"."""
    keys: SpecKeys
    """The keys to add to the user's. One whose value is None is taken away."""


def working(
    answers: Sequence[SpecKeys], where: SpecKeys, load: Callable[[SpecKeys], Dataset]
) -> list[Suggestion]:
    """The answers that `load`, in their order. None is chosen for its result.

    An answer that meets another question is combined with each answer to that. `where` is the user's filter.
    """
    queue = [_keep_filters(where, keys) for keys in answers]
    suggestions: list[Suggestion] = []
    for _ in range(_MOST_TRIED):
        if not queue or len(suggestions) >= _MOST_SHOWN:
            break
        keys = queue.pop(0)
        try:
            dataset = load(keys)
        except InputError as error:
            further = [
                merge_keys(keys, _keep_filters(where, answer))
                for answer in error.suggested_keys
                if not _undoes(answer, keys)
            ]
            # Only its likeliest answer jumps the queue, so that each answer to the first question is shown.
            urgent = len(further) if _must_show_all(error.suggested_keys) else 1
            queue = further[:urgent] + queue + further[urgent:]
            continue

        for choice in dataset.decisions.choices:
            if choice.name == "score" and choice.footing == "open":  # or the command might have to ask again
                keys = merge_keys(keys, choice.states)
        if _compares_arms(dataset) and all(keys != earlier.keys for earlier in suggestions):
            suggestions += _with_directions(keys, dataset)
    return suggestions


def untried(answers: Sequence[SpecKeys], where: SpecKeys) -> list[Suggestion]:
    """The answers as they stand, for where there are too many rows to try each."""
    return [Suggestion("Try:", _keep_filters(where, keys)) for keys in answers[:_MOST_SHOWN]]


def _must_show_all(answers: Sequence[SpecKeys]) -> bool:
    """Whether only the user can know: which way is better, or whether a list holds seeds or steps."""
    return all("higher_is_better" in answer or "step" in answer.get("columns", {}) for answer in answers)


def _keep_filters(where: SpecKeys, keys: SpecKeys) -> SpecKeys:
    """Add the user's conditions on a column to a suggestion that leaves out more of that column's rows."""
    combined = {}
    for name, conditions in keys.get("where", {}).items():
        if name in where and as_list(conditions)[0].startswith(SIGNS):
            combined[name] = [*as_list(where[name]), *as_list(conditions)]
    return merge_keys(keys, {"where": combined}) if combined else keys


def _undoes(answer: SpecKeys, earlier: SpecKeys) -> bool:
    """Whether an answer changes an earlier one; or changes the baseline, because the earlier one lost it."""
    if answer.keys() == {"baseline"} and earlier.keys() & {"where", "files", "pattern"}:
        return True
    for key in answer.keys() & earlier.keys():
        only_adds = isinstance(answer[key], dict) and answer[key].keys().isdisjoint(earlier[key])
        if answer[key] != earlier[key] and not only_adds:
            return True
    return False


def _compares_arms(dataset: Dataset) -> bool:
    """False if the supposed arms share no slice, and so are tasks; or are named as seeds are."""
    baseline, runs = dataset.spec.baseline, dataset.runs[MAIN].runs
    if baseline is None or dataset.spec.law or not runs:
        return True
    slices = {run.slice for run in runs if run.variant == baseline}
    others = {run.variant for run in runs if run.slice in slices} - {baseline}
    return bool(others) and not any(map(are_seeds, combinations([baseline, *others], 2)))


def _with_directions(keys: SpecKeys, dataset: Dataset) -> list[Suggestion]:
    """One suggestion; or one for each direction, if a claim needs that and nothing says it."""
    heading = _heading(dataset)
    needs_direction = any(claim.is_of_better for claim in dataset.spec.claims)
    if needs_direction and dataset.runs[MAIN].metric.direction == "unknown":
        return [Suggestion(heading, {**keys, **direction}) for direction in DIRECTION_KEYS.values()]
    return [Suggestion(heading, keys)]


def _heading(dataset: Dataset) -> str:
    """How many arms, runs and slices a reading has, and on which score."""
    runs, spec = dataset.runs[MAIN], dataset.spec
    counts = {}  # a run that is scored in several slices, or at several values of an axis, counts once
    for run in runs.runs:
        if run.variant != (spec.baseline or ""):
            continue
        condition: list[str | None] = [run.size]
        if spec.along:
            condition = [text for name, text in run.labels.items() if name not in spec.along]
        counts[run.seed, *condition] = run.count
    arms = {run.variant for run in runs.runs}
    facts = {"arms": len(arms), "runs": sum(counts.values()), "slices": len(runs.slices)}
    return say(Message("refusal.reads", score=runs.metric.title, **facts), {"spec": spec})
