"""Settle what the user left unsaid. What is plain is guessed and noted; the rest lists the choices."""

import re
from collections.abc import Sequence

import pandas as pd

from archbook.choices import Choice, Footing, Ledger
from archbook.errors import InputError
from archbook.logs import Log
from archbook.phrases import column_key, listed, nearest, quoted
from archbook.runs.arithmetic import Formula
from archbook.runs.columns import LABEL_FIELD, Columns
from archbook.runs.dataset import Column, TableSchema
from archbook.runs.lengths import SAME_LENGTH
from archbook.runs.names import HELD_OUT, higher_is_better, last_part
from archbook.runs.run_names import guess_folders, guess_template, variants_in
from archbook.runs.settings import OWN_COLUMNS
from archbook.runs.sheet import HOME, RUN, STEP, Sheet
from archbook.runs.slices import slice_column
from archbook.runs.spec import DatasetSpec, TableSpec
from archbook.runs.wording import mend, words

_BASELINE_WORDS = {"base", "baseline", "control", "dense", "full", "reference", "standard", "vanilla"}
_NOT_A_RESULT = {"max", "min", "std", "stderr", "runtime", "time", "second", "scale", "weight"}
_WORK = re.compile(
    r"(total|num|consumed)?(train|input)?(timesteps|(env|environment)steps|frames|samples|examples|tokens)"
    r"(total|seen|sampled(lifetime)?)?"
)
_MOST_RIVALS = 3
"""Of the other scores, those that are tried: each takes the time of the whole comparison."""
_BOOKKEEPING = {"epoch", "step", "lr", "time", "timestamp", "runtime", "seed", "rate"}


def guess_run_names(sheet: Sheet, spec: TableSpec, schema: TableSchema, ledger: Ledger) -> str | None:
    """Where no column names the variant, the runs' names may."""
    found = Columns(sheet, spec)
    missing = [
        column.name
        for column in schema.columns
        if column.name in ("variant", "size", "seed")
        and not (found.has(column.name) or column.name in spec.columns or _choices(column, sheet, spec))
    ]
    baseline = spec.baseline if isinstance(spec, DatasetSpec) else None
    names, homes = (sheet[key].as_text().used() for key in (RUN, HOME))
    if len(homes) > 1 and (baseline not in names or baseline in homes):  # a run may have several logs
        names = homes
    if "variant" not in missing or len(names) < 2 or (schema.baseline_optional and not baseline):
        return None
    if baseline in names:
        ledger.note("arms", "each run")
        return "(?P<variant>.+)" if any("/" in name for name in names) else "{variant}"
    template = guess_template(names, baseline)
    if not template or (baseline and baseline not in variants_in(names, template)):
        template = guess_folders(names, baseline) or template
    if template:
        # A column of the files' own is not replaced by a guess.
        for column in {"seed", "size"} & set(_names(schema)) - set(missing):
            template = template.replace(f"{{{column}}}", "*")
        ledger.note("run_names", template, example=names[0])
    return template


def guess_columns(
    sheet: Sheet, spec: TableSpec, schema: TableSchema, logs: Sequence[Log], ledger: Ledger
) -> dict[str, str | list[str]]:
    """The mapping, with what is plain filled in."""
    for ours in spec.columns:
        if ours not in (*_names(schema), *OWN_COLUMNS):
            raise InputError(f"This study has no column '{ours}' to map. {nearest(ours, _names(schema))}")
    mapping = dict(spec.columns)
    steps = {log.step_column for log in logs}
    clocks = {name for log in logs for name in (log.step_column, log.time_column) if name}
    given = {*spec.columns, *spec.derive, *spec.constants}
    if "step" in set(_names(schema)) - given and sheet.find("step") == STEP and len(steps) == 1:
        mapping["step"] = str(*steps)
    if "step" in set(_names(schema)) - given and (work := _work_done(sheet)):
        mapping["step"] = work
        ledger.note("axis", work)
    for column in sorted(schema.columns, key=lambda c: (c.name == schema.value, not c.required)):
        found = Columns(sheet, spec.model_copy(update={"columns": mapping}))
        if found.has(column.name) or column.name in mapping or _is_filled_by_slices(column, spec, schema):
            continue
        if not column.required and _only_feeds_others(column, found, schema):
            continue
        taken = _taken(found, schema, column)
        choices = [name for name in _choices(column, sheet, spec) if name not in taken]
        if column.name == schema.value:
            choices = _results(column, sheet, choices, taken | clocks)
        if len(choices) > 1 and column.name == schema.value == "score" and schema.progress:
            best = _likeliest_scores(choices)
            if len(best) == 1:
                _record_score(
                    column.name, best[0], [name for name in choices if name not in best], spec, ledger
                )
            choices = best
        if len(choices) > 1:
            several = " Repeat the flag to compare on several." if column.name == schema.value else ""
            none = "" if column.required else f", or none with {mend('columns', '', column.name)}"
            raise InputError(
                f"{found.files()}: {column.name} could be {quoted(choices, 20, 'or')}. Choose one with "
                f"{mend('columns', 'COLUMN', column.name)}{none}.{several if slice_column(schema) else ''}"
            )
        if choices:
            mapping[column.name] = choices[0]
    found = Columns(sheet, spec.model_copy(update={"columns": mapping}))
    if "size" in _names(schema) and not (found.has("size") or "size" in mapping) and found.has("params"):
        mapping["size"] = found.title("params")
    if guessed := [f"{ours} from '{mapping[ours]}'" for ours in mapping if ours not in spec.columns]:
        ledger.note("columns", "by name", *guessed)
    if schema.value and schema.value not in {*given, *mapping} and (own := sheet.find(schema.value)):
        held_out = [
            name for name in sheet.names if HELD_OUT & set(words(name)) and schema.value in words(name)
        ]
        if held_out:
            _record_score(schema.value, own, held_out, spec, ledger)
    return mapping


