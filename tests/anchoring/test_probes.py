import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from archbook.lab.anchoring.probes import FOLDS, assign_folds, can_train, cross_fit


@given(st.lists(st.tuples(st.sampled_from("abcdefghijkl"), st.booleans()), min_size=1), st.integers(0, 9))
def test_a_subject_has_one_fold_and_right_answers_are_spread(items, seed):
    subjects, correct = zip(*items, strict=True)
    folds = assign_folds(subjects, np.array(correct), seed)
    assert len(set(zip(subjects, folds, strict=True))) == len(set(subjects))
    right = {subject for subject, is_right in items if is_right}
    assert len(set(folds[np.array(correct)])) == min(len(right), FOLDS)


def test_remembering_subjects_earns_nothing():
    generator = np.random.default_rng(0)
    subject = np.repeat(np.arange(150), 4)
    correct = generator.integers(0, 2, 150)[subject]
    activations = generator.normal(size=(1, 150, 200))[:, subject]

    def auc(groups):
        folds = assign_folds(list(map(str, groups)), correct, seed=0)
        return roc_auc_score(correct, cross_fit(activations, correct, folds, balanced=False)[0])

    assert auc(subject) < 0.62
    assert auc(np.arange(len(subject))) > 0.95  # The leak that folds of items would allow.


def test_probes_train_on_clean_and_read_every_condition():
    generator = np.random.default_rng(1)
    correct = generator.integers(0, 2, 200)
    clean = generator.normal(size=(200, 20)) + correct[:, None]
    folds = assign_folds(list(map(str, range(200))), correct, seed=0)
    actual = cross_fit(np.stack([clean, clean, 1 - clean, clean + 1e6]), correct, folds, balanced=False)

    probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.5))
    expected = cross_val_predict(probe, clean, correct, cv=PredefinedSplit(folds), method="decision_function")
    np.testing.assert_allclose(logit(actual[0]), expected, atol=6e-4)
    assert (actual[1] == actual[0]).all()
    assert roc_auc_score(correct, actual[2]) < 0.05
    np.testing.assert_allclose(logit(actual[3]), 25, atol=1e-3)


def test_balanced_probes_call_some_rare_right_answers_right():
    correct = (np.arange(500) < 25).astype(int)
    clean = np.random.default_rng(2).normal(size=(1, 500, 4)) + 0.5 * correct[:, None]
    folds = assign_folds(list(map(str, range(500))), correct, seed=0)
    plain, balanced = (
        (cross_fit(clean, correct, folds, each)[0, :25] > 0.5).mean() for each in (False, True)
    )
    assert plain < 0.1 and balanced > 0.5


def test_one_right_answer_cannot_train_every_fold():
    folds = np.arange(10) % FOLDS
    assert not can_train(np.arange(10) < 1, folds)
    assert can_train(np.arange(10) < 2, folds)
