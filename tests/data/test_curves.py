"""Resumed runs, repeated rows, and runs that land on one curve."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from archbook.common.errors import InputError
from archbook.data import make_spec
from archbook.data.files import Files
from archbook.data.loading import load_dataset
from archbook.studies.registry import find_study

RL = "linear-attention"


def points(dataset, variant="dense"):
    rows = dataset.table[dataset.table["variant"] == variant]
    return list(zip(rows["step"], rows["accuracy"], strict=True))


def from_rows(rows):
    frame = pd.DataFrame([*rows, ("other", 0, 0, 0)], columns=["variant", "seed", "step", "accuracy"])
    spec = make_spec({"title": "T", "evidence": "simulated", "baseline": "other", "unit": "points"})
    return load_dataset(Files(frame=frame), RL, find_study(RL).tables, spec)


@pytest.fixture
def dense(write, load):
    write("other.csv", "step,accuracy / 1,50")

    def dataset(text, **keys):
        return load(RL, write("dense.csv", text), "other.csv", **keys)

    return dataset


def test_a_resumed_run_erases_all_that_came_after_its_checkpoint(dense):
    dataset = dense("step,accuracy / 1,11 / 2,12 / 3,13 / 4,14 / 5,15 / 2,22 / 3,23")
    assert points(dataset) == [(1, 11), (2, 22), (3, 23)]
    assert any("'dense' (4 rows, at step 2 to 5)" in note for note in dataset.notes)


def test_time_stamps_come_before_file_order(dense):
    rows = [(5, 2, 22), (6, 3, 23), (1, 1, 11), (2, 2, 12), (3, 3, 13), (4, 4, 14)]
    text = " / ".join(["timestamp,step,accuracy", *(f"{1_700_000_000 + t},{s},{a}" for t, s, a in rows)])
    assert points(dense(text)) == [(1, 11), (2, 22), (3, 23)]


def test_a_stray_copy_of_an_early_row_erases_nothing(dense):
    dataset = dense("step,accuracy / 0,10 / 1,11 / 2,12 / 3,13 / 0,10")
    assert points(dataset) == [(0, 10), (1, 11), (2, 12), (3, 13)]
    assert any("repeat earlier ones exactly: 'dense' (1 row, at step 0)" in note for note in dataset.notes)


def test_nan_and_step_zero_are_kept_for_the_study(dense):
    dataset = dense("step,accuracy / 0,10 / 1,nan / 2,inf")
    np.testing.assert_equal(points(dataset), [(0, 10), (1, np.nan), (2, np.inf)])


@pytest.mark.parametrize("rows", ["1,11,3 / 2,12,3 / 1,21,4 / 2,22,4", "1,11,3 / 1,21,4 / 2,12,3 / 2,22,4"])
def test_a_sweep_does_not_pass_for_a_resumed_run(dense, rows):
    with pytest.raises(
        InputError, match=re.escape("differ in 'lr' (3 and 4). Keep one value with --where lr=3")
    ):
        dense(f"step,accuracy,lr / {rows}")


def test_runs_that_differ_in_a_setting_are_not_taken_as_seeds(write, load):
    rows = [f"{v}{lr},{v},{lr},{step},{50 + lr}" for v in ("dense", "b") for lr in (1, 2) for step in (1, 2)]
    path = write("a.csv", " / ".join(["run,variant,lr,step,accuracy", *rows]))
    with pytest.raises(InputError, match="differ in 'lr'"):
        load(RL, path)


def test_runs_with_the_same_labels_are_seeds(write, load):
    path = write("a.csv", "run,variant,step,accuracy / x,dense,1,5 / y,dense,1,6 / z,b,1,7")
    dataset = load(RL, path)
    assert dataset.table["seed"].tolist() == ["x", "y", "z"]
    assert "seeds" in [choice.name for choice in dataset.decisions.choices]


def test_repeated_results_with_no_steps_are_seeds(write, load):
    path = write("a.csv", "variant,size,compute,loss / dense,S,1,3.0 / dense,S,1,3.1 / b,S,1,3.2")
    assert load("sparse-attention", path).table["seed"].tolist() == ["1", "2", "1"]


def test_two_runs_of_one_seed_are_refused(write, load):
    path = write("a.csv", "run,variant,seed,step,accuracy / x,dense,1,1,5 / y,dense,1,1,6 / z,b,1,1,7")
    with pytest.raises(InputError, match="The runs 'x' and 'y' are all 'dense, seed 1'"):
        load(RL, path)
    assert points(load(RL, path, where={"run": "!=x"})) == [(1, 6)]


def test_a_run_resumed_in_another_file_is_joined(write, load):
    write("dense-s1-b.csv", "step,accuracy / 3,23 / 4,24")
    write("dense-s1-c.csv", "step,accuracy / 1,11 / 2,12 / 3,13")
    write("other-s1-a.csv", "step,accuracy / 1,50")
    dataset = load(RL, "*.csv", run_names="{variant}-s{seed}-*")
    assert points(dataset) == [(1, 11), (2, 12), (3, 23), (4, 24)]


def test_a_copy_of_steps_that_only_another_copy_has_does_not_cut_the_run_short(write, load):
    for name, steps in (("a", range(1, 13)), ("b", range(10, 21, 2)), ("c", [14, 16])):
        write(f"dense-s1-{name}.csv", " / ".join(["step,accuracy", *(f"{n},{50 + n}" for n in steps)]))
    write("other-s1-a.csv", "step,accuracy / 1,50")
    dataset = load(RL, "*.csv", run_names="{variant}-s{seed}-*")
    assert points(dataset) == [(step, 50 + step) for step in (*range(1, 13), 14, 16, 18, 20)]


@pytest.mark.parametrize("with_times", ["b", "c"])
def test_a_resumed_run_is_joined_though_only_one_part_has_time_stamps(write, load, with_times):
    for part, steps, level in (("b", [1, 2, 3], 10), ("c", [3, 4], 20)):
        rows = pd.DataFrame({"step": steps, "accuracy": np.add(steps, level)})
        if part == with_times:
            rows["timestamp"] = 1_700_000_000 + rows["step"]
        rows.to_csv(f"dense-s1-{part}.csv", index=False)
    write("other-s1-a.csv", "step,accuracy / 1,50")
    dataset = load(RL, "*.csv", run_names="{variant}-s{seed}-*")
    assert points(dataset) == [(1, 11), (2, 12), (3, 23), (4, 24)]


@pytest.mark.parametrize(
    ("later_steps", "lengths"),
    [([50, 60, 70], [7]), ([35, 70], [4, 2]), ([30, 60, 90], [4, 3])],
    ids=["goes on", "has two points", "logs more rarely"],
)
def test_a_run_that_a_tracker_renamed_is_joined_only_if_it_plainly_goes_on(write, load, later_steps, lengths):
    rows = [f"x,dense,{step},{step / 2}" for step in (10, 20, 30, 40)]
    rows += [f"y,dense,{step},{step / 2 + 1}" for step in later_steps]
    dataset = load(RL, write("a.csv", " / ".join(["run,variant,step,accuracy", *rows, "z,b,70,7"])))
    assert [len(run.x) for run in dataset.runs["main"].runs if run.variant == "dense"] == lengths


def test_a_curve_gives_its_last_row_where_the_study_has_no_axis_for_it(write, load):
    path = write("a.csv", "variant,params,step,loss / dense,1M,2,3 / dense,1M,1,4 / b,1M,1,4 / b,1M,2,nan")
    np.testing.assert_equal(load("parameter-reuse", path).table["loss"].tolist(), [3, np.nan])


def test_a_seed_that_stopped_early_gives_no_last_row(write, load):
    rows = "dense,1,1M,1,4 / dense,1,1M,10,3 / dense,2,1M,1,4 / dense,2,1M,5,3.5 / b,1,1M,10,2"
    dataset = load("parameter-reuse", write("a.csv", f"variant,seed,params,step,loss / {rows}"))
    assert dataset.table["loss"].tolist() == [3, 2]
    assert [run.failure for run in dataset.runs["main"].runs] == [None, "unfinished", None]


CLEAN = [(v, seed, step, 100 * seed + step) for v in ("dense", "b") for seed in (0, 1) for step in range(6)]


@given(st.permutations(CLEAN))
def test_the_order_of_rows_does_not_matter(rows):
    dataset = from_rows(rows)
    assert not dataset.notes
    for (_, seed), curve in dataset.table[:-1].groupby(["variant", "seed"], observed=True):
        assert curve["accuracy"].tolist() == [100 * int(seed) + step for step in range(6)]


@given(st.lists(st.tuples(st.sampled_from([0, *range(2, 11)]), st.integers(3, 10)), min_size=1, max_size=5))
def test_any_history_of_restarts_leaves_what_the_last_checkpoint_descends_from(attempts):
    logged, lineage = [], []
    for lost, length in attempts:
        del lineage[max(0, len(lineage) - lost) :]
        for _ in range(length):
            lineage.append((len(lineage), len(logged)))
            logged.append(("dense", 0, *lineage[-1]))
    dataset = from_rows(logged)
    assert points(dataset) == lineage
    assert bool(dataset.notes) == (len(lineage) < len(logged))
