"""Charts stay plain Altair, and any chart can be a figure."""

import io
import json
from base64 import b64decode
from urllib.parse import unquote
from xml.etree import ElementTree

import altair as alt
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import archbook as ab
from archbook.report.html.blocks import without_notebook_assets


def drawn(chart, **options):
    return BeautifulSoup(ab.figure(chart, "A caption.", **options).html, "html.parser")


def saved(figure):
    return pd.read_csv(io.BytesIO(b64decode(figure.select_one("a[download]")["href"].partition(",")[2])))


def places_of_ticks(figure, axis=0):
    labels = figure.select(".role-axis-label")[axis].select("text")
    return {
        label.text: float(label["transform"].split("(")[1].split(",")[0]) for label in labels if label.text
    }


def test_curves_take_a_scale_a_width_a_layer_and_a_facet(runs):
    chart = ab.plot.curves(frame := runs.frame)
    assert type(chart) is alt.Chart and chart.data is frame
    changed = chart.encode(x=alt.X("step").scale(type="log", nice=False)).properties(width=600)
    figure = drawn(changed + ab.plot.rule(y=3.6))
    ticks = places_of_ticks(figure)
    assert ticks["200"] - ticks["100"] == pytest.approx(ticks["400"] - ticks["200"], abs=1)
    assert figure.select_one(".ab-chart svg")["width"] == "600"
    assert [len(figure.select(f".role-mark.mark-{mark} > *")) for mark in ("line", "rule")] == [8, 1]
    assert len(drawn(chart.facet("seed")).select(".role-mark.mark-line path")) == 8


def test_intervals_do_too(runs):
    frame = runs.compare(margin=0.5).findings_frame()
    chart = ab.plot.intervals(frame)
    assert saved(drawn(chart))["estimate"].tolist() == pytest.approx(frame["estimate"][:1].tolist())
    narrow = drawn(chart.encode(x=alt.X("estimate").scale(domain=[-4, 4])))
    assert "−4" in places_of_ticks(narrow)
    rules = [
        len(drawn(layers).select(".role-mark.mark-rule line"))
        for layers in (chart, chart + ab.plot.rule(x=0.2))
    ]
    assert rules == [2, 3]
    assert drawn(chart.facet("variant")).select(".role-mark.mark-symbol path")


def test_any_chart_is_a_figure_whose_csv_has_only_what_is_drawn(runs):
    frame = runs.frame.assign(private=1.5, **{"val.loss[0]": lambda rows: rows["score"]})
    bars = alt.Chart(frame).mark_bar().encode(x="variant", y="mean(score)")
    figure = drawn((bars | ab.plot.points(frame, "step", "val.loss[0]")).configure_axis(labelFontSize=9))
    assert len(figure.select(".ab-panel")) == 2
    assert figure.select_one(".role-axis-label text")["font-size"] == "9px"
    assert len(figure.select(".ab-panel")[1].select(".role-mark.mark-symbol path")) == len(frame)
    assert "private" not in str(figure) and "private" not in saved(figure)
    assert drawn((bars & bars).interactive()).select(".role-mark.mark-rect path")


def test_a_report_gives_its_names_its_legend_and_its_evidence(logs):
    runs = ab.load("ablation", logs, "gelu", evidence="simulated", labels={"gelu": "<b>GELU</b>"})
    chart = ab.plot.curves(runs.frame).transform_filter("datum.variant == 'gelu'")
    figure = drawn(chart, report=runs.compare())
    assert [key.text for key in figure.select(".ab-legend button")] == ["swiglu", "<b>GELU</b>"]
    assert len(figure.select(".role-mark.mark-line path")) == 4
    assert set(saved(figure)["evidence"]) == {"simulated"}


def test_a_row_that_several_layers_draw_is_saved_once(runs):
    steps = runs.frame.groupby(["variant", "step"])["score"]
    means = steps.agg(score="mean", low="min", high="max").reset_index()
    late = means[means["step"] > 200]
    chart = ab.plot.band(late, "step") + ab.plot.curves(means) + ab.plot.points(means.copy(), "step", "score")
    pd.testing.assert_frame_equal(
        saved(drawn(chart))[means.columns], means, check_dtype=False, check_categorical=False
    )


def test_a_title_keeps_the_capitals_of_its_column():
    rows = pd.DataFrame({"myGPU": pd.Categorical(["a", "b"]), "step": [1, 2], "score": [1.0, 2.0]})
    figure = drawn(ab.plot.points(rows, "step", "myGPU", color="myGPU"))
    assert "MyGPU" in [title.text for title in figure.select(".role-axis-title")]


def test_a_long_curve_is_thinned_but_keeps_its_spike_and_its_csv():
    frame = pd.DataFrame({"step": np.arange(20_000), "score": 1.0})
    frame.loc[12_345, "score"] = 77.25
    figure = drawn(ab.plot.curves(frame))
    assert "77.25" in figure.script.text and len(figure.script.text) < 100_000
    assert len(saved(figure)) == len(frame)
    assert "thinned" in figure.figcaption.text


def test_thinning_keeps_both_ends_of_every_line():
    steps = np.linspace(0.1, 0.7, 6000)
    frame = pd.concat(pd.DataFrame({"run": run, "step": steps * run, "score": 1.0}) for run in (1, 3, 7))
    (table,) = json.loads(drawn(ab.plot.curves(frame)).script.text)["tables"].values()
    kept = pd.DataFrame(table).groupby("run")["step"]
    assert kept.size().max() <= 402
    assert [*kept.min(), *kept.max()] == pytest.approx([0.1, 0.3, 0.7, 0.7, 2.1, 4.9])


