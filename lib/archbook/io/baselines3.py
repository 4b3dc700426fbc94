"""Read Stable-Baselines3's episode monitors and `evaluations.npz`. Its `progress.csv` is a plain table."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.io import limits
from archbook.io.log import Log, NotALog
from archbook.io.numbers import as_floats, nullable_floats

_START = re.compile(r'#\{[^\n]*"t_start": *(\d+\.?\d*)')
_ENVIRONMENT = re.compile(r'#\{[^\n]*"env_id": *"(?!None")([^"]+)"')
_METRIC_NAMES = {
    "results": "eval/mean_reward",
    "ep_lengths": "eval/mean_ep_length",
    "successes": "eval/success_rate",
}


def describe_if_monitor(log: Log, text: str) -> None:
    """Give a monitor its steps and time stamps. It has each episode's reward, length and time: r, l and t."""
    start = _START.match(text)
    if not start or not {"r", "l", "t"} <= set(log.columns):
        return
    log.format = "sb3_monitor"
    log.step_column = "timesteps"
    log.time_column = "wall_time"
    log.table["timesteps"] = nullable_floats(np.nancumsum(as_floats(log.numbers("l"))))
    log.table["wall_time"] = log.numbers("t") + float(start[1])
    log.notes = log.notes[1:]  # the first is of the line above the header, which is read after all
    if environment := _ENVIRONMENT.match(text):
        log.settings["env_id"] = environment[1]


def share_timesteps(logs: Sequence[Log]) -> None:
    """Make the numbered monitors in one folder count the steps of all their environments together."""
    monitors_in = defaultdict(list)
    for log in logs:
        if log.format == "sb3_monitor" and re.fullmatch(r"\d+\.monitor\.csv", log.path.name):
            monitors_in[log.folder].append(log)
    for monitors in monitors_in.values():
        episodes = pd.concat(map(_episodes, monitors), keys=range(len(monitors)))
        episodes["timesteps"] = episodes.sort_values(["restarts", "wall_time"])["length"].fillna(0).cumsum()
        for number, monitor in enumerate(monitors):
            if len(monitor.table):
                monitor.table["timesteps"] = episodes["timesteps"][number]


def _episodes(monitor: Log) -> pd.DataFrame:
    # Appended to after a restart, a monitor keeps its header and counts its seconds from 0 again.
    seconds = as_floats(monitor.numbers("t"))
    restarts = np.cumsum(np.diff(seconds, prepend=0) < -seconds)
    return monitor.table[["wall_time"]].assign(restarts=restarts, length=monitor.numbers("l"))


def read_evaluations(path: Path) -> Log:
    """Read each evaluation's mean over its episodes, under the name by which the callback logs it."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            if not {"timesteps", "results"} <= set(archive.files):
                raise NotALog(f"{path} is a NumPy archive, but not of evaluations. Save its arrays as CSV.")
            limits.check_unzipped_size(path, archive.zip)
            steps = archive["timesteps"].astype(float).ravel()
            means = {
                name: nullable_floats(archive[key].astype(float).reshape(len(steps), -1).mean(axis=1))
                for key, name in _METRIC_NAMES.items()
                if key in archive.files
            }
    except (ValueError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is a NumPy archive that cannot be read ({error}). Save it again.") from None
    table = pd.DataFrame({"timesteps": nullable_floats(steps), **means})
    return Log("sb3_evaluations", (path,), table, step_column="timesteps")
