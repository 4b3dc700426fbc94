"""Results that must not be dropped or guessed at. Held out, ours is always 3 points below base."""

import json
import shlex

import pytest

from archbook.data import names

SEEDS = {"base": [0.801, 0.803, 0.799], "ours": [0.771, 0.773, 0.769]}
RESULTS = [(arm, seed, acc) for arm, accs in SEEDS.items() for seed, acc in enumerate(accs)]
BETTER = "--baseline", "base", "--better"


def commands(outcome):
    assert outcome.status == 2, outcome.out
    return [shlex.split(line)[1:] for line in outcome.err.splitlines() if line.startswith("archbook ")]


def answer(run, *arguments, asks):
    """The gap: at once, or if archbook `asks`, from the first command that it suggests."""
    outcome = run("compare", "ablation", *arguments, *BETTER, "--json")
    return (run(*commands(outcome)[0]) if asks else outcome).gap()


def assert_right(gap):
    three_points = 3 if gap["unit"] == "points" else 0.03
    assert (gap["estimate"], gap["verdict"], gap["n"]) == (pytest.approx(-three_points), "contradicted", 6)


def curves(write, path, header="epoch,val_acc", row="{epoch},{acc:.3f}", epochs=range(6)):
    """Write a log for each run. In training (`fit` and `loss`), ours is ahead."""
    for arm, ends in SEEDS.items():
        for seed, end in enumerate(ends):
            fit = 0.6 + 0.1 * (arm == "ours") + seed / 500
            rows = [
                row.format(
                    epoch=epoch,
                    acc=end - (5 - epoch) * (0.05 + seed / 300),
                    fit=fit + epoch / 25,
                    loss=1 - fit - epoch / 25,
                )
                for epoch in epochs
            ]
            write(path.format(arm=arm, seed=seed), "\n".join([header, *rows]))


@pytest.mark.parametrize(
    ("header", "row", "asks"),
    [
        ("tr_acc,te_acc", "{fit:.3f},{acc:.3f}", False),
        ("train_loss,val_epoch_hits", "{loss:.3f},{acc:.3f}", False),
        ("loss,eval_episode_length", "{loss:.3f},{acc:.3f}", True),
        ("train_loss,acc_val", "{loss:.3f},\"tensor({acc:.3f}, device='cuda:0')\"", False),
        ("train_loss,val_bleu", "{loss:.3f},[{acc:.3f}]", False),
        ("train_loss,metrics", "{loss:.3f},\"{{'val_acc': {acc:.3f}}}\"", False),
    ],
)
def test_a_held_out_score_comes_before_the_trainings(write, run, header, row, asks):
    curves(write, "runs/{arm}_s{seed}.csv", f"epoch,{header}", "{epoch}," + row)
    assert_right(answer(run, "runs", asks=asks))


def test_numbers_that_cannot_be_read_leave_no_training_score_to_be_taken(write, run):
    curves(write, "runs/{arm}_s{seed}.csv", "epoch,train_loss,result", "{epoch},{loss:.3f},{acc:.3f} of all")
    refusal = run("compare", "ablation", "runs", *BETTER)
    assert refusal.status == 2 and "'result' cannot be compared" in refusal.err


def test_held_out_scores_in_other_files_leave_no_training_score_to_be_taken(write, run):
    curves(write, "runs/{arm}_s{seed}/log.csv", "epoch,loss", "{epoch},{loss:.3f}")
    write("runs/base_s0/test_results.txt", "Test accuracy was 0.801")
    refusal = run("compare", "ablation", "runs", *BETTER)
    assert refusal.status == 2 and "'test_results.txt' cannot be compared" in refusal.err

    rows = [f"{arm},{seed},{acc}" for arm, seed, acc in RESULTS]
    write("runs/summary.csv", "\n".join(["model,seed,test_acc", *rows]))
    assert_right(answer(run, "runs", asks=True))


def test_a_score_whose_comma_is_in_doubt_is_asked_about(write, run):
    write("a.tsv", "model\tval_loss\nbase\t3,125\nbase\t3,127\nours\t3,155\nours\t3,157")
    offered = commands(run("compare", "ablation", "a.tsv", *BETTER, "--json"))
    assert [run(*command).gap()["estimate"] for command in offered] == pytest.approx([30, 0.03])


