"""Draw long lines through fewer points. Estimates always use every point."""

from collections.abc import Sequence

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
    is_transformed = any("transform" in layer for layer in layers)
    is_aggregated = any("aggregate" in channel for _, channel in channels)
    if is_transformed or is_aggregated:
        return False
    return {"x", "y"} <= {name for name, channel in channels if channel.get("type") == "quantitative"}


def _thinned_frame(holder: Spec, most_rows: int, most_per_line: int) -> pd.DataFrame:
    """Each line's ends, and its highest and lowest points in each stretch of x, so that spikes survive."""
    channels = all_channels(parts_on_its_data(holder))
    axes = dict(channels)
    x, y = column_of(axes["x"]), column_of(axes["y"])
    frame = holder["data"].dropna(subset=[x, y]).sort_values(x, kind="stable", ignore_index=True)
    if frame.empty:
        return frame
    keys = {column_of(channel) for name, channel in channels if name not in ("x", "y", "tooltip")}
    lines = frame.groupby(sorted(keys) or np.zeros(len(frame)), dropna=False, observed=True).ngroup()
    most = np.clip(most_rows // lines.nunique(), _FEWEST_PER_LINE, most_per_line)
    places = frame[x].astype(float)
    if scale_of(axes["x"]).get("type") == "log" and places.min() > 0:
        places = np.log(places)

    # Each line is cut into stretches of equal width, and each stretch keeps two points.
    from_start = places - places.groupby(lines).transform("first")
    line_widths = from_start.groupby(lines).transform("last")
    stretches = ((most // 2 - 1) * from_start // line_widths).fillna(0)
    heights = frame[y].groupby([lines, stretches])
    is_in_short_line = places.groupby(lines).transform("size") <= most
    is_an_end = ~lines.duplicated(keep="first") | ~lines.duplicated(keep="last")
    is_extreme = frame.index.isin(heights.idxmin()) | frame.index.isin(heights.idxmax())
    is_kept = is_in_short_line | is_an_end | is_extreme
    line_by_line = lines[is_kept].sort_values(kind="stable").index
    return frame.loc[line_by_line]
