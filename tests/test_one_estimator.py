"""What `evaluate` reports is what the estimator's own `fit` gives."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mklrepro.privileged import (
    AdjustedClassifier,
    DistilledKELMClassifier,
    EKMKELMPlusClassifier,
    KELMPlusClassifier,
    evaluate,
    named_model,
)
from mklrepro.privileged.baselines import LogisticBaseline, SVMBaseline
from mklrepro.privileged.models import MODELS

FIXED = {"n_features": [3], "gammas": [1.0], "Cs": [3.0], "epsilons": [0.5]}


@pytest.fixture(scope="module")
def study():
    """Gaps, subjects without a privileged view, a site of one subject, and families."""
    rng, subjects = np.random.default_rng(0), [f"s{i}" for i in range(64)]
    y = pd.Series(np.where(np.arange(64) % 3, "control", "patient"), subjects)
    columns = pd.MultiIndex.from_product([["grey", "white", "csf"], list("abcdef")])
    X = pd.DataFrame(rng.normal(size=(64, 18)), subjects, columns).add(y == "patient", axis=0)
    X = X.mask(rng.random(X.shape) < 0.03)
    X.iloc[:9, 6:12] = np.nan
    site = ["rare", *rng.choice(["north", "south"], 63)]
    confounds = pd.DataFrame({"age": rng.uniform(20, 80, 64), "site": site}, subjects)
    return X, y, confounds, pd.Series(rng.permutation(64) // 2, subjects)


def assert_evaluated_as_fitted(given, estimator, X, y, confounds=None, groups=None):
    options = {"confounds": confounds, "groups": groups, "n_splits": 3, "n_repeats": 1}
    # Another model and another main view go first, so that their work is there to be shared.
    result = evaluate(X, y, main=["csf", "grey"], models={"a": "KELM+", "b": given}, **options)
    for _, rows in result.predictions.query("main == 'grey' and model == 'b'").groupby("fold"):
        test, train = rows.subject, y.index.drop(rows.subject)
        known, new = (None if confounds is None else confounds.loc[part] for part in (train, test))
        families = None if groups is None else groups[train]
        fitted = clone(estimator).fit(
            X.grey.loc[train], y[train], X[["white", "csf"]].loc[train], families, known
        )
        fitted = pickle.loads(pickle.dumps(fitted))
        assert_allclose(rows.score, fitted.decision_function(X.grey.loc[test], new), atol=1e-7)
        assert_array_equal(rows.predicted, fitted.predict(X.grey.loc[test], new))


@pytest.mark.parametrize("name", MODELS)
def test_every_named_model(name, study):
    assert_evaluated_as_fitted(name, named_model(name), *study)
    if name != "confounds only":
        assert_evaluated_as_fitted(name, named_model(name), *study[:2])


class Contrary(EKMKELMPlusClassifier):
    def fit(self, X, y, privileged=None, groups=None, confounds=None):
        return super().fit(-X, y, privileged, groups, confounds)


@pytest.mark.parametrize(
    "model",
    [
        EKMKELMPlusClassifier(random_state=7, cv=3, epsilons=[1.0, 0.1]),
        EKMKELMPlusClassifier(n_landmarks=12, **FIXED),
        EKMKELMPlusClassifier({"all": ["white"], "few": slice(0, 2)}, **FIXED),
        Contrary(**FIXED),
    ],
    ids=["seed", "landmarks", "privileged views", "subclass"],
)
def test_every_setting_is_honoured(model, study):
    assert_evaluated_as_fitted(model, model, *study)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(class_weight={"control": 1, "patient": 50}),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.9),
        DistilledKELMClassifier(gammas=[0.4], Cs=[3.0], cv=2),
        GridSearchCV(LogisticRegression(), {"fit_intercept": [False, True]}, cv=GroupKFold(2)),
    ],
    ids=["class weights", "threshold", "distilled", "grouped search"],
)
def test_other_classifiers_are_evaluated_as_adjusted_ones(model, study):
    assert_evaluated_as_fitted(model, AdjustedClassifier(model), *study)


class Theirs(ClassifierMixin, BaseEstimator):
    """Someone else's classifier, which takes `privileged` and asks for no routing."""

    def fit(self, X, y, privileged=None):
        self.inner_ = KELMPlusClassifier().fit(X, y, privileged[:, :])
        self.classes_ = self.inner_.classes_
        return self

    def predict(self, X):
        return self.inner_.predict(X)

    def decision_function(self, X):
        return self.inner_.decision_function(X)


