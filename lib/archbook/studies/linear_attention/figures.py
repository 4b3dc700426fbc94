"""The sections of a linear-attention page."""

import altair as alt
import numpy as np
import pandas as pd

from archbook.analysis.runs import Run, group_by, mean_curve
from archbook.charts import theme
from archbook.charts.figure import Figure, Panel, Series
from archbook.charts.intervals import interval_figure, row_names
from archbook.charts.parts import (
    HEIGHT,
    column_title,
    linear_axis,
    log_axis,
    log_range,
    tooltips,
    variant_legend,
)
from archbook.charts.scaling import curves_figure, laws_table
from archbook.charts.section import Content, Section, Table
from archbook.charts.thinning import points_per_curve, saved_points, thin
from archbook.findings import words
from archbook.phrases import listed
from archbook.stats.seeds import erasing_deviation
from archbook.studies.linear_attention.recipe import SCALING_GAP, LinearAttention

_MARKED_POINTS = 16


def sections(result: LinearAttention) -> dict[str, Section]:
    found = {
        "curves": Section("Learning curves", lambda: _curves(result)),
        "gaps": Section("The gap at the end", lambda: _gaps(result)),
    }
    if "n_problems" in result.finals:
        found["noise"] = Section("Each benchmark's own noise", lambda: _noise(result))
    if result.scaling:
        found["scaling"] = Section("Loss against compute", lambda: _scaling(result))
    if result.speed is not None:
        found["speed"] = Section("What it saves", lambda: _speed(result))
    return found


def _legend(result: LinearAttention, names: list[str]) -> dict[str, Series]:
    """A variant keeps its style in every figure, whichever others a table has."""
    variants = [name for name in dict.fromkeys([*result.variants, *names]) if name != result.baseline]
    legend = variant_legend(result.dataset, variants, theme.GREEN)
    return {name: series for name, series in legend.items() if name in names}


def _score_title(result: LinearAttention, opening: str = "") -> str:
    unit = result.dataset.spec.unit
    unit = {"percent": "points" if opening else "%"}.get(unit or "", unit)
    name = "Accuracy" if result.score == "accuracy" and not opening else result.score
    return f"{opening}{name}{f' ({unit})' if unit and unit != name else ''}"


def _curves(result: LinearAttention) -> Content:
    legend = list(_legend(result, [*result.variants, result.baseline]).values())
    drawn = {
        where: _drawn(result, runs)
        for where, runs in group_by((run for run in result.runs if len(run.x)), lambda run: run.slice).items()
    }
    if not drawn:
        return []
    data, thinned = saved_points(result.runs, "step", "score")
    has_seeds = any((lines["line"] == "seed").any() for lines in drawn.values())
    windows = result.finals[["start", "end"]].dropna().drop_duplicates()
    caption = [
        f"The course of {result.score} during training.",
        "Thin lines are single seeds, and thick ones their mean." if has_seeds else "Each line is one run.",
        "The shaded steps are the final window, over which runs are compared." if len(windows) else "",
        thinned,
    ]
    return [
        Figure(
            "learning-curves",
            [
                _curve_panel(result, where, drawn[where], legend)
                for where in result.benchmarks
                if where in drawn
            ],
            " ".join(filter(None, caption)),
            f"{_score_title(result)} against step for {listed(series.label for series in legend)}.",
            data.rename(columns={"slice": "benchmark"}),
            legend,
        )
    ]


def _drawn(result: LinearAttention, runs: list[Run]) -> pd.DataFrame:
    """An arm's only run is its main line; several are drawn thin, under their mean."""
    most = points_per_curve(len(result.runs))
    frames: list[pd.DataFrame] = []
    for variant, arm in group_by(runs, lambda run: run.variant).items():
        lines = [("seed" if len(arm) > 1 else "main", run.seed, run.x, run.y) for run in arm]
        if len(arm) > 1 and (sound := [run for run in arm if not run.failure]):
            lines.append(("main", "mean", *mean_curve(sound)))
        for line, seed, x, y in lines:
            kept = thin(x, y, most)
            names = {
                "benchmark": arm[0].slice,
                "series": result.dataset.label(variant),
                "seed": seed,
                "line": line,
            }
            frames.append(pd.DataFrame(names | {"run": len(frames), "step": x[kept], "score": y[kept]}))
    return pd.concat(frames, ignore_index=True)


