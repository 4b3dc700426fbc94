"""Text as bytes, split by file into training, tuning and validation parts."""

import os
import platform
import re
import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from archbook.common.errors import InputError
from archbook.common.progress import say

_SKIPPED_IN_LIBRARY = "site-packages|dist-packages|test|tests|idle_test"
_HIDDEN = r"\..*"


@dataclass(frozen=True)
class Corpus:
    name: str
    sha256: str  # of the files' own SHA-256 digests, sorted
    training: tuple[bytes, ...]
    tuning: tuple[bytes, ...]  # chooses the learning rate
    validation: tuple[bytes, ...]  # gives the reported loss

    @property
    def training_bytes(self) -> int:
        return sum(map(len, self.training))

    def describe(self) -> dict[str, str]:
        """Return its name, digest and sizes, for a dataset's provenance."""
        description = {"name": self.name, "sha256": self.sha256}
        parts = {"training": self.training, "tuning": self.tuning, "validation": self.validation}
        for part, files in parts.items():
            description[part] = f"{len(files)} files, {sum(map(len, files)):,} bytes"
        return description

    def check_length(self, context: int) -> None:
        """Refuse text that is too short for this context."""
        for part, files in (("tuning", self.tuning), ("validation", self.validation)):
            if not any(len(file) > context for file in files):
                raise InputError(
                    f"--text: no {part} file is longer than the context of {context} bytes. "
                    "One file in twelve goes to that part, so give more files, or longer ones."
                )
        if self.training_bytes <= 2 * context:
            raise InputError(f"--text: the training files hold only {self.training_bytes} bytes. Give more.")


def find_files(paths: Sequence[Path]) -> tuple[str, list[Path]]:
    """Return what to call the text, and its files. The default is the Python standard library's source."""
    if not paths:
        library = Path(sysconfig.get_path("stdlib"))
        files = [file for file in _walk(library, _SKIPPED_IN_LIBRARY) if file.suffix == ".py"]
        return f"the source of the Python {platform.python_version()} standard library", files
    files = []
    for path in paths:
        if path.is_dir():
            files += _walk(path, _HIDDEN)
        elif path.exists():
            files.append(path)
        else:
            raise InputError(f"--text {path}: no such file or folder")
    return "your own text", files


def load_corpus(paths: Sequence[Path] = ()) -> Corpus:
    """Read the files. Of every twelve, one goes to validation, one to tuning and ten to training."""
    name, files = find_files(paths)
    # Ordering by content makes the split independent of names, and keeps a copy out of two parts.
    by_digest = {sha256(text).digest(): text for text in map(read_file, files) if text}
    if paths and len(by_digest) < len(files):
        say(f"warning: left out {len(files) - len(by_digest)} empty or repeated files of --text")
    if len(by_digest) < 3:
        raise InputError(
            "--text: the text is split by file, which needs 3 or more different files, not "
            f"{len(by_digest)}. Cut a single file into pieces first."
        )
    digests = sorted(by_digest)
    texts = [by_digest[digest] for digest in digests]
    return Corpus(
        name=name,
        sha256=sha256(b"".join(digests)).hexdigest(),
        training=tuple(text for rank, text in enumerate(texts) if rank % 12 > 1),
        tuning=tuple(texts[1::12]),
        validation=tuple(texts[::12]),
    )


def training_starts(length: int, context: int, count: int, seed: int) -> np.ndarray:
    """Return where `count` windows start. Each pass cuts the text at a new offset and shuffles it."""
    generator = np.random.default_rng(seed)
    passes: list[np.ndarray] = []
    while sum(map(len, passes)) < count:
        starts = np.arange(generator.integers(context), length - context, context)
        passes.append(generator.permutation(starts))
    return np.concatenate(passes)[:count]


def held_out_windows(files: Sequence[bytes], context: int, limit: int) -> np.ndarray:
    """Return up to `limit` windows, spread evenly over the files, as [windows, context + 1].

    Each lies within one file, so that a late position has a real past.
    """
    arrays = [np.frombuffer(file, np.uint8) for file in files if len(file) > context]
    windows = np.concatenate([sliding_window_view(array, context + 1)[::context] for array in arrays])
    return windows[np.linspace(0, len(windows), min(limit, len(windows)), endpoint=False).astype(int)]


def _walk(root: Path, skipped: str) -> Iterator[Path]:
    """Yield the files under `root`, leaving out the files and folders whose name matches `skipped`."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not re.fullmatch(skipped, name)]
        for name in names:
            path = Path(folder, name)
            if not re.fullmatch(skipped, name) and path.is_file():
                yield path


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
