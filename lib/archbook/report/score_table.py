"""The table that papers print: arms by tasks, with those that may be the best in bold."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from archbook.common.notes import Message
from archbook.common.phrases import listed
from archbook.data import DatasetSpec
from archbook.data.model import group_by
from archbook.findings import words
from archbook.findings.finding import sign_of
from archbook.findings.result import Result
from archbook.judge.answers import Answers, Pair
from archbook.judge.estimator import Estimator
from archbook.judge.model import Comparison
from archbook.judge.ranking import equally_long, settings_tried
from archbook.judge.scores import Scores
from archbook.judge.seeds import Seeds
from archbook.report.finding_tables import WHICH_IS_BETTER, evidence_warning
from archbook.report.text_table import Bold, Column, TextTable
from archbook.stats import problems
from archbook.stats.estimate import Estimate, Interval
from archbook.stats.seeds import unbeaten_arms

_KINDS = "gap", "gap_average"


@dataclass(frozen=True)
class Cell:
    """One arm's score on one task, with the standard deviation of its runs or an interval."""

    mean: float
    count: int
    deviation: float = math.nan
    interval: Interval | None = None
    failed: int = 0


@dataclass(frozen=True)
class TaskScores:
    """Every arm's score on one task, or on their average."""

    cells: Mapping[str, Cell]
    gap: Callable[[str, str], Estimate | None]
    """Estimates the first arm's score less the second's."""


def _has_problems(comparison: Comparison) -> bool:
    """Whether its units are a benchmark's problems, and not runs."""
    return any(isinstance(score, Answers) for score in comparison.basis.variant_arm.scores)


def _scores_of_runs(arms: Mapping[str, Scores], estimator: Estimator, level: float) -> TaskScores:
    compared = _on_shared_pairs(arms, estimator) if estimator.pair else arms
    cells = {}
    for name, arm in compared.items():
        (values,) = estimator.samples(arm)
        average = estimator.mean(arm) if estimator.tasks else None
        if average:  # tasks were trained apart, so no run has an average of its own that could deviate
            interval = replace(average, level=level).interval()
            cells[name] = Cell(average.value, len(values), interval=interval, failed=arms[name].failed)
        else:
            mean = float(values.mean()) if len(values) else math.nan
            deviation = float(values.std(ddof=1)) if len(values) > 1 else math.nan
            cells[name] = Cell(mean, len(values), deviation, failed=arms[name].failed)
    return TaskScores(cells, lambda first, second: estimator.gap(compared[first], compared[second]))


def _on_shared_pairs(arms: Mapping[str, Scores], estimator: Estimator) -> Mapping[str, Scores]:
    """Only the pairs that every arm has, lest an arm gain from lacking a hard one."""
    pairs = [set(estimator.by_pair(arm)) for arm in arms.values() if arm.scores]
    shared = set.intersection(*pairs) if pairs else set()
    return {
        name: replace(arm, scores=[score for score in arm.scores if estimator.key(score.run) in shared])
        for name, arm in arms.items()
    }


def _scores_of_problems(arms: Mapping[str, Scores], level: float) -> TaskScores:
    answers = {name: [s for s in arm.scores if isinstance(s, Answers)] for name, arm in arms.items()}

    def average(means: Sequence[problems.Mean], limits: Interval) -> Estimate:
        mean = problems.average(means) if len(means) > 1 else means[0]
        return replace(mean.estimate("", limits), level=level)

    def gap(first: str, second: str) -> Estimate:
        pairs = zip(answers[first], answers[second], strict=True)
        return average([Pair(*pair).gap for pair in pairs], (-math.inf, math.inf))

    cells = {}
    for name, benchmarks in answers.items():
        if benchmarks:
            top = benchmarks[0].whole
            score = average(
                [benchmark.mean for benchmark in benchmarks], (0, top) if top else (-math.inf, math.inf)
            )
            cells[name] = Cell(score.value, score.n, interval=score.interval())
    return TaskScores(cells, gap)


