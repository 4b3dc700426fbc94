"""The scaling law's speed, its intervals' coverage and its planner, on seeded simulations.

    python benchmarks/scaling_law.py speed|optimum|coverage|plan|isoflop [TRIALS]

speed     A fit of 250 runs with its intervals, against the plain way: L-BFGS from a grid of 243 starts,
          then as many bootstrap refits as ours, each by `scipy.optimize.minimize` from the best fit. The
          plain way gets analytic gradients too. Processor time, in one process.
optimum   How often either way ends at the lower Huber loss, on random laws, designs and noise.
coverage  How often nominal 95% intervals hold the truth. It uses 100 draws a fit, not 400, to save time.
plan      The real error of a quantity after spending one budget in three ways.
isoflop   How often the 95% interval of a gap between two profiles' minima holds the truth, and that of a
          profile's best size.

The true law is Besiroglu et al.'s refit of Chinchilla. Noise is 1% of the loss unless said.
"""

import sys
import time
from itertools import product

import numpy as np
from scipy.optimize import minimize

from archbook.stats.surface import DRAWS, backtest, fit_surface
from archbook.stats.surface_contrast import Contrast, paired_gap
from archbook.stats.surface_fit import DELTA, huber
from archbook.stats.surface_grid import Grid, shared
from archbook.stats.surface_plan import Planner, candidates
from archbook.stats.valleys import Valley, best_size, blend

E, A, B, ALPHA, BETA = 1.8172, 482.01, 2085.43, 0.3478, 0.3658
ALLOCATION = BETA / (ALPHA + BETA)
INSIDE, BEYOND = (3e8, 1e10), (1e10, 4e11)
"""Runs to predict. The second takes over 12 times the compute of the largest in the grid, or more."""


def law(params, tokens):
    return E + A / params**ALPHA + B / tokens**BETA


def coupled(params, tokens):
    """Kaplan et al.'s form, in which size and tokens do not add."""
    return ((6.4e13 / params) ** (0.076 / 0.103) + 1.8e13 / tokens) ** 0.103


def layout(sizes, budgets, least=5, most=160):
    params, ratios = np.meshgrid(np.geomspace(2e7, 1.4e9, sizes), np.geomspace(least, most, budgets))
    return params.ravel(), (params * ratios).ravel()


def trained(rng, params, tokens, truth=law, noise=0.01, outliers=0.0, by_size=0.0, uneven=False):
    """An outlier ends 5 to 20% too high. `by_size` is noise that all the runs of one size share."""
    n, sizes = len(params), np.unique(params, return_inverse=True)[1]
    scale = (params / np.exp(np.log(params).mean())) ** -0.3 if uneven else 1
    errors = noise * scale * rng.normal(size=n) + by_size * rng.normal(size=n)[sizes]
    errors += (rng.random(n) < outliers) * rng.uniform(0.05, 0.2, n)
    return Grid(params, tokens, truth(params, tokens) * np.exp(errors))


def plain_fit(grid, starts=None):
    """Hoffmann et al.'s way. The result's x is ln A, ln B, ln E, α and β."""
    log_n, log_d, log_loss = np.log([grid.params, grid.tokens, grid.loss])

    def cost(x):
        terms = np.array([x[0] - x[3] * log_n, x[1] - x[4] * log_d, np.full(len(log_n), x[2])])
        fitted = np.logaddexp.reduce(terms)
        miss = fitted - log_loss
        pulls = np.exp(terms - fitted) * np.clip(miss, -DELTA, DELTA)
        value = np.where(abs(miss) <= DELTA, miss**2 / 2, DELTA * (abs(miss) - DELTA / 2)).sum()
        return value, np.array([*pulls.sum(1), -pulls[0] @ log_n, -pulls[1] @ log_d])

    starts = starts or product((0, 5, 10), (0, 5, 10), (-1, 0, 1), (0.1, 0.5, 1), (0.1, 0.5, 1))
    options = {"ftol": 1e-13, "gtol": 1e-9}
    fits = (minimize(cost, start, jac=True, method="L-BFGS-B", options=options) for start in starts)
    return min(fits, key=lambda fit: fit.fun)


