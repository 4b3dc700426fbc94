"""What every study returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from archbook.analysis.audit import with_controls
from archbook.analysis.extensions import as_described, with_plain_audit
from archbook.errors import InputError
from archbook.findings.claims import judge
from archbook.findings.types import Finding, Measurement
from archbook.runs import Claim, Dataset


@dataclass(frozen=True, kw_only=True)
class Result:
    """A study's measurements. Studies add the tables that their charts draw."""

    dataset: Dataset
    measurements: Sequence[Measurement]
    """The first kind is the study's main one."""
    notes: Sequence[str] = ()
    """Whole sentences on every run or row that the study left out."""
    overview: str | None = None
    """One sentence on all the data, which heads the page where no single finding can."""
    remarks: Sequence[str] = ()
    """Sentences that belong in the answer, beside the primary claim."""
    default_claims: Sequence[Claim] = ()
    """Judged when the dataset makes no claim of its own."""

    @property
    def claims(self) -> Sequence[Claim]:
        return self.dataset.spec.claims or self.default_claims

    @cached_property
    def findings(self) -> list[Finding]:
        dataset = self.dataset
        finish = as_described if dataset.spec.evidence == "described" else with_plain_audit
        measurements = with_controls(
            dataset, [finish(dataset, _at_its_level(dataset, m)) for m in self.measurements]
        )
        return judge(dataset, measurements, self.claims)

    @property
    def main_findings(self) -> list[Finding]:
        return self.of_kind(self.measurements[0].quantity.kind)

    def of_kind(self, kind: str) -> list[Finding]:
        """One finding for each measurement of a kind, however many claims there are about it."""
        chosen: dict[tuple[str | None, str | None], Finding] = {}
        for finding in self.findings:
            key = finding.variant, finding.slice
            if finding.kind == kind and (key not in chosen or finding.role == "primary"):
                chosen[key] = finding
        return list(chosen.values())

    def opening_slice(self, kind: str) -> str | None:
        """The slice that a page opens on: the primary claim's, or else the first."""
        findings = self.of_kind(kind)
        return next((f for f in findings if f.role == "primary"), findings[0]).slice


def _at_its_level(dataset: Dataset, measurement: Measurement) -> Measurement:
    level = dataset.spec.level_of(measurement.quantity.kind)
    return replace(measurement, estimate=measurement.estimate and replace(measurement.estimate, level=level))


def baseline_and_variants(dataset: Dataset, table: str = "main") -> tuple[str, list[str]]:
    names = [str(name) for name in dataset.tables[table]["variant"].cat.categories]
    baseline = dataset.spec.baseline or ""
    if baseline not in names and not (dataset.spec.law and dataset.study == "parameter-reuse"):
        raise InputError(
            f"the {table} table has no rows of the baseline, '{baseline}'. It has: {', '.join(names)}."
        )
    variants = [name for name in names if name != baseline]
    if not variants:
        raise InputError(f"the {table} table holds only the baseline, '{baseline}'. Add a variant's runs.")
    return baseline, variants
