"""A study, some data and the settings given with them: the one way from those to a report.

The command line and Python both call `Request.spec`, `load` and `analyse`, in that order. Where one of those
is refused, the error ends with commands that would work.
"""

import math
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from archbook.api import suggestions
from archbook.api.analysis import (
    analyse,
    explaining_errors,
    study_with,
    unsupported_designs,
)
from archbook.api.folder_parts import find_experiments
from archbook.api.suggestions import Suggestion
from archbook.common.choices import SpecKeys, merge_keys
from archbook.common.errors import InputError
from archbook.common.phrases import listed, nearest
from archbook.data import MAIN, SPEC_FILE, Claim, Dataset, DatasetSpec
from archbook.data.files import Files
from archbook.data.loading import load_dataset
from archbook.data.runs.direction import direction_question
from archbook.data.spec import DESIGNS
from archbook.data.spec_file import make_spec, read_spec
from archbook.data.text import NOTE_PREFIX
from archbook.findings.finding import choice_text
from archbook.findings.result import Result
from archbook.findings.say import flags
from archbook.report.report import Report
from archbook.studies.registry import Study, find_study

CLAIM_FORMS = "margin", "better", "no_worse", "target"
_QUICK_ROWS = 1_000_000
"""Up to so many rows, each command that an error suggests is tried before it is printed."""
_CHOICES_TO_ASK = "score", "repeats", "units"
"""While one of these is unsettled there is nothing to show. Under any other, the estimate still stands."""


