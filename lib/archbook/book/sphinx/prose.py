"""Markdown as people write it for JupyterLab and GitHub, made to mean the same in MyST, line for line."""

import re
from collections.abc import Callable, Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from archbook.report.html.premises import FRONT_MATTER
from archbook.report.html.quotes import PHRASES

_PROSE_DIRECTIVE = re.compile(r"\{(?!code|sourcecode|math|raw|eval-rst)")
_WITHIN = r"(?:(?!\n\s*\n).)"  # any character of the same paragraph
_MISREAD = re.compile(
    rf"""
    (?P<empty_role>\{{(?:{"|".join(PHRASES)})\}})``(?![`\w])
    # As a formula, this would end where another begins, or run into a number.
    | (?P<price>\$)(?=\d(?:(?![$\\^]){_WITHIN})*(?:[\s(]\$[\w\\]|[*/–—~-]\$\d|\\[\[(]))
    | (?P<slashes>\\\\?)(?:\[(?P<block>{_WITHIN}+?)(?P=slashes)\]|\((?P<inline>{_WITHIN}+?)(?P=slashes)\))
    # Passed over: quoted code, formulas, addresses and escaped signs.
    | (?<!`)(?P<ticks>``?)(?!`){_WITHIN}+?(?<!`)(?P=ticks)(?!`)
    | \$\$.+?\$\$ | \${_WITHIN}+?(?<!\\)\$
    | \\begin\{{(?P<environment>[^}}]+)\}}.+?\\end\{{(?P=environment)\}}
    | \]\([^)\s]*\) | ://\S+ | \\.
    """,
    re.DOTALL | re.VERBOSE,
)
_LIKE_TEX = re.compile(r"\A\s+\S|\\[A-Za-z]|(?<!\\)[_^=+]|\A[A-Za-z]\Z")
_FORMULA_IN_A_CELL = re.compile(
    r"(?P<formula>\$(?:\\.|[^$|\\])+\$|\{math\}`[^`]+`)"
    r"|(?P<ticks>`+).+?(?P=ticks)|\\."  # passed over
)
_MARKUP = re.compile(
    r"[!#$&*<>@\[\\\]`{|}~]"
    r"|\.(?=[A-Za-z])|[:/](?=/)"  # these would make a link
    r"|(?<![^\W_])_|_(?![^\W_])"  # within a word, it stays as it is
)


def substitute(pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str | None], text: str) -> str:
    """As `re.sub`, but outside blocks of code. A match for which `replace` gives None stays as it is."""
    pieces, position = [], 0
    for match in pattern.finditer(without_code(text)):
        if replacement := replace(match):
            pieces += [text[position : match.start()], replacement]
            position = match.end()
    return "".join(pieces) + text[position:]


def as_myst(text: str) -> str:
    """Rewrite what MyST would misread, and keep every line in its place."""
    text = substitute(_MISREAD, _rewritten, text)
    lines = text.split("\n")
    for block, numbers in _blocks(text):
        if block.type == "fence" and block.info.strip() == "math":  # GitHub's way to set a formula apart
            lines[numbers[0]] = lines[numbers[0]].replace("math", "{math}")
        elif block.type == "table_open":
            for number in numbers:
                lines[number] = _FORMULA_IN_A_CELL.sub(_with_double_bars, lines[number])
    return "\n".join(lines)


def _rewritten(match: re.Match[str]) -> str | None:
    """An empty quotation is of the page's dataset, a price is no formula, and TeX's brackets make one."""
    if match["empty_role"]:
        return f"{match['empty_role']}`.`"
    if match["price"]:
        return r"\$"
    tex = match["block"] or match["inline"]
    if tex and (len(match["slashes"]) > 1 or _LIKE_TEX.search(tex)):  # \[1\] is only escaped
        return f"$${tex}$$" if match["block"] else f"${tex}$"
    return None


def _with_double_bars(match: re.Match[str]) -> str:
    r"""A table takes the backslash off `\|`, which would turn a norm into an absolute value."""
    return match[0].replace(r"\|", r"\Vert ") if match["formula"] else match[0]


def as_plain_text(text: str) -> str:
    """A user's text as one line of MyST in which nothing is markup."""
    return _MARKUP.sub(lambda sign: f"&#{ord(sign[0])};", " ".join(text.split()))


def include(name: str, text: str) -> str:
    """MyST that puts a file of the book under a page's title, with its links from its own folder."""
    offset = 1 if top_heading_level(text) == 1 else 0
    return f"```{{include}} /{name}\n:relative-docs: .\n:encoding: utf-8-sig\n:heading-offset: {offset}\n```"


def references_in(directive_text: str) -> list[str]:
    """The lines of a directive that quotes findings. An empty one refers to the page's own dataset."""
    return [line for line in directive_text.splitlines() if line.strip()] or [""]


def without_code(text: str) -> str:
    """The text with spaces for its front matter and blocks of code, so that all else keeps its place."""
    lines = without_front_matter(text).split("\n")
    for block, numbers in _blocks(text):
        if block.type in ("fence", "code_block", "html_block"):
            for number in numbers:
                lines[number] = " " * len(lines[number])
    return "\n".join(lines)


def top_heading_level(text: str) -> int | None:
    """1 if the text has a `#` heading, else 2 if it has a `##` one, and so on. None if it has none."""
    headings = [token for token in _parse(text) if token.type == "heading_open" and token.level == 0]
    return min((int(heading.tag[1]) for heading in headings), default=None)


def without_front_matter(text: str) -> str:
    """The text with spaces for its front matter."""
    return FRONT_MATTER.sub(lambda match: re.sub(".", " ", match[0]), text)


def _parse(text: str) -> list[Token]:
    parser = MarkdownIt().enable("table").disable("inline")
    return parser.parse(without_front_matter(text).replace("\r", " "))


def _blocks(text: str, first_line: int = 0) -> Iterator[tuple[Token, range]]:
    """Each block, and the numbers of its lines. A directive that holds prose gives the blocks inside it."""
    for token in _parse(text):
        if not token.map:
            continue
        start, end = (first_line + line for line in token.map)
        if token.type == "fence" and _PROSE_DIRECTIVE.match(token.info.strip()):
            yield from _blocks(token.content, start + 1)
        else:
            yield token, range(start, end)
