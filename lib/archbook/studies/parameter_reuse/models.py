"""From runs to models: one row for each arm, size and token budget."""

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.data.as_frame import require_columns
from archbook.findings.words import short
from archbook.studies.shared import arms_of, variants_of

COUNTS = {"gap_stored": "params", "gap_unrolled": "params_unrolled"}
"""The size that each gap holds equal."""
OTHER_BUDGET = np.log(1.25)
"""Token counts that lie further apart than this, in logs, are different budgets."""
_SAME_TOKENS, _SAME_SIZE = np.log(1.02), np.log(1.05)


def final_losses(scores: pd.DataFrame, baseline: str | None) -> pd.DataFrame:
    """One row for each arm, size and token budget: the mean of its seeds' results, in logs.

    Args:
        scores: A row for each run, as from `report.scores_frame()`. A run with no `score` does not count.
        baseline: The plain models' name. They use each weight once, so their unrolled count may be blank.

    Returns:
        `variant`, `size`, `params`, `tokens`, `seeds` and `loss`; and `params_unrolled`, if the runs have it.
        Where the baseline ran a grid of sizes and tokens, `budget` names each row's training.

    Example:
        >>> scores = ab.load("parameter-reuse", "data/parameter-reuse/lab").compare().scores_frame()
        >>> models = parameter_reuse.final_losses(scores, "non-recurrent")
        >>> len(scores), len(models)
        (38, 19)
    """
    require_columns(scores, ["variant", "params", "score"])
    counts = [name for name in COUNTS.values() if name in scores]
    keys = ["variant", *scores.columns.intersection(["against"]), *counts]
    runs = scores[scores["score"].notna()].reindex(columns=[*keys, "tokens", "score"])
    runs = runs.astype(dict.fromkeys([*counts, "tokens", "score"], float))
    if "params_unrolled" in runs:
        runs["params_unrolled"] = _unrolled_counts(runs, baseline)

    # Seeds of one budget end at slightly different tokens, so a new budget begins only at a clear step up.
    runs = runs.assign(loss=np.log(runs["score"])).sort_values([*counts, "tokens"], kind="stable")
    same_size = [runs[name] for name in keys]
    log_tokens = np.log(runs["tokens"].where(runs["tokens"] > 0))
    is_new_budget = log_tokens.groupby(same_size, dropna=False).diff() > OTHER_BUDGET
    runs["budget"] = is_new_budget.groupby(same_size, dropna=False).cumsum()
    seeds = runs.groupby([*keys, "budget"], dropna=False, as_index=False)
    models = seeds.agg(tokens=("tokens", "mean"), seeds=("loss", "size"), loss=("loss", "mean"))
    models = models.assign(loss=np.exp(models["loss"])).drop(columns="budget")
    models.insert(1, "size", [short(count) for count in models["params"]])

    arms_in_order = pd.Categorical(models["variant"], scores["variant"].unique())
    models = models.iloc[arms_in_order.argsort(kind="stable")].reset_index(drop=True)
    if is_grid(models[models["variant"] == baseline]) and (models["tokens"] > 0).all():
        models["budget"] = _budget_names(models)
    return models


def pair_with_twins(models: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Put each model beside its twin: a baseline that read as many tokens, and is within 5% of its size.

    Args:
        models: As from `final_losses`. One that has no twin is left out.
        baseline: The plain models' name.

    Returns:
        The variants' rows, with the twin's `baseline_loss`, and their own less that, as `difference`.

    Example:
        >>> scores = ab.load("parameter-reuse", "data/parameter-reuse/looped-middle").compare().scores_frame()
        >>> twins = parameter_reuse.pair_with_twins(parameter_reuse.final_losses(scores, "dense"), "dense")
        >>> round(float(twins.query("variant == '4x'")["difference"].iloc[-1]), 3)
        -0.055
    """
    require_columns(models, ["variant", "params", "tokens", "loss"])
    rows = []
    for variant in variants_of(models, baseline):
        reusing, plain = arms_of(models, variant, baseline)
        for model in reusing.to_dict("records"):
            size_gaps = np.log(plain["params"] / model["params"]).abs()
            token_gaps = np.log(plain["tokens"] / model["tokens"]).abs()
            twins = size_gaps[(token_gaps < _SAME_TOKENS) & (size_gaps < _SAME_SIZE)]
            if len(twins):
                rows.append({**model, "baseline_loss": plain["loss"][twins.idxmin()]})
    pairs = pd.DataFrame(rows, columns=[*models.columns, "baseline_loss"])
    return pairs.assign(difference=pairs["loss"] - pairs["baseline_loss"])


def is_grid(plain: pd.DataFrame) -> bool:
    """Whether two sizes or more were each trained to several budgets, which tells size from tokens."""
    tokens = plain[plain["tokens"] > 0].groupby("params")["tokens"]
    return bool((np.log(tokens.max() / tokens.min()) > OTHER_BUDGET).sum() > 1)


def have_equal_tokens(models: pd.DataFrame) -> bool:
    tokens = models["tokens"]
    return bool((tokens > 0).all() and np.log(tokens.max() / tokens.min()) < _SAME_TOKENS)


def _unrolled_counts(runs: pd.DataFrame, baseline: str | None) -> pd.Series:
    """A plain model uses each weight once, so its blank count is its stored one."""
    counts = runs["params_unrolled"].fillna(runs["params"].where(runs["variant"] == baseline))
    unusable = runs[~counts.between(0, np.inf, inclusive="neither")]
    if len(unusable):
        variant, params = unusable.iloc[0][["variant", "params"]]
        raise InputError(
            f"{variant} at {params:g} parameters has no usable params_unrolled or reuse. "
            "Give every run of a variant a count above zero."
        )
    return counts


def _budget_names(models: pd.DataFrame) -> pd.Series:
    """Name each budget in tokens, or in tokens a parameter, whichever takes fewer names."""
    by_unit = {"tokens": models["tokens"], "tokens a parameter": models["tokens"] / models["params"]}
    namings = []
    for unit, amounts in by_unit.items():
        budgets = (np.log(amounts.sort_values()).diff() > OTHER_BUDGET / 2).cumsum()
        largest = amounts.groupby(budgets).transform("max")
        namings.append(largest.map("{:.2g}".format).astype(float).map(short) + f" {unit}")
    return min(namings, key=pd.Series.nunique)
