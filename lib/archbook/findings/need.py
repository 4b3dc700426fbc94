"""What to run next, where a claim is undecided only for noise."""

from collections.abc import Sequence

from archbook.findings import words
from archbook.findings.types import Measurement, Need
from archbook.phrases import counted, listed
from archbook.runs import Dataset
from archbook.stats.estimate import Interval, verdict
from archbook.stats.power import MOST_GROWTH, POWER, units_to_settle

_HOPELESS = 10


def need_for(members: Sequence[Measurement], region: Interval, family: int) -> Need | None:
    """One slice outside the region settles a family; otherwise every slice must come inside."""
    open_ = [m for m in members if m.estimate and verdict(m.estimate.interval(family), region) == "undecided"]
    outside = [m for m in open_ if m.estimate and not region[0] <= m.estimate.value <= region[1]]
    power = POWER if outside else POWER ** (1 / max(1, len(open_)))
    plans = [_more(m, region, family, power) for m in outside or open_]
    possible = [plan for plan in plans if plan]
    if not possible or (not outside and len(possible) < len(plans)):
        return None
    if outside:
        more = min(possible, key=lambda plan: sum(plan.values()))
    else:
        more = {arm: max(plan[arm] for plan in possible) for arm in possible[0]}
    return Need(members[0].quantity.replicate, more, POWER)


def need_text(dataset: Dataset, members: Sequence[Measurement], need: Need | None) -> str:
    first, room = members[0], "A claim with more room, fixed in advance, would take fewer."
    if need is None:
        return (
            f"The estimate is so near the edge of the claim that over {MOST_GROWTH} times as many "
            f"{first.quantity.replicate}s would be needed. {room}"
        )
    noun = f"{'fresh' if first.untuned else 'more'} {words.unit_text(need.unit)}"
    wanted = {arm: count for arm, count in need.more.items() if count}
    if len(need.more) > 1 and len(set(need.more.values())) == 1:
        runs = f"{counted(max(wanted.values()), noun)} for each arm"
    else:
        runs = listed(
            f"{counted(n, noun)}{f' for {dataset.label(arm)}' if first.variant else ''}"
            for arm, n in wanted.items()
        )
    where = ", at the chosen settings and compared alone," if first.untuned else ""
    text = (
        f"{runs}{where} would settle it {need.power:.0%} of the time, if the estimate and its noise are true."
    )
    return f"{text} {room}" if sum(wanted.values()) > _HOPELESS * sum(_units(first).values()) else text


def _units(m: Measurement) -> dict[str, int]:
    return dict(m.units) or {m.variant or m.slice or "all": m.estimate.n if m.estimate else 0}


def _more(m: Measurement, region: Interval, family: int, power: float) -> dict[str, int] | None:
    estimate, units = m.untuned or m.estimate, _units(m)
    totals = units_to_settle(estimate, region, [*units.values()], family, power) if estimate else None
    if totals is None:
        return None
    arms = [*units] if m.units else [m.variant or "all"]
    had = [0 if m.untuned else count for count in units.values()]
    more = {arm: total - count for arm, total, count in zip(arms, totals, had, strict=False)}
    return more if any(more.values()) else dict.fromkeys(more, 1)
