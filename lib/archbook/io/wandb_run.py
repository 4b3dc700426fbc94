"""Read a run in a local `wandb/` folder, from the `run-ID.wandb` file that `wandb sync` would upload.

The file is a LevelDB log of protocol buffers. The wandb package has no reader for it in Python, so the few
fields that matter are declared here; the tests hold them to what that package writes.
"""

import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from archbook.common.notes import Notes
from archbook.io.history import History
from archbook.io.log import (
    Log,
    NotALog,
    Options,
    State,
    cut_short_note,
    damaged_record_error,
    reading_progress,
)
from archbook.io.records import JSON_DECODER, Record
from archbook.io.settings import flat_settings

MAGIC = b":W&B"
_FILE_HEADER_BYTES = 7
_BLOCK_BYTES = 2**15
_CHUNK = struct.Struct("<IHB")  # checksum, length, kind
_WHOLE_RECORD, _LAST_PART = 1, 4  # two of the kinds of chunk
_TYPED_FIELDS = ("boolean", "integer", "number", "text", "json")
# From wandb_internal.proto: each field's number and type, where [] marks a repeated one.
_MESSAGES = {
    "Item": "1 key string, 2 nested_key string[], 3 latest_from_history bool, 16 value_json string",
    "Value": "1 key string, 2 nested_key string[], 16 value_json string, "
    "4 boolean bool, 5 integer sint64, 6 number double, 7 text string, 8 json string",
    "Row": "1 item Value[]",
    "Changes": "1 update Item[], 2 remove Item[]",
    "Run": "1 run_id string, 3 project string, 4 config Changes, 6 run_group string, 7 job_type string, "
    "8 display_name string, 24 resume bool",
    "Exit": "1 exit_code int32, 3 not_complete bool",
    "Metric": "1 name string, 2 glob_name string, 4 step_metric string",
    "Record": "2 history Row, 3 summary Changes, 5 config Changes, "
    "12 metric Metric, 17 run Run, 18 exit Exit",
}


def find_run_file(folder: Path) -> Path | None:
    """Return a run's `.wandb` file, if this is a run's folder."""
    if not (folder / "logs").is_dir() and not (folder / "files").is_dir():
        return None
    files = list(folder.glob("run-*.wandb"))
    return files[0] if len(files) == 1 else None


def is_debug_log(path: Path) -> bool:
    if not re.fullmatch(r"debug(-[\w.-]+)?\.log", path.name):
        return False
    return path.parent.name == "wandb" or find_run_file(path.resolve().parent.parent) is not None


def read_runs(paths: Sequence[Path], options: Options) -> list[Log]:
    """Read the files of one run id, which has a folder for each time that it was resumed.

    Different projects may use one id, and those are different runs.
    """
    oldest_first = sorted(paths, key=lambda path: path.parent.name.split("run-")[-1])
    runs: dict[str, _Run] = {}
    for path in oldest_first:
        run = None
        notes: Notes = []
        for record in _records(path, notes):
            if run is None and record.HasField("run"):
                run = runs.setdefault(record.run.project, _Run(path, record.run.run_id))
                run.start_file(path, record.run.resume)
            if run:
                run.read(record)
        if run:
            run.records.notes += notes
    logs = [run.finish(options) for run in runs.values() if run.records.rows or run.summary]
    if not logs:
        raise NotALog(f"{oldest_first[0]} is a run that logged no metrics.")
    return logs


