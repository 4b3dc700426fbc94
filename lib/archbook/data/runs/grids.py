"""Recognises experiments whose rows are finished models: grids, IsoFLOP sweeps and random searches.

A grid trains each size on several token budgets, which can pass for the points of one curve. In a sweep,
larger models were trained on fewer tokens at each budget of compute. A search's trials may all have one seed.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from archbook.data.cells import Cells, Numbers, group_codes
from archbook.data.columns import Columns
from archbook.data.filters import filter_mask
from archbook.data.model import Run, group_by
from archbook.data.names import is_hyperparameter
from archbook.data.schema import Column, TableSchema
from archbook.data.sheet import RUN, STEP, Sheet
from archbook.stats.estimate import Floats

_FEWEST_LEVELS = 3
"""A grid has at least so many sizes, each with at least so many budgets."""
_MOST_BUDGETS = 20
FEWEST_FLOPS = 1e13
"""A smaller budget is in some other unit than FLOPs."""
_TRADE_OFF = -0.25
"""In a sweep, tokens fall with size faster than this power. At a budget of tokens, they do not fall."""
_MODEL = ["profile", "params"]
"""What tells the models of a sweep apart. A profile is one variant at one budget."""
_TRIAL_IDS = "trial", "trial_id", "trial_number", "trial_index", "number"


def evenly_spaced(tokens: Floats, fewest: int) -> bool:
    """Return whether there are `fewest` or more distinct values, mostly at equal intervals.

    A run is evaluated at equal intervals, whereas a grid's budgets grow by a factor.
    """
    gaps = np.diff(np.unique(tokens))
    return len(gaps) + 1 >= fewest and bool(np.isclose(gaps, np.median(gaps), rtol=0.02).mean() > 2 / 3)


def looks_like_a_curve(tokens: Floats) -> bool:
    """Return whether these token counts are too many, or too evenly spaced, to be a grid's budgets."""
    return len(np.unique(tokens)) > _MOST_BUDGETS or evenly_spaced(tokens, fewest=4)


def looks_like_a_grid(runs: Sequence[Run]) -> bool:
    """Return whether several sizes were each trained on several budgets, whichever study read the runs."""
    sizes = set()
    for (_, size), same_model in group_by(runs, lambda run: (run.variant, _size(run))).items():
        budgets = np.unique([tokens for run in same_model for tokens in _final_values(run, "tokens")])
        if (
            len(budgets) >= _FEWEST_LEVELS
            and budgets[-1] > 2 * budgets[0]
            and not looks_like_a_curve(budgets)
        ):
            sizes.add(size)
    return len(sizes) >= _FEWEST_LEVELS


def _size(run: Run) -> str | tuple[float, ...]:
    return run.labels.get("size") or tuple(_final_values(run, "params")[:1])


def _final_values(run: Run, column: str) -> list[float]:
    """Return a column at the run's end. Without steps, each of its points may be a finished model's end."""
    if column in run.points:
        values = run.points[column]
        return (values[-1:] if "step" in run.points else values).tolist()
    setting = run.settings.get(column)
    return [setting] if isinstance(setting, float) else []


def schema_for_sweep(columns: Columns) -> TableSchema:
    """Return the schema for a sweep if the logs are one, and otherwise the schema as it is.

    In a sweep, runs are also told apart by their budget, and by any setting at which a model was tried again.
    """
    schema = columns.schema
    if not (schema.sweeps and columns.has("budget") and columns.has("params")):
        return schema
    rows = _sweep_rows(columns)
    is_in_flops = columns.has("tokens") or columns.has("flops") or (rows["budget"] >= FEWEST_FLOPS).all()
    if not (is_in_flops and _trades_size_for_tokens(rows[rows["tokens"] > 0])):
        columns.decisions.note("sweep", "grid", column=columns.title("budget"))
        return schema

    schema_columns = dict(schema.by_name)
    if tokens := schema_columns.get("tokens"):
        schema_columns["tokens"] = replace(tokens, formulas=(*tokens.formulas, "budget / (6 * params)"))
    curve = [*schema.curve, "budget"]
    for name in columns.sheet.names:
        if name not in schema_columns and is_hyperparameter(name) and _is_retried(rows, columns.sheet[name]):
            schema_columns[name] = Column(name, "label")
            curve.append(name)
    return replace(schema, columns=tuple(schema_columns.values()), curve=tuple(curve))


def _sweep_rows(columns: Columns) -> pd.DataFrame:
    """Return the profile, budget, params and tokens of each usable row, indexed by its position in the logs.

    Tokens that are worked out from FLOPs are only in proportion to the true ones.
    """
    budget, params = columns.cells("budget").as_numbers().values, columns.numbers("params").values
    if columns.has("tokens"):
        tokens = columns.cells("tokens").as_numbers().values
    elif columns.has("flops"):
        tokens = columns.cells("flops").as_numbers().values / params.clip(1)
    else:
        tokens = budget / params.clip(1)
    labels = [columns.cells(name) for name in ("variant", "budget") if columns.has(name)]
    profile = group_codes(labels, columns.sheet.length)
    rows = pd.DataFrame({"profile": profile, "budget": budget, "params": params, "tokens": tokens})
    return rows[filter_mask(columns) & (budget > 0) & (params > 0)]


def _trades_size_for_tokens(rows: pd.DataFrame) -> bool:
    """Return whether, within profiles, the slope of log tokens on log params is below `_TRADE_OFF`."""
    models = rows.groupby(_MODEL)["tokens"].max().reset_index()
    logs = models[["params", "tokens"]].apply(np.log)
    centred = logs - logs.groupby(models["profile"]).transform("mean")
    x, y = centred["params"], centred["tokens"]
    return bool((x * y).sum() < _TRADE_OFF * (x * x).sum())


def _is_retried(rows: pd.DataFrame, setting: Cells) -> bool:
    """Return whether some model was trained at several values of a setting."""
    tokens = rows.groupby(_MODEL)["tokens"]
    rows_are_final = (tokens.max() < 2 * tokens.min()).all()
    positions = rows.index.to_numpy()
    rows = rows.assign(value=setting.as_text().codes[positions])[~setting.blank[positions]]
    most_values = rows.groupby(_MODEL)["value"].nunique().max()
    # A scheduled rate changes along each run too, but then has only one value at a time.
    most_at_a_time = rows.groupby([*_MODEL, "tokens"])["value"].nunique().max()
    return bool(most_values > 1 and (rows_are_final or most_values == most_at_a_time))


def with_a_seed_for_each_trial(sheet: Sheet) -> Sheet:
    """Return the sheet with a `seed` that identifies each trial: its id, or else its row's number."""
    ids = [column for column in map(sheet.find, _TRIAL_IDS) if column]
    if not ids and STEP in sheet:  # a trial then has many rows, which its seed or its log may hold together
        ids = [column for column in (sheet.find("seed"), RUN) if column and len(sheet.distinct(column)) > 2]
    seeds = sheet[ids[0]] if ids else Numbers(np.arange(1.0, sheet.length + 1), np.zeros(sheet.length, bool))
    return sheet.with_columns({"seed": lambda: seeds})
