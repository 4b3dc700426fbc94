import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from archbook.common.errors import InputError
from archbook.data import Claim, DatasetSpec, make_spec, read_spec
from archbook.data.spec_file import schema_text
from archbook.data.spec_text import spec_text

HEAD = "title: T\nevidence: measured\n"


def spec_of(text):
    Path("dataset.yml").write_text(text, encoding="utf-8")
    return read_spec(Path("dataset.yml"))


@pytest.mark.parametrize("name", ["no", "1.10", "010", "1e3", "0x1F", "2024-01-02", "1:30", "True", ".inf"])
def test_names_stay_as_typed(name):
    spec = spec_of(f"{HEAD}baseline: {name}\nlabels:\n  {name}: {name}\nwhere:\n  x:\n  - {name}")
    assert (spec.baseline, spec.labels, spec.where) == (name, {name: name}, {"x": [name]})


def test_numbers_and_switches_are_read_where_they_are_wanted():
    spec = spec_of(
        f"{HEAD}format: 1\nhigher_is_better: no\nbaseline:\nclaims: [{{margin: 1e-3, slice: null}}]"
    )
    assert (spec.higher_is_better, spec.baseline, spec.claims) == (False, None, [Claim(margin=0.001)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("basline: dense", "line 3: unknown key 'basline'. Did you mean 'baseline'?"),
        ("source: {text: Ours, seed 0}", "line 3: unknown key 'seed 0'. If it is part of a text"),
        ("basline:", "line 3: unknown key 'basline'"),
        ("claims:\n- kind: gap\n  margn: 1", "line 5: unknown key 'margn'. Did you mean 'margin'?"),
        ("tables:\n  speed:\n    file: a.csv", "line 5: unknown key 'file'. Did you mean 'files'?"),
        ("title: Again", "line 3: 'title' is already given on line 1"),
        ("columns:\n  loss: a\n  loss: b", "line 5: 'loss' is already given on line 4"),
        ("claims:\n- kind: gap", "line 4: a claim needs exactly one of margin, above and below"),
        ("claims:\n- {margin: 1, above: 0}", "line 4: a claim needs exactly one"),
        ("claims: [{above: 0, primary: true}, {below: 0, primary: true}]", "only one claim can be primary"),
        ("claims: [{margin: 0}]", "claims.margin should be greater than 0"),
        ("claims: [{margin: 1%}]", "claims.margin should be a valid number, not '1%'"),
        ("claims: [{above: nan}]", "finite"),
        ("run_names: {variant}", "line 3: run_names should be text; put it in quotes"),
        ("columns:\n  variant: {a}", "line 4: columns.variant should be text"),
        ("columns:\n  seed:", "line 4: columns.seed is empty"),
        ("axes: {loss: [3, 2]}", "line 3: an axis is [low, high], with low below high"),
        ("axes: {loss: [3]}", "axes.loss should be two numbers"),
        ("source: {url: x}", "the key 'text' is missing"),
        ("format: 2\nnew_key: 1", "in format 2, and this archbook reads format 1"),
        ("description: a: b", "line 3: not valid YAML"),
        ("provenance: &a {b: *a}", "levels of nesting"),
    ],
)
def test_mistakes_are_placed_and_explained(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        spec_of(HEAD + text)


def test_tags_make_no_objects():
    assert spec_of(f"{HEAD}description: !!python/name:os.getcwd text").description == "text"


def test_a_file_saved_on_windows_is_read():
    Path("dataset.yml").write_bytes("title: Größe\r\nevidence: measured\r\n".encode("utf-16"))
    assert read_spec(Path("dataset.yml")).title == "Größe"


@given(st.text(min_size=1), st.text())
@example("0", "\x85")
def test_what_is_written_reads_back(name, value):
    keys = {"baseline": name, "where": {name: [value]}, "claims": [{"margin": 1e-7, "variant": value}]}
    spec = make_spec({"title": name, "evidence": "measured", **keys})
    assert spec_of(spec_text(spec, ["baseline"], "gap")) == spec


def test_the_commented_examples_are_valid():
    text = spec_text(make_spec({"title": "T", "evidence": "measured"}), [], "gap")
    spec = spec_of(re.sub(r"(?m)^# (?=[a-z]+:|- |  )", "", text))
    assert spec.claims and spec.source and spec.derive and spec.where


def test_the_published_schema_is_current(repo):
    """To renew it, write `archbook.data.spec_file.schema_text()` there."""
    assert json.loads((repo / "data/dataset.schema.json").read_text()) == json.loads(schema_text())


def test_the_schema_accepts_the_shipped_datasets_and_no_unknown_key(repo):
    validator = jsonschema.Draft202012Validator(json.loads(schema_text()))
    shipped = list(repo.glob("data/*/*/dataset.yml"))
    assert shipped
    for path in shipped:
        # Editors read YAML 1.2, in which 8.8e13 is a number; PyYAML wants a point and a sign.
        validator.validate(
            yaml.safe_load(
                re.sub(
                    r"\b(\d)(?:\.(\d+))?e(\d+)\b(?![\w-])", r"\1.\g<2>0e+\3", path.read_text(encoding="utf-8")
                )
            )
        )
    assert validator.is_valid(yaml.safe_load(f"{HEAD}baseline: 1.10\nfiles: a.csv\nwhere: {{x: [1, no]}}"))
    assert not validator.is_valid(yaml.safe_load(f"{HEAD}basline: dense"))


def test_the_manual_lists_every_key(repo):
    manual = (repo / "docs/reference/dataset-yml.md").read_text(encoding="utf-8")
    assert [key for key in (*DatasetSpec.model_fields, *Claim.model_fields) if f"`{key}`" not in manual] == []
