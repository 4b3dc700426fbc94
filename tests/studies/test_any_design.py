"""However few, broken or oddly named the runs are, a study gives strict JSON and a page, or a clear error."""

import json
from html import escape

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import archbook

VALUES = st.one_of(st.floats(1, 5), st.sampled_from([2.0, 0.0, -1.0, np.nan, np.inf]))
ROWS = st.lists(
    st.tuples(st.sampled_from("aabbc"), st.integers(0, 4), st.integers(0, 1), st.integers(0, 3), VALUES),
    min_size=2,
    max_size=40,
)


def frame_for(study, rows):
    variant, size, seed, step, value = map(np.array, zip(*rows, strict=True))
    columns = {
        "sparse-attention": {"size": size, "compute": step * 3.0**size, "loss": value},
        "parameter-reuse": {"params": 1e3 * 3.0**size, "reuse": 1 + (variant != "a"), "loss": value},
        "linear-attention": {"benchmark": size % 2, "step": step, "accuracy": value, "n_problems": 30},
    }[study]
    return pd.DataFrame({"variant": variant, "seed": seed, **columns})


def report_or_refusal(study, rows):
    unit = {"unit": "percent"} if study == "linear-attention" else {}
    try:
        return archbook.compare(study, frame_for(study, rows), baseline="a", margin=1, **unit)
    except archbook.InputError:
        return None


STUDIES = pytest.mark.parametrize("study", ["sparse-attention", "parameter-reuse", "linear-attention"])


@STUDIES
@settings(max_examples=80)
@given(rows=ROWS)
def test_findings_are_consistent(study, rows):
    if report := report_or_refusal(study, rows):
        for finding in json.loads(report.to_json())["findings"]:
            if finding["interval"]:
                assert finding["interval"][0] - 1e-6 <= finding["estimate"] <= finding["interval"][1] + 1e-6
            elif not finding["kind"].endswith("_family"):
                assert finding["verdict"] in ("undecided", None)
        assert " nan" not in report.to_text()


@STUDIES
@settings(max_examples=12)
@given(rows=ROWS)
def test_the_page_can_be_drawn(study, rows):
    if report := report_or_refusal(study, rows):
        assert "Claims and verdicts" in report._repr_mimebundle_()["text/html"]


@STUDIES
def test_names_stay_text(study):
    name = "</script><b>{x} $y$ *z*"
    rows = [
        (v, size, 0, 1 + size, 3 - size / 9 + (v == "b") * size**2 / 99) for v in "ab" for size in range(4)
    ]
    frame = frame_for(study, rows).replace({"variant": {"b": name}})
    page = archbook.compare(study, frame, baseline="a", margin=1, unit="points").to_html()
    assert escape(name) in page
    assert "<b>{x}" not in page
