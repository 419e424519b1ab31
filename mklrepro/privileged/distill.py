"""Distillation: a student on the main view learns from a teacher on the privileged one."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import nnls

from mklrepro.checks import check_count, check_positive
from mklrepro.kernels import gram, squared_distances
from mklrepro.landmarks import choose_landmarks, map_blocks, require_memory
from mklrepro.privileged.cohort import Cohort
from mklrepro.privileged.folds import Fold, balanced_weights
from mklrepro.privileged.kelm import KernelClassifier
from mklrepro.privileged.solve import leave_one_out, require_room, solve_dual, solve_landmarks
from mklrepro.privileged.validation import check_privileged, draw_seed

# Set on the tuning tasks of benchmarks/distillation.py, before its held-back tasks were run.
TEACHER_GAMMA, TEACHER_CS = 0.5, np.logspace(-2, 2, 9)
LABEL_SCALE = 0.5  # of the labels beside the privileged columns, when both explain the main view
LEAST_RELEVANCE, RELEVANCE_POWER, NOISE_DAMPING = 0.01, 0.6, 0.5
BLEND_RIDGE = 0.1


def spread(Z: np.ndarray) -> float:
    """Return the root mean squared distance between rows, or 1 if they are all equal."""
    return float(np.sqrt(2 * Z.var(axis=0).sum())) or 1.0


def predict_held_out(Z: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Predict each row of `targets` from Z, by a KELM that was not fitted on that row.

    Fitted outputs would only repeat the targets. A large cohort is predicted from a sample of it.
    """
    Z = Z / spread(Z)
    sample = choose_landmarks(Z, "auto")
    rows = slice(None) if sample is None else sample
    K = gram(Z[rows], gamma=TEACHER_GAMMA)
    alphas, held_out = leave_one_out(K, targets[rows], TEACHER_CS, weights[rows])
    best = np.argmin(((held_out - targets[rows]) ** 2).sum(axis=2) @ weights[rows])
    if sample is None:
        return held_out[best]
    guesses = map_blocks(lambda block: gram(block, Z[rows], gamma=TEACHER_GAMMA) @ alphas[best], Z)
    guesses[rows] = held_out[best]
    return guesses


class Metric:
    """A linear map of X that keeps what other measurements explain, and damps the rest.

    Each column is scaled by a power of its relevance, the share of its variance that is explained.
    With Σ the covariance of what then remains, scaled to a mean variance of 1, multiplying by
    (I + Σ/2)^(−1/2) shrinks the directions in which that noise is strongest.
    """

    def __init__(self, X: np.ndarray, explained: np.ndarray, weights: np.ndarray):
        noise, variance = X - explained, weights @ X**2
        varies = variance > 0
        self.relevance = np.maximum(varies - weights @ noise**2 / np.where(varies, variance, 1), 0)
        self.scales = np.maximum(self.relevance, LEAST_RELEVANCE) ** RELEVANCE_POWER
        noise *= np.sqrt(weights)[:, None] * self.scales
        _, singular, self.axes = np.linalg.svd(noise, full_matrices=False)
        strengths = varies.sum() * singular**2 / (singular @ singular or 1)
        self.cuts = 1 - (1 + NOISE_DAMPING * strengths) ** -0.5

    def __call__(self, X: np.ndarray) -> np.ndarray:
        X = X * self.scales
        return X - (X @ self.axes.T * self.cuts) @ self.axes


class Lesson:
    """What a fold's training subjects give the students: targets to fit, and metrics to fit in."""

    def __init__(self, fold: Fold, learn_metric: bool):
        X = fold.standardised("main")[: fold.n]
        labels = fold.targets - 1 / fold.targets.shape[1]  # centred, for want of an intercept
        self.targets = {"labels": labels}
        clues = {"labels": LABEL_SCALE * labels / spread(labels)}
        if "privileged" in fold.cohort.views:
            P = fold.standardised("privileged")[: fold.n]
            taught = predict_held_out(P, labels, fold.weights)
            self.targets["teacher"] = taught * (spread(labels) / spread(taught))
            clues["privileged"] = np.c_[clues["labels"], P / spread(P)]
        self.metrics: dict[str, Callable] = {"plain": np.asarray}
        for name, Z in clues.items() if learn_metric else ():
            self.metrics[name] = Metric(X, predict_held_out(Z, X, fold.weights), fold.weights)
        self.spreads = {name: spread(metric(X)) for name, metric in self.metrics.items()}

    def place(self, X: np.ndarray, metric: str) -> np.ndarray:
        """Map standardised rows to where training subjects are about 1 apart in that metric."""
        return self.metrics[metric](X) / self.spreads[metric]


def held_out_scores(fold: Fold, learn_metric: bool, gammas: tuple, Cs: tuple) -> np.ndarray:
    """Return the test subjects' scores, of shape (metric, (gamma, C), subject, targets, class)."""
    lesson = Lesson(fold, learn_metric)
    targets, scores = np.hstack(list(lesson.targets.values())), []
    for metric in lesson.metrics:
        Z = lesson.place(fold.standardised("main"), metric)
        distances = squared_distances(Z, Z[: fold.n])
        for gamma in gammas:
            train, test = np.split(np.exp(-gamma * distances), [fold.n])
            scores += [test @ solve_dual(train, targets, C, fold.weights) for C in Cs]
    shape = len(lesson.metrics), -1, len(fold.test), len(lesson.targets), fold.targets.shape[1]
    return np.reshape(scores, shape)


