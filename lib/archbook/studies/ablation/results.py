"""What each design of an ablation returns: its comparisons, its frames, and a board that ranks the arms.

A board leaves out any column that is blank in every row.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from archbook.common.notes import Message
from archbook.data import MAIN
from archbook.data.model import group_by
from archbook.findings import words
from archbook.findings.finding import FAMILY, Finding
from archbook.findings.result import BASELINE, Board, Result
from archbook.judge.races import Race
from archbook.judge.scores import Scores
from archbook.judge.searches import Search
from archbook.judge.seeds import Seeds
from archbook.studies.ablation import frames

Frames = Mapping[str, Callable[[], pd.DataFrame]]


@dataclass(frozen=True, kw_only=True)
class AblationResult(Result):
    """What the designs share."""

    def titles(self) -> Mapping[str, str]:
        dataset = self.dataset
        cost = dataset.spec.labels.get("cost") or dataset.titles.get("cost", "cost")
        return {
            "best": f"Best {dataset.runs[MAIN].metric.name}",
            "k": "Trials, k",
            "share": "Runs that do better (%)",
            "cost_ratio": f"Ratio of {cost}",
            "pair": dataset.label(dataset.spec.pair or "pair"),
        }

    def frames(self) -> Frames:
        return {**super().frames(), "target": lambda: frames.means_against_target(self)}


@dataclass(frozen=True, kw_only=True)
class SeedsResult(AblationResult):
    """Final scores over seeds or pairs, on one benchmark, several, or a suite of tasks."""

    study: Seeds
    ranking: pd.DataFrame
    ranked: Mapping[str, Scores]
    """The scores behind the ranking, on the benchmarks that all arms have."""
    is_read_alike: bool
    """Unless all arms were read alike, none can be ruled out as the best."""

    def board(self) -> Board | None:
        """For a suite: each arm's mean and interquartile mean, and its gap to the baseline."""
        if not self.study.is_suite:
            return None
        gaps = self.of_kind("gap_average")
        gap_of = {finding.variant: finding for finding in gaps}
        iqms = {finding.variant: finding.estimate for finding in self.of_kind("iqm")}
        # The chance of improving means nothing unless it is known which way is better.
        chances = {f.variant: f.estimate for f in self.of_kind("improvement_probability") if f._sign}
        means = dict(self.ranking[["variant", "mean"]].to_numpy())
        decimals = _decimals_of_column(list(means.values()))
        rows = [
            {
                "Arm": self.dataset.label(arm or ""),
                "Mean": _number(means.get(arm), decimals),
                "IQM": _number(iqms.get(arm), decimals),
                **_estimate_cells(gap_of.get(arm), "Mean gap", gaps),
                "P(improve)": _number(chances.get(arm), 2),
                "Verdict": _verdict_cell(gap_of.get(arm)),
            }
            for arm in dict.fromkeys([*means, *gap_of])
        ]
        has_chances = any(row["P(improve)"] for row in rows)
        caption = Message(
            "board.suite",
            intervals=_about_intervals(gaps),
            chances=has_chances,
            alike=self.study.averages_alike,
        )
        return Board(rows, self.say(caption))

    def leaderboard(self) -> Board:
        """Each arm's mean over its runs, and whether it may be the best."""
        if board := self.board():
            return board
        study, ranking = self.study, self.ranking
        is_fair = self.is_read_alike and self.is_fair and study.metric.direction != "unknown"
        if ranking.empty:
            return Board([], "The arms share no finished runs by which to rank them.")
        spec, decimals = self.dataset.spec, _decimals_of_means(ranking)
        count_heading = "Runs" if spec.pair in (None, "seed") else "Pairs"
        rows = []
        for arm in ranking.to_dict("records"):
            row = {"Arm": self.dataset.label(arm["variant"])}
            if not spec.tune_within:
                row["Setting"] = study.trials[arm["variant"]][0].name
            row["Mean"] = words.number(arm["mean"], decimals)
            row["SD"] = words.number(arm["sd"], decimals) if np.isfinite(arm["sd"]) else ""
            row[count_heading] = f"{arm['runs']:.0f}"
            if ranking["failed"].any():
                row["Failed"] = str(arm["failed"])
            if is_fair:
                row["May be the best"] = "yes" if arm["may_be_best"] else "no"
            rows.append(row)

        caption = f"The arms in order of {study.metric.name}"
        if len(study.slices) > 1:
            caption += ", averaged over the benchmarks"
        if not is_fair:
            caption += ". These runs cannot rank them fairly, so none is ruled out"
        return Board(rows, f"{caption}.")

    def frames(self) -> Frames:
        return {
            **super().frames(),
            "averages": lambda: frames.averages(self),
            "other_curves": lambda: frames.curves_not_compared(self.study),
            "pairs": lambda: frames.pairs(self.study, self.ranked),
            "ranking": lambda: self.ranking[["variant", "mean"]].rename(columns={"mean": "estimate"}),
            "runs": lambda: frames.runs(self.study, self.ranked),
            "trials": lambda: frames.trials(self.study),
        }


