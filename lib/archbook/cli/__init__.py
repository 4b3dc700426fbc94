"""The `archbook` command. Each command is one library call, imported late so that start-up stays quick."""

import atexit
import gc
import io
import sys

from archbook.common.errors import ArchbookError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows redirects them in a code page with no minus sign
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # The collector would go over every imported module again and again, and once more at exit. That is a
    # quarter of a small comparison. The lab leaves it alone, since its garbage may hold a GPU's memory.
    if sys.argv[1:2] != ["lab"]:
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    try:
        if sys.argv[1:] == ["build"]:  # loading Typer would be most of a build that has nothing to do
            from archbook.book.build import build
            from archbook.book.layout import Book

            print(build(Book.find()))
        else:
            from archbook.cli.app import command

            command(prog_name="archbook")
    except ArchbookError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        sys.exit(130)
