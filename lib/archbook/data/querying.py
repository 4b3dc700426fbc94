"""Applies `runs.query(...)`: keeps the rows that pass, and says beside the verdict what was left out."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from archbook.common.choices import SpecKeys
from archbook.common.errors import InputError, error_line
from archbook.common.phrases import counted, listed, quoted
from archbook.common.privacy import looks_secret, masked, may_show, stand_ins
from archbook.data.as_frame import frame_of_runs, has_curves, row_numbers_of
from archbook.data.dataset import MAIN, Dataset
from archbook.data.model import Run, Runs, group_by
from archbook.data.spec import Claim, DatasetSpec

_MOST_NAMED = 6
_TERM = re.compile(r"""(['"])(?P<text>.*?)\1|`(?P<name>[^`]*)`|(?P<number>\d[\d.]*)|(?P<word>\w+)""")


@dataclass(frozen=True)
class Query:
    """A condition on rows, in the language of `DataFrame.query`."""

    text: str
    variables: Mapping[str, Any]
    """The values of the names that it marks with @."""

    @cached_property
    def shown(self) -> str:
        """The text as pages may quote it. If it names a secret, every value that could be one is hidden."""
        names = (term["name"] or term["word"] or "" for term in _TERM.finditer(self.text))
        secrets = [name for name in names if looks_secret(name)]
        stand_in = stand_ins()

        def conceal(term: re.Match[str]) -> str:
            value = term["text"] or term["number"] or ""
            if all(may_show(name, value) for name in secrets):
                return term[0]
            return term[0].replace(value, stand_in(value))

        return masked(_TERM.sub(conceal, self.text), stand_in)

    def passing(self, frame: pd.DataFrame) -> np.ndarray:
        """Return a mask of the rows that meet the condition."""
        try:
            kept = frame.eval(self.text, local_dict=dict(self.variables), global_dict={}, engine="python")
        except Exception as error:  # pandas raises whatever the expression does
            why = f": {error_line(error)}" if self.shown == self.text else ""  # pandas may quote a secret
            raise InputError(
                f'The query "{self.shown}" failed{why}. '
                f"The columns are {quoted(map(str, frame.columns), 30)}."
            ) from None
        if not isinstance(kept, pd.Series) or not pd.api.types.is_bool_dtype(kept):
            raise InputError(f'The query "{self.shown}" is no condition on the rows, as "seed != 3" is.')
        return kept.to_numpy(bool, na_value=False)


def apply_query(dataset: Dataset, query: Query) -> Dataset:
    """Return the dataset with only the rows that pass the query, and with a caution that says so.

    A run that failed stays failed, so that no query can hide a divergence by cutting off its end.
    """
    runs, table = dataset.runs[MAIN], dataset.table
    assert runs.origin
    kept = query.passing(frame_of_runs(runs, table))
    if not kept.any():
        raise InputError(f'The query "{query.shown}" leaves no row.')
    if has_curves(runs):
        kept_runs, left_out = _filter_curves(runs.runs, kept)
        kept_rows = np.isin(runs.origin.in_table, np.concatenate([row_numbers_of(run) for run in kept_runs]))
    else:
        kept_runs, kept_rows = _runs_with_rows_left(runs, table, kept), kept
        left_out = counted(int((~kept).sum()), "row")
    if kept.all():
        left_out = "nothing"

    claims = _claims_left(dataset.spec, runs.runs, kept_runs, query)
    note = f'The query "{query.shown}" left out {left_out}.'
    if lost_claims := len(dataset.spec.claims) - len(claims):
        note += f" With that went the subject of {counted(lost_claims, 'claim')}."

    def reread(keys: SpecKeys) -> Dataset:
        assert dataset.reread
        return apply_query(dataset.reread(keys), query)

    table = table[kept_rows].reset_index(drop=True)
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
    caution = f"{dataset.spec.caution or ''} {note}".lstrip()
    origin = replace(runs.origin, in_table=runs.origin.in_table[kept_rows])
    return replace(
        dataset,
        spec=dataset.spec.with_keys({"claims": claims, "caution": caution}),
        tables={**dataset.tables, MAIN: table},
        runs={**dataset.runs, MAIN: replace(runs, runs=kept_runs, origin=origin)},
        notes=(*dataset.notes, note),
        reread=reread if dataset.reread else None,
    )


def _filter_curves(runs: Sequence[Run], kept: np.ndarray) -> tuple[list[Run], str]:
    """Return the runs with only their `kept` points, and a phrase for what was left out."""
    kept_runs, dropped, shortened = [], [], []
    lost_points = 0
    ends = np.cumsum([len(row_numbers_of(run)) for run in runs])
    for run, kept_points in zip(runs, np.split(kept, ends[:-1]), strict=True):
        if kept_points.all():
            kept_runs.append(run)
        elif kept_points.any():
            kept_runs.append(_with_points(run, kept_points))
            shortened.append(run)
            lost_points += int((~kept_points).sum())
        else:
            dropped.append(run)

    kept_slices = {run.slice for run in kept_runs}
    lost_slices = dict.fromkeys(run.slice for run in dropped if run.slice and run.slice not in kept_slices)
    dropped = [run for run in dropped if run.slice not in lost_slices]
    phrases = []
    if lost_slices:
        phrases.append(f"all of {quoted(lost_slices, _MOST_NAMED)}")
    if dropped:
        phrases.append(_describe_runs(dropped, kept_runs))
    if shortened:
        phrases.append(f"{counted(lost_points, 'point')} of {_describe_runs(shortened, [])}")
    return kept_runs, "; and ".join(phrases)


def _describe_runs(runs: Sequence[Run], kept_runs: Sequence[Run]) -> str:
    """Return a count and a list of runs. One that is kept in other slices is named with those it lost."""
    kept_names = {run.name for run in kept_runs}
    names, count = [], 0
    for name, namesakes in group_by(runs, lambda run: run.name).items():
        slices = [run.slice for run in namesakes if run.slice]
        if slices and name in kept_names:
            name += f" in {listed(slices, 3)}"
        names.append(name)
        # A run counts once, however many slices it has. But separate runs may share a name.
        count += max(Counter(run.slice for run in namesakes).values())
    phrase = counted(count, "run")
    if failed := len({run.name for run in runs if run.failure}):
        phrase += f", of which {failed} had failed"
    return f"{phrase}: {listed(names, _MOST_NAMED)}"


def _with_points(run: Run, kept: np.ndarray) -> Run:
    """Return the run with only some points. If it loses its last, what was known of its end is forgotten."""
    part = run.keep(kept)
    if kept[-1]:
        return part
    return replace(
        part,
        key={name: float(values[-1]) for name, values in part.points.items()},
        planned=None,
        complete=None,
        reached=None,
        stopped_early=False,
        patience=None,
        lacks_last_scores=False,
    )


def _runs_with_rows_left(runs: Runs, table: pd.DataFrame, kept: np.ndarray) -> list[Run]:
    """Return the runs that still have a row, where the rows are in the table and not in the runs."""
    if not runs.runs or not (runs.origin and runs.origin.schema.problems):  # each row is a run
        return [run for run, is_kept in zip(runs.runs, kept, strict=False) if is_kept]
    # A run is a model on a benchmark. One that never had a row stays for as long as its model does.
    labels = table.reindex(columns=["variant", "benchmark"]).astype(object).fillna("")
    has_rows = pd.Series(kept, pd.MultiIndex.from_frame(labels)).groupby(level=[0, 1]).any()
    variants = set(labels["variant"][kept])
    return [
        run
        for run in runs.runs
        if run.variant in variants and has_rows.get((run.variant, run.slice or ""), True)
    ]


def _claims_left(
    spec: DatasetSpec, runs: Sequence[Run], kept_runs: Sequence[Run], query: Query
) -> list[Claim]:
    """Return the claims whose variant and slice still have runs. The baseline and controls must stay."""
    lost_variants = {run.variant for run in runs} - {run.variant for run in kept_runs}
    lost_slices = {run.slice for run in runs if run.slice} - {run.slice for run in kept_runs}
    if spec.baseline in lost_variants:
        raise InputError(
            f"The query \"{query.shown}\" leaves no run of the baseline, '{spec.baseline}'. "
            "To look at those rows without comparing them, use runs.frame.query."
        )
    if lost_controls := lost_slices.intersection(spec.control):
        raise InputError(
            f'The query "{query.shown}" leaves out the control, {quoted(sorted(lost_controls))}, on which '
            "the audit rests. Keep it."
        )
    return [
        claim
        for claim in spec.claims
        if claim.variant not in lost_variants and claim.slice not in lost_slices
    ]
