"""One SBC replication on one core, beside GPy's EP and scikit-learn's Laplace; and two cores against one."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits
from timing import best, row, spell

from gpbench.calibration.sbc.methods import METHODS
from gpbench.calibration.sbc.problem import grid
from gpbench.core.inference import ep, laplace
from gpbench.examples import with_gpy, with_sklearn
from gpbench.kernels import SquaredExponential
from gpbench.sbc import calibrate

SETTINGS = {
    "the thesis's": {},
    "range 30": {"X": grid(30, 25)},
    "100 points": {"X": grid(2, 100)},
    "2-D inputs": {"X": grid(2, 25, 2)},
    "prior variance 100": {"kernel": SquaredExponential(1.0, 100.0)},
    "log-likelihood too": {"log_likelihood": True},
}


def moment_error(name, problem):
    """The largest gap from the dense solver, converged a million times more tightly."""
    module, y = {"ep": ep, "laplace": laplace}[name], problem.simulate(0)[1][:200]
    ours = METHODS[name].infer(problem, y, np.random.default_rng(0))
    usual, module.TOLERANCE = module.TOLERANCE, 1e-12
    fits = [getattr(module, name)(problem.prior.kernel, problem.prior.likelihood, problem.X, row) for row in y[:30]]
    module.TOLERANCE = usual
    return np.abs(
        np.array([fit.predict(problem.X_test) for fit in fits]) - np.stack([ours.mean, ours.variance], 1)[:30]
    ).max()


if __name__ == "__main__":
    with threadpool_limits(1):
        for name, link, label, peer in (
            ("ep", "probit", "GPy", with_gpy.ep),
            ("laplace", "logit", "scikit-learn", with_sklearn.laplace),
        ):
            for setting, options in SETTINGS.items():
                run = partial(calibrate, link=link, **{"log_likelihood": False} | options)
                ours, result = best(partial(run, name, replications=5000))
                theirs, _ = best(partial(run, peer, replications=20 if name == "ep" else 100), 2)
                note = f"moments within {moment_error(name, result.problem):.0e}"
                row(f"{name}, {setting}", ours / 5000, {label: theirs / (20 if name == "ep" else 100)}, note)
    run = partial(calibrate, "ep", link="probit")
    run(replications=20_000, jobs=2)  # starts the workers
    one, two = (best(partial(run, replications=200_000, jobs=jobs), 1)[0] for jobs in (1, 2))
    print(f"200,000 EP replications: {spell(one)} on one core, {spell(two)} on two, {one / two:.2f}×")
