"""The history of a run in W&B or trackio: one dictionary for each call of `log`, counted in `_step`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from archbook.logs.log import Log, Options
from archbook.logs.records import Records, flatten
from archbook.logs.tables import is_numeric, log_from_grid
from archbook.phrases import listed


class History:
    def __init__(self, path: Path) -> None:
        self._records = Records(path)
        self._media: dict[str, None] = {}
        self.notes = self._records.notes
        self.keys: set[str] = set()

    @property
    def rows(self) -> int:
        return self._records.rows

    def add(self, row: dict[str, Any]) -> None:
        self.keys.update(row)
        self._records.add(self._scalars(row))

    def add_to_last(self, row: dict[str, Any]) -> None:
        self._records.add_to_last(self._scalars(row))

    def log(self, format: str, options: Options, axes: Collection[str] = ()) -> Log:
        """Of the `axes` that the user named for charts, one that every row has is the step."""
        if self._media:
            self.notes.append(f"Histograms, tables and media are not read: {listed(self._media, 5)}.")
        log = log_from_grid(self._records.grid(), format, self._records.path, replace(options, decimal="."))
        table = log.table
        whole = [
            name for name in axes if name in table and is_numeric(table[name]) and table[name].notna().all()
        ]
        step = whole[0] if len(whole) == 1 and log.step_column == "_step" else log.step_column
        unused = ("_step",) if "_step" in table and step != "_step" else ()
        return replace(log, run_column=None, step_column=step, attributes=unused)

    def _scalars(self, row: dict[str, Any]) -> dict[str, Any]:
        flat = flatten(row, self._records.path)
        media = tuple(name.removesuffix("_type") for name in flat if name.endswith("._type"))
        self._media |= dict.fromkeys(name[:-1] for name in media)
        return {name: value for name, value in flat.items() if not name.startswith(media)} if media else flat
