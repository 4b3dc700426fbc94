"""Read JSON and JSON Lines: records in any layout, and the documents that particular tools write."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from archbook.common.errors import InputError
from archbook.common.notes import Note
from archbook.io import digitizer, harness, ray_tune, tensorboard_downloads, trainer
from archbook.io.lists import POSITION, describe_expanded, expand_lists
from archbook.io.log import Log, NotALog, Options, cut_short_note
from archbook.io.records import JSON_DECODER, Record, Records, flatten, is_list_of
from archbook.io.rows import name_lines
from archbook.io.source import Source

_DOCUMENT_START = re.compile(r'(?:(?://|```).*\n)?\s*(?:\{\s*["}]|\[\s*[\[{\]])')
_RECORD_LINE = re.compile(r'[ \t]*\{\s*".*\}[ \t,]*$')
_NOT_A_SPACE = re.compile(r"\S")


def is_json(source: Source) -> bool:
    return _DOCUMENT_START.match(source.sample) is not None or _is_json_lines(source)


def read_json(source: Source, options: Options) -> Log:
    records = Records(source.path)
    if harness.is_samples(source):
        return harness.read_samples(_parse_lines(source, records), records, options)
    if not _is_json_lines(source):
        return _read_document(_parse_document(source), source.path, options)
    outer_keys: set[str] = set()
    for record in _parse_lines(source, records):
        for row in expand_lists(record, outer_keys):
            records.add(ray_tune.restore_nans(row))
    log = records.to_log("jsonl", options)
    return describe_expanded(log, outer_keys) if outer_keys else log


def _is_json_lines(source: Source) -> bool:
    lines = [line for line in source.sample.splitlines()[:200] if line.strip()]
    if len(lines) < 2 or re.match(r"\[\s*(\{|$)|\{\s*$", lines[0].strip()):  # one document on many lines
        return False
    return sum(_RECORD_LINE.match(line) is not None for line in lines) >= len(lines) / 2


def _parse_lines(source: Source, records: Records) -> Iterator[Record]:
    """Yield the object on each line, for the caller to add to `records`, where broken lines are noted."""
    broken_lines = []
    for number, line in enumerate(source.lines(), 1):
        text = line.strip(", \t\n")
        if not text:
            continue
        try:
            record = JSON_DECODER.decode(text)
        except ValueError:
            record = None
        if isinstance(record, dict):
            yield record
        elif line.endswith(("\n", "}")):
            broken_lines.append(number)
        else:
            records.notes.append(cut_short_note())
    if broken_lines:
        lines = name_lines(broken_lines)
        if len(broken_lines) > records.rows:
            raise InputError(f"{source.path} is not JSON Lines at {lines}. Write one object a line.")
        records.notes.append(Note("dropped", f"What is not a whole JSON object is left out: {lines}."))


def _parse_document(source: Source) -> Any:
    """Parse the whole file. Several documents, one after another, are read as a list of them."""
    text = source.document()
    documents, end = [], 0
    try:
        while start := _NOT_A_SPACE.search(text, end):
            document, end = JSON_DECODER.raw_decode(text, start.start())
            documents.append(document)
    except json.JSONDecodeError as error:
        if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
            advice = "The file is cut short: copy it again."
        else:
            advice = "Look for a comment, a code fence or a stray comma."
        place = f"{source.path}, line {error.lineno}, column {error.colno}"
        raise InputError(f"{place} is not valid JSON ({error.msg}). {advice}") from None
    return documents[0] if len(documents) == 1 else documents


def _read_document(document: Any, path: Path, options: Options) -> Log:
    if isinstance(document, list):
        if download := tensorboard_downloads.read_if_json_download(document, path, options):
            return download
    elif isinstance(document.get("log_history"), list):
        return trainer.read_state(document, path, options)
    elif harness.is_results(document):
        return harness.read_results(document, path, options)
    elif "datasetColl" in document:
        return digitizer.read_project(document["datasetColl"], path)

    outer_keys: set[str] = set()
    records = Records(path, _document_rows(document, path, outer_keys))
    if not records.rows:
        raise NotALog(f"{path} holds no records.")
    return describe_expanded(records.to_log("json", options), outer_keys)


def _document_rows(document: Any, path: Path, outer_keys: set[str]) -> Iterator[Record]:
    """Yield a document's rows, whatever its layout. `outer_keys` is as in `expand_lists`."""
    if isinstance(document, list):
        if document and not is_list_of(document, dict):
            raise NotALog(f"{path} is a list, but not of objects, so its values have no names.")
        for record in document:
            yield from expand_lists(record, outer_keys)
    elif is_list_of(document.get("columns"), str) and is_list_of(document.get("data"), list):
        for cells in document["data"]:  # pandas' orient="split"
            yield flatten(dict(zip(document["columns"], cells, strict=False)))
    elif document and all(map(_is_keyed_by_numbers, document.values())):
        # pandas' orient="columns": {"loss": {"0": 3.5, "1": 2.5}}
        for index in dict.fromkeys(chain(*document.values())):
            yield {POSITION: index} | flatten({name: column.get(index) for name, column in document.items()})
    elif _is_keyed_by_run_or_step(document):  # {"dense": {...}, "moba": {...}} or {"10": {...}, "20": {...}}
        key_column = POSITION if _is_keyed_by_numbers(document) else "run"
        for key, value in document.items():
            if isinstance(value, list):
                rows = _document_rows(value, path, outer_keys)
            else:
                rows = expand_lists(value, outer_keys, any_name=True)
            for row in rows:
                yield {key_column: key} | row
    else:
        yield from expand_lists(document, outer_keys, any_name=True)


def _is_keyed_by_run_or_step(document: Record) -> bool:
    """Whether each value is a record or a list of them, under a number or with the same keys as the rest."""
    records = [value[0] if isinstance(value, list) and value else value for value in document.values()]
    if len(records) < 2 or not is_list_of(records, dict):
        return False
    return _is_keyed_by_numbers(document) or all(record.keys() == records[0].keys() for record in records)


def _is_keyed_by_numbers(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(map(str.isdigit, value))
