"""Loading a causal model by name or folder, and making sure that the packed path computes it rightly."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

from archbook.errors import InputError
from archbook.lab.anchoring import reference
from archbook.lab.anchoring.packed import Continuation, PackedSequences, UnsupportedModelError
from archbook.lab.anchoring.prompts import MAX_QUESTION_TOKENS, Prompter
from archbook.lab.anchoring.questions import summarise

_TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 0.1}


@dataclass(frozen=True)
class ModelSource:
    """A name on the hub, perhaps as NAME@REVISION, or a folder."""

    given: str

    @property
    def is_folder(self) -> bool:
        return Path(self.given).is_dir()

    @property
    def location(self) -> str:
        return self.given if self.is_folder else self.given.partition("@")[0]

    @property
    def name(self) -> str:
        return Path(self.given).resolve().name if self.is_folder else self.location.split("/")[-1]

    def find_revision(self) -> str:
        """The hub's commit, or a digest of the folder's files."""
        if self.is_folder:
            digest = hashlib.sha256()
            for path in sorted(filter(Path.is_file, Path(self.given).iterdir())):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            return f"sha256:{digest.hexdigest()}"
        try:
            revision = self.given.partition("@")[2] or None
            return Path(hf_hub_download(self.location, "config.json", revision=revision)).parent.name
        except Exception as error:  # The network and the hub each fail in their own ways.
            raise _cannot_load(self, error) from error


class LanguageModel:
    def __init__(self, network: PreTrainedModel, tokenizer: Any) -> None:
        self.network, self.tokenizer, self.prompter = network.eval(), tokenizer, Prompter(tokenizer)
        stops = network.generation_config.eos_token_id
        self._stops = {*tokenizer.all_special_ids, *(stops if isinstance(stops, list) else [stops])}

    @torch.inference_mode()
    def next_tokens(self, final_states: Tensor) -> list[int]:
        return self.network.get_output_embeddings()(final_states).argmax(-1).tolist()

    def ends_answer(self, token: int) -> bool:
        return token in self._stops or "\n" in self.tokenizer.decode([token])

    def is_wordy(self, token: int) -> bool:
        """Whether it holds a letter or digit, or some of the bytes of one."""
        return any(c.isalnum() or c == "\ufffd" for c in self.tokenizer.decode([token]))


def load_model(source: ModelSource, revision: str, device: str, dtype: str) -> LanguageModel:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {"trust_remote_code": False} | (
        {} if source.is_folder else {"revision": revision}
    )
    try:
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            source.location, dtype=dtype, attn_implementation="eager", output_loading_info=True, **options
        )
        network, report = loaded
        tokenizer = AutoTokenizer.from_pretrained(source.location, **options)
        network.to(device)
    except Exception as error:  # transformers has no base class for its failures.
        raise _cannot_load(source, error) from error
    try:
        if report["missing_keys"]:
            raise UnsupportedModelError(f"its files lack weights such as {min(report['missing_keys'])}")
        model = LanguageModel(network, tokenizer)
        check_packed_path(network, model.prompter.prefix)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # An unforeseen architecture can fail anywhere in its own code.
        reason = str(error) if isinstance(error, UnsupportedModelError) else summarise(error)
        raise InputError(
            f"the model {source.given} is not supported: {reason}. Choose a decoder-only transformer with "
            "softmax attention in every layer and a fast tokenizer, such as Llama, Mistral, Qwen or GPT-2."
        ) from error
    return model


def check_packed_path(network: PreTrainedModel, tokens: tuple[int, ...]) -> None:
    """Compare two packed sequences, one with a knockout, against the model's ordinary forward pass."""
    config, longest = network.config.get_text_config(), len(tokens) + 2 * MAX_QUESTION_TOKENS
    for setting, what in (("sliding_window", "attention window"), ("max_position_embeddings", "context")):
        if (getattr(config, setting, None) or longest) < longest:
            raise UnsupportedModelError(f"its {what} is shorter than a prompt may be")
    prefix, own, blocked = tokens[:8], tokens[8:20], (3, 7)
    sequences = PackedSequences(network, prefix, rows=2, length=len(own))
    found, _ = sequences.run([Continuation(0, 0, own[:5]), Continuation(1, 0, own, blocked)])
    plain = reference.read(network, prefix + own[:5])
    knocked = reference.read(network, prefix + own, [len(prefix) + p for p in blocked], len(sequences.layers))
    if not reference.relative_error(found, torch.stack([plain, knocked])) < _TOLERANCE[network.dtype]:
        raise UnsupportedModelError("its own forward pass disagrees with causal softmax attention")


def _cannot_load(source: ModelSource, error: Exception) -> InputError:
    mend = (
        "The folder must hold config.json, the weights and the tokenizer, as save_pretrained writes them."
        if source.is_folder
        else "Check the name or folder. For a gated model, accept its licence and run `hf auth login`."
    )
    return InputError(f"cannot load the model {source.given} as a causal model: {summarise(error)}. {mend}")
