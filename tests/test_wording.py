"""What a page says: the judged number, who is ahead, the claim's range, and enough digits."""

import html
import json
import re
import resource
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import archbook
from archbook import openings
from archbook.findings import words
from archbook.report.claims import margin_slider
from archbook.stats.laws import fit_laws
from archbook.stats.scaling import Arm


def text(block):
    return " ".join(html.unescape(re.sub(r"<(script|svg).*?</\1>|<[^>]+>", " ", block.html)).split())


def scores(means, seeds=3, noise=0.0005, **columns):
    offsets = np.linspace(-noise, noise, seeds) if seeds > 1 else [0]
    rows = [
        (name, seed, 100, mean + offset)
        for name, mean in means.items()
        for seed, offset in enumerate(offsets)
    ]
    return pd.DataFrame(rows, columns=["variant", "seed", "step", "accuracy"]).assign(**columns)


def page_of(frame, **settings):
    return archbook.compare("linear-attention", frame, "base", **settings)


@pytest.fixture(scope="module")
def moba(repo):
    return archbook.open_page(repo / "data/sparse-attention/moba-paper")


def test_the_answer_gives_the_number_the_leader_the_range_and_both_multipliers(moba):
    shown = text(moba.answer())
    for part in (
        "2.87 ± 1.13% higher",
        "full attention is ahead",
        "range (−1 to 1%)",
        "0.74 times",
        "1.57 times",
    ):
        assert part in shown


def test_an_untested_lead_is_named_and_its_slices_do_not_pass_for_an_interval(repo):
    shown = text(archbook.open_page(repo / "data/linear-attention/kimi-paper").answer())
    assert "Kimi Linear is ahead in these runs, which may be chance" in shown
    assert "3.33 points on AIME" in shown and "3.33 to" not in shown


@pytest.mark.parametrize(("higher", "leader"), [(True, "new"), (False, "base")])
def test_who_is_ahead_follows_the_metric_and_reaches_the_front_page(tmp_path, higher, leader):
    page = page_of(scores({"base": 50, "new": 55}, noise=0.5), margin=1, higher_is_better=higher)
    assert f"So {leader} is ahead. contradicted" in text(page.answer())
    front = text(openings.claims(summary_of(tmp_path, page)))
    assert "The claim: “Final accuracy with new is within 1 point of base.”" in front
    assert f"contradicted The variant did {'better' if higher else 'worse'}" in front


@pytest.mark.parametrize(
    ("kind", "shown"), [("auc_effect", "AUC effect"), ("knockout_effect", "knockout effect")]
)
def test_the_anchoring_headline_and_slider_name_their_test(repo, kind, shown):
    items = pd.read_parquet(repo / "data/anchoring/lab/items.parquet")
    items = items[(items["model"] == items["model"].iloc[0]) & (items["layer"] == 20)]
    page = archbook.compare("anchoring", items, claims=[{"kind": kind, "below": 0}])
    mean = np.mean([finding.estimate for finding in page.findings if finding.kind == kind])
    headline = re.search('ab-headline">(.*?)</p>', page.answer().html)[1]
    assert f"the {shown} is {words.number(mean)} points" in headline
    assert f"Margin for the {shown}" in text(page.margin())


def test_the_anchoring_headline_counts_apart_the_cases_that_are_clear(repo):
    page = archbook.open_page(repo / "data/anchoring/lab")
    headline = re.search('ab-headline">(.*?)</p>', page.answer().html)[1]
    assert "in all 8 cases" in headline and "but clearly in 6." in headline


def test_many_one_seed_variants_get_one_sentence_and_a_table_of_their_own_thresholds():
    page = page_of(scores({"base": 50} | {f"v{n}": 50 + n for n in range(1, 8)}, seeds=1), margin=1)
    assert text(page.answer()).count("only one seed") == text(page.claims()).count("only one seed") == 1
    assert "standard deviation" not in text(page.answer())
    assert "v1 0.361 v2 0.722" in text(page.show("gaps"))  # the gap over 1.96 √2


@pytest.fixture(scope="module")
def mudd(repo):
    return archbook.open_page(repo / "data/ablation/mudd-speedrun")


def summary_of(path, *pages):
    records = [page.answer()._repr_mimebundle_()["application/vnd.archbook.page+json"] for page in pages]
    (path / "book.json").write_text(json.dumps(records))
    return str(path / "book.json")


