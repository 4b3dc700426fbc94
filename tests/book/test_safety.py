"""Whatever happens to a build, the last good site stays whole and the next build succeeds."""

import os
import resource
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import pytest

from archbook.book import files

LEAKY_CELL = """
import logging, os, sys, warnings, yaml
print(os.getcwd(), sys.executable, yaml.__file__, os.path.expanduser("~/notes"), {"a", "b", "c", "d"})
warnings.warn("careful")
logging.warning("runs were dropped")
print(sys.argv[1:])
object()
"""
CHART_CELL = """
import altair as alt
import archbook
alt.Chart(alt.sequence(0, 9)).mark_line(clip=True).encode(x="data:Q", y="data:Q")
"""
STUCK_CELL = """
import subprocess, time
subprocess.Popen(["sleep", "600"])
open("started", "w").close()
time.sleep(600)
"""


@pytest.fixture(autouse=True)
def linux(need):
    need(sys.platform == "linux", "needs /proc and /dev/full")


def test_forked_and_plain_builds_elsewhere_give_the_same_bytes_and_no_local_path(toy, tmp_path, thorough):
    toy.chapter((LEAKY_CELL,), (CHART_CELL,))
    if not thorough:  # unforked, each page takes seconds to start
        shutil.rmtree(toy.root / "data/toy/b")
        toy.write("_toc.yml", "format: jb-book\nroot: notes/about\nchapters: [file: chapters/toy]")
    other = toy.copy(tmp_path / "another place")
    toy.build("-j", 1, in_child=True)  # so that one worker draws for both pages
    assert set(other.build("--force", env={"ARCHBOOK_NO_FORK": "1"}).values()) == {"forced"}
    assert toy.output() == other.output()
    assert "careful" in toy.page("toy/a")
    assert "WARNING:root:runs were dropped" in toy.page("toy/a")
    assert "cdn." not in toy.page("toy/a")
    assert "mark-line" in next(toy.html.glob("_images/*.svg")).read_text()
    local = [str(tmp_path), sys.prefix, f"{Path.home()}/notes", f"{tempfile.gettempdir()}/ipykernel"]
    assert [
        (name, path) for name, content in toy.output().items() for path in local if path.encode() in content
    ] == []


def test_a_cell_can_give_its_own_function_to_a_pool_of_processes(toy):
    """As in JupyterLab on Linux, whatever way the build starts its own processes."""
    toy.write("_config.yml", "execute: {timeout: 30}")
    toy.chapter(("def twice(x): return 2 * x",), ("import multiprocessing as m; m.Pool(1).map(twice, [21])",))
    toy.build()
    assert "[42]" in toy.page("toy/a")


def test_a_build_killed_at_any_point(toy, tmp_path, thorough):
    old = toy.output(["html"])
    toy.replace("data/toy/a/runs.csv", "2.9", "2.5")
    finished = toy.copy(tmp_path / "finished")
    began = time.monotonic()
    finished.build(in_child=True)
    duration, new = time.monotonic() - began, finished.output(["html"])

    kills = 12 if thorough else 2
    for step in range(1, kills + 1):
        build = toy.start("build", "--force", start_new_session=True)
        time.sleep(duration * step / kills)
        kill = os.killpg if step % 2 else os.kill
        kill(build.pid, signal.SIGKILL)
        build.communicate()
        toy.wait_until(lambda: not toy.processes(), 20)
        assert toy.output(["html"]) in (old, new)
    toy.build()
    assert toy.output() == finished.output()


@pytest.mark.parametrize(
    ("signal_number", "no_fork"), [(signal.SIGKILL, ""), (signal.SIGKILL, "1"), (signal.SIGINT, "")]
)
def test_no_kernel_outlives_its_build(toy, tmp_path, signal_number, no_fork):
    toy.dataset("a", "2.9", code=STUCK_CELL)
    with tempfile.TemporaryDirectory() as temporary:
        environment = {"ARCHBOOK_NO_FORK": no_fork, "TMPDIR": temporary}
        build = toy.start("build", "-j", 1, env=environment, start_new_session=True)
        toy.wait_until((toy.root / "started").exists)
        assert len(toy.processes()) > 3
        os.killpg(build.pid, signal_number)
        assert "Traceback" not in build.communicate()[1]
        assert build.returncode != 0
        toy.wait_until(lambda: not toy.processes(), 20)
        assert list(Path(temporary).glob("archbook-*")) == []


def test_a_full_disk(toy):
    before = toy.output(["html", "notebooks"])
    toy.replace("data/toy/a/runs.csv", "2.9", "2.5")

    (toy.root / "_build/.cache/pages/toy/.a.json.part").symlink_to("/dev/full")
    toy.build(status=1)
    assert "No space left on device" in toy.log
    # These limits stop a kernel's start, and then the copying of Sphinx's largest files.
    for limit in (100, 100_000):
        toy.build(
            status=1, preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (limit,) * 2)
        )
        assert "File too large" in toy.log
    assert toy.output(["html", "notebooks"]) == before
    assert not (toy.root / "_build/.work").exists()

    toy.build()
    assert toy.estimates()["a"] == 2.5


def test_builds_side_by_side_take_turns(toy):
    toy.replace("data/toy/a/runs.csv", "2.9", "2.5")
    builds = [toy.start("build") for _ in range(3)]
    while any(build.poll() is None for build in builds):
        assert toy.estimates()["a"] in (2.9, 2.5)
        time.sleep(0.01)
    log = "".join(build.communicate()[1] for build in builds)
    assert [build.returncode for build in builds] == [0, 0, 0]
    assert log.count("ran toy/a") == 1
    assert "Waiting for another build" in log
    assert toy.estimates()["a"] == 2.5


def test_without_an_atomic_exchange_a_swap_cut_short_is_undone(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_exchange", lambda *_: False)
    site, new = tmp_path / "html", tmp_path / "new"
    (site / "old").mkdir(parents=True)
    with pytest.raises(FileNotFoundError):
        files.replace_folder(site, new)  # fails between the two renames
    files.recover_folder(site)
    assert (site / "old").exists()

    (new / "new").mkdir(parents=True)
    files.replace_folder(site, new)
    assert sorted(tmp_path.rglob("*")) == [site, site / "new"]
