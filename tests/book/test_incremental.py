"""A page runs again exactly when something that it depends on has changed in content."""

import json
import os
import py_compile
import random
import shutil
import time
from contextlib import suppress
from unittest.mock import patch

from archbook.book.cache import inputs
from archbook.book.cache.inputs import Cache
from archbook.book.cache.steps import Step
from archbook.book.contents import Contents
from archbook.book.execution.scheduler import execute_pages
from archbook.book.layout import Book
from archbook.book.site import assembly


def test_what_changes_no_content_runs_nothing(toy):
    notebook = json.loads((toy.root / "chapters/toy.ipynb").read_text())
    notebook["cells"][2]["outputs"] = [
        {"output_type": "stream", "name": "stdout", "text": "saved by JupyterLab"}
    ]
    toy.write("chapters/toy.ipynb", json.dumps(notebook, indent=2))
    os.utime(toy.root / "data/toy/a/runs.csv")
    for name in ("scratch.py", "lib/unused.py", "data/toy/a/.DS_Store"):
        toy.write(name, "")
    assert toy.build() == {}
    assert "nothing changed" in toy.log


def test_edits_that_keep_size_and_time_stamp_are_seen_even_behind_bytecode(toy):
    py_compile.compile(toy.root / "lib/toy.py")
    toy.replace("lib/toy.py", "SCALE = 1.0", "SCALE = 2.0")
    toy.replace("data/toy/a/runs.csv", "2.9", "2.5")
    assert toy.build() == {
        "toy/a": "data/toy/a/runs.csv changed, lib/toy.py changed",
        "toy/b": "lib/toy.py changed",
        "index": "the results that it sums up changed, lib/toy.py changed",
    }
    assert toy.estimates() == {"a": 5, "b": 14}
    assert "mean 5.0" in toy.page("toy/a")


