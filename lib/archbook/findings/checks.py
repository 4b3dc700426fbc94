"""The audit's checks, and what becomes of each once a claim is judged."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from archbook.runs.spec import Audit
from archbook.stats.estimate import Estimate, Interval, Verdict

Status = Literal["passed", "warning", "accepted", "failed"]
"""From best to worst."""

Objection = Callable[[Estimate, Interval, Verdict], str | None]
"""Why that verdict on that region would be unfair, if it would."""


@dataclass(frozen=True)
class Check:
    """What the data show, before any claim is made."""

    name: Audit
    status: Status
    detail: str
    mend: str = ""
    """What to do if it fails."""
    objection: Objection | None = None


@dataclass(frozen=True)
class AuditEntry:
    name: Audit
    status: Status
    detail: str


def resolve(
    checks: Iterable[Check], accept: Mapping[Audit, str], judged: tuple[Estimate, Interval, Verdict] | None
) -> tuple[AuditEntry, ...]:
    entries = []
    for check in sorted(checks, key=lambda check: get_args(Audit).index(check.name)):
        objection = (
            check.objection(*judged) if check.objection and judged and judged[2] != "undecided" else None
        )
        if not objection and check.status != "failed":
            entries.append(AuditEntry(check.name, check.status, check.detail))
        elif reason := accept.get(check.name):
            detail = f"{objection or check.detail} The author accepts this: {reason.removesuffix('.')}."
            entries.append(AuditEntry(check.name, "accepted", detail))
        else:
            entries.append(
                AuditEntry(check.name, "failed", f"{objection or check.detail} {check.mend}".strip())
            )
    return tuple(entries)


def worst(audits: Iterable[Sequence[AuditEntry]]) -> tuple[AuditEntry, ...]:
    """For several findings at once: each name's worst entry, and of those the first."""
    entries = sorted(
        (entry for audit in audits for entry in audit), key=lambda e: -get_args(Status).index(e.status)
    )
    chosen = {entry.name: entry for entry in reversed(entries)}
    return tuple(chosen[name] for name in get_args(Audit) if name in chosen)


def with_status(audit: Sequence[AuditEntry], status: Status) -> list[AuditEntry]:
    return [entry for entry in audit if entry.status == status]
