"""A study, some data and the settings that were given: the one way from those to a report."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from archbook.errors import InputError
from archbook.registry import Study
from archbook.report import Report
from archbook.runs import MAIN, SPEC_FILE, Claim, Dataset, DatasetSpec, load_files, load_folder, load_frame
from archbook.runs.spec_file import make_spec, read_spec
from archbook.runs.wording import with_notes


@dataclass(frozen=True)
class Request:
    """Some logs, one dataset's folder or a DataFrame, and the dataset.yml keys given beside them."""

    study: Study
    data: Sequence[str] | pd.DataFrame
    settings: Mapping[str, Any]
    margin: float | None = None
    origin: str = "the flags"

    @property
    def paths(self) -> Sequence[str]:
        return () if isinstance(self.data, pd.DataFrame) else self.data

    @property
    def folder(self) -> Path | None:
        if len(self.paths) != 1:
            return None
        path = Path(self.paths[0])
        folder = path.parent if path.name == SPEC_FILE else path
        return folder if os.path.isfile(folder / SPEC_FILE) else None  # noqa: PTH113

    def spec(self, title: str) -> DatasetSpec:
        keys: dict[str, Any] = {"title": title, "evidence": "measured"}
        if self.folder:
            keys = read_spec(self.folder / SPEC_FILE).model_dump(exclude_defaults=True)
        for key, value in self.settings.items():
            keys[key] = {**keys.get(key, {}), **value} if isinstance(value, Mapping) else value
        if self.folder and "runs_table" in self.settings:
            keys["runs_table"] = os.path.relpath(keys["runs_table"], self.folder)
        if self.margin is not None:
            keys["claims"] = [*self.settings.get("claims", ()), *self._margin_claims]
        return make_spec(keys, self.origin)

    def load(self, spec: DatasetSpec) -> Dataset:
        if isinstance(self.data, pd.DataFrame):
            return load_frame(self.data, self.study.name, self.study.tables, spec)
        if self.folder:
            return load_folder(self.folder, self.study.name, self.study.tables, spec)
        return load_files(self.paths, self.study.name, self.study.tables, spec)

    def analyse(self, dataset: Dataset) -> Report:
        try:
            return analyse(self.study, dataset, self._margin_claims[1:])
        except InputError as error:
            raise with_notes(error, dataset.notes) from None

    @property
    def _margin_claims(self) -> list[Claim]:
        if self.margin is None:
            return []
        if not isinstance(self.margin, Real) or not 0 < float(self.margin) < math.inf:
            raise InputError(f"The margin is {self.margin!r}. Give a number above 0.")
        return [Claim(kind=kind, margin=float(self.margin)) for kind in self.study.margin_kinds]


def analyse(study: Study, dataset: Dataset, optional: Sequence[Claim] = ()) -> Report:
    """The `optional` claims stand only where the data give their kind of finding."""
    result = study.analyse(replace(dataset, notes=(*dataset.notes, *_idle_settings(study, dataset))))
    kinds, spec = {m.quantity.kind for m in result.measurements}, result.dataset.spec
    claims = [claim for claim in spec.claims if claim.kind in kinds or claim not in optional]
    if claims != spec.claims:
        result = replace(
            result, dataset=replace(result.dataset, spec=spec.model_copy(update={"claims": claims}))
        )
    return Report(study, result)


def _idle_settings(study: Study, dataset: Dataset) -> list[str]:
    """Warnings, as a stored dataset may give them. The keys that an audit rests on are errors."""
    spec, runs = dataset.spec, dataset.runs[MAIN]
    idle = {
        key: f"{study.name} has no use for it" for key in study.unused if getattr(spec, key) not in (None, [])
    }
    for key in idle.keys() & {"at", "hold"}:
        raise InputError(f"{key}: {idle[key]}, as it compares no training runs. Take it out.")
    if spec.final_window and study.unused and all(len(run.x) <= 1 for run in runs.runs):
        idle.setdefault("final_window", "each run has only one point")
    return [f"Warning: {key} has no effect, since {why}." for key, why in idle.items()]
