"""Read Ultralytics' YOLO: results.csv, and the plan in args.yaml."""

from archbook.common.phrases import counted
from archbook.io.log import Log


def is_results(log: Log) -> bool:
    is_named = log.path.name == "results.csv" and log.step_column == "epoch"
    return is_named and any(name.startswith("metrics/") for name in log.columns)


def apply_settings(log: Log) -> None:
    """Read a results.csv in the light of its args.yaml."""
    epochs = log.settings.get("epochs", "")
    patience = log.settings.get("patience", "")
    hours = log.settings.get("time", "")
    may_stop_early = (patience.isdigit() and 0 < int(patience) < len(log.table)) or hours not in ("", "null")
    if epochs.isdigit() and not may_stop_early:
        log.planned_steps = float(epochs)
    if log.settings.get("val", "").lower() == "false":
        # Every score is then written as 0 until the first validation, usually the last epoch's.
        scores = log.table.filter(regex="^(metrics|val)/").select_dtypes("number").astype("Float64")
        unscored = (scores.to_numpy(float, na_value=1) == 0).all(axis=1)
        if scores.size and unscored.any():
            for name, cells in scores.items():
                log.table[name] = cells.mask(unscored)
            log.add_note(
                f"Left out the zeros of {counted(unscored.sum(), 'epoch')} without validation (val: false).",
                "dropped",
            )
