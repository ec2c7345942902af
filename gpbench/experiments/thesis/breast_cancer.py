"""Laplace, EP and Bayesian logistic regression on the Wisconsin breast cancer data. Malignant is the positive class.

At the thesis's ℓ = 1, most test rows are far from every training row, so the GPs' probabilities crowd round one half.
Maximising the evidence, our addition, mends that. Once EP's listing is corrected, the two GPs are equally accurate.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from sklearn.model_selection import train_test_split

from gpbench import datasets, plots, scores
from gpbench.core.fitting.tuning import tune
from gpbench.core.inference.ep import ep
from gpbench.core.inference.laplace import laplace
from gpbench.core.inference.linear import bayesian_logistic
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Logit, Probit
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option, scale, seed_option
from gpbench.experiments.thesis.sources import SOURCE, Source, thesis_table
from gpbench.thesis import listings
from gpbench.thesis.reported import reported
from gpbench.workers import Workers

Prediction = tuple[Array, Array]  # the probability of malignancy, and the decision


class Split(Parameters):
    SMOKE = {"train_size": 60}
    FREE = {"source"}

    seed: int = seed_option(42)
    source: Source = SOURCE
    train_size: int = option(400, "Training rows, of 569.", 20, 500)

    def data(self) -> list[Array]:
        """X, X_test, y, y_test, standardised over all rows as in the thesis."""
        X, diagnosis = datasets.arrays(thesis_table("breast-cancer", self.source))
        y = (diagnosis == "M").astype(int)
        return train_test_split(stats.zscore(X), y, train_size=self.train_size, stratify=y, random_state=self.seed)


class Settings(Split):
    lengthscale: float = scale(1.0, "The untuned kernel's ℓ.")
    variance: float = scale(1.0, "The untuned kernel's variance.")


def _probit(mean: Array, variance: Array) -> Prediction:
    # The sign decides, because a probability can round to exactly one half.
    return Probit().probabilities(mean, variance)[:, 1], mean >= 0


def _score(y: Array, prediction: Prediction) -> dict[str, Any]:
    return scores.classification(y, np.column_stack([1 - prediction[0], prediction[0]]), prediction[1])


def run(settings: Settings, workers: Workers) -> Result:
    X, X_test, y, y_test = settings.data()
    given, predictions, models = SquaredExponential(settings.lengthscale, settings.variance), {}, {}
    for name, infer in {"laplace": laplace, "ep": ep}.items():
        kernels: Any = {name: given, f"{name}_tuned": tune(infer, SquaredExponential(), Probit(), X, y).kernel}
        for key, kernel in kernels.items():
            posterior = infer(kernel, Probit(), X, y)
            predictions[key] = _probit(*posterior.predict(X_test))
            models[key] = _score(y_test, predictions[key]) | {"log_evidence": posterior.log_evidence}
            models[key] |= {"lengthscale": kernel.lengthscale, "variance": kernel.variance}
    logistic = bayesian_logistic(Logit(), X, y, 1.0)
    mean, variance = logistic.predict(X_test)
    predictions["logistic"] = special.expit(mean / np.sqrt(1 + np.pi * variance / 8)), mean >= 0  # section 4.2
    models["logistic"] = _score(y_test, predictions["logistic"]) | {"log_evidence": logistic.log_evidence}

    names, figures = {"laplace": "fig15-laplace", "ep": "fig16-ep", "logistic": "fig17-logistic"}, {}
    for key, name in names.items():
        rows = {plots.name(key): predictions[key]}
        if tuned := predictions.get(f"{key}_tuned"):
            rows[f"{plots.name(key)}, tuned (our addition)"] = tuned
        figures[name] = _figure(y_test, rows)
    comparisons = _comparisons(y_test, predictions, np.sqrt(variance))
    comparisons["factorisations"] = _extra_factorisations(given, X, y, np.random.default_rng(settings.seed))
    metrics = {"models": models, "comparisons": comparisons}
    if settings.as_in_thesis:
        K, cross = listings.se(X, X), listings.se(X, X_test)
        point = LogisticRegression(max_iter=1000).fit(X, y).predict_proba(X_test)[:, 1]
        printed = {"laplace": _probit(*listings.laplace(K, y, cross)), "ep": _probit(*listings.ep(K, y, cross))}
        printed["logistic"] = point, point >= 0.5
        metrics["as_printed"] = {key: _score(y_test, prediction) for key, prediction in printed.items()}
        metrics["reported"] = reported("breast-cancer")
        for key, name in names.items():
            title = "Logistic point estimate" if key == "logistic" else plots.name(key)
            figures[f"{name}-as-printed"] = _figure(y_test, {f"{title}, as printed": printed[key]})
    return Result(metrics, figures)


def _figure(y: Array, predictions: dict[str, Prediction]) -> Figure:
    figure, axes = plots.panels(len(predictions), 2, size=(4, 2.8))
    for (curve, spread), (title, prediction) in zip(axes.reshape(-1, 2), predictions.items()):
        summary, bins = _score(y, prediction), np.linspace(0, 1, 26)
        curve.plot(*roc_curve(y, prediction[0])[:2])
        plots.guide(curve, [0, 1], [0, 1], "chance")
        curve.set(title=f"{title}: AUC {summary['auc']:.3f}", xlabel="false positive rate", ylabel="true positive rate")
        spread.hist(prediction[0][y == 0], bins, color=plots.BLUE, alpha=0.5, label="benign")
        spread.hist(prediction[0][y == 1], bins, histtype="step", color=plots.ORANGE, linewidth=1.5, label="malignant")
        spread.set(title=f"Accuracy {summary['accuracy']:.1%}", xlabel="predicted p(malignant)", ylabel="test rows")
    return plots.legend(figure)


def _comparisons(y: Array, predictions: dict[str, Prediction], logistic_sd: Array) -> dict[str, Any]:
    def lead(positive: Array, logistic: Array, *others: Array) -> Array:
        return scores.auc(positive, logistic) - np.max([scores.auc(positive, other) for other in others], axis=0)

    def auc_gap(*keys: str) -> dict[str, float]:
        return scores.bootstrap(lead, y, *(predictions[key][0] for key in ("logistic", *keys)))

    return {
        "accuracy_gap": scores.paired_shares(predictions["laplace"][1] == y, predictions["ep"][1] == y),
        "auc_gap": auc_gap("laplace", "ep"),
        "auc_gap_tuned": auc_gap("laplace_tuned", "ep_tuned"),
        "logistic_sd_ratio": scores.bootstrap(lambda sd: np.divide(*np.quantile(sd, [0.9, 0.1], axis=-1)), logistic_sd),
    }


def _extra_factorisations(kernel: SquaredExponential, X: Array, y: Array, rng: np.random.Generator) -> dict[str, float]:
    halves = [rng.permutation(len(y))[::2] for _ in range(20)]
    counts = [
        [f(kernel, Probit(), X[rows], y[rows]).convergence.factorisations for rows in halves] for f in (ep, laplace)
    ]
    return scores.mean_interval(np.subtract(counts[0], counts[1]))
