"""EKM–KELM+ from end to end: the paper's Fig. 4."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from threadpoolctl import ThreadpoolController

from mklrepro.checks import check_positive
from mklrepro.landmarks import choose_landmarks
from mklrepro.privileged.folds import Fold, compare, unit_features
from mklrepro.privileged.solve import Kernel, require_room, solve_landmarks
from mklrepro.privileged.tuned import Rule, TunedClassifier
from mklrepro.privileged.tuning import (
    CS,
    GAMMAS,
    N_FEATURES,
    PRIVILEGED_FEATURES,
    PRIVILEGED_GAMMA,
    Choice,
    Grid,
    shaped,
    tune_main,
    tune_member,
)
from mklrepro.views import Views

# Only RBF after RBF is a new kernel: a linear step on either side changes no label.
SHAPES = {
    ("rbf", "rbf"): "rbf of rbf",
    ("rbf", "linear"): "rbf",
    ("linear", "rbf"): "rbf",
    (None, "rbf"): "rbf",
    ("linear", "linear"): "linear",
    (None, "linear"): "linear",
}
thread_pools = cache(ThreadpoolController)


def kernel_of(Z: np.ndarray, shape: str, gamma: float, epsilon: float = 1.0) -> Kernel:
    """Return the kernel between rows of Z, over ε, as a function of (rows, columns)."""
    return lambda i, j: shaped(compare(Z[i], Z[j], shape == "linear"), shape, gamma) / epsilon


@dataclass
class Committee(Rule):
    """The fitted members. They share the main view's kernel, and differ only in α."""

    shape: str
    gamma: float
    selected: np.ndarray  # the columns of the main view in use
    basis: np.ndarray  # those columns of the subjects that span the solution
    alphas: np.ndarray  # (members, len(basis), classes)
    members: Sequence[Choice] = ()
    landmarks: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        fold: Fold,
        main: Hashable,
        shape: str,
        members: Sequence[Choice],
        landmarks: np.ndarray | None,
    ) -> Self:
        n_features, gamma = members[0].n_features, members[0].gamma
        X = fold.features(main, n_features)[: fold.n]

        @cache
        def solve(C: float, epsilon: float, view: Hashable) -> np.ndarray:
            kernels = [kernel_of(X, shape, gamma)]
            if epsilon < np.inf:
                P = fold.features(view, PRIVILEGED_FEATURES)[: fold.n]
                kernels.append(kernel_of(P, shape, PRIVILEGED_GAMMA, epsilon))
            return solve_landmarks(kernels, fold.targets, C, fold.weights, landmarks)

        alphas = np.array(
            [solve(m.C, m.epsilon, m.privileged if m.epsilon < np.inf else None) for m in members]
        )
        basis = X if landmarks is None else X[landmarks]
        return cls(shape, gamma, fold.selected(main, n_features), basis, alphas, members, landmarks)

    @cached_property
    def _map_factor(self) -> np.ndarray:
        K = shaped(compare(self.basis, self.basis, False), "rbf", self.gamma)
        return cholesky(K + 1e-10 * np.eye(len(K)), lower=True)

    def member_scores(self, Z: np.ndarray) -> np.ndarray:
        """Return f(x) of Eq. 18 for the standardised view Z, as (members, len(Z), classes)."""
        comparisons = compare(unit_features(Z, self.selected), self.basis, self.shape == "linear")
        K = shaped(comparisons, self.shape, self.gamma)
        if self.shape == "rbf of rbf":
            # Unlike a training subject, a new one is mapped short of unit length.
            similarities = shaped(comparisons, "rbf", self.gamma)
            mapped = solve_triangular(self._map_factor, similarities.T, lower=True)
            K *= np.exp((1 - (mapped**2).sum(axis=0)) / 2)[:, None]
        return K @ self.alphas

    def mean_scores(self, Z: np.ndarray) -> np.ndarray:
        """Return the members' mean score for each class: unlike the votes, it has no steps."""
        return self.member_scores(Z).mean(axis=0)

    def scores(self, Z: np.ndarray, design: np.ndarray | None = None) -> np.ndarray:
        """Return each class's votes, plus its mean score squashed to under half a vote."""
        scores = self.member_scores(Z)
        votes = np.eye(scores.shape[2])[scores.argmax(axis=2)].sum(axis=0)
        mean = scores.mean(axis=0)
        mean -= mean.mean(axis=1, keepdims=True)
        return votes + mean / (2 + 2 * np.abs(mean))


