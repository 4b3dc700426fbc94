"""Look a column up by name, under the keys `derive`, `constants` and `columns` of a dataset.yml."""

import re
from dataclasses import dataclass, replace
from typing import Any

from archbook.common.choices import AmbiguousInput, Decisions
from archbook.common.errors import InputError
from archbook.common.phrases import listed, nearest, quoted
from archbook.data.arithmetic import Formula
from archbook.data.cells import Cells, Numbers, Text, coalesce, constant, distinct_labels
from archbook.data.schema import TableSchema
from archbook.data.sheet import FILE, RUN, Sheet, WideColumns, names_in
from archbook.data.spec import DatasetSpec
from archbook.data.text import how_to_set, similar_names

LABEL_FIELD = re.compile(r"\{([^{}]+)\}")
"""A column in a label that is built from several, as in '{model} x{loops}'."""
_MOST_CELLS_NAMED = 5


@dataclass(frozen=True)
class Columns:
    """One table while it is being read: the files' rows, and how the study's columns come from them."""

    sheet: Sheet
    spec: DatasetSpec
    """The keys so far. A further table has only those of a `TableSpec`, and the others' defaults."""
    schema: TableSchema
    """The columns that the study wants."""
    decisions: Decisions
    """Where its guesses and the rows that it leaves out are recorded."""
    is_main: bool = True
    resolving: tuple[tuple[str, str], ...] = ()
    """The definitions being worked out, so that `loss: log(loss)` reads the column that it replaces."""

    @property
    def baseline(self) -> str | None:
        """The arm that the user named as the baseline. A published law is no arm."""
        return None if self.spec.law else self.spec.baseline

    def add_note(self, sentence: str) -> None:
        self.decisions.notes.append(sentence)

    def with_sheet(self, sheet: Sheet) -> "Columns":
        return replace(self, sheet=sheet)

    def with_keys(self, **keys: Any) -> "Columns":
        """A copy in which these keys of the spec are replaced."""
        return replace(self, spec=self.spec.model_copy(update=keys))

    def with_mapping(self, name: str, source: str) -> "Columns":
        """A copy in which the study's column `name` comes from `source`, as with --map."""
        return self.with_keys(columns={**self.spec.columns, name: source})

    def melted(self, label: str, wide: WideColumns, *, keep_blanks: bool = False) -> Sheet:
        """The sheet's `melted`, with that recorded."""
        long = self.sheet.melted(label, wide, keep_blanks=keep_blanks)
        self.decisions.rows += long.length - self.sheet.length
        self.decisions.note("melted", label, *names_in(wide))
        return long

    def is_stated(self, name: str) -> bool:
        """Whether the keys say where a column comes from, or that there is none."""
        return name in self.spec.columns or name in self.spec.derive or name in self.spec.constants

    def needs_guess(self, name: str) -> bool:
        """Whether the study has such a column, and the keys do not say where it comes from."""
        return name in self.schema.by_name and not self.is_stated(name)

    def has(self, name: str) -> bool:
        if name in self.spec.derive or name in self.spec.constants:
            return True
        return bool(self.spec.columns.get(name, self.sheet.find(name)))

    def source(self, name: str | None) -> str:
        """The one column, or label, to which the keys map one of the study's columns; or else ''."""
        source = self.spec.columns.get(name or "")
        return source if isinstance(source, str) else ""

    def title(self, name: str) -> str:
        """What the user calls one of the study's columns."""
        source = self.spec.columns.get(name, name)
        return source if isinstance(source, str) and name not in self.spec.derive else name

    def files(self) -> str:
        """The files' names, to start a message with."""
        return listed(self.sheet.distinct(FILE), 3)

    def cells(self, name: str) -> Cells:
        """A column by the study's name for it, or by any other."""
        source = self.source(name)
        if not source or ("map", name) in self.resolving or self._is_derived(name):
            return self.unmapped(name)
        inner = self._within("map", name)
        if self.sheet.find(source) is None and LABEL_FIELD.search(source):
            return inner._build_label(source)
        return inner.unmapped(source)

    def text(self, name: str) -> Text:
        return self.cells(name).as_text()

    def unmapped(self, name: str) -> Cells:
        """As `cells`, but ignoring the mapping, so that two columns can swap names."""
        if self._is_derived(name):
            formula = Formula(self.spec.derive[name])
            return formula.evaluate(self._within("derive", name).numbers, self.sheet.length)
        if name in self.spec.constants:
            return constant(self.spec.constants[name], self.sheet.length)
        if (in_sheet := self.sheet.find(name)) is not None:
            return self.sheet[in_sheet]
        if "|" in name:  # logs that call one thing by different names
            return coalesce([self.unmapped(part.strip()) for part in name.split("|")])
        if name in self.spec.derive:
            raise InputError(f"derive: '{name}' is worked out from itself, and no file has such a column.")

        known = [*self.sheet.names, *self.spec.derive, *self.spec.constants]
        targets = [target for target, source in self.spec.columns.items() if source == name]
        raise AmbiguousInput(
            f"{self.files()}: there is no column '{name}'. {nearest(name, known)}",
            ({"columns": {target: near}} for target in targets for near in similar_names(name, known)),
        )

    def numbers(self, name: str) -> Numbers:
        """As `cells`, for a column that must hold numbers. Text among them is an error."""
        title = self.title(name)
        self.sheet.require_clear_decimals([self.sheet.find(part.strip()) for part in title.split("|")])
        cells = self.cells(name)
        if isinstance(cells, Text) and (stray := cells.stray()).any():
            texts = cells.take(stray).used()
            file, run = self.sheet.text(FILE).at(stray.argmax()), self.sheet.text(RUN).at(stray.argmax())
            of_run = "" if run in file else f" (run {run})"
            raise AmbiguousInput(
                f"{file}: '{title}' should hold numbers, but has {quoted(texts, _MOST_CELLS_NAMED)}{of_run}. "
                "Mend the cell, writing nan if the run diverged, "
                f"or leave such rows out with {how_to_set('where', f'!={texts[0]}', title)}.",
                filters_without(title, texts),
            )
        return cells.as_numbers()

    def _within(self, key: str, name: str) -> "Columns":
        return replace(self, resolving=(*self.resolving, (key, name)))

    def _is_derived(self, name: str) -> bool:
        return name in self.spec.derive and ("derive", name) not in self.resolving

    def _build_label(self, template: str) -> Text:
        """Fill in a template such as '{model} x{loops}'. A row is blank if all its fields are."""

        def fill_in(fields: dict[str, str]) -> str:
            return LABEL_FIELD.sub(lambda field: fields[field[1]], template).strip()

        cells = {name: self.cells(name) for name in LABEL_FIELD.findall(template)}
        groups, labels = distinct_labels(cells, self.sheet.length)
        return Text.of([fill_in(fields) if any(fields.values()) else None for fields in labels], groups)


def filters_without(column: str, texts: list[str]) -> list[dict[str, Any]]:
    """The suggestion to leave out the rows that hold these texts, unless there are too many to type."""
    if len(texts) > _MOST_CELLS_NAMED:
        return []
    return [{"where": {column: [f"!={text}" for text in texts]}}]
