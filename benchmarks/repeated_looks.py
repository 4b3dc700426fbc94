"""False wins and runs spent, by someone who asks after every run and stops at the first verdict.

    python benchmarks/repeated_looks.py [TRIALS] [FOLDER of real runs of one recipe]

With AdaStop installed (pip install adastop), it is run beside ours, at the same two-sided 5%.
"""

import runpy
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.special import stdtr

from archbook.stats.estimate import FIRST_LOOK, at_each_look, verdict
from archbook.stats.seeds import welch

NOISES = runpy.run_path(str(Path(__file__).with_name("ablation_coverage.py")))


def draws(noise, trials, up_to, gap=0.0, spread=1.0):
    rng = np.random.default_rng(0)
    return gap + spread * noise(rng, trials, up_to), noise(rng, trials, up_to)


def looks(up_to):
    """The arms' counts, as they take turns."""
    return [((total + 1) // 2, total // 2) for total in range(2 * FIRST_LOOK, 2 * up_to + 1)]


def one_by_one(ours, theirs, up_to):
    """Through the library: whether the variant wins, and after how many runs an arm."""
    for n, m in looks(len(ours)):
        interval = replace(welch(ours[:n], theirs[:m]), up_to=up_to).interval()
        if (found := verdict(interval, (0, np.inf))) != "undecided":
            break
    return found == "supported", (n + m) / 2


def all_at_once(ours, theirs, up_to):
    """The same, for many trials."""
    counts, chances = looks(ours.shape[1]), []
    for n, m in counts:
        one, other = ours[:, :n].var(axis=1, ddof=1) / n, theirs[:, :m].var(axis=1, ddof=1) / m
        with np.errstate(divide="ignore", invalid="ignore"):
            t = (ours[:, :n].mean(axis=1) - theirs[:, :m].mean(axis=1)) / np.sqrt(one + other)
            chances.append(stdtr((one + other) ** 2 / (one**2 / (n - 1) + other**2 / (m - 1)), -t))
    allowed = at_each_look(0.025, up_to)
    wins, losses = np.array(chances) < allowed, np.array(chances) > 1 - allowed
    stops = np.where((wins | losses).any(axis=0), (wins | losses).argmax(axis=0), len(counts) - 1)
    return wins[stops, np.arange(len(ours))], np.mean(counts, axis=1)[stops]


def adastop(ours, theirs, batch):
    from adastop import MultipleAgentsComparator

    judge = MultipleAgentsComparator(n=batch, K=len(ours) // batch, B=2000, alpha=0.05, seed=0)
    for n in range(batch, len(ours) + 1, batch):
        judge.partial_compare({"ours": ours[:n], "theirs": theirs[:n]}, verbose=False)
        if judge.is_finished:
            break
    return "larger" in judge.decisions.values(), n


if __name__ == "__main__":
    count, normal = int(sys.argv[1]) if sys.argv[1:] else 100_000, NOISES["normal"]
    nulls = {"normal": (normal, 1), "variant 3 times as noisy": (normal, 3), "baseline so": (normal, 1 / 3)}
    nulls |= {Path(folder).name: (NOISES["real"](folder, "val_loss"), 1) for folder in sys.argv[2:]}
    for up_to in (5, 10, 20):
        print(
            f"N = {up_to}; unplanned looks: {all_at_once(*draws(normal, count, up_to), None)[0].mean():.1%}"
        )
        for name, (noise, spread) in nulls.items():
            wins, _ = all_at_once(*draws(noise, count, up_to, spread=spread), up_to)
            print(f"  false wins, {name}: {wins.mean():.1%}")
        for gap in (2, 3):
            wins, runs = all_at_once(*draws(normal, count, up_to, gap), up_to)
            print(f"  a gap of {gap}: found {wins.mean():.1%}, in {runs.mean():.1f} runs an arm", flush=True)
    for batch in (2, 3, 5) if find_spec("adastop") else ():
        for gap in (0, 2, 3):
            pairs = zip(*draws(normal, 300, 10 // batch * batch, gap), strict=True)
            wins, runs = np.mean([adastop(*pair, batch) for pair in pairs], axis=0)
            print(f"AdaStop, N = 10 in {batch}s, a gap of {gap}: {wins:.1%} in {runs:.1f} runs", flush=True)
