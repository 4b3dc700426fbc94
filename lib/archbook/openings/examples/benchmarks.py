"""How small a gap a benchmark of some size can show, with and without pairing."""

from itertools import product

import numpy as np
import pandas as pd

from archbook.openings._example_parts import lines_and_points, panel
from archbook.plot.figure import Figure, Series
from archbook.plot.parts import log_axis, tooltips
from archbook.plot.sliders import slider
from archbook.plot.theme import BLUE, RED
from archbook.report import html
from archbook.stats import problems
from archbook.stats.estimate import LEVEL

_APART, _PAIRED = "Two scores", "Paired by problem"
_LEGEND = Series(_APART, BLUE), Series(_PAIRED, RED, "dash-dot", "diamond")
_SIZES, _DISAGREEMENTS = (40, 200, 400, 1000, 4000, 10_000), (0.05, 0.1, 0.2, 0.3, 0.5)


def half_width(size: int, disagreement: float | None) -> float:
    """Half the gap's interval, in points, for two models that both score 50%. None is for no pairing."""
    if disagreement is None:
        score = problems.share_of(50, 100, size)
        gap = problems.independent(score, score)
    else:
        answers = np.where(np.arange(size) < size / 2, 100.0, 0)
        gap = problems.paired(answers, np.roll(answers, round(size * disagreement / 2)), 100)
    return gap.estimate("").high


def explorable() -> Figure:
    rows = []
    for share, series, size in product(_DISAGREEMENTS, (_APART, _PAIRED), _SIZES):
        rows.append((series, share, size, round(half_width(size, share if series == _PAIRED else None), 2)))
    frame = pd.DataFrame(rows, columns=["series", "disagreement", "problems", "points"])
    shown = [f"{share:.0%}" for share in _DISAGREEMENTS]
    disagreement = slider("disagree", "Problems that only one gets right", _DISAGREEMENTS, 0.1, shown)
    channels = {
        "x": log_axis("problems", (30, 13_000), 7, title="Problems"),
        "y": log_axis("points", (0.3, 30), 7, title="Interval of the gap (± points)"),
        "tooltip": tooltips(frame, series="Method", problems="Problems", points="± points"),
    }
    return Figure(
        "resolution",
        [
            panel(
                frame, "datum.disagreement == disagree", [disagreement], *lines_and_points(channels, _LEGEND)
            )
        ],
        f"The {LEVEL:.0%} interval of the gap between two models that both score 50%, on log axes. "
        "The more often they agree, the more pairing saves.",
        "The interval narrows with the number of problems, and is narrower where problems are paired.",
        frame,
        _LEGEND,
    )


def arithmetic() -> html.Block:
    columns = {_APART: None, "Paired, 20% disagree": 0.2, "Paired, 5% disagree": 0.05}
    frame = pd.DataFrame(
        {"Problems": f"{size:,}"}
        | {name: f"±{half_width(size, share):.1f}" for name, share in columns.items()}
        for size in _SIZES
    )
    return html.table(
        frame, "The same intervals, in points. A smaller gap than this cannot be told from none."
    )
