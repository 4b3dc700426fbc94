"""Guess what a run's rows are in order of, where no column is plainly its step, or that they have none."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from archbook.common.choices import Choice, SpecKeys
from archbook.data import names
from archbook.data.cells import filled, group_codes
from archbook.data.columns import Columns
from archbook.data.guess.tasks import rows_in_split
from archbook.data.runs.lengths import SAME_LENGTH
from archbook.data.sheet import FILE, ROW_ORDER, RUN, STEP, Sheet
from archbook.data.slices import score_sources
from archbook.io.lists import POSITION

_STEPS = r"(total|num|global|env|agent|train(ing)?|current|opt)?(step|frame|timestep|update|iter(ation)?)s?"
_WORK = (
    r"(total|num|consumed)?(train|input)?(timesteps|(env|environment)steps|frames|samples|examples|tokens)"
    r"(total|seen|sampled(lifetime)?)?"
)
_ROUNDS = r"(total|num|global|current)?(episodes?|ep|epoch|round|generation|batch)(idx|num(ber)?|count)?"
_EPOCH = "epoch"
_HISTORY = re.compile(r"(?i)(history|curve|epoch)[^/]*$")

_STEP_OR_ROW = f"step | {ROW_ORDER}"
"""For logs of which some have steps, and the others only their order."""
_RISING_SHARE = 0.9
"""A counter rises in at least this share of its moves. It falls where a run resumes, or a task begins."""
_FEWEST_POINTS = 4
_WEAK_TREND, _STRONG_TREND = 2.3, 3.3
"""The rank correlation of values with their order, in standard errors. Seeds in any order pass the first one
time in 50, and the second one time in 1,000."""
_MOST_SEEDS = 30
"""More rows than this in a trend are a curve. Fewer may be seeds, sorted by their scores."""
_SAMPLE_ROWS = 200_000
"""So many rows of a large table say as much as all of them."""

_ByRun = Callable[[str], pd.Series]
"""Gives the `values` of a column: its numbers in the sampled rows, without blanks, indexed by run."""


def use_step_column_of_logs(columns: Columns) -> Columns:
    """Map the step to the column that all the logs take theirs from, so that it has its name in the files."""
    step_columns = {log.step_column for log in columns.sheet.logs}
    if columns.needs_guess("step") and columns.sheet.find("step") == STEP and len(step_columns) == 1:
        return columns.with_mapping("step", str(step_columns.pop()))
    return columns


def guess_step(columns: Columns, *, may_guess: bool) -> Columns:
    """Guess the step if it `may_guess`. Then act on `step=row` or `step=`, whether guessed or stated."""
    value = columns.schema.value
    if may_guess and value and columns.has(value):
        source = _step_source(columns)
        if source is not None:
            columns = columns.with_mapping("step", source)

    step = columns.spec.columns.get("step")
    if step in (ROW_ORDER, _STEP_OR_ROW) and not columns.sheet.find(ROW_ORDER):
        runs = _run_codes(columns, np.arange(columns.sheet.length))
        order = filled(pd.Series(runs).groupby(runs).cumcount().to_numpy(float))
        columns = columns.with_sheet(columns.sheet.with_columns({ROW_ORDER: lambda: order}))
    if step == "" and any(log.step_column == POSITION for log in columns.sheet.logs):
        columns = _with_items_as_seeds(columns.with_sheet(columns.sheet.without(STEP)))
    return columns


def _with_items_as_seeds(columns: Columns) -> Columns:
    """Take each item of a list as a seed, unless the lists have seeds. Other files may name their own."""
    if not columns.needs_guess("seed"):
        return columns
    if not columns.has("seed"):
        return columns.with_mapping("seed", POSITION)
    is_item = ~columns.sheet[POSITION].blank
    if columns.cells("seed").blank[is_item].all():
        return columns.with_mapping("seed", f"seed | {POSITION}")
    return columns


def _step_source(columns: Columns) -> str | None:
    """The column to take as the step; '' for none, and None to leave the mapping as it is."""
    sheet, decisions = columns.sheet, columns.decisions
    if work := _work_column(sheet):
        decisions.note("axis", work)
        return work

    # Take a sample of the rows that hold the score, or its first slice. A derived score is in no column.
    score = sheet.find(score_sources(columns)[0])
    is_scored = rows_in_split(columns)
    if score:
        is_scored &= ~sheet[score].blank
    rows = np.flatnonzero(is_scored[: is_scored.argmax() + _SAMPLE_ROWS])
    runs = _run_codes(columns, rows)
    sample = sheet.take(rows)

    def by_run(name: str) -> pd.Series:
        return pd.Series(sample.values(name), runs).dropna()

    steps = pd.Series(dtype=float)
    if columns.has("step"):
        steps = pd.Series(columns.cells("step").take(rows).as_numbers().values, runs).dropna()
    is_list = POSITION in sheet and len(steps) > 0 and steps.equals(by_run(POSITION))
    has_steps = len(steps) > 0 and not is_list
    if has_steps and _rises(steps):
        lacks_steps = (pd.Series(runs[~np.isin(runs, steps.index)]).value_counts() >= _FEWEST_POINTS).any()
        if score and lacks_steps and _trend(by_run(_trend_column(sheet, score))) > _STRONG_TREND:
            return _STEP_OR_ROW
        return None

    others = [name for name in sheet.logged_names if name != score]
    if counter := _rising_counter(others, steps if has_steps else None, by_run):
        decisions.note("counter", counter)
        return counter
    if has_steps or score is None:
        return None
    if is_list:
        return _order_of_list(score, by_run, columns)
    return _order_of_rows(score, by_run, columns)


def _work_column(sheet: Sheet) -> str | None:
    """A column of timesteps, samples or tokens, if equal steps mostly stand for unequal amounts of it."""
    stride = max(1, sheet.length // _SAMPLE_ROWS)
    for name in sheet.names:
        if STEP in sheet and re.fullmatch(_WORK, names.last_part(name)):
            work = pd.Series(sheet.values(name)[::stride], sheet.values(STEP)[::stride]).dropna()
            at_step = work.groupby(level=0).agg(["min", "max", "size"]).query("size > 1")
            grows = at_step["min"].is_monotonic_increasing and at_step["min"].nunique() > 1
            if grows and (at_step["min"] < SAME_LENGTH * at_step["max"]).mean() >= 1 / 2:
                return name
    return None


def _run_codes(columns: Columns, rows: np.ndarray) -> np.ndarray:
    labels = [RUN, *filter(columns.has, columns.schema.curve)]
    return group_codes([columns.cells(name).take(rows) for name in labels], len(rows))


def _rising_counter(others: list[str], steps: pd.Series | None, by_run: _ByRun) -> str | None:
    """The finest column that is named like a counter, and rises. `steps` are the logs', which do not."""
    kinds = [_STEPS, _WORK, _ROUNDS]
    if steps is not None and not _moves(steps).any():
        kinds = [_EPOCH]  # rows at one step may be the episodes of one evaluation, but no epochs are
    counters = [name for kind in kinds for name in others if re.fullmatch(kind, names.last_part(name))]
    if steps is None:
        times = [name for name in others if names.last_part(name) in ("time", "t")]
        counters += [name for name in times if _is_even(by_run(name))]
    return next((name for name in counters if _rises(by_run(name))), None)


