"""A claim, the slices that it covers, and why it got its verdict, in words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from archbook.common.notes import Message
from archbook.common.phrases import listed
from archbook.data import Claim, Dataset
from archbook.data.model import group_by
from archbook.findings import words
from archbook.findings.advice import against_noise
from archbook.findings.say import capital, say, sentences
from archbook.judge.audit import failed
from archbook.judge.model import Comparison
from archbook.judge.verdicts import Judgement

_MOST_LISTED = 3
_PLACES = {
    "supported": "lies inside the claimed range",
    "contradicted": "lies wholly outside the claimed range",
    "undecided": "is only partly inside the claimed range",
}


def context_of(dataset: Dataset, comparison: Comparison) -> dict[str, Any]:
    """The names that any sentence about a comparison may use, beside its own facts."""
    quantity, where = comparison.quantity, ""
    if comparison.slice:
        where = f"{quantity.slices[0]} {slice_names(dataset, [comparison.slice])}, "
    return {
        **(quantity.name.facts if isinstance(quantity.name, Message) else {}),
        "spec": dataset.spec,
        "baseline": dataset.spec.baseline,
        "variant": comparison.variant,
        "slice": comparison.slice,
        "quantity": quantity,
        "estimate": comparison.estimate,
        "basis": comparison.basis,
        "metric": comparison.basis.metric,
        "where": where,
    }


def claim_text(
    dataset: Dataset, members: Sequence[Comparison], claim: Claim, variant: str | None = None
) -> str:
    """The claim as a sentence, about one variant's slices. `variant` stands in for that variant's name."""
    comparison, quantity = members[0], members[0].quantity
    low, high = quantity.region(claim)
    form = {low: "above", high: "below"}.get(quantity.no_effect)
    if claim.margin or claim.no_worse:
        form = "within" if claim.margin else "no_worse"
    variant = variant or dataset.label(comparison.variant or "")
    facts = {
        "variant": variant,
        "baseline": dataset.label(dataset.spec.baseline or "the baseline"),
        "margin": words.with_unit(words.plain(claim.margin or claim.no_worse or 0), quantity.unit),
    }

    # A quantity may have words of its own for this form, as in "Final loss is lower with a than with b".
    text = ""
    if form and isinstance(quantity.name, Message):
        code = quantity.name.code.replace(".name", ".claim")
        if code in sentences():
            message = Message(code, form=form, **facts)
            text = capital(say(message, context_of(dataset, comparison)))
    elif form:
        text = (getattr(quantity, form) or "").format(**facts, **quantity.words)
    if not text:
        bounds = words.region((low, high), quantity.unit)
        if math.isfinite(high - low):
            bounds = f"between {bounds.replace(' to ', ' and ', 1)}"
        text = f"The {_subject(dataset, comparison, variant)} is {bounds}"
    return f"{text} {slices_text(dataset, members, len(members))}".rstrip()


def _subject(dataset: Dataset, comparison: Comparison, variant: str) -> str:
    name = say(comparison.quantity.name, context_of(dataset, comparison))
    return f"{name} for {variant}" if variant else name


def conditions(dataset: Dataset, comparisons: Sequence[Comparison]) -> str:
    """What no data could test. It ends the claim itself, so that a verdict is true wherever it is quoted."""
    bases, text = [comparison.basis for comparison in comparisons], ""
    if any(arm.failed for basis in bases for arm in basis.arms):
        text += ", among the runs that finished"
    if any(basis.budget and basis.budget.code == "budget.none_finished" for basis in bases):
        text += ", as far as the runs got"
    if dataset.spec.shared_noise:
        text += ", if all arms are equally noisy"
    return text


def slices_text(dataset: Dataset, chosen: Sequence[Comparison], total: int) -> str:
    """Names some of `total` slices, as in "at 18k-20k", "on all 3 benchmarks" or "for 5 of the 8 pairs"."""
    if chosen[0].slice is None:
        return ""
    quantity = chosen[0].quantity
    preposition, plural = quantity.slices
    if len(chosen) == total > 1:
        if quantity.every:
            return say(quantity.every, {})
        count = "both" if total == 2 else f"all {total}"
    elif len(chosen) > _MOST_LISTED:
        count = f"{len(chosen)} of the {total}"
    else:
        return f"{preposition} {slice_names(dataset, [comparison.slice or '' for comparison in chosen])}"
    return f"{preposition.replace('at', 'in')} {count} {plural}"  # at 18k-20k, but in all 16 slices


def slice_names(dataset: Dataset, slices: Sequence[str], most: int = 12) -> str:
    """Lists slices, after the dataset's word for them if it has one: "positions 18k-20k"."""
    word = dataset.spec.labels.get("slice", "")
    return f"{word.lower() if word.istitle() else word} {listed(map(dataset.label, slices), most)}".strip()


