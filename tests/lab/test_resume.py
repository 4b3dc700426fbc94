"""Each kind of experiment, killed and then stopped at its time limit, ends as if it had not been."""

import multiprocessing
import os
import signal
import sys
from importlib import import_module
from itertools import count
from pathlib import Path

import pytest

from archbook.lab.command import main


def run_until_killed(arguments, errors):
    """Run the lab, and kill it as it is about to save its fourth checkpoint."""
    saves = count(1)

    def kill_on_time(event, details):
        if event == "os.rename" and Path(details[1]).suffix in (".json", ".npy") and next(saves) == 4:
            os.kill(os.getpid(), signal.SIGKILL)

    os.dup2(errors, 2)
    sys.addaudithook(kill_on_time)
    main(list(map(str, arguments)), "lab")


def kill_halfway(*arguments):
    """The process is forked, so that it need not import PyTorch and transformers again."""
    for module in ("archbook.lab.anchoring.run", "transformers.models.llama.modeling_llama"):
        import_module(module)
    reader, writer = os.pipe()
    process = multiprocessing.get_context("fork").Process(target=run_until_killed, args=[arguments, writer])
    process.start()
    os.close(writer)
    with os.fdopen(reader) as pipe:
        errors = pipe.read()  # Any workers hold the pipe open, so this returns only once they too have ended.
    process.join()
    assert process.exitcode == -signal.SIGKILL, errors


def dataset(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("name", ["recall", "swap", "retrieval", "anchoring"])
def test_a_kill_and_then_a_time_limit_change_nothing(name, frozen, run, tmp_path, monkeypatch):
    monkeypatch.chdir(frozen.INPUTS)
    arguments = frozen.COMMANDS.get(name, "recall --arms mla --seeds 1").split()
    command, out, unbroken = ["lab", *arguments], tmp_path / "killed", tmp_path / "unbroken"
    kill_halfway(*arguments, "--out", out, *(["--jobs", 2] if name == "recall" else []))
    saved = [path for path in out.glob(".checkpoints/*") if path.suffix in (".json", ".npy")]
    assert len(saved) == 3
    assert (out / ".checkpoints/.gitignore").read_text() == "*\n"
    inodes = [path.stat().st_ino for path in saved]

    stopped = run(*command, "--out", out, "--time-limit", 0)
    assert (stopped.status, stopped.out, dataset(out)) == (0, "", {})
    assert "Stopped at the time limit" in stopped.err

    for folder in (out, unbroken):
        assert run(*command, "--out", folder).out == f"{folder}\n"
    assert dataset(out) == dataset(unbroken)  # dataset.yml too, which has anchoring's AUC
    rewritten = [path for path, inode in zip(saved, inodes, strict=True) if path.stat().st_ino != inode]
    assert len(rewritten) == (1 if name == "anchoring" else 0)  # its second block had one file of two
