"""Mapping, guessing, deriving and filtering."""

import re

import pandas as pd
import pytest

import archbook
from archbook.common.errors import InputError

RL, SCALING = "linear-attention", "sparse-attention"


def refused(message):
    return pytest.raises(InputError, match=re.escape(message))


def notes_of(dataset):
    return " ".join(dataset.notes)


def test_plain_names_are_guessed_and_said(write, load):
    path = write("a.csv", "Agent,Global Step,val_acc,lr / baseline,1,50,0.1 / ours,1,60,0.1")
    dataset = load(RL, path)
    assert dataset.table.to_dict("list") == {
        "variant": ["baseline", "ours"],
        "step": [1, 1],
        "accuracy": [50, 60],
    }
    assert dataset.guesses["columns"] == {"step": "Global Step", "variant": "Agent", "accuracy": "val_acc"}
    assert {"columns", "baseline"} <= {choice.name for choice in dataset.decisions.choices}
    assert dataset.spec.baseline == "baseline"


def test_the_variants_are_in_the_column_that_holds_the_baseline(write, load):
    path = write("a.csv", "model,arch,mixer,step,accuracy / gpt,x,softmax,1,5 / gpt,y,linear,1,6")
    assert load(RL, path, baseline="softmax").table["variant"].tolist() == ["softmax", "linear"]


def test_what_is_ambiguous_lists_the_choices_and_the_flag(write, load):
    path = write("a.csv", "variant,size,compute,web_loss,code_loss / a,S,1,3,4 / b,S,1,2,5")
    with refused("loss could be 'web_loss' or 'code_loss'. Choose with --map loss=COLUMN"):
        load(SCALING, path)
    with refused("The baseline could be 'a' or 'b'. Choose one with --baseline NAME"):
        load(SCALING, path, columns={"loss": "web_loss"})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"baseline": "dens"}, "The baseline 'dens' is not a variant. Did you mean 'dense'?"),
        ({"columns": {"acuracy": "accuracy"}}, "no column 'acuracy' to map. Did you mean 'accuracy'?"),
        ({"columns": {"seed": ["a", "b"]}}, "it can come from only one column"),
        ({"columns": {"accuracy": "eval/*"}}, "no column fits 'eval/*'"),
        ({"derive": {"unused": "stepp * 2"}}, "there is no column 'stepp'. Did you mean 'step'?"),
        ({"derive": {"a": "b", "b": "a"}}, "worked out from itself"),
        ({"where": {"variant": "windw"}}, "no row has variant = 'windw'. Did you mean 'window'?"),
        ({"where": {"seed": "7"}}, "no row has seed = '7'"),
        ({"where": {"step": ">500"}}, "no row is left with step >500"),
        ({"where": {"step": ">many"}}, "should compare with a number"),
        ({"where": {"variant": "dense"}}, "only one variant"),
        ({"tables": {"sped": {"files": ["scores.csv"]}}}, "no table 'sped'. Did you mean 'speed'?"),
        ({"unit": "fraction"}, "The unit is fraction, but 'accuracy' runs from 40 to 55"),
    ],
)
def test_mistakes_name_their_mend(scores, load, keys, message):
    with refused(message):
        load(RL, scores, **keys)


def test_a_missing_column_says_how_to_make_it(write, load):
    with pytest.raises(InputError, match=r"no column gives compute.*--derive.*from params and tokens"):
        load(SCALING, write("a.csv", "variant,size,step,loss / dense,S,9,3 / b,S,9,3"))


def test_text_among_numbers_is_an_error_unless_filtered_out(write, load):
    path = write("a.csv", "variant,step,accuracy / dense,1,50 / b,1,60 / b,2,OOM / b,3,N/A")
    with pytest.raises(
        InputError, match=r"a.csv: 'accuracy' should hold numbers, but has 'OOM'.*'accuracy!=OOM'"
    ):
        load(RL, path)
    assert load(RL, path, where={"accuracy": "!=OOM"}).table["accuracy"].tolist() == [50, 60]


