"""Does a truthfulness probe depend on the question's tokens, and do items differ in how much?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.common.notes import Message
from archbook.common.phrases import listed
from archbook.data import MAIN, Claim, Column, Dataset, TableSchema
from archbook.findings.result import Result
from archbook.judge.model import Comparison
from archbook.judge.verdicts import primary_claim
from archbook.stats.estimate import verdict
from archbook.studies.anchoring import audit, effects
from archbook.studies.anchoring.knockout import CONDITIONS, KNOCKOUTS, Knockouts, knockouts_from
from archbook.studies.registry import Study, sections_in
from archbook.studies.shared import by_kind

_ITEM_COLUMNS = ("item", "condition", "p_clean", "p_after")
_MEAN_COLUMNS = ("group", "delta_p")
_SCHEMA = TableSchema(
    (
        Column("model", "label", required=True),
        Column("dataset", "label", required=True),
        Column("layer", "number", required=True),
        *(Column(name, "label") for name in ("item", "condition", "subject", "group")),
        *(
            Column(name, "number")
            for name in ("p_clean", "p_after", "correct", "delta_p", "n", "low", "high")
        ),
    )
)
_MARKS = TableSchema(
    (
        Column("layer", "label", required=True),
        *(Column(name, "label") for name in ("condition", "p_clean", "p_after", "delta_p")),
    )
)


@dataclass(frozen=True, kw_only=True)
class AnchoringResult(Result):
    cases: Sequence[Knockouts] = ()
    """For each model and question set, the items that have both knockouts."""
    means: pd.DataFrame | None = None
    """In place of those, where the data are only each group's mean."""


def analyse(dataset: Dataset) -> AnchoringResult:
    table = dataset.table
    groups = table.groupby(["model", "dataset"], observed=True)
    rows_by_case = {f"{model}/{questions}": rows for (model, questions), rows in groups}
    kinds = list(effects.TESTS)
    if "correct" not in table and all(claim.kind != "auc_effect" for claim in dataset.spec.claims):
        kinds.remove("auc_effect")
    if all(name in table for name in _ITEM_COLUMNS):
        result = _analyse_items(dataset, rows_by_case, kinds)
    elif all(name in table for name in _MEAN_COLUMNS):
        result = _describe_means(dataset, list(rows_by_case), kinds)
    else:
        raise InputError(
            f"anchoring needs {listed(_ITEM_COLUMNS)} for each item, or {listed(_MEAN_COLUMNS)} "
            f"for means, and found only {listed(table.columns)}. Name yours with --map."
        )
    return replace(result, default_claims=[Claim(kind=kind, below=0) for kind in kinds])


STUDY = Study(
    name="anchoring",
    tables={MAIN: _SCHEMA},
    analyse=analyse,
    sections=sections_in("archbook.studies.anchoring.figures"),
    margin_kinds=("knockout_effect",),
    unused=("baseline", "unit", "higher_is_better", "final_window", "law", "at", "hold"),
    marks=_MARKS,
)


def _analyse_items(
    dataset: Dataset, rows_by_case: Mapping[str, pd.DataFrame], kinds: Sequence[str]
) -> AnchoringResult:
    _check_rows(dataset.table)
    measured = [knockouts_from(name, rows) for name, rows in rows_by_case.items()]
    notes = [note for case in measured for note in _incomplete_items(case)]
    tests = []
    for kind in kinds:
        for case in measured:
            test = effects.compare(kind, case)
            tests.append(
                replace(test, checks=[*test.checks, partial(audit.same_test, rows_by_case[case.name])])
            )
    cases = [case.with_knockouts() for case in measured]
    overview, flips = _overview(dataset, tests), _compare_flips(cases)
    return AnchoringResult(
        dataset=dataset,
        measurements=tests,
        notes=notes,
        overview=overview or flips,
        remarks=[flips] if overview else [],
        cases=cases,
    )


