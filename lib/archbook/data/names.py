"""What a column's name says of it: a metric and its direction, a setting, a repeat, or bookkeeping."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Literal

from archbook.common.phrases import column_key
from archbook.data.text import words
from archbook.io.spreads import PLUS_MINUS
from archbook.io.tables import ROW_NUMBERS


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


HELD_OUT = _set("dev eval evaluation heldout holdout test testing tst val vali valid validation")
_PERHAPS_HELD_OUT = HELD_OUT | _set("ood oos te unseen va vloss")
_TRAINING = _set("tr train training trn")
SHARES = _set("acc accuracy correct em exact pass pct percent success top")
PLANS = "plannedsteps", "maxsteps", "maxtrainsteps", "numtrainsteps", "totalsteps", "maxiters", "trainiters"

# The metrics of torchmetrics, scikit-learn and the evaluation harnesses.
_LOSSES = _set("bpb bpc bpd bits ce xent crossentropy logloss loss mae mse nll perplexity ppl rmse vloss")
_LOWER_IS_BETTER = _LOSSES | _set(
    "brier cer deviance distance divergence ece eer err error errors fid hamming kid kl lpips mape mer "
    "misclassification msle regret rmsle smape ter toxicity wer wil cost duration latency memory runtime"
)
_HIGHER_IS_BETTER = (SHARES - {"pct", "percent"}) | _set(
    "accs accuracies epret "
    "ap auc auprc auroc bleu chrf cider comet corr dice elbo elo f1 fscore iou kappa likelihood map mcc "
    "meteor miou mrr ndcg passed pearson precision psnr r2 recall resolved return returns rew reward rewards "
    "rouge solved spearman speed ssim throughput win"
)
_OUTCOMES = _set(
    "answer best completion elapsed epoch epochs final grad mean pred prediction response score seconds "
    "sem std stderr time timestamp"
)
_HYPERPARAMETERS = _set(
    "alpha batch beta betas bs clip decay depth dim dropout eps gamma heads hidden lambda layers lr momentum "
    "optim optimiser optimizer penalty rank schedule scheduler shot shots temperature warmup wd width"
)
_REPEATS = _set("attempt draw epoch gen rep repeat repetition replicate rollout run sample seed trial")
_PARTITIONS = _set("category chapter domain file group level part section source subject subtask topic type")
_SUMMARIES = _set("all average avg max mean median min overall sd se sem std stdev total")
_BOOKKEEPING = {*PLANS, "state", "status", "seed", "epoch", "runtime", "id", "notes", "created", "user"}

_NOT_SCORES = _set("correct cost duration kl latency memory runtime speed throughput top")
_METRICS = (_LOWER_IS_BETTER | _HIGHER_IS_BETTER | _set("losses score scores")) - _NOT_SCORES
_DIAGNOSTICS = _set(
    "bytes clipfrac coef count cpu dt duration elapsed entropy epsilon flops fps gb gflops gpu grad hour "
    "hours kl latency len length macs mb mem memory mfu minutes ms n norm num parameters params runtime "
    "samples scale sec second seconds size speed support tflops thresh threshold throughput time tok "
    "tokens util vram weight weights"
)
"""What is logged beside the scores, and seldom compared: counts, costs and the optimiser's state."""
MAY_BE_RESULTS = _set("entropy kl len length")
"""Diagnostics that are a result in their own right, where they are held out."""
_SPREADS = _set("ci sd se sem std stddev stderr stdev")
_COUNTERS = _set(
    "episode episodes epoch epochs fold frame frames id idx index iter iteration iters number position "
    "rep repeat repetition replicate "
    "round run runs seed seeds step steps timestamp timesteps trial update updates"
)
_MEANS = _set("average avg macro max mean median min overall")
_FILLERS = _TRAINING | _set("average avg end epoch final last mean metrics per total")
_NOT_ARMS = _COUNTERS | _SUMMARIES | _set("change delta δ diff difference gain improvement lr p time value")
_SECONDARY = re.compile(
    r"(?i)(?:top|acc)[-_@]?5|map50(?!-)|\(m\)|best|weighted|micro|precision|recall|ppl|perplexity|bpb|class"
)
_AGENT_DIAGNOSTICS = _set("framerate qval qvals qvalue qvalues statevalue vval vvals vvalue vvalues")
"""Diagnostics of two words: an agent's speed, and its own estimates of its return."""
_BASELINES = _set("base baseline control dense full reference standard vanilla")