def test_a_few_variants_are_named_as_ahead_or_behind_and_the_audit_is_its_own_list(mudd):
    box = BeautifulSoup(mudd.answer().html, "html.parser")
    assert (
        "Baseline cut short and MUDD v1 cut short are clearly behind;" in box.select_one(".ab-headline").text
    )
    assert "unequal length" in box.select_one("ul.ab-audit").extract().text
    assert "audit" not in box.text


def test_an_unfair_lead_is_no_lead():
    frame = scores({"base": 50, "a": 55, "b": 56}, noise=0.5)
    short = frame.assign(step=np.where(frame["variant"] == "base", 100, 400))
    shown = text(
        archbook.compare(
            "ablation",
            short.rename(columns={"accuracy": "score"}),
            "base",
            higher_is_better=True,
            margin=1,
        ).answer()
    )
    assert "a and b are not fairly compared" in shown and "ahead" not in shown


def test_a_verdict_stands_beside_the_interval_that_was_judged(mudd, tmp_path):
    finding = next(f for f in mudd.findings if f.role == "primary" and f.variant == "this_pr_v1")
    judged, plain = (words.span(ends, places=4) for ends in (finding.simultaneous_interval, finding.interval))
    for block in (mudd.answer(), mudd.claims(), openings.claims(summary_of(tmp_path, mudd))):
        assert judged in text(block) and plain not in text(block)
    assert text(mudd.claims()).count("(primary") == 1
    assert "Each variant is judged on its own" not in text(mudd.claims())
    assert "The dashed line is the edge of the claimed range" in text(mudd.show("gaps"))


def test_datasets_share_a_panel_only_for_one_quantity_and_a_mean_needs_a_claim(mudd, tmp_path):
    frame = scores({"base": 3.2832, "a": 3.2794}).rename(columns={"accuracy": "score"})
    others = [
        archbook.compare("ablation", frame, "base", labels={"score": name}, higher_is_better=False)
        for name in ("validation loss", "error")
    ]
    records = json.loads(Path(summary_of(tmp_path, mudd, *others)).read_text())
    for number, record in enumerate(records):
        record["dataset"] = record["labels"]["a"] = f"set{number}"
    (tmp_path / "book.json").write_text(json.dumps(records))
    chart = BeautifulSoup(openings.side_by_side(str(tmp_path / "book.json")).html, "html.parser")
    panels = {panel.select_one(".ab-title").text: panel.svg.text for panel in chart.select(".ab-panel")}
    assert (
        "set1" in panels["Gap in final validation loss"]
        and "set2" not in panels["Gap in final validation loss"]
    )
    assert "set1" not in panels["Mean final validation loss"]
    assert "Gap in final error" in panels and "Mean final error" not in panels


def test_digits_come_from_the_intervals_width(moba):
    page = page_of(scores({"base": 3.2832, "a": 3.2794, "b": 3.2786}), unit="nats")
    assert all(mean in text(page.show("gaps")) for mean in ("3.2832", "3.2794", "3.2786"))
    frame = scores({"base": 3.2832, "a": 3.2786}).rename(columns={"accuracy": "score"})
    report = archbook.compare("ablation", frame, "base", higher_is_better=False, claims=[{"target": 3.28}])
    assert "3.2786 ± 0.0012" in report.to_text()
    assert words.estimate_texts(3.27941, (3.2773, 3.28152), None, None) == ("3.2794", "3.2773 to 3.2815")
    assert words.estimate_texts(2.87, (1.745, 4.004), "%", (-4, 4))[1] == "1.745 to 4.004"
    assert "(−1.005 to 0.049)" in text(moba.margin())  # or it would read as the claimed −1


def test_a_score_is_also_given_in_problems():
    page = page_of(scores({"base": 60, "new": 39.56}, noise=1, n_problems=1000))
    assert "new 1,000 395.6 0.1 39.6 36.6 to 42.6" in text(page.show("noise"))


@pytest.mark.parametrize(
    ("pair", "unit"), [("problem", "problem"), ("document", "document"), ("width", "run")]
)
def test_the_opening_line_counts_test_items_as_such(pair, unit):
    frame = scores({"base": 0.5, "new": 0.6}, seeds=4).rename(columns={"seed": pair})
    shown = archbook.compare("ablation", frame, "base", pair=pair).to_text()
    assert f"base (4 {unit}s) and new (4 {unit}s)" in shown


def test_small_compute_gets_a_unit_that_suits_it():
    assert words.compute(8.78e-7, 8.78e-7) == "75.9 TFLOPs"  # × 8.64e19
    assert words.compute(1.36, 1.36) == "1.36 PFLOP/s-days"


