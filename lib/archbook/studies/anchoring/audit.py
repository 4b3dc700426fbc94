"""The checks of an anchoring experiment. `measured` has all the items, and `kept` those compared."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from archbook.data.runs.coincidence import COPY, chance_of_agreeing
from archbook.data.runs.setting_kinds import sets_the_test
from archbook.judge.model import Case, CheckResult, Concern
from archbook.stats.estimate import Estimate, Floats
from archbook.stats.items import Mask, chance_of_differing
from archbook.studies.anchoring.knockout import Knockouts

Estimator = Callable[[Knockouts], Estimate | None]

_MOST_COPIES = 0.05
"""A smaller share of copied items would narrow an interval by under 5%."""
_FEWEST_LAYERS = 3
"""At fewer, the clean passes of different items often agree by chance."""
_SAME_PASS = 0.01
"""Two clean passes in low precision may differ by this much in a probability."""
_FALSE_ALARMS = 0.01


def copies(kept: Knockouts, estimator: Estimator, case: Case) -> Iterator[CheckResult | Concern]:
    """Subjects are the units, so one question that is filed under two of them would count twice."""
    values = kept.first_clean
    if len(kept.layers) < _FEWEST_LAYERS:
        values = np.hstack([values, kept.after["question"]])
    _, firsts, inverse = np.unique(values, axis=0, return_index=True, return_inverse=True)
    originals = kept.subjects[firsts[inverse.ravel()]]  # the subject of the first item with the same values
    repeats = np.flatnonzero(kept.subjects != originals)
    copied = [item for item in repeats if chance_of_agreeing(values[item]) < COPY]
    count, total = len(copied), len(kept.subjects)
    if not copied:
        yield CheckResult("passed", "replicates.distinct_items")
    elif count > _MOST_COPIES * total:
        yield CheckResult("failed", "replicates.copied_items", count=count, total=total)
    else:
        subjects = kept.subjects.copy()
        subjects[copied] = originals[copied]
        merged = estimator(replace(kept, subjects=subjects))
        yield Concern("replicates.copied_items", without=[case.interval_of(merged)], count=count, total=total)


def same_test(rows: pd.DataFrame, _: Case) -> Iterator[CheckResult]:
    """An item must be asked in one way under every condition: by one tokenizer, say, and as many shots."""
    differences = {}
    for setting in filter(sets_the_test, rows.columns):
        varies = rows.groupby("item", observed=True)[setting].transform("nunique") > 1
        if varies.any():
            values, is_control = rows[setting].where(varies), rows["condition"] == "random"
            differences[setting] = [
                list(values[side].dropna().unique()) for side in (~is_control, is_control)
            ]
    if differences:
        yield CheckResult("failed", "settings.test", differences=differences)


def clean_passes(
    kept: Knockouts, conditions: Sequence[str], estimator: Estimator, case: Case
) -> Iterator[Concern]:
    """An unsure prediction moves further, so conditions that start apart can differ for that alone."""
    differs = np.ptp([kept.clean[condition] for condition in conditions], axis=0) > _SAME_PASS
    if differs.any():
        corrected = case.interval_of(estimator(kept.from_one_start()))
        yield Concern("settings.clean_passes", without=[corrected], count=differs.any(axis=1).sum())


def left_out(measured: Knockouts, conditions: Sequence[str], case: Case) -> Iterator[CheckResult | Concern]:
    """Items that are missing at random only widen the interval. Others might have had any effect."""
    missing = ~measured.has(*conditions)
    facts = {"count": missing.sum(), "total": len(missing)}
    if not missing.any():
        yield CheckResult("passed", "failures.no_items")
    elif _missing_at_random(measured, missing):
        yield CheckResult("passed", "failures.like_items", **facts)
    else:
        share = _largest_share_missing(measured, missing)
        extremes = []
        if case.interval:  # what it would be, had that share of the items had the largest effect either way
            low, high = ((1 - share) * end for end in case.interval)
            extremes = [(low + share * effect, high + share * effect) for effect in (-100, 100)]
        yield Concern("failures.unlike_items", without=extremes, **facts)


def only_flips(kept: Knockouts, _: Case) -> Iterator[Concern]:
    """Notice a file from which the items that never flipped were dropped."""
    flipped = kept.flipped("question")
    rates = flipped.mean(axis=0)
    chance_that_all_flip = (1 - np.prod(1 - rates)) ** len(flipped)
    if rates.max() == 1 or (flipped.any(axis=1).all() and chance_that_all_flip < _FALSE_ALARMS / 10):
        yield Concern("failures.only_flips")


def shared_noise(kept: Knockouts, case: Case) -> Iterator[CheckResult | Concern]:
    """The knockout and the patch disturb the same words, so noise alone can move the same items in both."""
    if not case.interval or case.interval[1] >= 0:
        return
    separation = kept.separation()
    if separation and separation.high < 0:
        yield CheckResult("passed", "control.takes_a_cue")
    else:
        yield Concern("control.only_noise", without=[case.shifted(-sum(case.interval) / 2)])


def _missing_at_random(measured: Knockouts, missing: Mask) -> bool:
    """Whether those items are like the rest, and the rest show no sign of having been picked."""
    kept = measured.keep(~missing)
    if not kept.flipped("random").any():
        # A control that pushes items this far towards their prediction would have pushed some across it.
        pushed_far = kept.logit_shift("random") > kept.distance_to_flip("random")
        if 0.5 ** pushed_far.sum() < _FALSE_ALARMS:
            return False
    return chance_of_differing(_traits(measured), missing, measured.subjects) > _FALSE_ALARMS


def _traits(measured: Knockouts) -> Floats:
    """[items, traits]: all that might have decided whether an item was measured, where it is known."""
    traits = [] if measured.correct is None else [measured.correct]
    for condition, clean in measured.clean.items():
        changes = measured.delta_p(condition)
        flips = np.where(np.isnan(changes), np.nan, measured.flipped(condition))
        traits += [values.mean(axis=1) for values in (clean, np.abs(clean - 0.5), changes, flips)]
    return np.column_stack(traits)


def _largest_share_missing(measured: Knockouts, missing: Mask) -> float:
    """Among the flipped items, the rest, the right answers or the wrong, as an estimate may rest on any."""
    flipped = (measured.flipped("question") & ~np.isnan(measured.delta_p("question"))).any(axis=1)
    groups = [flipped, ~flipped]
    if measured.correct is not None:
        groups += [measured.correct, ~measured.correct]
    return max(missing[group].mean() for group in groups if group.any())
