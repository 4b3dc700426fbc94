"""A book lives with its experiment: init, add, build, update, publish, clone."""

import json
import shutil
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from scipy import stats

from archbook.stats.estimate import at_each_look

LOSSES = {"dense": [3.30, 3.33, 3.31, 3.32], "swiglu": [3.29, 3.26, 3.27, 3.28], "geglu": [3.3, 3.35, 3.32]}


def train(logs, variants, seeds):
    for variant in variants:
        for seed, loss in enumerate(LOSSES[variant][:seeds]):
            (logs / variant / f"s{seed}").mkdir(parents=True, exist_ok=True)
            (logs / variant / f"s{seed}/log.jsonl").write_text(
                json.dumps({"step": 9, "val_loss": loss}) + "\n"
            )


@pytest.fixture(scope="module")
def clone(book_at, git, tmp_path_factory, thorough):
    """The clone of a book whose one dataset was updated. The logs and the first copy of the book are gone."""
    folder = tmp_path_factory.mktemp("weeks")
    book, logs, clone = folder / "Our MLPs", folder / "logs", folder / "clone"

    def archbook(*arguments, **options):
        assert "warning" not in book_at(book).run(*arguments, **options).stderr.lower()

    book.mkdir()
    book_at(book).run("init", book, "--no-examples")
    if thorough:
        archbook("build", in_child=True)  # with no dataset at all
    train(logs, ["dense", "swiglu"], 2)
    archbook("add", "ablation", "mlp", logs, "--better")
    (book / "data/ablation/mlp/notes.md").write_text("For SwiGLU, we find {estimate}`variant=swiglu`.")
    if thorough:
        archbook("build", in_child=True)
    train(logs, LOSSES, 4)
    archbook("update", "ablation/mlp", logs)
    git(folder, "clone", "--branch", "main", git.share(book, folder / "remote.git"), clone)
    for gone in (logs, book):
        shutil.rmtree(gone)
    return clone


@pytest.fixture(scope="module")
def site(clone, cli, git):
    """What the clone publishes, in a folder of its own as on GitHub Pages."""
    # As a kill between the two renames of an update would leave it, on a file system that needs two.
    (clone / "data/ablation/mlp").rename(clone / "data/ablation/.mlp.archbook-old")
    done = cli("publish", clone)
    assert done.returncode == 0 and "warning" not in done.stderr.lower(), done.stderr
    assert git(clone, "status", "--porcelain") == ""
    git(clone.parent, "clone", "--branch", "gh-pages", "remote.git", "site")
    return clone.parent / "site"


def read(page):
    return BeautifulSoup(page.read_bytes(), "html.parser")


def test_the_findings_are_those_of_all_the_runs_under_the_plan(site):
    findings = json.loads((site / "findings.json").read_text())["findings"]
    gaps = {finding["variant"]: finding for finding in findings if finding["kind"] == "gap"}
    for variant in ("swiglu", "geglu"):
        welch = stats.ttest_ind(LOSSES[variant], LOSSES["dense"], equal_var=False)
        interval = welch.confidence_interval(1 - 2 * at_each_look(0.025, 20))
        assert gaps[variant]["interval"] == pytest.approx(list(interval))


def test_the_page_and_its_notebook_tell_of_the_update_between_the_answer_and_the_notes(site):
    order = ["Updated on 20", "geglu (seed 0)", "was undecided (gap, swiglu: -0.04", "we find −0.040"]
    page = read(site / "ablation/mlp.html").article
    assert sorted(order, key=page.text.index) == order
    assert page.find(string=lambda text: "Updated on" in text).find_previous(class_="ab-answer")
    assert page.find(string=lambda text: "geglu (seed 0)" in text).find_parent("details")
    assert "geglu (seed 0)" in (site / "ablation/mlp.ipynb").read_text()


def test_the_front_page_and_the_references_are_the_authors(site):
    front = read(site / "index.html")
    assert [heading.text.rstrip("#") for heading in front("h1")] == [front.title.text] == ["Our MLPs"]
    assert "archbook" not in " ".join(paragraph.text for paragraph in front.article("p"))
    assert front.article.find("a", href="ablation/mlp.html")
    assert read(site / "chapters/references.html").select(".citation") == []
    assert {page.stem for page in site.glob("chapters/openings/*.html")} == {"ablation", "claims"}


def test_every_address_leads_to_a_file_and_an_anchor_of_the_site(site):
    pages = {path: read(path) for path in site.rglob("*.html")}
    checked = 0
    for path, page in pages.items():
        for element in page.select("a[href], link[href], script[src], img[src]"):
            address = urlsplit(element.get("href") or element["src"])
            if address.scheme:
                assert element.name == "a" or address.scheme == "data"
                continue
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            assert target.is_file() and target.is_relative_to(site), (path, address)
            assert not address.fragment or pages[target].find(id=unquote(address.fragment)), (path, address)
            checked += 1
    assert checked > 100


def test_no_local_path_is_published(site, clone, repo):
    files = [path for path in site.rglob("*") if path.is_file() and ".git" not in path.parts]
    places = [str(clone.parent).encode(), str(repo).encode(), b"site-packages"]
    assert [path for path in files if any(place in path.read_bytes() for place in places)] == []
