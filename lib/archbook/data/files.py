"""Read the logs that a dataset's keys name, and hide what is private in them.

Nothing else in `archbook.data` sees a log as it is on disk.
"""

import glob
import hashlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from archbook.common.choices import AmbiguousInput
from archbook.common.errors import InputError
from archbook.common.phrases import column_key, quoted
from archbook.data.guess.patterns import suggest_patterns
from archbook.data.sheet import relative
from archbook.data.spec import DatasetSpec
from archbook.data.spec_privacy import conceal_spec, named_columns
from archbook.data.text import errors_at
from archbook.io import read, tidy
from archbook.io.column_types import Grid
from archbook.io.concealing import Concealer, masked_errors
from archbook.io.evaluations import with_documents
from archbook.io.formats import table_to_log
from archbook.io.log import Log, NotALog, Options, as_note
from archbook.io.naming import absolute

Key = tuple[str, ...]
"""Where a dataset.yml names some files, as in ("files",) or ("tables", "search", "runs_table")."""
FILES: Key = ("files",)
NORMALIZE: Key = ("normalize",)

_Read = tuple[list[Log], dict[Path, str]]
"""The logs under one key, before anything is concealed, and the short path of each file."""
_ABOVE_BOOK = "../" * 4  # from data/STUDY/NAME
_FRAME = "the DataFrame"


@dataclass(frozen=True)
class ReadOptions:
    """Which files one key names, and how they are read."""

    entries: tuple[str, ...]
    """Files, folders or globs."""
    pattern: str | None = None
    decimal: str | None = None
    samples: bool = False
    """Whether scores on single problems are wanted."""
    text: frozenset[str] = field(default=frozenset(), compare=False)
    """The columns that stay text. Trying another reading does not read the files again for these."""


@dataclass(frozen=True)
class Contents:
    """What a dataset was made from, with everything private replaced by a stand-in."""

    logs: Mapping[Key, list[Log]]
    paths: Mapping[Path, str]
    """Each file that was read, and its path as it is shown."""
    spec: DatasetSpec
    """The keys as they were given, with stand-ins for the private values that they name."""
    read_options: Mapping[Key, ReadOptions]
    concealer: Concealer


@dataclass
class Files:
    """Reads from a dataset's `folder`, or else from the paths or the `frame` that the user gave.

    It keeps what it has read, so that trying another reading is quick.
    """

    folder: Path | None = None
    frame: pd.DataFrame | None = None
    _cache: dict[ReadOptions, _Read] = field(default_factory=dict)
    _digests: dict[Path, str] = field(default_factory=dict)

    @property
    def rows_read(self) -> int:
        return sum(len(log.table) for logs, _ in self._cache.values() for log in logs)

    def read(self, spec: DatasetSpec, options: Mapping[Key, ReadOptions]) -> Contents:
        """The logs under each key, concealed alike, so that equal secrets get equal stand-ins."""
        # A runs table or a file of ranges may lie in the folder of the logs, and is none of them.
        side_files = [of_key.entries[0] for key, of_key in options.items() if key[-1] != "files"]
        labels = {name for of_key in options.values() for name in of_key.text}
        concealer = Concealer(labels, named_columns(spec), spec.baseline)
        logs, paths = {}, {}
        for key, of_key in options.items():
            if of_key not in self._cache:
                is_of_main_table = key in (FILES, ("runs_table",))
                naming_the_key = nullcontext() if is_of_main_table else errors_at(".".join(key[:2]))
                with naming_the_key:
                    self._cache[of_key] = self._read_key(key, of_key, side_files)
            raw_logs, short_paths = self._cache[of_key]
            logs[key] = concealer.logs(raw_logs)
            paths.update(short_paths)
        for file, path in paths.items():
            paths[file] = concealer.text(path)
            concealer.shown["file"][relative(file, self.folder or Path())] = paths[file]
        return Contents(logs, paths, conceal_spec(spec, concealer), options, concealer)

    def digest(self, file: Path) -> str:
        """A file's SHA-256."""
        if file not in self._digests:
            with file.open("rb") as stream:
                self._digests[file] = hashlib.file_digest(stream, "sha256").hexdigest()
        return self._digests[file]

    def _read_key(self, key: Key, options: ReadOptions, side_files: Sequence[str]) -> _Read:
        if key == FILES and self.frame is not None:
            return [_frame_as_log(self.frame, options)], {}
        if not options.entries:
            raise InputError("No files are named. List them as in files: [runs.csv].")
        root = self.folder or Path()
        paths = [_locate(entry, root) for entry in options.entries]
        try:
            stored, logs = read_files(paths, options)
        except NotALog as error:
            if key == FILES and not options.pattern:
                raise AmbiguousInput(str(error), suggest_patterns(error.files)) from None
            raise
        if side_files and key[-1] == "files":
            skipped = {Path(_locate(entry, root)).resolve() for entry in side_files}
            stored = [file for file in stored if file.resolve() not in skipped]
            logs = [log for log in logs if skipped.isdisjoint(file.resolve() for file in log.files)]
        if not logs and not stored:
            raise InputError(f"There are no logs in {quoted(options.entries)}, apart from the runs table.")

        return _with_short_paths(stored, logs, paths, self.folder)


