"""Reads each model's answers on each benchmark from a table, and turns them into a frame and back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.as_frame import require_columns
from archbook.data.harness_scores import WHOLE
from archbook.data.model import Run
from archbook.data.names import is_hyperparameter
from archbook.data.runs.setting_kinds import sets_the_test
from archbook.data.tables import NO_LABEL
from archbook.data.text import words
from archbook.judge.answers import Answers
from archbook.stats.estimate import Floats
from archbook.stats.problems import Codes

_MODEL_WORDS = {"model", "name", "params", "parameters", "size", "revision", "checkpoint", "step", "family"}
_MODEL_WORDS |= {"folder", "file", "path", "run", "date", "time", "evaluated"}
"""A column with one of these in its name describes the model, which is meant to differ."""
_COLUMNS = ["variant", "slice", "item", "cluster", "score", "out_of", "partial", "stderr", "n_problems"]


@dataclass(frozen=True)
class _Columns:
    """The table as arrays. A column that it lacks is blank: NaN, or a code below zero."""

    score: Floats
    stderr: Floats
    n_problems: Floats
    item: Codes
    cluster: Codes | None
    prompt: Codes | None
    is_total: np.ndarray
    """Whether a row is a model's overall score, and not one problem's."""


def read_answers(dataset: Dataset, notes: list[Message | str]) -> dict[tuple[str, str | None], Answers]:
    """The answers by model and benchmark. Every row that is left out is added to `notes`."""
    table, full_marks = dataset.table, _full_marks(dataset)
    for name in table.columns.intersection(["stderr", "n_problems"]):
        if (table[name] < 0).any():
            raise InputError(
                f"'{dataset.titles[name]}' has a value below zero, which {name} cannot have. Mend it."
            )
    columns, answers = _read_columns(table), {}
    for model, benchmark, rows in _groups(table):
        scored = rows[np.isfinite(columns.score[rows])]
        problems, totals = scored[columns.item[scored] >= 0], scored[columns.is_total[scored]]
        used = problems if len(problems) else totals
        left_out = {"note.not_finite": len(rows) - len(scored), "note.no_problem": len(scored) - len(used)}
        if used is totals:
            left_out["note.repeated_score"] = len(totals[1:])
        notes += [Message(code).about(f"{model} ({n:,})", benchmark) for code, n in left_out.items() if n]
        if len(used):
            run = _with_test_settings(dataset, dataset.runs[MAIN].arm(model, benchmark)[0])
            answers[model, benchmark] = _answers(run, columns, used, full_marks, len(rows) - len(scored))
    return answers


def as_frame(every: Iterable[Answers], table: pd.DataFrame) -> pd.DataFrame:
    """A row for each problem. A model of which only the total is known has one row, with no `item`."""

    def labels(column: str, codes: np.ndarray | None) -> np.ndarray | None:
        if codes is None or not len(codes):
            return None
        # Any code below zero means no label, and picks the None at the end.
        names = np.append(table[column].cat.categories.to_numpy(object), np.array([None]))
        return names[np.maximum(codes, -1).astype(int)]

    frames = [
        pd.DataFrame(
            {
                "variant": answers.variant,
                "slice": answers.benchmark,
                "item": labels("item", answers.x),
                "cluster": labels("cluster", answers.clusters),
                "score": answers.y,
                "out_of": answers.whole or np.nan,
                "partial": answers.partial,
                "stderr": answers.stderr,
                "n_problems": answers.n_problems,
            }
        )
        for answers in every
    ]
    return pd.concat(frames or [pd.DataFrame(columns=_COLUMNS)], ignore_index=True)


def from_frame(frame: pd.DataFrame) -> dict[tuple[str, str | None], Answers]:
    """The answers of such a frame, by model and benchmark."""
    require_columns(frame, _COLUMNS)
    if frame.empty:
        return {}
    table = frame.astype(dict.fromkeys(["slice", "item", "cluster"], "category"))
    table = table.rename(columns={"slice": "benchmark"}).dropna(axis=1, how="all")
    columns, answers = _read_columns(table), {}
    for model, benchmark, rows in _groups(table):
        run, first = Run(model, benchmark, None, None, np.empty(0), np.empty(0)), frame.iloc[rows[0]]
        whole = first["out_of"] if first["out_of"] > 0 else None
        answers[model, benchmark] = replace(_answers(run, columns, rows, whole), partial=first["partial"])
    return answers


def _groups(table: pd.DataFrame) -> Iterator[tuple[str, str | None, np.ndarray]]:
    """Each model and benchmark, in order of appearance, with the numbers of its rows."""
    groups = table.groupby([key for key in ("variant", "benchmark") if key in table], observed=True).indices
    for rows in sorted(map(np.asarray, groups.values()), key=lambda rows: rows[0]):
        benchmark = str(table["benchmark"].iloc[rows[0]]) if "benchmark" in table else None
        yield str(table["variant"].iloc[rows[0]]), benchmark, rows


def _read_columns(table: pd.DataFrame) -> _Columns:
    score, stderr, n_problems = table.reindex(columns=["score", "stderr", "n_problems"]).to_numpy(float).T
    item, is_total = np.full(len(table), -1), np.ones(len(table), bool)
    if "item" in table:
        item = _codes(table, "item")
        is_total = (item < 0) & (np.isfinite(stderr) | (n_problems >= 1) | table["item"].eq(WHOLE).to_numpy())
    cluster = _clusters(table, item) if "cluster" in table else None
    prompt = _codes(table, "prompt_hash") if "prompt_hash" in table else None
    return _Columns(score, stderr, n_problems, item, cluster, prompt, is_total)


def _codes(table: pd.DataFrame, column: str) -> Codes:
    """A number for each label, and −1 where a row has none."""
    return np.where(table[column].isin([WHOLE, NO_LABEL]), -1, table[column].cat.codes.to_numpy(np.int64))


def _clusters(table: pd.DataFrame, item: Codes) -> Codes:
    """Each row's cluster. A problem with none is a cluster by itself, with a code below zero."""
    cluster, problem = _codes(table, "cluster"), item
    if "benchmark" in table:
        problem = table["benchmark"].cat.codes.to_numpy(np.int64) * (item.max() + 1) + item
    clusters_a_problem = pd.Series(cluster).groupby(problem).transform("nunique").to_numpy()
    split = np.flatnonzero((item >= 0) & (clusters_a_problem > 1))
    if len(split):
        raise InputError(
            f"The item '{table['item'].iloc[split[0]]}' is in more than one cluster. If ids start again "
            "in each, give --map 'item={cluster}/{item}', with the names of your own columns."
        )
    return np.where(cluster >= 0, cluster, -1 - problem)