def _may_be_best(scores: TaskScores, seeds: Seeds | None, judged: Comparison) -> list[str]:
    """`judged` is any of the task's comparisons, and gives the level, the planned looks and the direction."""
    assert judged.estimate
    names = [name for name, cell in scores.cells.items() if math.isfinite(cell.mean)]
    tries = {name: settings_tried(seeds, name) if seeds else 1 for name in names}

    def gap(rival: str, name: str) -> Estimate | None:
        return None if scores.cells[rival].failed else scores.gap(rival, name)  # survivors beat nobody

    return unbeaten_arms(tries, gap, sign_of(judged), judged.estimate.level, judged.estimate.up_to)


def score_tables(result: Result) -> list[TextTable]:
    """One table where the main findings are gaps between mean scores, and otherwise none."""
    gaps = sorted(
        filter(_is_gap_in_means, result.comparisons), key=lambda gap: _KINDS.index(gap.quantity.kind)
    )
    if not gaps:
        return []
    dataset, seeds = result.dataset, None
    if not any(map(_has_problems, gaps)):
        seeds = getattr(result, "study", None) or Seeds(dataset)
    arms = [dataset.spec.baseline or "", *dict.fromkeys(gap.variant or "" for gap in gaps)]
    columns = [Column("Variant", [dataset.label(arm) for arm in arms])]
    cells: list[Cell] = []
    is_ranked = []
    for task in group_by(gaps, lambda gap: (gap.quantity.kind, gap.slice)).values():
        scores, best = _scores_and_best(result, seeds, task)
        heading = _heading(result, task[0]) + ("‡" if best is None else "")
        columns.append(Column(heading, _cell_texts(scores.cells, arms, best or ()), is_numeric=True))
        cells += scores.cells.values()
        is_ranked.append(bool(best))
    notes = [
        *_notes_on_cells(dataset.spec, cells, of_problems=seeds is None),
        *_notes_on_reading(result),
        *_notes_on_ranking(result, cells, is_ranked),
    ]
    return [TextTable("scores", _title(result, gaps[0]), columns, notes, can_split=True)]


def _is_gap_in_means(comparison: Comparison) -> bool:
    kind, name = comparison.quantity.kind, comparison.quantity.name
    return (
        kind in _KINDS
        and isinstance(name, Message)
        and name.code == "gap.name"
        and bool(comparison.basis.runs)
    )


def _scores_and_best(
    result: Result, seeds: Seeds | None, task: Sequence[Comparison]
) -> tuple[TaskScores, list[str] | None]:
    """From each variant's gap on one task. The best are None where the arms cannot be ranked fairly."""
    spec, is_average, gaps = result.dataset.spec, task[0].quantity.kind == "gap_average", task
    if seeds and is_average:  # an average over fewer benchmarks has no place in the column
        fullest = max((seeds.averaged(gap.variant or "") for gap in task), key=len)
        gaps = [gap for gap in task if seeds.averaged(gap.variant or "") == fullest]
    arms = {spec.baseline or "": gaps[0].basis.baseline_arm} | {
        gap.variant or "": gap.basis.variant_arm for gap in gaps
    }
    if seeds:
        slices = fullest if is_average else [task[0].slice]
        scores = _scores_of_runs(arms, seeds.estimator(slices), spec.level)
    else:
        scores = _scores_of_problems(arms, spec.level)
    if len(gaps) < len(task) or not _can_rank(result, seeds, gaps):
        return scores, None
    return scores, _may_be_best(scores, seeds, gaps[0])


def _can_rank(result: Result, seeds: Seeds | None, gaps: Sequence[Comparison]) -> bool:
    first = gaps[0]
    if not sign_of(first) or not all(gap.interval() for gap in gaps):
        return False
    if seeds and (result.dataset.spec.tune_within or not equally_long(seeds)):
        return False
    findings = [f for f in result.findings if (f.kind, f.slice) == (first.quantity.kind, first.slice)]
    if any(finding._unfair or finding.with_status("failed") for finding in findings):
        return False
    return _are_read_alike(result, gaps)


def _are_read_alike(result: Result, gaps: Sequence[Comparison]) -> bool:
    """Whether all have the same baseline's scores, as each variant is audited against those alone."""
    choices = [choice for gap in gaps for choice in gap.choices(result.dataset)]
    if any(choice.footing == "open" and choice.demands == "agreement" for choice in choices):
        return False
    baselines = [gap.basis.baseline_arm for gap in gaps]
    has_same_slices = len({tuple(run.slice for run in baseline.runs) for baseline in baselines}) == 1
    return has_same_slices and all(
        np.array_equal(baseline.values, baselines[0].values) for baseline in baselines
    )


