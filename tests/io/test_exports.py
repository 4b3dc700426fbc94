"""JSON in its many layouts, and what W&B, TensorBoard's page, WebPlotDigitizer and MLflow write."""

import json

import pandas as pd
import pytest

from archbook.common.errors import InputError
from archbook.io import read

FRAME = pd.DataFrame({"step": [10, 20], "loss": [3.5, 2.5]})
RECORDS = FRAME.to_dict("records")
LAYOUTS = {
    **{orient: FRAME.to_json(orient=orient) for orient in ("records", "columns", "index", "split")},
    "lines": FRAME.to_json(orient="records", lines=True),
    "lines, the last cut short": FRAME.to_json(orient="records", lines=True) + '{"step": 30, "lo',
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "lists": json.dumps(FRAME.to_dict("list")),
    "under a key": json.dumps({"config": {"lr": 0.1, "betas": [0.9, 0.95]}, "history": RECORDS}),
    "pairs": json.dumps({"loss": FRAME.to_numpy().tolist()}),
    "keyed by step": '{"10": {"loss": 3.5}, "20": {"loss": 2.5}}',
    "numbers as text": FRAME.astype(str).to_json(orient="records"),
    "utf-16": json.dumps(RECORDS).encode("utf-16"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_gives_the_same_curve_in_any_layout(write, curves, layout):
    assert curves(write(LAYOUTS[layout], "run.json")) == {"loss": [(10, 3.5), (20, 2.5)]}


def test_nested_keys_are_joined_and_nan_is_kept_apart_from_null(write, points):
    lines = '{"variant": 1.10, "step": 1, "val": {"loss": NaN, "acc": null}}\n{"variant": 1.10, "step": 2}\n'
    assert points(write(lines)) == [("1.10", "val.loss", 1, "nan")]


def test_json_keyed_by_run(write, points):
    path = write(json.dumps({"dense": {"loss": [3, 2]}, "moba": {"loss": [4]}}))
    assert points(path) == [("dense", "loss", 0, 3), ("dense", "loss", 1, 2), ("moba", "loss", 0, 4)]


def test_settings_above_the_records_become_columns(write):
    (log,) = read(write(json.dumps({"config": {"arch": "moba", "steps": 20}, "history": RECORDS})))
    assert list(log.table["config.arch"]) == ["moba", "moba"]
    assert log.step_column == "step"


@pytest.mark.parametrize("lines", [False, True])
def test_records_that_hold_curves_are_runs_and_other_lists_are_no_curves(write, points, lines):
    def saved(*records):
        return write("\n".join(map(json.dumps, records)) if lines else json.dumps(records))

    path = saved(
        *({"run": run, "betas": [0.9, 0.95], "val_loss": [3, 2, 1][:n]} for run, n in (("a", 3), ("b", 1)))
    )
    assert points(path) == [
        *(("a", "val_loss", step, 3 - step) for step in range(3)),
        ("b", "val_loss", 0, 3),
    ]
    path = saved(*({"run": run, "widths": [8, 8, 8], "per_class_acc": [1, 0], "acc": 5} for run in "ab"))
    assert points(path) == [("a", "acc", None, 5), ("b", "acc", None, 5)]


def test_markdown_tables_are_named_by_their_headings_and_lose_their_emphasis(write, points):
    path = write(
        "# Results\n\nWe ran it, twice.\n\n## Small\n\n| run | acc |\n|:--|--:|\n| `a\\|b` | **86.4%** |\n"
        "| c | |\n"
        "\n## Large\n\nacc | loss\n--- | :-:\n90% | _2.5_\n\nThe end.\n",
        "README.md",
    )
    assert points(path) == [
        ("a|b", "acc", None, 86.4),
        ("Large", "acc", None, 90),
        ("Large", "loss", None, 2.5),
    ]


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_markdown_is_read_with_any_line_end(write, points, end):
    path = write(end.join(["| run | acc |", "|---|--:|", "| a | **72.1** |", ""]), "results.md")
    assert (read(path)[0].format, points(path)) == ("markdown", [("a", "acc", None, 72.1)])


def test_a_broken_line_is_named_and_the_rest_is_read(write, curves, notes):
    path = write('{"step": 1, "loss": 3}\n{"step": 2, "lo\n{"step": 2, "loss": 2}\n')
    assert curves(path) == {"loss": [(1, 3), (2, 2)]}
    assert "left out: line 2" in notes(path)


@pytest.mark.parametrize(("content", "cause"), [('{\n"a": [1,', "cut short"), ('{\n"a": 1,}', "stray comma")])
def test_broken_json_names_the_line(write, content, cause):
    with pytest.raises(InputError, match=f"line 2.*{cause}"):
        read(write(content))


def chart(*lines, x="Step"):
    header = [x, *(f"{line}{bound}" for line in lines for bound in ("", "__MIN", "__MAX"))]
    return ",".join(f'"{name}"' for name in header) + "\n"


def test_a_wandb_chart_with_its_own_x_axis(write, points):
    path = write(
        chart("a - b - _step", "a - b - val/loss", "c - val/loss", x="tokens")
        + "5,1,1,1,3,3,3,,,\n6,,,,,,,2,2,2\n"
    )
    assert points(path) == [("a - b", "val/loss", 5, 3), ("c", "val/loss", 6, 2)]


def test_a_wandb_chart_that_lost_its_x_axis_is_refused(write):
    with pytest.raises(InputError, match="no x axis"):
        read(write("a - loss,a - loss__MIN\n3,3\n"))


def test_a_grouped_wandb_chart_keeps_its_band_and_its_keys(write, points, notes):
    path = write(chart("Group: dense - loss") + "0,3,2,4\n")
    assert points(path) == [
        ("dense", "loss", 0, 3),
        ("dense", "loss__MIN", 0, 2),
        ("dense", "loss__MAX", 0, 4),
    ]
    assert "several runs" in notes(path)
    table = read(write(chart("arch: moba, width: 512 - loss") + "0,3,3,3\n"))[0].table
    assert table.loc[0, ["arch", "width", "loss"]].tolist() == ["moba", 512, 3]


def test_a_wandb_runs_table_names_the_runs_that_did_not_finish(write, notes):
    assert notes(write("Name,State,loss\na,finished,2\nb,crashed,3\n")).startswith("Run 'b' is crashed.")


def test_a_runs_table_from_the_wandb_api_is_unpacked(tmp_path):
    columns = {"summary": [{"loss": 2.5, "acc": None}], "config": [{"model": {"arch": "no"}}], "name": ["a"]}
    pd.DataFrame(columns).to_csv(tmp_path / "project.csv")
    table = read(tmp_path / "project.csv")[0].table
    assert table.loc[0, ["name", "model.arch", "loss"]].tolist() == ["a", "no", 2.5]


def test_tensorboard_downloads_take_run_and_tag_from_their_names(write, points, tmp_path):
    write("Wall time,Step,Value\n1.7e9,1,3\n", "run-dense_s0-tag-val_loss.csv")
    write("[[1.7e9, 1, 0.5]]", "run_dense_s0-tag-acc (1).json")
    assert points(tmp_path) == [("dense_s0", "val_loss", 1, 3), ("dense_s0", "acc", 1, 0.5)]


def test_digitised_points_are_read_as_clicked_but_sorted_for_a_study(write, curves):
    project = {"datasetColl": [{"name": "a", "data": [{"value": [2, 5]}, {"value": [1, 6]}]}]}
    project["datasetColl"].append({"name": "b", "data": [{"value": [3, 7]}]})
    for content in ("a,,b,\nX,Y,X,Y\n2,5,3,7\n1,6,,\n", json.dumps(project)):
        assert curves(write(content)) == {"a": [(2, 5), (1, 6)], "b": [(3, 7)]}
        assert read(write(content))[0].table.to_numpy().tolist() == [["a", 1, 6], ["a", 2, 5], ["b", 3, 7]]
    assert curves(write("2,5; 5,25\n", "dense.csv")) == {"dense": [(2.5, 5.25)]}


def test_a_digitised_dataset_with_no_name_takes_its_file_s(write, curves):
    datasets = [{"name": name, "data": [{"value": [2, y]}]} for name, y in (("", 5), ("b", 6))]
    path = write(json.dumps({"datasetColl": datasets}), "figure.json")
    assert curves(path) == {"figure": [(2, 5)], "b": [(2, 6)]}


@pytest.fixture
def mlflow_run(write):
    def make(run_id, meta="", **files):
        for name, content in {"meta.yaml": f"run_name: same\n{meta}", **files}.items():
            write(content, f"mlruns/0/{run_id}/{name.replace('__', '/')}")

    return make


def test_mlflow_metrics_of_one_step_share_a_row(mlflow_run, tmp_path):
    mlflow_run(
        "a",
        metrics__val__loss="1700000000001 3.0 10 a 1f\n1700000000011 nan 20 a 1f\n1700000000021 2 3",
        metrics__tokens="1700000000000 100 10\n1700000000010 200 20\n",
        params__variant="1.10",
        params__tokens="1e9",
    )
    (log,) = read(tmp_path)
    rows = log.table[["step", "tokens", "val/loss"]].astype(str)
    assert log.table["val/loss"].isna().tolist() == [False, False]
    assert rows.iloc[0].tolist() == ["10.0", "100.0", "3.0"]
    assert log.constants == {"variant": "1.10", "params.tokens": 1e9}
    assert "cut short" in log.notes[0].text
    pd.testing.assert_frame_equal(read(list(log.files))[0].table, log.table)


def test_values_that_were_logged_with_no_step_are_in_order_of_time(mlflow_run, tmp_path, curves):
    lines = "".join(f"170000000000{time} {3 - time} 0\n" for time in (0, 2, 1))
    mlflow_run("a", metrics__acc=lines, metrics__loss="1700000000000 3 5\n")
    assert read(tmp_path)[0].table[["step", "acc"]].dropna().to_numpy().tolist() == [[0, 3], [0, 2], [0, 1]]
    assert curves(tmp_path)["acc"] == [(0, 3), (0, 1), (0, 2)]


def test_mlflow_runs_of_one_name_stay_apart_and_deleted_ones_are_named(mlflow_run, tmp_path, notes):
    for run_id, meta in (("a", ""), ("b", "status: 4"), ("c", "lifecycle_stage: deleted")):
        mlflow_run(run_id, meta, metrics__loss="1700000000000 3.0\n")
    assert [log.run for log in read(tmp_path)] == ["same (a)", "same (b)"]
    assert "deleted in MLflow" in notes(tmp_path)
    assert "marks the run 'same' as failed" in notes(tmp_path)


def test_mlflow_datasets_of_one_name_are_told_apart_by_their_digests(mlflow_run, tmp_path, curves):
    mlflow_run("a", metrics__acc="1700000000000 9 1 dataset 1f\n1700000000001 7 1 dataset 2e\n")
    assert curves(tmp_path) == {"acc (dataset 1f)": [(1, 9)], "acc (dataset 2e)": [(1, 7)]}


@pytest.mark.parametrize(
    ("metric", "variants"), [("acc", ["dense", "dense"]), ("other", [None, None, "dense"])]
)
def test_an_mlflow_parent_gives_way_only_to_runs_that_have_its_metric(mlflow_run, tmp_path, metric, variants):
    mlflow_run("p", params__variant="dense", **{f"metrics__{metric}": "1700000000000 2 0\n"})
    for run, value in (("a", 1), ("b", 3)):
        mlflow_run(run, metrics__acc=f"1700000000000 {value} 0\n", **{"tags__mlflow.parentRunId": "p"})
    assert [log.settings.get("variant") for log in read(tmp_path)] == variants


@pytest.mark.parametrize(
    ("header", "runs"),
    [("epoch,a - loss,b - loss", ["a", "b"]), ("epoch,Train - loss,Val - loss", ["run", "run"])],
)
def test_a_chart_without_its_bands_is_told_from_one_run_s_splits(write, points, header, runs):
    assert [point[0] for point in points(write(f"{header}\n1,3,2\n"))] == runs
