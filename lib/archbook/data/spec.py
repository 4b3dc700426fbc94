"""What a `dataset.yml` may say. Each field's docstring goes into the JSON Schema that editors show."""

import math
from collections.abc import Collection
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    WithJsonSchema,
    model_validator,
)

from archbook.common.choices import READINGS, SpecKeys, merge_keys
from archbook.common.phrases import nearest
from archbook.io.numbers import parse_numbers

FORMAT = 1
SEED_DESIGNS = (
    "pair",
    "shared_noise",
    "tune",
    "tune_within",
    "trials",
    "separate_runs",
    "normalize",
    "faster",
    "up_to",
    "along",
)
"""The keys of the designs that compare seeds."""
DESIGNS = *SEED_DESIGNS, "finished", "predict", "best_for"
"""The keys of all the designs. A study refuses those that it does not list."""
_BOUNDED_FORMS = "margin", "above", "below", "no_worse", "target"
"""The forms of a claim that take a number."""

Evidence = Literal["measured", "extracted", "described", "simulated"]
Verdict = Literal["supported", "contradicted", "undecided"]
Audit = Literal[
    "budget",
    "failures",
    "replicates",
    "resolution",
    "trend",
    "settings",
    "control",
    "tuning",
    "direction",
    "reading",
    "looks",
    "scale",
    "law",
]

# archbook reads names as typed, but an editor's parser takes `no` and `1.10` for other types.
Name = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Texts = Annotated[
    list[str],
    BeforeValidator(lambda value: [value] if isinstance(value, str | int | float) else value),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": "string"}}),
]


def as_list(given: str | list[str]) -> list[str]:
    """For a key that takes one text or several."""
    return [given] if isinstance(given, str) else given


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("an axis is [low, high], with low below high")
    return ends


def _one_or_two(given: list[str]) -> list[str]:
    columns = [name.strip() for text in given for name in text.split(",")]
    if len(columns) > 2 or len(set(columns)) < len(columns) or not all(columns):
        raise ValueError("along takes one column, or two different ones, as in length,depth")
    return columns


def _as_point(value: Any) -> Any:
    if value in ("end", "common", "best"):
        return value
    with suppress(TypeError, ValueError):
        if 0 <= float(value) < math.inf:
            return float(value)
    raise ValueError(f"at should be best, end, common or a step, not '{value}'")


def _known_readings(stated: dict[str, str]) -> dict[str, str]:
    for name, reading in stated.items():
        _require_known(name, READINGS)
        _require_known(reading, READINGS[name])
    return stated


def _require_known(word: str, known: Collection[str]) -> None:
    if word not in known:
        raise ValueError(f"choose: '{word}' is unknown. {nearest(word, known).removesuffix('.')}")


def as_count(value: Any) -> Any:
    """Read text such as 7B or 1.4T as a table's cell is read. Anything else is returned as it is."""
    if not isinstance(value, str):
        return value
    count = parse_numbers(pd.Series([value.strip()], dtype=object), ".")[0]
    return value if count is pd.NA else count


Count = Annotated[
    float, Field(ge=1, le=1e40), BeforeValidator(as_count), WithJsonSchema({"type": ["number", "string"]})
]
At = Annotated[Literal["end", "common", "best"] | float, BeforeValidator(_as_point)]
Range = Annotated[tuple[float, float], AfterValidator(_ascending)]


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


