"""How a run comes to be called unfinished. Being shorter than other runs is not by itself enough.

An unfinished run has `failure == "unfinished"`, and the reason in `why`. It gives no score, but is drawn and
counted, and the audit asks whether losing it could have changed the verdict (`judge/checks/failures.py`).

`Assembly.runs` takes these steps, of which all but the second are in this file:

- `with_plans` reads what each run's own log says of its end: its planned length, such as `max_steps`, and
  its state, such as "crashed". It sets `complete` to True, False or None, which is only evidence.
- `mark_early_stops` sets `complete` to True for the runs that end a fixed number of evaluations after their
  best, as early stopping ends them (`early_stopping.py`).
- `mark_unfinished` weighs that evidence, for the runs of one slice and size that did not diverge.

It first excuses two kinds of run:

- one that trained to the end, and only lacks its last scores (`_lacks_only_scores`);
- those that were given no fixed length, but for one that ends far sooner than the rest (`_mark_uneven_ends`).

Any other run is unfinished by the first of these rules that holds (`_apply_rules`):

1. `why.before_plan`: its log shows that it did not get to its end. That is, it stops short of its planned
   length; or it has no plan, is running or crashed, and is shorter than the runs that ended. This rule is
   off if every run's log shows that, since something else must then have ended them.
2. `why.before_siblings`: it stops before 90% of the length of its sibling seeds. A run with no plan is
   spared this if it is known to be complete.
3. `why.no_result_at_plan`: it has a plan, but its last score is before 99% of the length of the furthest
   seed with that plan.

A run that began but logged no score at all is unfinished too (`why.silent`, in `mark_silent`).

More can be found once it is known which arms are compared, and at what point:

- `why.before_other_arm`: at one size alone, it stops well before the other arm (`mark_short_sizes`).
- `why.no_result_there` and `why.lacks_benchmark`: it has no score where the runs are compared, or none on one
  benchmark of an average (`judge/scores.py`). There too, an unfinished run is counted after all if the user
  asks with `--at` for a point that it did reach.
- Two studies add a rule. `scaling_law` takes no run whose log shows that it stopped short, and `along`
  takes a run with no score at some value of its axis as unfinished there.

To tell the user, `failure_notes` (`data/model.py`) makes a note of each such run, and `findings/result.py`
words it. The words are in `findings/sentences/`: `note.failed` in reading.toml, and `[why]` in lengths.toml.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from statistics import mean, median

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data.model import Metric, Run, Setting, State, group_by, without_failed
from archbook.data.names import PLANS, last_part
from archbook.data.runs.early_stopping import has_levelled_off
from archbook.data.runs.lengths import MUCH_LONGER, NEARLY_AS_LONG, SAME_LENGTH
from archbook.data.runs.pieces import Piece, Points
from archbook.data.sheet import NAMED
from archbook.data.spec import as_list
from archbook.data.text import words

_OUTLYING_END = 6
"""Among ends that scatter, one that is so many median deviations short of the median was cut off."""

_FINISHED = (
    "complete completed converged discard done early_stopped finished keep ok succeeded success terminated "
    "true"
)
_STOPPED = (
    "aborted canceled cancelled crash crashed diverged error fail failed failure incomplete interrupted "
    "exception killed nan oom outofmemory pending preempted pruned running stopped timedout timeout waiting"
)
_STATES: dict[str, State] = {
    **dict.fromkeys(_FINISHED.split(), "finished"),
    **dict.fromkeys(_STOPPED.split(), "stopped"),
    "best": "best",
}
_STATE_COLUMN = re.compile(r"(run|job|trial|train|training|exit)?(state|status)|outcome")
_TRUE, _FALSE = {"1.0", "true", "yes"}, {"0.0", "false", "no"}
_NO_ERROR = {"-", "false", "nan", "no", "none", "null", "ok"}


# What a run's own log says of its end.


def with_plans(runs: list[Run], pieces: list[Piece], points: Points) -> list[Run]:
    """Return the runs with `planned`, `state` and `complete` set from the settings of their pieces."""
    clocks = set(points.sheet.clocks) - set(points.sheet.distinct(NAMED))  # less the columns of run names
    axes = {"step", points.axis, points.columns.title("step"), *clocks}
    for name, conditions in points.columns.spec.where.items():
        # A filter such as --where 'step<=500' ends the runs where the user says, whatever their logs say.
        if name in axes and not all(text.strip().startswith(">") for text in as_list(conditions)):
            return [replace(run, reached=None) for run in runs]
    return list(map(_with_plan, runs, pieces))


def _with_plan(run: Run, piece: Piece) -> Run:
    """Set `complete` by whether the run got to its planned length; or, if it has none, by its state."""
    # As config.max_steps becomes maxsteps. Where two columns then have one name, the first wins.
    settings = {last_part(name): value for name, value in reversed(piece.settings.items())}
    state = _state(settings)
    steps = np.unique(run.points.get("step", [])[-50:])
    planned = next((limit for limit in map(settings.get, PLANS) if isinstance(limit, float)), 0)
    if not len(steps) or not 0 <= NEARLY_AS_LONG * steps[-1] <= planned:
        planned = 0  # a limit that the run went well past limits something else, such as an episode

    # Tools write "finished" after a crash too, so it outranks a plan only if it comes from the user.
    if state == "finished" and (not planned or "state" in piece.points.columns.spec.constants):
        return replace(run, state=state, complete=True)
    if not planned:
        return replace(run, state=state, complete=False if state == "stopped" else None)

    furthest = max(steps[-1], run.reached or 0)
    complete = furthest + 1 >= SAME_LENGTH * planned  # steps may be counted from 0
    if len(steps) > 1 and furthest == steps[-1] and state != "stopped":
        # A log that holds only evaluations is complete if the next one would have come after the end.
        complete |= 2 * steps[-1] - steps[-2] > planned
    return replace(run, state=state, planned=planned, complete=bool(complete))


def _state(settings: dict[str, Setting]) -> State | None:
    """Return the state that a column such as `status` gives, or that some other sign of a crash implies."""
    texts = {name: str(value).casefold() for name, value in settings.items()}
    for name in sorted(filter(_STATE_COLUMN.fullmatch, texts), key=lambda name: name != "state"):
        text_words = words(texts[name])
        if state := _STATES.get(texts[name]) or _STATES.get("".join(text_words)):
            return state
        if "stopped" in map(_STATES.get, text_words) and "early" not in text_words:
            return "stopped"  # as in "failed: OOM", but not "stopped early"
    error = settings.get("error", settings.get("exception"))
    signs_of_a_crash = (
        _FALSE.intersection(map(texts.get, ("completed", "finished"))),
        _TRUE.intersection(map(texts.get, ("crashed", "diverged", "failed"))),
        isinstance(error, str) and error.casefold() not in _NO_ERROR,
        settings.get("exitcode") or settings.get("returncode"),
    )
    return "stopped" if any(signs_of_a_crash) else None


# Weighing that evidence.


def mark_unfinished(runs: list[Run], metric: Metric, decisions: Decisions) -> list[Run]:
    """Return the runs, with those that are unfinished marked by the rules above."""
    ended = [run for run in runs if len(run.x) and run.complete is not False]
    usual_lengths = {
        size: {arm[0].variant: median(_ends(arm)) for arm in _by_variant(same_size)}
        for size, same_size in group_by(ended, lambda run: run.size).items()
    }
    marked: dict[Run, Run] = {}
    for (_, size), group in group_by(without_failed(runs), lambda run: (run.slice, run.size)).items():
        for seeds in _by_variant(group):
            marked |= {run: replace(run, sampled=True) for run in seeds if _lacks_only_scores(run, seeds)}
        group = [run for run in group if run not in marked]
        end_unknown = [run for run in group if run.complete is None or (not ended and len(run.x) == 1)]
        marked |= _mark_uneven_ends(end_unknown, metric, decisions)
        for seeds in _by_variant([run for run in group if run not in marked]):
            marked.update(
                zip(seeds, _apply_rules(seeds, usual_lengths.get(size, {}), bool(ended)), strict=True)
            )
    return [marked.get(run, run) for run in runs]


def _lacks_only_scores(run: Run, seeds: list[Run]) -> bool:
    """Return whether the run trained as long as any seed, but a sampled download lost its last scores."""
    if not run.reached or "step" not in run.points or run.complete is False:
        return False
    if run.points["step"][-1] >= NEARLY_AS_LONG * run.reached:
        return False
    trained_to_the_end = run.reached >= SAME_LENGTH * max(seed.reached or 0 for seed in seeds)
    return trained_to_the_end and not _logs_at_steps_of_longest(run, seeds)


def _mark_uneven_ends(runs: list[Run], metric: Metric, decisions: Decisions) -> dict[Run, Run]:
    """Mark the runs as `stopped_early` if they seem to have had no fixed length. Otherwise return nothing.

    They are all the variants' runs, in one slice and at one size, whose logs do not say how they ended.
    They had no fixed length if they are final results, or if their ends scatter in most arms. The user can
    overrule this with `--choose short_runs=unfinished`.
    """
    if not any(_arms_vary(runs)):
        return {}
    ends = np.array(_ends(runs))
    short = list(compress(runs, ends < SAME_LENGTH * ends.max()))
    cut_off, other_readings = [], []
    if all(len(run.x) == 1 for run in runs) or all(run.state == "best" for run in short):
        # Rows of a table and best checkpoints are results, wherever they were taken.
        if _one_is_far_worse(short, runs, metric):
            other_readings = ["unfinished"]
    elif not _ends_scatter(runs, short):
        return {}
    elif not all(has_levelled_off(metric.as_loss(run.y), max(2, len(run.y) // 5)) for run in short):
        if sum(ends == ends.max()) > 1:
            return {}  # several runs reached one end, so that was the length intended
        usual = np.median(ends)
        shortest_usual = min(usual / MUCH_LONGER, usual - _OUTLYING_END * np.median(abs(ends - usual)))
        cut_off = list(compress(runs, ends < shortest_usual))

    excused = [run for run in short if run not in cut_off]
    names, arms = [run.name for run in excused], [run.variant for run in excused]
    if decisions.choose("short_runs", "ended", *names, open_to=other_readings, arms=arms) == "unfinished":
        return {}
    why = Message("why.before_siblings")
    return {
        run: run.failed("unfinished", why) if run in cut_off else replace(run, stopped_early=True)
        for run in runs
    }


def _arms_vary(runs: list[Run]) -> list[bool]:
    """Return, for each variant that has several seeds, whether they differ in length."""
    return [min(ends) < SAME_LENGTH * max(ends) for ends in map(_ends, _by_variant(runs)) if len(ends) > 1]


def _ends_scatter(runs: list[Run], short: list[Run]) -> bool:
    """Return whether half the runs or more are short, no end is shared by most, and most arms' seeds vary."""
    most_at_one_end = max(Counter(_ends(runs)).values())
    return most_at_one_end <= len(runs) / 2 <= len(short) and mean(_arms_vary(runs)) > 1 / 2


