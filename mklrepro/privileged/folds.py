"""One split of a cohort, and everything learnt from its training subjects before a classifier."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, Self

import numpy as np
import pandas as pd

from mklrepro.kernels import squared_distances
from mklrepro.privileged.cohort import Cohort, stratified_splits
from mklrepro.privileged.confounds import RANK_TOLERANCE, Design
from mklrepro.privileged.selection import mutual_information, significant_columns, t_test
from mklrepro.privileged.standardise import Standardiser

P_VALUE = 0.05
MOST_FOR_TUNING = 1000


def once_per_fold(function: Callable) -> Callable:
    """Keep `function(fold, ...)` on the fold, so that it is shared there and never beyond."""

    @wraps(function)
    def remembered(fold: "Fold", *arguments: Hashable) -> Any:
        key = (function, *arguments)
        if key not in fold.memory:
            fold.memory[key] = function(fold, *arguments)
        return fold.memory[key]

    return remembered


@dataclass
class Fold:
    """Training and test rows of a cohort. Results are computed on demand and shared.

    Every matrix here has the training subjects' rows first, then the test subjects'.
    """

    cohort: Cohort
    train: np.ndarray
    test: np.ndarray
    memory: dict = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.rows, self.n = np.r_[self.train, self.test], len(self.train)
        self.labels, self.answers = self.cohort.codes[self.train], self.cohort.codes[self.test]
        self.targets = np.eye(len(self.cohort.classes))[self.labels]
        self.weights = balanced_weights(self.labels)
        if self.design is not None:
            # Some of a confound's effect always survives in the columns, such as that on skew. So
            # KELM is asked for only the part of the label that the confounds do not explain.
            known, root = self.design[: self.n], np.sqrt(self.weights)[:, None]
            slopes = np.linalg.lstsq(root * known, root * self.targets, RANK_TOLERANCE)[0]
            self.targets -= known @ slopes

    @classmethod
    def whole(cls, cohort: Cohort) -> Self:
        """Return the fold in which everyone trains, for an estimator's `fit`."""
        everyone = np.arange(len(cohort.codes))
        return cls(cohort, everyone, everyone[:0])

    @cached_property
    def terms(self) -> Design | None:
        if self.cohort.confounds is None or self.cohort.coding is None:
            return None
        return Design.fit(self.cohort.confounds[self.train], self.cohort.coding)

    @cached_property
    def design(self) -> np.ndarray | None:
        """The confounds' terms for each subject, orthonormal over the training ones."""
        if self.terms is None or self.cohort.confounds is None:
            return None
        return self.terms(self.cohort.confounds[self.rows])

    @once_per_fold
    def inner(self, n_splits: int, seed: int) -> list["Fold"]:
        """Split the training subjects for tuning. Each part scales and selects afresh."""
        rows, cohort = self.train, self.cohort
        if self.n > MOST_FOR_TUNING:
            rows = np.random.default_rng(seed).permutation(rows)
            # Classes take turns, so that a rare one is kept whole.
            turn = np.eye(len(cohort.classes))[cohort.codes[rows]].cumsum(axis=0)
            turn = turn[np.arange(self.n), cohort.codes[rows]]
            rows = rows[turn.argsort(kind="stable")[:MOST_FOR_TUNING]]
        codes, n_classes = cohort.codes[rows], len(cohort.classes)
        if (rarest := np.bincount(codes, minlength=n_classes).min()) < 2:
            raise ValueError("Too few subjects to tune: training needs at least 2 of every class.")
        # Groups stay whole if every class can then be held out. If a class lies in one group, its
        # errors would go uncounted, and the best candidate would be one that never predicts it.
        groupings = (
            [None] if cohort.groups is None else [pd.factorize(cohort.groups[rows])[0], None]
        )
        for groups in groupings:
            count = min(n_splits, rarest, n_splits if groups is None else groups.max() + 1)
            splits = stratified_splits(codes, groups, count, seed) if count > 1 else []
            usable = [
                (train, test) for train, test in splits if len(set(codes[train])) == n_classes
            ]
            if len({code for _, test in usable for code in codes[test]}) == n_classes:
                break
        return [Fold(cohort, rows[train], rows[test]) for train, test in usable]

    @once_per_fold
    def standardiser(self, view: Hashable) -> Standardiser:
        design = None if self.design is None else self.design[: self.n]
        return Standardiser.fit(self.cohort.views[view][self.train], self.weights, design)

    @once_per_fold
    def standardised(self, view: Hashable) -> np.ndarray:
        return self.standardiser(view)(self.cohort.views[view][self.rows], self.design)

    @once_per_fold
    def p_values(self, view: Hashable) -> np.ndarray:
        return t_test(self.standardised(view)[: self.n], self.labels)

    @once_per_fold
    def ranking(self, view: Hashable) -> tuple[np.ndarray, np.ndarray]:
        """Return the significant columns, best first, and their mutual information."""
        passed = significant_columns(self.p_values(view), P_VALUE)
        information = mutual_information(self.standardised(view)[: self.n, passed], self.labels)
        order = np.argsort(-information, kind="stable")
        return passed[order], information[order]

    def selected(self, view: Hashable, n_features: int | str) -> np.ndarray:
        """Return "all" columns, the "significant" ones, or the best few of those."""
        if n_features == "all":
            return np.arange(self.cohort.views[view].shape[1])
        if isinstance(n_features, str):
            return significant_columns(self.p_values(view), P_VALUE)
        return self.ranking(view)[0][:n_features]

    def features(self, view: Hashable, n_features: int | str) -> np.ndarray:
        return unit_features(self.standardised(view), self.selected(view, n_features))

    @once_per_fold
    def comparisons(self, view: Hashable, n_features: int | str, linear: bool) -> np.ndarray:
        """Return inner products or squared distances, from every subject to the training ones."""
        X = self.features(view, n_features)
        return compare(X, X[: self.n], linear)


def unit_features(Z: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return those standardised columns, scaled so that subjects are about 1 apart."""
    return Z.take(columns, axis=1) / np.sqrt(2 * len(columns))


def compare(X: np.ndarray, Z: np.ndarray, linear: bool) -> np.ndarray:
    """Return what a kernel is a function of: inner products if linear, else squared distances."""
    return X @ Z.T if linear else squared_distances(X, Z)


def balanced_weights(codes: np.ndarray) -> np.ndarray:
    """Return weights of mean 1 under which every class counts equally."""
    sizes = np.bincount(codes)
    return len(codes) / (np.count_nonzero(sizes) * sizes[codes])