def test_derived_columns_build_on_labels_constants_and_each_other(write, load):
    path = write("a.csv", "variant,size,step,eval/ppl / dense,1.5B,1000,20 / b,125M,1000,30")
    derive = {"tokens": "step * batch", "params": "size", "loss": "log2(loss / 5)"}
    table = load(SCALING, path, derive=derive, constants={"batch": "2M"}, columns={"loss": "eval/ppl"}).table
    assert table["size"].tolist() == ["1.5B", "125M"]
    assert table["compute"].tolist() == pytest.approx([6 * n * 2e9 / (1e15 * 86400) for n in (1.5e9, 125e6)])
    assert table["loss"][0] == 2


def test_labels_are_built_as_typed_and_columns_can_swap_names(write, load):
    path = write("a.csv", "kind,r,variant,step,accuracy / dense,1,0,1,50 / loop,1.10,1,1,60")
    table = load(RL, path, columns={"variant": "{kind} x{r}", "seed": "variant"}).table
    assert (table["variant"].tolist(), table["seed"].tolist()) == (["dense x1", "loop x1.10"], ["0", "1"])


@pytest.mark.parametrize("columns", ["eval/*/acc", ["eval/math/acc", "eval/aime/acc"]])
def test_several_columns_become_benchmarks(write, load, columns):
    path = write(
        "a.csv", "variant,step,eval/math/acc,eval/aime/acc / dense,1,0.5, / dense,2,0.75,0.25 / b,2,1,0.5"
    )
    dataset = load(RL, path, columns={"accuracy": columns})
    assert sorted(
        dataset.table[["benchmark", "variant", "step", "accuracy"]].itertuples(index=False, name=None)
    ) == [
        ("aime", "b", 2, 50),
        ("aime", "dense", 2, 25),
        ("math", "b", 2, 100),
        ("math", "dense", 1, 50),
        ("math", "dense", 2, 75),
    ]


@pytest.mark.parametrize(
    ("conditions", "steps"),
    [
        ("20", [20]),
        ("2e1", [20]),
        (["0", "100"], [0, 100]),
        ("15..40", [20, 30, 40]),
        ([">=30", "<60", "!=40"], [30, 50]),
        (["0..10", "90..1k"], [0, 10, 90, 100]),
    ],
)
def test_filters_keep_these_steps_and_count_the_rest(scores, load, conditions, steps):
    dataset = load(RL, scores, where={"step": conditions})
    assert sorted(set(dataset.table["step"])) == steps
    assert f"left out {66 - 6 * len(steps)} rows" in notes_of(dataset)


def test_filters_take_wildcards_and_tell_similar_names_apart(write, load):
    path = write("a.csv", "variant,step,accuracy / 1.1,1,5 / 1.10,1,6 / base,1,7 / debug-1,1,8 / debug-2,1,9")
    dataset = load(RL, path, where={"variant": ["!=debug*", "!=1.1"]})
    assert dataset.table["variant"].tolist() == ["1.10", "base"]
    assert "'1.1', 'debug-1' or 'debug-2'" in notes_of(dataset)


@pytest.mark.parametrize(
    ("header", "values", "keys", "unit", "shown", "higher"),
    [
        ("accuracy", ("0.25", "0.5"), {}, "percent", [25, 50], True),
        ("accuracy", ("25", "50"), {}, "percent", [25, 50], True),
        ("accuracy", ("0.25%", "0.5%"), {}, "percent", [0.25, 0.5], True),
        ("accuracy", ("0.25", "0.5"), {"unit": "percent"}, "percent", [0.25, 0.5], True),
        ("accuracy", ("-3", "500"), {}, None, [-3, 500], True),
        ("reward", ("0.25", "0.5"), {}, None, [0.25, 0.5], True),
        ("reward", ("0.25", "0.5"), {"unit": "fraction"}, "percent", [25, 50], True),
        ("val_loss", ("0.25", "0.5"), {}, None, [0.25, 0.5], False),
        ("cost", ("2", "5"), {"unit": "ms", "higher_is_better": False}, "ms", [2, 5], False),
    ],
)
def test_units_and_direction(write, load, header, values, keys, unit, shown, higher):
    dataset = load(
        RL, write("a.csv", f"variant,step,{header} / dense,1,{values[0]} / b,1,{values[1]}"), **keys
    )
    assert (dataset.spec.unit, dataset.spec.higher_is_better) == (unit, higher)
    assert dataset.table["accuracy"].tolist() == shown