def _curve_panel(
    result: LinearAttention, where: str | None, lines: pd.DataFrame, legend: list[Series]
) -> Panel:
    dataset, step = result.dataset, column_title(result.dataset, "step", "Step")
    steps = dataset.spec.axes.get("step") or (lines["step"].min(), lines["step"].max())
    x = linear_axis(step, steps if steps[0] < steps[1] else None, ticks=5)
    x["axis"] = alt.Axis(tickCount=5, format="~s" if steps[1] >= 1e4 else "~r")
    y = linear_axis(_score_title(result), dataset.spec.axes.get(where or "accuracy"))
    place = {
        "x": alt.X("step:Q", **x),
        "y": alt.Y("score:Q", **y),
        "tooltip": tooltips(lines, series="Variant", seed="Seed", step=step, score=_score_title(result)),
    }
    finals = result.finals if where is None else result.finals[result.finals["benchmark"] == where]
    windows = finals[["start", "end"]].dropna().drop_duplicates()
    main, seeds = (lines[lines["line"] == line] for line in ("main", "seed"))
    layers = [
        alt.Chart(windows)
        .mark_rect(color=theme.GREY, opacity=0.14, clip=True)
        .encode(x="start:Q", x2="end:Q"),
        alt.Chart(seeds)
        .mark_line(strokeWidth=0.8, opacity=0.35, clip=True)
        .encode(detail="run:N", **place, **theme.by_series(legend)),
        alt.Chart(main).mark_line(clip=True).encode(**place, **theme.by_series(legend, dash=True)),
    ]
    if lines.groupby("run").size().max() <= _MARKED_POINTS:
        layers.append(
            alt.Chart(main).mark_point(size=22).encode(**place, **theme.by_series(legend, shape=True))
        )
    chart = alt.LayerChart(layer=[layer for layer in layers if len(layer.data)], height=HEIGHT - 40)
    return chart.properties(title=dataset.label(where)) if where else chart


def _gaps(result: LinearAttention) -> Content:
    dataset, gaps = result.dataset, result.of_kind("gap")
    panels = {"": gaps}
    if len(result.variants) > 1 or dataset.spec.unit != "percent":  # other scores differ in scale
        panels = {
            dataset.label(where or ""): [f for f in gaps if f.slice == where] for where in result.benchmarks
        }
    what = f"The gap to {dataset.label(result.baseline)} over the final window"
    figure = interval_figure(dataset, "gaps", panels, _score_title(result, "Gap in "), what)
    frame = pd.DataFrame(
        {
            "Benchmark": row["benchmark"] and dataset.label(row["benchmark"]),
            "Variant": dataset.label(row["variant"]),
            "Steps": _steps(row["start"], row["end"]) if row["seeds"] else None,
            "Seeds": str(row["seeds"]),
            "Failed": str(row["failed"]) if result.finals["failed"].any() else None,
            "Mean": words.number(row["mean"]) if row["seeds"] else None,
            "SD of seeds": words.number(row["sd"]) if np.isfinite(row["sd"]) else None,
        }
        for row in _arms(result)
    ).dropna(axis=1, how="all")
    erasing = [
        f"{words.number(erasing_deviation(f.estimate))} for {name}"
        for name, f in zip(row_names(dataset, gaps), gaps, strict=True)
        if f.estimate is not None and f.n == 2 and dataset.spec.evidence != "described"
    ]
    doubt = "With one seed an arm, a gap is within chance once the standard deviation between seeds reaches"
    return [
        *figure,
        f"{doubt} {listed(erasing)}." if erasing else "",
        Table(frame, "Each arm over the final window.", folded=len(frame) > 8),
    ]


def _steps(start: float, end: float) -> str:
    return f"{np.ceil(start) if end - start > 1 else start:,.8g} to {words.plain(end)}"


