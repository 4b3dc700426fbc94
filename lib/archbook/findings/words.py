"""Numbers and intervals as they read in a sentence. Each function is also a filter of the templates."""

import math
from collections.abc import Iterable, Sequence

from archbook.stats.estimate import Estimate, Interval

Estimated = tuple[float | None, Sequence[float | None] | None, str | None, Iterable[float | None] | None]
"""A value, the ends of its interval, its unit, and the edges of any claim about it."""

_MOST_DIGITS = 8
_NEARLY_PER_CENT = 5
"""A gap in 100 ln L up to this size can be read as a percentage."""
_MOST_PADDING = 3
"""The most decimals that a row is padded by, to match the others of its list."""
_PLAIN_UNITS = {"% per e-fold": "% per 2.7× compute", "subject": "question subject"}


def decimals(value: float, interval: Interval | None = None, edges: Iterable[float | None] = ()) -> int:
    """How many decimals to show: two or three digits of the value, and two of the interval's half-width.

    There are more if the value or an end would round onto one of the `edges`, such as a margin.
    """
    finite = [end for end in (value, *(interval or ())) if math.isfinite(end)] or [0]
    value = finite[0]
    if interval and len(finite) < 3:  # an open interval is measured by its finite part
        interval = min(finite), max(finite)
    low, high = interval or (value, value)
    half = (high - low) / 2
    size = max(abs(value), half)
    if size < 1e-9:
        return 2
    leading = math.floor(math.log10(size))
    places = max(0, 2 - leading) if leading >= 0 else 1 - leading
    if half > size * 10.0**-_MOST_DIGITS:
        places = max(places, min(1 - math.floor(math.log10(half)), _MOST_DIGITS - 1 - leading))
    given_edges = [edge for edge in edges if edge is not None]
    off_edges = [end for end in (low, high) if all(abs(end - edge) > 1e-9 * size for edge in given_edges)]
    for more in range(places, places + 5):
        if all(round(end, more) not in given_edges for end in off_edges):
            return more
    return places


def decimals_apart(values: Iterable[float]) -> int:
    """One number of decimals for a column, which shows two digits of the distance across it."""
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    return decimals(max(finite, key=abs), (min(finite), max(finite)))


def shared_decimals(places: Sequence[int]) -> list[int]:
    """The decimals for a list whose rows need these: the most for all, unless their scales are far apart."""
    if places and max(places) - min(places) <= _MOST_PADDING:
        return [max(places)] * len(places)
    return list(places)


def number(value: float, places: int | None = None) -> str:
    """As in −1,234.5, with a real minus sign."""
    places = decimals(value) if places is None else places
    return f"{round(value, places) + 0.0:,.{places}f}".replace("-", "−").replace("inf", "∞")


known = math.isfinite


def plain(value: float) -> str:
    """A number that someone chose, such as a step or a margin, in full."""
    return f"{value:,.10g}".replace("-", "−")


def short(value: float) -> str:
    """As in 545M, 0.364 or 3.2e19."""
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if 0.9995 * size <= abs(value) < 999.5 * size:
            return f"{value / size:.3g}{suffix}"
    mantissa, _, exponent = f"{value:.3g}".partition("e")
    return (f"{mantissa}e{int(exponent)}" if exponent else mantissa).replace("-", "−")


def compute_unit(pflops_days: float) -> tuple[str, float]:
    """A unit that suits this much compute, and how many of it make a PFLOP/s-day."""
    if pflops_days >= 0.01:
        return "PFLOP/s-days", 1.0
    flops = 8.64e19
    for name, size in (("PFLOPs", 1e15), ("TFLOPs", 1e12), ("GFLOPs", 1e9)):
        if pflops_days * flops >= size:
            return name, flops / size
    return "FLOPs", flops


def unit_text(unit: str) -> str:
    return _PLAIN_UNITS.get(unit, unit)


def with_unit(text: str, unit: str | None) -> str:
    """As in 3.2%, 1.5× or 2 points."""
    if not unit:
        return text
    if text == "1" and unit == "points":
        return "1 point"
    unit = unit_text(unit)
    return f"{text}{unit}" if unit[0] in "%×" else f"{text} {unit}"


def amount(estimate: Estimate, unit: str | None, signed: bool = False) -> str:
    """As in 2.88 ± 1.13%. An interval that ± would misstate is left to `lopsided`."""
    interval = estimate.interval()
    places = decimals(estimate.value, interval)
    text = number(estimate.value if signed else abs(estimate.value), places)
    if interval and not is_lopsided(estimate):
        text += f" ± {number((interval[1] - interval[0]) / 2, places)}"
    return with_unit(text, unit)


def is_lopsided(estimate: Estimate) -> bool:
    """Whether the interval is too far from symmetric to be written with ±."""
    low, high = estimate.interval() or (estimate.value, estimate.value)
    return not math.isclose(estimate.value - low, high - estimate.value, rel_tol=0.01, abs_tol=1e-12)


def lopsided(estimate: Estimate) -> str:
    """The interval in brackets, if `amount` could not give it."""
    return _bounds(estimate, span(estimate.interval() or (0, 0))) if is_lopsided(estimate) else ""


