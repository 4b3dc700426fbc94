"""Adapt a study's schema to the design that the keys ask for: an axis, a pairing, a tuning or a race."""

from dataclasses import replace

from archbook.common.errors import InputError
from archbook.data.common_columns import SCORE, SEED, VARIANT
from archbook.data.schema import Column, TableSchema
from archbook.data.spec import DatasetSpec
from archbook.data.text import how_to_set

_FINISHED_SCORES = TableSchema(
    (
        VARIANT,
        SCORE,
        Column("step", "number", aliases=("checkpoint_step",)),
        replace(SEED, aliases=(*SEED.aliases, "repeat", "replicate")),
        Column("benchmark", "label", aliases=("task", "game", "env")),
        Column("n_problems", "number"),
    ),
    value="score",
    curve=("variant", "benchmark", "seed"),
    progress="step",
    scored=True,
)
"""With `along` or `finished`, a study of training runs reads this in place of its own table."""


def adapt_to_design(schema: TableSchema, spec: DatasetSpec) -> tuple[TableSchema, DatasetSpec]:
    """The schema that the design reads, and the keys under that schema's column names."""
    if (spec.along or spec.finished) and not schema.problems:
        new_names = {schema.value: "score", "slice": "benchmark"}
        renamed = {}
        for key in ("columns", "derive", "constants"):
            renamed[key] = {new_names.get(name, name): value for name, value in getattr(spec, key).items()}
        schema, spec = _FINISHED_SCORES, spec.model_copy(update=renamed)
    if spec.pair and schema.paired:
        allowed, schema = schema.paired
        if spec.pair != allowed:
            raise InputError(
                f"This study cannot pair runs on '{spec.pair}', but only on '{allowed}'. Leave out the "
                f"pairing, use the study ablation, or pair on {allowed} and add "
                f"{how_to_set('columns', spec.pair, allowed)}."
            )

    columns = schema.by_name
    if spec.faster and "cost" in columns:  # a race is in steps, unless a cost is asked for
        columns["cost"] = replace(columns["cost"], aliases=())
    for name in spec.along:
        if name == spec.pair or name in columns:
            raise InputError(
                f"along: '{name}' has another use, and cannot be the axis too. "
                f"Copy it under a name of its own, as with --along x and {how_to_set('columns', name, 'x')}."
            )
        columns[name] = Column(name, "label", is_axis=True)
    names = design_columns(spec)
    for name in names:
        pairs_seeds = name == spec.pair == "seed"
        if names.count(name) > 1 or (name in columns and not pairs_seeds):
            raise InputError(
                f"Runs cannot be paired on or tuned over '{name}', which has another use. To use its column "
                f"so, name it as the files do, and free it with {how_to_set('columns', '', name)}."
            )
        columns.setdefault(name, Column(name, "label"))
    added = [name for name in columns if name not in schema.by_name]
    return replace(schema, columns=tuple(columns.values()), curve=(*schema.curve, *added)), spec


def design_columns(spec: DatasetSpec) -> list[str]:
    """The columns that runs are paired on or tuned over."""
    names = [spec.pair, *spec.tune]
    if spec.tune_within not in (spec.pair, "benchmark"):
        names.append(spec.tune_within)
    return [name for name in names if name]
