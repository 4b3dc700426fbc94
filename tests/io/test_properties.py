import csv
import io
import json
import math
from decimal import Decimal
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from archbook.common.errors import InputError
from archbook.io import csv_text
from archbook.io.describe import describe
from archbook.io.long_table import read_long
from archbook.io.numbers import parse_numbers, stray_text
from archbook.io.points import log_from_points, points_frame

NAMES = st.text('abz019 .,;"=+-@%é', min_size=1).filter(lambda name: name == name.strip())
ROWS = st.lists(st.tuples(NAMES, st.integers(0, 10**9), st.none() | st.floats()), min_size=1, max_size=12)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "run.csv"


def as_points(rows):
    return [
        (run, "loss", step, "nan" if math.isnan(loss) else loss)
        for run, step, loss in rows
        if loss is not None
    ]


@given(
    rows=ROWS,
    dialect=st.sampled_from([",.", "\t.", ";.", ";,", "\t,"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n"]),
    title=st.booleans(),
)
def test_any_table_survives_any_way_of_saving_it(path, points, rows, dialect, encoding, end, title):
    delimiter, mark = dialect
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator=end)
        if title:
            writer.writerows([["Our runs"], []])
        writer.writerow(["run", "step", "loss"])
        writer.writerows(
            (run, step, "" if loss is None else repr(loss).replace(".", mark)) for run, step, loss in rows
        )
    assert points(path, decimal=mark) == as_points(rows)


@given(rows=ROWS)
def test_json_lines_keep_every_value(path, points, rows):
    lines = (json.dumps({"run": run, "step": step, "loss": loss}) + "\n" for run, step, loss in rows)
    path.write_text("".join(lines))
    assert points(path) == as_points(rows)


@given(names=st.lists(NAMES, min_size=1, max_size=8), value=st.floats(allow_nan=False))
def test_csv_text_holds_no_formula_and_reads_back_exactly(path, points, names, value):
    text = csv_text(pd.DataFrame({"run": names, "value": value}))
    assert not any(row[0].startswith(tuple("=+-@")) for row in csv.reader(io.StringIO(text)))
    path.write_text(text, encoding="utf-8")
    assert points(path) == [(name, "value", None, value) for name in names]


@given(number=st.decimals(-999, 999, places=2), suffix=st.sampled_from(["", "k", "M", "B", "T", "%", " %"]))
def test_a_suffix_scales_a_number_exactly(number, suffix):
    scale = {"k": 10**3, "M": 10**6, "B": 10**9, "T": 10**12}.get(suffix, 1)
    assert parse_numbers(pd.Series([f"{number}{suffix}"])).tolist() == [float(number * Decimal(scale))]


def test_blank_cells_and_stray_text_are_told_apart():
    cells = pd.Series(["1", "", None, "NA", "nan", "True", "1.2.3", "0x10"], dtype=object)
    assert parse_numbers(cells).isna().tolist() == [False, True, True, True, False, False, True, True]
    assert stray_text(cells).tolist() == ["1.2.3", "0x10"]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 3)), max_size=30))
def test_widening_keeps_each_metric_s_points_in_order(logged):
    metrics = [metric for metric, _ in logged]
    points = points_frame(metrics, [(step, 0, place) for place, (_, step) in enumerate(logged)])
    table = log_from_points("mlflow_db", [Path("run")], points, []).table
    for name in set(metrics):
        expected = [[step, place] for place, (metric, step) in enumerate(logged) if metric == name]
        assert table[["step", name]].dropna().to_numpy().tolist() == expected


ODD_LINES = {
    "": [],
    ",,": [],
    "Run,Step,Loss": [],
    "# x": [],
    "a remark": [],
    "a,5": [],
    "a,5,NA": [],
    "a,5,oops": [],
    "a,5,nan": [("a", "loss", 5, "nan")],
    "a,1k,3,,": [("a", "loss", 1000, 3)],
    '"a,\nb",5,1': [("a,\nb", "loss", 5, 1)],
    "step,acc,run,loss\n7,0.5,b,2\nrun,step,loss": [("b", "loss", 7, 2), ("b", "acc", 7, 0.5)],
}


