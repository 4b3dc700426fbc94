"""How a run comes to be called unfinished. A short run usually is, unless it had a reason to stop.

An unfinished run has `failure == "unfinished"`, and the reason in `why`. It gives no score, but is drawn and
counted. `judge/checks/failures.py` raises a concern, and `weigh`, in `judge/audit.py`, decides on it. If the
winner has unfinished runs, the verdict must also hold at the last point that all runs share. Where they did
not get far enough for that, it is withheld if the winner lost the larger share of its runs.

A run's *length* is the step, or the count of tokens, of its last score. Its *siblings* are the other seeds of
its variant, in the same slice and at the same model size.

`Assembly.runs` takes these steps, of which all but the second are in this file:

- `with_plans` reads what each run's own log says of its end: its planned length, such as `max_steps`, and
  its state, such as "crashed". It sets `complete` to True, False or None, which is only evidence.
- `mark_early_stops` sets `complete` to True for the runs that end a fixed number of evaluations after their
  best, as early stopping ends them (`early_stopping.py`).
- `mark_unfinished` weighs that evidence, for the runs of one slice and size that did not diverge.

It first excuses two kinds of run:

- one that trained to the end, and only lacks its last scores (`_lacks_last_scores`);
- those that seem to have had no fixed length (`_mark_uneven_ends`). Among them, only a run that ends far
  sooner than the rest is unfinished.

Any other run is unfinished by the first of these rules that holds (`_apply_rules`):

1. `why.stopped_short`: its log shows that it did not get to its end. That is, it stops before 99% of its
   planned length, with room for another evaluation; or it has no plan, is running or crashed, and stops
   before 99% of the length of the runs that ended. This rule is off if every run's log shows that, since
   something else must then have ended them.
2. `why.before_siblings`: it stops before 90% of the length of its sibling seeds. A run with no plan is
   spared this if it is known to be complete. One sibling that ran on sets no length (`_usual_end`), and a
   run that logs at irregular steps may be one step short (`_stops_before_siblings`).
3. `why.no_result_at_plan`: it has a plan, but its last score is before 99% of the length of the furthest
   seed with that plan.

A run that began but logged no score at all is unfinished too (`why.silent`, in `mark_silent`).

More can be found once it is known which arms are compared, and at what point:

- `why.before_other_arm`: at one size alone, it stops well before the other arm (`mark_short_sizes`).
- `why.no_result_there`: it has no score where the runs are compared (`Place.read`, in `judge/places.py`).
  There too, an unfinished run is scored after all if the user asks with `--at` for a point that it did reach.
- `why.lacks_benchmark`: it has no score on one benchmark of an average (`judge/scores.py`).
- Two studies add a rule. `scaling_law/arms.py` takes no run whose log shows that it stopped short, and
  `along/axis.py` takes a run with no score at some value of its axis as unfinished there.

To tell the user, `failure_notes` (`data/model.py`) makes a note of each such run, and `findings/result.py`
words it. The words are in `findings/sentences/`: `note.failed` in reading.toml, and `[why]` in lengths.toml.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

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
    if _filter_cuts_ends(points):
        # A filter such as --where 'step<=500' ends the runs where the user says, whatever their logs say.
        return [replace(run, reached=None) for run in runs]
    return [_with_plan(run, piece) for run, piece in zip(runs, pieces, strict=True)]


def _filter_cuts_ends(points: Points) -> bool:
    """Return whether a `--where` on steps or times may drop the runs' last rows. A lower bound cannot."""
    clocks = set(points.sheet.clocks) - set(points.sheet.distinct(NAMED))  # less the columns of run names
    axes = {"step", points.axis, points.columns.title("step"), *clocks}
    for name, conditions in points.columns.spec.where.items():
        if name in axes and not all(text.strip().startswith(">") for text in as_list(conditions)):
            return True
    return False


