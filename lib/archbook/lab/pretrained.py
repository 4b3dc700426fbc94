"""Loading a Hugging Face causal model, replacing its attention, and refusing one that cannot be measured."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

from archbook.common.errors import InputError, error_line

TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 0.1}
"""How far rounding may move a mean loss, in nats a token, or an activation, as a share of its norm."""


class UnsupportedModelError(Exception):
    """The lab would mismeasure this model. `checking_model` turns the reason into an error for the user."""


class ModelSource:
    """Where the model that --model names comes from: the hub, perhaps as NAME@REVISION, or a folder.

    Attributes:
        location: The folder, or the name on the hub without its revision.
        name: The model's short name, without its owner or its parent folders.
    """

    def __init__(self, argument: str) -> None:
        self.argument = argument
        self.is_folder = Path(argument).is_dir()
        if self.is_folder:
            self.location, self.name = argument, Path(argument).resolve().name
        else:
            self.location = argument.partition("@")[0]
            self.name = self.location.split("/")[-1]

    @cached_property
    def revision(self) -> str:
        """The hub's commit, or a digest of the folder's files."""
        if self.is_folder:
            digest = hashlib.sha256()
            for path in sorted(filter(Path.is_file, Path(self.argument).iterdir())):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            return f"sha256:{digest.hexdigest()}"
        with self._loading():
            revision = self.argument.partition("@")[2] or None
            return Path(hf_hub_download(self.location, "config.json", revision=revision)).parent.name

    def load(self, device: str, **options: Any) -> tuple[PreTrainedModel, Any]:
        """Return the network and its tokenizer. `options` are for the network's `from_pretrained`."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        shared: dict[str, Any] = {"trust_remote_code": False}
        if not self.is_folder:
            shared["revision"] = self.revision
        with self._loading():
            loaded: Any = AutoModelForCausalLM.from_pretrained(
                self.location, output_loading_info=True, **shared, **options
            )
            network, loading_info = loaded
            tokenizer = AutoTokenizer.from_pretrained(self.location, **shared)
            if "device_map" not in options:
                network.to(device)
        if missing := loading_info["missing_keys"]:
            raise InputError(
                f"the model {self.argument} is not supported: its files lack weights such as {min(missing)}. "
                "Choose one that was saved as a causal language model."
            )
        return network.eval(), tokenizer

    def _loading(self) -> AbstractContextManager[None]:
        if self.is_folder:
            mend = (
                "The folder must hold config.json, the weights and the tokenizer, as save_pretrained "
                "writes them."
            )
        else:
            mend = "Check the name or folder. For a gated model, accept its licence and run `hf auth login`."
        return _explaining(self.name, f"cannot load the model {self.argument} as a causal model", mend)


def checking_model(name: str) -> AbstractContextManager[None]:
    """Return a context that reports any failure as a model that is not supported."""
    mend = (
        "Choose a decoder-only transformer with softmax attention in every layer and a fast tokenizer, "
        "such as Llama, Mistral, Qwen or GPT-2."
    )
    return _explaining(name, f"the model {name} is not supported", mend)


@contextmanager
def _explaining(name: str, problem: str, mend: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            f"{name} does not fit in the GPU's memory. Use --dtype bfloat16 or --device cpu; "
            "or, for anchoring, spread it with --max-memory."
        ) from error
    except Exception as error:  # The network, the hub and each architecture fail in their own ways.
        reason = error if isinstance(error, UnsupportedModelError) else error_line(error)
        raise InputError(f"{problem}: {reason}. {mend}") from error


@contextmanager
def replacing_attention(network: PreTrainedModel, attention: Callable[..., Any]) -> Iterator[None]:
    """In this block, each layer calls `attention` as it would one of transformers' implementations."""
    usual = network.config._attn_implementation
    AttentionInterface.register("archbook", attention)
    network.config._attn_implementation = "archbook"
    try:
        yield
    finally:
        network.config._attn_implementation = usual
        AttentionInterface.register("archbook", NotImplemented)  # or it would keep the network in memory


def length_limit(network: PreTrainedModel) -> tuple[float, str]:
    """Return the most tokens that the model can see, and what limits it: "attention window" or "context"."""
    config = network.config.get_text_config()
    window = getattr(config, "sliding_window", None) or math.inf
    context = getattr(config, "max_position_embeddings", None) or math.inf
    return min((window, "attention window"), (context, "context"))
