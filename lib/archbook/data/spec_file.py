"""Read a `dataset.yml`, with every name as typed and every mistake placed on its line."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from archbook.common.errors import InputError
from archbook.common.phrases import nearest
from archbook.data.spec import FORMAT, Claim, DatasetSpec, Law, Source, TableSpec

SPEC_FILE = "dataset.yml"
SCHEMA_FILE = "dataset.schema.json"
MAX_VALUES = 100_000
MAX_DEPTH = 32

_Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value, as in ("claims", 0, "margin")."""
_SECTIONS: dict[str | int, tuple[type[BaseModel], int]] = {
    "claims": (Claim, 3),
    "source": (Source, 2),
    "law": (Law, 2),
    "tables": (TableSpec, 3),
}
"""The model of each nested section, and how deep in the file its keys lie."""
_WRONG_SHAPES = {
    "string_type": "should be text; put it in quotes if it holds braces, brackets or a colon",
    "dict_type": "should be a mapping, as in {name: value}",
    "model_type": "should be a mapping, as in {name: value}",
    "list_type": "should be a list, with a dash before each item",
}


def read_spec(path: Path) -> DatasetSpec:
    """Read and check a dataset.yml."""
    lines: dict[_Place, int] = {}
    try:
        # Composing stops short of YAML's types, which would turn `no` into false and `1.10` into 1.1.
        root = yaml.compose(path.read_bytes(), Loader=yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line}: not valid YAML ({error.problem}). Indent with spaces, and put text in quotes "
            "if it holds a colon or starts with a symbol."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not text that YAML allows. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{path} is nested more than {MAX_DEPTH} levels deep.") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} should hold keys such as title, evidence, baseline and files.")
    return make_spec(_as_typed(root, (), lines, path), str(path), lines)


def make_spec(
    settings: Mapping[str, Any], origin: str = "settings", lines: Mapping[_Place, int] | None = None
) -> DatasetSpec:
    """Check the keys of a dataset.yml, however they were given; `origin` names them in errors."""
    version = str(settings.get("format", FORMAT))
    if version.isdecimal() and int(version) > FORMAT:
        raise InputError(
            f"{origin} is in format {version}, and this archbook reads format {FORMAT}. Upgrade archbook."
        )
    try:
        return DatasetSpec.model_validate(
            {**settings, "format": FORMAT if version == str(FORMAT) else version}
        )
    except ValidationError as error:
        raise InputError(_describe_errors(error, settings, origin, lines or {})) from None


def schema_text() -> str:
    """The JSON Schema of dataset.yml, from which editors complete and check it."""
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **DatasetSpec.model_json_schema()}
    return json.dumps({**schema, "title": "archbook dataset.yml"}, indent=2) + "\n"


def _as_typed(node: yaml.Node, place: _Place, lines: dict[_Place, int], path: Path) -> Any:
    """A YAML node as lists, dicts and text. It fills `lines` with the line of each place."""
    lines.setdefault(place, node.start_mark.line + 1)
    if len(lines) > MAX_VALUES or len(place) > MAX_DEPTH:
        raise InputError(f"{path} holds more than {MAX_VALUES:,} values or {MAX_DEPTH} levels of nesting.")
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_as_typed(item, (*place, index), lines, path) for index, item in enumerate(node.value)]
    mapping = {}
    for key, child in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{path}, line {line}: a key should be a plain name.")
        inner = (*place, key.value)
        if inner in lines:
            raise InputError(
                f"{path}, line {line}: '{key.value}' is already given on line {lines[inner]}. Keep one."
            )
        lines[inner] = line
        value = _as_typed(child, inner, lines, path)
        model, depth = _section_of(inner)
        # A key of the format that is left empty keeps its default, but a user's name must have a value.
        if value is not None or len(inner) != depth or key.value not in model.model_fields:
            mapping[key.value] = value
    return mapping


def _section_of(place: _Place) -> tuple[type[BaseModel], int]:
    """The model that a place belongs to, and how deep in the file that model's keys lie."""
    if len(place) > 1 and place[0] in _SECTIONS:
        return _SECTIONS[place[0]]
    return DatasetSpec, 1


def _describe_errors(
    error: ValidationError, settings: Mapping[str, Any], origin: str, lines: Mapping[_Place, int]
) -> str:
    """A line for each place that is wrong. Unknown keys come first, as they often cause the other errors."""
    messages: dict[_Place, str] = {}
    for problem in sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden"):
        place = _place_in(settings, problem["loc"])
        line = f", line {lines[place]}" if place in lines else ""
        key = problem["loc"] if problem["type"] == "missing" else place
        messages.setdefault(key, f"{origin}{line}: {_explain(problem, place)}")
    return "\n".join(messages.values())


def _place_in(settings: Any, location: _Place) -> _Place:
    """The part of pydantic's location that exists in the file."""
    for depth, key in enumerate(location):
        keys = range(len(settings)) if isinstance(settings, list) else settings
        if not isinstance(keys, Mapping | range) or key not in keys:
            return location[:depth]
        settings = settings[key]
    return location


def _explain(problem: ErrorDetails, place: _Place) -> str:
    """One of pydantic's errors in plain words."""
    name = ".".join(key for key in place if isinstance(key, str))
    if problem["type"] == "extra_forbidden":
        model, _ = _section_of(place)
        key = str(place[-1])
        if " " in key and problem["input"] in (None, ""):  # within { }, a comma ends a text
            return f"unknown key '{key}'. If it is part of a text with a comma, put that text in quotes."
        return f"unknown key '{key}'. {nearest(key, model.model_fields)}"
    if place[:1] == ("axes",) and problem["type"] in ("missing", "too_long", "tuple_type"):
        return f"{name} should be two numbers, as in [2.0, 3.5]."
    if problem["type"] == "missing":
        model, _ = _section_of(problem["loc"])
        missing = str(problem["loc"][-1])
        return f"the key '{missing}' is missing. {model.model_fields[missing].description}"
    if problem["type"] == "value_error":
        return f"{problem['ctx']['error']}.".replace("?.", "?")
    if problem["input"] is None:
        return f"{name} is empty. Give it a value, in quotes if that is the word null."
    if problem["type"] in _WRONG_SHAPES:
        return f"{name} {_WRONG_SHAPES[problem['type']]}."
    # As in "Input should be a valid number, unable to parse string as a number".
    rule = problem["msg"].split(", unable to")[0].split(" ", 1)[1]
    return f"{name} {rule}, not '{problem['input']}'."
