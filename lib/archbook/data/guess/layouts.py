"""Try each template that `templates.py` proposes on all the runs' names, and pick the best readings."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter

from archbook.data.guess.baseline import arms_meant_by
from archbook.data.guess.templates import (
    ONLY_A_SEED,
    mark_seed,
    possible_arms,
    propose_templates,
    widen,
)
from archbook.data.model import group_by
from archbook.data.names import is_hyperparameter, is_usual_baseline
from archbook.data.run_names import OR, match_names
from archbook.io.naming import SPLIT

_SETTING = re.compile(
    r"(?i)(?<![a-z0-9])(?:(?:lr|wd|bs|batch|rate|dropout|layers?|depth|width)[-_=]?\d|\w+=|\d+[mb]$)"
)
_FOLD = re.compile("(?i)fold")
_ONLY_VARIANT_AND_SEED = re.compile(r"[^*{]*\{variant\}[^*{]*\{seed\}[^*{]*")

ScoreRank = tuple[int, ...]
"""How likely a column is to be the score. The lowest is the likeliest."""
_Arms = Mapping[str, Sequence[re.Match[str]]]
"""A template's matches, by the arm that it reads in them."""


@dataclass
class Layout:
    """A template that reads the runs' names as a baseline and some other arms."""

    template: str
    baseline: str
    """The arm that the typed name stands for."""
    arm_of_run: Mapping[str, str]
    baseline_runs: frozenset[str]
    has_seeds: bool
    context: str
    """What the field {context} holds: a `task`, or a `setting` or `fold`, whose use only the user knows."""
    is_named: bool
    """Whether the typed baseline is all of a name; or, with none typed, whether the arm has a usual name."""
    score: ScoreRank = ()


def best_layouts(
    names: Sequence[str], scores: Mapping[frozenset[str], ScoreRank], typed: str | None
) -> list[Layout]:
    """The layout that is plainly best; or it and its rivals, which read other runs as the baseline.

    `scores` has the runs that hold each column that could be the score. `typed` is the user's baseline.
    """
    demerits = []
    for runs, score in scores.items():
        scored = [name for name in names if name in runs]
        for baseline in [typed] if typed else possible_arms(scored):
            for layout in _layouts(names, scored, baseline):
                layout.score = score
                if typed is None:
                    layout.is_named = is_usual_baseline(baseline)
                if typed or not any("/" in arm for arm in layout.arm_of_run.values()):
                    demerits.append((_demerits(layout, baseline), layout))
    if not demerits:
        return []
    (least, best), *others = sorted(demerits, key=itemgetter(0))
    if typed in best.baseline_runs:
        return [best]
    by_baseline_runs = {best.baseline_runs: best}
    for against, layout in others:
        if typed:
            is_rival = _is_other_experiment(layout, best)
        else:  # any arm would do as the baseline, so only other ways to part the runs are rivals
            is_rival = against == least and layout.arm_of_run != best.arm_of_run
        if is_rival:
            by_baseline_runs.setdefault(layout.baseline_runs, layout)
    return list(by_baseline_runs.values())


def plainest(template: str, names: Sequence[str]) -> str:
    """A strict template without its slash, if that reads all the names just the same."""
    if OR in template or "(?P<" in template:
        return template
    plain = template.removeprefix("/").replace("{date}", "*")
    strict_fields = [match.groupdict() for match in match_names(template, names)]
    plain_fields = [match.groupdict() for match in match_names(plain, names)]
    return plain if len(strict_fields) == len(names) and strict_fields == plain_fields else template


def are_seeds(names: Collection[str]) -> bool:
    """Whether the names differ only in what is spelt as a seed."""
    first, *others = set(map(mark_seed, names))
    return "{seed}" in first and not others


def _demerits(layout: Layout, baseline: str) -> tuple[object, ...]:
    """What counts against a layout, the most important first. The lowest is the best."""
    return (
        not layout.is_named,
        not layout.has_seeds,
        layout.score,
        -len(layout.arm_of_run),
        layout.baseline != baseline,
        layout.template.count("*") + ("context" in layout.template),
    )


def _is_other_experiment(layout: Layout, best: Layout) -> bool:
    """Whether a layout finds as good a baseline among runs that the best one leaves out."""
    is_as_good = layout.is_named == best.is_named and layout.has_seeds == best.has_seeds
    if not is_as_good or not layout.baseline_runs.isdisjoint(best.arm_of_run):
        return False
    if layout.score == best.score:
        return True
    # With a less likely score, it needs seeds, and a folder of its own that is not train or test.
    folders = [template.partition("{")[0].rpartition("/")[0] for template in (layout.template, best.template)]
    are_splits = any(SPLIT.fullmatch(folder.rpartition("/")[2]) for folder in folders)
    return layout.has_seeds and all(folders) and folders[0] != folders[1] and not are_splits


