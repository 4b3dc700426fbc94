"""The study in docs/guide/study.md works from outside the package."""

import json
import os
import re
import subprocess
import sys
import tomllib

import pytest

from archbook.report.html import count_figures

TIMINGS = (
    "variant,batch,speed\nplain,8,100\nplain,8,104\nplain,8,102\nfused,8,150\nfused,8,154\nfused,8,152\n"
)
SPEC = "title: Kernels\nevidence: simulated\nbaseline: plain\nfiles: [timings.csv]\nclaims: [{above: 0}]\n"


@pytest.fixture
def example(repo):
    page = (repo / "docs/guide/study.md").read_text("utf-8")
    return re.findall(r"(?ms)^```(?:python|toml)\n(.*?)^```", page)


def test_it_becomes_a_page_and_a_verdict_on_the_front_page(cli, example, repo, tmp_path):
    module, _ = example
    assert cli("init", tmp_path, "--no-examples").returncode == 0
    files = {
        "lib/throughput.py": module,
        "chapters/throughput.ipynb": (repo / "docs/notebooks/throughput.ipynb").read_text(),
        "data/throughput/kernels/timings.csv": TIMINGS,
        "data/throughput/kernels/dataset.yml": SPEC,
        "_toc.yml": "format: jb-book\nroot: chapters/openings/index\nchapters: [file: chapters/throughput]\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    built = cli("build", cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    site = tmp_path / "_build" / "html"
    (finding,) = json.loads((site / "findings.json").read_text())["findings"]
    half = 2.7764 * (8 / 3) ** 0.5
    assert (finding["verdict"], finding["interval"]) == (
        "supported",
        pytest.approx([50 - half, 50 + half], abs=1e-3),
    )
    assert count_figures((site / "throughput" / "kernels.html").read_text()) == 1
    assert "Throughput is higher with fused" in (site / "index.html").read_text()

    # The command that its page prints works too, and leaves the next build nothing to warn of.
    command = "papermill chapters/throughput.ipynb out.ipynb -p dataset data/throughput/kernels"
    assert command in (site / "throughput" / "kernels.html").read_text()
    subprocess.run([sys.executable, "-m", *command.split()], cwd=tmp_path, check=True)
    assert "out.ipynb" not in cli("build", cwd=tmp_path).stderr


def test_its_entry_point_makes_it_known_to_the_command(cli, example, tmp_path):
    module, packaging = example
    ((group, points),) = tomllib.loads(packaging)["project"]["entry-points"].items()
    installed = tmp_path / "throughput-1.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: throughput\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(f"[{group}]\nthroughput = {points['throughput']}\n")
    (tmp_path / "throughput.py").write_text(module)
    (tmp_path / "timings.csv").write_text(TIMINGS)
    arguments = "compare", "throughput", "timings.csv", "--baseline", "plain", "--margin", "10", "--json"
    done = cli(*arguments, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    assert [finding["verdict"] for finding in json.loads(done.stdout)["findings"]] == ["contradicted"]
