"""Read every scalar in TensorBoard's event files, with TensorBoard's own message classes.

TensorBoard's loaders are not used, as they import TensorFlow where it is installed and check each
checksum in pure Python. A record is: length (8 bytes), its checksum (4), an Event, its checksum (4).
"""

import struct
import sys
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.common.notes import Notes
from archbook.common.phrases import counted, listed
from archbook.io.log import Log, cut_short_note, damaged_record_error, reading_progress
from archbook.io.numbers import as_floats
from archbook.io.points import VOID, concat_points, log_from_points, points_frame

_HEADER = struct.Struct("<QI")
_FRAME_BYTES = 16  # the length and the two checksums
_SETTINGS_TAG = "_hparams_/session_start_info"
_SCALAR_PLUGINS = ("scalars", "")
# TensorFlow's DataType numbers: the field that holds a value, and its type where it is packed in bytes.
_TENSOR_TYPES = {
    1: ("float_val", "<f"),
    2: ("double_val", "<d"),
    3: ("int_val", "<i"),
    4: ("int_val", "B"),
    5: ("int_val", "<h"),
    6: ("int_val", "b"),
    9: ("int64_val", "<q"),
    10: ("bool_val", "?"),
    14: ("half_val", "<H"),
    19: ("half_val", "<H"),
    22: ("uint32_val", "<I"),
    23: ("uint64_val", "<Q"),
}
_BFLOAT16, _FLOAT16 = 14, 19


def is_events(head: bytes) -> bool:
    """Whether a file starts with a length and its checksum."""
    return len(head) >= _HEADER.size and _HEADER.unpack_from(head)[1] == _checksum(head[:8])


def read_folder(paths: Sequence[Path]) -> list[Log]:
    """Read a folder's event files as one run, since a restart opens a new file.

    Files that were written at the same time are different runs.
    """
    runs: list[list[_EventFile]] = []
    for file in map(_EventFile, paths):
        for run in runs:
            if not any(file.overlaps(other) for other in run):
                run.append(file)
                break
        else:
            runs.append([file])
    return list(map(_to_log, runs))


class _EventFile:
    """The scalars and the settings of one file."""

    def __init__(self, path: Path) -> None:
        from google.protobuf.message import DecodeError
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog

        self.path = path
        self.notes: Notes = []
        self.settings: dict[str, str] = {}
        self.other_tags: dict[str, None] = {}
        self.restarts: list[tuple[int, float]] = []
        """For each restart, the number of points before it and the step that it starts from."""
        self._plugins: dict[str, str] = {}
        tags: list[str] = []
        numbers = array("d")
        for record in _records(path, self.notes):
            try:
                event = Event.FromString(record)
            except DecodeError:
                raise InputError(f"{path} holds TFRecords, but not TensorBoard's events.") from None
            if event.session_log.status == SessionLog.START:
                self.restarts.append((len(tags), event.step))
            for summary in event.summary.value:
                value = self._read_summary(summary)
                if value is not None:
                    tags.append(sys.intern(summary.tag))
                    numbers.extend((event.step, event.wall_time, value))
        self.points = points_frame(tags, numbers)

    @cached_property
    def spans(self) -> pd.DataFrame:
        """The first and the last step and time of each metric."""
        return self.points.groupby("metric", observed=True)[["step", "wall_time"]].agg(["min", "max"])

    def overlaps(self, other: "_EventFile") -> bool:
        """Whether the two files' spans of some metric overlap in both time and steps."""
        first, second = self.spans.align(other.spans, join="inner", axis=0)

        def shared_length(axis: str) -> np.ndarray:
            start = np.maximum(first[axis, "min"], second[axis, "min"])
            return np.minimum(first[axis, "max"], second[axis, "max"]) - start

        return any((shared_length("step") >= 0) & (shared_length("wall_time") > 0))

    def _read_summary(self, summary: Any) -> float | None:
        """Return the value, if it is a scalar in either encoding. Otherwise keep the settings, or the tag."""
        if summary.WhichOneof("value") == "simple_value":
            return summary.simple_value
        tag, plugin_data = summary.tag, summary.metadata.plugin_data
        if tag == _SETTINGS_TAG:
            self.settings |= _hyperparameters(plugin_data.content)
            return None
        plugin = self._plugins.setdefault(tag, plugin_data.plugin_name)  # it may be named only the first time
        value = _scalar(summary.tensor) if plugin in _SCALAR_PLUGINS else None
        if value is None and not tag.startswith("_hparams_"):
            self.other_tags[tag] = None
        return value


