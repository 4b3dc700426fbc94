"""The stores of W&B, MLflow and trackio, written by those packages themselves.

MLflow writes its own only under --thorough. Otherwise it is restored from a dump of what MLflow wrote.
"""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from archbook.common.errors import InputError
from archbook.io import read

FORMATS = {"wandb": "wandb_run", "mlflow": "mlflow_db", "trackio": "trackio_db"}
ODD = [3, "nan", float("inf"), 0.1 + 0.2]


def restore_mlflow(folder):
    artifacts = folder / "sweep/mlruns/0" / ("a" * 32) / "artifacts"
    artifacts.mkdir(parents=True)
    (artifacts / "predictions.csv").write_text("step,accuracy\n1,2\n")
    for dump, store in (("sweep.sql", "sweep/mlflow.db"), ("datasets.sql", "datasets.db")):
        with closing(sqlite3.connect(folder / store)) as database:
            database.executescript(
                (Path(__file__).parent / "mlflow_dumps" / dump).read_text(encoding="utf-8")
            )


@pytest.fixture(scope="module")
def written(tmp_path_factory, need, thorough):
    @cache
    def by(tool):
        folder = tmp_path_factory.mktemp(tool)
        if tool == "mlflow" and not thorough:
            restore_mlflow(folder)
            return folder
        need(find_spec(tool), f"needs {tool}")
        script = Path(__file__).with_name("write_with_trackers.py")
        done = subprocess.run([sys.executable, script, tool], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return folder

    return by


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


@pytest.mark.parametrize("tool", FORMATS)
def test_a_sweep_gives_its_verdict_and_its_store_is_not_touched(written, gap, tool):
    sweep = written(tool) / "sweep"
    before = contents(sweep)
    finding = gap(sweep, "--where", "seed=1..3")
    # Welch's t on 4 degrees of freedom: 2.776 * 0.5 * sqrt(2 / 3).
    assert (finding["n"], finding["interval"]) == (6, pytest.approx([2 - 1.1335, 2 + 1.1335], abs=1e-3))
    logs = [log for log in read(sweep) if "seed" in log.constants]
    assert {log.format for log in logs} == {FORMATS[tool]}
    assert sorted(log.constants["seed"] for log in logs) == [1, 1, 2, 2, 3, 3]
    assert {log.constants["optimizer.lr"] for log in logs} == {3e-4}
    assert {log.state for log in logs} == {None if tool == "trackio" else "finished"}
    assert contents(sweep) == before


@pytest.mark.parametrize("tool", FORMATS)
def test_a_sweep_is_added_to_a_book(written, command, gap, tool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("_toc.yml").write_text("root: index\nchapters: [file: chapters/linear-attention]")
    flags = ["--baseline", "dense", "--where", "seed=1..3"]
    command("add", "linear-attention", "mine", written(tool) / "sweep", *flags)
    assert gap("data/linear-attention/mine")["estimate"] == pytest.approx(2)


@pytest.mark.parametrize("encoding", ["odd", "typed"])
def test_wandb_gives_history_config_summary_and_state(written, curves, notes, encoding):
    folder = written("wandb") / encoding / "wandb"
    by_metric, (log,) = curves(folder), read(folder)
    assert by_metric["loss"] == list(zip([0, 10, 20, 30], ODD, strict=True))
    assert by_metric["val.acc"] == [(0, 0), (10, 1), (20, 2), (30, 3)]
    assert by_metric["test_acc"] == [(30, 0.5)]
    assert set(by_metric) == {"loss", "val.acc", "test_acc", "_runtime"}
    assert (log.run, log.state, log.settings) == (
        "odd",
        "failed",
        {"group": "g", "variant": "1.10", "late": "2"},
    )
    assert "not read: weights" in notes(folder)


def test_a_wandb_run_that_was_resumed_offline_is_one_curve(written, curves):
    assert curves(written("wandb") / "resumed")["loss"] == [(0, 3), (1, 2.5), (2, 2), (3, 1.5)]


def test_a_wandb_file_that_is_cut_keeps_its_whole_records_and_a_damaged_one_is_refused(
    written, write, curves
):
    (file,) = (written("wandb") / "odd" / "wandb").glob("offline-*/*.wandb")
    content = bytearray(file.read_bytes())
    for end in range(len(content) // 2, len(content) - 5, 19_997):
        (log,) = read(path := write(bytes(content[:end]), file.name))
        losses = [value for _, value in curves(path)["loss"]]
        assert (log.state, losses) == ("running", ODD[: len(losses)])
    content[len(content) // 2] ^= 1
    with pytest.raises(InputError, match=r"run-odd\.wandb is damaged at byte"):
        read(write(bytes(content), file.name))


def test_a_wandb_folder_gives_a_csv_beside_it_settings_and_no_second_run(written, write, tmp_path):
    shutil.copytree(written("wandb") / "resumed", tmp_path / "dense", symlinks=True)
    write("step,train_loss\n10,3\n20,2.5\n30,2\n40,1.5\n", "dense/metrics.csv")
    (log,) = read(tmp_path)
    assert (log.run, log.metrics, log.state) == ("dense", {"train_loss"}, "finished")
    write("step,train_loss\n10,3\n20,2.5\n30,2\n40,1.4\n", "dense/metrics.csv")
    assert len(read(tmp_path)) == 2


def test_mlflow_s_database_keeps_nan_and_infinity_and_names_what_was_deleted(written, points, notes):
    store = written("mlflow") / "sweep" / "mlflow.db"
    assert [point for point in points(store) if point[1] == "loss"] == [
        ("odd", "loss", step, value) for step, value in enumerate(ODD)
    ]
    odd = read(store)[-1]
    assert (odd.state, odd.settings["experiment"], odd.settings["tags.variant"]) == (
        "failed",
        "other",
        "1.10",
    )
    assert "Deleted in MLflow: 'mistake'" in notes(store)


def test_trackio_takes_the_user_s_own_step(written, curves):
    assert curves(written("trackio") / "sweep")["loss"] == list(zip([0, 10, 20, 30], ODD, strict=True))


def test_a_database_that_is_being_written_is_read_with_its_write_ahead_log(written, tmp_path, curves):
    store = Path(shutil.copy(written("trackio") / "sweep" / "sweep.db", tmp_path))
    with closing(sqlite3.connect(store, isolation_level=None)) as writer:
        writer.execute(
            "INSERT INTO metrics (run_id, run_name, step, timestamp, metrics) "
            """VALUES ('x', 'live', 7, '2025-01-01T00:00:00+00:00', '{"fresh": 1}')"""
        )
        assert curves(tmp_path)["fresh"] == [(7, 1)]
        assert [file.name for file in read(store)[0].files] == ["sweep.db", "sweep.db-wal"]


def test_another_database_and_a_damaged_one_are_refused_by_name(tmp_path, write):
    with closing(sqlite3.connect(path := tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE metrics (a)")
    with pytest.raises(InputError, match=r"other\.db is an SQLite database of neither"):
        read(path)
    with pytest.raises(InputError, match=r"cut\.db is a damaged database"):
        read(write(path.read_bytes()[:200], "cut.db"))


def test_mlflow_s_database_has_a_curve_for_each_dataset(written, curves):
    by_metric = curves(written("mlflow") / "datasets.db")
    assert by_metric == {"acc (train)": [(1, 9)], "acc (valid)": [(1, 7)]}