def test_the_one_task_that_has_a_gap_keeps_its_name():
    gaps = pd.DataFrame({"variant": "new", "slice": ["a", "b"], "estimate": [1, np.nan], "low": 0, "high": 2})
    assert ab.plot.intervals(gaps).data["name"].tolist() == ["a"]


def test_charts_are_valid_vega_lite(runs):
    """Altair checks none of their marks and channels as they are made."""
    report = runs.compare(margin=0.5)
    training, gaps = ab.plot.training(report.curves_frame()), ab.plot.intervals(report.findings_frame("gap"))
    assert [chart.to_dict(validate=True)["layer"][-1]["mark"]["type"] for chart in (training, gaps)] == [
        "point"
    ] * 2


def test_a_papers_chart_of_one_option_of_a_menu_can_be_saved(logs, tmp_path):
    scores = pd.concat([logs.assign(task="a"), logs.assign(task="b", loss=logs["loss"] * 1.1)])
    report = ab.compare("ablation", scores.rename(columns={"step": "length"}), "gelu", along=["length"])
    report.charts()["along-b"].save(tmp_path / "chart.svg")
    assert "swiglu" in (tmp_path / "chart.svg").read_text(encoding="utf-8")


def test_a_notebook_gets_images_and_the_book_gets_the_drawings_back(runs):
    shown = ab.figure(
        ab.plot.points(runs.frame.assign(variant="50%25 #1 'é' &amp;"), "step", "score"), "Odd."
    )
    html = shown._repr_mimebundle_()["text/html"]
    (image,) = BeautifulSoup(html, "html.parser").select("img")
    picture = ElementTree.fromstring(unquote(image["src"].partition(",")[2]))
    assert "50%25 #1 'é' &amp;" in "".join(picture.itertext())
    assert "<svg" not in html
    assert without_notebook_assets(html) == shown.html


def test_a_missing_column_is_named_and_not_drawn_blank(runs):
    with pytest.raises(ab.InputError, match="Did you mean 'step'"):
        ab.plot.curves(runs.frame, x="steps")
    with pytest.raises(ab.InputError, match="Altair chart"):
        ab.figure(runs.frame, "A frame.")


def test_marks_and_channels_are_altairs_own_objects(runs):
    chart = ab.plot.curves(runs.frame)
    chart.encoding.x.title = "Updates"
    chart.mark.opacity = 0.5
    spec = chart.encode(y=chart.encoding.y.scale(type="log")).to_dict()
    assert spec["encoding"]["x"]["title"] == "Updates"
    assert spec["encoding"]["y"]["scale"] == {"type": "log"}
    assert spec["mark"]["opacity"] == 0.5


def test_a_chart_that_zooms_can_stand_within_another(runs):
    training, other = ab.plot.training(runs.compare().curves_frame()), ab.plot.curves(runs.frame)
    joined = (training | other) & (ab.plot.rule(y=3.6) + training)
    assert "usermeta" not in joined.to_json(validate=True)
    panel, _ = json.loads(drawn(training | other).script.text)["panels"]
    assert panel["usermeta"]["zoom"]["x"] == [100, 400]


def test_intervals_can_be_split_into_panels():
    gaps = pd.DataFrame({"variant": ["a", "b"], "estimate": [1, 2], "low": 0.5, "high": 3})
    assert [panel.title for panel in ab.plot.facets(ab.plot.intervals(gaps), "variant")] == ["a", "b"]


def test_layers_that_share_their_data_can_be_retitled(runs):
    base = alt.Chart(runs.frame).encode(x="step", y="score")
    spec = ab.plot.titled(base.mark_line() + base.mark_point(), y="Loss").to_dict()
    assert [layer["encoding"]["y"]["title"] for layer in spec["layer"]] == ["Loss", "Loss"]


def test_a_layer_of_ones_own_follows_the_menu_of_slices():
    finals = pd.DataFrame({"variant": "a", "slice": ["x", "x", "y", "y"], "compute": [1, 2] * 2})
    finals["loss"] = [3, 2, 5, 4]
    ticks = alt.Chart(finals).mark_tick().encode(x="compute", y="loss")
    figure = drawn(ab.plot.scaling(finals, finals) + ticks, by_slice=True)
    assert len(figure.select(".role-mark.mark-rect path")) == 2


def test_a_rule_of_ones_own_is_no_row_of_the_csv(runs):
    target = alt.Chart(pd.DataFrame({"target": [3.5]})).mark_rule().encode(y="target")
    assert len(saved(drawn(ab.plot.curves(runs.frame) + target))) == len(runs.frame)


def test_thinning_is_even_where_steps_are_32_bit_integers():
    frame = pd.DataFrame({"step": 100_000 * np.arange(20_000, dtype="int32"), "score": np.arange(20_000) % 7})
    (table,) = json.loads(drawn(ab.plot.curves(frame)).script.text)["tables"].values()
    assert np.diff(table["step"]).max() < frame["step"].max() / 100


def test_a_diverged_run_is_marked_though_a_losing_setting_has_its_name():
    curves = pd.DataFrame({"variant": "a", "run": "seed 0", "step": [1, 2], "score": [3.0, 2.0]})
    diverged, lost = curves.assign(compared=True, failure="diverged"), curves.assign(compared=False)
    figure = drawn(ab.plot.training(pd.concat([diverged, lost], ignore_index=True)))
    assert "where runs diverged" in figure.figcaption.text


def test_a_calculator_names_its_arms_without_a_report():
    rows = pd.DataFrame({"variant": ["new"], "params": 1e9, "extrapolated": False})
    rows = rows.assign(loss=2.0, loss_low=1.9, loss_high=2.1)
    figure = drawn(ab.plot.calculator(rows, ["loss"], {"params": "Parameters"}))
    assert figure.select_one(".role-mark.mark-text text").text.startswith("new: 2.0")
