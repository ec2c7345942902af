"""Laplace, EP and Bayesian logistic regression on the Wisconsin breast cancer data. Malignant is the positive class.

At the thesis's ℓ = 1, most test rows are far from every training row, so the GPs' probabilities crowd round one half.
Maximising the evidence, our addition, mends that. Once EP's listing is corrected, the two GPs are equally accurate.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from gpbench import plots, scores
from gpbench.core.fitting.objective import WarmStarted
from gpbench.core.fitting.search import tune
from gpbench.core.inference.ep import ep
from gpbench.core.inference.laplace import laplace
from gpbench.core.inference.linear import bayesian_logistic
from gpbench.core.kernels import Kernel, SquaredExponential
from gpbench.core.likelihoods import Logit, Probit
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Result, scale
from gpbench.experiments.thesis.sources import BreastCancerSplit, Rows
from gpbench.thesis import listings
from gpbench.thesis.reported import reported
from gpbench.workers import Workers

FIGURES = {"laplace": "fig15-laplace", "ep": "fig16-ep", "logistic": "fig17-logistic"}
HALVES = 20  # random halves of the training rows, on which the two GPs' costs are compared


class Settings(BreastCancerSplit):
    """The split, and the kernel that the thesis sets by hand."""

    lengthscale: float = scale(1.0, "The untuned kernel's ℓ.")
    variance: float = scale(1.0, "The untuned kernel's variance.")


class Prediction(NamedTuple):
    """Each test row's probability of malignancy, and the decision.

    The decision is kept apart, because a probability can round to exactly one half where the latent mean has a sign.
    """

    probability: Array
    malignant: Array

    def score(self, y: Array) -> dict[str, float]:
        """Accuracy, AUC and log loss against the labels y."""
        return scores.classification(y, np.column_stack([1 - self.probability, self.probability]), self.malignant)

    def roc(self, y: Array) -> dict[str, Array]:
        """The corners of the ROC curve against the labels y."""
        false_rate, true_rate, _ = roc_curve(y, self.probability)
        return {"false_positive_rate": false_rate, "true_positive_rate": true_rate}


def run(settings: Settings, workers: Workers) -> Result:
    """Draw figures 15 to 17, and at the thesis's setting replay its listings too."""
    rows = settings.rows()
    given = SquaredExponential(settings.lengthscale, settings.variance)
    predictions, models = _fit_gps(given, rows)

    logistic = bayesian_logistic(Logit(), rows.X, rows.y, 1.0)
    mean, variance = logistic.predict(rows.X_test)
    moderated = mean / np.sqrt(1 + np.pi * variance / 8)  # section 4.2
    predictions["logistic"] = Prediction(special.expit(moderated), mean >= 0)
    models["logistic"] = predictions["logistic"].score(rows.y_test) | {"log_evidence": logistic.log_evidence}

    comparisons = _comparisons(rows.y_test, predictions, np.sqrt(variance))
    comparisons["factorisations"] = _extra_factorisations(given, rows, np.random.default_rng(settings.seed))
    figures = {name: _figure(rows.y_test, _with_tuned(key, predictions)) for key, name in FIGURES.items()}
    metrics: dict[str, object] = {"models": models, "comparisons": comparisons}
    metrics["plotted"] = {"roc": {key: prediction.roc(rows.y_test) for key, prediction in predictions.items()}}
    if settings.as_in_thesis:
        printed = _as_printed(rows)
        metrics["as_printed"] = {key: prediction.score(rows.y_test) for key, prediction in printed.items()}
        metrics["reported"] = reported("breast-cancer")
        for key, name in FIGURES.items():
            title = "Logistic point estimate" if key == "logistic" else plots.name(key)
            figures[f"{name}-as-printed"] = _figure(rows.y_test, {f"{title}, as printed": printed[key]})
    return Result(metrics, figures)


def _probit(mean: Array, variance: Array) -> Prediction:
    return Prediction(Probit().probabilities(mean, variance)[:, 1], mean >= 0)


