"""The dataset.yml of an anchoring run: what was done, the choices of method, and the claims."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import sklearn
import transformers

from archbook.common.phrases import listed
from archbook.lab.anchoring.measure import MAX_ANSWER_TOKENS
from archbook.lab.anchoring.probes import (
    FILE,
    FOLDS,
    LOGIT_DECIMALS,
    LOGIT_LIMIT,
    PRIOR_LOGIT_VARIANCE,
    ModelOnSet,
)
from archbook.lab.anchoring.prompts import CUE, EXAMPLES, LEAD, MAX_QUESTION_TOKENS
from archbook.lab.anchoring.questions import HUB_SETS, SAMPLE_NAME, QuestionSet
from archbook.lab.arguments import command_line
from archbook.lab.devices import describe_hardware

CLAIMS = [
    {"kind": "auc_effect", "below": 0, "primary": True},
    {"kind": "knockout_effect", "below": 0},
    {"kind": "reliance_gap", "below": 0},
]

METHOD_CAVEATS = [
    "The paper's prompts, token rules and probe settings are not known to us, so the choices below are ours. "
    "The results are evidence about the models named here, and no others.",
    "Answers are greedy, after four worked examples in plain text, with no chat template and no passage to "
    f"read. An answer ends at a line break or after {MAX_ANSWER_TOKENS} tokens.",
    "Answers are rule-labelled: correct if they hold one of the set's aliases as whole words, ignoring case, "
    "accents, punctuation and articles. A right answer in other words counts as wrong.",
    "Exact question tokens are the subject and the other content words, where the set gives a subject. "
    "Otherwise they are the content words, names and numbers first, up to half of the question line's "
    "tokens; the rest of a long question stays visible.",
    "Exact answer tokens run from the answer's start to its last token with a letter or digit. Each probe "
    "reads its layer's output, the residual stream, at that last token.",
    f"A probe is a logistic regression on standardised activations, with C = {PRIOR_LOGIT_VARIANCE} / width, "
    f"for one model, set and layer. It is cross-fitted in {FOLDS} folds of whole "
    "subjects (of distinct questions, where the set gives no subject). It can score by recognising a kind "
    "of question that the model often gets right, such as yes or no.",
    "Knockout masks attention logits, so the blocked weights are exactly zero and the others are "
    "renormalised. The answer is held fixed under every intervention.",
    "The random control blocks as many tokens, drawn from the rest of the question's own line: its other "
    f'words, its punctuation and the "{LEAD.strip()}" marker. It never blocks the first token, the examples, '
    f'the "{CUE}" cue or the answer. Where half of a line is exact, the control is the whole other half.',
    "The patch swaps the exact words for those of another question of the set, on another subject and, "
    "where possible, with the same relation. No attention is blocked. Where the set gives no relations, "
    "the patched question is often nonsense. Patch and knockout are separate passes that disturb the same "
    "words, so an item that is merely sensitive to those words will move under both.",
]


def describe(
    options: Namespace, parameters: Sequence[int], sets: Sequence[QuestionSet], runs: Sequence[ModelOnSet]
) -> dict[str, Any]:
    """Return the keys of dataset.yml. `parameters` has a count for each model."""
    versions, arguments = {}, []
    for source in options.model:
        if source.is_folder:
            versions[source.name] = source.revision
            arguments.append(source.name)  # its path would mean nothing to a reader
        else:
            versions[source.name] = f"{source.location}@{source.revision}"
            arguments.append(versions[source.name])
    model_names = listed(versions)
    sizes = listed(f"{count / 1e9:.1f}B" if count >= 1e9 else f"{count / 1e6:.3g}M" for count in parameters)
    counts = sorted({run.questions_probed for run in runs if run.questions_probed})
    count_range = f"{counts[0]:,}"
    if len(counts) > 1:
        count_range += f" to {counts[-1]:,}"
    caveats = [*_coverage_caveats(options, runs), *METHOD_CAVEATS, *_recipe_caveats(options, sets)]
    machine = describe_hardware(options.device)
    libraries = f"transformers {transformers.__version__}, scikit-learn {sklearn.__version__}"
    return {
        "title": f"Attention knockout in {model_names}",
        "evidence": "measured",
        "description": (
            f"{model_names} answered questions from {listed(options.set)}. A linear probe "
            "at each layer k predicted whether the answer was correct. It was read again with attention to "
            "the exact question tokens blocked in layers 1 to k, with as many random tokens blocked, and "
            "with another question's words patched in."
        ),
        "scale": f"{sizes} parameters, {count_range} questions a set",
        "files": [FILE],
        "claims": CLAIMS,
        "caveats": caveats,
        "source": {
            "text": "Measured with archbook lab anchoring. The table holds question ids and no text. "
            + " ".join(_credit(questions, has_file=bool(options.set[questions.name])) for questions in sets)
        },
        "reproduce": _command(options, arguments),
        "provenance": {
            "models": versions,
            "question_sets": {
                questions.name: f"{questions.origin}, sha256:{questions.sha256}" for questions in sets
            },
            "questions": {run.name: run.summary for run in runs},
            "recipe": options.recipe,
            "seed": options.seed,
            "settings": {
                "prompt": f"{EXAMPLES}{LEAD}{{question}}\n{CUE}",
                "dtype": options.dtype,
                "max_question_tokens": MAX_QUESTION_TOKENS,
                "max_answer_tokens": MAX_ANSWER_TOKENS,
                "folds": FOLDS,
                "logit_decimals": LOGIT_DECIMALS,
                "logit_limit": LOGIT_LIMIT,
            },
            "hardware": machine["hardware"],
            "software": f"{machine['software']}, {libraries}",
        },
    }


def _coverage_caveats(options: Namespace, runs: Sequence[ModelOnSet]) -> list[str]:
    """Return caveats on the sets and questions that are missing from the table."""
    caveats = [f"{run.name}: {run.summary}." for run in runs if not run.questions_probed]
    left_out = [
        f"{run.name}, {count} that {reason}" for run in runs for reason, count in run.left_out.items()
    ]
    if left_out:
        caveats.append(f"Questions left out: {'; '.join(left_out)}.")
    if options.set == {SAMPLE_NAME: None}:
        caveats.append("The built-in sample shows that the lab works. It is too small for a verdict.")
    return caveats


def _recipe_caveats(options: Namespace, sets: Sequence[QuestionSet]) -> list[str]:
    if options.balances_classes:
        caveats = [
            "Right and wrong answers weigh the same in all when a probe is trained, so its output is not the "
            "chance that an answer is right."
        ]
    else:
        caveats = [
            "Probes have no class weights, so where few answers are right, they call nearly all wrong."
        ]
    if options.merges_repeats:
        merged = [f"{questions.repeats:,} in {questions.name}" for questions in sets if questions.repeats]
        caveats.append(
            "Before sampling, questions that repeat an earlier one's wording were merged into it, with their "
            f"answers: {', '.join(merged) or 'none'}."
        )
    return caveats


def _credit(questions: QuestionSet, has_file: bool) -> str:
    if hub := HUB_SETS.get(questions.name):
        copy = f", read from the local file {questions.origin}" if has_file else ""
        return f"{questions.name} is by {hub.credit} ({hub.licence}){copy}."
    if has_file:
        return f"{questions.name} was read from {questions.origin}."
    return f"{questions.name} is archbook's own set of model-written questions and answers."


def _command(options: Namespace, models: list[str]) -> str:
    flags = {
        "preset": options.preset,
        "recipe": options.recipe,
        "model": models,
        "set": [f"{name}={path.name}" if path else name for name, path in options.set.items()],
        "questions": [f"{where}={count}" if where else count for where, count in options.questions.items()],
        "seed": options.seed,
        "device": options.device,
        "dtype": options.dtype,
    }
    return command_line("anchoring", flags)
