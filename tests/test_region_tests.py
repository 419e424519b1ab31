import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, stats

from mklrepro.brain import compare_regions, make_views
from mklrepro.datasets import load_piop2

seeds = st.integers(0, 10_000)


def as_view(values):
    return pd.concat({"view": pd.DataFrame(values)}, axis=1)


@given(seeds, st.sampled_from([0.3, 1, 3]))
def test_without_confounds_p_is_the_larger_of_students_and_welchs(seed, ratio):
    rng, labels = np.random.default_rng(seed), np.repeat([1, 2, 3], [30, 15, 7])
    X = rng.normal(size=(52, 6)) * np.where(labels == 3, ratio, 1)[:, None]
    X[[0, 50], 1] = np.nan
    tests = compare_regions(as_view(np.c_[X, np.full(52, 0.1)]), labels, intervals=True).loc[3]
    both = [stats.ttest_ind(X[45:], X[:30], equal_var=e, nan_policy="omit") for e in (True, False)]
    p = np.maximum(*(test.pvalue for test in both))
    assert_allclose(tests.p[:6], p)
    assert_allclose(tests.q[:6], stats.false_discovery_control(p))
    assert_allclose(tests.effect.iloc[0], both[0].statistic[0] * np.sqrt(1 / 7 + 1 / 30))
    assert ((tests.low > 0) | (tests.high < 0))[:6].tolist() == (p < 0.05).tolist()
    assert tests.iloc[6].isna().all()


@given(seeds)
def test_adjusted_and_grouped_tests_agree_with_the_textbook_matrices(seed):
    rng = np.random.default_rng(seed)
    family = rng.permutation(np.repeat(range(12), [1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7]))
    labels, age, site = family % 2, rng.uniform(20, 80, 40), np.tile(list("wxyz"), 10)
    y = rng.normal(size=40) + rng.normal(size=12)[family]
    design = np.c_[labels, np.ones(40), age / 50, (age / 50) ** 2, site[:, None] == list("xyz")]
    weights, rest = np.linalg.pinv(design)[0], np.eye(40) - design @ np.linalg.pinv(design)
    errors = rest @ y
    sandwich = sum(
        (weights[g] @ linalg.fractional_matrix_power(rest[np.ix_(g, g)], -0.5) @ errors[g]) ** 2
        for g in (family == number for number in range(12))
    )
    sd = np.sqrt(errors @ errors / 33)
    student, robust = weights @ y / (sd * np.linalg.norm(weights)), weights @ y / np.sqrt(sandwich)

    confounds = pd.DataFrame({"age": age, "site": site})[::-1]
    test = compare_regions(as_view(y), labels, confounds=confounds, groups=family).iloc[0]
    assert test.effect == pytest.approx(weights @ y / sd)
    assert test.t in (pytest.approx(student), pytest.approx(robust))
    assert test.p >= 2 * stats.t.sf(abs(robust), 12) - 1e-9


def test_equal_groups_give_the_test_of_their_means():
    rng, person = np.random.default_rng(0), np.arange(60) % 20
    X = rng.normal(size=(20, 8))[person] + 0.1 * rng.normal(size=(60, 8))
    means = pd.DataFrame(X).groupby(person).mean()
    expected = stats.ttest_ind(means[12:], means[:12], equal_var=False)
    tests = compare_regions(as_view(X), person >= 12, groups=person)
    assert_allclose(tests.t, expected.statistic)
    assert_allclose(tests.p, expected.pvalue, rtol=0.01)


def test_two_visits_of_each_person_give_the_paired_test():
    rng, visit = np.random.default_rng(0), np.arange(40) // 20
    X = np.tile(rng.normal(size=(20, 5)), (2, 1)) + rng.normal(0.05 * visit[:, None], 0.1, (40, 5))
    tests = compare_regions(as_view(X), visit, groups=np.arange(40) % 20)
    assert_allclose(tests.p, stats.ttest_rel(X[20:], X[:20]).pvalue)


@pytest.mark.parametrize("case", ["wider small class", "families", "curved age with blanks"])
def test_null_cohorts_seldom_have_a_discovery(case):
    found = []
    for seed in range(100):
        rng, options = np.random.default_rng(seed), {}
        X, labels = rng.normal(size=(100, 60)), np.arange(100) < 10
        if case == "wider small class":
            X[labels] *= 2
        elif case == "families":
            options["groups"] = np.arange(100) // 4
            X, labels = X + 2 * X[::4][options["groups"]], options["groups"] % 2
        else:
            age = rng.uniform(-2, 2, 100)
            X, labels = X + age[:, None] ** 2, np.abs(age) + rng.normal(0, 0.4, 100) < 1
            options["confounds"] = np.where(rng.random(100) < 0.3, np.nan, age)
        found.append((compare_regions(as_view(X), labels, **options).q < 0.05).any())
    assert np.mean(found) <= 0.11


def test_nothing_is_tested_where_the_class_is_a_confound_or_one_group():
    X, labels = as_view(np.random.default_rng(0).normal(size=(30, 3))), np.repeat([0, 1], 15)
    assert compare_regions(X, labels, confounds=labels).q.isna().all()
    assert compare_regions(X, labels, groups=np.minimum(np.arange(30), 15)).q.isna().all()


@pytest.mark.parametrize(
    ("labels", "reference"), [([1] * 12, None), ([1, 2] * 6, 3), ([1, 2, np.nan] * 4, None)]
)
def test_region_tests_need_two_labelled_groups(labels, reference):
    with pytest.raises(ValueError, match="two or more groups"):
        compare_regions(as_view(np.eye(12)), labels, reference)


def test_four_thinned_regions_of_real_brains_are_the_ones_found(shared_data):
    regions = load_piop2()[0][["thickness"]].copy()
    thinned, half = regions.mean().nlargest(4).index, np.arange(len(regions)) % 2
    regions.loc[half == 1, thinned] -= 0.3
    tests = compare_regions(make_views(regions, network=False), half).loc[1]
    assert set(tests.index[tests.q < 0.05]) == set(thinned)