def _layouts(names: Sequence[str], scored: Sequence[str], typed: str) -> Iterator[Layout]:
    """The sound readings of the `scored` names that have two arms or more, of which `typed` names one."""
    for template, is_whole, seed_is_bare in propose_templates(scored, typed):
        matches = match_names(template, scored)
        arms = group_by(matches, itemgetter("variant"))
        meant = arms_meant_by(typed, arms)
        if len(meant) != 1:
            continue
        (baseline,) = meant
        context = _kind_of_context(arms, baseline)
        if context is None or not _stars_are_ids(arms, baseline):
            continue  # it would pool runs that are not seeds
        if baseline != typed and any(match["variant"] == typed for match in match_names(template, names)):
            continue  # the baseline is there, but lacks this score

        fields = [match.groupdict() for match in arms[baseline]]
        conditions = {(of_run.get("context"), of_run.get("size")) for of_run in fields}
        is_one_run = typed in names and "{seed}" not in template  # a run of that very name is the baseline
        layout = Layout(
            template,
            baseline,
            arm_of_run={match.string: match["variant"] for match in matches},
            baseline_runs=frozenset(match.string for match in arms[baseline]),
            has_seeds=len(arms[baseline]) > len(conditions) and not is_one_run,
            context=context,
            is_named=is_whole and baseline == typed,
        )
        if seed_is_bare and not _numbers_are_seeds(layout, scored, typed):
            continue

        further_arms = _widen_template(layout, scored)
        if len(further_arms | arms.keys()) > 1:
            yield layout


def _widen_template(layout: Layout, scored: Sequence[str]) -> set[str]:
    """Let its template also read the runs with no seed, or another spelling of it. Returns their arms."""
    template = layout.template
    if not layout.is_named or not _ONLY_VARIANT_AND_SEED.fullmatch(template):
        return set()
    unread = [name for name in scored if name not in layout.arm_of_run]
    wider = widen(template.partition("{variant}")[0] + "{variant}", unread, first=[template])
    if arms := {match["variant"] for match in match_names(wider, unread)}:
        layout.template = wider
    return arms


def _stars_are_ids(arms: _Arms, baseline: str) -> bool:
    """Whether the template's stars skip only seeds and ids. A task or a setting must not be skipped."""
    pattern = arms[baseline][0].re
    stars = sorted(set(range(1, pattern.groups + 1)) - set(pattern.groupindex.values()))
    for star in stars:  # it skips a task if the baseline shares some of several texts with another arm
        texts = {}
        for arm, matches in arms.items():
            texts[arm] = {
                mark_seed(match[star]) for match in matches if not ONLY_A_SEED.fullmatch(match[star])
            }
        of_baseline = texts.pop(baseline)
        if any(of_baseline & of_arm and len(of_baseline | of_arm) > 1 for of_arm in texts.values()):
            return False

    skipped = []
    for matches in arms.values():
        of_arm = {"/".join(match[star] for star in stars) for match in matches}
        # Above the variant's folder, a word with no digit is likelier a dataset than an id.
        are_words = len(of_arm) > 1 and not all(re.search(r"\d", text) for text in of_arm)
        if are_words and stars[0] < pattern.groupindex["variant"]:
            return False
        skipped += list(of_arm)
    if all(ONLY_A_SEED.fullmatch(part) for text in skipped for part in text.split("/")):
        return True
    # Ids never recur in another arm, unless each arm has only one; and they do not look like settings.
    return len(skipped) in (len(set(skipped)), len(arms)) and not any(map(_SETTING.search, skipped))


def _kind_of_context(arms: _Arms, baseline: str) -> str | None:
    """What the field {context} holds. None for seeds or splits, or unless the arms share two values."""
    example = arms[baseline][0]
    if "context" not in example.re.groupindex:
        return "task"
    values = {match["context"] for match in arms[baseline]}
    of_others = {match["context"] for arm in arms if arm != baseline for match in arms[arm]}
    names_a_split = any(SPLIT.fullmatch(word) for value in values for word in re.split(r"[-_]", value))
    if len(values & of_others) < 2 or names_a_split:
        return None

    label = example.string[example.end("variant") : example.start("context")]  # it says what a number is
    if all(_FOLD.search(label + value) for value in values):
        return "fold"
    if all(map(ONLY_A_SEED.fullmatch, values)):
        is_setting = re.search("[a-zA-Z]", label) and not ONLY_A_SEED.fullmatch(f"{label.lstrip('-_/ ')}0")
        return "setting" if is_setting and all(map(str.isdigit, values)) else None
    if any(_SETTING.search(label + value) or _SETTING.search(value) for value in values):
        return "setting"
    return "task"


def _numbers_are_seeds(layout: Layout, scored: Sequence[str], typed: str) -> bool:
    """A bare number may be a setting (loop-2, loop-4), unless every run has one and the baseline has several.

    After another word, as in dense_ctx_512, it must also count from 0 or 1, and that word be no setting's.
    """
    if not layout.has_seeds or layout.baseline != typed or len(layout.arm_of_run) < len(scored):
        return False
    if re.search(r"(?:\{variant\}|/version|\{size\})[-_/ ]\{seed\}$", layout.template):
        return True
    numbers = sorted({int(re.findall(r"\d+", name)[-1]) for name in layout.baseline_runs})
    are_consecutive = numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1
    word = re.split(r"[}/]", layout.template.removesuffix("{seed}"))[-1]
    counts_something_else = is_hyperparameter(word) or re.search("(?i)fold|ckpt|checkpoint|epoch|step", word)
    return are_consecutive and not counts_something_else