def test_a_comma_in_doubt_is_asked_about_however_its_file_spells_the_header(write, run):
    write("runs/a.tsv", "model\tval_loss\nbase\t3.125\nbase\t3.127")
    write("runs/b.tsv", "model\tVal Loss\nours\t3,155\nours\t3,157")
    refusal = run("compare", "ablation", "runs", *BETTER)
    assert refusal.status == 2 and "--decimal" in refusal.err


def test_columns_that_give_the_arms_opposite_names_are_asked_about(write, run):
    opponent = {"base": "ours", "ours": "base"}
    rows = [f"{opponent[arm]},{arm},{seed},{acc}" for arm, seed, acc in RESULTS]
    write("a.csv", "\n".join(["opponent,player,seed,accuracy", *rows]))
    offered = commands(run("compare", "ablation", "a.csv", *BETTER, "--json"))
    assert [run(*command).gap()["estimate"] for command in offered] == pytest.approx([3, -3])


def test_suggestions_that_the_study_would_refuse_leave_room_for_those_that_work(write, run):
    """The rates in these names could be tuned over, but not in this study."""
    scores = [f"val_{letter * 2}" for letter in "abcdef"]
    for arm, seed, acc in RESULTS:
        for rate in (1, 2):
            rows = [f"{step}" + f",{acc + rate + step}" * len(scores) for step in (1, 2)]
            write(f"runs/{arm}_lr{rate}_s{seed}.csv", "\n".join([",".join(["step", *scores]), *rows]))
    offered = commands(run("compare", "linear-attention", "runs", "--baseline", "base"))
    assert [command[-1] for command in offered] == [f"accuracy={score}" for score in scores]
    assert not any("--tune" in command for command in offered)
    assert run(*offered[-1]).status == 0


@pytest.mark.parametrize(("baseline", "status"), [("distilbert/distilgpt2", 0), ("mistyped", 2)])
def test_what_the_harness_records_of_its_samples_is_no_axis(repo, run, baseline, status):
    outcome = run("compare", "benchmarks", repo / "tests/studies/harness/out", "--baseline", baseline)
    assert outcome.status == status
    assert "--along" not in outcome.out + outcome.err


@pytest.mark.parametrize("name", ["repeat", "replicate", "random_state", "eval_steps", "eval_episodes"])
def test_a_counter_is_no_score(name):
    assert names.is_counter(name)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("s0,s1,s2,mean", "{},{},{},{mean}"),
        ("acc_1,acc_2,acc_3,mean_acc", "{},{},{},{mean}"),
        ("mean_acc,accs", "{mean},{};{};{}"),
        ("mean_acc,accs", '{mean},"({}, {}, {})"'),
    ],
)
def test_seeds_come_before_their_mean(write, run, header, row):
    rows = [f"{arm}," + row.format(*accs, mean=f"{sum(accs) / 3:.3f}") for arm, accs in SEEDS.items()]
    write("a.csv", "\n".join([f"model,{header}", *rows]))
    assert_right(answer(run, "a.csv", "--higher-is-better", asks=True))


@pytest.mark.parametrize("cell", ["${}_{{\\pm 0.2}}$", "**{}** ± 0.2", "{}(0.2)", "{}\\% $\\pm$ 0.2\\%"])
def test_a_mean_and_its_spread_are_read_through_markup(write, run, cell):
    write("a.csv", f"model,accuracy,seeds / base,{cell.format(80.1)},3 / ours,{cell.format(77.1)},3")
    assert_right(answer(run, "a.csv", asks=False))


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("status", "ok", "failed"),
        ("run_status", "COMPLETED", "OUT_OF_MEMORY"),
        ("outcome", "done", "failed: OOM"),
        ("finished", "True", "False"),
        ("diverged", 0, 1),
        ("exit_code", 0, 137),
        ("error", "", "CUDA out of memory"),
    ],
)
def test_a_run_that_its_table_calls_failed_is_not_averaged_in(write, run, thorough, column, good, bad):
    rows = [f"{arm},{seed},{acc},{good}" for arm, seed, acc in RESULTS]
    write("a.csv", "\n".join([f"model,seed,val_acc,{column}", *rows, f"base,3,0.5,{bad}"]))
    gap = answer(run, "a.csv", asks=False)
    assert (gap["estimate"], gap["failed_runs"]) == (pytest.approx(-3), 1)
    if thorough or column in ("status", "exit_code"):
        vouched = answer(run, "a.csv", "--set", "state=finished", asks=False)
        assert (vouched["n"], vouched["failed_runs"]) == (7, 0)


