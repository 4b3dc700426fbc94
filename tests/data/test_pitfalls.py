"""Faults that people have met in other tools, each through the real command."""

import math
from pathlib import Path

import numpy as np
import pytest
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

RL, SCALING = "linear-attention", "sparse-attention"


def assert_refused(done, *phrases):
    assert (done.status, done.out) == (2, "")
    assert [phrase for phrase in phrases if phrase not in done.err] == []


@pytest.mark.slow
def test_a_row_at_zero_compute_is_left_off_log_axes_and_the_page_says_so(write, run):
    curve = [(0, 10.9), (1e17, 4.1), (1e18, 3.4), (1e19, 2.9)]
    rows = [
        f"{name},S,{x},{loss * factor}" for name, factor in (("dense", 1), ("b", 1.02)) for x, loss in curve
    ]
    path = write("a.csv", " / ".join(["variant,size,compute,loss", *rows]))
    done = run("compare", SCALING, path, "--baseline", "dense", "--json", "--html", "page.html")
    assert done.gap()["estimate"] == pytest.approx(100 * math.log(1.02))
    assert "log ax" in done.err
    assert "log ax" in Path("page.html").read_text(encoding="utf-8")


def test_a_mistyped_column_gets_the_nearest_name_and_no_page(write, run):
    path = write("a.csv", "variant,size,compute,val_loss / dense,S,1,3 / b,S,1,3")
    done = run("compare", SCALING, path, "--map", "loss=val_los", "--html", "page.html")
    assert_refused(done, "a.csv", "'val_los'", "Did you mean 'val_loss'?")
    assert not Path("page.html").exists()


def test_a_mistyped_key_is_named(scores, write, run):
    write("dataset.yml", "title: T\nevidence: simulated\nbasline: dense\nfiles: [scores.csv]")
    assert_refused(run("compare", RL, "."), "dataset.yml, line 3", "'basline'", "'baseline'")


def test_yaml_keeps_names_as_typed_and_reads_a_margin_as_a_number(write, run):
    rows = [
        f"{name},{seed},1,{50 + seed * 1e-5 + len(name) * 1e-6}"
        for name in ("no", "1.10")
        for seed in range(3)
    ]
    write("a.csv", " / ".join(["variant,seed,step,accuracy", *rows]))
    claims = "claims: [{variant: 1.10, margin: 1e-3}]"
    write("dataset.yml", f"title: T\nevidence: simulated\nbaseline: no\nfiles: [a.csv]\n{claims}")
    gap = run("compare", RL, ".", "--json").gap()
    assert (gap["baseline"], gap["variant"], gap["region"]) == ("no", "1.10", [-0.001, 0.001])
    assert gap["verdict"] == "supported"


def test_an_empty_column_is_said_to_have_no_values(write, run):
    path = write(
        "runs.csv", '"Name","variant","params","val_loss" / "a","dense","1M","" / "b","loop","1M",""'
    )
    assert_refused(
        run("compare", "parameter-reuse", path, "--map", "loss=val_loss"), "val_loss has no values"
    )


@pytest.mark.slow
def test_the_resumed_run_wins_and_the_page_says_so(write, run):
    write("resumed.csv", "step,loss / 100,3.0 / 110,2.9 / 120,9.0 / 110,2.8 / 120,2.7 / 130,2.6")
    write("clean.csv", "step,loss / 100,3.0 / 110,2.8 / 120,2.7 / 130,2.6")
    flags = ["--baseline", "clean", "--final-window", "1", "--json", "--html", "page.html"]
    done = run("compare", RL, "resumed.csv", "clean.csv", *flags)
    assert done.gap()["estimate"] == pytest.approx(0)
    assert "was resumed" in done.err and "2 rows, at step 110 to 120" in done.err
    assert "was resumed" in Path("page.html").read_text(encoding="utf-8")


def write_events(folder, steps, values):
    Path(folder).mkdir(parents=True)
    with Path(folder, "events.out.tfevents.1700000000.host").open("wb") as file:
        writer = RecordWriter(file)
        for step, value in zip(steps, values, strict=True):
            summary = Summary(value=[Summary.Value(tag="eval/return", simple_value=value)])
            writer.write(Event(wall_time=1.7e9 + step, step=step, summary=summary).SerializeToString())


def test_every_scalar_counts_and_seeds_need_share_no_step(load, run):
    for variant, level in (("dense", 10), ("b", 13)):
        for seed in (0, 1):
            # TensorBoard's own reader keeps only 10,000 scalars of a run.
            steps = range(seed, 24_000, 2 if (variant, seed) == ("b", 0) else 100)
            write_events(f"runs/{variant}/seed{seed}", steps, np.full(len(steps), level + seed))
    lengths = load(RL, "runs").table.groupby(["variant", "seed"], observed=True).size()
    assert sorted(lengths) == [240, 240, 240, 12_000]
    gap = run("compare", RL, "runs", "--json").gap()
    # Welch's t on (13, 14) against (10, 11): a standard error of √0.5, with 2 degrees of freedom.
    assert gap["interval"] == pytest.approx([3 - 4.30265273 * 0.5**0.5, 3 + 4.30265273 * 0.5**0.5])
