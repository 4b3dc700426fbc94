from importlib.util import find_spec

import pytest

LAB_IS_INSTALLED = all(map(find_spec, ("torch", "transformers", "sklearn")))
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# These import the lab's packages as they load; test_questions.py reports that they are missing.
collect_ignore = (
    [] if LAB_IS_INSTALLED else ["test_knockout.py", "test_models.py", "test_probes.py", "test_run.py"]
)


@pytest.fixture(scope="session")
def lab(need):
    need(LAB_IS_INSTALLED, "needs archbook[lab]")


@pytest.fixture(scope="session")
def hub_model(lab, need):
    """The source of a model on the hub."""
    from archbook.common.errors import InputError
    from archbook.lab.pretrained import ModelSource

    def find(name=SMOL):
        try:
            source = ModelSource(name)
            assert source.revision
            return source
        except InputError as error:
            return need(False, f"needs {name} from the Hugging Face hub: {error}")

    return find


@pytest.fixture(scope="session")
def tokenizer(hub_model):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(hub_model().location)


@pytest.fixture(scope="session")
def tiny_model(lab, tmp_path_factory):
    """Save a small random model of some architecture, with a small tokenizer, and give its folder."""
    import torch
    from tokenizers import ByteLevelBPETokenizer, Tokenizer
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

    from archbook.lab.anchoring.prompts import EXAMPLES
    from archbook.lab.anchoring.questions import load_set

    pieces = ByteLevelBPETokenizer()
    texts = [EXAMPLES, *(question.text for question in load_set("Sample", None).questions)]
    pieces.train_from_iterator(texts, min_frequency=1, show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(pieces.to_str()))

    def save(architecture, builder=AutoModelForCausalLM, **settings):
        shape = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
        tokens = {"vocab_size": len(tokenizer), "bos_token_id": None, "eos_token_id": None, "pad_token_id": 0}
        config = AutoConfig.for_model(architecture, **shape | tokens | {"initializer_range": 0.3} | settings)
        folder = tmp_path_factory.mktemp("models") / f"tiny-{architecture}"
        torch.manual_seed(0)
        builder.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return save