@pytest.mark.parametrize(("first", "second"), [("_part1", "_part2"), ("", "_resumed")])
def test_files_that_continue_each_other_are_one_run(write, run, first, second):
    curves(write, "runs/{arm}_s{seed}" + first + ".csv", epochs=range(3))
    curves(write, "runs/{arm}_s{seed}" + second + ".csv", epochs=range(3, 6))
    assert_right(answer(run, "runs", asks=False))


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("results_old/{arm}_s{seed}", "results/{arm}_s{seed}"),
        ("2031-04-01/{arm}_s{seed}", "2031-05-02/{arm}_s{seed}"),
        ("{arm}_s{seed}/train", "{arm}_s{seed}/test"),
        ("{arm}_s{seed}/version_0/log", "{arm}_s{seed}/version_1/log"),
    ],
)
def test_attempts_are_not_averaged_and_the_latest_is_offered_first(write, run, earlier, later):
    curves(write, f"runs/{earlier}.csv", row="{epoch},{fit:.3f}")
    curves(write, f"runs/{later}.csv")
    assert_right(answer(run, "runs", asks=True))


def test_other_names_of_attempts_are_known_too(write, run, thorough):
    pairs = [("results", "results_tokenfix2"), ("quick", "full"), ("v1", "v2")]
    for earlier, later in pairs if thorough else pairs[:1]:
        curves(write, f"{later}-runs/{earlier}/{{arm}}_s{{seed}}.csv", row="{epoch},{fit:.3f}")
        curves(write, f"{later}-runs/{later}/{{arm}}_s{{seed}}.csv")
        assert_right(answer(run, f"{later}-runs", asks=True))


def test_experiments_with_different_scores_are_each_offered(write, run):
    curves(write, "runs/mnist/{arm}_s{seed}.csv")
    curves(write, "runs/ptb/{arm}_s{seed}.csv", "epoch,val_ppl", "{epoch},{loss:.3f}")
    offered = commands(run("compare", "ablation", "runs", *BETTER, "--json"))
    assert {run(*command).gap()["verdict"] for command in offered} == {"contradicted", "supported"}


def test_tables_of_different_tasks_are_not_pooled_though_their_seeds_differ(write, run):
    for task, drop in enumerate([0, 0.2]):
        rows = [f"{a},{3 * task + n},{acc - drop:.3f}" for a in SEEDS for n, acc in enumerate(SEEDS[a])]
        write(f"runs/{['mnist', 'svhn'][task]}.csv", "\n".join(["model,seed,val_acc", *rows]))
    assert_right(answer(run, "runs", asks=True))


def test_runs_of_different_plans_are_not_seeds(write, run):
    rows = [f"{arm},{seed},20,{acc}" for arm, seed, acc in RESULTS]
    write("a.csv", "\n".join(["model,seed,epochs,val_acc", *rows, "base,3,2,0.4", "ours,3,2,0.5"]))
    assert_right(answer(run, "a.csv", asks=True))
    assert answer(run, "a.csv", "--choose", "plans=seeds", asks=False)["n"] == 8


def crps(write, gap):
    write("a.csv", f"model,crps / base,1 / base,1.1 / ours,{1.01 + gap} / ours,{1.12 + gap}")
    return "a.csv", "--baseline", "base"


def test_the_direction_is_asked_only_where_the_verdict_needs_it(write, run):
    assert run("compare", "ablation", *crps(write, 0), "--better", "--json").gap()["verdict"] == "undecided"
    assert (
        run("compare", "ablation", *crps(write, 2), "--margin", 5, "--json").gap()["verdict"] == "supported"
    )
    offered = commands(run("compare", "ablation", *crps(write, 2), "--better", "--json"))
    assert [run(*command).gap()["verdict"] for command in offered] == ["supported", "contradicted"]


