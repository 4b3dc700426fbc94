"""Event files, made by TensorBoard's own writer."""

import io
import subprocess
import sys

import numpy as np
import pytest
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from archbook.common.errors import InputError
from archbook.io import read

NAME = "dense/events.out.tfevents.1700000000.host"


def simple(tag, step, value):
    return Event(step=step, wall_time=1.7e9, summary={"value": [{"tag": tag, "simple_value": value}]})


def tensor(tag, proto, plugin=""):
    value = {"tag": tag, "tensor": proto, "metadata": {"plugin_data": {"plugin_name": plugin}}}
    return Event(summary={"value": [value]})


def encoded(*events):
    writer = RecordWriter(file := io.BytesIO())
    for event in (Event(file_version="brain.Event:2"), *events):
        writer.write(event.SerializeToString())
    return file.getvalue()


def test_every_one_of_12000_scalars_is_read(write, curves):
    path = write(encoded(*(simple("loss", step, step / 4) for step in range(12_000))), NAME)
    assert curves(path) == {"loss": [(step, step / 4) for step in range(12_000)]}


def test_scalars_of_any_type_are_read_and_other_tensors_are_named(write, curves, notes):
    kinds = ["float16", "float32", "float64", "int32", "int64", "uint8"]
    events = [tensor(kind, make_tensor_proto(np.array(3, kind)), "scalars") for kind in kinds]
    events += [
        tensor("packed", {"dtype": 1, "tensor_content": np.float32(3).tobytes()}),
        tensor("bfloat16", {"dtype": 14, "half_val": [0x4040]}),
        Event(summary=scalar_pb("summary", 3)),
        tensor("weights", make_tensor_proto(np.ones(4))),
        tensor("mesh", make_tensor_proto(np.ones(1)), "mesh"),
        tensor("mesh", make_tensor_proto(np.ones(1))),
    ]
    path = write(encoded(*events), NAME)
    assert curves(path) == {tag: [(0, 3)] for tag in [*kinds, "packed", "bfloat16", "summary"]}
    assert "not read: weights and mesh" in notes(path)


def test_the_files_of_a_folder_are_one_run_with_its_hyperparameters(write, tmp_path):
    settings = Event(summary=hparams_pb({"variant": "1.10", "width": 512}, start_time_secs=0))
    write(encoded(settings, simple("loss", 1, 3), simple("step", 1, 7), simple("loss", 2, 9)), NAME)
    write(encoded(simple("loss", 2, 2)), "dense/events.out.tfevents.1700000999.host")
    (log,) = read(tmp_path)
    assert log.run == "dense"
    assert log.table[["step", "loss"]].to_numpy().tolist() == [[1, 3], [2, 9], [2, 2]]
    assert log.constants == {"variant": "1.10", "width": 512}
    assert log.table["step (metric)"].dropna().tolist() == [7]


def test_a_file_cut_at_any_byte_keeps_its_whole_records(write):
    first, both = encoded(simple("loss", 1, 3)), encoded(simple("loss", 1, 3), simple("loss", 2, 2))
    for content in [*(both[:end] for end in range(len(first) + 1, len(both), 3)), first + bytes(100)]:
        (log,) = read(write(content, NAME))
        assert log.table["loss"].tolist() == [3]
        assert log.notes[0].kind == "dropped"


def test_a_flipped_bit_is_refused(write):
    content = bytearray(encoded(simple("loss", 1, 3)))
    content[-6] ^= 1
    with pytest.raises(InputError, match="is damaged at byte 31"):
        read(write(bytes(content), NAME))


def test_tensorflow_is_not_imported_even_where_it_is_installed(write, tmp_path):
    write("raise SystemExit('TensorFlow was imported')", "tensorflow.py")
    path = write(encoded(Event(summary=hparams_pb({"a": 1})), simple("loss", 1, 3)), NAME)
    script = f"from archbook.io import read_logs; print(len(read_logs({str(path)!r})))"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("1\n", 0), done.stderr


