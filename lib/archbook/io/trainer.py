"""Read the state that Hugging Face's Trainer saves, and what it prints."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from archbook.common.errors import InputError
from archbook.io.console import Console
from archbook.io.log import Log, NotALog, Options
from archbook.io.numbers import NUMBER
from archbook.io.points import CLOSING_NOTE
from archbook.io.records import Record, Records, flatten, part
from archbook.io.source import Source

PRINTED_ENTRY = re.compile(
    rf"\{{(?=.*'(?:loss|\w+_runtime)': )(?:'[^']+': [^{{}}]*)?'epoch': '?{NUMBER}[^{{}}]*\}}"
)
_FIELD = re.compile(rf"'([^']+)': (?:'|np\.float\d+\()?({NUMBER})['),}}]")
_PROGRESS_BAR = re.compile(r"^(?:\[\w+\]:|\d+: )? *\d+%\|[^|]*\| *(?P<step>\d+)/(?P<total>\d+) \[")
_PATIENCE_KEYS = ("attributes.early_stopping_patience_counter", "args.early_stopping_patience")
_PLANNED = re.compile(r"Total optimization steps = ([\d,]+)")

Bars = list[re.Match[str]]
"""The next few progress bars after an entry, each with its `step` and its `total`."""


def read_state(state: Record, path: Path, options: Options) -> Log:
    """Read trainer_state.json, and tell from it whether the run reached its planned end."""
    log = _history_log(state["log_history"], "hf_trainer_state", path, options)
    reached, planned = str(state.get("global_step")), str(state.get("max_steps"))
    is_short = reached.isdigit() and planned.isdigit() and int(reached) < int(planned)
    best = state.get("best_model_checkpoint")
    is_best = str(best).endswith(f"checkpoint-{reached}")
    # Older versions save no callbacks. The closing totals are never written after a crash.
    ended_past_best = is_short and log.state and best and not is_best and "stateful_callbacks" not in state
    if ended_past_best or _ran_out_of_patience(state):
        log.state = "finished"
        log.add_note("Training was stopped early, on purpose.")
    elif planned.isdigit():
        log.planned_steps = float(planned) or None
        if is_short:
            log.saved_early = "best" if is_best else "latest"
            why = ", as the best so far" if is_best else ""
            log.add_note(f"The state was saved at step {reached} of {planned}{why}.")
    return log


def drop_plans_of_best_checkpoints(logs: Sequence[Log]) -> None:
    """Drop the planned length of runs that cannot be held to it, as only a best checkpoint was kept.

    With `save_total_limit=1` a finished run keeps only its best checkpoint, just as a crash after it would.
    The runs that reached that length lose it too, so that each counts where it was best. It stands if a run
    with that plan left closing totals, as the rest would then have on finishing.
    """
    states = [log for log in logs if log.format == "hf_trainer_state"]
    plans = {log.planned_steps for log in states if log.saved_early == "best"}
    plans -= {log.planned_steps for log in states if log.state}
    for log in states:
        if log.planned_steps in plans and log.saved_early != "latest":
            log.planned_steps = None
            if log.saved_early == "best":
                log.state = "best"
                log.add_note(
                    "A best checkpoint does not show whether training went on, "
                    "so max_steps is not taken as a plan."
                )


def _ran_out_of_patience(state: Record) -> bool:
    """Whether some early-stopping callback has waited as long as it was to."""
    for saved in part(state, "stateful_callbacks").values():
        callbacks = saved if isinstance(saved, list) else [saved]  # several of one class are a list
        for callback in callbacks:
            fields = flatten(callback) if isinstance(callback, dict) else {}
            waited, patience = (str(fields.get(key)) for key in _PATIENCE_KEYS)
            if waited.isdigit() and patience.isdigit() and int(waited) >= max(1, int(patience)):
                return True
    return False


def read_printed(source: Source, options: Options) -> Log:
    """Read a console. The Trainer prints no step, but after each entry it redraws a progress bar with one."""
    console = Console(source)
    entries: list[Record] = []
    bars: list[Bars] = []
    for line in console:
        if match := console.match_data(PRINTED_ENTRY):
            entries.append(dict(_FIELD.findall(match[0])))
            bars.append([])
        elif bars and len(bars[-1]) < 4 and (bar := _PROGRESS_BAR.match(line)):
            bars[-1].append(bar)
        elif planned := _PLANNED.search(line):
            console.planned_steps = float(planned[1].replace(",", ""))
    if not entries:
        raise NotALog(f"No line of {source.path} matches in full.")
    epochs = np.array([entry.get("epoch", "nan") for entry in entries], float)
    total, steps = _steps_from_bars(entries, epochs, bars)
    if _keep_pace(entries, epochs, steps):
        entries = [{"step": step} | entry for step, entry in zip(steps, entries, strict=True)]
        console.planned_steps = float(total)
    else:
        console.planned_steps = None
        console.notes.append(
            "No progress bar keeps pace with the printed values, so the epoch stands for the step. "
            "trainer_state.json has the steps."
        )
    return console.describe(_history_log(entries, "hf_trainer_console", source.path, options))


def _steps_from_bars(entries: list[Record], epochs: np.ndarray, bars: list[Bars]) -> tuple[str, list[str]]:
    """Return the total of training's bar, and each entry's step or "". Evaluations draw bars of their own."""
    totals = [
        after[0]["total"] for entry, after in zip(entries, bars, strict=True) if after and "loss" in entry
    ]
    total = totals[0] if totals else ""
    steps: list[str] = []
    for index, after in enumerate(bars):
        step = next((bar["step"] for bar in after if bar["total"] == total), "")
        if not step and steps and np.isclose(epochs[index], epochs[index - 1], rtol=5e-4):
            step = steps[-1]  # no bar follows it, but the entry before is of the same epoch
        steps.append(step)
    return total, steps


def _keep_pace(entries: list[Record], epochs: np.ndarray, steps: list[str]) -> bool:
    """Whether the bars' steps go with the epochs. They do not if the entries were held in a buffer."""
    training_steps = [step for step, entry in zip(steps, entries, strict=True) if "loss" in entry]
    if not all(steps) or any(step == next_step for step, next_step in pairwise(training_steps)):
        return False
    numbers = np.array(steps, float)
    if not numbers.max():
        return False
    expected_epochs = numbers * epochs[numbers.argmax()] / numbers.max()
    # Epochs are printed to two decimals, or to four figures.
    return np.allclose(expected_epochs, epochs, rtol=0.002, atol=0.011)


def _history_log(entries: Iterable[Any], format: str, path: Path, options: Options) -> Log:
    """Make a log of the entries. Those that score the model again after the closing totals are `void`."""
    records = Records(path)
    has_ended, void = False, []
    curves: set[str] = set()
    for entry in entries:
        if not isinstance(entry, dict):
            raise InputError(f"{path}: log_history holds an entry that is not an object. Remove it.")
        records.add(flatten(entry))
        if "train_loss" in entry and "train_runtime" in entry:
            has_ended = True
            records.notes = ["train_loss is the mean over the whole run; the curve is loss."]
        elif "loss" in entry:  # training went on
            has_ended = False
        # By then the Trainer may have loaded its best checkpoint. A run's only evaluation stays its result.
        void.append(has_ended and "train_runtime" not in entry and not entry.keys().isdisjoint(curves))
        if not has_ended:
            curves.update(entry.keys() - {"step", "epoch"})
    if any(void):
        records.notes.append(CLOSING_NOTE)
    log = records.to_log(format, options)
    log.void = np.array(void, bool)
    if has_ended:
        log.state = "finished"
    return log
