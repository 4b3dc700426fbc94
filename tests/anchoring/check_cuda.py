"""Compare CUDA with CPU on a tiny random Llama. It needs a GPU and no network, so pytest does not run it.

python tests/anchoring/check_cuda.py [DEVICE]
"""

import sys
import tempfile

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from archbook.lab.anchoring.measure import load_model, measure
from archbook.lab.anchoring.prompts import EXAMPLES
from archbook.lab.anchoring.questions import load_set
from archbook.lab.pretrained import ModelSource

questions = load_set("Sample", None)
with tempfile.TemporaryDirectory() as folder:
    pieces = ByteLevelBPETokenizer()
    texts = [EXAMPLES, *(question.text for question in questions.questions)]
    pieces.train_from_iterator(texts, min_frequency=1, show_progress=False)
    pieces.save(f"{folder}/tokenizer.json")
    PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json").save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = LlamaConfig(vocab_size=pieces.get_vocab_size(), num_hidden_layers=3, **shape)
    LlamaForCausalLM(config).save_pretrained(folder)

    def run(device, dtype):
        model = load_model(ModelSource(folder), device, dtype)
        return measure(model, model.prompter.prepare(questions, 48, seed=0)[0])

    device = sys.argv[1] if len(sys.argv) > 1 else "cuda"
    expected = run("cpu", "float32")
    for dtype, fewest_alike, tolerance in (("float32", 46, 1e-4), ("bfloat16", 24, 0.05)):
        actual = run(device, dtype)
        alike = [
            row for row, answer in enumerate(actual.answers) if answer and answer == expected.answers[row]
        ]
        errors = (actual.activations - expected.activations).norm(dim=-1) / expected.activations.norm(dim=-1)
        error = errors[:, :, alike].max()
        print(
            f"{device} {dtype}: {len(alike)} of 48 answers as in float32 on CPU; relative error {error:.1e}"
        )
        assert len(alike) >= fewest_alike and error < tolerance
