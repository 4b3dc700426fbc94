"""Other tools' logs, read as they are. The format is told from the content."""

from archbook.logs.export import csv_text
from archbook.logs.log import Log, column_key
from archbook.logs.long import read_logs
from archbook.logs.tree import read

__all__ = ["Log", "column_key", "csv_text", "read", "read_logs"]