def _moves(values: pd.Series) -> np.ndarray:
    """The changes from each row to the next of its run."""
    return values.groupby(level=0).diff().dropna().to_numpy()


def _rises(values: pd.Series) -> bool:
    moves = _moves(values)
    return bool(moves.any() and (moves > 0).sum() >= _RISING_SHARE * np.count_nonzero(moves))


def _is_even(values: pd.Series) -> bool:
    moves = _moves(values)
    return len(moves) > 1 and moves[0] > 0 and np.isclose(moves, moves[0]).mean() >= _RISING_SHARE


def _trend(values: pd.Series) -> float:
    """How plainly the runs rise or fall in order, in standard errors."""
    curves = [curve for _, curve in values.groupby(level=0) if curve.nunique() >= _FEWEST_POINTS]
    trends = [
        np.corrcoef(curve.rank(), range(len(curve)))[0, 1] * np.sqrt(len(curve) - 1) for curve in curves
    ]
    return abs(sum(trends)) / np.sqrt(len(trends) or 1)


def _trend_column(sheet: Sheet, score: str) -> str:
    """A training loss beside a held-out score, as nobody sorts seeds by that; or else the score."""
    losses = [name for name in sheet.logged_names if names.is_loss(name) and not names.is_held_out(name)]
    return losses[0] if losses and names.is_held_out(score) else score


def _order_of_rows(score: str, by_run: _ByRun, columns: Columns) -> str | None:
    """Rows with no counter, as in Keras's history, are a curve if they plainly improve, and else runs."""
    name = _trend_column(columns.sheet, score)
    values = by_run(name)
    trend = _trend(values)
    if trend > _STRONG_TREND and (name != score or values.index.value_counts().max() > _MOST_SEEDS):
        columns.decisions.note("order", "steps")
        return ROW_ORDER
    if trend > _WEAK_TREND:
        as_steps = {"steps": _step_from(ROW_ORDER)}
        columns.decisions.record(Choice("order", "runs", "open", as_steps, _step_from("")))
    return None


def _order_of_list(score: str, by_run: _ByRun, columns: Columns) -> str | None:
    """A list's items are a curve (None, which keeps their positions as steps) or seeds ('')."""
    sheet, decisions = columns.sheet, columns.decisions
    longest = by_run(score).groupby(level=0).nunique().max()
    if not longest > 1:  # a final score, which is repeated beside some other list
        return None
    trend = _trend(by_run(_trend_column(sheet, score)))
    if trend > _STRONG_TREND or any(map(_HISTORY.search, (score, sheet.text(FILE).at(0)))):
        decisions.note("order", "steps")
        return None

    # A short or noisy curve looks just like a list of seeds.
    readings = {"runs": _step_from(""), "steps": _step_from(POSITION)}
    likelier = "steps" if trend > _WEAK_TREND or longest > _MOST_SEEDS else "runs"
    others = {name: keys for name, keys in readings.items() if name != likelier}
    decisions.ask(
        Choice("order", likelier, states=readings[likelier], alternatives=others),
        f"'{score}' is a list with no steps. It may be a result for each seed, or one run's curve.",
    )
    return "" if likelier == "runs" else None


def _step_from(source: str) -> SpecKeys:
    return {"columns": {"step": source}}
