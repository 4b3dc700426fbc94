"""Turns finished models into a frame with a row for each, and back into arms and profiles."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.data.model import Metric, Run, group_by, without_failed
from archbook.findings import words
from archbook.stats.surface_grid import size_ranks
from archbook.studies.scaling_law.arms import UNNAMED, Arm, read_arms
from archbook.studies.scaling_law.profiles import Profile, profile_of, variant_and_budget
from archbook.studies.shared import with_nones

LOSS = Metric("loss", "loss")
_NUMBERS = ["params", "tokens", "loss", "flops", "attention_flops"]
_MOST_BANDS = 7


def as_frame(arms: Sequence[Arm], profiles: Sequence[Profile]) -> pd.DataFrame:
    """The rows of `report.frame("models")`: every run that can be placed on a chart, even if it failed."""
    budgets = {run: profile.budget for profile in profiles for run in profile.runs}
    rows = []
    for arm in arms:
        far = dict(zip(arm.finished, arm.far, strict=True))
        for run in arm.runs:
            row = {"variant": arm.variant, "budget": budgets.get(run), "seed": run.seed, **run.key}
            row |= {"failure": run.failure, "far": far.get(run, True), "cost": arm.grid.cost}
            if not run.failure:
                row["loss"] = run.y[-1]
            rows.append(row)
    frame = pd.DataFrame(rows, columns=["variant", "budget", "seed", *_NUMBERS, "failure", "far", "cost"])
    frame[_NUMBERS] = frame[_NUMBERS].astype(float).where(np.isfinite)
    frame = frame[(frame["params"] > 0) & ((frame["tokens"] > 0) | frame["budget"].notna())]
    frame = frame.assign(
        ratio=frame["tokens"] / frame["params"],
        compute=frame["cost"] * frame["params"] * frame["tokens"],
        sizes=_size_bands(frame["params"]),
    )
    return frame.drop(columns="cost").reset_index(drop=True)


def arms_of(models: pd.DataFrame) -> list[Arm]:
    """Each variant's finished models."""
    require_columns(models, ["params", "tokens", "loss"])
    return read_arms(without_failed(_runs_of(models.dropna(subset=["params", "tokens", "loss"]))))


def profiles_of(models: pd.DataFrame) -> list[Profile]:
    """Each variant's runs at each budget, by rising budget. A grid has none."""
    require_columns(models, ["budget", "params", "tokens", "loss"])
    groups = group_by(_runs_of(models.dropna(subset="budget")), variant_and_budget)
    return sorted(map(profile_of, groups.values()), key=lambda profile: profile.flops)


def _runs_of(models: pd.DataFrame) -> Iterator[Run]:
    labels = with_nones(models, "variant", "budget", "failure")
    numbers = models.reindex(columns=_NUMBERS).to_numpy(float)
    for (variant, budget, failure), row in zip(labels, numbers, strict=True):
        key, points = dict(zip(_NUMBERS, row, strict=True)), dict(zip(_NUMBERS, row[:, None], strict=True))
        name = UNNAMED if variant is None else str(variant)
        x, y = points["tokens"], points["loss"]
        yield Run(name, None, None, None, x, y, points, key, labels={"budget": str(budget)}, failure=failure)


def _size_bands(params: pd.Series) -> "pd.Categorical[str]":
    """A name for each size, or for each range of them where they are many."""
    ranks = size_ranks(params.to_numpy())
    bands = params.groupby(ranks * _MOST_BANDS // (ranks.max() + 1))
    names = []
    for _, sizes in bands:
        smallest, largest = words.short(sizes.min()), words.short(sizes.max())
        names.append(smallest if smallest == largest else f"{smallest} to {largest}")
    return pd.Categorical.from_codes(bands.ngroup(), pd.Index(names), ordered=True)
