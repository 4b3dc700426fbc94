"""Globs and trees of runs, the limits on them, and the two commands."""

import gzip
import json

import pytest

from archbook.common.errors import InputError
from archbook.io import limits, log, read

CURVE = "step,loss\n1,3\n"


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["dense.csv", "lr0.001.csv"], ["dense", "lr0.001"]),
        (
            ["dense/s10/metrics.csv", "dense/s2/log.txt", "moba/s2/x.csv"],
            ["dense/s2", "dense/s10", "moba/s2/x"],
        ),
        (["dense/curve.csv", "moba/curve.csv"], ["dense", "moba"]),
        (["dense/train.csv", "dense/eval.csv"], ["dense/eval", "dense/train"]),
        (["a.csv", "a.tsv"], ["a.csv", "a.tsv"]),
    ],
)
def test_runs_get_distinct_names_from_their_paths(write, tmp_path, files, names):
    paths = [write(CURVE, name) for name in files]
    assert [log.run for log in read(tmp_path)] == names
    assert [log.run for log in read(tmp_path / "**" / "*.*")] == names
    assert len({log.run for log in read(paths)}) == len(files)


def test_files_of_one_folder_with_different_metrics_are_one_run(write, tmp_path, points):
    write(CURVE, "dense/train.csv")
    write("step,acc\n1,0.5\n", "dense/eval.csv")
    assert points(tmp_path) == [("dense", "acc", 1, 0.5), ("dense", "loss", 1, 3)]


def test_runs_that_name_themselves_alike_in_two_files_stay_apart(write, tmp_path, points):
    for name in ("dense.csv", "moba.csv"):
        write("run,step,loss\n0,1,3\n", name)
    assert [point[0] for point in points(tmp_path)] == ["dense/0", "moba/0"]


def test_what_is_no_log_is_passed_over_by_name(write, tmp_path, notes):
    write(CURVE, "dense/metrics.csv")
    strays = {
        "tokenizer.json": '{"lr": 1}',
        "model.pt": b"\0",
        "notes.txt": "Well, it ran.\nThen, at 3, it fell, hard.\n",
    }
    for name, content in strays.items():
        write(content, f"dense/{name}")
    (tmp_path / "a-latest").symlink_to("dense")
    (tmp_path / "dense" / "loop").symlink_to(tmp_path)
    assert [log.run for log in read(tmp_path)] == ["dense"]
    assert all(name in notes(tmp_path) for name in strays)
    with pytest.raises(InputError, match=r"notes\.txt"):
        read(tmp_path / "dense" / "notes.txt")


def test_a_damaged_log_in_a_tree_stops_the_read(write, tmp_path):
    write(CURVE, "dense.csv")
    write("step,loss\n1,3,5\n", "moba.csv")
    with pytest.raises(InputError, match=r"moba\.csv, line 2"):
        read(tmp_path)


def test_only_the_latest_checkpoint_of_a_trainer_run_is_read(write, tmp_path, points, notes):
    for steps in ([500], [500, 1000]):
        state = {
            "global_step": steps[-1],
            "max_steps": 2000,
            "log_history": [{"step": s, "loss": 3} for s in steps],
        }
        write(json.dumps(state), f"dense/checkpoint-{steps[-1]}/trainer_state.json")
    write('{"train_loss": 3}', "dense/all_results.json")
    assert points(tmp_path) == [("dense", "loss", 500, 3), ("dense", "loss", 1000, 3)]
    assert "step 1000 of 2000" in notes(tmp_path)
    assert "checkpoint-500" in notes(tmp_path)
    assert read(tmp_path / "dense" / "checkpoint-500")[0].run == "dense"


def test_a_file_whose_name_looks_like_a_glob_is_read(write):
    assert read(write(CURVE, "run [1].csv"))[0].run == "run [1]"


@pytest.mark.parametrize(
    ("name", "message"), [("dens.csv", r"Did you mean .*dense\.csv"), ("*.json", "No file matches")]
)
def test_a_missing_file_is_explained(write, tmp_path, name, message):
    write(CURVE, "dense.csv")
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a":' * 65 + "1" + "}" * 65, "64 levels"),
        ("[" * 100_000, "64 levels"),
        ('{"a":[' * 70 + "{}" + "]}" * 70, "64 levels"),
        (",".join(f"c{i}" for i in range(20_001)) + "\n" + "1," * 20_000 + "1\n", "20,001 columns"),
        (gzip.compress(CURVE.encode() + b"2," + b"9" * (2**24 + 1)), "line of over 16 MiB"),
    ],
    ids=["objects", "lists", "lists of objects", "columns", "line"],
)
def test_a_file_past_a_limit_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content))


