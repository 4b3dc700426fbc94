"""Draw formulas while the book is built, so that a page needs no script, font or network for them.

MathJax turns TeX into SVG, as it does in JupyterLab, with MathML for screen readers and search.
"""

import json
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import quickjs
import yaml
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util import logging
from sphinx.util.math import get_node_equation_number
from sphinx.writers.html5 import HTML5Translator

RENDERER = "archbook"
_STRUCTURE = re.compile(r"\\begin\b|\\end\b|\\\\|\\.|[{}&]")
_DEFINITION = re.compile(r"\\((re)?newcommand|def|DeclareMathOperator)\b")
_STACK_BYTES = 4 * 2**20  # the default is too little for deeply nested fractions
_log = logging.getLogger(__name__)


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer(RENDERER, (_visit_inline, None), (_visit_block, None))
    app.connect("doctree-read", _draw_page, priority=100)  # before headings are copied to the menus


def _draw_page(app: Sphinx, doctree: nodes.document) -> None:
    """Draw a page's formulas in order, as a macro lasts to the end of its page."""
    if app.config.html_math_renderer == RENDERER:
        formulas = doctree.findall(lambda node: isinstance(node, nodes.math | nodes.math_block))
        for number, node in enumerate(formulas):
            node["drawn"] = _draw(node, app.config, starts_page=number == 0)


def _draw(node: Any, config: Config, *, starts_page: bool) -> str:
    """A formula's HTML. A fault is logged, and not raised, so that the author learns of them all at once."""
    tex, is_block = node.astext(), isinstance(node, nodes.math_block)
    try:
        if starts_page:  # forget what earlier formulas defined
            macros = (config.mathjax3_config or {}).get("tex", {}).get("macros", {})
            _engine().get("startPage")(json.dumps(_common_macros() | macros))
        html = _engine().get("draw")(_with_rows(tex) if is_block else tex, is_block)
        faults = re.findall(r'data-mjx-error="([^"]*)', html)
        if re.search(r'class="MathJax_ref"><mtext>\(?\?\?\?', html):
            faults = ["to refer to an equation, write `$$ ... $$ (label)` and {eq}`label`"]
    except quickjs.JSException as error:
        faults = str(error).removeprefix("Error: ").splitlines()
    if faults:
        place = node if node.line else node.parent
        _log.error(
            "this formula cannot be drawn: %s\n    %s", faults[0], " ".join(tex.split()), location=place
        )
        return ""
    only_defines_macros = re.search(r"<math[^>]*></math>", html)
    return "" if only_defines_macros else html


@cache
def _engine() -> quickjs.Context:
    """A JavaScript engine in which MathJax is loaded."""
    folder = Path(str(files("sphinx-mathjax-offline")), "static", "mathjax")
    engine = quickjs.Context()
    engine.set_max_stack_size(_STACK_BYTES)
    engine.set("folder", folder.as_posix())
    engine.add_callable("read", lambda file: Path(file).read_text(encoding="utf-8"))
    for script in (Path(__file__).with_name("mathjax.js"), folder / "startup.js"):
        engine.eval(script.read_text(encoding="utf-8"))
    while engine.execute_pending_job():
        pass
    return engine


@cache
def _common_macros() -> dict[str, Any]:
    common = yaml.safe_load(Path(__file__).with_name("macros.yml").read_bytes())
    operators = {name: rf"\operatorname{{{name}}}" for name in common["operators"].split()}
    symbols = dict(pair.split("=") for pair in common["symbols"].split())
    return common["macros"] | operators | symbols


def _html(translator: HTML5Translator, node: nodes.Element) -> str:
    if "drawn" in node:
        return node["drawn"]
    # Some formulas, such as a bibliography's, are made after their page was read.
    return _draw(node, translator.config, starts_page=True)


def _visit_inline(translator: HTML5Translator, node: nodes.math) -> None:
    translator.body.append(f'<span class="ab-maths">{_html(translator, node)}</span>')
    raise nodes.SkipNode


def _visit_block(translator: HTML5Translator, node: nodes.math_block) -> None:
    label = ""
    if node.get("number") and r"\tag" not in node.astext():
        label = f"<span>({get_node_equation_number(translator, node)})</span>"
    if "amsmath" in node["classes"]:
        node["ids"] = []  # MyST gives it a random one, which would differ between builds
    if html := _html(translator, node):
        # A span, since `$$` may stand within a paragraph, which a div would end.
        start = translator.starttag(node, "span", "", CLASS="ab-maths ab-equation", tabindex="0")
        translator.body.append(f"{start}{html}{label}</span>\n")
    raise nodes.SkipNode


def _with_rows(tex: str) -> str:
    """As in Sphinx, let a blank line part two equations, and let rows go without an environment."""
    equations = [part for part in re.split(r"\n\s*\n", tex) if part.strip()]
    if not _DEFINITION.search(tex) and all(_outer_marks(part) is not None for part in equations):
        tex = "\n\\\\\n".join(equations)
    marks = _outer_marks(tex)
    if not marks:
        return tex
    environment = "align*" if "&" in marks else "gather*"
    return f"\\begin{{{environment}}}{tex}\n\\end{{{environment}}}"


def _outer_marks(tex: str) -> set[str] | None:
    """The row and column marks outside all groups and environments; None if one of those is left open."""
    depth, marks = 0, set()
    for token in _STRUCTURE.findall(tex):
        if token in ("{", r"\begin"):
            depth += 1
        elif token in ("}", r"\end"):
            depth -= 1
        elif depth == 0 and token in ("&", "\\\\"):
            marks.add(token)
    return None if depth else marks
