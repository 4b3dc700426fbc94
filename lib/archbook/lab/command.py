"""`archbook lab` and `python -m archbook.lab`: run one experiment, and print its dataset's folder."""

import time
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from archbook.common.errors import ArchbookError
from archbook.common.progress import say
from archbook.lab.arguments import parse_arguments
from archbook.lab.errors import OutOfTime, require

# The experiments on pretrained models, each a folder with a `run.py`, and what they need besides torch.
_PACKAGES = {
    "swap": ["transformers"],
    "retrieval": ["transformers"],
    "anchoring": ["transformers", "sklearn", "pyarrow"],
}


def main(argv: Sequence[str], prog: str) -> int:
    """Run the command, and return its exit status."""
    options = parse_arguments(argv, prog)
    try:
        _run_experiment(options)
        print(options.out)
    except OutOfTime:
        say(
            f"Stopped at the time limit, with the work so far saved in {options.out}. "
            "The same command carries on."
        )
    except ArchbookError as error:
        say(f"error: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        say("Interrupted. The same command carries on from the last checkpoint.")
        return 130
    return 0


def _run_experiment(options: Namespace) -> None:
    """Import the experiment only once its packages are known to be there, and run it."""
    require("torch", *_PACKAGES.get(options.experiment, []))
    folder = options.experiment if options.experiment in _PACKAGES else "experiments"
    module = import_module(f"archbook.lab.{folder}.run")
    options.deadline = time.time() + options.time_limit  # on the wall clock, which workers share
    module.run(options)
