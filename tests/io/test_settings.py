"""The files beside a log that hold its run's settings."""

from importlib.util import find_spec

import pytest

from archbook.io import read

CURVE = "step,loss\n1,3\n2,2\n"
YAML = "variant: 1.10\nmodel:\n  causal: no\n  widths: [64, 64]\nlr: 3e-4\n"
JSON = '{"variant": 1.10, "model": {"causal": "no", "widths": [64, 64]}, "lr": 3e-4, "none": null}'
WANDB = "_wandb: {value: {}}\nvariant: {value: 1.10}\nmodel: {value: {causal: no, widths: [64, 64]}}\n"
WANDB += "lr: {value: 3e-4}"
TAGGED = "variant: 1.10\nmodel: !!python/object:os.Namespace\n  <<: {causal: no}\n"
TAGGED += "  widths: !!python/tuple [64, 64]\nlr: 3e-4"


@pytest.mark.parametrize(
    ("log", "file", "content"),
    [
        ("metrics.csv", "hparams.yaml", YAML),
        ("metrics.csv", "hparams.yaml", TAGGED),
        ("metrics.csv", "config.yml", YAML.encode("utf-16")),
        ("metrics.csv", "config.yaml", WANDB),
        ("curve.csv", "config.json", JSON),
        ("logs/train.csv", "params.json", JSON),
        ("csv/version_0/metrics.csv", ".hydra/config.yaml", YAML),
    ],
)
def test_settings_become_constant_columns_as_typed(write, tmp_path, notes, log, file, content):
    paths = write(CURVE, f"a/{log}"), write(content, f"a/{file}")
    (read_log,) = read(tmp_path)
    expected = {"variant": "1.10", "model.causal": "no", "model.widths": "[64, 64]", "lr": 3e-4}
    assert read_log.constants == expected
    assert (read_log.files, notes(tmp_path)) == (paths, "")


def test_settings_are_no_metrics_and_rename_no_run(write, tmp_path, points):
    write(CURVE, "a/metrics.csv")
    write(YAML, "a/hparams.yaml")
    assert points(tmp_path) == [("a", "loss", 1, 3), ("a", "loss", 2, 2)]


def test_a_setting_never_passes_for_what_is_measured(write, tmp_path):
    write("iter,loss,seed\n1,3,7\n2,2,7\n", "a/train.csv")
    write("iter,acc\n1,3\n", "a/eval.csv")
    write('{"Loss": "ce", "step": 5, "seed": 7}', "a/config.json")
    evaluation, training = (log.settings for log in read(tmp_path))
    assert training == {"params.Loss": "ce", "params.step": "5"}
    assert evaluation == {**training, "seed": "7"}


def test_one_file_is_not_the_settings_of_several_runs(write, tmp_path, notes):
    write(CURVE, "dense.csv")
    write(CURVE, "moba.csv")
    write(JSON, "config.json")
    assert [log.constants for log in read(tmp_path)] == [{}, {}]
    assert "config.json lies beside the logs of several runs" in notes(tmp_path)


def test_nothing_above_the_given_folder_is_read(write, tmp_path):
    write(CURVE, "logs/metrics.csv")
    write(JSON, "config.json")
    write(YAML, ".hydra/config.yaml")
    assert read(tmp_path / "logs")[0].constants == {}


BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{i + 1}: &a{i + 1} {{p: *a{i}, q: *a{i}}}\n" for i in range(50))


@pytest.mark.parametrize("content", ["a: [1,\nb: {", "- 1", "[" * 100_000, BOMB], ids=lambda text: text[:5])
def test_settings_that_cannot_be_read_are_named_and_the_log_is_kept(write, tmp_path, notes, content):
    write(CURVE, "metrics.csv")
    write(content, "config.yaml")
    assert read(tmp_path)[0].constants == {}
    assert f"Passed over: {tmp_path / 'config.yaml'}" in notes(tmp_path)


def test_settings_reach_the_audit_and_a_book(write, command, gap, tmp_path, monkeypatch):
    for index, (arch, rate, score) in enumerate(
        [("dense", 1, 70), ("dense", 1, 71), ("window", 2, 73), ("window", 2, 75)]
    ):
        write(f"step,accuracy\n1,{score - 9}\n2,{score}\n", f"runs/{index}/metrics.csv")
        write(f"net: {{kind: {arch}}}\nlr: {rate}e-3\nmodel: gpt\n", f"runs/{index}/.hydra/config.yaml")
    monkeypatch.chdir(tmp_path)
    finding = gap("runs", "--hold", "lr")
    assert finding["estimate"] == pytest.approx(3.5)
    assert {entry["name"]: entry["status"] for entry in finding["audit"]}["settings"] == "failed"
    write("root: index\nchapters: [file: chapters/linear-attention]", "book/_toc.yml")
    monkeypatch.chdir("book")
    command("add", "linear-attention", "mine", "../runs", "--baseline", "dense")
    stored = gap("data/linear-attention/mine", "--hold", "lr")
    assert {entry["name"]: entry["status"] for entry in stored["audit"]}["settings"] == "failed"


@pytest.fixture
def writer(need):
    need(find_spec("tensorboardX"), "needs tensorboardX")
    from tensorboardX import SummaryWriter

    return lambda folder: SummaryWriter(str(folder), comet_config={"disabled": True})


def test_add_hparams_describes_the_run_above_it(writer, tmp_path, curves):
    with writer(tmp_path / "a") as run:
        for step, loss in ((10, 3), (20, 2)):
            run.add_scalar("loss", loss, step)
        run.add_hparams({"variant": "dense", "lr": 0.5}, {"loss": 2, "hparam/acc": 0.75})
    (log,) = read(tmp_path)
    assert (log.run, log.settings, len(log.files)) == ("a", {"lr": "0.5", "variant": "dense"}, 2)
    assert curves(tmp_path) == {
        "loss": [(10, 3), (20, 2)],
        "loss (hparams)": [(0, 2)],
        "hparam/acc": [(0, 0.75)],
    }


def test_add_hparams_for_each_trial_of_one_writer_makes_a_run_of_each(writer, tmp_path):
    with writer(tmp_path) as sweep:
        sweep.add_scalar("trials", 2, 1)
        for rate in (1, 2):
            sweep.add_hparams({"lr": rate}, {"acc": rate / 4}, name=f"trial{rate}")
    assert [log.settings for log in read(tmp_path)[1:]] == [{"lr": "1"}, {"lr": "2"}]


@pytest.mark.parametrize(
    ("more", "planned"), [("patience: 100\ntime: null", 9), ("patience: 1", None), ("time: 2", None)]
)
def test_ultralytics_epochs_are_a_plan_unless_it_may_stop_sooner(write, tmp_path, more, planned):
    write("epoch,metrics/mAP50(B)\n1,0.5\n2,0.4\n", "results.csv")
    write(f"epochs: 9\n{more}", "args.yaml")
    assert read(tmp_path)[0].planned_steps == planned


@pytest.mark.parametrize(("val", "scores"), [("false", [(2, 0.4)]), ("true", [(1, 0), (2, 0.4)])])
def test_ultralytics_zeros_are_no_scores_where_it_did_not_validate(write, tmp_path, curves, val, scores):
    write("epoch,train/box_loss,metrics/mAP50(B),val/box_loss\n1,3,0,0\n2,2,0.4,1.5\n", "results.csv")
    write(f"epochs: 2\nval: {val}\n", "args.yaml")
    by_metric = curves(tmp_path)
    assert (by_metric["metrics/mAP50(B)"], by_metric["train/box_loss"]) == (scores, [(1, 3), (2, 2)])