def _with_plan(run: Run, piece: Piece) -> Run:
    """Set `complete` by whether the run got to its planned length; or, if it has none, by its state."""
    # Shorten the names, so that config.max_steps is maxsteps. Where two then have one name, the first wins.
    settings = {last_part(name): value for name, value in reversed(piece.settings.items())}
    state = _state(settings)
    steps = np.unique(run.points.get("step", [])[-50:])  # only the last few matter
    planned = _planned_steps(settings, steps)

    # Tools write "finished" after a crash too, so it outranks a plan only if it comes from the user.
    user_gave_state = "state" in piece.points.columns.spec.constants
    if state == "finished" and (user_gave_state or not planned):
        return replace(run, state=state, complete=True)
    if not planned:
        is_complete = False if state == "stopped" else None
        return replace(run, state=state, complete=is_complete)

    # `reached` is the last step of anything in the log, which may lie past the last score.
    furthest = max(steps[-1], run.reached or 0)
    complete = furthest + 1 >= SAME_LENGTH * planned  # steps may be counted from 0
    if len(steps) > 1 and furthest == steps[-1] and state != "stopped":
        # A log that holds only evaluations is complete if the next one would have come after the end.
        next_evaluation = steps[-1] + (steps[-1] - steps[-2])
        complete = complete or next_evaluation > planned
    return replace(run, state=state, planned=planned, complete=bool(complete))


def _planned_steps(settings: dict[str, Setting], steps: np.ndarray) -> float | None:
    """Return the first setting that is named as a plan, such as max_steps, if it fits the run's steps."""
    for name in PLANS:
        limit = settings.get(name)
        if isinstance(limit, float):
            # A limit that the run went well past is no plan. It limits something else, such as an episode.
            fits = limit > 0 and len(steps) > 0 and 0 <= NEARLY_AS_LONG * steps[-1] <= limit
            return limit if fits else None
    return None


def _state(settings: dict[str, Setting]) -> State | None:
    """Return the state that a column such as `status` gives, or that some other sign of a crash implies."""
    columns = [name for name in settings if _STATE_COLUMN.fullmatch(name)]
    columns.sort(key=lambda name: name != "state")  # one called just `state` comes first
    for name in columns:
        text = str(settings[name]).casefold()
        text_words = words(text)
        state = _STATES.get(text) or _STATES.get("".join(text_words))
        if state:
            return state
        # As in "failed: OOM", but not "stopped early".
        if any(_STATES.get(word) == "stopped" for word in text_words) and "early" not in text_words:
            return "stopped"
    return "stopped" if _shows_a_crash(settings) else None


def _shows_a_crash(settings: dict[str, Setting]) -> bool:
    """Return whether a flag, an error's message or an exit code says that the run did not end."""
    if any(str(settings.get(name)).casefold() in _FALSE for name in ("completed", "finished")):
        return True
    if any(str(settings.get(name)).casefold() in _TRUE for name in ("crashed", "diverged", "failed")):
        return True
    error = settings.get("error", settings.get("exception"))
    if isinstance(error, str) and error.casefold() not in _NO_ERROR:
        return True
    return bool(settings.get("exitcode") or settings.get("returncode"))


# Weighing that evidence.