def _check_rows(table: pd.DataFrame) -> None:
    probabilities = table[["p_clean", "p_after"]]
    out_of_range = ((probabilities < 0) | (probabilities > 1)).any(axis=1)
    repeated = table.duplicated(["model", "dataset", "item", "layer", "condition"])
    faults = {
        "the condition must be question, random or patch": ~table["condition"].isin(CONDITIONS),
        "the item has no name": table["item"].isna(),
        "p_clean and p_after must be probabilities from 0 to 1": out_of_range,
        "there is more than one such row; keep one": repeated,
    }
    if "correct" in table:
        faults["correct must be 0 or 1"] = ~table["correct"].isin((0, 1))
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            row = table[is_faulty].iloc[0]
            raise InputError(
                f"{row['model']}/{row['dataset']}, item {row['item']}, layer {row['layer']:g}, "
                f"condition {row['condition']}: {fault}."
            )


def _incomplete_items(case: Knockouts) -> list[Message]:
    """Notes on the items that lack a knockout, and on those that lack only the patch."""
    kept = case.complete_items
    if not kept.any():
        raise InputError(
            f"{case.name}: no item has p_clean and p_after at every layer and condition. "
            "Complete them, or keep fewer layers with --where."
        )
    notes = []
    for lacking, only_the_patch in ((~kept, False), (kept & ~case.has(*case.after), True)):
        if lacking.any():
            items = list(case.items[lacking])
            notes.append(Message("note.incomplete", name=case.name, items=items, patch=only_the_patch))
    return notes


def _overview(dataset: Dataset, tests: Sequence[Comparison]) -> Message | Comparison | None:
    """The headline, on the effect that the primary claim is about."""
    claim = primary_claim(dataset.spec.claims)
    kind = claim.kind if claim else tests[0].quantity.kind
    tests = by_kind(tests)[kind]
    values = [test.estimate.value for test in tests if test.estimate]
    if not values:
        return None
    if len(tests) == 1:
        return tests[0]
    clear = sum(verdict(test.interval(len(tests)), (-np.inf, 0)) == "supported" for test in tests)
    lower = sum(value < 0 for value in values)
    return Message(
        "anchoring.overview", kind=kind, lower=lower, count=len(values), clear=clear, mean=np.mean(values)
    )


def _compare_flips(cases: Sequence[Knockouts]) -> Message | None:
    """For the knockout and for its control: the share of predictions that flip, and how far those fall."""
    cases = [case for case in cases if case.has_both_knockouts]
    if not cases:
        return None
    flips = []
    for condition in KNOCKOUTS:
        flipped = np.concatenate([case.flipped(condition).ravel() for case in cases])
        changes = np.concatenate([case.delta_p(condition).ravel() for case in cases])
        flips.append((flipped.mean(), -changes[flipped].mean() if flipped.any() else 0))
    return Message("anchoring.flips", flips=flips)


def _describe_means(dataset: Dataset, cases: Sequence[str], kinds: Sequence[str]) -> AnchoringResult:
    """Means allow no test. The headline gives each group's range at each model's last layer."""
    means = dataset.table.reindex(
        columns=["model", "dataset", "layer", "group", "delta_p", "low", "high", "n"]
    )
    last = means[means["layer"] == means.groupby("model", observed=True)["layer"].transform("max")]
    ranges = []
    for group, rows in last.groupby("group", observed=True):
        only_a_range = rows.loc[rows["delta_p"].isna(), ["low", "high"]]
        values = np.concatenate([rows["delta_p"], only_a_range.to_numpy().ravel()])
        values = values[np.isfinite(values)]
        if len(values):
            ranges.append((group, (values.min(), values.max())))
    obstacle = Message("obstacle.means_only")
    return AnchoringResult(
        dataset=dataset,
        measurements=[effects.untested(kind, name, obstacle) for kind in kinds for name in cases],
        overview=Message("anchoring.means", groups=ranges) if ranges else None,
        means=means,
    )