def test_files_that_a_cell_opens_lists_looks_for_or_declares(toy, tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("one")
    (tmp_path / "runs/started").mkdir(parents=True)
    toy.write("logs/first.txt", "")
    toy.write("native/first.h5", "one")
    (tmp_path / "project/run").mkdir(parents=True)
    (tmp_path / "project/log.txt").write_text("first log")
    (toy.root / "linked").symlink_to(tmp_path / "project/run")
    toy.write("late.txt", "before")
    cells = {
        "climbs": "print(open('linked/../log.txt').read())",
        "late": "print(open('late.txt').read())\n!echo after > late.txt",  # edited while its page runs
        "opens": f"print(open({str(outside)!r}).read())",
        "lists": "import glob; print(sorted(glob.glob('logs/*')))",
        "globs": f"import glob; print(len(glob.glob({str(tmp_path / 'runs/*/metrics.csv')!r})))",
        "looks": "from pathlib import Path; print(Path('optional.txt').exists())",
        "imports": "try:\n    import optional\nexcept ImportError:\n    pass",
        "comment": "# archbook: depends native/*.h5\n!cat native/*.h5",
        "writes": "open('made.txt', 'w').write('x'); open('made.txt').read()",
    }
    for name, code in cells.items():
        toy.notebook(f"notes/{name}.ipynb", f"# {name}", (code,))
    toy.notebook("notes/metadata.ipynb", "# Metadata", archbook={"depends": ["native"]})
    toy.replace("_toc.yml", "file: notes/about", "glob: notes/*")
    toy.build()
    assert toy.build() == {"notes/late": "late.txt changed"}

    outside.write_text("two")
    (tmp_path / "project/log.txt").write_text("second log")
    (tmp_path / "runs/started/metrics.csv").touch()
    for name in ("logs/second.txt", "optional.txt", "lib/optional.py", "native/first.h5", "made.txt"):
        toy.write(name, "")
    assert toy.build() == {
        "notes/climbs": "linked/../log.txt changed",
        "notes/opens": f"{outside} changed",
        "notes/lists": "the files in logs changed",
        "notes/globs": f"{tmp_path}/runs/started/metrics.csv is new",
        "notes/looks": "optional.txt is new",
        "notes/imports": "lib/optional.py is new",
        "notes/comment": "native/first.h5 changed",
        "notes/metadata": "native/first.h5 changed",
    }
    assert "second log" in toy.page("notes/climbs")


def test_a_title_that_is_edited_while_pages_run_is_not_lost(unbuilt):
    shutil.rmtree(unbuilt.root / "data")
    unbuilt.write("_toc.yml", "format: jb-book\nroot: index")
    unbuilt.notebook("index.ipynb", ("open('_config.yml', 'w').write('title: Edited')",))
    unbuilt.build()
    unbuilt.build()
    assert "<h1>Edited" in unbuilt.page("index")


def test_an_edit_between_the_start_of_a_step_and_its_reading_is_not_lost(unbuilt):
    cache, about = Cache(Book(unbuilt.root)), [unbuilt.root / "notes/about.md"]
    step = Step(cache, "site", "site", [], cache.of_files(about))
    unbuilt.write("notes/about.md", "Edited")
    step.save(cache.of_files(about), None)
    assert Step(cache, "site", "site", [], cache.of_files(about)).reason == "notes/about.md changed"


def test_a_packages_version_counts(toy, tmp_path):
    (tmp_path / "packages/numpy-99.0.dist-info").mkdir(parents=True)
    ran = toy.build(env={"PYTHONPATH": f"{tmp_path / 'packages'}:{os.environ.get('PYTHONPATH', '')}"})
    assert len(ran) == 3
    assert ran["toy/a"].startswith("numpy went from 2.")
    assert ran["toy/a"].endswith(" to 99.0")


def test_the_librarys_code_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "LIBRARY", tmp_path)
    digests = []
    for name in ("stats/fit.py", "lab/train.py", "stats/fit.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(str(len(digests)))
        digests.append(inputs.environment.__wrapped__()["library:archbook"])
    assert digests[0] == digests[1] != digests[2]


def test_a_remembered_digest_does_not_outlive_an_edit(unbuilt, monkeypatch):
    monkeypatch.setattr(inputs, "_SETTLED_NS", 0)
    unbuilt.write("large.csv", "2.9\n" * 50_000)
    book = Book(unbuilt.root)
    first = Cache(book)
    before = first.of("file:large.csv")
    first.save()
    assert before in Cache(book).known.values()
    time.sleep(0.05)  # past the file system's tick
    unbuilt.replace("large.csv", "2.9", "2.5")
    assert Cache(book).of("file:large.csv") != before


def test_a_removed_dataset_leaves_nothing_behind(toy):
    shutil.rmtree(toy.root / "data/toy/b")
    assert set(toy.build()) == {"index"}
    assert list((toy.root / "_build").rglob("b.*")) == []
    assert not any(b"Dataset b" in content or b"toy/b" in content for content in toy.output().values())


def test_a_damaged_site_or_cache_is_made_good(toy):
    assert toy.build() == {}
    before, site_is_stale = toy.output(), staleness_of(toy)
    assert not site_is_stale()
    (toy.html / "toy/a.html").unlink()
    assert site_is_stale()
    toy.write("_build/.cache/pages/toy/a.json", "{")
    toy.write("_build/.cache/pages/toy/b.ipynb", "")
    toy.write("_build/.cache/skeleton/notes/about.html", "")
    assert toy.build() == {"toy/a": "new page", "toy/b": "its last result is lost"}
    assert toy.output() == before


def forced_output(toy, folder):
    """What a build from nothing gives."""
    forced = toy.copy(folder)
    shutil.rmtree(forced.root / "_build")
    forced.build("--force")
    return forced.output()


def staleness_of(toy):
    """A function that says whether the site is stale, even if each page ran to the result that it has now."""
    book = Book(toy.root)
    contents = Contents(book, print)
    executed = execute_pages(contents, Cache(book), jobs=1)

    def is_stale():
        with patch.object(assembly, "_assemble", side_effect=InterruptedError) as assemble:
            with suppress(InterruptedError):
                assembly.update_site(contents, Cache(book), executed)
            return assemble.called

    return is_stale


def test_each_kind_of_input_as_it_appears_changes_and_goes(toy):
    """One input changes at a time, as the work that another caused would hide a miss."""
    rests = "---\nrests_on:\n  toy/a: supported\n---\n"
    kinds = {
        "data/toy/a/notes.md": "Notes",
        "data/toy/a/updates.md": "Updated",
        "data/toy/b/plot.svg": "<svg/>",
        "data/toy/brief.md": rests + "Brief",
        "data/toy/conclusion.md": rests + "Conclusion",
        "notes/plot.svg": "<svg/>",
        "_static/mine.css": "p { color: teal }",
        "refs.bib": "@misc{ours, title={Title}, author={A}, year={2020}}",
    }
    toy.write("data/toy/b/notes.md", "![A plot](plot.svg)")
    toy.write("notes/about.md", "# About\n\n![A plot](plot.svg) {cite}`ours`\n\n```{bibliography}\n```\n")
    toy.write("_config.yml", "title: Toy\nbibtex_bibfiles: [refs.bib]\n")
    toy.build()
    assert "notes/about.md:3: WARNING: image file not readable" in toy.log
    site_is_stale = staleness_of(toy)
    for name, text in kinds.items():
        assert not site_is_stale()
        toy.write(name, text)
        assert site_is_stale(), name
        (toy.root / name).unlink()
        shutil.rmtree(toy.root / "_static", ignore_errors=True)

    for name, text in kinds.items():
        toy.write(name, text)
    toy.build()
    assert "WARNING" not in toy.log
    site_is_stale = staleness_of(toy)
    for name, text in kinds.items():
        assert not site_is_stale()
        toy.write(name, f"{text} ")
        assert site_is_stale(), name
        (toy.root / name).unlink()
        assert site_is_stale(), name
        toy.write(name, text)


def test_random_edits_give_what_a_forced_build_gives(toy, tmp_path, thorough):
    rng = random.Random(4)

    def number():
        return f"{rng.uniform(1, 9):.1f}"

    def some_dataset():
        return rng.choice(sorted((toy.root / "data/toy").iterdir()))

    def edit_in_place(name, start, length, new):
        text = (toy.root / name).read_text()
        toy.replace(name, text[text.index(start) :][: len(start) + length], start + new)

    def remove_a_dataset():
        if len(list(toy.root.glob("data/toy/*"))) > 1:
            shutil.rmtree(some_dataset())

    edits = [
        lambda: edit_in_place(some_dataset() / "runs.csv", "", 3, number()),
        lambda: toy.write(some_dataset() / "more.csv", number()),
        lambda: toy.dataset(some_dataset().name, number(), title=f"Title {number()}"),
        lambda: toy.dataset(f"new{number()}", number()),
        lambda: some_dataset().rename(toy.root / f"data/toy/renamed{rng.getrandbits(16)}"),
        remove_a_dataset,
        lambda: edit_in_place("lib/toy.py", "SCALE = ", 3, number()),
        lambda: toy.chapter(f"Prose {number()}", ("print(open('extra.txt').read())",)),
        lambda: toy.write("extra.txt", number()),
        lambda: toy.write("notes/part.txt", f"Included {number()}"),
        lambda: toy.write(some_dataset() / "notes.md", f"## Notes {number()}\n\n{{estimate}}`.`"),
        lambda: edit_in_place(some_dataset() / "runs.csv", "", 3, number()),
        lambda: toy.write("_config.yml", f"title: Toy {number()}"),
        lambda: toy.write("_static/mine.css", f"p {{ margin: {number()}px }}"),
    ]
    toy.write("extra.txt", "")
    toy.write("notes/part.txt", "")
    toy.write("notes/about.md", "# About\n\n```{include} part.txt\n```\n")
    rng.shuffle(edits)
    # In full, edits come two at a time, so that one seldom hides a miss of another.
    batches = zip(edits[::2], edits[1::2], strict=True) if thorough else [edits[:4]]
    for turn, batch in enumerate(batches):
        for edit in batch:
            edit()
        toy.build()
        assert toy.output() == forced_output(toy, tmp_path / f"forced {turn}")
