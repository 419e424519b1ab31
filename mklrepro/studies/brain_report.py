"""The tables and sentences of a morphometry report that take more than a line to get right."""

import pandas as pd

from mklrepro.brain.cohort import HEAD_SIZE, MorphometryCohort
from mklrepro.brain.compare import compare_regions
from mklrepro.brain.features import SIZES
from mklrepro.brain.head_size import is_already_scaled, is_head_size


def describe_classes(cohort: MorphometryCohort, groups: str | None) -> pd.DataFrame:
    """Return a column for each class, with its size and a summary of each variable."""
    labels, variables = cohort.labels, cohort.variables
    confounds = cohort.confounds(cohort.main)
    if confounds is not None and HEAD_SIZE in confounds:
        variables = variables.assign(**{HEAD_SIZE: confounds[HEAD_SIZE]})
    lines = {"subjects": labels.value_counts(sort=False)}
    for name, values in variables.items():
        by_class = values.groupby(labels, observed=True)
        if values.dtype == float:
            lines[f"{name}, mean ± SD"] = by_class.agg(
                lambda v: f"{v.mean():,.1f} ± {v.std():,.1f}"
            )
        elif name == groups:
            lines[f"{name}, groups"] = by_class.nunique()
        elif name not in cohort.outcome.columns:
            counts = pd.crosstab(values, labels, dropna=False)
            lines |= {f"{name}: {level}": row for level, row in counts.iterrows()}
    return pd.DataFrame(lines).T.rename_axis("variable")


def describe_adjustment(cohort: MorphometryCohort) -> list[str]:
    """Say what was done about head size, view by view."""
    if cohort.adjust == "paper":
        return [
            "As asked, these are the paper's divisors: volumes over grey plus white matter, areas "
            "over their total, and thickness over its SD across regions. A change in a divisor "
            "shows in every region, and so the white matter can reach the grey."
        ]
    sentences = ["Every measure is in the units of its file."]
    sized = [view for view in cohort.views.columns.unique(0) if view in SIZES]
    if any(map(is_head_size, cohort.variables)):
        return sentences
    fates: dict[str, list[str]] = {}
    for view in sized:
        sizes = cohort.head_sizes.get(view)
        if cohort.adjust == "none":
            fate = "As asked, head size is not removed from {}."
        elif sizes is None:
            fate = "No head size was found, so a difference in {} may be one of head size."
        else:
            source = str(sizes.name).replace("{", "{{").replace("}", "}}")
            fate = f"Head size ({source}) is a confound of {{}}."
            if is_already_scaled(sizes):
                fate = f"Head size ({source}) hardly varies, so {{}} came already scaled to it."
        fates.setdefault(fate, []).append(view)
    return sentences + [fate.format(", ".join(views)) for fate, views in fates.items()]


def region_tests(cohort: MorphometryCohort) -> pd.DataFrame:
    """Test each view with the confounds that the classifier would remove from it."""
    labels, reference = cohort.labels, cohort.labels.cat.categories[0]
    tables = [
        compare_regions(
            cohort.views[[view]], labels, reference, cohort.confounds(view), cohort.groups, True
        )
        for view in cohort.views.columns.unique(0)
    ]
    return pd.concat(tables).sort_index()


def accuracy_by_group(predictions: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """Return each group's subjects and accuracy (%), class by class and balanced.

    `predictions` are one model's, indexed by subject, with `label` as categories. A group that
    lacks a class has no balanced accuracy.
    """
    right = 100 * (predictions["label"] == predictions["predicted"]).groupby(level=0).mean()
    labels = predictions["label"].groupby(level=0).first()
    cells = right.groupby([groups, labels], observed=False)
    sizes, accuracies = cells.size().unstack(), cells.mean().unstack()
    table = sizes.rename(columns="subjects: {}".format)
    table = table.join(accuracies.rename(columns="% right: {}".format))
    table["balanced accuracy"] = accuracies.mean(axis=1, skipna=False)
    return table.rename_axis(columns=None)


def unseen_shares(predictions: pd.DataFrame, confounds: pd.DataFrame) -> pd.Series:
    """For each confound, the share of predictions made for a category that training lacked."""
    shares = dict.fromkeys(confounds, 0.0)
    for name, values in confounds.select_dtypes(exclude="number").items():
        category = values[predictions.index].to_numpy()
        folds = predictions["fold"].groupby([predictions["repeat"].to_numpy(), category])
        shares[name] = (folds.transform("nunique") == 1).mean()
    return pd.Series(shares)


def describe_confounds(predictions: pd.DataFrame, confounds: pd.DataFrame) -> str:
    """Say which confounds were removed from the subjects who were tested, and which not."""
    unseen = unseen_shares(predictions, confounds)
    removed = ", ".join(map(str, unseen.index[unseen == 0]))
    sentences = [f"These figures are after removing {removed}."] if removed else []
    for name, share in unseen[unseen > 0].items():
        whom = "Every test subject" if share == 1 else f"In {share:.1%} of tests, the subject"
        sentences.append(
            f"{whom} had a {name} that was not in training, so its effect on them could not be "
            "estimated and is still in their data."
        )
    return " ".join(sentences)
