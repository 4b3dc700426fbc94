"""A recipe is one version of an experiment. A folder keeps to the recipe that it began with.

Whatever changes an experiment's numbers needs a new recipe, and the earlier ones stay as they are.
"""

import dataclasses
from pathlib import Path
from typing import Any, TypeVar

from archbook.common.errors import InputError
from archbook.common.progress import say
from archbook.lab.folder import CHECKPOINTS, create_checkpoint_folder, write_text

T = TypeVar("T")


def added(default: T) -> T:
    """Declare a field that earlier recipes lack. At `default`, a job must do as it did without it."""
    return dataclasses.field(default=default, metadata={"added": True})


def settings_to_hash(value: Any) -> Any:
    """As `dataclasses.asdict`, but an `added` field at its default is left out, to rename no checkpoint."""
    if isinstance(value, tuple):
        return [settings_to_hash(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    settings = {}
    for field in dataclasses.fields(value):
        setting = getattr(value, field.name)
        if not field.metadata.get("added") or setting != field.default:
            settings[field.name] = settings_to_hash(setting)
    return settings


def choose_recipe(folder: Path, asked: int | None, latest: int) -> int:
    """Return the recipe that the folder began with. A new folder gets the one asked for, or the latest."""
    if asked and asked > latest:
        raise InputError(
            f"--recipe {asked}: this experiment's latest recipe is {latest}. Leave the flag out."
        )
    begun = _recorded_recipe(folder)
    if begun is None:
        return asked or latest
    if begun > latest:
        raise InputError(f"{folder} began with recipe {begun}, from a newer archbook. Upgrade archbook.")
    if asked and asked != begun:
        raise InputError(f"{folder} began with recipe {begun}. For recipe {asked}, give --out a new folder.")
    if begun < latest and not asked:
        say(f"{folder} keeps to recipe {begun}, which it began with. A new folder gets recipe {latest}.")
    return begun


def record_recipe(folder: Path, recipe: int) -> None:
    """Record the folder's recipe. Call it before the first checkpoint is saved."""
    create_checkpoint_folder(folder)
    write_text(folder / CHECKPOINTS / "recipe", f"{recipe}\n")


def _recorded_recipe(folder: Path) -> int | None:
    path = folder / CHECKPOINTS / "recipe"
    if not path.exists():
        # The first release, which had only recipe 1, saved checkpoints with no record.
        return 1 if any(path.parent.glob("[!.]*")) else None
    try:
        return max(1, int(path.read_bytes()))
    except ValueError as error:
        raise InputError(f"{path} is damaged. Write in it the number of the folder's recipe.") from error