def mark_unfinished(runs: list[Run], metric: Metric, decisions: Decisions) -> list[Run]:
    """Return the runs, with those that are unfinished marked by the rules above."""
    ended = [run for run in runs if len(run.x) and run.complete is not False]
    # If every log says that its run stopped short, something else ended them all, and the logs tell nothing.
    trust_logs = bool(ended)
    ended_by_size = group_by(ended, lambda run: run.size)
    usual_lengths = {size: _usual_lengths(same_size) for size, same_size in ended_by_size.items()}

    marked: dict[Run, Run] = {}  # each run that has been dealt with, and its marked copy
    for (_, size), group in group_by(without_failed(runs), lambda run: (run.slice, run.size)).items():
        # The first excuse: it trained to the end, and only lacks its last scores.
        for seeds in _by_variant(group):
            for run in seeds:
                if _lacks_last_scores(run, seeds):
                    marked[run] = replace(run, lacks_last_scores=True)

        # The second: the runs had no fixed length. It is for those whose logs tell nothing of their ends.
        rest = [run for run in group if run not in marked]
        end_unknown = [run for run in rest if run.complete is None or (not trust_logs and len(run.x) == 1)]
        marked |= _mark_uneven_ends(end_unknown, metric, decisions)

        # The three rules, for the runs with no excuse.
        rest = [run for run in group if run not in marked]
        for seeds in _by_variant(rest):
            marked |= _apply_rules(seeds, usual_lengths.get(size, {}), trust_logs)
    return [marked.get(run, run) for run in runs]


def _usual_lengths(runs: list[Run]) -> dict[str, float]:
    """Return the median length of each variant's runs."""
    return {seeds[0].variant: median(_ends(seeds)) for seeds in _by_variant(runs)}


def _lacks_last_scores(run: Run, seeds: list[Run]) -> bool:
    """Return whether the run trained as long as any seed, but a sampled download lost its last scores."""
    if not run.reached or "step" not in run.points or run.complete is False:
        return False
    if run.points["step"][-1] >= NEARLY_AS_LONG * run.reached:
        return False  # its scores go on to about its end
    trained_to_the_end = run.reached >= SAME_LENGTH * max(seed.reached or 0 for seed in seeds)
    # Sampling keeps other steps of each run. Scores at just the longest seed's steps were not sampled.
    return trained_to_the_end and not _logs_at_steps_of_longest(run, seeds)


