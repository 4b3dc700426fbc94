"""Writes reference/python.md from the docstrings. Run it after changing a public function."""

import inspect
import re
import textwrap
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import archbook as ab
from archbook.api.experiment import Experiment
from archbook.report.report import Report
from archbook.studies.registry import BUILT_IN

PAGE = Path(__file__).parent / "reference" / "python.md"
Functions = dict[str, Callable[..., Any]]

STUDIES = {
    name: import_module(f"archbook.studies.{name}") for name in (s.replace("-", "_") for s in BUILT_IN)
}
SETUP = """\
import altair as alt
import pandas as pd

import archbook as ab
{imports}

# Made-up runs: two arms of four seeds, of which swiglu's loss is 0.1 lower.
luck = {{"gelu": [0.0, 0.011, -0.011, 0.019], "swiglu": [-0.089, -0.108, -0.101, -0.081]}}
logs = pd.DataFrame(
    {{"variant": name, "seed": seed, "step": step, "loss": 3 + 10 / step**0.5 + offset, "lr": 0.001}}
    for name, seeds in luck.items()
    for seed, offset in enumerate(seeds)
    for step in (100, 200, 300, 400)
)
runs = ab.load("ablation", logs, baseline="gelu")
report = runs.compare(better=True)

# The MoBA report's runs.
paper = ab.load("sparse-attention", "data/sparse-attention/moba-paper")
finals = sparse_attention.final_losses(paper.compare().scores_frame())
pairs = sparse_attention.pair_by_size(finals, "full")

# Four made-up items, read by one layer's probe. Blocking the question flips two of them.
clean = pd.DataFrame({{"item": [*"abcd"], "correct": [1, 1, 0, 0], "p_clean": [0.75, 0.75, 0.25, 0.25]}})
blocked = clean.assign(condition="question", p_after=[0.25, 0.75, 0.75, 0.25])
control = clean.assign(condition="random", p_after=clean["p_clean"])
items = pd.concat([blocked, control]).assign(model="m", dataset="d", layer=1)

# ParScale's models, which reuse their weights.
streams = ab.load("parameter-reuse", "data/parameter-reuse/parscale-pile")
models = parameter_reuse.final_losses(streams.compare().scores_frame(), "1x")

# A grid of sizes and tokens on three corpora, and an IsoFLOP sweep.
grid = ab.compare("scaling-law", "data/scaling-law/gadre-corpora").frame("models")
sweep = ab.compare("scaling-law", "data/scaling-law/xlstm-isoflop").frame("models")
"""
"""Every name that an example may use."""
START = """\
# Python API

<!-- Written from the docstrings by `python docs/write_api.py`. Edit those, and not this page. -->

Frames go in, plain Altair charts come out, and only `compare` gives a verdict.
[Change a chapter](../guide/chapter.md) shows the pieces at work.

| Part | Names |
|---|---|
{contents}

The examples run in a clone of this repository, after these lines:

```python
{setup}```
"""


def functions_of(module: ModuleType, prefix: str) -> Functions:
    members = {name: getattr(module, name) for name in getattr(module, "__all__", ())}
    return {f"{prefix}.{name}": member for name, member in members.items() if inspect.isfunction(member)}


def methods_of(owner: type, prefix: str) -> Functions:
    return {f"{prefix}.{name}": member for name, member in vars(owner).items() if not name.startswith("_")}


def parts() -> dict[str, tuple[Any, Functions]]:
    """By heading: what its docstring introduces, and its functions."""
    estimators = functions_of(ab.stats, "ab.stats") | {"Estimate.to_dict": ab.stats.Estimate.to_dict}
    sections = {
        "Loading and showing": (None, functions_of(ab, "ab")),
        "Runs": (Experiment, methods_of(Experiment, "runs")),
        "Reports": (Report, methods_of(Report, "report")),
        "Charts": (ab.plot, functions_of(ab.plot, "ab.plot")),
        "Estimators": (ab.stats, estimators),
        "Steps along an axis": (ab.along, functions_of(ab.along, "ab.along")),
    }
    for name, module in STUDIES.items():
        if steps := functions_of(module, name):
            sections[f"Steps of {name.replace('_', '-')}"] = module, steps
    return sections


def setup() -> str:
    names = sorted(name for name, module in STUDIES.items() if functions_of(module, name))
    return SETUP.format(imports="\n".join(f"from archbook.studies import {name}" for name in names))


def call(name: str, function: Callable[..., Any]) -> str:
    """Without annotations, which name private types."""
    given = inspect.signature(function).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in given if parameter.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def as_markdown(docstring: str) -> str:
    prose, *sections = re.split(r"(?m)^(Args|Attributes|Returns|Example):\n", docstring)
    blocks = [prose.strip()]
    for title, indented in zip(sections[::2], sections[1::2], strict=True):
        body, after = re.split(r"(?m)^(?=\S)|\Z", indented, maxsplit=1)
        body = textwrap.dedent(body).strip()
        if title == "Example":
            blocks.append(f"```pycon\n{body}\n```")
        elif title == "Returns":
            blocks.append(f"**Returns.** {body}")
        else:
            blocks.append(as_table("Parameter" if title == "Args" else "Attribute", body))
        blocks.append(after.strip())
    return "\n\n".join(filter(None, blocks))


def as_table(heading: str, entries: str) -> str:
    rows = [f"| {heading} | Meaning |", "|---|---|"]
    for entry in re.split(r"\n(?=\S)", entries):
        names, meaning = " ".join(entry.split()).replace("|", r"\|").split(": ", 1)
        rows.append(f"| `{names.replace(', ', '`, `')}` | {meaning} |")
    return "\n".join(rows)


def anchor(heading: str) -> str:
    return heading.lower().replace(".", "").replace(" ", "-")


def page() -> str:
    contents, blocks = [], []
    for heading, (owner, functions) in parts().items():
        links = ", ".join(f"[{name.split('.')[-1]}](#{anchor(name)})" for name in functions)
        contents.append(f"| [{heading}](#{anchor(heading)}) | {links} |")
        blocks.append(f"## {heading}")
        if owner and owner.__doc__:
            blocks.append(as_markdown(inspect.getdoc(owner)))
        for name, function in functions.items():
            blocks.append(f"### {name}")
            if not isinstance(function, property):
                blocks.append(f"`{call(name, function)}`")
            blocks.append(as_markdown(inspect.getdoc(function)))
    start = START.format(contents="\n".join(contents), setup=setup())
    return start + "\n" + "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