class Claim(_Strict):
    """A region in which a quantity is said to lie. Give exactly one of its six forms."""

    kind: str = "gap"
    """The kind of finding that the claim is about."""
    variant: Name | None = None
    """The variant; by default, each of them."""
    slice: Name | None = None
    """One slice; by default every slice, judged on simultaneous intervals."""
    margin: PositiveFloat | None = None
    """The quantity is within this distance of no effect."""
    above: float | None = None
    """The quantity is above this value."""
    below: float | None = None
    """The quantity is below this value."""
    better: bool = False
    """The variant is better, whichever way that is."""
    no_worse: PositiveFloat | None = None
    """The variant is not worse by more than this."""
    target: float | None = None
    """The variant's own mean is better than this."""
    level: float | None = Field(default=None, ge=0.5, lt=1)
    """The level for this kind of finding; by default, the dataset's."""
    primary: bool = False
    """The one primary claim; by default, the first."""
    post_hoc: bool = False
    """The claim or its margin was chosen after seeing the data."""
    expect: Verdict | None = None
    """`archbook check` fails on any other verdict."""

    @property
    def bounds(self) -> list[float]:
        """The claim's number, or nothing for `better`."""
        return [getattr(self, form) for form in _BOUNDED_FORMS if getattr(self, form) is not None]

    @property
    def is_of_better(self) -> bool:
        """Whether judging it needs the direction in which the score is better."""
        return self.better or self.no_worse is not None or self.target is not None

    def in_points(self) -> Self:
        """The claim with its number in percentage points, if that is a fraction between -1 and 1."""
        for form in _BOUNDED_FORMS:
            bound = getattr(self, form)
            if bound and abs(bound) <= 1:
                return self.model_copy(update={form: round(100 * bound, 10)})
        return self

    @model_validator(mode="before")
    @classmethod
    def _target_is_of_the_mean(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("target") is not None:
            return {"kind": "mean", **given}
        return given

    @model_validator(mode="after")
    def _has_one_region(self) -> Self:
        if len(self.bounds) + int(self.better) != 1:
            raise ValueError(
                "a claim needs exactly one of margin, above and below, or better, no_worse or target"
            )
        return self


class Source(_Strict):
    """Where the data came from."""

    text: str
    """Who made the data, and how they were obtained."""
    url: str | None = None
    """Where a reader can find them."""
    licence: str | None = None
    """The terms under which they may be used."""
    cite: Texts = []
    """Keys in the book's bibliography."""


class Law(_Strict):
    """A published baseline: loss = (scale / params) ** exponent."""

    scale: PositiveFloat
    """The parameter count at which the law's loss is 1."""
    exponent: PositiveFloat
    """How fast the loss falls, as a positive number."""
    error: float | None = Field(
        default=None,
        gt=0,
        description="How far a plain model may lie from the law: a standard deviation, in per cent of the "
        "loss. Without it there is no verdict.",
    )


class PlannedRun(_Strict):
    """A model that has not been trained."""

    params: Count
    """Its parameters, as in 7e9 or 7B."""
    tokens: Count
    """Its training tokens."""


class TableSpec(_Strict):
    """How some files become one table."""

    files: Texts = []
    """Files, folders or globs, relative to the dataset's folder."""
    pattern: str | None = None
    """For text logs: a regular expression whose named groups are columns."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where a file leaves it in doubt."""
    run_names: str | None = None
    """Columns taken from run names or folders, as in '{variant}-{size}-s{seed}'."""
    runs_table: str | None = None
    """A file with one row a run, whose columns are joined to the curves."""
    runs_key: Name | None = None
    """The column of the runs table that names the run."""
    columns: dict[str, Name | list[Name]] = Field(
        default={},
        description="Our column names, and theirs: a name; a label built as in '{model} x{loops}'; "
        "for the measured column, several names or a wildcard, one a slice; or '' for none.",
    )
    constants: dict[str, Name] = {}
    """Columns with one value in every row."""
    derive: dict[str, Name] = {}
    """Columns worked out by arithmetic on others."""
    where: dict[str, Name | list[Name]] = {}
    """Keep only rows with these values: 'c4', 'run-*', '19..21', '>=100', '!=debug'."""


class DatasetSpec(TableSpec):
    """One dataset, which becomes one page of the book."""

    format: Literal[1] = 1
    """The version of this file's format."""
    title: str = Field(min_length=1)
    """The page's title."""
    evidence: Evidence
    """One of measured, extracted (from a figure), described (rough readings) and simulated."""
    baseline: Name | None = None
    """The variant that the others are compared with."""
    description: str | None = None
    """What was run, in plain text."""
    scale: str | None = None
    """How large the models and runs were, in one phrase."""
    caution: str | None = None
    """A caveat so grave that it is shown wherever the verdict is."""
    caveats: Texts = []
    """What a reader should know before trusting the page."""
    source: Source | None = None
    """Where the data came from."""
    reproduce: str | None = None
    """The command that made the files."""
    provenance: dict[str, Any] = {}
    """Settings, hardware and hashes, shown as given."""
    labels: dict[str, Name] = {}
    """Names to show for variants, slices and axes."""
    axes: dict[str, Range] = {}
    """Fixed [low, high] of a chart's axis, by our column or by a panel's name."""
    unit: str | None = None
    """The score's unit: percent, fraction, or any other word."""
    higher_is_better: bool | None = None
    """For scores; by default from its name, or else from how training moves it."""
    final_window: float | None = Field(default=None, gt=0, le=1)
    """The last share of each run that is averaged into its result."""
    at: At | None = None
    """Where runs are read: their own ends, the last common point, their best, or a step."""
    hold: Texts = []
    """Settings that must be the same in both arms."""
    control: Texts = []
    """Slices in which the change should do nothing."""
    accept: dict[Audit, Annotated[str, Field(min_length=1)]] = {}
    """Failed entries of the audit to overrule, each with a reason for readers."""
    choose: Annotated[dict[str, Name], AfterValidator(_known_readings)] = {}
    """For a choice that the data leave open, the reading that is right."""
    law: Law | None = None
    """A published law that stands in for baseline runs."""
    level: float = Field(default=0.95, ge=0.5, lt=1)
    """The intervals' level; 0.98 is a one-sided test at p < 0.01."""
    pair: str | None = None
    """For an ablation: the column on which runs are matched."""
    along: Annotated[Texts, AfterValidator(_one_or_two)] = Field(
        default=[],
        description="The numeric column, such as the context's length, at each of whose values the arms are "
        "compared. A second gives a heat map.",
    )
    finished: bool = Field(
        default=False,
        description="For sparse or linear attention: each row is a finished model's score, with no step or "
        "compute. By default, where the files have neither.",
    )
    tune: Texts = []
    """For an ablation: the settings over which each arm was tuned."""
    shared_noise: bool = False
    """For an ablation: all arms are taken to be as noisy as those that have seeds."""
    tune_within: str | None = None
    """For an ablation: the column for each of whose values tuning starts anew."""
    trials: bool = False
    """For an ablation: each run is a draw of a random search."""
    separate_runs: bool = False
    """For an ablation: each task was trained apart, so its runs are its own."""
    normalize: str | None = None
    """For a suite: a file of each task's range, as benchmark, low and high."""
    faster: bool = False
    """For an ablation: a target is a finishing line, to which the arms race."""
    up_to: int | None = Field(default=None, ge=3, le=1000)
    """The most runs an arm. Intervals then hold at every look."""
    predict: list[PlannedRun] = []
    """For a scaling law: runs whose loss to predict."""
    best_for: list[Count] = []
    """For a scaling law: budgets, in FLOPs, for which to find the best size."""
    claims: list[Claim] = []
    """The claims to judge."""
    tables: dict[str, TableSpec] = {}
    """Further tables that the study knows, by name."""

    def with_keys(self, keys: SpecKeys) -> Self:
        """A copy with these keys, unchecked. A mapping, such as `columns`, adds to the one that is there."""
        return self.model_copy(update=merge_keys({key: getattr(self, key) for key in keys}, keys))

    @property
    def trains_tasks_apart(self) -> bool:
        return self.separate_runs or self.tune_within == "benchmark"

    def level_of(self, kind: str) -> float:
        """The level of the intervals of one kind of finding: its claims', or else the dataset's."""
        for claim in self.claims:
            if claim.kind == kind and claim.level:
                return claim.level
        return self.level

    @model_validator(mode="after")
    def _has_consistent_claims(self) -> Self:
        if any((claim.level or self.level) != self.level_of(claim.kind) for claim in self.claims):
            raise ValueError("claims of one kind must have one level")
        if sum(claim.primary for claim in self.claims) > 1:
            raise ValueError("only one claim can be primary")
        return self