def _heading(result: Result, gap: Comparison) -> str:
    if gap.quantity.kind == "gap_average":
        return "Average"
    return result.dataset.label(gap.slice) if gap.slice else gap.basis.metric.name


def _cell_texts(cells: Mapping[str, Cell], arms: Sequence[str], best: Sequence[str]) -> list[str]:
    """A column shares its decimals, which show two digits of its usual spread."""
    means = [cell.mean for cell in cells.values() if math.isfinite(cell.mean)]
    spreads = [np.ptp(cell.interval) / 2 if cell.interval else cell.deviation for cell in cells.values()]
    spreads = [spread for spread in spreads if spread > 0]
    if spreads:
        places = words.decimals(max(means, key=abs, default=0), (0, 2 * float(np.median(spreads))))
    else:
        places = words.decimals_apart(means)
    texts = {arm: _cell_text(cell, places) for arm, cell in cells.items()}
    return [Bold(texts[arm]) if arm in best else texts.get(arm, "–") for arm in arms]


def _cell_text(cell: Cell, places: int) -> str:
    if not math.isfinite(cell.mean):
        return "failed" if cell.failed else "–"
    text = words.number(cell.mean, places)
    if math.isfinite(cell.deviation):
        text += f" ± {words.number(cell.deviation, places)}"
    if cell.interval:
        text += f" ({', '.join(words.number(end, places) for end in cell.interval)})"
    return f"{text}§" if cell.failed else text


def _title(result: Result, gap: Comparison) -> str:
    name, unit = gap.basis.metric.name, gap.basis.metric.unit
    if unit == "percent":
        unit = "%"
    if unit and unit != name:
        name += f" ({unit})"
    title = f"The {name} of each arm{WHICH_IS_BETTER[sign_of(gap)]}. The first row is the baseline."
    return title + evidence_warning(result.dataset)


def _notes_on_cells(spec: DatasetSpec, cells: Sequence[Cell], *, of_problems: bool) -> Iterator[str]:
    level = f"{100 * spec.level:g}%"
    if of_problems:
        yield f"A cell has the mean over problems, and its {level} interval."
        return
    counts = [cell.count for cell in cells if math.isfinite(cell.deviation)]
    if counts:
        how_many = " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
        units = "runs" if spec.pair in (None, "seed") else f"values of {spec.pair}"
        yield f"A cell has the mean ± the standard deviation over {how_many} {units}."
    if any(cell.interval for cell in cells):
        yield f"In brackets is the {level} interval of an average over tasks."
    if any(cell.count == 1 for cell in cells):
        yield "A lone number is a single run."


def _notes_on_reading(result: Result) -> Iterator[str]:
    places = dict.fromkeys(finding.compared for finding in result.of_kind("gap") if finding.compared)
    if places:
        yield f"Results {listed(places, 2, 'or')}."
    if result.dataset.spec.tune:
        yield "Each arm is at its best setting, chosen on these same runs."


def _notes_on_ranking(result: Result, cells: Sequence[Cell], is_ranked: Sequence[bool]) -> Iterator[str]:
    spec = result.dataset.spec
    if any(is_ranked):
        yield f"Bold marks those that may be the best in their column, with {100 * spec.level:g}% confidence."
        if spec.pair:
            yield f"That rests on differences paired by {spec.pair}."
    accepted = dict.fromkeys(entry.name for f in result.findings for entry in f.with_status("accepted"))
    if accepted:
        yield f"The audit of {listed(accepted)} failed, and the author accepts that."
    if any(cell.failed and cell.count for cell in cells):
        yield "§ Some runs failed, and the mean is of the others."
    if all(is_ranked):
        return
    if result.main_findings[0]._sign:
        yield "‡ Nothing is bold: a comparison is unfair or has no interval, or the arms' budgets differ."
    else:
        yield "‡ Nothing is bold, as nothing says which way is better."
