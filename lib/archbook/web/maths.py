"""TeX as MathML, which browsers show with no script, font or network. What cannot be drawn is an error."""

import re
from functools import cache
from typing import Any

from docutils import nodes
from math_core import LatexError, LatexToMathML
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util.logging import get_node_location
from sphinx.util.math import get_node_equation_number
from sphinx.writers.html5 import HTML5Translator

from archbook.errors import InputError

_GROUP = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}"
# Common TeX that math-core knows by another name. Environments lose their numbers, which Sphinx gives.
_SYNONYMS = (
    (r"\\(begin|end)\{split\}", r"\\\1{aligned}"),
    (r"\\(begin|end)\{(align|equation|gather|multline)\}", r"\\\1{\2*}"),
    (r"\\begin\{alignat\*?\}\{\d+\}|\\begin\{flalign\*?\}", r"\\begin{align*}"),
    (r"\\end\{(?:alignat|flalign)\*?\}", r"\\end{align*}"),
    (r"\\begin\{eqnarray\*?\}", r"\\begin{array}{rcl}"),
    (r"\\end\{eqnarray\*?\}", r"\\end{array}"),
    (r"\\[mh]box\b", r"\\text"),
    (r"\\DeclareMathOperator(\*?)\s*\{?(\\\w+)\}?\s*" + _GROUP, r"\\def\2{\\operatorname\1{\3}}"),
    (r"\\mathop\s*" + _GROUP + r"\\limits\s*_\s*(?:" + _GROUP + r"|(\\\w+|\S))", r"\\underset{\2\3}{\1}"),
)
_TEXT = re.compile(r"\\text\s*" + _GROUP)
_STRUCTURE = re.compile(r"\\begin\b|\\end\b|\\\\|\\.|[{}&]")


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_visit_inline, None), (_visit_block, None))
    app.connect("config-inited", _use_by_default, priority=100)


def _use_by_default(app: Sphinx, config: Config) -> None:
    config.html_math_renderer = config.html_math_renderer or "mathml"


def _visit_inline(translator: HTML5Translator, node: nodes.math) -> None:
    translator.body.append(_mathml(translator, node, node.astext(), block=False))
    raise nodes.SkipNode


def _visit_block(translator: HTML5Translator, node: nodes.math_block) -> None:
    number = get_node_equation_number(translator, node) if node.get("number") else None
    if "amsmath" in node["classes"]:
        node["ids"] = []  # MyST gives it a random one, which would differ between builds
    mathml = _mathml(translator, node, node.astext(), block=True)
    if re.fullmatch(r"<math[^>]*></math>", mathml):  # it only defines macros
        raise nodes.SkipNode
    # A span, since `$$` may stand within a paragraph, which a div would end.
    translator.body += [translator.starttag(node, "span", "", CLASS="ab-equation", tabindex="0"), mathml]
    if number and r"\tag" not in node.astext():
        translator.body.append(f"<span>({number})</span>")
    translator.body.append("</span>\n")
    raise nodes.SkipNode


def _mathml(translator: Any, node: nodes.Element, tex: str, *, block: bool) -> str:
    converter = _converter(translator.builder, translator.builder.current_docname)
    try:
        if re.search(r"\\(eq)?ref\b", tex):
            raise LatexError("to refer to an equation, write `$$ ... $$ (label)` and {eq}`label`.")
        return converter.convert_with_global_state(_prepared(tex, block), displaystyle=block)
    except LatexError as error:
        place = get_node_location(node) or get_node_location(node.parent)
        cause = re.sub(r"^\d+: ", "", str(error))
        raise InputError(f"{place}: this formula cannot be drawn: {cause}\n    {tex.strip()}") from None


@cache
def _converter(builder: Any, page: str) -> LatexToMathML:
    """One for each page, so that a macro lasts to the end of its own. Those in _config.yml are on all."""
    macros = (builder.config.mathjax3_config or {}).get("tex", {}).get("macros", {})
    try:
        return LatexToMathML(
            macros={name: body if isinstance(body, str) else body[0] for name, body in macros.items()},
            global_group=True,
            fancy_error=False,
            allow_unreliable_rendering=True,  # as \widetilde is, but only in how far it stretches
        )
    except LatexError as error:
        raise InputError(f"_config.yml: a macro of mathjax3_config cannot be read: {error}") from None


def _prepared(tex: str, block: bool) -> str:
    for pattern, replacement in _SYNONYMS:
        tex = re.sub(pattern, replacement, tex)
    tex = _TEXT.sub(lambda text: re.sub(r"(?<!\\)\$(.+?)(?<!\\)\$", r"}\1\\text{", text[0]), tex)
    if not block:
        return tex
    # As in Sphinx, a blank line parts two equations, and rows need no environment around them.
    parts = [part for part in re.split(r"\n\s*\n", tex) if part.strip()]
    tex = "\n".join(parts)
    if len(parts) > 1 and all(_outer_marks(part) is not None for part in parts) and not _defines(tex):
        tex = "\n\\\\\n".join(parts)
    marks = _outer_marks(tex) or set()
    if r"\tag" in tex and not re.search(r"\\begin\{(align|equation|gather|multline)\*\}", tex):
        environment = "align*" if "&" in marks else "gather*"
    elif marks:
        environment = "aligned" if "&" in marks else "gathered"
    else:
        return tex
    return f"\\begin{{{environment}}}{tex}\n\\end{{{environment}}}"


def _defines(tex: str) -> bool:
    return bool(re.search(r"\\((re)?newcommand|def)\b", tex))


def _outer_marks(tex: str) -> set[str] | None:
    """The row and column marks outside all groups and environments; None if one of those is left open."""
    depth, marks = 0, set()
    for token in _STRUCTURE.findall(tex):
        depth += (token in ("{", r"\begin")) - (token in ("}", r"\end"))
        if depth == 0 and token in ("&", "\\\\"):
            marks.add(token)
    return None if depth else marks