def _fit_gps(given: SquaredExponential, rows: Rows) -> tuple[dict[str, Prediction], dict[str, dict[str, float]]]:
    """The predictions and metrics of Laplace and EP, each with the given kernel and with a tuned one."""
    predictions = {}
    models = {}
    for name, infer in (("laplace", laplace), ("ep", ep)):
        tuned = tune(WarmStarted(infer), SquaredExponential(), Probit(), rows.X, rows.y).kernel
        for key, kernel in ((name, given), (f"{name}_tuned", tuned)):
            posterior = infer(kernel, Probit(), rows.X, rows.y)
            predictions[key] = _probit(*posterior.predict(rows.X_test))
            models[key] = {
                **predictions[key].score(rows.y_test),
                "log_evidence": posterior.log_evidence,
                "lengthscale": float(kernel.lengthscale),
                "variance": kernel.variance,
            }
    return predictions, models


def _as_printed(rows: Rows) -> dict[str, Prediction]:
    K = listings.se(rows.X, rows.X)
    cross = listings.se(rows.X, rows.X_test)
    point_estimate = LogisticRegression(max_iter=1000).fit(rows.X, rows.y).predict_proba(rows.X_test)[:, 1]
    return {
        "laplace": _probit(*listings.laplace(K, rows.y, cross)),
        "ep": _probit(*listings.ep(K, rows.y, cross)),
        "logistic": Prediction(point_estimate, point_estimate >= 0.5),
    }


def _with_tuned(key: str, predictions: dict[str, Prediction]) -> dict[str, Prediction]:
    """One model's prediction, and its tuned version's if it has one, by title."""
    titled = {plots.name(key): predictions[key]}
    if f"{key}_tuned" in predictions:
        titled[f"{plots.name(key)}, tuned (our addition)"] = predictions[f"{key}_tuned"]
    return titled


def _figure(y: Array, predictions: dict[str, Prediction]) -> Figure:
    bins = np.linspace(0, 1, 26)
    figure, axes = plots.panels(len(predictions), 2, size=(4, 2.8))
    for (roc, histogram), (title, prediction) in zip(axes.reshape(-1, 2), predictions.items()):
        score = prediction.score(y)
        rates = prediction.roc(y)
        roc.plot(rates["false_positive_rate"], rates["true_positive_rate"])
        plots.guide(roc, [0, 1], [0, 1], "chance")
        roc.set(title=f"{title}: AUC {score['auc']:.3f}", xlabel="false positive rate", ylabel="true positive rate")

        benign = prediction.probability[y == 0]
        malignant = prediction.probability[y == 1]
        histogram.hist(benign, bins, color=plots.BLUE, alpha=0.5, label="benign")
        histogram.hist(malignant, bins, histtype="step", color=plots.ORANGE, linewidth=1.5, label="malignant")
        histogram.set(title=f"Accuracy {score['accuracy']:.1%}", xlabel="predicted p(malignant)", ylabel="test rows")
    return plots.legend(figure)


def _comparisons(y: Array, predictions: dict[str, Prediction], logistic_sd: Array) -> dict[str, Mapping[str, float]]:
    p = {key: prediction.probability for key, prediction in predictions.items()}
    correct = {key: prediction.malignant == y for key, prediction in predictions.items()}
    return {
        "accuracy_gap": scores.paired_shares(correct["laplace"], correct["ep"]),
        "auc_gap": scores.bootstrap(_auc_lead, y, p["logistic"], p["laplace"], p["ep"]),
        "auc_gap_tuned": scores.bootstrap(_auc_lead, y, p["logistic"], p["laplace_tuned"], p["ep_tuned"]),
        "logistic_sd_ratio": scores.bootstrap(_decile_ratio, logistic_sd),
    }


def _auc_lead(y: Array, probability: Array, *rivals: Array) -> Array:
    return scores.auc(y, probability) - np.max([scores.auc(y, rival) for rival in rivals], axis=0)


def _decile_ratio(values: Array) -> Array:
    low, high = np.quantile(values, [0.1, 0.9], axis=-1)
    return high / low


def _extra_factorisations(kernel: Kernel, rows: Rows, rng: np.random.Generator) -> Mapping[str, float]:
    """How many more factorisations EP needs than Laplace. Unlike a time, the count is the same on every machine."""
    extra = []
    for _ in range(HALVES):
        half = rng.permutation(len(rows.y))[::2]
        by_ep = ep(kernel, Probit(), rows.X[half], rows.y[half])
        by_laplace = laplace(kernel, Probit(), rows.X[half], rows.y[half])
        extra.append(by_ep.convergence.factorisations - by_laplace.convergence.factorisations)
    return scores.mean_interval(np.array(extra))