def missing_column(column: Column, found: Columns) -> InputError:
    sheet = found.sheet
    choices = [name for name in sheet.names if column.kind == "label" or sheet.holds_numbers(name)]
    held = f"The columns are {quoted(choices, 30)}." if choices else "No column holds numbers."
    ways = [mend("columns", "COLUMN", column.name)]
    if column.kind == "label":
        runs = sheet[RUN].as_text().used()
        if len(runs) > 1:
            ways += [
                "--runs-table FILE",
                f"--run-names with a template such as '{{{column.name}}}-s{{seed}}'",
            ]
            held += f" The runs are {quoted(runs, 3)}."
    else:
        ways.append(f"--derive '{column.name}=FORMULA'")
    ways.append(f"--set {column.name}=VALUE")
    sources = [listed(dict.fromkeys(Formula(formula).names)) for formula in column.formulas]
    instead = f" It can also be worked out from {', or from '.join(sources)}." if sources else ""
    if column.name in ("size", "compute", "params", "step"):
        instead += " To compare seeds of one model, on any metric, use the study ablation."
    return InputError(
        f"{found.files()}: no column gives {column.name}. "
        f"{held} Give it with {listed(ways, last='or')}.{instead}"
    )


def settle_baseline(
    spec: DatasetSpec, variants: Sequence[str], ledger: Ledger, *, optional: bool
) -> str | None:
    if spec.law or spec.baseline in variants:
        return spec.baseline
    if spec.baseline is not None:
        raise InputError(
            f"The baseline '{spec.baseline}' is not a variant. {nearest(spec.baseline, variants)}"
        )
    if len(variants) == 1 and optional:
        return None
    if len(variants) == 1:
        raise InputError(
            f"There is only one variant, '{variants[0]}', so nothing to compare. Add the other runs, "
            f"or name the column that tells them apart with {mend('columns', 'COLUMN', 'variant')}."
        )
    likely = [name for name in variants if column_key(name) in _BASELINE_WORDS]
    likely = likely or [name for name in variants if _BASELINE_WORDS & set(words(name)[:1])]
    if len(likely) != 1 and optional:
        ledger.notes.append(
            f"The variants are not compared. For that, choose one with {mend('baseline', 'NAME')}."
        )
        return None
    if len(likely) != 1:
        raise InputError(
            f"The baseline could be {quoted(variants, 30, 'or')}. Choose one with {mend('baseline', 'NAME')}."
        )
    ledger.note("baseline", likely[0])
    return likely[0]


def _likeliest_scores(choices: Sequence[str]) -> list[str]:
    """Held-out ones before others, and then a loss, which is the least noisy."""

    def rank(name: str) -> tuple[bool, bool]:
        return not HELD_OUT & set(words(name)), "loss" not in words(name)

    return [name for name in choices if rank(name) == min(map(rank, choices))]