class _Run(History):
    """What the records have said of a run so far."""

    def __init__(self, path: Path, run_id: str) -> None:
        super().__init__(path)
        self.id = run_id
        self.name = ""
        self.state: State = "running"
        self.files: list[Path] = []
        self.config: Record = {}
        self.last_step = -1
        self.step_offset = 0
        """What to add to each step. Offline, a resumed run does not know its last step, and counts from 0."""

    def start_file(self, path: Path, resumes: bool) -> None:
        self.files.append(path)
        self.state = "running"
        self.step_offset = self.last_step + 1 if resumes else 0

    def read(self, record: Any) -> None:
        if record.HasField("history"):
            self._add_row(_assign_items({}, record.history.item))
        elif record.HasField("summary"):
            by_hand = [item for item in record.summary.update if not item.latest_from_history]
            self.update_summary(_assign_items({}, by_hand))
        elif record.HasField("config"):
            _assign_items(self.config, record.config.update)
            for item in record.config.remove:
                self.config.pop(item.key, None)
        elif record.HasField("run"):
            self._describe(record.run)
        elif record.metric.step_metric:
            self.axes[record.metric.name or record.metric.glob_name] = record.metric.step_metric
        elif record.HasField("exit") and not record.exit.not_complete:
            self.state = "failed" if record.exit.exit_code else "finished"

    def finish(self, options: Options) -> Log:
        log = self.to_log("wandb_run", options)
        log.files = tuple(self.files)
        log.run = self.name
        log.id = self.id
        log.state = self.state
        self.config.pop("_wandb", None)
        log.settings = flat_settings(self.config, log.path)
        if self.state == "failed":
            log.add_note("W&B marks the run as failed.")
        elif self.state == "running":
            log.add_note("The run is going on, or was killed.")
        return log

    def _describe(self, run: Any) -> None:
        self.name = run.display_name or self.name
        labels = {"group": run.run_group, "job_type": run.job_type}
        self.config = {name: text for name, text in labels.items() if text} | self.config
        _assign_items(self.config, run.config.update)

    def _add_row(self, row: Record) -> None:
        if str(row.get("_step")).isdigit():
            step = int(row["_step"])
            if step + self.step_offset != self.last_step + 1:  # a step that the user gave stands as it is
                self.step_offset = 0
            self.last_step = step + self.step_offset
            row["_step"] = str(self.last_step)
        self.add(row)


def _assign_items(target: Record, items: Sequence[Any]) -> Record:
    """Put each item's value under its key, which may be nested, and return the `target`."""
    for item in items:
        *parents, name = item.nested_key or [item.key]
        node = target
        for key in parents:
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node = node[key]
        node[name] = _item_value(item)
    return target


def _item_value(item: Any) -> Any:
    """Return a value that was encoded as JSON, or in a field of its type. A number is left as text."""
    if text := item.value_json or getattr(item, "json", ""):
        return text if text[0].isdigit() else JSON_DECODER.decode(text)
    for descriptor, value in item.ListFields():
        if descriptor.name in _TYPED_FIELDS:
            return value if isinstance(value, bool) else str(value)
    return None


def _records(path: Path, notes: Notes) -> Iterator[Any]:
    """Yield each whole record. The file has blocks of 32 KiB, and a record has a chunk in each it spans."""
    from google.protobuf.message import DecodeError

    size, parse = path.stat().st_size, _record_class().FromString
    chunks: list[bytes] = []
    with path.open("rb") as file, reading_progress(path.name, size) as progress:
        offset = record_start = len(file.read(_FILE_HEADER_BYTES))
        while any(header := file.read(_CHUNK.size)) and len(header) == _CHUNK.size:
            checksum, length, kind = _CHUNK.unpack(header)
            chunk = file.read(length)
            if len(chunk) < length:
                break
            if checksum != zlib.crc32(bytes([kind]) + chunk):
                raise damaged_record_error(path, record_start)
            chunks.append(chunk)
            offset += _CHUNK.size + length
            left_in_block = -offset % _BLOCK_BYTES
            if left_in_block < _CHUNK.size:  # too little for another chunk, so it is padding
                offset += len(file.read(left_in_block))
            if kind in (_WHOLE_RECORD, _LAST_PART):
                try:
                    record = parse(b"".join(chunks))
                except DecodeError:
                    raise damaged_record_error(path, record_start) from None
                yield record
                progress.advance(offset - record_start)
                chunks, record_start = [], offset
        if not any(header) and any(file.read(2**20)):  # a crash can leave zeros, but only at the end
            raise damaged_record_error(path, record_start)
    if record_start < size:
        notes.append(cut_short_note(f"record of {path.name}"))


@cache
def _record_class() -> Any:
    """Build the protocol buffer's class for a record, from `_MESSAGES`."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field_proto = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="wandb.proto")
    for message_name, fields in _MESSAGES.items():
        message = schema.message_type.add(name=message_name)
        for number, name, kind in map(str.split, fields.split(", ")):
            label = field_proto.LABEL_REPEATED if kind.endswith("[]") else field_proto.LABEL_OPTIONAL
            declared = message.field.add(name=name, number=int(number), label=label)
            kind = kind.removesuffix("[]")
            if kind in _MESSAGES:
                declared.type_name = kind
            else:
                declared.type = getattr(field_proto, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Record"))
