"""Every public function says what its parameters are, and has an example that runs, in the reference."""

import doctest
import inspect
import re
import runpy
from contextlib import chdir
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[2]
WRITER = runpy.run_path(str(REPO / "docs/write_api.py"))
PUBLIC = {name: public for _, functions in WRITER["parts"]().values() for name, public in functions.items()}


@pytest.fixture(scope="module")
def names():
    """Those that the reference sets up for its examples."""
    names = {}
    with chdir(REPO):
        exec(WRITER["setup"](), names)
    return names


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_function_is_explained(name, names, monkeypatch):
    monkeypatch.chdir(REPO)
    function = getattr(PUBLIC[name], "fget", PUBLIC[name])
    text = WRITER["as_markdown"](inspect.getdoc(function))
    explained = re.findall(r"\w+", " ".join(re.findall(r"(?m)^\| (`.+?`) \|", text)))
    assert set(inspect.signature(function).parameters) - {"self"} <= set(explained)
    code = "\n\n".join(re.findall(r"(?ms)^```pycon\n(.*?)^```$", text))
    example = doctest.DocTestParser().get_doctest(code, names, name, "", 0)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_reference_is_current():
    is_current = WRITER["PAGE"].read_text(encoding="utf-8") == WRITER["page"]()
    assert is_current, "Run: python docs/write_api.py"