def _one_is_far_worse(short: list[Run], runs: list[Run], metric: Metric) -> bool:
    """Return whether one of a few short runs is far worse than its arm's full ones, as if it was cut off."""
    if 2 * len(short) >= len(runs):
        return False
    full = group_by(set(runs).difference(short), lambda run: run.variant)
    for run in short:
        losses = [metric.as_loss(sibling.y)[-1] for sibling in full.get(run.variant, [])]
        if losses and metric.as_loss(run.y)[-1] > max(losses) + np.ptp(losses):
            return True
    return False


def _apply_rules(seeds: list[Run], usual_lengths: dict[str, float], trust_logs: bool) -> Iterator[Run]:
    """Yield each of one variant's seeds, in one slice and at one size, as the three rules mark it.

    Args:
        seeds: The runs that were not excused.
        usual_lengths: By variant, the median length of the runs that are not known to have stopped short.
        trust_logs: Whether there is any such run, at any size.
    """
    full_length = usual_lengths.get(seeds[0].variant) or median(usual_lengths.values() or [np.inf])
    expected_by_plan = _expected_lengths(seeds, max(usual_lengths.values(), default=0))
    for run in seeds:
        end, expected = run.x[-1], expected_by_plan[run.planned]
        # A tool may say "crashed" of a run that had done all its training. With no steps, it is believed.
        fell_short = run.planned or end < SAME_LENGTH * full_length or full_length == 0
        if trust_logs and run.complete is False and fell_short:
            yield run.failed("unfinished", Message("why.before_plan", planned=run.planned))
        elif run.complete and not run.planned:
            yield run  # its tool, its owner or early stopping says that it ended
        elif end < NEARLY_AS_LONG * expected and not _may_be_within_an_episode(run, seeds, expected):
            yield run.failed("unfinished", Message("why.before_siblings"))
        elif run.planned and end < SAME_LENGTH * expected:
            yield run.failed("unfinished", Message("why.no_result_at_plan"))
        elif expected < NEARLY_AS_LONG * end:
            yield replace(run, cut=expected)  # it ran on past its siblings, and is read where they end
        else:
            yield run


