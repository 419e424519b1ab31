"""The morphometry study and its saved model beside scikit-learn, on simulated sites."""

import pickle
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.features import command
from benchmarks.measure import measure
from mklrepro import load_model
from mklrepro.brain import simulate_brains

MEASURES = ["grey_matter", "white_matter", "area", "thickness"]
STUDY = (
    f"study morphometry {' '.join(f'{name}.csv' for name in MEASURES)} --subjects subjects.csv "
    "--target grade --confounds age sex site"
)


def write_cohort(folder, n_subjects, seed):
    """Five views with the network, a site for every 50 subjects, and 8 who lack some regions."""
    rng = np.random.default_rng(seed)
    cohort = simulate_brains(n_subjects // 2 + 1, effect_size=0.3, random_state=rng)
    people = cohort.subjects.query("grade <= 2")[:n_subjects]
    n_sites = n_subjects // 50
    people = people.assign(site=rng.integers(n_sites, size=n_subjects))
    regions = cohort.regions.loc[people.index, MEASURES]
    regions *= rng.lognormal(0, 0.03, (n_sites, regions.shape[1]))[people.site]
    lacking = rng.choice(n_subjects, 8, replace=False)
    regions.iloc[lacking] = regions.iloc[lacking].mask(rng.random((8, regions.shape[1])) < 0.1)
    for name in MEASURES:
        regions[name].to_csv(folder / f"{name}.csv", float_format="%.5g")
    people.to_csv(folder / "subjects.csv")
    grey = regions["grey_matter"]
    return grey.fillna(grey.mean()).to_numpy(), people.grade.to_numpy()


def svm_search(n_columns):
    grid = {"svc__C": [0.1, 1, 10], "svc__gamma": np.array([0.1, 1, 10]) / n_columns}
    return GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid)


def against_grid_search(sizes=(146, 1035), n_cohorts=3):
    """The whole command, against 100 permutations of an SVM search on the main view alone.

    Both use every core. The baseline reads no file, removes no confound and writes no report.
    """
    rows = []
    for n_subjects in sizes:
        for seed in range(n_cohorts):
            with TemporaryDirectory() as folder:
                X, y = write_cohort(Path(folder), n_subjects, seed)
                ours = command(STUDY, folder)
            start = time.perf_counter()
            permutation_test_score(svm_search(X.shape[1]), X, y, n_permutations=100, n_jobs=-1)
            baseline = time.perf_counter() - start
            ratio = {"baseline seconds": baseline, "ratio": baseline / ours["seconds"]}
            rows.append({"subjects": n_subjects} | ours | ratio)
    return pd.DataFrame(rows).groupby("subjects").agg(["median", "min", "max"]).round(1)


def applying(n_subjects=1035):
    """A saved model on one subject and on a new cohort, beside a pickled SVM in a bare script."""
    script = (
        "import pickle, sys, pandas as pd; X = pd.read_csv(sys.argv[1], index_col=0).fillna(0);"
        "pickle.load(open('svm.pickle', 'rb')).predict(X.to_numpy())"
    )
    rows = []
    with TemporaryDirectory() as name:
        folder = Path(name)
        X, y = write_cohort(folder, n_subjects, 0)
        command(f"{STUDY} --permutations 0", folder)
        (folder / "svm.pickle").write_bytes(pickle.dumps(svm_search(X.shape[1]).fit(X, y)))
        write_cohort(folder, n_subjects, 1)
        pd.read_csv(folder / "grey_matter.csv").dropna()[:1].to_csv(folder / "one.csv", index=False)
        for count, file in {1: "one.csv", n_subjects: "grey_matter.csv"}.items():
            line = f"apply morphometry-study/model.npz {file} --subjects subjects.csv"

            def from_python(file=file):
                model = load_model(folder / "morphometry-study" / "model.npz")
                return model.apply(folder / file, subjects=folder / "subjects.csv")

            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", script, file], cwd=folder, check=True)
            others = {"script": time.perf_counter() - start, "Python": measure(from_python).seconds}
            rows.append({"subjects": count} | command(line, folder) | others)
    return pd.DataFrame(rows).round(2)
