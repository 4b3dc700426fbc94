"""The real book's pages, as readers meet them.

Every page is opened once. The slower sweeps take a few pages, and every page under --thorough.
"""

import io
import json
import re
import unicodedata
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from archbook.stats.estimate import verdict
from archbook.studies.registry import BUILT_IN, find_study

REPO = Path(__file__).parents[2]
RESULTS = sorted("/".join(path.parts[-3:-1]) for path in REPO.glob("data/*/*/dataset.yml"))
OPENINGS = sorted(
    f"chapters/openings/{p.stem}" for p in REPO.glob("chapters/openings/*.ipynb") if p.stem in BUILT_IN
)
CLAIMS = "chapters/openings/claims"
PAGES = ["index", *OPENINGS, CLAIMS, *RESULTS, "chapters/memo", "chapters/references"]
SAMPLES = {
    "desktop": ["chapters/openings/linear-attention", "sparse-attention/lab-cpu", CLAIMS],
    "phone": ["index", "ablation/tdmpc2-suite"],
    "no scripts": ["chapters/openings/sparse-attention", "benchmarks/smollm2"],
}


def sweep(sample):
    """Mark a test that by default takes only the pages of that sample."""

    def mark(test):
        test.sample = SAMPLES[sample]
        return test

    return mark


def pytest_generate_tests(metafunc):
    # pytest groups tests by their parameter's index. So the desktop's sample comes first, to be opened once.
    pages = list(dict.fromkeys([*SAMPLES["desktop"], *PAGES]))
    if not metafunc.config.getoption("thorough"):
        pages = getattr(metafunc.function, "sample", pages)
    if "seen" in metafunc.fixturenames:
        metafunc.parametrize("name", pages, scope="module")
    else:
        metafunc.parametrize("page_name", pages)


def assert_charts_show(seen, name):
    marks = seen.probe("visibleMarksPerPanel")
    assert all(marks), marks
    assert bool(marks) == (name not in (CLAIMS, "chapters/references"))
    assert seen.probe("tooWide") == []
    assert seen.probe("smallestLabelPixels") >= 9
    assert seen.probe("clippedOrOverlappingLabels") == []


def squeezed(text):
    return re.sub(r"\s", "", unicodedata.normalize("NFKC", text))


@cache
def pages_with_a_margin(site):
    findings = json.loads((site / "findings.json").read_bytes())["findings"]
    return {CLAIMS} | {f"{f['study']}/{f['dataset']}" for f in findings if takes_a_margin(f)}


def takes_a_margin(finding):
    if not finding["testable"] or finding["kind"] not in find_study(finding["study"]).margin_kinds:
        return False
    # A slider is audited at twice the margin needed. No accuracy could fail one of 100 points.
    needed = max(map(abs, finding["simultaneous_interval"] or finding["interval"]))
    return finding["unit"] != "points" or 2 * needed < 100


def drawing(figure):
    return figure.locator(".ab-panels").inner_html()


@pytest.fixture(scope="module")
def seen(visit, served, name):
    """The page on a desktop, served under a prefix as on GitHub Pages."""
    with visit(served, f"{name}.html") as seen:
        yield seen
        assert seen.faults == []


def test_first_load_is_light_and_needs_nothing_outside(seen):
    assert seen.faults == []
    assert 10_000 < seen.gzipped_bytes() < 900_000
    has_charts = seen.page.locator(".ab-figure").count() > 0
    assert any(response.url.endswith("vega.js") for response in seen.responses) == has_charts


def test_charts_and_maths_show(seen, site, name):
    assert_charts_show(seen, name)
    assert seen.probe("malformedMaths") == []
    assert bool(seen.page.locator(".ab-margin").count()) == (name in pages_with_a_margin(site))


def test_the_first_screen_holds_no_code_and_a_result_page_answers_on_it(seen, name):
    expect(seen.page.locator(".cell_input:visible")).to_have_count(0)
    if name in RESULTS:
        expect(seen.page.locator(".ab-answer").first).to_be_in_viewport(ratio=1)
        below_notes = (REPO / "data" / name / "notes.md").exists()
        expect(seen.page.locator(".ab-chart").first).to_be_in_viewport(ratio=0.3 if below_notes else 0.8)


