"""`Experiment`, the runs that `archbook.load` returns."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from archbook.api.analysis import explaining_errors
from archbook.api.request import Request, split_settings
from archbook.common.choices import merge_keys
from archbook.common.errors import InputError
from archbook.common.notes import Message
from archbook.common.phrases import counted, listed
from archbook.data import MAIN, Dataset, DatasetSpec
from archbook.data.as_frame import frame_of_runs, with_plain_labels
from archbook.data.querying import Query, apply_query
from archbook.findings.say import say
from archbook.judge import own_scores
from archbook.judge.model import Comparison, Refusal
from archbook.report.frames import with_standing
from archbook.report.report import Report


class Experiment:
    """Runs that were read for a study, to look at, to narrow down and to compare. It never changes."""

    def __init__(self, request: Request, dataset: Dataset, queries: Sequence[Query] = ()) -> None:
        self._request, self._dataset, self._queries = request, dataset, tuple(queries)

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each logged point, in the study's columns and the units of its findings.

        `run` names each run, and `failure` says whether it diverged or is unfinished. The files' other
        columns follow, with a stand-in for any setting that may not be shown. It is a copy: to judge a
        frame that you changed, `load` it.

        Example:
            >>> runs.frame.columns.tolist()
            ['variant', 'seed', 'step', 'score', 'run', 'failure', 'lr']
        """
        return with_standing(self._frame.copy(), self._dataset.spec)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The further tables that a dataset lists, by name.

        Example:
            >>> sorted(paper.tables)
            ['laws', 'models']
        """
        tables = self._dataset.tables.items()
        return {name: with_plain_labels(table, numbers=False) for name, table in tables if name != MAIN}

    @property
    def settings(self) -> DatasetSpec:
        """The keys of dataset.yml as attributes, with whatever was guessed filled in.

        Example:
            >>> runs.settings.baseline, runs.settings.columns
            ('gelu', {'score': 'loss'})
        """
        return self._dataset.spec

    @property
    def level(self) -> float | None:
        """The intervals' confidence level. None for approximate readings of a figure, which get none.

        Example:
            >>> runs.level
            0.95
        """
        spec = self._dataset.spec
        return None if spec.evidence == "described" else spec.level_of(self._request.study.margin_kinds[0])

    def query(self, condition: str) -> "Experiment":
        """The runs with only the rows of `frame` that meet a condition.

        The answer, the page and every finding then say what was left out.

        Args:
            condition: As for `DataFrame.query`, with `@name` for a variable.

        Example:
            >>> fewer = runs.query("not (variant == 'swiglu' and seed == 3)")
            >>> print(fewer.compare().findings[0].caveat)
            The query "not (variant == 'swiglu' and seed == 3)" left out 1 run: swiglu (seed 3).
        """
        if not isinstance(condition, str):
            raise InputError('A query is text, as in runs.query("seed != 3"). The page quotes it.')
        caller = sys._getframe(1)
        scope = {**caller.f_globals, **caller.f_locals}
        variables = {name: scope[name] for name in re.findall(r"@(\w+)", condition) if name in scope}
        query = Query(condition, variables)
        return Experiment(self._request, apply_query(self._dataset, query), [*self._queries, query])

    def compare(
        self,
        margin: float | None = None,
        *,
        per_run: Callable[[pd.DataFrame], float] | None = None,
        **settings: Any,
    ) -> Report:
        """Estimate each variant's gap to the baseline, audit the comparison, and judge the claims.

        Args:
            margin: Claims that the gap is within ±margin. A claim that is given here replaces those that
                were loaded, and with none those are judged.
            per_run: A score of your own. It is given one run's rows of `frame` in one slice, up to where
                the arms are compared, and returns a number. NaN counts as a failed run. Where it is not
                plain which way the number is better, give `higher_is_better`.
            settings: As for `load`: `metric`, `baseline`, further claims, or any key of a dataset.yml.

        Example:
            >>> runs.compare(better=True).findings[0].verdict
            'supported'
            >>> area = runs.compare(better=True, per_run=lambda curve: curve["score"].mean())
            >>> round(area.findings[0].estimate, 2)
            -0.1
        """
        direction = settings.pop("higher_is_better", None) if per_run else None
        keys, claimed = split_settings({"margin": margin, **settings}, self._request.study)
        request, dataset = self._request, self._dataset
        if keys or claimed:
            earlier = dict(request.settings)
            if claimed or "claims" in keys:  # any new claim replaces all the earlier ones
                earlier.pop("claims", None)
            else:
                claimed = dict(request.claimed)
            request = replace(request, settings=merge_keys(earlier, keys), claimed=claimed, origin="compare")
            dataset = load_request(request)
            for query in self._queries:
                dataset = apply_query(dataset, query)
        if per_run is None:
            return request.analyse(dataset)
        return _analyse_per_run(request, dataset, per_run, direction)

    def __repr__(self) -> str:
        contents = counted(len(self._frame), "row")
        if "variant" in self._frame:
            contents += f", of {listed(self._frame['variant'].unique())}"
        return f"<{self._dataset.study}: {contents}>"

    @cached_property
    def _frame(self) -> pd.DataFrame:
        return frame_of_runs(self._dataset.runs[MAIN], self._dataset.table)


def load_request(request: Request) -> Dataset:
    """The request's dataset. Data with no title of their own get the study's name."""
    dataset = request.load(request.spec(request.study.name.replace("-", " ").capitalize()))
    if request.folder and request.folder.is_symlink():  # it keeps the name of its page
        return replace(dataset, name=request.folder.name)
    return dataset


def _analyse_per_run(
    request: Request,
    dataset: Dataset,
    per_run: Callable[[pd.DataFrame], float],
    higher_is_better: bool | None,
) -> Report:
    """The report on the user's own score, with a caution that says so."""
    with explaining_errors(dataset.spec):
        dataset = own_scores.with_own_score(dataset, per_run, higher_is_better)
    caution = " ".join(filter(None, [dataset.spec.caution, say(Message("caveat.per_run"), {})]))
    report = request.analyse(replace(dataset, spec=dataset.spec.with_keys({"caution": caution})))

    # Some studies and designs read their runs in a way of their own, and never call `per_run`.
    first = report._result.measurements[0]
    choices = first.basis.decisions.choices if isinstance(first, Comparison) else []
    if all(choice.name != own_scores.CHOICE for choice in choices):
        with explaining_errors(dataset.spec):
            raise Refusal("no_per_run")
    return report
