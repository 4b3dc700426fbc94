"""The table that a reader saves from a figure: the rows that it draws, in the columns that it uses."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from archbook.plot.vega_lite import Spec, data_holders, mark_of, parts_on_its_data

_ALWAYS_SAVED = "row", "variant", "slice", "benchmark", "size", "setting", "seed", "failure", "evidence"
_OF_FINDINGS = "quantity", "unit"


@dataclass
class _Source:
    """A frame, and the layers that draw some or all of its rows."""

    frame: pd.DataFrame
    layers: list[Spec]
    panel_number: int

    def has_rows_of(self, other: pd.DataFrame, panel_number: int) -> bool:
        """Whether it is that frame; or, within one panel, has all of its rows."""
        if self.frame is other:
            return True
        if self.panel_number != panel_number or not self.frame.columns.equals(other.columns):
            return False
        return self.frame[self.frame.index.isin(other.index)].equals(other)


def drawn_rows(panels: Sequence[Spec]) -> tuple[pd.DataFrame, list[int]]:
    """The table, in the order of the panels, and how many rows each panel adds to it.

    A row that several layers draw is saved once. Where there are several kinds, `row` says which it is.
    """
    sources: list[_Source] = []
    for number, panel in enumerate(panels):
        for holder in sorted(data_holders(panel), key=lambda holder: -len(holder["data"])):
            frame, layers = holder["data"], list(parts_on_its_data(holder))
            source = next((source for source in sources if source.has_rows_of(frame, number)), None)
            if source:
                source.layers += layers
            else:
                sources.append(_Source(frame, layers, number))
    if not sources:
        return pd.DataFrame(), []
    counts = [0] * len(panels)
    for source in sources:
        counts[source.panel_number] += len(source.frame)
    table = pd.concat(map(_saved_columns, sources), ignore_index=True)
    kinds = table.pop("row")
    if kinds.nunique() > 1:
        table.insert(0, "row", kinds)
    return table, counts


def _saved_columns(source: _Source) -> pd.DataFrame:
    uses = [[layer.get(key) for key in ("encoding", "facet", "transform")] for layer in source.layers]
    text = json.dumps([uses, _ALWAYS_SAVED, _OF_FINDINGS], ensure_ascii=False, default=str)
    rows = source.frame[columns_named_in(text, source.frame)].dropna(axis=1, how="all")
    if "row" in rows and not pd.api.types.is_numeric_dtype(rows["row"]):
        return rows
    marks = [mark_of(layer) for layer in source.layers if "mark" in layer]
    return rows.assign(row=marks[0] if marks else "")


def columns_named_in(text: str, frame: pd.DataFrame) -> list[str]:
    """The columns all of whose words occur in the text. Expressions and escapes hide whole names."""
    words = set(re.findall(r"\w+", text))
    return [name for name in frame.columns if words.issuperset(re.findall(r"\w+", str(name)))]
