import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_tutorial_publishes_its_page(repo, tmp_path):
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (repo / "docs/tutorial.md").read_text(encoding="utf-8"))
    remote = tmp_path / "remote.git"
    subprocess.run(["git", "init", "--quiet", "--bare", remote], check=True)
    who = {"NAME": "Test", "EMAIL": "test@example.invalid"}
    environment = {
        **os.environ,
        **{f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()},
        "GIT_CONFIG_GLOBAL": os.devnull,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "REPOSITORY": str(remote),
    }
    folder = tmp_path / "my work"
    folder.mkdir()
    done = subprocess.run(
        ["bash", "-ec", "\n".join(blocks)],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr

    def published(path):
        return subprocess.check_output(
            ["git", "--git-dir", remote, "show", f"gh-pages:{path}"], encoding="utf-8"
        )

    (gap,) = [f for f in json.loads(published("findings.json"))["findings"] if f["kind"] == "gap"]
    assert gap["verdict"] == "supported"
    assert gap["interval"][0] < -0.02 < gap["interval"][1]
    assert "SwiGLU against GELU" in published("ablation/swiglu.html")
    assert "<svg" in (folder / "report.html").read_text(encoding="utf-8")
