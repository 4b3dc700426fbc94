"""Between two arms, "may be the best" agrees with the verdict that is shown beside it."""

import numpy as np
import pandas as pd
import pytest

import archbook


def arms(lead, seeds=5, noise=1.0):
    offsets = np.linspace(-noise, noise, seeds)
    scores = np.concatenate([80 + offsets, 80 + lead + offsets])
    return pd.DataFrame(
        {"variant": np.repeat(["base", "new"], seeds), "seed": [*range(seeds)] * 2, "accuracy": scores}
    )


def verdict_and_best(frame, **settings):
    report = archbook.compare("ablation", frame, "base", **settings)
    ranking = report._result.ranking
    return report.findings[0].verdict, ranking.loc[ranking["may_be_best"], "variant"].tolist()


SETTLED, OPEN = ("supported", ["new"]), ("undecided", ["new", "base"])


@pytest.mark.parametrize(("level", "expected"), [(0.95, SETTLED), (0.99, OPEN)])
def test_arms_are_ruled_out_at_the_level_of_the_claim(level, expected):
    assert verdict_and_best(arms(1.4), claims=[{"better": True, "level": level}]) == expected


@pytest.mark.parametrize(("seeds", "expected"), [(2, OPEN), (3, SETTLED)])
def test_no_arm_is_ruled_out_before_the_first_planned_look(seeds, expected):
    assert verdict_and_best(arms(10, seeds, noise=0.1), better=True, up_to=10) == expected


def test_pairs_within_the_tasks_of_a_suite_count():
    frame = pd.concat([arms(1, noise=10).assign(benchmark=task) for task in "abc"])
    frame["accuracy"] += np.random.default_rng(0).normal(0, 0.1, len(frame))
    assert verdict_and_best(frame, better=True, pair="seed", separate_runs=True) == SETTLED


@pytest.mark.parametrize(("level", "expected"), [(0.8, ["new"]), (0.9999, ["new", "base"])])
def test_a_race_rules_arms_out_at_the_level_of_its_claim(level, expected):
    rows = [
        (arm, seed, step, step * (pace + seed / 100))
        for arm, pace in (("base", 1), ("new", 1.06))
        for seed in range(6)
        for step in range(1, 21)
    ]
    frame = pd.DataFrame(rows, columns=["variant", "seed", "step", "reward"])
    claims = [{"kind": "speedup", "above": 1, "level": level}, {"kind": "mean", "target": 10}]
    report = archbook.compare("ablation", frame, "base", faster=True, claims=claims)
    assert report._result.race.may_be_fastest(None) == expected
