"""One SBC replication on one core, beside GPy's EP and scikit-learn's Laplace; and two cores against one."""

from functools import partial
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits
from timing import best, row, spell

from gpbench.calibration.sbc.functions import Function
from gpbench.calibration.sbc.methods import METHODS
from gpbench.calibration.sbc.problem import Problem, grid
from gpbench.core.inference import ep, laplace
from gpbench.examples import with_gpy, with_sklearn
from gpbench.kernels import SquaredExponential
from gpbench.sbc import calibrate

SETTINGS: dict[str, dict[str, object]] = {
    "the thesis's": {},
    "range 30": {"X": grid(30, 25)},
    "100 points": {"X": grid(2, 100)},
    "2-D inputs": {"X": grid(2, 25, 2)},
    "prior variance 100": {"kernel": SquaredExponential(1.0, 100.0)},
    "log-likelihood too": {"log_likelihood": True},
}
REPLICATIONS = 5000


def moment_error(name: str, problem: Problem) -> float:
    """The batched moments' largest gap from the dense solver's, converged far more tightly, over 30 data sets."""
    _, y = problem.simulate(0)
    batched = METHODS[name].infer(problem, y[:200], np.random.default_rng(0))
    module, infer = {"ep": (ep, ep.ep), "laplace": (laplace, laplace.laplace)}[name]
    gaps = []
    with mock.patch.object(module, "TOLERANCE", 1e-12):
        for i in range(30):
            posterior = infer(problem.model.kernel, problem.model.likelihood, problem.X, y[i])
            mean, variance = posterior.predict(problem.X_test)
            gaps += [mean - batched.mean[i], variance - batched.variance[i]]
    return np.abs(gaps).max()


def beside_a_peer(name: str, link: str, peer_name: str, peer: Function, peer_replications: int) -> None:
    """Print the time of one replication under each setting."""
    for setting, changes in SETTINGS.items():
        options = {"link": link, "log_likelihood": False} | changes
        ours = best(partial(calibrate, name, replications=REPLICATIONS, **options))
        theirs = best(partial(calibrate, peer, replications=peer_replications, **options), 2)
        note = f"moments within {moment_error(name, ours.value.problem):.0e}"
        row(f"{name}, {setting}", ours.seconds / REPLICATIONS, {peer_name: theirs.seconds / peer_replications}, note)


def two_cores() -> None:
    """Print what a second core gains."""
    run = partial(calibrate, "ep", link="probit")
    run(replications=20_000, jobs=2)  # starts the workers
    one = best(partial(run, replications=200_000, jobs=1), 1).seconds
    two = best(partial(run, replications=200_000, jobs=2), 1).seconds
    print(f"200,000 EP replications: {spell(one)} on one core, {spell(two)} on two, {one / two:.2f}×")


if __name__ == "__main__":
    with threadpool_limits(1):
        beside_a_peer("ep", "probit", "GPy", with_gpy.ep, peer_replications=20)
        beside_a_peer("laplace", "logit", "scikit-learn", with_sklearn.laplace, peer_replications=100)
    two_cores()
