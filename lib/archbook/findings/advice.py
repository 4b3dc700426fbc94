"""Advice: what to run next, when one may stop, and what the runs so far are too few to show."""

from collections.abc import Sequence

from archbook.common.notes import Message
from archbook.data import DatasetSpec
from archbook.judge.looks import runs_left
from archbook.judge.model import SIDES, TEST_ITEMS
from archbook.judge.need import units_of
from archbook.judge.verdicts import Judgement
from archbook.stats.power import MOST_GROWTH
from archbook.stats.seeds import highest_rate

_DAUNTING = 10
"""A plan of more than so many times the units so far comes with the advice to claim less."""
_COMMON_FAILURE = 0.2
"""A rate of failure so high is worth a sentence, if the runs cannot rule it out."""


def against_noise(spec: DatasetSpec, judgement: Judgement) -> list[Message]:
    """What to do about a claim that is undecided only because its interval is too wide."""
    comparison, need = judgement.members[0], judgement.need
    advice = [comparison.advice] if comparison.advice else []
    units = units_of(comparison).values()
    if spec.up_to and comparison.runs_per_arm:
        if judgement.is_spent:
            return [Message("advice.spent")]
        left = runs_left(judgement.members, spec.up_to)
        unlikely = need.rough[0] > max(left.values()) if need else not advice
        return [Message("advice.go_on", left=left, unlikely=unlikely), *advice]
    claim_less = Message("advice.room")
    if not need:
        return advice or [Message("advice.hopeless", most=MOST_GROWTH), claim_less]
    fewest, most = need.rough
    if spec.pair not in (None, "seed") and most is None and fewest > max(units):
        return [Message("advice.out_of_reach"), claim_less]  # sizes or tasks cannot be had by the hundred
    more = Message("advice.more", need=need, fresh=bool(comparison.untuned))
    if comparison.runs_per_arm:
        return [more, Message("advice.looks")]
    return [more, claim_less] if sum(need.more.values()) > _DAUNTING * sum(units) else [more]


def go_on_or_stop(spec: DatasetSpec, judgements: Sequence[Judgement]) -> Message | None:
    """With planned looks: whether the primary claim calls for more runs, over all its variants.

    It agrees with the exit status. It is None where the one finding's own next step says as much.
    """
    primary = [judgement for judgement in judgements if judgement.role == "primary"]
    if not (spec.up_to and any(judgement.members[0].runs_per_arm for judgement in primary)):
        return None
    undecided = [judgement for judgement in primary if judgement.verdict == "undecided"]
    if not undecided:
        return Message("advice.stop")
    if len(primary) == 1:
        return None
    going_on = [member for judgement in undecided if judgement.can_go_on for member in judgement.members]
    if going_on:
        settled = [judgement.members[0].variant for judgement in primary if judgement.verdict != "undecided"]
        return Message(
            "advice.go_on_with", left=runs_left(going_on, spec.up_to), unlikely=False, settled=settled
        )
    if any(judgement.is_spent and not judgement.withheld for judgement in undecided):
        return Message("advice.spent")
    return Message("advice.blocked")


def unseen_failures(judgements: Sequence[Judgement]) -> Message | None:
    """A caveat that a few runs often miss a collapse, for the weakest arm that a verdict rests on."""
    cases = [
        case for judgement in judgements if judgement.verdict != "undecided" for case in judgement.audits
    ]
    bounds = []
    for case in cases:
        # Only a training run can fail. A ratio of costs or speeds does not rest on the runs' scores.
        are_runs = case.comparison.runs_per_arm and case.quantity.replicate not in TEST_ITEMS
        if case.is_decided and are_runs and case.quantity.no_effect != 1:
            for side in SIDES:
                arm = case.basis.arm(side)
                count = sum(run.count for run in arm.runs)
                if count and case.rests_on(side):
                    bounds.append((highest_rate(arm.failed, count), count))
    rate, count = max(bounds, default=(0, 0))
    return Message("caveat.unseen_failures", rate=rate, count=count) if rate > _COMMON_FAILURE else None
