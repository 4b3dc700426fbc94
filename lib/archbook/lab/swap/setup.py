"""What the loss and retrieval experiments share: the model, the documents, and the resumable loop."""

import os
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from archbook.common.errors import InputError
from archbook.common.progress import Progress, say
from archbook.lab import checkpoints
from archbook.lab.arguments import command_line
from archbook.lab.corpus import find_files, read_file
from archbook.lab.devices import check_device, describe_hardware
from archbook.lab.errors import OutOfTime
from archbook.lab.folder import CHECKPOINTS, choose_folder, create_checkpoint_folder
from archbook.lab.pretrained import TOLERANCE, ModelSource, length_limit
from archbook.lab.swap.measure import GATES, BlockAttention, check_swap

# The last query reads 3/16 of its keys, as in the MoBA report's runs at a context of 8,192.
BLOCKS, TOP_K = 32, 6
LABELS = {
    "full": "full attention",
    "moba": "MoBA's gate alone",
    "moba-first": "MoBA (first block kept)",
    "window-first": "a window (first block kept)",
    "random-first": "random blocks (first block kept)",
}


@dataclass(frozen=True)
class Document:
    name: str
    sha256: str
    tokens: tuple[int, ...]
    """One more than the context, so that every position has a token to predict."""


def choose_documents(
    paths: Sequence[Path], tokenizer: Any, context: int, count: int
) -> tuple[str, list[Document]]:
    """Return what to call the text, and `count` of its long files, in the order of their digests."""
    name, files = find_files(paths)
    if not paths:
        # The standard library's encodings are near copies of each other, so they are not independent.
        files = [file for file in files if file.parent.name != "encodings"]
    folders = [file.absolute().parent for file in files]
    by_digest = {sha256(read_file(file)).hexdigest(): file for file in sorted(files)}
    documents: list[Document] = []
    for digest, file in sorted(by_digest.items()):
        try:
            tokens = tokenizer(file.read_text(encoding="utf-8-sig"))["input_ids"]
        except UnicodeDecodeError as error:
            raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8, or leave it out.") from error
        if len(tokens) > context:
            relative_path = file.absolute().relative_to(os.path.commonpath(folders)).as_posix()
            documents.append(Document(relative_path, digest, tuple(tokens[: context + 1])))
        if len(documents) == count:
            return name, documents
    shortfall = f"{len(documents)} of the {len(files)} files are distinct and longer than {context:,} tokens"
    if len(documents) < 2:
        raise InputError(f"--text: {shortfall}. Give two or more such files, or a smaller --context.")
    say(f"warning: {shortfall}, which is fewer than the {count} asked for.")
    return name, documents


class Setup:
    """A model and the documents to measure it on. What cannot be measured is refused before any work."""

    def __init__(self, options: Namespace, shortest_context: int) -> None:
        self.options, context = options, options.context
        if context % BLOCKS or context < shortest_context:
            raise InputError(
                f"--context {context} cannot be cut into {BLOCKS} blocks. "
                f"Give a multiple of {BLOCKS}, from {shortest_context} up."
            )
        if options.documents < 2:
            raise InputError("--documents: an interval needs two or more.")
        check_device(options.device)
        self.source = ModelSource(options.model)
        self.checkpoint_folder = choose_folder(options, self.source.name.lower()) / CHECKPOINTS
        self.network, self.tokenizer = self.source.load(
            options.device, dtype=options.dtype, attn_implementation="sdpa"
        )

        tokens, limit = length_limit(self.network)
        if tokens < context:
            mend = f"Give --context {tokens // BLOCKS * BLOCKS}."
            if tokens < shortest_context:
                mend = f"This experiment needs {shortest_context:,}, so choose another model."
            raise InputError(f"the {limit} of {self.source.name} is only {tokens:,} tokens. {mend}")
        self.text_name, self.documents = choose_documents(
            options.text, self.tokenizer, context, options.documents
        )
        check_swap(self.network, self.source.name, self.documents[0].tokens)

        self.block_size = context // BLOCKS
        self.attentions = {gate: BlockAttention(self.block_size, TOP_K, GATES[gate]) for gate in GATES}
        self.settings = [self.source.revision, options.device, options.dtype, BLOCKS, TOP_K]
        """What decides every measurement, apart from its gate and its tokens."""

    def unmeasured(self, paths: dict[tuple[Document, str], Path]) -> Iterator[tuple[Document, str]]:
        """Yield each document and gate that has no checkpoint, showing progress, or raise `OutOfTime`."""
        create_checkpoint_folder(self.options.out)
        waiting = [key for key, path in paths.items() if checkpoints.load(path) is None]
        with Progress(self.source.name, len(paths), len(paths) - len(waiting)) as progress:
            for document, gate in waiting:
                if time.time() >= self.options.deadline:
                    raise OutOfTime
                torch.manual_seed(int(document.sha256[:8], 16))  # for the random gate
                yield document, gate
                progress.advance(note=document.name)

    def check_control(self, losses: pd.Series, gap: float, where: str) -> None:
        """Fail if a loss is nan, or if the arms' `gap` is more than rounding `where` no block is skipped."""
        if losses.isna().any() or gap >= TOLERANCE[self.network.dtype]:
            raise InputError(
                f"the control failed: at {where} no block is skipped, yet the arms' losses differ from full "
                "attention's, or some loss is not a number. No dataset is written. Try --dtype float32."
            )

    def describe_scale(self) -> str:
        millions = self.network.num_parameters() / 1e6
        return f"one pretrained model of {millions:,.0f}M parameters, on {len(self.documents)} documents"

    def describe_origin(self, subcommand: str) -> dict[str, Any]:
        """Return the keys of dataset.yml that say what was measured, and how to do it again."""
        options, source = self.options, self.source
        deciding = ("model", "context", "documents", "dtype", "text", "device")
        machine = describe_hardware(options.device)
        model_name = source.name if source.is_folder else source.location
        return {
            "source": {
                "text": f"Measured by archbook's lab on {self.text_name}, using {machine['hardware']}."
            },
            "reproduce": command_line(subcommand, {name: vars(options)[name] for name in deciding}),
            "provenance": {
                **machine,
                "precision": options.dtype,
                "model": {"name": model_name, "revision": source.revision},
                "documents": {document.name: document.sha256 for document in self.documents},
            },
        }
