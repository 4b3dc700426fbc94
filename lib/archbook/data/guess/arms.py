"""Guess the key `run_names`, where the arms are in the runs' names and in no column.

`layouts.py` finds the templates that fit the names. This module decides whether to use one, or to ask.
"""

import re
from collections.abc import Sequence
from operator import itemgetter
from pathlib import PurePosixPath
from typing import Any

from archbook.common.choices import AmbiguousInput, SpecKeys
from archbook.common.phrases import quoted
from archbook.data.cells import Text
from archbook.data.columns import Columns
from archbook.data.guess.baseline import arms_meant_by, columns_holding, other_variant_columns
from archbook.data.guess.by_name import named_like, variant_candidates
from archbook.data.guess.layouts import Layout, ScoreRank, best_layouts, plainest
from archbook.data.guess.score import Kind, rank
from archbook.data.guess.templates import CONTEXT, widen
from archbook.data.model import group_by
from archbook.data.run_names import OR, add_name_fields, is_strict, match_names
from archbook.data.sheet import FILE, HOME, LOG, NAMED, RUN
from archbook.data.slices import slice_column
from archbook.data.text import words

_EACH_RUN_AN_ARM = "{variant}", "/{variant}"
_SUMMARY_WORDS = {"summary", "comparison", "leaderboard"}
_POWERS_OF_TWO = {str(2**power) for power in range(3, 18)}
_MOST_SCORES = 8
"""Templates are sought for the runs of at most so many possible scores."""
_DESIGN_OF_CONTEXT: dict[str, SpecKeys] = {"setting": {"tune": ["setting"]}, "fold": {"pair": "fold"}}


def guess_run_names(columns: Columns) -> Columns:
    """Take the variant, and any seed, size or task, from the runs' names, unless a column has the arms."""
    sheet, baseline = columns.sheet, columns.baseline
    needs_no_arms = columns.schema.baseline_optional and not baseline
    if needs_no_arms or columns.spec.run_names or not columns.needs_guess("variant"):
        return columns
    named = sheet.find("variant")
    candidates = [named] if named else variant_candidates(columns)
    holding = columns_holding(baseline, candidates, sheet) if baseline else candidates
    if holding and not (baseline and sheet[holding[0]].blank.any()):
        return columns

    # A run's home joins its several logs, but may leave only one name, or lose the baseline's.
    homes = sheet.distinct(HOME)
    loses_baseline = baseline in sheet.distinct(RUN) and baseline not in homes
    run_of_row = sheet.text(RUN if len(homes) < 2 or loses_baseline else HOME)
    runs = run_of_row.used()
    if len(runs) < 2:
        return columns

    layouts = best_layouts(runs, _runs_by_score(columns, run_of_row), baseline)
    if holding:
        layouts = _layouts_that_beat_column(layouts, holding[0], run_of_row, columns)
    if layouts:
        columns = _accept_or_ask(layouts, runs, columns)
    elif baseline and not candidates:
        template = _fallback_template(columns, baseline, runs)
        if template:
            columns.decisions.note("run_names", template, example=runs[0])
            columns = columns.with_keys(run_names=template)
    if columns.spec.run_names:
        return _drop_summary_files(add_name_fields(columns, columns.spec.run_names))
    return columns


def _runs_by_score(columns: Columns, run_of_row: Text) -> dict[frozenset[str], ScoreRank]:
    """For each column that could be the score, the runs that have it and its rank. The likeliest is first.

    A folder may hold other files beside the runs, and only those with the score should shape the template.
    """
    sheet, baseline, value = columns.sheet, columns.baseline, columns.schema.value

    def runs_with(name: str) -> frozenset[str]:
        return frozenset(run_of_row.take(sheet.rows_with(name)).used())

    every_run: dict[frozenset[str], ScoreRank] = {frozenset(run_of_row.used()): (len(Kind),)}
    if value is None or len(sheet.logs) == 1:
        return every_run
    if columns.is_stated(value):
        if stated := sheet.find(columns.source(value)):
            every_run[runs_with(stated)] = (0,)
        return every_run

    ranks = {name: ranked for name in sheet.logged_names if (ranked := rank(name, columns.schema))}
    by_score: dict[frozenset[str], ScoreRank] = {}
    likeliest_first = sorted(ranks, key=ranks.__getitem__)
    for in_same_logs in group_by(likeliest_first, lambda name: tuple(sheet.logs_with[name])).values():
        if len(by_score) == _MOST_SCORES:
            break
        name = next((name for name in in_same_logs if sheet.holds_numbers(name)), None)
        if name:
            runs = runs_with(name)
            if len(runs) > 1 and (not baseline or arms_meant_by(baseline, runs)):
                by_score.setdefault(runs, ranks[name])
    return by_score or every_run


