"""The real command, end to end."""

import asyncio
import json
import multiprocessing
import re
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
import torch
import yaml

import archbook
from archbook.lab.command import main
from archbook.lab.model.config import ModelConfig
from archbook.lab.model.transformer import build_model
from archbook.lab.model.user_mixers import load_mixer
from archbook.lab.training.reinforcement import Grpo
from archbook.lab.training.sweep import Sweep

ABSENT = "altair dask distributed jupyter_book papermill pyarrow pydantic rich scipy sklearn typer yaml"
BARE = """
import runpy, sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))
sys.stderr.isatty = lambda: True  # where progress would like Rich
def refuse_network(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), "the lab used the network"
sys.addaudithook(refuse_network)
runpy.run_module("archbook.lab", run_name="__main__")
"""


SMALLER = {
    "sparse-attention": {
        "sizes": ((1, 8, 2), (1, 16, 2), (1, 24, 2), (1, 32, 2), (1, 40, 2)),
        "head_size": 4,
        "evaluations": 2,
        "held_out_windows": 2,
    },
    "parameter-reuse": {"steps": 1, "held_out_windows": 4},
    "linear-attention": {
        "layers": 1,
        "steps": 2,
        "decoding_lengths": (8, 16),
        "rl": Grpo(1, 4, 4, 1e-3, 1, 32),
    },
}