def speed(_):
    rng = np.random.default_rng(0)
    grid = trained(rng, *layout(25, 10), outliers=0.02)
    start = time.process_time()
    surface = fit_surface(grid)
    errors = [np.hypot(*surface.errors(draws)) for draws in surface.exponents]
    library = time.process_time() - start
    best = plain_fit(grid)
    refits = [plain_fit(grid.take(rng.integers(250, size=250)), [best.x]).x for _ in range(DRAWS)]
    plain = time.process_time() - start - library
    print("| Way | Seconds | Huber loss | α | β | Their standard errors |\n|---|--:|--:|--:|--:|--:|")
    for name, seconds, value, exponents, spread in (
        ("archbook", library, huber(surface.residuals).sum(), surface.exponents[:, 0], errors),
        ("Plain", plain, best.fun, best.x[3:], np.std(refits, axis=0)[3:]),
    ):
        numbers = f"{exponents[0]:.4f} | {exponents[1]:.4f} | {spread[0]:.4f}, {spread[1]:.4f}"
        print(f"| {name} | {seconds:.2f} | {value:.8f} | {numbers} |")
    print(f"\nRatio of times: {library / plain:.3f}")


def optimum(trials):
    rng, ratios = np.random.default_rng(0), []
    starts = list(product((2, 8), (2, 8), (-1, 0.5), (0.2, 0.7), (0.2, 0.7)))
    for _ in range(trials or 60):
        n = rng.choice([12, 30, 100])
        params, tokens = 10 ** rng.uniform(7, 9.5, n), 10 ** rng.uniform(8.5, 11, n)
        floor, alpha, beta = rng.uniform(0, 2), *rng.uniform(0.1, 0.8, 2)
        loss = floor + (1e8 / params) ** alpha + rng.uniform(0.3, 2) * (3e9 / tokens) ** beta
        noise, outliers = rng.choice([0.001, 0.01, 0.03]), rng.choice([0, 0.1])
        grid = trained(rng, params, tokens, lambda *_, loss=loss: loss, noise, outliers)
        ratios.append(huber(fit_surface(grid).residuals).sum() / plain_fit(grid, starts).fun)
    ratios = np.array(ratios)
    lower, higher = (ratios < 1 - 1e-4).sum(), (ratios > 1 + 1e-4).sum()
    print(f"Of {len(ratios)} fits, ours is lower in {lower} and higher in {higher}.")
    print(f"Ours over the plain way's runs from {ratios.min():.5f} to {ratios.max():.5f}.")


def covers(estimate, truth):
    low, high = estimate.interval() or (-np.inf, np.inf)
    return low <= truth <= high


def one_law(rng, shape, truth=law, **noise):
    """Fit one simulated grid, and say of each interval whether it holds the truth."""
    surface = fit_surface(trained(rng, *layout(*shape), truth, **noise), draws=100)
    held = {}
    if truth is law:
        held["α"], held["β"] = map(covers, map(surface.estimate, surface.exponents), (ALPHA, BETA))
        held["β/(α+β)"] = covers(surface.estimate(surface.allocation), ALLOCATION)
        held["E"] = covers(surface.estimate(surface.floor), E)
        best = (ALPHA * A / (BETA * B)) ** (1 / (ALPHA + BETA)) * (1e22 / 6) ** ALLOCATION
        held["Best N"] = covers(surface.estimate(np.log(surface.best_params(1e22)), in_logs=True), best)
    # Many new runs a fit, which are outliers as often as the old ones.
    for name, place in (("New run inside", INSIDE), ("New run beyond", BEYOND)):
        low, high = surface.prediction(*place).interval()
        new = np.array([trained(rng, *np.array([place]).T, truth, **noise).loss[0] for _ in range(10)])
        held[name] = np.mean((low <= new) & (new <= high))
    tested = backtest(surface)
    held["Doubted"] = surface.scatter.misfits or bool(tested and not tested.holds)
    return held


