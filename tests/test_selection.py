import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import f_oneway, ttest_ind
from sklearn.feature_selection import mutual_info_classif
from sklearn.metrics import mutual_info_score

from mklrepro.privileged import TTestMISelector
from mklrepro.privileged.selection import mutual_information, t_test

seeds = st.integers(0, 10_000)


@given(seeds, st.sampled_from([0, 1e6]))
def test_p_values_match_scipy(seed, offset):
    X = np.random.default_rng(seed).normal(size=(31, 5)) + offset
    two, three = np.arange(31) % 2, np.arange(31) % 3
    assert_allclose(t_test(X, two), ttest_ind(X[two == 0], X[two == 1]).pvalue, atol=1e-6)
    assert_allclose(t_test(X, three), f_oneway(*(X[three == c] for c in range(3)))[1], atol=1e-6)


def test_constant_column_fails_and_perfect_column_passes():
    y = np.arange(20) % 2
    assert_allclose(t_test(np.c_[np.full(20, 0.1), 0.3 * y], y), [1, 0], atol=1e-12)


@given(seeds, st.integers(2, 4), st.integers(1, 4))
def test_mutual_information_matches_scikit_learn(seed, n_classes, k):
    rng = np.random.default_rng(seed)
    y = np.r_[rng.permutation(np.arange(60) % n_classes), n_classes]  # and a class of one
    X = rng.normal(size=(61, 4)) + np.outer(y, [0, 0.5, 1, 3])
    expected = mutual_info_classif(X, y, n_neighbors=k, random_state=0)
    assert_allclose(mutual_information(X, y, k), expected, atol=1e-10)


def test_tied_values_give_the_discrete_information():
    y = np.arange(1000) // 500
    X = np.c_[y, np.arange(1000) % 2, np.ones(1000)].astype(float)
    assert_allclose(mutual_information(X, y), [np.log(2), 0, 0], atol=0.03)


@given(seeds, st.sampled_from([3, 12, 100]))
def test_selection_among_tied_values_ignores_the_order_of_the_rows(seed, n_values):
    rng = np.random.default_rng(seed)
    X = rng.integers(n_values, size=(80, 30)) * 0.01 + 2.5
    y = X[:, :8].sum(axis=1) > np.median(X[:, :8].sum(axis=1))
    order = rng.permutation(80)
    first, second = TTestMISelector().fit(X, y), TTestMISelector().fit(X[order], y[order])
    assert_array_equal(first.selected_, second.selected_)
    assert_allclose(first.scores_, second.scores_, atol=1e-12)


def test_discrete_columns_are_ranked_as_by_their_exact_information():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (80, 30)).astype(float)
    y = X[:, :8].sum(axis=1) + rng.normal(size=80) > 8
    exact = np.array([mutual_info_score(column.astype(int), y) for column in X.T])
    assert set(TTestMISelector(3).fit(X, y).selected_) == set(np.argsort(-exact)[:3])


def test_information_ranks_only_what_passed_the_test():
    y = np.arange(200) % 2
    noise = np.random.default_rng(0).normal(size=(200, 3))
    spread_only = np.where(y, 10, 0.1) * (noise[:, 2] - noise[y == 1, 2].mean())
    X = np.c_[noise[:, 0] + y, noise[:, 1] + 3 * y, spread_only]
    assert mutual_information(X, y)[2] > mutual_information(X, y)[0]
    assert_array_equal(TTestMISelector().fit(X, y).selected_, [1, 0])
    assert_array_equal(TTestMISelector(1).fit_transform(X, y), X[:, [1]])


def test_best_column_is_kept_when_none_passes():
    X, y = np.random.default_rng(0).normal(size=(40, 6)), np.arange(40) % 2
    selector = TTestMISelector(3, p_value=1e-12).fit(X, y)
    assert_array_equal(selector.selected_, [ttest_ind(X[::2], X[1::2]).pvalue.argmin()])


def test_reordered_two_level_columns_are_refused():
    X = pd.DataFrame(np.eye(6, 2), columns=pd.MultiIndex.from_product([["v"], ["a", "b"]]))
    with pytest.raises(ValueError, match="columns differ"):
        TTestMISelector().fit(X, np.arange(6) % 2).transform(X.iloc[:, ::-1])
