"""Where this archbook was installed from, as a line of `requirements.txt` for a new book's workflows.

archbook is on no package index, so its bare name would install nothing, or a stranger's package.
"""

import json
import re
import subprocess
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from archbook.book.publish import without_password

_SSH_ADDRESS = re.compile(
    r"(?:(?P<scheme>ssh://)(?:[^@/]+@)?|[^@/:]+@)(?P<host>[^:/]+)"
    r"(?(scheme)(?::\d+)?/|:/?)(?P<path>.+)"  # with no scheme, as in git@github.com:lab/archbook.git
)
_MEND = "Before you use the workflows, give requirements.txt an address that GitHub can reach."


class Origin(NamedTuple):
    requirement: str
    archive: Path | None = None
    """A local file for the book to carry in `vendor/`."""
    warning: str | None = None


def installed_origin() -> Origin:
    installed = distribution("archbook")
    return origin_of(json.loads(installed.read_text("direct_url.json") or "{}"), installed.version)


def origin_of(record: dict[str, Any], version: str) -> Origin:
    """`record` is the installer's `direct_url.json`, and is empty if it left none."""
    url = record.get("url", "")
    is_local = url.startswith("file:")
    path = Path(url2pathname(urlsplit(url).path))
    if not url or (is_local and "archive_info" in record):
        if path.is_file():
            return Origin(f"./vendor/{path.name}", archive=path)
        wheel = f"vendor/archbook-{version}-py3-none-any.whl"
        return Origin(
            f"./{wheel}", warning=f"The file that archbook came from is not here. Put it in {wheel}."
        )

    vcs = record.get("vcs_info", {})
    system, commit = vcs.get("vcs"), vcs.get("commit_id")
    if is_local and (pushed := _pushed_commit(path, commit or "HEAD")):
        system, (url, commit) = "git", pushed
    if ssh := _SSH_ADDRESS.fullmatch(url):
        # A workflow has no SSH key, and forges serve HTTPS too. A host with no dot is someone's own alias.
        scheme = "https" if "." in ssh["host"] else "ssh"
        url = f"{scheme}://{ssh['host']}/{ssh['path']}"
    address = f"{system}+{url}@{commit}" if system else url
    if record.get("subdirectory"):
        address += f"#subdirectory={record['subdirectory']}"

    warning = None
    if url.startswith("file:"):
        warning = f"archbook came from a folder on this machine. {_MEND}"
    elif url.startswith("ssh:"):
        warning = f"archbook came over SSH, for which a workflow has no key. {_MEND}"
    return Origin(f"archbook @ {address}", warning=warning)


def _pushed_commit(clone: Path, revision: str) -> tuple[str, str] | None:
    """The address of a clone's `origin` and a commit, if that is on another machine and has the commit."""

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=clone, capture_output=True, text=True).stdout.strip()

    with suppress(OSError):
        url, commit = git("config", "remote.origin.url"), git("rev-parse", revision)
        is_remote = url.startswith("https://") or _SSH_ADDRESS.fullmatch(url)
        is_subfolder = git("rev-parse", "--show-prefix")
        if is_remote and not is_subfolder and git("branch", "-r", "--contains", commit, "origin/*"):
            return without_password(url), commit
    return None
