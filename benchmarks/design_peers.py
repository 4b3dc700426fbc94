"""A suite's and a search's estimates beside rliable's and opda's, with the time and coverage of each.

    pip install rliable opda 'pandas<3'
    python benchmarks/design_peers.py

Ours is the whole of `archbook.compare`, from a DataFrame to audited findings.
rliable has its default 50,000 draws for the mean and the IQM, but only 200 for the chance of improvement.
"""

import runpy
import time
from pathlib import Path

import numpy as np
import pandas as pd
from opda.nonparametric import EmpiricalDistribution
from rliable import library, metrics

import archbook

TASKS, ARMS, SEEDS = 57, 10, 10
rng = np.random.default_rng(0)


def aggregates(scores):
    return np.array([metrics.aggregate_mean(scores), metrics.aggregate_iqm(scores)])


def suite():
    level = rng.lognormal(size=TASKS)
    arms = {f"arm{n}": level * rng.lognormal(0.02 * n, 0.3, (SEEDS, TASKS)) for n in range(ARMS)}
    frames = {name: pd.DataFrame(scores).stack() for name, scores in arms.items()}
    frame = pd.concat(frames, names=["variant", "seed", "benchmark"]).rename("reward").reset_index()
    started = time.process_time()
    findings = archbook.compare("ablation", frame, "arm0", separate_runs=True, better=True).findings
    ours, started = time.process_time() - started, time.process_time()
    points, _ = library.get_interval_estimates(arms, aggregates)
    pairs = {name: (scores, arms["arm0"]) for name, scores in [*arms.items()][1:]}
    chances, _ = library.get_interval_estimates(pairs, metrics.probability_of_improvement, reps=200)
    theirs = time.process_time() - started
    found = {(f.kind, f.variant): f.estimate for f in findings}
    for name in pairs:
        own = [found[kind, name] for kind in ("gap_average", "iqm", "improvement_probability")]
        np.testing.assert_allclose(own, [points[name][0] - points["arm0"][0], points[name][1], chances[name]])
    print(f"Suite: equal estimates; {ours:.1f} s against {theirs:.1f} s, a ratio of {ours / theirs:.3f}")


def coverage(trials=400):
    """Of the mean gap, with 3 seeds on 40 tasks."""
    simulated = runpy.run_path(str(Path(__file__).with_name("design_coverage.py")))
    held = []
    for trial in range(trials):
        draw, (truth, *_) = simulated["suite"]("normal", 40, trial % simulated["SUITES"])
        ours, theirs = draw(rng, 3)
        pair = {"gap": (ours.T, theirs.T)}
        _, ends = library.get_interval_estimates(
            pair, lambda a, b: np.array([a.mean() - b.mean()]), reps=1000
        )
        own = simulated["suites"].mean_of([*map(simulated["seeds"].welch, ours, theirs)], "").interval()
        held.append([(low <= truth <= high, high - low) for low, high in (own, ends["gap"].ravel())])
    for name, (share, width) in zip(("ours", "rliable"), np.mean(held, axis=0), strict=True):
        print(f"Coverage, {name}: {share:.1%}, {width:.2f} wide")


def search():
    for higher in (True, False):
        arms = {"base": rng.normal(size=200), "new": rng.normal(size=333)}
        frame = pd.concat(pd.DataFrame({"variant": name, "score": own}) for name, own in arms.items())
        findings = archbook.compare("ablation", frame, "base", trials=True, higher_is_better=higher).findings
        steps = [int(finding.slice) for finding in findings]
        base, new = (
            EmpiricalDistribution(own).quantile_tuning_curve(steps, minimize=not higher)
            for own in arms.values()
        )
        np.testing.assert_allclose([finding.estimate for finding in findings], new - base)
    print(f"Search: equal to opda's at k = {steps}")


search()
suite()
coverage()