def test_blank_cells_are_named(write, load):
    path = write(
        "a.csv", "variant,seed,step,accuracy / dense,1,1,5 / dense,2,1, / b,1,1,6 / b,1,,7 / ,3,1,8 / b,,1,9"
    )
    dataset = load(RL, path)
    assert dataset.table["accuracy"].tolist() == [5, 6, 9]
    for phrase in (
        "no accuracy, of 'dense, seed 2'",
        "no step, of 'b, seed 1'",
        "no variant, of 'seed 3'",
        "(blank)",
    ):
        assert phrase in notes_of(dataset)


def test_logs_that_name_the_score_differently_are_brought_together(write, load):
    write("dense.csv", "step,val_acc / 1,50")
    write("ours.csv", "step,eval/accuracy / 1,60")
    with refused("note: Left out 1 run with no val_acc: 'ours'."):
        load(RL, "*.csv", columns={"accuracy": "val_acc"})
    assert load(RL, "*.csv", columns={"accuracy": "val_acc | eval/accuracy"}).table["accuracy"].tolist() == [
        50,
        60,
    ]


def test_names_that_look_alike_are_merged_only_if_they_are_the_same_text(write, load):
    path = write("a.csv", "variant,step,accuracy / caf\u00e9,1,5 / cafe\u0301,2,6 / Ours,1,7 / ours,1,8")
    dataset = load(RL, path, baseline="cafe\u0301")
    assert dataset.table["variant"].tolist() == ["caf\u00e9", "caf\u00e9", "Ours", "ours"]
    assert "'Ours' and 'ours' look alike" in notes_of(dataset)


def test_a_training_loss_that_bears_our_name_gives_way_to_the_held_out_one(write, load):
    path = write("a.csv", "variant,size,compute,loss,eval_loss / dense,S,1,3,4 / b,S,1,2.9,4.1")
    assert load(SCALING, path).table["loss"].tolist() == [4, 4.1]


def test_a_frame_gives_the_files_findings_and_is_not_changed(scores, run):
    frame = pd.read_csv(scores)
    before = frame.copy()
    (finding,) = [
        f.to_dict() for f in archbook.compare(RL, frame, baseline="dense").findings if f.kind == "gap"
    ]
    assert finding["interval"] == pytest.approx(run("compare", RL, scores, "--json").gap()["interval"])
    pd.testing.assert_frame_equal(frame, before)


def test_the_long_table_of_read_logs_can_be_compared(write):
    for name, score in (("dense-s1", 50), ("dense-s2", 52), ("swa-s1", 55), ("swa-s2", 57)):
        write(f"runs/{name}.csv", f"step,loss,val_acc / 1,3,10 / 100,2,{score}")
    findings = archbook.compare(RL, archbook.read_logs("runs")).findings
    assert [(f.variant, f.estimate) for f in findings if f.kind == "gap"] == [("swa", pytest.approx(5))]


def test_a_baselines_column_may_be_named_like_a_mean(write, load):
    path = write("a.csv", "task,max pooling,1k,2k / copy,90,80,70")
    table = load("ablation", path, along=["length"], baseline="max pooling").table
    assert table.groupby("variant", observed=True)["score"].sum().to_dict() == {
        "the variant": 150,
        "max pooling": 90,
    }
