"""What may set an axis, what is marked at its edge, and what a difference is drawn from."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import archbook
from archbook.plot.each_run import near_range
from archbook.plot.interval_panel import wrap_name
from archbook.plot.parts import log_ticks

RATES = (0.0003, 0.001, 0.003, 0.01, 0.03)


@cache
def sweep(sign):
    """Thirty runs. At the highest rate muon never learns, and two of adam's three runs end in NaN."""
    rng, step, frames = np.random.default_rng(0), np.arange(0, 1001, 100), []
    for variant, best in (("adam", 2.3), ("muon", 2.25)):
        for rate in RATES:
            for seed in range(3):
                end = best + 0.05 * np.log(rate / 0.003) ** 2 + rng.normal(0, 0.01)
                loss = end + (11 - end) * np.exp(-step / 80)
                if rate == RATES[-1]:
                    loss = 11 + rng.normal(0, 0.01, 11) if variant == "muon" else loss
                    loss[6:] = np.nan if variant == "adam" and seed else loss[6:]
                score = {"loss": loss} if sign > 0 else {"reward": 20 - loss}
                frames.append(
                    pd.DataFrame({"variant": variant, "lr": rate, "seed": seed, "step": step} | score)
                )
    return archbook.compare("ablation", pd.concat(frames), "adam", tune=["lr"])


def figure_in(page, section):
    return BeautifulSoup(page.show(section).html, "html.parser").select_one(".ab-figure")


def ticks(chart, axis):
    labels = chart.select(".role-axis-label")["xy".index(axis)].select("text")
    return [float(label.text.replace("−", "-")) for label in labels]


def triangles(chart):
    """The place of each."""
    marks = (mark for mark in chart.select(".mark-symbol.role-mark path") if mark["d"].count("L") == 2)
    return [tuple(map(float, mark["transform"][len("translate(") : -1].split(","))) for mark in marks]


@pytest.mark.parametrize(
    ("sign", "scores", "edge"), [(1, (2.2, 2.7), (0, 10)), (-1, (17.3, 17.8), (270, 280))]
)
def test_runs_that_diverged_set_no_axis_of_a_sweep_and_are_marked_at_its_worse_edge(
    saved_rows, sign, scores, edge
):
    figure = figure_in(sweep(sign), "tuning")
    assert all(scores[0] <= tick <= scores[1] for tick in ticks(figure, "y"))
    assert [edge[0] < y < edge[1] for _, y in triangles(figure)] == [True] * 5
    assert (saved_rows(figure)["row"] == "run").sum() == 30


def test_each_run_means_every_run(saved_rows):
    page = sweep(1)
    finals, curves = figure_in(page, "arms"), figure_in(page, "curves").select_one(".ab-chart")
    assert (len(finals.select(".mark-rect.role-mark path")), len(triangles(finals))) == (25, 5)
    assert max(ticks(finals, "x")) < 2.8
    assert saved_rows(finals)["seed"].count() == 30
    assert len(curves.select(".mark-line.role-mark path")) == 30 + 2  # and each arm's mean
    assert len(triangles(curves)) == 5
    assert saved_rows(figure_in(page, "curves")).groupby(["variant", "setting", "seed"]).ngroups == 30
    assert max(ticks(curves, "y")) < 4


def test_a_diverged_run_is_marked_above_the_scaling_curves():
    frame = pd.DataFrame(
        {"variant": name, "size": size, "seed": seed, "compute": share * size**2}
        | {
            "loss": 11
            if (name, size, seed, share) == ("new", 4, 1, 1)
            else (3 + seed / 99) * (share * size) ** -0.1
        }
        for name in ("plain", "new")
        for size in (1, 2, 4, 8)
        for seed in range(3)
        for share in (0.25, 0.5, 0.75, 1)
    )
    chart = figure_in(archbook.compare("sparse-attention", frame, "plain"), "curves").select_one(".ab-chart")
    assert max(ticks(chart, "y")) < 4
    assert [y < 10 for _, y in triangles(chart)] == [True]


