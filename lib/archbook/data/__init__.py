"""From logs and a `dataset.yml` to a `Dataset`: the tables and runs that a study analyses.

The types, which are the place to start:

- `schema.py`: `TableSchema` and `Column`, with which a study says what table it needs.
- `spec.py`: `DatasetSpec`, what a dataset.yml may say.
- `model.py`: `Run`, `Runs` and `Metric`.
- `dataset.py`: `Dataset`, which holds them all.

`loading.py` takes the steps in order. It reads the files (`files.py`), stacks their rows (`sheet.py`),
guesses whatever dataset.yml leaves unsaid (`guess/`), builds a table under the study's column names
(`tables.py`), and assembles its rows into runs. `runs/` does that last step, and so decides which runs
diverged or are unfinished. The steps hand on a `Columns` (`columns.py`), and record in its `Decisions` every
guess and every row that is left out.
"""

from archbook.data.dataset import MAIN, Dataset, InputFile
from archbook.data.loading import load_folder
from archbook.data.schema import Column, TableSchema
from archbook.data.spec import Claim, DatasetSpec
from archbook.data.spec_file import SPEC_FILE, make_spec, read_spec

__all__ = [
    "MAIN",
    "SPEC_FILE",
    "Claim",
    "Column",
    "Dataset",
    "DatasetSpec",
    "InputFile",
    "TableSchema",
    "load_folder",
    "make_spec",
    "read_spec",
]