def test_all_arms_get_one_form_of_law():
    size = np.geomspace(1, 1000, 6)
    curved = Arm(size, 1.5 + size**-0.3)
    noisy = Arm(size, curved.loss * np.exp([0, 0.06, -0.03, 0.05, -0.04, 0]))
    assert fit_laws([curved])[0].floor > 1 and fit_laws([noisy])[0].floor == 0
    first, second = fit_laws([curved, noisy])
    assert first.floor == second.floor == 0
    assert first.exponent.value == pytest.approx(second.exponent.value, abs=0.01)


def test_a_ratios_margin_is_about_one(repo, tmp_path):
    folder = shutil.copytree(repo / "data/linear-attention/kimi-paper", tmp_path / "linear-attention/kimi")
    spec = (
        (folder / "dataset.yml")
        .read_text()
        .replace("compute_multiplier, above: 1", "compute_multiplier, margin: 0.1")
    )
    (folder / "dataset.yml").write_text(spec + "accept: {budget: Both arms read the same tokens.}\n")
    shown = text(margin_slider(archbook.open_page(folder)._result, ["compute_multiplier"]))
    assert re.search(r"1 ± 0\.1× .* 1\.15\d?× .* contradicted", shown)


def test_no_jargon_is_left(moba):
    shown = (
        text(moba.claims()) + text(moba.summary("gap_trend")) + openings.explorable("parameter-reuse").html
    )
    assert "per 2.7× compute" in shown
    assert not re.search("e-fold|at stake", shown)


def test_a_slice_of_which_nothing_is_claimed_says_what_the_answer_is_about(repo):
    claim = {"kind": "gap", "slice": "384-512", "variant": "moba", "margin": 1}
    page = archbook.compare("sparse-attention", repo / "data/sparse-attention/lab-cpu", claims=[claim])
    lines = BeautifulSoup(page.show("curves").html, "html.parser").select(".ab-slice-verdict")
    assert [(line["data-slice"], bool(line.span)) for line in lines if not line.has_attr("hidden")] == [
        ("384-512", True)
    ]
    assert lines[0].text == "Nothing is claimed of 0-96. The answer is about 384-512."


NOTES = r"""# Our reading

The gap is {finding}`.`, so the claim is {verdict}`.`.

$$ d = \arg\max_x f $$ (best)

See {eq}`best`. ![A sketch](figures/sketch.svg)

```{dropdown} More
Folded.
```
"""


@pytest.fixture
def compare(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores({"base": 50, "new": 55}, noise=0.5).to_csv("runs.csv", index=False)
    return partial(run, "compare", "linear-attention", "runs.csv", "--baseline", "base", "--margin", 1)


def test_notes_go_under_the_main_figure_in_one_file_and_into_a_book(compare, run, tmp_path):
    (tmp_path / "draft/figures").mkdir(parents=True)
    (tmp_path / "draft/figures/sketch.svg").write_text("<svg/>")
    (tmp_path / "draft/mine.md").write_text(NOTES)
    done = compare("--notes", "draft/mine.md", "--html", "report.html")
    assert done.status == 0 and "WARNING" not in done.err, done.err
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    order = [
        'class="ab-answer"',
        'class="ab-figure"',  # as these notes have a heading
        "Our reading",
        "The gap is 5.00 points (95% interval 3.87 to 6.13)",
        "<munder>",
    ]
    order += ['src="data:image/svg+xml;base64,PHN2Zy8+"', "Folded."]
    assert sorted(order, key=page.index) == order
    assert page.count("<h1") == 1
    assert "--html" in compare("--notes", "draft/mine.md").err

    run("init", tmp_path / "book", "--no-examples")
    flags = ("--baseline", "base", "--notes", "draft/mine.md", "--book", "book")
    assert run("add", "linear-attention", "mine", "runs.csv", *flags).status == 0
    added = tmp_path / "book/data/linear-attention/mine"
    assert (added / "notes.md").read_text() == NOTES and (added / "figures/sketch.svg").is_file()


def test_a_full_disk_leaves_the_last_good_report(compare, tmp_path):
    (tmp_path / "report.html").write_text("The last good one.")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        done = compare("--html", "report.html")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert done.status == 2
    assert "File too large" in done.err
    assert (tmp_path / "report.html").read_text() == "The last good one."
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "runs.csv"]
