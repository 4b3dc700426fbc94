"""The lab's exceptions that must be importable without PyTorch."""

from importlib.util import find_spec

from archbook.common.errors import InputError


class OutOfTime(Exception):
    """The time limit has passed, and the work so far is saved."""


class MissingPackageError(InputError, ImportError):
    """An optional package is needed and is not installed."""


def require(*packages: str, extra: str = "lab") -> None:
    """Raise an error that says what to install, if any of `packages` is missing."""
    for package in packages:
        if find_spec(package) is None:
            raise MissingPackageError(
                f"the lab needs {package}, which is not installed. "
                f"In a clone of archbook, run: pip install '.[{extra}]'"
            )