@dataclass(frozen=True)
class Request:
    """Some logs, one dataset's folder or a DataFrame, and the dataset.yml keys given beside them."""

    study: Study
    data: Sequence[str] | pd.DataFrame
    settings: Mapping[str, Any]
    claimed: Mapping[str, Any]
    """The claims that were given as flags: margin, better, no_worse and target."""
    origin: str = "the flags"
    """What an error in the settings calls their source."""
    command: Sequence[str] = ("compare",)
    """How a suggested command starts: its name, and any arguments between the study and the paths."""
    outputs: Sequence[str] = ()
    """How a suggested command ends: the flags that say where the answer goes."""
    in_python: bool = False
    """Whether to suggest calls in Python, in place of commands."""

    @property
    def paths(self) -> Sequence[str]:
        return () if isinstance(self.data, pd.DataFrame) else self.data

    @property
    def folder(self) -> Path | None:
        """The dataset's folder, if the one path is that or its dataset.yml."""
        if len(self.paths) != 1:
            return None
        path = Path(self.paths[0])
        folder = path.parent if path.name == SPEC_FILE else path
        return folder if os.path.isfile(folder / SPEC_FILE) else None  # noqa: PTH113

    @property
    def makes_claims(self) -> bool:
        return bool(_make_claims(self.claimed, self.study.margin_kinds))

    def spec(self, title: str) -> DatasetSpec:
        """The settings and claims, over those of any dataset.yml. `title` is for data that have none."""
        keys: dict[str, Any] = {"title": title, "evidence": "measured", **self.settings}
        if folder := self.folder:
            keys = merge_keys(read_spec(folder / SPEC_FILE).model_dump(exclude_defaults=True), self.settings)
            for key in self.settings.keys() & {"runs_table", "normalize"}:  # typed from the working folder
                keys[key] = os.path.relpath(keys[key], folder)
        if claims := _make_claims(self.claimed, self.study.margin_kinds):
            keys["claims"] = [*self.settings.get("claims", ()), *claims]
        return make_spec(keys, self.origin)

    def load(self, spec: DatasetSpec) -> Dataset:
        """Read the data under these keys."""
        try:
            return self._read(spec, self._files)
        except InputError as error:
            raise self._wrong_study_error(spec) or self._loading_error(error, spec) from None

    def analyse(self, dataset: Dataset) -> Report:
        """Run the study and its audit, and ask any question that a claim's verdict hangs on."""
        try:
            report = self._report(dataset)
        except InputError as error:
            simpler = self._working(self._simpler_designs(), dataset.spec)
            raise self._wrong_study_error(dataset.spec) or self._error(str(error), simpler) from None
        if not self.folder:  # a stored dataset must open, so its page withholds the verdict instead
            self._ask_open_questions(report._result)
        return report

    @cached_property
    def _files(self) -> Files:
        """What it has read. The suggestions are tried on this too."""
        return Files(self.folder, self.data if isinstance(self.data, pd.DataFrame) else None)

    def _read(self, spec: DatasetSpec, files: Files) -> Dataset:
        for key in unsupported_designs(self.study, spec):
            if getattr(spec, key):
                raise InputError(
                    f"{key}: {self.study.name} has no such design. Use the study {study_with(key)}, "
                    "or take it out."
                )
        if not files.folder:
            spec = spec.with_keys({"files": list(self.paths)})
        with explaining_errors(spec):
            return load_dataset(files, self.study.name, self.study.tables, spec)

    def _report(self, dataset: Dataset) -> Report:
        # A flag such as --margin claims each of the study's kinds, but the data need only give the first.
        optional = _make_claims({**self.claimed, "target": None}, self.study.margin_kinds[1:])
        return analyse(self.study, dataset, optional)

    # Errors that suggest commands

    def _ask_open_questions(self, result: Result) -> None:
        claimed = [judgement for judgement in result.judgements if judgement.claim]
        failed = [check for judgement in claimed for check in judgement.audit if check.status == "failed"]
        for check in failed:
            choice = check.facts.get("choice")
            if choice and choice.name in _CHOICES_TO_ASK:
                # It does not say which reading wins, or people would choose by the result.
                text = choice_text(choice, {"spec": result.dataset.spec})
                readings = {choice.taken: choice.states, **choice.alternatives}
                raise self._error(
                    f"{text} Other readings fit too, and the verdict depends on it.",
                    [Suggestion(f"For {name}:", keys) for name, keys in readings.items()],
                )
        if all(check.code != "direction.unknown" for check in failed):
            return
        # An interval that holds zero leaves "better" undecided, whichever way that is. But a stored dataset
        # may get further runs, so `add` asks even then.
        outcomes = {outcome for judgement in claimed for outcome in judgement.outcomes.values()}
        only_of_better = all(judgement.claim and judgement.claim.better for judgement in claimed)
        if self._is_for_add or not only_of_better or outcomes != {"undecided"}:
            question = direction_question(result.dataset.runs[MAIN].metric)
            raise self._error(str(question), suggestions.untried(question.suggested_keys, {}))

    def _loading_error(self, error: InputError, spec: DatasetSpec) -> InputError:
        """The error with the answers to its question that work, or else with other ways past it."""
        if self.folder and self._is_for_add:  # `add` takes no flags beside a dataset.yml
            return error
        unsupported = set(unsupported_designs(self.study, spec))
        answers = [keys for keys in error.suggested_keys if unsupported.isdisjoint(keys)]
        if answers and self._files.rows_read >= _QUICK_ROWS:
            return self._error(str(error), suggestions.untried(answers, spec.where))

        working = self._working(answers, spec)
        if not working:
            others = self._simpler_designs()
            if spec.baseline and len(self.paths) == 1 and not self.folder:  # it may hold several experiments
                others += [{"files": [part]} for part in find_experiments(Path(self.paths[0]), spec.baseline)]
            working = self._working(others, spec)
        if not working:
            return error
        # The notes are for finding a way on, which the suggestions have done.
        return self._error(str(error).partition(NOTE_PREFIX)[0], working)

    def _wrong_study_error(self, spec: DatasetSpec) -> InputError | None:
        """The error for a table that has the study's axis and nothing else of it, such as AUC by layer."""
        if self.study.marks is None or self.folder:
            return None
        axis, *marks = self.study.marks.by_name
        mapping = {name: source for name, source in spec.columns.items() if name in (axis, *marks)}
        probe = replace(self, study=replace(self.study, tables={MAIN: self.study.marks}))
        try:
            table = probe._read(spec.model_copy(update={"columns": mapping}), self._files).table
        except InputError:
            return None
        if any(name in table for name in marks):
            return None
        other = study_with("along")
        keys = {"study": other, "along": [axis]}
        return self._error(
            f"These data have no {listed(marks, last='or')}, which {self.study.name} needs. If yours have "
            f"other names, give them with --map. For any other score at each {axis}, there is "
            f"`archbook compare {other} FILE --along {axis}`, or the notebook chapters/{other}-along.ipynb.",
            self._working([keys], spec) or suggestions.untried([keys], spec.where),
        )

    def _simpler_designs(self) -> list[SpecKeys]:
        """The same request in the study that has its design, or without one of the design's keys."""
        designs = [key for key in DESIGNS if self.settings.get(key)]
        studies = dict.fromkeys(study_with(key) for key in designs if key not in self.study.designs)
        removable = designs + [key for key in ("at", "hold", "control") if self.settings.get(key)]
        return [*({"study": study} for study in studies), *({key: None} for key in removable)]

    def _working(self, candidates: Sequence[SpecKeys], spec: DatasetSpec) -> list[Suggestion]:
        return suggestions.working(candidates, spec.where, self._try)

    def _try(self, keys: SpecKeys) -> Dataset:
        """Load what a suggestion would, raising whatever its pasted command would raise."""
        request = self._with_keys(keys)
        dataset = request._read(request.spec(self.study.name), self._files)
        if None in keys.values():  # it takes a design's key away, and only the analysis refuses a design
            request._report(dataset)
        return dataset

    def _with_keys(self, keys: SpecKeys) -> "Request":
        """The request that a suggestion stands for. Beside keys of dataset.yml, it may name a `study`."""
        settings = {key: value for key, value in merge_keys(self.settings, keys).items() if value is not None}
        study = find_study(settings.pop("study")) if "study" in keys else self.study
        data = settings.pop("files") if "files" in keys else self.data
        return replace(self, study=study, data=data, settings=settings)

    def _error(self, message: str, suggested: Sequence[Suggestion]) -> InputError:
        """The message, then each command alone on its line, under a heading that says what it would read."""
        lines, last_heading = [message], ""
        for heading, keys in suggested:
            if heading != last_heading:
                lines.append(heading)
                last_heading = heading
            request = self._with_keys(keys)
            lines.append(request._as_python(keys) if self.in_python else request._as_command())
        return InputError("\n".join(lines))

    def _as_command(self) -> str:
        start = shlex.join(["archbook", self.command[0], self.study.name, *self.command[1:], *self.paths])
        return " ".join([start, *flags(self.settings), *flags(self.claimed), *map(shlex.quote, self.outputs)])

    def _as_python(self, suggested: SpecKeys) -> str:
        """A whole call, to paste. A DataFrame's name is not known, so it gets only the arguments to add."""
        if not self.paths:
            return ", ".join(f"{key}={self.settings.get(key, value)!r}" for key, value in suggested.items())
        data = list(self.paths) if len(self.paths) > 1 else self.paths[0]
        keywords = [f"{key}={value!r}" for key, value in {**self.settings, **self.claimed}.items()]
        return f"ab.load({', '.join([repr(self.study.name), repr(data), *keywords])})"

    @property
    def _is_for_add(self) -> bool:
        return self.command[0] == "add"


