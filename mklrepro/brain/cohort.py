"""Join and check the inputs of a morphometry study."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mklrepro.brain.features import NOT_VIEWS, SIZES, make_views
from mklrepro.brain.head_size import is_already_scaled, is_head_size
from mklrepro.brain.inputs import Inputs, Reading
from mklrepro.brain.outcome import Outcome
from mklrepro.brain.read import summary_name
from mklrepro.checks import check_choice
from mklrepro.evaluation.repeats import find_repeats, join_groups
from mklrepro.privileged.confounds import Coding
from mklrepro.tables.problems import InputError, Problems, examples
from mklrepro.tables.sheet import plain
from mklrepro.tables.subjects import FilePath
from mklrepro.tables.variables import as_classes, check_covariates, exclusions
from mklrepro.views import suggest

MOST_MISSING = 0.25  # of the main view, beyond which a subject is excluded and not imputed
# Beyond one pair and this share of the scans, people were scanned twice by design. Some pairs may
# then have gone unnoticed, so the user must say who is who.
MOST_STRAY_REPEATS = 0.02
ADJUSTMENTS = ("head-size", "paper", "none")
HEAD_SIZE = "head size"  # the confound that a volume or an area gets unasked


class MorphometryCohort(NamedTuple):
    """The subjects of a study, on one index, and those who were left out."""

    views: pd.DataFrame  # columns (view, region); NaN is imputed in the folds
    main: str
    labels: pd.Series  # categories; of two, the last is the positive class
    variables: pd.DataFrame  # the columns behind the labels, the confounds and the groups
    excluded: pd.Series  # the reason, by subject
    dropped: pd.Series  # the reason, by (measure, region)
    files: list[Path]
    measures: pd.DataFrame  # what the views were made from
    named_confounds: list[str]
    head_sizes: dict[str, pd.Series]  # by view, each named by where it was found
    groups: pd.Series | None  # those asked for, with repeated scans joined
    repeats: list[tuple[str, str]]  # the repeated scans that had to be joined
    adjust: str
    reading: Reading
    outcome: Outcome

    def confounds(self, view: str) -> pd.DataFrame | None:
        """Return what is removed from a view: the confounds asked for, and any head size."""
        table = self.variables[self.named_confounds]
        if view in self.head_sizes and not is_already_scaled(self.head_sizes[view]):
            table = table.assign(**{HEAD_SIZE: self.head_sizes[view]})
        return table if len(table.columns) else None


def read_morphometry_cohort(
    regions: Sequence[FilePath],
    subjects: Sequence[FilePath] = (),
    *,
    target: str | None = None,
    pressure: Sequence[str] = (),
    quantiles: int | None = None,
    classes: Sequence[str] = (),
    main: str | None = None,
    confounds: Sequence[str] = (),
    groups: str | None = None,
    categorical: Sequence[str] = (),
    not_regions: Sequence[str] = (),
    region_pattern: str | None = None,
    network: bool = True,
    atlas: str = "aparc",
    id_column: str | None = None,
    id_pattern: str | None = None,
    folds: int = 5,
    adjust: str = "head-size",
) -> MorphometryCohort:
    """Join regional tables to phenotype sheets, or raise one ValueError with every problem.

    The arguments are the options of ``mklrepro study morphometry``.

    Examples
    --------
    >>> from mklrepro.resources import DATA
    >>> folder = DATA / "samples" / "morphometry"
    >>> cohort = read_morphometry_cohort(
    ...     [folder / "grey_matter.csv"], [folder / "subjects.csv"], target="sex"
    ... )
    >>> cohort.views.shape, list(cohort.labels.cat.categories)
    ((80, 90), ['F', 'M'])
    """
    check_choice("adjust", adjust, ADJUSTMENTS)
    problems, confounds = Problems(), list(dict.fromkeys(confounds))
    columns = [target] if target else list(pressure)
    if bool(target) == bool(pressure) or len(pressure) not in (0, 2):
        raise InputError("give either a target column, or the systolic and diastolic columns")
    if circular := [name for name in confounds if plain(name) in map(plain, columns)]:
        problems.append(f"{examples(circular)} defines the classes, so it cannot be a confound")
    names = list(dict.fromkeys([*columns, *confounds, *filter(None, [groups])]))

    others = [*not_regions, *(name for name in names if not summary_name(name))]
    reading = Reading(others, region_pattern, atlas, id_column, id_pattern)
    inputs, table = Inputs(regions, subjects, reading, problems), None
    with problems.gather():
        if pressure:
            inputs.check_pressures(*pressure)
        as_text = [*categorical, *filter(None, [target, groups])]
        table = inputs.variables(names, as_text, columns if pressure or quantiles else [])
    if table is not None and target in table and not quantiles:
        with problems.gather():
            as_classes(table[target], "; cut a measurement into classes with --quantiles")
            if problems:  # otherwise the classes are counted after the exclusions
                _check_sizes(
                    Outcome.of(table[columns], None, classes).labels(table), folds, problems
                )
    if inputs.measures is None or table is None:
        raise InputError(*problems)
    with problems.gather():
        main = _choose_main(inputs.measures, main, network)
    with problems.gather():
        table, measures = inputs.join(table, names)
    problems.raise_if_any()
    assert main is not None

    reasons = {
        "not in the phenotype sheet": measures.index.difference(table.index),
        "not in the regional tables": table.index.difference(measures.index),
    }
    reasons |= {f"no {name}": table.index[table[name].isna()] for name in names}
    check_covariates(table[confounds], problems)
    measures, dropped = _usable_regions(measures.loc[table.index.intersection(measures.index)])
    if ("thickness" if main == "network" else main) not in measures:
        raise InputError(
            f"{examples(regions)}: every region of {main} is the same for everyone, or missing"
        )
    views = make_views(measures, network=network, paper_divisors=adjust == "paper")
    sparse = pd.DataFrame(views[main]).isna().mean(axis=1) > MOST_MISSING
    reasons[f"over {MOST_MISSING:.0%} of {main} is missing"] = views.index[sparse]

    head_sizes = {}
    if adjust == "head-size" and not any(map(is_head_size, names)):
        for view in (view for view in SIZES if view in views):
            sizes = inputs.head_size(view, views.index[views[view].notna().any(axis=1)])
            if sizes is not None and sizes.notna().any():
                head_sizes[view] = sizes
    if main in head_sizes:
        reasons["no head size"] = head_sizes[main].index[head_sizes[main].isna()]
    problems.raise_if_any()
    table = table.drop(exclusions(reasons).index, errors="ignore").sort_index()
    if table.empty:
        raise InputError(f"every subject is excluded: {examples(exclusions(reasons).unique())}")

    outcome = Outcome.of(table[columns], quantiles, classes)
    labels = outcome.labels(table)
    reasons["not in the classes compared"] = labels.index[labels.isna()]
    labels = labels.dropna()
    table, views = table.loc[labels.index], views.loc[labels.index]
    _check_sizes(labels, folds, problems)
    if confounds and not problems:
        Coding.of(table[confounds])  # refuses a confound with too many categories
    units, repeats = _group_repeats(views, table[groups] if groups else None, problems)
    if units is not None:
        _check_groups(labels, units, folds, problems)
    problems.raise_if_any()
    return MorphometryCohort(
        views,
        main,
        labels,
        table,
        exclusions(reasons),
        dropped,
        inputs.files(),
        measures.loc[labels.index],
        confounds,
        {view: sizes.reindex(labels.index) for view, sizes in head_sizes.items()},
        units,
        repeats,
        adjust,
        reading,
        outcome,
    )


def _choose_main(measures: pd.DataFrame, main: str | None, network: bool) -> str:
    viewable = list(measures.columns.unique(0).drop(NOT_VIEWS, errors="ignore"))
    viewable += ["network"] * (network and "thickness" in viewable)
    main = main or next(iter(sorted(viewable, key=lambda view: view != "grey_matter")), "")
    for view in viewable:
        if plain(view) == plain(main):
            return view
    raise InputError(f"there is no view {main!r}. {suggest(main, viewable)}")


def _usable_regions(measures: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Drop regions that most subjects lack, or that never vary. No label is consulted."""
    counts = measures.count()
    rare = counts <= counts.groupby(level=0).transform("max") / 2
    unusable = rare | (measures.min() == measures.max())
    why = rare[unusable].map({True: "missing for most subjects", False: "the same for everyone"})
    return measures.loc[:, ~unusable], why.rename("reason")


