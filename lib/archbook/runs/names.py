"""What a column's name says of it: a metric and its direction, a setting, a repeat, or bookkeeping."""

import re
from collections.abc import Iterable
from functools import cache

from archbook.logs.spreads import PLUS_MINUS
from archbook.logs.tables import ROW_NUMBERS
from archbook.phrases import column_key
from archbook.runs.dataset import Column
from archbook.runs.wording import words


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


HELD_OUT = _set("eval test val valid validation")
SHARES = _set("acc accuracy correct em exact pass pct percent success top")
PLANS = "plannedsteps", "maxsteps", "maxtrainsteps", "numtrainsteps", "totalsteps", "maxiters", "trainiters"

# The metrics of torchmetrics, scikit-learn and the evaluation harnesses.
_LOSSES = _set("bpb bpc bpd bits ce xent crossentropy logloss loss mae mse nll perplexity ppl rmse")
_LOWER = _LOSSES | _set(
    "brier cer deviance distance divergence ece eer err error errors fid hamming kid kl lpips mape mer "
    "misclassification msle regret rmsle smape ter toxicity wer wil cost duration latency memory runtime"
)
_HIGHER = (SHARES - {"pct", "percent"}) | _set(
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
_PARTS = _set("category chapter domain file group level part section source subject subtask topic type")
_SUMMARIES = _set("all average avg max mean median min overall sd se sem std stdev total")
_BOOKKEEPING = {*PLANS, "state", "status", "seed", "epoch", "runtime", "id", "notes", "created", "user"}


_HEADLINES = _set(
    "auprc auroc bleu bpc cer chrf dice em fid iou mae map map50 miou mrr mse ndcg psnr returns rew rewards "
    "rmse rouge ssim success top1 wer"
)
"""What papers lead with, beyond the scores that a study asks for by name."""
_NO_RESULTS = _set("max min std stderr stdev sd sem runtime time second scale weight")
_CLOCKS = _set("epoch step lr timestamp seed rate")
_COUNTS = _set("count epochs episode episodes epsilon frame n num params position runs seeds steps")
_BASELINES = _set("base baseline control dense full reference standard vanilla")


def last_part(name: str) -> str:
    """Trackers put a section before the name, as in config.seed or train/tokens."""
    return column_key(re.split(r"[./]", name)[-1])


@cache
def _terms(name: str) -> frozenset[str]:
    """Its words, also with their digits, as in f1, and in pairs, as in cross entropy."""
    said = words(name)
    return frozenset({*said, *re.findall(r"[^\W_]+", name.casefold()), *map(str.__add__, said, said[1:])})


def higher_is_better(name: str) -> bool | None:
    """The word for an error decides, as in top1_error. scikit-learn turns one round with `neg_`."""
    terms = _terms(name)
    if not terms & (_LOWER | _HIGHER):
        return None
    return bool(terms & _LOWER) == bool(terms & {"neg", "negative"})


def is_loss(name: str) -> bool:
    return bool(_terms(name) & _LOSSES)


def is_held_out(name: str) -> bool:
    """Ultralytics puts its validation scores under metrics/."""
    return bool(HELD_OUT & _terms(name)) or name.startswith("metrics/")


def is_headline(name: str) -> bool:
    return bool(_terms(name) & _HEADLINES) and not is_hyperparameter(name)


def is_accuracy(name: str) -> bool:
    return bool(_terms(name) & {"acc", "accuracy", "top1"})


def is_return(name: str) -> bool:
    """An agent's. The `rewards/` of preference tuning are terms of its loss."""
    said = _terms(name)
    return bool(said & {"return", "returns", "rew", "reward", "rewards"}) and not (
        "rewards/" in name or is_loss(name)
    )


def is_no_result(name: str) -> bool:
    return bool(_NO_RESULTS & set(words(name))) or name.endswith(PLUS_MINUS)


def is_a_clock(name: str) -> bool:
    return bool(_CLOCKS & set(words(name))) or name in ROW_NUMBERS


def is_a_count_or_setting(name: str) -> bool:
    return bool(_COUNTS & set(words(name))) or is_hyperparameter(name)


def is_usual_baseline(name: str) -> bool:
    return bool(_BASELINES & set(words(name)[:1]))


def goes_by(name: str, column: Column) -> bool:
    """Whether it has the column's name or one of its synonyms, perhaps under a tracker's section."""
    return bool({column_key(name), last_part(name)} & set(map(column_key, (column.name, *column.aliases))))


def is_outcome(name: str) -> bool:
    """What a run or a sample gave, and so no setting of it."""
    return not is_hyperparameter(name) and bool(_terms(name) & (_LOWER | _HIGHER | _OUTCOMES))


def is_hyperparameter(name: str) -> bool:
    terms = _terms(name)
    named = terms & (_HYPERPARAMETERS | {"learningrate", "topp", "topk"})
    return bool(named) and not terms & (HELD_OUT | _LOSSES | {"final", "last", "time"})


def is_repeat(name: str) -> bool:
    return bool(_terms(name) & _REPEATS) and not is_hyperparameter(name)


def is_partition(name: str) -> bool:
    """Of a benchmark, in each part of which the ids of problems may start again."""
    return bool(_terms(name) & _PARTS)


def is_bookkeeping(name: str) -> bool:
    """Columns that stay the same in a run, and yet are no setting of it."""
    marked = bool(_terms(name) & {"stderr", "sem", "std", "runtime", "timestamp"}) or name.endswith(
        PLUS_MINUS
    )
    return marked or name in ROW_NUMBERS or last_part(name) in _BOOKKEEPING


def summaries(labels: Iterable[str | None]) -> set[str]:
    """Those that stand for the mean or spread of the others, as `Average` does, and so are no units."""
    names = [label for label in labels if label]
    found = {name for name in names if column_key(name).rstrip(".") in _SUMMARIES}
    return found if len(names) - len(found) > 1 else set()