@pytest.mark.parametrize(
    ("values", "kept", "highest"),
    [
        ([3, 3.1, 3.2, 11], [], 3.2),
        ([3, 3.1, 11, 11, 11], [], 3.1),
        ([3, 3.1, 3.2, 11], [11], 11),  # what is compared is always shown
        ([3, 3.001, 3.002, 3.3], [], 3.3),  # clearly worse, but not far
        ([3, 4, 6, 11], [], 11),  # no leap
        ([3, 11], [], 11),
        ([3], [], 3),
    ],
)
def test_only_a_leap_to_far_worse_values_ends_an_axis(values, kept, highest):
    low, high = near_range(values, kept, higher_is_better=False)
    assert max(value for value in values if low < value < high) == highest


@pytest.mark.parametrize(
    ("low", "high", "right"),
    [
        (0.9, 6.5, [1, 2, 5]),  # steps of two would miss the 1
        (2.1, 3.3, [2.5, 3]),
        (0.02, 50, [0.1, 1, 10]),
        (1e-5, 1e3, [1e-4, 1e-2, 1, 100]),  # every other decade, counted from 1
    ],
)
def test_a_log_axis_has_its_powers_of_ten(low, high, right):
    assert log_ticks(low, high, 5) == right


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("MoBA's gate alone, 1k-2k", ["MoBA's gate alone,", "1k-2k"]),
        ("transformer_wide_lr3e-4", ["transformer_wide_", "lr3e-4"]),
        ("a rather long shift -0.5", ["a rather long shift", "-0.5"]),
        ("transformerwithwidth16384", ["transformerwithwidth", "16384"]),
    ],
)
def test_a_name_is_never_broken_inside_a_number(name, lines):
    assert wrap_name(name, 22) == lines


def test_one_noisy_task_runs_off_the_axis(repo):
    figure = figure_in(archbook.open_page(repo / "data/ablation/pythia-deduplication"), "gaps")
    tasks = figure.select(".ab-chart")[1]
    assert max(map(abs, ticks(tasks, "x"))) < 4
    (_, left), (_, right) = triangles(tasks)
    assert left == right
    assert "runs off the axis" in figure.figcaption.text


def test_arms_that_end_apart_are_compared_where_both_were_measured_and_end_on_the_answer(repo, saved_rows):
    folder = repo / "data/ablation/mudd-speedrun"
    figure = figure_in(archbook.open_page(folder), "curves")
    drawn = saved_rows(figure).query("variant == 'baseline-s1430'")
    means = pd.read_csv(folder / "runs.csv").groupby(["variant", "step"])["val_loss"].mean()
    short, whole = means["baseline-s1430"], means["baseline-s1480"]
    line, (last,) = drawn.query("row == 'difference'"), drawn.query("row == 'judged gap'").itertuples()
    assert dict(zip(line["step"], line["gap"], strict=True)) == pytest.approx(
        (short - whole).dropna().to_dict()
    )
    assert (last.step, last.gap) == pytest.approx((1430, short[1430] - whole[1480]))
    assert max(ticks(figure.select(".ab-chart")[1], "y")) >= last.gap


def test_arms_that_share_no_step_are_compared_at_the_sparser_ones_and_the_caption_says_so(saved_rows):
    frame = pd.DataFrame(
        {"variant": name, "seed": seed, "step": step, "loss": 3 + seed / 100 + np.exp(-step / 200)}
        for name, steps in (("plain", range(5, 1006, 10)), ("new", range(0, 1001, 250)))
        for seed in range(3)
        for step in steps
    )
    figure = figure_in(archbook.compare("ablation", frame, "plain"), "curves")
    line = saved_rows(figure).query("row == 'difference'")
    assert line["step"].tolist() == [250, 500, 750, 1000]
    assert line["gap"].abs().max() < 1e-3  # the curves are the same
    assert "interpolated" in figure.figcaption.text
