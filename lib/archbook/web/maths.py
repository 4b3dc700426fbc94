"""TeX as MathML, which browsers show with no script, font or network."""

import re
from html import escape

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.util import logging
from sphinx.util.math import get_node_equation_number
from sphinx.writers.html5 import HTML5Translator

_log = logging.getLogger(__name__)
# As in ln L, where TeX leaves a thin space and latex2mathml none.
_FUNCTION_NAME = re.compile(r"(?<!<msub>)(?<!<msup>)<mi>([a-z]{2,})</mi>(?=<m(?:i|n|sub|sup))")


def visit_inline(translator: HTML5Translator, node: nodes.math) -> None:
    translator.body.append(_mathml(node, "inline"))
    raise nodes.SkipNode


def visit_block(translator: HTML5Translator, node: nodes.math_block) -> None:
    translator.body.append(translator.starttag(node, "div", CLASS="ab-equation", tabindex="0"))
    translator.body.append(_mathml(node, "block"))
    if node.get("number"):
        translator.body.append(f"<span>({get_node_equation_number(translator, node)})</span>")
    translator.body.append("</div>\n")
    raise nodes.SkipNode


def _mathml(node: nodes.Element, display: str) -> str:
    # latex2mathml knows `aligned` only by the name `split`.
    tex = node.astext().replace("{aligned}", "{split}")
    try:
        return _FUNCTION_NAME.sub(r'<mi style="padding-right:.17em">\1</mi>', convert(tex, display=display))
    except Exception:  # its errors share no base class
        _log.warning("This formula cannot be read, so it is shown as typed: %s", tex, location=node)
        return f"<code>{escape(node.astext())}</code>"
