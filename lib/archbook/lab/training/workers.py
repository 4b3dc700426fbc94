"""Running one job, in this process, in a pool of processes, or on a Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import torch

from archbook.common.errors import ArchbookError, InputError
from archbook.lab.corpus import Corpus
from archbook.lab.devices import check_device, describe_hardware
from archbook.lab.errors import OutOfTime, require
from archbook.lab.training.jobs import Checkpointer, Job, Result

Submit = Callable[..., Future[Result | None]]
"""Starts `run_job` on a worker, given its arguments after the corpus."""

# Jobs share torch's global generator and its CUDA stream, so a worker's threads take turns.
_ONE_JOB_AT_A_TIME = threading.Lock()


def run_job(
    corpus: Corpus | None,
    job: Job,
    result_path: Path,
    device: str,
    deadline: float,
    on_progress: Callable[[float], None] | None = None,
) -> Result | None:
    """Return the job's result, or None if the deadline came first. Its state is kept beside `result_path`."""
    with _ONE_JOB_AT_A_TIME:
        if time.time() >= deadline:
            return None
        check_device(device)
        if device == "cuda":
            torch.backends.cuda.enable_cudnn_sdp(False)  # so that dense attention and MoBA share a kernel
        checkpointer = Checkpointer(result_path.with_suffix(".pt"), deadline, on_progress=on_progress)
        try:
            return job.run(corpus, device, checkpointer) | describe_hardware(device)
        except OutOfTime:
            return None


def start_workers(
    processes: int, scheduler: str | None, corpus: Corpus | None
) -> AbstractContextManager[Submit | None]:
    """Return a context that gives the function to submit jobs with, or None if no workers are wanted."""
    if scheduler:
        return _dask_cluster(scheduler, corpus)
    if processes > 1:
        return _process_pool(processes, corpus)
    return nullcontext()


@contextmanager
def _process_pool(count: int, corpus: Corpus | None) -> Iterator[Submit]:
    threads = max(1, torch.get_num_threads() // count)
    context = multiprocessing.get_context("spawn")
    earlier_children = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(count, context, initializer=_start_process, initargs=(threads,))
    try:
        yield lambda *arguments: pool.submit(run_job, corpus, *arguments)
    except BrokenProcessPool as error:
        raise ArchbookError(
            "a worker process died, perhaps for want of memory. Run again with fewer --jobs to carry on."
        ) from error
    finally:
        for process in set(multiprocessing.active_children()) - earlier_children:
            process.terminate()
        pool.shutdown(cancel_futures=True)


def _start_process(threads: int) -> None:
    """Set up a worker process, so that it ends with its parent even if that is killed."""
    torch.set_num_threads(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, and ends this process

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def _dask_cluster(address: str, corpus: Corpus | None) -> Iterator[Submit]:
    require("distributed", extra="cluster")
    from distributed import Client, KilledWorker

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: no Dask scheduler answers there ({error})") from error
    with client:
        # The text is the result of a task, which the scheduler can run again. Scattered data would be lost
        # with the workers that hold it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            text = client.submit(pickle.loads, pickle.dumps(corpus))
        executor = client.get_executor(pure=False)
        try:
            yield lambda *arguments: executor.submit(run_job, text, *arguments)
        except KilledWorker as error:
            raise ArchbookError(
                "one run has killed several workers, perhaps for want of memory. See the workers' logs; "
                "the same command carries on."
            ) from error
        except CancelledError as error:
            raise ArchbookError(f"lost the scheduler at {address}. The same command carries on.") from error
        finally:
            executor.shutdown(wait=False)
