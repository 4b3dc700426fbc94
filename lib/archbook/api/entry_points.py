"""The public functions `load`, `compare` and `open_page`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from archbook.api.experiment import Experiment, load_request
from archbook.api.locating import has_no_dataset, locate
from archbook.api.request import CLAIM_FORMS, Request, split_settings
from archbook.common.errors import InputError
from archbook.data import MAIN, SPEC_FILE
from archbook.report.empty import EmptyReport
from archbook.report.frames import settings_of_scores
from archbook.report.report import Report
from archbook.studies.registry import Study, find_study

Location = str | os.PathLike[str]
Data = pd.DataFrame | Location | Iterable[Location]


def load(
    study: str | Study, data: Data, baseline: str | None = None, margin: float | None = None, **settings: Any
) -> Experiment:
    """Read some runs for a study. They have a `frame`, `query` and `compare`.

    Args:
        study: Its name, such as "ablation", or a study of your own.
        data: A DataFrame; a dataset's folder; or any files, globs or folders of logs.
        baseline: The variant that the others are compared with. By default, it is guessed. To load the
            runs of one arm alone, give its name.
        margin: Claims that the gap is within ±margin.
        settings: `metric`, the column that holds the score; the claims `better=True`, `no_worse` and
            `target`; or any key of a dataset.yml, such as `columns` and `where`. None is as if not given.

    Example:
        >>> runs = ab.load("ablation", logs, baseline="gelu", metric="loss")
        >>> runs
        <ablation: 32 rows, of gelu and swiglu>
    """
    if isinstance(study, str):
        study = find_study(study)
    keys, claimed = split_settings({"baseline": baseline, "margin": margin, **settings}, study)
    if isinstance(data, pd.DataFrame):
        data, keys = data.copy(), settings_of_scores(data, study.tables[MAIN], keys)
    else:
        data = _locate_paths(data, study.name)
    request = Request(study, data, keys, claimed, "archbook.load", in_python=True)
    return Experiment(request, load_request(request))


def compare(
    study: str | Study, data: Data, baseline: str | None = None, margin: float | None = None, **settings: Any
) -> Report:
    """`load` some runs and compare them, in one call.

    Args:
        study, data, baseline, margin, settings: As for `load`, and `per_run` as for the runs' `compare`.

    Example:
        >>> ab.compare("ablation", logs, baseline="gelu", better=True).findings[0].verdict
        'supported'
    """
    per_run = settings.pop("per_run", None)
    if per_run is None:
        return load(study, data, baseline, margin, **settings).compare()
    # The claims and the direction are about the user's score, and not the logged one.
    of_score = {key: settings.pop(key) for key in ("higher_is_better", *CLAIM_FORMS) if key in settings}
    return load(study, data, baseline, **settings).compare(margin, per_run=per_run, **of_score)


def open_page(dataset: Location, study: Study | None = None) -> Report:
    """The report on a folder data/STUDY/NAME of a book.

    Args:
        dataset: The folder, which may be given from the book's root. data/STUDY stands for its first.
        study: A study of your own. By default, the one that the folder above names.

    Example:
        >>> ab.open_page("data/sparse-attention/moba-paper").findings[0].kind
        'gap'
    """
    if has_no_dataset(os.fspath(dataset), Path(dataset).name):
        return EmptyReport(Path(dataset).name)
    folder = Path(locate(os.fspath(dataset)))
    if not (folder / SPEC_FILE).is_file():
        raise InputError(
            f"{dataset} has no {SPEC_FILE}. Set `dataset` to a folder data/STUDY/NAME of this book."
        )
    try:
        return load(study or folder.absolute().parent.name, folder).compare()
    except InputError as error:
        if str(folder / SPEC_FILE) in str(error):
            raise
        raise InputError(f"{folder / SPEC_FILE}: {error}") from None


def _locate_paths(data: Location | Iterable[Location], study: str) -> list[str]:
    locations = [data] if isinstance(data, str | os.PathLike) else data
    try:
        paths = [os.fspath(location) for location in locations]
    except TypeError:
        raise InputError(
            f"The data are a {type(data).__name__}. Give a DataFrame, a path or several."
        ) from None
    if any(has_no_dataset(path, study) for path in paths):
        raise InputError(
            f"data/{study} has no dataset yet. Add one with `archbook add {study} NAME PATH`, "
            "or give the path of any logs."
        )
    return [locate(path) for path in paths]
