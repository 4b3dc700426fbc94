"""Mixers from a user's own Python file, given as FILE.py:ClassName."""

import sys
import traceback
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from archbook.common.errors import InputError
from archbook.lab.model.config import ModelConfig, UserMixer
from archbook.lab.model.mixers import Cache, Mixer


def load_mixer(argument: str, config: ModelConfig, context: int, decodes: bool) -> UserMixer:
    """Read the mixer that --mixer names and test it, since one that sees the future would always win.

    With `decodes`, its cached decoding must also match its full pass.
    """
    file, _, name = argument.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"--mixer {argument}: give a file and a class in it, as in window.py:SlidingWindow")
    try:
        mixer = UserMixer(name, Path(file).read_text(encoding="utf-8"))
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"--mixer {argument}: cannot read {file} as Python source ({error})") from error
    try:
        fault = _find_fault(mixer, config, context, decodes)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == f"<{name}>"]
        fault = f"{type(error).__name__}: {error}"
        if lines:
            fault = f"line {lines[-1]}: {fault}"
    if fault:
        raise InputError(f"--mixer {argument}: {fault}")
    return mixer


@cache
def mixer_class(mixer: UserMixer) -> Any:
    """Run the mixer's source, and return what it defines under the mixer's name, or None."""
    module = ModuleType(f"archbook_mixer_{sha256(mixer.source.encode()).hexdigest()[:12]}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(compile(mixer.source, f"<{mixer.name}>", "exec"), module.__dict__)
    return getattr(module, mixer.name, None)


@torch.no_grad()
def _find_fault(mixer: UserMixer, config: ModelConfig, context: int, decodes: bool) -> str | None:
    """Return what is wrong with the mixer, or None if nothing is."""
    user_class = mixer_class(mixer)
    if not (isinstance(user_class, type) and issubclass(user_class, Mixer)):
        return f"the file has no class {mixer.name} that extends archbook.lab.Attention or archbook.lab.Mixer"
    layer = user_class(config).eval()
    x, other = torch.randn(2, 1, context, config.width, generator=torch.Generator().manual_seed(0))
    out = layer(x, None)
    if out.shape != x.shape:
        return f"it turns shape {list(x.shape)} into {list(out.shape)}; it must keep the shape"
    if not out.isfinite().all():
        return "its output is not finite; does every query have a key to attend to?"
    for cut in (1, context // 2 + 1, context - 1):
        changed = layer(torch.cat([x[:, :cut], other[:, cut:]], dim=1), None)
        if not torch.allclose(changed[:, :cut], out[:, :cut], atol=1e-5):
            return "later tokens change earlier outputs; make it causal"
    if decodes:
        decoding_cache: Cache = {}
        parts = [layer(part, decoding_cache) for part in x.split([context - 2, 1, 1], dim=1)]
        if not torch.allclose(torch.cat(parts, dim=1), out, atol=1e-4):
            return "decoding from its cache differs from the full pass; there, q is only the last positions"
    return None
