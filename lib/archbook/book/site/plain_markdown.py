"""MyST as Markdown that Jupyter can show: no roles or directives, and no file that a reader lacks."""

import mimetypes
import re
import textwrap
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from html import unescape
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from archbook.book.layout import Book
from archbook.book.sphinx.prose import as_myst, references_in
from archbook.common.errors import InputError
from archbook.report.html.blocks import for_jupyter
from archbook.report.html.premises import FRONT_MATTER
from archbook.report.html.quotes import BLOCKS, PHRASES, Quotes

_SYNTAX = re.compile(
    r"""
    ^(?P<indent>[ ]*)(?P<fence>`{3,}|~{3,}|:{3,})[ ]*(?:\{(?P<directive>[\w:-]+)\})?(?P<argument>[^\n`]*)\n
        (?P<body>.*?)^[ ]*(?P=fence)[ \t]*$
    | \{(?P<role>[\w:-]+)\}`(?P<content>[^`]+)`
    | !\[(?P<alt>[^\]]*)\]\((?P<picture><[^>]+>|[^\s)]+)
    | (?P<tag><img\b[^<>]*?\ssrc=["'])(?P<src>[^"']+)
    | \[(?P<words>[^\[\]]*)\]\((?!\w+:)(?P<target>[^()]*)\)
    | (?P<label>^\([\w:-]+\)=[ ]*\n)
    # Passed over: quoted code, formulas and escaped signs.
    | (?<!`)(?P<ticks>``?)(?!`)[^\n]+?(?<!`)(?P=ticks)(?!`) | \$\$.+?\$\$ | \$[^$\n]+\$ | \\.
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_OPTIONS = re.compile(r"\A(?::[\w-]+:.*\n)*")
_SCRIPT = re.compile(r"(?s)<script\b.*?</script>")


class Bibliography:
    """Citations in words, from the BibTeX files that `_config.yml` names. A notebook's reader lacks those."""

    def __init__(self, book: Book) -> None:
        self.book = book

    def cite(self, key: str, in_text: bool) -> str:
        """As `Lu et al. (2025, arXiv:2502.13189)`, or without brackets. An unknown key stands for itself."""
        entry = self._entries.get(key.lower())
        if entry is None:
            return key
        people = entry.persons.get("author", [])[:3]
        names = [" ".join(map(str, person.rich_prelast_names + person.rich_last_names)) for person in people]
        authors = " and ".join(names) or key
        if len(names) > 2 or "others" in names[1:]:
            authors = f"{names[0]} et al."
        fields = entry.fields
        address = fields.get("doi") or fields.get("url")
        if "eprint" in fields:
            address = f"arXiv:{fields['eprint']}"
        details = ", ".join(filter(None, (fields.get("year"), address)))
        return f"{authors} ({details})" if in_text else f"{authors}, {details}"

    @cached_property
    def _entries(self) -> dict[str, Any]:
        from pybtex.database.input.bibtex import Parser
        from pybtex.exceptions import PybtexError

        entries: dict[str, Any] = {}
        for name in self.book.read_config().get("bibtex_bibfiles") or []:
            parser = Parser(encoding="utf-8-sig")
            with suppress(PybtexError):  # Sphinx has warned of it
                parser.parse_file(str(self.book.root / name))
            entries |= {key.lower(): entry for key, entry in parser.data.entries.items()}
        return entries


@dataclass(frozen=True)
class PlainMarkdown:
    """Converts the text of one file, for one page."""

    root: Path
    source: str
    """The file, from the book's root."""
    docname: str
    quotes: Quotes
    bibliography: Bibliography
    glued: dict[str, str]
    """The text of each glued value, by its key."""

    def convert(self, text: str) -> str:
        return self._convert(as_myst(FRONT_MATTER.sub("", text).lstrip("\n")))

    def _convert(self, myst: str) -> str:
        return _SYNTAX.sub(self._convert_match, myst)

    def _convert_match(self, match: re.Match[str]) -> str:
        with suppress(InputError):  # the page was built, so a quotation that fails is only an example
            if match["directive"]:
                body = _OPTIONS.sub("", textwrap.dedent(match["body"])).strip("\n")
                block = self._directive(match["directive"], match["argument"].strip(), body)
                return textwrap.indent(block, match["indent"])
            if match["role"]:
                return self._role(match["role"], match["content"])
        if match["picture"]:
            return f"![{match['alt']}]({self._embed(match['picture'])}"
        if match["src"]:
            return match["tag"] + self._embed(match["src"])
        if match["target"]:  # a page or file of the book
            return self._convert(match["words"]) or _escape(match["target"])
        return "" if match["label"] else match[0]

    def _role(self, name: str, content: str) -> str:
        if name == "math":
            return f"${content}$"
        if name in PHRASES:
            text = unescape(re.sub("<[^>]*>", "", self._quote(name, [content])))
        elif name.startswith("cite"):
            in_text = name.startswith("cite:t")
            text = "; ".join(self.bibliography.cite(key.strip(), in_text) for key in content.split(","))
            if not in_text:
                text = f"({text})"
        elif name.startswith("glue"):
            text = self._glued_value(content)
        else:
            text = re.sub(r"\s*<[^<>]*>$", "", content)  # a reference's own words, without its target
        return _escape(text)

    def _directive(self, name: str, argument: str, body: str) -> str:
        if name in BLOCKS:
            html = for_jupyter(_SCRIPT.sub("", self._quote(name, references_in(f"{argument}\n{body}"))))
            # A blank line would end the HTML, and Jupyter would take a dollar sign for maths.
            return f"\n<div>{' '.join(html.splitlines()).replace('$', '&#36;')}</div>\n"
        if name in ("figure", "image"):
            return f"![]({self._embed(argument)})\n\n{self._convert(body)}"
        if name == "math":
            return f"$$\n{argument}{body}\n$$"
        if name in ("code", "code-block", "sourcecode"):
            return f"````{argument}\n{body}\n````"
        if name.startswith("glue"):
            return f"{_escape(self._glued_value(argument))}\n\n{self._convert(body)}"

        # Any other directive becomes a block quotation, under its name and title.
        kind = "" if name in ("admonition", "dropdown", "margin", "sidebar") else name.capitalize()
        title = ": ".join(filter(None, (kind, self._convert(argument))))
        text = self._convert(body)
        if title:
            text = f"**{title}**\n\n{text}".rstrip("\n")
        return textwrap.indent(text, "> ", lambda _: True)

    def _quote(self, kind: str, references: list[str]) -> str:
        return self.quotes.html(kind, references, self.source, self.docname, "")

    def _glued_value(self, reference: str) -> str:
        """`reference` is a key, and may have a format, as in `mean:.1f`."""
        key, _, number_format = reference.partition(":")
        value = self.glued.get(key, "(shown on the page)")
        if number_format:
            with suppress(ValueError):
                return format(float(value), number_format)
        return value

    def _embed(self, address: str) -> str:
        """The content of a picture within the book. Any other address stays as it is."""
        path = unquote(address.strip("<>"))
        folder = self.root if path.startswith("/") else (self.root / self.source).parent
        with suppress(OSError):
            file = (folder / path.lstrip("/")).resolve()
            if _mime_type(file).startswith("image/") and file.is_relative_to(self.root.resolve()):
                return data_url(file)
        return address


def data_url(file: Path) -> str:
    return f"data:{_mime_type(file)};base64,{b64encode(file.read_bytes()).decode()}"


def _mime_type(file: Path) -> str:
    return mimetypes.guess_type(file)[0] or "application/octet-stream"


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<$]", r"\\\g<0>", text)