def tune_students(scores: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each student's best (gamma, C) by position, and its weight in the blend.

    Students are judged against the labels, whatever they were taught.
    """
    root = np.sqrt(balanced_weights(codes))[:, None]
    labels = (root * (np.eye(scores.shape[-1])[codes] - 1 / scores.shape[-1])).ravel()
    outputs = (root * np.moveaxis(scores, 3, 1)).reshape(-1, scores.shape[1], len(labels))
    best = ((outputs - labels) ** 2).sum(axis=2).argmin(axis=1)
    chosen = outputs[np.arange(len(best)), best].T
    ridge = np.diag(np.sqrt(BLEND_RIDGE * (chosen**2).sum(axis=0)))  # like students share weight
    weights, _ = nnls(np.r_[chosen, ridge], np.r_[labels, np.zeros(len(best))])
    # Where nothing beats chance, the first student is plain KELM.
    return best, weights / weights.sum() if weights.any() else np.eye(len(best))[0]


class DistilledKELMClassifier(KernelClassifier):
    """RBF KELM that learns its targets and its metric from privileged columns.

    A teacher, KELM on the privileged columns, gives leave-one-out outputs S. Six students each
    minimise ‖f‖² + C Σ wᵢ‖tᵢ − f(xᵢ)‖², with t the labels or S, in one of three metrics: plain,
    learnt from the labels, or learnt from the privileged columns too (see `Metric`). Their scores
    are blended with the non-negative weights that best fit the labels of held-out subjects. Without
    `privileged`, the two students that need none remain. `fit` standardises and tunes by itself,
    learning teacher and metrics afresh in every tuning fold. Classes count equally.

    Parameters
    ----------
    learn_metric : bool
        False keeps to the plain metric: distillation alone.
    gammas, Cs : sequence of float
        Candidates for gamma, times the mean squared distance, and for C.
    cv, n_landmarks, random_state
        As in `EKMKELMPlusClassifier`.

    Attributes
    ----------
    students_ : DataFrame
        Each student's `metric`, `targets`, `gamma`, `C` and `weight`. The weights sum to 1.
    landmarks_ : ndarray of row numbers, or None for an exact fit

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, luck = rng.normal(size=(100, 10)), rng.normal(size=100)
    >>> severity = X.sum(axis=1)
    >>> model = DistilledKELMClassifier().fit(X, severity + 3 * luck > 0, privileged=severity)
    >>> model.students_.groupby("targets")["weight"].sum().idxmax()
    'teacher'
    >>> model.predict([[-1] * 10, [1] * 10]).tolist()
    [False, True]
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        learn_metric: bool = True,
        gammas: Sequence[float] = (0.1, 0.4, 1.6),
        Cs: Sequence[float] = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1000.0),
        cv: int = 5,
        n_landmarks: int | str | None = "auto",
        random_state: int | None = 0,
    ):
        self.learn_metric = learn_metric
        self.gammas = gammas
        self.Cs = Cs
        self.cv = cv
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, privileged: Any = None, groups: Any = None) -> Self:
        """Fit on X (N, d), labels y (N,) and optional `privileged` (N, p), all for one teacher.

        Subjects who share a value of `groups` (N,) stay together in the tuning folds, unless a
        class lies in one group.
        """
        grid = check_positive("gammas", self.gammas), check_positive("Cs", self.Cs)
        check_count("cv", self.cv, at_least=2)
        if self.learn_metric not in (True, False):
            raise ValueError(f"learn_metric must be True or False, not {self.learn_metric!r}.")
        data, codes = self._validate_training(X, y)
        self.landmarks_ = choose_landmarks(data, self.n_landmarks)
        require_room(len(data), self.landmarks_)
        views = {"main": data}
        if privileged is not None:
            views["privileged"] = check_privileged(self, privileged, X, len(data))
        # Working copies of each view, and for a metric up to 2000 rows of X at every teacher's C.
        copies = 8 * sum(view.nbytes for view in views.values())
        guesses = 5 * len(TEACHER_CS) * data[:2000].nbytes * self.learn_metric
        require_memory(copies + guesses, "Select fewer columns first.")
        fold = Fold.whole(Cohort.gather(data, views, {}, codes, None, groups))

        self.lesson_ = Lesson(fold, self.learn_metric)
        parts = fold.inner(self.cv, draw_seed(self.random_state))
        scores = np.concatenate([held_out_scores(p, self.learn_metric, *grid) for p in parts], 2)
        best, weights = tune_students(scores, np.concatenate([codes[p.test] for p in parts]))
        kinds = product(self.lesson_.metrics, self.lesson_.targets)
        self.students_ = pd.DataFrame(kinds, columns=["metric", "targets"])
        self.students_[["gamma", "C", "weight"]] = np.c_[np.array([*product(*grid)])[best], weights]
        self.standardiser_ = fold.standardiser("main")
        self.solutions_ = [self._solve(fold, *row) for row in self.students_[weights > 0].values]
        return self

    def _solve(
        self, fold: Fold, metric: str, targets: str, gamma: float, C: float, weight: float
    ) -> tuple[str, float, np.ndarray, np.ndarray]:
        Z, T = self.lesson_.place(fold.standardised("main"), metric), self.lesson_.targets[targets]
        kernels = [lambda i, j: gram(Z[i], Z[j], gamma=gamma)]
        alpha = solve_landmarks(kernels, weight * T, C, fold.weights, self.landmarks_)
        return metric, gamma, Z if self.landmarks_ is None else Z[self.landmarks_], alpha

    def _class_scores(self, X: np.ndarray) -> np.ndarray:
        X = self.standardiser_(X)
        scores = [
            gram(self.lesson_.place(X, metric), basis, gamma=gamma) @ alpha
            for metric, gamma, basis, alpha in self.solutions_
        ]
        return np.sum(scores, axis=0)
