"""What a `dataset.yml` may say. Field descriptions become the JSON Schema that editors show."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Evidence = Literal["measured", "extracted", "described", "simulated"]
Verdict = Literal["supported", "contradicted", "undecided"]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Claim(_Strict):
    """A region in which a quantity is said to lie. Give exactly one of margin, above and below."""

    kind: str = Field("gap", description="The kind of finding that the claim is about.")
    variant: str | None = Field(None, description="The variant; by default, each of them.")
    slice: str | None = Field(
        None, description="One slice; by default every slice, judged on simultaneous intervals."
    )
    margin: float | None = Field(None, gt=0, description="The quantity is within this distance of no effect.")
    above: float | None = Field(None, description="The quantity is above this value.")
    below: float | None = Field(None, description="The quantity is below this value.")
    primary: bool = Field(False, description="The dataset's one primary claim; by default, the first.")
    post_hoc: bool = Field(False, description="The claim or its margin was chosen after seeing the data.")
    expect: Verdict | None = Field(None, description="`archbook check` fails on any other verdict.")


class Source(_Strict):
    """Where the data came from."""

    text: str = Field(description="Who made the data, and how they were obtained.")
    url: str | None = None
    licence: str | None = None
    cite: list[str] = Field([], description="Keys in the book's bibliography.")


class Law(_Strict):
    """A published baseline: loss = (scale / params) ** exponent."""

    scale: float = Field(gt=0)
    exponent: float = Field(gt=0)


class TableSpec(_Strict):
    """How some files become one table."""

    files: list[str] = Field([], description="Paths or globs, relative to the dataset's folder.")
    columns: dict[str, str] = Field({}, description="Our column names, and theirs.")
    where: dict[str, str | list[str]] = Field({}, description="Keep only the rows with these values.")
    derive: dict[str, str] = Field({}, description="Columns worked out by arithmetic on other columns.")


class DatasetSpec(TableSpec):
    """One dataset, which becomes one page of the book."""

    format: Literal[1] = 1
    title: str
    evidence: Evidence
    baseline: str | None = Field(None, description="The variant that the others are compared with.")
    description: str | None = Field(None, description="What was run, in plain text.")
    scale: str | None = Field(None, description="How large the models and runs were, in one phrase.")
    caveats: list[str] = Field([], description="What a reader should know before trusting the page.")
    source: Source | None = None
    reproduce: str | None = Field(None, description="The command that made the files.")
    provenance: dict[str, Any] = Field({}, description="Settings, hardware and hashes, shown as given.")
    labels: dict[str, str] = Field({}, description="Names to show for variants and slices.")
    unit: str | None = Field(None, description="The score's unit: percent, fraction, or any other word.")
    higher_is_better: bool | None = Field(None, description="For scores; by default, true.")
    final_window: float | None = Field(
        None, gt=0, le=1, description="The last share of each run that is averaged into its result."
    )
    law: Law | None = None
    claims: list[Claim] = []
    tables: dict[str, TableSpec] = Field({}, description="Further tables that the study knows, by name.")
