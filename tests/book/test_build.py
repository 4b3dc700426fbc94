"""What a build makes of a book, and how it fails."""

import base64
import json
import subprocess
import sys

import pytest

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
TEXT_NOTEBOOK = """\
---
jupytext: {text_representation: {format_name: myst}}
kernelspec: {name: python3, display_name: Python 3}
---
# As text

```{code-cell}
print(f"answer {6 * 7}")
```
"""


def test_each_dataset_is_a_page_with_findings_and_a_notebook(first_build):
    assert first_build.ran == dict.fromkeys(["toy/a", "toy/b", "index"], "new page")
    assert first_build.estimates() == {"a": 2.9, "b": 7.0}
    assert "<h1>Dataset b" in first_build.page("toy/b")
    assert "toy a supported\ntoy b contradicted" in first_build.page("index")
    saved = (first_build.root / "_build/notebooks/toy/b.ipynb").read_bytes()
    assert saved == (first_build.html / "toy/b.ipynb").read_bytes()
    assert (first_build.html / ".nojekyll").exists()
    assert "warning" not in first_build.log.lower()


def test_an_executed_notebook_reruns_with_plain_papermill(toy):
    toy.write("data/toy/b/runs.csv", "8.5")
    command = [sys.executable, "-m", "papermill", "_build/notebooks/toy/b.ipynb", "again.ipynb"]
    subprocess.run(command, cwd=toy.root, check=True, capture_output=True)
    assert "mean 8.5" in (toy.root / "again.ipynb").read_text()


def test_an_authors_own_pages_and_settings(toy, tmp_path):
    toy.write(
        "_toc.yml",
        "format: jb-book\nroot: intro\nparts:\n"
        "  - caption: Results\n    chapters:\n      - file: chapters/toy\n"
        "  - caption: Mine\n    chapters:\n      - glob: notes/*\n"
        "      - {url: 'https://example.org', title: Elsewhere}\n",
    )
    toy.write(
        "_config.yml", "title: Our lab\nlogo: images/dot.png\nexecute:\n  exclude_patterns: ['*saved*']\n"
    )
    toy.write("intro.md", "# Welcome\n\n![A dot](images/dot.png) See [the notes](notes/about.md).\n")
    toy.write("images/dot.png", PIXEL)
    toy.write("_static/mine.css", "h1 { color: teal }")
    toy.write("README.md", "# Not in the book\n")
    toy.write("notes/text.md", TEXT_NOTEBOOK)
    toy.write("near.py", "WORD = 'root'")
    toy.write("chapters/beside.py", "WORD = 'chapters'")
    toy.notebook("notes/saved.ipynb", "# Saved", ("raise SystemError",))
    code = "import sys, near, beside; print(near.WORD, beside.WORD); open('ran', 'w').write(sys.executable)"
    toy.notebook("notes/own.ipynb", "# Own", (code,), kernelspec={"name": "gone", "display_name": "Gone"})
    toy.write("kernels/python3/kernel.json", json.dumps({"argv": ["false"], "display_name": "Broken"}))
    toy.chapter(("print('with' + 'speed')", "needs-speed"), ("print('with' + 'laws')", "needs-laws"))
    title = "</script><b>x</b> *y* $z$ {{t}} [a](b) _u_ a_b a.io :b: \\"
    toy.dataset("v1.5 é", "1", title=title, has=["speed"], notes=["Row 3 was left out."])

    ran = toy.build(env={"JUPYTER_PATH": str(toy.root)})

    assert set(ran) == {"toy/a", "toy/b", "toy/v1.5 é", "notes/own", "notes/text"}
    assert "note: Row 3 was left out." in toy.log
    assert (toy.root / "ran").read_text() == sys.executable
    intro, odd = toy.page("intro"), toy.page("toy/v1.5 é")
    assert all(text in intro for text in ("Our lab", "Mine", "Elsewhere", "notes/about.html", "mine.css"))
    assert (toy.html / "_images/dot.png").read_bytes() == PIXEL
    assert 'src="_static/dot.png"' in intro
    assert "intro.html" in toy.page("index")
    assert not (toy.html / "README.html").exists()
    assert "root chapters" in toy.page("notes/own")
    assert "answer 42" in toy.page("notes/text")
    assert "SystemError" in toy.page("notes/saved")
    assert "<h1>&lt;/script&gt;&lt;b&gt;x&lt;/b&gt; *y* $z$ {{t}} [a](b) _u_ a_b a.io :b: \\" in odd
    assert "<b>x" not in odd + intro
    assert "withspeed" in odd
    assert "withlaws" not in odd


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("import time; time.sleep(99)", "it ran for over 2 s"),
        ("import os; os._exit(1)", "the kernel died"),
        ("import sys; sys.exit()", "it called exit()"),
    ],
)
def test_a_failed_page_names_page_cell_and_cause(toy, code, cause):
    before = toy.output(["html", "notebooks"])
    if "sleep" in code:
        toy.write("_config.yml", "execute: {timeout: 2}")
    toy.dataset("a", "2.9", code=code)
    toy.build(status=1)
    assert f"page toy/a failed in cell 3 of chapters/toy.ipynb: {cause}" in toy.log
    assert "\n    import toy; toy.report(dataset)" in toy.log
    assert toy.output(["html", "notebooks"]) == before
    assert (toy.root / "_build/failure.log").exists() == ("Error" in cause)
    toy.wait_until(lambda: not toy.processes(), 10)


def test_a_bad_dataset_is_bad_input(toy):
    toy.dataset("b", "2.O")
    toy.build(status=2)
    assert toy.log.startswith(
        "error: data/toy/b/runs.csv: could not convert string to float: '2.O'. Mend it."
    )
    assert "page toy/b, cell 3 of chapters/toy.ipynb" in toy.log
    assert toy.estimates()["b"] == 7


def test_a_build_that_loses_its_charts_fails(toy):
    """An extension stands for an upgrade under which Sphinx drops HTML output, and still exits 0."""
    before = toy.output()
    toy.write(
        "lib/upgrade.py",
        "from docutils import nodes\n"
        "def drop(app, tree):\n    for node in list(tree.findall(nodes.raw)): node.parent.remove(node)\n"
        "def setup(app): app.connect('doctree-read', drop, priority=900)\n",
    )
    toy.write("_config.yml", "sphinx:\n  local_extensions: {upgrade: lib}\n")
    toy.build(status=1)
    assert "page toy/a failed: it shows 0 charts" in toy.log
    assert toy.output() == before


def test_outside_a_book(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refused = run("build", "--force")
    assert (refused.status, "archbook init" in refused.err) == (2, True)
    assert list(tmp_path.iterdir()) == []
