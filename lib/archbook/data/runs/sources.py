"""Asks about several tables that each hold all the arms. They may be seeds, tasks or other attempts."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from archbook.common.choices import AmbiguousInput, Decisions
from archbook.common.phrases import quoted
from archbook.data.cells import Cells, Text, distinct_rows, group_codes
from archbook.data.columns import Columns
from archbook.data.guess.layouts import are_seeds
from archbook.data.rows import Rows
from archbook.data.runs.mixed_runs import as_slices, filters
from archbook.data.schema import TableSchema
from archbook.data.sheet import FILE, RUN
from archbook.data.text import words

_LAST_NUMBER = re.compile(r"(?<![^-_ /])\d{1,2}(?=(\.\w+)?$)")
_STALE_WORDS = set(words("archive backup bak copy debug old pilot prev previous quick sanity smoke temp tmp"))
_ATTEMPT_WORDS = set(
    words(
        "after again attempt before bugfix checkpoint ckpt ep epoch exp experiment final first fix "
        "fixed initial job latest log logs metrics new out output outputs part redo rerun results retry "
        "round runs second session slurm step take third try updated v"
    )
)


def ask_about_slices(slices: Sequence[str], column: str, decisions: Decisions) -> None:
    """Ask if slices that were guessed from file names look like attempts, as results and results_old do."""
    template = next((choice.taken for choice in decisions.choices if choice.name == "run_names"), "")
    was_guessed = re.search(f"[{{<]{column}[>}}]", template)
    if len(slices) < 2 or not was_guessed:
        return
    if any(map(_names_an_attempt, slices)) or not any(map(words, slices)):
        latest_first = sorted(slices, key=_recency, reverse=True)
        raise AmbiguousInput(
            f"{quoted(slices, 4)} each hold the arms. They may be attempts at one experiment, or tasks.",
            [*filters(column, latest_first), {"run_names": template}],
        )


def _names_an_attempt(name: str) -> bool:
    name_words = set(words(name))
    return bool(name_words & _STALE_WORDS or (name_words and name_words <= _ATTEMPT_WORDS))


def _recency(name: str) -> tuple[bool, list[int]]:
    """Return a sort key that is greatest for the name that is likeliest the latest attempt."""
    return _STALE_WORDS.isdisjoint(words(name)), [int(digits) for digits in re.findall(r"\d+", name)]


def ask_about_sources(rows: Rows, columns: Columns) -> None:
    """Ask if several files or runs give different results for the same arms, and are not named as seeds."""
    cells, schema = rows.cells, columns.schema
    if schema.value not in cells or "variant" not in cells or not schema.curve or schema.problems:
        return
    for key in (FILE, RUN):
        text = rows.aligned_column(columns.sheet[key]).as_text()
        if len(text.names) < 2:
            continue
        values = cells[schema.value or ""].as_numbers().values
        codes = _conflicting_sources(cells, values, text, schema)
        if not codes:
            codes = _distant_sources(cells, values, text, schema)
        names = [text.names[code] for code in codes]
        if not names or are_seeds(names) or len({_LAST_NUMBER.sub("", name) for name in names}) == 1:
            continue
        column = "file" if key == FILE else "run"
        keep_one, as_tasks = filters(column, names), as_slices(column, schema, cells)
        offers = keep_one + as_tasks if key == FILE else as_tasks + keep_one
        raise AmbiguousInput(
            f"{quoted(names, 3)} give different results for the same arm. "
            "They may be different experiments or tasks, or further seeds.",
            [*offers, {"choose": {"sources": "seeds"}}],
        )


def _conflicting_sources(
    cells: Mapping[str, Cells], values: np.ndarray, source: Text, schema: TableSchema
) -> list[int]:
    """Return the sources with different values for the same labels and step, if one holds several arms."""
    _, first_rows = distinct_rows([source, cells["variant"]], len(values))
    arms_held = Counter(source.codes[first_rows])
    if len(arms_held) < 2 or max(arms_held.values()) < 2:
        return []
    labels = [cells[name] for name in (*schema.curve, schema.progress or "") if name in cells]
    rows = pd.DataFrame({"point": group_codes(labels, len(values)), "source": source.codes, "value": values})
    rows = rows[rows.groupby("point")["source"].transform("nunique") > 1]
    # Leave out the values that two sources share, as a copy or an earlier export does.
    rows = rows[rows.groupby(["point", "value"])["source"].transform("nunique") == 1]
    rows = rows[rows.groupby("point")["source"].transform("nunique") > 1]
    codes = list(rows["source"].unique())
    return codes if any(arms_held[code] > 1 for code in codes) else []


def _distant_sources(
    cells: Mapping[str, Cells], values: np.ndarray, source: Text, schema: TableSchema
) -> list[int]:
    """Return the tables of final scores, with seeds of their own, if their results lie apart in every arm."""
    if "seed" not in cells or schema.progress in cells:
        return []
    labels = [cells[name] for name in schema.curve if name in cells and name != "seed"]
    arms = group_codes(labels, len(values))
    ranges = pd.Series(values).groupby([arms, source.codes]).agg(["min", "max"])
    ranges = ranges[ranges["max"] > ranges["min"]]
    by_arm = ranges.assign(width=ranges["max"] - ranges["min"]).groupby(level=0)
    lie_apart = by_arm["min"].max() - by_arm["max"].min() > 2 * by_arm["width"].max()
    codes = list(ranges.index.unique(1))
    each_holds_every_arm = len(lie_apart) > 1 and len(ranges) == len(lie_apart) * len(codes)
    return codes if each_holds_every_arm and lie_apart.all() else []