def _to_log(files: list[_EventFile]) -> Log:
    """Make one run of some files, one after another."""
    points = concat_points([file.points for file in files])
    steps = as_floats(points["step"])
    purged = np.zeros(len(points), bool)
    first_row = 0
    for file in files:
        # As in TensorBoard, a restart purges what was logged before it at its step or later.
        for count, step in file.restarts:
            end = first_row + count
            purged[:end] |= steps[:end] >= step
        first_row += len(file.points)

    notes = [note for file in files for note in file.notes]
    if skipped := {tag: None for file in files for tag in file.other_tags}:
        notes.append(f"{counted(len(skipped), 'tag')} of non-scalars, not read: {listed(skipped, 5)}.")
    if purged.any():
        notes.append(f"A restart purged {counted(purged.sum(), 'value')}, which are no points of a curve.")
    points[VOID] = purged
    log = log_from_points("tensorboard_events", [file.path for file in files], points, notes)
    for file in files:
        log.settings |= file.settings
    return log


def _records(path: Path, notes: Notes) -> Iterator[bytes]:
    """Yield each whole record, with its checksums verified."""
    size = path.stat().st_size
    offset = 0
    with path.open("rb") as file, reading_progress(path.name, size) as progress:
        while len(header := file.read(_HEADER.size)) == _HEADER.size:
            length, expected = _HEADER.unpack(header)
            if expected != _checksum(header[:8]):
                if not any(header) and not any(file.read(2**20)):  # a crash can leave zeros
                    break
                raise damaged_record_error(path, offset)
            if offset + length + _FRAME_BYTES > size:
                break
            record = file.read(length)
            if int.from_bytes(file.read(4), "little") != _checksum(record):
                raise damaged_record_error(path, offset)
            yield record
            offset += length + _FRAME_BYTES
            progress.advance(length + _FRAME_BYTES)
    if offset < size:
        notes.append(cut_short_note(f"record of {path.name}"))


def _checksum(data: bytes) -> int:
    """Return the masked CRC-32C that TFRecords use."""
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _scalar(tensor: Any) -> float | None:
    """Return the value of a tensor that holds one number, and None for any other."""
    if tensor.dtype not in _TENSOR_TYPES or any(axis.size != 1 for axis in tensor.tensor_shape.dim):
        return None
    field, packed = _TENSOR_TYPES[tensor.dtype]
    content = tensor.tensor_content
    if len(content) not in (0, struct.calcsize(packed)):
        return None
    value = struct.unpack(packed, content)[0] if content else next(iter(getattr(tensor, field)), 0)
    if tensor.dtype == _FLOAT16:
        return np.uint16(value).view(np.float16).item()
    if tensor.dtype == _BFLOAT16:
        return np.uint32(value << 16).view(np.float32).item()
    return value


def _hyperparameters(content: bytes) -> dict[str, str]:
    from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

    hparams = HParamsPluginData.FromString(content).session_start_info.hparams
    settings = {}
    for name, value in sorted(hparams.items()):
        kind = value.WhichOneof("kind")
        if kind == "number_value":
            settings[name] = str(value.number_value).removesuffix(".0")
        elif kind in ("string_value", "bool_value"):
            settings[name] = str(getattr(value, kind))
    return settings