def run_bare(*arguments, absent=ABSENT):
    """`python -m archbook.lab`, where the book's packages cannot be imported."""
    command = [sys.executable, "-c", BARE, absent, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def tables(folder):
    return {path.name: path.read_text() for path in folder.glob("*.csv")}


@pytest.fixture(scope="module")
def quick_root(tmp_path_factory):
    return tmp_path_factory.mktemp("quick")


@pytest.fixture
def quick(quick_root, shrink, thorough):
    """Each study's quick preset, run once: smaller and in this process, or else whole and bare."""

    def folder(study):
        out = quick_root / study
        if not thorough:
            shrink(study, **SMALLER[study])
        if out.exists():
            return out
        if thorough:
            done = run_bare(study, "--out", out)
            assert done.returncode == 0, done.stderr
        else:
            assert main([study, "--out", str(out)], "lab") == 0
        return out

    return folder


def test_training_needs_neither_the_books_packages_nor_a_network(tmp_path):
    done = run_bare("recall", "--arms", "kda-small", "--seeds", 1, "--out", tmp_path)
    assert (done.returncode, done.stdout) == (0, f"{tmp_path}\n"), done.stderr
    assert set(pd.read_csv(tmp_path / "runs.csv")["variant"]) == {"full", "kda-small"}


@pytest.mark.parametrize(
    "study, variants",
    [
        ("sparse-attention", {"moba", "local"}),
        ("parameter-reuse", {"2x", "4x", "8x"}),
        ("linear-attention", {"kimi-linear"}),
    ],
)
def test_the_quick_preset_gives_a_dataset_with_verdicts(study, variants, quick):
    findings = json.loads(archbook.compare(study, quick(study)).to_json())["findings"]
    primary = [finding for finding in findings if finding["role"] == "primary" and finding["interval"]]
    assert primary
    assert {finding["variant"] for finding in findings if finding["verdict"]} == variants
    spec = yaml.safe_load((quick(study) / "dataset.yml").read_text())
    assert spec["reproduce"] == f"archbook lab {study} --preset quick --recipe {spec['provenance']['recipe']}"
    assert not (quick(study) / "notes.md").exists(), "dataset.yml lists every table"
    assert "only checks that everything runs" in spec["caveats"][0]


def test_compute_is_counted_both_ways(quick):
    folder = quick("sparse-attention")
    ends = pd.read_csv(folder / "runs.csv").groupby(["variant", "size"]).last()
    models = pd.read_csv(folder / "models.csv").set_index(["variant", "size"]).loc[ends.index]
    assert list(ends["compute"] * 8.64e19) == pytest.approx(list(6 * models["params"] * models["tokens"]))
    assert (ends["compute"] < ends["compute_with_attention"]).all()
    assert (ends.loc["moba", "compute_with_attention"] < ends.loc["full", "compute_with_attention"]).all()


def test_no_arm_has_a_learning_rate_of_its_own(quick):
    folder = quick("sparse-attention")
    search, runs = (pd.read_csv(folder / name) for name in ("search.csv", "runs.csv"))
    best = search.loc[search.groupby("size")["loss"].idxmin()]
    assert set(search["variant"]) == {"full"}
    assert set(zip(runs["size"], runs["lr"], strict=True)) == set(zip(best["size"], best["lr"], strict=True))
    runs = pd.read_csv(quick("linear-attention") / "runs.csv")
    assert runs.groupby(["variant", "lr"])["seed"].nunique().tolist() == [2, 2, 2, 2]
    assert (runs.groupby("benchmark")["lr"].nunique() == 1).all()


def serve_as_worker(connection):
    """Be a Dask worker, for the scheduler whose address is sent."""
    from distributed import Worker

    async def serve(address):
        async with Worker(address, nthreads=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as worker:
            await worker.finished()

    asyncio.run(serve(connection.recv()))


@pytest.fixture
def worker():
    """A worker's process, and where to send it an address. It is forked before Dask starts any thread."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=serve_as_worker, args=[receiver])
    process.start()
    yield process, sender
    process.kill()
    process.join()


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_cluster_that_loses_its_worker_gives_the_same_result(
    worker, lab, shrink, frozen, tmp_path, monkeypatch
):
    from distributed import LocalCluster

    shrink("parameter-reuse", **frozen.SMALLER["parameter-reuse"])
    assert lab("parameter-reuse", "--out", tmp_path / "here").status == 0
    process, sender = worker
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **local) as cluster:
        save = Sweep._save

        def replace_the_worker(sweep, job, result):
            if process.is_alive():
                process.kill()
                process.join()
                cluster.scale(1)
            save(sweep, job, result)

        monkeypatch.setattr(Sweep, "_save", replace_the_worker)
        sender.send(cluster.scheduler_address)
        assert (
            lab("parameter-reuse", "--scheduler", cluster.scheduler_address, "--time-limit", "5m").status == 0
        )
        assert len(cluster.workers) == 1
    assert tables(tmp_path / "out") == tables(tmp_path / "here") != {}


@pytest.fixture
def window(repo, tmp_path):
    """The sliding window, exactly as the manual prints it."""
    blocks = re.findall(r"```python\n(.*?)```", (repo / "docs/reference/lab.md").read_text(), re.DOTALL)
    (source,) = (block for block in blocks if "class SlidingWindow" in block)
    (tmp_path / "window.py").write_text(source)
    return tmp_path / "window.py"


def test_the_manuals_window_sees_exactly_its_window(window):
    config = ModelConfig(layers=1, width=16, head_size=8)
    mixer = load_mixer(f"{window}:SlidingWindow", config, context=64, decodes=True)
    layer = build_model(replace(config, mixers=(mixer,)), seed=0).layers[0].mixer
    x = torch.randn(1, 64, 16, requires_grad=True)
    layer(x)[0, 60].sum().backward()
    assert x.grad[0].any(-1).nonzero().flatten().tolist() == list(range(13, 61))


@pytest.mark.parametrize("study", SMALLER)
def test_a_users_mixer_is_one_more_arm(study, window, frozen, shrink, tmp_path, monkeypatch):
    shrink(study, **SMALLER[study] | frozen.SMALLER[study])
    monkeypatch.chdir(tmp_path)
    assert main([study, "--mixer", "window.py:SlidingWindow", "--seeds", "1"], "lab") == 0
    runs = pd.read_csv(f"data/{study}/lab-quick/runs.csv")
    assert len(runs[runs["variant"] == "SlidingWindow"].dropna()) == len(runs) / runs["variant"].nunique()


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("(behind >= 0) & ", "", "later tokens change earlier outputs"),
        ("keys[-q.shape[2] :, None]", "keys[: q.shape[2], None]", "differs from the full pass"),
        ("self.window))", "self.widnow))", r"line \d+: AttributeError"),
        ("class SlidingWindow(Attention):", "class SlidingWindow(Attention)", "SyntaxError.*line 7"),
        ("(Attention)", "", "no class SlidingWindow that extends"),
    ],
)
def test_a_faulty_mixer_is_refused(old, new, message, window, tmp_path, capsys):
    window.write_text(window.read_text().replace(old, new))
    assert (
        main(["linear-attention", "--mixer", f"{window}:SlidingWindow", "--out", f"{tmp_path}/o"], "lab") == 2
    )
    assert re.search(f"window.py:SlidingWindow: .*{message}", capsys.readouterr().err)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--out mine", "mine already holds files"),
        ("--out mine/0.txt", "is a file"),
        ("--out mine/0.txt/below", "cannot write"),
        ("--text absent", "absent: no such file"),
        ("--text mine/0.txt", "3 or more different files"),
        ("--text mine", "longer than the context"),
        ("--mixer window.py", "give a file and a class"),
        ("--mixer absent.py:Window", "cannot read absent.py"),
        ("--scheduler nonsense://127.0.0.1", "no Dask scheduler"),
        ("--recipe 9", "latest recipe is 2"),
    ],
)
def test_bad_input_is_explained(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    for i in range(4):
        (tmp_path / f"mine/{i}.txt").write_text(f"note {i}")
    assert main(["sparse-attention", *arguments.split()], "lab") == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine"]


@pytest.mark.parametrize(
    "arguments", ["--time-limit soon", "--seeds 0", "--jobs 2 --scheduler x", "--preset tpu"]
)
def test_bad_usage_exits_with_2(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(["sparse-attention", *arguments.split()], "lab")


def test_without_torch_help_works_and_a_run_says_what_to_install():
    assert "--time-limit" in run_bare("sparse-attention", "--help", absent="torch").stdout
    done = run_bare("sparse-attention", absent="torch")
    assert done.returncode == 2
    assert "pip install '.[lab]'" in done.stderr
    assert "Traceback" not in done.stderr
