"""From a view as measured to columns that a kernel can compare."""

from dataclasses import dataclass
from typing import Self

import numpy as np

RIDGE = 1e-11  # settles the slope on a category whose subjects all lack a column
LEAST_SIZE = 0.1  # in SDs; keeps the logarithm of a very average subject finite


@dataclass(frozen=True)
class Standardiser:
    """Removes confounds, fills gaps and scales, by what it learnt from training rows.

    A missing value becomes the value expected from the subject's confounds, so it carries no trace
    of them afterwards. Columns are centred midway between the classes, which stands in for the
    intercept that KELM lacks. `design` is what a `Design` makes of the same subjects' confounds.
    """

    mean: np.ndarray
    centre: np.ndarray
    factor: np.ndarray
    slopes: np.ndarray | None = None  # of each column on the design
    growth: np.ndarray | None = None  # of the logarithm of a subject's overall spread
    limits: np.ndarray | None = None  # of that logarithm, among the training subjects

    @classmethod
    def fit(cls, X: np.ndarray, weights: np.ndarray, design: np.ndarray | None = None) -> Self:
        missing = np.isnan(X)
        counts = np.maximum(len(X) - missing.sum(axis=0), 1)
        mean = np.where(missing, 0, X).sum(axis=0) / counts
        residuals = X - mean
        residuals[missing] = 0
        rounding, slopes = 1e-12 * np.abs(mean), None
        if design is not None:
            rounding += 1e-8 * np.sqrt(_squares(residuals) / counts)
            slopes = _regress(residuals, missing, design)
            residuals -= design @ slopes
            residuals[missing] = 0
        spread = np.sqrt(_squares(residuals) / counts)
        # Rounding error must not be scaled up into a feature.
        factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > rounding)
        centre = weights @ residuals / weights.sum()
        if design is None:
            return cls(mean, centre, factor)

        # Old brains differ from each other more than young ones, and a kernel would see it.
        n_seen = X.shape[1] - missing.sum(axis=1)
        sizes = np.log(np.abs(residuals) @ factor / np.maximum(n_seen, 1) + LEAST_SIZE)
        measured = n_seen > 0
        sizes = np.where(measured, sizes - sizes @ measured / max(measured.sum(), 1), 0)
        growth = _regress(sizes[:, None], ~measured[:, None], design)[:, 0]
        return cls(mean, centre, factor, slopes, growth, np.quantile(design @ growth, [0, 1]))

    def __call__(self, X: np.ndarray, design: np.ndarray | None = None) -> np.ndarray:
        Z = X - self.mean
        if design is not None:
            Z -= design @ self.slopes
        missing = np.isnan(Z)
        Z[missing] = 0
        Z -= self.centre
        Z *= self.factor
        if missing.any():
            # Filled gaps would make a subject look average, and a kernel would see who has them.
            Z /= np.sqrt(np.maximum(1 - missing.mean(axis=1), 1 / Z.shape[1]))[:, None]
        if design is not None and self.limits is not None:
            Z /= np.exp(np.clip(design @ self.growth, *self.limits))[:, None]
        return Z


def _squares(X: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", X, X)


def _regress(X: np.ndarray, missing: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Return each column's slopes on an orthonormal design, over the subjects who have it.

    X is 0 where `missing`. Those subjects are taken out of the design's moments, which are I.
    """
    slopes = design.T @ X
    rows, columns = missing.any(axis=1), missing.any(axis=0)
    if rows.any():
        products = design[rows, :, None] * design[rows, None, :]
        lost = np.tensordot(missing[np.ix_(rows, columns)].astype(float), products, (0, 0))
        moments = (1 + RIDGE) * np.eye(design.shape[1]) - lost
        slopes[:, columns] = np.linalg.solve(moments, slopes[:, columns].T[:, :, None])[:, :, 0].T
    return slopes