def read_files(paths: Sequence[str], options: ReadOptions) -> tuple[list[Path], list[Log]]:
    """Returns the tables among the paths that a book has stored, unread, and the logs of all the others."""
    stored = [Path(path) for path in paths if tidy.is_stored(Path(path))]
    others = [path for path in paths if Path(path) not in stored]
    if not others:
        return stored, []
    with masked_errors():
        logs = read(
            others,
            pattern=options.pattern,
            text=options.text,
            decimal=options.decimal,
            samples=options.samples,
        )
        if options.samples:
            logs = with_documents(logs)
    # A folder or a glob may hold stored tables too.
    stored += [log.files[0] for log in logs if tidy.is_stored(log.files[0])]
    stored_files = {*stored, *map(tidy.index_file_of, stored)}
    return list(dict.fromkeys(stored)), [log for log in logs if log.files[0] not in stored_files]


def path_shortener(
    paths: Sequence[str], files: Sequence[Path], folder: Path | None = None
) -> Callable[[Path], str]:
    """A function that shows a file from the folder of the runs, as the folders above that are private.

    For a dataset's `folder`, a file of the same book is shown as dataset.yml names it.
    """
    top = _top_folder(paths, files)

    def shorten(file: Path) -> str:
        if folder is None:
            return relative(file, top)
        path = relative(file, folder)
        if f"{path}/".startswith(_ABOVE_BOOK):
            return f"…/{relative(file, top)}"
        return path

    return shorten


def shorten_paths(log: Log, paths: Sequence[str], shorten: Callable[[Path], str]) -> Log:
    """Shorten a log's files, and those that its notes name by the `paths` that were given."""
    notes = list(map(as_note, log.notes))
    if notes:
        folders = {_enclosing_folder(Path(path).expanduser()) for path in paths} - {Path()}
        for folder in sorted(folders, key=lambda folder: len(folder.parts), reverse=True):
            long = re.compile(rf"(?<![\w./-]){re.escape(str(folder))}/")
            short = f"{shorten(folder)}/".removeprefix("./").replace("\\", r"\\")
            notes = [replace(note, text=long.sub(short, note.text)) for note in notes]
    files = tuple(Path(shorten(file)) for file in log.files)
    return replace(log, files=files, gathered_in=None, notes=tuple(notes))


def _with_short_paths(stored: list[Path], logs: list[Log], paths: list[str], folder: Path | None) -> _Read:
    """The logs of the `stored` tables and the others, and the path to show for each of their files."""
    files = [*stored, *map(tidy.index_file_of, stored), *(file for log in logs for file in log.files)]
    shorten = path_shortener(paths, files, folder)
    stored_logs = [log for file in stored for log in tidy.read_stored(file)]
    logs = [shorten_paths(log, paths, shorten) for log in logs]
    return stored_logs + logs, {absolute(file): shorten(file) for file in files}


def _top_folder(paths: Sequence[str], files: Sequence[Path]) -> Path:
    """Where the shown paths start: at the files' common folder, or above it if its name matters."""
    given = [absolute(Path(path).expanduser()) for path in paths]
    parents = {absolute(file).parent for file in files}
    common = Path(os.path.commonpath([*map(_enclosing_folder, given), *parents]))
    if common == Path.cwd() or common.parent.name in ("home", "Users"):
        return common
    is_folder_of_runs = parents != {common} or any(path.is_dir() for path in given)
    if is_folder_of_runs or common.parent == Path.cwd():
        return common.parent
    return common


def _locate(entry: str, root: Path) -> str:
    """The entry under the root. Only the entry can be a glob: the root's own name may hold brackets."""
    path = Path(entry).expanduser()
    if glob.has_magic(entry) and not os.path.lexists(root / path):
        root = Path(glob.escape(str(root)))
    return str(root / path)


def _enclosing_folder(path: Path) -> Path:
    """The deepest folder that holds all that a file, a folder or a glob names."""
    return next(folder for folder in (path, *path.parents) if os.path.isdir(folder))  # noqa: PTH112


def _frame_as_log(frame: pd.DataFrame, options: ReadOptions) -> Log:
    """Read a DataFrame by the same rules as a file. A named index counts as columns."""
    has_named_index = any(name is not None for name in frame.index.names)
    if has_named_index and set(frame.index.names).isdisjoint(frame.columns):
        frame = frame.reset_index()
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        twice = quoted(frame.columns[frame.columns.duplicated()])
        raise InputError(f"The DataFrame has two columns called {twice}.")
    grid = Grid({str(name): pa.chunked_array([_to_arrow(column)]) for name, column in frame.items()})
    as_text = Options(text=frozenset(map(column_key, options.text)), decimal=options.decimal)
    return replace(table_to_log(grid, "frame", Path(_FRAME), as_text), files=(), run=_FRAME)


def _to_arrow(column: pd.Series) -> pa.Array:
    """Only pandas' NA is a blank. A NaN is a logged value, as after a run diverges."""
    if pd.api.types.is_numeric_dtype(column):
        is_nullable = isinstance(column.dtype, pd.api.extensions.ExtensionDtype)
        return pa.array(column.to_numpy(float, na_value=np.nan), mask=column.isna().to_numpy() & is_nullable)
    if column.dtype == object:
        column = column.map(str, na_action="ignore")
    codes, values = pd.factorize(column)
    return pa.array(list(map(str, values)), pa.large_string()).take(pa.array(codes, mask=codes < 0))