@dataclass(frozen=True, kw_only=True)
class RaceResult(AblationResult):
    """How soon each arm reaches a target."""

    race: Race

    def board(self) -> Board:
        """On each benchmark, each arm's median cost of reaching the target, the fastest first."""
        race, speedups = self.race, self.of_kind("speedup")
        speedup_of = {(finding.variant, finding.slice): finding for finding in speedups}
        rows = []
        for benchmark in race.runs.slices:
            leaders = race.may_be_fastest(benchmark) if self.is_fair else []
            arms = [arm for arm, raced_on in race.fields if raced_on == benchmark]
            for arm in sorted(arms, key=lambda arm: race.fields[arm, benchmark].median):
                field, speedup = race.fields[arm, benchmark], speedup_of.get((arm, benchmark))
                rows.append(
                    {
                        "Arm": ", ".join(self.dataset.label(name) for name in (arm, benchmark) if name),
                        "Median": self.say(Message("crossing.median", field=field)),
                        "Crossed": f"{field.crossed} of {len(field.crossings)}",
                        **_estimate_cells(speedup, "Speedup", speedups),
                        "Verdict": _verdict_cell(speedup),
                        "May be fastest": "yes" if arm in leaders else "",
                    }
                )
        families = group_by(self.of_kind(f"speedup{FAMILY}"), lambda finding: finding.verdict)
        caption = Message("board.race", race=race, families=families, intervals=_about_intervals(speedups))
        return Board(rows, self.say(caption))

    def frames(self) -> Frames:
        return {**super().frames(), "crossings": lambda: frames.crossings(self.race)}


@dataclass(frozen=True, kw_only=True)
class SearchResult(AblationResult):
    """Random searches, compared at equal numbers of trials."""

    search: Search
    budgets: Mapping[str | None, int]
    """The number of trials that each slice stands for."""

    def board(self) -> Board:
        """For each variant and number of trials k, the best of k beside the baseline's."""
        search, gaps = self.search, self.of_kind("gap_at_budget")
        families = {finding.variant: finding for finding in self.of_kind(f"gap_at_budget{FAMILY}")}
        rows = []
        for gap in gaps:
            variant, k = gap.variant or "", self.budgets[gap.slice]
            bests = [search.best_of(arm, k).value for arm in (variant, search.baseline)]
            decimals = _decimals_of_column(bests)
            texts = [words.number(best, decimals) if np.isfinite(best) else "failed" for best in bests]
            row = {"Arm": "", "k": str(k), "Its best": texts[0], "The baseline's": texts[1]}
            row |= _estimate_cells(gap, "Gap", gaps, all_rows=True)
            row["Verdict"] = ""
            if k == 1:  # a variant's first row has what is true of all its rows
                row["Arm"] = self.dataset.label(variant)
                if len(search.variants) > 1:
                    row["Verdict"] = _verdict_cell(families.get(variant, gap))
            rows.append(row)
        return Board(rows, self.say(Message("board.search", intervals=_about_intervals(gaps, all_rows=True))))

    def frames(self) -> Frames:
        return {**super().frames(), "trials": lambda: frames.search_trials(self.search)}


def _estimate_cells(
    finding: Finding | None, heading: str, column: Sequence[Finding], *, all_rows: bool = False
) -> dict[str, str]:
    """A finding's estimate and interval. With `all_rows`, the interval holds for the whole column at once."""
    if not finding:
        return {heading: "", "Interval": ""}
    interval, claimed = finding.judged_interval, finding.region or ()
    if all_rows and finding.simultaneous_interval:
        interval = finding.simultaneous_interval
    usual = int(np.median([words.decimals(other.estimate or 0, other.judged_interval) for other in column]))
    decimals = max(usual, words.decimals(finding.estimate or 0, interval, claimed) - 1)
    if any(round(end, decimals) in claimed for end in interval or ()):
        decimals += 1  # or the interval would seem to end on the edge of the claim
    span = words.span(interval, places=decimals) if interval else "none"
    return {heading: _number(finding.estimate, decimals), "Interval": span}


def _verdict_cell(finding: Finding | None) -> str:
    """The baseline's row has no finding."""
    if not finding:
        return BASELINE
    text: str = finding.verdict or ""
    if text and finding.withheld:
        text += ": unfair"
    if text and finding.role == "exploratory":
        text = f"({text})"
    return text


def _number(value: float | None, decimals: int) -> str:
    return "" if value is None else words.number(value, decimals)


def _decimals_of_means(ranking: pd.DataFrame) -> int:
    """Enough to show two digits of a mean's usual standard error."""
    error = ranking["sd"].median() / np.sqrt(ranking["runs"].median())
    if not error > 0:  # single runs have none
        error = np.ptp(ranking["mean"].to_numpy()) / 10 or 1
    return min(8, max(0, 1 - int(np.floor(np.log10(error)))))


def _decimals_of_column(values: Sequence[float]) -> int:
    largest = max((value for value in values if np.isfinite(value)), default=1)
    return max(words.decimals_apart(values), words.decimals(largest))


def _about_intervals(findings: Sequence[Finding], *, all_rows: bool = False) -> Message:
    """For a caption: the intervals' level, and whether they are simultaneous."""
    together = any(f.simultaneous_interval and (all_rows or f.judged_on == "simultaneous") for f in findings)
    return Message("board.intervals", level=findings[0].level, together=together, at_once=all_rows)
