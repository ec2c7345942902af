"""Evidence, whole fits and prediction beside scikit-learn, GPy and GPyTorch, in float64 on all cores.

Name sections to run only those: python benchmarks/library.py gradients fits sparse prediction defaults
"""

import sys

import numpy as np
from timing import alone, best, row, spell


def synthetic(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    return X, np.sin(X[:, 0]) + X[:, -1] + 0.3 * rng.standard_normal(rows)


def ours_gradient(rows, columns, kind):
    from gpbench.core.inference.exact import exact
    from gpbench.core.likelihoods import Gaussian
    from gpbench.kernels import Matern, SquaredExponential

    (X, y), scales = synthetic(rows, columns), [np.sqrt(columns)] * columns
    se, matern = SquaredExponential(scales, 1.0), Matern(2.5, scales, 1.0)
    kernel = {"SE": se, "Matérn": matern, "SE + Matérn": se + matern}[kind]
    return best(lambda: exact(kernel, Gaussian(0.1), X, y).evidence_gradient(), 3 if rows > 1000 else 30)[0]


def sklearn_gradient(rows, columns, kind):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel

    scales = [np.sqrt(columns)] * columns
    se, matern = 1.0 * RBF(scales), 1.0 * Matern(scales, nu=2.5)
    kernel = {"SE": se, "Matérn": matern, "SE + Matérn": se + matern}[kind] + WhiteKernel(0.1)
    model = GaussianProcessRegressor(kernel, optimizer=None).fit(*synthetic(rows, columns))
    return best(lambda: model.log_marginal_likelihood(kernel.theta, eval_gradient=True), 1 if rows > 1000 else 4)[0]


def gpy_gradient(rows, columns, kind):
    import GPy

    se, matern = (k(columns, 1.0, [np.sqrt(columns)] * columns, ARD=True) for k in (GPy.kern.RBF, GPy.kern.Matern52))
    X, y = synthetic(rows, columns)
    kernel = {"SE": se, "Matérn": matern}.get(kind) or se + matern
    model = GPy.models.GPRegression(X, y[:, None], kernel, noise_var=0.1)
    return best(lambda: model._objective_grads(model.optimizer_array + 1e-6), 1 if rows > 1000 else 4)[0]


def gpytorch_gradient(rows, columns, kind, inducing=0):
    import gpytorch
    import torch
    from gpytorch import kernels

    X, y = map(torch.tensor, synthetic(rows, columns))
    likelihood = gpytorch.likelihoods.GaussianLikelihood().initialize(noise=0.1)
    parts = (kernels.RBFKernel(ard_num_dims=columns), kernels.MaternKernel(ard_num_dims=columns))
    se, matern = (kernels.ScaleKernel(part.initialize(lengthscale=columns**0.5)) for part in parts)

    class Model(gpytorch.models.ExactGP):
        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))

    model = Model(X, y, likelihood)
    kernel = {"SE": se, "Matérn": matern, "SE + Matérn": se + matern}[kind]
    model.kernel = kernels.InducingPointKernel(kernel, X[:inducing].clone(), likelihood) if inducing else kernel
    objective = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, model.double())
    with (
        gpytorch.settings.fast_computations(False, bool(inducing), bool(inducing)),
        gpytorch.settings.max_cholesky_size(10**4),
    ):
        return best(lambda: objective(model(X), y).backward(), 2 if rows > 1000 else 5)[0]


def lapack_floor(rows):
    from scipy.linalg import lapack

    copies = [np.asfortranarray(np.eye(rows) + 0.5) for _ in range(3)]
    return best(lambda: lapack.dpotri(lapack.dpotrf(copies.pop(), lower=1, overwrite_a=1)[0], lower=1, overwrite_c=1))[
        0
    ]


def gradients():
    peers = {"scikit-learn": sklearn_gradient, "GPy": gpy_gradient, "GPyTorch": gpytorch_gradient}
    for case in [
        (800, 8, "SE"),
        (4000, 8, "SE"),
        (800, 8, "Matérn"),
        (800, 8, "SE + Matérn"),
        (800, 100, "SE"),
        (50, 8, "SE"),
    ]:
        ours = alone(ours_gradient, *case)[0]
        note = (
            f"{ours / alone(lapack_floor, case[0])[0]:.2f}× potrf + potri"
            if case[1:] == (8, "SE") and case[0] > 50
            else ""
        )
        row(
            "evidence + gradient, {:,} × {}, {}".format(*case),
            ours,
            {k: alone(f, *case)[0] for k, f in peers.items()},
            note,
        )


def thesis_data(name):
    from scipy.stats import zscore
    from sklearn.model_selection import train_test_split

    from gpbench import datasets
    from gpbench.experiments.thesis.breast_cancer import Split

    if name == "breast-cancer":
        return Split().data()[::2]
    return train_test_split(*map(zscore, datasets.arrays(datasets.load(name))), train_size=800, random_state=42)[::2]


