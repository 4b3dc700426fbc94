"""The worked example on each study's opening: a figure with sliders, and its arithmetic."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from archbook.common.errors import InputError
from archbook.report import html


def explorable(study: str, *, figure: int = 1) -> html.Block:
    """A study's figure to play with, under the given figure number."""
    return html.figure(_example(study).explorable(), figure)


def arithmetic(study: str) -> html.Block:
    """A study's mechanism worked through in numbers."""
    return _example(study).arithmetic()


def _example(study: str) -> ModuleType:
    modules = {module.name.replace("_", "-"): module.name for module in iter_modules(__path__)}
    if study not in modules:
        raise InputError(f"There is no worked example of {study}. Choose from {', '.join(modules)}.")
    return import_module(f"{__name__}.{modules[study]}")