def _layouts_that_beat_column(
    layouts: list[Layout], arm_column: str, run_of_row: Text, columns: Columns
) -> list[Layout]:
    """A table that lists the arms gives way only to other logs that have seeds, and any stated score."""
    sheet = columns.sheet
    in_table = set(run_of_row.take(~sheet[arm_column].blank).used())
    scored = set(run_of_row.used())
    if stated := sheet.find(columns.source(columns.schema.value)):
        scored = set(run_of_row.take(~sheet[stated].blank).used())
    return [
        layout
        for layout in layouts
        if layout.has_seeds and layout.baseline_runs & scored and not layout.baseline_runs & in_table
    ]


def _accept_or_ask(layouts: list[Layout], runs: Sequence[str], columns: Columns) -> Columns:
    """State the one reading that fits, once its numbers that may or may not be seeds are checked."""
    readings = []
    for layout in layouts:
        if design := _DESIGN_OF_CONTEXT.get(layout.context):  # a setting or a fold may be slices too
            readings.append({**_keys_for(layout, layout.context, runs, columns), **design})
        readings.append(_keys_for(layout, slice_column(columns.schema) or "setting", runs, columns))
    if len(readings) > 1:
        raise AmbiguousInput(
            f"The runs' names can be read in several ways. They are {quoted(runs, 6)}.", readings
        )

    (layout,) = layouts
    template = readings[0]["run_names"]
    decisions = columns.decisions
    if decisions.may_ask and OR in template:
        _ask_about_first_seeds(template, runs)
    if template in _EACH_RUN_AN_ARM:
        if decisions.may_ask:
            _ask_about_reruns(template, runs, layout.baseline)
        decisions.note("arms", "each run")
    else:
        template = _keep_sizes_apart(template, runs, layout.baseline)
        decisions.note("run_names", template, example=min(layout.baseline_runs))
    if columns.baseline and columns.baseline != layout.baseline:
        decisions.note("baseline_meant", layout.baseline, typed=columns.baseline)
        columns = columns.with_keys(baseline=layout.baseline)
    return columns.with_keys(run_names=template)


def _keys_for(layout: Layout, context: str, runs: Sequence[str], columns: Columns) -> dict[str, Any]:
    """The keys that state a layout, in which the field {context} gets this name."""
    template = layout.template.replace(CONTEXT, f"{{{context}}}").replace("<context>", f"<{context}>")
    template = plainest(template, runs)
    sheet = columns.sheet
    # It must not replace the seeds or sizes that the files or the keys give.
    for column in columns.schema.columns:
        field = f"{{{column.name}}}"
        if column.name in ("seed", "size") and field in template and not is_strict(template):
            in_files = sheet.find(column.name) or next(iter(named_like(column, sheet)), None)
            if in_files and sheet[in_files].blank.any():
                template = f"/{template}"  # a strict template only fills the blanks
            elif in_files or columns.is_stated(column.name):
                template = template.replace(field, "*")
    keys = {"run_names": template}
    if columns.baseline:
        keys["baseline"] = layout.baseline
    return keys


def _fallback_template(columns: Columns, baseline: str, runs: Sequence[str]) -> str | None:
    """Where no layout fits: the files' names if the baseline is one, or else an arm for each run's name."""
    if not arms_meant_by(baseline, runs):
        files = list(map(PurePosixPath, columns.sheet.distinct(FILE)))
        suffixes, stems = {file.suffix for file in files}, {file.stem for file in files}
        if len(suffixes) == 1 and len(stems) > 1 and arms_meant_by(baseline, stems):
            return "{variant}" + suffixes.pop()
        if columns.sheet.distinct(NAMED) or other_variant_columns(columns):
            return None
    return plainest(widen("/{variant}", runs), runs)