def test_a_huge_file_is_refused_before_it_is_read(write):
    with (path := write(CURVE)).open("ab") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(InputError, match="over 16 GiB"):
        read(path)


def test_only_a_long_read_shows_progress(write, capsys, monkeypatch):
    path = write("s:0 tel:11\ns:1 tel:10\n")
    read(path)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(log, "QUIET_SECONDS", 1e-9)
    read(path)
    shown = capsys.readouterr()
    assert (shown.out, shown.err[:20]) == ("", "Reading run.csv: 50%")


def test_read_prints_every_point_and_keeps_notes_off_standard_output(write, run):
    content = "run;step;loss\n=1+1;2;2,5\n=1+1;2;nan\nüber;;1e-7\nüber;3"
    done = run("read", path := write(content))
    assert done.out == "run,metric,step,value\n'=1+1,loss,2,2.5\n'=1+1,loss,2,nan\nüber,loss,,1e-07\n"
    assert "cut short" in done.err
    assert (done.status, path.read_text()) == (0, content)


def test_inspect_shows_the_format_runs_metrics_and_oddities(write, run):
    done = run("inspect", write("run,step,loss\na,110,2.9\na,120,inf\na,110,2.8\nb\x1b,130,2\n"))
    assert done.status == 0
    for message in (
        "(csv)",
        r"2: a and b\x1b",
        "110 to 130",
        "infinite values: 1",
        "earlier step: 1",
        "resumed: 1",
        "120 (a)",
    ):
        assert message in done.out


def test_bad_input_exits_with_2_and_only_an_error(write, run):
    done = run("read", write("step\tloss\n1\t3,125\n"))
    assert (done.status, done.out) == (2, "")
    assert done.err.startswith("error: ")


@pytest.mark.parametrize("arguments", [[], ["inspect"], ["compare"]])
def test_help_shows_no_flag_as_taking_a_value(command, arguments):
    shown = command(*arguments, "--help")
    assert "--help" in shown
    assert "bool" not in shown.lower()


def test_a_huge_json_document_is_refused_by_its_size(write, monkeypatch):
    path = write('[{"name": "é", "loss": 1},\n' + '{"loss": 1},\n' * 200_000 + "{}]", "a.json")
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 2**21)
    monkeypatch.delattr("archbook.io.source.Source.text")
    with pytest.raises(InputError, match="the limit for a file of its kind"):
        read(path)


@pytest.mark.parametrize("given", ["", "*/*"])
def test_too_many_files_are_refused_before_any_is_visited(write, tmp_path, monkeypatch, given):
    for run in range(4):
        write(CURVE, f"runs/{run}.csv")
    monkeypatch.setattr(limits, "FILES", 3)
    monkeypatch.delattr("archbook.io.search.FileSearch._visit")
    with pytest.raises(InputError, match="over 3 files"):
        read(tmp_path / given)


@pytest.mark.parametrize("shape", ["wide", "long"])
def test_rare_metrics_take_no_column_and_lose_no_value(write, tmp_path, points, gap, monkeypatch, shape):
    monkeypatch.setattr(limits, "_FEW_CELLS", 0)
    monkeypatch.setattr(limits, "_FEW_COLUMNS", 20)
    expected = []
    for run, level in (("dense", 10), ("window", 12)):
        run_points = [(run, f"k{step}", step, "nan" if step == 38 else level + step) for step in range(40)]
        records = [
            {"step": step}
            | ({key: float(value)} if shape == "wide" else {"metric": key, "value": float(value)})
            for _, key, step, value in run_points
        ]
        write("".join(json.dumps(record) + "\n" for record in records), f"{run}.jsonl")
        expected += run_points
    assert all(log.table.shape[1] <= 21 for log in read(tmp_path))
    assert points(tmp_path) == expected
    assert gap(tmp_path, "--map", "accuracy=k39")["estimate"] == pytest.approx(2)
