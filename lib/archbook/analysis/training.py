"""The audit of how the arms were trained: their settings, and how those were tuned."""

from collections import Counter
from collections.abc import Iterable, Sequence

from archbook.analysis.reading import Basis
from archbook.findings import words
from archbook.findings.checks import Check
from archbook.phrases import listed
from archbook.runs import Dataset
from archbook.runs.dataset import SEARCH
from archbook.runs.model import Run, Setting, group_by, sound

_MOST_LISTED = 6


def check_settings(dataset: Dataset, basis: Basis) -> Check | None:
    ours, theirs = (arm.runs for arm in basis.arms)
    hold = dataset.spec.hold if basis.runs is dataset.runs["main"] else []
    names = [name for name in _names([*ours, *theirs]) if name in hold or _is_setting(name, [*ours, *theirs])]
    known = [name for name in names if _values(ours, name) and _values(theirs, name)]
    differences = {name: said for name in known if (said := _difference(name, ours, theirs))}
    if held := [said for name, said in differences.items() if name in hold]:
        mend = "Run both arms with the same value, or keep the runs that share one with --where."
        return Check("settings", "failed", f"A setting that was to be held differs: {listed(held)}.", mend)
    remarks = []
    if unknown := [name for name in hold if name not in known]:
        remarks.append(f"One arm does not record {listed(unknown)}, which was to be held.")
    if differences:
        remarks.append(f"Other settings differ too: {listed(differences.values(), _MOST_LISTED)}.")
    if remarks:
        return Check("settings", "warning", " ".join(remarks))
    return Check("settings", "passed", f"The arms agree in {listed(known, _MOST_LISTED)}.") if known else None


def check_tuning(dataset: Dataset, variant: str | None) -> Check | None:
    """From the dataset's table of what was tried. An arm that is not in it took another's settings."""
    if SEARCH not in dataset.runs:
        return None
    trials = [run for run in dataset.runs[SEARCH].runs if run.variant in (variant, dataset.spec.baseline)]
    return check_grids(dataset, trials, _names(trials)) if trials else None


def check_grids(dataset: Dataset, trials: Sequence[Run], tuned: Sequence[str]) -> Check:
    """Each trial is a setting, whose last value is a loss."""
    edges: dict[tuple[str, str], list[Setting | None]] = {}
    counts: dict[str, int] = {}
    grids = group_by(trials, lambda run: (run.variant, run.size))
    for (variant, _), grid in grids.items():
        counts[variant] = max(counts.get(variant, 0), len(grid))
        best = min(sound(grid), key=lambda run: run.y[-1], default=None)
        for name in tuned if best else ():
            tried = [value for value in _values(grid, name) if isinstance(value, float)]
            if len(tried) > 1 and best and (value := best.settings.get(name)) in (min(tried), max(tried)):
                edges.setdefault((variant, name), []).append(value)
    sizes = Counter(variant for variant, _ in grids)
    places = [
        f"{name} {_shown(values)} for {dataset.label(variant)}"
        if sizes[variant] == 1
        else f"{name} for {dataset.label(variant)}, at {len(values)} of {sizes[variant]} sizes"
        for (variant, name), values in edges.items()
    ]
    remarks = [f"The best setting is at its grid's edge: {'; '.join(places)}."] if edges else []
    if len(set(counts.values())) > 1:
        numbers = listed(f"{count} for {dataset.label(variant)}" for variant, count in counts.items())
        remarks.append(f"The arms tried different numbers of settings: {numbers}.")
    if remarks:
        return Check("tuning", "warning", " ".join(remarks))
    return Check("tuning", "passed", "The best settings lie inside their grids, and no arm was tuned more.")


def _names(runs: Iterable[Run]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run.settings))


def _values(runs: Iterable[Run], name: str) -> list[Setting]:
    return list(dict.fromkeys(run.settings[name] for run in runs if name in run.settings))


def _is_setting(name: str, runs: Sequence[Run]) -> bool:
    """Settings recur, whereas an id differs in every run, and so does a metric beside a final result."""
    count = len(_values(runs, name))
    if all(len(run.x) > 1 for run in runs):
        return count < len(runs) or count == 2
    return count <= max(1, len(runs) / 2)


def _difference(name: str, ours: Sequence[Run], theirs: Sequence[Run]) -> str | None:
    """Size by size where the arms share sizes, since a rate may well change with size."""
    arms = [group_by(arm, lambda run: run.size) for arm in (ours, theirs)]
    pairs = [(arms[0][size], arms[1][size]) for size in arms[0] if size in arms[1]] or [([*ours], [*theirs])]
    for pair in pairs:
        one, other = (_values(runs, name) for runs in pair)
        if one and other and set(one) != set(other):
            return f"{name} ({_shown(one)} against the baseline's {_shown(other)})"
    return None


def _shown(values: Iterable[Setting | None]) -> str:
    return listed(
        (words.plain(value) if isinstance(value, float) else str(value)[:40] for value in values), 3
    )
