"""The scores and curves that a result's main findings rest on, as DataFrames.

Such a frame may be compared again. So its `attrs` say what its scores are and what evidence they are, and a
column marks the rows of a comparison that failed the audit.
"""

import math
from typing import Any

import pandas as pd

from archbook.common.choices import SpecKeys, merge_keys
from archbook.data import MAIN, Dataset, DatasetSpec, TableSchema
from archbook.data.as_frame import with_plain_labels
from archbook.data.model import group_by
from archbook.findings.finding import Finding
from archbook.findings.result import Result
from archbook.judge.checks.inherited import FAILED_AUDIT
from archbook.judge.finals import arms_frame, scores_frame
from archbook.judge.model import Comparison
from archbook.judge.scores import at_last
from archbook.judge.seed_steps import DESIGN, design_of
from archbook.stats.estimate import verdict
from archbook.studies.shared_frames import compared_curves, main_comparisons

_HOW_TO_READ = "archbook"
"""The key of `attrs` under which a frame of scores says how to read them again."""
_EVIDENCE = "archbook_standing"
"""The key of `attrs` for the keys of dataset.yml that go wherever a frame's rows do."""


def scores(result: Result, table: str = MAIN) -> pd.DataFrame:
    """A row for each run and slice. See `Report.scores_frame`."""
    comparisons = main_comparisons(result, table)
    if table != MAIN:
        return _with_audit(scores_frame(comparisons, has_axis=True), result, comparisons)
    runs = result.dataset.runs[MAIN]
    if comparisons:
        frame = scores_frame(comparisons, has_axis=bool(runs.axis))
    else:
        frame = arms_frame([(None, at_last(runs.runs))], has_axis=bool(runs.axis))
    if frame["seed"].notna().any():  # as in `runs.frame`, so that one query suits both
        frame["seed"] = with_plain_labels(frame[["seed"]])["seed"]
    frame.attrs[_HOW_TO_READ] = _how_to_read(frame, result.dataset)
    frame.attrs[DESIGN] = design_of(result.dataset)
    return _with_audit(frame, result, comparisons)


def _how_to_read(frame: pd.DataFrame, dataset: Dataset) -> dict[str, Any]:
    """Keys of dataset.yml. Those under `scale` hold only while the `scores` are unchanged."""
    spec, metric = dataset.spec, dataset.runs[MAIN].metric
    keys: dict[str, Any] = {"baseline": spec.baseline, "labels": spec.labels}
    if spec.pair or frame["size"].notna().any():
        keys["pair"] = spec.pair or "size"
    scale: dict[str, Any] = {"unit": metric.unit}
    if metric.direction != "unknown":
        scale["higher_is_better"] = metric.higher_is_better
    return {"keys": keys, "scale": scale, "scores": frame["score"].dropna().tolist()}


def settings_of_scores(frame: pd.DataFrame, schema: TableSchema, given: SpecKeys) -> dict[str, Any]:
    """The keys of dataset.yml for a frame that is loaded: those `given`, over those that its `attrs` hold."""
    how_to_read, given = frame.attrs.get(_HOW_TO_READ), {**frame.attrs.get(_EVIDENCE, {}), **given}
    if not how_to_read or not schema.scored or "score" not in frame:
        return dict(given)
    keys = dict(how_to_read["keys"])
    are_same_scores = set(frame["score"].dropna()) <= set(how_to_read["scores"])
    if are_same_scores and schema.value not in given.get("columns", {}):
        keys |= how_to_read["scale"]
    if keys.get("pair") not in frame:
        keys.pop("pair", None)
    if keys["baseline"] not in set(frame.get("variant", ())):
        del keys["baseline"]
    columns = {schema.value: "score", "benchmark": "slice", "step": "at"}
    keys["columns"] = {
        role: name for role, name in columns.items() if name in frame and frame[name].notna().any()
    }
    return merge_keys({key: value for key, value in keys.items() if value is not None}, given)


def curves(result: Result, table: str = MAIN) -> pd.DataFrame:
    """A row for each point of the runs that were compared. See `Report.curves_frame`."""
    return _with_audit(compared_curves(result, table), result, main_comparisons(result, table))


def with_standing(frame: pd.DataFrame, spec: DatasetSpec) -> pd.DataFrame:
    """Note in the frame's `attrs` what kind of evidence it is, and what any query left out."""
    frame.attrs[_EVIDENCE] = {"evidence": spec.evidence}
    if spec.caution:
        frame.attrs[_EVIDENCE]["caution"] = spec.caution
    return frame


def _with_audit(frame: pd.DataFrame, result: Result, comparisons: list[Comparison]) -> pd.DataFrame:
    """Mark the rows of each unfair comparison, since a frame cannot hold all that the audit saw."""
    marks = pd.Series(None, index=frame.index, dtype=object)
    by_variant = group_by(result.findings, lambda finding: finding.variant)
    for comparison in comparisons:
        audits = _audits_against(result, comparison, by_variant.get(comparison.variant, []))
        if audits:
            rows = frame["variant"] == comparison.variant
            if "slice" in frame and (frame["slice"] == comparison.slice).any():
                rows &= frame["slice"] == comparison.slice
            marks[rows] = " ".join(dict.fromkeys(audits))
    if marks.notna().any():
        frame[FAILED_AUDIT] = marks
    return with_standing(frame, result.dataset.spec)


def _audits_against(result: Result, comparison: Comparison, of_variant: list[Finding]) -> list[str]:
    """The audits that doubt its lead or a claim about it, or that would doubt a margin, were one claimed."""
    audits: list[str] = []
    its_findings = []
    for finding in of_variant:
        if (finding.kind, finding.slice) == (comparison.quantity.kind, comparison.slice):
            its_findings.append(finding)
            audits += finding._unfair
        elif finding.claim and finding.slice in (None, comparison.slice):
            audits += finding._unfair
    audits += [entry.name for finding in its_findings for entry in finding.with_status("accepted")]
    if its_findings:
        audits += _audits_against_a_margin(result, comparison, its_findings[0])
    return audits


def _audits_against_a_margin(result: Result, comparison: Comparison, finding: Finding) -> list[str]:
    audits = []
    if verdict(comparison.interval(), (comparison.quantity.no_effect, math.inf)) == "undecided":
        audits += [check.name for check in result.failures_of_a_margin(finding)]
    # No other reading of the logs can be tried on the frame, so none may matter even to a close margin.
    if any(choice.footing == "open" for choice in comparison.choices(result.dataset)):
        audits += [
            check.name for check in result.failures_of_a_margin(finding, room=1.01) if "choice" in check.facts
        ]
    return audits
