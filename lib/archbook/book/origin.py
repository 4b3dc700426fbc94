"""Where this archbook was installed from, as a line of `requirements.txt` for a new book's workflows.

archbook is on no package index, so its bare name would install nothing, or a stranger's package.
"""

import json
import subprocess
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from archbook.book.publish import without_password

_MEND = "Before you use the workflows, give requirements.txt an address that GitHub can reach."


@dataclass(frozen=True)
class Origin:
    requirement: str
    archive: Path | None = None
    """A local file for the book to carry in `vendor/`."""
    warning: str | None = None


def installed_origin() -> Origin:
    installed = distribution("archbook")
    return origin_of(json.loads(installed.read_text("direct_url.json") or "{}"), installed.version)


def origin_of(record: dict[str, Any], version: str) -> Origin:
    """`record` is the installer's `direct_url.json`, empty if it left none."""
    url, vcs = record.get("url", ""), record.get("vcs_info")
    inside = f"#subdirectory={record['subdirectory']}" if record.get("subdirectory") else ""
    address = f"{vcs['vcs']}+{url}@{vcs['commit_id']}{inside}" if vcs else url + inside
    if url and not url.startswith("file:"):
        return Origin(f"archbook @ {address}")

    path = Path(url2pathname(urlsplit(url).path))
    if url and "archive_info" not in record:
        if clone := _cloned_from(path, vcs["commit_id"] if vcs else "HEAD"):
            return Origin(f"archbook @ {clone}{inside}")
        return Origin(
            f"archbook @ {address}", warning=f"archbook came from a folder on this machine. {_MEND}"
        )
    if url and path.is_file():
        return Origin(f"./vendor/{path.name}", archive=path)
    wheel = f"vendor/archbook-{version}-py3-none-any.whl"
    return Origin(f"./{wheel}", warning=f"The file that archbook came from is not here. Put it in {wheel}.")


def _cloned_from(folder: Path, revision: str) -> str | None:
    """The address of a clone's commit on its `origin`, if that is on another machine and has the commit."""

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True).stdout.strip()

    try:
        url, commit = git("config", "remote.origin.url"), git("rev-parse", revision)
        if git("rev-parse", "--show-prefix") or not git("branch", "-r", "--contains", commit, "origin/*"):
            return None
    except OSError:
        return None
    if url.startswith("git@") and "://" not in url:  # a workflow has no SSH key
        url = "https://" + url.removeprefix("git@").replace(":", "/", 1)
    return f"git+{without_password(url)}@{commit}" if url.startswith(("https://", "ssh://")) else None