def two_laws(rng, shift, truth=law, **noise):
    """The variant makes 1.5 times the use of each parameter, so it saves as much compute."""
    params, tokens = layout(6, 5)
    arm = trained(rng, shift * params, shift * tokens, lambda n, d: truth(1.5 * n, d), **noise)
    baseline = trained(rng, params, tokens, truth, **noise)
    common = shared(arm, baseline)
    contrast = Contrast(fit_surface(arm, 100), fit_surface(baseline, 100), common)
    gaps = 100 * np.log(truth(1.5 * common.params, common.tokens) / truth(common.params, common.tokens))
    draws, corner, paired = contrast.gaps(), common.corners()[-1], paired_gap(arm, baseline, common)
    return {
        "Gap": covers(paired.mean if paired else contrast.estimate(draws.mean(1)), gaps.mean()),
        "Gap at a corner": covers(contrast.estimate(draws[:, corner]), gaps[corner]),
        "Multiplier": covers(contrast.estimate(contrast.compute_multiplier().log_ratio, in_logs=True), 1.5),
        "Effective size": covers(contrast.estimate(contrast.effective_params().log_ratio, in_logs=True), 1.5),
    }


ONE_LAW = {
    "30 runs": {"shape": (6, 5)},
    "30 runs, 10% outliers": {"shape": (6, 5), "outliers": 0.1},
    "200 runs": {"shape": (20, 10)},
    "200 runs, 10% outliers": {"shape": (20, 10), "outliers": 0.1},
    "12 runs": {"shape": (4, 3)},
    "30 runs, noise of 0.2%": {"shape": (6, 5), "noise": 0.002},
    "30 runs, at 15 to 30 tokens a parameter": {"shape": (6, 5, 15, 30)},
    "30 runs, the small ones noisier": {"shape": (6, 5), "uneven": True},
    "30 runs, each size off by its own 1%": {"shape": (6, 5), "by_size": 0.01, "noise": 0.003},
    "12 runs, each size off by its own 1%": {"shape": (4, 3), "by_size": 0.01, "noise": 0.003},
    "30 runs, wrong form, noise of 0.3%": {"shape": (6, 5), "truth": coupled, "noise": 0.003},
}
TWO_LAWS = {
    "The same settings": {"shift": 1.0},
    "The same settings, 10% outliers": {"shift": 1.0, "outliers": 0.1},
    "The same settings, each size off by its own 1%": {"shift": 1.0, "by_size": 0.01, "noise": 0.003},
    "Different settings": {"shift": 1.3},
    "Different settings, each size off by its own 1%": {"shift": 1.3, "by_size": 0.01, "noise": 0.003},
    "The same settings, wrong form, noise of 0.3%": {"shift": 1.0, "truth": coupled, "noise": 0.003},
}


def rates(simulate, trials, **case):
    """For each quantity of a simulation, the share of the trials in which its interval holds the truth."""
    rng = np.random.default_rng(1)
    results = [simulate(rng, **case) for _ in range(trials)]
    return {name: np.mean([result[name] for result in results]) for name in results[0]}


