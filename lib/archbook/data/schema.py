"""How a study describes the table that it needs. The loader then finds those columns in the user's logs."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Column:
    """One column of a study's table.

    Example:
        >>> loss = Column("loss", "number", required=True, aliases=("val_loss", "eval_loss"))
    """

    name: str
    """The study's name for it. The user maps a column to it with `--map NAME=THEIRS`."""
    kind: Literal["label", "number"]
    """A label is kept as text, exactly as typed. A number becomes a float."""
    required: bool = False
    """Whether it is an error for the logs to lack it."""
    aliases: tuple[str, ...] = ()
    """Other names under which people commonly log it."""
    formulas: tuple[str, ...] = ()
    """Ways to work it out from the study's other columns, tried in order if the logs lack it."""
    is_axis: bool = False
    """Whether the user named it with `--along`. An arm may then leave it blank."""


@dataclass(frozen=True)
class TableSchema:
    """The columns of one of a study's tables, and how its rows form runs.

    Only `columns` is needed. With `value`, `curve` and `progress` too, the rows are assembled into training
    curves, and the audit can see runs that failed or differ in length. Without them each row is one run.

    Example:
        >>> schema = TableSchema(
        ...     (Column("variant", "label"), Column("seed", "label"), Column("step", "number"),
        ...      Column("loss", "number")),
        ...     value="loss", curve=("variant", "seed"), progress="step",
        ... )
    """

    columns: tuple[Column, ...]
    value: str | None = None
    """The measured column. A row in which it is blank is left out; NaN and infinity are kept."""
    curve: tuple[str, ...] = ()
    """The columns that tell one run's rows from another's. The logs need not have all of them."""
    progress: str | None = None
    """The column that grows as a run trains, such as `step`. If it is in `curve` too, each row is a finished
    run, unless the rows are plainly whole logs."""
    scored: bool = False
    """Whether the value may be any score. Its direction and unit are then guessed."""
    problems: bool = False
    """Whether a row is a finished model's score on one problem or benchmark, and not a point on a curve."""
    baseline_optional: bool = False
    """Whether the study can analyse one variant alone."""
    paired: "tuple[str, TableSchema] | None" = None
    """If the study allows `--pair` on one column only: that column, and the schema to use in that case."""
    sweeps: bool = False
    """Whether a `budget` column may make the table an IsoFLOP sweep."""
    grids: bool = False
    """Whether rows that differ only in `progress` may be separate finished models, and not one curve."""
    may_be_finished: bool = False
    """Whether a table with no `progress` column is read as the scores of finished models."""

    @property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @property
    def score(self) -> str | None:
        """The measured column, if it is a score whose direction and unit have to be worked out."""
        return self.value if self.scored or self.value == "accuracy" else None

    @property
    def measured(self) -> str | None:
        """The measured column: `value`, or else the only column of numbers."""
        numbers = [column.name for column in self.columns if column.kind == "number"]
        if not self.value and len(numbers) == 1:
            return numbers[0]
        return self.value