def _expected_lengths(seeds: list[Run], longest_arm: float) -> dict[float | None, float]:
    """Return where the seeds end, for each planned length among them. None stands for no plan."""
    by_plan = group_by(seeds, lambda run: run.planned)
    lengths = {plan: max(_ends(runs)) for plan, runs in by_plan.items()}
    if None in by_plan:
        *others, usual = sorted(_ends(by_plan[None]))
        most_end_together = 2 * sum(end >= SAME_LENGTH * others[-1] for end in others) > len(others) + 1
        if most_end_together and max(others[-1], longest_arm) < NEARLY_AS_LONG * usual:
            usual = others[-1]  # one seed ran on past every arm
        # A run that died before it logged its plan is held to a sibling's.
        lengths[None] = max(usual, min((lengths[plan] for plan in lengths if plan), default=0))
    return lengths


def _may_be_within_an_episode(run: Run, seeds: list[Run], end: float) -> bool:
    """Return whether it logs at irregular steps, as when episodes end, and the next may lie past `end`."""
    return run.x[-1] + np.diff(run.x).max(initial=0) > end and not _logs_at_steps_of_longest(run, seeds)


def mark_silent(silent: list[Run], runs: list[Run], metric: Metric) -> list[Run]:
    """Return the runs that logged no score, as unfinished. One that names no slice fails in all of them.

    `data/missing_scores.py` finds them. `runs` are those that did log a score.
    """
    arms = dict.fromkeys((run.variant, run.slice) for run in runs)
    no_points = dict.fromkeys(runs[0].points, np.empty(0))
    why = Message("why.silent", metric=metric.name)
    failed = []
    for run in silent:
        for variant, slice_name in arms:
            if variant == run.variant and run.slice in (None, slice_name):
                failed.append(replace(run, slice=slice_name, points=no_points).failed("unfinished", why))
    return failed


