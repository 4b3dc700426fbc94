"""The ablation's intervals, false wins and advice, in seeded simulations.

    python benchmarks/ablation_coverage.py [TRIALS] [FOLDER of real runs of one recipe]

With a folder, the noise is also drawn from those runs' final losses and times.
"""

import math
import sys
from functools import partial

import numpy as np
from scipy import stats

import archbook
from archbook.stats import seeds
from archbook.stats.estimate import verdict
from archbook.stats.power import units_to_settle

GAP = 0.7


def normal(rng, *shape):
    return rng.normal(size=shape)


def real(folder, metric):
    """Draws from real runs' final values, in logs, scaled to a mean of 0 and a deviation of 1."""
    points = archbook.read_logs(folder).query("metric == @metric")
    values = stats.zscore(np.log(points.groupby("run")["value"].last().to_numpy()))
    return lambda rng, *shape: rng.choice(values, shape)


def covers(estimate, truth, family=1):
    interval = estimate.interval(family)
    return interval is None or interval[0] <= truth <= interval[1]  # None: both arms drew one value twice


def apart(rng, noise, n=5):
    return covers(seeds.welch(GAP + noise(rng, n), noise(rng, n)), GAP)


def paired(rng, noise, n=5):
    shared = 10 * normal(rng, n)
    return covers(seeds.mean((GAP + shared + noise(rng, n)) - (shared + noise(rng, n)), ""), GAP)


def borrowed(rng, noise, spread=1.0):
    """One run of the variant, beside a baseline of five and another arm of three."""
    variant, baseline, other = GAP + spread * noise(rng, 1), noise(rng, 5), 2 + noise(rng, 3)
    return covers(seeds.pooled(variant, baseline, [variant, baseline, other]), GAP)


def arm_mean(rng, noise, n=5):
    return covers(seeds.arm_mean(noise(rng, n)), 0)


def average(rng, noise):
    """Four benchmarks, which a run's luck moves together."""
    variant, baseline = ((noise(rng, 5, 1) + noise(rng, 5, 4) * [1, 1, 2, 5]).mean(axis=1) for _ in range(2))
    return covers(seeds.welch(GAP + variant, baseline), GAP)


def cost(rng, noise):
    return covers(seeds.as_ratio(seeds.welch(np.log(0.9) + 0.1 * noise(rng, 5), 0.1 * noise(rng, 5))), 0.9)


def cost_to_target(rng, noise):
    """A score of ln(cost) plus the run's luck, logged at every 2% of the usual cost to reach 0."""
    variant, baseline = (
        np.log(np.ceil(50 * scale * np.exp(-0.1 * noise(rng, 5))) / 50) for scale in (0.8, 1)
    )
    return covers(seeds.as_ratio(seeds.welch(variant, baseline)), 0.8)


def variants(rng, noise, count=5):
    baseline = noise(rng, 5)
    return all(covers(seeds.welch(noise(rng, 5), baseline), 0, count) for _ in range(count))


def tuned(rng, noise, settings, n=5):
    """The gap between the arms' best of so many `settings`, which are all equally good."""
    grids = [noise(rng, count, n) for count in settings]
    winners = [grid[grid.mean(axis=1).argmax()] for grid in grids]
    return seeds.after_tuning(seeds.welch(*winners), *settings)


def tuned_covers(rng, noise, settings, n=5):
    return covers(tuned(rng, noise, settings, n), 0)


def false_win(rng, noise):
    return verdict(tuned(rng, noise, (20, 1)).interval(), (0, math.inf)) == "supported"


def best_is_kept(rng, noise, count=6, n=5):
    """The hardest case: the first arm is the best by a hair."""
    runs = noise(rng, count, n)

    def gap(rival, arm):
        return seeds.welch(runs[rival], runs[0]) if arm == 0 else None

    return 0 in seeds.unbeaten_arms(dict.fromkeys(range(count), 1), gap, 1, 0.95)


def need_settles(rng, noise, region=(0, math.inf), gap=1.0, keep=True, n=5):
    """An undecided experiment gets the runs that it asks for, from arms with its own means and spreads."""
    totals = None
    while not totals:
        arms = gap + noise(rng, n), noise(rng, n)
        first = seeds.welch(*arms)
        if verdict(first.interval(), region) == "undecided":
            totals = units_to_settle(first, region, [n, n])
    kept, later = n if keep else 0, []
    for arm, total in zip(arms, totals, strict=True):
        later.append(np.append(arm[:kept], arm.mean() + arm.std(ddof=1) * noise(rng, total - kept)))
    return verdict(seeds.welch(*later).interval(), region) != "undecided"


INTERVALS = {
    "Seeds, 5 an arm": apart,
    "Pairs, 5": paired,
    "Pairs, 3": partial(paired, n=3),
    "Shared noise, one run against five": borrowed,
    "An arm's own mean, 5 seeds": arm_mean,
    "Average of 4 benchmarks": average,
    "Ratio of cost": cost,
    "Cost to a target": cost_to_target,
    "5 variants, all at once": variants,
    "Tuned, 3 settings each, 3 seeds": partial(tuned_covers, settings=(3, 3), n=3),
    "Tuned, 20 settings against 1": partial(tuned_covers, settings=(20, 1)),
    "The best of 6 arms is not ruled out": best_is_kept,
}
NEEDS = {
    "`need` settles `better`": need_settles,
    "`need` settles a margin": partial(need_settles, region=(-1.2, 1.2), gap=0.2),
    "`need` settles `better`, all runs made anew": partial(need_settles, keep=False),
}
OTHERS = {
    "False wins, 20 settings against 1": false_win,
    "Shared noise, but the variant is three times as noisy": partial(borrowed, spread=3),
}


def rate(case, noise, trials):
    """The share of the trials in which the case holds."""
    rng = np.random.default_rng(0)
    return np.mean([case(rng, noise) for _ in range(trials)])


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    losses, times = (
        [real(folder, metric) for folder in sys.argv[2:]] for metric in ("val_loss", "train_time")
    )
    for name, case in (INTERVALS | OTHERS | NEEDS).items():
        trials = count // 5 if name in NEEDS else count
        rates = (rate(case, noise, trials) for noise in (normal, *(times if case is cost else losses)))
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in rates)} |", flush=True)
