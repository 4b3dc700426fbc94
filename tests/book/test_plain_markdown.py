"""MyST as it goes into a downloaded notebook."""

from base64 import b64encode

import pytest

from archbook.book.layout import Book
from archbook.book.site.plain_markdown import Bibliography, PlainMarkdown
from archbook.report.html.quotes import Quotes

PICTURE = f"data:image/png;base64,{b64encode(b'curve').decode()}"
BIBLIOGRAPHY = r"""
@article{many, author = {M{\"u}ller, A. and Two, B. and Three, C.}, year = {2020}, eprint = {2001.1}}
@misc{team, author = {{Some Team} and van Dam, D.}, year = {2021}}
"""
AS_TYPED = [
    "![out](../../../../private.png) ![lost](gone.png)",
    "Quote a result with ``{finding}`STUDY/NAME` ``, or with {estimate}`no/such`.",
    "````md\n```{note}\n{ref}`a`\n```\n````",
    "$[a](b)$ and [the paper](https://example.org/a)",
]
CHANGED = {
    "---\nauthor: Someone\n---\n![in](<a curve.png>)": f"![in]({PICTURE})",
    '<img width="9" src="a curve.png">': f'<img width="9" src="{PICTURE}">',
    "```{figure} a curve.png\n:width: 50%\nIts *caption*.\n```": f"![]({PICTURE})\n\nIts *caption*.",
    "{cite:t}`many` and {cite:p}`team,gone`": (
        "Müller et al. (2020, arXiv:2001.1) and (Some Team and van Dam, 2021; gone)"
    ),
    "```{admonition} Why\n:class: dropdown\nOne {math}`x`.\n```": "> **Why**\n> \n> One $x$.",
    "::::{note}\n:::{tip}\nInner\n:::\n::::": "> **Note**\n> \n> > **Tip**\n> > \n> > Inner",
    "(here)=\nSee {ref}`the rest <there>`, and [pilots](pilots.md).": "See the rest, and pilots.",
    "```math\nx^2\n```": "$$\nx^2\n$$",
    "It is {glue:text}`mean:.1f`.": "It is 2.5.",
}


@pytest.mark.parametrize(("myst", "plain"), [*zip(AS_TYPED, AS_TYPED, strict=True), *CHANGED.items()])
def test_it_reads_in_jupyter_and_embeds_only_the_books_own_pictures(myst, plain, tmp_path):
    root = tmp_path / "book"
    (root / "data/toy/a").mkdir(parents=True)
    (root / "data/toy/a/a curve.png").write_bytes(b"curve")
    (root / "_config.yml").write_text("bibtex_bibfiles: [own.bib]")
    (root / "own.bib").write_text(BIBLIOGRAPHY)
    (tmp_path / "private.png").write_bytes(b"private")
    notes, cited = "data/toy/a/notes.md", Bibliography(Book(root))
    assert PlainMarkdown(root, notes, "toy/a", Quotes({}), cited, {"mean": "2.512"}).convert(myst) == plain
