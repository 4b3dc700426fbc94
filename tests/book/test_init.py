"""archbook as its users get it: installed from a wheel, then `init` and the workflows."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
import yaml

from archbook.book.scaffold.origin import origin_of

PACKAGED_FOLDERS = (".github", "chapters", "data", "lib")
PACKAGED_FILES = ("LICENSE", "README.md", "_config.yml", "_toc.yml", "constraints.txt", "pyproject.toml")
MOCK_GH = """#!/bin/sh
echo "$@" >> "$RUNNER_TEMP/gh.log"
case "$*" in *--jq*) [ -n "$PAGES" ] && echo "$PAGES" ;; esac
"""


class Environment:
    """A new virtual environment without archbook, which borrows every other package from this one."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
        for entry in Path(sysconfig.get_path("purelib")).iterdir():
            if "archbook" not in entry.name:
                (packages / entry.name).symlink_to(entry)
        (folder / "bin/gh").write_text(MOCK_GH)
        (folder / "bin/gh").chmod(0o755)
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "PIP_NO_INDEX": "1",
            "PIP_NO_DEPS": "1",
            "PIP_COMPILE": "0",
        }

    def run(self, *command, cwd=None, status=0, **variables):
        done = subprocess.run(
            command, cwd=cwd, env=self.variables | variables, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done


@pytest.fixture(scope="module")
def source(repo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in PACKAGED_FOLDERS:
        shutil.copytree(repo / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".gitignore", *PACKAGED_FILES):
        shutil.copy(repo / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory, thorough):
    """In full, it is built by way of a source archive, as `build` does by default."""
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source]
    subprocess.run(command if thorough else [*command, "--wheel"], check=True, capture_output=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("environment"))
    environment.run("python", "-m", "pip", "install", wheel)
    return environment


@pytest.fixture(scope="module")
def new_book(environment, tmp_path_factory):
    book = tmp_path_factory.mktemp("new") / "my book"
    environment.run("archbook", "init", book)
    return book


def test_the_wheel_holds_every_file_of_the_library(wheel, source):
    library = source / "lib"
    files = {path.relative_to(library).as_posix() for path in library.rglob("*") if path.is_file()}
    assert {".css", ".ipynb", ".js", ".json", ".py", ".toml", ".yml"} <= {Path(name).suffix for name in files}
    assert files - set(zipfile.ZipFile(wheel).namelist()) == set()


def test_a_book_made_from_a_wheel_has_the_examples_and_carries_the_wheel(new_book, wheel, repo):
    assert (new_book / "requirements.txt").read_text() == f"./vendor/{wheel.name}\n"
    assert (new_book / "vendor" / wheel.name).read_bytes() == wheel.read_bytes()
    examples = [path.relative_to(repo) for path in repo.glob("data/*/*/*") if path.is_file()]
    for name in ("chapters/anchoring.ipynb", "constraints.txt", *examples):
        assert (new_book / name).read_bytes() == (repo / name).read_bytes()
    assert "memo" not in (new_book / "_toc.yml").read_text()  # it would tie the book to the examples
    assert yaml.safe_load((new_book / "_config.yml").read_text())["title"] == "my book"


def test_init_overwrites_nothing(run, tmp_path):
    (tmp_path / ".gitignore").write_text("logs/")
    for name in ("README.md", "constraints.txt"):
        (tmp_path / name).write_text("Mine")
    assert run("init", tmp_path, "--no-examples").status == 0
    assert (tmp_path / ".gitignore").read_text().startswith("logs/\n_build/\n")
    assert (tmp_path / "README.md").read_text() == (tmp_path / "constraints.txt").read_text() == "Mine"

    (tmp_path / "_toc.yml").write_text("edited")
    again = run("init", tmp_path)
    assert (again.status, "already exists" in again.err) == (2, True)
    assert (tmp_path / "_toc.yml").read_text() == "edited"
    assert list(tmp_path.glob("data/*/*")) == []


def test_a_new_book_is_up_to_date(run, tmp_path):
    run("init", tmp_path, "--no-examples")
    assert run("upgrade", tmp_path).out == "The chapters and workflows are up to date.\n"


def test_the_workflows_pass_actionlint(repo, new_book, need):
    need(shutil.which("actionlint"), "needs actionlint on PATH")
    workflows = [*repo.glob(".github/workflows/*.yml"), *new_book.glob(".github/workflows/*.yml")]
    assert len(workflows) >= 4
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def shell_steps(folder, name):
    jobs = yaml.safe_load((folder / f".github/workflows/{name}.yml").read_text())["jobs"]
    return [step for job in jobs.values() for step in job["steps"] if "run" in step]


def test_a_new_books_workflows_check_a_pull_request_and_publish_a_push(
    unbuilt, new_book, environment, git, tmp_path
):
    toy, summary = unbuilt, tmp_path / "summary.md"
    for name in (".github", "vendor"):
        shutil.copytree(new_book / name, toy.root / name)
    for name in ("requirements.txt", ".gitignore"):
        shutil.copy(new_book / name, toy.root)
    base = git.commit(toy.root)  # as before `archbook upgrade`, it has no constraints.txt
    shutil.copy(new_book / "constraints.txt", toy.root)
    toy.dataset("a", "9.2", expect="contradicted")
    remote = git.share(toy.root, tmp_path / "remote.git")
    runner = {
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(summary),
        "GITHUB_REPOSITORY": "lab/book",
    }

    def run_step(step, folder, **options):
        return environment.run("bash", "-e", "-c", step["run"], cwd=folder, **runner, **options).stdout

    for step in shell_steps(toy.root, "check"):
        run_step(step, toy.root, BASE=base)
    assert "| toy/a: mean, v (below 5) | supported | contradicted |" in summary.read_text()

    # As actions/checkout leaves it: shallow, and with no name to commit under. The author has published.
    environment.run("archbook", "publish", cwd=toy.root)
    git(tmp_path, "clone", "--branch=gh-pages", remote, "web")
    (tmp_path / "web/stale.html").write_text("")
    git.commit(tmp_path / "web")
    git(tmp_path / "web", "push")
    checkout = tmp_path / "checkout"
    git(tmp_path, "clone", "--depth=1", "--branch=main", remote.as_uri(), checkout)
    shutil.copytree(toy.root / "_build", checkout / "_build")  # to save the time of a build
    _install, publish, serve = shell_steps(checkout, "deploy")
    run_step(publish, checkout)
    message = f"Publish the book at {git(checkout, 'rev-parse', '--short', 'HEAD')}"
    assert (
        git(remote, "log", "--format=%cn: %s", "gh-pages").splitlines()[0]
        == f"github-actions[bot]: {message}"
    )
    assert git(remote, "rev-list", "--count", "gh-pages") == "3"
    assert json.loads(git(remote, "show", "gh-pages:findings.json"))["findings"][0]["estimate"] == 9.2

    assert run_step(serve, checkout, PAGES="").startswith("::warning::")
    assert run_step(serve, checkout, PAGES="workflow main", status=1).startswith("::error::")
    assert "POST" not in (tmp_path / "gh.log").read_text()
    run_step(serve, checkout, PAGES="legacy gh-pages")
    assert (tmp_path / "gh.log").read_text().endswith("api --method POST repos/lab/book/pages/builds\n")


def test_every_workflow_installs_the_pinned_versions_and_this_repositorys_its_checkout(repo, new_book):
    install = "python -m pip install -r requirements.txt --constraint constraints.txt"
    for name in ("check", "deploy"):
        steps = json.dumps(shell_steps(new_book, name))
        assert steps.count("pip install") == steps.count(install) > 0
        assert json.loads(steps.replace("-r requirements.txt", ".")) == shell_steps(repo, name)


def from_git(url):
    return {"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("record", "requirement", "warns"),
    [
        (from_git("https://example.org/a.git"), "archbook @ git+https://example.org/a.git@abc", False),
        (from_git("ssh://git@example.org:22/a.git"), "archbook @ git+https://example.org/a.git@abc", False),
        (from_git("ssh://git@my-alias/a.git"), "archbook @ git+ssh://my-alias/a.git@abc", True),
        (
            from_git("file:///gone") | {"subdirectory": "x"},
            "archbook @ git+file:///gone@abc#subdirectory=x",
            True,
        ),
        (
            {"url": "https://example.org/a.whl", "archive_info": {}},
            "archbook @ https://example.org/a.whl",
            False,
        ),
        ({"url": "file:///gone/a.whl", "archive_info": {}}, "./vendor/archbook-1.0-py3-none-any.whl", True),
        ({"url": "file:///gone", "dir_info": {"editable": True}}, "archbook @ file:///gone", True),
        ({}, "./vendor/archbook-1.0-py3-none-any.whl", True),
    ],
)
def test_the_requirement_never_names_an_index(record, requirement, warns):
    origin = origin_of(record, "1.0")
    assert (origin.requirement, bool(origin.warning)) == (requirement, warns)


@pytest.mark.parametrize("host", ["git@example.org:", "ssh://git@example.org/", "https://token@example.org/"])
def test_a_clone_stands_for_its_origin_at_a_commit_that_was_pushed(unbuilt, git, tmp_path, host):
    git.share(unbuilt.root, tmp_path / "remote.git")
    git(unbuilt.root, "remote", "set-url", "origin", f"{host}lab/archbook.git")
    record = {"url": unbuilt.root.as_uri(), "dir_info": {}}
    commit = git(unbuilt.root, "rev-parse", "HEAD")
    assert (
        origin_of(record, "1").requirement == f"archbook @ git+https://example.org/lab/archbook.git@{commit}"
    )

    unbuilt.write("unpushed", "")
    git.commit(unbuilt.root)
    assert origin_of(record, "1").warning
