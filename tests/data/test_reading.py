"""Folders as people leave them: read rightly at once, or refused with commands that read them rightly."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import archbook
from archbook.common.errors import InputError

LEVELS = {"base": 50, "ours": 53}
GAP = 3


def curve(level, header="step,val_acc"):
    rows = (f"{step},{level - 7 * (5 - step) ** 1.1:.4f}" for step in range(1, 6))
    return " / ".join([header, *rows])


def folder(write, template, header="step,val_acc", seeds=(1, 2, 3), lift=0):
    for arm, level in LEVELS.items():
        for seed in seeds:
            path = f"runs/{template.format(arm=arm, seed=seed, id=f'{arm[0]}{seed}f{7 * seed}')}"
            write(path, curve(level + lift + seed**2 / 7, header))


def gaps(baseline="base", path="runs", **keys):
    findings = archbook.compare("ablation", path, baseline, better=True, **keys).findings
    return {(f.variant, f.slice): f for f in findings if f.kind == "gap"}


def offered(run, *arguments):
    """What each command that the refusal prints gives, run as it stands."""
    refusal = run("compare", "ablation", *arguments, "--better")
    assert refusal.status == 2
    commands = [line for line in refusal.err.splitlines() if line.startswith("archbook compare ")]
    outcomes = {command: run(*shlex.split(command)[1:], "--json") for command in commands}
    assert outcomes and not any(outcome.status for outcome in outcomes.values())
    return {
        command: [gap["estimate"] for gap in outcome.findings(kind="gap")]
        for command, outcome in outcomes.items()
    }


@pytest.mark.parametrize(
    "template",
    [
        "{arm}_seed{seed}.csv",
        "exp_{arm}_cifar_s{seed}/log.csv",
        "{arm}_history_{seed}.csv",
        "{arm}/{id}/metrics.csv",
        "{arm}/{arm}_seed{seed}/metrics.csv",
        "{arm}_2031010{seed}_120000/metrics.csv",
        "2031-01-0{seed}/{arm}/metrics.csv",
        "{arm}/seed{seed}/{arm}_1/progress.csv",
    ],
)
def test_seeds_are_found_however_they_are_spelt_and_whatever_lies_beside_them(write, thorough, template):
    folder(write, template)
    strays = ["summary.csv", "base_predictions.csv"]
    for beside in [[], strays[:1], strays[1:], strays] if thorough else [strays]:
        files = [write(f"runs/{name}", "method,y_true,reward / base,1,0.5 / other,2,0.7") for name in beside]
        ((arm, gap),) = gaps().items()
        assert (arm, gap.n, gap.estimate) == (("ours", None), 6, pytest.approx(GAP))
        for file in files:
            file.unlink()


@pytest.mark.parametrize(
    "template",
    [
        "TASK/{arm}/s{seed}.csv",
        "{arm}/TASK_seed{seed}.csv",
        "TASK_{arm}_s{seed}.csv",
        "{arm}_TASK_s{seed}.csv",
        "TASK__{arm}__{seed}__170001234{seed}/log.csv",
    ],
)
def test_tasks_in_names_become_slices(write, template):
    for task, lift in (("cup_catch", 0), ("hop", 20)):
        folder(write, template.replace("TASK", task), lift=lift)
    estimates = {key: (gap.n, gap.estimate) for key, gap in gaps().items()}
    assert estimates == {("ours", task): (6, pytest.approx(GAP)) for task in ("cup_catch", "hop")}


def test_rates_in_names_are_never_pooled_as_seeds(write, run):
    for rate, lift in (("0.1", 0), ("0.01", 20)):
        folder(write, f"{{arm}}/lr{rate}/s{{seed}}.csv", lift=lift)
    readings = offered(run, "runs", "--baseline", "base")
    assert sorted(readings.values(), key=len) == [[pytest.approx(GAP)], [pytest.approx(GAP)] * 2]


def test_two_experiments_that_each_have_the_baseline_are_not_pooled(write):
    for path, level in {"old/base": 10, "old/a": 11, "new/base": 50, "new/b": 55}.items():
        write(f"runs/{path}.csv", curve(level))
    with pytest.raises(InputError, match="attempts at one experiment"):
        gaps()
    both = gaps(run_names="{benchmark}/{variant}")
    estimates = {key: gap.estimate for key, gap in both.items() if gap.estimate is not None}
    assert estimates == pytest.approx({("a", "old"): 1, ("b", "new"): 5})


def test_a_run_with_no_seed_that_would_change_the_verdict_withholds_it(write):
    folder(write, "{arm}_seed{seed}.csv")
    write("runs/base.csv", curve(61.3))
    write("runs/lone.csv", curve(40))
    by_arm = gaps()
    assert (by_arm["ours", None].estimate, by_arm["ours", None].verdict) == (pytest.approx(GAP), "undecided")
    assert by_arm["lone", None].n == 4
    assert gaps(choose={"unseeded": "aside"})["ours", None].verdict == "supported"
    assert gaps(choose={"unseeded": "counted"})["ours", None].n == 7


def test_a_baseline_that_lacks_the_score_does_not_give_way_to_a_longer_name(write):
    write("runs/base.csv", "step,loss / 1,3 / 2,2")
    for name in ("base_wide", "ours"):
        write(f"runs/{name}.csv", curve(50))
    with pytest.raises(InputError, match="baseline 'base' has no result left"):
        gaps(metric="val_acc")


@pytest.mark.parametrize(
    ("columns", "taken"),
    [
        ("loss,reward,epsilon", "reward"),
        ("train_loss,val_acc,val_loss,best_val_loss", "val_loss"),
        ("loss,val_miou", "val_miou"),
        ("val/box_loss,val/cls_loss,metrics/mAP50(B),metrics/mAP50-95(B)", "metrics/mAP50-95(B)"),
        ("val_top5,val_top1", "val_top1"),
        ("val_acc,test_acc", "test_acc"),
        ("loss,rewards/chosen,rewards/rejected", "loss"),
    ],
)
def test_the_score_is_the_one_that_a_paper_would_lead_with(write, columns, taken):
    names = columns.split(",")
    ours = ",".join(str(20 + place) for place in range(len(names)))
    write("a.csv", f"variant,{columns} / base,{','.join(['10'] * len(names))} / ours,{ours}")
    assert gaps(path="a.csv")["ours", None].estimate == 10 + names.index(taken)


def test_a_stated_score_is_taken_over_a_likelier_one(write):
    write("a.csv", "variant,train_loss,val_loss / base,10,10 / ours,20,21")
    assert gaps(path="a.csv", metric="train_loss")["ours", None].estimate == 10


def test_a_margin_is_not_applied_to_a_score_that_only_custom_prefers(write):
    write("a.csv", "variant,val_acc,val_f1 / base,50,40 / ours,51,45")
    with pytest.raises(InputError, match="'score': 'val_f1'"):
        archbook.compare("ablation", "a.csv", "base", margin=1)


def test_one_command_settles_every_choice_that_is_open(write, run):
    rows = (
        f"{arm},{corpus},{seed},{level + seed},{2 * level + seed}"
        for arm, level in LEVELS.items()
        for corpus in "xy"
        for seed in (1, 2)
    )
    write("a.csv", " / ".join(["method,corpus,seed,BLEU,chrF", *rows]))
    readings = offered(run, "a.csv", "--baseline", "base")
    assert [*readings.values()][:2] == [[GAP, GAP], [2 * GAP, 2 * GAP]]


@pytest.mark.parametrize("counter", ["episode", "env_step", "frame", "round"])
def test_a_counter_is_the_step_and_its_rows_are_no_seeds(write, counter):
    folder(write, "{arm}_s{seed}.csv", f"{counter},reward")
    assert [(gap.n, gap.estimate) for gap in gaps().values()] == [(6, pytest.approx(GAP))]


def test_the_lengths_of_episodes_are_not_their_order(write):
    for arm, level in LEVELS.items():
        write(f"runs/{arm}.csv", f"episode,steps,reward / 1,30,1 / 2,90,{2 * level} / 3,20,7 / 4,10,{level}")
    assert gaps()["ours", None].estimate == GAP


def test_a_history_with_no_counter_is_a_curve_and_shuffled_results_are_seeds(write):
    losses = np.linspace(2, 1, 12)
    for path, order in (("history.csv", range(12)), ("seeds.csv", [5, 9, 0, 11, 3, 7, 1, 10, 6, 2, 8, 4])):
        rows = (
            f"{arm},{losses[i] + level},{level - losses[i] * level}"
            for arm, level in LEVELS.items()
            for i in order
        )
        write(path, " / ".join(["variant,loss,val_acc", *rows]))
    (as_curve,), (as_seeds,) = (gaps(path=path).values() for path in ("history.csv", "seeds.csv"))
    assert (as_curve.n, as_curve.estimate) == (2, 0)
    assert (as_seeds.n, as_seeds.estimate) == (24, pytest.approx(-GAP / 2))


def test_only_the_held_out_split_is_compared(write):
    write("a.csv", "arch,epoch,split,loss / base,1,train,1 / base,1,val,2 / ours,1,train,0 / ours,1,val,3")
    assert gaps(path="a.csv")["ours", None].estimate == 1


@pytest.mark.parametrize(
    ("table", "keys", "scale"),
    [
        ("method,acc_mean,acc_std,n_seeds / base,71.3,0.4,5 / ours,72.7,0.9,4", {}, 1),
        ("method,mean,sd,n / base,71.3,0.4,5 / ours,72.7,0.9,4", {"higher_is_better": True}, 1),
        ("method,acc,runs / base,71.3 ± 0.4,5 / ours,72.7+/-0.9,4", {}, 1),
        ("method,acc,acc_std,seeds / base,0.713,0.004,5 / ours,0.727,0.009,4", {}, 1),
        ("method,acc,acc_sem,n / base,71.3,0.4,5 / ours,72.7,0.9,4", {}, np.sqrt([5, 4])),
        (
            "method,acc,n / base,71.3 ± 0.4,5 / ours,72.7 ± 0.9,4",
            {"choose": {"spread": "se"}},
            np.sqrt([5, 4]),
        ),
    ],
)
def test_a_table_of_means_gives_welchs_interval(write, table, keys, scale):
    write("a.csv", table)
    (gap,) = gaps(path="a.csv", **keys).values()
    (base, ours), (low, high) = np.array([0.4, 0.9]) * scale, gap.interval
    for end in (low, high):  # each end is where the test just rejects
        test = stats.ttest_ind_from_stats(72.7 - end, ours, 4, 71.3, base, 5, equal_var=False)
        assert test.pvalue == pytest.approx(0.05, abs=0.01)


def test_no_interval_is_made_from_a_spread_whose_count_or_kind_is_in_doubt(write):
    write("a.csv", "method,acc,n / base,71.3 ± 0.5,10000 / ours,72.7 ± 0.5,10000")
    assert gaps(path="a.csv")["ours", None].interval is None
    assert gaps(path="a.csv", constants={"n_runs": 5})["ours", None].verdict == "undecided"
    assert (
        gaps(path="a.csv", constants={"n_runs": 5}, choose={"spread": "sd"})["ours", None].verdict
        == "supported"
    )


def test_what_was_guessed_is_written_down_and_read_back(write, run):
    Path("_toc.yml").write_text("root: index")
    folder(write, "{arm}_v2_seed{seed}.csv", "episode,reward")
    write("runs/notes.csv", "a,b / 1,2")
    assert not run("add", "ablation", "mine", "runs", "--baseline", "base", "--better").status
    gap = run("compare", "ablation", "data/ablation/mine", "--json").gap()
    assert (gap["n"], gap["estimate"]) == (6, pytest.approx(GAP))
    assert not {"run_names", "columns", "counter"} & {choice["name"] for choice in gap["choices"]}


def test_a_closing_result_and_a_summary_beside_the_curves_are_no_runs(write):
    for arm, level in LEVELS.items():
        write(f"runs/{arm}/history.csv", curve(level + 0.123))
        write(f"runs/{arm}/results.json", json.dumps({"val_acc": level + 0.12, "minutes": 7}))
    write("runs/summary.csv", "width,val_acc / 64,50.1 / 128,53.1")
    assert [(key, gap.n, gap.estimate) for key, gap in gaps().items()] == [
        (("ours", None), 2, pytest.approx(GAP))
    ]


def test_a_run_with_the_baselines_very_name_outranks_the_folders_inside_it(write):
    for arm, level in LEVELS.items():
        write(f"runs/{arm}/log.csv", curve(level))
    folder(write, "{arm}/{id}/progress.csv", "step,loss")
    assert [(gap.n, gap.estimate) for gap in gaps().values()] == [(2, pytest.approx(GAP))]


def test_a_blank_score_does_not_make_another_column_the_score(write):
    write("a.csv", "method,acc,width,n_seeds / base,,64,5 / ours,72.7,128,5")
    with pytest.raises(InputError, match="'acc' cannot be compared"):
        gaps(path="a.csv")


@pytest.mark.parametrize(("word", "numbers"), [("lr1e-", (2, 3)), ("ctx_", (512, 1024)), ("layers_", (1, 2))])
def test_a_number_after_a_settings_name_is_no_seed(write, run, word, numbers):
    folder(write, f"{{arm}}_{word}{{seed}}.csv", seeds=numbers)
    tuned, sliced = offered(run, "runs", "--baseline", "base").items()
    assert "--tune setting" in tuned[0]
    assert (tuned[1], sliced[1]) == (pytest.approx([GAP]), pytest.approx([GAP, GAP]))


def test_folds_in_names_are_offered_as_pairs(write, run):
    folder(write, "{arm}_fold_{seed}.csv")
    command, estimates = next(iter(offered(run, "runs", "--baseline", "base").items()))
    assert "--pair fold" in command and estimates == [pytest.approx(GAP)]


def test_an_earlier_export_of_a_table_does_not_count_twice(write):
    rows = [
        "base,80.1",
        "ours,82.7",
        "base,79.4",
        "ours,81.9",
        "base,80.6",
        "ours,83.0",
        "base,79.8",
        "ours,82.2",
    ]
    for name, count in (("monday", 6), ("friday", 8)):
        write(f"runs/{name}.csv", " / ".join(["method,acc", *rows[:count]]))
    expected = stats.ttest_ind([82.7, 81.9, 83.0, 82.2], [80.1, 79.4, 80.6, 79.8], equal_var=False)
    assert gaps()["ours", None].interval == pytest.approx(expected.confidence_interval())


def test_add_offers_commands_that_add_to_the_same_book(write, run):
    write("a.csv", "variant,bleu,chrf / base,50,40 / ours,51,45")
    run("init", "book", "--no-examples")
    refusal = run("add", "ablation", "mine", "a.csv", "--baseline", "base", "--margin", 1, "--book", "book")
    first = next(line for line in refusal.err.splitlines() if line.startswith("archbook "))
    assert (refusal.status, run(*shlex.split(first)[1:]).status) == (2, 0)
    assert Path("book/data/ablation/mine/dataset.yml").is_file()


def test_an_evaluations_standard_error_is_not_taken_for_a_spread_of_runs(write):
    write("a.csv", "variant,acc,acc_stderr / base,50,1.1 / ours,53,1.2")
    assert not any("n_runs" in note for note in archbook.compare("ablation", "a.csv", "base").notes)


def write_results(write, layout, header):
    """Each arm has three seeds, of which the third of ours is far off."""
    files = {}
    for arm, level in LEVELS.items():
        for seed in (1, 2, 3):
            score = 10 if (arm, seed) == ("ours", 3) else level + seed
            cells = {"variant": arm, "task": "sums", "seed": seed, "run": seed, "rep": seed, "val_acc": score}
            row = ",".join(str(cells[name]) for name in header.split(","))
            files.setdefault(layout.format(arm=arm, seed=seed), [header]).append(row)
    for name, rows in files.items():
        write(f"runs/{name}.csv", " / ".join(rows))


@pytest.mark.parametrize(
    ("layout", "header", "name"),
    [
        ("{arm}_s{seed}", "val_acc", "ours_s3"),
        ("all", "variant,task,seed,val_acc", "ours/3"),
        ("all", "rep,variant,val_acc", "3/ours"),
        ("{arm}", "seed,val_acc", "ours/3"),
        ("{arm}", "run,val_acc", "ours/3"),
    ],
)
def test_one_run_is_left_out_by_the_name_that_inspect_gives_it(write, run, layout, header, name):
    write_results(write, layout, header)
    assert name in run("inspect", "runs").out
    outcome = run("compare", "ablation", "runs", "--baseline", "base", "--where", f"run!={name}", "--json")
    gap = outcome.gap()
    assert (gap["n"], gap["failed_runs"], gap["estimate"]) == (5, 0, pytest.approx(GAP - 0.5))
    assert f"left out 1 row, where run is '{name}'" in outcome.err


def test_a_stored_dataset_leaves_a_run_out_by_name_and_a_mistyped_name_is_refused(write, run):
    Path("_toc.yml").write_text("root: index")
    write_results(write, "all", "variant,seed,val_acc")
    assert not run("add", "ablation", "mine", "runs", "--baseline", "base").status
    folder = "data/ablation/mine"
    assert "ours/3" in run("inspect", f"{folder}/runs.csv").out
    assert gaps(path=folder, where={"run": "!=ours/3"})["ours", None].estimate == pytest.approx(GAP - 0.5)
    with pytest.raises(InputError, match="Did you mean 'ours/3'"):
        gaps(path=folder, where={"run": "!=ourz/3"})
