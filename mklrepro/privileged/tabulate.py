"""From the outcomes of folds and permutations to the tables of an `Evaluation`."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from mklrepro.privileged.metrics import classification_metrics
from mklrepro.privileged.tuning import Choice

KEYS = ["main", "model", "repeat", "fold"]


def fold_tables(
    splits: dict,
    outcomes: Sequence[dict],
    classes: np.ndarray,
    codes: np.ndarray,
    subjects: pd.Index,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the scores, predictions and hyperparameters."""
    metrics, predictions, choices = [], [], []
    for pair in outcomes[0]:
        for (where, (_, test)), outcome in zip(splits.items(), outcomes, strict=True):
            keys = dict(zip(KEYS, (*pair, *where), strict=True))
            scores, best, members = outcome[pair]
            label, predicted = classes[codes[test]], classes[best]
            decision = scores[:, 1] - scores[:, 0] if len(classes) == 2 else scores
            metrics.append(keys | classification_metrics(label, predicted, decision, classes))
            choices += [keys | member._asdict() for member in members]
            score = decision if len(classes) == 2 else scores[np.arange(len(best)), best]
            rows = {
                "subject": subjects[test].to_flat_index(),
                "label": label,
                "predicted": predicted,
                "score": score,
            }
            predictions.append(pd.DataFrame(keys | rows))
    hyperparameters = pd.DataFrame(choices, columns=[*KEYS, *Choice._fields])
    return pd.DataFrame(metrics), pd.concat(predictions, ignore_index=True), hyperparameters


def selection_table(rankings: Sequence[dict], features: dict[Hashable, pd.Index]) -> pd.DataFrame:
    tables = []
    for view, names in features.items():
        frequency, significant, information = np.mean([fold[view] for fold in rankings], axis=0).T
        columns = {"frequency": frequency, "significant": significant, "information": information}
        table = pd.DataFrame({"view": view, "feature": names} | columns)
        tables.append(table.sort_values(["frequency", "information"], ascending=False))
    return pd.concat(tables, ignore_index=True)


def permutation_tables(
    mains: list, observed: list[float], null: list
) -> tuple[pd.DataFrame, pd.DataFrame]:
    draws = np.reshape(null, (len(null), len(mains)))

    def p_value(rivals: np.ndarray) -> np.ndarray:
        return (1 + (rivals >= np.array(observed) - 1e-12).sum(axis=0)) / (1 + len(rivals))

    rows = [
        (main, i, draw)
        for main, column in zip(mains, draws.T, strict=True)
        for i, draw in enumerate(column)
    ]
    tests = pd.DataFrame({"main": mains, "balanced_accuracy": observed}).assign(
        p_value=p_value(draws), p_adjusted=p_value(draws.max(axis=1, keepdims=True))
    )
    return pd.DataFrame(
        rows, columns=["main", "permutation", "balanced_accuracy"]
    ), tests if null else tests[:0]
