"""From a dataset's folder, some files or a DataFrame to a `Dataset`. `_load` lists the steps."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from archbook.common.choices import Decisions, SpecKeys
from archbook.common.errors import InputError
from archbook.common.notes import to_sentences
from archbook.common.phrases import column_key, listed, nearest, quoted
from archbook.data.along import check_axes, to_long_table
from archbook.data.columns import LABEL_FIELD, Columns
from archbook.data.dataset import MAIN, SEARCH, SEARCH_SCHEMA, Dataset, InputFile
from archbook.data.designs import adapt_to_design, design_columns
from archbook.data.files import FILES, NORMALIZE, Contents, Files, Key, ReadOptions
from archbook.data.guess.baseline import settle_baseline
from archbook.data.guess.design import are_finished_models, likely_axes, suggest_axes
from archbook.data.guess.keys import guess_missing_keys
from archbook.data.harness_scores import with_harness_scores
from archbook.data.model import Runs
from archbook.data.run_names import add_name_fields
from archbook.data.runs.direction import direction_question, infer_metric, needs_direction
from archbook.data.runs.grids import schema_for_sweep
from archbook.data.runs.problems import with_matching_stderr
from archbook.data.runs.scores import RANGES, in_percent, normalized, typed_as_fractions, unit_in_files
from archbook.data.runs_table import join_runs_table
from archbook.data.schema import TableSchema
from archbook.data.sheet import shown_path, stack_logs
from archbook.data.slices import score_sources
from archbook.data.spec import DatasetSpec, TableSpec
from archbook.data.spec_file import SPEC_FILE, read_spec
from archbook.data.tables import build_table
from archbook.data.text import append_notes, compose_accents, errors_at
from archbook.io.column_types import METRIC_NAMES
from archbook.io.log import Log, as_note, placed

Schemas = Mapping[str, TableSchema]

_KEY_OF_CHOICE = {"direction": "higher_is_better", "margin_unit": "unit"}


@dataclass
class _Table:
    """One table: the files' columns under the guessed keys, the study's frame, and its runs."""

    columns: Columns
    frame: pd.DataFrame
    runs: Runs


def load_folder(folder: Path, study: str, schemas: Schemas) -> Dataset:
    """Load a stored dataset, as its dataset.yml says."""
    return load_dataset(Files(folder), study, schemas, read_spec(folder / SPEC_FILE))


def load_dataset(files: Files, study: str, schemas: Schemas, spec: DatasetSpec) -> Dataset:
    """Read the logs that the keys name, guess what the keys leave out, and build the tables and their runs.

    Where several readings fit, it raises `AmbiguousInput`. A stored dataset must always open, so there it
    takes the likeliest, and records the others for the audit.
    """
    schemas = {SEARCH: SEARCH_SCHEMA, **schemas}
    if files.folder is None:
        return _load(files, study, schemas, spec, may_ask=True)
    spec_file = files.folder / SPEC_FILE
    with errors_at(spec_file):
        dataset = _load(files, study, schemas, spec, may_ask=False)
    inputs = InputFile(SPEC_FILE, files.digest(spec_file)), *dataset.inputs
    return replace(dataset, name=files.folder.resolve().name, inputs=inputs)


def _load(files: Files, study: str, schemas: Schemas, given: DatasetSpec, *, may_ask: bool) -> Dataset:
    decisions = Decisions(given.choose, may_ask=may_ask)
    with _noting_errors(decisions):
        # 1. Read the files.
        schema, contents = _read_logs(files, study, schemas, given)
        spec = contents.spec
        columns = _stack(contents.logs[FILES], spec, schema, decisions)
    if are_finished_models(columns):  # those have another schema
        dataset = _load(files, study, schemas, given.with_keys({"finished": True}), may_ask=may_ask)
        return replace(dataset, guesses={**dataset.guesses, "finished": True})

    with _noting_errors(decisions):
        # 2. Guess the columns, keep the wanted rows, and gather them into runs.
        main = _read_main_table(columns, contents, study)
        titles = {name: main.columns.title(name) for name in main.frame.columns}
        settled = {key: getattr(main.columns.spec, key) for key in ("columns", "run_names", "where")}

        # 3. Settle the baseline, among the arms that have rows left.
        if "variant" in main.frame:
            settled["baseline"] = settle_baseline(main.columns, list(main.frame["variant"].cat.categories))
        if spec.along:
            check_axes(main.runs.runs, main.columns.with_keys(**settled))

        # 4. Settle the score's unit and direction.
        if schema.score:
            titles[schema.score] = main.runs.metric.title
        unit, in_fractions = _settle_unit(main, contents, settled)
        if may_ask and main.runs.metric.direction == "unknown" and needs_direction(spec):
            raise direction_question(main.runs.metric)

    # `add` writes the guesses down. An open one is left out, as that would pass it off as stated.
    open_choices = [choice.name for choice in decisions.choices if choice.footing == "open"]
    open_keys = {_KEY_OF_CHOICE.get(name) for name in open_choices}
    guesses = {
        key: value for key, value in settled.items() if value != getattr(spec, key) and key not in open_keys
    }

    # 5. Read any further tables, each with notes of its own.
    tables = {MAIN: main.frame}
    runs = {MAIN: replace(main.runs, metric=replace(main.runs.metric, unit=unit))}
    notes = to_sentences(decisions.notes, len(main.runs.slices))
    for name, keys in spec.tables.items():
        of_table = Decisions(spec.choose, may_ask=may_ask)
        with _noting_errors(of_table), errors_at(f"tables.{name}"):
            table = _read_further_table(contents, ("tables", name, "files"), keys, schemas[name], of_table)
        tables[name], runs[name] = table.frame, table.runs
        notes += [f"In the {name} table: {note}" for note in to_sentences(of_table.notes)]
        decisions.take(of_table.choices)

    def reread(keys: SpecKeys) -> Dataset:
        return _load(files, study, schemas, given.with_keys(keys), may_ask=False)

    inputs = [InputFile(shown, files.digest(file)) for file, shown in contents.paths.items()]
    return Dataset(
        study=study,
        name=None,
        spec=spec.model_copy(update=settled | {"unit": unit}),
        tables=tables,
        titles=titles,
        notes=tuple(notes),
        inputs=tuple(sorted(inputs, key=lambda file: file.path)),
        guesses=guesses,
        runs=runs,
        decisions=decisions,
        reread=reread if open_choices else None,
        in_fractions=in_fractions,
        contents=contents,
    )


@contextmanager
def _noting_errors(decisions: Decisions) -> Iterator[None]:
    """Give an error the choices and notes made so far."""
    try:
        yield
    except InputError as error:
        error.choices = decisions.choices
        raise append_notes(error, to_sentences(decisions.notes)) from None


def _read_logs(files: Files, study: str, schemas: Schemas, spec: DatasetSpec) -> tuple[TableSchema, Contents]:
    """The main table's schema under the design, and the logs of every key that names files."""
    if spec.baseline:
        spec = spec.with_keys({"baseline": compose_accents(spec.baseline)})
    schema, spec = adapt_to_design(schemas[MAIN], spec)
    options = _read_options((), spec, schema)
    further = [name for name in schemas if name != MAIN]
    for name, table in spec.tables.items():
        if name not in further:
            raise InputError(f"{study} has no table '{name}'. {nearest(name, further)}")
        options |= _read_options(("tables", name), table, schemas[name])
    if spec.normalize and schema.scored:
        options[NORMALIZE] = _read_options((), TableSpec(files=[spec.normalize]), RANGES)[FILES]
    return schema, files.read(spec, options)


