"""Scores in several columns, as wide logs have one for each benchmark. Each such column becomes a slice."""

from archbook.common.errors import InputError
from archbook.common.phrases import nearest, quoted
from archbook.data.columns import Columns
from archbook.data.filters import wildcard
from archbook.data.names import is_counter, is_spread, split_off_shared_ends
from archbook.data.schema import TableSchema
from archbook.data.spec import as_list


def slice_column(schema: TableSchema) -> str | None:
    """The column that tells the slices apart, in a study that has them."""
    return next((name for name in schema.by_name if name in ("slice", "benchmark")), None)


def measured_columns(columns: Columns) -> dict[str, str]:
    """{slice: the files' column}, where the score is mapped to a list or a wildcard. Otherwise empty."""
    may_be_several = columns.schema.value if slice_column(columns.schema) else None
    for name, source in columns.spec.columns.items():
        if isinstance(source, list) and name != may_be_several:
            raise InputError(f"{name} is mapped to {quoted(source)}, but it can come from only one column.")
    sources = columns.spec.columns.get(may_be_several or "", "")
    if isinstance(sources, str) and not _is_wildcard(sources, columns):
        return {}
    names = list(dict.fromkeys(name for source in as_list(sources) for name in _expand(source, columns)))
    if len(names) < 2:
        return {name: name for name in names}
    _, slices, _ = split_off_shared_ends(names, "/_. ")
    if not all(slices):
        slices = names
    return dict(zip(slices, names, strict=True))


def score_sources(columns: Columns) -> list[str]:
    """The files' column, or columns, that the score comes from."""
    return list(measured_columns(columns).values()) or [columns.title(columns.schema.measured or "value")]


def _is_wildcard(source: str, columns: Columns) -> bool:
    return "*" in source and not columns.sheet.find(source)


def _expand(source: str, columns: Columns) -> list[str]:
    """For a wildcard, the columns of numbers that fit it, but for those that are axes."""
    if not _is_wildcard(source, columns):
        return [source]
    sheet = columns.sheet
    matches = list(filter(wildcard(source).fullmatch, sheet.names))
    if not matches:
        raise InputError(f"{columns.files()}: no column fits '{source}'. {nearest(source, sheet.names)}")
    if source == "*":  # every score, and not the step or the seed
        matches = [name for name in matches if not is_counter(name) and not is_spread(name)]
    axes = list(map(sheet.find, columns.spec.along))
    return [name for name in matches if name not in axes and sheet.holds_numbers(name)]
