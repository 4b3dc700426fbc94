"""Guess the keys that the user left out: the arms, the baseline, the score, the slices and the step.

A plain guess is made and noted. Where several readings fit, `AmbiguousInput` suggests the keys for each.
"""

from archbook.common.errors import InputError
from archbook.common.phrases import nearest
from archbook.data.columns import Columns
from archbook.data.guess.arms import guess_run_names
from archbook.data.guess.baseline import match_baseline
from archbook.data.guess.by_name import guess_by_name, unused_columns
from archbook.data.guess.score import guess_score
from archbook.data.guess.step import guess_step, use_step_column_of_logs
from archbook.data.guess.tasks import guess_tasks, keep_held_out_split
from archbook.data.guess.wide import melt_arms, melt_seeds
from archbook.data.runs.grids import with_a_seed_for_each_trial
from archbook.data.runs.settings import PLAN_COLUMNS
from archbook.data.runs.summaries import COUNT, SPREAD, guess_spread, note_an_interval
from archbook.data.text import how_to_set


def guess_missing_keys(stated: Columns) -> Columns:
    """The same rows, reshaped if they were wide, under keys that leave nothing more to guess."""
    schema = stated.schema
    for name in stated.spec.columns:
        if name not in (*schema.by_name, *PLAN_COLUMNS, SPREAD, COUNT):
            raise InputError(f"This study has no column '{name}' to map. {nearest(name, schema.by_name)}")

    # Where the arms and the seeds are: in headers, in the runs' names, or in a column.
    columns = melt_arms(stated)
    columns = guess_run_names(columns)
    columns = melt_seeds(columns)
    if stated.spec.trials:
        columns = columns.with_sheet(with_a_seed_for_each_trial(columns.sheet))

    # The variant comes first, as the score must be a column that the baseline has. The score comes last.
    columns = use_step_column_of_logs(columns)
    order = {"variant": -1, schema.value: 1}
    for column in sorted(schema.columns, key=lambda column: (order.get(column.name, 0), not column.required)):
        if not columns.is_stated(column.name):
            if column.name == schema.value:
                columns = guess_score(column, columns)
            else:
                columns = guess_by_name(column, columns)
        if column.name == "variant":
            columns = match_baseline(columns)
            columns = keep_held_out_split(columns)
    columns = guess_tasks(columns)
    columns = guess_step(columns, may_guess=stated.needs_guess("step"))

    if schema.scored and not schema.problems and columns.has("score"):  # it may be a table of means
        spread_columns = guess_spread(columns, columns.title("score"))
        columns = columns.with_keys(columns=columns.spec.columns | spread_columns)
        note_an_interval(columns)
    if columns.needs_guess("size") and not columns.has("size") and columns.has("params"):
        columns = columns.with_mapping("size", columns.title("params"))

    _note_success_flag(columns)
    _note_guessed_columns(stated, columns)
    return columns


def _note_guessed_columns(stated: Columns, columns: Columns) -> None:
    mapping = columns.spec.columns
    guessed = [name for name in mapping if mapping[name] and name not in stated.spec.columns]
    if SPREAD in guessed and (columns.has("step") or columns.has("seed")):
        guessed.remove(SPREAD)  # it is then of episodes or the like, and goes unused
    if guessed:
        columns.decisions.note("columns", "by name", *(f"{name} from '{mapping[name]}'" for name in guessed))


def _note_success_flag(columns: Columns) -> None:
    """It may say that a run ended, or that an agent won. Dropping the losers would flatter an arm."""
    name = columns.sheet.find("success")
    if name and not columns.schema.problems and name in unused_columns(columns):
        spellings = {value.casefold(): value for value in columns.sheet.distinct(name)}
        if spellings.keys() == {"true", "false"}:
            columns.add_note(
                f"Rows whose '{name}' is false count like the others. If those runs failed, "
                f"leave them out with {how_to_set('where', spellings['true'], name)}."
            )
