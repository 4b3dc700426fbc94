"""How loss falls with parameters and tokens: the study's steps, each from frames to a frame.

They start from `report.frame("models")`, which has a row for each finished model: its `params`, `tokens` and
`loss`; their `ratio`; its `compute` in FLOPs; its band of `sizes`; its `budget` in an IsoFLOP sweep; and
whether it is `far` above the rest, or a `failure`. `report.frame("remarks")` has the cautions about the laws.

The verdict is reached through the same code. These give estimates alone, as only `compare` audits the runs.
"""

from archbook.studies.scaling_law.steps import (
    backtest,
    best_runs,
    compare_profiles,
    estimate_gaps,
    fit_laws,
    fit_profiles,
    gaps_of_laws,
    isoflop_curves,
    law_curves,
    map_gaps,
    pair_settings,
    predict_loss,
    profile_curves,
    residuals,
    slider_stops,
)

__all__ = [
    "backtest",
    "best_runs",
    "compare_profiles",
    "estimate_gaps",
    "fit_laws",
    "fit_profiles",
    "gaps_of_laws",
    "isoflop_curves",
    "law_curves",
    "map_gaps",
    "pair_settings",
    "predict_loss",
    "profile_curves",
    "residuals",
    "slider_stops",
]
