"""What every reader returns."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Log:
    """One file, or one run's folder, as a table in file order with nothing dropped or merged."""

    format: str
    files: tuple[Path, ...]
    table: pd.DataFrame
    """One row a record, under the file's own column names.

    A column of numbers is nullable `Float64`, in which a blank cell is masked and a logged NaN is not;
    any other is a categorical of text as typed.
    """
    run: str
    """The name of the run, from the file or its folder, for rows that do not name their own."""
    run_column: str | None = None
    step_column: str | None = None
    time_column: str | None = None
    """Seconds, where the log has time stamps."""
    notes: tuple[str, ...] = ()
    """Whole sentences on the file's oddities."""
