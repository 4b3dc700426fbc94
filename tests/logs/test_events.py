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

from archbook.errors import InputError
from archbook.logs import read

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
    assert log.table[["step", "loss", "variant", "width"]].to_numpy().tolist() == [
        [step, loss, "1.10", 512] for step, loss in ((1, 3), (2, 9), (2, 2))
    ]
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
    with pytest.raises(InputError, match="fails its checksum"):
        read(write(bytes(content), NAME))


def test_tensorflow_is_not_imported_even_where_it_is_installed(write, tmp_path):
    write("raise SystemExit('TensorFlow was imported')", "tensorflow.py")
    path = write(encoded(Event(summary=hparams_pb({"a": 1})), simple("loss", 1, 3)), NAME)
    script = f"from archbook.logs import read_logs; print(len(read_logs({str(path)!r})))"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("1\n", 0), done.stderr


def test_a_run_that_lightning_logged_twice_is_read_once(write, tmp_path, notes):
    write(encoded(simple("hp_metric", 0, -1), simple("loss", 1, 3)), NAME)
    write("epoch,loss,step\n0,3,1\n", "dense/metrics.csv")
    assert [(log.run, log.format) for log in read(tmp_path)] == [("dense", "lightning_csv")]
    assert "second copies" in notes(tmp_path)
