"""Do the region tests find what is there, and only that? Real brains, with made-up labels."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from mklrepro.brain import compare_regions, read_regions
from mklrepro.datasets import fetch, load_ixi, load_piop2
from mklrepro.evaluation.repeats import find_repeats
from mklrepro.intervals import paired_interval

LEVEL = 0.05


def null_cases(rng, thickness, deep, csf, age):
    """Yield (name, view, labels, options) for cohorts of 100 whose classes have equal means."""
    X, rare = thickness.sample(100, random_state=rng).to_numpy(), np.arange(100) < 10
    yield "thickness, 50/50", X, np.arange(100) % 2, {}
    yield "thickness, 90/10", X, rare, {}
    for name, ratio in {"twice": 2, "half": 0.5}.items():
        spread = X + (ratio - 1) * rare[:, None] * (X - thickness.mean().to_numpy())
        yield f"the same, the small class with {name} the SD", spread, rare, {}
    yield "deep volumes and ventricles, 90/10", deep.sample(100, random_state=rng), rare, {}

    person = np.arange(100) % 50
    twice = X[person] + rng.normal(0, 0.05, X.shape)
    yield "two scans each, grouped", twice, person % 2, {"groups": person}
    site = np.repeat(range(10), [3, 3, 4, 5, 6, 8, 11, 15, 20, 25])
    shifted = X + rng.normal(0, 0.1, (10, X.shape[1]))[site]
    whole_sites = (rng.permutation(10) % 2)[site]
    yield "ten uneven sites of one class each, grouped", shifted, whole_sites, {"groups": site}
    by_site = rng.random(100) < rng.uniform(0.1, 0.9, 10)[site]
    yield "ten uneven sites of both classes, grouped", shifted, by_site, {"groups": site}
    yield "the same, site removed", shifted, by_site, {"confounds": site.astype(str)}

    ages = age.sample(100, random_state=rng)
    middle = (ages - 50).abs() + rng.normal(0, 8, 100) < 14
    blanks = {"confounds": ages.mask(rng.random(100) < 0.2).to_numpy()}
    yield (
        "IXI CSF, labels from middle age, a fifth of ages blank",
        csf.loc[ages.index],
        middle,
        blanks,
    )


def null_cohorts(n_cohorts=1000):
    """The share of null cohorts in which any region of a view has q < 0.05."""
    ixi, people = load_ixi()
    aseg = read_regions(fetch("piop2/data-subcortical_type-aseg_measure-volume_hemi-both.tsv"))
    data = load_piop2()[0]["thickness"], aseg["volume"], ixi["csf"], people.age

    def any_found(seed):
        found = {}
        for name, X, y, options in null_cases(np.random.default_rng(seed), *data):
            views = pd.concat({"view": pd.DataFrame(np.asarray(X))}, axis=1)
            found[name] = (compare_regions(views, np.asarray(y), **options).q < LEVEL).any()
        return found

    found = 100 * pd.DataFrame(Parallel(-1)(map(delayed(any_found), range(n_cohorts))))
    return found.agg(lambda share: f"{paired_interval(share):.1f}").to_frame("with a discovery, %")


def head_size(n_cohorts=200):
    """Cohorts of 150 from PIOP2 whose labels come from head size alone, plus noise."""
    regions, people = load_piop2()
    rows = []
    for seed in range(n_cohorts):
        rng = np.random.default_rng(seed)
        size = people.head_size.sample(150, random_state=rng)
        labels = size + rng.normal(0, size.std(), 150) > size.mean()
        views = regions.loc[size.index, ["grey_matter", "area"]]
        tests = {
            "as measured": compare_regions(views, labels),
            "divided by head size": compare_regions(views.div(size, axis=0), labels),
            "head size as a confound": compare_regions(views, labels, confounds=size),
        }
        rows.append({name: (table.q < LEVEL).sum() for name, table in tests.items()})
    return pd.DataFrame(rows).agg(lambda n: f"{paired_interval(n):.1f}").to_frame("found, of 136")


def repeats(n_cohorts=20):
    """The share (%) of 80 real people who are matched to a second scan with simulated noise."""
    rows = {}
    for name, (regions, _) in {"IXI": load_ixi(), "PIOP2": load_piop2()}.items():
        for view in regions.columns.unique(0):
            for seed in range(n_cohorts):
                rng = np.random.default_rng(seed)
                people = regions[view].sample(80, random_state=rng).to_numpy()
                row = {"pairs among strangers": len(find_repeats(people))}
                for reliability in (0.95, 0.9, 0.8, 0.7):
                    error = people.std(axis=0) * np.sqrt(1 / reliability - 1)
                    scans = np.vstack([rng.normal(people, error) for _ in range(2)])
                    row[f"ICC {reliability}"] = np.sum(np.diff(find_repeats(scans)) == 80) / 0.8
                rows[f"{name} {view}", seed] = row
    return pd.DataFrame(rows).T.groupby(level=0, sort=False).mean().round(1)
