"""Small files, in a scratch folder."""

from pathlib import Path
from textwrap import dedent

import pytest

from archbook.data import make_spec
from archbook.data.files import Files
from archbook.data.loading import load_dataset
from archbook.studies.registry import find_study


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write():
    """Write a file. In a CSV, a slash between spaces separates rows."""

    def file(name, text):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        text = text.replace(" / ", "\n") if path.suffix == ".csv" else dedent(text)
        path.write_text(text.strip() + "\n", encoding="utf-8")
        return path

    return file


@pytest.fixture
def load():
    def dataset(study, *paths, **keys):
        spec = make_spec({"title": "Test", "evidence": "simulated", "files": list(map(str, paths)), **keys})
        return load_dataset(Files(), study, find_study(study).tables, spec)

    return dataset


@pytest.fixture
def scores(write):
    """Two variants with three seeds each. Window minus dense is 3 at the last step."""
    rows = [
        f"{variant},{seed},{step},{level + seed + step / 10}"
        for variant, level in (("dense", 40), ("window", 43))
        for seed in range(3)
        for step in range(0, 101, 10)
    ]
    return write("scores.csv", " / ".join(["variant,seed,step,accuracy", *rows]))
