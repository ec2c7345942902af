"""The GP classifier."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gpbench.core.kernels import Constant, Kernel, Linear, Sum
from gpbench.core.kernels.per_class import PerClass
from gpbench.core.likelihoods import LIKELIHOODS, Bernoulli, Softmax
from gpbench.errors import InputError
from gpbench.estimators.base import RandomState
from gpbench.estimators.classifier import Classifier
from gpbench.estimators.gp import GPModel, likelihood_names

# The priors centre on this. Labels soon show that classes overlap, but can only hint at how far apart they lie.
LATENT_VARIANCE = 64.0


class GPClassifier(Classifier, GPModel):
    """Gaussian process classification, whose probabilities return toward the base rates far from the data.

    With three or more classes, held-out labels choose among three models: a regression of the classes' indicators with
    a fitted softmax, EP with a latent function for each class where rows are few, and ordered levels of one latent
    function if the classes are numbers.

    Parameters
    ----------
    kernel : Kernel, str, list or None
        A kernel from `gpbench.kernels`, or an expression. By default it is Matérn 3/2 plus a constant, which lets the
        model return to the base rate far from the data. A list gives each class its own kernel, in the order of
        `classes_`, under a joint softmax by Laplace.
    method : {"auto", "ep", "laplace", "vecchia", "svgp"}
        How the posterior is approximated. For two classes "auto" is EP, which with many rows runs on neighbours or
        inducing inputs. For more classes it chooses as above, and "laplace" and "svgp" fit a joint softmax. Without
        `optimize` or the priors, "auto" is then SVGP.
    link : {"probit", "logit"}
        From the latent function to the probability of the second of two classes.
    optimize : bool
        Whether to fit the hyperparameters. If not, they stay at their given or starting values.
    n_inducing : int
        Inducing inputs for "svgp".
    n_restarts : int
        Further searches, from random starts.
    random_state : int, Generator, RandomState or None
        For restarts, samples of rows and minibatches.
    batch_size, max_steps : int
        The rows in a minibatch, and the most steps to take, for "svgp".
    verbose : bool
        Whether "svgp" shows its progress on a terminal.
    hyperparameters : {"auto", "evidence"}
        "evidence" is the plain peak of the evidence, as in other libraries. "auto" has priors, and for two
        classes or ordered ones it integrates over them when rows are few.
    n_neighbours : int or None
        The neighbours of "vecchia". None takes as many as improve held-out predictions.

    Attributes
    ----------
    classes_ : array
        The classes, in the order of `predict_proba`'s columns.
    base_rates_ : array or None
        The classes' shares of the training rows, which the default model gives far from the data. Otherwise None.
    kernel_ : Kernel
        The fitted kernel, in the inputs' units. If each class has its own, they are its `parts`.
    log_evidence_ : float
        The method's approximation to the log marginal likelihood. A regression of indicators has none, and gives the
        labels' leave-one-out log probability.
    method_ : str
        The method that was used.
    converged_ : bool
        Whether the search and the inference both converged.

    Examples
    --------
    >>> model = GPClassifier().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> probabilities = model.predict_proba([[2.5]])
    """

    stored_as = "gp_classifier"

    def __init__(
        self,
        kernel: Kernel | str | Sequence[Kernel | str] | None = None,
        method: str = "auto",
        link: str = "probit",
        optimize: bool = True,
        n_inducing: int = 128,
        n_restarts: int = 0,
        random_state: RandomState = 0,
        batch_size: int = 256,
        max_steps: int = 20_000,
        verbose: bool = True,
        hyperparameters: str = "auto",
        n_neighbours: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.method = method
        self.link = link
        self.optimize = optimize
        self.n_inducing = n_inducing
        self.n_restarts = n_restarts
        self.random_state = random_state
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.verbose = verbose
        self.hyperparameters = hyperparameters
        self.n_neighbours = n_neighbours

    def _resolved(self, kernel: object) -> Kernel:
        if isinstance(kernel, PerClass):
            kernel = kernel.parts
        if not isinstance(kernel, list | tuple):
            return super()._resolved(kernel)
        if len(kernel) != len(self.classes_):
            raise InputError(
                f"kernel lists {len(kernel)} kernels, and y has {len(self.classes_)} classes. Give one each."
            )
        if self.method not in ("auto", "laplace"):
            raise InputError('A kernel for each class needs method="laplace" or "auto".')
        return PerClass(*map(super()._resolved, kernel))

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the model to inputs X (rows, columns) and labels y (rows,), which may be numbers or text."""
        link = LIKELIHOODS[self._choice("link", likelihood_names(Bernoulli))]()
        inputs, labels = self._classification_data(X, y)
        is_binary = len(self.classes_) == 2 and not isinstance(self.kernel, list | tuple | PerClass)
        likelihood = link if is_binary else Softmax(len(self.classes_))
        method = self._method(likelihood, None)
        with self._schedule() as schedule:
            task = self._task(likelihood, inputs, labels, 1.0, schedule)
            task = replace(task, ordered=all(isinstance(label, Real) for label in self.classes_.tolist()))
            if task.free_kernel and self.optimize:
                task = replace(task, kernel=_levelling_off(task.kernel))
            is_textbook = self.method in ("laplace", "svgp") or not (task.priors and self.optimize)
            if not is_textbook and not isinstance(task.kernel, PerClass):
                task = replace(task, variance=LATENT_VARIANCE)
            self._adopt(method.fit(task))
        self.base_rates_ = np.bincount(labels) / len(labels) if task.free_kernel and not is_textbook else None
        return self


def _levelling_off(kernel: Kernel) -> Kernel:
    """The default kernel with a constant in place of its plane, which would stay sure of itself far from the data."""
    return Sum(*(part for part in Sum(kernel).parts if not isinstance(part, Linear | Constant)), Constant())
