"""The flags that several commands share, and the request that they make."""

import re
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from archbook.api.request import Request

_Command = Callable[..., None]
_Repeated = list[str]
_Flag = tuple[Any, str, str]
"""A flag's type, its spelling with what it takes, and its help."""

# By their key, in the order of the help. Most keys are those of dataset.yml.
_FLAGS: dict[str, _Flag] = {
    "baseline": (str, "--baseline NAME", "The variant that the others are compared with."),
    "metric": (str, "--metric NAME", "The column that holds the score."),
    "as_json": (bool, "--json", "Print the findings as JSON."),
    "html": (Path, "--html FILE", "Also write the page, as one self-contained file."),
    "notes": (Path, "--notes FILE", "Your own prose, in MyST Markdown, to stand under the answer."),
    "table": (Path, "--table FILE", "Also write the findings as tables for a paper: .md or .tex."),
    "figures": (Path, "--figures FOLDER", "Also write each figure for a paper, as PDF and SVG."),
    "title": (str, "--title TEXT", "The page's title."),
    "evidence": (str, "--evidence KIND", "measured (the default), extracted, described or simulated."),
    # Claims
    "margin": (float, "--margin X", "Claim that the gap is within ±X."),
    "better": (bool, "--better", "Claim that the variant is better."),
    "no_worse": (float, "--no-worse X", "Claim that it is not worse by more than X."),
    "target": (float, "--target V", "Claim that its own mean is better than V."),
    "faster": (bool, "--faster", "With --target: claim instead that it gets there sooner."),
    "level": (float, "--level P", "Intervals at P, not 0.95."),
    "up_to": (int, "--up-to N", "Look as often as you like, until each arm has N runs."),
    # Finding the columns
    "columns": (
        _Repeated,
        "--map OURS=THEIRS",
        "Name a column. THEIRS may build a label, as in '{model} x{loops}'. "
        "Repeat the measured column, or use *, for several slices.",
    ),
    "run_names": (str, "--run-names TEMPLATE", "Columns in names or folders: '{variant}-s{seed}'."),
    "runs_table": (str, "--runs-table FILE", "A table with one row a run, to join to the curves."),
    "runs_key": (str, "--runs-key COLUMN", "Its column that names the run."),
    "pattern": (str, "--pattern REGEX", "For text logs: a named group for each column."),
    "decimal": (str, "--decimal MARK", "The decimal mark, '.' or ',', if it is in doubt."),
    # Making columns and choosing rows
    "constants": (_Repeated, "--set COLUMN=VALUE", "A column with one value."),
    "derive": (_Repeated, "--derive COLUMN=FORMULA", "Arithmetic, as in 'tokens=step*524288'."),
    "where": (_Repeated, "--where COLUMN=VALUE", "Keep these rows. Also 'x=19..21', 'x>=100', 'x!=a*'."),
    # Scores
    "unit": (str, "--unit UNIT", "percent, fraction, or any other word."),
    "higher_is_better": (bool, "--higher-is-better/--lower-is-better", "Which way is better."),
    "final_window": (float, "--final-window SHARE", "The last share of a run that makes its result."),
    # A fair comparison
    "at": (str, "--at end|common|best|STEP", "Where each run is read."),
    "hold": (_Repeated, "--hold COLUMN", "A setting that the arms must share."),
    "control": (_Repeated, "--control SLICE", "A slice in which the change should do nothing."),
    "choose": (_Repeated, "--choose CHOICE=READING", "Settle a choice that is open."),
    "accept": (_Repeated, "--accept AUDIT=REASON", "Give the verdict despite a failed audit."),
    # A score along an axis
    "along": (_Repeated, "--along COLUMN", "The gap at each length, say. 'length,depth' is a heat map."),
    # An ablation's design
    "pair": (str, "--pair COLUMN", "Match runs on this, such as the seed."),
    "shared_noise": (bool, "--shared-noise", "Borrow the noise of the arms that have seeds."),
    "tune": (_Repeated, "--tune COLUMN", "Compare each arm's best of these."),
    "tune_within": (str, "--tune-within COLUMN", "Choose anew for each size, budget or task."),
    "trials": (bool, "--trials", "Each row is one draw of a random search."),
    "separate_runs": (bool, "--separate-runs", "Each task of a suite was trained apart."),
    "normalize": (str, "--normalize FILE", "Each task's range: columns benchmark, low and high."),
    # A scaling law
    "predict": (_Repeated, "--predict PARAMS,TOKENS", "Predict a run's loss, as in 7B,140B."),
    "best_for": (_Repeated, "--best-for FLOPS", "Find the best size and tokens for this compute."),
}
_OUTPUTS = "as_json", "html", "notes", "table", "figures"
_NAME_AND_VALUE = "constants", "derive", "accept", "choose"
_NAME_AND_VALUES = "columns", "where"
"""These flags take NAME=VALUE too, and may give one name several values."""


