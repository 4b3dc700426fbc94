"""Put stand-ins in a dataset's keys for the private values that were hidden in its logs."""

import re
from collections.abc import Mapping
from typing import TypeVar

from archbook.common.phrases import column_key
from archbook.data.filters import wildcard
from archbook.data.spec import DatasetSpec, TableSpec, as_list
from archbook.io.concealing import Concealer

_Spec = TypeVar("_Spec", bound=TableSpec)


def named_columns(spec: DatasetSpec) -> set[str]:
    """The files' columns that the keys map or derive from."""
    names: set[str] = set()
    for table in (spec, *spec.tables.values()):
        for source in table.columns.values():
            names.update(as_list(source))
        for formula in table.derive.values():
            names.update(re.findall(r"[\w./]+", formula))
    return names


def conceal_spec(spec: DatasetSpec, concealer: Concealer) -> DatasetSpec:
    """The keys with stand-ins, so that they name the same arms, slices and rows in the concealed logs."""

    def conceal(name: str | None) -> str | None:
        return concealer.label(name) if name else name

    claims = [
        claim.model_copy(update={"variant": conceal(claim.variant), "slice": conceal(claim.slice)})
        for claim in spec.claims
    ]
    keys = {
        "baseline": conceal(spec.baseline),
        "control": [conceal(name) for name in spec.control],
        "labels": {conceal(name): text for name, text in spec.labels.items()},
        "claims": claims,
        "tables": {name: _conceal_table(table, concealer) for name, table in spec.tables.items()},
    }
    return _conceal_table(spec, concealer).model_copy(update=keys)


def _conceal_table(spec: _Spec, concealer: Concealer) -> _Spec:
    where = dict(spec.where)
    for name, given in spec.where.items():
        source = spec.columns.get(name)
        stand_ins = concealer.shown[column_key(source if isinstance(source, str) else name)]
        concealed = []
        for condition in as_list(given):
            concealed += _conceal_condition(condition, stand_ins, concealer)
        if concealed != as_list(given):
            where[name] = concealed
    run_names = concealer.text(spec.run_names) if spec.run_names else spec.run_names
    return spec.model_copy(update={"where": where, "run_names": run_names})


def _conceal_condition(condition: str, stand_ins: Mapping[str, str], concealer: Concealer) -> list[str]:
    """A condition on values that are hidden becomes one on each of their stand-ins."""
    sign = "!=" if condition.startswith("!=") else ""
    value = condition.removeprefix(sign)
    pattern = wildcard(value.strip())
    meant = dict.fromkeys(shown for hidden, shown in stand_ins.items() if pattern.fullmatch(hidden))
    if not meant:
        return [sign + concealer.label(value)]
    if all(map(pattern.fullmatch, meant)):  # a wildcard that fits the stand-ins too
        return [condition]
    return [sign + shown for shown in meant]
