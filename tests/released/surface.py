"""Print what users can call in whichever archbook is on the path, and its findings on a book's datasets."""

import contextlib
import inspect
import io
import json
import os
import re
import sys
from pathlib import Path

import archbook
from archbook import extend, openings
from archbook.cli import main
from archbook.studies.registry import BUILT_IN, find_study

COMMANDS = "compare add update plan inspect read init build serve check diff publish"


def flags(*command):
    os.environ["COLUMNS"], sys.argv = "250", ["archbook", *command, "--help"]
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main()
    return re.findall(r"--[a-z][a-z-]+\b(?![-…])", text.getvalue())


def arguments(function):
    """Each by its name, and where it may be given by position, also by that."""
    with contextlib.suppress(ValueError, TypeError):
        for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
            if name.startswith("_"):
                continue
            yield name
            if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                yield f"{name} at {place}"
            if parameter.default is not parameter.empty:
                yield f"{name} left out"


def members(owner):
    for name in (name for name in dir(owner) if not name.startswith("_")):
        yield name
        if inspect.ismethod(member := getattr(owner, name)):
            yield from (f"{name}({argument})" for argument in arguments(member))


surface = {f"archbook {command}": flags(command) for command in COMMANDS.split()}
surface |= {f"archbook lab {study}": flags("lab", study) for study in BUILT_IN[:4]}
for module in (archbook, extend, openings):
    surface |= {f"{module.__name__}.{name}": [*arguments(getattr(module, name))] for name in module.__all__}
for study in BUILT_IN:
    for name, table in find_study(study).tables.items():
        surface[f"{study}: {name}"] = [
            name for column in table.columns for name in (column.name, *column.aliases)
        ]

findings = []
for spec in sorted(Path().glob("data/*/*/dataset.yml")):
    page = archbook.open_page(spec.parent)
    (record,) = (
        output for kind, output in page.answer()._repr_mimebundle_().items() if kind.endswith("+json")
    )
    surface[f"sections of {spec.parent}"] = record["has"]
    findings += record["findings"]
report = archbook.compare("linear-attention", "../runs.csv", "dense")
surface |= {"page": [*members(page)], "report": [*members(report)]}
surface["finding"] = ["to_dict"] if hasattr(report.findings[0], "to_dict") else []
json.dump({"surface": surface, "findings": findings}, sys.stdout)
