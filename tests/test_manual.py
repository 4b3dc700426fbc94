"""The manual's commands print what it shows, and its links lead somewhere.

In a `console` block, a paragraph of output that is only … stands for one that is left out, or at the end for
all the rest. After a change that is meant, run this file with ARCHBOOK_SNAPSHOTS=write, and read the diff.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stderr
from importlib.util import find_spec
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parent.parent
PAGES = [
    "README.md",
    "CHANGELOG.md",
    *sorted(path.relative_to(REPO).as_posix() for path in REPO.glob("docs/**/*.md")),
]
SLOW = {"docs/guide/book.md", "docs/guide/lab.md", "docs/guide/paper.md"}
"""They build, train or draw many figures."""
FIRST = "docs/guide/compare.md"
"""Its first command makes the file that later pages read."""

BLOCK = re.compile(r"(?ms)(?<=^```console\n).*?(?=^```$)")
STEP = re.compile(r"(?ms)^\$ ([^\n]*<<'END'\n.*?^END|(?:[^\n]*\\\n)*[^\n]*)\n(.*?)(?=^\$ |\Z)")
"""A command, with its here-document or further lines, and then its output."""
CUT = "…"


def text_of(page):
    return (REPO / page).read_text(encoding="utf-8")


def abridged(printed, shown):
    """What was printed, cut where the page cuts it."""
    printed, shown = (text.strip("\n").split("\n\n") for text in (printed, shown))
    if shown[-1] == CUT:
        printed[len(shown) - 1 :] = [CUT]
    cuts = {place for place, paragraph in enumerate(shown) if paragraph == CUT}
    text = "\n\n".join(CUT if place in cuts else paragraph for place, paragraph in enumerate(printed))
    return text and f"{text}\n"


def replayed(text, execute):
    """The page, with what each command prints now."""

    def step(match):
        return f"$ {match[1]}\n{abridged(execute(match[1]), match[2])}"

    return BLOCK.sub(lambda block: STEP.sub(step, block[0]), text)


@pytest.fixture
def execute(run, tmp_path, monkeypatch):
    """A reader's shell, in a clone. A plain archbook command runs in this process, for speed."""
    shutil.copytree(REPO / "data", tmp_path / "my clone" / "data")
    monkeypatch.chdir(tmp_path / "my clone")
    subprocess.run(["git", "init", "--quiet", "--bare", tmp_path / "remote.git"], check=True)
    monkeypatch.setenv("REPOSITORY", str(tmp_path / "remote.git"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")

    def command(line):
        program, *words = shlex.split(line.replace("\\\n", "").partition("\n")[0])
        if program == "cd":
            monkeypatch.chdir(*words)
            return ""
        if program == "archbook" and words[0] not in ("build", "publish", "lab"):
            with redirect_stderr(sys.stdout):
                done = run(*words)
            status, printed = done.status, done.out
        else:
            shell = ["bash", "-ec", f"exec 2>&1\n{line}"]
            done = subprocess.run(shell, capture_output=True, encoding="utf-8", check=False)
            status, printed = done.returncode, done.stdout
        assert status == 0, f"{line}\n{printed}"
        return printed

    command(STEP.search(text_of(FIRST))[1])
    return command


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=pytest.mark.slow if page in SLOW else ())
        for page in PAGES
        if BLOCK.search(text_of(page))
    ],
)
def test_a_pages_commands_print_what_it_shows(page, execute, need):
    need("$ archbook lab" not in text_of(page) or find_spec("torch"), "needs PyTorch")
    now = replayed(text_of(page), execute)
    if os.environ.get("ARCHBOOK_SNAPSHOTS") == "write":
        (REPO / page).write_text(now, encoding="utf-8")
    assert now == text_of(page)

    if "$ archbook publish" in now:
        published = 'git --git-dir "$REPOSITORY" show gh-pages:'
        findings = json.loads(execute(f"{published}findings.json"))["findings"]
        verdicts = {f["variant"]: f["verdict"] for f in findings if f["kind"] == "speedup"}
        assert verdicts == {"normuon": "undecided", "soaph": "supported"}
        assert "so our claim is" in execute(f"{published}ablation/optimisers.html")


@pytest.mark.parametrize(
    ("shown", "holds"),
    [
        ("a\n\nb\n\nc\n", True),
        ("…\n\nb\n\n…\n", True),
        ("a\n\n…\n", True),
        ("", False),
        ("a\n\nb\n", False),
        ("…\n\nc\n", False),
        ("…\n\nB\n\n…\n", False),
        ("a\n\nb\n\nc\n\nd\n\n…\n", False),
    ],
)
def test_output_that_differs_is_noticed(shown, holds):
    page = f"Prose.\n\n```console\n$ first \\\n    line\n{shown}$ second\n```\n"
    printed = {"first \\\n    line": "a\n\nb\n\nc\n", "second": ""}
    assert (replayed(page, printed.__getitem__) == page) == holds


def prose(path):
    return re.sub(r"(?ms)^(`{3,}).*?^\1$", "", path.read_text(encoding="utf-8"))


def anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(path))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    text = re.sub(r"(`+).+?\1", "", prose(REPO / page))
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        name, _, anchor = link.partition("#")
        yield ((REPO / page).parent / name).resolve() if name else REPO / page, anchor


@pytest.mark.parametrize("page", PAGES)
def test_every_link_and_anchor_resolves(page):
    assert [
        (path, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ] == []


def test_every_page_and_picture_is_linked_from_another():
    linked = {path for page in PAGES for path, _ in links(page) if path != REPO / page}
    assert {*REPO.glob("docs/**/*.md"), *REPO.glob("docs/**/*.png")} - linked == set()
