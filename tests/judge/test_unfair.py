"""A small, seeded start of the simulations of unfair and of fair experiments."""

from itertools import islice

import fair_experiments as fair
import pytest
import unfair_experiments as unfair
from experiments import chosen, trials

from archbook.judge import audit
from archbook.judge.model import CheckResult

pytestmark = pytest.mark.slow


def in_turns(scenarios):
    """Each scenario in one of its studies."""
    return [
        (scenario, studies[turn % len(studies)]) for turn, (scenario, studies) in enumerate(scenarios.items())
    ]


def assert_rare(rows, is_wrong, at_most, **options):
    """One trial a row, of which few may go wrong. Those rows are tried again, to tell luck from a fault."""
    wrong = []
    for scenario, study in rows:
        outcomes = trials(scenario, study, 8, **options)
        first = next(outcomes)
        if is_wrong(first):
            wrong.append(f"{scenario.__name__} in {study}: {first}")
            again = list(islice(filter(is_wrong, outcomes), 2))
            assert len(again) < 2, f"Three of eight went wrong. {wrong[-1]}"
            assert len(wrong) <= at_most * len(rows), f"Too many went wrong. {wrong}"


def assert_seldom_supported(rows):
    assert_rare(rows, lambda outcome: outcome.verdict == "supported", 0.05, tilted=True)


def assert_seldom_withheld(rows):
    assert_rare(rows, lambda outcome: outcome.verdict in ("withheld", "refused"), 0.02)


def test_unfair_experiments_are_seldom_supported(thorough):
    assert_seldom_supported(list(chosen(unfair.SCENARIOS)) if thorough else in_turns(unfair.SCENARIOS))


def test_fair_experiments_are_seldom_withheld(thorough):
    assert_seldom_withheld(list(chosen(fair.SCENARIOS)) if thorough else in_turns(fair.SCENARIOS))


def test_the_fair_twins_are_supported(thorough):
    """Or a scenario might be refused for a fault of its own making."""
    rows = in_turns(unfair.SCENARIOS)
    assert_rare(rows if thorough else rows[::9], lambda outcome: outcome.verdict != "supported", 0.1)


@pytest.mark.parametrize(
    ("status", "check", "scenario"),
    [
        ("warning", assert_seldom_supported, unfair.planned_longer),
        ("failed", assert_seldom_withheld, fair.a_crashed_seed),
    ],
)
def test_an_audit_that_never_or_always_withholds_is_caught(monkeypatch, status, check, scenario):
    monkeypatch.setattr(
        audit, "weigh", lambda concern, case: CheckResult(status, concern.code, **concern.facts)
    )
    with pytest.raises(AssertionError, match="went wrong"):
        check([(scenario, study) for study in ("ablation", "linear-attention")])
