"""Telling a file's format from its content, and handing it to its reader."""

from pathlib import Path

from archbook.logs.delimited import find_delimiter, read_delimited
from archbook.logs.log import Log, NotALog, Options
from archbook.logs.source import Source
from archbook.logs.stored import read_parquet
from archbook.logs.tables import log_from_grid, widen_if_long


def read_file(path: Path, options: Options) -> list[Log]:
    source = Source.open(path)
    if source.head.startswith(b"PAR1"):
        return [widen_if_long(log_from_grid(read_parquet(path, options), "parquet", path, options), options)]
    if delimiter := find_delimiter(source):
        grid = read_delimited(source, delimiter, options)
        return [widen_if_long(log_from_grid(grid, "csv", path, options), options)]
    raise NotALog(f"{path} is in no format that archbook knows.")
