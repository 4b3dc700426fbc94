"""Read Ray Tune's trials. Each has a folder, and writes its results as JSON Lines, as CSV and as events."""

from archbook.io.log import Log
from archbook.io.numbers import is_numeric
from archbook.io.records import Record

_BOOKKEEPING = (
    *("trial_id", "experiment_id", "experiment_tag", "date", "pid", "hostname", "node_ip", "done"),
    *("time_since_restore", "iterations_since_restore", "timesteps_since_restore", "warmup_time"),
    *("checkpoint_dir_name", "should_checkpoint"),
)
_TIMESTEPS = ("timesteps_total", "num_env_steps_sampled_lifetime")


def restore_nans(row: Record) -> Record:
    """Mend a line of result.json, where a NaN of single precision is "null" and would pass for a blank."""
    if "time_this_iter_s" not in row:
        return row
    return row | {key: "nan" for key, cell in row.items() if cell == "null" and not key.startswith("config.")}


def describe_if_trial(log: Log) -> None:
    """Find a trial's step and bookkeeping. `done` gives no state: a scheduler's early stop sets it too."""
    table = log.table
    if "training_iteration" not in table or "time_this_iter_s" not in table:
        return
    log.format = "ray_tune"
    log.run_column = None
    log.attributes = tuple(
        name for name in log.columns if name in _BOOKKEEPING or name.startswith(("config.", "config/"))
    )
    if log.step_column == "training_iteration":  # which does more work in one trial than in another
        for name, counter in table.filter(_TIMESTEPS).items():
            if is_numeric(counter) and not counter.hasnans and counter.any():
                log.step_column = str(name)
                break


def drop_repeated_config(log: Log) -> None:
    """Drop the columns of result.json that repeat params.json. One that the scheduler changed stays."""
    names = [f"config.{name}" for name in log.settings]
    repeated = [name for name in names if name in log.table and log.table[name].nunique() == 1]
    log.table = log.table.drop(columns=repeated)
    log.attributes = tuple(name for name in log.attributes if name not in repeated)
