"""What an earlier version began, today's code finishes to the same numbers. See released/freeze.py."""

import json
import shlex
import shutil
from dataclasses import asdict, replace
from unittest.mock import patch

import pandas as pd
import pytest
import yaml

from archbook.common.errors import InputError
from archbook.lab.experiments import linear_attention
from archbook.lab.experiments.run import EXPERIMENTS
from archbook.lab.recipes import choose_recipe, record_recipe
from archbook.lab.training.trainer import Trainer


def assert_same_tables(folder, finished):
    """Within the rounding of another processor, where a sampled answer or two may also differ."""
    paths = list(finished.glob("*.csv"))
    assert paths
    for path in paths:
        wanted = pd.read_csv(path)
        if path.name == "search.csv":  # whose columns the first release named otherwise
            wanted = wanted.drop(columns="chosen").rename(
                columns={"learning_rate": "lr", "tuning_loss": "loss"}
            )
        table = pd.read_csv(folder / path.name)[wanted.columns]
        if "accuracy" in wanted:
            assert table.pop("accuracy").tolist() == pytest.approx(
                wanted.pop("accuracy").tolist(), abs=200 / 32
            )
        pd.testing.assert_frame_equal(table, wanted, rtol=1e-3, atol=0)


@pytest.mark.parametrize(
    "name, steps_left", [("sparse-attention", 9), ("parameter-reuse", 9), ("linear-attention", 3)]
)
def test_a_half_trained_folder_ends_with_the_released_numbers(
    name, steps_left, lab, shrink, frozen, tmp_path
):
    out = shutil.copytree(frozen.HERE / "begun" / name, tmp_path / "out")
    assert len(list(out.glob(".checkpoints/*.pt"))) == 1
    shrink(name, **frozen.SMALLER[name])
    with patch.object(Trainer, "_update", autospec=True, side_effect=Trainer._update) as update:
        outcome = lab(name)
    assert outcome.status == 0, outcome.err
    assert update.call_count == steps_left
    assert ("keeps to recipe 1" in outcome.err) == (name != "parameter-reuse")
    assert not list(out.glob(".checkpoints/*.pt"))
    assert_same_tables(out, frozen.HERE / "finished" / name)
    assert "--recipe 1" in yaml.safe_load((out / "dataset.yml").read_text())["reproduce"]


@pytest.mark.parametrize("name", ["swap", "retrieval"])
def test_a_half_measured_folder_ends_with_the_earlier_numbers(name, lab, frozen, tmp_path):
    out = shutil.copytree(frozen.HERE / "begun" / name, tmp_path / "out")
    assert len(list(out.glob(".checkpoints/*"))) == 4
    assert lab(name).status == 0
    assert len(list(out.glob(".checkpoints/?*.*"))) == 2 * 5, (
        "the four were among those of 2 documents, 5 gates"
    )
    assert_same_tables(out, frozen.HERE / "finished" / name)


def test_every_job_of_the_earlier_presets_keeps_its_checkpoint(frozen):
    """If this fails, a job has a field that was renamed or not declared with `added`, or a recipe changed."""
    digests = json.loads((frozen.HERE / "checkpoint_names.json").read_text())
    assert len(digests) == 6 * 3
    for key, digest in digests.items():
        name, recipe, preset = key.split()
        settings = EXPERIMENTS[name].RECIPES[int(recipe)][preset]
        today = frozen.digest_checkpoint_names(name, settings, lambda sweep, job: sweep.result_path(job).stem)
        assert today == digest, key


def test_each_committed_command_still_has_the_settings_that_it_ran_with(repo):
    paths = [path for study in EXPERIMENTS for path in repo.glob(f"data/{study}/lab*/dataset.yml")]
    assert len(paths) >= 3
    for path in paths:
        spec = yaml.safe_load(path.read_text(encoding="utf-8"))
        _, _, study, *flags = shlex.split(spec["reproduce"])
        options = dict(zip(flags[::2], flags[1::2], strict=True))
        recipes = EXPERIMENTS[study].RECIPES
        recipe = int(options.pop("--recipe", max(recipes)))
        today = json.loads(json.dumps(asdict(recipes[recipe][options.pop("--preset")])))
        assert not options
        assert spec["provenance"].get("recipe", 1) == recipe
        assert spec["provenance"]["settings"].items() <= today.items(), path


@pytest.mark.parametrize("recipe, warned", [(2, True), (3, False)])
def test_the_recipe_whose_kda_was_faulty_says_so(recipe, warned, lab, shrink, frozen, tmp_path):
    chunk = linear_attention.RECIPES[recipe]["cpu"].chunk
    rl = replace(linear_attention.PRESETS["quick"].rl, steps=1, evaluations=1)
    shrink(
        "linear-attention",
        **frozen.SMALLER["linear-attention"] | {"steps": 1, "layers": 1},
        chunk=chunk,
        rl=rl,
    )
    assert ("computed KDA wrongly" in lab("linear-attention", "--recipe", recipe).err) == warned
    assert ("computed KDA wrongly" in (tmp_path / "out/dataset.yml").read_text()) == warned


def test_a_folder_keeps_to_its_recipe(tmp_path):
    assert [choose_recipe(tmp_path, asked, latest=3) for asked in (None, 1)] == [3, 1]
    record_recipe(tmp_path, 2)
    assert [choose_recipe(tmp_path, asked, latest=3) for asked in (None, 2)] == [2, 2]


@pytest.mark.parametrize(
    "record, asked, message",
    [
        ("2", 1, "began with recipe 2. For recipe 1, give --out a new folder"),
        ("2", 3, "latest recipe is 2"),
        ("3", None, "newer archbook"),
        ("two", None, "recipe is damaged"),
    ],
)
def test_a_recipe_that_cannot_be_followed_is_refused(record, asked, message, tmp_path):
    record_recipe(tmp_path, record)
    with pytest.raises(InputError, match=message):
        choose_recipe(tmp_path, asked, latest=2)
