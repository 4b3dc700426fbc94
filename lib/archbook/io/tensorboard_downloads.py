"""Read the CSV and JSON files that TensorBoard's page offers for download."""

import re
from pathlib import Path
from typing import Any

from archbook.common.phrases import column_key
from archbook.io.log import Log, Options
from archbook.io.records import Records, is_list_of

_FILE_STEM = re.compile(r"(?:.*?_)??run[-_](?P<run>.*?)[-_,]tag[-_](?P<tag>.+?)(?: ?\(\d+\))?")
_MOST_POINTS = 1000


def is_download(log: Log) -> bool:
    return list(map(column_key, log.columns[:3])) == ["walltime", "step", "value"]


def read_if_json_download(rows: list[Any], path: Path, options: Options) -> Log | None:
    """Read a JSON list, if it holds only rows of three numbers. They were decoded as text."""
    if not rows or not all(is_list_of(row, str | None) and len(row) == 3 for row in rows):
        return None
    records = Records(path, ({"Wall time": time, "Step": step, "Value": value} for time, step, value in rows))
    return name_download(records.to_log("json", options), "tensorboard_json")


def name_download(log: Log, format: str) -> Log:
    """Name the run and the metric after the file, whose name alone has them."""
    log.format = format
    if match := _FILE_STEM.fullmatch(log.path.stem):
        if match["run"] != ".":
            log.run = match["run"]
        if match["tag"] not in log.table:
            log.table = log.table.rename(columns={log.columns[2]: match["tag"]})
    if len(log.table) == _MOST_POINTS:
        log.add_note(
            "TensorBoard keeps 1,000 points for a download, so this is a sample; the event file has all."
        )
    return log
