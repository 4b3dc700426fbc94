"""`archbook lab` and `python -m archbook.lab`. It uses argparse, so as to run where Typer is not installed."""

import argparse
from collections.abc import Sequence

from archbook.errors import ArchbookError
from archbook.lab.progress import say


def main(argv: Sequence[str], prog: str) -> int:
    try:
        return _dispatch(list(argv), prog)
    except ArchbookError as error:
        say(f"error: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        say("Interrupted. The same command carries on from the last checkpoint.")
        return 130


def _dispatch(argv: list[str], prog: str) -> int:
    if argv[:1] == ["anchoring"]:
        from archbook.lab.anchoring.command import main as run_anchoring

        return run_anchoring(argv[1:], f"{prog} anchoring")
    parser = argparse.ArgumentParser(prog=prog)
    parser.add_argument("study", choices=["anchoring"])
    parser.parse_args(argv)
    return 2
