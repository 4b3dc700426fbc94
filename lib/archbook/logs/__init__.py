"""Other tools' logs, read as they are. The format is told from the content."""

from archbook.logs.export import csv_text
from archbook.logs.log import Log
from archbook.logs.long import read_logs
from archbook.logs.tree import read

__all__ = ["Log", "csv_text", "read", "read_logs"]
