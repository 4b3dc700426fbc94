"""Read Parquet files."""

from pathlib import Path

import pyarrow as pa

from archbook.common.errors import InputError
from archbook.io import limits
from archbook.io.column_types import Grid, label_columns
from archbook.io.log import Options
from archbook.io.rows import distinct_names


def read_parquet(path: Path, options: Options) -> Grid:
    """Read numbers as floats and anything else as text. A struct's fields are columns, and lists are not."""
    import pyarrow.parquet as parquet

    try:
        with path.open("rb") as stream:
            file = parquet.ParquetFile(stream)
            limits.check_shape(path, file.metadata.num_rows, file.metadata.num_columns)
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is a damaged Parquet file ({error}). Write it again.") from None
    for _ in range(limits.NESTING):
        table = table.flatten()

    grid = Grid({})
    names = distinct_names((name.strip() for name in table.column_names), grid.notes)
    labels = label_columns(names, options)
    for name, column in zip(names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        kind = column.type
        is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        wanted = "float64" if is_number and name not in labels else "large_string"
        try:
            grid.columns[name] = column.cast(wanted, safe=not is_number)
        except pa.ArrowException:
            grid.notes.append(f"Column {name!r} holds {kind}, and is not read.")
            grid.unread += (name,)
    return grid