def test_a_run_that_lightning_logged_twice_is_read_once(write, tmp_path, notes):
    write(encoded(simple("hp_metric", 0, -1), simple("loss", 1, 3)), NAME)
    write("epoch,loss,step\n0,3,1\n", "dense/metrics.csv")
    assert [(log.run, log.format) for log in read(tmp_path)] == [("dense", "lightning_csv")]
    assert "second copies" in notes(tmp_path)


@pytest.mark.parametrize("folder", ["Top_k_{}", "Top/k/{}"], ids=["PyTorch", "tensorboardX"])
def test_the_folders_of_add_scalars_are_metrics_of_one_run(write, tmp_path, points, folder):
    for run in "ab":
        write(encoded(), f"{run}/events.out.tfevents.1")
        for key in (1, 5):
            write(encoded(simple("Top/k", 7, key)), f"{run}/{folder.format(key)}/events.out.tfevents.1")
    assert points(tmp_path) == [(run, f"Top/k/{key}", 7, key) for run in "ab" for key in (1, 5)]
    assert len(read(tmp_path / "a")) == 2  # where there is no other run, the keys may be what is compared


def test_runs_that_are_named_after_their_only_tag_stay_apart(write, tmp_path):
    for run in ("a/reward_s1", "a/reward_s2", "b/reward_s1"):
        write(encoded(simple("reward", 1, 3)), f"{run}/events.out.tfevents.1")
    assert [log.metrics for log in read(tmp_path)] == [{"reward"}] * 3


def test_keras_s_splits_name_the_metrics_even_of_a_run_that_has_only_one(write, tmp_path, points):
    for value, folder in enumerate(["a/train", "a/validation", "b/train"]):
        write(encoded(simple("epoch_loss", 1, value)), f"{folder}/events.out.tfevents.1")
    write("lr: 0.5", "a/config.yaml")
    assert points(tmp_path) == [
        ("a", "train/epoch_loss", 1, 0),
        ("a", "validation/epoch_loss", 1, 1),
        ("b", "train/epoch_loss", 1, 2),
    ]
    assert [log.constants for log in read(tmp_path)] == [{"lr": 0.5}, {}]


@pytest.mark.parametrize(
    ("logged", "kept"),
    [
        ("lr/pg0@1 metrics/mAP@1 lr/pg0@2 metrics/mAP@2 metrics/mAP@2", [1, 3]),
        ("lr/pg0@1 metrics/mAP@1 lr/pg0@2 metrics/mAP@2 metrics/mAP@3", [1, 3]),
        ("lr/pg0@1 metrics/mAP@1 lr/pg0@2 metrics/mAP@2", [1, 3]),
        ("train/loss@1 eval/loss@1 train/train_runtime@2 eval/loss@2", [1]),
        ("train/loss@1 train/train_runtime@2 eval/loss@2", [2]),  # its only evaluation
        ("eval/loss@1 train/train_runtime@1 train/loss@2 eval/loss@2", [0, 3]),  # training went on
    ],
)
def test_a_score_of_the_best_weights_is_no_point_of_the_curve(write, logged, kept):
    pairs = [item.split("@") for item in logged.split()]
    events = [simple(tag, int(step), value) for value, (tag, step) in enumerate(pairs)]
    (log,) = read(write(encoded(*events), NAME))
    table = log.table if log.void is None else log.table[~log.void]
    assert table[pairs[-1][0]].dropna().tolist() == kept


def test_scores_in_a_folder_of_their_own_are_not_taken_for_those_of_the_best_weights(write, tmp_path):
    for split, tag in (("train", "lr/pg0"), ("val", "metrics/acc")):
        write(encoded(*(simple(tag, step, step) for step in range(3))), f"a/{split}/events.out.tfevents.1")
    (log,) = read(tmp_path)
    assert (log.void, log.table["metrics/acc"].dropna().tolist()) == (None, [0, 1, 2])


def test_a_run_that_lightning_logged_twice_in_a_trial_s_folder_is_read_once(write, tmp_path):
    write(encoded(simple("loss", 1, 3)), NAME)
    write("epoch,loss,step\n0,3,1\n", "dense/metrics.csv")
    write('{"training_iteration": 1, "time_this_iter_s": 2, "acc": 0.5}', "dense/result.json")
    assert [log.format for log in read(tmp_path)] == ["lightning_csv", "ray_tune"]
