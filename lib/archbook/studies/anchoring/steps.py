"""From a table of items to curves and estimates, as frames. Each goes through the verdict's `Knockouts`."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.data.model import group_by
from archbook.stats.estimate import LEVEL
from archbook.stats.peaks import dip, dip_limit
from archbook.studies.anchoring import effects
from archbook.studies.anchoring.knockout import KNOCKOUTS, Knockouts, knockouts_from
from archbook.studies.shared import estimates_frame

_BINS = 40
_FEWEST_FOR_PEAKS = 30


def item_changes(items: pd.DataFrame) -> pd.DataFrame:
    """For each item, layer and condition: `delta_p`, in points, and whether the prediction `flipped`.

    Here and in the other steps, an item counts only if it has both knockouts at every layer.

    Args:
        items: With `model`, `dataset`, `item`, `layer`, `condition`, `p_clean` and `p_after`.

    Example:
        >>> first = anchoring.item_changes(items).head(1)
        >>> first[["p_clean", "p_after", "delta_p", "flipped"]].values.tolist()
        [[0.75, 0.25, -50.0, True]]
    """
    frames = []
    for names, case in _cases(items):
        for condition in case.after:
            columns = {
                "item": np.repeat(case.items, len(case.layers)),
                "layer": np.tile(case.layers, len(case.items)),
                "condition": condition,
                "p_clean": case.clean[condition].ravel(),
                "p_after": case.after[condition].ravel(),
                "delta_p": case.delta_p(condition).ravel(),
                "flipped": case.flipped(condition).ravel(),
            }
            frames.append(pd.DataFrame(names | columns).dropna(subset="delta_p"))
    return _stacked(frames, "item", "layer", "condition", "p_clean", "p_after", "delta_p", "flipped")


def group_curves(items: pd.DataFrame) -> pd.DataFrame:
    """For each knockout and layer: the mean `delta_p` of the items that flip, and of the rest.

    Args:
        items: As for `item_changes`. Items of one `subject` count as one piece of evidence.

    Returns:
        Also each `group`'s `n` and `share`, and a 95% band for its whole curve at once: `low` to `high`.

    Example:
        >>> curves = anchoring.group_curves(items).query("condition == 'question'")
        >>> curves[["group", "n", "delta_p"]].values.tolist()
        [['Q-Anchored', 2, -50.0], ['A-Anchored', 2, 0.0]]
    """
    frames = []
    for names, case in _cases(items):
        frames += [
            case.curves(condition).assign(condition=condition, **names) for condition in case.knockouts
        ]
    return _stacked(frames, "condition", "group", "layer", "delta_p", "low", "high", "n", "share")


def probe_quality(items: pd.DataFrame) -> pd.DataFrame:
    """Each layer's `auc` with nothing blocked, from 50 for a guess to 100.

    Args:
        items: As for `item_changes`. Only sets whose answers are graded in `correct` have an AUC.

    Example:
        >>> anchoring.probe_quality(items)["auc"].tolist()
        [100.0]
    """
    frames = [
        pd.DataFrame({**names, "layer": case.layers, "auc": 100 * case.auc[0]})
        for names, case in _cases(items)
        if case.auc
    ]
    return _stacked(frames, "layer", "auc")


def estimate_effects(items: pd.DataFrame, level: float | None = LEVEL) -> pd.DataFrame:
    """The three tests, in points: `estimate`, `low`, `high` and `n`. A `slice` is one model on one set.

    Args:
        items: As for `item_changes`. The AUC effect needs `correct`, and the patch gap the condition patch.
        level: The intervals' level, or None for no interval.

    Example:
        >>> anchoring.estimate_effects(items)[["kind", "estimate"]].values.tolist()
        [['auc_effect', -50.0], ['knockout_effect', -25.0]]
    """
    tests = (effects.compare(kind, case) for kind, (_, case) in product(effects.TESTS, _cases(items)))
    return estimates_frame(((test.key, test.estimate) for test in tests), level).drop(columns="variant")


def logit_shifts(items: pd.DataFrame) -> pd.DataFrame:
    """For each model and knockout, a histogram of the logit's `shift` towards its first prediction.

    It is of the `layer` two thirds of the way up, as pooled layers could fake two kinds of item.

    Args:
        items: As for `item_changes`.

    Example:
        >>> anchoring.logit_shifts(items).groupby("condition")["share"].sum().tolist()
        [100.0, 100.0]
    """
    rows = []
    for model, cases in group_by(_cases(items), lambda case: case[0]["model"]).items():
        layer = _late_layer(cases[0][1])
        shifts: dict[str, list[float]] = {condition: [] for condition in KNOCKOUTS}
        for _, case in cases:
            for condition in case.knockouts:
                shifts[condition] += list(case.logit_shift(condition)[:, case.layers == layer].ravel())
        for condition, values in shifts.items():
            if values:
                low, high = np.quantile(np.concatenate(list(shifts.values())), (0.005, 0.995))
                counts, edges = np.histogram(np.clip(values, low, high), _BINS, (low, high))
                bins = zip((edges[1:] + edges[:-1]) / 2, 100 * counts / len(values), strict=True)
                rows += [(model, layer, condition, shift, share) for shift, share in bins]
    return pd.DataFrame(rows, columns=["model", "layer", "condition", "shift", "share"])


def peak_tests(items: pd.DataFrame) -> pd.DataFrame:
    """Hartigan's `dip` of those shifts, for each set, knockout, and what the probe first `called` the answer.

    One peak passes the `limit` at most 5% of the time. Sets and calls are kept apart, as a drift towards
    "wrong" moves the two calls opposite ways. Each subject gives one item, and a group needs 30.

    Args:
        items: As for `item_changes`.

    Example:
        >>> list(anchoring.peak_tests(items))
        ['model', 'dataset', 'called', 'condition', 'n', 'dip', 'limit']
    """
    rows = []
    for names, case in _cases(items):
        _, one_a_subject = np.unique(case.subjects, return_index=True)
        chosen = one_a_subject, case.layers == _late_layer(case)
        for condition in case.knockouts:
            shifts, called_right = case.logit_shift(condition)[chosen], case.clean[condition][chosen] >= 0.5
            for called, group in (("right", shifts[called_right]), ("wrong", shifts[~called_right])):
                if len(group) >= _FEWEST_FOR_PEAKS:
                    rows.append(
                        (*names.values(), called, condition, len(group), dip(group), dip_limit(len(group)))
                    )
    return pd.DataFrame(rows, columns=["model", "dataset", "called", "condition", "n", "dip", "limit"])


def _late_layer(case: Knockouts) -> float:
    """The layer two thirds of the way up."""
    return case.layers[(2 * len(case.layers) - 1) // 3]


def _cases(items: pd.DataFrame) -> Iterator[tuple[dict, Knockouts]]:
    """For each model and question set, their names and the items that count."""
    require_columns(items, ["model", "dataset", "item", "layer", "condition", "p_clean", "p_after"])
    for (model, questions), rows in items.groupby(["model", "dataset"], sort=False, observed=True):
        names = {"model": str(model), "dataset": str(questions)}
        yield names, knockouts_from(f"{model}/{questions}", rows).with_knockouts()


def _stacked(frames: list[pd.DataFrame], *columns: str) -> pd.DataFrame:
    names = ["model", "dataset", *columns]
    return pd.concat(frames, ignore_index=True)[names] if frames else pd.DataFrame(columns=names)