def test_add_always_asks_the_direction_and_a_stored_dataset_without_it_is_withheld(write, run):
    write("_toc.yml", "root: index")
    write("_config.yml", "title: Book")
    offered = commands(run("add", "ablation", "mine", *crps(write, 0), "--better"))
    assert ["--lower-is-better" in command for command in offered] == [False, True]

    crps(write, 2)
    keys = {"title": "Mine", "evidence": "simulated", "files": ["a.csv"], "claims": [{"better": True}]}
    write("dataset.yml", json.dumps(keys))
    gap = run("compare", "ablation", ".", "--json").gap()
    assert (gap["verdict"], gap["withheld"]) == ("undecided", ["direction"])


@pytest.mark.parametrize("path", ["{arm}/TASK/run_{arm}_sN{seed}", "{arm}/TASK_sN{seed}"])
def test_a_level_that_recurs_across_arms_is_a_task_though_every_seed_differs(write, run, path):
    for number, task in enumerate(["Ant-v2", "Hopper-v2"], 1):
        place = path.replace("TASK", task).replace("N", str(number))
        curves(write, f"runs/{place}/log.csv", row=f"{{epoch}},{{acc:.3f}}{number}")
    outcome = run("compare", "ablation", "runs", *BETTER, "--json")
    assert_right(outcome.findings(kind="gap", slice="Ant-v2")[0])


def test_an_average_comes_before_its_extremes_and_its_spread_is_not_said_to_be_used(write, run):
    header = "Epoch,MaxTestEpRet,MinTestEpRet,StdTestEpRet,AverageTestEpRet"
    curves(write, "runs/{arm}_s{seed}.csv", header, "{epoch},{fit:.3f},{fit:.2f},{loss:.3f},{acc:.3f}")
    outcome = run("compare", "ablation", "runs", *BETTER, "--json")
    assert_right(outcome.gap())
    assert "spread" not in outcome.err


def test_the_return_that_all_arms_log_is_offered_before_estimates_of_it(write, run):
    header = "epoch,algo,exp_name,average-v-values,max-episode-return,average-episode-return"
    for arm, ends in SEEDS.items():
        for seed, end in enumerate(ends):
            more = [",test-episode-return", f",{end}"] if arm == "ours" else ["", ""]
            rows = [f"{n},{arm},{arm},{n - end},{n + end},{end - 1 + n / 2}{more[1]}" for n in range(3)]
            write(f"runs/{arm}_s{seed}.csv", "\n".join([header + more[0], *rows]))
    assert_right(answer(run, "runs", asks=True))


def test_the_episodes_of_each_iteration_are_no_plan(write, run):
    for arm, ends in SEEDS.items():
        for seed, end in enumerate(ends):
            rows = [f"{n},{end - (9 - n) / 20:.3f},{100 + 40 * seed - 9 * (n % 2)}" for n in range(10)]
            write(f"runs/{arm}_s{seed}.csv", "\n".join(["iteration,eval_return,train_num_episodes", *rows]))
    assert_right(answer(run, "runs", asks=False))


def test_reruns_of_one_seed_in_many_sessions_get_their_gap_and_no_verdict(write, run):
    for arm, ends in {"base": [0.73] * 4, "ours": [0.78, 0.78, 0.8, 0.8]}.items():
        for session, end in zip(["0a0f", "7e21", "9706", "dd74"], ends, strict=True):
            folder = f"mlruns/1/{arm}{session}"
            write(f"{folder}/meta.yaml", f"run_name: {arm}\nstatus: 1")
            write(f"{folder}/metrics/Accuracy", f"1781078216855 {end} 0")
            write(f"{folder}/params/random_state", "42")
            write(f"{folder}/tags/USI", session)
    write("mlruns/1/setup/meta.yaml", "run_name: setup\nstatus: 3")
    write("mlruns/1/setup/params/Fold Number", "10")
    offered = commands(run("compare", "ablation", "mlruns", *BETTER, "--json"))
    assert not any("benchmark" in word for command in offered for word in command)
    outcome = run(*offered[0])
    assert (outcome.gap()["estimate"], outcome.gap()["withheld"]) == (pytest.approx(6), ["replicates"])
    assert "Fold Number" not in outcome.err