class EKMKELMPlusClassifier(TunedClassifier):
    """Selection, empirical kernel map, a KELM+ for each privileged view, and a vote (Fig. 4).

    `fit` imputes, removes any confounds, standardises, selects and tunes by itself, and repeats
    the first four inside every tuning fold. It tunes the main view alone, then ε and C for each
    privileged view. The first candidate of each list stands unless another is clearly better.
    Classes count equally whatever their size. A tied vote goes to the class with the higher mean
    score.

    Parameters
    ----------
    privileged_views : dict, optional
        {name: slice or list of columns} of `privileged`. Two-level columns need none; otherwise all
        its columns are one view. Each view keeps its 10 best columns.
    ekm_kernel : {"rbf", "linear", None}
        The kernel of the map. None leaves the map out.
    kernel : {"rbf", "linear"}
        The kernel of KELM+.
    n_features : sequence of int, "significant" or "all"
        Candidates for the main view's columns: no selection, all that pass the t-test, or the best
        few of those by mutual information.
    gammas : sequence of float
        Candidates for the first RBF kernel's gamma, times the mean squared distance.
    Cs, epsilons : sequence of float
        Candidates for C and ε. Without infinity, privileged information is forced on.
    cv : int
        Tuning folds, on at most 1000 subjects.
    n_landmarks : "auto", int or None
        Subjects that span the solution: by default all up to 2000, and 1000 beyond. None is exact.
    random_state : int or None
        Seeds the tuning folds.

    Attributes
    ----------
    members_ : DataFrame
        The hyperparameters of each member; an infinite `epsilon` means its view went unused.
    selected_ : ndarray
        The columns of X in use.
    landmarks_ : ndarray of row numbers, or None for an exact fit

    Examples
    --------
    >>> y = np.arange(80) % 2
    >>> X, P = np.random.default_rng(0).normal(size=(2, 80, 6)) + 2 * y[:, None]
    >>> model = EKMKELMPlusClassifier({"csf": slice(0, 3), "area": slice(3, 6)})
    >>> model.fit(X[:60], y[:60], privileged=P[:60]).score(X[60:], y[60:]) > 0.9
    True
    >>> model.members_["privileged"].tolist()
    ['csf', 'area']
    """

    def __init__(
        self,
        privileged_views: Views | None = None,
        ekm_kernel: str | None = "rbf",
        kernel: str = "rbf",
        n_features: Sequence[int | str] = N_FEATURES,
        gammas: Sequence[float] = GAMMAS,
        Cs: Sequence[float] = CS,
        epsilons: Sequence[float] = (np.inf, 1.0, 0.1),
        cv: int = 5,
        n_landmarks: int | str | None = "auto",
        random_state: int | None = 0,
    ):
        self.privileged_views = privileged_views
        self.ekm_kernel = ekm_kernel
        self.kernel = kernel
        self.n_features = n_features
        self.gammas = gammas
        self.Cs = Cs
        self.epsilons = epsilons
        self.cv = cv
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    rule_: Committee

    @property
    def selected_(self) -> np.ndarray:
        return self.rule_.selected

    @property
    def landmarks_(self) -> np.ndarray | None:
        return self.rule_.landmarks

    def _grid(self) -> Grid:
        if (self.ekm_kernel, self.kernel) not in SHAPES:
            raise ValueError('kernel must be "rbf" or "linear", and ekm_kernel either or None.')
        shape = SHAPES[self.ekm_kernel, self.kernel]
        return Grid.checked(
            shape, self.n_features, self.gammas, self.Cs, self.cv, self.random_state
        )

    def _learn(self, fold: Fold, main: Hashable, privileged: list[Hashable]) -> Committee:
        grid, epsilons = self._grid(), check_positive("epsilons", self.epsilons, at_most=np.inf)
        landmarks = choose_landmarks(fold.standardised(main)[: fold.n], self.n_landmarks)
        require_room(fold.n, landmarks)
        with thread_pools().limit(limits=1):  # threads only slow such small matrices down
            members = [tune_member(fold, main, view, grid, epsilons) for view in privileged]
            members = members or [tune_main(fold, main, grid)[0]]
        return Committee.fit(fold, main, grid.shape, members, landmarks)
