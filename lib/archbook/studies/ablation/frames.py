"""The rows that an ablation's analysis worked from, as `report.frame` gives them."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtr

from archbook.data import MAIN
from archbook.data.as_frame import points_frame, row_numbers_of
from archbook.data.model import Run
from archbook.data.runs.settings import as_setting
from archbook.findings import words
from archbook.findings.frame import findings_frame
from archbook.findings.result import Result
from archbook.io.numbers import parse_numbers
from archbook.judge import tuning
from archbook.judge.estimator import Estimator
from archbook.judge.finals import scores_frame
from archbook.judge.races import Race
from archbook.judge.scores import Scores
from archbook.judge.searches import Search
from archbook.judge.seed_steps import DESIGN, design_of
from archbook.judge.seeds import Seeds
from archbook.stats.estimate import Estimate, t_quantile
from archbook.studies.shared import by_kind


def trials(study: Seeds) -> pd.DataFrame:
    """A row for each run of every setting that was tried. The best setting's runs are `compared`."""
    rows = []
    for trial, is_best in _trials(study):
        about = {**trial.setting, "setting": trial.name or None, "within": trial.cell, "compared": is_best}
        rows += [about | run for run in _run_rows(trial.variant, trial.overall)]
    frame = pd.DataFrame(rows)
    for name in study.dataset.spec.tune:
        values = frame[name].map(as_setting)
        if all(isinstance(value, float) for value in values):
            frame[name] = values.astype(float)
    return frame


def runs(study: Seeds, ranked: Mapping[str, Scores]) -> pd.DataFrame:
    """A row for each run: first those behind the ranking, which are `compared`, and then the rest."""
    rows = []
    for variant, arm in ranked.items():
        rows += [row | {"compared": True} for row in _run_rows(variant, arm)]
    tried = trials(study)
    is_listed = tried["compared"] & tried["variant"].isin({row["variant"] for row in rows})
    rows += tried[~is_listed].assign(compared=False).to_dict("records")
    return pd.DataFrame(rows, columns=["variant", "slice", "seed", "failure", "score", "setting", "compared"])


def _trials(study: Seeds) -> Iterator[tuple[tuning.Trial, bool]]:
    """Each arm at each setting, and whether that is its best."""
    for tried in study.trials.values():
        for best_first in tuning.by_cell(tried):
            for trial in best_first:
                yield trial, trial is best_first[0]


def _run_rows(variant: str, arm: Scores) -> list[dict]:
    """A row for each of an arm's runs. One that failed has no score."""
    scored = [(score.run, score.value) for score in arm.scores]
    scored += [(run, math.nan) for run in arm.runs if run.failure]
    return [
        {"variant": variant, "slice": run.slice, "seed": run.seed, "failure": run.failure, "score": score}
        for run, score in scored
    ]


def pairs(study: Seeds, ranked: Mapping[str, Scores]) -> pd.DataFrame:
    """Each variant's score beside the baseline's, for each pair. Names such as 70m and 1.4b are in order."""
    arms = {name: Estimator(study.pair).by_pair(arm) for name, arm in ranked.items() if study.pair}
    baseline = arms.pop(study.baseline, {})
    rows = []
    for variant, scores in arms.items():
        rows += [(variant, pair, scores[pair], baseline[pair]) for pair in scores if pair in baseline]
    frame = pd.DataFrame(rows, columns=["variant", "pair", "score", "baseline_score"])
    return frame.sort_values("pair", key=lambda names: parse_numbers(names.astype(object)), kind="stable")


def averages(result: Result) -> pd.DataFrame:
    """The scores behind each variant's average over the benchmarks."""
    frame = scores_frame(by_kind(result.comparisons)["gap_average"], has_axis=False)
    frame.attrs[DESIGN] = design_of(result.dataset)
    return frame


def runs_not_compared(study: Seeds) -> list[Run]:
    """The runs of every setting but an arm's best."""
    losers = [trial for trial, is_best in _trials(study) if not is_best]
    return [run for trial in losers for runs in trial.runs.values() for run in runs]


def curves_not_compared(study: Seeds) -> pd.DataFrame:
    """A row for each point of those runs."""
    origin, losers = study.dataset.runs[MAIN].origin, runs_not_compared(study)
    if not (origin and losers):
        return pd.DataFrame()
    names = [", ".join(f"{name} {value}" for name, value in run.labels.items()) for run in losers]
    settings = np.repeat(names, [len(row_numbers_of(run)) for run in losers])
    return points_frame(losers, origin.schema).assign(setting=settings, compared=False, scored=False)


def means_against_target(result: Result) -> pd.DataFrame:
    """Each variant's mean, with the `target` and a one-sided `p`. It is empty unless a target is claimed."""
    means, sign = result.of_kind("mean"), result.dataset.runs[MAIN].metric.sign
    targets = [edge for finding in means for edge in finding.region or () if math.isfinite(edge)]
    if not targets:
        return pd.DataFrame()
    estimates = {comparison.key: comparison.estimate for comparison in result.comparisons}
    p_values = [
        _p_value(estimates["mean", mean.variant, mean.slice], targets[0], sign) if mean.testable else None
        for mean in means
    ]
    return findings_frame(means).assign(target=targets[0], p=pd.Series(p_values))


def _p_value(mean: Estimate | None, target: float, sign: int) -> str | None:
    """As text. There is none after tuning or with planned looks, where a plain t would overstate it."""
    if not mean or not mean.interval() or words.is_lopsided(mean) or mean.up_to:
        return None
    error = (mean.high - mean.value) / t_quantile(mean.level, mean.df)
    p = stdtr(mean.df, sign * (target - mean.value) / error)
    return "< 0.0001" if p < 0.00005 else f"{p:.4f}"


def crossings(race: Race) -> pd.DataFrame:
    """The cost at which each run met the `target`. If it is `censored`, its `score` is how far it went."""
    rows = []
    for (arm, benchmark), field in race.fields.items():
        for crossing in field.crossings:
            rows.append((arm, benchmark, crossing.run.seed, crossing.earliest, crossing.latest))
    frame = pd.DataFrame(rows, columns=["variant", "slice", "seed", "earliest", "latest"])
    censored = frame["latest"] == math.inf
    score = frame["latest"].mask(censored, frame["earliest"]).replace(math.inf, math.nan)
    return frame.assign(score=score, censored=censored, target=race.target)


def search_trials(search: Search) -> pd.DataFrame:
    """A row for each trial. One that failed has the worst score, which is infinite."""
    rows = [(arm, value) for arm, values in search.values.items() for value in values]
    return pd.DataFrame(rows, columns=["variant", "score"])