def _arms(result: LinearAttention) -> list[dict]:
    order = {where: index for index, where in enumerate(result.benchmarks)}
    rows = result.finals.drop_duplicates(["benchmark", "variant", "end"]).to_dict("records")
    return sorted(rows, key=lambda row: (order[row["benchmark"]], row["variant"] == result.baseline))


def _noise(result: LinearAttention) -> Content:
    label = result.dataset.label
    rows = [row for row in _arms(result) if np.isfinite(row["n_problems"])]
    frame = pd.DataFrame(
        {
            "Benchmark": row["benchmark"] and label(row["benchmark"]),
            "Variant": label(row["variant"]),
            "Problems": f"{row['n_problems']:,.0f}",
            "Score (%)": f"{row['mean']:.1f}",
            "95% interval": words.span((row["low"], row["high"]), places=1),
        }
        for row in rows
    ).dropna(axis=1, how="all")
    smallest = min(rows, key=lambda row: row["n_problems"])
    where, problems = smallest["benchmark"], smallest["n_problems"]
    worth = [
        f"{abs(f.estimate) * problems / 100:.1f} for {label(f.variant or '')}"
        for f in result.of_kind("gap")
        if f.slice == where and f.estimate is not None
    ]
    point = f"one problem in {problems:,.0f} is worth {words.number(100 / problems)} points"
    return [
        words.sentence(
            f"On {label(where)}" if where else "",
            f"{point}{f'. Counted in problems, the gap is {listed(worth)}' if worth else ''}.",
        ),
        Table(frame, "Final scores, with Wilson's interval for a sample of that many problems."),
    ]


def _scaling(result: LinearAttention) -> Content:
    assert result.scaling
    dataset, found = result.dataset, result.scaling
    legend = _legend(result, [*found.variants, found.baseline])
    findings = [*result.of_kind(SCALING_GAP.kind), *result.of_kind("compute_multiplier")]
    return [
        " ".join(finding.summary for finding in findings),
        *curves_figure(dataset, found, legend, found.slices[0], "Loss", {}),
        *laws_table(dataset, found, list(found.slices)),
    ]


def _speed(result: LinearAttention) -> Content:
    assert result.speed is not None
    label = result.dataset.label
    speed = result.speed.assign(series=result.speed["variant"].map(label))
    legend = list(_legend(result, list(speed["variant"].unique())).values())
    panels, ratios = [], []
    for (metric, unit), rows in speed.groupby(["metric", "unit"], sort=False):
        place = {
            "x": alt.X("length:Q", **log_axis("Length (tokens)", log_range(rows["length"]), most=4)),
            "y": alt.Y(
                "value:Q", **log_axis(f"Cost ({unit})" if unit else "Cost", log_range(rows["value"]), most=6)
            ),
            "tooltip": tooltips(rows, series="Variant", length="Length", value=str(unit) or "Value"),
        }
        lines = alt.Chart(rows).mark_line().encode(**place, **theme.by_series(legend, dash=True))
        points = alt.Chart(rows).mark_point(size=26).encode(**place, **theme.by_series(legend, shape=True))
        panels.append(alt.LayerChart(layer=[lines, points], height=HEIGHT - 70, title=label(str(metric))))
        for variant in result.variants:
            both = (
                rows.pivot(index="length", columns="variant", values="value")
                .reindex(columns=[variant, result.baseline])
                .dropna()
            )
            for length, (ours, theirs) in both.tail(1).iterrows():
                values = [words.with_unit(words.short(value), str(unit)) for value in (ours, theirs)]
                ratios.append(
                    (
                        label(str(metric)),
                        label(variant),
                        f"{length:,.0f}",
                        *values,
                        f"{words.number(theirs / ours)}×",
                    )
                )
    names = listed(series.label for series in legend)
    figure = Figure(
        "decoding",
        panels,
        "Cost against length, on log axes. Where lines coincide, choose one in the legend to see it alone.",
        f"Cost against length for {names}.",
        result.speed,
        legend,
    )
    frame = pd.DataFrame(ratios, columns=["Measure", "Variant", "Length", "Its cost", "Baseline's", "Ratio"])
    caption = (
        "At the longest length that both have. A ratio above 1 favours the variant; these have no intervals."
    )
    return [figure, *([Table(frame, caption)] if ratios else [])]
