"""Are the ensemble's defaults safe, and does `evaluate` tell the truth? Scores are in percent."""

import numpy as np
import pandas as pd
from scipy.stats import chisquare
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mklrepro.brain import make_views, simulate_brains
from mklrepro.datasets import load_ixi, load_mfeat, load_piop2
from mklrepro.intervals import paired_interval
from mklrepro.privileged import EKMKELMPlusClassifier, classification_metrics, evaluate


def balanced(model, X, y):
    return 100 * classification_metrics(y, model.predict(X))["balanced_accuracy"]


def summarise(rows, by, first, second):
    """Mean scores, and the paired interval of `first` minus `second` over independent draws."""
    table = pd.DataFrame(rows)
    draws = table.groupby([by, "seed"], sort=False).mean().groupby(by, sort=False)
    gaps = draws.apply(lambda draw: f"{paired_interval(draw[first] - draw[second]):+.1f}")
    return draws.mean().round(1).assign(difference=gaps).reset_index()


def real_tasks():
    X, subjects = load_ixi()
    quartile = pd.qcut(subjects.age, 4, labels=False)
    yield "IXI, age quartile 1 vs 2", X[quartile < 2], quartile[quartile < 2]
    yield "IXI, four age quartiles", X, quartile
    yield "IXI, sex", X, subjects.sex
    X, subjects = load_piop2()
    yield "PIOP2, sex", X[subjects.sex.notna()], subjects.sex.dropna()
    X, subjects = load_mfeat()
    yield "mfeat, ten digits", X, subjects.digit


