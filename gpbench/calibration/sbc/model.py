"""The model that SBC simulates from, and how users' choices of kernel and likelihood become one."""

from dataclasses import dataclass

from gpbench.calibration.sbc import imports
from gpbench.core.kernels import Elementary, Kernel
from gpbench.core.kernels.expressions import parse_kernel
from gpbench.core.likelihoods import LIKELIHOODS, Gaussian, Likelihood, Softmax, find_likelihood
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Tunable, check_positive
from gpbench.errors import InputError, unknown


@dataclass(frozen=True)
class GenerativeModel:
    """The model that made the data: f ~ GP(0, kernel), and y ~ likelihood(f). Methods receive it as `prior`.

    Attributes
    ----------
    kernel : Kernel
        `kernel(X)` and `kernel(X, Z)` give covariance matrices.
    likelihood : Likelihood
        `likelihood.log_density(y, f)` gives log p(y | f), and its hyperparameters are its attributes.
    """

    kernel: Kernel
    likelihood: Likelihood

    @property
    def lengthscale(self) -> float | Array | None:
        """The kernel's ℓ. None for a sum, a product, or a kernel without one."""
        return _hyperparameter(self.kernel, "lengthscale")

    @property
    def variance(self) -> float | Array | None:
        """The kernel's variance. None for a sum or a product."""
        return _hyperparameter(self.kernel, "variance")

    @property
    def noise_variance(self) -> float | Array | None:
        """The noise's variance. None for labels and counts."""
        return _hyperparameter(self.likelihood, "noise_variance")

    @property
    def link(self) -> str | None:
        """In classification, "probit", "logit" or "softmax". Otherwise None."""
        return self.likelihood_name if self.likelihood.labels else None

    @property
    def classes(self) -> int:
        """The number of classes under the softmax link, and otherwise 2."""
        return self.likelihood.latent_shape[0] if self.likelihood.latent_shape else 2

    @property
    def likelihood_name(self) -> str:
        """The likelihood's name in the table of likelihoods, or else its class's name."""
        names = {kind: name for name, kind in LIKELIHOODS.items()}
        kind = type(self.likelihood)
        return names.get(kind, kind.__name__)


def _hyperparameter(owner: Kernel | Likelihood, name: str) -> float | Array | None:
    if isinstance(owner, Tunable) and name in owner.settings():
        return vars(owner)[name]
    return None


def choose_kernel(kernel: Kernel | str, X: Array, lengthscale: float = 1.0, variance: float = 1.0) -> Kernel:
    """A kernel or its expression, with every hyperparameter set. A prior can't take values from data."""
    if isinstance(kernel, str):
        kernel = parse_kernel(kernel)
    if not isinstance(kernel, Kernel):
        raise InputError(f'kernel must come from gpbench.kernels, or be an expression like "matern32", not {kernel!r}.')
    defaults = {"lengthscale": lengthscale, "variance": variance, "period": 1.0, "alpha": 1.0, "bias": 1.0}

    def filled(leaf: Elementary) -> Kernel:
        unset = [name for name, setting in leaf.settings().items() if setting is None]
        return leaf.replace(**{name: defaults[name] for name in unset if name in defaults})

    return kernel.map_leaves(filled).initialised(X, 1.0)


def choose_likelihood(
    likelihood: Likelihood | str | None = None,
    noise_variance: float | None = None,
    link: str | None = None,
    classes: int = 3,
) -> Likelihood:
    """The likelihood that `calibrate`'s arguments describe, with every hyperparameter set."""
    if link is not None:
        if likelihood is not None:
            raise InputError("Give likelihood or link, not both: each link is a likelihood.")
        _check_link(link)
        likelihood = link
    if likelihood is None:
        if noise_variance is None:
            raise InputError(
                'Give noise_variance for regression, a link such as "probit" for classification, '
                'or a likelihood such as "poisson".'
            )
        likelihood = "gaussian"
    chosen = as_likelihood(likelihood, classes)
    if noise_variance is not None:
        chosen = _with_noise(chosen, noise_variance)
    if isinstance(chosen, Gaussian) and (chosen.known is not None or chosen.noise_variance == 0):
        raise InputError("SBC simulates Gaussian noise with one positive variance, such as Gaussian(0.1).")
    return chosen.initialised(1.0)


def as_likelihood(given: object, classes: int = 3) -> Likelihood:
    """A likelihood from itself, from its name in the table, or from "package.module:object"."""
    if isinstance(given, str) and ":" in given:
        given = imports.load(given, "likelihood")
    elif isinstance(given, str):
        kind = find_likelihood(given)
        given = kind(classes) if issubclass(kind, Softmax) else kind()
    if not isinstance(given, Likelihood):
        raise InputError(f'likelihood must be a name such as "poisson" or an object such as Poisson(), not {given!r}.')
    return given


def has_unset_noise(likelihood: Likelihood) -> bool:
    """Whether the likelihood has a noise variance that has yet to be given."""
    settings = likelihood.settings()
    return "noise_variance" in settings and settings["noise_variance"] is None


def _with_noise(likelihood: Likelihood, noise_variance: float) -> Likelihood:
    check_positive("noise_variance", noise_variance)
    if not has_unset_noise(likelihood):
        raise InputError(f"Leave out noise_variance: {likelihood!r} has no noise to set.")
    return type(likelihood)(**likelihood.settings() | {"noise_variance": noise_variance})


def _check_link(link: str) -> None:
    if link == "log":
        raise InputError('link is for classification. For counts under a log link, give likelihood="poisson".')
    links = [name for name, kind in LIKELIHOODS.items() if kind.labels]
    if link in LIKELIHOODS and link not in links:
        raise InputError(f'link is for classification. Give likelihood="{link}".')
    if link not in links:
        raise unknown("link", link, links)
