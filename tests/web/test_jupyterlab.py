"""A new book's chapters in real JupyterLab."""

import os
import re
import secrets
import shutil
import subprocess
import sys

import nbformat
import pytest
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def lab(tmp_path_factory, cli):
    """A book without the examples, and the address of a notebook in it."""
    folder, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    book = folder / "book"
    assert cli("init", book, "--no-examples").returncode == 0
    own = {name: str(folder / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")}
    settings = folder / "JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/notebook-extension"
    settings.mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')  # draw every cell
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    options += [
        f"--IdentityProvider.token={token}",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
    ]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(
        command, cwd=book, env=os.environ | own, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(
                m[0] for line in server.stderr if (m := re.search(r"http://127.0.0.1:[1-9]\d+", line))
            )
            yield book, lambda name: f"{address}/doc/tree/{name}?token={token}"
        finally:
            server.terminate()
            server.communicate()


def run_all(browser, book, address, name):
    notebook = nbformat.read(book / name, 4)
    notebook.cells.append(
        nbformat.v4.new_code_cell("print(open('_toc.yml').read().count('jb-book'), 'reached')")
    )
    nbformat.write(notebook, book / name)
    page = browser.new_page()
    page.goto(address(name))
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'",
        timeout=120_000,
    )
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()
    last, error = (
        page.get_by_text("1 reached"),
        page.locator("[data-mime-type='application/vnd.jupyter.stderr']"),
    )
    expect(last.or_(error).first).to_be_attached(timeout=120_000)
    assert error.all_inner_texts() == []
    return page


def test_run_all_in_a_new_book_says_how_to_add_a_dataset(browser, lab):
    page = run_all(browser, *lab, "chapters/sparse-attention.ipynb")
    expect(page.locator(".ab-command")).to_contain_text("archbook add sparse-attention")
    page.close()


def test_with_a_dataset_the_charts_show_and_the_margin_moves(browser, lab, repo):
    shutil.copytree(repo / "data/parameter-reuse/kaplan-paper", lab[0] / "data/parameter-reuse/mine")
    page = run_all(browser, *lab, "chapters/parameter-reuse.ipynb")
    expect(page.locator(".ab-chart svg").first).to_be_visible()
    control = page.locator(".ab-margin").first
    control.get_by_role("slider").evaluate("slider => slider.scrollIntoView()")
    control.get_by_role("slider").fill(control.get_by_role("slider").get_attribute("max"))
    expect(control.get_by_role("status")).to_contain_text("supported")
    page.close()