# Once two arms are compared.


def mark_short_sizes(variant: Sequence[Run], baseline: Sequence[Run]) -> tuple[list[Run], list[Run]]:
    """Return both arms, with runs marked unfinished at any size where one arm is unusually short.

    What is usual is the ratio of the arms' lengths at the other sizes, so this takes three sizes or more.
    """
    variant_ends, baseline_ends = _end_by_size(variant), _end_by_size(baseline)
    sizes = [size for size in variant_ends if size in baseline_ends]
    if len(sizes) < 3:
        return list(variant), list(baseline)
    log_ratios = np.log([variant_ends[size] / baseline_ends[size] for size in sizes])
    # One arm may be cheaper at every size. But if the arms are equally long at two, that was the design.
    if np.sum(np.abs(log_ratios) < 1 - SAME_LENGTH) < 2:
        log_ratios -= np.median(log_ratios)
    limit = max(np.log(MUCH_LONGER), 4 * np.median(np.abs(log_ratios)))
    ratios = dict(zip(sizes, log_ratios, strict=True))
    return (
        [_cut_short(run) if ratios.get(run.size, 0) < -limit else run for run in variant],
        [_cut_short(run) if ratios.get(run.size, 0) > limit else run for run in baseline],
    )


def _end_by_size(arm: Sequence[Run]) -> dict[str | None, float]:
    runs = sorted(without_failed(arm), key=lambda run: run.end)
    return {run.size: run.end for run in runs if run.end > 0}


def _cut_short(run: Run) -> Run:
    # Only a curve can show that it stopped early. A lone row is taken as the final result.
    return (
        run.failed("unfinished", Message("why.before_other_arm"))
        if len(run.x) > 1 and not run.complete
        else run
    )


# Helpers.


def _logs_at_steps_of_longest(run: Run, seeds: list[Run]) -> bool:
    return bool(np.isin(run.x, max(seeds, key=lambda seed: seed.x[-1]).x).all())


def _by_variant(runs: list[Run]) -> list[list[Run]]:
    return list(group_by(runs, lambda run: run.variant).values())


def _ends(runs: list[Run]) -> list[float]:
    return [float(run.x[-1]) for run in runs]
