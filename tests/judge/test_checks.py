"""Single checks of the audit, on cases that are small enough to work out by hand."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from archbook.common.choices import Choice, Decisions
from archbook.data import MAIN, Claim, DatasetSpec
from archbook.data.model import Metric, Run, Runs
from archbook.findings.finding import _audit_entries
from archbook.judge.checks.estimate import resolution, trend
from archbook.judge.checks.readings import reading
from archbook.judge.checks.replicates import replicates
from archbook.judge.checks.settings import settings
from archbook.judge.checks.tuning import tuning
from archbook.judge.model import Basis, Case, Comparison, Quantity, Trend, Tried
from archbook.judge.scores import at_last
from archbook.judge.verdicts import Judge
from archbook.stats.estimate import Estimate

ACCURACY = Metric("accuracy", "accuracy", higher_is_better=True, direction="named")
GAP = Quantity("gap", "gap", None, "seed", higher_is_better=True)


def runs(arm, scores, **fields):
    """A run of one point for each score. Each further field has a value for each run."""
    return [
        replace(
            Run(arm, None, None, str(seed), np.ones(1), np.array([score])),
            **{name: values[seed] for name, values in fields.items()},
        )
        for seed, score in enumerate(scores)
    ]


NEW, BASE = runs("new", [0.8, 0.9, 0.7]), runs("base", [0.5, 0.6, 0.4])


def between(low, high):
    return Estimate((low + high) / 2, 6, "given", lambda level: (low, high))


def case(new=NEW, base=BASE, interval=(1, 2), *, others=(), titles=(), grid=(), rival=None, **fields):
    """The claim that `new` is better. With a `rival` case, there is an open choice that leads to it."""
    decisions = Decisions()
    if rival:
        decisions.choose("spikes", "counted", open_to=["diverged"])
    dataset = SimpleNamespace(
        spec=DatasetSpec(title="T", evidence="simulated", baseline="base"),
        decisions=decisions,
        titles=dict(titles),
        runs={MAIN: Runs([*new, *base, *others], ACCURACY, None)},
    )
    basis = Basis(ACCURACY, at_last(new), at_last(base), grid=grid)
    estimate = between(*interval) if interval else None
    comparison = replace(Comparison(GAP, "new", None, basis, estimate, ""), **fields)
    return Case(dataset, comparison, Claim(better=True), 1, [], lambda keys: rival)


def codes(results):
    return [result.code for result in results]


@pytest.mark.parametrize(("grain", "code"), [(0, "fine"), (0.99, "fine"), (1, "coarse")])
def test_rounding_is_coarse_only_if_it_is_as_wide_as_the_interval(grain, code):
    assert codes(resolution(case(grain=grain))) == [f"resolution.{code}"]


def test_a_trend_names_its_lowest_and_highest_ends():
    ends = [("middle", between(1, 2)), ("largest", between(2, 3)), ("smallest", between(0.5, 1))]
    (concern,) = trend(case(trend=Trend(ends, [between(0.1, 0.2)])))
    assert (concern.code, concern.favours) == ("trend.changes", "neither")
    assert [name for name, _ in concern.facts["ends"]] == ["largest", "smallest"]


@pytest.mark.parametrize(
    ("favoured", "intervals"),
    [("variant", [(0.5, 1.5)]), ("baseline", [(1.5, 2.5)]), ("either", [(0.5, 1.5), (1.5, 2.5)])],
)
def test_taking_a_gain_from_an_arm_moves_the_gap_against_it(favoured, intervals):
    assert case().without_gain(favoured, 0.5) == intervals


@pytest.mark.parametrize("baseline_has_a_grid", [True, False])
def test_two_settings_against_one_are_worth_half_the_losers_regret(baseline_has_a_grid):
    grid = [
        Tried("new", None, {"norm": "rms"}, "", 0, is_chosen=True),
        Tried("new", None, {"norm": "layer"}, "", 0.4),
        Tried("base", None, {"norm": "rms"}, "", 0, is_chosen=True),
    ]
    (concern,) = tuning(case(grid=grid if baseline_has_a_grid else grid[:2]))
    assert (concern.code, concern.favours) == ("tuning.unequal", "variant")
    assert concern.facts["counts"] == {"new": 2, "base": 1}
    assert concern.without == [pytest.approx((0.8, 1.8))]


def test_a_rival_verdict_counts_unless_it_comes_of_dropping_its_winners_runs():
    survivors = [*NEW[:2], replace(NEW[2], failure="diverged")]
    assert codes(reading(case(interval=(-1, 2), rival=case()))) == ["reading.differs"]
    assert codes(reading(case(interval=(-1, 2), rival=case(survivors)))) == ["reading.survives"]


def test_other_readings_are_not_tried_where_there_is_no_interval():
    assert codes(reading(case(interval=None, rival=case()))) == []


@pytest.mark.parametrize(("states", "are_copies"), [([0.0, 0.0, 1.0], True), ([0.0, 1.0, 2.0], False)])
def test_round_scores_that_agree_are_copies_only_with_one_random_state(states, are_copies):
    new = runs("new", [0.9, 0.9, 0.8], settings=[{"random_state": state} for state in states])
    assert ("replicates.copies" in codes(replicates(case(new, titles={"seed": "run"})))) == are_copies


def test_arms_that_agree_in_a_few_round_scores_are_a_concern_and_no_proof_of_a_copy():
    scores = [0.6, 0.7, 0.8, 0.9]
    results = replicates(case(runs("new", scores), runs("base", scores)))
    assert codes(results) == ["replicates.same", "replicates.none"]


@pytest.mark.parametrize(("prefix", "are_checkpoints"), [("step", True), ("width", False)])
def test_sizes_that_are_named_as_checkpoints(prefix, are_checkpoints):
    new = runs("new", [0.8, 0.9, 0.7], size=[f"{prefix}{number}" for number in (100, 200, 300)])
    assert ("replicates.checkpoints" in codes(replicates(case(new)))) == are_checkpoints


@pytest.mark.parametrize(("replicate", "unit"), [("task", "seed"), ("width", "width")])
def test_few_runs_are_counted_in_their_own_unit(replicate, unit):
    few, _ = replicates(case(NEW[:2], quantity=replace(GAP, replicate=replicate)))
    assert (few.code, few.facts) == ("replicates.few", {"count": 2, "unit": unit})


def test_a_column_that_differs_in_every_row_is_no_setting():
    new = runs("new", [0.8, 0.9, 0.7], settings=[{"shard": name} for name in "abc"])
    base = runs("base", [0.5, 0.6, 0.4], settings=[{"shard": name} for name in "def"])
    assert codes(settings(case(new, base))) == []


@pytest.mark.parametrize(("baseline_tried", "code"), [("0.1", "change"), ("0.4", "differ")])
def test_rates_may_differ_where_both_arms_tried_the_same_ones(baseline_tried, code):
    def at_rate(arm, rate):
        return runs(arm, [0.5], settings=[{"lr": float(rate)}], labels=[{"lr": rate}])

    others = at_rate("new", "0.2") + at_rate("base", baseline_tried) + at_rate("third", "0.4")
    others += at_rate("third", "0.1")
    results = settings(case(at_rate("new", "0.1"), at_rate("base", "0.2"), others=others))
    assert codes(results) == [f"settings.{code}"]


def test_an_unclaimed_margin_is_audited_as_a_claimed_one_would_be():
    coarse = case(interval=(-0.1, 0.1), grain=0.5)
    judge = Judge(coarse.dataset, [coarse.comparison], [], lambda keys: None)
    assert codes(judge.failures_of_a_margin(coarse.comparison.key, room=2)) == ["resolution.coarse"]
    assert codes(judge.failures_of_a_margin(coarse.comparison.key, room=10)) == []


def test_two_audits_that_fail_with_one_code_each_get_their_own_words():
    judged, rival = case(), case(interval=(-2, -1))
    for name, audit in (("tasks", "tuning"), ("seeds", "reading")):
        judged.dataset.decisions.record(
            Choice(name, "separate", "open", {"other": {"at": name}}, audit=audit)
        )
    judge = Judge(judged.dataset, [judged.comparison], [judged.claim], lambda keys: other_judge)
    other_judge = Judge(judged.dataset, [rival.comparison], [judged.claim], lambda keys: None)
    details = {entry.name: entry.detail for entry in _audit_entries(judged.dataset, *judge.judge())}
    assert details["tuning"].startswith("Each log holds one task")
    assert details["reading"].startswith("No column gives the seed")
