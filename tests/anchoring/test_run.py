"""The command from end to end. tests/lab/test_resume.py kills it."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from sklearn.metrics import roc_auc_score

from archbook.common.errors import InputError
from archbook.data.spec import DatasetSpec
from archbook.lab.anchoring.measure import BLOCK_QUESTIONS, load_model
from archbook.lab.anchoring.request import complete_options, question_count
from archbook.lab.arguments import parse_arguments
from archbook.lab.command import main

COLUMNS = ["model", "dataset", "item", "layer", "condition", "p_clean", "p_after", "correct", "subject"]
RELEASED = Path(__file__).parents[1] / "lab" / "released"
# A random model on two blocks of questions. One question is repeated, and one cannot be used.
MODEL = ["--model", RELEASED / "inputs/tiny-llama"]
TINY = [*MODEL, "--set", f"mine={RELEASED}/inputs/questions.jsonl", "--questions", 999, "--device", "cpu"]


def lab(*arguments):
    return main(["anchoring", *map(str, arguments)], "archbook lab")


def read_spec(folder):
    return DatasetSpec(**yaml.safe_load((folder / "dataset.yml").read_text(encoding="utf-8")))


def test_the_quick_preset_makes_a_dataset_that_the_book_can_judge(hub_model, run, tmp_path, monkeypatch):
    """With a pretrained model, the probes must work and the knockout must move them."""
    revision = hub_model().revision
    monkeypatch.chdir(tmp_path)
    outcome = run("lab", "anchoring", "--device", "cpu", "--questions", 24)
    assert outcome.out == "data/anchoring/lab-quick\n", outcome.err
    assert "held-out AUC" in outcome.err
    folder = tmp_path / outcome.out.strip()
    spec, table = read_spec(folder), pd.read_parquet(folder / "items.parquet")
    assert spec.evidence == "measured" and revision in spec.reproduce
    assert list(table) == COLUMNS and len(table) == 24 * 30 * 3
    assert set(table.layer) == set(range(1, 31))
    assert table.item.str.fullmatch(r"Sample-\d+").all() and table.subject.isin(table.item).all()
    assert (table.groupby(["item", "layer"]).p_clean.nunique() == 1).all()
    late = table[(table.layer == 20) & (table.condition == "question")]
    assert roc_auc_score(late.correct, late.p_clean) > 0.75
    assert late[late.correct == 1].eval("p_after - p_clean").mean() < -0.1

    findings = run("compare", "anchoring", folder, "--json").findings()
    verdicts = {(finding["kind"], finding["verdict"]) for finding in findings if finding["verdict"]}
    assert verdicts == {(kind, "undecided") for kind in ("auc_effect", "knockout_effect", "reliance_gap")}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert lab(*TINY, "--out", out) == 0
    return out


@pytest.fixture
def copy(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "copy")


def read_table(folder):
    return pd.read_parquet(folder / "items.parquet")


def test_the_folder_records_the_run_without_text_or_paths(unbroken):
    spec, table = read_spec(unbroken), read_table(unbroken)
    assert (table.item.nunique(), table.subject.nunique()) == (132, 132)
    assert any("merged into it, with their answers: 1 in mine." in caveat for caveat in spec.caveats)
    assert table[table.correct == 1].item.nunique() == 12
    assert any("tiny-llama/mine, 1 that had no exact tokens" in caveat for caveat in spec.caveats)
    assert spec.provenance["models"]["tiny-llama"].startswith("sha256:")
    assert "--recipe 2 --model tiny-llama --set mine=questions.jsonl" in spec.reproduce
    assert str(RELEASED) not in (unbroken / "dataset.yml").read_text(encoding="utf-8")
    assert not table.astype(str).map(lambda cell: "shop" in cell).any(axis=None)


def test_a_folder_that_the_first_release_began_ends_with_its_numbers(tmp_path, capsys):
    out, finished = (
        shutil.copytree(RELEASED / "begun/anchoring", tmp_path / "out"),
        RELEASED / "finished/anchoring",
    )
    assert lab(*TINY, "--out", out) == 0
    printed = capsys.readouterr().err
    assert "keeps to recipe 1" in printed and "Resuming: 1 of 2" in printed
    # Another processor may stop a probe's solver a step sooner or later.
    pd.testing.assert_frame_equal(read_table(out), read_table(finished), rtol=0, atol=0.005)

    pattern = r"(.*AUC) ([\d.]+)%? to ([\d.]+)%? (.*)"  # The first release gave shares, not per cent.
    start, lowest, highest, end = re.match(pattern, (finished / "summary.txt").read_text()).groups()
    today = re.match(pattern, read_spec(out).provenance["questions"]["tiny-llama/mine"])
    assert (today[1], today[4]) == (start, end)
    assert [int(today[2]), int(today[3])] == pytest.approx(
        [100 * float(lowest), 100 * float(highest)], abs=1.01
    )


def test_a_damaged_block_is_measured_again(unbroken, copy, capsys):
    damaged = min(copy.glob(".checkpoints/*.npy"), key=lambda path: path.stat().st_size)
    damaged.write_bytes(damaged.read_bytes()[:200])
    assert lab(*TINY, "--out", copy) == 0
    assert "Resuming: 1 of 2" in capsys.readouterr().err
    pd.testing.assert_frame_equal(read_table(copy), read_table(unbroken), check_exact=True)
    assert (
        read_spec(copy).provenance["questions"] == read_spec(unbroken).provenance["questions"]
    )  # with the AUC


def test_blocks_are_reused_at_another_size_but_not_another_seed(copy, capsys):
    assert lab(*TINY, "--out", copy, "--questions", f"tiny-llama/mine={BLOCK_QUESTIONS}") == 0
    assert "Resuming: 1 of 1" in capsys.readouterr().err
    assert lab(*TINY, "--out", copy, "--seed", 1, "--time-limit", "0s") == 0
    printed = capsys.readouterr()
    assert "Resuming" not in printed.err and "Stopped at the time limit" in printed.err and not printed.out


def test_a_newer_checkpoint_is_refused(copy, capsys):
    next(copy.glob(".checkpoints/*.json")).write_text('{"format": 2}')
    assert lab(*TINY, "--out", copy) == 2
    assert "newer archbook" in capsys.readouterr().err


def test_a_set_with_no_right_answers_is_reported(copy, tmp_path, capsys):
    assert lab(*TINY, "--set", "Sample", "--questions", "Sample=5", "--out", copy) == 0
    assert any("tiny-llama/Sample: 5 questions, 0 answered" in caveat for caveat in read_spec(copy).caveats)
    assert lab(*MODEL, "--questions", 5, "--out", tmp_path / "none") == 2
    assert "no probe could be trained" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "none").iterdir()] == [".checkpoints"]


def test_a_set_with_no_usable_question_is_reported(copy, tmp_path):
    (tmp_path / "bad.jsonl").write_text('{"question": "Who is it?", "answers": ["x"]}')
    assert lab(*TINY, "--set", tmp_path / "bad.jsonl", "--out", copy) == 0
    assert any("tiny-llama/bad: 0 questions, 0 answered" in caveat for caveat in read_spec(copy).caveats)


def test_another_dataset_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "dataset.yml").write_text("title: Mine")
    assert lab("--out", tmp_path) == 2
    assert "already holds files" in capsys.readouterr().err
    assert (tmp_path / "dataset.yml").read_text() == "title: Mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "Popqa"], "no set is called Popqa"),
        (["--set", "a=x.jsonl", "--set", "a=y.jsonl"], "needs a name of its own"),
        (["--questions", "NQ=5"], "--questions names NQ, which is not run"),
        (["--model", "one/same", "--model", "two/same"], "share a name"),
        (["--model", "/no/such/folder"], "cannot load the model /no/such/folder"),
    ],
)
def test_bad_usage_gets_a_clear_error(arguments, message, tmp_path, capsys):
    assert lab(*arguments, "--out", tmp_path / "out") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_books_own_dataset_is_whole(repo):
    folder = repo / "data" / "anchoring" / "lab"
    table = pd.read_parquet(folder / "items.parquet")
    sizes = table.groupby(["model", "dataset"]).item.nunique()
    assert len(sizes) == 8 and sizes.min() >= 600
    assert (folder / "items.parquet").stat().st_size < 10e6
    assert not table.duplicated(["model", "dataset", "item", "layer", "condition"]).any()
    assert table[["p_clean", "p_after"]].stack().between(0, 1, inclusive="neither").all()
    for (model, dataset), size in sizes.items():
        assert read_spec(folder).provenance["questions"][f"{model}/{dataset}"].startswith(f"{size} questions")


@pytest.mark.parametrize("limit", ["cpu=1KB", "cpu=9KB"])
def test_an_offloaded_model_gives_the_table_of_one_in_memory(unbroken, tmp_path, monkeypatch, limit):
    from archbook.lab.anchoring import run

    loaded = []

    def load_and_keep(*arguments, **options):
        loaded.append(load_model(*arguments, **options))
        return loaded[-1]

    monkeypatch.setattr(run, "load_model", load_and_keep)
    assert lab(*TINY, "--out", tmp_path, "--max-memory", limit) == 0
    places = {weight.device.type for weight in loaded[0].network.parameters()}
    assert places == ({"meta"} if limit == "cpu=1KB" else {"cpu", "meta"})
    tables = (pd.read_parquet(folder / "items.parquet") for folder in (tmp_path, unbroken))
    pd.testing.assert_frame_equal(*tables, atol=1e-3)


def test_a_later_model_that_cannot_be_served_is_refused_before_any_work(tiny_model, tmp_path, capsys):
    assert lab(*TINY, "--model", tiny_model("gpt2", n_positions=64), "--out", tmp_path / "out") == 2
    assert "tiny-gpt2 is not supported" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.fixture
def request_with(tmp_path, monkeypatch):
    """Read options as if the machine had so many GPUs."""

    def read(gpus, arguments):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        options = parse_arguments(["anchoring", "--out", str(tmp_path), *arguments.split()], "lab")
        complete_options(options)
        return options

    return read


@pytest.mark.parametrize(
    ("options", "count"), [("", 48), ("--questions 9", 9), ("--questions Sample=7 --questions 9", 7)]
)
def test_the_narrowest_count_of_questions_applies(options, count, request_with):
    assert question_count(request_with(0, options), "SmolLM2-135M-Instruct", "Sample") == count


@pytest.mark.parametrize(
    ("gpus", "options", "device", "dtype"),
    [
        (0, "", "cpu", "float32"),
        (1, "", "cuda", "bfloat16"),
        (1, "--preset cpu", "cpu", "float32"),
        (1, "--preset gpu --dtype float32", "cuda", "float32"),
        (1, "--preset gpu --device cpu", "cpu", "float32"),
        (1, "--preset gpu --max-memory cpu=1GiB", "cpu", "float32"),
        (2, "--preset cpu --max-memory 1=1GiB cpu=1GiB", "cuda", "bfloat16"),
    ],
)
def test_the_choice_of_device(gpus, options, device, dtype, request_with):
    request = request_with(gpus, options)
    assert (request.device, request.dtype) == (device, dtype)


@pytest.mark.parametrize(
    ("gpus", "options", "message"),
    [
        (0, "--preset gpu", "finds no CUDA device"),
        (1, "--max-memory 1=1GiB", "names GPU 1, but PyTorch finds 1"),
        (1, "--max-memory 0=1GiB --device cpu", "--device disagrees"),
    ],
)
def test_a_device_that_is_not_there_is_refused(gpus, options, message, request_with):
    with pytest.raises(InputError, match=message):
        request_with(gpus, options)
