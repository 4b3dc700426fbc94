"""Finding the logs in files, globs and trees of runs, and naming their runs."""

import glob
import os
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from archbook.errors import InputError
from archbook.logs import limits
from archbook.logs.formats import read_file
from archbook.logs.log import Log, NotALog, Options, column_key

PathLike = str | os.PathLike[str]


def read(
    path: PathLike | Iterable[PathLike],
    *,
    pattern: str | None = None,
    text: Collection[str] = (),
    decimal: str | None = None,
) -> list[Log]:
    options = Options(pattern, frozenset(map(column_key, text)), decimal)
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    files = [Path(f) for p in paths for f in ([p] if Path(p).exists() else sorted(glob.glob(str(p))))]
    if not files:
        raise InputError(f"{path} does not exist.")
    return [replace(log, run=file.stem) for file in files for log in read_file(file, options)]
