"""The three ways in: a dataset's folder, some files, or a DataFrame."""

import glob
import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from archbook.errors import InputError
from archbook.logs import read
from archbook.logs.log import Log, placed
from archbook.logs.typed import METRIC_NAMES
from archbook.notes import Notes, worded
from archbook.phrases import column_key, listed, nearest, quoted
from archbook.runs.columns import LABEL_FIELD, Columns
from archbook.runs.dataset import MAIN, SEARCH, SEARCH_SCHEMA, Column, Dataset, InputFile, TableSchema
from archbook.runs.guessing import guess_columns, guess_run_names, settle_baseline
from archbook.runs.harness_scores import with_harness_scores
from archbook.runs.model import Runs
from archbook.runs.problems import with_own_stderr
from archbook.runs.run_names import with_name_fields, with_runs_table
from archbook.runs.scores import in_percent, settle_metric, unit_in_files
from archbook.runs.sheet import relative, shown_path, stack_logs
from archbook.runs.slices import measured_columns
from archbook.runs.spec import DatasetSpec, TableSpec
from archbook.runs.spec_file import SPEC_FILE, read_spec
from archbook.runs.tables import build_table
from archbook.runs.wording import composed, mend, with_notes

Schemas = Mapping[str, TableSchema]

_TABLE_FORMATS = ("csv", "xlsx", "parquet", "frame")
"""Where a blank cell is news. Other logs write each metric only when they have it."""


def load_folder(folder: str | Path, study: str, schemas: Schemas, spec: DatasetSpec | None = None) -> Dataset:
    """`spec` stands in for the folder's own settings, where flags have changed them."""
    folder = Path(folder)
    spec = spec or read_spec(folder / SPEC_FILE)
    try:
        dataset = _Loader(folder).load(study, schemas, spec)
    except InputError as error:
        raise InputError(f"{folder / SPEC_FILE}: {error}") from None
    inputs = (_fingerprint(folder / SPEC_FILE, folder), *dataset.inputs)
    return replace(dataset, name=folder.resolve().name, inputs=inputs)


def load_files(paths: Iterable[str | Path], study: str, schemas: Schemas, spec: DatasetSpec) -> Dataset:
    return _Loader(Path()).load(study, schemas, spec.model_copy(update={"files": list(map(str, paths))}))


def load_frame(frame: pd.DataFrame, study: str, schemas: Schemas, spec: DatasetSpec) -> Dataset:
    return _Loader(Path()).load(study, schemas, spec, _frame_as_log(frame))


def _located(entry: str, root: Path) -> str:
    """Only the entry can be a glob: the folder's own name may hold brackets."""
    path = Path(entry).expanduser()
    is_glob = glob.has_magic(entry) and not os.path.lexists(root / path)
    return str((Path(glob.escape(str(root))) if is_glob else root) / path)


