"""Is the study's permutation test calibrated, and as powerful as rerunning the whole ensemble?"""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from mklrepro.brain import make_views, simulate_brains
from mklrepro.datasets import load_ixi, load_piop2
from mklrepro.evaluation.chance import chance_test
from mklrepro.intervals import paired_interval
from mklrepro.privileged import evaluate

LEVEL = 0.05


def real_brains():
    """Real brains with made-up labels keep their skew, their outliers and their correlations."""
    return load_ixi(), load_piop2()


def null_cases(rng, ixi, piop2):
    """Yield (name, view, labels, options) in which the view knows nothing but the confounds."""
    regions, people = ixi
    people = people.sample(120, random_state=rng)
    csf, random = regions["csf"].loc[people.index], rng.permutation(120)
    yield "IXI CSF, random labels", csf, random % 2, {}
    yield "the same, 90/10", csf, random < 12, {}
    yield "the same, three classes", csf, random % 3, {}
    older = people.age + rng.normal(0, 15, 120) > 48
    yield "labels from age, age removed", csf, older, {"confounds": people.age}
    middle = (people.age - 50).abs() + rng.normal(0, 8, 120) < 14
    yield "labels from middle age, age removed", csf, middle, {"confounds": people.age}

    thickness = piop2[0]["thickness"].sample(120, random_state=rng).to_numpy()
    site = np.arange(120) % 6
    shifted = thickness + rng.normal(0, 0.1, (6, 68))[site]
    by_site = rng.random(120) < np.linspace(0.2, 0.8, 6)[site]
    yield "six uneven sites, removed", shifted, by_site, {"confounds": site.astype(str)}
    yield "six uneven sites, held out", shifted, by_site, {"groups": site}
    person = np.arange(120) % 60
    twice = thickness[person] + rng.normal(0, 0.05, thickness.shape)
    yield "two scans each, grouped", twice, (rng.permutation(60) % 2)[person], {"groups": person}


def calibration(n_cohorts=400):
    """The share of null cohorts of 120 with p ≤ 0.05, in 99 permutations."""
    data = real_brains()

    def p_values(seed):
        cases = null_cases(np.random.default_rng(seed), *data)
        settings = {"n_permutations": 99, "random_state": seed}
        return {name: chance_test(X, y, **more, **settings).p_value for name, X, y, more in cases}

    found = pd.DataFrame(Parallel(-1)(map(delayed(p_values), range(n_cohorts)))) <= LEVEL
    return (100 * found).agg(lambda share: f"{paired_interval(share):.1f}").to_frame("p ≤ 0.05, %")


def effect_cases(rng, ixi, piop2):
    """Yield cohorts of 80 with effects that either test finds about half of the time."""
    y = np.arange(80) % 2
    cohort = simulate_brains(40, effect_size=0.45, random_state=rng)
    rows = cohort.subjects.grade.isin([1, 2])
    grey = make_views(cohort.regions)["grey_matter"][rows]
    head = {"confounds": cohort.subjects.head_size}
    yield "simulated, grade 1 vs 2", grey, cohort.subjects.grade[rows], head

    thickness = piop2[0]["thickness"].sample(80, random_state=rng).to_numpy()
    spread = thickness.std(axis=0)
    for count, size in {1: 0.9, 4: 0.55, 68: 0.3}.items():
        loss = size * spread * (rng.permutation(68) < count)
        yield f"PIOP2, {count} of 68 regions thinned", thickness - np.outer(y, loss), y, {}
    loss, rare = 0.9 * spread * (rng.permutation(68) < 4), np.arange(80) < 12
    yield "PIOP2, 4 regions thinned in 12 of 80", thickness - np.outer(rare, loss), rare, {}
    wider = thickness + 0.25 * y[:, None] * (thickness - thickness.mean(axis=0))
    yield "PIOP2, one class more varied", wider, y, {}

    regions, people = ixi
    people = people.sample(80, random_state=rng)
    blurred = people.age + rng.normal(0, 30, 80)
    grey = regions["grey_matter"].loc[people.index]
    yield "IXI, age blurred by 30 years", grey, blurred > blurred.median(), {}
    yield "the same, three classes", grey, pd.qcut(blurred, 3, labels=False), {}
    people = people.sample(50, random_state=rng)
    thickness = regions["thickness"].loc[people.index]
    yield "IXI thickness, sex, age removed", thickness, people.sex, {"confounds": people.age}


def power(n_cohorts=100, n_permutations=19):
    """The share of cohorts with p ≤ 0.05, by the study's test and by the ensemble's own."""
    data = real_brains()

    def p_values(seed):
        settings = {"n_permutations": n_permutations, "n_repeats": 1, "random_state": seed}
        for name, X, y, options in effect_cases(np.random.default_rng(seed), *data):
            whole = evaluate(X, y, models="EKM-KELM+", progress=False, **options, **settings)
            yield name, chance_test(X, y, **options, **settings).p_value, whole.p_values.p_value[0]

    cohorts = Parallel(-1)(delayed(lambda s: list(p_values(s)))(seed) for seed in range(n_cohorts))
    rows = pd.DataFrame([row for cohort in cohorts for row in cohort]).set_index(0)
    found = 100 * (rows <= LEVEL).set_axis(["chance_test", "evaluate"], axis=1)
    gaps = (found.chance_test - found.evaluate).groupby(level=0, sort=False)
    table = found.groupby(level=0, sort=False).mean().rename_axis(None)
    return table.assign(difference=gaps.agg(lambda gap: f"{paired_interval(gap):+.0f}"))
