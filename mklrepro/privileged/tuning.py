"""Hyperparameters chosen on subjects that neither the selection nor the classifier has seen."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit

from mklrepro.checks import check_count, check_positive
from mklrepro.privileged.folds import Fold, balanced_weights, once_per_fold
from mklrepro.privileged.solve import solve_dual
from mklrepro.privileged.validation import draw_seed

PRIVILEGED_FEATURES, PRIVILEGED_GAMMA = 10, 1.0
SOFTNESS = 0.25
# The default candidates. The first of each stands unless another is clearly better.
N_FEATURES, GAMMAS, CS = ("all", "significant", 10), (0.25, 1.0, 4.0), (3.0, 0.3, 30.0)


class Grid(NamedTuple):
    """The candidates. `shape` is the kernel that EKM and KELM+ make together (see `shaped`)."""

    shape: str
    n_features: tuple[int | str, ...]
    gammas: tuple[float, ...]
    Cs: tuple[float, ...]
    cv: int
    seed: int  # of the tuning folds

    @classmethod
    def checked(
        cls, shape: str, n_features: Any, gammas: Any, Cs: Any, cv: int, random_state: Any
    ) -> Self:
        """Return the grid of an estimator's settings, or say which is wrong."""
        counts = tuple(np.ravel(np.array(n_features, dtype=object)))
        for count in counts or [counts]:
            if count not in ("significant", "all"):
                check_count('n_features, if not "significant" or "all",', count)
        check_count("cv", cv, at_least=2)
        gammas, Cs = check_positive("gammas", gammas), check_positive("Cs", Cs)
        return cls(shape, counts, gammas, Cs, cv, draw_seed(random_state))


class Choice(NamedTuple):
    """One member's hyperparameters."""

    n_features: int | str
    gamma: float
    C: float
    epsilon: float = np.inf
    privileged: Hashable = None


def shaped(comparisons: np.ndarray, shape: str, gamma: float) -> np.ndarray:
    """Turn inner products or squared distances into a "linear", "rbf" or "rbf of rbf" kernel.

    The map of Eq. 3 preserves inner products, so it need not be computed: after an RBF map,
    ‖Φ(x) − Φ(z)‖² = 2 − 2k(x, z), and an RBF kernel of unit width on that is exp(k − 1).
    """
    if shape == "linear":
        return 2 * gamma * comparisons
    K = -gamma * comparisons
    np.exp(K, out=K)  # in place: at a thousand subjects, copies cost as much as the exponentials
    return K if shape == "rbf" else np.exp(np.subtract(K, 1, out=K), out=K)


def kernel(
    fold: Fold, view: Hashable, shape: str, n_features: int | str, gamma: float
) -> np.ndarray:
    """Return the kernel from all the fold's subjects to its training ones."""
    return shaped(fold.comparisons(view, n_features, shape == "linear"), shape, gamma)


def held_out_errors(folds: Sequence[Fold], scores: Callable[[Fold], Iterable]) -> np.ndarray:
    """Return each candidate's soft error on each held-out subject, weighted to balance classes.

    `scores(fold)` yields a (test subjects, classes) array per candidate. A count of errors is too
    coarse to rank candidates on a hundred subjects, and squared error would punish KELM+ for
    shrinking its scores. So the step at margin 0 is smoothed, on the margins' own scale.
    """
    margins = []
    for fold in folds:
        rivals = np.array(list(scores(fold)))
        own = (slice(None), np.arange(len(fold.test)), fold.answers)
        right = rivals[own]
        rivals[own] = -np.inf
        margins.append(right - rivals.max(axis=2))
    margin = np.hstack(margins)
    weights = balanced_weights(np.concatenate([fold.answers for fold in folds]))
    scale = np.sqrt(np.mean(weights * margin**2, axis=1, keepdims=True))
    return weights * expit(-margin / (SOFTNESS * scale + 1e-12))


def clear_winner(errors: np.ndarray) -> int:
    """Return the first candidate, unless another beats it by more than one standard error.

    The best of many equal candidates always looks a little better, and chasing it costs accuracy.
    """
    excess = errors - errors[0]
    return int(np.argmin(excess.mean(axis=1) + excess.std(axis=1) / np.sqrt(excess.shape[1])))


def kernels(fold: Fold, view: Hashable, grid: Grid) -> Iterable[np.ndarray]:
    """Yield the kernel of every candidate, in the grid's order."""
    for n_features, gamma in product(grid.n_features, grid.gammas):
        yield kernel(fold, view, grid.shape, n_features, gamma)


def kelm_scores(fold: Fold, view: Hashable, grid: Grid) -> Iterable[np.ndarray]:
    """Yield KELM's scores on the test subjects for every candidate."""
    for K in kernels(fold, view, grid):
        for C in grid.Cs:
            yield K[fold.n :] @ solve_dual(K[: fold.n], fold.targets, C, fold.weights)


@once_per_fold
def tune_main(
    fold: Fold, main: Hashable, grid: Grid, learner: Callable = kelm_scores
) -> tuple[Choice, np.ndarray]:
    """Return the best candidate without privileged information, and its held-out errors."""
    parts = fold.inner(grid.cv, grid.seed)
    errors = held_out_errors(parts, lambda part: learner(part, main, grid))
    best = clear_winner(errors)
    return Choice(*list(product(grid.n_features, grid.gammas, grid.Cs))[best]), errors[best]


@once_per_fold
def privileged_errors(
    fold: Fold, main: Hashable, view: Hashable, grid: Grid, epsilons: tuple[float, ...]
) -> np.ndarray:
    """Return the held-out errors of KELM+ for every ε and C, on the main view's best kernel."""
    alone, _ = tune_main(fold, main, grid)

    def scores(part: Fold) -> Iterable[np.ndarray]:
        K = kernel(part, main, grid.shape, alone.n_features, alone.gamma)
        correction = kernel(part, view, grid.shape, PRIVILEGED_FEATURES, PRIVILEGED_GAMMA)[: part.n]
        for epsilon in epsilons:
            both = K[: part.n] + correction / epsilon
            for C in grid.Cs:
                yield K[part.n :] @ solve_dual(both, part.targets, C, part.weights)

    return held_out_errors(fold.inner(grid.cv, grid.seed), scores)


def tune_member(
    fold: Fold, main: Hashable, view: Hashable, grid: Grid, epsilons: tuple[float, ...]
) -> Choice:
    """Choose ε and C for one privileged view. If ε = ∞ is allowed, it is the candidate to beat."""
    alone, errors = tune_main(fold, main, grid)
    alone, finite = alone._replace(privileged=view), tuple(e for e in epsilons if e < np.inf)
    if not finite:
        return alone
    candidates = [alone, *(alone._replace(C=C, epsilon=e) for e, C in product(finite, grid.Cs))]
    errors = np.vstack([errors, privileged_errors(fold, main, view, grid, finite)])
    first = 0 if np.inf in epsilons else 1
    return candidates[first + clear_winner(errors[first:])]