def test_text_is_finished(seen):
    text = seen.page.locator("article").inner_text()
    assert re.findall(r"\\[a-z]+|\$|\{cite|\bnan\b|\bNone\b(?! of)|\bundefined\b", text) == []
    numbers = seen.page.locator("figcaption .ab-number").all_inner_texts()
    assert numbers == [f"Figure {number}." for number in range(1, len(numbers) + 1)]
    alt_texts = seen.page.eval_on_selector_all(".ab-panels", "all => all.map(panels => panels.ariaLabel)")
    assert [text for text in alt_texts if len(text) <= 30] == []


def test_links_lead_somewhere(seen, site, name):
    links = seen.page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")
    paths = {unquote(urlsplit(link).path) for link in links if urlsplit(link).hostname == "127.0.0.1"}
    assert [path for path in paths if not (site.parent / path.lstrip("/")).is_file()] == []
    assert (f"/repo/{name}.ipynb" in paths) == (name in RESULTS)
    assert "/repo/_static/glossary.html" in paths


@sweep("desktop")
def test_no_serious_accessibility_violation(seen):
    assert seen.serious_violations() == []


@sweep("desktop")
def test_prints_with_each_chart_whole(seen):
    figures = seen.probe("wordsPerFigure")
    sheets = [squeezed(sheet.extract_text()) for sheet in PdfReader(io.BytesIO(seen.page.pdf())).pages]
    assert squeezed(seen.page.locator("h1").inner_text()).rstrip("#") in sheets[0]
    for words in figures:  # a figure's axes, and the caption beneath them, are on one sheet
        assert any(all(squeezed(word) in sheet for word in words) for sheet in sheets), words


@sweep("desktop")
def test_every_input_changes_its_figure(seen):
    for figure in seen.page.locator(".ab-figure").all():
        for control in figure.locator("[data-signal]").all():
            before = drawing(figure)
            for key in ("Home", "End", "Space"):
                control.press(key)
                seen.page.evaluate("new Promise(requestAnimationFrame)")
                if drawing(figure) != before:
                    break
            assert drawing(figure) != before, control.get_attribute("data-signal")


@sweep("desktop")
def test_every_legend_entry_dims_the_others(seen):
    for figure in seen.page.locator(".ab-figure:has(.ab-legend button + button)").all():
        dimmed = figure.locator(".role-mark > [style*=opacity]")
        buttons = figure.locator(".ab-legend button").all()
        for button in buttons:
            button.press("Enter")
            assert 0 < dimmed.count() < figure.locator(".role-mark > *").count(), button.inner_text()
        buttons[-1].click()
        assert dimmed.count() == 0


@sweep("desktop")
def test_every_margin_moves(seen):
    for control in seen.page.locator(".ab-margin").all():
        slider, rows = control.locator("input"), control.locator("li[data-low]")
        centre, badges = float(control.get_attribute("data-centre")), rows.locator(".ab-badge")
        intervals = rows.evaluate_all("rows => rows.map(row => [+row.dataset.low, +row.dataset.high])")
        assert intervals
        slider.press("Home")
        expect(badges).to_have_text(["no margin"] * len(intervals))
        for key in ("ArrowRight", "PageUp", "PageUp", "End"):
            slider.press(key)
            margin = float(slider.input_value())
            wanted = [verdict(interval, (centre - margin, centre + margin)) for interval in intervals]
            assert badges.all_text_contents() == wanted
        expect(control.get_by_role("status")).to_contain_text(f"{len(intervals)} supported")


@sweep("phone")
def test_from_a_file_on_a_phone_in_the_dark(visit, site, page_name):
    with visit(site.as_uri(), f"/{page_name}.html", screen="phone", scheme="dark") as seen:
        assert_charts_show(seen, page_name)
        brightness = seen.probe("brightness")
        assert brightness["page"] < 50 and brightness["label"] > 110
        # The rules whose outcome can differ from the desktop's, in the light.
        rules = ("color-contrast", "link-in-text-block", "scrollable-region-focusable", "button-name")
        assert seen.serious_violations(*rules) == []
        assert seen.faults == []


@sweep("no scripts")
def test_on_a_phone_with_javascript_off(visit, site, page_name):
    with visit(site.as_uri(), f"/{page_name}.html", screen="phone", scripts=False) as seen:
        assert_charts_show(seen, page_name)
        formulas = seen.page.locator("math")
        assert formulas.filter(visible=True).count() == formulas.count()
        assert page_name not in OPENINGS or formulas.count()
        assert seen.faults == []
