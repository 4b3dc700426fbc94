"""A panel as static SVG, which is what shows without JavaScript."""

import json
import re
from typing import Any

from archbook.errors import BuildError

_GEOMETRY = re.compile(r' (?:d|transform|x2|y2)="[^"]*"')
_MARK_GROUP = re.compile(r'<g class="mark-(?!group|text)\w+ role-mark[^>]*(?<!/)>(.*?)</g>', re.DOTALL)
_SHAPE = re.compile(r'<path [^>]*?\bd="M[^"]*[LlHhVvCcAa][^>]*>|<line [^>]*>')
_INVISIBLE = re.compile(r'NaN|Infinity| opacity="0"')


def draw(spec: dict[str, Any], prefix: str) -> str:
    """`prefix` keeps the ids of one panel apart from those of the others on its page."""
    import vl_convert

    try:
        svg = vl_convert.vegalite_to_svg(json.dumps(spec), allowed_base_urls=[])
    except ValueError as error:
        raise BuildError(f"The chart {prefix} could not be drawn: {error}") from None
    # Vega numbers its ids by all that the process has drawn before, which would differ between builds.
    for number, old in enumerate(re.findall(r'<(?:clipPath|\w+Gradient|pattern) id="([^"]+)"', svg)):
        new = f"{prefix}-{number}"
        svg = svg.replace(f'id="{old}"', f'id="{new}"').replace(f'"url(#{old})"', f'"url(#{new})"')
    return _GEOMETRY.sub(lambda found: re.sub(r"(\.\d\d)\d+", r"\1", found[0]), svg)


def has_marks(svg: str) -> bool:
    """Whether any data is visible. Axes and labels do not count."""
    return any(
        not _INVISIBLE.search(shape) for group in _MARK_GROUP.findall(svg) for shape in _SHAPE.findall(group)
    )
