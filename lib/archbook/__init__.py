"""Is this architecture variant as good as the baseline, and how sure can we be?

Public are the names below, and those of `archbook.extend`, `archbook.openings` and `archbook.lab`.
Every other module is private, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from archbook.errors import ArchbookError, InputError

if TYPE_CHECKING:
    from archbook.api import compare, open_page
    from archbook.logs import read_logs

__all__ = ["ArchbookError", "InputError", "compare", "open_page", "read_logs"]

# Loaded on first use: the command starts quickly, and the lab runs without the book's packages.
_HOMES = {"compare": "archbook.api", "open_page": "archbook.api", "read_logs": "archbook.logs"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'archbook' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def load_ipython_extension(shell: object) -> None:
    """`%load_ext archbook` makes a notebook run as it does in a build: from the book's root."""
    from archbook.book.layout import enter_book

    enter_book()


def __dir__() -> list[str]:
    return __all__
