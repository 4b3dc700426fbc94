"""Draw long lines through fewer points. Estimates always use every point."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from archbook.plot.vega_lite import Spec, all_channels, column_of, mark_of, parts_on_its_data, scale_of

MOST_DRAWN, MOST_SAVED = 9000, 200_000
"""The rows of a whole figure, on the page and in its CSV."""
MOST_DRAWN_PER_LINE = 400
_FEWEST_PER_LINE = 24


def thin_lines(holders: Sequence[Spec], most_rows: int, most_per_line: int) -> bool:
    """Cut the frames of plain lines, to about `most_rows` in all frames. Returns whether any row was cut."""
    rows_before = sum(len(holder["data"]) for holder in holders)
    if rows_before <= most_rows:
        return False
    for holder in holders:
        if len(holder["data"]) and _is_plain_line(holder):
            share = most_rows * len(holder["data"]) // rows_before
            holder["data"] = _thinned_frame(holder, share, most_per_line)
    return sum(len(holder["data"]) for holder in holders) < rows_before


def _is_plain_line(holder: Spec) -> bool:
    """Whether the frame is drawn only as lines, row for row, and so looks the same with fewer rows."""
    layers = list(parts_on_its_data(holder))
    if [mark_of(layer) for layer in layers if "mark" in layer] != ["line"]:
        return False
    channels = all_channels(layers)
    if any("transform" in layer for layer in layers) or any(
        "aggregate" in channel for _, channel in channels
    ):
        return False
    return {"x", "y"} <= {name for name, channel in channels if channel.get("type") == "quantitative"}


def _thinned_frame(holder: Spec, most_rows: int, most_per_line: int) -> pd.DataFrame:
    channels = all_channels(parts_on_its_data(holder))
    axes = {name: channel for name, channel in channels if name in ("x", "y")}
    x, y = column_of(axes["x"]), column_of(axes["y"])
    frame = holder["data"].dropna(subset=[x, y]).sort_values(x, kind="stable")
    if frame.empty:
        return frame
    keys = dict.fromkeys(
        column_of(channel) for name, channel in channels if name not in ("x", "y", "tooltip")
    )
    lines = frame.groupby(list(keys) or np.zeros(len(frame)), dropna=False, observed=True).ngroup()
    most = int(np.clip(most_rows // lines.nunique(), _FEWEST_PER_LINE, most_per_line))
    xs, ys = frame[x].to_numpy(float), frame[y].to_numpy(float)
    is_log = scale_of(axes["x"]).get("type") == "log" and xs[0] > 0
    kept = [
        rows[_points_to_keep(xs[rows], ys[rows], most, is_log)]
        for rows in lines.groupby(lines.to_numpy()).indices.values()
    ]
    return frame.iloc[np.concatenate(kept)]


def _points_to_keep(x: np.ndarray, y: np.ndarray, most: int, is_log: bool) -> np.ndarray:
    """The positions of both ends, and of the highest and lowest in each stretch of x, so spikes survive."""
    if len(x) <= most:
        return np.arange(len(x))
    spaced = np.geomspace if is_log else np.linspace
    edges = spaced(x[0], x[-1], most // 2)
    bounds = np.unique([0, *np.searchsorted(x, edges[1:-1]), len(x)])
    kept = {0, len(x) - 1}
    for start, end in pairwise(bounds):
        kept |= {start + int(y[start:end].argmin()), start + int(y[start:end].argmax())}
    return np.array(sorted(kept))
