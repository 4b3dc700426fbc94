"""Uses the lab in ways that the first release and today's code share; test_recipes.py runs it under both."""

import json
import sys
from dataclasses import replace
from importlib import import_module
from itertools import count
from pathlib import Path
from unittest.mock import patch

from archbook.lab import checkpoints
from archbook.lab.command import main
from archbook.lab.corpus import load_corpus
from archbook.lab.sweep import Sweep

Checkpointer = getattr(checkpoints, "Checkpointer", None) or checkpoints.Minder  # its first name
SMALLER = {
    "sparse-attention": {"sizes": ((1, 16, 6),)},
    "parameter-reuse": {"sizes": ((1, 8),), "larger_sizes": (), "reuse": (2,), "steps": 6},
    "linear-attention": {"steps": 6, "seeds": 1, "decoding_lengths": (8,)},
}
# Steps taken before the stop, which falls inside a run of the variant; for linear attention, in its RL.
STOPS = {"sparse-attention": 15, "parameter-reuse": 15, "linear-attention": 43}


def experiment(study):
    return import_module(f"archbook.lab.experiments.{study.replace('-', '_')}")


def first_presets(study):
    module = experiment(study)
    return module.RECIPES[1] if hasattr(module, "RECIPES") else module.PRESETS


def run_small(study, out, stop=None):
    steps, step_done, presets = count(1), Checkpointer.step_done, first_presets(study)

    def stop_on_time(checkpointer, *arguments):
        if next(steps) == stop:
            checkpointer.deadline = 0
        step_done(checkpointer, *arguments)

    with (
        patch.dict(presets, quick=replace(presets["quick"], **SMALLER[study])),
        patch.object(Checkpointer, "step_done", stop_on_time),
    ):
        assert main([study, "--out", str(out)], "lab") == 0


def checkpoint_names():
    """Of every run in every preset of recipe 1. Nothing is trained."""
    names = {}

    class Listing(Sweep):
        def run(self, label, jobs, one_at_a_time=False):
            names.setdefault(self.folder.name, []).extend(self._slot(job).name for job in jobs)
            point = {"step": 1, "accuracy": {"held-out": 1}}
            costs = {"tuning_loss": 1, "step_seconds": 1, "cache_bytes": 1}
            ranges = [getattr(job, "position_ranges", 1) for job in jobs]
            return [{"curve": [{**point, "losses": [1] * n}], **costs} for n in ranges]

    corpus = load_corpus()
    for study in SMALLER:
        for preset, settings in first_presets(study).items():
            experiment(study).run(settings, Listing(Path(f"{study} {preset}"), corpus=corpus), [])
    return names


if __name__ == "__main__":
    root = Path(sys.argv[1])
    for study, stop in STOPS.items():
        run_small(study, root / "whole" / study)
        run_small(study, root / "half" / study, stop)
    (root / "names.json").write_text(json.dumps(checkpoint_names()))