def times(ratio: Estimate, of_what: str = "", fewest: int = 0) -> str:
    """As in `0.74 (95% interval 0.66 to 0.83)`."""
    interval = ratio.interval()
    places = max(fewest, decimals(ratio.value, interval, [1]))
    return number(ratio.value, places) + of_what + _bounds(ratio, span(interval or (0, 0), places=places))


def stated(estimate: Estimate, is_count: bool = False, name: str = "interval", unit: str = "") -> str:
    """As `times`, with decimals that suit the interval alone. A count is shortened, as in 545M."""
    low, high = estimate.interval() or (0, 0.02)
    places = min(4, max(2, 1 - math.floor(math.log10(max((high - low) / 2, 1e-9)))))
    value, *ends = (
        f"{short(x) if is_count else number(x, places)}{unit}" for x in (estimate.value, low, high)
    )
    return value + _bounds(estimate, " to ".join(ends), name)


def _bounds(estimate: Estimate, ends: str, name: str = "interval") -> str:
    """As in ` (95% interval 1 to 2)`; empty if the estimate has no interval."""
    return f" ({100 * estimate.level:g}% {name} {ends})" if estimate.interval() else ""


def as_a_ratio(gap: float) -> str:
    """A remark in brackets for a gap in logs that is too large to read as a percentage."""
    ratio = number(math.exp(min(gap / 100, 700)))
    return f" (on a log scale; it is {ratio} times as large)" if abs(gap) > _NEARLY_PER_CENT else ""


def percent(share: float, places: int = 0) -> str:
    return f"{share:.{places}%}"


def signed(percentage: float) -> str:
    """As in +1.2%."""
    return f"{percentage:+.1f}%".replace("-", "−")


def plural(axis: str) -> str:
    return "steps" if axis == "step" else axis


def model(params: float, tokens: float) -> str:
    return f"{short(params)} parameters and {short(tokens)} tokens"


def higher_or_lower(estimate: Estimate, unit: str | None) -> str:
    """As in `2.88 ± 1.13% higher`."""
    return f"{amount(estimate, unit)} {'lower' if estimate.value < 0 else 'higher'}"


def span(interval: Interval, unit: str | None = None, places: int | None = None) -> str:
    """As in 1.2 to 3.4%."""
    low, high = interval
    places = decimals((low + high) / 2, interval) if places is None else places
    ends = dict.fromkeys((number(low, places), number(high, places)))
    return with_unit(" to ".join(ends), unit)


def region(ends: Sequence[float | None], unit: str | None) -> str:
    """A claim's range, as in `−1 to 1%` or `above 0 points`."""
    low, high = (end if end is not None and math.isfinite(end) else None for end in ends)
    if low is not None and high is not None:
        return with_unit(f"{plain(low)} to {plain(high)}", unit)
    return f"{'above' if high is None else 'below'} {with_unit(plain(low or high or 0), unit)}"


def estimate_texts(
    value: float, ends: Sequence[float | None] | None, unit: str | None, edges: Iterable[float | None] | None
) -> tuple[str, str]:
    """An estimate and its interval, to the same decimals."""
    return estimate_column([(value, ends, unit, edges)])[0]


def estimate_column(rows: Sequence[Estimated]) -> list[tuple[str, str]]:
    """As `estimate_texts`, for a list. Rows in one unit share their decimals. One with no value is blank."""
    needed: dict[str | None, list[int]] = {}
    for value, ends, unit, edges in rows:
        low, high = ends or (None, None)
        if value is not None:
            interval = None if low is None or high is None else (low, high)
            needed.setdefault(unit, []).append(decimals(value, interval, edges or ()))
    places = {unit: shared_decimals(counts) for unit, counts in needed.items()}
    texts = []
    for value, ends, unit, _ in rows:
        if value is None:
            texts.append(("", ""))
        else:
            row_places = places[unit].pop(0)
            texts.append((with_unit(number(value, row_places), unit), _interval_text(ends, row_places)))
    return texts


def _interval_text(ends: Sequence[float | None] | None, places: int) -> str:
    low, high = ends or (None, None)
    if low is None:
        return "no interval" if high is None else f"up to {number(high, places)}"
    return f"{number(low, places)} or more" if high is None else span((low, high), places=places)


def compute(pflops_days: float, like: float) -> str:
    """An amount of compute, in the unit that suits `like`. That has a prefix, so the number takes none."""
    unit, per_day = compute_unit(like)
    rounded = float(f"{pflops_days * per_day:.3g}")
    if rounded >= 1e9:
        return with_unit(f"{rounded:.3g}".replace("e+0", "e").replace("+", ""), unit)
    return with_unit(short(rounded) if rounded < 1e3 else plain(rounded), unit)


def sentence(opening: str, rest: str) -> str:
    """Joins an optional opening to the rest, and capitalises the first letter, which must not be a name's."""
    text = f"{opening}, {rest}" if opening else rest
    return f"{text[0].upper()}{text[1:]}"


def tokens(count: int) -> str:
    """A context's length, in the powers of two that people quote: 32K or 1M."""
    for size, suffix in ((2**20, "M"), (2**10, "K")):
        if count >= size:
            return f"{count // size}{suffix}"
    return str(count)
