"""Columns from run names, folders and tables of runs."""

import json

import pytest

from archbook.common.errors import InputError
from archbook.data.guess.layouts import best_layouts, plainest
from archbook.data.run_names import name_pattern

RL = "linear-attention"


def labels(dataset, *columns):
    return sorted(set(dataset.table[list(columns)].itertuples(index=False, name=None)))


def guess_template(names, baseline=None):
    layouts = best_layouts(names, {frozenset(names): (0,)}, baseline)
    return plainest(layouts[0].template, names) if len(layouts) == 1 else None


@pytest.mark.parametrize(
    ("names", "template"),
    [
        (["dense-125M-s1", "sliding-window-1.3B-s22"], "{variant}-{size}-s{seed}"),
        (["10M_dense_seed_0", "20M_moba_top3_seed_1"], "{size}_{variant}_seed_{seed}"),
        (["exp/dense/seed=0", "exp/ours/seed=0"], "exp/{variant}/seed={seed}"),
        (["full-attention", "moba-attention"], "{variant}"),
        (["loop-2", "loop-4", "layers12"], "{variant}"),
        (["dense-s1", "dense-s2"], None),
        (["lr1/dense", "lr2/moba"], "{variant}/*"),
        (["a-125M-x", "b-125M-y"], "{variant}"),
    ],
)
def test_templates_are_guessed_only_where_plain(names, template):
    assert guess_template(names) == template


@pytest.mark.parametrize(
    ("names", "template"),
    [
        (["mla-42", "mla-43", "kda-42"], "{variant}-{seed}"),
        (["mla/version_0", "mla/version_1", "kda/version_0"], "{variant}/version_{seed}"),
        (["mla/0", "mla/1", "kda/0"], "{variant}/{seed}"),
        (["mla-1", "loop-2", "loop-4"], "{variant}"),
    ],
)
def test_a_bare_number_is_a_seed_only_if_the_baseline_has_several(names, template):
    assert guess_template(names, "mla") == template


def test_a_column_of_the_files_is_not_replaced_by_a_part_of_a_name(write, load):
    path = write("a.csv", "name,seed,params,tokens,loss / dense_s1,7,1M,1B,3 / moba_s2,8,1M,1B,3")
    assert labels(load("sparse-attention", path), "variant", "seed", "size") == [
        ("dense", "7", "1000000"),
        ("moba", "8", "1000000"),
    ]


@pytest.mark.parametrize(
    ("template", "name"),
    [
        ("{variant}_{size}", "sliding_window_1.5B"),
        ("{size}_{variant}", "1.5B_sliding_window"),
        ("*-{variant}/{size}", "runs/2024-sliding_window/1.5B"),
        (r"(?P<size>[\d.]+B)\+(?P<variant>\w+)", "x1.5B+sliding_window"),
    ],
)
def test_templates_split_names(template, name):
    assert name_pattern(template).search(name).groupdict() == {"variant": "sliding_window", "size": "1.5B"}


@pytest.fixture
def tree(write):
    for variant in ("dense", "1.10"):
        for seed in (0, 1):
            write(f"runs/{variant}/seed{seed}/metrics.csv", f"step,accuracy / 1,5 / 2,{50 + seed}")
    return [("1.10", "0"), ("1.10", "1"), ("dense", "0"), ("dense", "1")]


@pytest.mark.parametrize("path", ["runs", "runs/*/*/metrics.csv", "runs/**/*.csv"])
@pytest.mark.parametrize("template", [None, "{variant}/seed{seed}", "runs/{variant}/seed{seed}/metrics.csv"])
def test_folders_give_variant_and_seed(tree, load, path, template):
    assert labels(load(RL, path, run_names=template), "variant", "seed") == tree


def test_runs_that_do_not_fit_or_hold_no_score_are_named(tree, write, load):
    write("runs/scratch/metrics.csv", "step,accuracy / 1,99")
    write("runs/dense/seed2/metrics.csv", "step,loss / 1,9")
    dataset = load(RL, "runs", run_names="{variant}/seed{seed}")
    assert labels(dataset, "variant", "seed") == tree
    assert "Left out 1 run not named as '{variant}/seed{seed}': 'scratch'." in dataset.notes
    assert "Left out 1 run with no accuracy: 'dense/seed2'." in dataset.notes
    with pytest.raises(InputError, match=r"fits no run\. The runs are called '1\.10/seed0'"):
        load(RL, "runs", run_names="{variant}+{seed}")


def test_a_file_named_twice_is_read_once(tree, load):
    assert len(load(RL, "runs", "runs/dense/seed0/metrics.csv").table) == 8


def test_headers_that_differ_in_case_are_one_column(write, load):
    write("dense.csv", "Step,Val Acc / 1,50")
    write("ours.csv", "step,val_acc / 1,60")
    assert load(RL, "dense.csv", "ours.csv").table["accuracy"].tolist() == [50, 60]


def test_settings_and_counters_on_other_lines_reach_the_scores(write, load):
    for run, variant in (("a", "dense"), ("b", "window")):
        lines = [{"variant": variant, "size": "1B"}]
        for step in (1, 2):
            lines += [{"step": step, "compute": 10 * step}, {"step": step, "loss": 4 - step}]
        write(f"{run}.jsonl", "\n".join(map(json.dumps, lines)))
    table = load("sparse-attention", "*.jsonl").table
    assert table[["variant", "compute", "loss"]].to_numpy().tolist() == [
        [variant, compute, loss] for variant in ("dense", "window") for compute, loss in ((10, 3), (20, 2))
    ]


@pytest.fixture
def curves(write):
    return write("curves.csv", "run,step,accuracy / calm-1,1,50 / wild-2,1,60 / odd-3,1,70")


@pytest.mark.parametrize("key", [None, "Name"])
def test_a_runs_table_is_joined_and_what_does_not_join_is_named(curves, write, load, key):
    write("runs.csv", "Name,arch,seed,accuracy / wild-2,1.10,7,1 / calm-1,dense,8,2 / lost-4,dense,9,3")
    dataset = load(RL, "*.csv", runs_table="runs.csv", runs_key=key, columns={"variant": "arch"})
    assert labels(dataset, "variant", "seed", "accuracy") == [("1.10", "7", 60), ("dense", "8", 50)]
    assert "Left out 1 run that runs.csv does not list: 'odd-3'." in dataset.notes
    assert "runs.csv lists 1 run with no log: 'lost-4'." in dataset.notes
    assert [file.path for file in dataset.inputs] == ["curves.csv", "runs.csv"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("Name,variant / calm-1,dense / calm-1,b", "more than one row for 'calm-1'"),
        ("Name,variant / x,dense / y,b", "No column of runs.csv holds the runs' names"),
    ],
)
def test_a_runs_table_that_cannot_join_is_refused(curves, write, load, table, message):
    with pytest.raises(InputError, match=message):
        load(RL, curves, runs_table=str(write("runs.csv", table)))


def test_problems_with_no_subject_are_not_taken_for_those_of_another_subject(write, load):
    rows = [f"{model},{subject},1,1" for model in ("base", "new") for subject in ("law", "maths", "")]
    dataset = load("benchmarks", write("a.csv", " / ".join(["variant,subject,item,score", *rows])))
    assert set(dataset.table["item"]) == {"law/1", "maths/1", "/1"}
