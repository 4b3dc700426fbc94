"""Grading answers, and linear probes of whether they are correct, as the rows of items.parquet.

Probes are cross-fitted, so that none scores a subject that it trained on.
"""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from archbook.lab.anchoring.measure import CONDITIONS, Block
from archbook.lab.anchoring.questions import is_correct

FOLDS = 5
# scikit-learn's C is this over the width, so that the penalty on a logit is the same at any width.
PRIOR_LOGIT_VARIANCE = 10
# Rounded logits compress well; within this limit a float64 probability gives its logit back.
LOGIT_DECIMALS, LOGIT_LIMIT = 3, 25

FILE = "items.parquet"
SCHEMA = pa.schema(
    {
        "model": pa.string(),
        "dataset": pa.string(),
        "item": pa.string(),
        "layer": pa.int16(),
        "condition": pa.string(),
        "p_clean": pa.float64(),
        "p_after": pa.float64(),
        "correct": pa.int8(),
        "subject": pa.string(),
    }
)


@dataclass
class ModelOnSet:
    """One model on one question set. `train_probes` fills in the last two fields."""

    model: str
    dataset: str
    blocks: list[Block]
    left_out: Counter[str]  # The questions that could not be asked or got no answer, by reason.
    summary: str = ""  # Its counts and scores, for dataset.yml.
    questions_probed: int = 0  # Zero where no probe could be trained.

    @property
    def name(self) -> str:
        return f"{self.model}/{self.dataset}"

    def train_probes(self, seed: int, balanced: bool) -> pa.Table:
        """Return a row for each item, layer and condition."""
        asked = self._grade()
        items = asked[asked["answer"] != ""].assign(model=self.model, dataset=self.dataset)
        self.left_out += Counter({"got no answer": len(asked) - len(items)})
        items["subject"] = items.groupby("topic")["item"].transform("first")  # the id of its first question
        correct = items["correct"].to_numpy()
        folds = assign_folds(items["subject"].tolist(), correct, seed)

        by_layer = []
        if can_train(correct, folds):
            depth = self.blocks[0].activations().shape[1]
            for layer in range(depth):
                activations = np.concatenate([block.activations()[:, layer] for block in self.blocks], axis=1)
                by_layer.append(cross_fit(activations[:, items.index], correct, folds, balanced))
        self.summary = self._summarise(items, [roc_auc_score(correct, scores[0]) for scores in by_layer])
        if not by_layer:
            return SCHEMA.empty_table()

        self.questions_probed = len(items)
        probabilities = np.stack(by_layer)  # [layers, clean and then CONDITIONS, items]
        item, layers, condition = np.indices((len(items), depth, len(CONDITIONS))).reshape(3, -1)
        rows = items.iloc[item].assign(
            layer=layers + 1,
            condition=np.array(CONDITIONS)[condition],
            p_clean=probabilities[layers, 0, item],
            p_after=probabilities[layers, condition + 1, item],
        )
        return pa.Table.from_pandas(rows, SCHEMA)

    def _grade(self) -> pd.DataFrame:
        """Return a row for each question that was asked."""
        rows = []
        for block in self.blocks:
            for prompt, (answer, cut_short) in zip(block.prompts, block.answers(), strict=True):
                question = prompt.question
                rows.append(
                    (question.id, question.topic, answer, cut_short, is_correct(answer, question.answers))
                )
        return pd.DataFrame(rows, columns=["item", "topic", "answer", "cut_short", "correct"]).astype(
            {"correct": "int8"}
        )

    def _summarise(self, items: pd.DataFrame, aucs: list[float]) -> str:
        text = f"{len(items)} questions, {items['correct'].sum()} answered correctly"
        if cut_short := items["cut_short"].sum():
            text += f", {cut_short} cut short at the answer's limit"
        if aucs:
            text += f"; held-out AUC {min(aucs):.0%} to {max(aucs):.0%} by layer"
        else:
            text += "; too few right or wrong answers to train a probe, so none is in the table"
        if self.left_out:
            text += "; left out: " + ", ".join(f"{count} {why}" for why, count in self.left_out.items())
        return text


def assign_folds(subjects: Sequence[str], correct: np.ndarray, seed: int) -> np.ndarray:
    """Deal whole subjects to folds, those with a right answer first, so that folds share them evenly."""
    has_right_answer = {subject for subject, right in zip(subjects, correct, strict=True) if right}
    order = sorted(set(subjects))
    random.Random(f"{seed}/folds").shuffle(order)
    order.sort(key=lambda subject: subject not in has_right_answer)
    fold_of = {subject: index % FOLDS for index, subject in enumerate(order)}
    return np.array([fold_of[subject] for subject in subjects])


def can_train(correct: np.ndarray, folds: np.ndarray) -> bool:
    """Whether every fold leaves both right and wrong answers to train on."""
    return all(len(set(correct[folds != fold])) == 2 for fold in range(FOLDS))


def cross_fit(activations: np.ndarray, correct: np.ndarray, folds: np.ndarray, balanced: bool) -> np.ndarray:
    """Return held-out probabilities [conditions, items] for one layer's [conditions, items, width].

    Probes train on the first condition, the clean one. One probe reads an item under every condition.
    If `balanced`, right and wrong answers weigh the same in all, however rare either is.
    """
    clean, width = activations[0].astype(np.float64), activations.shape[-1]
    logits = np.empty(activations.shape[:2])
    for fold in np.unique(folds):
        held_out = folds == fold
        regression = LogisticRegression(
            C=PRIOR_LOGIT_VARIANCE / width, class_weight="balanced" if balanced else None, max_iter=1000
        )
        probe = make_pipeline(StandardScaler(), regression).fit(clean[~held_out], correct[~held_out])
        features = activations[:, held_out].reshape(-1, width).astype(np.float64)
        logits[:, held_out] = probe.decision_function(features).reshape(len(activations), -1)
    return expit(logits.clip(-LOGIT_LIMIT, LOGIT_LIMIT).round(LOGIT_DECIMALS))