def split_settings(settings: Mapping[str, Any], study: Study) -> tuple[dict[str, Any], dict[str, Any]]:
    """Part a call's or a command's settings into keys of dataset.yml and claims. None is as if not given."""
    keys = {key: value for key, value in settings.items() if value is not None}
    if "per_run" in keys:
        raise InputError("per_run is for comparing. Load the runs, then use runs.compare(per_run=...).")
    known = ["metric", *CLAIM_FORMS, *DatasetSpec.model_fields]
    for key in keys:
        if key not in known:
            raise InputError(f"There is no setting '{key}'. {nearest(key, ['per_run', *known])}")
    if metric := keys.pop("metric", None):
        score, columns = study.tables[MAIN].measured or "score", keys.get("columns", {})
        if score in columns:
            raise InputError(
                f"metric (--metric) says the same as columns={{'{score}': ...}} (--map {score}=). Keep one."
            )
        keys["columns"] = {**columns, score: metric}
    claimed = {form: keys.pop(form) for form in CLAIM_FORMS if form in keys}
    return keys, claimed


def _make_claims(claimed: Mapping[str, Any], kinds: Sequence[str]) -> list[Claim]:
    """A claim of each form on each of these kinds of finding. A target is about an arm's own mean."""
    claims = []
    for form, value in claimed.items():
        if value is None or value is False:
            continue
        lowest, wanted = (-math.inf, "a number") if form == "target" else (0, "a number above 0")
        if not isinstance(value, Real) or not lowest < float(value) < math.inf:
            raise InputError(f"The {form.replace('_', '-')} is {value!r}. Give {wanted}.")
        if form == "target":
            claims.append(Claim(kind="mean", target=float(value)))
        elif form == "better":
            claims += [Claim(kind=kind, better=True) for kind in kinds]
        else:
            claims += [Claim.model_validate({"kind": kind, form: float(value)}) for kind in kinds]
    return claims
