"""A frame of numbers, or some findings, as a table of a page."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from archbook.data import MAIN, Dataset
from archbook.data.as_frame import require_columns
from archbook.data.model import group_by
from archbook.findings import words
from archbook.findings.finding import Finding
from archbook.plot.page_style import PageStyle
from archbook.plot.section import BySlice, Content, Table

_DIGITS = 4
_MOST_UNFOLDED, _MOST_SENTENCES = 16, 2
_LABELLED = "variant", "baseline", "against", "slice", "benchmark", "metric", "model", "dataset"


def as_table(
    frame: pd.DataFrame,
    caption: str,
    style: PageStyle,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    *,
    by_slice: bool = False,
    folded: bool = False,
) -> Content:
    """A list of one table with its numbers rounded, or an empty list where the frame has no rows.

    With `by_slice`, it shows only the slice that the reader chose on any figure.
    """
    require_columns(frame, [])
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index()
    if frame.empty:
        return []
    names = list(frame.columns if columns is None else columns)
    require_columns(frame, names)
    titles = {name: style.titles.get(name, str(name)) for name in names}
    if isinstance(columns, Mapping):
        titles |= columns

    def table(rows: pd.DataFrame, caption: str) -> Table:
        return Table(_as_text(rows, titles, style), caption, folded or len(rows) > _MOST_UNFOLDED)

    if not by_slice or "slice" not in frame or frame["slice"].nunique() < 2:
        return [table(frame, caption)]
    tables = {
        style.label(name): [table(rows, f"{caption.removesuffix('.')}, at {style.label(name)}.")]
        for name, rows in frame.groupby("slice", sort=False, observed=True)
    }
    default = style.label(style.opening)
    return [BySlice(tables, default if default in tables else next(iter(tables)))]


def _as_text(rows: pd.DataFrame, titles: Mapping[str, str], style: PageStyle) -> pd.DataFrame:
    """The titled columns as text, less any that are blank. An `estimate` brings its interval's column."""
    texts: dict[str, Sequence[str]] = {}
    for name, title in titles.items():
        if name == "estimate" and "low" in rows and "high" in rows:
            numbers = rows[["estimate", "low", "high"]].astype(float).replace({np.nan: None}).to_numpy()
            cells = words.estimate_column(
                [(value, None if low is None else (low, high), None, None) for value, low, high in numbers]
            )
            levels = rows["level"].dropna().unique() if "level" in rows else []
            interval_title = f"{100 * levels[0]:g}% interval" if len(levels) == 1 else "Interval"
            texts[title], texts[interval_title] = zip(*cells, strict=True)
        elif name in ("low", "high") and "estimate" in titles:
            continue
        elif rows[name].notna().any():
            texts[title] = _column_as_text(rows, name, style)
    return pd.DataFrame(texts)


def _column_as_text(rows: pd.DataFrame, name: str, style: PageStyle) -> list[str]:
    column = rows[name]
    if f"{name}_low" in rows and f"{name}_high" in rows:
        return with_brackets(rows, name)
    if pd.api.types.is_float_dtype(column):
        return _rounded(column.to_numpy(float, na_value=np.nan))
    cells = column.astype(object).to_numpy(na_value="")
    return [str(style.label(cell) if name in _LABELLED else cell) for cell in cells]


def with_brackets(rows: pd.DataFrame, name: str) -> list[str]:
    """A column X as text, with its interval from `X_low` and `X_high`, as in 7B (5B to 9B)."""
    return [_with_interval(*row) for row in rows[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)]


def _with_interval(value: float, low: float, high: float) -> str:
    if np.isnan(value):
        return ""
    interval = (low, high) if np.isfinite(high - low) else None

    def text(number: float) -> str:
        if abs(value) >= 100:
            return words.short(number)
        return words.number(number, words.decimals(value, interval))

    return f"{text(value)} ({text(low)} to {text(high)})" if interval else text(value)


def _rounded(values: np.ndarray) -> list[str]:
    """A column of numbers as text, all with the decimals that show four digits of a usual one."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    usual = np.median(sizes) if len(sizes) else 1
    if not 1e-3 <= usual < 1e6:
        return ["" if np.isnan(value) else words.short(value) for value in values]
    places = 0
    if (sizes % 1).any():
        places = max(0, _DIGITS - 1 - int(np.floor(np.log10(usual))))
    if places and np.ptp(sizes):  # losses may differ only in their fifth digit
        places = int(np.clip(words.decimals_apart(values), places, places + 2))
    while places and (sizes == sizes.round(places - 1)).all():  # they were rounded already
        places -= 1
    return ["" if np.isnan(value) else words.number(value, places) for value in values]


def summaries(dataset: Dataset, findings: Sequence[Finding]) -> list[Table | str]:
    """The findings of one kind: a sentence each if they are few, and else a table."""
    if not findings:
        return []
    if len(findings) <= _MOST_SENTENCES:
        return [" ".join(finding.summary for finding in findings)]
    first = findings[0]
    texts = words.estimate_column([(f.estimate, f.interval, f.unit, f.region) for f in findings])
    frame = pd.DataFrame(texts, columns=["Estimate", f"{100 * first.level:g}% interval"])
    frame.insert(0, "For", row_names(dataset, findings))
    caption = f"The {first.quantity}, against {dataset.label(first.baseline or '')}"
    if first.slice and all(finding.slice == first.slice for finding in findings):
        caption += f", at {dataset.label(first.slice)}"
    return [Table(frame, f"{caption}.")]


def summaries_by_slice(dataset: Dataset, findings: Sequence[Finding], default_slice: str | None) -> Content:
    """The `summaries` of each slice, of which the page shows the one that the reader chose on a figure."""
    by_slice = group_by(findings, lambda finding: finding.slice)
    if not findings or list(by_slice) in ([default_slice], [None]):
        return summaries(dataset, findings)
    content = {dataset.label(name or ""): summaries(dataset, group) for name, group in by_slice.items()}
    main_slices = {default_slice, *(run.slice for run in dataset.runs[MAIN].runs)}
    if main_slices.isdisjoint(by_slice):  # these are of a further table, which has slices of its own
        return [BySlice(content, next(iter(content)))]
    return [BySlice(content, dataset.label(default_slice or ""))]


def row_names(dataset: Dataset, findings: Sequence[Finding]) -> list[str]:
    """A name for each finding, from whichever of its variant, quantity and slice tell it from the others."""
    keys = [key for key in ("variant", "quantity", "slice") if len({getattr(f, key) for f in findings}) > 1]
    if not keys:
        keys = ["slice" if findings[0].variant is None else "variant"]
    names = []
    for finding in findings:
        values = (getattr(finding, key) for key in keys)
        names.append(", ".join(dataset.label(value) for value in values if value))
    return names
