"""The table that a reader saves from a figure: the rows that it draws, in the columns that it uses."""

import json
import re
from collections.abc import Sequence

import pandas as pd

from archbook.plot.vega_lite import Spec, data_holders, mark_of, parts_on_its_data

_ALWAYS_SAVED = "row", "variant", "slice", "benchmark", "size", "setting", "seed", "failure", "evidence"
_OF_FINDINGS = "quantity", "unit"


def drawn_rows(panels: Sequence[Spec]) -> tuple[pd.DataFrame, list[int]]:
    """The table, in the order of the panels, and how many rows each panel adds to it.

    A row that several layers draw is saved once. Where there are several kinds, `row` says which it is.
    """
    sources: list[tuple[int, pd.DataFrame, list[Spec]]] = []  # a panel's number, a frame, and its layers
    counts = [0] * len(panels)
    for number, panel in enumerate(panels):
        for holder in sorted(data_holders(panel), key=lambda holder: -len(holder["data"])):
            rows = holder["data"]
            for its_number, frame, layers in sources:
                if frame is rows or (its_number == number and _has_rows_of(frame, rows)):
                    layers.extend(parts_on_its_data(holder))
                    break
            else:
                sources.append((number, rows, list(parts_on_its_data(holder))))
                counts[number] += len(rows)
    if not sources:
        return pd.DataFrame(), []
    table = pd.concat([_saved_columns(frame, layers) for _, frame, layers in sources], ignore_index=True)
    kinds = table.pop("row")
    if kinds.nunique() > 1:
        table.insert(0, "row", kinds)
    return table, counts


def _has_rows_of(frame: pd.DataFrame, rows: pd.DataFrame) -> bool:
    return frame.columns.equals(rows.columns) and frame[frame.index.isin(rows.index)].equals(rows)


def _saved_columns(frame: pd.DataFrame, layers: list[Spec]) -> pd.DataFrame:
    uses = [[layer.get(key) for key in ("encoding", "facet", "transform")] for layer in layers]
    text = json.dumps([uses, _ALWAYS_SAVED, _OF_FINDINGS], ensure_ascii=False, default=str)
    rows = frame[columns_named_in(text, frame)].dropna(axis=1, how="all")
    if "row" in rows and not pd.api.types.is_numeric_dtype(rows["row"]):
        return rows
    marks = [mark_of(layer) for layer in layers if "mark" in layer]
    return rows.assign(row=marks[0] if marks else "")


def columns_named_in(text: str, frame: pd.DataFrame) -> list[str]:
    """The columns all of whose words occur in the text. Expressions and escapes hide whole names."""
    words = set(re.findall(r"\w+", text))
    return [name for name in frame.columns if words.issuperset(re.findall(r"\w+", str(name)))]
