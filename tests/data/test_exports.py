"""Results that leave by script: figures as files, and a report's frames and charts."""

import re
from pathlib import Path
from xml.etree import ElementTree

import altair as alt
import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import archbook
from archbook.report.html.svg import has_marks

ONE_OF_EACH_STUDY = [
    *("ablation/mudd-speedrun", "anchoring/described", "benchmarks/smollm2", "linear-attention/kimi-paper"),
    *("parameter-reuse/kaplan-paper", "scaling-law/gadre-corpora", "sparse-attention/lab-cpu"),
]


def pytest_generate_tests(metafunc):
    if "dataset" in metafunc.fixturenames:
        is_thorough = metafunc.config.getoption("thorough")
        metafunc.parametrize(
            "dataset", ONE_OF_EACH_STUDY if is_thorough else ["anchoring/described", "benchmarks/smollm2"]
        )


def words_in(svg):
    return [" ".join(text.itertext()) for text in ElementTree.parse(svg).iterfind(".//{*}text")]


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_frames_of_real_runs_agree_with_their_logs(repo, shared):
    logs = pd.read_csv(shared / "examples/mudd_speedrun.csv")
    ends = logs.sort_values("step").groupby(["variant", "repeat"]).last()
    report = archbook.compare("ablation", repo / "data/ablation/mudd-speedrun")
    scores = report.scores_frame().astype({"seed": int}).set_index(["variant", "seed"]).sort_index()
    assert scores[["at", "score"]].to_numpy().tolist() == ends[["step", "val_loss"]].to_numpy().tolist()
    findings = report.findings_frame()
    assert len(findings) == len(report.findings)
    gap = findings.query("kind == 'gap' and variant == 'this_pr_v2'").iloc[0]
    assert [gap.estimate, (gap.high - gap.low) / 2] == pytest.approx([-0.00066, 0.00102], abs=5e-6)


def test_runs_that_tie_or_fail_have_their_rows():
    runs = pd.DataFrame({"variant": [*"aaabbbccc"], "loss": [3.0, 3.0, 3.1, 2.0, np.inf, 2.1, 1.0, 1.1, 1.3]})
    scores = archbook.compare("ablation", runs.assign(seed=[1, 2, 3] * 3), "a").scores_frame()
    assert scores.groupby("variant")["score"].agg(["size", "count"]).to_numpy().tolist() == [
        *([3, 3], [3, 2], [3, 3])
    ]
    assert scores["failure"].dropna().tolist() == ["diverged"]


@pytest.mark.slow
def test_every_figure_of_a_page_fits_a_column_in_legible_type(repo, run, dataset):
    study, folder = dataset.split("/")[0], repo / "data" / dataset
    assert run("compare", study, folder, "--figures", "figs", "--html", "page.html").status == 0
    stem, svgs = dataset.replace("/", "-"), sorted(Path("figs").glob("*.svg"))
    names = re.findall(r'<figure class="ab-figure" id="figure-([\w-]+)"', Path("page.html").read_text())
    assert names and all(any(svg.name.startswith(f"{stem}-{name}") for svg in svgs) for name in names)
    assert len({svg.read_bytes() for svg in svgs}) == len(svgs)
    for svg in svgs:
        (page,) = PdfReader(svg.with_suffix(".pdf"), strict=True).pages
        assert page.mediabox.width == 234 and page.mediabox.height < 9 * 72
        assert len(page.extract_text()) > 20
        width = float(ElementTree.parse(svg).getroot().get("viewBox").split()[2])
        smallest = min(map(float, re.findall(r'font-size="([\d.]+)', svg.read_text())))
        assert smallest * 234 / width >= 7, svg
        assert has_marks(svg.read_text())
        if dataset == "anchoring/described":
            assert re.search("not published|not measured", " ".join(words_in(svg)))


@pytest.mark.slow
def test_a_figure_is_overwritten_only_as_it_was_written(run, write):
    odd = '<b>&\x01 constructor "x" ${y}'
    runs = pd.DataFrame({"variant": ["base"] * 2 + [odd] * 2, "seed": [1, 2] * 2, "loss": [3, 3.1, 2, 2.2]})
    runs.to_csv("runs.csv", index=False)
    command = "compare", "ablation", "runs.csv", "--baseline", "base", "--figures"
    assert run(*command, "figs").status == 0
    assert sorted(files_in("figs")) == [
        f"ablation-loss-{name}.{end}" for name in ("gaps", "runs") for end in ("pdf", "svg")
    ]
    assert any(text.startswith("<b>&") for text in words_in("figs/ablation-loss-runs.svg"))
    assert run(*command, "figs").status == 0

    retouched = Path("figs/ablation-loss-runs.svg")
    retouched.write_bytes(retouched.read_bytes().replace(b"base", b"Base"))
    before = files_in("figs")
    for folder, named in (("figs", retouched), ("runs.csv", "runs.csv"), ("runs.csv/figs", "runs.csv/figs")):
        refused = run(*command, folder)
        assert refused.status == 2 and str(named) in refused.err
    assert files_in("figs") == before


@pytest.mark.slow
def test_charts_are_altairs_and_hold_their_data(scores):
    charts = archbook.compare("ablation", scores, "dense").charts()
    assert {"gaps", "runs", "learning-curves"} <= charts.keys()
    chart = charts["gaps"].properties(title="Mine")
    assert isinstance(chart, alt.TopLevelMixin)
    assert [row["estimate"] for rows in chart.datasets.values() for row in rows if "estimate" in row] == [3]
    chart.save("gaps.svg")
    assert {"Mine", "window"} <= set(words_in("gaps.svg"))


@pytest.mark.slow
def test_a_figure_with_a_menu_is_a_chart_for_each_option():
    rows = [
        (variant, f"{size}M", size, corpus, level * size**-0.1 + shift + size % 7 / 500)
        for variant, shift in (("dense", 0), ("sparse", 0.01))
        for size in (10, 20, 40)
        for corpus, level in (("code", 3), ("web", 4))
    ]
    runs = pd.DataFrame(rows, columns=["variant", "size", "compute", "slice", "loss"])
    charts = archbook.compare("sparse-attention", runs, "dense").charts()
    chosen = {
        name: next(
            param["value"] for param in chart.to_dict(validate=False)["params"] if "slice" in param["name"]
        )
        for name, chart in charts.items()
        if name.startswith("scaling")
    }
    assert chosen == {"scaling-code": "code", "scaling-web": "web"}


@pytest.mark.slow
def test_the_figures_of_an_unfair_comparison_say_so():
    runs = pd.DataFrame(
        {"variant": [*"aaabbb"], "seed": [1, 2, 3] * 2, "loss": [3, 3.1, 3.2, 2.5, 2.6, np.inf]}
    )
    charts = archbook.compare("ablation", runs, "a", better=True).charts()
    assert charts and all("audit of failures" in chart.to_json(validate=False) for chart in charts.values())


@pytest.mark.slow
def test_forty_tasks_fit_a_page_on_the_scale_of_their_gaps(run, shared):
    suite = shared / "examples/tdmpc2_suite.csv"
    assert (
        run("compare", "ablation", suite, "--baseline", "tdmpc", "--separate-runs", "--figures", ".").status
        == 0
    )
    for pdf in Path().glob("*.pdf"):
        (page,) = PdfReader(pdf).pages
        assert page.mediabox.height < 9.5 * 72 and "10,000" not in page.extract_text()
