"""Whether two models were given the same test."""

import math
from collections.abc import Sequence

import numpy as np

from archbook.findings import words
from archbook.findings.checks import Check
from archbook.phrases import counted, listed
from archbook.runs import MAIN, Dataset
from archbook.runs.model import Setting, group_by
from archbook.runs.settings import is_bookkeeping
from archbook.runs.wording import words as words_in
from archbook.stats import problems
from archbook.stats.estimate import Estimate, Interval, Verdict, verdict
from archbook.stats.rounding import rounding_unit
from archbook.studies.benchmarks.arms import Arm, Pair

_OF_THE_MODEL = {"model", "name", "params", "parameters", "size", "revision", "checkpoint", "step", "family"}
_OF_THE_MODEL |= {"folder", "file", "path", "run", "date", "time", "evaluated"}
_BEYOND_CHANCE = 0.998
_FEW_CLUSTERS, _MANY_VALUES, _MOST_PROBLEMS = 10, 10, 5e6


def checks(dataset: Dataset, pairs: Sequence[Pair], estimate: Estimate) -> list[Check]:
    """Of the gap on one benchmark, or of its average over several."""
    found = (
        _check_missing(dataset, pairs),
        _check_replicates(dataset, pairs),
        _check_resolution(dataset, pairs, estimate),
        _check_settings(dataset, pairs),
    )
    return [check for check in found if check]


def _on(dataset: Dataset, pairs: Sequence[Pair]) -> str:
    names = listed((dataset.label(pair.ours.benchmark) for pair in pairs if pair.ours.benchmark), 4)
    return names and f" on {names}"


def _check_missing(dataset: Dataset, pairs: Sequence[Pair]) -> Check | None:
    """Problems that only one model has are left out, which is fair unless it was the hard ones that went."""
    paired = [pair for pair in pairs if pair.shared]
    if not paired:
        return None
    said, shifts = [], {}
    for side in (0, 1):
        arms = [((pair.ours, pair.theirs)[side], (pair.ours, pair.theirs)[1 - side]) for pair in paired]
        lacking = sum(
            other.count - len(pair.shared[0])
            for pair, (_, other) in zip(paired, arms, strict=True)
            if pair.shared
        )
        name, unscored = dataset.label(arms[0][0].variant), sum(arm.unscored for arm, _ in arms)
        if lacking:
            said.append(f"{name} has no score for {counted(int(lacking), 'problem')} that the other has")
        elif unscored:
            said.append(f"{name} has {counted(unscored, 'sample')} with no finite score")
        shifts[name] = sum(_shift_at_worst(dataset, pair, side) for pair in paired) / len(pairs)
    if not said:
        return Check("failures", "passed", "Both models have a score for every problem.")
    shared = sum(len(pair.shared[0]) for pair in paired if pair.shared)
    detail = f"{listed(said)}. The gap is on the {shared:,} that they share."

    def objection(estimate: Estimate, region: Interval, outcome: Verdict) -> str | None:
        low, high = estimate.interval() or (-math.inf, math.inf)
        for name, shift in shifts.items():
            if shift and verdict((low + shift, high + shift), region) != outcome:
                return f"{detail} Those that {name} lacks may be the hard ones, and could change the verdict."
        return None

    return Check(
        "failures", "warning", detail, "Score every problem, counting no answer as wrong.", objection
    )


def _shift_at_worst(dataset: Dataset, pair: Pair, side: int) -> float:
    """What the gap would gain if one side got the worst score on what it lacks; 0 if that looks random."""
    arm, other = (pair.ours, pair.theirs)[:: 1 - 2 * side]
    if not pair.shared or arm.values is None or other.values is None:
        return 0
    kept, lost = other.values[pair.shared[1 - side]], np.delete(other.values, pair.shared[1 - side])
    if not len(lost) or not (arm.unscored or _differ(other, kept, lost)):
        return 0
    both = np.concatenate([arm.values, other.values])
    worst = both.min() if dataset.spec.higher_is_better else both.max()
    gaps = (worst - lost) * (1 - 2 * side)
    return float((gaps - pair.gap.value).sum() / len(other.values))


def _differ(arm: Arm, kept: np.ndarray, lost: np.ndarray) -> bool:
    scores = (problems.score_of(own, arm.whole, partial=arm.partial) for own in (kept, lost))
    gap = problems.independent(*scores).estimate("")
    interval = gap.bounds(_BEYOND_CHANCE) if gap.bounds else None
    return interval is not None and not interval[0] <= 0 <= interval[1]


def _check_replicates(dataset: Dataset, pairs: Sequence[Pair]) -> Check | None:
    if not (values := {pair: pair.values for pair in pairs if pair.values}):
        return None
    telling = [pair for pair, own in values.items() if np.count_nonzero(np.diff(own[0])) >= 2 * _MANY_VALUES]
    alike = group_by(telling, lambda pair: np.concatenate(values[pair]).tobytes()).values()
    if copies := next((found for found in alike if found[1:]), None):
        detail = f"Both models have the same scores, problem by problem,{_on(dataset, copies)}."
        return Check("replicates", "failed", detail, "If one is a copy, leave it out with --where.")
    if all(np.array_equal(*own) for own in values.values()):
        detail = f"The two models have the very same score on every problem{_on(dataset, [*values])}."
        is_fine_grained = any(len(np.unique(own[0])) > 2 * _MANY_VALUES for own in values.values())
        mend = "Check that one file is not a copy of the other."
        return (
            Check("replicates", "failed", detail, mend)
            if is_fine_grained
            else Check("replicates", "warning", f"{detail} {mend}")
        )
    if few := [pair for pair in values if pair.clusters is not None and pair.gap.df + 1 < _FEW_CLUSTERS]:
        detail = (
            f"Allowing for their sizes, there are fewer than {_FEW_CLUSTERS} clusters{_on(dataset, few)}."
        )
        return Check("replicates", "warning", detail)
    return Check("replicates", "passed", "No model's or benchmark's scores are a copy of another's.")


