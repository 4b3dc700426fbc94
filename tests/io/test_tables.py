"""Tables as people save them."""

import gzip
import re

import openpyxl
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from archbook.common.errors import InputError
from archbook.io import read, read_logs
from archbook.io.long_table import read_long

CLEAN = "variant,step,loss\ncafé,1000,3.25\ncafé,2000,nan\ncafé,3000,\n1.10,1000,-0.5\n"
POINTS = [("café", "loss", 1000, 3.25), ("café", "loss", 2000, "nan"), ("1.10", "loss", 1000, -0.5)]
EUROPEAN = "variant;step;loss\ncafé;1.000;3,25\ncafé;2.000;NaN\ncafé;3.000;\n1.10;1.000;−0,5\n"
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",\n", ",NA\n").replace(",", "   "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": CLEAN.replace("3.25", '"3,25"').replace("-0.5", '"-0,5"'),
    "thousands": re.sub(r"(\d)000", r'"\1,000"', CLEAN),
    "suffixes": CLEAN.replace("000", "k"),
    "excel's hint": "sep=;\n" + EUROPEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a bom": EUROPEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("é", "e\u0301", 1),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Results, final\n\n" + CLEAN,
    "padded title": "Results,,\nExported,2024,\n,,\n" + CLEAN,
    "comments": "# lr=3e-4, wd=0.1, seed=1\n" + CLEAN + "# done\n",
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "repeated header": CLEAN.replace("1.10", "\ufeffVariant,Step,Loss\n1.10"),
    "header case and spaces": CLEAN.replace("variant,step,loss", " Variant , STEP ,loss "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "pandas' index": "".join(f"{i},{line}\n" for i, line in zip(["", *"0123"], CLEAN.split(), strict=True)),
    "reordered by a second header": CLEAN.replace("1.10,1000,-0.5", "Loss,variant,step\n-0.5,1.10,1000"),
    "space before quotes": CLEAN.replace(",3.25", ', "3.25"').replace("café,2", '"café", 2'),
    "short rows": CLEAN.replace("3000,", "3000"),
    "zeros from a crash": CLEAN + "\0" * 99,
    "utf-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "totals": CLEAN + "Total,7000,2.75\n",
    "no last line end": CLEAN.rstrip(),
    "last line cut": CLEAN + "1.10,20",
    "last number cut": CLEAN + "1.10,2000,2.5e-",
    "last quote cut": CLEAN + '1.10,2000,"2.5',
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_gives_the_same_points_however_it_was_saved(write, points, how):
    assert points(write(SAVED[how])) == POINTS


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("title", "1 line above the header"),
        ("repeated header", "repeated, and not read as data: line 5"),
        ("totals", "totals is left out: line 6"),
        ("last line cut", "cut short, and is left out"),
    ],
)
def test_what_is_not_read_is_named(write, notes, how, message):
    assert message in notes(write(SAVED[how]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_an_accent_far_into_a_file_is_read(write, encoding):
    content = "run,step,loss\n" + "a,1,2.5\n" * 50_000 + "réf,1,2\n"
    assert list(read(write(content.encode(encoding)))[0].table["run"].unique()) == ["a", "réf"]


def test_a_read_that_finds_no_points_is_an_error(write, run):
    with pytest.raises(InputError, match=r"(?s)no points in .*run\.csv.*val_loss has no values"):
        read_logs(path := write("step,val_loss\n1,\n2,\n"))
    assert run("read", path).status == 2


def test_the_format_is_told_from_the_content(write, points):
    assert points(write(CLEAN, "run.json")) == points(write(CLEAN, "run")) == POINTS


def test_a_logged_nan_is_not_a_blank(write):
    assert read(write(CLEAN))[0].table["loss"].isna().tolist() == [False, False, True, False]


def test_suffixes_and_per_cent_signs_are_numbers_unless_asked_for_as_text(write):
    path = write("Model Size,acc\n1.1B,86.4%\n125M,9 %\n")
    (log,) = read(path)
    assert log.table.to_dict("list") == {"Model Size": [1.1e9, 125e6], "acc": [86.4, 9]}
    assert log.percent_columns == ("acc",)
    assert list(read(path, text=["model_size"])[0].table["Model Size"]) == ["1.1B", "125M"]


def test_names_that_look_like_values_stay_as_typed(write):
    names = ["no", "None", "NA", "1.10", "007", "1e3", "nan"]
    path = write("run,loss\n" + "".join(f"{name},1\n" for name in names))
    assert list(read_logs(path)["run"]) == names


@pytest.mark.parametrize("other", ["1", "0.0003"])
def test_a_mark_that_could_be_either_is_refused_until_it_is_settled(write, curves, other):
    path = write(f"step\tloss\tlr\n1\t3,125\t{other}\n")
    with pytest.raises(InputError, match=r"'loss': '3,125' could have.*--decimal"):
        read_logs(path)
    assert curves(path, decimal=",")["loss"] == [(1, 3.125)]
    assert curves(path, decimal=".")["loss"] == [(1, 3125)]


def test_semicolons_suggest_a_decimal_comma_and_say_so(write, curves, notes):
    path = write("step;loss\n1;3,125\n")
    assert curves(path) == {"loss": [(1, 3.125)]}
    assert "3,125 is read with ','" in notes(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("step,loss\n1,3,5\n2,2,5\n", "line 2 has 3 cells.*decimal comma"),
        ('step,loss\n1,"3.5\n2,2.5\n3,2.0\n', "line 2: a quotation mark is never closed"),
        ('step,loss,x\n1,"3.5,1\n2,2.5,1\n', "line 2: a quotation mark is never closed"),
        ("step,acc\n1,0.86\n2,86.4%\n", "fraction or a percentage"),
        ("1,2,3\n4,5,6\n", "no header"),
        ("a,,\nX,,Y\n1,,2\n", "no Y column"),
        ("", "is empty"),
        ("<!DOCTYPE html><p>Sign in, please</p>", "web page"),
        (bytes(range(256)), "binary"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "damaged workbook"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(write, content, cause):
    with pytest.raises(InputError, match=f"run.csv.*{cause}"):
        read(write(content))


def test_text_among_numbers_is_named_in_a_warning(write):
    with pytest.warns(UserWarning, match="'oops', in data row 2"):
        frame = read_logs(write("step,loss\n1,3\n2,oops\n3,2\n"))
    assert frame.to_dict("list") == {
        "run": ["run"] * 2,
        "metric": ["loss"] * 2,
        "step": [1, 3],
        "value": [3, 2],
    }


def test_an_empty_column_is_said_to_have_no_values(write, notes):
    assert "val_loss has no values" in notes(write("Name,State,val_loss\na,finished,\nb,crashed,\n"))


def test_columns_of_one_name_are_both_kept(write, curves):
    assert curves(write("step,loss,loss\n1,2,3\n")) == {"loss": [(1, 2)], "loss (2)": [(1, 3)]}


@pytest.mark.parametrize(
    ("header", "step"),
    [("epoch,step", "step"), ("_step,iter", "iter"), ("_step,epoch", "_step"), ("step_time,lr", None)],
)
def test_the_step_is_the_best_counter(write, header, step):
    assert read(write(f"{header},loss\n1,2,3\n"))[0].step_column == step


@pytest.mark.parametrize(
    ("name", "cell", "seconds"),
    [("timestamp", "1700000000500", 1700000000.5), ("time", "1970-01-02T01:00:00+01:00", 86400)],
)
def test_time_stamps_become_seconds(write, name, cell, seconds):
    (log,) = read(write(f"step,{name},loss\n1,{cell},3\n"))
    assert log.table[log.time_column].tolist() == [seconds]


def test_a_duration_is_no_time_stamp(write):
    assert read(write("step,time,loss\n1,193.7,3\n"))[0].time_column is None


def test_a_long_table_gets_one_column_a_metric_and_merges_nothing(write, points):
    path = write("run,metric,step,value\na,loss,1,3\na,acc,1,0.5\na,loss,1,2\nb,acc,1,nan\n")
    assert points(path) == [
        ("a", "loss", 1, 3),
        ("a", "acc", 1, 0.5),
        ("a", "loss", 1, 2),
        ("b", "acc", 1, "nan"),
    ]
    table = read(path)[0].table
    assert table["loss"].dropna().tolist() == [3, 2]
    assert table["acc"].isna().tolist() == [False, True, False]
    assert list(read(path, text=["metric"])[0].table) == ["run", "metric", "step", "value"]


@pytest.mark.parametrize("header", ["step,Metric,Value,value", "step,Metric,value,metric"])
def test_a_long_table_may_have_two_spellings_of_a_column(write, curves, header):
    assert curves(write(f"{header}\n1,loss,3,7\n2,loss,2,7\n")) == {"loss": [(1, 3), (2, 2)]}


def test_a_secret_number_is_hidden_beside_a_nan(write, curves):
    assert curves(write("step,loss,api_token\n1,3,987654\n2,2,nan\n")) == {"loss": [(1, 3), (2, 2)]}


def test_a_secret_number_is_no_point_of_a_long_table(write, curves, notes):
    path = write("step,key,value\n1,password,987654\n1,loss_per_token,3\n2,loss_per_token,2\n")
    assert curves(path) == {"loss_per_token": [(1, 3), (2, 2)]}
    assert "may be secret: password" in notes(path)


@pytest.mark.parametrize(
    ("key", "other"), [("key", "adam"), ("key", "0.1"), ("Parameter", "adam"), ("name", "0.1")]
)
def test_a_secret_is_hidden_in_a_table_of_keys_and_values(write, key, other):
    ((log, _),) = read_long(write(f"{key},value\npassword,hunter2\nsolver,{other}\nsteps,100\n"))
    assert log.table["value"].tolist() == ["<hidden A>", other, "100"]
    assert "hunter2" not in str(log.notes)


def test_runs_are_told_apart_by_the_columns_that_differ(write, points):
    path = write("game,run,step,return\npong,0,1,5\npong,0,2,6\nqbert,0,1,7\nqbert,0,2,8\n")
    assert [point[0] for point in points(path)] == ["pong/0", "pong/0", "qbert/0", "qbert/0"]


def test_parquet_keeps_nan_apart_from_null_and_flattens_structs(tmp_path, points, notes):
    columns = {
        "variant": pa.array(["café"] * 3 + ["1.10"]).dictionary_encode(),
        "step": [1000, 2000, 3000, 1000],
        "train": [{"loss": value} for value in (3.25, float("nan"), None, -0.5)],
        "samples": [[1], [], [], []],
    }
    parquet.write_table(pa.table(columns), path := tmp_path / "run.bin")
    assert points(path) == [(run, "train.loss", step, value) for run, _, step, value in POINTS]
    assert "'samples' holds list" in notes(path)


def test_a_workbook_gives_a_run_for_each_sheet_that_holds_a_table(tmp_path, points, notes):
    book = openpyxl.Workbook()
    book.active.title = "Read me"
    book.active.append(["These are our runs."])
    for title, loss in (("dense", 3.125), ("moba", "2,5")):
        sheet = book.create_sheet(title)
        for row in (["Results"], [], [None, "Step", "loss", "acc"], [None, 100, loss, 0.864]):
            sheet.append(row)
        sheet["D4"].number_format = "0%"
    book.save(path := tmp_path / "runs.xlsx")
    assert points(path) == [
        ("dense", "loss", 100, 3.125),
        ("dense", "acc", 100, 86.4),
        ("moba", "loss", 100, 2.5),
        ("moba", "acc", 100, 86.4),
    ]
    assert "'Read me' holds no table" in notes(path)


def test_a_row_that_starts_with_a_spreadsheet_s_error_is_no_remark(write, curves):
    by_metric = curves(write("loss,step,acc\n3,1,0.5\n#DIV/0!,2,0.6\n# a remark,,\n1,3,0.7\n"))
    assert by_metric == {"loss": [(1, 3), (3, 1)], "acc": [(1, 0.5), (2, 0.6), (3, 0.7)]}