def last_part(name: str) -> str:
    """The name without the section that a tracker puts before it, as in config.seed or train/tokens."""
    return column_key(re.split(r"[./]", name)[-1])


@cache
def terms(name: str) -> frozenset[str]:
    """A name's words; also with their digits, as in f1; and joined in pairs, as in crossentropy."""
    plain = words(name)
    with_digits = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z]\d)", " ", name).casefold())
    pairs = [first + second for first, second in pairwise(plain)]
    return frozenset({*plain, *with_digits, *pairs})


def higher_is_better(name: str) -> bool | None:
    """The direction that a metric's name implies, or None. A word for an error decides, as in top1_error."""
    is_error = bool(terms(name) & _LOWER_IS_BETTER)
    if not is_error and not terms(name) & _HIGHER_IS_BETTER:
        return None
    is_negated = bool(terms(name) & {"neg", "negative"})  # as scikit-learn's neg_log_loss
    return is_error == is_negated


def is_loss(name: str) -> bool:
    return bool(terms(name) & _LOSSES)


def split_of(name: str) -> Literal["held out", "training"] | None:
    """The data that a metric is of. The last word that says decides, as in training.val_loss."""
    spaced = re.sub("(?i)(?<!^v)(?=loss|acc)", " ", name)  # valloss is two words
    for word in reversed(words(spaced)):
        if word in _PERHAPS_HELD_OUT:
            return "held out"
        if word in _TRAINING:
            return "training"
    return "held out" if name.startswith("metrics/") else None  # where Ultralytics puts validation


def is_held_out(name: str) -> bool:
    return split_of(name) == "held out"


def metric_words(name: str) -> str:
    """What is measured, whatever the split: val_acc and mean_acc give acc."""
    return " ".join(word for word in words(name) if word not in _PERHAPS_HELD_OUT and word not in _FILLERS)


def is_preference_term(name: str) -> bool:
    """Whether it is among the `rewards/` of preference tuning, which are terms of its loss and no scores."""
    return "rewards/" in name


def is_metric(name: str) -> bool:
    return bool(terms(name) & _METRICS) and not is_preference_term(name) and not is_hyperparameter(name)


def is_secondary(name: str) -> bool:
    """Whether a paper would lead with another metric of its kind: top-5, a best value, a loss's term."""
    if _SECONDARY.search(name) or {"max", "min", "ece"} & set(words(name)):
        return True
    return "loss" in words(name) and metric_words(name) != "loss"


def is_accuracy(name: str) -> bool:
    return bool(terms(name) & {"acc", "accuracy", "top1"})


def is_return(name: str) -> bool:
    """Whether it is an agent's return or reward."""
    if is_preference_term(name) or is_loss(name):
        return False
    return bool(terms(name) & {"epret", "return", "returns", "rew", "reward", "rewards"})


def is_spread(name: str) -> bool:
    return bool(_SPREADS & set(words(name))) or name.endswith(PLUS_MINUS)


def is_mean(name: str) -> bool:
    """Whether it sums up other values, as a mean, a median or a maximum does."""
    return not _MEANS.isdisjoint(words(name))


def is_counter(name: str) -> bool:
    """Whether it is a number that only tells rows apart, as epoch and seed are and episode_return is not."""
    parts = [word for word in words(name) if word not in HELD_OUT]
    if is_held_out(name) and parts and parts[-1] not in _COUNTERS | (_DIAGNOSTICS - MAY_BE_RESULTS):
        return False  # as val_epoch_hits and eval_episode_length
    counts = bool(_COUNTERS & set(parts)) or "randomstate" in terms(name)
    return (counts and not is_metric(name)) or name in ROW_NUMBERS


