"""Running the jobs of an experiment that are not yet finished, and collecting the results of all."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import dataclass, field
from pathlib import Path

from archbook.common.progress import Progress
from archbook.lab import checkpoints
from archbook.lab.corpus import Corpus
from archbook.lab.errors import OutOfTime
from archbook.lab.recipes import settings_to_hash
from archbook.lab.training.jobs import Job, Result
from archbook.lab.training.workers import Submit, run_job

# How long past the deadline to wait for workers to save. A cluster that has no workers never answers.
_GRACE_SECONDS = 20


@dataclass
class Sweep:
    """Runs jobs in this process, or on workers if it is given `submit`. The results are the same."""

    folder: Path  # of checkpoints
    device: str = "cpu"
    corpus: Corpus | None = None
    deadline: float = math.inf
    submit: Submit | None = None
    results: dict[Job, Result] = field(default_factory=dict)  # of every job so far

    def run(self, label: str, jobs: Sequence[Job]) -> list[Result]:
        """Return each job's result, or raise `OutOfTime`."""
        waiting = [job for job in jobs if checkpoints.load(self.result_path(job)) is None]
        total = sum(job.cost for job in jobs)
        done = total - sum(job.cost for job in waiting)
        with Progress(f"{label} ({len(jobs)} in all)", total, done) as progress:
            if self.submit:
                self._run_on_workers(self.submit, waiting, progress)
            else:
                for job in waiting:
                    self._run_here(job, progress)
        results = [checkpoints.load(self.result_path(job)) for job in jobs]
        if None in results:
            raise OutOfTime
        self.results.update(zip(jobs, results, strict=True))
        return results

    def result_path(self, job: Job) -> Path:
        text = self.corpus.sha256 if self.corpus else None
        settings = [job.kind, settings_to_hash(job), text, self.device]
        return checkpoints.path_for(self.folder.resolve(), settings)

    def _save(self, job: Job, result: Result) -> None:
        path = self.result_path(job)
        checkpoints.save(path, result)
        path.with_suffix(".pt").unlink(missing_ok=True)

    def _run_here(self, job: Job, progress: Progress) -> None:
        start = progress.done

        def show(share: float) -> None:
            progress.advance(start + share * job.cost - progress.done)

        result = run_job(self.corpus, job, self.result_path(job), self.device, self.deadline, show)
        if result is None:
            raise OutOfTime
        self._save(job, result)
        show(1)

    def _run_on_workers(self, submit: Submit, jobs: list[Job], progress: Progress) -> None:
        longest_first = sorted(jobs, key=lambda job: -job.cost)
        running = {
            submit(job, self.result_path(job), self.device, self.deadline): job for job in longest_first
        }
        while running:
            for future in wait(running, timeout=1, return_when="FIRST_COMPLETED").done:
                job = running.pop(future)
                if result := future.result():
                    self._save(job, result)
                    progress.advance(job.cost)
            progress.advance(0)
            if time.time() > self.deadline + _GRACE_SECONDS:
                return
