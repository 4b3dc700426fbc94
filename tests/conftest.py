"""Fixtures for every test: what the machine may lack, a browser, and the real command."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from archbook.cli import main

REPO = Path(__file__).resolve().parent.parent
SLOW_FOLDERS = {"anchoring", "book", "lab", "web"}
"""They need a browser, PyTorch or a build."""
SLOW_NAMES = re.compile(r"coverage|test_any_|/test_(properties|trackers|trainer)")
"""They simulate, search among random inputs, or have the real tools write logs."""
SLOW_FIXTURES = {"browser", "cli"}
"""They start other processes."""

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=20)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=200)
# Hypothesis also draws the constants of whichever of our modules are loaded. Its examples would then depend
# on which tests a worker had run before, whatever the seed.
providers._get_local_constants = Constants


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def findings(self, **wanted):
        assert self.status == 0, self.err
        return [f for f in json.loads(self.out)["findings"] if wanted.items() <= f.items()]

    def gap(self, **wanted):
        (finding,) = self.findings(**{"kind": "gap", **wanted})
        return finding


@pytest.fixture(scope="session", autouse=True)
def _own_key(tmp_path_factory):
    """`add` keeps a key among the user's settings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("settings")))
        yield


@pytest.fixture
def run(monkeypatch, capfd):
    """The command in this process, which is quick."""

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["archbook", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return Outcome(exit.value.code or 0, *capfd.readouterr())

    return command


@pytest.fixture(scope="session")
def need():
    """Skip, saying why, for want of something; where ARCHBOOK_NO_SKIPS is set, fail instead."""

    def check(condition, why):
        if not condition:
            (pytest.fail if os.environ.get("ARCHBOOK_NO_SKIPS") else pytest.skip)(why)

    return check


@pytest.fixture(scope="session")
def thorough(request):
    """Whether to run simulations at full size, and to try every page or dataset in place of a few."""
    return request.config.getoption("thorough")


@pytest.fixture(scope="session")
def repo():
    return REPO


@pytest.fixture(scope="session")
def shared(need):
    folder = REPO.parent / "shared"
    need(folder.is_dir(), "needs other people's files in ../shared")
    return folder


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, **options):
        command = [sys.executable, "-m", "archbook", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture(scope="module")
def browser(need):
    """One a module, as Playwright's event loop would stop later tests from running their own."""
    from playwright.sync_api import sync_playwright

    # The headless shell opens a page in under half the time, as it makes no window for it.
    preferred = os.environ.get("CHROMIUM", "chromium-headless-shell")
    names = (preferred, "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    need(path, "needs Chromium on PATH, or named in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Leave out whatever is slow.")
    parser.addoption("--thorough", action="store_true", help="Run simulations and sweeps at full size.")


def pytest_configure(config):
    settings.load_profile("thorough" if config.getoption("thorough") else "seeded")


def pytest_ignore_collect(collection_path, config):
    """Before they are imported, as PyTorch may be missing."""
    is_slow = collection_path.parent == REPO / "tests" and collection_path.name in SLOW_FOLDERS
    return (config.getoption("quick") and is_slow) or None


def is_slow(item):
    by_place = item.path.parent.name in SLOW_FOLDERS or SLOW_NAMES.search(item.nodeid)
    return bool(by_place or item.get_closest_marker("slow") or SLOW_FIXTURES & {*item.fixturenames})


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """A worker takes a whole module at a time, and all of tests/web, which shares one built book."""
    groups = {
        item: "web" if item.path.parent.name == "web" else f"{item.path.parent.name}-{item.path.stem}"
        for item in items
    }
    for item, group in groups.items():
        item.add_marker(pytest.mark.xdist_group(group))
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item)])
        items[:] = [item for item in items if not is_slow(item)]
    yield
    # The quickest come last, so that the workers end together.
    slow = {groups[item] for item in items if is_slow(item)}
    items.sort(key=lambda item: (groups[item] != "web", groups[item] not in slow))