class _Loader:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.notes: Notes = []
        self.files: dict[Path, Path] = {}

    def load(self, study: str, schemas: Schemas, spec: DatasetSpec, frame: Log | None = None) -> Dataset:
        try:
            return self._load(study, schemas, spec, frame)
        except InputError as error:
            raise with_notes(error, worded(self.notes)) from None

    def _load(self, study: str, schemas: Schemas, spec: DatasetSpec, frame: Log | None) -> Dataset:
        spec = spec.model_copy(update={"baseline": spec.baseline and composed(spec.baseline)})
        schemas = {**schemas, SEARCH: schemas.get(SEARCH, SEARCH_SCHEMA)}
        schemas[MAIN] = _with_design(schemas[MAIN], spec)
        further = [name for name in schemas if name != MAIN]
        for name in spec.tables:
            if name not in further:
                raise InputError(f"{study} has no table '{name}'. {nearest(name, further)}")
        logs = [frame] if frame else self._read(spec, schemas[MAIN])
        found, table, runs = self._table(logs, spec, schemas[MAIN], self.notes)
        for name in filter(None, (spec.pair, *spec.tune)):
            if name not in table:
                found.cells(name)  # it names the nearest, if there is no such column
                raise InputError(f"{found.files()}: {name} has no values to pair on or tune over.")
        settled: dict[str, Any] = {"columns": found.spec.columns, "run_names": found.spec.run_names}
        titles = {name: found.title(name) for name in table.columns}
        _note_lookalikes(table, self.notes)
        if "variant" in table:
            variants = list(table["variant"].cat.categories)
            settled["baseline"] = settle_baseline(
                spec, variants, self.notes, optional=schemas[MAIN].baseline_optional
            )
        if score := schemas[MAIN].score:
            theirs = _measured_titles(found, schemas[MAIN])
            titles[score] = _common_title(theirs)
            signed = {column_key(name) for log in logs for name in log.percent_columns}
            marked = score not in spec.derive and any(column_key(n) in signed or "%" in n for n in theirs)
            settled["unit"] = unit_in_files(table, score, spec, titles[score], marked=marked)
            settled["higher_is_better"] = runs.metric.higher_is_better
        guesses = {key: value for key, value in settled.items() if value != getattr(spec, key)}
        if score and settled.get("unit") == "fraction":
            self.notes.append(
                f"'{titles[score]}' is a fraction, shown in per cent. "
                "Gaps and margins are in percentage points."
            )
            (table, runs), settled["unit"] = in_percent(table, score, runs), "percent"
        spec = spec.model_copy(update=settled)
        tables, all_runs = {MAIN: table}, {MAIN: replace(runs, metric=replace(runs.metric, unit=spec.unit))}
        said = worded(self.notes, len(runs.slices))
        for name, part in spec.tables.items():
            notes: Notes = []
            self.notes = notes
            try:
                logs = self._read(part, schemas[name])
                _, tables[name], all_runs[name] = self._table(logs, part, schemas[name], notes)
            except InputError as error:
                raise InputError(f"tables.{name}: {error}") from None
            said += [f"In the {name} table: {note}" for note in worded(notes)]
        inputs = sorted((_fingerprint(file, self.root) for file in self.files.values()), key=lambda i: i.path)
        return Dataset(study, None, spec, tables, titles, tuple(said), tuple(inputs), guesses, all_runs)

    def _table(
        self, logs: Sequence[Log], spec: TableSpec, schema: TableSchema, notes: Notes
    ) -> tuple[Columns, pd.DataFrame, Runs]:
        if schema.problems:
            logs, spec = with_harness_scores(logs, spec, notes)
            self.files.update((file.resolve(), file) for log in logs for file in log.files)
        sheet = stack_logs(logs, self.root)
        if not sheet.length:
            raise InputError(f"{listed(shown_path(log, self.root) for log in logs)}: there are no rows.")
        if spec.run_names:
            sheet = with_name_fields(sheet, spec.run_names, notes)
        if spec.runs_table:
            runs = stack_logs(
                self._logs([spec.runs_table], spec.model_copy(update={"pattern": None}), schema), self.root
            )
            sheet = with_runs_table(sheet, runs, spec.runs_key, spec.runs_table, notes)
        if not spec.run_names and (template := guess_run_names(sheet, spec, schema, notes)):
            spec = spec.model_copy(update={"run_names": template})
            sheet = with_name_fields(sheet, template, notes)
        spec = spec.model_copy(update={"columns": guess_columns(sheet, spec, schema, logs, notes)})
        if schema.problems:
            spec = spec.model_copy(update={"columns": with_own_stderr(Columns(sheet, spec))})
        sparse = not all(log.format in _TABLE_FORMATS for log in logs)
        found, main = Columns(sheet, spec), spec if isinstance(spec, DatasetSpec) else None
        metric = settle_metric(schema, _common_title(_measured_titles(found, schema)), main, notes)
        return found, *build_table(found, schema, metric, main.hold if main else (), notes, sparse=sparse)

    def _read(self, spec: TableSpec, schema: TableSchema) -> list[Log]:
        if not spec.files:
            raise InputError("No files are named. List them as in files: [runs.csv].")
        apart = Path(_located(spec.runs_table, self.root)).resolve() if spec.runs_table else None
        logs = self._logs(spec.files, spec, schema, apart)
        if not logs:
            raise InputError(f"There are no logs in {quoted(spec.files)}, apart from the runs table.")
        return logs

    def _logs(
        self, entries: Sequence[str], spec: TableSpec, schema: TableSchema, apart: Path | None = None
    ) -> list[Log]:
        paths = [_located(entry, self.root) for entry in entries]
        found = read(
            paths,
            pattern=spec.pattern,
            text=_text_columns(spec, schema),
            decimal=spec.decimal,
            samples=schema.problems,
        )
        logs = [log for log in found if all(file.resolve() != apart for file in log.files)]
        for log in logs:
            self.files.update((file.resolve(), file) for file in log.files)
            self.notes += [note.text for note in placed(log.notes, shown_path(log, self.root))]
        return logs


