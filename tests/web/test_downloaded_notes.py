"""Notes as they go into a downloaded notebook."""

import base64
import json

import nbformat

from archbook.book.contents import Page
from archbook.book.downloads import with_notes
from archbook.book.layout import Book
from archbook.web.quotes import Quotes

NOTES = """---
author: Someone
---
![in](<a curve.png>) ![out](../../../../private.png) ![lost](gone.png)

Quote a result with ``{finding}`STUDY/NAME` ``, or with {estimate}`no/such`.
"""


def test_pictures_within_the_book_are_embedded_and_examples_stay_as_typed(tmp_path):
    folder = tmp_path / "book/data/toy/a"
    folder.mkdir(parents=True)
    (folder / "notes.md").write_text(NOTES)
    (folder / "a curve.png").write_bytes(b"curve")
    (tmp_path / "private.png").write_bytes(b"private")
    page, empty = Page("toy/a", "chapters/toy.ipynb", dataset="data/toy/a"), nbformat.v4.new_notebook()
    notebook = nbformat.reads(with_notes(json.dumps(empty), Book(tmp_path / "book"), page, Quotes({})), 4)
    nbformat.validate(notebook)
    picture = f"data:image/png;base64,{base64.b64encode(b'curve').decode()}"
    assert notebook.cells[0].source == NOTES.split("---\n")[2].replace("<a curve.png>", picture)
