"""How often the audit withholds the verdict of a fair experiment.

python benchmarks/fair_experiments.py [TRIALS] [FOLDER of real runs of one recipe]
"""

import sys
from functools import partial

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
    return next(finding for finding in findings if finding.variant == "new")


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


def withheld(trial, trials):
    """The share of the verdicts that the intervals alone would have given."""
    rng = np.random.default_rng(0)
    findings = [trial(rng) for _ in range(trials)]
    lost = sum(any(entry.status == "failed" for entry in finding.audit) for finding in findings)
    return lost / (lost + sum(finding.verdict != "undecided" for finding in findings))


STUDIES = (*SIZED, "linear-attention", "ablation")
CASES = {study: partial(simulated, study=study) for study in STUDIES}
CASES |= {f"{study}, three decimals": partial(simulated, study=study, digits=3) for study in STUDIES[::3]}
CASES |= {
    f"{study}, points 15% noisy": partial(simulated, study=study, jitter=0.15) for study in STUDIES[::2]
}

if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 500
    for folder in sys.argv[2:]:
        CASES |= {f"{s}, real runs": partial(split, points=real_runs(folder), study=s) for s in STUDIES[2:]}
    for name, case in CASES.items():
        print(f"| {name} | {withheld(case, count):.1%} |", flush=True)