def _mark_uneven_ends(runs: list[Run], metric: Metric, decisions: Decisions) -> dict[Run, Run]:
    """Mark the runs as `stopped_early` if they seem to have had no fixed length. Otherwise return nothing.

    They are all the variants' runs, in one slice and at one size, whose logs do not say how they ended.
    They had no fixed length if they are final results, or if their ends scatter in most arms. The user can
    overrule this with `--choose short_runs=unfinished`.
    """
    if not any(_vary_in_length(seeds) for seeds in _by_variant(runs)):
        return {}
    ends = _ends(runs)
    longest = max(ends)
    short = [run for run in runs if run.x[-1] < SAME_LENGTH * longest]

    # Rows of a table and best checkpoints are results, wherever they were taken.
    if all(len(run.x) == 1 for run in runs) or all(run.state == "best" for run in short):
        return _excuse(runs, short, decisions, in_doubt=_one_is_far_worse(short, runs, metric))
    if not _ends_scatter(runs, short):
        return {}
    # Curves that gained next to nothing in their last fifth had no more to learn.
    if all(has_levelled_off(metric.as_loss(run.y), last=max(2, len(run.y) // 5)) for run in short):
        return _excuse(runs, short, decisions)
    if ends.count(longest) > 1:
        return {}  # several runs reached one end, so that was the length intended

    # Each run ended somewhere else, as under a limit on time. One that ended far sooner was still cut off.
    cut_off = _far_shorter_than_most(runs)
    marked = _excuse(runs, [run for run in short if run not in cut_off], decisions)
    if marked:
        for run in cut_off:
            marked[run] = run.failed("unfinished", Message("why.before_siblings"))
    return marked


def _excuse(
    runs: list[Run], short: list[Run], decisions: Decisions, *, in_doubt: bool = False
) -> dict[Run, Run]:
    """Record the choice to count the `short` runs, and mark all the `runs`, unless the user overrules it."""
    names = [run.name for run in short]
    arms = [run.variant for run in short]
    other_readings = ["unfinished"] if in_doubt else []
    if decisions.choose("short_runs", "ended", *names, open_to=other_readings, arms=arms) == "unfinished":
        return {}
    return {run: replace(run, stopped_early=True) for run in runs}


def _one_is_far_worse(short: list[Run], runs: list[Run], metric: Metric) -> bool:
    """Return whether one of a few short runs is far worse than its arm's full ones, as if it was cut off.

    Far worse is beyond the worst of them by more than their whole range.
    """
    if len(short) >= len(runs) / 2:
        return False
    full = group_by(set(runs).difference(short), lambda run: run.variant)
    for run in short:
        losses = [metric.as_loss(sibling.y)[-1] for sibling in full.get(run.variant, [])]
        if losses and metric.as_loss(run.y)[-1] > max(losses) + np.ptp(losses):
            return True
    return False


def _ends_scatter(runs: list[Run], short: list[Run]) -> bool:
    """Return whether the runs end all over the place, as opposed to a few that fall short of the rest."""
    many_are_short = len(short) >= len(runs) / 2
    most_share_an_end = max(Counter(_ends(runs)).values()) > len(runs) / 2
    arms = [seeds for seeds in _by_variant(runs) if len(seeds) > 1]
    most_arms_vary = sum(_vary_in_length(seeds) for seeds in arms) > len(arms) / 2
    return many_are_short and most_arms_vary and not most_share_an_end


def _far_shorter_than_most(runs: list[Run]) -> list[Run]:
    """Return the runs that end far before the median: both by a factor, and for how much the ends vary."""
    ends = _ends(runs)
    usual = median(ends)
    usual_deviation = median(abs(end - usual) for end in ends)
    shortest_usual = min(usual / MUCH_LONGER, usual - _OUTLYING_END * usual_deviation)
    return [run for run in runs if run.x[-1] < shortest_usual]


def _apply_rules(seeds: list[Run], usual_lengths: dict[str, float], trust_logs: bool) -> dict[Run, Run]:
    """Apply the three rules to one variant's seeds, in one slice and at one size. Returns those they mark.

    Args:
        seeds: The runs that were not excused.
        usual_lengths: By variant, the median length of the runs that are not known to have stopped short.
        trust_logs: Whether there is any such run, at any size.
    """
    expected_by_plan = _expected_lengths(seeds, longest_arm=max(usual_lengths.values(), default=0))
    marked = {}
    for run in seeds:
        end = run.x[-1]
        expected = expected_by_plan[run.planned]
        if trust_logs and _log_shows_it_stopped_short(run, usual_lengths):  # rule 1
            marked[run] = run.failed("unfinished", Message("why.stopped_short", planned=run.planned))
        elif run.complete and not run.planned:
            continue  # its tool, its owner or early stopping says that it ended
        elif _stops_before_siblings(run, seeds, expected):  # rule 2
            marked[run] = run.failed("unfinished", Message("why.before_siblings"))
        elif run.planned and end < SAME_LENGTH * expected:  # rule 3
            marked[run] = run.failed("unfinished", Message("why.no_result_at_plan"))
        elif expected < NEARLY_AS_LONG * end:
            marked[run] = replace(run, cut=expected)  # it ran on past its siblings, so is read where they end
    return marked


def _log_shows_it_stopped_short(run: Run, usual_lengths: dict[str, float]) -> bool:
    """Return whether it fell short of its plan; or, with none, was stopped short of the runs that ended."""
    if run.complete is not False:
        return False
    if run.planned or not usual_lengths:
        return True
    # Only its state says so, and a tool may say "crashed" of a run that had done all its training. So compare
    # it with the runs that ended: those of its own variant, or else those of the others.
    full_length = usual_lengths.get(run.variant) or median(usual_lengths.values())
    if full_length == 0:
        return True  # the logs have no steps, so the state is all there is to go by
    return run.x[-1] < SAME_LENGTH * full_length


def _stops_before_siblings(run: Run, seeds: list[Run], expected: float) -> bool:
    """Return whether the run is clearly shorter than `expected`, which is where its siblings end."""
    if run.x[-1] >= NEARLY_AS_LONG * expected:
        return False
    if len(run.x) == 1 or _logs_at_steps_of_longest(run, seeds):
        return True
    # It logs at irregular steps, as when episodes end, so it may have been in the middle of a long one.
    longest_interval = np.diff(run.x).max()
    return run.x[-1] + longest_interval <= expected


def _expected_lengths(seeds: list[Run], longest_arm: float) -> dict[float | None, float]:
    """Return where the seeds end, for each planned length among them. None stands for no plan."""
    by_plan = group_by(seeds, lambda run: run.planned)
    lengths = {plan: max(_ends(runs)) for plan, runs in by_plan.items()}
    if None in by_plan:
        # A run that died before it logged its plan is held to a sibling's.
        shortest_planned = min((length for plan, length in lengths.items() if plan), default=0)
        lengths[None] = max(_usual_end(by_plan[None], longest_arm), shortest_planned)
    return lengths


def _usual_end(seeds: list[Run], longest_arm: float) -> float:
    """Return where seeds with no plan were meant to end. As a rule, that is where the longest does.

    But one seed may have been left running. If most end together, and it alone goes well past both them and
    `longest_arm` (the greatest of the variants' usual lengths), then the others' end counts.
    """
    ends = sorted(_ends(seeds))
    if len(ends) == 1:
        return ends[0]
    second_longest, longest = ends[-2:]
    ending_together = [end for end in ends[:-1] if end >= SAME_LENGTH * second_longest]
    most_end_together = len(ending_together) > len(seeds) / 2
    one_ran_on = max(second_longest, longest_arm) < NEARLY_AS_LONG * longest
    return second_longest if most_end_together and one_ran_on else longest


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
    # One arm may be cheaper at every size, so measure from the usual ratio. But if the arms are equally long
    # at two sizes, that was the design.
    equally_long = np.abs(log_ratios) < 1 - SAME_LENGTH
    if equally_long.sum() < 2:
        log_ratios -= np.median(log_ratios)
    # A ratio is unusual if it is large in itself, and also four times as far out as most are.
    limit = max(np.log(MUCH_LONGER), 4 * np.median(np.abs(log_ratios)))
    variant_short = {size for size, ratio in zip(sizes, log_ratios, strict=True) if ratio < -limit}
    baseline_short = {size for size, ratio in zip(sizes, log_ratios, strict=True) if ratio > limit}
    return _unfinished_at(variant_short, variant), _unfinished_at(baseline_short, baseline)


def _end_by_size(arm: Sequence[Run]) -> dict[str | None, float]:
    """Return the length of an arm's longest run at each size."""
    trained = [run for run in without_failed(arm) if run.end > 0]
    by_size = group_by(trained, lambda run: run.size)
    return {size: max(run.end for run in runs) for size, runs in by_size.items()}


def _unfinished_at(sizes: set[str | None], arm: Sequence[Run]) -> list[Run]:
    """Return an arm's runs, with those of these sizes marked unless they are known to be complete."""
    marked = []
    for run in arm:
        # Only a curve can show that it stopped early. A lone row is taken as the final result.
        if run.size in sizes and len(run.x) > 1 and not run.complete:
            run = run.failed("unfinished", Message("why.before_other_arm"))
        marked.append(run)
    return marked


# Helpers.


def _vary_in_length(seeds: list[Run]) -> bool:
    ends = _ends(seeds)
    return min(ends) < SAME_LENGTH * max(ends)


def _logs_at_steps_of_longest(run: Run, seeds: list[Run]) -> bool:
    """Return whether the longest seed has a score at every step at which this run has one."""
    longest = max(seeds, key=lambda seed: seed.x[-1])
    return bool(np.isin(run.x, longest.x).all())


def _by_variant(runs: list[Run]) -> list[list[Run]]:
    return list(group_by(runs, lambda run: run.variant).values())


def _ends(runs: list[Run]) -> list[float]:
    return [float(run.x[-1]) for run in runs]
