"""Any scikit-learn classifier, behind the ensemble's imputation, confound removal and scaling."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from mklrepro.privileged.baselines import class_scores
from mklrepro.privileged.folds import Fold
from mklrepro.privileged.tuned import Rule, TunedClassifier


class AdjustedClassifier(TunedClassifier):
    """Impute, remove confounds and standardise, then fit `estimator`, which tunes for itself.

    This is what `evaluate` makes of a classifier of your own. `privileged` and `groups` reach every
    part that takes them, inside a `Pipeline` or a search too.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> y, age = np.arange(40) % 2, np.arange(40.0)
    >>> X = np.random.default_rng(0).normal(size=(40, 2)) + np.c_[age + 5 * y]
    >>> AdjustedClassifier(GaussianNB()).fit(X, y, confounds=age).score(X, y, confounds=age)
    1.0
    """

    def __init__(self, estimator: Any):
        self.estimator = estimator

    @property
    def estimator_(self) -> Any:
        """The fitted classifier."""
        return self.rule_.estimator

    rule_: "EstimatorRule"

    def _learn(self, fold: Fold, main: Hashable, privileged: list[Hashable]) -> Rule:
        estimator, cohort = clone(self.estimator), fold.cohort
        parts, extras = list(_parts(estimator)), {}
        if privileged and any(_takes(part, "privileged") for part in parts):
            extras["privileged"] = np.hstack([fold.standardised(v)[: fold.n] for v in privileged])
            if any(
                isinstance(part, TunedClassifier) for part in parts
            ):  # they read the views' names
                first, *rest = (cohort.columns[view] for view in privileged)
                extras["privileged"] = pd.DataFrame(extras["privileged"], None, first.append(rest))
        if cohort.groups is not None and any(_takes(part, "groups") for part in parts):
            extras["groups"] = pd.factorize(cohort.groups[fold.train])[0]

        nested = [name for name in extras if not has_fit_parameter(estimator, name)]
        with config_context(enable_metadata_routing=bool(nested) or None):
            for part in parts if nested else []:
                if wanted := [name for name in extras if has_fit_parameter(part, name)]:
                    part.set_fit_request(**dict.fromkeys(wanted, True))
            estimator.fit(fold.standardised(main)[: fold.n], cohort.classes[fold.labels], **extras)
        return EstimatorRule(estimator, cohort.classes)


class EstimatorRule(Rule):
    def __init__(self, estimator: Any, classes: np.ndarray):
        self.estimator, self.classes = estimator, classes

    def decide(self, Z: np.ndarray, design: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        # The estimator's own choice, which a threshold can move away from the highest score.
        best = self.classes.searchsorted(self.estimator.predict(Z))
        for name in ("decision_function", "predict_proba"):
            if hasattr(self.estimator, name):
                return class_scores(getattr(self.estimator, name)(Z)), best
        return np.eye(len(self.classes))[best], best


def _parts(value: Any) -> Iterator[Any]:
    """Yield an estimator and all that its settings hold: steps, candidates and splitters."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _parts(item)
    elif not isinstance(value, type):
        yield value
        if hasattr(value, "get_params"):
            yield from _parts(value.get_params(deep=False))


def _takes(part: Any, name: str) -> bool:
    splits_by_group = name == "groups" and hasattr(part, "set_split_request")
    return splits_by_group or has_fit_parameter(part, name)