def whole_fit(library, model):
    """Seconds and log evidence. Each library starts from its own defaults."""
    X, y = thesis_data("concrete" if model == "regression" else "breast-cancer")
    if library == "gpbench":
        import scipy.optimize  # noqa: F401

        from gpbench import GPClassifier, GPRegressor

        link = "probit" if model == "ep" else "logit"
        ours = GPRegressor("se(ard=true)", mean="zero") if model == "regression" else GPClassifier("se", model, link)
        return best(lambda: ours.fit(X, y).log_evidence_)
    if library == "scikit-learn":
        from sklearn import gaussian_process as gp

        kernel = 1.0 * gp.kernels.RBF(np.ones(8)) + gp.kernels.WhiteKernel()
        theirs = (
            gp.GaussianProcessRegressor(kernel)
            if model == "regression"
            else gp.GaussianProcessClassifier(1.0 * gp.kernels.RBF())
        )
        return best(lambda: theirs.fit(X, y).log_marginal_likelihood_value_, 1 if model == "regression" else 3)
    import GPy

    def fit():
        if model == "regression":
            theirs = GPy.models.GPRegression(X, y[:, None], GPy.kern.RBF(8, ARD=True))
        else:
            nested = GPy.inference.latent_function_inference.EP(ep_mode="nested")
            theirs = GPy.core.GP(X, y[:, None], GPy.kern.RBF(30), GPy.likelihoods.Bernoulli(), inference_method=nested)
        theirs.optimize()
        return float(np.squeeze(theirs.log_likelihood()))

    return best(fit, 1)


def fits():
    for work, model, peers in [
        ("whole fit, Concrete, one ℓ per input", "regression", ["GPy", "scikit-learn"]),
        ("whole EP fit, Breast Cancer", "ep", ["GPy"]),
        ("whole logit Laplace fit, Breast Cancer", "laplace", ["scikit-learn"]),
    ]:
        (ours, evidence), found = (
            alone(whole_fit, "gpbench", model)[0],
            {peer: alone(whole_fit, peer, model)[0] for peer in peers},
        )
        note = f"log evidence {evidence:.3f}; peer's {max(value for _, value in found.values()):.3f}"
        row(work, ours, {peer: seconds for peer, (seconds, _) in found.items()}, note)


def ours_sparse(rows):
    from gpbench.core.likelihoods import Gaussian
    from gpbench.core.variational.inducing import Inducing
    from gpbench.core.variational.sparse import vfe
    from gpbench.kernels import SquaredExponential

    (X, y), kernel = synthetic(rows, 8), SquaredExponential([8**0.5] * 8, 1.0)
    return best(
        lambda: vfe(Inducing(kernel, X[:256], np.ones(8)), Gaussian(0.1), X, y).evidence_gradient(),
        2 if rows > 1e5 else 5,
    )[0]


def sparse():
    (ours, memory), (theirs, their_memory) = (
        alone(ours_sparse, 100_000),
        alone(gpytorch_gradient, 100_000, 8, "SE", 256),
    )
    row(
        "VFE bound + gradient, 100,000 × 8, M = 256",
        ours,
        {"GPyTorch": theirs},
        f"{memory:.0f} MB; peer's {their_memory:,.0f}",
    )
    large, memory = alone(ours_sparse, 1_000_000)
    print(
        f"| the same, 1,000,000 rows | {spell(large)} | | | {large / ours:.1f}× the time at 100,000; {memory:.0f} MB |"
    )


def predicting(library, rows, count, with_sd):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    from gpbench import GPRegressor

    ours = GPRegressor("se(3, 1)", 0.1, optimize=False)
    model = ours if library == "gpbench" else GaussianProcessRegressor(kernels.RBF(3.0), alpha=0.1, optimizer=None)
    model, X = model.fit(*synthetic(rows, 8)), synthetic(count, 8)[0]
    return best(lambda: model.predict(X, return_std=with_sd), 5)[0]


def prediction():
    for case in [(800, 20_000, False), (800, 20_000, True), (50, 50, True)]:
        work = f"predict {case[1]:,} rows from {case[0]}{', with sd' * case[2]}"
        row(work, alone(predicting, "gpbench", *case)[0], {"scikit-learn": alone(predicting, "scikit-learn", *case)[0]})


def fit_and_predict(model, rows, classes):
    """Seconds to fit, and to predict 10,000 rows with their uncertainty."""
    X, y = synthetic(rows + 10_000, 6)
    y += np.abs(X[:, 1] * X[:, 2])
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    fitting = best(lambda: model.fit(X[:rows], y[:rows]), 2 if rows <= 100 else 1)[0]
    predicting = best(lambda: model.predict_proba(X[rows:]) if classes else model.predict(X[rows:], True), 1)[0]
    return f"{spell(fitting)} + {spell(predicting)}"


def defaults():
    """Every estimator as it comes, on 100, 1,000 and 10,000 rows; and scikit-learn's GPs with one ℓ per input."""
    from sklearn import gaussian_process as peer
    from sklearn import linear_model

    import gpbench as gp

    kernel = 1.0 * peer.kernels.RBF(np.ones(6))
    for model, classes in [
        (gp.GPRegressor(), 0),
        (peer.GaussianProcessRegressor(kernel + peer.kernels.WhiteKernel(), normalize_y=True), 0),
        *((each, count) for count in (2, 3) for each in (gp.GPClassifier(), peer.GaussianProcessClassifier(kernel))),
        *((kind(), 0) for kind in (gp.DecoupledGPRegressor, gp.DeepGPRegressor, gp.ImplicitProcessRegressor)),
        (gp.FixedMeanRegressor(linear_model.Ridge()), 0),
        (gp.BayesianLinearRegression(), 0),
        (gp.BayesianLogisticRegression(), 2),
    ]:
        sizes = (100, 1000) if type(model).__module__.startswith("sklearn") else (100, 1000, 10_000)
        cells = [alone(fit_and_predict, model, rows, classes)[0] for rows in sizes]
        print(f"| {type(model).__name__}{f', {classes} classes' * bool(classes)} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    for section in (gradients, fits, sparse, prediction, defaults):
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            section()