def _check_resolution(dataset: Dataset, pairs: Sequence[Pair], estimate: Estimate) -> Check | None:
    if (interval := estimate.interval()) is None:
        return None
    arms = [arm for pair in pairs for arm in (pair.ours, pair.theirs) if arm.values is None]
    whole = pairs[0].ours.whole
    for arm in arms if whole else ():
        implied = problems.problems_behind(arm.score, whole or 0, arm.stderr)
        if implied > _MOST_PROBLEMS or implied > 3000 * arm.n_problems or arm.stderr > (whole or 0) / 2:
            stderr, score = map(words.short, (arm.stderr, arm.score))
            detail = f"A standard error of {stderr} does not fit a score of {score}."
            return Check(
                "resolution", "failed", detail, "Give both in one unit, as with --derive 'stderr=100*stderr'."
            )
    grain = rounding_unit(np.array([arm.score for arm in arms])) if arms else 0
    is_coarse = interval[1] - interval[0] <= grain
    rounded = f"The interval is no wider than the rounding of the scores, {words.short(grain)}."

    def objection(_: Estimate, region: Interval, outcome: Verdict) -> str | None:
        if whole and region[0] <= -whole and whole <= region[1] and math.isfinite(region[1] - region[0]):
            mend = " For a margin in points, give --unit fraction." if whole == 1 else ""
            return f"Scores lie within 0 to {whole}, so no gap could pass this margin.{mend}"
        widened = interval[0] - grain, interval[1] + grain
        return f"{rounded} Give more digits." if is_coarse and verdict(widened, region) != outcome else None

    detail = rounded if is_coarse else "The scores have enough digits for this interval."
    return Check("resolution", "warning" if is_coarse else "passed", detail, objection=objection)


def _check_settings(dataset: Dataset, pairs: Sequence[Pair]) -> Check | None:
    if apart := [
        p for p in pairs if p.ours.items is not None and p.theirs.items is not None and not p.shared
    ]:
        mend = "Give a problem one id in all the files, and evaluate both models on one version of the data."
        return Check("settings", "failed", f"The models share no problem{_on(dataset, apart)}.", mend)
    hold = dataset.spec.hold
    known: dict[str, None] = {}
    differences: dict[str, str] = {}
    for pair in pairs:
        ours, theirs = (_settings(dataset, arm) for arm in (pair.ours, pair.theirs))
        known |= dict.fromkeys(name for name in ours if name in theirs)
        for name in (name for name in ours if theirs.get(name, ours[name]) != ours[name]):
            differences.setdefault(
                name, f"{name} ({_shown(ours[name])} against the baseline's {_shown(theirs[name])})"
            )
    if reworded := sum(map(_reworded, pairs)):
        differences["prompt_hash"] = f"the prompts of {counted(reworded, 'problem')}"
    if "prompt_hash" in dataset.table:
        known["prompt_hash"] = None
    if held := [said for name, said in differences.items() if name in hold]:
        mend = "Evaluate both models in the same way."
        return Check("settings", "failed", f"A setting that was to be held differs: {listed(held)}.", mend)
    remarks = (
        [f"The models were evaluated differently: {listed(differences.values(), 6)}."] if differences else []
    )
    if unknown := [name for name in hold if name not in known]:
        remarks.append(f"One model does not record {listed(unknown)}, which was to be held.")
    if remarks:
        return Check("settings", "warning", " ".join(remarks))
    return Check("settings", "passed", f"The evaluations agree in {listed(known, 6)}.") if known else None


def _settings(dataset: Dataset, arm: Arm) -> dict[str, Setting]:
    """Not what describes the model, which is meant to differ, nor a further metric beside a lone score."""
    (run,) = dataset.runs[MAIN].arm(arm.variant, arm.benchmark)
    found = {
        name: value
        for name, value in run.settings.items()
        if name in dataset.spec.hold
        or not (is_bookkeeping(name) or _OF_THE_MODEL & set(words_in(name)) or _is_a_score(name, value))
    }
    return found | ({"n_problems": arm.n_problems} if arm.n_problems >= 1 else {})


def _is_a_score(name: str, value: Setting) -> bool:
    return (
        isinstance(value, float)
        and not value.is_integer()
        and not {"temperature", "top"} & set(words_in(name))
    )


def _reworded(pair: Pair) -> int:
    if not pair.shared or pair.ours.prompts is None or pair.theirs.prompts is None:
        return 0
    ours, theirs = pair.ours.prompts[pair.shared[0]], pair.theirs.prompts[pair.shared[1]]
    return int(((ours != theirs) & (ours >= 0) & (theirs >= 0)).sum())


def _shown(value: Setting) -> str:
    return words.plain(value) if isinstance(value, float) else str(value)[:80]
