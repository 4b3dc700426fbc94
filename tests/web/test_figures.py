"""Figures and blocks on their own, with awkward names and data."""

import csv
import io
import subprocess
import sys
from xml.etree import ElementTree

import altair as alt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import expect

from archbook.common.errors import BuildError
from archbook.io import csv_text
from archbook.plot.figure import Figure, Series
from archbook.plot.parts import tooltips
from archbook.plot.theme import BLUE, RED, by_series
from archbook.report import html
from archbook.report.html.specs import chosen_columns, to_specs

HOSTILE = "</script><b>x"
FORMULA = "=1+1"
LEGEND = [Series(HOSTILE, BLUE), Series(FORMULA, RED, "dashed", "square")]


def curves(steps=5):
    return pd.DataFrame(
        {"series": series.label, "slice": name, "step": step, "loss": offset + 1 / step**power, "spare": 0.5}
        for offset, series in enumerate(LEGEND)
        for power, name in enumerate(["first", HOSTILE], 1)
        for step in range(1, steps + 1)
    )


def two_panels(frame):
    choice = alt.param("choice", "first", alt.binding_select(options=["first", HOSTILE], name="Slice"))
    base = alt.Chart(frame).transform_filter(alt.datum.slice == choice).encode(x="step:Q", y="loss:Q")
    panels = [
        base.mark_line(clip=True).encode(**by_series(LEGEND, dash=True)),
        base.mark_point().encode(**by_series(LEGEND, shape=True), tooltip=["series:N", "step:Q"]),
    ]
    panels = [panel.add_params(choice).properties(height=200, title=HOSTILE) for panel in panels]
    return Figure("curves", panels, HOSTILE, f'"{HOSTILE}', frame, LEGEND)


@pytest.fixture
def show(visit, tmp_path):
    def open_blocks(*blocks, **options):
        (tmp_path / "page.html").write_text(html.standalone(HOSTILE, blocks), encoding="utf-8")
        return visit((tmp_path / "page.html").as_uri(), **options)

    return open_blocks


def saved(page, name, stem="script-b-x-curves-slice-first"):
    with page.expect_download() as download:
        page.locator(".ab-save").get_by_text(name).press("Enter")
    assert download.value.suggested_filename == f"{stem}.{name.lower()}"
    return download.value.path().read_bytes()


def test_names_stay_text_in_every_block(show):
    blocks = [
        html.figure(two_panels(curves()), 1),
        html.answer("supported", HOSTILE, HOSTILE),
        html.table(pd.DataFrame({HOSTILE: [HOSTILE], "Verdict": [HOSTILE]}), HOSTILE),
        html.margin_control([(HOSTILE, 1, 0, 2)], HOSTILE, 1),
        html.folded(HOSTILE, html.bullets([HOSTILE]), html.link(HOSTILE, f'">{HOSTILE}')),
        *(block(HOSTILE) for block in (html.paragraphs, html.notice, html.command, html.heading)),
        html.link("unsafe", " java\tscript:alert(1)"),
    ]
    with show(*blocks) as seen:
        seen.page.locator(".mark-symbol.role-mark path").first.hover()
        expect(seen.page.locator(".ab-tooltip")).to_contain_text(HOSTILE)
        assert seen.page.locator("b:not(.ab-controls label > b), a:text('unsafe')").count() == 0
        assert seen.page.title() == HOSTILE
        assert seen.page.locator(".ab-legend button").all_inner_texts() == [HOSTILE, FORMULA]
        assert seen.probe("visibleMarksPerPanel") == [2, 10]
        assert seen.faults == []


def test_one_control_drives_both_panels_and_isolation_outlasts_it(show):
    with show(html.figure(two_panels(curves()), 1)) as seen:
        panels = seen.page.locator(".ab-chart")
        dimmed = seen.page.locator(".role-mark > [style*=opacity]")
        seen.page.get_by_role("button", name=FORMULA).click()
        before = [panel.inner_html() for panel in panels.all()]
        seen.page.get_by_label("Slice").select_option(index=1)
        seen.page.evaluate("new Promise(requestAnimationFrame)")
        assert all(panel.inner_html() != old for panel, old in zip(panels.all(), before, strict=True))
        expect(dimmed).to_have_count(1 + 5)
        assert {mark.get_attribute("stroke") or mark.get_attribute("fill") for mark in dimmed.all()} == {BLUE}


