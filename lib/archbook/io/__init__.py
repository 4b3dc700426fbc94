"""Read the logs of other tools into tables, with nothing dropped or merged.

`reading.read` is the way in. `search` finds the files, `formats` tells each one's format from its content,
and a module for each format or tool turns it into a `Log`. Tables of any format share one way there:
`rows` or `records` gathers the cells, `column_types` parses them, and `tables` finds the run and the step.
`copies`, `naming` and `settings` then complete each log from the files around it.

`concealing` hides what is private in a log, `long_table` lists its points, and `tidy` stores it in a book.
"""

from archbook.io.export import csv_text
from archbook.io.log import Log
from archbook.io.long_table import read_logs
from archbook.io.reading import read

__all__ = ["Log", "csv_text", "read", "read_logs"]
