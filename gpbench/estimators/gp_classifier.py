"""The GP classifier."""

from typing import Self

from numpy.typing import ArrayLike

from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import LIKELIHOODS, Bernoulli, Softmax
from gpbench.estimators.base import RandomState
from gpbench.estimators.classifier import Classifier
from gpbench.estimators.gp import GPModel, likelihood_names


class GPClassifier(Classifier, GPModel):
    """Gaussian process classification. Three or more classes share a joint softmax.

    Parameters
    ----------
    kernel : Kernel, str or None
        A kernel from `gpbench.kernels`, or an expression. By default it is Matérn 3/2 plus a constant, which lets the
        model return to the base rate far from the data.
    method : {"auto", "ep", "laplace", "vecchia", "svgp"}
        How the posterior is approximated. For two classes "auto" is EP, which with many rows runs on neighbours or
        inducing inputs. For more classes it is SVGP.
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
        "evidence" is the plain peak of the evidence, as in other libraries. "auto" uses any priors that were given.
    n_neighbours : int or None
        The neighbours of "vecchia". None takes as many as improve held-out predictions.

    Attributes
    ----------
    classes_ : array
        The classes, in the order of `predict_proba`'s columns.
    kernel_ : Kernel
        The fitted kernel, in the inputs' units.
    log_evidence_ : float
        The method's approximation to the log marginal likelihood.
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
        kernel: Kernel | str | None = None,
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

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the model to inputs X (rows, columns) and labels y (rows,), which may be numbers or text."""
        link = LIKELIHOODS[self._choice("link", likelihood_names(Bernoulli))]()
        inputs, labels = self._classification_data(X, y)
        likelihood = link if len(self.classes_) == 2 else Softmax(len(self.classes_))
        method = self._method(likelihood, None)
        with self._schedule() as schedule:
            self._adopt(method.fit(self._task(likelihood, inputs, labels, 1.0, schedule)))
        return self
