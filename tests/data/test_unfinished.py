"""Each rule by which a run is, or is not, unfinished, as data/runs/unfinished.py lists them."""

import numpy as np
import pandas as pd
import pytest

from archbook.data import MAIN, make_spec
from archbook.data.files import Files
from archbook.data.loading import load_dataset
from archbook.data.runs.unfinished import mark_short_sizes
from archbook.studies.registry import find_study


def curve(variant, seed, end, **columns):
    """A loss that is still falling at its end, logged every 10 steps."""
    steps = np.arange(10, end + 1, 10)
    loss = 5 - steps / 1000 + seed / 137 + len(variant) / 71
    return pd.DataFrame({"variant": variant, "seed": seed, "step": steps, "loss": loss, **columns})


def load_runs(curves, study="ablation", **keys):
    spec = make_spec({"title": "Test", "evidence": "simulated", "baseline": "base", **keys})
    return load_dataset(Files(frame=pd.concat(curves)), study, find_study(study).tables, spec).runs[MAIN].runs


def reasons(runs):
    return {run.name: (run.failure, run.why.code) for run in runs if run.failure}


def with_one_ending_at(end, overrides=(), **columns):
    """Three seeds an arm. All but the last end at step 1,000."""
    whole = [curve(variant, seed, 1000, **columns) for variant in ("base", "new") for seed in range(3)]
    return [*whole[:-1], curve("new", 2, end, **{**columns, **dict(overrides)})]


@pytest.mark.parametrize(
    ("curves", "why"),
    [
        pytest.param(with_one_ending_at(950, max_steps=1000), "stopped_short", id="short of its plan"),
        pytest.param(with_one_ending_at(990, max_steps=1000), None, id="at 99% of its plan"),
        pytest.param(
            with_one_ending_at(950, max_steps=1000, state="finished"),
            "stopped_short",
            id="its tool says finished",
        ),
        pytest.param(
            with_one_ending_at(950, max_steps=2000), "no_result_at_plan", id="no run reached the plan"
        ),
        pytest.param(
            with_one_ending_at(950, {"state": "crashed"}), "stopped_short", id="crashed and shorter"
        ),
        pytest.param(with_one_ending_at(1000, {"state": "crashed"}), None, id="crashed after training"),
        pytest.param(with_one_ending_at(890), "before_siblings", id="under 90% of its siblings"),
        pytest.param(with_one_ending_at(900), None, id="at 90% of its siblings"),
        pytest.param(with_one_ending_at(500, state="finished"), None, id="finished, with no plan"),
    ],
)
def test_one_short_seed(curves, why):
    expected = {"new (seed 2)": ("unfinished", f"why.{why}")} if why else {}
    assert reasons(load_runs(curves)) == expected


@pytest.mark.parametrize("keys", [{"constants": {"state": "finished"}}, {"where": {"step": "<=500"}}])
def test_the_user_outranks_a_plan(keys):
    assert reasons(load_runs(with_one_ending_at(500, max_steps=1000), **keys)) == {}


@pytest.mark.parametrize("where", [{"run": "!=base-0"}, {"step": ">=100"}])
def test_a_filter_that_leaves_the_ends_alone_does_not_set_plans_aside(where):
    curves = with_one_ending_at(950, max_steps=1000)
    curves = [rows.assign(run=rows["variant"] + "-" + rows["seed"].astype(str)) for rows in curves]
    assert reasons(load_runs(curves, where=where)) == {"new (seed 2)": ("unfinished", "why.stopped_short")}


def test_a_seed_that_ran_on_is_read_where_the_others_end():
    runs = load_runs(with_one_ending_at(2000))
    assert (reasons(runs), [run.end for run in runs]) == ({}, [1000] * 6)


def test_ends_that_scatter_in_both_arms_are_no_failure_but_for_one_far_shorter():
    ends = {"base": (1000, 940, 880), "new": (970, 910, 200)}
    curves = [curve(variant, seed, end) for variant in ends for seed, end in enumerate(ends[variant])]
    assert reasons(load_runs(curves)) == {"new (seed 2)": ("unfinished", "why.before_siblings")}
    overruled = load_runs(curves, choose={"short_runs": "unfinished"})
    assert list(reasons(overruled)) == ["base (seed 2)", "new (seed 2)"]


def test_runs_that_end_a_fixed_wait_after_their_best_were_stopped_early():
    curves = with_one_ending_at(500, max_steps=1000)
    curves[-1].loc[44:, "loss"] += 0.1
    runs = load_runs(curves)
    assert (reasons(runs), {run.patience for run in runs}) == ({}, {6})
    assert list(reasons(load_runs(curves, choose={"short_runs": "unfinished"}))) == ["new (seed 2)"]


def test_an_arm_that_is_short_at_one_size_alone_is_unfinished_there():
    curves = []
    for variant in ("base", "new"):
        for size in ("S", "M", "L"):
            rows = curve(variant, 0, 500 if (variant, size) == ("new", "M") else 1000, size=size)
            curves.append(rows.drop(columns="seed").assign(compute=rows["step"] * 1e15))
    runs = load_runs(curves, "sparse-attention")
    assert reasons(runs) == {}
    new, base = mark_short_sizes(runs[3:], runs[:3])
    assert (reasons(new), reasons(base)) == ({"new (size M)": ("unfinished", "why.before_other_arm")}, {})