def _full_marks(dataset: Dataset) -> float | None:
    """The top of the scale, if scores are shares. Those from 0 to 1 are, unless lower is better."""
    spec, scores = dataset.spec, dataset.table["score"][np.isfinite(dataset.table["score"])]
    if spec.unit == "percent":
        return 100 if scores.between(0, 100).all() else None
    for right in (1, 100):
        if "item" in dataset.table and scores.isin([0, right]).all():
            return right
    return 1 if not spec.unit and spec.higher_is_better and scores.between(0, 1).all() else None


def _with_test_settings(dataset: Dataset, run: Run) -> Run:
    """The run with only the settings that say how it was tested, which the audit holds equal."""
    settings = {name: value for name, value in run.settings.items() if _is_test_setting(dataset, name, value)}
    if "prompt_hash" in dataset.table:  # prompts are compared problem by problem instead
        settings["prompt_hash"] = ""
    return replace(run, settings=settings)


def _is_test_setting(dataset: Dataset, name: str, value: float | str) -> bool:
    if name in dataset.spec.hold or sets_the_test(name):
        return True
    if _MODEL_WORDS & set(words(name)) and "batch" not in words(name):
        return False
    # In a table of totals, any other fraction is likely to be a further score.
    return "item" in dataset.table or is_hyperparameter(name) or isinstance(value, str) or value % 1 == 0


def _answers(
    run: Run, columns: _Columns, rows: np.ndarray, full_marks: float | None, unscored: int = 0
) -> Answers:
    """From a model's rows on problems, whose samples are averaged; or else from the first of its totals."""
    scores = columns.score[rows]
    if columns.item[rows[0]] < 0:
        stderr, count = columns.stderr[rows[0]], columns.n_problems[rows[0]]
        if count >= 1:
            run = replace(run, settings={**run.settings, "n_problems": count})
        return Answers(run, np.empty(0), scores[:1], whole=full_marks, stderr=stderr, n_problems=count)
    items, firsts, problem_of_row, samples = np.unique(
        columns.item[rows], return_index=True, return_inverse=True, return_counts=True
    )
    return Answers(
        run=run,
        x=items.astype(float),
        y=np.bincount(problem_of_row, scores) / samples,
        clusters=None if columns.cluster is None else columns.cluster[rows[firsts]],
        whole=full_marks,
        prompts=None if columns.prompt is None else columns.prompt[rows[firsts]],
        partial=not (full_marks and ((scores == 0) | (scores == full_marks)).all()),
        unscored=unscored,
    )
