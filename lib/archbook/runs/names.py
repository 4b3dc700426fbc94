"""What a column's name says of it: a metric and its direction, a setting, a repeat, or bookkeeping."""

import re
from collections.abc import Iterable
from functools import cache

from archbook.phrases import column_key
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
    return bool(_terms(name) & {"stderr", "sem", "runtime", "timestamp"}) or last_part(name) in _BOOKKEEPING


def summaries(labels: Iterable[str | None]) -> set[str]:
    """Those that stand for the mean or spread of the others, as `Average` does, and so are no units."""
    names = [label for label in labels if label]
    found = {name for name in names if column_key(name).rstrip(".") in _SUMMARIES}
    return found if len(names) - len(found) > 1 else set()
