"""The worked example of each study's mechanism."""

from importlib import import_module
from types import ModuleType

from archbook import web
from archbook.errors import InputError

_EXAMPLES = (
    "sparse-attention",
    "parameter-reuse",
    "linear-attention",
    "anchoring",
    "ablation",
    "benchmarks",
    "scaling-law",
)


def explorable(study: str, *, figure: int = 1) -> web.Block:
    """A study's figure to play with, under the given figure number."""
    return web.figure(_example(study).explorable(), figure)


def arithmetic(study: str) -> web.Block:
    """A study's mechanism worked through in numbers."""
    return _example(study).arithmetic()


def _example(study: str) -> ModuleType:
    if study not in _EXAMPLES:
        raise InputError(f"There is no worked example of {study}. Choose from {', '.join(_EXAMPLES)}.")
    return import_module(f"archbook.studies.{study.replace('-', '_')}.opening")