def _record_score(ours: str, taken: str, others: Sequence[str], spec: TableSpec, ledger: Ledger) -> None:
    """A claim of direction alone fits any held-out score. A noisier one need not settle it, but may not
    settle it the other way."""
    fits_any = isinstance(spec, DatasetSpec) and spec.higher_is_better is None and not spec.unit
    if isinstance(spec, DatasetSpec):
        fits_any &= bool(spec.claims) and (ours != "score" or all(claim.better for claim in spec.claims))
    rivals = [name for name in others if HELD_OUT & set(words(name)) and higher_is_better(name) is not None]
    tried = rivals[:_MOST_RIVALS] if fits_any else []
    stating = {name: {"columns": {ours: name}} for name in (taken, *(tried or others))}
    footing: Footing = "open" if tried else "evident"
    ledger.record(Choice("score", taken, footing, stating, stating.pop(taken), "no opposition"), *others)


def _work_done(sheet: Sheet) -> str | None:
    """A column of timesteps, samples or tokens, if the steps would order the runs differently."""
    counters = [name for name in sheet.names if _WORK.fullmatch(last_part(name))]
    for name in counters if STEP in sheet else ():
        work, steps = sheet[name].as_numbers(), sheet[STEP].as_numbers()
        rows = pd.DataFrame({"work": work.values, "step": steps.values})
        rows = rows[:: max(1, len(rows) // 100_000)].dropna()
        at_step = rows.groupby("step")["work"].agg(["min", "max", "size"]).query("size > 1")
        grows = len(at_step) > 1 and at_step["min"].is_monotonic_increasing and at_step["min"].nunique() > 1
        if grows and (at_step["min"] < SAME_LENGTH * at_step["max"]).mean() >= 1 / 2:
            return name
    return None


def _names(schema: TableSchema) -> list[str]:
    return [column.name for column in schema.columns]


def _is_filled_by_slices(column: Column, spec: TableSpec, schema: TableSchema) -> bool:
    theirs = spec.columns.get(schema.value or "", "")
    return column.name == slice_column(schema) and (isinstance(theirs, list) or "*" in theirs)


def _only_feeds_others(column: Column, found: Columns, schema: TableSchema) -> bool:
    """Whether it serves only to work out columns that are already there."""
    fed = [c.name for c in schema.columns if any(column.name in Formula(f).names for f in c.formulas)]
    return bool(fed) and all(map(found.has, fed)) and len(_named_like(column, found.sheet)) > 1


def _choices(column: Column, sheet: Sheet, spec: TableSpec) -> list[str]:
    """Variants differ from each other, and one of them is the baseline."""
    named = _named_like(column, sheet)
    if column.name != "variant" or not isinstance(spec, DatasetSpec) or spec.law:
        return named

    def holding_baseline(names: list[str]) -> list[str]:
        texts = {name: sheet[name].as_text() for name in names if sheet.is_text(name)}
        return [name for name, text in texts.items() if spec.baseline in text.names and len(text.names) > 1]

    varied = [name for name in named if len(sheet[name].as_text().names) > 1]
    if spec.baseline is None or spec.baseline in sheet[RUN].as_text().names:
        return holding_baseline(varied) if spec.baseline else varied
    return holding_baseline(varied) or holding_baseline(sheet.names) or varied


def _named_like(column: Column, sheet: Sheet) -> list[str]:
    aliases = set(map(column_key, (column.name, *column.aliases)))
    exact = [name for name in sheet.names if column_key(name) in aliases]
    loose = [name for name in sheet.names if last_part(name) in aliases]
    return [name for name in exact or loose if column.kind == "label" or sheet.holds_numbers(name)]


def _taken(found: Columns, schema: TableSchema, column: Column) -> set[str]:
    """Their columns that already serve. One column may be both a label and a number, as 125M is."""
    rivals = [c.name for c in schema.columns if c.kind == column.kind or column.name == schema.value]
    names: list[str] = []
    for ours in rivals:
        theirs = found.spec.columns.get(ours, ours)
        names += theirs if isinstance(theirs, list) else [theirs, *LABEL_FIELD.findall(theirs)]
    return {match for name in names if (match := found.sheet.find(name))}


def _results(column: Column, sheet: Sheet, aliased: list[str], taken: set[str]) -> list[str]:
    """The columns that could be the measurement: those named so, or else whatever numbers remain."""
    wanted = {column.name, *(words(alias)[-1] for alias in column.aliases if len(words(alias)) == 1)}
    free = [name for name in sheet.names if name not in taken and not _NOT_A_RESULT & set(words(name))]
    named = [name for name in free if name in aliased or wanted & set(words(name))]
    rest = [name for name in free if not _BOOKKEEPING & set(words(name)) and not sheet.is_text(name)]
    if named := [name for name in named if sheet.holds_numbers(name)]:
        return named
    return rest if STEP in sheet or len(rest) == 1 else []
