"""Paper 2's methods beside scikit-learn and himalaya, and at scale, on simulated data."""

import time
import warnings
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.decomposition import KernelPCA
from sklearn.feature_selection import SelectFpr, SelectKBest, mutual_info_classif
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.measure import measure
from mklrepro.brain import make_views, simulate_brains
from mklrepro.privileged import EKMKELMPlusClassifier, KELMClassifier, evaluate

COUNTS, GAMMAS, CS = (30, 10), (0.25, 1.0), (3.0, 0.3, 30.0)


def side_by_side(ours, theirs):
    return {
        "ours_s": ours.seconds,
        "baseline_s": theirs.seconds,
        "ratio": theirs.seconds / ours.seconds,
        "ours_mb": ours.peak_mb,
        "baseline_mb": theirs.peak_mb,
    }


def our_search(X, y):
    model = EKMKELMPlusClassifier(n_features=COUNTS, gammas=GAMMAS, Cs=CS)
    return evaluate(X, y, models={"ours": model}, n_repeats=1)


def their_search(X, y, folds):
    """The same twelve candidates and outer folds, with the pipeline's cache empty at the start."""
    grid = [
        {"information__k": [k], "map__gamma": [g / (2 * k) for g in GAMMAS], "svm__C": CS}
        for k in COUNTS
    ]
    steps = [
        ("scale", StandardScaler()),
        ("test", SelectFpr()),
        ("information", SelectKBest(partial(mutual_info_classif, random_state=0))),
        ("map", KernelPCA(kernel="rbf")),
        ("svm", SVC()),
    ]
    with TemporaryDirectory() as cache, warnings.catch_warnings(action="ignore"):
        search = GridSearchCV(Pipeline(steps, memory=cache), grid, cv=5)
        return cross_val_score(search, X, y, cv=PredefinedSplit(folds)).mean()


def nested_cross_validation(n_cohorts=4):
    """5 × 5 folds on 146 subjects. The first cohort is timed; accuracy is the mean over all."""
    rows = []
    for view in ("grey_matter", "network"):
        accuracies = []
        for seed in range(n_cohorts):
            views, y = simulate_brains(random_state=seed).contrast(1, 3)
            ours = partial(our_search, views[view], y)
            result = ours()
            folds = result.predictions.set_index("subject").fold[y.index]
            theirs = partial(their_search, views[view].to_numpy(), y.to_numpy(), folds)
            if seed == 0:
                timed = measure(theirs)
                row = {"features": views[view].shape[1]} | side_by_side(measure(ours), timed)
            accuracies.append((result.scores.accuracy.mean(), theirs() if seed else timed.result))
        mean = np.mean(accuracies, axis=0)
        rows.append(row | {"target": 20, "accuracy": mean[0], "baseline_accuracy": mean[1]})
    return pd.DataFrame(rows)


def choosing_c():
    """Thirteen values of C, by our leave-one-out and by himalaya's default five folds."""
    from himalaya.kernel_ridge import KernelRidgeCV

    Cs, rows = np.logspace(-3, 3, 13), []
    for n in (150, 2000):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n + 2000, 90))
        y = np.where(X[:, :10].sum(axis=1) + rng.normal(size=len(X)) > 0, 1.0, -1.0)
        kelm = KELMClassifier(C=Cs, gamma=1 / 90, class_weight=None, n_landmarks=None)
        ridge = KernelRidgeCV(1 / Cs, kernel="rbf", kernel_params={"gamma": 1 / 90}, warn=False)
        ours, theirs = (measure(partial(model.fit, X[:n], y[:n])) for model in (kelm, ridge))
        answers = {
            "C": kelm.C_,
            "baseline_C": 1 / ridge.best_alphas_[0],
            "accuracy": kelm.score(X[n:], y[n:]),
            "baseline_accuracy": np.mean(np.sign(ridge.predict(X[n:])) == y[n:]),
        }
        rows.append({"subjects": n} | side_by_side(ours, theirs) | {"target": 2} | answers)
    return pd.DataFrame(rows)


def permutations(n_permutations=1000, n_jobs=2):
    """The default ensemble on one contrast of the paper's size, with all its tuning."""
    X, y = simulate_brains(random_state=0).contrast(1, 2)
    options = {"n_permutations": n_permutations, "n_jobs": n_jobs, "progress": False}
    start = time.perf_counter()
    result = evaluate(X, y, models=["EKM-KELM+"], n_repeats=1, **options)
    row = {"permutations": n_permutations, "workers": n_jobs, "ours_s": time.perf_counter() - start}
    answers = {"null_mean": result.null.balanced_accuracy.mean(), "p": result.p_values.p_value[0]}
    return pd.DataFrame([row | {"target_s": 0.3 * n_permutations} | answers])


def large_cohorts(sizes=(4_000, 12_000, 40_000), threads=2):
    """Six views of 90 columns. Forcing all five privileged views on is the slowest case."""
    rows = []
    for n in sizes:
        cohort = simulate_brains(n // 4 + 500, random_state=0)
        views = make_views(cohort.regions, network=False, paper_divisors=True).sample(
            frac=1, random_state=0
        )
        y = cohort.subjects.grade[views.index]
        X, P = views.pop("grey_matter"), views.join(cohort.regions[["thickness_sd"]])
        for privileged, options in {"tuned": {}, "forced": {"epsilons": [1.0]}}.items():
            model = EKMKELMPlusClassifier(**options)
            timed = measure(partial(model.fit, X[:n], y[:n], privileged=P[:n]), threads)
            row = {"subjects": n, "privileged": privileged, "ours_s": timed.seconds}
            rows.append(row | {"ours_mb": timed.peak_mb, "accuracy": model.score(X[n:], y[n:])})
    return pd.DataFrame(rows)
