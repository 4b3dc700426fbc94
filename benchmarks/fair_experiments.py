"""How often the audit withholds the verdict of a fair experiment.

python benchmarks/fair_experiments.py [TRIALS] [FOLDER of real runs of one recipe]
"""

import sys
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import archbook

SIZES = {"25M": 25e6, "50M": 50e6, "100M": 100e6, "200M": 200e6, "400M": 400e6}
SIZED = ("sparse-attention", "parameter-reuse")


def experiment(rng, study, variants=("base", "new"), gap=0.0, noise=0.005, jitter=0.0005, seeds=None):
    """Loss curves whose last fifth falls with the learning rate. `gap` and both noises are relative."""
    progress, frames = np.linspace(0.05, 1, 20), []
    for variant in variants:
        for size, params in SIZES.items() if study in SIZED else [("", 1e8)]:
            for seed in range(seeds or (2 if study in SIZED else 4)):
                final = (1.7 + 400 * params**-0.34) * np.exp(gap * (variant != "base") + rng.normal(0, noise))
                shape = progress**-0.1 * (1 + 0.25 * np.minimum(1 - progress, 0.2))
                loss = final * shape * np.exp(rng.normal(0, jitter, len(progress)))
                steps = np.round(progress * params / 5e4)
                columns = {"variant": variant, "seed": seed, "step": steps, "loss": loss}
                sized = {"size": size, "params": params, "tokens": 1e6 * steps} if study in SIZED else {}
                frames.append(pd.DataFrame(columns | sized))
    return pd.concat(frames, ignore_index=True)


def main_finding(study, data, **settings):
    """The first variant's gap."""
    if study == "linear-attention":
        settings = {"columns": {"accuracy": "loss"}, **settings}
    findings = archbook.compare(study, data, "base", **settings).findings
    return next(finding for finding in findings if finding.variant == "new" and "gap" in finding.kind)


def simulated(rng, study, jitter=0.0005, digits=None):
    """The margin is near the interval's width, where a verdict is most easily lost."""
    gap = rng.choice([0, 0.02])
    frame = experiment(rng, study, gap=gap, jitter=jitter)
    margin = rng.uniform(0.5, 2) * (1 + 100 * jitter) * (0.5 if study in SIZED else 0.025)
    return main_finding(study, frame.round({"loss": digits}) if digits else frame, margin=margin)


