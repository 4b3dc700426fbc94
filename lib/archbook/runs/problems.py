"""Tables whose rows are finished models' scores, on one problem or on one benchmark."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from archbook.errors import InputError
from archbook.phrases import counted, listed
from archbook.runs.cells import Cells, Text
from archbook.runs.columns import Columns
from archbook.runs.harness_scores import WHOLE
from archbook.runs.wording import mend, words

_CONDITIONS = {"shot", "shots", "fewshot", "metric", "filter", "step", "checkpoint", "revision", "size"}
_CONDITIONS |= {"split", "temperature", "template", "task", "subset", "dataset", "model", "version"}
_CONDITIONS |= {"generation", "instruction", "language", "lang"}


def with_own_stderr(found: Columns) -> dict[str, str | list[str]]:
    """The mapping, with the standard error that is named after the score, as `acc_stderr` is after `acc`."""
    metric, comma, kept = found.title("score").partition(",")
    names = (found.sheet.find(f"{metric}_{suffix}{comma}{kept}") for suffix in ("stderr", "se", "sem"))
    own = None if found.has("stderr") else next(filter(None, names), None)
    return {"stderr": own, **found.spec.columns} if own else found.spec.columns


def refuse_mixed_repeats(ours: Mapping[str, Cells], spare: Mapping[str, Cells], files: str) -> None:
    """Samples of one problem may repeat. Scores under other conditions, or of whole benchmarks, may not."""
    keys = {name: ours[name].as_text() for name in ("variant", "benchmark", "item") if name in ours}
    table = pd.DataFrame({name: text.codes for name, text in keys.items()})
    is_whole = np.ones(len(table), bool)
    if "item" in keys:
        is_whole = np.isin(
            keys["item"].codes, [i for i, name in enumerate(keys["item"].names) if name == WHOLE]
        )
    if not (repeats := table.duplicated(keep=False).to_numpy()).any():
        return
    groups = table[repeats].groupby([*keys]).ngroup().to_numpy()

    def varying(cells: Cells) -> np.ndarray:
        own = cells.take(repeats)
        values = pd.Series(own.codes if isinstance(own, Text) else own.values).groupby(groups)
        return np.flatnonzero(repeats)[(values.transform("min") < values.transform("max")).to_numpy()]

    conditions = {n: rows for n in spare if _CONDITIONS & set(words(n)) and len(rows := varying(spare[n]))}
    wholes = [row for row in varying(ours["score"]) if is_whole[row]] if is_whole.any() else []
    if not conditions and not wholes:
        return
    row = wholes[0] if wholes else next(iter(conditions.values()))[0]
    same = (table == table.iloc[row]).all(axis=1).to_numpy()
    names = [name for name in (spare if wholes else conditions) if spare[name].take(same).varies()]
    label = {name: text.names[text.codes[row]] for name, text in keys.items()}
    place = "".join(
        f" {word} {label[key]}"
        for key, word in (("benchmark", "on"), ("item", "for item"))
        if label.get(key, WHOLE) != WHOLE
    )
    said = f"{files}: {label['variant']} has {counted(same.sum(), 'score')}{place}"
    ways = []
    if names:
        first = min(names, key=lambda name: not _CONDITIONS & set(words(name)))
        said += f", which differ in {listed(names, 6)}"
        ways.append(f"Keep one with {mend('where', spare[first].take(same).as_text().used()[0], first)}.")
        ways.append(
            f"To compare them, give --map 'variant={{variant}} {{{first}}}', or --map benchmark={first}."
        )
    if "item" not in keys:
        ways.append(f"If each row is a problem, name it with {mend('columns', 'COLUMN', 'item')}.")
    if wholes:
        ways.append("If they are separate training runs, use the study ablation.")
    raise InputError(f"{said}. {' '.join(ways)}")
