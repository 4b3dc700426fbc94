import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import archbook


def runs(steps=None, seeds=5, gap=3.0):
    rng, frames = np.random.default_rng(0), []
    for variant, offset in (("base", 0), ("new", gap)):
        for seed in range(seeds):
            step = np.arange(0, 101, 5) if steps is None else steps(variant, seed)
            accuracy = 30 + offset + rng.normal() + 30 * np.minimum(step, 60) / 60
            frames.append(
                pd.DataFrame({"variant": variant, "seed": seed, "step": step, "accuracy": accuracy})
            )
    return pd.concat(frames, ignore_index=True)


def compare(frame, **settings):
    return archbook.compare("linear-attention", frame, baseline="base", unit="percent", **settings)


def welch(frame):
    finals = frame[frame["step"] >= 80].groupby(["variant", "seed"])["accuracy"].mean()
    return tuple(stats.ttest_ind(finals["new"], finals["base"], equal_var=False).confidence_interval())


def test_the_gap_is_welchs_on_final_windows_and_never_the_peak(find):
    frame = runs()
    frame.loc[(frame["variant"] == "new") & (frame["step"] == 50), "accuracy"] = 99
    finding = find(compare(frame), "gap")
    assert (finding.interval, finding.n, finding.unit) == (pytest.approx(welch(frame)), 10, "points")


def test_seeds_that_log_at_different_steps_all_count(find):
    frame = runs(lambda variant, seed: np.arange(seed, 101, 3 + seed))
    report = compare(frame)
    assert find(report, "gap").interval == pytest.approx(welch(frame))
    assert find(report, "gap").failed_runs == 0


@pytest.mark.parametrize("how", ["diverged", "unfinished"])
def test_a_failed_seed_is_counted_and_named(find, how):
    frame = runs()
    victim = (frame["variant"] == "new") & (frame["seed"] == 2)
    late = victim & (frame["step"] > 40)
    report = compare(
        frame[~late] if how == "unfinished" else frame.assign(accuracy=frame["accuracy"].mask(late))
    )
    finding = find(report, "gap")
    assert (finding.interval, finding.n, finding.failed_runs) == (pytest.approx(welch(frame[~victim])), 9, 1)
    assert any(how in note and "new (seed 2)" in note for note in report.notes)


def test_one_seed_that_ran_on_does_not_make_the_others_unfinished(find):
    frame = runs(lambda variant, seed: np.arange(0, 301 if seed == 0 else 101, 5))
    report = compare(frame)
    assert find(report, "gap").interval == pytest.approx(welch(frame[frame["step"] <= 100]))
    assert any("Steps after 100" in note for note in report.notes)


def test_arms_of_unequal_length_are_compared_where_the_shorter_ends_and_say_so(find):
    frame = runs(lambda variant, seed: np.arange(0, 31 if variant == "new" else 101, 5))
    finding = find(compare(frame, margin=50), "gap")
    assert finding.compared == "averaged over steps 25 to 30"


def test_thinning_keeps_a_spike_and_changes_no_estimate(find):
    frame = runs(lambda variant, seed: np.linspace(0, 100, 5001), seeds=3)
    frame.loc[1234, "accuracy"] = 87.654
    report = compare(frame)
    assert find(report, "gap").interval == pytest.approx(welch(frame))
    page = report.to_html()
    drawn = re.search(r'<script type="application/json">(.*?)</script>', page)[1]
    assert "87.654" in drawn
    assert drawn.count(",") < len(frame)


def test_a_notebook_shows_the_charts():
    assert "data:image/svg+xml" in compare(runs(), margin=1)._repr_mimebundle_()["text/html"]
