"""`Dataset`: everything that was loaded for one comparison. It is what a study's `analyse` is given."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from archbook.common.choices import Decisions, SpecKeys
from archbook.data.files import Contents
from archbook.data.model import Run, Runs
from archbook.data.schema import Column, TableSchema
from archbook.data.spec import Claim, DatasetSpec

MAIN = "main"
"""The name of the table that every study has."""
SEARCH = "search"
"""The name of an optional table of the settings that were tried in tuning, which any study accepts."""
SEARCH_SCHEMA = TableSchema(
    (
        Column("variant", "label", required=True),
        Column("size", "label"),
        Column("loss", "number", required=True, aliases=("tuning_loss", "val_loss")),
    )
)
"""A row for each trial. Its settings are in further columns, of any name."""


@dataclass(frozen=True)
class InputFile:
    """A file that a dataset was read from."""

    path: str
    sha256: str


@dataclass(frozen=True)
class Dataset:
    """The user's logs, as tables under the study's column names and as runs, with their settings.

    Most studies need only `table`, `spec.baseline` and `label`; or `runs[MAIN]` for whole training curves.
    """

    study: str
    name: str | None
    """The name of its folder. None if it was loaded from files or from a DataFrame."""
    spec: DatasetSpec
    """The settings from dataset.yml and the flags, with whatever was guessed filled in."""
    tables: Mapping[str, pd.DataFrame]
    """Each table by name. Labels are categoricals of text, and numbers are floats."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """The user's name for each column of the main table."""
    notes: tuple[str, ...] = ()
    """Whole sentences on every row or run that was left out or changed."""
    inputs: tuple[InputFile, ...] = ()
    guesses: Mapping[str, Any] = field(default_factory=dict)
    """The settings that were guessed, as a dataset.yml would state them."""
    runs: Mapping[str, Runs] = field(default_factory=dict)
    """Each table as runs, with those that failed marked."""
    decisions: Decisions = field(default_factory=Decisions)
    """The choices that were made in loading, and the counts of the main table's rows."""
    reread: "Callable[[SpecKeys], Dataset] | None" = None
    """If a choice is open, this loads the same logs with more settings, to try another reading."""
    in_fractions: Collection[str] = ()
    """The kinds of claim whose numbers the user typed as fractions, though scores are shown in per cent."""
    contents: Contents | None = None
    """The logs that it was made from, for a book to store."""
    per_run: Callable[[Run, float], float] | None = None
    """The user's own score, as a function of a run and of the x up to which to read it."""

    @property
    def table(self) -> pd.DataFrame:
        """The main table."""
        return self.tables[MAIN]

    def label(self, name: str) -> str:
        """Return the name to show for a variant or a slice."""
        return self.spec.labels.get(name, name)

    @property
    def claims(self) -> list[Claim]:
        """The claims to judge, in the unit of the scores. With `--faster`, a target is no claim."""
        return [claim for claim in self._claims_in_points if claim.target is None or not self.spec.faster]

    @property
    def targets(self) -> list[float]:
        """The distinct values given with `--target`, in the unit of the scores."""
        targets = (claim.target for claim in self._claims_in_points if claim.target is not None)
        return list(dict.fromkeys(targets))

    @property
    def _claims_in_points(self) -> list[Claim]:
        return [claim.in_points() if claim.kind in self.in_fractions else claim for claim in self.spec.claims]
