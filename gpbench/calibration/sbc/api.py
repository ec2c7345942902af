"""SBC from Python."""

from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from gpbench.calibration.sbc.diagnosis import Calibration
from gpbench.calibration.sbc.functions import Function
from gpbench.calibration.sbc.methods import find_method, is_batched
from gpbench.calibration.sbc.model import GenerativeModel, choose_kernel, choose_likelihood
from gpbench.calibration.sbc.problem import Problem, grid
from gpbench.calibration.sbc.runs import run_methods
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Likelihood
from gpbench.core.numerics.linalg import Array, as_rows
from gpbench.core.parameters import check_count
from gpbench.errors import InputError
from gpbench.workers import Workers


def calibrate(
    method: str | Function,
    *,
    noise_variance: float | None = None,
    link: str | None = None,
    classes: int = 3,
    kernel: Kernel | str | None = None,
    X: ArrayLike | None = None,
    X_test: ArrayLike | None = None,
    replications: int = 1000,
    draws: int = 50,
    log_likelihood: bool | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    jobs: int | None = 1,
    scheduler: str | None = None,
    checkpoints: str | Path | None = None,
    likelihood: Likelihood | str | None = None,
) -> Calibration:
    """Test whether a method's posterior is right, by simulation-based calibration.

    Each replication draws latent values from a GP, simulates data from them, runs the method, and ranks the true
    latent values among draws from its posterior. Right inference gives uniform ranks. Say how the data arise with
    `noise_variance`, `link` or `likelihood`. The default design is the thesis's.

    Parameters
    ----------
    method : str or callable
        "exact", "vfe", "fitc", "laplace", "ep", "softmax", "ess" (elliptical slice sampling), or any other name in
        the table of inference methods, such as "vecchia". Or your own function, as itself or as
        "package.module:function". It is called as `method(X, y, X_test, prior, rng)`, where `prior` is the
        `GenerativeModel`, whose hyperparameters it must use, and `rng` is a NumPy generator. It returns the latent
        posterior at `X_test` as `(mean, covariance)`, as `(mean, variance)`, or as an array with one independent draw
        in each row. A call that raises, or returns NaN, counts as a failed fit.
    noise_variance : float, optional
        Alone, it means regression with Gaussian noise. It also sets the noise of `likelihood="student"`.
    link : {"probit", "logit", "softmax"}, optional
        For classification. It means the same as the `likelihood` of that name.
    classes : int, default 3
        The number of classes, when the softmax is given by name.
    kernel : Kernel or str, default "se"
        A kernel, or an expression such as "matern32 + periodic(period=2)". Unset hyperparameters are 1.
    X : array of shape (n, d), default 25 points on [-2, 2]
        The training inputs.
    X_test : array of shape (m, d), default the origin
        Where the latent value is ranked. Each row is tested alone, with Bonferroni's correction.
    replications : int, default 1000
        The number of simulated data sets.
    draws : int, default 50
        Posterior draws, so that ranks lie in 0..draws.
    log_likelihood : bool, optional
        Whether to rank the data's log-likelihood too, which catches a method that ignores its data. By default it is
        ranked for methods that take one data set at a time: your own, "vecchia" and "svgp".
    alpha : float, default 0.05
        The chance of flagging a right method.
    seed : int, default 0
        The same seed gives the same data to every method, and the same ranks for any `jobs`.
    jobs : int or None, default 1
        Processes. None means one for each core.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    checkpoints : path, optional
        A folder for finished work, from which the same call resumes. It serves the batched methods and
        "package.module:function", with gpbench's own kernels and likelihoods.
    likelihood : str or Likelihood, optional
        A name in the table of likelihoods, such as "poisson" or "student", or an object, such as
        `StudentT(0.1, 3)` from `gpbench.core.likelihoods`. A noise variance that is left unset is 0.1.

    Returns
    -------
    Calibration
        With `verdict`, `calibrated`, `p_value`, `coverage_95`, `failures`, `ranks` and `figure()`.

    Examples
    --------
    >>> from gpbench.sbc import calibrate
    >>> calibrate("ep", likelihood="poisson", kernel="matern32").finding
    'calibrated'
    >>> def ignores_the_data(X, y, X_test, prior, rng):
    ...     return [0.0] * len(X_test), prior.kernel(X_test)
    >>> calibrate(ignores_the_data, noise_variance=0.1, replications=200).finding
    'wrong joint posterior'
    """
    check_count("replications", replications, 2, 10**8)
    check_count("draws", draws, 1, 1000)
    check_count("classes", classes, 2, 10)
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha!r}.")
    X, X_test = _design(X, X_test)
    model = GenerativeModel(
        choose_kernel("se" if kernel is None else kernel, X),
        choose_likelihood(likelihood, noise_variance, link, classes),
    )
    if log_likelihood is None:
        log_likelihood = not is_batched(method)
    problem = Problem(model, X, X_test, draws, log_likelihood, seed)
    workers = Workers(jobs, scheduler, None if checkpoints is None else Path(checkpoints))
    (result,) = run_methods(problem, [find_method(method)], replications, workers, alpha)
    return result


class Options(TypedDict, total=False):
    """The arguments that `assert_calibrated` passes on to `calibrate`."""

    noise_variance: float | None
    link: str | None
    classes: int
    kernel: Kernel | str | None
    X: ArrayLike | None
    X_test: ArrayLike | None
    replications: int
    draws: int
    log_likelihood: bool | None
    seed: int
    jobs: int | None
    scheduler: str | None
    checkpoints: str | Path | None
    likelihood: Likelihood | str | None


def assert_calibrated(method: str | Function, *, alpha: float = 0.001, **options: Unpack[Options]) -> Calibration:
    """Run `calibrate` inside a test, and fail with the verdict unless the method passes.

    Parameters
    ----------
    method : str or callable
        As in `calibrate`.
    alpha : float, default 0.001
        The chance that a right method fails by luck: by default, one seed in 1,000.
    **options
        Any of `calibrate`'s other arguments.

    Returns
    -------
    Calibration
        The result of a method that passed.

    Raises
    ------
    AssertionError
        If the ranks aren't uniform, if failed fits leave that open, or if the log-likelihood couldn't be ranked.

    Examples
    --------
    >>> from gpbench.sbc import assert_calibrated
    >>> result = assert_calibrated("exact", noise_variance=0.1)
    """
    __tracebackhide__ = True  # pytest then points at the caller
    result = calibrate(method, alpha=alpha, **options)
    if not result.calibrated:
        raise AssertionError(repr(result))
    if result.log_likelihood_skipped:
        raise AssertionError(
            "Variances alone can't show that a method uses the data. Return a covariance or joint draws, "
            "or pass log_likelihood=False."
        )
    return result


def _design(X: ArrayLike | None, X_test: ArrayLike | None) -> tuple[Array, Array]:
    """The training and test inputs as checked rows."""
    training = grid(2, 25) if X is None else as_rows(X)
    test = np.zeros((1, training.shape[1])) if X_test is None else as_rows(X_test)
    usable = all(rows.size and np.isfinite(rows).all() for rows in (training, test))
    if not usable or training.shape[1] != test.shape[1]:
        raise InputError("X and X_test need the same columns, at least one row each, and finite values.")
    return training, test