def coverage(trials):
    for simulate, cases in ((one_law, ONE_LAW), (two_laws, TWO_LAWS)):
        names = None
        for title, case in cases.items():
            shares = rates(simulate, trials or 300, **case)
            if names is None:
                names = list(shares)
                print(f"\n| Case | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
            cells = (f"{100 * shares[name]:.0f}" if name in shares else "" for name in names)
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


def at_random(rng, choices, budget):
    """Draw runs at random until the budget affords no more."""
    rows = []
    while True:
        affordable = np.flatnonzero(choices.flops <= budget - choices.flops[rows].sum())
        if not len(affordable):
            return choices.take(rows)
        rows.append(rng.choice(affordable))


TARGETS = {
    "β/(α+β)": (lambda surface: surface.allocation, ALLOCATION),
    "ln L beyond": (lambda surface: surface.log_loss(*np.array([BEYOND]).T)[:, 0], np.log(law(*BEYOND))),
}


def joined(first, second):
    return Grid(*np.hstack([[grid.params, grid.tokens, grid.loss] for grid in (first, second)]))


def spent(rng, quantity, truth):
    """For each way: the error, the interval's half-width, and the promised narrowing."""
    grid = trained(rng, *layout(6, 5))
    surface, budget = fit_surface(grid, 100), grid.flops.sum()
    planner = Planner([surface], quantity)
    designs = {
        "Nothing": grid.take([]),
        "The plan": planner.best(budget)[0],
        "Repeats": grid,
        "Random": at_random(rng, candidates(grid), budget),
    }
    outcomes = {}
    for name, runs in designs.items():
        later = fit_surface(joined(grid, trained(rng, runs.params, runs.tokens)), 100)
        estimate = later.estimate(quantity(later))
        outcomes[name] = (
            estimate.value - truth,
            np.ptp(estimate.interval()) / 2,
            planner.narrowing([runs]),
            len(runs),
        )
    return outcomes


def plan(trials):
    print("| Quantity | Spent on | Runs | Interval | Real error | Promised |\n|---|---|--:|--:|--:|--:|")
    for title, target in TARGETS.items():
        rng = np.random.default_rng(0)
        results = [spent(rng, *target) for _ in range(trials or 100)]
        ways = {name: np.array([result[name] for result in results]).T for name in results[0]}
        before = ways.pop("Nothing")
        for name, (errors, halves, promised, runs) in ways.items():
            ratios = halves.mean() / before[1].mean(), np.linalg.norm(errors) / np.linalg.norm(before[0])
            cells = " | ".join(f"{ratio:.2f}" for ratio in (*ratios, promised.mean()))
            print(f"| {title} | {name} | {runs.mean():.0f} | {cells} |", flush=True)


VALLEYS = {
    "As the law gives": lambda x: 1.8 + 0.6 * np.exp(-0.35 * x) + 0.6 * np.exp(0.35 * x),
    "Steeper on one side": lambda x: 2.6 + 0.24 * np.exp(-0.6 * x) + 0.12 * np.exp(1.2 * x),
    "Flat-bottomed": lambda x: 3 + 0.075 * x**2 + 0.018 * x**4,
}
"""Loss against the log of size over the best size. The baseline's is always the first."""


def isoflop(trials):
    rng, usual, noises = np.random.default_rng(0), VALLEYS["As the law gives"], (0.003, 0.01)

    def trial(shape, sizes, noise):
        logs = np.linspace(-1.7, 1.7, sizes) + rng.uniform(-0.4, 0.4, (2, 1))
        arm, baseline = (
            Valley(1e8 * np.exp(x), loss(x) * np.exp(rng.normal(0, noise, sizes)))
            for loss, x in zip((shape, usual), logs, strict=True)
        )
        gap = covers(blend({arm: 1, baseline: -1}), 100 * np.log(shape(0) / usual(0)))
        return gap, covers(best_size({arm: 1}), 1e8)

    cases = [*product((5, 12, 30), noises)]
    print("| Profile |", " | ".join(f"{n} sizes, {noise:.1%}" for n, noise in cases), "|\n|---|" + "--:|" * 6)
    for name, shape in VALLEYS.items():
        shares = (100 * np.mean([trial(shape, *case) for _ in range(trials or 1000)], 0) for case in cases)
        print(f"| {name} |", " | ".join(f"{gap:.0f}, {size:.0f}" for gap, size in shares), "|", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, optimum, coverage, plan, isoflop)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 0)
