"""How long each of two arms trained, and whether one trained for longer."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from statistics import median

import numpy as np

from archbook.common.notes import Message
from archbook.data.model import Run, group_by
from archbook.data.runs import work
from archbook.data.runs.lengths import SAME_LENGTH
from archbook.judge.model import Favoured
from archbook.stats.regression import centred_line
from archbook.stats.seeds import mean, welch

Arms = Sequence[Sequence[Run]]
"""The variant's runs, and the baseline's."""
Amount = Callable[[Run], float]
"""Gives how much a run trained, in steps, tokens or the like."""
BySize = dict[str | None, float]

_BEYOND_SCATTER = 0.99
"""Where amounts scatter, the arms differ only with this confidence."""
_FAR_APART = 1.5
"""They also differ if every run of one has more than any of the other, and this many times on average."""
_UNPLANNED = 0.02
"""Final rows whose lengths scatter by this share in both arms were ended by a rule, and not by a plan."""
_TWIN = np.log(1.05)
"""Models whose log sizes are this close count as being of one size."""


class Lengths:
    """The lengths of two arms' runs, set against each other.

    Args:
        axis: What the runs' x counts, as the files call it.
        follows_law: Whether the gap is corrected for unequal compute.
    """

    def __init__(self, arms: Arms, axis: str | None, follows_law: bool = False) -> None:
        self.arms, self.axis, self.follows_law = arms, axis, follows_law
        self.runs = [*arms[0], *arms[1]]
        self.are_sized = any(run.size for run in self.runs)
        self.origin = 0 if self.are_sized else min((run.x[0] for run in self.runs), default=0)
        """The x from which a window's share is measured."""
        self.noun = axis if axis and "step" not in axis.lower() else "step"
        """What a sentence calls one unit of the axis."""
        self.usual_ends = [median(map(end, arm)) for arm in arms if arm]
        self.ratios = self._ratios(end) if axis and all(arms) else {}
        """The variant's length over the baseline's. Empty where there is nothing to compare."""
        self.longer = arm_with_more(self.ratios.values())
        self.equal_column = self._equal_column()
        """The column, tokens or step, in which the arms are equally long though their compute differs."""
        self.differ = self.longer != "neither" and not self.equal_column and not scatter_alike(arms, end)
        """Whether one arm trained for longer. Ends that scatter alike in both only add to the noise."""

    def saw_the_same_data(self) -> bool:
        """Whether a larger batch makes up for fewer steps."""
        counts_steps = work.work_kind(self.axis or "") == "steps"
        return counts_steps and self._are_equal_in(lambda run: run.end * (work.batch(run) or 0))

    def describe(self) -> Message | None:
        """A sentence on the two lengths."""
        if not self.ratios:
            return None
        if self.are_sized:
            shares = [100 * ratio for ratio in self.ratios.values()]
            return Message("lengths.sized", shares=(min(shares), max(shares)), noun=self.noun)
        return Message("lengths.plain", ends=self.usual_ends, noun=self.noun)

    def _equal_column(self) -> str | None:
        if self.follows_law and self.longer != "neither":
            for column in ("tokens", "step"):
                if column in self.runs[0].points and self._are_equal_in(partial(end, column=column)):
                    return column
        return None

    def _are_equal_in(self, amount: Amount) -> bool:
        ratios = self._ratios(amount)
        return bool(ratios) and not are_unequal(ratios.values())

    def _ratios(self, amount: Amount) -> BySize:
        """The variant's amount over the baseline's at each size; or under None, at all sizes."""
        if not all(amount(run) > 0 for run in self.runs):
            return {}
        matched = ratios_by_size(self.arms, amount)
        has_params = all("params" in run.points and run.points["params"][-1] > 0 for run in self.runs)
        if (self.follows_law and matched) or not has_params:
            return matched
        # Training may grow with either count of parameters, and the arms need share no size.
        counts = [count for count in ("params", "params_unrolled") if count in self.runs[0].points]
        return {None: _nearest_to_one(ratio_at_equal_size(self.arms, count, amount) for count in counts)}