def test_the_keyboard_stops_at_a_chart_and_steps_through_its_points(show):
    with show(html.figure(two_panels(curves()), 1)) as seen:
        seen.page.get_by_label("Slice").focus()
        for key in ("Tab", "Tab", "ArrowRight", "ArrowRight"):
            seen.page.keyboard.press(key)
        expect(seen.page.locator(".ab-chart").last).to_be_focused()
        expect(seen.page.locator(".ab-tooltip dd")).to_have_text([HOSTILE, "2"])
        seen.page.keyboard.press("End")
        expect(seen.page.locator(".ab-tooltip dd")).to_have_text([FORMULA, "5"])
        seen.page.keyboard.press("Tab")
        expect(seen.page.locator(".ab-tooltip")).to_be_hidden()
        assert seen.serious_violations() == []


def test_live_panels_follow_the_window(show):
    with show(html.figure(two_panels(curves()), 1)) as seen:
        seen.page.set_viewport_size({"width": 340, "height": 700})
        expect(seen.page.locator(".ab-chart svg").first).to_have_attribute("width", "308")
        assert seen.probe("smallestLabelPixels") == pytest.approx(12)


def test_saves_svg_png_and_csv_fit_for_paper_even_from_dark_mode(show):
    with show(html.figure(two_panels(curves()), 1), scheme="dark") as seen:
        svg, png, table = (saved(seen.page, name) for name in ("SVG", "PNG", "CSV"))
    words = list(ElementTree.fromstring(svg).itertext())
    assert {FORMULA, "Slice: first", "step", "loss"} <= set(words)
    assert words.count(HOSTILE) == 5  # the page's title, the caption, the legend, and each panel's title

    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))
    assert tuple(pixels[0, 0]) == (255, 255, 255)
    for part in (pixels[110:170], pixels[300:]):  # the legend, and the panels
        for colour in (BLUE, RED, "#1c1f23"):
            assert (part == tuple(bytes.fromhex(colour[1:]))).all(axis=-1).any(), colour

    shown = curves().query("slice == 'first'")
    rows = list(csv.DictReader(io.StringIO(table.decode("utf-8-sig"))))
    assert [float(row["loss"]) for row in rows] == pytest.approx(shown["loss"].tolist(), rel=1e-12)
    assert {row["series"] for row in rows} == {HOSTILE, f"'{FORMULA}"}


def test_a_chosen_series_is_saved_as_text(show):
    names = [FORMULA, 'a "b",\nc', "1.10", "constructor"]
    frame = pd.DataFrame({"series": names * 2, "step": [1] * 4 + [2] * 4, "loss": 0.5})
    legend = [Series(name, RED) for name in names]
    axes = alt.X("step:Q", title="Step"), alt.Y("loss:Q", title=["Loss, in", "nats"])
    chart = alt.Chart(frame).mark_point().encode(*axes, **by_series(legend))
    with show(html.figure(Figure("curves", [chart], "", "", frame, legend), 1)) as seen:
        for name, button in zip(names, seen.page.locator(".ab-legend button").all(), strict=True):
            button.click()
            with seen.page.expect_download() as download:
                seen.page.get_by_role("link", name="CSV").click()
            text = download.value.path().read_bytes().decode()
            wanted = frame[frame["series"] == name]
            assert text == csv_text(wanted.assign(axes=["step: Step; loss: Loss, in nats", None]))
            assert not any(row["series"].startswith("=") for row in csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("test", "chosen"),
    [
        ("datum.step == at && datum.loss > 0", {"step": "at"}),
        ("abs(datum.step / at - 1) < 0.01", {"step": "at"}),
        ("!isValid(datum.step) || datum.step === at", {"step": "at"}),
        ("datum.step == at || datum.loss > 1", {}),
        ("datum.step / at > 1", {}),
        ("datum.step == datum.loss", {}),
    ],
)
def test_only_a_filter_for_one_value_chooses_the_rows_to_save(test, chosen):
    chart = alt.Chart(curves()).transform_filter(test).mark_point().encode(x="step:Q", y="loss:Q")
    assert chosen_columns(to_specs([chart])) == chosen


def test_tooltips_print_numbers_as_the_text_does_and_leave_names_alone(show):
    printed = {786_432: "786,432", 1.44e9: "1.44B", 3.2e19: "3.2e19", -0.00123456: "−0.0012346", 3e-7: "3e−7"}
    frame = pd.DataFrame([{"name": "1e+5"} | {f"n{index}": value for index, value in enumerate(printed)}])
    tips = tooltips(frame, **{column: column for column in frame})
    chart = alt.Chart(frame).mark_point().encode(x="n0:Q", y="n1:Q", tooltip=tips)
    with show(html.figure(Figure("point", [chart], "", "", frame), 1)) as seen:
        seen.page.locator(".mark-symbol.role-mark path").hover()
        expect(seen.page.locator(".ab-tooltip dd")).to_have_text(["1e+5", *printed.values()])