def _group_repeats(
    views: pd.DataFrame, groups: pd.Series | None, problems: Problems
) -> tuple[pd.Series | None, list[tuple[str, str]]]:
    """Return the groups with repeated scans joined, and the pairs that were in different ones."""
    units = np.arange(len(views)) if groups is None else pd.factorize(groups)[0]
    regional = views.columns.unique(0).drop("network", errors="ignore")
    pairs = np.unique(np.vstack([find_repeats(views[v].to_numpy()) for v in regional]), axis=0)
    apart = pairs[units[pairs[:, 0]] != units[pairs[:, 1]]]
    if not len(apart):
        return groups, []
    named = [(first, second) for first, second in views.index.to_numpy()[apart]]
    n_scans = len(np.unique(apart))
    if len(apart) > 1 and n_scans > MOST_STRAY_REPEATS * len(views):
        where = "" if groups is None else f" with another {groups.name!r}"
        problems.append(
            f"{n_scans} scans look like repeats of a person{where}, such as "
            f"{examples(map(' and '.join, named), 2)}. In different folds they would give each "
            "other away. Name a column that identifies the person with --groups, or keep one "
            "scan of each"
        )
    name = "person" if groups is None else groups.name
    return pd.Series(join_groups(units, apart), views.index, name=name), named


def _check_sizes(labels: pd.Series, folds: int, problems: Problems) -> None:
    sizes = labels.value_counts(sort=False)
    if len(sizes) < 2:
        problems.append("at least two classes must be compared")
    for name, size in sizes[sizes < max(folds, 4)].items():
        problems.append(
            f"class {name!r} of {labels.name!r} has {size} subject(s), and {folds} folds need "
            f"{max(folds, 4)}; mend its spelling, or choose the others with --classes"
        )


def _check_groups(labels: pd.Series, groups: pd.Series, folds: int, problems: Problems) -> None:
    for name, own in groups.groupby(labels, observed=True):
        if own.nunique() < 2:
            problems.append(
                f"class {name!r} lies wholly in one {groups.name!r}, so it cannot be held out"
            )
    if groups.nunique() < folds:
        problems.append(
            f"{groups.name!r} has {groups.nunique()} groups, fewer than --folds {folds}"
        )
