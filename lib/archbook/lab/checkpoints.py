"""Checkpoint files: results as .json, training states as .pt, and arrays as .npy.

A checkpoint is named by a hash of all the settings that decide its content. So changed settings never pick
up an old one, and adding a seed, a variant or a document reuses those that are there.
"""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch

from archbook.common.errors import InputError
from archbook.lab.folder import atomic_write

FORMAT = 1


class DamagedCheckpointError(InputError):
    """A checkpoint exists, and cannot be read."""


def path_for(folder: Path, settings: Any, suffix: str = ".json", digits: int = 20) -> Path:
    """Return the path for these settings. An experiment must keep its `digits`, or it cannot resume."""
    digest = sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
    return folder / f"{digest[:digits]}{suffix}"


def save(path: Path, content: Any) -> None:
    """Save an array as .npy, or a dictionary as .json or .pt."""
    with atomic_write(path) as draft, draft.open("wb") as file:
        if path.suffix == ".npy":
            np.save(file, np.ascontiguousarray(content))
        elif path.suffix == ".pt":
            torch.save({"format": FORMAT, **content}, file)
        else:
            file.write(json.dumps({"format": FORMAT, **content}).encode())


def load(path: Path) -> Any:
    """Return what was saved, or None if nothing was. An array is read from disk only where it is indexed."""
    if not path.exists():
        return None
    try:
        if path.suffix == ".npy":
            return np.load(path, mmap_mode="r")
        if path.suffix == ".pt":
            content = torch.load(path, map_location="cpu", weights_only=True)
        else:
            content = json.loads(path.read_bytes())
        is_newer = content["format"] > FORMAT
    except Exception as error:  # torch.load fails in many ways
        raise DamagedCheckpointError(
            f"{path} is damaged. Delete it, and only that part of the work will be done again."
        ) from error
    if is_newer:
        raise InputError(f"{path} is from a newer archbook (format {content['format']}). Upgrade archbook.")
    return content
