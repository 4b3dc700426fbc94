"""Writing YAML with the standard library alone, as the lab also runs where PyYAML is not installed."""

import json
import math
import re
from collections.abc import Mapping
from textwrap import indent
from typing import Any

# Text that needs no quotes: one word, which YAML does not read as a boolean or as null.
_PLAIN_TEXT = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z][\w.-]*\Z", re.ASCII)


def to_yaml(value: Any) -> str:
    """Return block-style YAML for mappings, lists, text, numbers, booleans and None."""
    if not _is_block(value):
        return f"{_inline(value)}\n"
    if not isinstance(value, Mapping):
        return "".join(f"- {indent(to_yaml(item), '  ').lstrip()}" for item in value)
    text = ""
    for key, item in value.items():
        if _is_block(item):
            text += f"{_inline(str(key))}:\n{indent(to_yaml(item), '  ')}"
        else:
            text += f"{_inline(str(key))}: {to_yaml(item)}"
    return text


def _is_block(value: Any) -> bool:
    """Whether the value takes lines of its own. Lists of numbers and empty containers do not."""
    if isinstance(value, list | tuple):
        return any(not isinstance(item, int | float) for item in value)
    return isinstance(value, Mapping) and bool(value)


def _inline(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, float):
        if not math.isfinite(value):
            return "null"
        # YAML 1.1 reads 1e-05 as text, and 1.0e-05 as a number.
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(float(value)))
    if isinstance(value, str):
        if _PLAIN_TEXT.match(value):
            return value
        quoted = json.dumps(value, ensure_ascii=False)
        return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)
    return json.dumps(value)
