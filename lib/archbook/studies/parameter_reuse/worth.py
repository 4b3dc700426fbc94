"""What each reuse model is worth: the size of the plain model of equal loss, over its own size or FLOPs."""

from dataclasses import replace

import pandas as pd

from archbook.common.notes import Message
from archbook.judge.loss_gaps import ratio_quantity
from archbook.judge.model import Comparison, without_interval_if
from archbook.stats.estimate import Estimate

_DIVIDED_BY = {"worth_per_param": "params", "worth_per_flop": "params_unrolled"}
BEYOND_THE_SIZES = Message("obstacle.beyond_size")


def worth_of_each_model(
    gap: Comparison,
    models: pd.DataFrame,
    names: list[str],
    plain_sizes: list[Estimate | None],
    summary: Message,
) -> list[Comparison]:
    """The size of the plain model of equal loss over each model's stored count, then over its unrolled one.

    `gap` is the variant's, per stored parameter.
    """
    obstacle = gap.obstacle
    # The baseline may span one model's loss, though not the middle of the variant's sizes.
    if obstacle and obstacle.code == "obstacle.out_of_range":
        obstacle = None
    worth = []
    for kind, column in _DIVIDED_BY.items():
        if column not in models:
            continue
        quantity = replace(
            ratio_quantity(kind), name=Message("worth.name", kind=kind), slices=("at", "sizes")
        )
        for name, model, size in zip(_distinct(names), models.to_dict("records"), plain_sizes, strict=True):
            comparison = replace(
                gap,
                quantity=quantity,
                slice=name,
                estimate=without_interval_if(obstacle, size.times(1 / model[column])) if size else None,
                summary=Message(
                    summary.code, plain=size, params=model["params"], tokens=model["tokens"], **summary.facts
                ),
                obstacle=obstacle if size else BEYOND_THE_SIZES,
                grain=None,
                trend=None,
                minor=True,
            )
            worth.append(comparison)
    return worth


def _distinct(names: list[str]) -> list[str]:
    """The names, with a number after any that is repeated."""
    distinct = []
    for row, name in enumerate(names):
        if names.count(name) > 1:
            name = f"{name} (no. {names[: row + 1].count(name)})"
        distinct.append(name)
    return distinct