def by_slice(dataset: Dataset, preposition: str, texts: Mapping[str | None, str], total: int) -> str:
    """One text for what was found in some of `total` slices: the first one's, with the others only named."""
    first = next(iter(texts.values()))
    same = [name or "" for name, text in texts.items() if text == first]
    if len(same) == total or not all(same):
        return first
    text = f"{capital(preposition)} {slice_names(dataset, same, _MOST_LISTED)}: {first}"
    if others := [name or "" for name in texts if texts[name] != first]:
        text += f" Likewise {preposition} {slice_names(dataset, others, _MOST_LISTED)}."
    return text


def family_summary(dataset: Dataset, members: Sequence[Comparison]) -> str:
    """One sentence on a variant's estimates in several slices."""
    first = members[0]
    subject = _subject(dataset, first, dataset.label(first.variant) if first.variant else "")
    values = {}
    for member in members:
        if member.estimate and math.isfinite(member.estimate.value):
            values[slices_text(dataset, [member], len(members))] = member.estimate.value
    if not values:
        return f"These data give no estimate of the {subject}."
    places, unit = words.decimals_apart(values.values()), first.quantity.unit
    amounts = {where: words.with_unit(words.number(value, places), unit) for where, value in values.items()}
    if len(values) <= _MOST_LISTED:
        return f"The {subject} is {listed(f'{amount} {where}' for where, amount in amounts.items())}."
    # Not "from ... to ...", which would pass for an interval.
    lowest, *_, highest = sorted(values, key=lambda where: (values[where], where))
    return f"The {subject} is lowest {lowest} ({amounts[lowest]}) and highest {highest} ({amounts[highest]})."


def reasons(dataset: Dataset, judgement: Judgement) -> tuple[list[str], str]:
    """The sentences on why the audit, the intervals or the design give this verdict, and what to run next."""
    members, total = judgement.members, len(judgement.members)

    def where(some: Sequence[Comparison]) -> str:
        return f" {slices_text(dataset, some, total)}" if len(some) < total else ""

    if judgement.withheld:
        failing = where([case.comparison for case, results in judgement.audits.items() if failed(results)])
        return [f"The comparison is unfair{failing}: it fails the audit of {listed(judgement.withheld)}."], ""
    by_outcome = group_by(members, judgement.outcomes.get)
    deciding = by_outcome[judgement.outcome]
    if not judgement.claim and not members[0].obstacle:
        return [], ""
    if judgement.outcome != "undecided":
        return [f"The {_where_the_interval_lies(dataset, judgement, deciding)}"], ""

    why = [f"It holds{where(by_outcome['supported'])}."] if "supported" in by_outcome else []
    if judgement.has_all_intervals:
        why.append(f"Too noisy: the {_where_the_interval_lies(dataset, judgement, deciding)}")
        context = context_of(dataset, members[0])
        return why, " ".join(say(advice, context) for advice in against_noise(dataset.spec, judgement))

    # The first slice that has no interval speaks for those with the same obstacle.
    obstacles = {
        member: member.obstacle or Message("obstacle.no_interval")
        for member in members
        if not member.interval()
    }
    first, obstacle = next(iter(obstacles.items()))
    context = context_of(dataset, first)
    alike = [member for member in obstacles if obstacles[member].code == obstacle.code]
    why.append(f"This design cannot test it{where(alike)}: {say(obstacle, context)}")
    if others := [member for member in deciding if member not in alike]:
        why.append(f"It is also undecided{where(others)}.")
    elif total == 1:
        why.append(say(obstacle, context, "detail"))
    return why, say(obstacle, context, "next")


def _where_the_interval_lies(dataset: Dataset, judgement: Judgement, deciding: Sequence[Comparison]) -> str:
    """As in "95% interval, 1 to 2%, lies inside the claimed range (above 0%)."."""
    first, region = deciding[0], judgement.region or ()
    estimate, interval, unit = first.estimate, first.interval(judgement.family), first.quantity.unit
    assert estimate and interval
    name = f"{100 * estimate.level:g}% interval"
    place = f"{_PLACES[judgement.outcome]} ({words.region(region, unit)})"
    if len(judgement.members) > 1:
        where = slices_text(dataset, deciding, len(judgement.members))
        return f"{name}, widened to hold for all at once, {place} {where}."
    if judgement.family > 1:
        name = f"simultaneous {name} over {judgement.family} variants"
    return f"{name}, {words.span(interval, unit, words.decimals(estimate.value, interval, region))}, {place}."