@pytest.mark.parametrize("model", [KELMPlusClassifier(), Theirs(), EKMKELMPlusClassifier(**FIXED)])
def test_privileged_views_reach_a_model_inside_a_pipeline_or_a_search(model, study):
    pipeline = make_pipeline(FunctionTransformer(), model)
    models = {
        "bare": AdjustedClassifier(model),
        "pipeline": pipeline,
        "search": GridSearchCV(model, {}, cv=2),
        "both": GridSearchCV(pipeline, {}, cv=2),
    }
    X, y = study[:2]
    scores = evaluate(X, y, models=models, n_repeats=1).predictions
    scores = scores.pivot(index="subject", columns="model", values="score")
    for name in models:
        assert_allclose(scores[name], scores["bare"], atol=1e-9)
    other = evaluate(X[["grey", "csf"]], y, models=pipeline, n_repeats=1).predictions
    assert not np.allclose(other.set_index("subject").score[scores.index], scores["bare"])


def test_scikit_learns_own_routing_needs_no_requests(study):
    X, y, confounds, _ = study
    X, folds = X.fillna(0), [(np.arange(40), np.arange(40, 64))]
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), KELMPlusClassifier())
        routed = pipeline.fit(X.grey, y, privileged=X.csf).decision_function(X.grey)
        extras = {"privileged": X.csf, "confounds": confounds}
        (score,) = cross_val_score(EKMKELMPlusClassifier(), X.grey, y, cv=folds, params=extras)
    Z = StandardScaler().fit_transform(X.grey)
    assert_allclose(routed, KELMPlusClassifier().fit(Z, y, X.csf).decision_function(Z))
    model = EKMKELMPlusClassifier().fit(X.grey[:40], y[:40], X.csf[:40], confounds=confounds)
    assert score == model.score(X.grey[40:], y[40:], confounds=confounds)


def test_confounds_are_needed_to_predict_exactly_when_they_were_fitted(study):
    X, y, confounds, _ = study
    model = EKMKELMPlusClassifier(**FIXED).fit(X.grey, y, confounds=confounds)
    for wrong, message in [
        (None, "needs the confounds"),
        (confounds[["age"]], "must be"),
        (confounds.assign(age=np.nan), "blank"),
        (confounds.assign(site=1), "coded as before"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(X.grey, wrong)
    with pytest.raises(ValueError, match="y has X's subjects in another order"):
        clone(model).fit(X.grey, y[::-1], confounds=confounds)
    with pytest.raises(ValueError, match="without confounds"):
        EKMKELMPlusClassifier(**FIXED).fit(X.grey, y).predict(X.grey, confounds)


def test_a_new_site_gets_the_average_of_the_training_sites(study):
    X, y, confounds, _ = study
    site = confounds[["site"]]
    terms = EKMKELMPlusClassifier(**FIXED).fit(X.grey, y, confounds=site)
    new = terms.terms_(terms.coding_(site.assign(site="elsewhere")))
    assert_allclose(new[0], terms.terms_(terms.coding_(site)).mean(axis=0), atol=1e-12)


@parametrize_with_checks(
    [
        SVMBaseline(["all"], [1.0], [3.0], cv=2),
        LogisticBaseline(["all"], [10.0], cv=2),
        AdjustedClassifier(LogisticRegression()),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
