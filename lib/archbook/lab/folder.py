"""A dataset's folder: where it is, and writing into it without losing the user's edits.

The lab keeps a copy of each file that it writes, beside the checkpoints. Whatever differs from that copy
when the lab runs again is the user's edit.
"""

import re
import shutil
import uuid
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archbook.common.errors import InputError
from archbook.common.phrases import listed
from archbook.common.progress import say
from archbook.lab.yaml_writer import to_yaml

if TYPE_CHECKING:
    import pandas as pd

CHECKPOINTS = ".checkpoints"  # in a dataset's folder
# These experiments write datasets for a study of another name.
_STUDY_OF = {"recall": "linear-attention", "retrieval": "sparse-attention", "swap": "sparse-attention"}
_TOP_LEVEL_KEY = re.compile(r"""^(?=["']?(\w+)["']?[ \t]*:)""", re.MULTILINE)


def default_folder(experiment: str, name: str) -> Path:
    """Return the folder to use without --out. `name` is that of the preset or of the model."""
    if experiment in _STUDY_OF:
        return Path("data", _STUDY_OF[experiment], f"{experiment}-{name}")
    return Path("data", experiment, f"lab-{name}")


def choose_folder(options: Namespace, name: str) -> Path:
    """Settle `options.out`, and return it. It must be new, empty, or a folder that the lab began."""
    folder = options.out = options.out or default_folder(options.experiment, name)
    if folder.is_file():
        raise InputError(f"--out {folder} is a file. Give a folder.")
    if any(folder.glob("*")) and not (folder / CHECKPOINTS).is_dir():
        raise InputError(
            f"{folder} already holds files, and no checkpoints to carry on from. "
            "Give --out a new or empty folder."
        )
    return folder


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once written, so that a kill never leaves half a file."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Mend that, or change --out.") from error
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def create_checkpoint_folder(folder: Path) -> None:
    """Create the dataset's folder of checkpoints, which git ignores."""
    write_text(folder / CHECKPOINTS / ".gitignore", "*\n")


def write_dataset(
    folder: Path, spec: Mapping[str, Any], tables: Mapping[str, "pd.DataFrame"], **csv_options: Any
) -> None:
    """Write `tables` as CSV files of those names, and `spec` as dataset.yml.

    A new notes.md links the tables which dataset.yml does not list, or the book would warn of them.
    """
    for name, table in tables.items():
        with writing_table(folder / name) as draft:
            table.to_csv(draft, index=False, lineterminator="\n", **csv_options)
    analysed = {name for table in (spec, *spec.get("tables", {}).values()) for name in table["files"]}
    links = [f"[{name}]({name})" for name in tables if name not in analysed]
    if links and not (folder / "notes.md").exists():
        write_text(folder / "notes.md", f"The lab also wrote {listed(links)}.\n")
    write_dataset_yml(folder, spec)


@contextmanager
def writing_table(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write the table to.

    A table that the user edited stays if the lab has nothing new for it. Otherwise it is kept under
    another name.
    """
    last_written = _last_written(path)
    with atomic_write(last_written) as draft:
        yield draft
        if path.exists():
            if _same_content(draft, last_written) or _same_content(draft, path):
                return
            if not _same_content(path, last_written):
                _set_aside(path)
        with atomic_write(path) as copy:
            shutil.copyfile(draft, copy)


def _set_aside(path: Path) -> None:
    number = 1
    while (kept := Path(f"{path}.kept-{number}")).exists():
        number += 1
    path.rename(kept)
    say(f"warning: {path} may hold changes of yours, so it is kept as {kept.name}.")


def write_dataset_yml(folder: Path, spec: Mapping[str, Any]) -> None:
    """Write dataset.yml, keeping each top-level key that the user added, changed or deleted.

    Call it last, as a folder becomes a page once it has this file.
    """
    path = folder / "dataset.yml"
    last_written = _last_written(path)
    text = to_yaml({"format": 1, **spec})
    new = _split_by_key(text)
    old = _split_by_key(_read_text(last_written) if last_written.exists() else "")
    current = _split_by_key(_read_text(path)) if path.exists() else old

    merged, conflicts = "", []
    for key in current | new:
        if current.get(key) == old.get(key):
            merged += new.get(key, "")
            continue
        merged += current.get(key, "")
        if key in new and new[key] not in (old.get(key), current.get(key)):
            conflicts.append(key)
    write_text(path, merged)
    write_text(last_written, text)
    if conflicts:
        say(
            f"warning: {path} keeps its own {', '.join(conflicts)}, which may not describe the new tables. "
            f"Compare it with the lab's version, {last_written}."
        )


def _last_written(path: Path) -> Path:
    return path.parent / CHECKPOINTS / "written" / f"{path.name}.last"


def _same_content(path: Path, other: Path) -> bool:
    return other.exists() and path.read_bytes() == other.read_bytes()


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, and run the command again.") from error


def _split_by_key(text: str) -> dict[str, str]:
    """Return the text of each top-level key, comments included. What precedes the first is under ""."""
    if text and not text.endswith("\n"):
        text += "\n"
    head, *rest = _TOP_LEVEL_KEY.split(text)
    entries = {"": head}
    for key, entry in zip(rest[::2], rest[1::2], strict=True):
        entries[key] = entries.get(key, "") + entry
    return entries
