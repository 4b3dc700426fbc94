"""Find the files that may be logs, in the files, globs and folders that the user named."""

import glob
import os
import re
from itertools import islice, takewhile
from pathlib import Path

from archbook.common.errors import InputError
from archbook.common.phrases import nearest
from archbook.io import harness, limits, mlflow, wandb_run
from archbook.io.naming import absolute

_HIDDEN_PREFIXES = (".", "__")
_NEVER_A_LOG = re.compile(
    r"""
      (?!evaluations\.npz$) .*\.(?:
          py|pyc|ipynb|sh|md|rst|html|ya?ml|toml|cfg|ini|lock|jinja                  # code and documents
        | png|jpe?g|gif|svg|pdf|mp4                                                  # pictures
        | pt|pth|ckpt|bin|safetensors|distcp|npy|npz|pkl|h5|onnx|model|zip|tar       # weights
        | db-wal|db-shm|db-journal|syncstate|synced )                                # trackers' state
    | (?:.*config|args|h?params|tokenizer|vocab|special_tokens_map|added_tokens|.*\.index|wandb-\w+)\.json
    | (?:experiment_state|basic-variant-state|search_gen_state)-.*                   # Ray Tune's state
    | (?:requirements|merges|vocab)\.txt
    | ~\$.*                                                                          # Excel's lock
    """,
    re.IGNORECASE | re.VERBOSE,
)


class FileSearch:
    """The files under some paths. One that the user named must be a log; any other may be passed over."""

    def __init__(self, has_pattern: bool, wants_samples: bool) -> None:
        self.has_pattern = has_pattern
        self.wants_samples = wants_samples
        self.files: dict[Path, bool] = {}
        """Each file that may be a log, and whether the user named it."""
        self.ignored: list[Path] = []
        """The files whose names show that they are no logs."""
        self._roots: list[Path] = []
        self._visited: set[Path] = set()

    @property
    def base(self) -> Path:
        """The deepest folder that holds everything that was named."""
        return Path(os.path.commonpath(self._roots))

    def add(self, path_or_glob: str) -> None:
        path = Path(path_or_glob).expanduser()
        if not path.exists():
            self._add_glob(path)
        elif path.is_dir() or path.is_file():
            _check_file_count(path)
            self._add_root(path, named=True)
        else:
            raise InputError(f"{path_or_glob} is a pipe or a device. Save the log to a file first.")

    def _add_glob(self, pattern: Path) -> None:
        matches = list(islice(glob.iglob(str(pattern), recursive=True), limits.FILES + 1))  # noqa: PTH207
        limits.check_files(pattern, len(matches))
        if not matches:
            raise _missing_error(pattern)
        fixed_parts = takewhile(lambda part: not glob.has_magic(part), pattern.parts)
        self._roots.append(absolute(Path(*fixed_parts)))
        for match in sorted(map(Path, matches), key=natural_order):
            self._add_root(match, named=False)

    def _add_root(self, path: Path, named: bool) -> None:
        self._roots.append(absolute(path if path.is_dir() else path.parent))
        self._visit(path, named, depth=0)

    def _visit(self, path: Path, named: bool, depth: int) -> None:
        real_path = path.resolve()
        if real_path in self._visited:
            return
        self._visited.add(real_path)
        limits.check_files(self._roots[-1], len(self._visited))
        limits.check_depth(depth)

        if path.is_dir():
            self._visit_folder(path, named, depth)
        elif named or (path.is_file() and self._may_be_a_log(path)):
            self.files[path] = named
        elif path.name != "meta.yaml":
            self.ignored.append(path)

    def _visit_folder(self, folder: Path, named: bool, depth: int) -> None:
        if mlflow.is_run_folder(folder):
            self.files[folder / "meta.yaml"] = named
        elif not self.has_pattern and (run_file := wandb_run.find_run_file(folder)):
            self._visit(run_file, named, depth + 1)  # its files/ only repeat the history
        elif not named and mlflow.is_artifacts(folder):
            self.ignored.append(folder)
        else:
            # Links come last, so that W&B's latest-run does not lend its name to a run.
            for child in sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), natural_order(path))):
                if not child.name.startswith(_HIDDEN_PREFIXES):
                    self._visit(child, named=False, depth=depth + 1)

    def _may_be_a_log(self, path: Path) -> bool:
        if path.suffix == ".wandb":
            return not self.has_pattern
        if harness.SAMPLES_NAME.fullmatch(path.name):
            return self.wants_samples
        return not _NEVER_A_LOG.fullmatch(path.name) and not wandb_run.is_debug_log(path)


def natural_order(path: Path) -> list[str]:
    """Return a key that sorts seed2 before seed10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def _check_file_count(root: Path) -> None:
    """Refuse a folder with too many files, long before a visit of each would. Trackers' runs count as one."""
    count = 0
    for folder, subfolders, files in os.walk(root):
        may_be_a_run = not {"metrics", "files", "logs"}.isdisjoint(subfolders) or folder.endswith("artifacts")
        if may_be_a_run and _belongs_to_a_tracker(Path(folder)):
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith(_HIDDEN_PREFIXES)]
        count += len(subfolders) + sum(not name.startswith(_HIDDEN_PREFIXES) for name in files)
        limits.check_files(root, count)


def _belongs_to_a_tracker(folder: Path) -> bool:
    return bool(
        mlflow.is_run_folder(folder) or mlflow.is_artifacts(folder) or wandb_run.find_run_file(folder)
    )


def _missing_error(path: Path) -> InputError:
    if glob.has_magic(str(path)):
        return InputError(f"No file matches {path}.")
    message = f"{path} does not exist."
    if path.parent.is_dir() and (neighbours := sorted(other.name for other in path.parent.iterdir())):
        message += f" {nearest(path.name, neighbours)}"
    return InputError(message)