def is_diagnostic(name: str) -> bool:
    """Whether it is a count, a cost or a setting that is logged beside the scores.

    The last word that is known decides: token_accuracy is a score, and loss_scale is not.
    """
    if is_hyperparameter(name) or is_preference_term(name):
        return True
    if terms(name) & _AGENT_DIAGNOSTICS and not is_metric(name):
        return True
    parts = [*re.findall(r"[^\W_]+", name.casefold()), *words(name)[-1:]]
    known = [word for word in parts if word in _DIAGNOSTICS or word in _METRICS]
    if not known or "crossentropy" in terms(name):
        return False
    if known[-1] in MAY_BE_RESULTS and is_held_out(name):
        return False
    return known[-1] in _DIAGNOSTICS


def cannot_be_arm(name: str) -> bool:
    """Whether a heading beside those of the arms is something else, such as `delta` or `epoch`."""
    return bool(words(name)) and _NOT_ARMS.issuperset(words(name)) and not re.search(r"\d", name)


def is_usual_baseline(name: str) -> bool:
    """Whether it starts with a word such as baseline, dense or vanilla."""
    return bool(_BASELINES & set(words(name)[:1]))


def is_outcome(name: str) -> bool:
    """Whether it is something that a run or a sample gave, and so no setting of it."""
    is_result = terms(name) & (_LOWER_IS_BETTER | _HIGHER_IS_BETTER | _OUTCOMES)
    return bool(is_result) and not is_hyperparameter(name)


def is_hyperparameter(name: str) -> bool:
    if terms(name) & (HELD_OUT | _LOSSES | {"final", "last", "time"}):
        return False
    return bool(terms(name) & (_HYPERPARAMETERS | {"learningrate", "topp", "topk"}))


def is_repeat(name: str) -> bool:
    """Whether it numbers the repeats of one thing, as seed, trial and sample do."""
    return bool(terms(name) & _REPEATS) and not is_hyperparameter(name)


def is_partition(name: str) -> bool:
    """Whether it divides a benchmark into parts, in each of which the ids of problems may start again."""
    return bool(terms(name) & _PARTITIONS)


def is_bookkeeping(name: str) -> bool:
    """Whether it is no setting of a run even if it stays the same throughout, as its state or its id."""
    if terms(name) & {"stderr", "sem", "std", "runtime", "timestamp"} or name.endswith(PLUS_MINUS):
        return True
    return name in ROW_NUMBERS or last_part(name) in _BOOKKEEPING


def summaries(labels: Iterable[str | None]) -> set[str]:
    """The labels, such as `Average`, that stand for the mean or spread of two or more others."""
    names = [label for label in labels if label]
    summing_up = {name for name in names if column_key(name).rstrip(".") in _SUMMARIES}
    return summing_up if len(names) - len(summing_up) > 1 else set()


def split_off_shared_ends(names: Sequence[str], separators: str) -> tuple[str, list[str], str]:
    """The words that all the names start with, the rest of each name, and the words that they all end with.

    eval/math/acc and eval/aime/acc give eval/, then math and aime, then /acc.
    """
    split_names = [re.split(f"([{separators}])", name) for name in names]
    start = end = ""
    while min(map(len, split_names)) > 1 and len({tuple(tokens[:2]) for tokens in split_names}) == 1:
        start += "".join(split_names[0][:2])
        split_names = [tokens[2:] for tokens in split_names]
    while min(map(len, split_names)) > 1 and len({tuple(tokens[-2:]) for tokens in split_names}) == 1:
        end = "".join(split_names[0][-2:]) + end
        split_names = [tokens[:-2] for tokens in split_names]
    return start, list(map("".join, split_names)), end