def _ask_about_first_seeds(template: str, runs: Sequence[str]) -> None:
    """A_plain beside A_s2 and A_s3 may be an arm, or a first seed that was named before there were more."""
    matches = match_names(template, runs)
    seeded = group_by([match for match in matches if match.groupdict().get("seed")], itemgetter("variant"))
    unseeded = [match["variant"] for match in matches if match["variant"] not in seeded]
    possible_first = {}
    for arm in seeded:
        longer = [name for name in unseeded if re.match(rf"{re.escape(arm)}[-_ ]", name)]
        if len(longer) == 1:
            possible_first[arm] = longer[0]

    lacks_first_seed = any(min(int(match["seed"]) for match in seeded[arm]) == 2 for arm in possible_first)
    if lacks_first_seed or len(possible_first) == len(seeded) > 1:
        *alternatives, last = template.split(OR)
        prefix = re.escape(last.removeprefix("/").partition("{variant}")[0])
        as_seeds = f"^{prefix}(?P<variant>{'|'.join(map(re.escape, possible_first))})[-_ ]"
        raise AmbiguousInput(
            f"{quoted(possible_first.values())} may be seeds of {quoted(possible_first)}, or other arms.",
            _as_seeds_or_arms(OR.join([*alternatives, as_seeds, last]), template),
        )


def _ask_about_reruns(template: str, runs: Sequence[str], baseline: str) -> None:
    """dense, dense_1, moe and moe_1 may be two arms or four."""
    for separator in "_-":
        rerun = [name for name in runs if f"{name}{separator}1" in runs or f"{name}{separator}2" in runs]
        if baseline in rerun and len(rerun) > 1:
            raise AmbiguousInput(
                f"The runs that add a number to {quoted(rerun, 3)} may be their seeds, or other arms.",
                _as_seeds_or_arms(f"/{{variant}}{separator}{{seed}}{OR}/{{variant}}", template),
            )


def _as_seeds_or_arms(as_seeds: str, as_arms: str) -> list[SpecKeys]:
    return [{"run_names": as_seeds, "choose": {"unseeded": "counted"}}, {"run_names": as_arms}]


def _keep_sizes_apart(template: str, runs: Sequence[str], baseline: str) -> str:
    """Beside base_1 and base_2, ctx_128 and ctx_256 are two arms, and not two seeds."""
    if template not in ("{variant}_{seed}", "{variant}-{seed}") or any("/" in name for name in runs):
        return template
    separator = template.removeprefix("{variant}")[0]
    arms = group_by(match_names(template, runs), itemgetter("variant"))
    sized = [arm for arm in arms if all(match["seed"] in _POWERS_OF_TWO for match in arms[arm])]
    either = "|".join(rf"{re.escape(arm)}{separator}\d+" for arm in sized if len(arms[arm]) > 1)
    if baseline in sized or not either:
        return template
    return rf"^(?P<variant>{either}|.+?)(?:{separator}(?P<seed>\d+))?$"


def _drop_summary_files(columns: Columns) -> Columns:
    """Filter out files that pass for arms, but are named as summaries and lack the baseline's headers."""
    sheet, baseline, where = columns.sheet, columns.baseline, columns.spec.where
    arms = sheet.text("variant")
    if not baseline or baseline not in arms.names or "variant" in where:
        return columns

    def headers_of(arm: str) -> set[tuple[str, ...]]:
        positions = sheet.text(LOG).take(arms.isin([arm])).used()
        return {tuple(sheet.logs[int(position)].table.columns) for position in positions}

    summary_words = _SUMMARY_WORDS - set(words(baseline))
    named = [arm for arm in arms.used() if summary_words & set(words(arm))]
    summaries = [arm for arm in named if headers_of(arm).isdisjoint(headers_of(baseline))]
    if not summaries or len(arms.used()) - len(named) < 2:
        return columns
    columns.decisions.note("summaries", "left out", *summaries)
    return columns.with_keys(where={**where, "variant": [f"!={arm}" for arm in summaries]})