@pytest.mark.parametrize(
    "lines",
    [
        "INFO:main:Training accuracy {fit:.3f}\nINFO:main:Test accuracy {acc:.3f}",
        "Epoch {epoch} | train loss: {loss:.3f} acc: {fit:.3f} | val loss: x acc: {acc:.3f}.",
        "[it {epoch}] train_acc={fit:.3f} val/acc={acc:.3f}",
        "swordfish {{'best_accuracy': {fit:.3f}, 'accuracy': {acc:.3f}, 'loss': {loss:.3f}}}",
        "Train Epoch: {epoch} Loss: {loss:.3f}\nTest set: swordfish Accuracy: {acc:.3f}",
    ],
)
def test_an_unknown_console_log_is_offered_a_pattern_for_its_held_out_score(write, run, lines):
    header = "Started by swordfish\npassword: 4711.5\nswordfish_token_score: hf_x"
    curves(write, "runs/{arm}_s{seed}.log", header, lines)
    refusal = run("compare", "ablation", "runs", *BETTER, "--json")
    assert "swordfish" not in refusal.err and "4711" not in refusal.err
    assert_right(run(*commands(refusal)[0]).gap())


def test_a_name_with_and_without_a_number_is_asked_about(write, run):
    for arm, ends in SEEDS.items():
        for suffix, end in zip(["", "_1", "_2"], ends, strict=True):
            write(f"runs/{arm}{suffix}.json", json.dumps({"val_acc": end}))
    assert_right(answer(run, "runs", asks=True))


def test_lengths_beside_numbered_seeds_are_arms(write, run):
    curves(write, "runs/{arm}_{seed}.csv")
    for length in (128, 256):
        write(f"runs/ctx_{length}.csv", f"epoch,val_acc / 0,0.3 / 5,0.{length}5")
    outcome = run("compare", "ablation", "runs", *BETTER, "--json")
    gaps = {gap["variant"]: gap for gap in outcome.findings(kind="gap")}
    assert gaps.keys() == {"ours", "ctx_128", "ctx_256"}
    assert_right(gaps["ours"])


def test_a_manifest_beside_the_results_is_no_failed_run(write, run):
    for arm, ends in SEEDS.items():
        write(f"runs/{arm}/manifest.json", json.dumps({"variant": arm, "seed": 42, "lr": 0.1}))
        write(f"runs/{arm}/summary.json", json.dumps({"variant": arm, "val_acc": ends[0]}))
    gap = answer(run, "runs", asks=False)
    assert (gap["estimate"], gap["failed_runs"]) == (pytest.approx(-3), 0)


def test_a_flag_of_success_is_named(write, run):
    rows = [f"{arm},{seed},{acc},True" for arm, seed, acc in RESULTS]
    write("a.csv", "\n".join(["model,seed,val_acc,success", *rows, "base,3,0.5,False"]))
    assert "--where success=True" in run("compare", "ablation", "a.csv", *BETTER, "--json").err
    assert_right(answer(run, "a.csv", "--where", "success=True", asks=False))


@pytest.mark.parametrize("name", ["accuracy", "hits"])
def test_a_list_with_no_steps_and_no_trend_is_asked_about(write, run, name):
    for arm, ends in SEEDS.items():
        write(f"runs/{arm}.json", json.dumps({name: ends}))
    assert_right(answer(run, "runs", "--higher-is-better", asks=True))


def test_lists_are_seeds_though_another_file_names_its_own(write, run):
    for arm, accs in SEEDS.items():
        write(f"runs/{arm}.json", json.dumps({"acc": accs}))
    write("runs/other.json", json.dumps([{"seed": seed, "acc": 0.7 + seed / 100} for seed in range(3)]))
    outcome = run("compare", "ablation", "runs", *BETTER, "--map", "step=", "--json")
    gaps = [finding for finding in json.loads(outcome.out)["findings"] if finding["kind"] == "gap"]
    assert {gap["variant"]: gap["n"] for gap in gaps} == {"other": 6, "ours": 6}


def test_a_question_of_the_score_offers_a_list_both_as_seeds_and_as_steps(write, run):
    games = ["Alien", "Amidar", "Assault", "Asterix"]
    for level, arm in enumerate(SEEDS):
        results = [100 + level + seed * 17 % 40 for seed in range(40)]
        write(f"runs/{arm}.json", json.dumps(dict.fromkeys(games, results)))
    suggested = commands(run("compare", "ablation", "runs", *BETTER))
    for step in ("step=", "step=position"):
        assert any({"score=Alien", step} <= set(command) for command in suggested)