def with_flags(only: Collection[str] = _FLAGS) -> Callable[[_Command], _Command]:
    """A decorator that shows Typer the shared flags in place of a command's `**flags`."""
    options = []
    for key, (kind, usage, help_text) in _FLAGS.items():
        if key in only:
            spelling, _, metavar = usage.partition(" ")
            option = typer.Option(spelling, metavar=metavar, help=help_text)
            annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
            options.append(Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=annotation))

    def decorate(command: _Command) -> _Command:
        *arguments, _flags = signature(command).parameters.values()
        command.__signature__ = Signature([*arguments, *options])  # type: ignore[attr-defined]
        return command

    return decorate


def as_request(study_name: str, paths: list[str], flags: Mapping[str, Any], *command: str) -> "Request":
    """What a command was asked to analyse.

    Args:
        study_name: The study.
        paths: The logs.
        flags: The shared flags that the command has, and any of its own.
        command: Its name, and any arguments between the study and the paths.
    """
    from archbook.api.request import Request, split_settings
    from archbook.report.exports import check_table_file
    from archbook.studies.registry import find_study

    if flags.get("table"):
        check_table_file(flags["table"])
    settings: dict[str, Any] = {}
    outputs = []
    for key, value in flags.items():
        if value in (None, []):
            continue
        if key in _NAME_AND_VALUE or key in _NAME_AND_VALUES:
            settings[key] = _by_name(key, value)
        elif key == "predict":
            settings[key] = list(map(_planned_run, value))
        elif key in _FLAGS and key not in _OUTPUTS:
            settings[key] = value
        elif value:  # it is no part of the analysis, but a refusal repeats it in what it suggests
            outputs.append("--" + key.removeprefix("as_").replace("_", "-"))
            if value is not True:
                outputs.append(str(value))
    study = find_study(study_name)
    keys, claimed = split_settings(settings, study)
    return Request(study, paths, keys, claimed, command=command, outputs=outputs)


def _planned_run(text: str) -> dict[str, str]:
    if text.count(",") != 1:
        raise typer.BadParameter(f"'{text}' should be PARAMS,TOKENS, as in 7B,140B.", param_hint="--predict")
    params, tokens = text.split(",")
    return {"params": params, "tokens": tokens}


def _by_name(key: str, texts: list[str]) -> dict[str, str | list[str]]:
    """Parse NAME=VALUE. A name that is given twice gets a list."""
    spelling = _FLAGS[key][1].split()[0]
    separator = r"==?|(?=!=|<|>)" if key == "where" else "="  # a comparison's sign stays with its value
    values: dict[str, list[str]] = {}
    for text in texts:
        name, *value = map(str.strip, re.split(separator, text, maxsplit=1))
        if not name or not value:
            raise typer.BadParameter(f"'{text}' should be NAME=VALUE.", param_hint=spelling)
        if name in values and key not in _NAME_AND_VALUES:
            raise typer.BadParameter(f"'{name}' is given twice.", param_hint=spelling)
        values.setdefault(name, []).extend(value)
    return {name: given[0] if len(given) == 1 else given for name, given in values.items()}
