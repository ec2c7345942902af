"""The models that benchmarks/defaults.py compares, and how one is run on one table.

gpbench is imported late, because a process decides first which checkout it runs.
"""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from default_scores import Bins, Forecast, Rows, score_classes, score_rows
from scipy import stats
from sklearn import gaussian_process as peer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

MOST_TREES = 2000
PATIENCE = 30
LEARNING_RATE = 0.03


class Training(NamedTuple):
    """What a model sees. Classes are integers, and any other target is a float."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    positive: bool  # whether the held-out targets are too, which only NGBoost is told
    truth: peer.kernels.Kernel | None

    @property
    def has_classes(self) -> bool:
        """Whether the target is a class."""
        return self.y.dtype.kind == "i"

    @property
    def validation(self) -> np.ndarray:
        """A mask of the fifth of the rows on which boosting stops early."""
        return np.random.default_rng(0).permutation(len(self.y)) % 5 == 0


class Case(NamedTuple):
    """A table, and the training and test rows of each of its splits."""

    name: str
    X: np.ndarray
    y: np.ndarray
    splits: list[tuple[np.ndarray, np.ndarray]]
    truth: peer.kernels.Kernel | None = None  # of simulated data, noise included


Model = Callable[[Training], Forecast | np.ndarray]


def defaults(data: Training) -> Forecast | np.ndarray:
    """Our estimators as they come."""
    from gpbench import GPClassifier, GPRegressor

    if data.has_classes:
        return GPClassifier().fit(data.X, data.y).predict_proba(data.X_test)
    return GPRegressor().fit(data.X, data.y).predict_distribution(data.X_test)


def release(data: Training) -> Forecast | np.ndarray:
    """Release 0.1.0's, whose predictions are normal."""
    from gpbench import GPRegressor

    if "predict_distribution" in dir(GPRegressor):
        sys.exit("--release must be a checkout of release 0.1.0, and this one is later.")
    if data.has_classes:
        return defaults(data)
    return stats.norm(*GPRegressor().fit(data.X, data.y).predict(data.X_test, return_std=True))


def _ngboost(data: Training, families: list[str], refit: bool) -> Forecast:
    from ngboost import NGBRegressor, distns

    def booster(family: str, trees: int) -> NGBRegressor:
        distribution = {"normal": distns.Normal, "lognormal": distns.LogNormal}[family]
        return NGBRegressor(
            distribution, n_estimators=trees, learning_rate=LEARNING_RATE, verbose=False, random_state=0
        )

    scale = data.y.std()
    y = data.y / scale
    held = data.validation
    stopped = {}
    for family in families:
        with redirect_stdout(StringIO()):
            stopped[family] = booster(family, MOST_TREES).fit(
                data.X[~held], y[~held], data.X[held], y[held], early_stopping_rounds=PATIENCE
            )

    def held_out_density(family: str) -> float:
        model = stopped[family]
        return model.pred_dist(data.X[held], model.best_val_loss_itr + 1).dist.logpdf(y[held]).mean()

    family = max(families, key=held_out_density)
    trees = stopped[family].best_val_loss_itr + 1
    model = booster(family, trees).fit(data.X, y) if refit else stopped[family]
    found = model.pred_dist(data.X_test, trees).params
    if family == "lognormal":
        return stats.lognorm(found["s"], scale=scale * found["scale"])
    return stats.norm(scale * found["loc"], scale * found["scale"])


def ngboost(data: Training) -> Forecast:
    """Normal or log-normal, with the family and the trees chosen on a fifth of the rows, then fitted to all."""
    return _ngboost(data, ["normal", "lognormal"] if data.positive else ["normal"], refit=True)


def ngboost_once(data: Training) -> Forecast:
    """One normal fit that stops early, which is the fair one to time."""
    return _ngboost(data, ["normal"], refit=False)


def catboost(data: Training) -> Forecast:
    """CatBoost with uncertainty, with the depth and the trees chosen on a fifth of the rows, then fitted to all."""
    from catboost import CatBoostRegressor

    def booster(depth: int, trees: int) -> CatBoostRegressor:
        return CatBoostRegressor(
            iterations=trees,
            depth=depth,
            learning_rate=LEARNING_RATE,
            loss_function="RMSEWithUncertainty",
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        )

    y = stats.zscore(data.y)
    held = data.validation
    stopped = {
        depth: booster(depth, MOST_TREES).fit(
            data.X[~held], y[~held], eval_set=(data.X[held], y[held]), early_stopping_rounds=PATIENCE
        )
        for depth in (3, 6)
    }
    depth = min(stopped, key=lambda depth: stopped[depth].best_score_["validation"]["RMSEWithUncertainty"])
    mean, variance = booster(depth, stopped[depth].tree_count_).fit(data.X, y).predict(data.X_test).T
    return stats.norm(data.y.mean() + data.y.std() * mean, data.y.std() * np.sqrt(variance))


def svc(data: Training) -> np.ndarray:
    """scikit-learn's, on standardised inputs, with Platt's probabilities."""
    model = make_pipeline(StandardScaler(), SVC(probability=True, random_state=0))
    return model.fit(data.X, data.y).predict_proba(data.X_test)


def scikit_learn(data: Training) -> Forecast | np.ndarray:
    """Its GP on standardised inputs, with one length-scale for each."""
    kernel = peer.kernels.ConstantKernel() * peer.kernels.RBF(np.ones(data.X.shape[1]))
    if data.has_classes:
        classifier = make_pipeline(StandardScaler(), peer.GaussianProcessClassifier(kernel))
        return classifier.fit(data.X, data.y).predict_proba(data.X_test)
    regressor = peer.GaussianProcessRegressor(kernel + peer.kernels.WhiteKernel(0.1), normalize_y=True)
    model = make_pipeline(StandardScaler(), regressor).fit(data.X, data.y)
    return stats.norm(*model.predict(data.X_test, return_std=True))


def true_model(data: Training) -> Forecast:
    """The GP that the data were drawn from."""
    model = peer.GaussianProcessRegressor(data.truth, optimizer=None).fit(data.X, data.y)
    return stats.norm(*model.predict(data.X_test, return_std=True))


MODELS: dict[str, Model] = {
    "gpbench": defaults,
    "release": release,
    "ngboost": ngboost,
    "ngboost-once": ngboost_once,
    "catboost": catboost,
    "svc": svc,
    "scikit-learn": scikit_learn,
    "truth": true_model,
}


def use_checkout(folder: Path) -> None:
    """Make this process import gpbench from the folder."""
    sys.path.insert(0, str(folder))


def run(model: str, case: Case, file: Path) -> None:
    """Store each held-out row's scores, and each split's CPU seconds on one thread for fitting and predicting."""
    parts: list[Rows] = []
    with threadpool_limits(1):
        for train, test in case.splits:
            data = Training(case.X[train], case.y[train], case.X[test], case.y.min() > 0, case.truth)
            started = time.process_time()
            predicted = MODELS[model](data)
            if isinstance(predicted, np.ndarray):
                seconds = time.process_time() - started
                rows = score_classes(predicted, case.y[test])
            else:
                predicted.std()  # a distribution may put off its work until it is asked
                seconds = time.process_time() - started
                rows = score_rows(predicted, case.y[test], Bins.of(case.y))
            parts.append(rows | {"seconds": np.array([seconds])})
    unfinished = file.with_suffix(".part.npz")
    np.savez(unfinished, **{key: np.concatenate([part[key] for part in parts]) for key in parts[0]})
    unfinished.replace(file)
