"""The paper's two selection steps: a t-test, then mutual information."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import digamma, fdtrc
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mklrepro.checks import check_count, check_number
from mklrepro.privileged.validation import validate_training
from mklrepro.views import check_columns

GRID_ROUNDING = 4  # distances that were equal can differ by this much on the integer grid


def t_test(X: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return each column's p-value by Student's t-test (one-way ANOVA beyond two classes).

    A constant column gets 1. `f_classif` warns on those, and takes several times as long.
    """
    members = (np.unique(codes)[:, None] == codes).astype(float)
    n_classes, n_subjects = members.shape
    shifted = X - X[0]  # exactly zero in a constant column
    sums = members @ shifted
    grand = sums.sum(axis=0) ** 2 / n_subjects
    total = np.einsum("ij,ij->j", shifted, shifted) - grand
    between = (1 / members.sum(axis=1)) @ sums**2 - grand
    within = np.maximum(total - between, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.maximum(between, 0) / within * (n_subjects - n_classes) / (n_classes - 1)
    return np.nan_to_num(fdtrc(n_classes - 1, n_subjects - n_classes, ratio), nan=1.0)


def mutual_information(X: np.ndarray, codes: np.ndarray, n_neighbors: int = 3) -> np.ndarray:
    """Return `mutual_info_classif`'s nearest-neighbour estimate, for all columns in one sort.

    That function breaks ties at random, so its answer depends on the order of the rows. Here all
    the subjects who tie with the k-th neighbour count as neighbours.
    """
    paired = np.bincount(codes)[codes] > 1  # a class of one has no neighbour
    columns, codes = X[paired].T, codes[paired]
    n_columns, n_subjects = columns.shape
    if n_subjects == 0:
        return np.zeros(n_columns)

    # On an integer grid distances are exact, and the columns can be laid end to end and searched
    # together.
    columns = columns - columns.min(axis=1, keepdims=True)
    spans = columns.max(axis=1, keepdims=True)
    grid = (columns / np.where(spans > 0, spans, 1) * 2**38).astype(np.int64, order="C")
    grid += np.arange(n_columns)[:, None] << 40
    everyone = np.sort(grid).ravel()

    total = np.zeros(n_columns)
    log_counts = digamma(np.maximum(np.arange(n_subjects + 1), 1))
    for code in np.unique(codes):
        own = np.sort(grid[:, codes == code])
        size = own.shape[1]
        k = min(n_neighbors, size - 1)
        # The k nearest neighbours of a point fill one of the k + 1 sorted windows that hold it.
        radius = np.full(own.shape, 2**40)
        for shift in range(k + 1):
            inside = slice(shift, size - k + shift)
            reach = np.maximum(own[:, inside] - own[:, :-k], own[:, k:] - own[:, inside])
            np.minimum(radius[:, inside], reach, out=radius[:, inside])
        radius += GRID_ROUNDING
        alike, near = (_count_within(among, own, radius) for among in (own.ravel(), everyone))
        total += (log_counts[alike] - log_counts[near]).sum(axis=1) - size * digamma(size)
    return np.maximum(digamma(n_subjects) + total / n_subjects, 0)


def _count_within(ordered: np.ndarray, points: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Count the other values within `radius` of each point, which is itself among `ordered`."""
    above = ordered.searchsorted(points + radius, side="right")
    return above - ordered.searchsorted(points - radius) - 1


def significant_columns(p_values: np.ndarray, threshold: float) -> np.ndarray:
    """Return the columns under the threshold by rising p, or else the single best one."""
    # Equal p-values differ in their last digits with the order of the rows.
    order = np.log(p_values + np.finfo(float).tiny).astype(np.float32).argsort(kind="stable")
    return order[: max(1, np.count_nonzero(p_values < threshold))]


class TTestMISelector(SelectorMixin, BaseEstimator):
    """Keep the columns that pass a t-test, then the best of those by mutual information.

    If no column passes, the one with the smallest p-value is kept, so that a pipeline still runs on
    data without signal. Equal information is ranked by p-value.

    Parameters
    ----------
    n_features : int, optional
        The most columns to keep. By default, all that pass the test.
    p_value : float
        The threshold of the test, uncorrected as in the paper.
    n_neighbors : int
        Neighbours used by the estimate of mutual information.

    Attributes
    ----------
    pvalues_, scores_ : ndarray of shape (n_features_in_,)
        P-values, and mutual information in nats (NaN where the test failed).
    selected_ : ndarray
        The kept columns, best first.

    Examples
    --------
    >>> y = np.arange(60) % 2
    >>> X = np.random.default_rng(0).normal(size=(60, 20))
    >>> X[:, 7] += 3 * y
    >>> TTestMISelector(n_features=1).fit(X, y).selected_
    array([7])
    """

    columns_: pd.Index | None

    def __init__(self, n_features: int | None = None, p_value: float = 0.05, n_neighbors: int = 3):
        self.n_features = n_features
        self.p_value = p_value
        self.n_neighbors = n_neighbors

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Rank the columns of X (N, d) against the labels y (N,)."""
        check_number("p_value", self.p_value, at_most=1)
        check_count("n_neighbors", self.n_neighbors)
        if self.n_features is not None:
            check_count("n_features", self.n_features)
        data, _, codes = validate_training(self, X, y)
        self.pvalues_ = t_test(data, codes)
        passed = significant_columns(self.pvalues_, self.p_value)
        information = mutual_information(data[:, passed], codes, self.n_neighbors)
        self.scores_ = np.full(data.shape[1], np.nan)
        self.scores_[passed] = information
        self.selected_ = passed[np.argsort(-information, kind="stable")][: self.n_features]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the kept columns of X, in their original order."""
        check_is_fitted(self)
        check_columns(X, self.columns_)
        return super().transform(X)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(len(self.pvalues_)), self.selected_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
