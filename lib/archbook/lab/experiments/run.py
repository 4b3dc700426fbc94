"""Running a training experiment: from the command's options to a dataset folder."""

from argparse import Namespace
from dataclasses import asdict, replace
from hashlib import sha256
from types import ModuleType

from archbook.common.errors import InputError
from archbook.common.progress import say
from archbook.lab.arguments import command_line
from archbook.lab.corpus import load_corpus
from archbook.lab.experiments import linear_attention, parameter_reuse, recall, sparse_attention
from archbook.lab.folder import CHECKPOINTS, choose_folder, write_dataset
from archbook.lab.model.user_mixers import load_mixer
from archbook.lab.recipes import choose_recipe, record_recipe
from archbook.lab.training.sweep import Sweep
from archbook.lab.training.trainer import OPTIMISER
from archbook.lab.training.workers import start_workers

EXPERIMENTS: dict[str, ModuleType] = {
    "sparse-attention": sparse_attention,
    "parameter-reuse": parameter_reuse,
    "linear-attention": linear_attention,
    "recall": recall,
}
# The names of built-in arms that could also be the name of a class.
_BUILT_IN_ARMS = ("full", "moba", "local", "mla", "hybrid")
_DECIDING_OPTIONS = ("preset", "recipe", "mixer", "arms", "text", "seeds", "device")  # of the result


def run(options: Namespace) -> None:
    """Run the jobs that are not yet finished, and write the dataset."""
    folder = choose_folder(options, options.preset)
    experiment = EXPERIMENTS[options.experiment]
    options.recipe = recipe = choose_recipe(folder, options.recipe, max(experiment.RECIPES))
    settings = experiment.RECIPES[recipe][options.preset]
    if options.seeds:
        settings = replace(settings, seeds=options.seeds)
    if options.arms:
        settings = settings.with_arms(options.arms, len(options.mixer))
    mixers = {}
    for argument in options.mixer:
        mixer = load_mixer(argument, settings.model("full"), settings.context, experiment.DECODES)
        if mixer.name in mixers or mixer.name in _BUILT_IN_ARMS:
            raise InputError(f"--mixer: two arms would be called {mixer.name}. Rename the class.")
        mixers[mixer.name] = mixer
    corpus = None
    if experiment.READS_TEXT:
        corpus = load_corpus(options.text)
        corpus.check_length(settings.context)
    device = options.device or ("cuda" if options.preset == "gpu" else "cpu")

    with start_workers(options.jobs, options.scheduler, corpus) as submit:
        record_recipe(folder, recipe)
        sweep = Sweep(folder / CHECKPOINTS, device, corpus, options.deadline, submit)
        spec, tables = experiment.run(settings, sweep, list(mixers.values()))

    provenance = {"preset": options.preset, "recipe": recipe}
    for key in ("hardware", "software"):
        provenance[key] = "; ".join(sorted({result[key] for result in sweep.results.values()}))
    provenance["precision"] = "bfloat16, with float32 weights" if device == "cuda" else "float32"
    provenance |= {"optimiser": OPTIMISER, "settings": asdict(settings)}
    if corpus:
        provenance["text"] = corpus.describe()
    if mixers:
        provenance["mixers"] = {name: sha256(mixers[name].source.encode()).hexdigest() for name in mixers}
    trained_on = corpus.name if corpus else "generated problems"
    deciding = {name: getattr(options, name) for name in _DECIDING_OPTIONS}
    spec = {
        "title": spec["title"],
        "evidence": "measured",
        **spec,
        "caveats": _common_caveats(options.preset, sweep) + spec["caveats"],
        "source": {"text": f"Trained by archbook's lab on {trained_on}, using {provenance['hardware']}."},
        "reproduce": command_line(options.experiment, deciding),
        "provenance": provenance,
    }
    write_dataset(folder, spec, tables, float_format="%.7g", na_rep="nan")


def _common_caveats(preset: str, sweep: Sweep) -> list[str]:
    caveats = []
    if preset == "quick":
        caveats.append(
            "The quick preset only checks that everything runs. Its models have barely begun to learn."
        )
    caveats.append("These are very small models. The result is evidence about models of this size only.")
    if diverged := sum(result.get("diverged", False) for result in sweep.results.values()):
        caveats.append(f"{diverged} runs diverged, counting the search. Their rows are kept, with nan.")
        say(f"warning: {caveats[-1]}")
    return caveats
