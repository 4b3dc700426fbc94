"""From a refusal to the whole readings that get past it, so that nobody needs a third try."""

from collections import Counter

from archbook.choices import Keys, Unsettled, merged
from archbook.errors import InputError
from archbook.notes import Said
from archbook.registry import Study
from archbook.runs import MAIN, Dataset
from archbook.wording.say import say

_DESIGNS = {"tune", "pair", "trials"}
_MOST_SHOWN = 8
_MOST_TRIED = 24
"""Each try reads the rows again, though not the files."""


def whole_readings(refusal: Unsettled, study: Study, where: Keys) -> list[tuple[str, Keys]]:
    """What each would read, and its keys. An offer that meets another refusal gives way to that one's offers.

    Nothing is compared, so none can be chosen for its result.
    """
    waiting = [_after(where, keys) for keys in refusal.offers if study.designs or not keys.keys() & _DESIGNS]
    if refusal.reread is None:
        return [("Try:", keys) for keys in waiting[:_MOST_SHOWN]]
    found: list[tuple[str, Keys]] = []
    for _ in range(_MOST_TRIED):
        if not waiting or len(found) == _MOST_SHOWN:
            break
        keys = waiting.pop(0)
        try:
            dataset = refusal.reread(keys)
        except Unsettled as further:
            # Its best offer is followed at once, so that each of the first refusal's is shown if it can be.
            offers = [merged(keys, _after(where, more)) for more in further.offers if not _undoes(more, keys)]
            waiting = [*offers[:1], *waiting, *offers[1:]]
        except InputError:
            continue
        else:
            is_usable = keys.keys() & _DESIGNS <= set(study.designs)
            compares = dataset.spec.baseline is None or dataset.table["variant"].nunique() > 1
            if is_usable and compares and all(keys != other for _, other in found):
                found.append((_what_it_reads(dataset), keys))
    return found


def _after(where: Keys, keys: Keys) -> Keys:
    """An offer's filter on a column keeps out what the user's own `where` did."""

    def conditions(given: str | list[str]) -> list[str]:
        return [given] if isinstance(given, str) else given

    both = {
        name: [*conditions(where[name]), *conditions(own)]
        for name, own in keys.get("where", {}).items()
        if name in where and conditions(own)[0].startswith(("!=", "<", ">"))
    }
    return merged(keys, {"where": both}) if both else keys


def _undoes(more: Keys, keys: Keys) -> bool:
    """A filter that leaves out the baseline is no reason to offer another."""
    return ("baseline" in more and "where" in keys) or any(
        not isinstance(own, dict) or own.keys() & keys[key].keys()
        for key, own in more.items()
        if key in keys and own != keys[key]
    )


def _what_it_reads(dataset: Dataset) -> str:
    runs, spec = dataset.runs[MAIN], dataset.spec
    arms = Counter(variant for variant, *_ in {(run.variant, run.size, run.seed) for run in runs.runs})
    facts = {"arms": len(arms), "runs": arms[spec.baseline or ""], "slices": len(runs.slices)}
    return say(Said("refusal.reads", score=runs.metric.title, **facts), {"spec": spec})