def _read_options(section: Key, spec: TableSpec, schema: TableSchema) -> dict[Key, ReadOptions]:
    """How to read one table's files, and its runs table. `section` is where dataset.yml has its keys."""
    # Whatever may become a label must stay as typed: a variant 1.10 is not the number 1.1.
    labels = {spec.runs_key or "run"}
    for column in schema.columns:
        source = spec.columns.get(column.name)
        if column.kind == "label" and isinstance(source, str):
            labels.update([source, *LABEL_FIELD.findall(source)])
        elif column.kind == "label":
            labels.update([column.name, *column.aliases])
    # A long table whose column of metrics is filtered on is used as it stands, and not made wide.
    labels.update(name for name in spec.where if column_key(name) in METRIC_NAMES)

    of_files = ReadOptions(tuple(spec.files), spec.pattern, spec.decimal, schema.problems, frozenset(labels))
    options = {(*section, "files"): of_files}
    if spec.runs_table:
        options[*section, "runs_table"] = replace(of_files, entries=(spec.runs_table,), pattern=None)
    return options


def _read_main_table(columns: Columns, contents: Contents, study: str) -> _Table:
    """As `_read_table`, with advice where the rows look like scores along an axis."""
    axes = likely_axes(columns)
    try:
        table = _read_table(columns, contents.logs.get(("runs_table",)))
    except InputError as error:
        raise suggest_axes(error, axes, study) from None
    for axis in axes:
        columns.add_note(f"For the gap at each {axis}, and its slope, give --along {axis}.")
    for name in design_columns(contents.spec):
        if name not in table.frame:
            table.columns.cells(name)  # raises, naming the nearest, if there is no such column
            raise InputError(f"{table.columns.files()}: {name} has no values to pair on or tune over.")
    for name in table.frame.columns.intersection(["variant", "size", "slice", "benchmark"]):
        labels = table.frame[name].cat.categories
        keys = pd.Index([column_key(unicodedata.normalize("NFKC", label)).rstrip(".") for label in labels])
        if alike := list(labels[keys.duplicated(keep=False)]):
            columns.add_note(
                f"The {name}s {quoted(alike)} look alike, but are spelt differently and kept apart."
            )
    return table


