"""Run a study's analysis on a dataset, with the warnings and the explained errors that every study shares."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from archbook.common.choices import SpecKeys
from archbook.common.errors import InputError
from archbook.data import MAIN, Claim, Dataset, DatasetSpec
from archbook.data.runs.grids import looks_like_a_grid
from archbook.data.spec import DESIGNS
from archbook.data.text import append_notes
from archbook.findings.finding import choice_text
from archbook.findings.result import Result
from archbook.findings.say import say
from archbook.judge.model import Refusal
from archbook.judge.verdicts import Judge
from archbook.report.report import Report
from archbook.stats.estimate import at_level
from archbook.studies.registry import BUILT_IN, Study, find_study


def analyse(study: Study, dataset: Dataset, optional_claims: Sequence[Claim]) -> Report:
    """The report on a dataset. An optional claim is dropped if the data give no finding of its kind."""
    judges: dict[str, Judge | None] = {}

    def result_of(data: Dataset) -> Result:
        with at_level(data.spec.level):
            result = study.analyse(data)
        spec = result.dataset.spec
        kinds = {measurement.quantity.kind for measurement in result.measurements}
        claims = [claim for claim in spec.claims if claim.kind in kinds or claim not in optional_claims]
        analysed = replace(result.dataset, spec=spec.with_keys({"claims": claims}))
        return replace(result, dataset=analysed, _again=judge_alternative)

    def judge_alternative(keys: SpecKeys) -> Judge | None:
        """For the audit: the same comparison under another reading, or None if that is refused."""
        cache_key = json.dumps(keys)
        if cache_key not in judges:
            try:
                judges[cache_key] = result_of(_under_keys(dataset, keys))._judge
            except InputError:
                judges[cache_key] = None
        return judges[cache_key]

    with explaining_errors(dataset.spec, dataset):
        notes = (*dataset.notes, *_unused_key_warnings(study, dataset), *_grid_warnings(study, dataset))
        return Report(study, result_of(replace(dataset, notes=notes)))


@contextmanager
def explaining_errors(spec: DatasetSpec, dataset: Dataset | None = None) -> Iterator[None]:
    """Put an error into words, and add what was guessed or left out before it, which is often its cause."""
    try:
        yield
    except InputError as error:
        context = {"spec": spec}
        message = say(error.message, context) if isinstance(error, Refusal) else str(error)
        choices = dataset.decisions.choices if dataset else error.choices
        notes = [choice_text(choice, context) for choice in choices]
        if dataset:
            notes += dataset.notes
        explained = InputError(message)
        explained.suggested_keys = error.suggested_keys
        raise append_notes(explained, [note for note in notes if note]) from None


def unsupported_designs(study: Study, spec: DatasetSpec) -> list[str]:
    """The keys of the designs that a study refuses."""
    supported = set(study.designs)
    if spec.along and not study.tables[MAIN].problems:  # along an axis, any study of training runs can pair
        supported.add("pair")
    return [key for key in DESIGNS if key not in supported]


def study_with(design: str) -> str:
    """The name of the study to suggest for a design: of those that have it, the one with most designs."""
    # Reversed, since `max` keeps the first of a tie, and the later study is to win it.
    studies = [find_study(name) for name in reversed(BUILT_IN)]
    with_design = [study for study in studies if design in study.designs]
    return max(with_design, key=lambda study: len(study.designs)).name


def _under_keys(dataset: Dataset, keys: SpecKeys) -> Dataset:
    """The logs are read again only if the keys settle a choice that was made in reading them."""
    changes_reading = any(keys in choice.alternatives.values() for choice in dataset.decisions.choices)
    if changes_reading and dataset.reread:
        return dataset.reread(keys)
    return replace(dataset, spec=dataset.spec.with_keys(keys))


def _unused_key_warnings(study: Study, dataset: Dataset) -> list[str]:
    """A key with no effect gets a warning, as a stored dataset may have it. One for the audit is an error."""
    spec, reason = dataset.spec, f"{study.name} has no use for it"
    reasons = {key: reason for key in study.unused if getattr(spec, key) not in (None, [])}
    if spec.along or spec.finished:  # these take any score
        reasons.pop("unit", None)
    for key in ("at", "hold"):
        if key in reasons:
            raise InputError(f"{key}: {reason}, as it compares no training runs. Take it out.")
    if spec.final_window and study.unused and all(len(run.x) <= 1 for run in dataset.runs[MAIN].runs):
        reasons.setdefault("final_window", "each run has only one point")
    return [f"Warning: {key} has no effect, since {why}." for key, why in reasons.items()]


def _grid_warnings(study: Study, dataset: Dataset) -> list[str]:
    fits_a_law = "predict" in study.designs  # only a law in size and tokens can predict a run
    takes_grids = fits_a_law or study.tables[MAIN].grids
    if takes_grids or not looks_like_a_grid(dataset.runs[MAIN].runs):
        return []
    return [
        f"Warning: this looks like a grid of sizes and token budgets, which {study.name} joins into curves "
        f"or pools. The study {study_with('predict')} fits the whole grid, and shows where in it a gap holds."
    ]