def test_the_margin_slider_and_the_static_page_judge_alike(show):
    rows = [("wide", 2.9, 1.75, 4.0), ("below", -1.0, -1.5, -0.5), ("lone", 0.1, None, None)]
    right = {
        0.4: ["contradicted", "contradicted", "undecided"],
        0.5: ["contradicted", "undecided", "undecided"],
        1.5: ["contradicted", "supported", "undecided"],
        1.8: ["undecided", "supported", "undecided"],
        4: ["supported", "supported", "undecided"],
    }
    with show(*(html.margin_control(rows, "%", margin) for margin in (None, *right))) as seen:
        free, *fixed = seen.page.locator(".ab-margin").all()
        assert free.locator(".ab-badge").all_inner_texts() == ["no margin"] * 3
        for static, (margin, verdicts) in zip(fixed, right.items(), strict=True):
            free.get_by_role("slider", name="Margin").fill(str(margin))
            assert free.locator(".ab-badge").all_inner_texts() == verdicts
            assert static.locator(".ab-badge").all_inner_texts() == verdicts
        free.get_by_role("slider").click(position={"x": 2, "y": 12})
        assert free.locator(".ab-badge").all_inner_texts() == ["no margin"] * 3


def test_a_margins_list_is_short_and_rounded_until_an_end_would_seem_to_lie_on_the_margin(show):
    rows = [("close", 2.87, 1.7451, 4.0004), *((f"task {number}", 1.5, 1.2, 1.8) for number in range(79))]
    with show(html.margin_control(rows, "%", 1)) as seen:
        items, slider = seen.page.locator(".ab-tracks li"), seen.page.get_by_role("slider")
        assert (items.count(), items.filter(visible=True).count()) == (80, 8)
        expect(items.first).to_have_text("close 2.87% (1.75 to 4.00) contradicted")
        slider.fill("4")
        expect(items.first).to_have_text("close 2.87000% (1.74510 to 4.00040) undecided")
        expect(seen.page.get_by_role("status")).to_have_text("Within ±4%: 79 supported, 1 undecided.")
        slider.fill("4.1")
        expect(items.first).to_have_text("close 2.87% (1.75 to 4.00) supported")


@pytest.mark.parametrize(
    "chart",
    [
        alt.Chart(curves().head(0)).mark_line().encode(x="step:Q", y="loss:Q"),
        alt.Chart(curves().assign(loss=np.nan)).mark_point().encode(x="step:Q", y="loss:Q"),
        alt.Chart(curves().rename(columns={"loss": "val.loss"}))
        .mark_line()
        .encode(x="step:Q", y="val.loss:Q"),
        alt.Chart(curves().head(1)).mark_line().encode(x="step:Q", y="loss:Q"),
    ],
    ids=["no rows", "no values", "a dotted name", "a line of one point"],
)
def test_a_figure_with_nothing_to_see_is_an_error(chart):
    with pytest.raises(BuildError, match="no marks"):
        html.figure(Figure("blank", [chart], "", "", curves()), 1)


def test_only_figures_with_marks_are_counted():
    markup = html.figure(two_panels(curves()), 1).html
    assert html.count_figures(markup + markup.replace("role-mark", "role-axis") + markup) == 2


def test_many_rows_are_embedded_once_and_only_in_the_columns_used():
    markup = html.figure(two_panels(curves(steps=1500)), 1).html
    data = markup.split('<script type="application/json">')[1].split("</script>")[0]
    assert data.count('"loss":[') == 1
    assert "spare" not in data
    assert len(data) < 6000 * 20


def test_a_figure_does_not_depend_on_what_was_drawn_before_it():
    first, second = (html.figure(two_panels(curves()), 1).html for _ in range(2))
    assert "<clipPath" in first
    assert first == second


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1))
def test_any_text_comes_back_from_a_table_unchanged(text):
    markup = html.table(pd.DataFrame({text: [text]}), text).html
    assert list(ElementTree.fromstring(markup).itertext())[:3] == [text] * 3


def test_the_renderer_does_not_pay_for_the_chart_libraries():
    heavy = "{'altair', 'pandas', 'vl_convert'}"
    code = f"import sys, archbook.book.sphinx.extension; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