def end(run: Run, column: str | None = None) -> float:
    """Where a run ends: in one of its columns, or else in its x."""
    return run.at(column, run.end) if column else run.end


def by_size(runs: Sequence[Run], summarise: Callable[..., float], amount: Amount = end) -> BySize:
    """At each size, a summary such as the median of the runs' amounts."""
    sizes = group_by(runs, lambda run: run.size)
    return {size: summarise(map(amount, seeds)) for size, seeds in sizes.items()}


def ratios_by_size(arms: Arms, amount: Amount) -> BySize:
    """At each size that both arms have, the variant's median amount over the baseline's."""
    variant, baseline = (by_size(arm, median, amount) for arm in arms)
    return {size: variant[size] / baseline[size] for size in variant if size in baseline}


def ratio_at_equal_size(arms: Arms, count: str, amount: Amount) -> float:
    """The variant's amount over what the baseline would have with as many parameters, counted by `count`.

    The baseline's is read off its line in log-log, or from a model of the same size: whichever is nearer.
    """
    variant, baseline = arms
    sizes, amounts = np.log([(end(run, count), amount(run)) for run in variant]).T
    baseline_sizes, baseline_amounts = np.log([(end(run, "params"), amount(run)) for run in baseline]).T
    line = centred_line(baseline_sizes, baseline_amounts)
    slope = line.coefficients[1] if line else 0
    on_the_line = baseline_amounts.mean() + slope * (sizes - baseline_sizes.mean())

    distances = np.abs(sizes[:, None] - baseline_sizes)
    of_twins = np.where(
        distances.min(axis=1) < _TWIN, baseline_amounts[distances.argmin(axis=1)], on_the_line
    )
    logs = [np.median(amounts - expected) for expected in (on_the_line, of_twins)]
    return _nearest_to_one(np.exp(np.nan_to_num(logs, nan=np.inf)))


def scatter_alike(arms: Arms, amount: Amount) -> bool:
    """Whether the amounts vary from run to run, by enough to explain what lies between the arms."""
    variant_runs, baseline_runs = arms
    usual = by_size(baseline_runs, median, amount)
    if any(run.size not in usual for run in variant_runs):
        return False
    variant, baseline = (np.log([amount(run) / usual[run.size] for run in arm]) for arm in arms)
    if not np.ptp(variant) > 0:
        return False
    if np.ptp(baseline) > 0:
        gap = welch(variant, baseline)
    elif len(usual) > 2 and all(run.has_only_design_labels for run in variant_runs):
        gap = mean(variant, "t on the pairs")  # with one run a pair, the baseline is its own median
    else:
        return False

    are_rows = all(len(run.x) == 1 or not run.points for arm in arms for run in arm)  # or averages of rows
    if abs(gap.value) > np.log(_FAR_APART):
        if variant.min() > baseline.max() or baseline.min() > variant.max():
            return False
    elif are_rows and min(variant.std(), baseline.std()) > _UNPLANNED:
        return True
    low, high = gap.at(_BEYOND_SCATTER) or (0, 0)
    return low < 0 < high


def are_unequal(ratios: Iterable[float]) -> bool:
    return arm_with_more(ratios) != "neither"


def arm_with_more(ratios: Iterable[float]) -> Favoured:
    """Which arm has more, given the variant's amounts over the baseline's; "either" if that varies."""
    ratios = list(ratios)
    has_more = any(ratio > 1 / SAME_LENGTH for ratio in ratios)
    has_less = any(ratio < SAME_LENGTH for ratio in ratios)
    if has_more:
        return "either" if has_less else "variant"
    return "baseline" if has_less else "neither"


def _nearest_to_one(ratios: Iterable[float]) -> float:
    return float(min(ratios, key=lambda ratio: abs(np.log(ratio))))
