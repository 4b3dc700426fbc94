"""Checking the device that an experiment runs on, and describing it for a dataset."""

import os
import platform
import re
from pathlib import Path

import torch

from archbook.common.errors import InputError


def check_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device. Install its CUDA build, or pass --device cpu.")


def describe_hardware(device: str) -> dict[str, str]:
    """Return the `hardware` and `software` of a run on `device`, which is "cpu" or "cuda"."""
    if device == "cuda":
        hardware = f"one {torch.cuda.get_device_name(device)}"
    else:
        hardware = f"{_processor_name()}, {torch.get_num_threads()} of {os.cpu_count()} threads"
    return {
        "hardware": hardware,
        "software": f"Python {platform.python_version()}, torch {torch.__version__}",
    }


def _processor_name() -> str:
    cpu_info = Path("/proc/cpuinfo")
    if cpu_info.exists():
        match = re.search(r"^model name\s*: (.+)$", cpu_info.read_text(), re.MULTILINE)
        if match:
            return match[1]
    return platform.processor() or platform.machine()