def split(rng, points, study):
    """Real runs of one recipe, dealt at random into two arms."""
    runs = rng.permutation(points["run"].unique())[: 2 * rng.choice([3, 5, 10, 19])]
    arms = pd.DataFrame({"run": runs, "variant": ["base", "new"] * (len(runs) // 2), "seed": runs})
    return main_finding(study, points.merge(arms).drop(columns="run"), margin=rng.uniform(0.001, 0.006))


def real_runs(folder):
    points = archbook.read_logs(folder).query("metric == 'val_loss'")
    return points[["run", "step", "value"]].rename(columns={"value": "loss"})


def training(rng, epochs=60, seeds=5, noise=lambda rng: rng.normal(0, 0.01)):
    """Runs that overfit in the end: each one's loss and accuracy by epoch, with its labels."""
    gap, steps = rng.choice([0, 0.03]), np.arange(1, epochs + 1)
    for variant, seed in product(("base", "new"), range(seeds)):
        loss = 0.4 + np.exp(-steps / 6) + 0.002 * steps + rng.normal(0, 0.006, epochs)
        loss += noise(rng) - gap * (variant == "new")
        yield pd.DataFrame({"variant": variant, "seed": seed, "epoch": steps, "val_loss": loss})


def stopped(run, patience):
    waited = np.arange(len(run)) - run["val_loss"].expanding().apply(np.argmin, raw=True)
    return run[: 1 + np.append(np.flatnonzero(waited >= patience), len(run))[0]]


def early_stopping(rng, **keys):
    patience = rng.choice([2, 3, 5, 10])
    runs = [stopped(run, patience) for run in training(rng)]
    return main_finding("ablation", pd.concat(runs), better=True, **keys)


def best_epochs(rng):
    rows = [run.loc[[run["val_loss"].idxmin()]] for run in training(rng)]
    return main_finding("ablation", pd.concat(rows), better=True)


def episodes(rng):
    """Each run is logged when its episodes end."""
    gap, runs = rng.choice([0, 30]), []
    for variant, seed in product(("base", "new"), range(5)):
        steps = np.cumsum(rng.integers(500, 4000, 80))
        steps = steps[steps <= 100_000]
        returns = 200 * (1 - np.exp(-steps / 2e4)) + rng.normal(gap * (variant == "new"), 10)
        returns += rng.normal(0, 15, len(steps))
        runs.append(pd.DataFrame({"variant": variant, "seed": seed, "step": steps, "reward": returns}))
    return main_finding("ablation", pd.concat(runs), better=True, **rng.choice([{}, {"final_window": 0.2}]))


def two_digits(rng):
    frame = experiment(rng, "ablation", gap=rng.choice([0, -0.02]), seeds=rng.choice([3, 5, 10]))
    return main_finding("ablation", frame.round({"loss": 2}), better=True)


def saturated(rng):
    """Accuracy on 200 problems, of which most runs miss none."""
    misses = rng.choice([0, 0.3])
    runs = [
        run.assign(accuracy=1 - rng.poisson(100 * np.exp(-run["epoch"]) + misses) / 200).drop(
            columns="val_loss"
        )
        for run in training(rng, 20, 10)
    ]
    return main_finding("ablation", pd.concat(runs), margin=rng.choice([1, 40]))


def heavy_tails(rng):
    runs = training(rng, 25, noise=lambda rng: 0.01 * np.clip(rng.standard_t(2), -20, 20))
    return main_finding("ablation", pd.concat(runs), better=True)


def spikes(rng):
    frame = experiment(rng, "ablation", gap=rng.choice([0, -0.02]))
    struck = (rng.random(len(frame)) < 0.08) & (frame["step"] < frame["step"].max())
    frame.loc[struck, "loss"] *= rng.uniform(1.3, 3, struck.sum())
    return main_finding("ablation", frame, better=True)


def diverged_corners(rng):
    gap, frames = rng.choice([0, -0.03]), []
    for lr, excess in {1e-4: 1.1, 3e-4: 1.03, 1e-3: 1, 3e-3: 1.04, 1e-2: 1.1}.items():
        frame = experiment(rng, "ablation", gap=gap, seeds=3)
        lost = (frame["seed"] < rng.integers(1, 4)) & (frame["step"] > 600) & (lr == 1e-2)
        frames.append(frame.assign(lr=lr, loss=(excess * frame["loss"]).mask(lost)))
    return main_finding("ablation", pd.concat(frames), better=True, tune=["lr"])


def grid(rng):
    gap = rng.choice([0, -0.02])
    cells = product(("base", "new"), SIZES.values(), (10, 20, 40, 80))
    frame = pd.DataFrame(
        [(v, n, n * ratio) for v, n, ratio in cells], columns=["variant", "params", "tokens"]
    )
    law = 1.7 + 400 * frame["params"] ** -0.34 + 400 * frame["tokens"] ** -0.28
    noise = 0.004 * rng.standard_t(4, len(frame)) + gap * (frame["variant"] == "new")
    return main_finding("scaling-law", frame.assign(loss=(law * np.exp(noise)).round(3)), better=True)


def measure(trial, trials):
    """The share of the verdicts that is withheld, and the count of sound runs that were called failed."""
    rng = np.random.default_rng(0)
    findings = [trial(rng) for _ in range(trials)]
    lost = sum(not finding.testable for finding in findings)
    given = sum(finding.verdict != "undecided" for finding in findings)
    return lost / (lost + given), sum(finding.failed_runs for finding in findings)


STUDIES = (*SIZED, "linear-attention", "ablation")
CASES = {study: partial(simulated, study=study) for study in STUDIES}
CASES |= {f"{study}, three decimals": partial(simulated, study=study, digits=3) for study in STUDIES[::3]}
CASES |= {
    f"{study}, points 15% noisy": partial(simulated, study=study, jitter=0.15) for study in STUDIES[::2]
}
ROUGH = (
    early_stopping,
    best_epochs,
    episodes,
    two_digits,
    saturated,
    heavy_tails,
    spikes,
    diverged_corners,
    grid,
)
CASES |= {case.__name__.replace("_", " "): case for case in ROUGH}
CASES["early stopping, at the best"] = partial(early_stopping, at="best")

if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 500
    for folder in sys.argv[2:]:
        CASES |= {f"{s}, real runs": partial(split, points=real_runs(folder), study=s) for s in STUDIES[2:]}
    for name, case in CASES.items():
        withheld, dropped = measure(case, count)
        print(f"| {name} | {withheld:.1%} | {dropped} |", flush=True)