def _with_design(schema: TableSchema, spec: DatasetSpec) -> TableSchema:
    """The columns that runs are paired on or tuned over tell curves apart too."""
    names = list(filter(None, (spec.pair, *spec.tune)))
    own = {column.name for column in schema.columns}
    for name in names:
        if names.count(name) > 1 or (name in own and (name, spec.pair) != ("seed", "seed")):
            raise InputError(
                f"Runs cannot be paired on or tuned over '{name}', which has another use. To use its column "
                f"so, name it as the files do, and free it with {mend('columns', '', name)}."
            )
    added = tuple(Column(name, "label") for name in names if name not in own)
    return replace(schema, columns=schema.columns + added, curve=schema.curve + tuple(c.name for c in added))


def _text_columns(spec: TableSpec, schema: TableSchema) -> set[str]:
    """Whatever may become a label stays as typed: a variant 1.10 is not the number 1.1."""
    # To filter on a long table's metric column is to use that table as it stands.
    names = {spec.runs_key or "run", *(name for name in spec.where if column_key(name) in METRIC_NAMES)}
    for column in schema.columns:
        theirs = spec.columns.get(column.name)
        if column.kind == "label":
            given = [theirs, *LABEL_FIELD.findall(theirs)] if isinstance(theirs, str) else []
            names.update(given or (column.name, *column.aliases))
    return names


def _frame_as_log(frame: pd.DataFrame) -> Log:
    """A NaN is a logged value, as after a run diverges; only pandas' NA is a blank."""
    if any(name is not None for name in frame.index.names) and not set(frame.index.names) & set(frame):
        frame = frame.reset_index()
    table = frame.rename(columns=str)
    if table.columns.has_duplicates:
        raise InputError(
            f"The DataFrame has two columns called {quoted(table.columns[table.columns.duplicated()])}."
        )
    if list(table.columns) == ["run", "metric", "step", "value"]:
        values = table["value"].to_numpy(float, na_value=np.nan)
        metrics = {
            str(metric): pd.arrays.FloatingArray(values, (table["metric"] != metric).to_numpy())
            for metric in table["metric"].unique()
        }
        table = table[["run", "step"]].assign(**metrics)
    run, step = (
        next((name for name in table.columns if column_key(name) == key), None) for key in ("run", "step")
    )
    return Log("frame", (), table, "the DataFrame", run_column=run, step_column=step)


def _fingerprint(file: Path, root: Path) -> InputFile:
    with file.open("rb") as stream:
        return InputFile(relative(file, root), hashlib.file_digest(stream, "sha256").hexdigest())


def _measured_titles(found: Columns, schema: TableSchema) -> list[str]:
    return list(measured_columns(found, schema).values()) or [found.title(schema.measured or "value")]


def _common_title(names: Sequence[str]) -> str:
    """The words that several measured columns share, such as acc."""
    if len(names) == 1:
        return names[0]
    first, *rest = (re.split(r"[/_. ]", name) for name in names)
    return " ".join(word for word in first if all(word in name for name in rest)) or "score"


def _note_lookalikes(table: pd.DataFrame, notes: Notes) -> None:
    for column in table.columns.intersection(["variant", "size", "slice", "benchmark"]):
        names = table[column].cat.categories
        keys = pd.Index([column_key(unicodedata.normalize("NFKC", name)).rstrip(".") for name in names])
        if alike := list(names[keys.duplicated(keep=False)]):
            notes.append(
                f"The {column}s {quoted(alike)} look alike, but are spelt differently and kept apart."
            )