@given(
    odd=st.lists(st.sampled_from(list(ODD_LINES)), max_size=4),
    last=st.sampled_from(["", "a,9", "a,9,2.", "Total,9,9\n"]),
    title=st.sampled_from(["", "\ufeff", "A title\n", '\n"A\ntitle"\n\n']),
)
def test_odd_lines_keep_their_place_in_a_file_of_many_blocks(path, points, odd, last, title):
    lines, expected = [title + "run,step,loss"], []
    for line in ["", *odd]:
        lines += [*(f"a,{step},{step / 8}" for step in range(250)), line]
        expected += [*(("a", "loss", step, step / 8) for step in range(250)), *ODD_LINES[line]]
    path.write_text("\n".join([*lines, "b,1,0.5", last]), encoding="utf-8")
    with mock.patch("archbook.io.limits.LINE_BYTES", 1000):
        assert points(path) == [*expected, ("b", "loss", 1, 0.5)]


KEYS = st.sampled_from(
    [
        "step",
        "run",
        "loss",
        "0",
        "",
        "metric",
        "value",
        "results",
        "versions",
        "log_history",
        "datasetColl",
        "data",
        "columns",
        "time",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(0, 9) | st.sampled_from(["a", "", "1,5", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)
CELLS = [
    "step",
    "Step",
    "run",
    "Name",
    "state",
    "metric",
    "value",
    "X",
    "Y",
    "a - b",
    "a - b__MIN",
    "time",
    "",
    "1",
    "2,5",
    "nan",
    "5%",
    '"',
    "#",
    "config",
    "summary",
    "{}",
]
TABLES = st.builds(
    lambda rows, delimiter: "\n".join(map(delimiter.join, rows)),
    st.integers(1, 4).flatmap(
        lambda width: st.lists(st.lists(st.sampled_from(CELLS), min_size=width, max_size=width), max_size=5)
    ),
    st.sampled_from(",;\t "),
)


@settings(max_examples=4 * settings.default.max_examples)
@given(content=(TABLES | JSON.map(json.dumps)).map(str.encode) | st.binary(max_size=40))
def test_any_file_is_read_or_refused_by_name(path, content):
    path.write_bytes(content)
    try:
        message = describe(read_long(path))
    except InputError as error:
        message = str(error)
    assert path.name in message


PLAIN = st.sampled_from(["1", "2.5", "1.000", "-3e-2", " 4", "nan", "", "NA"])
ANY = PLAIN | st.sampled_from(
    ["a", "é", "Total", "# x", "step", "2,5", '"2,5"', '"a"', ' "a"', '"', "1k", "\0"]
)


@example(header='"run","step","loss"', first=("a", "1", "1"), rows=[("b", "2", "NA")], extra=0)
@example(header="run,step,loss", first=("1", "1", "1"), rows=[("# x", "1", "1")], extra=0)
@example(header="model,10,20", first=("a", "1", "1"), rows=[("model", "10", "20")], extra=0)
@given(
    header=st.sampled_from(["run,step,loss", "step,loss,note", ",step,loss", "A title\n\nseed,loss,"]),
    first=st.tuples(PLAIN | st.just("a"), PLAIN, PLAIN),
    rows=st.lists(st.tuples(ANY, ANY, ANY) | st.tuples(ANY, PLAIN, PLAIN) | st.tuples(ANY), max_size=2),
    extra=st.sampled_from([0, 40]),
)
def test_the_quick_way_to_read_a_table_agrees_with_the_general_one(path, header, first, rows, extra):
    lines = [header + "".join(f",m{place}" for place in range(extra))]
    for row in [first] * 3 + rows:
        lines.append(",".join(row) + ",7" * extra if len(row) > 1 else row[0])
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")

    def reading():
        try:
            return [(points.to_csv(), log.notes) for log, points in read_long(path)]
        except InputError as error:
            return str(error)

    with mock.patch("archbook.io.delimited._read_regular", return_value=None):
        expected = reading()
    assert reading() == expected


def test_a_quoted_cell_far_below_a_quoted_header_is_read(write, points, monkeypatch):
    monkeypatch.setattr("archbook.io.source.HEAD_BYTES", 100)
    path = write('"run","step","loss"\n' + "a,1,2.5\n" * 50 + '"b",1,2\n')
    assert points(path)[-2:] == [("a", "loss", 1, 2.5), ("b", "loss", 1, 2)]


def test_a_regular_table_is_never_held_whole_as_text(path, monkeypatch):
    path.write_text(
        "run,step,loss\n" + "".join(f"é,{step},NA\né,{step},0.5\n" for step in range(100_000)), "utf-8"
    )
    monkeypatch.delattr("archbook.io.source.Source.text")
    (log,) = read_long(path)
    assert (len(log.points), log.points["value"].sum()) == (100_000, 50_000)