def against_svm(n_seeds=10):
    """Each view as main, trained on half the subjects (at most 300), beside a tuned RBF SVM.

    The SVM owes nothing to this package. Intervals cover the choice of split, not of cohort.
    """
    rows = []
    for task, X, y in real_tasks():
        for seed in range(n_seeds):
            size = min(len(y) // 2, 300)
            X_train, X_test, y_train, y_test = train_test_split(
                X, y, train_size=size, stratify=y, random_state=seed
            )
            for view in X.columns.unique(0):
                main, new, others = X_train[view], X_test[view], X_train.drop(view, axis=1, level=0)
                grid = {"C": [0.3, 3, 30, 300], "gamma": np.array([0.03, 0.2, 1]) / main.shape[1]}
                search = GridSearchCV(
                    SVC(class_weight="balanced"), grid, scoring="balanced_accuracy"
                )
                models = {
                    "ensemble": EKMKELMPlusClassifier().fit(main, y_train, privileged=others),
                    "no privileged": EKMKELMPlusClassifier().fit(main, y_train),
                    "SVM": make_pipeline(StandardScaler(), search).fit(main, y_train),
                }
                scores = {name: balanced(model, new, y_test) for name, model in models.items()}
                rows += [{"task": name, "seed": seed} | scores for name in (task, "all")]
    table = summarise(rows, "task", "ensemble", "SVM")
    return table.sort_values("task", key=lambda task: task == "all", kind="stable")


def whatever_the_privileged_view(n_seeds=100):
    """One privileged view, so that no vote can hide its harm; 120 simulated training subjects."""
    rows = []
    for seed in range(n_seeds):
        rng = np.random.default_rng(seed)
        X, hidden = rng.normal(size=(2120, 30)), rng.normal(size=2120)
        signal = X[:, :8].sum(axis=1) / np.sqrt(8)
        y = (signal + hidden > 0).astype(int)
        contents = {
            "noise": rng.normal(size=(2120, 30)),
            "heavy-tailed noise": rng.standard_cauchy(size=(2120, 30)),
            "a constant": np.ones((2120, 3)),
            "the main view again": X,
            "the main view's signal": signal,
            "the label": y,
            "a strong predictor": y[:, None] + rng.normal(size=(2120, 30)),
            "what the main view misses": hidden,
        }
        alone = balanced(EKMKELMPlusClassifier().fit(X[:120], y[:120]), X[120:], y[120:])
        for content, P in contents.items():
            model = EKMKELMPlusClassifier().fit(X[:120], y[:120], privileged=P[:120])
            used = 100 * np.isfinite(model.members_.epsilon[0])
            scores = {"ensemble": balanced(model, X[120:], y[120:]), "no privileged": alone}
            rows.append({"privileged view": content, "seed": seed, "used": used} | scores)
    return summarise(rows, "privileged view", "ensemble", "no privileged")


def null_cohorts(n_cohorts=100, n_permutations=19):
    """Sixty simulated brains on which pressure has no effect; CSF, with grey matter privileged."""
    figures = []
    for case, age_gap in {"no effect": 0, "age alone, age removed": 6}.items():
        rows = []
        for seed in range(n_cohorts):
            cohort = simulate_brains(30, effect_size=0, age_gap=age_gap, random_state=seed)
            X, y = cohort.contrast(1, 4)
            result = evaluate(
                X[["csf", "grey_matter"]],
                y,
                models=["EKM-KELM+"],
                confounds=cohort.subjects.age if age_gap else None,
                n_repeats=1,
                n_permutations=n_permutations,
                random_state=seed,
                progress=False,
            )
            rows.append(result.p_values)
        tests = pd.concat(rows)
        quarters = np.histogram(tests.p_value - 1e-9, np.linspace(0, 1, 5))[0]
        figures.append(
            {
                "case": case,
                "balanced accuracy": f"{paired_interval(100 * tests.balanced_accuracy):.1f}",
                "share with p ≤ 0.05": (tests.p_value <= 0.05).mean(),
                "p-values by quarter": quarters.tolist(),
                "χ² test of uniformity": round(chisquare(quarters).pvalue, 2),
            }
        )
    return pd.DataFrame(figures)


def age_alone(n_cohorts=20):
    """Labels that reach CSF volumes through age only, in 146 subjects.

    Simulated: grade 4 is 18 years older than grade 1, and pressure does nothing. IXI: real brains,
    with the made-up label "age plus noise is over 48".
    """
    ixi, people = load_ixi()
    rows = []
    for seed in range(n_cohorts):
        cohort = simulate_brains(effect_size=0, age_gap=6, random_state=seed)
        older = people.age + np.random.default_rng(seed).normal(0, 15, len(people)) > 48
        for data, X, y, age in [
            ("simulated", *cohort.contrast(1, 4), cohort.subjects.age),
            ("IXI", ixi.sample(146, random_state=seed), older, people.age),
        ]:
            for removed, confounds in {"nothing": None, "age": age}.items():
                models = ["EKM-KELM+", "SVM"] + ["confounds only"] * (confounds is not None)
                result = evaluate(X, y, main="csf", models=models, confounds=confounds, n_repeats=1)
                rows.append(result.scores.assign(data=data, removed=removed, seed=seed))
    by = ["data", "removed", "model"]
    cohorts = 100 * pd.concat(rows).groupby([*by, "seed"], sort=False).balanced_accuracy.mean()
    return cohorts.groupby(by, sort=False).agg(lambda c: f"{paired_interval(c):.1f}").reset_index()


def unequal_and_many_classes(n_cohorts=20):
    """Grey matter of simulated brains: 180 against 20 subjects, and all four grades at once."""
    rows = []
    for seed in range(n_cohorts):
        cohort = simulate_brains(400, random_state=seed)
        X, y = make_views(cohort.regions, network=False, paper_divisors=True), cohort.subjects.grade
        place = y.groupby(y).cumcount()
        for task, sizes in {
            "grade 1 vs 2 at 9:1": {1: 180, 2: 20},
            "grade 1 vs 4 at 9:1": {1: 180, 4: 20},
            "four grades": dict.fromkeys(range(1, 5), 73),
        }.items():
            train, test = place < y.map(sizes), place >= y.map(sizes)
            others = X[train].drop("grey_matter", axis=1, level=0)
            model = EKMKELMPlusClassifier().fit(X.grey_matter[train], y[train], privileged=others)
            metrics = classification_metrics(y[test], model.predict(X.grey_matter[test]))
            rows.append({"task": task} | {name: 100 * value for name, value in metrics.items()})
    shown = pd.DataFrame(rows).groupby("task")[["sensitivity", "specificity", "balanced_accuracy"]]
    return shown.agg(lambda s: f"{s.mean():.1f} ± {s.std():.1f}").reset_index()


def landmarks(n_seeds=3):
    """The fit on 1000 landmarks beside the exact one, with privileged information forced on too."""
    digits, labels = load_mfeat()
    rows = []
    for seed in range(n_seeds):
        cohort = simulate_brains(1500, random_state=seed)
        brains = make_views(cohort.regions, network=False, paper_divisors=True)
        for data, X, y, main, other, n_train in [
            (
                "3000 simulated, four grades",
                brains,
                cohort.subjects.grade,
                "grey_matter",
                "csf",
                3000,
            ),
            ("mfeat fac", digits, labels.digit, "fac", "fou", 1600),
            ("mfeat zer", digits, labels.digit, "zer", "fac", 1600),
        ]:
            X_train, X_test, y_train, y_test = train_test_split(
                X, y, train_size=n_train, stratify=y, random_state=seed
            )
            for case, options in {data: {}, f"{data}, forced": {"epsilons": [1.0]}}.items():
                row = {"data": case, "seed": seed}
                for name, count in {"landmarks": 1000, "exact": None}.items():
                    model = EKMKELMPlusClassifier(n_landmarks=count, **options)
                    model.fit(X_train[main], y_train, privileged=X_train[other])
                    row[name] = balanced(model, X_test[main], y_test)
                rows.append(row)
    return summarise(rows, "data", "landmarks", "exact")
