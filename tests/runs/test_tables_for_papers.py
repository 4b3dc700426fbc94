"""Findings as tables: in the terminal, in Markdown and in LaTeX."""

import re
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from pylatexenc.latex2text import LatexNodes2Text
from scipy import stats

import archbook

NAMES = ["[a_b] 5% & #1", r"\input{x} $y^2$ ~", "*a|b* <i>c</i> `d`", "x--y [z](https://example.org) é"]
BASE = [40.0, 41.0, 42.5]


def compared(names, **keys):
    arms = {"dense": BASE} | {name: [v + 5 * i for v in BASE] for i, name in enumerate(names)}
    rows = [(name, seed, 1, v) for name, values in arms.items() for seed, v in enumerate(values)]
    frame = pd.DataFrame(rows, columns=["variant", "seed", "step", "accuracy"])
    return archbook.compare("linear-attention", frame, "dense", **keys)


def markdown_rows(report):
    page = BeautifulSoup(MarkdownIt("gfm-like").render(report.to_markdown()), "html.parser")
    assert not page.select("a, i, em, code")
    header, *rows = ([cell.text for cell in row.select("th, td")] for row in page.table.select("tr"))
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_a_markdown_row_has_the_name_the_interval_and_each_verdict():
    rows = markdown_rows(compared(NAMES, claims=[{"margin": 6}, {"above": 0, "post_hoc": True}], level=0.9))
    assert [row["Variant"] for row in rows] == NAMES
    right = stats.ttest_ind([v + 15 for v in BASE], BASE).confidence_interval(0.9)
    assert [*map(float, rows[3]["90% interval"].split(" to "))] == pytest.approx(right, abs=0.05)
    assert [rows[i]["Within ±6?"] for i in (0, 1, 3)] == ["supported", "undecided", "contradicted"]
    assert [rows[i]["Above 0?"] for i in (0, 3)] == ["undecided†", "supported†"]


def test_names_stay_text_in_latex():
    latex = compared(NAMES, margin=6).to_latex()
    rows = latex.partition("\\midrule\n")[2].partition("\\bottomrule")[0].strip().splitlines()
    names = [re.split(r"(?<!\\)&", row)[0].strip() for row in rows]
    read = [LatexNodes2Text().latex_to_text(name).replace("ˆ", "^") for name in names]
    assert [name.replace("`", "") for name in read] == [name.replace("`", "") for name in NAMES]
    assert names[0].startswith("{}[")
    assert latex.isascii()


def test_the_terminal_has_a_line_for_each_of_many_variants():
    lines = compared([f"v{i}" for i in range(30)] + ["\x1b[2J"], margin=6).to_text().splitlines()
    assert len(lines) < 45
    assert re.fullmatch(r" +v2 +10\.0 +7\.1 to 12\.9 .* contradicted", lines[4])
    assert "undecided: needs" in lines[3]
    assert not any("\x1b" in line for line in lines)


@pytest.mark.parametrize("suffix", [".md", ".tex"])
def test_a_file_has_a_row_for_every_finding(repo, run, suffix):
    for folder in ("sparse-attention/moba-paper", "anchoring/described"):
        table = Path("paper/gaps" + suffix)
        findings = run("compare", folder.split("/")[0], repo / "data" / folder, "--json", "--table", table)
        rows = {(f["kind"], f["variant"], f["slice"]) for f in findings.findings()}
        lines = [line for line in table.read_text().splitlines() if line.endswith(("|", "\\\\"))]
        kinds = {kind.removesuffix("_family") for kind, _, _ in rows}
        assert len(lines) == len(rows) + len(kinds) * (2 if suffix == ".md" else 1)
        assert "not measured" in table.read_text()


def test_a_paper_is_not_overwritten(run, write, scores):
    paper = write("paper.tex", r"\documentclass{article}")
    for name, why in ((paper, "would overwrite"), ("gaps.csv", "should end in")):
        outcome = run("compare", "linear-attention", scores, "--table", name)
        assert (outcome.status, why in outcome.err) == (2, True)
    assert paper.read_text() == "\\documentclass{article}\n"