def _read_further_table(
    contents: Contents, key: Key, keys: TableSpec, schema: TableSchema, decisions: Decisions
) -> _Table:
    columns = _stack(contents.logs[key], DatasetSpec.model_construct(**dict(keys)), schema, decisions)
    runs_table = contents.logs[*key[:-1], "runs_table"] if keys.runs_table else None
    return _read_table(replace(columns, is_main=False), runs_table)


def _stack(logs: list[Log], spec: DatasetSpec, schema: TableSchema, decisions: Decisions) -> Columns:
    """The rows of one table's logs, before anything is guessed."""
    _copy_notes(logs, decisions)
    if schema.problems:
        logs, spec = with_harness_scores(logs, spec, decisions.notes)
    sheet = stack_logs(logs)
    if not sheet.length:
        raise InputError(f"{listed(map(shown_path, logs))}: there are no rows.")
    decisions.rows = sum(len(log.table) for log in logs)
    decisions.set_aside("disowned", decisions.rows - sheet.length)
    return Columns(sheet, spec, schema, decisions)


def _read_table(columns: Columns, runs_table: Sequence[Log] | None) -> _Table:
    """Apply the keys to a table's rows, guess the rest, and build the table and its runs."""
    if columns.spec.along:
        columns = to_long_table(columns)
    if columns.spec.run_names:
        columns = add_name_fields(columns, columns.spec.run_names)
    if runs_table:
        _copy_notes(runs_table, columns.decisions)
        columns = join_runs_table(columns, stack_logs(runs_table))
    columns = guess_missing_keys(columns)
    if columns.schema.problems:
        columns = columns.with_keys(columns=with_matching_stderr(columns))
    columns = replace(columns, schema=schema_for_sweep(columns))
    metric = infer_metric(columns, _score_title(columns))
    return _Table(columns, *build_table(columns, metric))


def _copy_notes(logs: Sequence[Log], decisions: Decisions) -> None:
    """Keep what the readers remarked of each log, under the name of its file."""
    for log in logs:
        notes = placed(log.notes, shown_path(log)) if log.files else map(as_note, log.notes)
        decisions.notes += [note.text for note in notes]


def _score_title(columns: Columns) -> str:
    """The name of the score's column; or the words that several share, such as acc."""
    sources = score_sources(columns)
    if len(sources) == 1:
        return sources[0]
    first, *others = (re.split(r"[/_. ]", source) for source in sources)
    return " ".join(word for word in first if all(word in other for other in others)) or "score"


def _settle_unit(main: _Table, contents: Contents, settled: dict[str, Any]) -> tuple[str | None, set[str]]:
    """Normalise the scores, or turn fractions into per cent, and add the files' unit to the `settled` keys.

    Returns the unit that the scores now have, and the kinds of claim that were typed as fractions.
    """
    score, decisions = main.columns.schema.score, main.columns.decisions
    if NORMALIZE in contents.logs:
        with errors_at("normalize"):
            ranges = _read_further_table(contents, NORMALIZE, TableSpec(), RANGES, Decisions())
            main.frame, main.runs = normalized(main.frame, main.runs, ranges.columns, ranges.frame)
        settled["unit"] = None
        return None, set()
    if not score:
        return contents.spec.unit, set()
    unit = _score_unit(main, score)
    settled.update(unit=unit, higher_is_better=main.runs.metric.higher_is_better)
    if unit not in ("fraction", "percent"):
        return unit, set()
    if unit == "fraction":
        decisions.note("unit", unit, score=main.runs.metric.title)
        main.frame, main.runs = in_percent(main.frame, score, main.runs)
    return "percent", typed_as_fractions(contents.spec, main.frame[score], unit, decisions)


def _score_unit(main: _Table, score: str) -> str | None:
    """The unit that the score has in the files."""
    columns = main.columns
    percent_columns = {column_key(name) for log in columns.sheet.logs for name in log.percent_columns}
    has_percent_sign = any(
        column_key(name) in percent_columns or "%" in name for name in score_sources(columns)
    )
    marked = has_percent_sign and score not in columns.spec.derive
    return unit_in_files(main.frame, score, columns.spec, main.runs.metric.title, marked=marked)
