"""Numbers and lists as they read in a sentence."""

import math

from archbook.stats.estimate import Estimate, Interval


def decimals(value: float, interval: Interval | None = None) -> int:
    """Three significant digits at the most, and more decimals than two only where the number is small."""
    half = (interval[1] - interval[0]) / 2 if interval else 0
    size = max(abs(value), half)
    if size < 1e-9:
        return 2
    leading = math.floor(math.log10(size))
    return max(0, 2 - leading if leading >= 0 else 1 - leading)


def number(value: float, places: int | None = None) -> str:
    places = decimals(value) if places is None else places
    return f"{round(value, places) + 0.0:,.{places}f}".replace("-", "−")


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
    sizes = {"PFLOPs": 1e15, "TFLOPs": 1e12, "GFLOPs": 1e9}
    name = next((name for name, size in sizes.items() if pflops_days * flops >= size), "FLOPs")
    return name, flops / sizes.get(name, 1)


def with_unit(text: str, unit: str | None) -> str:
    if not unit:
        return text
    if text == "1" and unit == "points":
        return "1 point"
    return f"{text}{unit}" if unit[0] in "%×" else f"{text} {unit}"


def amount(estimate: Estimate, unit: str | None, *, signed: bool = False) -> str:
    """As in 2.88 ± 1.13%."""
    interval = estimate.interval()
    places = decimals(estimate.value, interval)
    text = number(estimate.value if signed else abs(estimate.value), places)
    if interval:
        text += f" ± {number((interval[1] - interval[0]) / 2, places)}"
    return with_unit(text, unit)


def higher_or_lower(estimate: Estimate, unit: str | None) -> str:
    """As in `2.88 ± 1.13% higher`."""
    return f"{amount(estimate, unit)} {'lower' if estimate.value < 0 else 'higher'}"


def span(interval: Interval, unit: str | None = None, places: int | None = None) -> str:
    low, high = interval
    places = decimals((low + high) / 2, interval) if places is None else places
    ends = dict.fromkeys((number(low, places), number(high, places)))
    return with_unit(" to ".join(ends), unit)


def sentence(opening: str, rest: str) -> str:
    """`rest` begins with a word of ours, never a name, so its first letter may change."""
    text = f"{opening}, {rest}" if opening else rest
    return f"{text[0].upper()}{text[1:]}"


def tokens(count: int) -> str:
    """A context's length, in the powers of two that people quote."""
    return f"{count >> 20}M" if count >= 1 << 20 else f"{count >> 10}K" if count >= 1 << 10 else str(count)
